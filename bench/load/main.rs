//! Holds thousands of games on a real `t3 serve` over loopback, and measures what a move costs.
//! It reads `/proc`, so it needs Linux, and `ulimit -n` above 10,100.
//!
//! Usage: `load PATH_TO_T3 [MOVES]`

mod server;
mod tcp;
mod udp;

use std::collections::VecDeque;
use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::{Events, Poll, Registry, Token};
use server::Server;
use t3::Time;

/// So many games have a move under way at once. The others are held open, and take their turn.
const WINDOW: usize = 16;
const MOST_MEGABYTES: f64 = 100.0;
const MOST_GROWTH: f64 = 2.0;
const STALLED_AFTER: Duration = Duration::from_secs(20);

/// The clients of many games.
trait Crowd {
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

struct Driver<'a> {
    crowd: &'a mut dyn Crowd,
    poll: Poll,
    events: Events,
    started: Instant,
    ready: VecDeque<usize>,
    moved_at: Vec<Option<Time>>,
    latencies: Vec<Duration>,
    last_progress: Time,
}

impl Driver<'_> {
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
        if self.started.elapsed() > self.last_progress + STALLED_AFTER {
            return Err(io::Error::other("the server has stopped answering"));
        }
        self.crowd.handle_timeouts(self.started.elapsed())
    }

    /// Does `act` `count` times, with at most `WINDOW` games waiting for the server.
    fn pipeline(
        &mut self,
        count: usize,
        act: impl Fn(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        for _ in 0..count {
            while self.moved_at.len() - self.ready.len() >= WINDOW {
                self.step()?;
            }
            act(self)?;
        }
        while self.ready.len() < self.moved_at.len() {
            self.step()?;
        }
        Ok(())
    }
}

/// Prints one row, and returns the server's microseconds for a move and its megabytes.
fn measure(
    t3: &str,
    listener: &str,
    crowd: &mut dyn Crowd,
    games: usize,
    moves: usize,
) -> Result<(f64, f64), Box<dyn Error>> {
    let server = Server::start(t3, listener)?;
    let mut driver = Driver {
        crowd,
        poll: Poll::new()?,
        events: Events::with_capacity(1024),
        started: Instant::now(),
        ready: VecDeque::new(),
        moved_at: Vec::new(),
        latencies: Vec::new(),
        last_progress: Time::ZERO,
    };
    driver.pipeline(games, |driver| {
        driver.moved_at.push(None);
        driver.crowd.open_game(driver.started.elapsed(), server.address, driver.poll.registry())
    })?;
    let (began, cpu_before) = (Instant::now(), server.cpu_time()?);
    driver.pipeline(moves, |driver| {
        let (game, now) = (
            driver.ready.pop_front().expect("more games than the window"),
            driver.started.elapsed(),
        );
        driver.moved_at[game] = Some(now);
        driver.crowd.make_move(now, game)
    })?;
    let rate = moves as f64 / began.elapsed().as_secs_f64();
    let cost = (server.cpu_time()? - cpu_before).as_secs_f64() * 1e6 / moves as f64;
    let (megabytes, results) = (server.peak_megabytes()?, driver.crowd.results());
    let finished = results.len();
    server.check_results(results)?;
    driver.latencies.sort();
    let p99 = driver.latencies[moves * 99 / 100].as_secs_f64() * 1000.0;
    println!(
        "| `--{listener}` | {games} | {finished} | {rate:.0} | {p99:.1} | {cost:.1} | {megabytes:.0} |"
    );
    Ok((cost, megabytes))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let t3 = arguments.next().ok_or("usage: load PATH_TO_T3 [MOVES]")?;
    let moves = arguments.next().map_or(Ok(300_000), |text| text.parse())?;
    println!(
        "| listener | games at once | results checked | moves a second | p99 ms | CPU µs a move | peak MB |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let udp = |games| measure(&t3, "peers", &mut udp::Callers::default(), games, moves);
    let tcp = |games| measure(&t3, "tttp", &mut tcp::Pairs::default(), games, moves);
    let pairs = [(udp(100)?, udp(10_000)?), (tcp(100)?, tcp(5_000)?)];
    if pairs.iter().any(|(few, many)| many.0 > few.0 * MOST_GROWTH) {
        return Err(
            format!("a move costs over {MOST_GROWTH} times as much among many games").into()
        );
    }
    if pairs.iter().map(|(_, many)| many.1).sum::<f64>() > MOST_MEGABYTES {
        return Err(format!("the two loads together need over {MOST_MEGABYTES} MB").into());
    }
    Ok(())
}
