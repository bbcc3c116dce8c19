//! The first message of a connection.

use super::Features;
use super::message::{Message, put_counted, put_time, text, time};
use crate::app::session::{ClockReading, PlayerState, Series, TimeControl};
use crate::game::Side;
use crate::link::wire::reader::{Reader, Truncated};

const FEATURES: u8 = 0x81;
const CLOCK: u8 = 0x82;
const SHORT_ACTION: u8 = 0x83;
const IDENTITY: u8 = 0x84;
const TAKEBACKS: u8 = 0x85;
const ACTION: u8 = 0x86;
const SIDE: u8 = 0x87;
const ANY_GAME: u8 = 0x88;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hello {
    /// Empty for a side that will play any game.
    pub game: String,
    pub name: String,
    /// The length that the sender asks for, and its score so far.
    pub series: Series,
    /// The sender's side, if it is in a game already.
    pub side: Option<Side>,
    /// How many moves follow in history messages.
    pub moves: u16,
    pub options: HelloOptions,
}

/// What a hello holds beyond the core protocol.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HelloOptions {
    pub features: Features,
    pub priority: Priority,
    pub clock: Option<ClockReading>,
    /// How the sender got from an earlier game to this one, if the peer may not have heard.
    pub unconfirmed: Vec<Action>,
    /// Tells the sender's series from every other. Without a game, it is its half of a new one.
    pub identity: Option<u64>,
    pub takebacks: u16,
    pub wished_side: Option<Side>,
    pub takes_any_game: bool,
}

/// When two sides do not match, the higher one waits for another peer and the other exits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    #[default]
    Caller,
    SavedGame,
    Listener,
    /// Its game has been under way since before this connection.
    Survivor,
}

/// A point in a series: the games finished, and the takebacks and the moves in the next.
/// Of two points, the later is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress {
    pub games: u32,
    pub takebacks: u16,
    pub moves: u16,
}

impl Progress {
    pub fn of(player: &PlayerState) -> Self {
        let moves = player.game.moves().len() as u16;
        Self { games: player.series.played(), takebacks: player.takebacks, moves }
    }

    /// Could moves alone lead from one point to the other?
    pub(super) fn differs_only_in_moves(self, other: Self) -> bool {
        (self.games, self.takebacks) == (other.games, other.takebacks)
    }

    pub(super) fn encode(self) -> Vec<u8> {
        [&self.games.to_be_bytes()[..], &self.moves.to_be_bytes(), &self.takebacks.to_be_bytes()]
            .concat()
    }

    pub(super) fn decode(reader: &mut Reader) -> Result<Self, Truncated> {
        Ok(Self { games: reader.u32()?, moves: reader.u16()?, takebacks: reader.u16()? })
    }
}

/// What a side did with its turn: a move, an undo, or one of the messages that end a game.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Action {
    pub at: Progress,
    pub message: Message,
}

/// The bytes of a [`Progress`] without its count of takebacks.
const SHORT_PROGRESS: usize = 6;

impl Action {
    pub(super) fn encode(&self) -> Vec<u8> {
        [self.at.encode(), self.message.encode()].concat()
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Truncated> {
        let mut reader = Reader::new(bytes);
        Ok(Self {
            at: Progress::decode(&mut reader)?,
            message: Message::decode_action(reader.rest())?,
        })
    }

    /// Reads an action with no count of takebacks, as saved games of version 1 hold it.
    pub(super) fn decode_short(bytes: &[u8]) -> Result<Self, Truncated> {
        let (at, message) = bytes.split_at_checked(SHORT_PROGRESS).ok_or(Truncated)?;
        Self::decode(&[at, &[0, 0], message].concat())
    }
}

impl Hello {
    /// It is sent many times over, so a side with no game leaves out the score and the count.
    pub(super) fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.series.length.to_be_bytes());
        put_counted(bytes, self.game.as_bytes());
        put_counted(bytes, self.name.as_bytes());
        bytes.push(self.side.map_or(0, |side| 1 + side as u8));
        if self.side.is_some() {
            let Series { wins, losses, draws, .. } = self.series;
            bytes.extend([wins, losses, draws].into_iter().flat_map(u32::to_be_bytes));
            bytes.extend(self.moves.to_be_bytes());
        }
        self.options.encode(bytes);
    }

    pub(super) fn decode(reader: &mut Reader) -> Result<Self, Truncated> {
        let mut series = Series::of(reader.u32()?);
        let game = text(reader.counted()?);
        let name = text(reader.counted()?);
        let side = read_side(reader)?;
        let mut moves = 0;
        if side.is_some() {
            series.wins = reader.u32()?;
            series.losses = reader.u32()?;
            series.draws = reader.u32()?;
            moves = reader.u16()?;
        }
        // The core lets a peer put anything here, so what cannot be read is no error.
        let options = HelloOptions::decode(reader).unwrap_or_default();
        Ok(Self { game, name, series, side, moves, options })
    }

    pub(super) fn progress(&self) -> Progress {
        Progress {
            games: self.series.played(),
            takebacks: self.options.takebacks,
            moves: self.moves,
        }
    }

    pub fn priority(&self) -> Priority {
        match self.side {
            Some(_) if self.options.features == Features::NONE => Priority::Survivor,
            _ => self.options.priority,
        }
    }
}

impl HelloOptions {
    fn encode(&self, bytes: &mut Vec<u8>) {
        if self.features == Features::NONE {
            return;
        }
        let mut put = |kind, value: &[u8]| {
            bytes.push(kind);
            put_counted(bytes, value);
        };
        put(FEATURES, &[self.features.0, self.priority as u8]);
        if let Some((control, [first, second])) = self.clock {
            let mut value = Vec::new();
            for time in [control.time, control.increment, first, second] {
                put_time(&mut value, time);
            }
            put(CLOCK, &value);
        }
        for action in &self.unconfirmed {
            put(ACTION, &action.encode());
        }
        if let Some(identity) = self.identity {
            put(IDENTITY, &identity.to_be_bytes());
        }
        if let Some(side) = self.wished_side {
            put(SIDE, &[1 + side as u8]);
        }
        if self.takebacks > 0 {
            put(TAKEBACKS, &self.takebacks.to_be_bytes());
        }
        if self.takes_any_game {
            put(ANY_GAME, &[]);
        }
    }

    fn decode(reader: &mut Reader) -> Result<Self, Truncated> {
        let mut options = Self::default();
        while !reader.rest().is_empty() {
            let kind = reader.u8()?;
            let value = &mut Reader::new(reader.counted()?);
            match kind {
                FEATURES => {
                    options.features = Features(value.u8()?);
                    options.priority = match value.u8()? {
                        0 => Priority::Caller,
                        1 => Priority::SavedGame,
                        2 => Priority::Listener,
                        _ => Priority::Survivor,
                    };
                }
                CLOCK => {
                    let control = TimeControl { time: time(value)?, increment: time(value)? };
                    options.clock = Some((control, [time(value)?, time(value)?]));
                }
                SHORT_ACTION => options.unconfirmed.push(Action::decode_short(value.rest())?),
                ACTION => options.unconfirmed.push(Action::decode(value.rest())?),
                IDENTITY => options.identity = Some(value.u64()?),
                TAKEBACKS => options.takebacks = value.u16()?,
                SIDE => options.wished_side = read_side(value)?,
                ANY_GAME => options.takes_any_game = true,
                _ => {}
            }
        }
        Ok(options)
    }
}

fn read_side(reader: &mut Reader) -> Result<Option<Side>, Truncated> {
    Ok(match reader.u8()? {
        0 => None,
        1 => Some(Side::First),
        _ => Some(Side::Second),
    })
}
