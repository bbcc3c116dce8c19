//! The bytes of the meeting's datagrams. `PROTOCOL.md` has the same layouts as a table.

use std::net::{Ipv4Addr, SocketAddr};

use hkdf::Hkdf;
use sha2::{Digest, Sha256};

use crate::link::canonical;
use crate::link::wire::reader::Reader;
use crate::link::wire::{
    MAX_DATAGRAM, Malformed, read_address, with_checksum, without_checksum, write_address,
};

const START: [u8; 3] = *b"TM\x01";
/// What a relay datagram adds to its payload.
const RELAY_OVERHEAD: usize = 28;
/// The most addresses in a probe or a listing, and the most players in a room.
pub const MAX_LISTED: usize = 8;

/// The public name of one run of the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlayerId(pub u64);

impl PlayerId {
    /// Only its owner and the server know the token, so nobody else can take the player's seat.
    pub fn of(token: u64) -> Self {
        Self(first_number(&Sha256::digest(token.to_be_bytes())))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MeetMessage<'a> {
    /// To the server: take a seat, or keep it.
    Join { room: u32, token: u64, cookie: u64 },
    /// From the server: join again with this cookie, to prove your address.
    Cookie { token: u64, cookie: u64 },
    /// From the server: you have a seat, and these are the others in the room.
    Roster { token: u64, cookie: u64, players: Vec<(PlayerId, SocketAddr)> },
    /// From the server: there is no seat for you.
    Full { token: u64 },
    /// To the server: give up the seat.
    Leave { room: u32, token: u64 },
    /// To the server: pass this on.
    Relay { room: u32, cookie: u64, to: PlayerId, payload: &'a [u8] },
    /// From the server: this was passed on.
    Relayed { from: PlayerId, payload: &'a [u8] },
    /// From the server: nothing was passed on, as your address has no seat.
    NoSeat { cookie: u64 },
    /// Between players, directly or as a payload.
    Probe(RouteProbe),
    /// To an address that the DHT lists: is a player of this room there?
    Knock { room: u32, challenge: u64 },
    /// The answer to a knock, and no longer than one.
    Here { id: PlayerId, echo: u64 },
    /// To a player who was our peer: another has taken your place.
    Replaced { tag: u128 },
    /// From the server, to both ends: it drops what `sender` relays beyond `rate` bytes a second.
    Limited { token: u64, sender: PlayerId, rate: u32 },
}

/// Tests one route. It may ask, answer, or do both.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RouteProbe {
    pub room: u32,
    pub from: PlayerId,
    pub to: PlayerId,
    /// How long the sender had run when it first heard of the receiver. The side that made the
    /// code gives the largest number.
    pub waited_ms: u32,
    /// To be echoed, unless it is 0.
    pub challenge: u64,
    pub echo: u64,
    /// Where else the sender may be reached.
    pub addresses: Vec<SocketAddr>,
    /// Present once the two players' links are connected.
    pub tag: Option<u128>,
}

impl RouteProbe {
    pub fn tag_with(&self, key: &[u8; 32]) -> u128 {
        let mut fields = Vec::new();
        self.write_fields(&mut fields);
        u128::from_be_bytes(keyed_hash(key, &fields))
    }

    fn write_fields(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.room.to_be_bytes());
        bytes.extend([self.from.0, self.to.0].into_iter().flat_map(u64::to_be_bytes));
        bytes.extend(self.waited_ms.to_be_bytes());
        bytes.extend([self.challenge, self.echo].into_iter().flat_map(u64::to_be_bytes));
        bytes.push(self.addresses.len() as u8);
        for &address in &self.addresses {
            write_address(bytes, address);
        }
    }

    fn decode(reader: &mut Reader) -> Result<Self, Malformed> {
        Ok(Self {
            room: reader.u32()?,
            from: PlayerId(reader.u64()?),
            to: PlayerId(reader.u64()?),
            waited_ms: reader.u32()?,
            challenge: reader.u64()?,
            echo: reader.u64()?,
            addresses: read_list(reader, |reader| read_address(reader).map(canonical))?,
            tag: reader.array().ok().map(u128::from_be_bytes),
        })
    }
}

impl<'a> MeetMessage<'a> {
    /// The notice that `receiver` has lost its place. Only the two holders of `key` can make it.
    pub fn replaced(key: &[u8; 32], receiver: PlayerId) -> Self {
        let input = [&b"replaced"[..], &receiver.0.to_be_bytes()].concat();
        Self::Replaced { tag: u128::from_be_bytes(keyed_hash(key, &input)) }
    }

