//! Whom a peer's link calls and whom it answers, when the other side may be somewhere new.

use std::net::SocketAddr;

use super::session::Admission;
use super::{NEXT_SEED_STREAM, Peer, draw};
use crate::Time;
use crate::app::session::{GameEvent, Protocol};
use crate::link::{Link, Silence};

impl Peer {
    /// For a saved game that goes on another day. A caller from an address that was not named must
    /// then have the same series. Call it before any other input.
    pub fn allow_peer_to_have_moved(&mut self, now: Time) {
        self.peer_may_have_moved = !self.config.peer.is_empty();
        self.start_link(now);
    }

    /// The peer's name has been looked up again, and these are its addresses now.
    pub fn add_addresses(&mut self, now: Time, addresses: &[SocketAddr]) {
        addresses.iter().for_each(|&address| self.link.add_address(now, address));
        self.config.peer = addresses.into();
    }

    /// Nobody answers, so the peer may be at another address by now.
    pub fn is_unanswered(&self) -> bool {
        self.silent || self.link.peer().is_none()
    }

    /// A new link would take any caller, but without a secret a game stays with its peer's IP.
    pub(super) fn is_stranger_to_the_game(&self, from: SocketAddr) -> bool {
        let takes_anyone = self.config.peer.is_empty() && self.config.secret.is_none();
        let is_elsewhere = self.opponent_at.is_some_and(|at| at.ip() != from.ip().to_canonical());
        takes_anyone && is_elsewhere && self.session.has_played() && self.link.peer().is_none()
    }

    /// What is known of a peer that has connected from `address`.
    pub(super) fn admission_of(&self, address: SocketAddr) -> Admission {
        let link_takes_anyone = self.config.peer.is_empty() || self.peer_may_have_moved;
        let is_named = self.config.peer.iter().any(|named| named.ip() == address.ip());
        match self.opponent_at {
            _ if self.config.secret.is_some() => Admission::HasSecret,
            _ if is_named || !link_takes_anyone => Admission::Expected,
            Some(last) if last.ip() != address.ip() => Admission::Unknown,
            Some(last) if last.port() != address.port() => Admission::SameHost,
            Some(_) => Admission::Expected,
            None => Admission::Unknown,
        }
    }

    pub(super) fn replace_link(&mut self, now: Time) {
        self.earlier = Some(Box::new(self.stats()));
        self.seed = draw(self.seed, NEXT_SEED_STREAM);
        self.start_link(now);
        if self.session.player.is_playing() && !std::mem::replace(&mut self.silent, true) {
            self.session.player.events.push_back(GameEvent::Silent(Silence::NothingArrives));
        }
    }

    fn start_link(&mut self, now: Time) {
        let mut config = self.config.clone();
        let guesses =
            if self.peer_may_have_moved { std::mem::take(&mut config.peer) } else { Vec::new() };
        self.link = Link::new(now, config, self.seed);
        guesses.into_iter().for_each(|address| self.link.add_address(now, address));
    }
}
