//! Spreads a window's packets over the round trip, so that they do not hit a queue all at once.

use std::time::Duration;

use crate::Time;

/// Timers are coarse, so a packet may catch up on at least this much lost time.
const LEAST_SLACK: Duration = Duration::from_millis(1);
/// Enough for a program that looks at its link only once a frame.
const MOST_SLACK: Duration = Duration::from_millis(35);

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Pacer {
    ready_at: Time,
    /// A packet is waiting for `ready_at`, and for nothing else.
    pub is_holding: bool,
    /// How late we were last woken for such a packet.
    lateness: Duration,
}

impl Pacer {
    pub fn ready_at(&self) -> Time {
        self.ready_at
    }

    /// A packet leaves that takes `gap` at the present rate. After a pause, a `burst` may leave.
    pub fn on_sent(&mut self, now: Time, gap: Duration, burst: Duration) {
        if std::mem::take(&mut self.is_holding) {
            self.lateness = now.saturating_sub(self.ready_at);
        }
        let slack = self.lateness.clamp(LEAST_SLACK, MOST_SLACK).max(burst);
        self.ready_at = self.ready_at.max(now.saturating_sub(slack)) + gap;
    }
}
