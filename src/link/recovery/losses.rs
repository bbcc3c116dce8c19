//! The loss of our own packets, and whether chance or congestion is its cause.
//!
//! Random loss stays the same whatever we send, and needs no queue. So this learns the **usual**
//! loss from rounds with no queue, and blames congestion for what that does not explain. It counts
//! **runs** of lost packets too, since one long run may be an outage, and many are not.

use super::congestion::{BETA, LEAST_WINDOW, Round};

/// A rate is taken over about this many packets, or over this many rounds if that is more.
const MEMORY: f64 = 512.0;
const MEMORY_ROUNDS: f64 = 4.0;
/// A round is clearly worse than usual at this many standard deviations, and suspect at one.
const CLEAR_DEVIATIONS: f64 = 3.0;
/// Fewer events than this make no rate.
const FEWEST_EVENTS: f64 = 4.0;
/// The congestion window counts as full at this share.
const FULL_WINDOW: f64 = 0.8;
/// Loss above this share is never put down to chance: before the first cut of the window, and later.
/// The first is lower, as the usual loss may so far have been learnt from an overflowing queue.
const FLOOD: [f64; 2] = [0.4, 0.6];
/// A cut has helped once so many losses have stayed away that the loss before it would have brought.
const LOSSES_SPARED: f64 = 8.0;
/// The peer's report of the loss counts for as much as this many packets of our own count. It fades
/// as that count grows.
const REPORT_WEIGHT: f64 = 16.0;

/// Why a round lost what it lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LossCause {
    /// The usual loss explains it, or nothing was lost.
    Chance,
    /// The round met a queue, and this path seldom loses a packet without one.
    FullQueue,
    /// The round lost clearly more than usual. This finds a policer, which drops without queueing.
    Overload,
    /// Most of the round was lost. This finds a tiny queue that overflowed from the first round on.
    Flood,
    /// The loss seemed to be overload, but sending less did not help. So the path has become worse.
    WorsePath,
}

#[derive(Debug, Clone, Copy, Default)]
struct Count {
    packets: f64,
    lost: f64,
    runs: f64,
    /// The lost packets that another followed closely, and how many of those were lost too.
    followed: f64,
    pairs: f64,
}

impl Count {
    fn add(&mut self, new: Self) {
        self.scale_and_add(1.0, new);
    }

    /// Adds `new`, and forgets enough of the past that about `memory` packets remain of it.
    fn add_fading(&mut self, new: Self, memory: f64) {
        self.scale_and_add((memory / (self.packets + new.packets)).min(1.0), new);
    }

    fn scale_and_add(&mut self, kept: f64, new: Self) {
        self.packets = self.packets * kept + new.packets;
        self.lost = self.lost * kept + new.lost;
        self.runs = self.runs * kept + new.runs;
        self.followed = self.followed * kept + new.followed;
        self.pairs = self.pairs * kept + new.pairs;
    }

    fn lost_share(&self) -> f64 {
        self.lost / self.packets.max(1.0)
    }

    fn arrived(&self) -> f64 {
        (self.packets - self.lost).max(1.0)
    }

    /// The variance of the square root of `lost / arrived`. For random events it does not depend on
    /// their rate. Losses in runs of mean length `n` are fewer events, and vary `2n - 1` times as much.
    fn variance(&self) -> f64 {
        let run_length = (self.lost / self.runs.max(1.0)).max(1.0);
        (2.0 * run_length - 1.0) / self.arrived() / 4.0
    }

    /// By how many standard deviations more was lost than in `other`. It compares the packets lost
    /// for each one that arrived, as that keeps growing with an overload.
    fn deviations_above(&self, other: &Self) -> f64 {
        let own = (self.lost / self.arrived()).sqrt();
        // Half a loss is added, as a path that has lost nothing so far may only have been lucky.
        let others = ((other.lost + 0.5) / other.arrived()).sqrt();
        (own - others) / (self.variance() + other.variance()).sqrt()
    }

    /// The same count, with each run as one lost packet.
    fn of_runs(&self) -> Self {
        Self { packets: self.packets - self.lost + self.runs, lost: self.runs, ..*self }
    }
}

/// One or more cuts of the congestion window, which have not yet been seen to help.
#[derive(Debug, Clone, Copy)]
struct Cuts {
    /// The window before the first.
    window: f64,
    /// The share whose loss caused the latest.
    lost: f64,
    /// The packets since the latest, in rounds that lost no more than usual.
    calm_packets: f64,
}

