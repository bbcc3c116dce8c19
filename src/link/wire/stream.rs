//! The bodies of the stream's packets: "The stream" in PROTOCOL.md.
//!
//! Packet numbers and offsets are written whole, as varints, so a late packet can never be taken
//! for a new one.

use std::time::Duration;

use super::reader::Reader;
use super::{Malformed, PacketKind};

/// A varint has seven bits in each byte, low bits first. The top bit says that another follows.
const MORE: u8 = 0x80;
/// That makes 56 bits, so sums of a few varints never overflow.
pub const LONGEST_VARINT: usize = 8;
/// The unit of the ack delay. The largest value means "longer".
const ACK_DELAY_UNIT_MICROS: u64 = 250;

pub fn write_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= MORE.into() {
        bytes.push(value as u8 | MORE);
        value >>= 7;
    }
    bytes.push(value as u8);
}

pub fn varint_size(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

pub fn read_varint(reader: &mut Reader) -> Result<u64, Malformed> {
    let mut value = 0;
    for index in 0..LONGEST_VARINT {
        let byte = reader.u8()?;
        value |= u64::from(byte & !MORE) << (7 * index);
        if byte & MORE == 0 {
            return Ok(value);
        }
    }
    Err(Malformed::BadField)
}

/// Names a sequence of messages. Each channel has two: one reliable, and one latest-only.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaneId {
    pub channel: u8,
    pub is_latest: bool,
}

impl LaneId {
    fn number(self) -> u64 {
        u64::from(self.channel) << 1 | u64::from(self.is_latest)
    }

    fn from_number(number: u64) -> Result<Self, Malformed> {
        let channel = (number >> 1).try_into().or(Err(Malformed::BadField))?;
        Ok(Self { channel, is_latest: number & 1 == 1 })
    }
}

/// Every packet of the stream begins with this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ack {
    /// The loss that the sender reckons on towards itself, in 256ths.
    pub loss: u8,
    /// The time since the packet `largest` arrived, unless that is too long to say.
    pub delay: Option<Duration>,
    /// The largest packet number received.
    pub largest: u64,
    /// The lowest bit is set if the packet before `largest` arrived, and so on.
    pub bitmap: u8,
}

impl Ack {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        let micros = self.delay.and_then(|delay| u64::try_from(delay.as_micros()).ok());
        let units = micros.and_then(|micros| u8::try_from(micros / ACK_DELAY_UNIT_MICROS).ok());
        bytes.extend_from_slice(&[self.loss, units.unwrap_or(u8::MAX), self.bitmap]);
        write_varint(bytes, self.largest);
    }

    fn decode(reader: &mut Reader) -> Result<Self, Malformed> {
        let [loss, units, bitmap] = reader.array()?;
        let delay = Duration::from_micros(u64::from(units) * ACK_DELAY_UNIT_MICROS);
        let largest = read_varint(reader)?;
        Ok(Self { loss, delay: (units < u8::MAX).then_some(delay), largest, bitmap })
    }
}

/// Says where a segment's bytes belong.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SegmentHeader {
    pub lane: LaneId,
    /// A repair may cover this segment, so the receiver should keep it for a while.
    pub is_repairable: bool,
    pub offset: u64,
    /// In a latest-only lane, how many bytes of its message come before this segment.
    pub position: u32,
}

impl SegmentHeader {
    fn first_field(&self) -> u64 {
        self.lane.number() << 1 | u64::from(self.is_repairable)
    }

    pub fn size(&self) -> usize {
        let position = if self.lane.is_latest { varint_size(self.position.into()) } else { 0 };
        varint_size(self.first_field()) + varint_size(self.offset) + position
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        write_varint(bytes, self.first_field());
        write_varint(bytes, self.offset);
        if self.lane.is_latest {
            write_varint(bytes, self.position.into());
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Segment<'a> {
    pub header: SegmentHeader,
    pub bytes: &'a [u8],
    /// The header and the bytes as they travel, which is what a repair sums.
    pub encoded: &'a [u8],
}

impl<'a> Segment<'a> {
    pub fn decode(encoded: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(encoded);
        let first_field = read_varint(&mut reader)?;
        let lane = LaneId::from_number(first_field >> 1)?;
        let offset = read_varint(&mut reader)?;
        let position = if lane.is_latest { read_varint(&mut reader)? } else { 0 };
        let position = u32::try_from(position).ok().filter(|_| position <= offset);
        let position = position.ok_or(Malformed::BadField)?;
        let header = SegmentHeader { lane, is_repairable: first_field & 1 == 1, offset, position };
        Ok(Self { header, bytes: reader.rest(), encoded })
    }
}

/// A selective ack, which says more than the [`Ack`] before it has room for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sack<'a> {
    /// The highest offsets of all the sender's lanes may add up to this much.
    pub limit: u64,
    /// For some lanes, an offset before which nothing needs to be sent again.
    pub received: Vec<(LaneId, u64)>,
    /// More of the bitmap, from nine packets before the largest on down.
    pub bitmap: &'a [u8],
}

impl<'a> Sack<'a> {
    pub fn write(&self, bytes: &mut Vec<u8>) {
        write_varint(bytes, self.limit);
        bytes.push(self.received.len() as u8);
        for &(lane, offset) in &self.received {
            write_varint(bytes, lane.number());
            write_varint(bytes, offset);
        }
        bytes.extend(self.bitmap);
    }

    fn decode(mut reader: Reader<'a>) -> Result<Self, Malformed> {
        let limit = read_varint(&mut reader)?;
        let mut received = Vec::new();
        for _ in 0..reader.u8()? {
            let lane = LaneId::from_number(read_varint(&mut reader)?)?;
            received.push((lane, read_varint(&mut reader)?));
        }
        Ok(Self { limit, received, bitmap: reader.rest() })
    }
}

/// What follows the [`Ack`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame<'a> {
    Segment(Segment<'a>),
    /// `None` if the ack says it all.
    Sack(Option<Sack<'a>>),
    /// A weighted sum of some earlier segments, from which a lost one can be worked out.
    Repair {
        /// One bit for each earlier packet, from the one just before this: is it in the sum?
        covers: &'a [u8],
        sum: &'a [u8],
    },
    /// Padding, which shows by its arrival that the path carries datagrams of this size.
    Probe,
}

pub fn decode(kind: PacketKind, body: &[u8]) -> Result<(Ack, Frame<'_>), Malformed> {
    let mut reader = Reader::new(body);
    let ack = Ack::decode(&mut reader)?;
    let frame = match kind {
        PacketKind::Segment(_) => Frame::Segment(Segment::decode(reader.rest())?),
        PacketKind::Sack if reader.rest().is_empty() => Frame::Sack(None),
        PacketKind::Sack => Frame::Sack(Some(Sack::decode(reader)?)),
        PacketKind::Repair => Frame::Repair { covers: reader.counted()?, sum: reader.rest() },
        PacketKind::Probe => Frame::Probe,
        _ => return Err(Malformed::UnknownType),
    };
    Ok((ack, frame))
}
