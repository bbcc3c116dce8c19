//! Input that waits for its moment.

use std::collections::VecDeque;

use crate::app::session::Special;
use crate::app::ui::parse::{Entry, WrittenMove};
use crate::app::ui::{Stage, ViewModel};

/// No more input is read while this many entries wait.
const READ_AHEAD: usize = 256;

#[derive(Debug, Clone, Copy)]
enum Moment {
    Any,
    /// Once the first game has begun.
    Connected,
    /// And when the link can take another message.
    Room,
    InGame,
    OurTurn,
    /// When there is an offer to answer, or at our next turn.
    OfferOrTurn,
}

#[derive(Debug, Default)]
pub(super) struct InputQueue {
    at_once: VecDeque<Entry>,
    in_order: VecDeque<(Moment, Entry)>,
    /// How many of those are moves.
    moves: usize,
}

impl InputQueue {
    pub fn is_empty(&self) -> bool {
        self.at_once.is_empty() && self.in_order.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.at_once.len() + self.in_order.len() < READ_AHEAD
    }

    pub fn push_at_once(&mut self, entry: Entry) {
        self.at_once.push_back(entry);
    }

    /// For a pipe or a file, whose writer cannot see whose turn it is.
    pub fn push_scripted(&mut self, entry: Entry) {
        use Special::{Adjourn, Autoplay, Decline, Draw, Rematch, Restart, Takeback};
        let is_behind_a_move = self.moves > 0;
        let moment = match entry {
            Entry::Move(_) | Entry::EndOfGame => Moment::OurTurn,
            Entry::Resign | Entry::Quit | Entry::Special(Adjourn) if is_behind_a_move => {
                Moment::OurTurn
            }
            Entry::OtherChess { .. } if is_behind_a_move => Moment::OurTurn,
            Entry::Yes | Entry::Special(Decline | Takeback) if is_behind_a_move => {
                Moment::OfferOrTurn
            }
            Entry::Resign | Entry::Special(Autoplay | Restart | Draw | Adjourn) => Moment::InGame,
            Entry::Yes | Entry::Special(Takeback) => Moment::InGame,
            Entry::Chat(_) => Moment::Room,
            Entry::Special(Decline | Rematch) => Moment::Connected,
            Entry::Fen | Entry::Flip if is_behind_a_move => Moment::Any,
            Entry::Quit | Entry::Number(_) | Entry::Bad { .. } | Entry::OtherChess { .. } => {
                Moment::Any
            }
            _ => return self.push_at_once(entry),
        };
        self.moves += usize::from(matches!(entry, Entry::Move(_)));
        self.in_order.push_back((moment, entry));
    }

    /// The move that follows the one just popped, on the same line.
    pub fn next_move(&self) -> Option<&WrittenMove> {
        match self.at_once.front().or(self.in_order.front().map(|(_, entry)| entry))? {
            Entry::Move(written) => Some(written),
            _ => None,
        }
    }

    pub fn drop_next(&mut self) {
        self.at_once.pop_front().or_else(|| self.pop_in_order());
    }

    fn pop_in_order(&mut self) -> Option<Entry> {
        let (_, entry) = self.in_order.pop_front()?;
        self.moves -= usize::from(matches!(entry, Entry::Move(_)));
        Some(entry)
    }

    /// Drops all that waits. The quit waits for the game, so that there is a peer to tell.
    pub fn give_up(&mut self) {
        *self = Self::default();
        self.in_order.push_back((Moment::InGame, Entry::Quit));
    }

    /// While the script `awaits_answer` to a takeback, its next move would be for another position.
    pub fn pop(&mut self, model: &ViewModel, awaits_answer: bool) -> Option<Entry> {
        self.at_once.pop_front().or_else(|| {
            let (moment, entry) = self.in_order.front()?;
            let ends_chat = matches!(entry, Entry::Quit | Entry::Special(Special::Adjourn));
            let has_come = match moment {
                _ if model.is_resigning || awaits_answer => false,
                _ if ends_chat && model.waits_for_chat() => false,
                Moment::Any => true,
                Moment::Connected => model.stage != Stage::Connecting,
                Moment::Room => model.stage != Stage::Connecting && !model.is_link_full,
                Moment::OfferOrTurn => model.our_turn || model.offer_to_answer().is_some(),
                Moment::InGame => model.stage == Stage::Playing,
                Moment::OurTurn => model.our_turn,
            };
            has_come.then(|| self.pop_in_order())?
        })
    }
}
