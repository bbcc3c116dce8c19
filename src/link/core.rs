//! Sequence numbers and acks: "Delivery" in PROTOCOL.md.
//!
//! Every data packet starts at the oldest unacknowledged message, so the receiver never has to
//! hold one back. The connection sends such a packet again and again until an ack covers it.

use std::collections::VecDeque;

use super::output::Output;
use super::wire::Content;
use super::{Event, MAX_MESSAGE, SendError};

const MAX_UNACKNOWLEDGED: usize = 256;
/// The size of a sequence number, and of a message's length.
const FIELD_BYTES: usize = 2;

#[derive(Debug, Clone, Default)]
pub(super) struct Core {
    unacknowledged: VecDeque<Vec<u8>>,
    /// The sequence number of the first of those.
    oldest: u16,
    /// How many of them have been in a packet.
    sent: usize,
    /// The sequence number of the peer's next message. It is the `ack` in each of our packets.
    pub next_expected: u16,
    /// Several messages share a datagram only up to this size.
    pub datagram_size: usize,
    /// The most messages in flight. It is 1 for stop-and-wait.
    window: usize,
}

impl Core {
    pub fn new(datagram_size: usize, is_stop_and_wait: bool) -> Self {
        let window = if is_stop_and_wait { 1 } else { MAX_UNACKNOWLEDGED };
        Self { datagram_size, window, ..Self::default() }
    }

    /// Sending, step 1: the message joins the list.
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

    /// Sending, steps 2 and 3: the content of the first data packet, and of every repeat.
    pub fn data(&mut self, datagram_size: usize) -> Option<Content> {
        let count = self.count_that_fits(datagram_size);
        if count == 0 {
            return None;
        }
        self.sent = self.sent.max(count);
        let messages = self.unacknowledged.range(..count).cloned().collect();
        Some(Content::Data { sequence: self.oldest, messages })
    }

    /// Sending, step 4: the messages that the ack covers leave the list. Returns true if any did.
    pub fn on_ack(&mut self, ack: u16) -> bool {
        let covered = usize::from(ack.wrapping_sub(self.oldest));
        if covered == 0 || covered > self.sent {
            return false;
        }
        log::trace!("ack {ack} covers {covered} of our messages");
        self.unacknowledged.drain(..covered);
        self.oldest = ack;
        self.sent -= covered;
        true
    }

    /// Receiving, steps 1 and 2: skip the messages that we have, and deliver the rest. Returns
    /// true if any was new.
    pub fn on_data(&mut self, sequence: u16, messages: Vec<Vec<u8>>, output: &mut Output) -> bool {
        let known = usize::from(self.next_expected.wrapping_sub(sequence));
        // What a slow user has no room for is not acknowledged, so the peer will send it again.
        let new = messages.len().saturating_sub(known).min(output.room_for_messages());
        log::trace!("data from message {sequence} on: {new} new");
        for message in messages.into_iter().skip(known).take(new) {
            output.event(Event::Message(message));
            self.next_expected = self.next_expected.wrapping_add(1);
        }
        new > 0
    }

    /// Would the next data packet hold a message that has never been sent?
    pub fn has_unsent(&self) -> bool {
        self.count_that_fits(self.datagram_size) > self.sent
    }

    /// The unacknowledged messages, and their bytes.
    pub fn queued(&self) -> (usize, usize) {
        (self.unacknowledged.len(), self.unacknowledged.iter().map(Vec::len).sum())
    }

    pub fn is_half_empty(&self) -> bool {
        self.unacknowledged.len() <= MAX_UNACKNOWLEDGED / 2
    }

    /// How many of the oldest messages fit in a datagram. The first is sent whatever its size.
    fn count_that_fits(&self, datagram_size: usize) -> usize {
        let mut used = FIELD_BYTES;
        for (index, message) in self.unacknowledged.iter().enumerate() {
            used += FIELD_BYTES + message.len();
            if index == self.window || (index > 0 && used > Content::room_in(datagram_size)) {
                return index;
            }
        }
        self.unacknowledged.len()
    }
}
