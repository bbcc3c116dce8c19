//! The core's way to deliver exactly once and in order. Every data packet starts at the oldest
//! unacknowledged message, so the receiver never has to hold one back.

use std::collections::VecDeque;

use crate::link::wire::{Content, SMALL_DATAGRAM};

pub(super) const MAX_UNACKNOWLEDGED: usize = 256;
/// The size of a sequence number, and of a message's length.
const FIELD_BYTES: usize = 2;

#[derive(Debug, Clone)]
pub(in crate::link) struct Outbox {
    /// The sequence number of the message at the front.
    oldest: u16,
    unacknowledged: VecDeque<Vec<u8>>,
    /// How many of those have been in a packet.
    sent: usize,
    /// Only a single message may make a datagram longer than this.
    datagram: usize,
}

impl Outbox {
    pub fn new(datagram: usize) -> Self {
        Self { oldest: 0, unacknowledged: VecDeque::new(), sent: 0, datagram }
    }

    pub fn push(&mut self, message: &[u8]) {
        self.unacknowledged.push_back(message.to_vec());
    }

    pub fn count(&self) -> usize {
        self.unacknowledged.len()
    }

    pub fn bytes(&self) -> usize {
        self.unacknowledged.iter().map(Vec::len).sum()
    }

    /// Forgets the messages before `next_expected`, and tells whether there were any.
    pub fn acknowledge(&mut self, next_expected: u16) -> bool {
        let count = usize::from(next_expected.wrapping_sub(self.oldest));
        let progress = (1..=self.sent).contains(&count);
        if progress {
            self.unacknowledged.drain(..count);
            if self.unacknowledged.is_empty() {
                self.unacknowledged.shrink_to_fit();
            }
            (self.oldest, self.sent) = (next_expected, self.sent - count);
        }
        progress
    }

    /// Would the next packet hold a message that has never been sent?
    pub fn has_news(&self) -> bool {
        self.fitting(self.datagram) > self.sent
    }

    /// As many messages as fit in a packet, or in a small one.
    pub fn data(&mut self, keep_small: bool) -> Content {
        let count = self.fitting(if keep_small { SMALL_DATAGRAM } else { self.datagram });
        self.sent = self.sent.max(count);
        let messages = self.unacknowledged.range(..count).cloned().collect();
        Content::Data { sequence: self.oldest, messages }
    }

    fn fitting(&self, datagram: usize) -> usize {
        let mut used = FIELD_BYTES;
        let fits = |&(index, message): &(usize, &Vec<u8>)| {
            used += FIELD_BYTES + message.len();
            index == 0 || used <= Content::room_in(datagram)
        };
        self.unacknowledged.iter().enumerate().take_while(fits).count()
    }
}

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Inbox {
    pub next_expected: u16,
}

impl Inbox {
    /// Those of a packet's messages that are new, but no more than `room`.
    pub fn accept(&mut self, sequence: u16, messages: Vec<Vec<u8>>, room: usize) -> Vec<Vec<u8>> {
        let already_seen = usize::from(self.next_expected.wrapping_sub(sequence));
        let fresh: Vec<_> = messages.into_iter().skip(already_seen).take(room).collect();
        self.next_expected = self.next_expected.wrapping_add(fresh.len() as u16);
        fresh
    }
}
