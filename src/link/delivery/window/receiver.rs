//! The receiving half of the window: it takes segments, and says what has arrived.

use std::time::Duration;

use super::BUFFER;
use super::arrivals::{Arrivals, SPAN};
use super::inbox::StreamInbox;
use crate::link::Dropped;
use crate::link::delivery::pace::ACK_DELAY;
use crate::link::queues::Queues;
use crate::link::wire::{Body, Content, MAX_DATAGRAM};

/// The unit in which a packet says how long its echo was held. The largest value means "longer".
const HELD_UNIT_MICROS: u64 = 250;
/// The first of two backlog packets waits this long for the second, so that one sack covers both.
const SACK_DELAY: Duration = Duration::from_millis(1);
/// A sack goes this many packets further back than it must, as earlier sacks may have been lost.
const SACK_OVERLAP: u32 = 96;
/// The sender is told when the limit has moved this far.
const LIMIT_STEP: u64 = BUFFER as u64 / 4;

/// How long the peer held the packet that it echoes, if it could say.
pub(in crate::link) fn held(body: &Body) -> Option<Duration> {
    let [units, _] = body.ack.to_be_bytes();
    (units < u8::MAX).then(|| Duration::from_micros(u64::from(units) * HELD_UNIT_MICROS))
}

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Receiver {
    arrivals: Arrivals,
    inbox: StreamInbox,
    /// The lowest packet with data that we have not acknowledged.
    unreported: Option<u32>,
    unreported_bytes: usize,
    /// The backlog packets since the last sack.
    backlog_packets: usize,
    /// How far past its first value the limit in our last sack was.
    told_limit: u64,
    is_limit_wanted: bool,
}

impl Receiver {
    /// An echo promises that the packet's data is kept, so a packet with no room is not recorded.
    pub fn admit(&mut self, number: u32, content: &Content, out: &Queues) -> Result<(), Dropped> {
        if let Content::Segment { offset, bytes, .. } = content {
            self.inbox.place(*offset, bytes.len(), out).ok_or(Dropped::NoRoom)?;
        }
        self.arrivals.admit(number).then_some(()).ok_or(Dropped::Replayed)?;
        // A sender that is out of room pings, as it may have missed the latest limit.
        self.is_limit_wanted |= *content == Content::Ping && self.told_limit > 0;
        Ok(())
    }

    /// Tells whether any of the segment is new.
    pub fn on_segment(&mut self, number: u32, offset: u32, bytes: &[u8], out: &mut Queues) -> bool {
        let place = self.inbox.place(offset, bytes.len(), out);
        let is_new = place.is_some_and(|place| self.inbox.insert(place, bytes, out));
        if is_new {
            self.note_unreported(number);
            self.unreported_bytes += bytes.len();
        }
        is_new
    }

    /// How long the ack for a trickle may wait. A fast one needs acks to keep its window open.
    pub fn trickle_delay(&self) -> Duration {
        if self.unreported_bytes < 2 * MAX_DATAGRAM { ACK_DELAY } else { Duration::ZERO }
    }

    /// Tells how long the sack for this packet may wait.
    pub fn on_backlog(&mut self, number: u32) -> Duration {
        self.note_unreported(number);
        self.backlog_packets += 1;
        if self.backlog_packets == 1 { SACK_DELAY } else { Duration::ZERO }
    }

    fn note_unreported(&mut self, number: u32) {
        self.unreported = Some(self.unreported.map_or(number, |lowest| lowest.min(number)));
    }

    fn unreported_age(&self) -> u32 {
        self.unreported.map_or(0, |lowest| self.arrivals.highest() - lowest)
    }

    /// Has so much room come free that the sender should hear of it?
    pub fn has_new_room(&mut self, output: &Queues) -> bool {
        let is_news = self.inbox.limit(output) >= BUFFER as u64 + self.told_limit + LIMIT_STEP;
        self.is_limit_wanted |= is_news;
        is_news
    }

    /// Is there more to say than the `ack` field of an ordinary packet can hold?
    pub fn owes_sack(&self) -> bool {
        self.backlog_packets > 0 || self.is_limit_wanted || self.unreported_age() > u8::BITS
    }

    pub fn sack(&mut self, output: &Queues) -> Option<Content> {
        if !self.owes_sack() {
            return None;
        }
        let packets = (self.unreported_age() + SACK_OVERLAP).min(self.arrivals.highest()).min(SPAN);
        let earlier =
            (1..packets.div_ceil(8)).map(|byte| self.arrivals.bitmap_byte(byte)).collect();
        let limit = self.inbox.limit(output);
        (self.unreported, self.backlog_packets, self.is_limit_wanted) = (None, 0, false);
        self.told_limit = limit.saturating_sub(BUFFER as u64);
        Some(Content::Sack { received: self.inbox.received() as u32, limit: limit as u32, earlier })
    }

    /// The `ack` field for a packet that leaves now.
    pub fn ack(&mut self, held: Duration) -> u16 {
        if !self.owes_sack() {
            (self.unreported, self.unreported_bytes) = (None, 0);
        }
        let units = u8::try_from(held.as_micros() / u128::from(HELD_UNIT_MICROS));
        u16::from_be_bytes([units.unwrap_or(u8::MAX), self.arrivals.bitmap_byte(0)])
    }
}