impl Cuts {
    /// Takes a round of so many `packets` with the usual loss. Returns `None` once the cuts have
    /// helped. One round cannot show that if it has few packets, as it may just have been lucky.
    fn after_calm_round(self, packets: f64) -> Option<Self> {
        let calm_packets = self.calm_packets + packets;
        let has_helped = calm_packets * self.lost >= LOSSES_SPARED || calm_packets >= MEMORY;
        (!has_helped).then_some(Self { calm_packets, ..self })
    }

    /// Is about as much `lost`, though the `window` has been cut twice, or as far as it can be?
    fn have_failed(&self, window: f64, lost: f64) -> bool {
        let is_cut_twice = window < self.window * BETA.midpoint(BETA * BETA);
        (is_cut_twice || window * BETA < LEAST_WINDOW) && lost > self.lost * BETA
    }
}

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Losses {
    /// All our latest packets. This sets the number of repairs.
    recent: Count,
    /// The rounds that met no queue and no congestion.
    usual: Count,
    /// The round that is to be judged next.
    round: Count,
    /// The losses in `round` that were carried over from earlier rounds, to be judged with it.
    lost_earlier: f64,
    /// The number of the last lost packet, and whether another followed it closely.
    last_lost: (u64, bool),
    /// Packets up to this one left before the congestion window was last reduced.
    recovery_until: u64,
    cuts: Option<Cuts>,
}

impl Losses {
    /// So many packets have arrived, of which the newest has this `number`.
    pub fn on_arrived(&mut self, number: u64, count: u64) {
        self.recent.add_fading(Count { packets: count as f64, ..Count::default() }, MEMORY);
        self.round.packets += count.min(number.saturating_sub(self.recovery_until)) as f64;
    }

    pub fn on_lost(&mut self, number: u64, is_followed: bool) {
        let (previous, was_followed) =
            std::mem::replace(&mut self.last_lost, (number, is_followed));
        let continues_run = previous + 1 == number;
        let count = Count {
            packets: 1.0,
            lost: 1.0,
            runs: f64::from(!continues_run),
            followed: f64::from(is_followed),
            pairs: f64::from(continues_run && was_followed),
        };
        self.recent.add_fading(count, MEMORY);
        if !self.is_in_recovery(number) {
            self.round.add(count);
        }
    }

    /// So many packets that were declared lost were only late, and so call for no repairs.
    pub fn on_arrived_after_all(&mut self, count: usize) {
        self.recent.lost = (self.recent.lost - count as f64).max(0.0);
    }

    /// The share that is lost, plus half a standard deviation. At first it rests on what the peer
    /// has `reported`.
    pub fn rate(&self, reported: f64) -> f64 {
        let Count { packets, lost, .. } = self.recent;
        let weight = REPORT_WEIGHT * (1.0 - 2.0 * packets / MEMORY).max(0.0);
        ((lost + lost.sqrt() / 2.0 + reported * weight) / (packets + weight)).min(1.0)
    }

    /// Is a packet mostly lost if the one just before it was?
    pub fn come_in_bursts(&self) -> bool {
        let Count { followed, pairs, .. } = self.recent;
        followed >= FEWEST_EVENTS && pairs / followed > self.recent.lost_share().midpoint(1.0)
    }

    /// Does the path lose packets by chance?
    pub(super) fn are_usual(&self) -> bool {
        self.usual.runs >= FEWEST_EVENTS / 2.0
    }

    /// By how many standard deviations the round has lost more than usual. A queue that overflows in
    /// batches shows only in the packets. After an outage, a rise shows only in the runs.
    fn deviations(&self) -> f64 {
        let in_runs = self.round.of_runs().deviations_above(&self.usual.of_runs());
        self.round.deviations_above(&self.usual).max(in_runs)
    }

    fn cause(&self, round: &Round, window: f64) -> LossCause {
        let lost = self.round.lost_share();
        // A queue, or jitter that looks like one, does not explain the loss of an earlier round.
        let has_new_loss = self.round.lost > self.lost_earlier;
        let is_window_full = round.most_in_flight >= window * FULL_WINDOW;
        let has_many_runs = self.round.lost.min(self.recent.runs) >= FEWEST_EVENTS;
        let have_cuts_failed = self.cuts.is_some_and(|cuts| cuts.have_failed(window, lost));
        let flood = FLOOD[usize::from(self.recovery_until > 0)];
        if has_many_runs && lost.min(self.recent.lost_share()) > flood {
            LossCause::Flood
        } else if has_new_loss && round.has_queue && is_window_full && !self.are_usual() {
            LossCause::FullQueue
        } else if self.deviations() <= CLEAR_DEVIATIONS {
            LossCause::Chance
        } else if have_cuts_failed && !round.has_queue {
            LossCause::WorsePath
        } else {
            LossCause::Overload
        }
    }

