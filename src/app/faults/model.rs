//! A seeded model of one direction of a bad network. The fault flags, the relay, the simulator
//! and the benchmark all use it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Time;

/// A datagram counts as at least this long against the capacity.
const LEAST_COST: usize = 1024;
/// A reordered datagram is held back by between one and two times this.
const REORDER_HOLD: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Faults {
    pub loss: f64,
    pub duplicate: f64,
    pub reorder: f64,
    pub corrupt: f64,
    pub delay: Duration,
    /// The delay varies evenly by this much either way.
    pub jitter: Duration,
    pub outage: Option<Outage>,
}

/// The means of exponentially distributed spells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Outage {
    pub down: Duration,
    pub up: Duration,
}

impl Faults {
    pub fn any(&self) -> bool {
        *self != Self::default()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Lost,
    LostInOutage,
    QueueFull,
    Passed { delay: Duration, duplicated: bool, reordered: bool, corrupted: bool },
}

impl Fate {
    pub const UNTOUCHED: Self = Self::Passed {
        delay: Duration::ZERO,
        duplicated: false,
        reordered: false,
        corrupted: false,
    };

    pub fn is_lost(self) -> bool {
        !matches!(self, Self::Passed { .. })
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Lost => write!(formatter, "lost"),
            Self::LostInOutage => write!(formatter, "lost in an outage"),
            Self::QueueFull => write!(formatter, "lost to a full queue"),
            Self::Passed { delay, duplicated, reordered, corrupted } => {
                write!(formatter, "passed")?;
                if !delay.is_zero() {
                    write!(formatter, " after {delay:.1?}")?;
                }
                [(duplicated, "duplicated"), (reordered, "reordered"), (corrupted, "corrupted")]
                    .into_iter()
                    .filter(|&(happened, _)| happened)
                    .try_for_each(|(_, what)| write!(formatter, ", {what}"))
            }
        }
    }
}

/// Datagrams on their way, each with a label of the caller's, such as its destination.
#[derive(Debug, Clone)]
pub struct Path<Label> {
    pub faults: Faults,
    /// How many bytes may be on their way.
    pub capacity: usize,
    draws: Draws,
    spells: OutageSpells,
    /// By arrival time, then by order of sending.
    queue: BTreeMap<(Time, u64), (Label, Vec<u8>)>,
    queued_bytes: usize,
    serial: u64,
    loses_next: bool,
}

impl<Label: Clone> Path<Label> {
    /// Paths with one seed share their outages; each `direction` decides the rest for itself.
    pub fn new(faults: Faults, seed: u64, direction: u8) -> Self {
        Self {
            faults,
            capacity: 4 << 20,
            draws: Draws::new(seed, 1 + u64::from(direction)),
            spells: OutageSpells { draws: Draws::new(seed, 0), down: true, until: Time::ZERO },
            queue: BTreeMap::new(),
            queued_bytes: 0,
            serial: 0,
            loses_next: false,
        }
    }

    /// The next datagram is lost, whatever its luck. That of the others stays as it was.
    pub fn lose_next(&mut self) {
        self.loses_next = true;
    }

    pub fn send(&mut self, now: Time, label: Label, mut bytes: Vec<u8>) -> Fate {
        // Always the same number of draws, so that one fault's rate never shifts another's luck.
        let [lose, duplicate, reorder, corrupt, jitter, hold, place] =
            [(); 7].map(|()| self.draws.fraction());
        if std::mem::take(&mut self.loses_next) {
            return Fate::Lost;
        }
        let faults = self.faults;
        if faults.outage.is_some_and(|outage| self.spells.is_down(now, outage)) {
            return Fate::LostInOutage;
        }
        if lose < faults.loss {
            return Fate::Lost;
        }
        if self.queue.len() * LEAST_COST >= self.capacity || self.queued_bytes >= self.capacity {
            return Fate::QueueFull;
        }
        let corrupted = corrupt < faults.corrupt && !bytes.is_empty();
        if corrupted {
            let bit = (place * (bytes.len() * 8) as f64) as usize;
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
        let (duplicated, reordered) = (duplicate < faults.duplicate, reorder < faults.reorder);
        let mut delay =
            (faults.delay + faults.jitter.mul_f64(2.0 * jitter)).saturating_sub(faults.jitter);
        if reordered {
            delay += REORDER_HOLD.mul_f64(1.0 + hold);
        }
        if duplicated {
            self.enqueue(now + delay, label.clone(), bytes.clone());
        }
        self.enqueue(now + delay, label, bytes);
        Fate::Passed { delay, duplicated, reordered, corrupted }
    }

    fn enqueue(&mut self, arrival: Time, label: Label, bytes: Vec<u8>) {
        self.serial += 1;
        self.queued_bytes += bytes.len();
        self.queue.insert((arrival, self.serial), (label, bytes));
    }

    pub fn poll_arrival(&mut self, now: Time) -> Option<(Label, Vec<u8>)> {
        let (label, bytes) = self.queue.first_entry().filter(|next| next.key().0 <= now)?.remove();
        self.queued_bytes -= bytes.len();
        Some((label, bytes))
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.queue.first_key_value().map(|(&(arrival, _), _)| arrival)
    }
}

#[derive(Debug, Clone)]
struct OutageSpells {
    draws: Draws,
    down: bool,
    until: Time,
}

impl OutageSpells {
    fn is_down(&mut self, now: Time, outage: Outage) -> bool {
        // Spells have no memory, so after a long sleep there is no need to replay them all.
        self.until = self.until.max(now.saturating_sub((outage.down + outage.up) * 1000));
        while self.until <= now {
            self.down = !self.down;
            let mean = if self.down { outage.down } else { outage.up };
            self.until += mean.mul_f64(self.draws.exponential()).max(Duration::from_nanos(1));
        }
        self.down
    }
}

/// A named generator and exact arithmetic only, so that a seed means the same everywhere.
#[derive(Debug, Clone)]
struct Draws(ChaCha8Rng);

impl Draws {
    fn new(seed: u64, stream: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(stream);
        Self(rng)
    }

    /// From 0 up to, but never, 1.
    fn fraction(&mut self) -> f64 {
        f64::from(self.0.next_u32()) / (1u64 << 32) as f64
    }

    /// Von Neumann's method, with mean 1. It needs no logarithm, which platforms round differently.
    fn exponential(&mut self) -> f64 {
        let mut whole = 0.0;
        loop {
            let start = self.fraction();
            let (mut lowest, mut run_is_odd) = (start, true);
            while let Some(lower) = Some(self.fraction()).filter(|&next| next < lowest) {
                lowest = lower;
                run_is_odd = !run_is_odd;
            }
            if run_is_odd {
                return whole + start;
            }
            whole += 1.0;
        }
    }
}
