//! The table as its user sees it, with a plain link for each peer.

use std::net::SocketAddr;

use super::{Member, PeerId, Route, Table};
use crate::Time;
use crate::link::wire::Datagram;
use crate::link::{Config, Event, Link, Transmit, canonical};

impl Member for Link {
    fn link(&self) -> &Link {
        self
    }

    fn set_short_of_memory(&mut self, is_short: bool) {
        Link::set_short_of_memory(self, is_short);
    }
}

impl Table {
    /// Each caller's link listens on the terms of `config`, whose `peer` is ignored.
    ///
    /// Nonces and keys come from `seed`, so outside tests it must be fresh, secret randomness.
    pub fn new(config: Config, seed: [u8; 32]) -> Self {
        Self::of_members(config, seed)
    }

    /// With this many peers, further callers are refused as busy. It is 1,024, unless changed.
    pub fn set_max_peers(&mut self, most: usize) {
        self.limit_peers(most);
    }

    /// Takes whatever arrived on the socket.
    pub fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        let from = canonical(from);
        let datagram = Datagram::decode(bytes);
        let has_room = self.has_room_for(from);
        let make = |config, seed| Link::new(now, config, seed);
        let Route::To(id) = self.route(now, from, &datagram, has_room, make) else { return };
        let Some(link) = self.link_mut(id) else { return };
        link.handle_decoded(now, from, &datagram);
        // A caller is no peer until it has proved its address.
        while link.peer().is_none() && link.poll_event().is_some() {}
        if let Some(link) = self.update(now, id).and_then(|earlier| self.link_mut(earlier)) {
            link.abort(now);
        }
    }

    /// Lets time pass. Calling it early or late does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        for id in self.take_due(now) {
            if let Some(link) = self.link_mut(id) {
                link.handle_timeout(now);
            }
        }
    }

    /// The next thing that happened, and to which peer.
    ///
    /// A peer's first event is [`Event::Connected`], and its last is [`Event::Ended`].
    pub fn poll_event(&mut self) -> Option<(PeerId, Event)> {
        loop {
            let &id = self.to_report.first()?;
            match self.member_mut(id).and_then(Link::poll_event) {
                Some(event) => {
                    // Taking a message makes room, which the peer may need to hear of.
                    self.to_send.insert(id);
                    return Some((id, event));
                }
                None => self.to_report.remove(&id),
            };
        }
    }

    /// The next datagram to send now, if any.
    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        if let Some(refusal) = self.poll_refusal() {
            return Some(refusal);
        }
        loop {
            let &id = self.to_send.first()?;
            if let Some(transmit) = self.member_mut(id).and_then(|link| link.poll_transmit(now)) {
                return Some(transmit);
            }
            self.to_send.remove(&id);
            self.update(now, id);
            if self.member(id).is_some_and(Link::is_spent) {
                self.retire(now, id);
            }
        }
    }

    /// Forgets a link that has ended, once the user has taken its last event.
    fn retire(&mut self, now: Time, id: PeerId) {
        if self.to_report.contains(&id) {
            self.timers.set(id, Some(now));
        } else {
            self.remove(id);
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) if nothing arrives first.
    /// Ask after [`poll_transmit`](Self::poll_transmit) has given all that it has.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.next_deadline()
    }

    /// The connected peers, the oldest first.
    pub fn peers(&self) -> Vec<PeerId> {
        self.ids().into_iter().filter(|&id| self.is_proven(id)).collect()
    }

    /// A peer's link, until it has ended.
    pub fn link(&self, peer: PeerId) -> Option<&Link> {
        self.member(peer)
    }

    /// A peer's link, to send on or to close. Leave its `handle_` and `poll_` methods to the table.
    pub fn link_mut(&mut self, peer: PeerId) -> Option<&mut Link> {
        self.member(peer)?;
        self.to_report.insert(peer);
        self.to_send.insert(peer);
        self.member_mut(peer)
    }
}

impl<T: Member> Table<T> {
    pub(crate) fn limit_peers(&mut self, most: usize) {
        self.max_peers = most;
    }

    /// A restarted peer needs no new place, as it frees its old one.
    pub(crate) fn has_room_for(&self, caller: SocketAddr) -> bool {
        self.proven_count()
            < self.max_peers.saturating_add(self.proven_at.contains_key(&caller).into())
    }
}

impl Link {
    /// It has ended, and will never want to send again.
    pub(in crate::link) fn is_spent(&self) -> bool {
        self.ending().is_some() && self.poll_timeout().is_none()
    }
}