    pub fn encode(&self) -> Vec<u8> {
        let start = |kind: u8, room: Option<&u32>, numbers: &[u64]| {
            let mut bytes = [&START[..], &[kind]].concat();
            bytes.extend(room.iter().flat_map(|room| room.to_be_bytes()));
            bytes.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
            bytes
        };
        let mut bytes = match self {
            Self::Join { room, token, cookie } => start(1, Some(room), &[*token, *cookie]),
            Self::Cookie { token, cookie } => start(2, None, &[*token, *cookie]),
            Self::Roster { token, cookie, .. } => start(3, None, &[*token, *cookie]),
            Self::Full { token } => start(4, None, &[*token]),
            Self::Leave { room, token } => start(5, Some(room), &[*token]),
            Self::Relay { room, cookie, to, .. } => start(6, Some(room), &[*cookie, to.0]),
            Self::Relayed { from, .. } => start(7, None, &[from.0]),
            Self::NoSeat { cookie } => start(8, None, &[*cookie]),
            Self::Probe(_) => start(9, None, &[]),
            Self::Knock { room, challenge } => start(10, Some(room), &[*challenge, 0]),
            Self::Here { id, echo } => start(11, None, &[id.0, *echo]),
            Self::Replaced { .. } => start(12, None, &[]),
            Self::Limited { token, sender, .. } => start(13, None, &[*token, sender.0]),
        };
        match self {
            Self::Roster { players, .. } => {
                bytes.push(players.len() as u8);
                for &(id, address) in players {
                    bytes.extend(id.0.to_be_bytes());
                    write_address(&mut bytes, address);
                }
            }
            Self::Relay { payload, .. } | Self::Relayed { payload, .. } => bytes.extend(*payload),
            Self::Replaced { tag } => bytes.extend(tag.to_be_bytes()),
            Self::Limited { rate, .. } => bytes.extend(rate.to_be_bytes()),
            Self::Probe(probe) => {
                probe.write_fields(&mut bytes);
                bytes.extend(probe.tag.iter().flat_map(|tag| tag.to_be_bytes()));
            }
            _ => {}
        }
        with_checksum(bytes)
    }

    /// [`Malformed::Foreign`] means that it may be a datagram of the link.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Malformed> {
        if !bytes.starts_with(&START) {
            return Err(Malformed::Foreign);
        }
        if bytes.len() > MAX_DATAGRAM + RELAY_OVERHEAD {
            return Err(Malformed::Oversized);
        }
        let reader = &mut Reader::new(without_checksum(bytes)?);
        let [_, _, _, kind] = reader.array()?;
        let read_player =
            |reader: &mut Reader| Ok((PlayerId(reader.u64()?), canonical(read_address(reader)?)));
        Ok(match kind {
            1 => Self::Join { room: reader.u32()?, token: reader.u64()?, cookie: reader.u64()? },
            2 => Self::Cookie { token: reader.u64()?, cookie: reader.u64()? },
            3 => Self::Roster {
                token: reader.u64()?,
                cookie: reader.u64()?,
                players: read_list(reader, read_player)?,
            },
            4 => Self::Full { token: reader.u64()? },
            5 => Self::Leave { room: reader.u32()?, token: reader.u64()? },
            6 => Self::Relay {
                room: reader.u32()?,
                cookie: reader.u64()?,
                to: PlayerId(reader.u64()?),
                payload: reader.rest(),
            },
            7 => Self::Relayed { from: PlayerId(reader.u64()?), payload: reader.rest() },
            8 => Self::NoSeat { cookie: reader.u64()? },
            9 => Self::Probe(RouteProbe::decode(reader)?),
            10 => {
                let knock = Self::Knock { room: reader.u32()?, challenge: reader.u64()? };
                // The padding keeps the answer shorter than the knock.
                reader.u64()?;
                knock
            }
            11 => Self::Here { id: PlayerId(reader.u64()?), echo: reader.u64()? },
            12 => Self::Replaced { tag: u128::from_be_bytes(reader.array()?) },
            13 => Self::Limited {
                token: reader.u64()?,
                sender: PlayerId(reader.u64()?),
                rate: reader.u32()?,
            },
            _ => return Err(Malformed::UnknownType),
        })
    }
}

