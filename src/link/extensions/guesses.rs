//! Limits the guesses at a secret. Each key exchange lets the other side test one.
//!
//! A right secret cannot be told from a wrong one before the exchange. So on a port with many
//! callers, those who guess must not use up the exchanges of those who know.

use std::collections::HashMap;
use std::time::Duration;

use crate::Time;
use crate::util::host::Host;
use crate::util::limits::Bucket;

/// One link, or one host, gets a burst of guesses and then one in each interval.
const BURST: u32 = 8;
const INTERVAL: Duration = Duration::from_secs(1);
/// All the hosts of a port together get so many times that, so that many hosts buy few guesses.
const HOSTS: u32 = 16;
/// A caller may overdraw by one guess for each interval that it has waited, up to so many.
const MOST_OVERDRAFT: u32 = 60;
/// How long a failed exchange is held against its host.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub(super) struct Guesses {
    total: Bucket,
    /// `None` for a single link. The limit on the total bounds its size.
    hosts: Option<HashMap<Host, Record>>,
    tidying: Bucket,
}

/// A host that has begun exchanges which have not succeeded.
#[derive(Debug, Default)]
struct Record {
    allowance: Bucket,
    failures: u32,
    last_guess_at: Time,
}

impl Guesses {
    pub fn of_many_hosts() -> Self {
        Self { hosts: Some(HashMap::new()), ..Self::default() }
    }

    /// Returns true if a caller that has `waited` so long may begin an exchange.
    pub fn take(&mut self, now: Time, host: Host, waited: Duration) -> bool {
        let Some(hosts) = &mut self.hosts else { return self.total.take(now, BURST, INTERVAL) };
        if self.tidying.take_one(now, REMEMBERED_FOR / 10) {
            hosts.retain(|_, record| now < record.last_guess_at + REMEMBERED_FOR);
        }
        // The overdraft serves the longest waiter first, and so before a flood of new callers.
        let overdraft = (waited.div_duration_f64(INTERVAL) as u32).min(MOST_OVERDRAFT);
        let record = hosts.get(&host);
        let mut allowance = record.map(|record| record.allowance).unwrap_or_default();
        // Half of the total is kept for hosts with no failure on record.
        let total_burst = BURST * HOSTS * if record.is_some() { 1 } else { 2 };
        if !allowance.take(now, BURST + overdraft, INTERVAL)
            || !self.total.take(now, total_burst + overdraft, INTERVAL / HOSTS)
        {
            return false;
        }
        let record = hosts.entry(host).or_default();
        *record = Record { allowance, failures: record.failures + 1, last_guess_at: now };
        true
    }

    /// An exchange that succeeded was no guess.
    pub fn refund(&mut self, host: Host) {
        let Some(hosts) = &mut self.hosts else { return self.total.refund(INTERVAL) };
        self.total.refund(INTERVAL / HOSTS);
        match hosts.get_mut(&host) {
            Some(record) if record.failures > 1 => {
                record.failures -= 1;
                record.allowance.refund(INTERVAL);
            }
            _ => drop(hosts.remove(&host)),
        }
    }
}
