//! How many bytes may be in flight. The model is YeAH-TCP, with CUBIC in the place of Reno.
//! `docs/sending.md` says where it departs from that.
//!
//! | a round trip shows | the window |
//! |---|---|
//! | no queue | grows faster with each such round |
//! | a short queue | grows as CUBIC's does |
//! | a long queue | shrinks by what is in the queue, to drain it |
//! | a queue that will not drain | is restored, and competes as CUBIC's does |
//! | loss from congestion | shrinks by 30% |

mod cubic;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(super) use cubic::BETA;
use cubic::Cubic;

use crate::Time;

pub(super) const PACKET: f64 = 1200.0;
/// Twice TCP's (RFC 6928). A stream of 8 kB at 60 Hz then hardly waits for it to grow.
const FIRST_WINDOW: f64 = 20.0 * PACKET;
/// A move and a few copies.
pub(super) const LEAST_WINDOW: f64 = 256.0;
/// A queue under this share of the base round trip counts as none, and lets the window grow fast.
const NO_QUEUE: f64 = 0.0625;
/// A queue of this share of the base round trip is drained.
const LONG_QUEUE: f64 = 0.4;
/// Copies and repairs are there to save time, so they give way at a shorter queue.
const SPARE_QUEUE: f64 = LONG_QUEUE / 2.0;
/// Slow start ends at this queue, since it goes on for a round trip before its effect shows.
const SLOW_START_QUEUE: f64 = 0.25;
/// Fast growth begins after this many rounds with no queue. Each further one adds this share more.
const CALM_ROUNDS: u32 = 2;
const FAST_GROWTH: f64 = 0.04;
/// The most that one round multiplies the window by, as in RFC 9438, section 4.2.
const MOST_GROWTH: f64 = 1.5;
/// A drain leaves a little less than the path holds, so that the base round trip shows again.
const DRAIN_TO: f64 = 0.9;
/// The least and the most rounds of competing before the next drain. Each failed drain doubles them.
const COMPETING_ROUNDS: [u32; 2] = [8, 64];
/// While a rival fills the queue, we hold on to this share of our best rate.
const HELD_RATE: f64 = 0.7;
/// After a cut, room is left for a rival for no longer than this. CUBIC needs it for a window of 170
/// packets. On a LAN our own curve is so slow that its plateau may be minutes away.
const LONGEST_WAIT_FOR_RIVAL: Duration = Duration::from_secs(5);
/// On a shorter path, the window grows no faster than it would on this one, as in TCP Prague. A
/// packet more in each round of a LAN would overflow a tiny queue many times before a loss showed.
pub(super) const VIRTUAL_RTT: Duration = Duration::from_millis(40);
/// A flow has copies and repairs to spare if they add this share to its data.
const SPARE_SHARE: f64 = 0.25;
/// While it has, the window grows by this share of the usual step, so that they near a queue slowly.
const SPARE_STEP: f64 = 0.125;

/// What one round trip has shown. Sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Round {
    /// The mean of its samples, and the least.
    pub mean_rtt: Duration,
    pub shortest_rtt: Duration,
    /// The time that every packet spent in a queue, and its share of the base.
    pub queue: Duration,
    pub queue_share: f64,
    /// The packets met a queue on average, even if some of them met none.
    pub has_queue: bool,
    pub in_flight: f64,
    pub most_in_flight: f64,
    /// The same, without copies and repairs.
    pub most_data_in_flight: f64,
    /// The mean size of a packet.
    pub packet: f64,
    /// If congestion caused loss, the share of the packets that it took.
    pub congestion_loss: Option<f64>,
    /// The path loses packets by chance.
    pub has_random_loss: bool,
}

impl Round {
    /// A round of 50 ms with no queue and no loss.
    #[cfg(test)]
    pub fn example(in_flight: f64) -> Self {
        let rtt = Duration::from_millis(50);
        Self {
            mean_rtt: rtt,
            shortest_rtt: rtt,
            queue: Duration::ZERO,
            queue_share: 0.0,
            has_queue: false,
            in_flight,
            most_in_flight: in_flight,
            most_data_in_flight: in_flight,
            packet: PACKET,
            congestion_loss: None,
            has_random_loss: false,
        }
    }

    /// A flow that sends in bursts can fill a queue though the first packet of each meets none.
    fn has_no_queue(&self) -> bool {
        self.queue_share < NO_QUEUE && !self.has_queue
    }

