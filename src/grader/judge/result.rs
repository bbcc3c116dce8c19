//! Reads who a program says has won. It fails only on words that can mean nothing else.

use std::collections::BTreeSet;

use super::console::{self, Printed};
use super::{Mismatch, StepOutcome, board};
use crate::game::Side;

const WINS: &str = "win wins won winner victory victorious congratulations congrats";
const LOSSES: &str = "lose loses lost loss loser loose";
const DRAWS: &str = "draw drawn tie tied stalemate cat cats";
/// Beside a word for winning, one of these means a draw.
const NOBODY: &str = "nobody noone neither";
/// A clause with one of these may mean the opposite of what it seems to.
const DOUBTS: &str =
    "not no never without if could would can cannot will almost nearly yet next connection";
/// The player who follows one of these is the other one.
const CONTRASTS: &str = "to against over vs";
/// Said at the end of a game by programs that give no result.
const FAREWELLS: &str =
    "game over end ended finished done has thanks thank bye goodbye good exiting closing";

/// With one of these, the same words fit both winners, as in "That move wins".
const LAST_MOVER: &str = "move,turn,current";
/// As in "The game was a draw".
const WORDS_OF_A_VERDICT: usize = 6;
/// The fewest marks on a board at the end of a game.
const MARKS_OF_A_BOARD: usize = 5;

/// The facts of a finished game.
#[derive(Debug, Clone, Copy)]
pub struct Ending {
    pub winner: Option<Side>,
    /// The program's own side.
    pub side: Side,
    /// The side that the program draws as x, if that is known. Another check judges that choice.
    pub x: Option<Side>,
}

#[derive(Debug, PartialEq, Eq)]
struct Claim {
    winner: Option<Side>,
    /// "You won" names a player. "Victory!" only suggests one.
    is_explicit: bool,
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

impl Ending {
    fn player(&self, word: &str) -> Option<Side> {
        match word {
            "you" | "you've" | "you're" => Some(self.side),
            "opponent" | "they" | "they've" | "them" | "other" | "remote" | "peer" | "enemy" => {
                Some(self.side.other())
            }
            "x" => self.x,
            "o" => self.x.map(Side::other),
            "server" | "acceptor" | "accepter" => Some(Side::First),
            "client" | "inviter" => Some(Side::Second),
            _ => None,
        }
    }

    /// The player whom the word at `at` is about, as in "x won" and "the winner is x".
    fn subject(&self, words: &[&str], at: usize) -> Option<Side> {
        let before = words[..at].iter().rev().find_map(|word| self.player(word));
        let rest = words[at..].iter().take_while(|word| !is_among(word, CONTRASTS));
        let after = rest.copied().find_map(|word| self.player(word));
        if ["winner", "loser"].contains(&words[at]) { after.or(before) } else { before.or(after) }
    }

    fn claims(&self, clause: &str) -> Vec<Claim> {
        let clause = clause.to_lowercase().replace('’', "'").replace("'s", "");
        let clause = clause.replace("no one", "nobody").replace("no winner", "nobody won");
        let words = clause.split(|c: char| !c.is_alphanumeric() && c != '\'');
        let words = Vec::from_iter(words.map(|w| w.trim_matches('\'')).filter(|w| !w.is_empty()));
        let has = |list| words.iter().any(|word| is_among(word, list));
        if has(NOBODY) {
            return Vec::from_iter(has(WINS).then_some(Claim { winner: None, is_explicit: true }));
        } else if has(DOUBTS) || clause.contains("n't") {
            // "Draw: no moves left" has said it before the doubt comes.
            let mut start = words.iter().take_while(|w| !is_among(w, DOUBTS) && !w.contains("n't"));
            let is_draw = start.any(|word| is_among(word, DRAWS));
            return Vec::from_iter(is_draw.then_some(Claim { winner: None, is_explicit: false }));
        }
        let claim = |(at, &word): (usize, &&str)| {
            let subject = self.subject(&words, at);
            let player = subject.unwrap_or(self.side);
            let is_explicit = subject.is_some() && !word.starts_with("congrat");
            if is_among(word, WINS) {
                Some(Claim { winner: Some(player), is_explicit })
            } else if is_among(word, LOSSES) {
                Some(Claim { winner: Some(player.other()), is_explicit })
            } else {
                is_among(word, DRAWS).then(|| Claim { winner: None, is_explicit: !has("board") })
            }
        };
        words.iter().enumerate().filter_map(claim).collect()
    }

    fn news(&self) -> &'static str {
        match self.winner {
            None => "the game is a draw",
            Some(winner) if winner == self.side => "its own player won",
            Some(_) => "the other player won",
        }
    }
}

/// A line without its squares and numbers, so that two reports of a move are alike.
fn pattern(line: &str) -> Vec<&str> {
    let is_kept = |word: &&str| word.len() > 1 || is_among(word, "x o X O");
    line.split(|c: char| !c.is_alphabetic()).filter(is_kept).collect()
}

