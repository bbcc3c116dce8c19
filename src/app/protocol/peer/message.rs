//! What two peers say to each other over the link.

use crate::app::session::Series;
use crate::game::Side;
use crate::link::wire::reader::{Reader, Truncated};

const HELLO: u8 = 1;
const HISTORY: u8 = 2;
const MOVE: u8 = 3;
const RESIGN: u8 = 4;
const ACCEPT: u8 = 5;
const QUIT: u8 = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    Hello(Hello),
    History(Vec<String>),
    /// `number` counts from 1 in each game.
    Move {
        number: u16,
        text: String,
    },
    /// `game` counts the games finished before it, and `moves` those on the sender's board.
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
    /// From a later version, and so ignored.
    Unknown(u8),
}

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
}

impl Hello {
    /// It is sent many times over, so a side with no game leaves out the score and the count.
    fn encode(&self) -> Vec<u8> {
        let mut bytes = vec![HELLO];
        bytes.extend(self.series.length.to_be_bytes());
        put_counted(&mut bytes, &self.game);
        put_counted(&mut bytes, &self.name);
        bytes.push(self.side.map_or(0, |side| 1 + side as u8));
        if self.side.is_some() {
            let Series { wins, losses, draws, .. } = self.series;
            bytes.extend([wins, losses, draws].into_iter().flat_map(u32::to_be_bytes));
            bytes.extend(self.moves.to_be_bytes());
        }
        bytes
    }

    fn decode(reader: &mut Reader) -> Result<Self, Truncated> {
        let mut series = Series::of(reader.u32()?);
        let (game, name) = (text(reader.counted()?), text(reader.counted()?));
        let side = match reader.u8()? {
            0 => return Ok(Self { game, name, series, side: None, moves: 0 }),
            1 => Side::First,
            _ => Side::Second,
        };
        (series.wins, series.losses, series.draws) = (reader.u32()?, reader.u32()?, reader.u32()?);
        Ok(Self { game, name, series, side: Some(side), moves: reader.u16()? })
    }
}

fn put_counted(bytes: &mut Vec<u8>, text: &str) {
    let text = &text.as_bytes()[..text.len().min(u8::MAX.into())];
    bytes.push(text.len() as u8);
    bytes.extend(text);
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Hello(hello) => hello.encode(),
            Self::History(moves) => {
                let mut bytes = vec![HISTORY];
                moves.iter().for_each(|text| put_counted(&mut bytes, text));
                bytes
            }
            Self::Move { number, text } => {
                [&[MOVE], &number.to_be_bytes()[..], text.as_bytes()].concat()
            }
            Self::Resign { game, moves } => {
                [&[RESIGN], &game.to_be_bytes()[..], &moves.to_be_bytes()].concat()
            }
            Self::Accept { game } => [&[ACCEPT], &game.to_be_bytes()[..]].concat(),
            Self::Quit { complaint, text } => {
                [&[QUIT, (*complaint).into()], text.as_bytes()].concat()
            }
            Self::Unknown(kind) => vec![*kind],
        }
    }

    /// Bytes after the last field are left for later versions.
    pub fn decode(bytes: &[u8]) -> Result<Self, Truncated> {
        let mut reader = Reader::new(bytes);
        Ok(match reader.u8()? {
            HELLO => Self::Hello(Hello::decode(&mut reader)?),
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
            other => Self::Unknown(other),
        })
    }
}
