//! The decisions of `t3 relay`: which callers it serves, and the fate of each datagram.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use super::{Fate, Faults, Path};
use crate::util::shares::Shares;
use crate::util::timers::Timers;
use crate::{Time, earliest};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToTarget,
    ToCaller,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::ToTarget, Self::ToCaller];

    pub fn name(self) -> &'static str {
        ["to-target", "to-caller"][self as usize]
    }
}

#[derive(Debug, Clone)]
pub struct ProxyConfig {
    pub faults: Faults,
    pub seed: u64,
    /// The faults act on this direction alone.
    pub only: Option<Direction>,
    pub idle: Duration,
    pub max_callers: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    pub received: u64,
    pub lost: u64,
    pub duplicated: u64,
    pub reordered: u64,
    pub corrupted: u64,
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { received, lost, duplicated, reordered, corrupted } = self;
        let share = 100.0 * *lost as f64 / (*received).max(1) as f64;
        write!(formatter, "{received} received, {lost} lost ({share:.1}%), ")?;
        write!(formatter, "{duplicated} duplicated, {reordered} reordered, {corrupted} corrupted")
    }
}

#[derive(Debug)]
pub struct Proxy {
    pub tallies: [Tally; 2],
    /// Labelled with the caller.
    paths: [Path<SocketAddr>; 2],
    expiries: Timers<SocketAddr>,
    /// Ranked by the second in which each was last active.
    callers: Shares<SocketAddr, u64>,
    /// A caller must outlive the datagrams that are still delayed.
    lifetime: Duration,
}

impl Proxy {
    pub fn new(config: &ProxyConfig) -> Self {
        let path = |direction| {
            let is_spared = config.only.is_some_and(|only| only != direction);
            let faults = if is_spared { Faults::default() } else { config.faults };
            Path::new(faults, config.seed, direction as u8)
        };
        Self {
            tallies: Default::default(),
            paths: Direction::BOTH.map(path),
            expiries: Timers::default(),
            callers: Shares::default(),
            lifetime: config.idle + config.faults.delay + config.faults.jitter,
        }
    }

    pub fn lose_next(&mut self, way: Direction) {
        self.paths[way as usize].lose_next();
    }

    pub fn handle_datagram(
        &mut self,
        now: Time,
        way: Direction,
        caller: SocketAddr,
        bytes: &[u8],
    ) -> Fate {
        self.expiries.set(caller, Some(now + self.lifetime));
        self.callers.set(caller.ip(), caller, Some(now.as_secs()));
        let fate = self.paths[way as usize].send(now, caller, bytes.into());
        log::info!("{caller} {}, {} bytes: {fate}", way.name(), bytes.len());
        let tally = &mut self.tallies[way as usize];
        tally.received += 1;
        if let Fate::Passed { duplicated, reordered, corrupted, .. } = fate {
            tally.duplicated += u64::from(duplicated);
            tally.reordered += u64::from(reordered);
            tally.corrupted += u64::from(corrupted);
        } else {
            tally.lost += 1;
        }
        fate
    }

    pub fn poll_arrival(&mut self, now: Time, way: Direction) -> Option<(SocketAddr, Vec<u8>)> {
        self.paths[way as usize].poll_arrival(now)
    }

    pub fn poll_expired(&mut self, now: Time) -> Option<SocketAddr> {
        self.expiries.pop_due(now).inspect(|&caller| self.callers.set(caller.ip(), caller, None))
    }

    /// For a full relay. Forgets and returns a caller whose address has more than its share.
    pub fn make_room_for(&mut self, newcomer: SocketAddr) -> Option<SocketAddr> {
        let (_, caller) = self.callers.gives_way_to(newcomer.ip())?;
        self.callers.set(caller.ip(), caller, None);
        self.expiries.set(caller, None);
        Some(caller)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest(self.paths.iter().map(Path::poll_timeout).chain([self.expiries.next()]))
    }
}
