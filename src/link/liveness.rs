//! Is the peer still there? Only an answer says so, because one direction alone may be blocked.
//!
//! An **answer** is an ack that covers something new, or the echo of a packet that left since we
//! began to wait.

use std::time::Duration;

use super::output::Output;
use super::recovery::with_backoff;
use super::{Event, Link, Silence};
use crate::{Time, earliest};

const KEEPALIVE: Duration = Duration::from_secs(2);
/// However many callers want the peer's place, it is not pinged more often than this.
const URGENT_KEEPALIVE: Duration = Duration::from_millis(250);
const SILENT_AFTER: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(super) struct Liveness {
    timeout: Option<Duration>,
    /// The pause between an answer and the next ping.
    keepalive: Duration,
    is_ping_urgent: bool,
    rtt: Duration,
    /// The time and the number of the first ack-eliciting packet since the last answer. Deadlines
    /// run from here, so a machine that wakes from sleep pings before it gives up.
    first_unanswered: Option<(Time, u64)>,
    pub last_answer_at: Time,
    pub last_received_at: Time,
    last_sent_at: Time,
    pub silence: Option<Silence>,
}

impl Liveness {
    pub fn new(now: Time, timeout: Option<Duration>, first: bool, rtt: Duration) -> Self {
        // Each side pings often enough for its own timeout, so the two need not agree on one.
        let keepalive = timeout.map_or(KEEPALIVE, |timeout| KEEPALIVE.min(timeout / 3));
        Self {
            timeout,
            // A ping echoes the last ack, and so is an answer too. If one side always pings a
            // little sooner, the other never has to.
            keepalive: if first { keepalive * 7 / 8 } else { keepalive },
            is_ping_urgent: false,
            rtt,
            first_unanswered: None,
            last_answer_at: now,
            last_received_at: now,
            last_sent_at: now,
            silence: None,
        }
    }

    pub fn set_rtt(&mut self, rtt: Duration) {
        self.rtt = rtt;
    }

    /// How long the peer may be quiet before that means anything.
    pub fn silent_after(&self) -> Duration {
        SILENT_AFTER.max(self.rtt * 5 / 2)
    }

    pub fn on_sent(&mut self, now: Time, number: u64, is_ack_eliciting: bool) {
        self.last_sent_at = now;
        if is_ack_eliciting {
            self.first_unanswered.get_or_insert((now, number));
        }
    }

    /// An echo of a packet from before we began to wait proves nothing about the present.
    pub fn is_answered_by(&self, echoed: u64) -> bool {
        self.first_unanswered.is_none_or(|(_, number)| echoed >= number)
    }

    pub fn on_answer(&mut self, now: Time, output: &mut Output) {
        self.last_answer_at = now;
        self.first_unanswered = None;
        self.is_ping_urgent = false;
        if self.silence.take().is_some() {
            output.event(Event::Restored);
        }
    }

    fn waiting_since(&self) -> Option<Time> {
        self.first_unanswered.map(|(since, _)| since)
    }

    pub fn unanswered_for(&self, now: Time) -> Duration {
        self.waiting_since().map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }

    /// The first time from `wanted` on at which the backoff lets a datagram leave.
    pub fn with_backoff(&self, wanted: Time) -> Time {
        self.waiting_since().map_or(wanted, |since| with_backoff(wanted, since, self.last_sent_at))
    }

    pub fn ping_soon(&mut self) {
        self.is_ping_urgent = true;
    }

    pub fn keepalive_at(&self) -> Time {
        let longest = if self.is_ping_urgent { URGENT_KEEPALIVE } else { Duration::MAX };
        self.last_answer_at + self.keepalive.min(longest)
    }

    fn silent_at(&self) -> Option<Time> {
        if self.silence.is_some() {
            return None;
        }
        Some(self.waiting_since()? + self.silent_after())
    }

    fn times_out_at(&self) -> Option<Time> {
        let start = self.last_answer_at.max(self.waiting_since()?.saturating_sub(self.keepalive));
        start.checked_add(self.timeout?)
    }

    pub fn has_timed_out(&self, now: Time) -> bool {
        self.times_out_at().is_some_and(|deadline| now >= deadline)
    }

    /// Reports a silence once, when it has lasted long enough.
    pub fn handle_timeout(&mut self, now: Time, output: &mut Output) {
        if self.silent_at().is_none_or(|deadline| now < deadline) {
            return;
        }
        let is_still_heard = self.last_received_at + self.silent_after() / 2 > now;
        let silence =
            if is_still_heard { Silence::PeerCannotHearUs } else { Silence::NothingArrives };
        log::trace!("the peer is silent: {silence:?}");
        self.silence = Some(silence);
        output.event(Event::Silent(silence));
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.silent_at(), self.times_out_at()])
    }
}

impl Link {
    /// Changes how much silence ends the present connection.
    pub(super) fn set_timeout(&mut self, timeout: Option<Duration>) {
        if let Some(connection) = self.state.connection_mut() {
            connection.liveness.timeout = timeout;
        }
    }
}
