//! The wait for the other player: when to advise the user, and when to give up.

use std::time::Duration;

use super::partner::Partner;
use super::{MeetConfig, Origin};
use crate::link::Reason;
use crate::{Time, earliest};

const ADVISE_AFTER: Duration = Duration::from_secs(5);
/// The side that made the code is advised later: the code has yet to be passed on.
const ADVISE_AFTER_NEW_CODE: Duration = Duration::from_secs(10);
/// After a refusal the two links go on this long, so that both sides learn of it.
pub(super) const REFUSAL_LINGER: Duration = Duration::from_millis(1500);
/// Another pair may have our number. Anyone else in the room gets this long to connect.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GiveUp {
    /// `None` if nobody came in time.
    pub refusal: Option<Reason>,
    pub detail: String,
}

/// The timers that run while the link has no peer.
#[derive(Debug, Clone)]
pub(super) struct Waiting {
    advise_at: Option<Time>,
    times_out_at: Option<Time>,
    /// The side that made the code has it right, so no refusal makes it leave.
    may_be_refused: bool,
}

impl Waiting {
    pub fn new(now: Time, config: &MeetConfig) -> Self {
        let is_new = config.origin == Origin::Made;
        let patience = if is_new { ADVISE_AFTER_NEW_CODE } else { ADVISE_AFTER };
        Self {
            advise_at: Some(now + patience),
            times_out_at: config.timeout.and_then(|timeout| now.checked_add(timeout)),
            may_be_refused: !is_new,
        }
    }

    /// For the wait that goes on after a newcomer was turned away. The code has been shown to work.
    pub fn again(now: Time, config: &MeetConfig) -> Self {
        Self { advise_at: None, may_be_refused: false, ..Self::new(now, config) }
    }

    /// Returns true if this player's refusal makes us leave. Of two players with different words,
    /// only the later leaves.
    pub fn yields_to(&self, partner: &Partner) -> bool {
        let is_busy = matches!(partner.refusal, Some((Reason::Busy, _)));
        self.may_be_refused && (is_busy || partner.came_first())
    }

    /// When to leave because we were refused, and why we were.
    fn refused(&self, partners: &[Partner]) -> Option<(Time, Reason)> {
        let refusals = partners.iter().filter(|p| self.yields_to(p)).filter_map(|p| p.refusal);
        // A player who is waiting is likelier to be our friend than one who is busy.
        let (why, at) = refusals.min_by_key(|&(why, _)| why == Reason::Busy)?;
        let has_hope = partners.iter().any(|p| p.refusal.is_none() && p.found_at().is_some());
        Some((at + if has_hope { WAIT_FOR_OTHERS } else { REFUSAL_LINGER }, why))
    }

    /// Returns true once, when the user has waited long enough to need advice.
    pub fn is_advice_due(&mut self, now: Time) -> bool {
        self.advise_at.take_if(|&mut at| now >= at).is_some()
    }

    pub fn poll_refusal(&self, now: Time, partners: &[Partner]) -> Option<Reason> {
        self.refused(partners).filter(|&(at, _)| now >= at).map(|(_, why)| why)
    }

    pub fn has_timed_out(&self, now: Time) -> bool {
        self.times_out_at.is_some_and(|at| now >= at)
    }

    pub fn poll_timeout(&self, partners: &[Partner]) -> Option<Time> {
        earliest([self.advise_at, self.times_out_at, self.refused(partners).map(|(at, _)| at)])
    }
}
