//! A line of input to moves and commands.

mod movetext;
mod tokens;

pub(super) use movetext::Movetext;
use tokens::Token;

use super::decode::{Line, plain_forms};
use crate::app::session::Special;
use crate::game::Kind;
use crate::util::text::shorten;

const SHOWN_OF_BAD_INPUT: usize = 60;
const NO_SUCH_COMMAND: &str = "this mode has no such command: type help for the list";
/// Words that a list puts before its moves, as in `Game 1: A1 B2`. They do not make it prose.
const LABELS: [&str; 8] = ["x", "o", "white", "black", "move", "moves", "game", "round"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    Move(WrittenMove),
    /// A move number in chess, as the count of both sides' moves before the next one.
    Number(usize),
    /// Such as `!?`. It has no effect.
    Annotation,
    /// A result such as `1-0`.
    EndOfGame,
    Resign,
    Quit,
    /// A command of one letter that would end a game of chess. It may be half of a move.
    Unconfirmed(Box<Entry>),
    Yes,
    Help,
    Board,
    Flip,
    Fen,
    Stats,
    Special(Special),
    Chat(String),
    Verbatim(String),
    /// A PGN tag that says that the game has other rules, or starts from another position.
    OtherChess {
        tag: String,
        reason: String,
    },
    Bad {
        typed: String,
        reason: String,
    },
}

/// A move that has not been compared with a position yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WrittenMove {
    pub typed: String,
    pub text: String,
    /// The next entry may be the rest of this move: `e2 e4` is one move, and `e4 e5` is two.
    pub may_continue: bool,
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

    /// Reads a line that stands alone.
    pub fn parse(&self, line: &Line) -> Vec<Entry> {
        self.parse_next(&mut Movetext::default(), line)
    }

    /// Reads the next line of a file, in which a PGN comment may span lines.
    pub(super) fn parse_next(&self, movetext: &mut Movetext, line: &Line) -> Vec<Entry> {
        let text = match line {
            Line::Text(text) => text,
            Line::TooLong { start, limit } => {
                return vec![bad(start, format!("a line may have at most {limit} bytes"))];
            }
        };
        if !self.passes_text_on
            && !movetext.is_inside_brackets()
            && let Some((before, message)) = split_at_say(text)
        {
            let mut entries = self.entries(&mut Movetext::default(), before);
            if !entries.iter().any(|entry| matches!(entry, Entry::Bad { .. })) {
                entries.push(self.chat(message));
                return entries;
            }
        }
        self.entries(movetext, text)
    }

    fn entries(&self, movetext: &mut Movetext, line: &str) -> Vec<Entry> {
        let line = plain_forms(line);
        if self.kind == Kind::Chess
            && let Some((tag, reason)) = movetext.unplayable_tag(&line)
        {
            return vec![Entry::OtherChess {
                tag: shorten(&tag, SHOWN_OF_BAD_INPUT),
                reason: reason.into(),
            }];
        }
        let text = match self.kind {
            Kind::Chess => movetext.strip(&line),
            _ => line.split('#').next().unwrap_or_default().into(),
        };
        let text = without_remarks(&text);
        let mut tokens = tokens::split(self, &text, movetext.has_begun);
        // A semicolon separates moves, but in PGN it starts a comment.
        if let Some((moves, _)) = text.split_once(';')
            && movetext.has_begun
            && is_prose(&tokens)
        {
            tokens = tokens::split(self, moves, true);
        }
        let (is_prose, has_unknown) = (is_prose(&tokens), tokens.iter().any(|t| t.entry.is_none()));
        for token in &mut tokens {
            // A line that is partly wrong must not end the game.
            token.entry.take_if(|entry| is_prose || has_unknown && may_end_the_game(entry));
        }
        let runs = tokens.chunk_by(|a, b| a.entry.is_none() && b.entry.is_none());
        let entries = runs.map(|run| run[0].entry.clone().unwrap_or_else(|| self.unknown(run)));
        entries.filter(|entry| *entry != Entry::Annotation).collect()
    }

    fn command(&self, word: &str, is_alone: bool) -> Option<Entry> {
        Some(match word.to_ascii_lowercase().as_str() {
            "r" if self.kind == Kind::Chess => Entry::Unconfirmed(Entry::Resign.into()),
            "q" if self.kind == Kind::Chess => Entry::Unconfirmed(Entry::Quit.into()),
            "resign" | "r" => Entry::Resign,
            "quit" | "q" | "exit" => Entry::Quit,
            "help" | "?" if self.passes_text_on => Entry::Verbatim("?".into()),
            "help" | "?" => Entry::Help,
            "board" => Entry::Board,
            "flip" if self.kind == Kind::Chess => Entry::Flip,
            "fen" if self.kind == Kind::Chess => Entry::Fen,
            "yes" | "y" if is_alone && !self.passes_text_on => Entry::Yes,
            "undo" if is_alone && self.specials.contains(&Special::Takeback) => {
                Entry::Special(Special::Takeback)
            }
            "stats" => Entry::Stats,
            // "no draw" must not offer one.
            "no" if !is_alone => return None,
            other => Entry::Special(*self.specials.iter().find(|special| special.word() == other)?),
        })
    }

    fn chat(&self, message: &str) -> Entry {
        match message {
            _ if !self.has_chat => bad("say", NO_SUCH_COMMAND),
            "" => bad("say", "the message is missing: type say and then your text"),
            _ => Entry::Chat(message.into()),
        }
    }

    fn unknown(&self, tokens: &[Token]) -> Entry {
        let typed = Vec::from_iter(tokens.iter().map(|token| token.typed.as_str())).join(" ");
        if self.passes_text_on {
            return match typed.strip_prefix('M').map(String::from) {
                Some(text) => Entry::Move(WrittenMove { typed, text, may_continue: false }),
                None => Entry::Verbatim(typed),
            };
        }
        let mut elsewhere = Special::ALL.map(Special::word).into_iter().chain(["flip", "fen"]);
        let is_elsewhere = elsewhere.any(|word| typed.eq_ignore_ascii_case(word));
        let is_sentence = self.has_chat && tokens.len() > 1 && is_prose(tokens);
        let means_takeback = self.specials.contains(&Special::Takeback)
            && typed.to_lowercase().replace([' ', '-'], "").starts_with(Special::Takeback.word());
        match self.kind.parse_move(&typed) {
            Err(_) if means_takeback => bad(&typed, "to take a move back, type only takeback"),
            Err(_) if is_sentence => bad(&typed, "not a move: to chat, start the line with say"),
            Err(why) if !is_elsewhere => bad(&typed, why.to_string()),
            _ => bad(&typed, NO_SUCH_COMMAND),
        }
    }
}

