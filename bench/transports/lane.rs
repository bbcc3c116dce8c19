//! One direction of a network: a drop-tail queue at the bottleneck, and then the faults.

use std::collections::VecDeque;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::Time;
use t3::app::faults::{Faults, Path};

use crate::networks::{Bottleneck, Discipline, Network, Rate};

/// IPv4 and UDP.
pub const HEADER_BYTES: usize = 28;
/// A rate holds for this long.
const SPELL: Duration = Duration::from_millis(100);
const VARYING: [f64; 16] =
    [1.0, 1.4, 2.0, 1.6, 1.2, 0.7, 0.3, 0.05, 0.6, 1.5, 1.9, 0.4, 1.3, 1.1, 0.15, 0.8];

/// The share of the mean rate in each spell. The list repeats, and both directions have the same.
fn shares(rate: Rate, seed: u64) -> Vec<f64> {
    let mut shares = Vec::new();
    match rate {
        Rate::Steady => shares.push(1.0),
        Rate::Varying => {
            shares.extend(VARYING.into_iter().flat_map(|share| [share; 3]));
            shares.rotate_left(seed as usize % VARYING.len() * 3);
        }
        Rate::Interrupted => {
            shares = vec![1.0; 2000];
            shares[30 + seed as usize % 10..][..17].fill(0.0);
        }
        Rate::Mobile => {
            let (mut rng, mut share) = (ChaCha8Rng::seed_from_u64(seed), 1.0_f64);
            for _ in 0..20 {
                for _ in 0..rng.random_range(30..120) {
                    share = (share.powf(0.9) * rng.random_range(0.7..1.4)).clamp(0.1, 3.0);
                    shares.push(share);
                }
                shares.extend(vec![0.0; rng.random_range(10..30)]);
                share = 0.2;
            }
        }
    }
    shares
}

pub struct Lane {
    /// Each datagram is labelled with its flow.
    pub path: Path<usize>,
    network: Network,
    shares: Vec<f64>,
    jitter: ChaCha8Rng,
    last_arrival: Time,
    /// When each datagram in the queue will have left it, and its bits.
    queue: VecDeque<(Time, f64)>,
    bits: f64,
    codel: Codel,
    /// The time that datagrams have waited in the queue, and how many they are.
    pub queued: (Duration, u32),
}

impl Lane {
    pub fn new(network: &Network, seed: u64, direction: u8) -> Self {
        let mut network = network.clone();
        if network.is_loss_one_way && direction == 1 {
            network.faults.loss = 0.0;
        }
        let mut path = Path::new(network.faults, seed, direction);
        path.capacity = 256 << 20;
        Self {
            path,
            codel: Codel::default(),
            shares: shares(network.bottleneck.map_or(Rate::Steady, |it| it.rate), seed),
            network,
            jitter: ChaCha8Rng::seed_from_u64(!(seed * 2 + u64::from(direction))),
            last_arrival: Time::ZERO,
            queue: VecDeque::new(),
            bits: 0.0,
            queued: (Duration::ZERO, 0),
        }
    }

    pub fn send(&mut self, now: Time, flow: usize, bytes: Vec<u8>) {
        let bits = ((bytes.len() + HEADER_BYTES) * 8) as f64;
        let leaves_at = self.network.bottleneck.map_or(Some(now), |it| self.pass(now, it, bits));
        let Some(leaves_at) = leaves_at else { return };
        let faults = self.network.faults;
        let mut arrival = leaves_at + faults.delay - faults.jitter
            + faults.jitter.mul_f64(self.jitter.random_range(0.0..2.0));
        if !self.network.reorders {
            arrival = arrival.max(self.last_arrival);
        }
        let loss = if now >= self.network.loss_begins { faults.loss } else { 0.0 };
        self.path.faults =
            Faults { loss, delay: arrival - leaves_at, jitter: Duration::ZERO, ..faults };
        if !self.path.send(leaves_at, flow, bytes).is_lost() {
            self.last_arrival = arrival;
        }
    }

    /// When a datagram will have passed the bottleneck, unless its queue is full.
    fn pass(&mut self, now: Time, bottleneck: Bottleneck, bits: f64) -> Option<Time> {
        while let Some(&(_, gone)) = self.queue.front().filter(|first| first.0 <= now) {
            self.queue.pop_front();
            self.bits -= gone;
        }
        if self.bits > bottleneck.queue.as_secs_f64() * bottleneck.bits_a_second {
            return None;
        }
        let mut time = self.queue.back().map_or(now, |last| last.0);
        if bottleneck.discipline == Discipline::Codel && self.codel.drops(time, time - now) {
            return None;
        }
        let is_policer = bottleneck.discipline == Discipline::Policer;
        self.queued.0 += if is_policer { Duration::ZERO } else { time - now };
        self.queued.1 += 1;
        let mut left = bits;
        loop {
            let spell = (time.as_nanos() / SPELL.as_nanos()) as u32;
            let rate = bottleneck.bits_a_second * self.shares[spell as usize % self.shares.len()];
            let room = rate * (SPELL * (spell + 1) - time).as_secs_f64();
            if left <= room {
                time += Duration::from_secs_f64(left / rate);
                break;
            }
            left -= room;
            time = SPELL * (spell + 1);
        }
        self.queue.push_back((time, bits));
        self.bits += bits;
        Some(if is_policer { now } else { time })
    }
}

/// Drops a packet now and then while the queue stays long, as in RFC 8289.
#[derive(Default)]
struct Codel {
    drop_at: Option<Time>,
    drops: f64,
}

impl Codel {
    const TARGET: Duration = Duration::from_millis(5);
    const INTERVAL: Duration = Duration::from_millis(100);

    fn drops(&mut self, now: Time, waited: Duration) -> bool {
        if waited < Self::TARGET {
            if self.drop_at.take().is_some() {
                self.drops /= 2.0;
            }
            return false;
        }
        if now < *self.drop_at.get_or_insert(now + Self::INTERVAL) {
            return false;
        }
        self.drops += 1.0;
        self.drop_at = Some(now + Self::INTERVAL.div_f64(self.drops.sqrt()));
        true
    }
}
