//! Picks this side's moves out of a numbered chess game, such as `1. e4 e5 2. Nf3`.
//!
//! A file may instead number one side's moves only: `1. e5 2. Nc6`. The first moves tell the two
//! apart, because no first move is legal for both colours.

use crate::game::{Game, Side};

#[derive(Debug, Default)]
pub(super) struct Numbering {
    /// How many moves of either side come before the next one in the input.
    next: Option<usize>,
    has_both_sides: bool,
    /// The input is still in a game that has ended on the board.
    is_stale: bool,
    /// The last earlier position that was needed. The next one is reached from it.
    earlier: Option<Game>,
}

/// What to do with a move from the input.
pub(super) enum Placement<'a> {
    Play,
    Skip,
    /// It was due in this earlier position, so it is only compared with what was played there.
    Compare(&'a Game),
}

impl Numbering {
    pub fn on_number(&mut self, moves_before: usize) {
        if moves_before == 0 {
            *self = Self::default();
        }
        self.next = Some(moves_before);
    }

    pub fn on_new_game(&mut self) {
        self.is_stale |= std::mem::take(&mut self.has_both_sides);
        self.earlier = None;
    }

    /// Tells whether the moves for the game on the board have run out.
    pub fn on_result(&mut self) -> bool {
        std::mem::take(self).has_both_sides
    }

    pub fn is_numbered(&self) -> bool {
        self.next.is_some()
    }

    /// `read` gives the move's meaning in a position, if it is legal there.
    pub fn place(&mut self, game: &Game, read: impl Fn(&Game) -> Option<String>) -> Placement<'_> {
        let Some(index) = self.next.filter(|_| !self.is_stale) else {
            return if self.is_stale { Placement::Skip } else { Placement::Play };
        };
        self.next = Some(index + 1);
        let played = game.moves().get(index);
        let is_ours = Side::BOTH[index % 2] == game.turn();
        if let Some(played) = played.filter(|_| index < 2) {
            let meaning = read(self.position_at(game, index));
            self.has_both_sides |= meaning.is_some_and(|text| !is_ours || text == *played);
        }
        match played {
            Some(_) if self.has_both_sides => Placement::Compare(self.position_at(game, index)),
            None if self.has_both_sides && !is_ours => Placement::Skip,
            _ => Placement::Play,
        }
    }

    /// The game after its first `count` moves.
    fn position_at(&mut self, game: &Game, count: usize) -> &Game {
        self.earlier.take_if(|earlier| earlier.moves().len() > count);
        let earlier = self.earlier.get_or_insert_with(|| Game::new(game.kind()));
        let missing = game.moves().iter().take(count).skip(earlier.moves().len());
        missing.for_each(|text| drop(earlier.play(text)));
        earlier
    }
}
