//! What a side asks for, and what it can do.

use crate::app::session::TimeControl;
use crate::game::{Kind, Side};

#[derive(Debug, Clone)]
pub struct Settings {
    /// `None` plays whatever the peer asks for.
    pub game: Option<Kind>,
    /// `game` is only a default, which gives way to the peer's choice.
    pub takes_any_game: bool,
    pub games: u32,
    /// The side that the player would like in the first game.
    pub side: Option<Side>,
    pub name: Option<String>,
    pub clock: Option<TimeControl>,
    pub features: Features,
    pub player: Player,
    /// The game is kept in a file, so it can be adjourned.
    pub saves: bool,
    /// The opponent is this program's own computer.
    pub is_solo: bool,
    /// If the saved series is over, this side only tells the peer how it ended.
    pub starts_no_new_series: bool,
}

impl Settings {
    /// For a person who does not stay for a rematch.
    pub fn new(game: Option<Kind>, games: u32) -> Self {
        let features = Features::ALL.without(Features::REMATCH);
        Self {
            game,
            takes_any_game: false,
            games,
            side: None,
            name: None,
            clock: None,
            features,
            player: Player::Person,
            saves: false,
            is_solo: false,
            starts_no_new_series: false,
        }
    }
}

/// Who makes this side's moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Player {
    Person,
    /// Declines every draw, and accepts every takeback and rematch.
    Computer,
    /// The computer in `t3 serve`. It has no clock: a busy server would make it lose on time.
    Server,
}

/// The extensions of the game messages that a side has. One is used only if both sides have it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Features(pub u8);

impl Features {
    pub const NONE: Self = Self(0);
    /// Adjourning, and the rules that keep a series and its results whole across a restart.
    pub const RESUME: Self = Self(1);
    pub const CHAT: Self = Self(2);
    pub const DRAW: Self = Self(4);
    pub const CLOCK: Self = Self(8);
    pub const REMATCH: Self = Self(16);
    pub const TAKEBACK: Self = Self(32);
    /// A hello may wish for a side, and may leave the choice of game to the peer.
    pub const WISHES: Self = Self(64);
    pub const ALL: Self = Self(127);

    pub fn has(self, feature: Self) -> bool {
        self.0 & feature.0 != 0
    }

    pub fn without(self, feature: Self) -> Self {
        Self(self.0 & !feature.0)
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
