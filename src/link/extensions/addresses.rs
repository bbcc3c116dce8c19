//! A peer with several addresses: calling each, and looking for a silent peer at the others.

use std::net::SocketAddr;
use std::time::Duration;

use crate::Time;
use crate::link::call::{Call, Purpose};
use crate::link::link::State;
use crate::link::recovery::Load;
use crate::link::wire::Content;
use crate::link::{Link, canonical};

/// Adding one more address than this forgets the oldest.
pub(in crate::link) const MAX_ADDRESSES: usize = 16;
/// The slowest pace of the backoff, since nothing shows that the peer is at these addresses.
const SEARCH_INTERVAL: Duration = Duration::from_millis(1020);

/// The addresses that the user has given: where the peer may be, and where we are ourselves.
#[derive(Debug, Clone)]
pub(in crate::link) struct Addresses {
    peer: Vec<SocketAddr>,
    own: Vec<SocketAddr>,
    /// The user named the peer. Otherwise these addresses are guesses, and may be anyone's.
    are_named: bool,
    search_pings: usize,
    next_search_at: Time,
}

impl Addresses {
    pub fn new(peer: &[SocketAddr], own: &[SocketAddr]) -> Self {
        Self {
            peer: peer.iter().copied().map(canonical).collect(),
            own: own.iter().copied().map(canonical).collect(),
            are_named: !peer.is_empty(),
            search_pings: 0,
            next_search_at: Time::ZERO,
        }
    }

    pub fn of_peer(&self) -> &[SocketAddr] {
        &self.peer
    }

    fn add(&mut self, address: SocketAddr) {
        if !self.peer.contains(&address) {
            if self.peer.len() >= MAX_ADDRESSES {
                self.peer.remove(0);
            }
            self.peer.push(address);
        }
    }

    /// Did the user name this host? NAT may change the port, so only the IP has to match.
    pub fn names(&self, address: SocketAddr) -> bool {
        self.are_named && self.peer.iter().any(|known| known.ip() == address.ip())
    }

    /// A socket that is bound to every address also has its port on all of loopback.
    pub fn is_own(&self, address: SocketAddr) -> bool {
        self.own.iter().filter(|own| own.port() == address.port()).any(|own| {
            own.ip() == address.ip() || (own.ip().is_unspecified() && address.ip().is_loopback())
        })
    }

    fn others(&self, present: SocketAddr) -> impl Iterator<Item = SocketAddr> {
        self.peer.iter().copied().filter(move |&address| address != present)
    }
}

impl Link {
    /// Calls `address` as well, for a peer whose possible addresses are learned one by one.
    ///
    /// The addresses are called in turn, and only the latest 16 are kept. A link that began by
    /// listening still takes a call from anyone, and no refusal ends it. Once the link has a peer,
    /// it looks for that peer at these addresses in a silence, and moves only on proof.
    pub fn add_address(&mut self, now: Time, address: SocketAddr) {
        self.now = now;
        let address = canonical(address);
        self.addresses.add(address);
        if !matches!(self.state, State::Listening | State::Calling) {
            return;
        }
        self.state = State::Calling;
        let handshaker = &mut self.handshaker;
        // If we have just answered that address, a second nonce would look like a restart.
        let answered = handshaker.half_open.iter().rfind(|it| it.address == address);
        let answered_with = answered.map(|handshake| handshake.offer.clone());
        if let Some(call) = &mut handshaker.call {
            if let Some(offer) = answered_with
                && !call.is_to(address)
            {
                call.change_offer(now, offer, address);
            }
            call.add_target(now, address);
        } else {
            let offer = answered_with.unwrap_or_else(|| handshaker.new_offer(now));
            let call = Call::new(now, offer, vec![address], Purpose::Anyone, self.policy);
            handshaker.call = Some(call);
        }
    }

    /// When to look for a silent peer at another of its addresses.
    pub(in crate::link) fn next_search_ping(&self) -> Option<Time> {
        self.silence()?;
        self.addresses.others(self.peer()?).next()?;
        Some(self.addresses.next_search_at.max(self.now))
    }

    /// Pings the peer's other addresses in turn. If it answers from one, roaming does the rest.
    pub(in crate::link) fn write_search_ping(
        &mut self,
        now: Time,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        if self.next_search_ping()? > now {
            return None;
        }
        let others = Vec::from_iter(self.addresses.others(self.peer()?));
        let to = others[self.addresses.search_pings % others.len()];
        self.addresses.search_pings += 1;
        self.addresses.next_search_at = now + SEARCH_INTERVAL;
        log::trace!("looking for the peer at {to}");
        let connection = self.state.connection_mut()?;
        let number = connection.take_packet_number();
        connection.write_packet(now, number, Content::Ping, Load::Ack, buffer);
        Some(to)
    }
}
