//! Finds tic-tac-toe boards in a program's output, however they are drawn.
//!
//! Frames, labels and empty squares differ from program to program, so only the marks are read. A
//! board is shown if its marks stand next to each other in reading order, such as `xxoox`.

use std::collections::BTreeSet;

use super::{Mismatch, StepOutcome};
use crate::game::Side;

/// The marks in prompts could add up to a shorter board by chance.
const CONVINCING_MOVES: usize = 5;
/// The squares in the order in which a board may list them. Only the first is right.
const LAYOUTS: [&str; 4] = [
    "A1 A2 A3 B1 B2 B3 C1 C2 C3",
    "A1 B1 C1 A2 B2 C2 A3 B3 C3",
    "C1 C2 C3 B1 B2 B3 A1 A2 A3",
    "A3 A2 A1 B3 B2 B1 C3 C2 C1",
];
const X_FIRST: [char; 2] = ['x', 'o'];
const O_FIRST: [char; 2] = ['o', 'x'];
/// More than the boards of one game need.
const MAX_LINES_COMPARED: usize = 400;
const UNREADABLE: &str = "t3 cannot read this program's boards, so a person must look at them";

fn mark(c: char) -> Option<char> {
    match c {
        'x' | 'X' | '×' | '✕' | '✖' | '✗' | '❌' => Some('x'),
        'o' | 'O' | '○' | '◯' | '⭕' => Some('o'),
        _ => None,
    }
}

fn is_word(token: &str) -> bool {
    token.chars().filter(|c| c.is_alphabetic()).count() >= 2
        && token.chars().any(|c| c.is_alphabetic() && mark(c).is_none())
}

/// False for a row of a board.
pub(super) fn has_words(line: &str) -> bool {
    line.split(|c: char| !c.is_alphabetic()).any(is_word)
}

/// The marks in the text, without the letters of its words.
fn marks_outside_words(text: &str) -> String {
    let tokens = text.split(|c: char| !c.is_alphabetic() && mark(c).is_none());
    tokens.filter(|token| !is_word(token)).flat_map(str::chars).filter_map(mark).collect()
}

/// With the letters of words, for a row that runs straight into one.
pub(super) fn all_marks(text: &str) -> String {
    text.chars().filter_map(mark).collect()
}

fn marks_of(moves: &[&str], layout: &str, marks: [char; 2]) -> String {
    let turn_of = |square| moves.iter().position(|&played| played == square);
    layout.split(' ').filter_map(turn_of).map(|turn| marks[turn % 2]).collect()
}

/// For each count of moves, from the last down to 1, whether that board is in the stream. Parts of
/// two boards can look like a third, so this takes the match that finds the most boards in order.
fn boards_shown(stream: &str, moves: &[&str], layout: &str, marks: [char; 2]) -> Vec<bool> {
    // For each number of boards found: the stream before them, and which boards they are.
    let mut matches = vec![(stream, vec![false; moves.len()])];
    for index in 0..moves.len() {
        let board = marks_of(&moves[..moves.len() - index], layout, marks);
        for found in (0..matches.len()).rev() {
            let (before, mut shown) = matches[found].clone();
            let Some(start) = before.rfind(&board) else { continue };
            shown[index] = true;
            match matches.get_mut(found + 1) {
                Some(known) if known.0.len() >= start => {}
                Some(known) => *known = (&before[..start], shown),
                None => matches.push((&before[..start], shown)),
            }
        }
    }
    matches.pop().map(|(_, shown)| shown).unwrap_or_default()
}

fn convincing(shown: &[bool]) -> usize {
    shown.iter().rev().skip(CONVINCING_MOVES - 1).filter(|&&is_shown| is_shown).count()
}

/// The layout that explains most of the stream.
fn best_reading(stream: &str, moves: &[&str], marks: [char; 2]) -> Vec<bool> {
    let readings = LAYOUTS.iter().rev().map(|layout| boards_shown(stream, moves, layout, marks));
    readings.max_by_key(|shown| convincing(shown)).unwrap_or_default()
}

