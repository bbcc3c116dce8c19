//! The core of the link, with switches. The real link could not be made to lose one chosen datagram
//! or to send a stale one.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::Time;
use crate::grader::judge::{SocketId, Traffic};
use crate::link::wire::{
    Answer, Body, Content, Datagram, Header, Packet, Sync, describe, with_checksum,
};

const REPEAT_GAP: Duration = Duration::from_millis(100);
const CHECKSUM_BYTES: usize = 4;
/// A type, a length and a value that no version defines.
const UNKNOWN_EXTENSION: [u8; 4] = [0xee, 2, 1, 2];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DatagramKind {
    Sync1,
    Sync2,
    Packet,
}

/// A number for each [`DatagramKind`].
type Counts = [u32; 3];

#[derive(Debug, Default)]
pub struct ScriptedLink {
    pub nonce: u64,
    /// Where we say that we see the program, if not at its real address.
    pub claim: Option<SocketAddr>,
    pub is_calling: bool,
    pub sends_extension: bool,
    /// How many more are lost on the way from the program, and on the way to it.
    pub incoming_losses: Counts,
    pub outgoing_losses: Counts,
    /// Well-formed datagrams from the program, the lost ones too.
    pub arrived: Counts,
    /// Why the latest datagram was dropped, if it was.
    pub drop_reason: Option<String>,

    /// From the program's sync-1, even a lost one.
    pub calling_nonce: Option<u64>,
    pub their_nonce: Option<u64>,
    pub their_claim: Option<SocketAddr>,
    /// From the program's latest packet.
    pub is_program_first: Option<bool>,
    is_first: bool,
    is_connected: bool,
    syncs_sent: u8,
    has_answered: bool,

    /// Every message so far. No script comes near the end of the sequence numbers.
    pub outbox: Vec<Vec<u8>>,
    pub inbox: Vec<Vec<u8>>,
    pub their_ack: usize,
    pub has_their_close: bool,
    has_sent_close: bool,
    pub packets_accepted: BTreeSet<u32>,
    packets_sent: u32,
    repeat_at: Time,
}

fn connection_id(sender: u64, receiver: u64) -> u32 {
    (receiver >> 32) as u32 ^ sender as u32
}

fn is_lost(losses: &mut Counts, kind: DatagramKind) -> bool {
    let left = &mut losses[kind as usize];
    std::mem::replace(left, left.saturating_sub(1)) > 0
}

pub fn without_checksum(mut datagram: Vec<u8>) -> Vec<u8> {
    datagram.truncate(datagram.len().saturating_sub(CHECKSUM_BYTES));
    datagram
}

pub fn transmit(bytes: Vec<u8>, traffic: &mut Traffic) {
    let description = describe(&bytes);
    traffic.send(SocketId::Opponent, bytes, &description);
}

impl ScriptedLink {
    fn send(&mut self, kind: DatagramKind, bytes: Vec<u8>, traffic: &mut Traffic) {
        match is_lost(&mut self.outgoing_losses, kind) {
            true => traffic.record("t3 sent", &format!("{} (lost)", describe(&bytes))),
            false => transmit(bytes, traffic),
        }
    }

    fn our_claim(&self, traffic: &Traffic) -> SocketAddr {
        self.claim.unwrap_or((Ipv4Addr::LOCALHOST, traffic.ports.program).into())
    }

    /// A sync-2 if there is a nonce to `echo`, and a sync-1 if not.
    pub fn send_sync(&mut self, echo: Option<u64>, traffic: &mut Traffic) {
        let answer = echo.map(|echo| Answer { echo, claim: self.our_claim(traffic) });
        let mut bytes = Sync { number: self.syncs_sent, answer, ..Sync::new(self.nonce) }.encode();
        if self.sends_extension {
            bytes = with_checksum([without_checksum(bytes), UNKNOWN_EXTENSION.into()].concat());
        }
        self.syncs_sent = self.syncs_sent.wrapping_add(1);
        self.has_answered |= echo.is_some();
        let kind = if echo.is_some() { DatagramKind::Sync2 } else { DatagramKind::Sync1 };
        self.send(kind, bytes, traffic);
    }

    /// The next packet's bytes.
    pub fn packet(&mut self, content: Content) -> Vec<u8> {
        self.packets_sent += 1;
        let header = Header {
            kind: content.kind(),
            from_first: self.is_first,
            sealed: false,
            prompt: false,
            id: connection_id(self.nonce, self.their_nonce.unwrap_or_default()),
            number: self.packets_sent,
        };
        let echo = self.packets_accepted.last().map_or(0, |&number| number as u16);
        let body = Body { echo, ack: self.inbox.len() as u16, loss: 0, content };
        with_checksum(header.encode_with(&body))
    }

