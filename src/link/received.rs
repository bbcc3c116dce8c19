//! Which of the peer's datagrams have arrived. That filters out replays, and shows the loss.

/// The loss is taken over so many of the latest packets.
const LOSS_SPAN: u64 = u64::BITS as u64;

/// The packet numbers received lately.
#[derive(Debug, Clone)]
pub(super) struct ReceivedPackets {
    largest: u64,
    /// A ring, with one bit for each number. Its length is a power of two.
    words: Vec<u64>,
}

impl ReceivedPackets {
    /// Remembers `span` numbers, which must be a power of two from 64 up.
    pub fn new(span: u64) -> Self {
        Self { largest: 0, words: vec![0; (span / 64) as usize] }
    }

    pub fn largest(&self) -> u64 {
        self.largest
    }

    fn span(&self) -> u64 {
        self.words.len() as u64 * 64
    }

    fn word(&self, number: u64) -> usize {
        (number / 64) as usize & (self.words.len() - 1)
    }

    /// A header has only the low 32 bits of a packet number. This gives the number with those bits
    /// that is closest to the largest so far (RFC 9000, appendix A.3).
    pub fn expand(&self, low_bits: u32) -> u64 {
        let distance = low_bits.wrapping_sub(self.largest as u32) as i32;
        self.largest.checked_add_signed(distance.into()).unwrap_or(low_bits.into())
    }

    /// Records `number`. Returns false if it has been seen, or is too old to tell.
    pub fn insert(&mut self, number: u64) -> bool {
        if number > self.largest {
            for missing in (self.largest + 1..number).take(self.span() as usize) {
                let word = self.word(missing);
                self.words[word] &= !(1 << (missing % 64));
            }
            self.largest = number;
        } else {
            let is_known = self.words[self.word(number)] >> (number % 64) & 1 == 1;
            if number == 0 || self.largest - number >= self.span() || is_known {
                return false;
            }
        }
        let word = self.word(number);
        self.words[word] |= 1 << (number % 64);
        true
    }

    /// Bit `n` is set if the packet `largest - age - n` has arrived. It means nothing for a packet
    /// that is older than the span.
    pub fn bitmap(&self, age: u64) -> u64 {
        let Some(newest) = self.largest.checked_sub(age) else { return 0 };
        let word = |number| u128::from(self.words[self.word(number)]);
        let both = word(newest) << 64 | word(newest.wrapping_sub(64));
        let bits = ((both >> (newest % 64 + 1)) as u64).reverse_bits();
        // There is no packet 0, and none before it.
        bits & u64::MAX.checked_shr(64 - newest.min(64) as u32).unwrap_or(0)
    }

    /// Does one loss make the next much more likely than chance would?
    pub fn has_bursts_of_loss(&self) -> bool {
        let sent = self.largest.min(LOSS_SPAN) as u32;
        let lost = !self.bitmap(0) & u64::MAX.checked_shr(64 - sent).unwrap_or(0);
        let losses = lost.count_ones();
        let pairs = (lost & lost >> 1).count_ones();
        // Two losses in five are followed by another, and that is twice what chance would give.
        pairs * 5 >= losses * 2 && pairs * sent > 2 * losses * losses
    }

    /// The syncs count too until there are enough packets, as they are all there is at first.
    pub fn loss(&self, syncs: &ReceivedSyncs) -> LossCount {
        let sent = self.largest.min(LOSS_SPAN) as u32;
        let lost = sent - self.bitmap(0).count_ones();
        let early = if self.largest < LOSS_SPAN { syncs.count } else { LossCount::default() };
        LossCount { sent: sent + early.sent, lost: lost + early.lost }
    }
}

/// The gaps in the numbers of the peer's syncs.
#[derive(Debug, Clone, Default)]
pub(super) struct ReceivedSyncs {
    latest: Option<u8>,
    count: LossCount,
}

impl ReceivedSyncs {
    /// If the first sync that we hear has a higher number, the others left before we started.
    const LARGEST_FIRST_NUMBER: u8 = 4;

    pub fn record(&mut self, number: u8) {
        let step = match self.latest {
            Some(latest) => number.wrapping_sub(latest),
            None if number <= Self::LARGEST_FIRST_NUMBER => number + 1,
            None => 1,
        };
        if (1..=u8::MAX / 2).contains(&step) && u64::from(self.count.sent) < LOSS_SPAN {
            self.latest = Some(number);
            self.count.sent += u32::from(step);
            self.count.lost += u32::from(step - 1);
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct LossCount {
    sent: u32,
    lost: u32,
}

impl LossCount {
    pub fn share(self) -> f64 {
        f64::from(self.lost) / f64::from(self.sent.max(1))
    }

    /// In 256ths. It counts one more loss in four more packets, so that it leans high at first.
    pub fn estimate(self) -> u8 {
        ((self.lost + 1) * 256 / (self.sent + 4)) as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_is_admitted_once_and_only_while_it_is_recent() {
        let mut filter = ReceivedPackets::new(64);
        let numbers = [0, 2, 1, 2, 1, 100, 37, 36, 37, u32::MAX.into(), 100];
        let expected = [false, true, true, false, false, true, true, false, false, true, false];
        assert_eq!(numbers.map(|number| filter.insert(number)), expected);
    }

    #[test]
    fn gaps_in_syncs_and_packets_both_count_as_loss() {
        let mut filter = ReceivedPackets::new(64);
        let mut syncs = ReceivedSyncs::default();
        [1, 3, 3, 2].into_iter().for_each(|number| syncs.record(number));
        assert!([1, 2, 4].into_iter().all(|number| filter.insert(number)));
        assert_eq!(filter.loss(&syncs).share(), 3.0 / 8.0);
    }

    #[test]
    fn packet_numbers_go_on_past_32_bits() {
        let mut filter = ReceivedPackets::new(128);
        assert_eq!(filter.expand(u32::MAX), u64::from(u32::MAX));
        filter.insert((1 << 32) - 2);
        assert_eq!(filter.expand(3), (1 << 32) + 3);
        filter.insert((1 << 32) + 3);
        assert_eq!(filter.expand(u32::MAX), (1 << 32) - 1);
        assert_eq!([filter.bitmap(0), filter.bitmap(1)], [0b10_0001, 0b1_0000]);
    }
}
