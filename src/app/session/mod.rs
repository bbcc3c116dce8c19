//! What every player shares, whichever protocol it speaks.

mod clock;
mod command;
mod event;
mod result;
mod series;
mod state;

pub use clock::{Clock, ClockReading, TimeControl};
pub use command::{Command, Special};
pub use event::{End, GameEvent, OfferKind, OfferState, PathKind, Start};
pub use result::{Exit, GameResult, Verdict, reason};
pub use series::{Score, Series};
pub use state::PlayerState;

use crate::Time;
use crate::link::Stats;

pub const MAX_NAME_CHARS: usize = 24;
pub const NOT_YOUR_TURN: &str = "It's not your turn";

/// One player's end of a protocol. How its bytes travel is the event loop's business.
pub trait Protocol {
    fn command(&mut self, now: Time, command: Command);
    fn handle_timeout(&mut self, now: Time);
    fn poll_timeout(&self) -> Option<Time>;
    fn poll_event(&mut self) -> Option<GameEvent>;
    fn stats(&self) -> Stats;
    /// Set once there is nothing left to wait for.
    fn exit(&self) -> Option<Exit>;

    /// After a quit, the program must go at once: end the game with what is known.
    fn stop_waiting(&mut self) {}
}
