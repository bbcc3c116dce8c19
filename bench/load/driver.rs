//! Keeps a steady number of games waiting for the server, and times each wait.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Registry, Token};
use t3::Time;

/// So many games have a move under way at once. The others are held open, and take their turn.
const WINDOW: usize = 16;
const STALLED_AFTER: Duration = Duration::from_secs(20);

/// Where the clients are. On Linux all of 127/8 is loopback.
#[derive(Clone, Copy)]
pub enum Addresses {
    One,
    OneForEachGame,
}

impl Addresses {
    pub fn of_game(self, game: usize) -> IpAddr {
        let offset = if matches!(self, Self::One) { 0 } else { game as u32 };
        Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 1).to_bits() + offset).into()
    }
}

/// Does a bad client's next deed. It is called about once a millisecond.
pub type Mischief = Box<dyn FnMut() -> io::Result<()>>;

/// The clients of many games.
pub trait Crowd {
    fn open_game(&mut self, now: Time, server: SocketAddr, registry: &Registry) -> io::Result<()>;
    fn make_move(&mut self, now: Time, game: usize) -> io::Result<()>;
    /// Returns the game if that has brought it to where a move can be made.
    fn on_readable(&mut self, now: Time, token: Token) -> io::Result<Option<usize>>;
    /// Each finished game's moves and winner, as the clients saw them.
    fn results(&mut self) -> Vec<String>;

    fn handle_timeouts(&mut self, _now: Time) -> io::Result<()> {
        Ok(())
    }
}

pub struct Driver {
    pub crowd: Box<dyn Crowd>,
    pub neighbour: Option<Mischief>,
    next_mischief_at: Time,
    server: SocketAddr,
    poll: Poll,
    events: Events,
    started: Instant,
    ready: VecDeque<usize>,
    moved_at: Vec<Option<Time>>,
    latencies: Vec<Duration>,
    last_progress: Time,
}

impl Driver {
    pub fn new(crowd: Box<dyn Crowd>, server: SocketAddr) -> io::Result<Self> {
        Ok(Self {
            crowd,
            neighbour: None,
            next_mischief_at: Time::ZERO,
            server,
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            started: Instant::now(),
            ready: VecDeque::new(),
            moved_at: Vec::new(),
            latencies: Vec::new(),
            last_progress: Time::ZERO,
        })
    }

    pub fn open_game(&mut self) -> io::Result<()> {
        let now = self.started.elapsed();
        self.moved_at.push(Some(now));
        self.crowd.open_game(now, self.server, self.poll.registry())
    }

    pub fn make_move(&mut self) -> io::Result<()> {
        let game = self.ready.pop_front().expect("more games than the window");
        let now = self.started.elapsed();
        self.moved_at[game] = Some(now);
        self.crowd.make_move(now, game)
    }

    fn step(&mut self) -> io::Result<()> {
        self.poll.poll(&mut self.events, Some(Duration::from_millis(1)))?;
        for event in &self.events {
            let now = self.started.elapsed();
            if let Some(game) = self.crowd.on_readable(now, event.token())? {
                self.latencies.extend(self.moved_at[game].take().map(|at| now - at));
                self.ready.push_back(game);
                self.last_progress = now;
            }
        }
        if let Some(mischief) = &mut self.neighbour
            && self.started.elapsed() >= self.next_mischief_at
        {
            self.next_mischief_at = self.started.elapsed() + Duration::from_millis(1);
            mischief()?;
        }
        if self.started.elapsed() > self.last_progress + STALLED_AFTER {
            return Err(io::Error::other("the server has stopped answering"));
        }
        self.crowd.handle_timeouts(self.started.elapsed())
    }

    /// Does `act` `count` times, with at most `WINDOW` games waiting for the server. Returns the
    /// 99th percentile of their waits, in milliseconds.
    pub fn pipeline(
        &mut self,
        count: usize,
        act: impl Fn(&mut Self, usize) -> io::Result<()>,
    ) -> io::Result<f64> {
        self.last_progress = self.started.elapsed();
        for number in 0..count {
            while self.moved_at.len() - self.ready.len() >= WINDOW {
                self.step()?;
            }
            act(self, number)?;
        }
        while self.ready.len() < self.moved_at.len() {
            self.step()?;
        }
        let mut latencies = std::mem::take(&mut self.latencies);
        latencies.sort();
        Ok(latencies[latencies.len() * 99 / 100].as_secs_f64() * 1000.0)
    }
}
