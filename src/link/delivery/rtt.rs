//! The round trip, measured from echoed packet numbers and smoothed as in RFC 6298.

use std::collections::VecDeque;
use std::time::Duration;

use crate::Time;

const ASSUMED: Duration = Duration::from_millis(50);
/// Anything longer was a stopped process or a sleeping machine, not the network.
const LONGEST_SAMPLE: Duration = Duration::from_secs(5);
const REMEMBERED_PACKETS: usize = 64;

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct RoundTrip {
    smoothed: Option<Duration>,
    variation: Duration,
    unechoed: VecDeque<(u32, Time)>,
}

impl RoundTrip {
    pub fn on_sent(&mut self, now: Time, number: u32) {
        if self.unechoed.len() == REMEMBERED_PACKETS {
            self.unechoed.pop_front();
        }
        self.unechoed.push_back((number, now));
    }

    /// Every copy has a number of its own, so an echo is never ambiguous.
    pub fn on_echo(&mut self, now: Time, number: u32, prompt: bool) {
        let sent = self.unechoed.iter().find(|sent| prompt && sent.0 == number);
        let sample = sent.map(|&(_, sent_at)| now.saturating_sub(sent_at));
        self.unechoed.retain(|sent| sent.0 > number);
        let Some(sample) = sample.filter(|&sample| sample <= LONGEST_SAMPLE) else { return };
        (self.smoothed, self.variation) = match self.smoothed {
            None => (Some(sample), sample / 2),
            Some(old) => {
                (Some((old * 7 + sample) / 8), (self.variation * 3 + old.abs_diff(sample)) / 4)
            }
        };
    }

    pub fn measured(&self) -> Option<Duration> {
        self.smoothed
    }

    pub fn estimate(&self) -> Duration {
        self.smoothed.unwrap_or(ASSUMED)
    }

    /// When an answer is overdue. A needless copy is cheap, so the margin is capped.
    pub fn timeout(&self) -> Duration {
        let estimate = self.estimate();
        estimate + (self.variation * 4).clamp(estimate / 10, estimate / 5)
    }
}
