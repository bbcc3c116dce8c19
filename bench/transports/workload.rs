//! A game is: connect, then nine alternating two-byte moves, each sent 500 ms after the last arrived.

use std::time::Duration;

use t3::Time;

use crate::contestants::{Contestant, Endpoint};
use crate::networks::{HEADER_BYTES, Lane, Network};

/// A draw, for the contestant that checks the rules.
const MOVES: [&str; 9] = ["B2", "A1", "A3", "C1", "B1", "B3", "A2", "C2", "C3"];
const THINKING: Duration = Duration::from_millis(500);
const GIVE_UP_AFTER: Duration = Duration::from_secs(120);

/// Times are in milliseconds, and counts are for one game in both directions.
pub struct Cell {
    pub finished: f64,
    pub mean: f64,
    pub p99: f64,
    pub connect_p99: f64,
    pub datagrams: f64,
    pub bytes: f64,
}

#[derive(Default)]
struct Samples {
    deliveries: Vec<Duration>,
    connects: Vec<Duration>,
    datagrams: usize,
    bytes: usize,
}

/// Side 1 starts `head_start` before side 0. Tells whether the game was finished.
fn play(
    contestant: &Contestant,
    network: &Network,
    seed: u64,
    head_start: Duration,
    samples: &mut Samples,
) -> bool {
    let mut lanes = [0, 1].map(|direction| Lane::new(network, seed, direction));
    let mut ends: [Option<Box<dyn Endpoint>>; 2] =
        [None, Some((contestant.make)(1, seed, Time::ZERO))];
    let (mut now, mut delivered) = (Time::ZERO, 0);
    let (mut connected, mut move_due, mut sent_at) = (false, None, Time::ZERO);
    while now <= head_start + GIVE_UP_AFTER {
        if now >= head_start {
            ends[0].get_or_insert_with(|| (contestant.make)(0, seed, now));
        }
        for (side, end) in ends.iter_mut().enumerate() {
            let arrivals =
                Vec::from_iter(std::iter::from_fn(|| lanes[1 - side].path.poll_arrival(now)));
            let Some(end) = end else { continue };
            end.advance(now, arrivals.into_iter().map(|(_, bytes)| bytes).collect());
            while let Some(message) = end.poll_message() {
                assert_eq!(
                    message,
                    MOVES[delivered].as_bytes(),
                    "{} garbled a move",
                    contestant.name
                );
                samples.deliveries.push(now - sent_at);
                delivered += 1;
                move_due = (delivered < MOVES.len()).then_some(now + THINKING);
                if delivered == MOVES.len() {
                    end.close(now);
                }
            }
            if side == delivered % 2 && move_due.take_if(|due| now >= *due).is_some() {
                end.send(now, MOVES[delivered].as_bytes());
                sent_at = now;
                if delivered + 1 == MOVES.len() {
                    end.close(now);
                }
            }
            for datagram in end.transmit(now) {
                samples.datagrams += 1;
                samples.bytes += datagram.len() + HEADER_BYTES;
                lanes[side].send(now, datagram);
            }
        }
        if !connected && ends.iter().all(|end| end.as_ref().is_some_and(|end| end.is_connected())) {
            (connected, move_due) = (true, Some(now + THINKING));
            samples.connects.push(now - head_start);
        }
        if delivered == MOVES.len() && ends.iter().flatten().all(|end| end.is_done()) {
            break;
        }
        let timers = Vec::from_iter(ends.iter_mut().flatten().map(|end| end.poll_timeout()));
        let arrivals = lanes.iter().map(|lane| lane.path.poll_timeout());
        let own = [move_due, ends[0].is_none().then_some(head_start)];
        let Some(next) = timers.into_iter().chain(arrivals).chain(own).flatten().min() else {
            break;
        };
        now = next.max(now + Duration::from_nanos(1));
    }
    delivered == MOVES.len()
}

fn p99(times: &mut [Duration]) -> f64 {
    times.sort();
    times.get(times.len() * 99 / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

pub fn measure(
    contestant: &Contestant,
    network: &Network,
    games: u64,
    head_start: Duration,
) -> Cell {
    let mut samples = Samples::default();
    // The later start must not keep step with the earlier side's timers.
    let head_start = |seed| head_start.mul_f64(1.0 + seed as f64 / games as f64);
    let finished = (0..games)
        .filter(|&seed| play(contestant, network, seed, head_start(seed), &mut samples))
        .count();
    let total: Duration = samples.deliveries.iter().sum();
    Cell {
        finished: finished as f64 / games as f64,
        mean: total.as_secs_f64() * 1000.0 / samples.deliveries.len() as f64,
        p99: p99(&mut samples.deliveries),
        connect_p99: p99(&mut samples.connects),
        datagrams: samples.datagrams as f64 / games as f64,
        bytes: samples.bytes as f64 / games as f64,
    }
}
