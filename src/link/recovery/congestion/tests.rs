//! The controller alone, one round trip at a time, on a bottleneck whose queue has an end.

use super::super::rounds::SHORT_QUEUE;
use super::*;

const BASE: Duration = Duration::from_millis(50);

struct Bottleneck {
    now: Time,
    controller: Controller,
    /// What the path holds with no queue, and what its queue holds.
    pipe: f64,
    queue: f64,
    /// The window of a rival that is plain CUBIC.
    rival: Option<(f64, Cubic)>,
}

impl Bottleneck {
    /// The queue's size is in round trips.
    fn new(queue: f64) -> Self {
        let pipe = 100.0 * PACKET;
        let controller = Controller::new();
        Self { now: Time::ZERO, controller, pipe, queue: pipe * queue, rival: None }
    }

    fn add_rival(&mut self) {
        self.rival = Some((self.pipe / 2.0, Cubic::new(self.now, self.pipe / 2.0, 0.0, PACKET)));
    }

    /// Returns our mean share of the bottleneck's rate, and the mean queue in round trips.
    fn run(&mut self, seconds: u64) -> (f64, f64) {
        let (end, mut share, mut queue) = (self.now + Duration::from_secs(seconds), 0.0, 0.0);
        while self.now < end {
            let ours = self.controller.window().max(2.0 * PACKET);
            let total = ours + self.rival.as_ref().map_or(0.0, |rival| rival.0);
            let queue_share = (total - self.pipe).clamp(0.0, self.queue) / self.pipe;
            let mean_rtt = BASE.mul_f64(1.0 + queue_share);
            let lost = 1.0 - (self.pipe + self.queue) / total;
            let round = Round {
                mean_rtt,
                shortest_rtt: mean_rtt,
                queue: mean_rtt - BASE,
                queue_share,
                has_queue: queue_share > SHORT_QUEUE,
                congestion_loss: (lost > 0.0).then_some(lost),
                ..Round::example(ours)
            };
            self.now += mean_rtt;
            if self.controller.is_in_slow_start() {
                self.controller.on_slow_start_ack(self.now, ours, &round);
            } else {
                self.controller.on_round(self.now, &round);
            }
            if let Some((window, cubic)) = &mut self.rival {
                if lost > 0.0 {
                    *cubic = Cubic::new(self.now, *window * BETA, *window, PACKET);
                }
                *window = cubic.next(self.now, PACKET);
            }
            let weight = mean_rtt.as_secs_f64() / seconds as f64;
            share += weight * ours / total.max(self.pipe);
            queue += weight * queue_share;
        }
        (share, queue)
    }
}

#[test]
fn alone_it_fills_the_path_and_keeps_any_queue_short() {
    for depth in [0.2, 1.0, 10.0] {
        let (share, queue) = Bottleneck::new(depth).run(60);
        assert!(share > 0.9 && queue < LONG_QUEUE, "{depth}: {share}, {queue}");
    }
}

#[test]
fn beside_cubic_it_gets_a_fair_share_and_drains_the_queue_once_that_has_left() {
    for depth in [0.2, 0.5, 1.0, 4.0, 10.0] {
        let mut path = Bottleneck::new(depth);
        path.run(3);
        path.add_rival();
        let (share, _) = path.run(120);
        assert!((0.3..0.7).contains(&share), "{depth}: {share}");
        path.rival = None;
        path.run(40);
        let (share, queue) = path.run(10);
        assert!(share > 0.9 && queue < LONG_QUEUE, "{depth}: {share}, {queue}");
    }
}

#[test]
fn it_follows_a_path_that_slows_down_and_speeds_up() {
    let mut path = Bottleneck::new(10.0);
    for factor in [1.0, 0.1, 20.0] {
        path.pipe *= factor;
        path.run(2);
        let (share, queue) = path.run(3);
        assert!(share > 0.9 && queue < LONG_QUEUE, "{factor}: {share}, {queue}");
    }
}

/// A path so short that one ack covers all that is `in_flight`.
fn single_ack(in_flight: f64, congestion_loss: Option<f64>) -> Round {
    let round = Round::example(in_flight);
    Round { most_in_flight: 0.0, most_data_in_flight: 0.0, congestion_loss, ..round }
}

#[test]
fn with_one_ack_in_each_round_it_doubles_and_still_stops_at_an_overflow() {
    let mut controller = Controller::new();
    for _ in 0..5 {
        let window = controller.window();
        controller.on_slow_start_ack(BASE, window, &single_ack(window, None));
    }
    assert_eq!(controller.window(), 32.0 * FIRST_WINDOW);
    controller.on_round(BASE, &single_ack(20.0 * FIRST_WINDOW, Some(0.96)));
    assert!(controller.window() < FIRST_WINDOW && !controller.is_in_slow_start());
}
