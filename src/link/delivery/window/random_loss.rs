//! Notices congestion where there is no queue to measure, as at a policer or a tiny buffer.
//!
//! Random loss stays the same whatever we send, and loss from overload rises with our rate. So this
//! learns the path's usual loss, and objects to a round that is clearly worse. It counts runs of
//! lost packets, since an outage takes one long run and overload takes many short ones.

/// The usual loss is taken over about this many packets.
const MEMORY: f32 = 1000.0;
/// A round must be this many standard deviations worse than usual.
const DEVIATIONS: f32 = 3.0;
const FEWEST_RUNS: f32 = 3.0;
/// More runs than this for each packet that arrives are never put down to chance.
const WORST_USUAL: f32 = 0.6;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct LossCount {
    pub arrived: f32,
    pub runs: f32,
}

impl LossCount {
    fn rate(self) -> f32 {
        (self.runs / self.arrived.max(1.0)).min(1.0)
    }

    fn plus(self, other: Self) -> Self {
        Self { arrived: self.arrived + other.arrived, runs: self.runs + other.runs }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct RandomLoss {
    usual: LossCount,
    /// Rounds that were somewhat worse. They are judged with the next, so a slow rise shows too.
    doubtful: LossCount,
    /// The rate of the previous round, if we objected to it.
    objected_to: Option<f32>,
}

impl RandomLoss {
    /// Is this more loss than chance explains?
    pub fn is_exceeded_by(&self, round: LossCount) -> bool {
        self.exceeds(round, DEVIATIONS)
    }

    fn exceeds(&self, round: LossCount, deviations: f32) -> bool {
        // The square root of a count of random events has the same spread whatever their rate.
        let samples = 1.0 / self.usual.arrived.max(1.0) + 1.0 / round.arrived.max(1.0);
        let expected =
            self.usual.plus(LossCount { arrived: 0.0, runs: 0.5 }).rate().min(WORST_USUAL);
        round.rate().sqrt() > expected.sqrt() + deviations * samples.sqrt() / 2.0
    }

    /// Would chance alone often put a loss into a round of this size?
    pub fn is_common(&self, round: LossCount) -> bool {
        self.usual.runs >= FEWEST_RUNS && self.usual.rate() * round.arrived > 0.2
    }

    /// Learns from a finished round, and tells whether its loss calls for sending less.
    pub fn judge(&mut self, round: LossCount) -> bool {
        let round = round.plus(std::mem::take(&mut self.doubtful));
        let earlier = self.objected_to.take();
        if !self.is_exceeded_by(round) {
            if self.exceeds(round, DEVIATIONS / 3.0) && round.arrived < MEMORY {
                self.doubtful = round;
                return false;
            }
            let keep = (MEMORY / self.usual.arrived.max(1.0)).min(1.0);
            let kept =
                LossCount { arrived: self.usual.arrived * keep, runs: self.usual.runs * keep };
            self.usual = kept.plus(round);
            return false;
        }
        if earlier.is_some_and(|rate| round.rate() > rate * 0.7) && round.rate() < WORST_USUAL {
            // Sending less did not help, so the path itself has become worse.
            self.usual = round;
            return false;
        }
        self.objected_to = Some(round.rate());
        true
    }
}
