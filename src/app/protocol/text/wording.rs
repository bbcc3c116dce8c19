//! Reads a result or a refusal from a line, in the many ways that students' referees word them.

use crate::app::session::{GameResult, reason};
use crate::game::{Game, Side};

const WINS: [&str; 5] = ["you win", "you won", "you have won", "youve won", "you are the winner"];
const LOSSES: [&str; 5] = ["you lose", "you lost", "you loose", "you have lost", "youve lost"];
const DRAWS: [&str; 11] = [
    "tie game",
    "tied game",
    "draw game",
    "cats game",
    "its a tie",
    "its a draw",
    "tie",
    "tied",
    "draw",
    "drawn",
    "stalemate",
];
const HEDGES: [&str; 4] = ["if", "not", "no", "to"];
const REFUSALS: [&str; 10] = [
    "invalid",
    "illegal",
    "unknown",
    "unrecognized",
    "unrecognised",
    "error",
    "not",
    "cannot",
    "cant",
    "bad",
];
const SERVER_FAILURES: [&str; 3] = ["shutting down", "server is full", "shutdown"];

#[derive(Debug, Clone, Copy)]
pub(super) struct Claim {
    pub result: GameResult,
    /// The words leave no doubt, as in `YOU WIN!`. A help text may merely mention a draw.
    pub is_plain: bool,
}

/// Each part of the line between punctuation marks, as words in lower case.
fn clauses(line: &str) -> Vec<String> {
    let line = line.to_lowercase().replace(['\'', '\u{2019}'], "");
    let parts = line.split(|letter: char| !letter.is_alphanumeric() && !letter.is_whitespace());
    parts.map(|part| Vec::from_iter(part.split_whitespace()).join(" ")).collect()
}

fn holds(clause: &str, phrase: &str) -> bool {
    format!(" {clause} ").contains(&format!(" {phrase} "))
}

fn mentions(line: &str, phrases: &[&str]) -> bool {
    clauses(line).iter().any(|clause| phrases.iter().any(|phrase| holds(clause, phrase)))
}

/// The result that the line announces to the player on `side`.
pub(super) fn claim(line: &str, side: Side) -> Option<Claim> {
    let [x, o] = Side::BOTH.map(GameResult::Won);
    let meanings: [(&[&str], GameResult); 5] = [
        (&WINS, GameResult::Won(side)),
        (&LOSSES, GameResult::Won(side.other())),
        (&["x wins", "x won", "x has won", "player x wins", "winner is x"], x),
        (&["o wins", "o won", "o has won", "player o wins", "winner is o"], o),
        (&DRAWS, GameResult::Draw),
    ];
    let mut clauses = clauses(line);
    clauses.retain(|clause| !HEDGES.iter().any(|hedge| holds(clause, hedge)));
    let (phrases, result) = meanings.into_iter().find(|(phrases, _)| {
        clauses.iter().any(|clause| phrases.iter().any(|phrase| holds(clause, phrase)))
    })?;
    let is_plain =
        clauses.iter().any(|clause| clause.contains(' ') && phrases.contains(&&**clause));
    Some(Claim { result, is_plain })
}

pub(super) fn is_refusal(line: &str) -> bool {
    mentions(line, &REFUSALS)
}

pub(super) fn is_server_failure(line: &str) -> bool {
    mentions(line, &SERVER_FAILURES)
}

/// `opening` is the start of a line, up to the words "your turn".
pub(super) fn denies_turn(opening: &str) -> bool {
    let clause = clauses(opening).pop().unwrap_or_default();
    ["not", "isnt", "wait", "until", "when", "on", "only"].iter().any(|word| holds(&clause, word))
}

pub(super) fn reason_for(line: &str, game: &Game) -> &'static str {
    let said = [
        ("resigned", reason::RESIGNATION),
        ("disconnected", reason::FORFEIT),
        ("out of time", reason::OUT_OF_TIME),
    ];
    let said = said.into_iter().find(|(words, _)| mentions(line, &[words]));
    let on_the_board = game.outcome().map(|outcome| outcome.reason);
    said.map(|(_, reason)| reason).or(on_the_board).unwrap_or("referee's word")
}
