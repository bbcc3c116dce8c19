//! The vocabulary between a player's front end and whichever protocol is behind it.

mod series;
mod table;

pub use series::Series;
pub use table::Table;

use crate::Time;
use crate::game::{Game, Side};
use crate::link::{Silence, Stats};

pub const NOT_YOUR_TURN: &str = "It's not your turn";

/// One player's end of a protocol. How its bytes travel is the event loop's business.
pub trait Protocol {
    fn command(&mut self, now: Time, command: Command);
    fn handle_timeout(&mut self, now: Time);
    fn poll_timeout(&self) -> Option<Time>;
    fn poll_event(&mut self) -> Option<Event>;
    fn stats(&self) -> Stats;
    /// Set once there is nothing left to wait for.
    fn exit(&self) -> Option<Exit>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Move(String),
    Resign,
    Quit,
    Special(Special),
    /// A line for a referee that reads text itself.
    Verbatim(String),
}

/// Commands that only some protocols have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Start,
    Resend,
    Autoplay,
    Restart,
    Status,
}

impl Special {
    pub const ALL: [Self; 5] =
        [Self::Start, Self::Resend, Self::Autoplay, Self::Restart, Self::Status];

    pub fn word(self) -> &'static str {
        ["start", "resend", "autoplay", "restart", "status"][self as usize]
    }
}

#[derive(Debug, Clone)]
pub enum Event {
    Started(Start),
    /// This side's move is due.
    Turn,
    Moved {
        by: Side,
        text: String,
        number: usize,
    },
    /// Our latest move is on its way, or has been acknowledged.
    InFlight(bool),
    Rejected {
        input: String,
        reason: String,
    },
    Silent(Silence),
    Restored,
    Ended(End),
    /// Part of the game's own output. Already escaped.
    Say(String),
    /// A hint or a warning. Already escaped.
    Note(String),
}

#[derive(Debug, Clone)]
pub struct Start {
    /// Has moves already if it is resumed.
    pub game: Game,
    pub side: Side,
    pub peer: String,
    pub peer_name: Option<String>,
    pub series: Series,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct End {
    pub verdict: Verdict,
    pub reason: &'static str,
    /// For an abandoned game: the cause, and what to do next.
    pub detail: Option<String>,
    pub moves: Vec<String>,
    /// With this game counted.
    pub series: Series,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Win,
    Loss,
    Draw,
    Abandoned,
}

impl Verdict {
    pub fn of(side: Side, winner: Option<Side>) -> Self {
        winner.map_or(Self::Draw, |winner| if winner == side { Self::Win } else { Self::Loss })
    }

    /// The winner, if `side` got this verdict: `None` if abandoned, `Some(None)` for a draw.
    pub fn winner(self, side: Side) -> Option<Option<Side>> {
        match self {
            Self::Win => Some(Some(side)),
            Self::Loss => Some(Some(side.other())),
            Self::Draw => Some(None),
            Self::Abandoned => None,
        }
    }

    pub fn word(self) -> &'static str {
        ["win", "loss", "draw", "abandoned"][self as usize]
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
    pub const OUT_OF_TIME: &str = "out of time";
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
