//! The handshake: rules 1 to 4 under "Handshake" in PROTOCOL.md, and who is first.
//!
//! Rule 5, the hello, is the game's. Rule 6, to ignore late syncs, is an arm of `Link::receive`.

use std::collections::VecDeque;
use std::net::SocketAddr;

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;

use super::call::{Call, Purpose};
use super::extensions::secret::Exchanges;
use super::nonces::{Handshake, Offer};
use super::output::Output;
use super::recovery::Policy;
use super::wire::{Answer, Packet, Sync};
use super::{Config, Dropped, Transmit, canonical};
use crate::Time;

/// The oldest is forgotten first. A caller that loses its place to a flood just calls again.
const MAX_HALF_OPEN: usize = 128;

/// Makes connections: it calls, and it answers calls.
#[derive(Debug, Clone)]
pub(super) struct Handshaker {
    pub call: Option<Box<Call>>,
    /// The handshakes in which we have answered, and the other side has not yet. Oldest first.
    pub half_open: VecDeque<Handshake>,
    pub rng: ChaCha20Rng,
    pub secret: Option<Exchanges>,
    offers_stream: bool,
    policy: &'static dyn Policy,
}

/// Names a half-open handshake that the other side has just completed.
#[derive(Debug)]
pub(super) struct Completed {
    pub index: usize,
    /// This side is first, and so plays X.
    pub first: bool,
    pub has_sent_sync_2: bool,
}

impl Handshaker {
    pub fn new(config: &Config, policy: &'static dyn Policy, seed: [u8; 32]) -> Self {
        Self {
            call: None,
            half_open: VecDeque::new(),
            rng: ChaCha20Rng::from_seed(seed),
            secret: config.secret.clone().map(Exchanges::new),
            offers_stream: config.bulk && !config.textbook,
            policy,
        }
    }

    /// Draws a new nonce. An `Offer` is that nonce, with the extensions that we offer beside it.
    pub fn new_offer(&mut self, now: Time) -> Offer {
        Offer::new(now, self.secret.as_ref(), self.offers_stream, &mut self.rng)
    }

    pub fn call_named_peer(&mut self, now: Time, addresses: Vec<SocketAddr>) {
        let offer = self.new_offer(now);
        self.call = Some(Call::new(now, offer, addresses, Purpose::NamedPeer, self.policy));
    }

    /// Rule 1: a caller sends sync-1 again and again, until it is connected.
    pub fn poll_call(&mut self, now: Time, output: &mut Output) -> Option<Transmit> {
        self.call.as_mut()?.poll_transmit(now, output)
    }

    /// Rule 2: answer each sync-1 with a sync-2, and remember the two nonces.
    pub fn on_sync_1(
        &mut self,
        now: Time,
        from: SocketAddr,
        sync: &Sync,
        output: &mut Output,
    ) -> Result<(), Dropped> {
        let known = self.half_open.iter().position(|it| it.includes(sync) && it.address == from);
        let index = match known {
            Some(index) => index,
            None => self.remember(now, from, sync)?,
        };
        let handshake = &mut self.half_open[index];
        handshake.syncs_received.record(sync.number);
        if let Some(call) = &mut self.call
            && call.offer.nonce == handshake.our_nonce()
        {
            // Both sides are calling. We answer the first sync-1 at once. Later ones get no direct
            // reply: the call's timer sends sync-2s in place of its next sync-1s.
            call.keep_answering(handshake);
            if known.is_some() {
                return Ok(());
            }
            call.restart_timer(now);
            handshake.next_sync_number = call.take_sync_number();
        }
        output.reply(from, handshake.sync_2());
        Ok(())
    }

    /// Rule 3: a sync-2 that echoes a nonce of ours completes the handshake.
    pub fn on_sync_2(
        &mut self,
        now: Time,
        from: SocketAddr,
        sync: &Sync,
        answer: &Answer,
    ) -> Result<Completed, Dropped> {
        // If we have replied to this peer's sync-1, `includes` compares its nonce and the echo.
        // Otherwise the echo must be the nonce of our call.
        let half_open = self.find(from, |it| it.includes(sync));
        let index = match half_open {
            Some(index) => index,
            None => self.remember_answer_to_call(now, from, sync, answer)?,
        };
        let handshake = &mut self.half_open[index];
        // An extension: with a secret, the sync-2 must prove that its sender has it.
        handshake.check_proof(answer, sync)?;
        handshake.syncs_received.record(sync.number);
        // The sync-2 claims an address for us, and we have claimed one for its sender.
        let we = (answer.claim, handshake.our_nonce());
        let they = (handshake.claim, handshake.their_nonce);
        Ok(Completed { index, first: is_first(we, they), has_sent_sync_2: half_open.is_some() })
    }

