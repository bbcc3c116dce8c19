//! The datagrams that are sent outside a connection: sync-1, sync-2 and the refusal.

use std::fmt;
use std::net::SocketAddr;

use super::reader::Reader;
use super::{
    MAGIC, Malformed, REFUSAL, SYNC_1, SYNC_2, VERSION, read_address, with_checksum, write_address,
};

pub type PakeMessage = [u8; 33];
pub type Proof = [u8; 16];

const PAKE_EXTENSION: u8 = 1;
const PROOF_EXTENSION: u8 = 2;
const REPLACES_EXTENSION: u8 = 3;
const STREAM_EXTENSION: u8 = 6;

/// A sync-1, or with an `answer` a sync-2.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sync {
    pub nonce: u64,
    /// Counts the syncs sent with this nonce, so that gaps show the loss rate early.
    pub number: u8,
    pub answer: Option<Answer>,
    pub pake: Option<PakeMessage>,
    pub proof: Option<Proof>,
    /// The id of the connection that the sender believes the receiver to have forgotten.
    pub replaces: Option<u32>,
    /// The sender offers the stream. It is used if both sides do.
    pub stream: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Answer {
    /// The nonce being answered.
    pub echo: u64,
    /// The address at which the sender sees the receiver.
    pub claim: SocketAddr,
}

impl Answer {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = self.echo.to_be_bytes().to_vec();
        write_address(&mut bytes, self.claim);
        bytes
    }

    fn decode(reader: &mut Reader) -> Result<Self, Malformed> {
        Ok(Self { echo: reader.u64()?, claim: read_address(reader)? })
    }
}

impl Sync {
    /// A first sync-1 with no extensions.
    pub fn new(nonce: u64) -> Self {
        Self {
            nonce,
            number: 0,
            answer: None,
            pake: None,
            proof: None,
            replaces: None,
            stream: false,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend([VERSION, if self.answer.is_some() { SYNC_2 } else { SYNC_1 }]);
        bytes.extend(self.nonce.to_be_bytes());
        bytes.push(self.number);
        bytes.extend(self.answer.iter().flat_map(Answer::encode));
        let mut extend = |extension, value: &[u8]| {
            bytes.extend([extension, value.len() as u8]);
            bytes.extend(value);
        };
        if let Some(pake) = &self.pake {
            extend(PAKE_EXTENSION, pake);
        }
        if let Some(proof) = &self.proof {
            extend(PROOF_EXTENSION, proof);
        }
        if let Some(id) = self.replaces {
            extend(REPLACES_EXTENSION, &id.to_be_bytes());
        }
        if self.stream {
            extend(STREAM_EXTENSION, &[]);
        }
        with_checksum(bytes)
    }

    pub(super) fn decode(kind: u8, mut reader: Reader) -> Result<Self, Malformed> {
        let (nonce, number) = (reader.u64()?, reader.u8()?);
        let answer = (kind == SYNC_2).then(|| Answer::decode(&mut reader)).transpose()?;
        let mut sync = Self { number, answer, ..Self::new(nonce) };
        while !reader.rest().is_empty() {
            let (extension, value) = (reader.u8()?, reader.counted()?);
            let wrong_length = |_| Malformed::BadField;
            match extension {
                PAKE_EXTENSION => sync.pake = Some(value.try_into().map_err(wrong_length)?),
                PROOF_EXTENSION => sync.proof = Some(value.try_into().map_err(wrong_length)?),
                REPLACES_EXTENSION => sync.replaces = Some(Reader::new(value).u32()?),
                STREAM_EXTENSION => sync.stream = true,
                _ => {}
            }
        }
        Ok(sync)
    }
}

/// Why one side will not talk to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The two speak different versions of the protocol.
    Version = 1,
    /// The secrets differ, or only one side has one.
    Secret = 2,
    /// The refusing side has another peer already.
    Busy = 3,
    /// The refusing side does not know the connection: it was restarted.
    UnknownConnection = 4,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Version => "the peer speaks another version of the protocol",
            Self::Secret => "the secrets differ, or only one side has one",
            Self::Busy => "the peer is talking to another",
            Self::UnknownConnection => "the peer does not know this connection",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal {
    pub version: u8,
    /// The nonce or the connection id that is refused.
    pub echo: u64,
    pub reason: Reason,
}

impl Refusal {
    pub fn new(echo: u64, reason: Reason) -> Self {
        Self { version: VERSION, echo, reason }
    }

    pub fn encode(&self) -> Vec<u8> {
        let start = [&MAGIC[..], &[self.version, REFUSAL]].concat();
        with_checksum([&start[..], &self.echo.to_be_bytes(), &[self.reason as u8]].concat())
    }

    pub(super) fn decode(version: u8, mut reader: Reader) -> Result<Self, Malformed> {
        let echo = reader.u64()?;
        let reason = match reader.u8()? {
            1 => Reason::Version,
            2 => Reason::Secret,
            3 => Reason::Busy,
            4 => Reason::UnknownConnection,
            _ => return Err(Malformed::BadField),
        };
        Ok(Self { version, echo, reason })
    }
}
