//! The bytes of TTTP, as Java's data streams write them. The server and the client share them.

use crate::app::session::GameResult;
use crate::game::Side;
use crate::link::wire::reader::{Reader, Truncated};

pub const DEFAULT_PORT: u16 = 5000;

/// A row and a column, each from 0. They may be off the board.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Square(i32, i32);

impl Square {
    pub fn named(name: &str) -> Self {
        let offset = |index: usize, from: u8| {
            name.as_bytes().get(index).map_or(-1, |&b| b as i32 - from as i32)
        };
        Self(offset(0, b'A'), offset(1, b'1'))
    }

    pub fn name(self) -> String {
        match self {
            Self(row @ 0..3, column @ 0..3) => {
                format!("{}{}", (b'A' + row as u8) as char, column + 1)
            }
            Self(row, column) => format!("row {row}, column {column}"),
        }
    }

    fn decode(reader: &mut Reader) -> Result<Self, Truncated> {
        Ok(Self(int(reader)?, int(reader)?))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TttpRequest {
    Connect,
    Disconnect,
    Autoplay,
    Move(Side, Square),
    GetStatus,
    Restart,
    Unknown(i32),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TttpReply {
    Connected,
    Disconnected,
    Start(Side),
    Moved(Side, Square),
    Status(GameResult),
    ClearBoard,
    Error(String),
    Unknown(i32),
}

const STATUSES: [GameResult; 4] = [
    GameResult::Unfinished,
    GameResult::Won(Side::First),
    GameResult::Won(Side::Second),
    GameResult::Draw,
];

fn int(reader: &mut Reader) -> Result<i32, Truncated> {
    reader.array().map(i32::from_be_bytes)
}

fn ints(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

/// What Java's `writeUTF` writes. It is UTF-8, but NUL takes two bytes, and a character beyond
/// U+FFFF is two UTF-16 surrogates of three bytes each. Plain UTF-8 is taken too.
fn decode_modified_utf8(mut bytes: &[u8]) -> String {
    let mut units = Vec::new();
    loop {
        bytes = match *bytes {
            [] => return String::from_utf16_lossy(&units),
            [0xc0, 0x80, ..] => {
                units.push(0);
                &bytes[2..]
            }
            [0xed, high @ 0xa0..0xc0, low @ 0x80..0xc0, ..] => {
                units.push(0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f));
                &bytes[3..]
            }
            _ => {
                let start = bytes[..bytes.len().min(4)].utf8_chunks().next();
                let letter = start.and_then(|chunk| chunk.valid().chars().next());
                let shown = letter.unwrap_or(char::REPLACEMENT_CHARACTER);
                units.extend_from_slice(shown.encode_utf16(&mut [0; 2]));
                &bytes[letter.map_or(1, char::len_utf8)..]
            }
        };
    }
}

/// Takes one item off the front of `buffer`, if all of it is there.
pub fn take<T>(buffer: &mut Vec<u8>, decode: fn(&mut Reader) -> Result<T, Truncated>) -> Option<T> {
    let mut reader = Reader::new(buffer);
    let item = decode(&mut reader).ok()?;
    buffer.drain(..buffer.len() - reader.rest().len());
    Some(item)
}

impl TttpRequest {
    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Connect => ints(&[1]),
            Self::Disconnect => ints(&[2]),
            Self::Autoplay => ints(&[3]),
            Self::Move(side, Square(row, column)) => ints(&[4 + side as i32, row, column]),
            Self::GetStatus => ints(&[6]),
            Self::Restart => ints(&[7]),
            Self::Unknown(code) => ints(&[code]),
        }
    }

    pub fn decode(reader: &mut Reader) -> Result<Self, Truncated> {
        Ok(match int(reader)? {
            1 => Self::Connect,
            2 => Self::Disconnect,
            3 => Self::Autoplay,
            4 => Self::Move(Side::First, Square::decode(reader)?),
            5 => Self::Move(Side::Second, Square::decode(reader)?),
            6 => Self::GetStatus,
            7 => Self::Restart,
            other => Self::Unknown(other),
        })
    }
}

impl TttpReply {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Connected => ints(&[101]),
            Self::Disconnected => ints(&[102]),
            Self::Start(side) => [ints(&[103]), vec![(*side == Side::First).into()]].concat(),
            Self::Moved(side, Square(row, column)) => ints(&[104 + *side as i32, *row, *column]),
            Self::Status(status) => {
                ints(&[106, STATUSES.iter().take_while(|other| *other != status).count() as i32])
            }
            Self::ClearBoard => ints(&[107]),
            // Our texts are short ASCII, which Java's modified UTF-8 leaves as it is.
            Self::Error(text) => {
                [&ints(&[901]), &(text.len() as u16).to_be_bytes()[..], text.as_bytes()].concat()
            }
            Self::Unknown(code) => ints(&[*code]),
        }
    }

    pub fn decode(reader: &mut Reader) -> Result<Self, Truncated> {
        Ok(match int(reader)? {
            101 => Self::Connected,
            102 => Self::Disconnected,
            103 => Self::Start(if reader.u8()? != 0 { Side::First } else { Side::Second }),
            104 => Self::Moved(Side::First, Square::decode(reader)?),
            105 => Self::Moved(Side::Second, Square::decode(reader)?),
            106 => STATUSES
                .get(reader.u32()? as usize)
                .map_or(Self::Unknown(106), |s| Self::Status(*s)),
            107 => Self::ClearBoard,
            901 => {
                let length = reader.u16()?;
                Self::Error(decode_modified_utf8(reader.bytes(length.into())?))
            }
            other => Self::Unknown(other),
        })
    }
}
