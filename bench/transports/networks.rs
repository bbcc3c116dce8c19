//! The simulated networks.

use std::time::Duration;

use t3::Time;
use t3::app::faults::{Faults, Outage};

#[derive(Clone, Copy, PartialEq)]
pub enum Rate {
    Steady,
    /// From a twentieth of its mean to twice that, changing every 300 ms.
    Varying,
    /// It wanders, and every few seconds it stops for a second or more. The queue keeps filling.
    Mobile,
    /// Steady, but for one stop of 1.7 s. The queue keeps filling.
    Interrupted,
}

#[derive(Clone, Copy)]
pub struct Bottleneck {
    pub bits_a_second: f64,
    /// The drop-tail queue, as the time that it takes to drain at the mean rate.
    pub queue: Duration,
    pub rate: Rate,
    pub discipline: Discipline,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Discipline {
    DropTail,
    Policer,
    Codel,
}

#[derive(Clone)]
pub struct Network {
    parts: Vec<String>,
    pub faults: Faults,
    pub loss_begins: Time,
    pub is_loss_one_way: bool,
    /// Jitter may let a datagram overtake another. Most real paths keep the order.
    pub reorders: bool,
    pub bottleneck: Option<Bottleneck>,
}

fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// 25 ms each way, with no loss and no limit.
pub fn clean() -> Network {
    let faults = Faults { delay: milliseconds(25), jitter: milliseconds(2), ..Faults::default() };
    let (loss_begins, bottleneck) = (Time::ZERO, None);
    Network {
        parts: Vec::new(),
        faults,
        loss_begins,
        is_loss_one_way: false,
        reorders: false,
        bottleneck,
    }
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
        self.bottleneck = Some(Bottleneck {
            bits_a_second,
            queue: milliseconds(50),
            rate: Rate::Steady,
            discipline: Discipline::DropTail,
        });
        self.named(match kilobits {
            ..1000 => format!("{kilobits} kbit/s"),
            _ => format!("{} Mbit/s", f64::from(kilobits) / 1000.0),
        })
    }

    pub fn queue(mut self, depth: u64) -> Self {
        self.bottleneck.iter_mut().for_each(|bottleneck| bottleneck.queue = milliseconds(depth));
        self.named(format!("{depth} ms queue"))
    }

    pub fn varying(self) -> Self {
        self.with_rate(Rate::Varying).named("varying".into())
    }

    /// With a queue of 3 s.
    pub fn mobile(mut self) -> Self {
        self.bottleneck.iter_mut().for_each(|bottleneck| bottleneck.queue = milliseconds(3000));
        self.with_rate(Rate::Mobile).named("mobile".into())
    }

    fn with_rate(mut self, rate: Rate) -> Self {
        self.bottleneck.iter_mut().for_each(|bottleneck| bottleneck.rate = rate);
        self
    }

    /// With a queue of 3 s.
    pub fn interrupted(mut self) -> Self {
        self.bottleneck.iter_mut().for_each(|bottleneck| bottleneck.queue = milliseconds(3000));
        self.with_rate(Rate::Interrupted).named("one outage".into())
    }

    /// The queue becomes a token bucket of the same depth, which delays nothing.
    pub fn policer(mut self) -> Self {
        self.bottleneck.iter_mut().for_each(|it| it.discipline = Discipline::Policer);
        self.named("policer".into())
    }

    /// With a queue of 1 s behind it.
    pub fn codel(mut self) -> Self {
        if let Some(bottleneck) = &mut self.bottleneck {
            bottleneck.discipline = Discipline::Codel;
            bottleneck.queue = milliseconds(1000);
        }
        self.named("CoDel".into())
    }

    pub fn jitter(mut self, either_way: u64) -> Self {
        self.faults.jitter = milliseconds(either_way);
        self.named(format!("{either_way} ms jitter"))
    }

    pub fn reordering(mut self) -> Self {
        self.reorders = true;
        self.named("reordering".into())
    }
}