    /// Copies and repairs were a notable part of what was in flight.
    pub fn has_spare(&self) -> bool {
        self.most_in_flight > self.most_data_in_flight * (1.0 + SPARE_SHARE)
    }

    /// A cut takes from the copies and repairs first.
    fn sparing_data(&self, window: f64) -> f64 {
        if self.has_spare() { window.max(self.most_data_in_flight) } else { window }
    }

    /// What Reno would add to the window in this round.
    fn reno_step(&self) -> f64 {
        self.packet * self.mean_rtt.div_duration_f64(VIRTUAL_RTT).min(1.0).powi(2)
    }

    /// The unit of CUBIC's growth.
    fn step(&self) -> f64 {
        if self.has_spare() { self.reno_step() * SPARE_STEP } else { self.reno_step() }
    }

    /// What could be in flight with no queue.
    fn drained(&self) -> f64 {
        self.in_flight * (1.0 - self.queue.div_duration_f64(self.mean_rtt)) * DRAIN_TO
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    /// The window doubles in each round, until the path objects.
    SlowStart,
    /// Any queue is taken for our own.
    Alone {
        rounds_with_no_queue: u32,
    },
    /// The window is set aside for a smaller one, to see whether the queue goes.
    Draining {
        limit: f64,
        /// A second cut allows for a path that is slowing down.
        may_cut_again: bool,
    },
    Competing {
        rounds_left: u32,
    },
}

const ALONE: Mode = Mode::Alone { rounds_with_no_queue: 0 };

#[derive(Debug, Clone)]
pub(super) struct Controller {
    mode: Mode,
    window: f64,
    cubic: Cubic,
    /// The most bytes a second since the last drain. Each loss takes its share off this too.
    best_rate: f64,
    competing_rounds: u32,
}

impl Controller {
    pub fn new() -> Self {
        Self {
            mode: Mode::SlowStart,
            window: FIRST_WINDOW,
            cubic: Cubic::default(),
            best_rate: 0.0,
            competing_rounds: COMPETING_ROUNDS[0],
        }
    }

    /// After a pause, a large window is out of date.
    pub fn restart(&mut self) {
        if self.window > FIRST_WINDOW {
            *self = Self::new();
        }
    }

    pub fn window(&self) -> f64 {
        let window = if let Mode::Draining { limit, .. } = self.mode { limit } else { self.window };
        window.max(LEAST_WINDOW)
    }

    pub fn is_in_slow_start(&self) -> bool {
        self.mode == Mode::SlowStart
    }

    pub fn is_draining(&self) -> bool {
        matches!(self.mode, Mode::Draining { .. })
    }

    pub fn is_competing(&self) -> bool {
        matches!(self.mode, Mode::Competing { .. })
    }

    /// A doubling window cannot wait for the end of a round.
    pub fn on_slow_start_ack(&mut self, now: Time, bytes: f64, so_far: &Round) {
        self.note_rate(so_far);
        if so_far.queue_share > SLOW_START_QUEUE || self.has_overflowed(so_far) {
            self.end_slow_start(now, so_far);
        } else if self.is_used(so_far) {
            self.window += bytes;
        }
    }

    pub fn on_round(&mut self, now: Time, round: &Round) {
        self.mode = match (self.mode, round.congestion_loss) {
            // On a short path one ack ends a whole round, so `on_slow_start_ack` never sees its loss.
            (Mode::SlowStart, _) if self.has_overflowed(round) => {
                self.end_slow_start(now, round);
                ALONE
            }
            (Mode::SlowStart, _) => Mode::SlowStart,
            (mode, Some(lost)) => {
                self.shrink(now, lost, round);
                if let Mode::Alone { .. } = mode { ALONE } else { mode }
            }
            (Mode::Alone { .. }, None) if round.has_spare() && round.queue_share > SPARE_QUEUE => {
                self.window =
                    round.sparing_data(round.drained()).min(self.window).max(LEAST_WINDOW);
                self.cubic = Cubic::new(now, self.window, self.window / DRAIN_TO, round.step());
                ALONE
            }
            (Mode::Alone { .. }, None) if round.queue_share > LONG_QUEUE => {
                Mode::Draining { limit: round.drained().min(self.window), may_cut_again: true }
            }
            (Mode::Alone { rounds_with_no_queue }, None) => {
                let is_empty = round.has_no_queue() && !self.leaves_room_for_rival(now, round);
                let rounds_with_no_queue = if is_empty { rounds_with_no_queue + 1 } else { 0 };
                self.grow(now, round, rounds_with_no_queue);
                Mode::Alone { rounds_with_no_queue }
            }
            (Mode::Draining { limit, .. }, None) if round.queue_share < NO_QUEUE => {
                self.settle(now, limit.min(self.window), round);
                self.best_rate = 0.0;
                self.competing_rounds = COMPETING_ROUNDS[0];
                ALONE
            }
            (Mode::Draining { limit, may_cut_again: true }, None) => {
                Mode::Draining { limit: round.drained().min(limit), may_cut_again: false }
            }
            (Mode::Draining { .. }, None) => {
                let rounds_left = self.competing_rounds;
                self.competing_rounds = (rounds_left * 2).min(COMPETING_ROUNDS[1]);
                Mode::Competing { rounds_left }
            }
            (Mode::Competing { rounds_left }, None) => {
                self.grow(now, round, 0);
                let rounds_left = rounds_left - 1;
                if rounds_left == 0 { ALONE } else { Mode::Competing { rounds_left } }
            }
        };
        self.note_rate(round);
        log::trace!(
            "{now:.2?}: {round:.2?} leaves a window of {:.0}, {:.0?}",
            self.window,
            self.mode
        );
    }

