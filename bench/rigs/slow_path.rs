//! Passes IP packets between two tun devices, which `slow_path.py` gives it as stdin and stdout.
//!
//! Each direction has a bottleneck, then random loss, and then a delay.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

const USAGE: &str = "usage: slow_path DELAY_S BITS_A_SECOND QUEUE_S LOSS drop-tail|policer|codel";
/// The devices do not block, and are looked at this often.
const STEP: Duration = Duration::from_micros(100);
/// CoDel's target and interval, in seconds (RFC 8289).
const CODEL: [f64; 2] = [0.005, 0.1];

#[derive(Clone, Copy, PartialEq)]
enum Discipline {
    DropTail,
    /// A token bucket as deep as the queue would be. It delays nothing.
    Policer,
    Codel,
}

#[derive(Clone, Copy)]
struct Settings {
    delay: f64,
    /// 0 is for no bottleneck.
    rate: f64,
    queue: f64,
    loss: f64,
    discipline: Discipline,
}

#[derive(Default)]
struct Direction {
    under_way: VecDeque<(f64, Vec<u8>)>,
    busy_until: f64,
    /// When CoDel will drop a packet if the queue stays long, and its count of drops.
    codel_drop_at: Option<f64>,
    codel_drops: f64,
    random: u64,
}

impl Direction {
    fn send(&mut self, now: f64, packet: &[u8], path: Settings) {
        let starts_at = self.busy_until.max(now);
        let waited = starts_at - now;
        if waited > path.queue
            || (path.discipline == Discipline::Codel && self.codel_drops(starts_at, waited))
        {
            return;
        }
        let sending = if path.rate > 0.0 { packet.len() as f64 * 8.0 / path.rate } else { 0.0 };
        self.busy_until = starts_at + sending;
        if self.fraction() >= path.loss {
            let leaves_at =
                if path.discipline == Discipline::Policer { now } else { self.busy_until };
            self.under_way.push_back((leaves_at + path.delay, packet.to_vec()));
        }
    }

    fn codel_drops(&mut self, now: f64, waited: f64) -> bool {
        let [target, interval] = CODEL;
        if waited < target {
            if self.codel_drop_at.take().is_some() {
                self.codel_drops /= 2.0;
            }
            return false;
        }
        if now < *self.codel_drop_at.get_or_insert(now + interval) {
            return false;
        }
        self.codel_drops += 1.0;
        self.codel_drop_at = Some(now + interval / self.codel_drops.sqrt());
        true
    }

    /// From 0 to 1, by a linear congruential generator.
    fn fraction(&mut self) -> f64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 11) as f64 / (1u64 << 53) as f64
    }
}

fn settings() -> Option<Settings> {
    let mut arguments = std::env::args().skip(1);
    let [delay, rate, queue, loss] = [(); 4].map(|()| arguments.next()?.parse().ok());
    let discipline = match arguments.next()?.as_str() {
        "drop-tail" => Discipline::DropTail,
        "policer" => Discipline::Policer,
        "codel" => Discipline::Codel,
        _ => return None,
    };
    Some(Settings { delay: delay?, rate: rate?, queue: queue?, loss: loss?, discipline })
}

fn main() -> io::Result<()> {
    let path = settings().ok_or_else(|| io::Error::other(USAGE))?;
    let devices =
        [io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?];
    let devices = devices.map(File::from);
    let seed = u64::from(std::process::id());
    let mut directions = [seed, !seed].map(|random| Direction { random, ..Direction::default() });
    let mut packet = [0; 2048];
    let started = Instant::now();
    loop {
        for (side, direction) in directions.iter_mut().enumerate() {
            let now = started.elapsed().as_secs_f64();
            for _ in 0..256 {
                let Ok(length) = (&devices[side]).read(&mut packet) else { break };
                direction.send(now, &packet[..length], path);
            }
            while direction.under_way.front().is_some_and(|(due, _)| *due <= now) {
                let (_, packet) = direction.under_way.pop_front().unwrap_or_default();
                // That fails until the device is up.
                (&devices[1 - side]).write(&packet).ok();
            }
        }
        std::thread::sleep(STEP);
    }
}
