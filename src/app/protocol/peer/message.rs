//! What two peers say to each other over the link.

use std::time::Duration;

use super::Features;
pub use super::hello::Hello;
use super::hello::Progress;
use crate::link::wire::reader::{Reader, Truncated};

/// With this limit a game needs no datagram over 576 bytes, which every IP path carries.
pub(super) const MAX_BYTES: usize = 400;

const HELLO: u8 = 1;
const HISTORY: u8 = 2;
const MOVE: u8 = 3;
const RESIGN: u8 = 4;
const ACCEPT: u8 = 5;
const QUIT: u8 = 6;
const ADJOURN: u8 = 7;
const CHAT: u8 = 8;
const DRAW: u8 = 9;
const DECLINE: u8 = 10;
const AGREE: u8 = 11;
const TIME_LEFT: u8 = 12;
const OUT_OF_TIME: u8 = 13;
const REMATCH: u8 = 14;
const TAKEBACK: u8 = 15;
const PLAY_ON: u8 = 16;
const UNDO: u8 = 17;

/// In each message, `game` counts the games finished before the one that is meant, and `moves`
/// the moves on the sender's board.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// Boxed, as it is large and a server keeps queues of messages for thousands of peers.
    Hello(Box<Hello>),
    History(Vec<String>),
    /// `number` counts from 1 in each game.
    Move {
        number: u16,
        text: String,
    },
    Resign {
        game: u32,
        moves: u16,
    },
    /// Settles a resignation that was made out of turn.
    Accept {
        game: u32,
    },
    Quit {
        /// The sender holds that the receiver broke the protocol.
        complaint: bool,
        text: String,
    },
    /// The quit that follows is only for now.
    Adjourn,
    /// A long line takes several messages. It is split between characters.
    Chat {
        continues: bool,
        text: String,
    },
    /// The sender wants a draw. This is both the offer and the acceptance.
    Draw(Progress),
    Decline {
        game: u32,
    },
    /// The side with the turn ends the game in the draw that both want.
    Agree {
        game: u32,
    },
    /// The sender's clock after the move that follows.
    TimeLeft(Duration),
    /// The sender's own clock has run out.
    OutOfTime {
        game: u32,
    },
    Rematch,
    /// The sender wants only the first `kept` moves to stay. This is both request and acceptance.
    Takeback {
        at: Progress,
        kept: u16,
    },
    /// Declines a takeback.
    PlayOn(Progress),
    /// The side with the turn takes back what both want to.
    Undo {
        kept: u16,
    },
    /// From a later version, and so ignored.
    Unknown(u8),
}

pub(super) fn put_counted(bytes: &mut Vec<u8>, value: &[u8]) {
    let value = &value[..value.len().min(u8::MAX.into())];
    bytes.push(value.len() as u8);
    bytes.extend(value);
}

pub(super) fn put_time(bytes: &mut Vec<u8>, time: Duration) {
    bytes.extend(u32::try_from(time.as_millis()).unwrap_or(u32::MAX).to_be_bytes());
}