fn bad(typed: &str, reason: impl Into<String>) -> Entry {
    Entry::Bad { typed: shorten(typed, SHOWN_OF_BAD_INPUT), reason: reason.into() }
}

/// The text before the word `say`, and the message after it.
fn split_at_say(line: &str) -> Option<(&str, &str)> {
    let mut start = 0;
    for word in line.split_inclusive(char::is_whitespace) {
        let plain = plain_forms(word);
        if plain.trim_end().eq_ignore_ascii_case("say") {
            return Some((&line[..start], line[start + word.len()..].trim()));
        } else if plain.contains(['#', '{', '(', '[', '%']) {
            return None;
        }
        start += word.len();
    }
    None
}

/// `B2 (the middle)` and `B2 // the middle` are a move and a remark, not prose.
fn without_remarks(line: &str) -> String {
    let starts = [" //", " /*", " --"].into_iter().filter_map(|mark| line.find(mark));
    let mut parts = line[..starts.min().unwrap_or(line.len())].split(" (");
    let first = parts.next().unwrap_or_default();
    let after_remark = |part: &str| match part.split_once(')') {
        // Quotes make it a program's list of moves.
        Some((_, rest)) if !part.starts_with(['"', '\'']) => rest.into(),
        _ => format!(" ({part}"),
    };
    parts.map(after_remark).fold(first.into(), |kept, part| kept + &part)
}

/// Does the line hold an ordinary word? A failed attempt at a square, such as `Z9` or `AA`, is
/// none.
fn is_prose(tokens: &[Token]) -> bool {
    let is_word = |text: &str| {
        let is_label = |label: &&str| text.trim_end_matches(':').eq_ignore_ascii_case(label);
        let runs = text.split(|c: char| !c.is_alphabetic()).map(|run| run.chars().count());
        let shortest_word = if text.contains(|c: char| c.is_ascii_digit()) { 4 } else { 2 };
        let is_foreign = text.contains(|c: char| c.is_alphabetic() && !c.is_ascii());
        let is_stutter = text.is_ascii() && text.bytes().all(|c| Some(c) == text.bytes().next());
        !LABELS.iter().any(is_label)
            && !is_stutter
            && (runs.max() >= Some(shortest_word) || is_foreign)
    };
    tokens
        .iter()
        .any(|token| token.entry.is_none() && (is_word(&token.typed) || token.typed == "I"))
}

fn may_end_the_game(entry: &Entry) -> bool {
    use Special::{Adjourn, Draw, Takeback};
    matches!(
        entry,
        Entry::Resign
            | Entry::Quit
            | Entry::Unconfirmed(_)
            | Entry::Special(Draw | Takeback | Adjourn)
    )
}
