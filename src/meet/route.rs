//! One route to another player, and what our probes have shown about it.

use std::net::SocketAddr;
use std::time::Duration;

use rand::{Rng, RngExt};

use super::retry_gap;
use crate::Time;

/// An idle link pings after 2 s. A probe is needed only if the ping's ack is late.
const KEEPALIVE: Duration = Duration::from_millis(2250);
/// A route is in doubt when the answer to its probe is this much overdue.
const DOUBTED_AFTER: Duration = Duration::from_millis(250);
/// A route is dead when the answer to its probe is this much overdue.
const DEAD_AFTER: Duration = Duration::from_millis(2750);
/// A route that has never answered is probed rarely after this long.
const UNLIKELY_AFTER: Duration = Duration::from_secs(30);
const UNLIKELY_GAP: Duration = Duration::from_secs(10);
/// The time to an answer includes any outage, so no more than this counts as a round trip.
const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Via {
    Direct(SocketAddr),
    Server,
}

#[derive(Debug, Clone)]
pub(super) struct Route {
    pub via: Via,
    /// False for the mere source of a probe, which may be forged. Until it answers, such an
    /// address gets at most one datagram for each that it sends.
    pub is_vouched_for: bool,
    /// When the route was added, or last carried a probe to us.
    pub heard_at: Time,
    /// Set while a probe is wanted sooner than the keep-alive.
    retry_at: Option<Time>,
    in_flight: Option<SentChallenge>,
    answered_at: Option<Time>,
    round_trip: Duration,
}

#[derive(Debug, Clone, Copy)]
struct SentChallenge {
    challenge: u64,
    since: Time,
}

impl Route {
    pub fn new(now: Time, via: Via) -> Self {
        Self {
            via,
            is_vouched_for: false,
            heard_at: now,
            retry_at: None,
            in_flight: None,
            answered_at: None,
            round_trip: Duration::ZERO,
        }
    }

    fn keepalive_at(&self) -> Option<Time> {
        Some(self.answered_at? + KEEPALIVE + self.round_trip)
    }

    pub fn probe_at(&self) -> Time {
        self.retry_at.or(self.keepalive_at()).unwrap_or(Time::ZERO)
    }

    /// The challenge for a probe that is leaving now. It stays the same until it is echoed.
    pub fn challenge(&mut self, now: Time, rng: &mut impl Rng) -> u64 {
        let sent = self.in_flight.get_or_insert_with(|| SentChallenge {
            challenge: rng.random_range(1..=u64::MAX),
            since: now,
        });
        let unanswered_for = now.saturating_sub(sent.since);
        let is_unlikely = self.answered_at.is_none() && unanswered_for >= UNLIKELY_AFTER;
        let gap = if is_unlikely { UNLIKELY_GAP } else { retry_gap(unanswered_for) };
        self.retry_at = Some(now + gap);
        sent.challenge
    }

    /// Probes the route now, and restarts the backoff between its probes.
    pub fn hurry(&mut self, now: Time) {
        self.retry_at = Some(now);
        if let Some(sent) = &mut self.in_flight {
            sent.since = now;
        }
    }

    /// Makes the route unproven again. For answers with no tag, which a stranger may have given.
    pub fn forget_answers(&mut self) {
        self.answered_at = None;
    }

    pub fn on_echo(&mut self, now: Time, echo: u64) {
        if let Some(sent) = self.in_flight.take_if(|sent| sent.challenge == echo) {
            self.round_trip = now.saturating_sub(sent.since).min(LONGEST_ROUND_TRIP);
            self.answered_at = Some(now);
            self.retry_at = None;
            self.is_vouched_for = true;
        }
    }

    /// Counts an ack that the link got by this route alone as the answer to a probe.
    pub fn on_link_answer(&mut self, at: Time, round_trip: Option<Duration>) {
        if self.answered_at.is_some_and(|earlier| earlier < at) {
            self.answered_at = Some(at);
            self.round_trip = round_trip.unwrap_or(self.round_trip).min(LONGEST_ROUND_TRIP);
        }
    }

    pub fn doubted_at(&self) -> Option<Time> {
        Some(self.keepalive_at()? + self.round_trip + DOUBTED_AFTER)
    }

    pub fn dead_at(&self) -> Option<Time> {
        Some(self.keepalive_at()? + self.round_trip + DEAD_AFTER)
    }

    /// Returns true if the route has answered, and no answer is overdue.
    pub fn is_sound(&self, now: Time) -> bool {
        self.doubted_at().is_some_and(|at| now < at)
    }

    /// Returns true if the route is sound or in doubt, and not yet dead.
    pub fn is_alive(&self, now: Time) -> bool {
        self.dead_at().is_some_and(|at| now < at)
    }
}
