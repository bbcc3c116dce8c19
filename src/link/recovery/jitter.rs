//! Delay that is no queue of ours. A radio sends in turns, so packets wait and then arrive
//! together.
//!
//! A filling queue makes each packet slower than the one before. Such waiting also makes some much
//! faster. So this measures how far the delay falls within a round, with as much in flight.

use std::time::Duration;

/// A long queue that drains makes the delay fall too, but only once. So no round counts for more
/// than this above the usual.
const MOST_RISE: Duration = Duration::from_millis(40);
/// A round with fewer samples would show too little, so it is joined to the next.
const FEWEST_SAMPLES: u32 = 8;

#[derive(Debug, Clone, Default)]
pub(super) struct Jitter {
    usual_fall: Duration,
    /// Of the present round.
    longest: Duration,
    /// What was in flight when the slowest packet left.
    in_flight: usize,
    fall: Duration,
    samples: u32,
}

impl Jitter {
    pub fn on_sample(&mut self, delay: Duration, in_flight: usize) {
        self.samples += 1;
        if delay > self.longest {
            self.longest = delay;
            self.in_flight = in_flight;
        } else if in_flight * 8 >= self.in_flight * 7 {
            // With less of our own ahead of it, a packet would be faster even with no jitter.
            self.fall = self.fall.max(self.longest - delay).min(self.usual_fall + MOST_RISE);
        }
    }

    pub fn on_round_begun(&mut self) {
        if self.samples < FEWEST_SAMPLES {
            return;
        }
        let usual_fall = (self.usual_fall * 3 + self.fall) / 4;
        *self = Self { usual_fall, ..Self::default() };
    }

    /// We are about to send less, so the delay will fall.
    pub fn on_window_reduced(&mut self) {
        self.longest = Duration::ZERO;
    }

    pub fn size(&self) -> Duration {
        self.usual_fall.max(self.fall / 2)
    }
}
