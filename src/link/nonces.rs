//! Our nonce, the peer's, and what the two settle: the syncs' fields and the connection ids.

use std::net::SocketAddr;

use rand::RngExt;
use rand_chacha::ChaCha20Rng;

use super::Dropped;
use super::extensions::cipher::{Plaintext, Protection};
use super::extensions::secret::{Exchange, Exchanges};
use super::received::ReceivedSyncs;
use super::wire::{Answer, Packet, PakeMessage, Sync};
use crate::Time;

/// Our half of a handshake: a nonce, and the extensions that we offer with it.
#[derive(Debug, Clone)]
pub(super) struct Offer {
    pub nonce: u64,
    pub made_at: Time,
    pub offers_stream: bool,
    /// Every sync-2 with this nonce must carry one claim, so the first is kept.
    claim: Option<SocketAddr>,
    /// With a secret, our half of the key exchange.
    exchange: Option<Exchange>,
}

impl Offer {
    pub fn new(
        now: Time,
        secret: Option<&Exchanges>,
        offers_stream: bool,
        rng: &mut ChaCha20Rng,
    ) -> Self {
        let exchange = secret.map(|secret| secret.begin(rng));
        Self { nonce: rng.random(), made_at: now, offers_stream, claim: None, exchange }
    }

    /// The fields that our sync-1 and our sync-2 have in common.
    fn sync(&self, number: u8) -> Sync {
        let pake = self.exchange.as_ref().map(|exchange| exchange.message);
        Sync { number, pake, stream: self.offers_stream, ..Sync::new(self.nonce) }
    }

    pub fn sync_1(&self, number: u8, replaces: Option<u32>) -> Vec<u8> {
        Sync { replaces, ..self.sync(number) }.encode()
    }

    /// Without a secret, an offer can be paired with any number of nonces.
    pub fn can_pair_with(&self, sync: &Sync) -> bool {
        self.exchange.as_ref().is_none_or(|exchange| exchange.can_finish_with(sync))
    }

    /// Joins our nonce with that of a `sync` from `address`.
    pub fn pair_with(&mut self, sync: &Sync, address: SocketAddr) -> Result<Handshake, Dropped> {
        let has_stream = self.offers_stream && sync.stream;
        let protection = match (&mut self.exchange, &sync.pake) {
            (None, None) => Protection::Checksum,
            (Some(exchange), Some(message)) => {
                exchange.finish(message, self.nonce, sync.nonce, has_stream)?
            }
            _ => return Err(Dropped::Forged),
        };
        Ok(Handshake {
            claim: *self.claim.get_or_insert(address),
            offer: self.clone(),
            their_nonce: sync.nonce,
            their_pake: sync.pake,
            address,
            next_sync_number: 0,
            syncs_received: ReceivedSyncs::default(),
            has_stream,
            protection,
        })
    }
}

/// Both halves of a handshake. It is half-open until the peer shows that it has both too.
#[derive(Debug, Clone)]
pub(super) struct Handshake {
    pub offer: Offer,
    pub their_nonce: u64,
    their_pake: Option<PakeMessage>,
    /// Where the peer is now.
    pub address: SocketAddr,
    /// Where our sync-2 says that the peer is.
    pub claim: SocketAddr,
    pub next_sync_number: u8,
    pub syncs_received: ReceivedSyncs,
    /// Both sides offered the stream.
    pub has_stream: bool,
    /// A checksum on each packet or, with a secret, encryption.
    pub protection: Protection,
}

impl Handshake {
    pub fn our_nonce(&self) -> u64 {
        self.offer.nonce
    }

    /// Is this one of the peer's syncs in this handshake?
    pub fn includes(&self, sync: &Sync) -> bool {
        let echoes_ours = sync.answer.is_none_or(|answer| answer.echo == self.our_nonce());
        sync.nonce == self.their_nonce && sync.pake == self.their_pake && echoes_ours
    }

    pub fn sync_2(&mut self) -> Vec<u8> {
        let answer = Answer { echo: self.their_nonce, claim: self.claim };
        let proof = self.protection.prove(&answer);
        let number = self.next_sync_number;
        self.next_sync_number = number.wrapping_add(1);
        Sync { answer: Some(answer), proof, ..self.offer.sync(number) }.encode()
    }

    /// With a secret, the peer's sync-2 must prove that it has the same one.
    pub fn check_proof(&self, answer: &Answer, sync: &Sync) -> Result<(), Dropped> {
        self.protection.check_proof(answer, sync.proof)
    }

    pub fn is_completed_by(&self, packet: &Packet) -> bool {
        let number = packet.header.number.into();
        packet.header.id == self.incoming_id()
            && self.protection.open(packet, number, &mut Plaintext::default()).is_ok()
    }

    /// The connection id on the peer's packets.
    pub fn incoming_id(&self) -> u32 {
        connection_id(self.their_nonce, self.our_nonce())
    }

    /// The connection id on our packets.
    pub fn outgoing_id(&self) -> u32 {
        connection_id(self.our_nonce(), self.their_nonce)
    }
}

/// It differs by direction, so that a packet of ours that comes back is not taken for the peer's.
fn connection_id(sender_nonce: u64, receiver_nonce: u64) -> u32 {
    (receiver_nonce >> 32) as u32 ^ sender_nonce as u32
}
