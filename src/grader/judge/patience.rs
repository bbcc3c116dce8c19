//! How long to wait for the program. A busy machine must never make a correct program fail, so time
//! in which the program was kept from running does not count.

use std::time::Duration;

use crate::Time;

/// A program that polls never rests, so it has settled after this long with nothing to show.
const SETTLE_TIME: Duration = Duration::from_millis(30);
/// A program that is known to rest is given this long to come to rest again.
const TIME_TO_REST: Duration = Duration::from_millis(500);
/// Where the system cannot tell what a program is doing, only a longer silence shows it.
const BLIND_SETTLE_TIME: Duration = Duration::from_millis(100);
/// Enough for the last datagram of a program that has ended, or is blocked, to reach us.
const AFTER_THE_END: Duration = Duration::from_millis(100);
const WHILE_BLOCKED: Duration = Duration::from_millis(500);
/// A longer gap between two samples means that the checker itself was held up.
const MAX_SAMPLE_GAP: Duration = Duration::from_millis(100);
/// However busy the machine is, a wait ends after this many timeouts.
const MAX_STRETCH: u32 = 20;

/// What the program's threads are doing. The most active one counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Ended,
    /// In a read of the terminal or of a socket, which only input will end.
    Blocked,
    /// In some other wait, such as `select`.
    Idle,
    /// In `sleep`, so it has more to do.
    Sleeping,
    /// Running, or ready to.
    Busy,
    #[default]
    Unknown,
}

/// The program's state at one moment.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sample {
    pub now: Time,
    pub activity: Activity,
    /// The processor time that it has used.
    pub cpu: Duration,
    /// Typed bytes that it has not read.
    pub unread: usize,
    /// `None` if the system cannot tell, or nobody asked.
    pub is_listening: Option<bool>,
    /// A UDP port that the program has chosen, whichever it is. `None` if nobody asked.
    pub open_port: Option<u16>,
}

/// Measures one step's wait.
#[derive(Debug, Default)]
pub struct Patience {
    latest: Sample,
    began: Time,
    /// The time that the program has had for this step.
    spent: Duration,
    /// The part of `spent` since the program last did anything that we could see.
    silent: Duration,
    /// How long it has been in its current activity, with no news.
    unchanged: Duration,
    /// Samples in a row in which it waited for input.
    samples_at_rest: u32,
    is_known_to_rest: bool,
}

impl Patience {
    pub fn begin_step(&mut self) {
        self.began = self.latest.now;
        self.spent = Duration::ZERO;
        self.on_news();
    }

    pub fn on_sample(&mut self, sample: Sample) {
        let elapsed = sample.now.saturating_sub(self.latest.now).min(MAX_SAMPLE_GAP);
        let counted = if [self.latest.activity, sample.activity].contains(&Activity::Busy) {
            sample.cpu.saturating_sub(self.latest.cpu)
        } else {
            elapsed
        };
        self.spent += counted;
        self.silent += counted;
        let is_unchanged = sample.activity == self.latest.activity;
        self.unchanged = if is_unchanged { self.unchanged + elapsed } else { Duration::ZERO };
        let is_at_rest = sample.activity <= Activity::Idle;
        self.samples_at_rest = if is_at_rest { self.samples_at_rest + 1 } else { 0 };
        self.is_known_to_rest |= self.samples_at_rest >= 2;
        self.latest = sample;
    }

    /// The program printed or sent something.
    pub fn on_news(&mut self) {
        self.silent = Duration::ZERO;
        self.unchanged = Duration::ZERO;
        self.samples_at_rest = 0;
    }

    pub fn elapsed(&self) -> Duration {
        self.latest.now.saturating_sub(self.began)
    }

    pub fn spent(&self) -> Duration {
        self.spent
    }

    pub fn silent(&self) -> Duration {
        self.silent
    }

    pub fn has_settled(&mut self) -> bool {
        let enough = match self.latest.activity {
            Activity::Unknown => BLIND_SETTLE_TIME,
            _ if self.is_known_to_rest => TIME_TO_REST,
            _ => SETTLE_TIME,
        };
        let is_restless = self.silent >= enough || self.spent >= TIME_TO_REST;
        self.is_known_to_rest &= !is_restless;
        // One sample could fall just as one thread hands work to another.
        self.samples_at_rest >= 2 || is_restless
    }

    pub fn is_over(&self, timeout: Duration, program_has_timers: bool) -> bool {
        let unchanged = self.unchanged;
        match self.latest.activity {
            Activity::Ended => unchanged >= AFTER_THE_END,
            Activity::Blocked if !program_has_timers && unchanged >= WHILE_BLOCKED => true,
            _ => self.spent >= timeout || self.elapsed() >= timeout * MAX_STRETCH,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tenths of a second for which a program is waited for, with a timeout of 2 s.
    fn tenths_waited(activity: Activity, cpu_share: f64, has_timers: bool) -> Option<u32> {
        let mut patience = Patience::default();
        (0..1000).find(|&tenths| {
            let now = Duration::from_millis(100) * tenths;
            let cpu = now.mul_f64(cpu_share);
            patience.on_sample(Sample { now, activity, cpu, ..Sample::default() });
            patience.is_over(Duration::from_secs(2), has_timers)
        })
    }

    #[test]
    fn only_the_time_that_the_program_could_use_counts() {
        assert_eq!(tenths_waited(Activity::Sleeping, 0.0, false), Some(20));
        assert_eq!(tenths_waited(Activity::Busy, 1.0, false), Some(20));
        assert_eq!(tenths_waited(Activity::Busy, 0.25, false), Some(80));
        assert_eq!(tenths_waited(Activity::Busy, 0.0, false), Some(400));
    }

    #[test]
    fn a_blocked_program_is_given_up_early_unless_it_may_have_a_timer() {
        assert_eq!(tenths_waited(Activity::Blocked, 0.0, false), Some(5));
        assert_eq!(tenths_waited(Activity::Blocked, 0.0, true), Some(20));
    }
}
