//! The TTTP dialect.

use super::{Dialect, Notice, Replies, Request};
use crate::Time;
use crate::game::{Kind, Side};
use crate::host::referee::{Call, Ruling};
use crate::play::reason;
use crate::tttp::{self, Reply, Square};

pub(super) struct Tttp {
    client: String,
    buffer: Vec<u8>,
    side: Option<Side>,
}

impl Tttp {
    pub fn new(client: String) -> Self {
        Self { client, buffer: Vec::new(), side: None }
    }

    fn trace(&self, what: &str, replies: &mut Replies) {
        replies.trace.push(format!("tttp: {} {what}", self.client));
    }
}

fn error(text: &str) -> Reply {
    Reply::Error(text.into())
}

impl Dialect for Tttp {
    fn receive(&mut self, _now: Time, bytes: &[u8]) {
        self.buffer.extend(bytes);
    }

    fn poll_request(&mut self, _now: Time, replies: &mut Replies) -> Option<Request> {
        loop {
            let reply = match tttp::take(&mut self.buffer, tttp::Request::decode)? {
                tttp::Request::Connect if self.side.is_some() => error("Already connected"),
                tttp::Request::Connect => return Some(Request::Join { name: None }),
                tttp::Request::Disconnect => {
                    self.trace("disconnected", replies);
                    replies.bytes.extend(Reply::Disconnected.encode());
                    return Some(Request::Leave(None));
                }
                tttp::Request::Move(side, square) if self.side == Some(side) => {
                    return Some(Request::Move(square.name()));
                }
                tttp::Request::Move(..) => continue,
                tttp::Request::Autoplay => return Some(Request::Autoplay),
                tttp::Request::GetStatus => return Some(Request::Status),
                tttp::Request::Restart => return Some(Request::Restart { fault: None }),
                tttp::Request::Unknown(code) => error(&format!("Unknown request {code}")),
            };
            replies.bytes.extend(reply.encode());
        }
    }

    fn tell(&mut self, notice: &Notice, replies: &mut Replies) {
        let reply = match (notice, self.side) {
            (Notice::Seated(side), _) => {
                self.side = Some(*side);
                self.trace("connected", replies);
                Reply::Connected
            }
            (Notice::Call(Call::Started), Some(side)) => {
                self.trace(&format!("is paired, as {}", Kind::TicTacToe.mark(side)), replies);
                Reply::Start(side)
            }
            (Notice::Call(Call::Moved(by, square)), side) => {
                if side == Some(*by) {
                    self.trace(&format!("plays {square}"), replies);
                }
                Reply::Moved(*by, Square::named(square))
            }
            (Notice::Call(Call::Ended(Ruling { reason: reason::FORFEIT, .. })), _) => return,
            (Notice::Call(Call::Ended(Ruling { winner: winner @ Some(_), .. })), _)
            | (Notice::Status(winner), _) => Reply::Status(*winner),
            (Notice::Call(Call::Cleared), _) => Reply::ClearBoard,
            (Notice::NoGame, _) => error("No game is under way"),
            (Notice::OpponentLeft, _) => {
                self.side = None;
                error("Your opponent left")
            }
            (Notice::Dismissed(why), _) => error(why),
            (Notice::Call(_) | Notice::Refused(_), _) => return,
        };
        replies.bytes.extend(reply.encode());
    }
}
