//! What we did with our turns that the peer may not have heard of, and telling it again.

use std::collections::VecDeque;

use super::{PeerSession, Phase};
use crate::app::protocol::peer::advice;
use crate::app::protocol::peer::hello::{Action, Hello, Progress};
use crate::app::protocol::peer::message::Message;
use crate::app::session::{Exit, PlayerState, Series};
use crate::link::PATIENCE;

/// With no word from the peer, a side can undo, end its game and end the next. One is spare.
pub const MAX_UNCONFIRMED: usize = 4;

#[derive(Debug, Clone, Default)]
pub struct Unconfirmed {
    /// Oldest first.
    pub actions: VecDeque<Action>,
    /// The score as it was before the last of the actions.
    pub score_before: Series,
    /// The peer resigned before it had the last of the actions, and needs that to know it has lost.
    pub crossed_a_resignation: bool,
    /// How we ended the series in our file, if the peer has come back without knowing it.
    pub to_repeat: VecDeque<Action>,
    /// The link has refused one of our messages since the present connection began.
    pub is_unsent: bool,
}

impl Unconfirmed {
    /// Call it before `message` changes the game.
    pub fn add(&mut self, player: &PlayerState, message: Message) {
        if self.actions.len() == MAX_UNCONFIRMED {
            self.actions.pop_front();
        }
        self.actions.push_back(Action { at: Progress::of(player), message });
        self.score_before = player.series;
        self.crossed_a_resignation = false;
    }

    /// The actions that led to `now`, if they go back past an undo or the end of a game. A history
    /// tells the rest.
    pub fn to_tell(&self, now: Progress) -> Vec<Action> {
        match self.actions.front() {
            Some(oldest) if !oldest.at.differs_only_in_moves(now) => {
                self.actions.iter().filter(|action| action.at < now).cloned().collect()
            }
            _ => Vec::new(),
        }
    }
}

impl PeerSession {
    /// The link has delivered all that it was given. Returns true if it should now close.
    pub fn on_all_acknowledged(&mut self) -> bool {
        if !self.greeting.is_complete() || !self.outgoing.is_empty() || self.unconfirmed.is_unsent {
            return false;
        }
        self.unconfirmed.actions.clear();
        self.chat.is_on_its_way = false;
        let was_confirming = self.is_confirming();
        if was_confirming {
            self.phase = Phase::Over { patience: PATIENCE };
        }
        was_confirming
    }

    /// Does the peer have all that we did, if it has all that the link was given?
    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed.actions.is_empty()
            && !(self.unconfirmed.is_unsent && self.player.series.is_over())
    }

    pub fn is_confirming(&self) -> bool {
        matches!(self.phase, Phase::Confirming { .. })
    }

    /// The action from which the peer learns that the series is over, unless it is acknowledged.
    pub fn unconfirmed_ending(&self) -> Option<&Action> {
        let last = self.unconfirmed.actions.back()?;
        let game = &self.player.game;
        let series = &self.player.series;
        let ended_its_game = match last.message {
            Message::Move { number, .. } => {
                usize::from(number) == game.moves().len() && game.outcome().is_some()
            }
            Message::Undo { .. } => false,
            _ => true,
        };
        let is_in_last_game = series.is_over() && last.at.games == series.played() - 1;
        let is_needed = ended_its_game || self.unconfirmed.crossed_a_resignation;
        (is_needed && is_in_last_game).then_some(last)
    }

    /// The peer has come back, and our hello has told it the game as it stood before the ending.
    pub fn repeat_the_ending(&mut self, hello: &Hello) {
        self.complete_greeting(hello);
        if let Some(Action { at, message }) = self.unconfirmed_ending().cloned() {
            self.outgoing.push_back(message);
            if self.unconfirmed.crossed_a_resignation {
                // A peer that remembers its resignation has lost by now, and ignores this.
                self.outgoing.push_back(Message::Accept { game: at.games });
            }
        }
        self.phase = Phase::Confirming { until: self.now + PATIENCE };
    }

    /// Are we here only to tell the peer how the series in our file ended?
    pub fn is_telling_the_end(&self) -> bool {
        self.settings.starts_no_new_series
            && matches!(self.phase, Phase::Waiting { finished: Some(_) })
    }

    /// Nobody has come to hear the end. The result stands, and the file keeps it for another try.
    pub fn stop_telling_the_end(&mut self) {
        if self.is_telling_the_end() && self.player.exit.is_none() {
            self.player.note(advice::NOBODY_CAME_FOR_THE_END);
            self.player.exit = Some(Exit::Result);
        }
    }

    /// The peer needs no more of the finished series in our file, so we stop.
    pub fn settle_the_end(&mut self) {
        if let Phase::Waiting { finished } = &mut self.phase
            && let Some(mut saved) = finished.take()
        {
            saved.unconfirmed.clear();
            self.player.exit = Some(Exit::Result);
            self.phase = Phase::NeverBegun { settled: Some(saved) };
        }
    }
}
