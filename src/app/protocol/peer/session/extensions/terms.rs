//! What two hellos settle besides the position: the game, the sides, the length and the clock.

use super::{PeerSession, Phase};
use crate::app::protocol::peer::hello::Hello;
use crate::app::protocol::peer::{Features, Player, advice};
use crate::app::session::{Series, TimeControl};
use crate::game::{Kind, Side};

impl PeerSession {
    pub fn takes_any_game(&self) -> bool {
        self.settings.takes_any_game && matches!(self.phase, Phase::Waiting { .. })
    }

    /// `None` means that the two sides want different games.
    pub fn agree_on_kind(&self, hello: &Hello) -> Option<Kind> {
        let shared = self.settings.features.shared_with(hello.options.features);
        let we_give_way = shared.has(Features::WISHES) && self.takes_any_game();
        let they_give_way = shared.has(Features::WISHES) && hello.options.takes_any_game;
        match (self.kind(), Kind::named(&hello.game)) {
            (ours, _) if hello.game.is_empty() => Some(ours.unwrap_or(Kind::TicTacToe)),
            (None, theirs) => theirs,
            (ours, theirs) if ours == theirs => ours,
            (_, theirs) if we_give_way && !they_give_way => theirs,
            (ours, _) if they_give_way && !we_give_way => ours,
            _ => None,
        }
    }

    /// Our side in a first game. The addresses decide, unless the wishes do.
    pub fn agree_on_side(&mut self, hello: &Hello, kind: Kind) -> Side {
        let by_address = if self.greeting.we_are_first { Side::First } else { Side::Second };
        let wishes_count = self.greeting.has(Features::WISHES);
        let side = match (self.settings.side, hello.options.wished_side) {
            _ if !wishes_count => by_address,
            (Some(ours), theirs) if theirs != Some(ours) => ours,
            (None, Some(theirs)) => theirs.other(),
            _ => by_address,
        };
        if let Some(wished) = self.settings.side.filter(|&wished| wished != side) {
            self.player.note(advice::no_side(kind.mark(wished), wishes_count));
        }
        side
    }

    pub fn agree_on_length(&mut self, hello: &Hello) {
        let (ours, theirs) = (self.player.series.length, hello.series.length);
        let keeps_length = self.greeting.has(Features::RESUME);
        let length = match (self.is_in_game(), hello.side.is_some()) {
            (true, false) if keeps_length => ours,
            (false, true) if keeps_length => theirs,
            _ => Series::shorter(ours, theirs),
        };
        self.player.series.length = length;
        if length != ours {
            self.player.note(advice::other_length(length, ours));
        }
    }

    /// For a side that had no game. The shorter clock counts, unless the peer's is running.
    pub fn agree_on_clock(&mut self, hello: &Hello, our_side: Side) {
        let (ours, theirs) = (self.settings.clock, hello.options.clock);
        let wishes = match [ours, theirs.map(|(control, _)| control)] {
            // A server's time limit is a clock only for a caller that asks for one.
            [_, None] if self.settings.player == Player::Server => [None; 2],
            [None, _] if self.settings.player != Player::Server && hello.game.is_empty() => {
                [None; 2]
            }
            wishes => wishes,
        };
        let shorter = wishes.into_iter().flatten().min();
        let clock = match hello.side {
            _ if !self.greeting.has(Features::CLOCK) => None,
            Some(_) => theirs,
            None => shorter.map(|control| (control, [control.time; 2])),
        };
        self.clock.set(clock, our_side);
        let control = clock.map(|(control, _)| control);
        match (control, wishes) {
            _ if control == wishes[0] && (control.is_none() || control == wishes[1]) => {}
            (Some(control), [ours, theirs]) if hello.side.is_none() => {
                self.player.note(advice::agreed_clock(control, ours.and(theirs).is_some()));
            }
            _ => self.tell_of_kept_clock(control),
        }
    }

    /// For a side that has the game. Our own time is never more than the peer has seen it to be.
    pub fn keep_clock(&mut self, hello: &Hello) {
        let us = self.player.side;
        let mut clock = self.clock.reading(self.now, us);
        let theirs = hello.options.clock.filter(|_| hello.side.is_some());
        if !self.greeting.has(Features::CLOCK) || (hello.side.is_some() && theirs.is_none()) {
            clock = None;
        }
        if let Some(((_, left), (_, their_reading))) = clock.as_mut().zip(theirs)
            && hello.progress() == self.progress()
        {
            *left = [0, 1].map(|index| left[index].min(their_reading[index]));
        }
        let control = clock.map(|(control, _)| control);
        let had = self.clock.control();
        if control != had
            || (!self.has_played() && self.settings.clock.is_some_and(|c| Some(c) != had))
        {
            self.tell_of_kept_clock(control);
        }
        self.clock.set(clock, us);
    }

    fn tell_of_kept_clock(&mut self, control: Option<TimeControl>) {
        self.player.note(if self.greeting.has(Features::CLOCK) {
            advice::kept_clock(control)
        } else {
            format!("{}. The game has none.", advice::not_available("A clock"))
        });
    }
}
