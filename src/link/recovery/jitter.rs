//! Delay that is no queue of ours. A radio sends in turns, so packets wait and then arrive
//! together.
//!
//! A filling queue makes each packet slower than the one before. Such waiting also makes some much
//! faster. So this measures how far the delay falls within a round, with as much in flight.

use std::time::Duration;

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
            self.fall = self.fall.max(self.longest - delay);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The jitter after twenty rounds, each with these delays in ms and these bytes in flight.
    fn after(round: [(u64, usize); 8]) -> u128 {
        let mut jitter = Jitter::default();
        for _ in 0..20 {
            jitter.on_round_begun();
            for (delay, in_flight) in round {
                jitter.on_sample(Duration::from_millis(delay), in_flight);
            }
        }
        jitter.size().as_millis()
    }

    #[test]
    fn only_a_fall_with_as_much_in_flight_is_jitter() {
        assert_eq!(after([50, 70, 66, 52, 50, 61, 55, 50].map(|delay| (delay, 9000))), 19);
        assert_eq!(after([50, 52, 55, 58, 61, 64, 67, 70].map(|delay| (delay, 9000))), 0);
        let draining = [70, 66, 62, 58, 56, 54, 52, 50];
        assert_eq!(after(draining.map(|delay| (delay, (delay as usize - 49) * 1000))), 0);
    }
}