    pub fn send_packet(&mut self, content: Content, traffic: &mut Traffic) {
        self.has_sent_close |= content == Content::Close;
        let bytes = self.packet(content);
        self.send(DatagramKind::Packet, bytes, traffic);
    }

    /// Our messages, from this sequence number on.
    pub fn data_from(&self, sequence: usize) -> Content {
        let messages = self.outbox.iter().skip(sequence).cloned().collect();
        Content::Data { sequence: sequence as u16, messages }
    }

    pub fn repeat_what_is_due(&mut self, traffic: &mut Traffic) {
        if traffic.now < self.repeat_at {
            return;
        } else if self.is_connected && self.their_ack < self.outbox.len() {
            self.send_packet(self.data_from(self.their_ack), traffic);
        } else if self.is_calling && !self.is_connected {
            self.send_sync(None, traffic);
        } else {
            return;
        }
        self.repeat_at = traffic.now + REPEAT_GAP;
    }

    pub fn send_message(&mut self, message: Vec<u8>, traffic: &mut Traffic) {
        self.outbox.push(message);
        self.repeat_at = traffic.now;
        self.repeat_what_is_due(traffic);
    }

    pub fn receive(&mut self, bytes: &[u8], traffic: &mut Traffic) {
        let datagram = Datagram::decode(bytes);
        let kind = match &datagram {
            Ok(Datagram::Sync(Sync { answer: None, nonce, .. })) => {
                self.calling_nonce = Some(*nonce);
                Some(DatagramKind::Sync1)
            }
            Ok(Datagram::Sync(_)) => Some(DatagramKind::Sync2),
            Ok(Datagram::Packet(_)) => Some(DatagramKind::Packet),
            _ => None,
        };
        kind.inspect(|&kind| self.arrived[kind as usize] += 1);
        if kind.is_some_and(|kind| is_lost(&mut self.incoming_losses, kind)) {
            return traffic.record("it sent", &format!("{} (lost)", describe(bytes)));
        }
        traffic.record("it sent", &describe(bytes));
        let outcome = match datagram {
            Ok(Datagram::Sync(sync)) => self.on_sync(&sync, traffic),
            Ok(Datagram::Packet(packet)) => self.on_packet(&packet, traffic),
            _ => Err("it cannot be used"),
        };
        self.drop_reason =
            outcome.err().map(|why| format!("{}, dropped as {why}", describe(bytes)));
    }

    fn connect(&mut self, traffic: &Traffic) {
        if !std::mem::replace(&mut self.is_connected, true) {
            self.repeat_at = traffic.now;
        }
    }

    fn on_sync(&mut self, sync: &Sync, traffic: &mut Traffic) -> Result<(), &'static str> {
        if sync.answer.is_some_and(|answer| answer.echo != self.nonce) {
            return Err("it does not echo our nonce");
        }
        if self.is_connected && self.their_nonce != Some(sync.nonce) {
            return Err("it has another nonce than before");
        }
        self.their_nonce = Some(sync.nonce);
        if sync.answer.is_none() || !self.has_answered {
            self.send_sync(Some(sync.nonce), traffic);
        }
        if let Some(answer) = sync.answer.filter(|_| self.their_claim.is_none()) {
            let rank = |claim: SocketAddr, nonce| (claim.ip().to_canonical(), claim.port(), nonce);
            self.is_first =
                rank(answer.claim, self.nonce) > rank(self.our_claim(traffic), sync.nonce);
            self.their_claim = Some(answer.claim);
            self.connect(traffic);
        }
        Ok(())
    }

    fn on_packet(&mut self, packet: &Packet, traffic: &mut Traffic) -> Result<(), &'static str> {
        let header = packet.header;
        if self.their_nonce.map(|nonce| connection_id(nonce, self.nonce)) != Some(header.id) {
            return Err("its connection id is wrong");
        }
        let body = Body::decode(header.kind, packet.payload).ok().filter(|_| !header.sealed);
        let body = body.ok_or("its content cannot be read")?;
        if header.number == 0 || !self.packets_accepted.insert(header.number) {
            return Err("its packet number is not new");
        }
        // Giving way keeps a mistake about who is first from failing every other check.
        self.is_program_first = Some(header.from_first);
        self.is_first = !header.from_first;
        self.connect(traffic);
        self.their_ack = self.their_ack.max(body.ack.into());
        match body.content {
            Content::Data { sequence, messages } => {
                let known = self.inbox.len().checked_sub(sequence.into());
                let known = known.ok_or("its sequence number leaves a gap")?;
                self.inbox.extend(messages.into_iter().skip(known));
            }
            Content::Close => self.has_their_close = true,
            Content::Ping => {}
            _ => return Ok(()),
        }
        match (self.has_their_close, self.has_sent_close) {
            (true, true) => {}
            (false, false) => self.send_packet(Content::Ack, traffic),
            _ => self.send_packet(Content::Close, traffic),
        }
        Ok(())
    }
}
