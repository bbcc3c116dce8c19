//! A dialect translates one client's bytes to requests, and notices back to bytes.

mod chess;
mod lab;
mod text;
mod tttp;

use super::Service;
use super::referee::{Call, Refusal};
use crate::Time;
use crate::game::{Kind, Side};

/// The longest line that a client may send.
const MAX_LINE: usize = 256;
const LINE_TOO_LONG: &str = "it sent a line of over 256 bytes";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Request {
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
pub(super) enum Notice {
    Seated(Side),
    Call(Call),
    Refused(Refusal),
    Status(Option<Option<Side>>),
    /// The request makes sense only in a game.
    NoGame,
    /// The client has no seat any more, and may ask for another.
    OpponentLeft,
    /// The connection is about to be closed, for this reason.
    Dismissed(&'static str),
}

#[derive(Debug, Default)]
pub(super) struct Replies {
    pub bytes: Vec<u8>,
    pub trace: Vec<String>,
    pub warnings: Vec<String>,
    pub close: bool,
}

pub(super) trait Dialect {
    fn receive(&mut self, now: Time, bytes: &[u8]);
    /// Requests are taken one at a time, so that the replies keep their order.
    fn poll_request(&mut self, now: Time, replies: &mut Replies) -> Option<Request>;
    fn tell(&mut self, notice: &Notice, replies: &mut Replies);

    fn end_of_input(&mut self) {}

    fn poll_timeout(&self) -> Option<Time> {
        None
    }
}

pub(super) fn for_service(service: Service, client: String, strict: bool) -> Box<dyn Dialect> {
    match service {
        Service::Text => Box::<text::Text>::default(),
        Service::Tttp => Box::new(tttp::Tttp::new(client)),
        Service::Chess => Box::<chess::Chess>::default(),
        Service::Lab | Service::Peers => Box::new(lab::Lab::new(strict)),
    }
}

/// How a service seats its clients.
pub(super) struct Customs {
    pub kind: Kind,
    /// The bot moves first against each client, so nobody waits in the lobby.
    pub bot_opens: bool,
}

impl Customs {
    pub fn of(service: Service) -> Self {
        let kind = if service == Service::Chess { Kind::Chess } else { Kind::TicTacToe };
        Self { kind, bot_opens: service == Service::Lab }
    }
}
