//! What the server asks of a protocol. A codec turns one client's bytes into requests, and the
//! server's notices into bytes.

use std::net::SocketAddr;

use crate::Time;
use crate::app::session::GameResult;
use crate::game::{Game, Kind, Side};

/// The longest line that a client may send.
pub(super) const MAX_LINE: usize = 256;
pub(super) const LINE_TOO_LONG: &str = "it sent a line of over 256 bytes";
/// How much a client may send before the server is ready to act on it.
pub const MAX_SENT_AHEAD: usize = 4096;
pub const SENT_TOO_FAR_AHEAD: &str = "it sent over 4096 bytes out of turn";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    Join {
        name: Option<String>,
    },
    Move(String),
    Resign,
    Autoplay,
    /// `fault` is held against the game that this ends.
    Restart {
        fault: Option<String>,
    },
    Status,
    /// The client goes, or for the reason given must go. Either way it forfeits.
    Leave(Option<&'static str>),
    /// The client broke a protocol that has no way to say so.
    Fault(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    Seated(Side),
    Referee(RefereeEvent),
    Refused(MoveError),
    Status(GameResult),
    /// The request makes sense only in a game.
    NoGame,
    /// The client has no seat any more, and may ask for another.
    OpponentLeft,
    /// The connection is about to be closed, for this reason.
    Dismissed(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    pub result: GameResult,
    pub reason: &'static str,
    pub detail: Option<String>,
    /// The game would have been drawn if the player to move had run out of time.
    pub could_be_drawn_on_time: bool,
}

impl Ruling {
    pub fn new(
        game: &Game,
        result: GameResult,
        reason: &'static str,
        detail: Option<String>,
    ) -> Self {
        let could_be_drawn_on_time = GameResult::on_time(game, game.turn()) == GameResult::Draw;
        Self { result, reason, detail, could_be_drawn_on_time }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MoveError {
    NotYourTurn,
    Malformed,
    Forbidden,
}

/// What both players are told.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RefereeEvent {
    Started,
    Cleared,
    Turn(Side),
    Moved(Side, String),
    Ended(Ruling),
}

#[derive(Debug, Default)]
pub struct Replies {
    pub bytes: Vec<u8>,
    pub trace: Vec<String>,
    pub warnings: Vec<String>,
    pub close: bool,
}

pub trait ServerCodec {
    fn receive(&mut self, now: Time, bytes: &[u8]);
    /// Requests are taken one at a time, so that the replies keep their order.
    fn poll_request(&mut self, now: Time, replies: &mut Replies) -> Option<Request>;
    fn tell(&mut self, notice: &Notice, replies: &mut Replies);

    fn end_of_input(&mut self) {}

    fn poll_timeout(&self) -> Option<Time> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Udp,
    Tcp,
}

/// What a new codec may need to know.
pub struct CodecSetup {
    pub client: SocketAddr,
    /// `--strict` was given.
    pub strict: bool,
}

/// What the server needs to know about a protocol that it referees.
#[derive(Debug)]
pub struct ServiceRules {
    pub name: &'static str,
    pub kind: Kind,
    pub transport: Transport,
    /// The bot opens against each client, so nobody waits in the lobby.
    pub bot_moves_first: bool,
    /// A line that the course wants on the console after each game.
    pub trace_after_game: Option<&'static str>,
    pub new_codec: fn(CodecSetup) -> Box<dyn ServerCodec>,
}
