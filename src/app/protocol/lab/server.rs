//! The lab protocol, as the acceptor. Each call of `receive` is one datagram.

use std::time::Duration;

use super::inspector::{IN_TURN, INVITATION_FIRST, Inspector, ONE_INVITATION};
use super::wire;
use super::wire::{Heard, explain};
use crate::app::protocol::server_codec::{
    MoveError, Notice, RefereeEvent, Replies, Request, ServerCodec,
};
use crate::game::Side;
use crate::{Time, earliest};

/// An invitation that comes so long after the one before is no copy. Its program was restarted, or
/// never got our first move.
const TOO_LATE_FOR_A_COPY: Duration = Duration::from_secs(5);
/// A program that sends `invite` before each of its moves is given this long to send the move.
const TIME_TO_MOVE: Duration = Duration::from_secs(1);

pub(super) struct LabServer {
    inspector: Inspector,
    latest: Vec<u8>,
    pending: Option<Request>,
    is_seated: bool,
    has_moved: bool,
    invited_at: Time,
    first_move: Vec<u8>,
    repeats_first_move_at: Option<Time>,
}

impl LabServer {
    pub fn new(strict: bool) -> Self {
        let inspector = Inspector::new(strict);
        Self {
            inspector,
            latest: Vec::new(),
            pending: None,
            is_seated: false,
            has_moved: false,
            invited_at: Time::ZERO,
            first_move: Vec::new(),
            repeats_first_move_at: None,
        }
    }

    fn request(&mut self, now: Time, heard: Heard, bytes: &[u8]) -> Option<Request> {
        match heard {
            Heard::Invite => self.on_invitation(now, bytes),
            Heard::Move(_) if !self.is_seated => {
                Some(Request::Fault(explain(bytes, INVITATION_FIRST)))
            }
            Heard::Move(square) => {
                self.repeats_first_move_at = None;
                Some(Request::Move(square))
            }
        }
    }

    /// Until the program has moved, another invitation starts no new game. The program may have our
    /// first move already, and a different one would give the two sides different boards.
    fn on_invitation(&mut self, now: Time, bytes: &[u8]) -> Option<Request> {
        let is_copy = now < self.invited_at + TOO_LATE_FOR_A_COPY;
        self.invited_at = now;
        if !self.is_seated {
            return Some(Request::Join { name: None });
        } else if self.has_moved {
            return Some(Request::Restart { fault: None });
        }
        if let Err(fault) = self.inspector.tolerate(bytes, ONE_INVITATION) {
            return Some(Request::Restart { fault: Some(fault) });
        }
        if !is_copy {
            self.repeats_first_move_at = Some(now + TIME_TO_MOVE);
        }
        None
    }
}

impl ServerCodec for LabServer {
    fn receive(&mut self, now: Time, bytes: &[u8]) {
        self.pending = match self.inspector.inspect(now, bytes) {
            Ok(heard) => heard.and_then(|heard| self.request(now, heard, bytes)),
            Err(fault) => Some(Request::Fault(fault)),
        };
        self.latest = bytes.into();
    }

    fn poll_request(&mut self, now: Time, replies: &mut Replies) -> Option<Request> {
        if let Err(fault) = self.inspector.handle_timeout(now) {
            return Some(Request::Fault(fault));
        }
        if self.repeats_first_move_at.take_if(|at| now >= *at).is_some() {
            replies.bytes = self.first_move.clone();
        }
        replies.warnings.append(&mut self.inspector.warnings);
        // A datagram may be 64 KiB, so it is kept only while it may need explaining.
        self.pending.take().or_else(|| {
            self.latest = Vec::new();
            None
        })
    }

    fn poll_timeout(&self) -> Option<Time> {
        earliest([self.inspector.poll_timeout(), self.repeats_first_move_at])
    }

    fn tell(&mut self, notice: &Notice, replies: &mut Replies) {
        match notice {
            Notice::Referee(RefereeEvent::Started | RefereeEvent::Cleared) => {
                self.is_seated = true;
                self.has_moved = false;
                self.inspector.start_game();
            }
            Notice::Referee(RefereeEvent::Moved(Side::First, square)) => {
                self.inspector.on_own_move();
                replies.bytes = wire::encode(square);
                if !self.has_moved {
                    self.first_move = replies.bytes.clone();
                }
            }
            Notice::Referee(RefereeEvent::Moved(Side::Second, _)) => self.has_moved = true,
            Notice::Referee(RefereeEvent::Ended(_)) => replies.close = true,
            Notice::Refused(refusal) => {
                let is_taken = *refusal == MoveError::Forbidden;
                let rule = if is_taken { "that square is already taken" } else { IN_TURN };
                self.pending = Some(Request::Fault(explain(&self.latest, rule)));
            }
            _ => {}
        }
    }
}
