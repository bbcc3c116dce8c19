//! Splits a line into moves, commands and whatever else it holds.

use super::{Entry, Vocabulary, WrittenMove, movetext};
use crate::game::Kind;

/// `M A 1` and `e7 e8 n` are each one move.
const MOST_WORDS_IN_A_MOVE: usize = 3;

/// One word or a few, and what they mean. `entry` is `None` if they mean nothing.
pub(super) struct Token {
    pub typed: String,
    pub entry: Option<Entry>,
}

impl Token {
    pub fn is_move(&self) -> bool {
        matches!(self.entry, Some(Entry::Move(_)))
    }
}

/// `in_movetext` says that earlier text has shown the input to be a numbered chess game.
pub(super) fn split(vocabulary: &Vocabulary, text: &str, in_movetext: bool) -> Vec<Token> {
    let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\'' | '\0');
    let all = Vec::from_iter(text.split(is_gap).filter(|word| !word.is_empty()));
    let kind = vocabulary.kind;
    let is_annotated = in_movetext || all.iter().any(|word| kind.is_written_move(word));
    let (mut tokens, mut words) = (Vec::new(), &all[..]);
    while let Some(&word) = words.first() {
        let (count, entry) = match find_move(kind, words) {
            Some((count, found)) => (count, Some(Entry::Move(found))),
            None => {
                let note = || annotation(kind, words).filter(|_| is_annotated || words.len() > 1);
                (1, vocabulary.command(word, all.len() == 1).or_else(note))
            }
        };
        tokens.push(Token { typed: words[..count].join(" "), entry });
        words = &words[count..];
    }
    read_numbered_squares(kind, &mut tokens);
    tokens
}

/// The move at the start of `words`, and how many of them it takes.
fn find_move(kind: Kind, words: &[&str]) -> Option<(usize, WrittenMove)> {
    let first = |count: usize| Some(words.get(..count)?.join(" "));
    let found = |count: usize, may_continue| {
        let typed = first(count)?;
        // In chess the position decides what the text means, and letter case matters.
        let text =
            if kind == Kind::Chess { typed.clone() } else { kind.parse_move(&typed).ok()? };
        Some((count, WrittenMove { typed, text, may_continue }))
    };
    let is_written = |count| first(count).is_some_and(|text| kind.is_written_move(&text));
    let is_coordinates = |count| first(count).is_some_and(|text| kind.parse_move(&text).is_ok());
    let longest = (1..=MOST_WORDS_IN_A_MOVE).rev().find(|&count| is_coordinates(count));
    if kind != Kind::Chess {
        return found(longest?, false);
    }
    let is_letter = |word: &str| word.chars().count() == 1;
    match words {
        [from, to, ..]
            if is_square(from) && to.get(..2).is_some_and(is_square) && is_written(2) =>
        {
            found(1, true)
        }
        _ if longest.is_some() => found(longest?, false),
        [_, "x", _, ..] if is_written(3) => found(3, false),
        // `R e1` is a rook's move, but `R e2 e4` is a resignation and the next game's first move.
        [piece, rest @ ..] if is_letter(piece) && is_written(2) => {
            let has_origin = |count| kind.parse_move(&rest[..count].concat()).is_ok();
            found(2, false).filter(|_| !(1..=rest.len().min(2)).any(has_origin))
        }
        // In `e4 N f3` the letter starts the next move.
        [square, piece, rest @ ..] if is_square(square) && is_promotion(piece) => {
            let is_next =
                !square.ends_with(['1', '8']) && rest.first().is_some_and(|w| is_square(w));
            found(if is_next { 1 } else { 2 }, false)
        }
        _ => found(1, false).filter(|_| is_written(1)),
    }
}

fn is_square(word: &str) -> bool {
    matches!(word.to_ascii_lowercase().as_bytes(), [b'a'..=b'h', b'1'..=b'8'])
}

fn is_promotion(word: &str) -> bool {
    matches!(word.trim_start_matches('=').to_ascii_lowercase().as_str(), "q" | "r" | "b" | "n")
}

/// A move number, an annotation or a result at the start of `words`.
fn annotation(kind: Kind, words: &[&str]) -> Option<Entry> {
    let (word, rest) = words.split_first()?;
    let has_dot = word.ends_with(['.', ')']);
    let number = movetext::moves_before(word);
    if kind != Kind::Chess {
        return number.filter(|_| has_dot && !rest.is_empty()).map(|_| Entry::Annotation);
    }
    match number {
        Some(before) if has_dot || find_move(kind, rest).is_some() => Some(Entry::Number(before)),
        _ if movetext::is_result(word) => Some(Entry::EndOfGame),
        _ => movetext::is_annotation(word).then_some(Entry::Annotation),
    }
}

/// `5` is the middle square, unless it stands beside other text, as the number in `1 B2` does.
fn read_numbered_squares(kind: Kind, tokens: &mut [Token]) {
    let is_number = |token: &Token| token.typed.bytes().all(|byte| byte.is_ascii_digit());
    if tokens.iter().any(|token| token.is_move() || token.entry.is_none() && !is_number(token)) {
        return;
    }
    for token in tokens {
        if let Some(square) = kind.numbered_square(&token.typed) {
            let (typed, text) = (token.typed.clone(), square.into());
            token.entry = Some(Entry::Move(WrittenMove { typed, text, may_continue: false }));
        }
    }
}
