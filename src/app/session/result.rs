//! How a game ended, and how the program did.

use crate::game::{Game, Outcome, Side};

/// The result as a referee sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GameResult {
    Won(Side),
    Draw,
    /// The game stopped with no result, or has none yet.
    Unfinished,
}

impl GameResult {
    /// The result when the clock of `late` runs out. FIDE's rule 6.9 makes it a draw if the other
    /// side could never mate.
    pub fn on_time(game: &Game, late: Side) -> Self {
        if game.could_win(late.other()) { Self::Won(late.other()) } else { Self::Draw }
    }

    pub fn winner(self) -> Option<Side> {
        if let Self::Won(side) = self { Some(side) } else { None }
    }

    pub fn is_finished(self) -> bool {
        self != Self::Unfinished
    }

    /// The same result, as the player on `side` sees it.
    pub fn verdict_for(self, side: Side) -> Verdict {
        match self {
            Self::Won(winner) if winner == side => Verdict::Win,
            Self::Won(_) => Verdict::Loss,
            Self::Draw => Verdict::Draw,
            Self::Unfinished => Verdict::Abandoned,
        }
    }
}

impl From<Outcome> for GameResult {
    fn from(outcome: Outcome) -> Self {
        outcome.winner.map_or(Self::Draw, Self::Won)
    }
}

/// The result as one player sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Win,
    Loss,
    Draw,
    Abandoned,
}

impl Verdict {
    /// The result of a game in which `side` got this verdict.
    pub fn result(self, side: Side) -> GameResult {
        match self {
            Self::Win => GameResult::Won(side),
            Self::Loss => GameResult::Won(side.other()),
            Self::Draw => GameResult::Draw,
            Self::Abandoned => GameResult::Unfinished,
        }
    }

    pub fn word(self) -> &'static str {
        ["win", "loss", "draw", "abandoned"][self as usize]
    }
}

/// The program's exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Result = 0,
    LocalFailure = 1,
    Usage = 2,
    PeerGone = 3,
    PeerAtFault = 4,
    Quit = 5,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    /// The status of a command that only prints. A reader that has gone, as `head` does, is no error.
    pub fn after_printing(written: std::io::Result<()>) -> Self {
        if written.is_ok() { Self::Result } else { Self::Quit }
    }
}

/// The reasons that more than one protocol gives. The games give their own.
pub mod reason {
    pub const RESIGNATION: &str = "resignation";
    pub const FORFEIT: &str = "forfeit";
    pub const QUIT: &str = "quit";
    pub const PEER_LEFT: &str = "peer left";
    pub const TIMEOUT: &str = "timeout";
    pub const PROTOCOL_ERROR: &str = "protocol error";
    pub const MISMATCH: &str = "mismatch";
    pub const RESTARTED: &str = "restarted";
    pub const SHUTDOWN: &str = "shutdown";
    pub const AGREEMENT: &str = "agreement";
    pub const ADJOURNED: &str = "adjourned";
    pub const INTERRUPTED: &str = "interrupted";
    pub const OUT_OF_TIME: &str = "out of time";
}
