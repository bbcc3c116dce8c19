//! The peers of one port, and the threads that wait for each.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::{Arc, Condvar};

use super::session::{Half, Session};
use super::{Notice, OnNotice, SocketError};
use crate::link::layer::Layer;
use crate::link::table::{Member, Route};
use crate::link::wire::Datagram;
use crate::link::{Ending, Link, PeerId, Table};
use crate::{Time, earliest};

/// What a blocked thread waits for.
pub(super) type Condition = fn(&Session) -> bool;

/// The threads that may wait for one peer at the same time.
#[derive(Debug, Clone, Copy)]
pub(super) enum Waiter {
    Reader,
    Writer,
    /// It waits until more is worth writing.
    Producer,
}

impl From<Half> for Waiter {
    fn from(half: Half) -> Self {
        match half {
            Half::Read => Self::Reader,
            Half::Write => Self::Writer,
        }
    }
}

/// Gives each caller of a listener its layer, and the ear for its notices.
pub type Equip = Box<dyn FnMut() -> (Box<dyn Layer>, OnNotice) + Send>;

pub(super) struct Peer {
    pub session: Session,
    pub layer: Box<dyn Layer>,
    pub on_notice: OnNotice,
    /// How many of its halves the user holds, or will hold once it is accepted.
    pub halves: usize,
    /// These two have an item for each [`Waiter`].
    awaited: [Option<Condition>; 3],
    signals: [Arc<Condvar>; 3],
}

impl Peer {
    pub fn new(link: Link, layer: Box<dyn Layer>, on_notice: OnNotice) -> Self {
        let session = Session::new(link);
        Self {
            session,
            layer,
            on_notice,
            halves: 2,
            awaited: [None; 3],
            signals: Default::default(),
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.layer.peer(self.link())
    }

    pub fn advance(&mut self, now: Time) {
        self.session.advance(now, |event| (self.on_notice)(Notice::Event(event)));
    }

    /// The signal that will come once `condition` holds.
    pub fn watch(&mut self, waiter: Waiter, condition: Condition) -> Arc<Condvar> {
        self.awaited[waiter as usize] = Some(condition);
        self.signals[waiter as usize].clone()
    }

    /// The signals that are due.
    pub fn take_signals(&mut self) -> impl Iterator<Item = Arc<Condvar>> {
        self.awaited.iter_mut().zip(&self.signals).filter_map(|(awaited, signal)| {
            awaited.take_if(|holds| holds(&self.session)).map(|_| signal.clone())
        })
    }

    /// It will never want to send again.
    pub fn is_spent(&self) -> bool {
        self.session.link.is_spent() && !self.layer.is_holding()
    }
}

impl Member for Peer {
    fn link(&self) -> &Link {
        &self.session.link
    }

    fn set_short_of_memory(&mut self, is_short: bool) {
        self.session.link.set_short_of_memory(is_short);
    }

    fn deadline(&self) -> Option<Time> {
        earliest([self.session.poll_timeout(), self.layer.poll_timeout()])
    }
}

pub(super) enum Peers {
    /// A socket that has the port to itself.
    One(Box<Peer>),
    Many(Box<Callers>),
}

/// The peers of a listener.
pub(super) struct Callers {
    pub table: Table<Peer>,
    /// Those that are connected, and not yet accepted.
    pub waiting: VecDeque<PeerId>,
    pub arrived: Arc<Condvar>,
    /// The listener has not been dropped.
    pub is_open: bool,
    pub equip: Equip,
}

impl Peers {
    pub fn get(&mut self, id: PeerId) -> Option<&mut Peer> {
        match self {
            Self::One(peer) => Some(peer),
            Self::Many(callers) => callers.table.member_mut(id),
        }
    }

    pub fn ids(&self) -> Vec<PeerId> {
        match self {
            Self::One(_) => vec![PeerId::ONLY],
            Self::Many(callers) => callers.table.ids(),
        }
    }

    /// Adds the peers that the datagram has changed to `changed`.
    pub fn handle_datagram(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &[u8],
        changed: &mut BTreeSet<PeerId>,
    ) {
        match self {
            Self::One(peer) => peer.layer.handle_datagram(now, from, bytes, &mut peer.session.link),
            Self::Many(callers) => callers.handle_datagram(now, from, bytes, changed),
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        match self {
            Self::One(peer) => peer.deadline(),
            Self::Many(callers) => callers.table.next_deadline(),
        }
    }

    /// Is there nothing left for the port to do?
    pub fn are_done(&self) -> bool {
        match self {
            Self::One(peer) => peer.is_spent(),
            Self::Many(callers) => !callers.is_open && callers.table.proven_count() == 0,
        }
    }
}

impl Callers {
    fn handle_datagram(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &[u8],
        changed: &mut BTreeSet<PeerId>,
    ) {
        let datagram = Datagram::decode(bytes);
        let has_room = self.is_open && self.table.has_room_for(from);
        let make = |config, seed| {
            let (layer, on_notice) = (self.equip)();
            Peer::new(Link::new(now, config, seed), layer, on_notice)
        };
        let Route::To(id) = self.table.route(now, from, &datagram, has_room, make) else { return };
        let Some(peer) = self.table.member_mut(id) else { return };
        let was_connected = peer.link().peer().is_some();
        peer.session.link.handle_decoded(now, from, &datagram);
        changed.insert(id);
        if was_connected || peer.link().peer().is_none() {
            return;
        }
        self.waiting.push_back(id);
        self.arrived.notify_one();
        if let Some(earlier) = self.table.update(now, id)
            && let Some(peer) = self.table.member_mut(earlier)
        {
            peer.session.fail(now, SocketError::Ended(Ending::Reset));
            changed.insert(earlier);
        }
    }
}
