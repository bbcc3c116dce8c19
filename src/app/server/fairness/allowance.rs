//! A limit on how often each address may do something: a burst, and then a steady rate.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use crate::Time;

/// Further addresses go uncounted until the next sweep.
const MAX_ADDRESSES: usize = 16_384;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub struct Allowance {
    burst: u32,
    interval: Duration,
    /// When each address will have its whole burst again.
    restored_at: HashMap<IpAddr, Time>,
    next_sweep_at: Time,
}

impl Allowance {
    /// One unit of the burst comes back in each `interval`.
    pub fn new(burst: u32, interval: Duration) -> Self {
        Self { burst, interval, restored_at: HashMap::new(), next_sweep_at: Time::ZERO }
    }

    /// How much of its burst the address has used.
    pub fn used(&self, now: Time, address: IpAddr) -> u32 {
        let owed = self.restored_at.get(&address).map_or(Time::ZERO, |at| at.saturating_sub(now));
        owed.as_nanos().div_ceil(self.interval.as_nanos()) as u32
    }

    /// Uses one unit, and tells whether there was one left.
    pub fn take(&mut self, now: Time, address: IpAddr) -> bool {
        if now >= self.next_sweep_at {
            self.next_sweep_at = now + SWEEP_INTERVAL;
            self.restored_at.retain(|_, at| *at > now);
        }
        if self.restored_at.len() >= MAX_ADDRESSES && !self.restored_at.contains_key(&address) {
            return true;
        }
        let restored_at = self.restored_at.entry(address).or_insert(now);
        let with_this_one = now.max(*restored_at) + self.interval;
        let is_allowed = with_this_one <= now + self.interval * self.burst;
        if is_allowed {
            *restored_at = with_this_one;
        }
        is_allowed
    }
}
