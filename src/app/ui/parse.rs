//! A typed line to moves and commands.

use super::decode::{Line, MAX_LINE_BYTES};
use crate::app::session::Special;
use crate::app::text::shorten;
use crate::game::Kind;

/// `M A 1` and `e7 e8 n` are each one move.
const MOST_TOKENS_IN_A_MOVE: usize = 3;
const SHOWN_OF_BAD_INPUT: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    Move { typed: String, text: String },
    Resign,
    Quit,
    Help,
    Board,
    Stats,
    Special(Special),
    Verbatim(String),
    Bad { typed: String, reason: String },
}

/// What may be typed in one mode.
#[derive(Debug, Clone, Copy)]
pub struct Vocabulary {
    pub kind: Kind,
    pub specials: &'static [Special],
    pub has_chat: bool,
    /// A referee that speaks text judges the input and describes the game.
    pub passes_text_on: bool,
}

impl Vocabulary {
    pub fn of(kind: Kind) -> Self {
        Self { kind, specials: &[], has_chat: false, passes_text_on: false }
    }

    pub fn parse(&self, line: &Line) -> Vec<Entry> {
        let text = match line {
            Line::Text(text) => text.split('#').next().unwrap_or_default(),
            Line::TooLong(start) => {
                let reason = format!("a line may have at most {MAX_LINE_BYTES} bytes");
                return vec![Entry::Bad { typed: shorten(start, SHOWN_OF_BAD_INPUT), reason }];
            }
        };
        let is_gap = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\'' | '\0');
        let tokens: Vec<&str> = text.split(is_gap).filter(|token| !token.is_empty()).collect();
        let mut pieces = self.recognise(&tokens);
        if pieces.iter().any(|(_, word)| word.is_none()) {
            // "do not resign" must not end the game.
            for (_, word) in &mut pieces {
                word.take_if(|word| matches!(word, Entry::Resign | Entry::Quit));
            }
        }
        let runs = pieces.chunk_by(|a, b| a.1.is_none() && b.1.is_none());
        let typed = |run: &[(String, _)]| Vec::from_iter(run.iter().map(|p| &*p.0)).join(" ");
        runs.map(|run| run[0].1.clone().unwrap_or_else(|| self.unknown(&typed(run)))).collect()
    }

    fn recognise(&self, mut tokens: &[&str]) -> Vec<(String, Option<Entry>)> {
        let mut pieces = Vec::new();
        while let Some(&token) = tokens.first() {
            let as_move = |count: usize| {
                let typed = tokens.get(..count)?.join(" ");
                let text = self.kind.parse_move(&typed).ok()?;
                Some((count, Some(Entry::Move { typed, text })))
            };
            let longest = (1..=MOST_TOKENS_IN_A_MOVE).rev().find_map(as_move);
            let (count, word) = longest.unwrap_or_else(|| (1, self.command(token)));
            pieces.push((tokens[..count].join(" "), word));
            tokens = &tokens[count..];
        }
        pieces
    }

    fn command(&self, token: &str) -> Option<Entry> {
        Some(match token.to_ascii_lowercase().as_str() {
            "resign" | "r" => Entry::Resign,
            "quit" | "q" | "exit" => Entry::Quit,
            "help" | "?" if self.passes_text_on => Entry::Verbatim("?".into()),
            "help" | "?" => Entry::Help,
            "board" => Entry::Board,
            "stats" => Entry::Stats,
            other => Entry::Special(*self.specials.iter().find(|special| special.word() == other)?),
        })
    }

    fn unknown(&self, typed: &str) -> Entry {
        if self.passes_text_on {
            return match typed.strip_prefix('M') {
                Some(rest) => Entry::Move { typed: typed.into(), text: rest.into() },
                None => Entry::Verbatim(typed.into()),
            };
        }
        let is_elsewhere =
            Special::ALL.iter().any(|other| typed.eq_ignore_ascii_case(other.word()));
        let reason = match self.kind.parse_move(typed) {
            Err(why) if !is_elsewhere => why.to_string(),
            _ => "this mode has no such command: type help for the list".into(),
        };
        Entry::Bad { typed: shorten(typed, SHOWN_OF_BAD_INPUT), reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: Kind, text: &str) -> Vec<String> {
        let brief = |word| match word {
            Entry::Move { text, .. } => text,
            Entry::Bad { typed, .. } => format!("bad {typed}"),
            other => format!("{other:?}"),
        };
        Vocabulary::of(kind).parse(&Line::Text(text.into())).into_iter().map(brief).collect()
    }

    #[test]
    fn every_spelling_of_a_move_means_the_same() {
        for text in ["A1", "a1", " A1 ", "A 1", "1a", "MA1", "\"A1\"", "A1 # B2", "a1;"] {
            assert_eq!(read(Kind::TicTacToe, text), ["A1"], "{text}");
        }
        for text in ["e2:e4", "e2e4", "E2-E4", "e2 e4"] {
            assert_eq!(read(Kind::Chess, text), ["e2:e4"], "{text}");
        }
    }

    #[test]
    fn a_line_may_hold_several_moves_and_commands() {
        let words = read(Kind::TicTacToe, "A1,b 2; Z 9 3c ?");
        assert_eq!(words, ["A1", "B2", "bad Z 9", "C3", "Help"]);
        assert_eq!(read(Kind::Chess, "e2 e4 e7e8 n R"), ["e2:e4", "e7:e8n", "Resign"]);
    }

    #[test]
    fn a_sentence_is_one_rejection_and_never_ends_the_game() {
        assert_eq!(read(Kind::TicTacToe, "how do I resign"), ["bad how do I resign"]);
        assert_eq!(read(Kind::TicTacToe, "r u there"), ["bad r u there"]);
    }
}
