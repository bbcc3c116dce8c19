//! Finds the largest datagram that the path carries, as in RFC 8899.
//!
//! A **probe** is a packet of padding, so its loss costs no data. The search tries the largest size
//! first, since most paths are Ethernet, and then halves the interval. A path may also begin to
//! drop the present size without a word. That is a **black hole**, and the size then falls back.

use crate::link::wire::{BASE_DATAGRAM, SMALL_DATAGRAM};

/// So many probes of one size must be lost before the size is blamed. RFC 8899 has the same.
const MAX_PROBES: u8 = 3;
/// The search ends when it could gain no more bytes than this.
const PRECISION: usize = 16;
/// So many large packets must be lost, with no later one arriving, to show a black hole.
const BLACK_HOLE_LOSSES: u32 = 8;
/// An arrival speaks against a black hole only if it has this share of the size that was last lost.
/// Headers and repairs make packets of the same data differ by less.
const COMPARABLE_SHARE: f64 = 0.95;
/// The path may change, so a size that has failed gets one more probe after so many packets. The
/// number doubles each time.
const RETRY_AFTER: std::ops::RangeInclusive<u64> = 256..=4096;

#[derive(Debug, Clone)]
pub(in crate::link) struct DatagramSize {
    pub current: usize,
    /// The most that the socket can send without fragments.
    ceiling: usize,
    /// The least size that has failed.
    too_large: Option<usize>,
    /// The number and the size of the latest probe.
    last_probe: (u64, usize),
    is_probing: bool,
    probes_lost: u8,
    retry_after: u64,
    /// A packet is large if it would not fit after a fallback.
    newest_large_arrived: u64,
    large_lost: u32,
    last_lost_size: usize,
}

impl Default for DatagramSize {
    fn default() -> Self {
        Self {
            current: BASE_DATAGRAM,
            ceiling: BASE_DATAGRAM,
            too_large: None,
            last_probe: (0, 0),
            is_probing: false,
            probes_lost: 0,
            retry_after: *RETRY_AFTER.start(),
            newest_large_arrived: 0,
            large_lost: 0,
            last_lost_size: 0,
        }
    }
}

impl DatagramSize {
    pub fn allow_up_to(&mut self, ceiling: usize) {
        self.ceiling = ceiling.max(BASE_DATAGRAM);
    }

    pub fn on_moved(&mut self) {
        *self = Self { ceiling: self.ceiling, ..Self::default() };
    }

    /// The size to probe with the packet `number`, if a probe is due.
    pub fn next_probe(&self, number: u64) -> Option<usize> {
        if self.is_probing || self.current >= self.ceiling {
            return None;
        }
        match self.too_large {
            None => Some(self.ceiling),
            Some(too_large) if too_large > self.current + PRECISION => {
                Some(self.current.midpoint(too_large))
            }
            Some(too_large) => (number > self.last_probe.0 + self.retry_after).then_some(too_large),
        }
    }

    pub fn on_probe_sent(&mut self, number: u64, size: usize) {
        if Some(size) == self.too_large {
            self.retry_after = (self.retry_after * 2).min(*RETRY_AFTER.end());
        }
        self.last_probe = (number, size);
        self.is_probing = true;
    }

    pub fn on_probe_arrived(&mut self, number: u64) {
        if let Some(size) = self.end_probe(number) {
            self.current = size;
            self.too_large.take_if(|too_large| *too_large <= size);
            self.probes_lost = 0;
            self.on_arrived(number, size);
        }
    }

    pub fn on_probe_lost(&mut self, number: u64) {
        let Some(size) = self.end_probe(number) else { return };
        self.probes_lost += 1;
        if self.probes_lost == MAX_PROBES {
            self.too_large = Some(size);
            self.probes_lost = 0;
        }
    }

    /// The size of this probe, unless the search has begun again since it left.
    fn end_probe(&mut self, number: u64) -> Option<usize> {
        let (last_number, size) = self.last_probe;
        (number == last_number && std::mem::take(&mut self.is_probing)).then_some(size)
    }

    pub fn on_arrived(&mut self, number: u64, size: usize) {
        let is_comparable = size as f64 >= self.last_lost_size as f64 * COMPARABLE_SHARE;
        if size > self.fallback() && is_comparable && number > self.newest_large_arrived {
            self.newest_large_arrived = number;
            self.large_lost = 0;
        }
    }

    /// `last_sent` is the number of our latest packet.
    pub fn on_lost(&mut self, number: u64, size: usize, last_sent: u64) {
        // A packet that is larger than the present size left before a fallback.
        if size <= self.fallback() || size > self.current {
            return;
        }
        self.last_lost_size = size;
        if number <= self.newest_large_arrived {
            return;
        }
        self.large_lost += 1;
        if self.large_lost == BLACK_HOLE_LOSSES {
            log::debug!("datagrams of {} bytes seem not to arrive", self.current);
            // The packets that are still under way had the old size, so they count for nothing.
            *self = Self {
                current: self.fallback(),
                ceiling: self.ceiling,
                newest_large_arrived: last_sent,
                ..Self::default()
            };
        }
    }

    fn fallback(&self) -> usize {
        if self.current > BASE_DATAGRAM { BASE_DATAGRAM } else { SMALL_DATAGRAM }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends so many full packets, and probes when they are due, on a path that carries `most`.
    fn transfer(size: &mut DatagramSize, numbers: std::ops::Range<u64>, most: usize) -> usize {
        let mut probes = 0;
        for number in numbers {
            match size.next_probe(number) {
                Some(probe) => {
                    probes += 1;
                    size.on_probe_sent(number, probe);
                    if probe <= most {
                        size.on_probe_arrived(number)
                    } else {
                        size.on_probe_lost(number)
                    }
                }
                None if size.current <= most => size.on_arrived(number, size.current),
                None => size.on_lost(number, size.current, number),
            }
        }
        probes
    }

    #[test]
    fn it_finds_each_size_and_follows_a_path_that_changes() {
        let mut size = DatagramSize::default();
        size.allow_up_to(1472);
        assert_eq!((transfer(&mut size, 1..5000, 9000), size.current), (1, 1472));
        for (round, most) in [1392, 1172, 548, 1252, 1472].into_iter().enumerate() {
            let first = 5000 * (round as u64 + 1);
            let probes = transfer(&mut size, first..first + 5000, most);
            assert!((most - PRECISION..=most).contains(&size.current), "{most}: {size:?}");
            assert!(probes < 40, "{most}: {probes}");
        }
    }

    #[test]
    fn only_packets_of_about_the_lost_size_rule_out_a_black_hole() {
        for (arriving, expected) in [(1190, BASE_DATAGRAM), (726, SMALL_DATAGRAM)] {
            let mut size = DatagramSize::default();
            for number in (1..100).step_by(2) {
                size.on_lost(number, size.current, number);
                size.on_arrived(number + 1, arriving);
            }
            assert_eq!(size.current, expected);
        }
    }
}
