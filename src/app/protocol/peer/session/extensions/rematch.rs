//! The wait after the last game, in which the players may agree on one more.

use std::time::Duration;

use super::{PeerSession, Phase};
use crate::Time;
use crate::app::protocol::peer::message::Message;
use crate::app::protocol::peer::{Features, advice};
use crate::app::session::OfferState::{Accepted, Declined, Made};
use crate::app::session::{GameEvent, OfferKind::Rematch, PlayerState};

/// After the last game, and again after an offer, so that there is time to answer it.
const WAIT: Duration = Duration::from_secs(20);
/// Keys are pressed far more often than the peer needs to hear of it.
const RENEWAL_GAP: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum WantedBy {
    Nobody,
    Us,
    Them,
    Both,
}

#[derive(Debug, Clone)]
pub struct RematchWait {
    pub until: Time,
    wanted_by: WantedBy,
}

impl RematchWait {
    pub fn new(now: Time, player: &mut PlayerState) -> Self {
        let mut wait = Self { until: now, wanted_by: WantedBy::Nobody };
        wait.renew(now, player);
        wait
    }

    fn renew(&mut self, now: Time, player: &mut PlayerState) {
        self.until = now + WAIT;
        player.events.push_back(GameEvent::RematchOpen { until: self.until });
    }

    /// Starts the wait again. Returns false if it had only just started, and is left as it is.
    pub fn prolong(&mut self, now: Time, player: &mut PlayerState) -> bool {
        let is_due = self.until + RENEWAL_GAP <= now + WAIT;
        if is_due {
            self.renew(now, player);
        }
        is_due
    }

    pub fn is_agreed(&self) -> bool {
        self.wanted_by == WantedBy::Both
    }

    pub fn want(&mut self, now: Time, player: &mut PlayerState) -> Result<Message, String> {
        let is_new = self.add_wish(now, WantedBy::Us, player);
        is_new.then_some(Message::Rematch).ok_or(advice::ASKED_ALREADY.into())
    }

    /// Returns our answer, if the player `accepts` every offer.
    pub fn on_offer(
        &mut self,
        now: Time,
        accepts: bool,
        player: &mut PlayerState,
    ) -> Option<Message> {
        (self.add_wish(now, WantedBy::Them, player) && accepts)
            .then(|| self.want(now, player).ok())?
    }

    /// Tells whether the wish is new.
    fn add_wish(&mut self, now: Time, by: WantedBy, player: &mut PlayerState) -> bool {
        if self.wanted_by == by || self.is_agreed() {
            return false;
        } else if self.wanted_by == WantedBy::Nobody {
            self.wanted_by = by;
            player.report_offer(by == WantedBy::Us, Rematch, Made);
            self.renew(now, player);
        } else {
            self.wanted_by = WantedBy::Both;
            player.report_offer(by == WantedBy::Us, Rematch, Accepted);
        }
        true
    }

    /// Whoever goes declines the other side's offer.
    pub fn end(&self, we_leave: bool, player: &mut PlayerState) {
        if self.wanted_by == if we_leave { WantedBy::Them } else { WantedBy::Us } {
            player.report_offer(we_leave, Rematch, Declined);
        }
    }
}

impl PeerSession {
    /// Begins the wait, if the series was played out and both players stay for a rematch.
    pub fn open_rematch(&mut self) -> Option<RematchWait> {
        let both = self.greeting.features().filter(|_| self.player.series.is_over())?;
        if both == Features::NONE && self.settings.features.has(Features::REMATCH) {
            self.player.note(format!("{}.", advice::not_available("A rematch")));
        }
        both.has(Features::REMATCH).then(|| RematchWait::new(self.now, &mut self.player))
    }

    /// Unless `we_leave`, the time is up or the peer has gone.
    pub fn stop_waiting_for_rematch(&mut self, we_leave: bool) {
        if let Phase::Rematch(wait) = &self.phase {
            wait.end(we_leave, &mut self.player);
            self.phase = self.phase_after_a_result();
        }
    }
}
