//! The packets with data that are on their way, and when to give one up as lost.
//!
//! As in RFC 8985, a packet is lost once a later one has arrived and it is overdue by a margin.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::MAX_PACKETS_IN_FLIGHT;
use crate::Time;

/// The margin starts at this many sixteenths of the round trip, and grows if it proves too short.
const LEAST_MARGIN: u32 = 3;
const MOST_MARGIN: u32 = 16;
const REMEMBERED_LOSSES: usize = 64;

#[derive(Debug, Clone)]
pub(super) struct Sent {
    pub number: u32,
    pub at: Time,
    pub piece: Range<u64>,
    /// What it counts for in the congestion window. Copies have an allowance of their own.
    pub size: usize,
    /// The bytes in flight when it left, with its own.
    pub in_flight: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Flight {
    /// Oldest first.
    packets: VecDeque<Sent>,
    bytes: usize,
    highest_arrived: u32,
    /// How long that packet took to be acknowledged.
    latest_round_trip: Duration,
    extra_margin: u32,
    given_up: VecDeque<u32>,
}

impl Flight {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.packets.len() >= MAX_PACKETS_IN_FLIGHT
    }

    pub fn push(&mut self, number: u32, at: Time, piece: Range<u64>, size: usize) {
        self.bytes += size;
        self.packets.push_back(Sent { number, at, piece, size, in_flight: self.bytes });
    }

    /// Takes out the packets up to `echoed` that have arrived.
    pub fn on_ack(&mut self, now: Time, echoed: u32, arrived: impl Fn(u32) -> bool) -> Vec<Sent> {
        self.highest_arrived = self.highest_arrived.max(echoed);
        let (mut acknowledged, mut index) = (Vec::new(), 0);
        while let Some(sent) = self.packets.get(index).filter(|sent| sent.number <= echoed) {
            if arrived(sent.number) {
                self.bytes -= sent.size;
                if sent.number == self.highest_arrived {
                    self.latest_round_trip = now.saturating_sub(sent.at);
                }
                acknowledged.extend(self.packets.remove(index));
            } else {
                index += 1;
            }
        }
        let given_up = self.given_up.len();
        self.given_up.retain(|&number| !arrived(number));
        if self.given_up.len() < given_up {
            self.extra_margin = (self.extra_margin + 1).min(MOST_MARGIN - LEAST_MARGIN);
        }
        acknowledged
    }

    /// When the oldest packet will count as lost, unless its ack comes first.
    pub fn loss_at(&self, round_trip: Duration) -> Option<Time> {
        let oldest = self.packets.front().filter(|sent| sent.number < self.highest_arrived)?;
        let margin = round_trip * (LEAST_MARGIN + self.extra_margin) / 16;
        Some(oldest.at + round_trip.max(self.latest_round_trip) + margin)
    }

    pub fn pop_lost(&mut self, now: Time, round_trip: Duration) -> Option<Sent> {
        let overflows = self.packets.len() > MAX_PACKETS_IN_FLIGHT;
        if !overflows && self.loss_at(round_trip).is_none_or(|deadline| now < deadline) {
            return None;
        }
        let lost = self.packets.pop_front()?;
        self.bytes -= lost.size;
        if self.given_up.len() == REMEMBERED_LOSSES {
            self.given_up.pop_front();
        }
        self.given_up.push_back(lost.number);
        Some(lost)
    }
}
