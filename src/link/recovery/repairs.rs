//! How many repairs follow some segments, and when.

use std::time::Duration;

use super::path::Path;
use crate::Time;
use crate::link::wire::Traffic;

/// The chance that may remain of a message having to wait. Such a wait holds up the next few
/// messages too, so this keeps them all out of the slowest hundredth.
const MISS: f64 = 0.004;
/// For each segment.
const MOST_REPAIRS: usize = 5;
/// Against bursts, the repairs are spread up to the next message, or else over this long.
const LONGEST_SPREAD: Duration = Duration::from_millis(48);

/// How many more packets make it likely enough that so many `segments` can be put together.
pub(in crate::link) fn repairs_wanted(segments: usize, path: &Path) -> usize {
    let loss = path.loss_rate();
    let most = segments * MOST_REPAIRS;
    if expects_bursts(path) {
        // A burst takes a whole message, so the repairs must be worth some whole copies of it.
        let copies = MISS.ln() / loss.min(0.5).ln() - 1.0;
        return most.min((copies * segments as f64).ceil() as usize);
    }
    against_chance(segments, loss)
}

/// Lone messages are too few to tell, so for them the peer's packets count as well.
fn expects_bursts(path: &Path) -> bool {
    let is_lone = path.cadence.traffic() == Traffic::Lone;
    path.losses.come_in_bursts() || (is_lone && path.expected_loss().comes_in_bursts)
}

/// Adds up the chance that the last packet needed is the first repair, the second, and so on.
fn against_chance(segments: usize, loss: f64) -> usize {
    let mut chance = (1.0 - loss).powi(segments as i32);
    let (mut enough, mut repairs) = (chance, 0);
    while enough < 1.0 - MISS && repairs < segments * MOST_REPAIRS {
        repairs += 1;
        chance *= loss * (segments + repairs - 1) as f64 / repairs as f64;
        enough += chance;
    }
    repairs
}

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct RepairSchedule {
    owed: usize,
    due: Time,
    gap: Duration,
}

impl RepairSchedule {
    /// For so many segments, of which the last leaves now.
    pub fn new(now: Time, segments: usize, path: &Path) -> Self {
        let owed = repairs_wanted(segments, path);
        let longest = if expects_bursts(path) { LONGEST_SPREAD } else { Duration::ZERO };
        let spread = path.cadence.usual_gap.min(longest);
        let gap = spread / (owed as u32 + 1);
        Self { owed, due: now + gap, gap }
    }

    pub fn due_at(&self) -> Option<Time> {
        (self.owed > 0).then_some(self.due)
    }

    pub fn on_sent(&mut self) {
        self.owed -= 1;
        self.due += self.gap;
    }
}

#[cfg(test)]
mod tests {
    use super::against_chance;

    #[test]
    fn a_large_message_needs_far_fewer_repairs_than_it_would_copies() {
        assert_eq!([1, 3, 7, 50].map(|segments| against_chance(segments, 0.1)), [2, 3, 4, 13]);
        assert_eq!([0.0, 0.02, 1.0].map(|loss| against_chance(3, loss)), [0, 1, 15]);
    }
}