/// How many of the longer boards stand in lines that hold no other mark: one line, or one for each
/// row. A legend or a picture of large letters can add up to a board by chance, but not like this.
fn clear_boards(text: &str, moves: &[&str], layouts: &[&str], marks: [char; 2]) -> usize {
    let lines = Vec::from_iter(text.lines().map(marks_outside_words).filter(|it| !it.is_empty()));
    let is_shown = |layout: &str, moves: &[&str]| {
        let squares = Vec::from_iter(layout.split(' '));
        let rows = squares.chunks(3).map(|row| marks_of(moves, &row.join(" "), marks));
        let rows = Vec::from_iter(rows.filter(|row| !row.is_empty()));
        lines.contains(&rows.concat()) || lines.windows(rows.len()).any(|it| it == rows)
    };
    let count = |layout: &&str| {
        (CONVINCING_MOVES..=moves.len()).filter(|&end| is_shown(layout, &moves[..end])).count()
    };
    layouts.iter().map(count).max().unwrap_or(0)
}

/// Only such boards may fail a program.
fn has_clear_boards(text: &str, moves: &[&str], layouts: &[&str]) -> bool {
    [X_FIRST, O_FIRST].into_iter().any(|marks| clear_boards(text, moves, layouts, marks) >= 2)
}

/// A board changes with each move, so in any notation it makes several different lines like these.
fn may_hold_boards(text: &str) -> bool {
    let may_be_a_row = |line: &&str| {
        let (words, others): (Vec<_>, Vec<_>) = line.split_whitespace().partition(|t| is_word(t));
        words.is_empty()
            || line.matches(['|', '│']).count() >= 2
            || others.len() >= 3
            || others.iter().any(|token| token.chars().count() >= 5)
            || BTreeSet::from_iter(&words).len() < words.len()
    };
    BTreeSet::from_iter(text.lines().filter(may_be_a_row)).len() >= 4
}

/// Is the board after the last of `moves` in the text?
pub fn shows_position(text: &str, moves: &[&str]) -> bool {
    let board = marks_of(moves, LAYOUTS[0], X_FIRST);
    marks_outside_words(text).contains(&board) || all_marks(text).contains(&board)
}

/// For a text that has every board.
fn has_right_layout(text: &str, moves: &[&str]) -> StepOutcome {
    let stream = marks_outside_words(text);
    let fits = |layout: &str| {
        let readings = [X_FIRST, O_FIRST].map(|marks| boards_shown(&stream, moves, layout, marks));
        readings.iter().any(|shown| !shown.contains(&false))
    };
    match LAYOUTS.into_iter().find(|layout| fits(layout)).filter(|&found| found != LAYOUTS[0]) {
        None => StepOutcome::Done,
        Some(layout) if !has_clear_boards(text, moves, &[layout]) => {
            StepOutcome::Unclear(UNREADABLE.into())
        }
        Some(layout) => StepOutcome::Waiting(Mismatch {
            expected: "row A on top, and column 1 on the left".into(),
            got: format!("boards whose top row is {}", &layout[.."A1 A2 A3".len()]),
            cause: Some("the loops that print the board have their order or direction wrong"),
        }),
    }
}

/// Is the board after each of `moves` in the text? Either side may be drawn as x.
pub fn shows_each_move(text: &str, moves: &[&str]) -> StepOutcome {
    let read = |stream: &str| [O_FIRST, X_FIRST].map(|marks| best_reading(stream, moves, marks));
    let readings = read(&marks_outside_words(text));
    let with_words = read(&all_marks(text));
    if readings.iter().chain(&with_words).any(|shown| !shown.contains(&false)) {
        return has_right_layout(text, moves);
    }
    let shown = readings.into_iter().max_by_key(|shown| convincing(shown)).unwrap_or_default();
    let number = moves.len() - shown.iter().position(|is_shown| !is_shown).unwrap_or(0);
    let expected = format!("the board after move {number}, {}", moves[number - 1]);
    if has_clear_boards(text, moves, &LAYOUTS) {
        StepOutcome::Waiting(Mismatch::new(
            expected,
            "boards for other moves, but not for that one",
        ))
    } else if may_hold_boards(text) {
        StepOutcome::Unclear(UNREADABLE.into())
    } else {
        StepOutcome::Waiting(Mismatch::new("the board after each move", "no board at all"))
    }
}

