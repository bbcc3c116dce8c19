//! The end of a series: by its last result, by a quit, or by the end of the link.
//!
//! A side that quits out of turn may cross the move that ends the game. So it goes on reading
//! until it has the turn or the link has ended, and any result that arrives by then stands.

use std::time::Duration;

use super::greeting::Stage;
use super::{PeerSession, Phase};
use crate::app::protocol::peer::advice;
use crate::app::protocol::peer::message::{MAX_BYTES, Message};
use crate::app::session::{Exit, reason};
use crate::link::{Ending, PATIENCE};
use crate::util::text::{escape, shorten};

/// With no result at stake, the user should not have to wait long for a goodbye.
const GOODBYE_PATIENCE: Duration = Duration::from_secs(2);
const MAX_QUIT_CHARS: usize = 200;

/// Why this side stops without a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Leaving {
    Quit,
    Adjourned,
    ResignationUnanswered,
}

impl PeerSession {
    /// The last game has its result, or has been abandoned.
    pub(super) fn end_series(&mut self) {
        self.clock.stop(self.now);
        self.phase = if self.leaving().is_some() || self.player.exit != Some(Exit::Result) {
            Phase::Over { patience: GOODBYE_PATIENCE }
        } else if let Some(wait) = self.open_rematch() {
            Phase::Rematch(wait)
        } else {
            self.phase_after_a_result()
        };
    }

    pub(super) fn phase_after_a_result(&self) -> Phase {
        if self.unconfirmed_ending().is_some() {
            Phase::Confirming { until: self.now + PATIENCE }
        } else {
            Phase::Over { patience: PATIENCE }
        }
    }

    /// How long the link has to close. It is `None` while the link should stay open.
    pub fn closing_time(&self) -> Option<Duration> {
        let is_dismissed = matches!(self.greeting.stage, Stage::Dismissed);
        match self.phase {
            _ if self.leaving().is_some() || is_dismissed => Some(GOODBYE_PATIENCE),
            // A link that is closing takes no more messages, and one of these may hold the result.
            Phase::Over { patience: PATIENCE } if !self.outgoing.is_empty() => None,
            Phase::Over { patience } => Some(patience),
            Phase::NeverBegun { .. } => Some(GOODBYE_PATIENCE),
            _ => None,
        }
    }

    /// Our player leaves. The peer is told `why`.
    pub fn quit(&mut self, why: &str) {
        match self.phase {
            _ if self.leaving().is_some() => {}
            Phase::Playing => {
                self.send_quit(false, why);
                self.phase = Phase::Leaving(Leaving::Quit);
            }
            Phase::Waiting { .. } | Phase::Restored => {
                self.send_quit(false, why);
                self.greeting.we_have_quit = true;
            }
            Phase::Rematch(_) => self.stop_waiting_for_rematch(true),
            Phase::Over { .. } | Phase::Confirming { .. } => {
                self.phase = Phase::Over { patience: GOODBYE_PATIENCE };
            }
            Phase::Leaving(_) | Phase::NeverBegun { .. } => {}
        }
        self.advance();
    }

    /// Why we are leaving, while we wait for what may have crossed that.
    pub(super) fn leaving(&self) -> Option<Leaving> {
        match self.phase {
            Phase::Leaving(why) => Some(why),
            Phase::Waiting { .. } | Phase::Restored if self.greeting.we_have_quit => {
                Some(Leaving::Quit)
            }
            _ => None,
        }
    }

    /// Stops waiting for what may have crossed our leaving.
    pub fn leave_now(&mut self) {
        match self.leaving() {
            None => {}
            Some(Leaving::Quit) => self.player.quit(),
            Some(Leaving::Adjourned) => {
                self.player.abandon(Exit::Quit, reason::ADJOURNED, Some(advice::ADJOURNED.into()));
            }
            Some(Leaving::ResignationUnanswered) => {
                let detail = advice::RESIGNATION_UNANSWERED.into();
                self.player.abandon(Exit::PeerGone, reason::TIMEOUT, Some(detail));
            }
        }
    }

    /// Stops for a reason that neither the link nor the peer has given.
    pub fn give_up(&mut self, exit: Exit, reason: &'static str, detail: String) {
        if reason == reason::TIMEOUT {
            self.stop_telling_the_end();
        }
        self.player.abandon(exit, reason, Some(detail));
        self.advance();
    }

    /// Quits because the peer has broken the protocol by sending `what`.
    pub fn complain(&mut self, what: &str) {
        self.stop_waiting_for_rematch(false);
        self.player.peer_broke_protocol(format!("the peer broke the protocol: {what}"));
        self.send_quit(true, what);
        self.advance();
    }

    pub(super) fn send_quit(&mut self, complaint: bool, text: &str) {
        let fits = |&(start, c): &(usize, char)| start + c.len_utf8() <= MAX_BYTES - 2;
        let text = text.char_indices().take_while(fits).map(|(_, c)| c).collect();
        self.outgoing.push_back(Message::Quit { complaint, text });
    }

    pub(super) fn on_quit(&mut self, complaint: bool, text: &str) {
        self.stop_waiting_for_rematch(false);
        self.leave_now();
        if self.is_confirming() {
            // The peer has left by choice, so it will not come back to hear the end.
            self.phase = Phase::Over { patience: PATIENCE };
        }
        let text = escape(&shorten(text, MAX_QUIT_CHARS));
        if complaint {
            self.player.peer_broke_protocol(format!("the peer refuses our {text}"));
        } else if text.is_empty() {
            self.player.peer_left("the peer left the game".into());
        } else {
            self.player.peer_left(format!("the peer left the game: {text}"));
        }
    }

    /// Returns true if we go on, with a new link, to wait for a peer that matches.
    pub fn on_link_ended(&mut self, ending: Ending) -> bool {
        if self.wait_for_another_peer(ending) {
            return true;
        }
        self.forget_chat();
        if self.player.exit == Some(Exit::Result) && !self.is_confirmed() {
            self.player.note("The peer did not confirm the end, so it may not know the result.");
        }
        self.stop_waiting_for_rematch(false);
        self.leave_now();
        if ending == Ending::TimedOut {
            self.stop_telling_the_end();
        }
        advice::report_ending(ending, self.is_restored(), &mut self.player);
        self.advance();
        if self.is_confirming() {
            self.phase = Phase::Over { patience: Duration::ZERO };
        }
        false
    }
}
