//! The bounded queues of what a link has to say, and its counters.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::wire::{Reason, Refusal};
use super::{Event, Stats, Transmit};

const MAX_REPLIES: usize = 64;
const MAX_EVENTS: usize = 1024;

#[derive(Debug, Clone, Default)]
pub(super) struct Queues {
    pub replies: VecDeque<Transmit>,
    pub events: VecDeque<Event>,
    pub stats: Stats,
}

impl Queues {
    /// A reply that finds no room is as good as lost, and its sender asks again.
    pub fn reply(&mut self, to: SocketAddr, bytes: Vec<u8>) {
        if self.replies.len() < MAX_REPLIES {
            self.replies.push_back(Transmit { to, bytes });
        }
    }

    pub fn refuse(&mut self, to: SocketAddr, echo: u64, reason: Reason) {
        self.reply(to, Refusal::new(echo, reason).encode());
    }

    /// Half of the queue is kept for events that cannot be asked for again.
    pub fn room_for_messages(&self) -> usize {
        (MAX_EVENTS / 2).saturating_sub(self.events.len())
    }

    pub fn event(&mut self, event: Event) {
        let room = match event {
            Event::Message(_) | Event::Connected { .. } | Event::Ended(_) => true,
            _ => self.events.len() < MAX_EVENTS / 2,
        };
        if room {
            self.events.push_back(event);
        }
    }

    /// A new connection must be reported, so none is made while there is no room to.
    pub fn is_full(&self) -> bool {
        self.events.len() >= MAX_EVENTS
    }
}
