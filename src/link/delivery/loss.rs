//! What has arrived and what has not: the replay filter and the loss rate.

const SPAN: u32 = u64::BITS;

/// The packet numbers received lately.
#[derive(Debug, Clone, Default)]
pub(in crate::link) struct ReplayFilter {
    highest: u32,
    /// Bit `n` is set if `highest - n` has arrived.
    seen: u64,
}

impl ReplayFilter {
    pub fn highest(&self) -> u32 {
        self.highest
    }

    /// Records `number`, unless it has been seen or is too old to tell.
    pub fn admit(&mut self, number: u32) -> bool {
        if number > self.highest {
            self.seen = self.seen.checked_shl(number - self.highest).unwrap_or(0) | 1;
            self.highest = number;
            return true;
        }
        let bit = 1u64.checked_shl(self.highest - number).unwrap_or(0);
        let fresh = number != 0 && bit & !self.seen != 0;
        if fresh {
            self.seen |= bit;
        }
        fresh
    }

    /// Does one loss make the next much more likely than chance would?
    pub fn has_burst(&self) -> bool {
        let lost = !self.seen & u64::MAX.checked_shr(SPAN - self.highest.min(SPAN)).unwrap_or(0);
        let (losses, pairs) = (lost.count_ones(), (lost & lost >> 1).count_ones());
        pairs * 5 >= losses * 2 && pairs * self.highest.min(SPAN) > 2 * losses * losses
    }

    /// The handshake counts until there are enough packets, as it is all there is to go on at
    /// first.
    pub fn sample(&self, syncs: &SyncTally) -> LossSample {
        let sent = self.highest.min(SPAN);
        let early = if sent < SPAN { syncs.sample } else { LossSample::default() };
        LossSample { sent: sent + early.sent, lost: sent - self.seen.count_ones() + early.lost }
    }
}

/// The gaps in the numbers of the peer's syncs.
#[derive(Debug, Clone, Default)]
pub(in crate::link) struct SyncTally {
    latest: Option<u8>,
    sample: LossSample,
}

impl SyncTally {
    /// Syncs before the first that we hear may have been sent before we started.
    const BELIEVABLE_START: u8 = 4;

    pub fn record(&mut self, number: u8) {
        let step = match self.latest {
            Some(latest) => number.wrapping_sub(latest),
            None if number <= Self::BELIEVABLE_START => number + 1,
            None => 1,
        };
        if (1..=u8::MAX / 2).contains(&step) && self.sample.sent < SPAN {
            self.latest = Some(number);
            self.sample.sent += u32::from(step);
            self.sample.lost += u32::from(step - 1);
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(in crate::link) struct LossSample {
    sent: u32,
    lost: u32,
}

impl LossSample {
    pub fn measured(self) -> f64 {
        f64::from(self.lost) / f64::from(self.sent.max(1))
    }

    /// In 256ths, and leaning high while there is little to go on.
    pub fn cautious(self) -> u8 {
        ((self.lost + 1) * 256 / (self.sent + 4)) as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_is_admitted_once_and_only_while_it_is_recent() {
        let mut filter = ReplayFilter::default();
        let admitted = [0, 2, 1, 2, 1, 100, 37, 36, 37, u32::MAX, 100].map(|n| filter.admit(n));
        let expected = [false, true, true, false, false, true, true, false, false, true, false];
        assert_eq!(admitted, expected);
    }

    #[test]
    fn gaps_in_syncs_and_packets_both_count_as_loss() {
        let (mut filter, mut syncs) = (ReplayFilter::default(), SyncTally::default());
        [1, 3, 3, 2].into_iter().for_each(|number| syncs.record(number));
        assert!([1, 2, 4].into_iter().all(|number| filter.admit(number)));
        assert_eq!(filter.sample(&syncs).measured(), 3.0 / 8.0);
    }
}
