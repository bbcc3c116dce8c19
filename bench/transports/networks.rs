//! The simulated links.

use std::time::Duration;

use t3::Time;
use t3::app::faults::{Faults, Outage, Path};

/// IPv4 and UDP.
pub const HEADER_BYTES: usize = 28;

#[derive(Clone)]
pub struct Network {
    pub name: String,
    pub faults: Faults,
    /// Bytes a second, and the bytes that may queue for them.
    bottleneck: Option<(u32, u32)>,
}

fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn lossy(percent: u8) -> Network {
    let (delay, jitter, loss) = (milliseconds(25), milliseconds(2), f64::from(percent) / 100.0);
    let name = if percent == 0 { "clean".into() } else { format!("{percent}% loss") };
    Network { name, faults: Faults { loss, delay, jitter, ..Faults::default() }, bottleneck: None }
}

pub fn all() -> Vec<Network> {
    let spells = |name: &str, down, up| {
        let mut network = Network { name: name.into(), ..lossy(0) };
        network.faults.outage = Some(Outage { down: milliseconds(down), up: milliseconds(up) });
        network
    };
    let distant = |delay, percent| {
        let mut network = lossy(percent);
        network.name = format!("{delay} ms, {}", network.name);
        (network.faults.delay, network.faults.jitter) =
            (milliseconds(delay), milliseconds(delay) * 2 / 25);
        network
    };
    let narrow = |percent| {
        let name = format!("64 kbit/s, {}", lossy(percent).name);
        Network { name, bottleneck: Some((8000, 1500)), ..lossy(percent) }
    };
    let mut all = Vec::from([0, 10, 30, 50].map(lossy));
    all.extend([spells("outages", 100, 400), spells("10 ms bursts", 10, 40)]);
    all.extend([distant(1, 0), distant(1, 30), distant(100, 0), distant(100, 30)]);
    all.extend([narrow(0), narrow(30)]);
    all
}

/// One direction: a drop-tail queue at the bottleneck, if there is one, and then the faults.
pub struct Lane {
    pub path: Path<()>,
    bottleneck: Option<(u32, u32)>,
    busy_until: Time,
}

impl Lane {
    pub fn new(network: &Network, seed: u64, direction: u8) -> Self {
        let path = Path::new(network.faults, seed, direction);
        Self { path, bottleneck: network.bottleneck, busy_until: Time::ZERO }
    }

    pub fn send(&mut self, now: Time, bytes: Vec<u8>) {
        let mut leaves_at = now;
        if let Some((rate, queue)) = self.bottleneck {
            let time_for = |bytes: u32| Duration::from_secs(1) * bytes / rate;
            leaves_at = now.max(self.busy_until) + time_for((bytes.len() + HEADER_BYTES) as u32);
            if leaves_at > now + time_for(queue) {
                return;
            }
            self.busy_until = leaves_at;
        }
        self.path.send(leaves_at, (), bytes);
    }
}