    /// The share of what was in flight that is known to be lost, if congestion is the cause.
    pub(super) fn congestion_loss(&self, round: &Round, window: f64) -> Option<f64> {
        match self.cause(round, window) {
            LossCause::Chance | LossCause::WorsePath => None,
            LossCause::FullQueue | LossCause::Overload | LossCause::Flood => {
                // A round that has only begun may have lost most of its few packets.
                Some(self.round.lost_share().min(self.round.lost * round.packet / round.in_flight))
            }
        }
    }

    pub(super) fn end_round(&mut self, round: &Round, window: f64) {
        let cause = self.cause(round, window);
        let Count { packets, lost, .. } = self.round;
        let usual = self.usual.lost_share();
        log::trace!("{lost} of {packets} lost, where {usual:.3} is usual: {cause:?}");
        let mut cuts = None;
        match cause {
            // A suspect round is judged together with the next, so that a slow rise shows too.
            LossCause::Chance if self.deviations() > 1.0 && self.round.packets < MEMORY => {
                self.lost_earlier = lost;
                return;
            }
            LossCause::Chance if round.has_queue => {}
            LossCause::Chance => {
                self.usual.add_fading(self.round, MEMORY.max(self.round.packets * MEMORY_ROUNDS));
                cuts = self.cuts.and_then(|cuts| cuts.after_calm_round(packets));
            }
            LossCause::WorsePath => self.usual = self.round,
            LossCause::FullQueue | LossCause::Overload => {
                let window = self.cuts.map_or(window, |cuts| cuts.window);
                cuts = Some(Cuts { window, lost: self.round.lost_share(), calm_packets: 0.0 });
            }
            // We have grown into this, so the usual loss was partly our own doing.
            LossCause::Flood if round.has_spare() => self.usual = Count::default(),
            // A transfer's next round may still overflow, and must not become the usual loss. So
            // the path counts as clean until cuts have failed.
            LossCause::Flood => self.usual = Count { packets: MEMORY, ..Count::default() },
        }
        self.cuts = cuts;
        self.begin_round();
    }

    fn begin_round(&mut self) {
        self.round = Count::default();
        self.lost_earlier = 0.0;
    }

    /// Returns true if this packet left before the congestion window was last reduced. What becomes
    /// of it says nothing about the present window. RFC 9002 calls that the recovery period.
    pub(super) fn is_in_recovery(&self, number: u64) -> bool {
        number <= self.recovery_until
    }

    pub(super) fn on_window_reduced(&mut self, last_sent: u64) {
        self.recovery_until = last_sent;
        self.begin_round();
    }
}

#[cfg(test)]
mod tests {
    use super::super::congestion::PACKET;
    use super::LossCause::*;
    use super::*;

    #[derive(Default)]
    struct Sender {
        losses: Losses,
        number: u64,
        cuts: i32,
    }

    const NO_QUEUE: bool = false;
    const QUEUE: bool = true;

    impl Sender {
        /// A round of 200 packets that fill the window. `is_lost` is given each one's index.
        fn round(&mut self, has_queue: bool, is_lost: impl Fn(u64) -> bool) -> LossCause {
            self.round_of(200, has_queue, is_lost)
        }

        fn round_of(
            &mut self,
            packets: u64,
            has_queue: bool,
            is_lost: impl Fn(u64) -> bool,
        ) -> LossCause {
            for index in 0..packets {
                self.number += 1;
                if is_lost(index) {
                    self.losses.on_lost(self.number, true);
                } else {
                    self.losses.on_arrived(self.number, 1);
                }
            }
            let window = 200.0 * PACKET * BETA.powi(self.cuts);
            let round = Round { has_queue, ..Round::example(window) };
            let cause = self.losses.cause(&round, window);
            self.losses.end_round(&round, window);
            self.cuts += i32::from(matches!(cause, FullQueue | Overload | Flood));
            cause
        }

