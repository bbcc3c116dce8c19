//! Our packets, from when they leave until they are acknowledged or declared lost.
//!
//! A packet is **in flight** until the peer reports it or a later one. If a later one came first,
//! it is **overtaken**. As in RFC 8985, it is declared lost when it is also overdue by a margin.

use std::collections::VecDeque;
use std::time::Duration;

use super::rtt::GRANULARITY;
use crate::Time;
use crate::link::stream::Piece;

/// The IPv4 and UDP headers, which load the path as much as our own bytes do.
pub(super) const HEADER_BYTES: usize = 28;
/// The margin for reordering, in sixteenths of the round trip. It starts at the least, and grows
/// each time that a packet which was declared lost arrives after all.
const MARGIN: std::ops::RangeInclusive<u32> = 3..=16;
/// A peer may sleep for days, and what is sent to it meanwhile must not pile up here.
const LONGEST_FLIGHT: Duration = Duration::from_secs(30);
const REMEMBERED_LOSSES: usize = 64;
/// Packets this close together fall into the same burst of loss, if loss comes in bursts.
const BACK_TO_BACK: Duration = Duration::from_millis(2);

/// How a packet counts against the congestion window.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::link) enum Load {
    /// Nothing answers it, so it is not counted.
    Ack,
    /// The stream's data. So many of its bytes only repeat earlier messages.
    StreamData { repeated: usize },
    /// Any other packet that must be answered: one of the core, a copy, a repair or a probe. The
    /// stream's data never waits for these.
    AckEliciting,
}

impl Load {
    pub fn is_ack_eliciting(self) -> bool {
        self != Self::Ack
    }
}

/// What a packet of the stream held.
#[derive(Debug, Clone, Copy)]
pub(in crate::link) enum Payload {
    Segment(Piece),
    Repair,
    Probe,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::link) struct SentPacket {
    pub number: u64,
    pub sent_at: Time,
    /// With the IP and UDP headers. It is 0 for an ack.
    pub bytes: usize,
    data_bytes: usize,
    /// The bytes in flight when it left, with its own.
    pub bytes_in_flight: usize,
    pub payload: Option<Payload>,
    /// The next packet left just after it.
    pub is_followed: bool,
    /// An ack has said that it is missing. Otherwise it may be the acks that were lost.
    pub is_reported_missing: bool,
}

impl SentPacket {
    /// Without the IP and UDP headers.
    pub fn datagram_size(&self) -> usize {
        self.bytes.saturating_sub(HEADER_BYTES)
    }
}

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct SentPackets {
    /// Both are oldest first. Only packets with a payload are kept once they are overtaken.
    in_flight: VecDeque<SentPacket>,
    overtaken: VecDeque<SentPacket>,
    capacity: usize,
    pub last_number: u64,
    /// Packets up to this one no longer count in the two sums below.
    discounted: u64,
    pub bytes_in_flight: usize,
    pub data_in_flight: usize,
    /// How long the latest packet that the peer has reported took.
    latest_rtt: Duration,
    extra_margin: u32,
    /// The latest numbers that were declared lost, and whether an ack had reported each as missing.
    declared_lost: VecDeque<(u64, bool)>,
}

