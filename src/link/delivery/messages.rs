//! Exactly once and in order. Every data packet starts at the oldest unacknowledged message, so
//! the receiver never has to hold one back.

use std::collections::VecDeque;

use crate::link::wire::Content;
use crate::link::{MAX_MESSAGE, SendError};

const MAX_UNACKNOWLEDGED: usize = 256;

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Outbox {
    /// The sequence number of the message at the front.
    oldest: u16,
    unacknowledged: VecDeque<Vec<u8>>,
}

impl Outbox {
    pub fn push(&mut self, message: &[u8]) -> Result<(), SendError> {
        if message.len() > MAX_MESSAGE {
            return Err(SendError::TooLong);
        }
        if self.unacknowledged.len() == MAX_UNACKNOWLEDGED {
            return Err(SendError::Full);
        }
        self.unacknowledged.push_back(message.to_vec());
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.unacknowledged.is_empty()
    }

    /// Forgets the messages before `next_expected`, and tells whether there were any.
    pub fn acknowledge(&mut self, next_expected: u16) -> bool {
        let count = usize::from(next_expected.wrapping_sub(self.oldest));
        let progress = (1..=self.unacknowledged.len()).contains(&count);
        if progress {
            self.unacknowledged.drain(..count);
            self.oldest = next_expected;
        }
        progress
    }

    /// As many messages as fit in a packet.
    pub fn data(&self) -> Content {
        let mut used = 0;
        let fits = |message: &&Vec<u8>| {
            used += 2 + message.len();
            used <= Content::MESSAGE_ROOM
        };
        let messages = self.unacknowledged.iter().take_while(fits).cloned().collect();
        Content::Data { sequence: self.oldest, messages }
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
