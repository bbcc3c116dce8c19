//! The simulated networks.

use std::time::Duration;

use t3::Time;
use t3::app::faults::{Faults, Outage, Path};

/// IPv4 and UDP.
pub const HEADER_BYTES: usize = 28;
/// A rate that varies takes each of these shares of its mean in turn, from a seeded start.
const RATE_SHARES: [f64; 16] =
    [1.0, 1.4, 2.0, 1.6, 1.2, 0.7, 0.3, 0.05, 0.6, 1.5, 1.9, 0.4, 1.3, 1.1, 0.15, 0.8];
const RATE_SPELL: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
struct Bottleneck {
    bits_a_second: f64,
    /// The drop-tail queue, as the time that it takes to drain at the mean rate.
    queue: Duration,
    varies: bool,
}

#[derive(Clone)]
pub struct Network {
    parts: Vec<String>,
    pub faults: Faults,
    loss_begins: Time,
    is_loss_one_way: bool,
    bottleneck: Option<Bottleneck>,
}

fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// 25 ms each way, with no loss and no limit.
pub fn clean() -> Network {
    let faults = Faults { delay: milliseconds(25), jitter: milliseconds(2), ..Faults::default() };
    let (loss_begins, bottleneck) = (Time::ZERO, None);
    Network { parts: Vec::new(), faults, loss_begins, is_loss_one_way: false, bottleneck }
}

impl Network {
    pub fn name(&self) -> String {
        if self.parts.is_empty() { "clean".into() } else { self.parts.join(", ") }
    }

    fn named(mut self, part: String) -> Self {
        self.parts.push(part);
        self
    }

    pub fn loss(mut self, percent: u8) -> Self {
        self.faults.loss = f64::from(percent) / 100.0;
        self.named(format!("{percent}% loss"))
    }

    pub fn after(mut self, seconds: u64) -> Self {
        self.loss_begins = Time::from_secs(seconds);
        self.named(format!("after {seconds} s"))
    }

    pub fn one_way(mut self) -> Self {
        self.is_loss_one_way = true;
        self.named("one way".into())
    }

    /// Down for a mean of `down` ms, and up for four times as long.
    pub fn bursts(mut self, down: u64) -> Self {
        self.faults.outage = Some(Outage { down: milliseconds(down), up: milliseconds(down * 4) });
        self.named(format!("{down} ms bursts"))
    }

    pub fn delay(mut self, one_way: u64) -> Self {
        self.faults.delay = milliseconds(one_way);
        self.faults.jitter = self.faults.delay * 2 / 25;
        self.named(format!("{one_way} ms"))
    }

    /// With a queue of 50 ms.
    pub fn rate(mut self, kilobits: u32) -> Self {
        let bits_a_second = f64::from(kilobits) * 1000.0;
        self.bottleneck =
            Some(Bottleneck { bits_a_second, queue: milliseconds(50), varies: false });
        self.named(match kilobits {
            ..1000 => format!("{kilobits} kbit/s"),
            _ => format!("{} Mbit/s", kilobits / 1000),
        })
    }

    pub fn queue(mut self, depth: u64) -> Self {
        self.bottleneck.iter_mut().for_each(|bottleneck| bottleneck.queue = milliseconds(depth));
        self.named(format!("{depth} ms queue"))
    }

    pub fn varying(mut self) -> Self {
        self.bottleneck.iter_mut().for_each(|bottleneck| bottleneck.varies = true);
        self.named("varying".into())
    }
}

/// One direction: a drop-tail queue at the bottleneck, if there is one, and then the faults.
pub struct Lane {
    /// Each datagram is labelled with its flow.
    pub path: Path<usize>,
    loss: f64,
    loss_begins: Time,
    bottleneck: Option<Bottleneck>,
    first_spell: usize,
    busy_until: Time,
    /// The time that datagrams have waited in the queue, and how many they are.
    pub queued: (Duration, u32),
}

impl Lane {
    pub fn new(network: &Network, seed: u64, direction: u8) -> Self {
        Self {
            path: Path::new(network.faults, seed, direction),
            loss: if network.is_loss_one_way && direction == 1 { 0.0 } else { network.faults.loss },
            loss_begins: network.loss_begins,
            bottleneck: network.bottleneck,
            first_spell: seed as usize % RATE_SHARES.len(),
            busy_until: Time::ZERO,
            queued: (Duration::ZERO, 0),
        }
    }

    pub fn send(&mut self, now: Time, flow: usize, bytes: Vec<u8>) {
        let mut leaves_at = now;
        if let Some(Bottleneck { bits_a_second, queue, varies }) = self.bottleneck {
            let starts_at = now.max(self.busy_until);
            if starts_at > now + queue {
                return;
            }
            let spell = self.first_spell + starts_at.div_duration_f64(RATE_SPELL) as usize;
            let share = if varies { RATE_SHARES[spell % RATE_SHARES.len()] } else { 1.0 };
            let bits = ((bytes.len() + HEADER_BYTES) * 8) as f64;
            leaves_at = starts_at + Duration::from_secs_f64(bits / (bits_a_second * share));
            self.busy_until = leaves_at;
            self.queued = (self.queued.0 + (starts_at - now), self.queued.1 + 1);
        }
        self.path.faults.loss = if now >= self.loss_begins { self.loss } else { 0.0 };
        self.path.send(leaves_at, flow, bytes);
    }
}