impl SentPackets {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.in_flight.len() + self.overtaken.len() >= self.capacity
    }

    pub fn push(
        &mut self,
        now: Time,
        number: u64,
        load: Load,
        bytes: usize,
        payload: Option<Payload>,
    ) {
        let is_too_old = |packet: &SentPacket| now > packet.sent_at + LONGEST_FLIGHT;
        while self.in_flight.len() == self.capacity
            || self.in_flight.front().is_some_and(is_too_old)
        {
            self.end_flight_of_oldest();
        }
        if let Some(last) = self.in_flight.back_mut() {
            last.is_followed = payload.is_some() && now <= last.sent_at + BACK_TO_BACK;
        }
        let bytes = if load.is_ack_eliciting() { bytes } else { 0 };
        let data_bytes =
            if let Load::StreamData { repeated } = load { bytes - repeated } else { 0 };
        self.bytes_in_flight += bytes;
        self.data_in_flight += data_bytes;
        self.last_number = number;
        self.in_flight.push_back(SentPacket {
            number,
            sent_at: now,
            bytes,
            data_bytes,
            bytes_in_flight: self.bytes_in_flight,
            payload,
            is_followed: false,
            is_reported_missing: false,
        });
    }

    fn end_flight_of_oldest(&mut self) -> Option<SentPacket> {
        let packet = self.in_flight.pop_front()?;
        if packet.number > self.discounted {
            self.bytes_in_flight -= packet.bytes;
            self.data_in_flight -= packet.data_bytes;
        }
        if packet.payload.is_some() {
            self.overtaken.push_back(packet);
        }
        Some(packet)
    }

    /// The packets up to `largest` are no longer in flight. Returns that one, if this is news.
    pub fn on_largest_acknowledged(&mut self, now: Time, largest: u64) -> Option<SentPacket> {
        while self.in_flight.front()?.number < largest {
            self.end_flight_of_oldest();
        }
        if self.in_flight.front()?.number > largest {
            return None;
        }
        let packet = self.end_flight_of_oldest()?;
        if packet.payload.is_some() {
            self.latest_rtt = now.saturating_sub(packet.sent_at);
        }
        Some(packet)
    }

    /// Hands over the packets that have arrived. `has_arrived` gives `None` if the ack cannot tell.
    /// Returns how many of those that were reported missing and declared lost were only late.
    pub fn remove_acknowledged(
        &mut self,
        has_arrived: impl Fn(u64) -> Option<bool>,
        mut on_acknowledged: impl FnMut(&SentPacket),
    ) -> usize {
        self.overtaken.retain_mut(|packet| {
            let has_arrived = has_arrived(packet.number);
            packet.is_reported_missing |= has_arrived == Some(false);
            if has_arrived == Some(true) {
                on_acknowledged(packet);
            }
            has_arrived != Some(true)
        });
        let before = self.declared_lost.len();
        let mut late = 0;
        self.declared_lost.retain(|&(number, was_reported_missing)| {
            let has_arrived = has_arrived(number) == Some(true);
            late += usize::from(has_arrived && was_reported_missing);
            !has_arrived
        });
        if self.declared_lost.len() < before {
            self.extra_margin = (self.extra_margin + 1).min(MARGIN.end() - MARGIN.start());
        }
        late
    }

    /// When the oldest overtaken packet will be declared lost, unless its ack comes first.
    pub fn loss_time(&self, rtt: Duration) -> Option<Time> {
        let oldest = self.overtaken.front()?;
        let margin = (rtt * (MARGIN.start() + self.extra_margin) / 16).max(GRANULARITY);
        Some(oldest.sent_at + rtt.max(self.latest_rtt) + margin)
    }

    pub fn pop_lost(&mut self, now: Time, rtt: Duration) -> Option<SentPacket> {
        if self.loss_time(rtt)? > now && self.overtaken.len() <= self.capacity {
            return None;
        }
        let lost = self.overtaken.pop_front()?;
        if self.declared_lost.len() == REMEMBERED_LOSSES {
            self.declared_lost.pop_front();
        }
        self.declared_lost.push_back((lost.number, lost.is_reported_missing));
        Some(lost)
    }

    /// Everything has been answered, so the last copies may never be reported.
    pub fn discount_all(&mut self) {
        self.discounted = self.last_number;
        self.bytes_in_flight = 0;
        self.data_in_flight = 0;
    }

    /// When the oldest packet left that still counts as in flight.
    pub fn oldest_sent_at(&self) -> Option<Time> {
        let first = self.in_flight.partition_point(|packet| packet.number <= self.discounted);
        self.in_flight.range(first..).find(|packet| packet.bytes > 0).map(|packet| packet.sent_at)
    }

    /// Returns true if our latest packet is ack-eliciting, and still in flight.
    pub fn was_last_ack_eliciting(&self) -> bool {
        self.in_flight.back().is_some_and(|packet| packet.bytes > 0)
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &SentPacket> {
        self.overtaken.iter().chain(&self.in_flight).rev()
    }

    /// Gives back the memory that a past transfer needed.
    pub fn shrink(&mut self) {
        self.in_flight.shrink_to(self.in_flight.len() * 4);
        self.overtaken.shrink_to(self.in_flight.len());
    }
}