    /// After a cut, a CUBIC flow that has lost a packet too needs until the plateau to take its room
    /// back. But random loss keeps such a flow small, so a transfer then need not wait for it.
    fn leaves_room_for_rival(&self, now: Time, round: &Round) -> bool {
        let until = self.cubic.plateau_at.min(self.cubic.started_at + LONGEST_WAIT_FOR_RIVAL);
        now < until && (!round.has_random_loss || round.has_spare())
    }

    /// Loss ends slow start only if our own sending may have caused it.
    fn has_overflowed(&self, round: &Round) -> bool {
        round.congestion_loss.is_some() && (round.has_queue || self.is_used(round))
    }

    fn end_slow_start(&mut self, now: Time, round: &Round) {
        let window = if let Some(lost) = round.congestion_loss {
            round.drained() * (1.0 - lost)
        } else {
            // A burst or jitter can show a queue with little in flight, so the best rate counts too.
            let base = round.mean_rtt.saturating_sub(round.queue);
            round.drained().max(self.best_rate * base.as_secs_f64() * DRAIN_TO)
        };
        self.settle(now, round.sparing_data(window).min(self.window), round);
    }

    fn note_rate(&mut self, round: &Round) {
        if round.congestion_loss.is_none() {
            self.best_rate = self.best_rate.max(round.in_flight / round.mean_rtt.as_secs_f64());
        }
    }

    /// A window that was hardly used has not shown that it may grow (RFC 7661).
    fn is_used(&self, round: &Round) -> bool {
        // On a short path one ack ends a whole round, and nothing has left in the next one yet.
        round.most_in_flight.max(round.in_flight) * 2.0 > self.window
    }

    /// Goes on from a window that is known to fit the path.
    fn settle(&mut self, now: Time, window: f64, round: &Round) {
        self.window = window.max(LEAST_WINDOW);
        self.cubic = Cubic::new(now, self.window, self.window, round.packet);
        self.mode = ALONE;
    }

    fn shrink(&mut self, now: Time, lost: f64, round: &Round) {
        let cut = round.sparing_data(self.window * (1.0 - lost) * BETA).min(self.window * BETA);
        self.window = cut.max(LEAST_WINDOW);
        let plateau = self.window / BETA;
        self.cubic = Cubic::new(now, self.window, plateau, round.step());
        self.best_rate *= BETA;
    }

    fn grow(&mut self, now: Time, round: &Round, rounds_with_no_queue: u32) {
        if !self.is_used(round) {
            return;
        }
        let mut target = self.cubic.next(now + round.mean_rtt, round.step());
        if self.is_competing() {
            let held = HELD_RATE * self.best_rate * round.shortest_rtt.as_secs_f64();
            if held > target {
                target = held.min(self.window * MOST_GROWTH);
                self.cubic = Cubic::new(now, target, target, round.packet);
            }
        } else if rounds_with_no_queue > CALM_ROUNDS {
            let growth = 1.0 + FAST_GROWTH * f64::from(rounds_with_no_queue - CALM_ROUNDS);
            target = (self.window * growth.min(MOST_GROWTH) + round.reno_step()).max(target);
            self.cubic = Cubic::new(now, target, target, round.packet);
        }
        self.window = target.clamp(self.window, self.window * MOST_GROWTH);
    }
}