/// Closes up a banner such as `Y O U   W I N`. A row of a board has one letter at most that is no mark.
fn without_letter_spacing(text: &str) -> String {
    let is_letter =
        |word: &&str| word.chars().count() == 1 && word.chars().all(char::is_alphabetic);
    let close_up = |run: &[&str]| {
        let is_word = run.iter().filter(|letter| !is_among(letter, "x o X O")).count() > 1;
        run.join(if is_word { "" } else { " " })
    };
    let line = |line: &str| {
        let words = Vec::from_iter(line.split(' '));
        Vec::from_iter(words.chunk_by(|a, b| is_letter(a) && is_letter(b)).map(close_up)).join(" ")
    };
    Vec::from_iter(text.lines().map(line)).join("\n")
}

/// Judges what was printed from the last move on. A line that also came earlier is no result.
pub fn announces(printed: &Printed, ending: Ending) -> StepOutcome {
    let [earlier, recent] = [printed.earlier, &printed.recent].map(without_letter_spacing);
    let routine = BTreeSet::from_iter(earlier.lines().map(pattern));
    let is_new = |line: &&str| !routine.contains(&pattern(line));
    let lines = Vec::from_iter(recent.lines().filter(is_new));
    let claims = Vec::from_iter(lines.iter().flat_map(|&line| {
        let clauses = line.split(['.', '!', '?', ',', ';']);
        clauses.flat_map(|clause| ending.claims(clause)).map(move |claim| (line, claim))
    }));
    let is_right = claims.iter().any(|(_, claim)| claim.winner == ending.winner);
    let wrong = claims.iter().find(|(_, claim)| claim.is_explicit && claim.winner != ending.winner);
    let expected = format!("it to say that {}", ending.news());
    let unclear = |line| console::unclear(line, ending.news());
    // A table of scores names every result. A short sentence of its own is a second verdict.
    let is_wrong_verdict = |line: &str| {
        !line.contains(|c: char| c.is_numeric() || ":?|".contains(c))
            && line.split_whitespace().count() <= WORDS_OF_A_VERDICT
            && claims.iter().all(|(other, claim)| *other != line || claim.winner != ending.winner)
    };
    match wrong {
        None if is_right => return StepOutcome::Done,
        Some((line, _)) if is_right && !is_wrong_verdict(line) => return unclear(line),
        Some((line, _)) => {
            let mismatch = Mismatch::new(expected, console::quote(line).unwrap_or_default());
            return StepOutcome::Failed(Mismatch { cause: Some(""), ..mismatch });
        }
        None => {}
    }
    let doubtful = lines.into_iter().find(|line| console::says_more(line, FAREWELLS));
    let is_picture = picture_test(printed.earlier);
    match doubtful.or_else(|| printed.recent.lines().find(|line| is_picture(line))) {
        Some(line) => unclear(line),
        None => StepOutcome::Waiting(Mismatch::new(expected, "no word of it")),
    }
}

/// A picture, such as an emoji or a banner, may be the announcement. It has a symbol that the game
/// did not have.
fn picture_test(earlier: &str) -> impl Fn(&str) -> bool + use<> {
    let known = BTreeSet::from_iter(earlier.chars().chain(" .,!?:;'\"()-=*".chars()));
    move |line| {
        console::holds_any(line, ":(,:-(,:),:-)")
            || line.chars().any(|c| !c.is_alphanumeric() && !known.contains(&c))
    }
}

/// All that the program printed from its first news of the game's end on, without the boards.
fn last_words(printed: &Printed) -> String {
    let without_squares = |line: &str| {
        let is_square = |word: &&str| matches!(word.as_bytes(), [b'A'..=b'C', b'1'..=b'3']);
        let words = line.split(|c: char| !c.is_alphanumeric());
        Vec::from_iter(words.filter(|word| !is_square(word))).join(" ")
    };
    let routine = BTreeSet::from_iter(printed.earlier.lines().map(without_squares));
    let is_picture = picture_test(printed.earlier);
    let is_news = |line: &&str| {
        is_picture(line) || (board::has_words(line) && !routine.contains(&without_squares(line)))
    };
    let lines = Vec::from_iter(printed.recent.lines());
    let mut start = lines.iter().position(is_news).unwrap_or(lines.len());
    // The winner's name may stand on the line before, as it did for each turn.
    let is_name = |line: &str| line.split_whitespace().count() <= 2 && board::has_words(line);
    if (1..lines.len()).contains(&start) && is_name(lines[start - 1]) {
        start -= 1;
    }
    let is_text = |line: &str| board::has_words(line) || is_picture(line);
    let is_board = |run: &[&str]| {
        !is_text(run[0]) && board::all_marks(&run.concat()).len() >= MARKS_OF_A_BOARD
    };
    let runs = lines[start..].chunk_by(|a, b| is_text(a) == is_text(b));
    Vec::from_iter(runs.filter(|run| !is_board(run)).flatten().copied()).join("\n")
}

/// What a program said after each of its games in one role. In any language, the same words after
/// two different results announce neither.
#[derive(Debug, Default)]
pub struct Announcements(Vec<(Ending, String)>);