/// How many boards give x to the side that moved first, and how many give it to the other.
fn boards_each_way(text: &str, moves: &[&str]) -> [usize; 2] {
    let stream = marks_outside_words(text);
    [X_FIRST, O_FIRST].map(|marks| convincing(&best_reading(&stream, moves, marks)))
}

/// The side that the program draws as x. It is `None` if the boards may be the wrong way round, but
/// cannot be read well enough to say so.
pub fn drawn_as_x(text: &str, moves: &[&str]) -> Option<Side> {
    let [right, swapped] = boards_each_way(text, moves);
    if swapped < right + 2 {
        return Some(Side::First);
    }
    (clear_boards(text, moves, &LAYOUTS, O_FIRST) >= 2).then_some(Side::Second)
}

/// Whether one symbol stands on every taken square, and rows that differ look the same. After eight
/// moves of the draw that is played, row A is x x o, and row C is x o x.
fn draws_both_alike(text: &str, moves: &[&str]) -> bool {
    let mut lines =
        Vec::from_iter(text.lines().rev().filter(|line| !has_words(line)).take(MAX_LINES_COMPARED));
    lines.reverse();
    let symbols = BTreeSet::from_iter(lines.iter().flat_map(|line| line.trim().chars()));
    let without_label = |row: &str| row.to_uppercase().replace(['A', 'C'], "");
    let is_the_only_mark = |&symbol: &char| {
        let rows = Vec::from_iter(lines.iter().filter(|line| line.contains(symbol)));
        let count = |row: &str| row.matches(symbol).count();
        let as_x = String::from_iter(rows.iter().map(|row| "x".repeat(count(row)) + "\n"));
        let is_eighth_board = |rows: &[&&str]| {
            rows.iter().map(|row| count(row)).eq([3, 2, 3])
                && without_label(rows[0]) == without_label(rows[2])
        };
        rows.windows(3).any(is_eighth_board)
            && clear_boards(&as_x, moves, &LAYOUTS[..1], ['x', 'x']) >= 4
    };
    symbols.iter().take(MAX_LINES_COMPARED).any(is_the_only_mark)
}

