//! The TTTP referee's side of one client.

use super::wire::{Square, TttpReply, TttpRequest, take};
use crate::Time;
use crate::app::protocol::server_codec::{
    Notice, RefereeEvent, Replies, Request, Ruling, ServerCodec,
};
use crate::app::session::reason;
use crate::game::{Kind, Side};

pub(super) struct TttpServer {
    client: String,
    buffer: Vec<u8>,
    side: Option<Side>,
}

impl TttpServer {
    pub fn new(client: String) -> Self {
        Self { client, buffer: Vec::new(), side: None }
    }

    fn trace(&self, what: &str, replies: &mut Replies) {
        replies.trace.push(format!("tttp: {} {what}", self.client));
    }
}

fn error(text: &str) -> TttpReply {
    TttpReply::Error(text.into())
}

impl ServerCodec for TttpServer {
    fn receive(&mut self, _now: Time, bytes: &[u8]) {
        self.buffer.extend(bytes);
    }

    fn poll_request(&mut self, _now: Time, replies: &mut Replies) -> Option<Request> {
        loop {
            let reply = match take(&mut self.buffer, TttpRequest::decode)? {
                TttpRequest::Connect if self.side.is_some() => error("Already connected"),
                TttpRequest::Connect => return Some(Request::Join { name: None }),
                TttpRequest::Disconnect => {
                    self.trace("disconnected", replies);
                    replies.bytes.extend(TttpReply::Disconnected.encode());
                    return Some(Request::Leave(None));
                }
                TttpRequest::Move(side, square) if self.side == Some(side) => {
                    return Some(Request::Move(square.name()));
                }
                TttpRequest::Move(..) => continue,
                TttpRequest::Autoplay => return Some(Request::Autoplay),
                TttpRequest::GetStatus => return Some(Request::Status),
                TttpRequest::Restart => return Some(Request::Restart { fault: None }),
                TttpRequest::Unknown(code) => error(&format!("Unknown request {code}")),
            };
            replies.bytes.extend(reply.encode());
        }
    }

    fn tell(&mut self, notice: &Notice, replies: &mut Replies) {
        let reply = match (notice, self.side) {
            (Notice::Seated(side), _) => {
                self.side = Some(*side);
                self.trace("connected", replies);
                TttpReply::Connected
            }
            (Notice::Referee(RefereeEvent::Started), Some(side)) => {
                self.trace(&format!("is paired, as {}", Kind::TicTacToe.mark(side)), replies);
                TttpReply::Start(side)
            }
            (Notice::Referee(RefereeEvent::Moved(by, square)), side) => {
                if side == Some(*by) {
                    self.trace(&format!("plays {square}"), replies);
                }
                TttpReply::Moved(*by, Square::named(square))
            }
            (Notice::Referee(RefereeEvent::Ended(Ruling { reason: reason::FORFEIT, .. })), _) => {
                return;
            }
            (Notice::Referee(RefereeEvent::Ended(ruling)), _) if ruling.result.is_finished() => {
                TttpReply::Status(ruling.result)
            }
            (Notice::Status(result), _) => TttpReply::Status(*result),
            (Notice::Referee(RefereeEvent::Cleared), _) => TttpReply::ClearBoard,
            (Notice::NoGame, _) => error("No game is under way"),
            (Notice::OpponentLeft, _) => {
                self.side = None;
                error("Your opponent left")
            }
            (Notice::Dismissed(why), _) => error(why),
            (Notice::Referee(_) | Notice::Refused(_), _) => return,
        };
        replies.bytes.extend(reply.encode());
    }
}
