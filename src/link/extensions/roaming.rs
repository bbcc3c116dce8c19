//! "Roaming" in PROTOCOL.md: following a peer to a new address, once that address is validated.

use std::net::SocketAddr;

use rand::RngExt;
use rand_chacha::ChaCha20Rng;

use crate::Time;
use crate::link::Event;
use crate::link::connection::{Connection, Delivery};
use crate::link::output::Output;
use crate::link::recovery::Load;
use crate::link::wire::Content;

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Roaming {
    candidate: Option<Candidate>,
    /// The token of the peer's own challenge, which we send back until the peer follows us.
    their_token: Option<u64>,
}

/// An address at which the peer may now be.
#[derive(Debug, Clone)]
struct Candidate {
    address: SocketAddr,
    token: u64,
    is_challenge_due: bool,
    /// The token of a challenge from that address. Then both sides have new addresses.
    response_due: Option<u64>,
}

impl Roaming {
    /// The response that we owe the peer, if it has challenged our own address.
    pub fn response(&self) -> Option<Content> {
        self.their_token.map(Content::Response)
    }
}

impl Connection {
    /// Takes note of where a packet with a new largest number came from. A packet of the stream
    /// has no `content` that matters here.
    pub(in crate::link) fn on_newest_packet(
        &mut self,
        now: Time,
        from: SocketAddr,
        content: Option<&Content>,
        rng: &mut ChaCha20Rng,
        output: &mut Output,
    ) {
        let challenge = match content {
            Some(&Content::Challenge(token)) => Some(token),
            _ => None,
        };
        if from != self.handshake.address {
            log::trace!("a packet came from {from}, so that address is challenged");
            self.roaming.candidate.take_if(|candidate| candidate.address != from);
            let candidate = self.roaming.candidate.get_or_insert_with(|| Candidate {
                address: from,
                token: rng.random(),
                is_challenge_due: false,
                response_due: None,
            });
            // Two packets for one, at most, keep the address under three times its own bytes.
            candidate.is_challenge_due = true;
            candidate.response_due = challenge.or(candidate.response_due);
        }
        // The peer challenges each packet from a new address. Any other packet shows that it has
        // validated ours.
        if challenge.is_none() && self.roaming.their_token.take().is_some() {
            self.start_timer(now);
            self.on_peer_heard_us(now, output);
        }
    }

    /// Appends the next packet for an address that is not validated yet. Returns that address.
    pub(in crate::link) fn write_challenge(
        &mut self,
        now: Time,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        let candidate = self.roaming.candidate.as_mut()?;
        let to = candidate.address;
        // The challenge comes last, as any later packet would tell the peer to stop responding.
        let content = if let Some(token) = candidate.response_due.take() {
            Content::Response(token)
        } else if std::mem::take(&mut candidate.is_challenge_due) {
            Content::Challenge(candidate.token)
        } else {
            return None;
        };
        let number = self.take_packet_number();
        self.write_packet(now, number, content, Load::Ack, buffer);
        Some(to)
    }

    pub(in crate::link) fn on_challenge(&mut self, now: Time, token: u64) {
        if self.roaming.their_token.replace(token) != Some(token) {
            self.start_timer(now);
        }
        self.ack_timer.send_by(now);
    }

    pub(in crate::link) fn on_response(
        &mut self,
        now: Time,
        from: SocketAddr,
        token: u64,
        output: &mut Output,
    ) {
        let candidate = &mut self.roaming.candidate;
        if candidate.take_if(|it| it.address == from && it.token == token).is_some() {
            self.handshake.address = from;
            self.on_path_changed();
            output.event(Event::PeerMoved(from));
        }
        if from == self.handshake.address {
            self.ack_timer.send_by(now);
        }
    }

    /// The new path may be longer or narrower, and may carry only smaller datagrams.
    fn on_path_changed(&mut self) {
        self.path.on_moved();
        if let Delivery::Stream(stream) = &mut self.delivery {
            stream.on_moved();
        }
    }
}

#[cfg(feature = "meet")]
impl crate::link::Link {
    /// For a layer that has taken another route to the peer, which the link cannot see.
    pub(crate) fn on_path_changed(&mut self) {
        if let Some(connection) = self.state.connection_mut() {
            connection.on_path_changed();
        }
    }
}
