//! Draws by agreement. To offer one and to accept one are the same thing: to want it.

use crate::app::protocol::peer::advice;
use crate::app::protocol::peer::hello::Progress;
use crate::app::protocol::peer::message::Message;
use crate::app::session::OfferState::{Accepted, Declined, Made};
use crate::app::session::{OfferKind::Draw, PlayerState};

/// Who wants a draw.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DrawOffers {
    #[default]
    Nobody,
    We,
    They,
    Both {
        we_accepted: bool,
    },
}

impl DrawOffers {
    pub fn we_want(self) -> bool {
        matches!(self, Self::We | Self::Both { .. })
    }

    pub fn is_agreed(self) -> bool {
        matches!(self, Self::Both { .. })
    }

    /// Our wish as a message, if we have one.
    pub fn message(self, player: &PlayerState) -> Option<Message> {
        self.we_want().then_some(Message::Draw(Progress::of(player)))
    }

    pub fn want(&mut self, player: &mut PlayerState) -> Result<Option<Message>, String> {
        match self {
            _ if !player.is_playing() => return Err("no game is under way".into()),
            Self::We | Self::Both { .. } => return Err(advice::ASKED_ALREADY.into()),
            Self::They => *self = Self::Both { we_accepted: true },
            Self::Nobody => {
                *self = Self::We;
                player.report_offer(true, Draw, Made);
            }
        }
        // With the turn, we accept by ending the game.
        Ok(self.message(player).filter(|_| !(self.is_agreed() && player.is_our_turn())))
    }

    pub fn decline(&mut self, player: &mut PlayerState) -> Option<Message> {
        if *self != Self::They || !player.is_playing() {
            return None;
        }
        *self = Self::Nobody;
        player.report_offer(true, Draw, Declined);
        Some(Message::Decline { game: player.series.played() })
    }

    /// The peer asked `at` this point. Returns our answer, if we have one at once.
    pub fn on_offer(
        &mut self,
        at: Progress,
        declines: bool,
        player: &mut PlayerState,
    ) -> Option<Message> {
        match self {
            Self::Nobody => {
                *self = Self::They;
                player.report_offer(false, Draw, Made);
            }
            Self::We => *self = Self::Both { we_accepted: false },
            Self::They | Self::Both { .. } => {}
        }
        let now = Progress::of(player);
        if at < (Progress { moves: now.moves.saturating_sub(player.is_our_turn().into()), ..now }) {
            // It crossed our move. When that arrives, the peer takes it as the answer.
            self.on_move(true, player);
            return None;
        }
        declines.then(|| self.decline(player))?
    }

    pub fn on_decline(&mut self, player: &mut PlayerState) {
        if self.we_want() {
            *self = if self.is_agreed() { Self::They } else { Self::Nobody };
            player.report_offer(false, Draw, Declined);
        }
    }

    /// A move or an undo declines the other side's offer. If the mover wants a draw too, that side now has
    /// the turn, and ends the game.
    pub fn on_move(&mut self, is_ours: bool, player: &mut PlayerState) {
        match (*self, is_ours) {
            (Self::They, true) | (Self::We, false) => {
                *self = Self::Nobody;
                player.report_offer(is_ours, Draw, Declined);
            }
            (Self::Both { .. }, true) => *self = Self::We,
            _ => {}
        }
    }

    /// On a new connection, the peer says again what it wants.
    pub fn forget_theirs(&mut self) {
        *self = if self.we_want() { Self::We } else { Self::Nobody };
    }

    pub fn announce_agreement(self, player: &mut PlayerState) {
        player.report_offer(self == Self::Both { we_accepted: true }, Draw, Accepted);
    }
}