impl Announcements {
    pub fn judge(&mut self, printed: &Printed, ending: Ending) -> StepOutcome {
        let outcome = announces(printed, ending);
        let words = last_words(printed);
        if words.is_empty() || matches!(outcome, StepOutcome::Waiting(_) | StepOutcome::Failed(_)) {
            return outcome;
        }
        // The text may have grown since it was last judged.
        self.0.retain(|(other, _)| other.winner != ending.winner);
        let fits_both = |other: &Ending| {
            other.winner.and(ending.winner).is_some() && console::holds_any(&words, LAST_MOVER)
        };
        let same = self.0.iter().find(|(other, said)| *said == words && !fits_both(other));
        if let Some((other, _)) = same {
            let quoted = console::quote(&words.replace('\n', " ")).unwrap_or_default();
            return StepOutcome::Waiting(Mismatch::new(
                format!("it to say that {}", ending.news()),
                format!("{quoted}, which it also says when {}", other.news()),
            ));
        }
        self.0.push((ending, words));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLIER: &str =
        "Three in a row wins\nx o .\nZug B2 gesendet\nNo winner so far\nWinner: -\n";

    /// The verdicts on x's words after its win, its loss and a draw: pass, fail or unclear.
    fn verdicts(text: &str) -> String {
        let recent = format!("Zug C3 gesendet\no x o\n{text}");
        let printed = Printed { earlier: EARLIER, recent, has_ended_early: false };
        let verdict = |winner| match announces(
            &printed,
            Ending { winner, side: Side::First, x: Some(Side::First) },
        ) {
            StepOutcome::Done => 'p',
            StepOutcome::Unclear(_) => '?',
            _ => 'F',
        };
        [Some(Side::First), Some(Side::Second), None].map(verdict).iter().collect()
    }

    #[test]
    fn clear_words_pass_for_their_own_result_and_fail_for_the_others() {
        let wins = "You won|YOU WIN!!!|Player 'X' wins.|The winner is: x|Your opponent lost|\
            You won against o|x is the winner over o|X wins, O loses|Winner: x|Congratulations, you've won|\
            *** Y O U   W I N ***";
        let losses = "You lose|Your opponent (o) has won|You lost to o|Game won by O|\
            o x x Winner: o|The inviter wins|The other player wins|Sorry, you’re the loser|\
            You let them win!|O   W I N S";
        let draws = "It's a draw|Tie game!|Cat's game|Nobody wins|No winner.|No one can win";
        for (texts, wanted) in [(wins, "pFF"), (losses, "FpF"), (draws, "FFp")] {
            texts.split('|').for_each(|text| assert_eq!(verdicts(text), wanted, "{text}"));
        }
    }

    #[test]
    fn a_second_verdict_fails_and_a_table_of_scores_does_not() {
        assert_eq!(verdicts("x won\nThe game was a draw"), "FFF");
        assert_eq!(verdicts("You win\nYou lose"), "FFF");
        assert_eq!(verdicts("You win\nYou lost 0 games"), "?FF");
    }

    /// Whether a program fails that says these after a win, a loss and a draw.
    fn fails(texts: [&str; 3]) -> bool {
        let mut said = Announcements::default();
        let winners = [Some(Side::First), Some(Side::Second), None];
        let boards = ["x x x\no o .", "A o o o\nB x x x", "A x o x\nB o x o"];
        (0..3).any(|game| {
            let recent = format!("Zug C3 gesendet\n{0}\n{1}\n{0}", boards[game], texts[game]);
            let printed = Printed { earlier: EARLIER, recent, has_ended_early: false };
            let ending = Ending { winner: winners[game], side: Side::First, x: Some(Side::First) };
            matches!(said.judge(&printed, ending), StepOutcome::Waiting(_) | StepOutcome::Failed(_))
        })
    }

    #[test]
    fn the_same_words_after_two_results_announce_neither() {
        for text in ["Well played, friend!", "Spiel vorbei", "We have a winner!", "🏆"] {
            assert!(fails([text; 3]), "{text}");
        }
        assert!(fails(["Gewonnen", "Vorbei", "Vorbei"]));
        assert!(fails(["Somebody wins", "Somebody wins", "Draw"]));
        assert!(!fails(["Spieler 1 gewinnt", "Spieler 2 gewinnt", "Remis"]));
        assert!(!fails(["That move wins", "That move wins", "Draw"]));
        assert!(!fails(["🏆\nEnde", "💀\nEnde", "🤝\nEnde"]));
    }

    #[test]
    fn no_result_fails_in_any_language() {
        for text in ["", "Game over. Thanks for playing!", "No winner so far", "=== GAME OVER ==="]
        {
            assert_eq!(verdicts(text), "FFF", "{text}");
        }
    }

    #[test]
    fn doubtful_words_never_fail() {
        for text in
            ["x gewinnt", "You didn't win", "Better luck next time", "🏆", ":-(", r"\ \/ /", "胜"]
        {
            assert_eq!(verdicts(text), "???", "{text}");
        }
        for text in ["Player 1 wins", "We have a winner!", "Victory", "I won"] {
            assert_eq!(verdicts(text), "p??", "{text}");
        }
        assert_eq!(verdicts("Draw: no moves left"), "??p");
        assert_eq!(verdicts("X wins: 1, O wins: 0"), "??F");
    }
}