/// One line about a datagram of the meeting or of the link, for logs and the full screen.
pub fn describe(bytes: &[u8]) -> String {
    let (direction, payload) = match MeetMessage::decode(bytes) {
        Ok(MeetMessage::Relay { payload, .. }) => ("relay: ", payload),
        Ok(MeetMessage::Relayed { payload, .. }) => ("relayed: ", payload),
        _ => ("", bytes),
    };
    let content = match MeetMessage::decode(payload) {
        Ok(MeetMessage::Join { room, .. }) => format!("join room {room}"),
        Ok(MeetMessage::Cookie { .. }) => "cookie".into(),
        Ok(MeetMessage::Roster { players, .. }) => format!("roster of {}", players.len()),
        Ok(MeetMessage::Full { .. }) => "full".into(),
        Ok(MeetMessage::Leave { room, .. }) => format!("leave room {room}"),
        Ok(MeetMessage::Relay { .. } | MeetMessage::Relayed { .. }) => "a second relay".into(),
        Ok(MeetMessage::NoSeat { .. }) => "no seat".into(),
        Ok(MeetMessage::Probe(RouteProbe { echo: 0, .. })) => "probe".into(),
        Ok(MeetMessage::Probe(_)) => "probe's answer".into(),
        Ok(MeetMessage::Knock { room, .. }) => format!("knock for room {room}"),
        Ok(MeetMessage::Here { .. }) => "knock's answer".into(),
        Ok(MeetMessage::Replaced { .. }) => "replaced".into(),
        Ok(MeetMessage::Limited { rate, .. }) => format!("limited to {rate} bytes a second"),
        Err(Malformed::Foreign) if payload.starts_with(b"d1:a") => "DHT ping".into(),
        Err(Malformed::Foreign) if payload.starts_with(b"d2:ip") => "DHT ping's answer".into(),
        Err(Malformed::Foreign) => crate::link::wire::describe(payload),
        Err(why) => format!("{} bytes: {why}", payload.len()),
    };
    format!("{direction}{content}")
}

/// Returns true if this could be one machine's address. Nothing is sent to any other kind.
pub(super) fn is_unicast(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    address.port() != 0 && !ip.is_unspecified() && !ip.is_multicast() && ip != Ipv4Addr::BROADCAST
}

pub(super) fn keyed_hash(key: &[u8; 32], bytes: &[u8]) -> [u8; 16] {
    let mut output = [0; 16];
    Hkdf::<Sha256>::new(None, key).expand(bytes, &mut output).expect("16 bytes are few enough");
    output
}

pub(super) fn first_number(hash: &[u8]) -> u64 {
    Reader::new(hash).u64().unwrap_or_default()
}

fn read_list<T>(
    reader: &mut Reader,
    read_one: impl Fn(&mut Reader) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    match usize::from(reader.u8()?) {
        count @ ..=MAX_LISTED => (0..count).map(|_| read_one(reader)).collect(),
        _ => Err(Malformed::BadField),
    }
}
