//! The round trip, measured from echoed packet numbers and smoothed as in RFC 6298.

use std::time::Duration;

use crate::Time;

/// The finest step of a timer, as in RFC 9002.
pub(super) const GRANULARITY: Duration = Duration::from_millis(1);
const INITIAL_RTT: Duration = Duration::from_millis(50);
/// Paths of up to 10 s are measured.
const LONGEST_SAMPLE: Duration = Duration::from_secs(12);
/// An echo with an unknown ack delay is a fair first guess only on a path this long.
const LONG_PATH: Duration = Duration::from_secs(1);
/// A queue delays all of this many samples in a row, and jitter does not.
const RECENT: usize = 6;
/// An echo this much later than usual, with none before it, was held up by a stall.
const STALL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy)]
enum Estimate {
    /// Only the time that the handshake took is known.
    None {
        handshake_took: Duration,
    },
    /// From an echo with an unknown ack delay. The first exact sample replaces it.
    AtMost(Duration),
    Smoothed(Duration),
}

#[derive(Debug, Clone)]
pub(in crate::link) struct RoundTrip {
    estimate: Estimate,
    variation: Duration,
    least_sample: Duration,
    /// The least mean of `recent` so far.
    least_mean: Duration,
    /// In microseconds, the newest first. 0 is for none.
    recent: [u32; RECENT],
    /// The round trip after the last drain that did not bring it down.
    after_failed_drain: Duration,
    last_echo_at: Time,
    /// When a stall ended, if no packet from after that has been timed yet.
    stalled_until: Option<Time>,
}

impl RoundTrip {
    pub fn new(handshake_took: Duration) -> Self {
        Self {
            estimate: Estimate::None { handshake_took: handshake_took.min(LONGEST_SAMPLE) },
            variation: Duration::ZERO,
            least_sample: LONGEST_SAMPLE,
            least_mean: LONGEST_SAMPLE,
            recent: [0; RECENT],
            after_failed_drain: Duration::ZERO,
            last_echo_at: Time::ZERO,
            stalled_until: None,
        }
    }

    /// Takes the echo of a packet that left at `sent_at`, and the peer's `ack_delay` if that is
    /// known. Returns the sample, if this gives one.
    pub fn on_echo(
        &mut self,
        now: Time,
        sent_at: Time,
        ack_delay: Option<Duration>,
    ) -> Option<Duration> {
        let elapsed = now.saturating_sub(sent_at);
        let since_last_echo = now.saturating_sub(std::mem::replace(&mut self.last_echo_at, now));
        if elapsed > LONGEST_SAMPLE {
            return None;
        }
        let Some(ack_delay) = ack_delay else {
            self.on_upper_bound(elapsed);
            return None;
        };
        if self.met_a_stall(now, sent_at, elapsed.min(since_last_echo)) {
            return None;
        }
        let sample = elapsed.saturating_sub(ack_delay);
        self.add(sample);
        Some(sample)
    }

    /// An outage, or a process that was stopped, delays the packets that are under way and no later
    /// ones. So their times are left out. If a later one is as slow, the path has really changed.
    fn met_a_stall(&mut self, now: Time, sent_at: Time, silence: Duration) -> bool {
        match (self.stalled_until, self.estimate) {
            (Some(end), _) if sent_at < end => return true,
            (Some(_), _) => self.stalled_until = None,
            (None, Estimate::Smoothed(rtt)) if silence > rtt + STALL => {
                self.stalled_until = Some(now)
            }
            (None, _) => {}
        }
        self.stalled_until.is_some()
    }

    fn on_upper_bound(&mut self, bound: Duration) {
        let is_better = match self.estimate {
            Estimate::None { .. } => true,
            Estimate::AtMost(old) => bound < old,
            Estimate::Smoothed(_) => false,
        };
        if is_better && bound >= LONG_PATH {
            self.estimate = Estimate::AtMost(bound);
        }
    }

    fn add(&mut self, sample: Duration) {
        if let Estimate::Smoothed(old) = self.estimate {
            // Moves give few samples, so a large change is followed quickly.
            let weight = if sample > old * 2 || old > sample * 2 { 2 } else { 8 };
            self.variation = (self.variation * 3 + old.abs_diff(sample)) / 4;
            self.estimate = Estimate::Smoothed((old * (weight - 1) + sample) / weight);
        } else {
            self.estimate = Estimate::Smoothed(sample);
            self.variation = sample / 2;
        }
        self.least_sample = self.least_sample.min(sample);
        self.recent.rotate_right(1);
        self.recent[0] = (sample.as_micros() as u32).max(1);
        if !self.recent.contains(&0) {
            let mean = self.recent.iter().sum::<u32>() / RECENT as u32;
            self.least_mean = self.least_mean.min(Duration::from_micros(mean.into()));
        }
    }

    pub fn measured(&self) -> Option<Duration> {
        match self.estimate {
            Estimate::None { .. } => None,
            Estimate::AtMost(rtt) | Estimate::Smoothed(rtt) => Some(rtt),
        }
    }

    pub fn estimate(&self) -> Duration {
        self.measured().unwrap_or(INITIAL_RTT)
    }

    /// The estimate or, until there is one, a time that the round trip cannot exceed.
    pub fn upper_bound(&self) -> Duration {
        match self.estimate {
            Estimate::None { handshake_took } => handshake_took,
            Estimate::AtMost(rtt) | Estimate::Smoothed(rtt) => rtt,
        }
    }

    /// When an answer is overdue. A needless repeat is cheap, so the margin is only 2 or 3%.
    pub fn timeout(&self) -> Duration {
        let estimate = self.estimate();
        (estimate + self.variation.clamp(estimate / 50, estimate / 30)).max(GRANULARITY)
    }

    /// When an answer is overdue beyond fair doubt, much like the PTO of RFC 9002.
    pub fn probe_timeout(&self) -> Duration {
        let timeout = self.timeout();
        timeout + (self.variation * 4).clamp(self.estimate() / 8, timeout)
    }

    /// The round trip with empty queues, on a path with this much `jitter`. The least sample is
    /// only the luckiest, and the least mean may have had some queue in it.
    pub fn base(&self, jitter: Duration) -> Duration {
        self.least_mean.min(self.least_sample + jitter)
    }

    pub fn least_recent(&self) -> Duration {
        Duration::from_micros(self.recent.into_iter().min().unwrap_or(0).into())
    }

    /// Another flow's queue rises and falls. A delay that two drains find unchanged is a longer
    /// route.
    pub fn on_failed_drain(&mut self, shortest: Duration) {
        if shortest.abs_diff(self.after_failed_drain) < shortest / 32 {
            self.least_sample = shortest;
            self.least_mean = shortest;
        }
        self.after_failed_drain = shortest;
    }

    pub fn forget_base(&mut self) {
        self.least_sample = LONGEST_SAMPLE;
        self.least_mean = LONGEST_SAMPLE;
        self.recent = [0; RECENT];
    }
}