        fn used_to(is_lost: fn(u64) -> bool) -> Self {
            let mut sender = Self::default();
            for _ in 0..10 {
                sender.round(NO_QUEUE, is_lost);
            }
            sender
        }
    }

    fn clean() -> Sender {
        Sender::used_to(|_| false)
    }

    #[test]
    fn one_loss_is_a_full_queue_only_with_a_queue_on_a_clean_path() {
        assert_eq!(clean().round(QUEUE, |index| index == 7), FullQueue);
        assert_eq!(clean().round(NO_QUEUE, |index| index == 7), Chance);
        assert_eq!(clean().round(QUEUE, |_| false), Chance);
    }

    #[test]
    fn a_queue_is_not_blamed_for_what_was_lost_before_it() {
        let suspicious = || {
            let mut sender = clean();
            assert_eq!(sender.round_of(20, NO_QUEUE, |index| index == 7), Chance);
            sender
        };
        assert_eq!(suspicious().round_of(20, QUEUE, |_| false), Chance);
        assert_eq!(suspicious().round_of(20, QUEUE, |index| index == 7), FullQueue);
    }

    #[test]
    fn the_usual_loss_is_chance_even_with_a_queue() {
        let mut sender = Sender::used_to(|index| index % 10 == 0);
        assert_eq!(sender.round(QUEUE, |index| index % 9 == 0), Chance);
        assert!((0.1..0.12).contains(&sender.losses.rate(0.0)));
        assert!(!sender.losses.come_in_bursts());
    }

    #[test]
    fn clearly_more_than_usual_is_overload_but_one_outage_is_not() {
        let lossy = || Sender::used_to(|index| index % 20 == 0);
        assert_eq!(lossy().round(NO_QUEUE, |index| index % 4 == 0), Overload);
        assert_eq!(lossy().round(NO_QUEUE, |index| index < 50), Chance);
    }

    #[test]
    fn a_small_rise_shows_over_several_rounds() {
        for has_queue in [NO_QUEUE, QUEUE] {
            let mut sender = Sender::used_to(|index| index % 20 == 0);
            let causes = [(); 3].map(|()| sender.round(has_queue, |index| index % 10 == 0));
            assert!(causes[0] == Chance && causes.contains(&Overload), "{causes:?}");
        }
    }

    #[test]
    fn an_outage_among_the_usual_rounds_hides_no_overload() {
        let mut sender = clean();
        for is_down in [true, false, false] {
            assert_eq!(sender.round(NO_QUEUE, |index| is_down && index < 100), Chance);
        }
        assert_eq!(sender.round(NO_QUEUE, |index| index % 6 == 0), Overload);
    }

    #[test]
    fn longer_runs_are_overload_though_there_are_no_more_of_them() {
        let mut sender = Sender::used_to(|index| index % 8 == 0);
        assert_eq!(sender.round(NO_QUEUE, |index| index % 8 < 4), Overload);
    }

    #[test]
    fn loss_that_a_cut_does_not_cure_becomes_the_usual_loss() {
        let mut sender = clean();
        let causes = [(); 4].map(|()| sender.round(NO_QUEUE, |index| index % 5 == 0));
        assert_eq!(causes, [Overload, Overload, WorsePath, Chance]);
    }

    #[test]
    fn lucky_rounds_of_two_packets_do_not_hide_that_cuts_have_failed() {
        let mut sender = clean();
        let causes = Vec::from_iter(
            (0..200).map(|round| sender.round_of(2, NO_QUEUE, |index| index == 0 && round % 8 < 3)),
        );
        assert!(causes.contains(&WorsePath) && !causes[100..].contains(&Overload), "{causes:?}");
    }

    #[test]
    fn loss_that_remains_after_a_flood_is_not_taken_for_the_usual_loss() {
        let mut sender = Sender::default();
        assert_eq!(sender.round(NO_QUEUE, |index| index % 4 > 0), Flood);
        assert_eq!(sender.round(NO_QUEUE, |index| index % 4 == 0), Overload);
    }

    #[test]
    fn losing_most_is_a_flood_however_long_it_lasts() {
        let mut sender = Sender::default();
        let causes = [(); 5].map(|()| sender.round(NO_QUEUE, |index| index % 4 > 0));
        assert_eq!(causes, [Flood; 5]);
    }

    #[test]
    fn neighbours_that_are_lost_together_are_bursts() {
        assert!(Sender::used_to(|index| index % 50 < 10).losses.come_in_bursts());
    }
}