    /// Rule 4: a packet with the right connection id shows that our sync-2 arrived, and completes
    /// the handshake too. It carries no claim, so its flag says who is first.
    pub fn on_packet(&self, from: SocketAddr, packet: &Packet) -> Option<Completed> {
        let index = self.find(from, |handshake| handshake.is_completed_by(packet))?;
        Some(Completed { index, first: !packet.header.from_first, has_sent_sync_2: true })
    }

    /// Takes the completed handshake out, and stops calling.
    pub fn finish(&mut self, completed: &Completed) -> Handshake {
        let mut handshake = self.half_open[completed.index].clone();
        // Forget the handshakes that share our nonce. Forget older ones too, since a late datagram
        // could complete them. But keep an older one with this peer's nonce: the peer may be using it.
        let mut index = 0;
        self.half_open.retain(|other| {
            let is_newer = index > completed.index;
            index += 1;
            other.our_nonce() != handshake.our_nonce()
                && (is_newer || other.their_nonce == handshake.their_nonce)
        });
        if let Some(call) = &mut self.call
            && call.offer.nonce == handshake.our_nonce()
        {
            handshake.next_sync_number = call.take_sync_number();
        }
        self.stop_calling();
        self.half_open.shrink_to_fit();
        // An extension: guesses at a secret are limited, and this one was right.
        if let Some(secret) = &self.secret {
            secret.refund_guess(handshake.address);
        }
        handshake
    }

    /// From now on, nothing can complete a handshake with the call's nonce.
    pub fn stop_calling(&mut self) {
        if let Some(call) = self.call.take() {
            self.half_open.retain(|handshake| handshake.our_nonce() != call.offer.nonce);
        }
    }

    pub fn poll_timeout(&self, now: Time) -> Option<Time> {
        self.call.as_ref().map(|call| call.poll_timeout(now))
    }

    pub fn handle_timeout(&mut self, now: Time) {
        if self.call.as_ref().is_some_and(|call| call.has_expired(now)) {
            self.stop_calling();
        }
    }

    /// Pairs the nonce in `sync` with one of ours. Returns the index of the new handshake.
    ///
    /// The peer that we are calling gets the call's own nonce, so that two calls that cross make
    /// one connection. Anyone else gets a new nonce, whose echo will then validate its address.
    fn remember(&mut self, now: Time, address: SocketAddr, sync: &Sync) -> Result<usize, Dropped> {
        // An extension: each handshake lets the other side test one guess at a secret.
        if let Some(secret) = &mut self.secret {
            secret.take_guess(now, address)?;
        }
        let handshake = match &mut self.call {
            Some(call) if call.is_to(address) && call.offer.can_pair_with(sync) => {
                call.offer.pair_with(sync, address)?
            }
            _ => self.new_offer(now).pair_with(sync, address)?,
        };
        if self.half_open.len() == MAX_HALF_OPEN {
            self.half_open.pop_front();
        }
        self.half_open.push_back(handshake);
        Ok(self.half_open.len() - 1)
    }

    /// A listener sends no sync-1, so this sync-2 is where we first learn the listener's nonce.
    fn remember_answer_to_call(
        &mut self,
        now: Time,
        from: SocketAddr,
        sync: &Sync,
        answer: &Answer,
    ) -> Result<usize, Dropped> {
        let call = self.call.as_ref().filter(|call| call.offer.nonce == answer.echo);
        let call = call.ok_or(Dropped::Stale)?;
        if call.offer.can_pair_with(sync) {
            return self.remember(now, call.address_for(from), sync);
        }
        // With a secret, an offer serves one key exchange only. So the call needs a new one.
        let offer = self.new_offer(now);
        if let Some(call) = &mut self.call {
            call.change_offer(now, offer, from);
        }
        Err(Dropped::ExchangeSpent)
    }

    /// Of the half-open handshakes that match, prefers one that was made at the address `from`.
    fn find(&self, from: SocketAddr, matches: impl Fn(&Handshake) -> bool) -> Option<usize> {
        let found = self.half_open.iter().enumerate().filter(|(_, handshake)| matches(handshake));
        found.max_by_key(|(_, handshake)| handshake.address == from).map(|(index, _)| index)
    }
}

/// "Who is X": the higher IP is first, then the higher port, then the higher nonce. Each side is
/// given as the address that the other claims for it, and its nonce.
fn is_first(we: (SocketAddr, u64), they: (SocketAddr, u64)) -> bool {
    let rank =
        |(address, nonce): (SocketAddr, u64)| (canonical(address).ip(), address.port(), nonce);
    rank(we) > rank(they)
}