/// Do the boards in the text give x to the side that moved first?
pub fn shows_x_first(text: &str, moves: &[&str]) -> StepOutcome {
    match boards_each_way(text, moves) {
        [right, swapped] if right >= 2 && right > swapped => StepOutcome::Done,
        _ if drawn_as_x(text, moves) == Some(Side::Second) => StepOutcome::Waiting(Mismatch::new(
            "x on the server's squares, and o on the client's",
            "a board with x and o swapped",
        )),
        _ if draws_both_alike(text, moves) => StepOutcome::Waiting(Mismatch {
            cause: Some(""),
            ..Mismatch::new("x for one player, and o for the other", "one mark for both")
        }),
        _ if may_hold_boards(text) => StepOutcome::Unclear(UNREADABLE.into()),
        _ => StepOutcome::Waiting(Mismatch {
            cause: Some(""),
            ..Mismatch::new("x and o on a board", "no board at all")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::super::games::{DRAW, LONG_WIN};
    use super::*;

    /// Draws the boards that `is_shown` picks. `style` has a `?` for each square.
    fn console(
        moves: &[&str],
        style: &str,
        cells: [&str; 3],
        is_shown: fn(usize) -> bool,
    ) -> String {
        let draw = |count: usize| {
            let cell =
                |square| moves[..count].iter().position(|&m| m == square).map_or(2, |n| n % 2);
            let squares = LAYOUTS[0].split(' ');
            squares.fold(style.into(), |text: String, s| text.replacen('?', cells[cell(s)], 1))
        };
        let turn = |count| {
            let board = if is_shown(count) { draw(count) } else { String::new() };
            format!("Your opponent (o) moved to B2\n{board}Enter your move (x): \n")
        };
        (1..=moves.len()).map(turn).collect()
    }

    const STYLES: [&str; 5] = [
        "???\n???\n???\n",
        "  1 2 3\nA|?|?|?\n +-+-+-\nB|?|?|?\n +-+-+-\nC|?|?|?\n",
        "Board: ???/???/???\n",
        "top row [?][?][?]\nmiddle row [?][?][?]\nbottom row [?][?][?]\n",
        "? ? ?\n? ? ?\n? ? ?",
    ];

    #[test]
    fn a_board_is_found_in_any_frame_and_with_any_empty_square() {
        for (style, moves) in STYLES.iter().flat_map(|s| [(s, &DRAW[..]), (s, &LONG_WIN)]) {
            for cells in [["x", "o", "."], ["X", "O", " "], ["❌", "⭕", "5"], ["o", "x", "_"]] {
                let text = console(moves, style, cells, |_| true);
                assert_eq!(shows_each_move(&text, moves), StepOutcome::Done, "{text}");
            }
        }
    }

    #[test]
    fn a_missing_board_is_named() {
        let missing = |moves: &[&str], style, is_shown| match shows_each_move(
            &console(moves, style, ["x", "o", "."], is_shown),
            moves,
        ) {
            StepOutcome::Waiting(mismatch) => mismatch.expected,
            other => format!("{other:?}"),
        };
        for style in &STYLES[..4] {
            assert_eq!(missing(&DRAW, style, |n| n < 9), "the board after move 9, B3");
            assert_eq!(missing(&LONG_WIN, style, |n| n < 7), "the board after move 7, B2");
            assert_eq!(missing(&DRAW, style, |n| n % 2 == 1), "the board after move 8, C2");
            assert_eq!(missing(&DRAW, style, |_| false), "the board after each move");
        }
    }

    #[test]
    fn unknown_marks_are_never_held_against_a_program() {
        for cells in [["#", "@", "."], ["1", "2", "0"], ["X", "0", "-"], ["me ", "you ", "free "]] {
            for style in STYLES {
                let text = console(&DRAW, style, cells, |_| true);
                assert!(matches!(shows_each_move(&text, &DRAW), StepOutcome::Unclear(_)), "{text}");
                assert!(matches!(shows_x_first(&text, &DRAW), StepOutcome::Unclear(_)), "{text}");
            }
        }
    }

    #[test]
    fn marks_beside_a_board_and_large_marks_are_never_held_against_a_program() {
        let legends = [
            "A ?|?|?   You: M\nB ?|?|?   Opponent: N\nC ?|?|?\n",
            "???  M = you\n???\n???  N = them\n",
            "[player M] ?|?|?\n[player M] ?|?|?\n[player M] ?|?|?\n",
            "???\n???   M\n???\n",
        ];
        let mut looks = vec![("?|?|?\n?|?|?\n?|?|?\n".to_owned(), ["x x", "ooo", "   "])];
        for (style, [own, other]) in legends.iter().flat_map(|s| [(s, ["x", "o"]), (s, ["o", "x"])])
        {
            looks.push((style.replace('M', own).replace('N', other), ["x", "o", " "]));
        }
        for (style, cells) in looks {
            for moves in [&DRAW[..], &DRAW[..8], &LONG_WIN] {
                let text = console(moves, &style, cells, |_| true);
                for outcome in [shows_each_move(&text, moves), shows_x_first(&text, moves)] {
                    assert!(!matches!(outcome, StepOutcome::Waiting(_)), "{outcome:?}: {text}");
                }
            }
        }
    }

    #[test]
    fn a_referees_board_may_run_into_its_next_message() {
        assert!(shows_position("A| |X| \nB|O| | \nC| | |XYour turn", &["A2", "B1", "C3"]));
        assert!(!shows_position("A| |X| \nB|O| | \nC| | | Your turn", &["A2", "B1", "C3"]));
    }

    #[test]
    fn one_mark_for_both_players_fails() {
        for cells in [["x", "x", "."], ["O", "O", " "], ["#", "#", "-"]] {
            for style in &STYLES[..2] {
                let text = console(&DRAW, style, cells, |_| true);
                assert!(matches!(shows_x_first(&text, &DRAW), StepOutcome::Waiting(_)), "{text}");
            }
        }
    }

    #[test]
    fn swapped_marks_are_told_from_right_ones() {
        let judge = |cells| shows_x_first(&console(&DRAW, STYLES[1], cells, |n| n < 9), &DRAW);
        assert_eq!(judge(["X", "O", " "]), StepOutcome::Done);
        assert!(matches!(judge(["O", "X", " "]), StepOutcome::Waiting(_)));
    }
}
