//! Takebacks. As with a draw, to ask and to accept are one thing, and whoever has the turn decides.
//!
//! A request is about one position. Any move ends it, and one for another position is ignored.

use super::PeerSession;
use crate::app::protocol::peer::advice;
use crate::app::protocol::peer::hello::Progress;
use crate::app::protocol::peer::message::Message;
use crate::app::session::OfferKind::Takeback;
use crate::app::session::OfferState::{Accepted, Declined, Made};
use crate::app::session::PlayerState;
use crate::game::Side;

/// Who wants a takeback, and how many moves would be kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TakebackRequests {
    #[default]
    Nobody,
    We(u16),
    They(u16),
    Both {
        kept: u16,
        ours: u16,
        we_accepted: bool,
    },
}

impl TakebackRequests {
    /// The fewest moves that we have agreed to keep.
    pub fn ours(self) -> Option<u16> {
        match self {
            Self::We(ours) | Self::Both { ours, .. } => Some(ours),
            Self::Nobody | Self::They(_) => None,
        }
    }

    pub fn agreed(self) -> Option<u16> {
        if let Self::Both { kept, .. } = self { Some(kept) } else { None }
    }

    pub fn message(self, player: &PlayerState) -> Option<Message> {
        Some(Message::Takeback { at: Progress::of(player), kept: self.ours()? })
    }

    pub fn want(&mut self, player: &mut PlayerState) -> Result<Option<Message>, String> {
        match *self {
            _ if !player.is_playing() => return Err("no game is under way".into()),
            Self::We(_) | Self::Both { .. } => return Err(advice::ASKED_ALREADY.into()),
            Self::They(kept) => *self = Self::Both { kept, ours: kept, we_accepted: true },
            Self::Nobody if player.takebacks == u16::MAX => {
                return Err("this game has had all the takebacks that it can".into());
            }
            Self::Nobody => {
                // If the peer has replied to our last move, its reply goes too.
                let kept =
                    Progress::of(player).moves.checked_sub(1 + u16::from(player.is_our_turn()));
                *self = Self::We(kept.ok_or("you have made no move yet")?);
                player.report_offer(true, Takeback, Made);
            }
        }
        // With the turn, we accept by taking the moves back.
        Ok(self.message(player).filter(|_| self.agreed().is_none() || !player.is_our_turn()))
    }

    pub fn decline(&mut self, player: &mut PlayerState) -> Option<Message> {
        let Self::They(_) = self else { return None };
        self.end(true, player);
        Some(Message::PlayOn(Progress::of(player)))
    }

    /// Returns our answer, if the player `accepts` every request.
    pub fn on_request(
        &mut self,
        at: Progress,
        kept: u16,
        accepts: bool,
        player: &mut PlayerState,
    ) -> Option<Message> {
        let is_possible =
            matches!(at.moves.checked_sub(kept), Some(1 | 2)) && at.takebacks < u16::MAX;
        match *self {
            _ if at != Progress::of(player) || !is_possible => return None,
            Self::Nobody => {
                *self = Self::They(kept);
                player.report_offer(false, Takeback, Made);
            }
            // If two requests cross, both sides want the smaller takeback at least.
            Self::We(ours) => *self = Self::Both { kept: kept.max(ours), ours, we_accepted: false },
            Self::They(_) | Self::Both { .. } => {}
        }
        accepts.then(|| self.want(player).ok().flatten())?
    }

    /// A move or a "no" ends every request.
    pub fn end(&mut self, by_us: bool, player: &mut PlayerState) {
        if std::mem::take(self) != Self::Nobody {
            player.report_offer(by_us, Takeback, Declined);
        }
    }

    pub fn on_undo(&mut self, player: &mut PlayerState) {
        let we_accepted = matches!(std::mem::take(self), Self::Both { we_accepted: true, .. });
        player.report_offer(we_accepted, Takeback, Accepted);
    }

    /// On a new connection, the peer says again what it wants.
    pub fn forget_theirs(&mut self) {
        *self = self.ours().map_or(Self::Nobody, Self::We);
    }
}

impl PeerSession {
    /// The peer may take moves back only with the turn, and only those that we agreed to.
    pub fn on_undo(&mut self, kept: u16) -> Result<(), String> {
        let is_agreed = self.takeback.ours().is_some_and(|ours| ours <= kept);
        if !is_agreed || kept >= self.progress().moves || self.player.is_our_turn() {
            return Err("a takeback that was not agreed".into());
        }
        self.undo(self.player.side.other(), kept);
        Ok(())
    }

    pub fn undo(&mut self, by: Side, kept: u16) {
        self.draw.on_move(by == self.player.side, &mut self.player);
        self.takeback.on_undo(&mut self.player);
        self.player.take_back(kept.into());
        self.clock.run_for(self.now, Some(self.player.game.turn()), &mut self.player);
        self.announce_turn();
    }
}
