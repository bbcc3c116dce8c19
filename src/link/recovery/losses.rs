//! The loss of our own packets, and whether it is chance or congestion.
//!
//! Random loss stays the same whatever we send, and needs no queue. So this learns the usual loss
//! from rounds with no queue, or just after a cut. It blames congestion for what that does not
//! explain. It compares runs of lost packets, since an outage takes one long run and overload takes
//! many short ones.

use super::congestion::{Round, SHORT_QUEUE};

/// The rates are taken over about this many packets.
const MEMORY: f64 = 512.0;
/// A round must be this many standard deviations worse than usual.
const DEVIATIONS: f64 = 3.0;
/// Fewer events than this make no rate.
const FEWEST: f64 = 4.0;
/// With no queue, less loss than this is let pass. Even chance stands out now and then.
const NOTABLE: f64 = 0.02;
/// A window counts as full at this share.
const FULL: f64 = 0.8;
/// A cut has ended an overflow if the next round loses less than this.
const CURED: f64 = 0.25;
/// However much was lost, no more than this is reported, so that some window remains.
const MOST_OVERFLOW: f64 = 0.8;
/// More loss than this is never put down to chance.
const WORST_USUAL: f64 = 0.6;
/// Nor is this before the first cut, as even the first rounds may overflow a tiny queue.
const WORST_AT_FIRST: f64 = 0.4;

#[derive(Debug, Clone, Copy, Default)]
struct Count {
    packets: f64,
    lost: f64,
    runs: f64,
    /// Lost packets that another followed closely, and those of them where that was lost too.
    followed: f64,
    pairs: f64,
}

impl Count {
    fn add(&mut self, new: Self) {
        let kept = (MEMORY / (self.packets + new.packets)).min(1.0);
        self.packets = self.packets * kept + new.packets;
        self.lost = self.lost * kept + new.lost;
        self.runs = self.runs * kept + new.runs;
        self.followed = self.followed * kept + new.followed;
        self.pairs = self.pairs * kept + new.pairs;
    }

    fn share(&self, events: f64) -> f64 {
        events / self.packets.max(1.0)
    }
}

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Losses {
    recent: Count,
    usual: Count,
    round: Count,
    /// The packets acknowledged in this very round.
    arrived: f64,
    /// The last lost packet, and whether another followed it closely.
    last: (u64, bool),
    /// Packets up to this one left before the window last shrank, so they tell nothing new.
    shrunk_at: u64,
    /// The share that was lost in the last round, if congestion was blamed for it.
    blamed: Option<f64>,
    /// The bytes in flight in the round that delivered the most since then, and those delivered.
    best: (f64, f64),
}

impl Losses {
    /// So many packets have arrived, of which the newest has this `number`.
    pub fn on_arrived(&mut self, number: u64, count: u64) {
        let current = count.min(number.saturating_sub(self.shrunk_at)) as f64;
        self.arrived += current;
        self.recent.add(Count { packets: count as f64, ..Count::default() });
        self.round.add(Count { packets: current, ..Count::default() });
    }

    pub fn on_lost(&mut self, number: u64, is_followed: bool) {
        let (last, was_followed) = std::mem::replace(&mut self.last, (number, is_followed));
        let goes_on = last + 1 == number;
        let [runs, followed, pairs] =
            [!goes_on, is_followed, goes_on && was_followed].map(f64::from);
        self.add(number, Count { packets: 1.0, lost: 1.0, runs, followed, pairs });
    }

    fn add(&mut self, number: u64, count: Count) {
        self.recent.add(count);
        if number > self.shrunk_at {
            self.round.add(count);
        }
    }

    /// The share that is lost, leaning high. At first it rests on a `guess`.
    pub fn rate(&self, guess: f64) -> f64 {
        let Count { packets, lost, .. } = self.recent;
        let weight = (MEMORY / 2.0 - packets).max(0.0) / 16.0;
        ((lost + lost.sqrt() / 2.0 + guess * weight) / (packets + weight)).min(1.0)
    }

