//! The bytes of every datagram. `PROTOCOL.md` has the same layouts as tables.

mod describe;
mod packet;
pub(crate) mod reader;
pub mod stream;
mod sync;

use std::net::{IpAddr, SocketAddr};

pub use describe::{Description, describe};
pub use packet::{Body, Content, Header, Packet, PacketKind, Traffic};
use reader::{Reader, Truncated};
pub use sync::{Answer, PakeMessage, Proof, Reason, Refusal, Sync};

pub const VERSION: u8 = 1;
/// Fits the smallest IPv6 path, so nothing is ever fragmented.
pub const BASE_DATAGRAM: usize = 1200;
/// Fits Ethernet, over IPv4. Only the stream may go past the base size, once a probe has arrived.
pub const MAX_DATAGRAM: usize = 1472;
/// Fits a path that carries only 576 bytes, with room for IPv6, UDP and a relay's header.
pub const SMALL_DATAGRAM: usize = 496;

const MAGIC: [u8; 2] = *b"T3";
const SYNC_1: u8 = 1;
const SYNC_2: u8 = 2;
const REFUSAL: u8 = 3;

/// Why a datagram was not even well formed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("longer than {BASE_DATAGRAM} bytes")]
    Oversized,
    #[error("cut short")]
    Truncated,
    #[error("not a t3 datagram")]
    Foreign,
    #[error("wrong checksum")]
    Checksum,
    #[error("unknown type")]
    UnknownType,
    #[error("a field has an impossible value")]
    BadField,
}

impl From<Truncated> for Malformed {
    fn from(_: Truncated) -> Self {
        Self::Truncated
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Datagram<'a> {
    Sync(Sync),
    Refusal(Refusal),
    /// A sync-1 of another version, of which only the nonce can be read.
    OtherVersion {
        version: u8,
        nonce: u64,
    },
    Packet(Packet<'a>),
}

pub type Decoded<'a> = Result<Datagram<'a>, Malformed>;

impl<'a> Datagram<'a> {
    pub fn decode(bytes: &'a [u8]) -> Decoded<'a> {
        let is_of_stream = bytes.first().is_some_and(|&flags| packet::is_of_stream(flags));
        if bytes.len() > if is_of_stream { MAX_DATAGRAM } else { BASE_DATAGRAM } {
            return Err(Malformed::Oversized);
        }
        if bytes.first().ok_or(Truncated)? & packet::IS_PACKET != 0 {
            return Packet::decode(bytes).map(Self::Packet);
        }
        if !bytes.starts_with(&MAGIC) {
            return Err(Malformed::Foreign);
        }
        let mut reader = Reader::new(without_checksum(bytes)?);
        let [_, _, version, kind] = reader.array()?;
        match (version, kind) {
            (_, REFUSAL) => Refusal::decode(version, reader).map(Self::Refusal),
            (VERSION, SYNC_1 | SYNC_2) => Sync::decode(kind, reader).map(Self::Sync),
            (_, SYNC_1) => Ok(Self::OtherVersion { version, nonce: reader.u64()? }),
            _ => Err(Malformed::UnknownType),
        }
    }
}

pub fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

pub fn without_checksum(bytes: &[u8]) -> Result<&[u8], Malformed> {
    let (covered, checksum) = bytes.split_last_chunk().ok_or(Truncated)?;
    let intact = crc32fast::hash(covered) == u32::from_be_bytes(*checksum);
    intact.then_some(covered).ok_or(Malformed::Checksum)
}

/// A family, an IP and a port.
pub fn write_address(bytes: &mut Vec<u8>, address: SocketAddr) {
    match address.ip() {
        IpAddr::V4(ip) => bytes.extend([4].into_iter().chain(ip.octets())),
        IpAddr::V6(ip) => bytes.extend([6].into_iter().chain(ip.octets())),
    }
    bytes.extend(address.port().to_be_bytes());
}

pub fn read_address(reader: &mut Reader) -> Result<SocketAddr, Malformed> {
    let ip = match reader.u8()? {
        4 => IpAddr::from(reader.array::<4>()?),
        6 => IpAddr::from(reader.array::<16>()?),
        _ => return Err(Malformed::BadField),
    };
    Ok(SocketAddr::new(ip, reader.u16()?))
}
