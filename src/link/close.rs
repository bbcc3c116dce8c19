//! "Closing" in PROTOCOL.md. A side sends a close once all its messages are acknowledged. It then
//! stays to acknowledge repeats, until it has the peer's close or nothing more arrives.

use std::time::Duration;

use super::liveness::Liveness;
use super::observe::Repeat;
use crate::Time;

#[derive(Debug, Clone)]
pub(super) struct Closing {
    give_up_at: Time,
    /// The packet number of our first close, and when it left.
    first_close: Option<(u64, Time)>,
    repeat_at: Time,
    peer_has_closed: bool,
    /// Closes that leave at once, one after another, with no wait for an answer.
    pub copies_due: usize,
}

impl Closing {
    /// Step 1 begins. The link gives up on the peer after `patience`.
    pub fn new(now: Time, patience: Duration) -> Self {
        Self {
            give_up_at: now.saturating_add(patience),
            first_close: None,
            repeat_at: now,
            peer_has_closed: false,
            copies_due: 0,
        }
    }

    pub fn shorten(&mut self, now: Time, patience: Duration) {
        self.give_up_at = self.give_up_at.min(now.saturating_add(patience));
    }

    /// Step 2: when to send a close, given that all our messages are acknowledged. It is repeated
    /// until the peer's arrives, because the peer would otherwise wait for its whole timeout.
    pub fn next_send(&self) -> Option<Time> {
        if self.first_close.is_none() || self.copies_due > 0 {
            Some(Time::ZERO)
        } else if self.peer_has_closed {
            None
        } else {
            Some(self.repeat_at)
        }
    }

    /// Why the close that leaves `now` is a repeat. It may instead stand in for an ack.
    pub fn repeat_reason(&self, now: Time) -> Option<Repeat> {
        self.first_close?;
        if self.copies_due > 0 {
            return Some(Repeat::SpareClose);
        }
        (!self.peer_has_closed && now >= self.repeat_at).then_some(Repeat::Timeout)
    }

    /// The repeats start one `timeout` apart, and grow rarer with time.
    pub fn on_close_sent(&mut self, now: Time, number: u64, timeout: Duration) {
        let (_, first_sent_at) = *self.first_close.get_or_insert((number, now));
        self.repeat_at = now + timeout.max(now.saturating_sub(first_sent_at) / 3);
        self.copies_due = self.copies_due.saturating_sub(1);
    }

    /// If the peer has not echoed a close of ours, our next one is the connection's last packet.
    /// Nothing will answer it, so it is sent in several `copies`.
    pub fn on_peer_closed(&mut self, largest_echoed: u64, copies: usize) {
        self.peer_has_closed = true;
        let peer_has_ours = self.first_close.is_some_and(|(number, _)| largest_echoed >= number);
        if !peer_has_ours {
            self.copies_due = copies;
        }
    }

    /// Step 3: leave when both sides have closed, or when nothing has arrived for a while.
    pub fn ends_at(&self, liveness: &Liveness) -> Time {
        let Some((_, sent_at)) = self.first_close else { return self.give_up_at };
        if self.peer_has_closed && self.copies_due == 0 {
            return sent_at;
        }
        let quiet_since = sent_at.max(liveness.last_received_at);
        self.give_up_at.min(quiet_since + liveness.silent_after())
    }
}
