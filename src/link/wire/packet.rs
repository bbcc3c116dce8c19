//! Packets: the datagrams of a connection. The header is always readable; a secret seals the body.

use super::reader::Reader;
use super::{Malformed, without_checksum};

pub(super) const IS_PACKET: u8 = 0x80;
const FROM_FIRST: u8 = 0x40;
const SEALED: u8 = 0x20;
const PROMPT: u8 = 0x10;
const KIND_MASK: u8 = 0x0f;

/// The echo, the ack and the loss.
const FIXED_BODY_BYTES: usize = 5;
const TAG_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PacketKind {
    Ack,
    Ping,
    Data,
    Close,
    Challenge,
    Response,
    Reset,
    // The rest belong to the stream, and have the body that `wire::stream` describes.
    Segment(Traffic),
    Sack,
    Repair,
    Probe,
}

/// What a sender has queued. It decides how the data is sent, and how soon it is acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    /// One message after a pause, such as a move.
    Lone,
    /// Messages at a steady rate.
    Trickle,
    /// More than can leave at once.
    Backlog,
}

impl PacketKind {
    /// Each at the index of its number on the wire.
    const ALL: [Self; 13] = [
        Self::Ack,
        Self::Ping,
        Self::Data,
        Self::Close,
        Self::Challenge,
        Self::Response,
        Self::Segment(Traffic::Lone),
        Self::Segment(Traffic::Trickle),
        Self::Segment(Traffic::Backlog),
        Self::Sack,
        Self::Reset,
        Self::Repair,
        Self::Probe,
    ];

    fn decode(flags: u8) -> Option<Self> {
        Self::ALL.get(usize::from(flags & KIND_MASK)).copied()
    }

    fn encode(self) -> u8 {
        Self::ALL.iter().position(|&kind| kind == self).unwrap_or_default() as u8
    }

    pub fn belongs_to_stream(self) -> bool {
        matches!(self, Self::Segment(_) | Self::Sack | Self::Repair | Self::Probe)
    }
}

/// Is this the first byte of one of the stream's packets?
pub(super) fn is_of_stream(flags: u8) -> bool {
    flags & IS_PACKET != 0 && PacketKind::decode(flags).is_some_and(PacketKind::belongs_to_stream)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub kind: PacketKind,
    /// The sender won the tie-break, so a packet can stand in for a lost sync-2.
    pub from_first: bool,
    pub sealed: bool,
    /// Sent the moment the echoed packet arrived, so it times the round trip.
    pub prompt: bool,
    pub id: u32,
    /// The low bits of a count from 1 that never repeats, not even for a copy.
    pub number: u32,
}

impl Header {
    pub const BYTES: usize = 9;

    /// The size of what follows the body.
    pub fn trailer_bytes(sealed: bool) -> usize {
        if sealed { TAG_BYTES } else { CHECKSUM_BYTES }
    }

    /// A whole packet, but for its checksum or tag.
    pub fn encode_with(&self, body: &Body) -> Vec<u8> {
        let mut bytes = self.encode().to_vec();
        body.write(&mut bytes);
        bytes
    }

    pub fn encode(&self) -> [u8; Self::BYTES] {
        let flag = |set, bit| if set { bit } else { 0 };
        let flags = IS_PACKET
            | flag(self.from_first, FROM_FIRST)
            | flag(self.sealed, SEALED)
            | flag(self.prompt, PROMPT);
        let mut bytes = [flags | self.kind.encode(); Self::BYTES];
        bytes[1..5].copy_from_slice(&self.id.to_be_bytes());
        bytes[5..].copy_from_slice(&self.number.to_be_bytes());
        bytes
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packet<'a> {
    pub header: Header,
    /// The encoded body, or if sealed its ciphertext and tag.
    pub payload: &'a [u8],
}

impl<'a> Packet<'a> {
    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let flags = Reader::new(bytes).u8()?;
        let sealed = flags & SEALED != 0;
        let mut reader = Reader::new(if sealed { bytes } else { without_checksum(bytes)? });
        let kind = PacketKind::decode(reader.u8()?).ok_or(Malformed::UnknownType)?;
        let header = Header {
            kind,
            from_first: flags & FROM_FIRST != 0,
            sealed,
            prompt: flags & PROMPT != 0,
            id: reader.u32()?,
            number: reader.u32()?,
        };
        let fixed_bytes = if kind.belongs_to_stream() { 0 } else { FIXED_BODY_BYTES };
        if reader.rest().len() < fixed_bytes + if sealed { TAG_BYTES } else { 0 } {
            return Err(Malformed::Truncated);
        }
        Ok(Self { header, payload: reader.rest() })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Body {
    /// The low bits of the highest packet number received.
    pub echo: u16,
    /// The sequence number of the next message expected.
    pub ack: u16,
    /// The loss that the sender reckons on towards itself, in 256ths.
    pub loss: u8,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Ack,
    Ping,
    /// Consecutive messages, of which the first has the number `sequence`.
    Data {
        sequence: u16,
        messages: Vec<Vec<u8>>,
    },
    Close,
    /// Ends the connection at once, whatever is still undelivered.
    Reset,
    Challenge(u64),
    Response(u64),
}

impl Content {
    /// The room for content in a datagram of this size, sealed or not.
    pub const fn room_in(datagram: usize) -> usize {
        datagram - Header::BYTES - FIXED_BODY_BYTES - TAG_BYTES
    }

    pub fn kind(&self) -> PacketKind {
        match self {
            Self::Ack => PacketKind::Ack,
            Self::Ping => PacketKind::Ping,
            Self::Data { .. } => PacketKind::Data,
            Self::Close => PacketKind::Close,
            Self::Reset => PacketKind::Reset,
            Self::Challenge(_) => PacketKind::Challenge,
            Self::Response(_) => PacketKind::Response,
        }
    }
}

impl Body {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.echo.to_be_bytes());
        bytes.extend(self.ack.to_be_bytes());
        bytes.push(self.loss);
        match &self.content {
            Content::Ack | Content::Ping | Content::Close | Content::Reset => {}
            Content::Challenge(token) | Content::Response(token) => {
                bytes.extend(token.to_be_bytes());
            }
            Content::Data { sequence, messages } => {
                bytes.extend(sequence.to_be_bytes());
                for message in messages {
                    bytes.extend((message.len() as u16).to_be_bytes());
                    bytes.extend(message);
                }
            }
        }
    }

    pub fn decode(kind: PacketKind, bytes: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(bytes);
        let (echo, ack, loss) = (reader.u16()?, reader.u16()?, reader.u8()?);
        let content = match kind {
            PacketKind::Ack => Content::Ack,
            PacketKind::Ping => Content::Ping,
            PacketKind::Close => Content::Close,
            PacketKind::Reset => Content::Reset,
            PacketKind::Challenge => Content::Challenge(reader.u64()?),
            PacketKind::Response => Content::Response(reader.u64()?),
            PacketKind::Data => {
                let sequence = reader.u16()?;
                let mut messages = Vec::new();
                while !reader.rest().is_empty() {
                    let length = reader.u16()?;
                    messages.push(reader.bytes(length.into())?.to_vec());
                }
                Content::Data { sequence, messages }
            }
            PacketKind::Segment(_) | PacketKind::Sack | PacketKind::Repair | PacketKind::Probe => {
                return Err(Malformed::UnknownType);
            }
        };
        Ok(Self { echo, ack, loss, content })
    }
}
