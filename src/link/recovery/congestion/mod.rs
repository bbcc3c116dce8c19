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

use cubic::{BETA, Cubic};

use crate::Time;

pub(super) const PACKET: f64 = 1200.0;
/// Twice TCP's (RFC 6928). A stream of 8 kB at 60 Hz then hardly waits for it to grow.
const FIRST_WINDOW: f64 = 20.0 * PACKET;
/// A move and a few copies.
const LEAST_WINDOW: f64 = 256.0;
/// Queues, as shares of the base round trip. A short one is real: YeAH has an eighth, but that
/// misses a full queue of a fifth on a path with some jitter.
pub(super) const SHORT_QUEUE: f64 = 0.1;
const NO_QUEUE: f64 = 0.0625;
const LONG_QUEUE: f64 = 0.4;
/// Copies and repairs give way at half of that.
const SPARE_QUEUE: f64 = 0.2;
/// The doubling stops sooner too, since it goes on for a round trip before we can see its effect.
const STARTING_QUEUE: f64 = 0.25;
/// With this much loss, a window that is large but hardly used is too large all the same.
const FLOOD: f64 = 0.5;
/// From the third round with no queue on, each round grows the window by this share more.
const FAST_GROWTH: f64 = 0.04;
const MOST_GROWTH: f64 = 1.5;
/// A drain leaves a little less than the path holds, so that the base round trip shows again.
const DRAIN_TO: f64 = 0.9;
/// The rounds of competing before the next try to drain. They double with each vain try.
const COMPETING_ROUNDS: [u32; 2] = [8, 64];
/// While a rival fills the queue, we hold on to this share of our best rate.
const HELD_RATE: f64 = 0.7;

/// What one round trip has shown. Sizes are in bytes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Round {
    /// It has ended. Otherwise this is the round so far.
    pub is_whole: bool,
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
}

impl Round {
    /// A flow that sends in bursts can fill a queue though the first packet of each meets none.
    fn has_no_queue(&self) -> bool {
        self.queue_share < NO_QUEUE && !self.has_queue
    }

    fn has_spare(&self) -> bool {
        self.most_in_flight > self.most_data_in_flight * 1.25
    }

    /// A cut takes from the copies and repairs first.
    fn sparing_data(&self, window: f64) -> f64 {
        if self.has_spare() { window.max(self.most_data_in_flight) } else { window }
    }

    /// The unit of growth. Copies and repairs are there to save time, so they near a queue slowly.
    fn step(&self) -> f64 {
        if self.has_spare() { self.packet / 8.0 } else { self.packet }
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
        cuts_left: u32,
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
    /// In bytes a second, since the last drain. Each loss takes its share off this too.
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
        if so_far.queue_share > STARTING_QUEUE || self.has_overflowed(so_far) {
            self.end_start(now, so_far);
        } else if self.is_used(so_far) {
            self.window += bytes;
        }
    }

    pub fn on_round(&mut self, now: Time, round: &Round) {
        self.mode = match (self.mode, round.congestion_loss) {
            // On a short path one ack ends a whole round, so `on_ack` never sees its loss.
            (Mode::SlowStart, _) if self.has_overflowed(round) => {
                self.end_start(now, round);
                ALONE
            }
            (Mode::SlowStart, _) => Mode::SlowStart,
            (Mode::Alone { .. }, Some(lost)) => {
                self.shrink(now, lost, round);
                ALONE
            }
            // The rest of the loss is the rival's doing, so this is CUBIC's cut and no more.
            (mode, Some(_)) => {
                self.shrink(now, 0.0, round);
                mode
            }
            (Mode::Alone { .. }, None) if round.has_spare() && round.queue_share > SPARE_QUEUE => {
                self.window =
                    round.sparing_data(round.drained()).min(self.window).max(LEAST_WINDOW);
                self.cubic = Cubic::new(now, self.window, self.window / DRAIN_TO, round.step());
                ALONE
            }
            (Mode::Alone { .. }, None) if round.queue_share > LONG_QUEUE => {
                // Further cuts allow for a path that is slowing down. A known rival needs fewer.
                let cuts_left = if self.competing_rounds == COMPETING_ROUNDS[0] { 2 } else { 1 };
                Mode::Draining { limit: round.drained().min(self.window), cuts_left }
            }
            (Mode::Alone { rounds_with_no_queue }, None) => {
                // A rival that has lost a packet too needs until the plateau to take its room back.
                let is_empty = round.has_no_queue() && now >= self.cubic.plateau_at;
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
            (Mode::Draining { limit, cuts_left: cuts_left @ 1.. }, None) => {
                Mode::Draining { limit: round.drained().min(limit), cuts_left: cuts_left - 1 }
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

    /// Loss that seems unusual ends the doubling only if our own sending may have caused it.
    fn has_overflowed(&self, round: &Round) -> bool {
        let is_flood = |lost| lost > FLOOD && round.in_flight > FIRST_WINDOW;
        round
            .congestion_loss
            .is_some_and(|lost| round.has_queue || self.is_used(round) || is_flood(lost))
    }

    fn end_start(&mut self, now: Time, round: &Round) {
        let kept = round.congestion_loss.map_or(1.0, |lost| BETA * (1.0 - lost));
        self.settle(now, round.sparing_data(round.drained() * kept).min(self.window), round);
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
        if let Mode::Competing { .. } = self.mode {
            let held = HELD_RATE * self.best_rate * round.shortest_rtt.as_secs_f64();
            if held > target {
                target = held.min(self.window * MOST_GROWTH);
                self.cubic = Cubic::new(now, target, target, round.packet);
            }
        } else if rounds_with_no_queue > 2 {
            let growth = 1.0 + FAST_GROWTH * f64::from(rounds_with_no_queue - 2);
            target = (self.window * growth.min(MOST_GROWTH) + round.packet).max(target);
            self.cubic = Cubic::new(now, target, target, round.packet);
        }
        self.window = target.clamp(self.window, self.window * MOST_GROWTH);
    }
}
