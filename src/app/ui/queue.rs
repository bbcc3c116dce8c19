//! Input that waits for its moment.

use std::collections::VecDeque;

use super::model::{Stage, ViewModel};
use super::parse::Entry;
use crate::app::session::Special;

/// No more input is read while this many words wait.
const READ_AHEAD: usize = 256;

#[derive(Debug, Clone, Copy)]
enum Moment {
    Any,
    InGame,
    OurTurn,
}

#[derive(Debug, Default)]
pub(super) struct InputQueue {
    at_once: VecDeque<Entry>,
    in_order: VecDeque<(Moment, Entry)>,
}

impl InputQueue {
    pub fn is_empty(&self) -> bool {
        self.at_once.is_empty() && self.in_order.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.at_once.len() + self.in_order.len() < READ_AHEAD
    }

    pub fn push_at_once(&mut self, word: Entry) {
        self.at_once.push_back(word);
    }

    /// For a pipe or a file, whose writer cannot see whose turn it is.
    pub fn push_scripted(&mut self, word: Entry) {
        let is_behind_a_move =
            || self.in_order.iter().any(|(_, w)| matches!(w, Entry::Move { .. }));
        let moment = match word {
            Entry::Move { .. } => Moment::OurTurn,
            Entry::Resign | Entry::Quit if is_behind_a_move() => Moment::OurTurn,
            Entry::Resign | Entry::Special(Special::Autoplay | Special::Restart) => Moment::InGame,
            Entry::Quit | Entry::Bad { .. } => Moment::Any,
            _ => return self.push_at_once(word),
        };
        self.in_order.push_back((moment, word));
    }

    /// Drops all that waits. The quit waits for the game, so that there is a peer to tell.
    pub fn give_up(&mut self) {
        *self = Self::default();
        self.in_order.push_back((Moment::InGame, Entry::Quit));
    }

    pub fn pop(&mut self, model: &ViewModel) -> Option<Entry> {
        self.at_once.pop_front().or_else(|| {
            let has_come = match self.in_order.front()?.0 {
                _ if model.is_resigning => false,
                Moment::Any => true,
                Moment::InGame => model.stage == Stage::Playing,
                Moment::OurTurn => model.our_turn,
            };
            has_come.then(|| self.in_order.pop_front())?.map(|(_, word)| word)
        })
    }
}