    /// Is a packet mostly lost if the one just before it was?
    pub fn come_in_bursts(&self) -> bool {
        let Count { lost, followed, pairs, .. } = self.recent;
        followed >= FEWEST && pairs / followed > (1.0 + self.recent.share(lost)) / 2.0
    }

    /// Has this round more loss than the usual, by so many standard deviations?
    fn exceeds(&self, deviations: f64) -> bool {
        let (usual, round) = (&self.usual, &self.round);
        // The square root of a count of random events has the same spread whatever their rate.
        let spread = (1.0 / usual.packets.max(1.0) + 1.0 / round.packets.max(1.0)).sqrt() / 2.0;
        round.share(round.runs).sqrt() > usual.share(usual.runs + 0.5).sqrt() + deviations * spread
    }

    /// The share of this round's packets that was lost, if congestion is to blame.
    pub(super) fn congestion_loss(&self, round: &Round, window: f64) -> Option<f64> {
        let lost = self.round.share(self.round.lost);
        let is_common = self.usual.runs >= FEWEST / 2.0 && self.recent.runs > FEWEST;
        // One loss is weak evidence. It counts only with a full window, and not for the first cut.
        let needed = if self.shrunk_at == 0 { FEWEST } else { 1.0 };
        let counts = self.round.lost >= needed && round.most_in_flight >= window * FULL;
        let is_rare = counts && !is_common && self.blamed.is_none();
        // If sending less did not help, the path itself has become worse.
        let is_path = !round.has_queue && self.blamed.is_some_and(|before| lost > before * 0.7);
        let is_notable = round.has_queue || lost > NOTABLE;
        let is_unusual = self.exceeds(DEVIATIONS) && is_notable && !is_path;
        ((round.has_queue && is_rare) || is_unusual || self.is_in_vain(round, window))
            .then_some(lost.min(MOST_OVERFLOW))
    }

    /// Has sending much more delivered no more? This finds loss that rose too slowly to stand out.
    fn is_in_vain(&self, round: &Round, window: f64) -> bool {
        let (sent, delivered) = self.best;
        let is_more = round.in_flight > sent * 1.5 && round.most_in_flight >= window * FULL;
        let is_flat = is_more && round.is_whole && self.delivered(round) < delivered * 1.1;
        let lost = self.round.share(self.round.lost).min(self.recent.share(self.recent.lost));
        let worst = if self.shrunk_at == 0 { WORST_AT_FIRST } else { WORST_USUAL };
        self.round.lost >= FEWEST && self.recent.runs >= FEWEST && (is_flat || lost > worst)
    }

    fn delivered(&self, round: &Round) -> f64 {
        self.arrived * round.packet
    }

    pub(super) fn end_round(&mut self, round: &Round, window: f64) {
        let (count, overflow) = (self.round, self.congestion_loss(round, window));
        if self.is_in_vain(round, window) {
            self.usual = Count::default();
        } else if self.delivered(round) > self.best.1 * 1.1 {
            self.best = (round.in_flight, self.delivered(round));
        }
        self.arrived = 0.0;
        if round.queue_share > SHORT_QUEUE {
            // A queue overflows in runs too, but repairs are no cure for that.
            self.recent.followed = (self.recent.followed - count.followed).max(0.0);
            self.recent.pairs = (self.recent.pairs - count.pairs).max(0.0);
        }
        let was_cut = std::mem::replace(&mut self.blamed, overflow).is_some();
        let was_cured = was_cut && count.share(count.lost) < CURED;
        if overflow.is_none() && (!round.has_queue || was_cured) {
            if self.exceeds(DEVIATIONS) || !self.exceeds(-DEVIATIONS) {
                // The path has changed, for the worse or for the better.
                self.usual = Count::default();
            } else if self.exceeds(DEVIATIONS / 3.0) && count.packets < MEMORY {
                // A doubtful round is judged together with the next, so that a slow rise shows too.
                return;
            }
            self.usual.add(count);
        }
        self.round = Count::default();
    }

    pub(super) fn on_window_reduced(&mut self, last_number: u64) {
        self.shrunk_at = last_number;
        self.best = (0.0, 0.0);
        self.arrived = 0.0;
        self.round = Count::default();
    }
}