pub(super) fn time(reader: &mut Reader) -> Result<Duration, Truncated> {
    reader.u32().map(|milliseconds| Duration::from_millis(milliseconds.into()))
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The feature that a type of message belongs to, unless it is in the core.
pub(super) fn feature_of(kind: u8) -> Option<Features> {
    match kind {
        ADJOURN => Some(Features::RESUME),
        CHAT => Some(Features::CHAT),
        DRAW | DECLINE | AGREE => Some(Features::DRAW),
        TIME_LEFT | OUT_OF_TIME => Some(Features::CLOCK),
        REMATCH => Some(Features::REMATCH),
        TAKEBACK | PLAY_ON | UNDO => Some(Features::TAKEBACK),
        _ => None,
    }
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        let in_game = |kind, game: &u32| [&[kind], &game.to_be_bytes()[..]].concat();
        match self {
            Self::Hello(hello) => {
                let mut bytes = vec![HELLO];
                hello.encode(&mut bytes);
                bytes
            }
            Self::History(moves) => {
                let mut bytes = vec![HISTORY];
                moves.iter().for_each(|text| put_counted(&mut bytes, text.as_bytes()));
                bytes
            }
            Self::Move { number, text } => {
                [&[MOVE], &number.to_be_bytes()[..], text.as_bytes()].concat()
            }
            Self::Resign { game, moves } => {
                [in_game(RESIGN, game), moves.to_be_bytes().into()].concat()
            }
            Self::Accept { game } => in_game(ACCEPT, game),
            Self::Quit { complaint, text } => {
                [&[QUIT, (*complaint).into()], text.as_bytes()].concat()
            }
            Self::Adjourn => vec![ADJOURN],
            Self::Chat { continues, text } => {
                [&[CHAT, (*continues).into()], text.as_bytes()].concat()
            }
            Self::Draw(at) => [vec![DRAW], at.encode()].concat(),
            Self::Takeback { at, kept } => {
                [vec![TAKEBACK], at.encode(), kept.to_be_bytes().into()].concat()
            }
            Self::PlayOn(at) => [vec![PLAY_ON], at.encode()].concat(),
            Self::Undo { kept } => [&[UNDO], &kept.to_be_bytes()[..]].concat(),
            Self::Decline { game } => in_game(DECLINE, game),
            Self::Agree { game } => in_game(AGREE, game),
            Self::TimeLeft(left) => {
                let mut bytes = vec![TIME_LEFT];
                put_time(&mut bytes, *left);
                bytes
            }
            Self::OutOfTime { game } => in_game(OUT_OF_TIME, game),
            Self::Rematch => vec![REMATCH],
            Self::Unknown(kind) => vec![*kind],
        }
    }

    /// Bytes after the last field are left for later versions.
    pub fn decode(bytes: &[u8]) -> Result<Self, Truncated> {
        let mut reader = Reader::new(bytes);
        Ok(match reader.u8()? {
            HELLO => Self::Hello(Hello::decode(&mut reader)?.into()),
            HISTORY => {
                let mut moves = Vec::new();
                while !reader.rest().is_empty() {
                    moves.push(text(reader.counted()?));
                }
                Self::History(moves)
            }
            MOVE => Self::Move { number: reader.u16()?, text: text(reader.rest()) },
            RESIGN => Self::Resign { game: reader.u32()?, moves: reader.u16()? },
            ACCEPT => Self::Accept { game: reader.u32()? },
            QUIT => Self::Quit { complaint: reader.u8()? != 0, text: text(reader.rest()) },
            ADJOURN => Self::Adjourn,
            CHAT => Self::Chat { continues: reader.u8()? != 0, text: text(reader.rest()) },
            DRAW => Self::Draw(Progress {
                games: reader.u32()?,
                moves: reader.u16()?,
                takebacks: reader.u16().unwrap_or(0),
            }),
            TAKEBACK => Self::Takeback { at: Progress::decode(&mut reader)?, kept: reader.u16()? },
            PLAY_ON => Self::PlayOn(Progress::decode(&mut reader)?),
            UNDO => Self::Undo { kept: reader.u16()? },
            DECLINE => Self::Decline { game: reader.u32()? },
            AGREE => Self::Agree { game: reader.u32()? },
            TIME_LEFT => Self::TimeLeft(time(&mut reader)?),
            OUT_OF_TIME => Self::OutOfTime { game: reader.u32()? },
            REMATCH => Self::Rematch,
            other => Self::Unknown(other),
        })
    }

    /// The game that a request or an answer is about. Such a message may cross the game's end.
    pub(super) fn request_in(&self) -> Option<u32> {
        match *self {
            Self::Resign { game, .. } | Self::Accept { game } | Self::Decline { game } => {
                Some(game)
            }
            Self::Draw(at) | Self::Takeback { at, .. } | Self::PlayOn(at) => Some(at.games),
            _ => None,
        }
    }

    /// Takes only what a side can do with its turn. In particular, no hello holds another.
    pub(super) fn decode_action(bytes: &[u8]) -> Result<Self, Truncated> {
        match bytes.first() {
            Some(&(MOVE | RESIGN | ACCEPT | AGREE | OUT_OF_TIME | UNDO)) => Self::decode(bytes),
            _ => Err(Truncated),
        }
    }
}
