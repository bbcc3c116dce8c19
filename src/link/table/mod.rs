//! Many links behind one port. This file decides whose each datagram is.

mod links;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt;
use std::hash::Hash;
use std::net::SocketAddr;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;

use super::wire::{Datagram, Decoded, Refusal, Sync};
use super::{Config, Link, Reason, Secret, Transmit};
use crate::Time;
use crate::util::shares::Shares;
use crate::util::timers::Timers;

/// A forged call costs the table a link, so callers that have not proved their address are few.
pub(crate) const MAX_UNPROVEN: usize = 2048;
/// A caller repeats its call far more often than this.
const UNPROVEN_FOR: Duration = Duration::from_secs(10);
/// A refusal that finds no room is as good as lost, and its caller asks again.
const MAX_REFUSALS: usize = 256;
const DEFAULT_MAX_PEERS: usize = 1024;
/// Once the links hold this much between them, each takes only one message at a time.
const SHARED_BUFFER: usize = 256 << 20;

/// Names one peer of a [`Table`], wherever it moves. No number is used twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId(u64);

impl PeerId {
    /// For the peer of a port that has no table.
    pub(in crate::link) const ONLY: Self = Self(0);
}

impl fmt::Display for PeerId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What a table keeps for each peer: a link, or something that has one inside.
#[doc(hidden)]
pub trait Member {
    fn link(&self) -> &Link;

    fn deadline(&self) -> Option<Time> {
        self.link().poll_timeout()
    }

    fn set_short_of_memory(&mut self, _is_short: bool) {}

    /// Is a new run at the peer's address the same peer, restarted? If not, it is a new peer.
    fn takes_restarts(&self) -> bool {
        false
    }
}

/// What to do with a datagram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// Give it to this member, and then call [`Table::update`].
    To(PeerId),
    /// The table has queued a refusal.
    Refused(Reason),
    Nowhere,
}

#[derive(Debug)]
struct Entry<T> {
    member: Box<T>,
    address: SocketAddr,
    /// Tells one run of the peer's program from the next.
    nonce: u64,
    /// Set once the peer has proved its address.
    connection: Option<u32>,
    /// The member's part of the table's `buffered`.
    buffered: usize,
}

/// A [`Link`] for each peer that calls one port, with no socket and no clock.
///
/// Drive it as you would one link. Each event comes with the peer that it is about.
///
/// ```
/// use t3::link::{Config, Event, Table};
///
/// /// Sends each message back, after a datagram has arrived.
/// fn echo(table: &mut Table, now: t3::Time) {
///     while let Some((peer, event)) = table.poll_event() {
///         if let (Event::Message(message), Some(link)) = (event, table.link_mut(peer)) {
///             link.send(now, &message).ok();
///         }
///     }
/// }
/// # echo(&mut Table::new(Config::listening(), rand::random()), t3::Time::ZERO);
/// ```
///
/// A packet is matched to its link by its connection id, so a peer may change its address. A
/// program that is restarted calls as a new peer. If it has the same address as before, its old
/// link is aborted. [`Listener`](super::Listener) drives a table for you.
#[derive(Debug)]
pub struct Table<T = Link> {
    config: Config,
    rng: ChaCha20Rng,
    entries: HashMap<PeerId, Entry<T>>,
    last_id: PeerId,
    by_connection: HashMap<u32, PeerId>,
    /// An address may be in both, while a restarted program calls.
    proven_at: HashMap<SocketAddr, PeerId>,
    unproven_at: HashMap<SocketAddr, PeerId>,
    /// Ranked by when each was last heard.
    unproven: Shares<PeerId, Time>,
    /// For an unproven caller, when it is forgotten.
    timers: Timers<PeerId>,
    refusals: VecDeque<Transmit>,
    max_peers: usize,
    /// The bytes that all the links' streams hold.
    buffered: usize,
    /// The member that `member_mut` gave out last.
    last_lent: PeerId,
    /// The links that may have events, and those that may have datagrams.
    to_report: BTreeSet<PeerId>,
    to_send: BTreeSet<PeerId>,
}

impl<T: Member> Table<T> {
    pub(crate) fn of_members(mut config: Config, seed: [u8; 32]) -> Self {
        config.peer.clear();
        config.secret = config.secret.map(Secret::for_many_callers);
        Self {
            config,
            rng: ChaCha20Rng::from_seed(seed),
            entries: HashMap::new(),
            last_id: PeerId(0),
            by_connection: HashMap::new(),
            proven_at: HashMap::new(),
            unproven_at: HashMap::new(),
            unproven: Shares::default(),
            timers: Timers::default(),
            refusals: VecDeque::new(),
            max_peers: DEFAULT_MAX_PEERS,
            buffered: 0,
            last_lent: PeerId(0),
            to_report: BTreeSet::new(),
            to_send: BTreeSet::new(),
        }
    }

    /// Finds the member that a datagram is for. For a new caller, `make` builds one.
    ///
    /// A caller takes its place only when it has proved its address, so `has_room` must hold
    /// until then.
    pub(crate) fn route(
        &mut self,
        now: Time,
        from: SocketAddr,
        datagram: &Decoded,
        has_room: bool,
        make: impl FnOnce(Config, [u8; 32]) -> T,
    ) -> Route {
        let at_address = || self.unproven_at.get(&from).or(self.proven_at.get(&from)).copied();
        let found = match datagram {
            Err(why) => {
                log::debug!("dropped a datagram from {from}: {why}");
                None
            }
            Ok(Datagram::OtherVersion { nonce, .. }) => {
                return self.refuse(from, *nonce, Reason::Version);
            }
            Ok(Datagram::Sync(sync)) if sync.answer.is_none() => match self.known(from, sync) {
                Some(id) => Some(id),
                None if has_room => Some(self.admit(now, from, sync.nonce, make)),
                None => return self.refuse(from, sync.nonce, Reason::Busy),
            },
            Ok(Datagram::Packet(packet)) => match self.owner(from, packet.header.id) {
                Some(id) => Some(id),
                None => {
                    return self.refuse(from, packet.header.id.into(), Reason::UnknownConnection);
                }
            },
            Ok(Datagram::Sync(_) | Datagram::Refusal(_)) => at_address(),
        };
        match found.map(|id| (id, &self.entries[&id])) {
            Some((id, &Entry { connection: None, nonce, .. })) if !has_room => {
                self.remove(id);
                self.refuse(from, nonce, Reason::Busy)
            }
            Some((id, _)) => Route::To(id),
            None => Route::Nowhere,
        }
    }

    /// The member that a sync-1 belongs to, unless it begins a new call.
    fn known(&self, from: SocketAddr, sync: &Sync) -> Option<PeerId> {
        let is_its_call = |id: &PeerId| {
            let entry = &self.entries[id];
            entry.nonce == sync.nonce
                || sync.replaces.is_some_and(|old| entry.connection == Some(old))
                || entry.member.takes_restarts()
        };
        let candidates = [self.proven_at.get(&from), self.unproven_at.get(&from)];
        candidates.into_iter().flatten().copied().find(is_its_call)
    }

    /// The member for a packet. An unknown id may be the packet that completes a handshake.
    fn owner(&self, from: SocketAddr, connection: u32) -> Option<PeerId> {
        let resident = self.proven_at.get(&from);
        let known = resident.filter(|id| self.entries[id].connection == Some(connection));
        let known = known.or_else(|| self.by_connection.get(&connection));
        known.or_else(|| self.unproven_at.get(&from)).or(resident).copied()
    }

    fn admit(
        &mut self,
        now: Time,
        address: SocketAddr,
        nonce: u64,
        make: impl FnOnce(Config, [u8; 32]) -> T,
    ) -> PeerId {
        let oldest = self.unproven.first_to_go().filter(|_| self.unproven.total() >= MAX_UNPROVEN);
        if let Some(id) = self.unproven_at.get(&address).copied().or(oldest.map(|(_, id)| id)) {
            self.remove(id);
        }
        let member = Box::new(make(self.config.clone(), self.rng.random()));
        self.last_id.0 += 1;
        let id = self.last_id;
        self.entries.insert(id, Entry { member, address, nonce, connection: None, buffered: 0 });
        self.unproven_at.insert(address, id);
        self.update(now, id);
        id
    }

    fn refuse(&mut self, to: SocketAddr, echo: u64, reason: Reason) -> Route {
        if self.refusals.len() < MAX_REFUSALS {
            self.refusals.push_back(Transmit { to, bytes: Refusal::new(echo, reason).encode() });
        }
        Route::Refused(reason)
    }

    pub(crate) fn poll_refusal(&mut self) -> Option<Transmit> {
        self.refusals.pop_front()
    }

    /// Brings the indexes into line with a member that has had an input.
    ///
    /// If it has just proved an address at which another peer was, that peer's program is gone.
    /// This returns that peer.
    pub(crate) fn update(&mut self, now: Time, id: PeerId) -> Option<PeerId> {
        let entry = self.entries.get_mut(&id)?;
        let old_address = entry.address;
        let old_connection = entry.connection;
        let link = entry.member.link();
        entry.address = link.peer().unwrap_or(entry.address);
        entry.nonce = link.peer_nonce().unwrap_or(entry.nonce);
        // A member that waits for its peer's restart has no connection, and keeps its place.
        entry.connection = link.connection_id().or(entry.connection);
        let address = entry.address;
        let Some(connection) = entry.connection else {
            self.timers.set(id, Some(now + UNPROVEN_FOR));
            self.unproven.set(address.ip(), id, Some(now));
            return None;
        };
        self.timers.set(id, entry.member.deadline());
        if (old_address, old_connection) == (address, Some(connection)) {
            return None;
        }
        self.unlist(id, old_address, old_connection);
        self.by_connection.insert(connection, id);
        let earlier = self.proven_at.insert(address, id);
        earlier.filter(|_| old_connection.is_none())
    }

    fn unlist(&mut self, id: PeerId, address: SocketAddr, connection: Option<u32>) {
        match connection {
            Some(connection) => {
                remove_entry(&mut self.proven_at, address, id);
                remove_entry(&mut self.by_connection, connection, id);
            }
            None => {
                remove_entry(&mut self.unproven_at, address, id);
                self.unproven.set(address.ip(), id, None);
            }
        }
    }

    pub(crate) fn remove(&mut self, id: PeerId) -> Option<Box<T>> {
        let entry = self.entries.remove(&id)?;
        self.buffered -= entry.buffered;
        self.unlist(id, entry.address, entry.connection);
        self.timers.set(id, None);
        self.to_report.remove(&id);
        self.to_send.remove(&id);
        Some(entry.member)
    }

    /// The members whose time has come. Unproven callers that have gone quiet are forgotten.
    pub(crate) fn take_due(&mut self, now: Time) -> Vec<PeerId> {
        let mut due = Vec::new();
        while let Some(id) = self.timers.pop_due(now) {
            if self.is_proven(id) { due.push(id) } else { _ = self.remove(id) }
        }
        due
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.timers.next()
    }

    pub(crate) fn is_proven(&self, id: PeerId) -> bool {
        self.entries.get(&id).is_some_and(|entry| entry.connection.is_some())
    }

    pub(crate) fn proven_count(&self) -> usize {
        self.entries.len() - self.unproven.total()
    }

    pub(crate) fn member(&self, id: PeerId) -> Option<&T> {
        self.entries.get(&id).map(|entry| &*entry.member)
    }

    pub(crate) fn member_mut(&mut self, id: PeerId) -> Option<&mut T> {
        // A member changes only while it is lent out, so only the last one needs counting again.
        self.count_buffered(self.last_lent);
        self.last_lent = id;
        let member = &mut *self.entries.get_mut(&id)?.member;
        member.set_short_of_memory(self.buffered > SHARED_BUFFER);
        Some(member)
    }

    fn count_buffered(&mut self, id: PeerId) {
        if let Some(entry) = self.entries.get_mut(&id) {
            let buffered = entry.member.link().buffered();
            self.buffered = self.buffered - entry.buffered + buffered;
            entry.buffered = buffered;
        }
    }

    /// Every member, proven or not, the oldest first.
    pub(crate) fn ids(&self) -> Vec<PeerId> {
        let mut ids = Vec::from_iter(self.entries.keys().copied());
        ids.sort_unstable();
        ids
    }
}

/// Removes an index entry, unless another member has taken it over.
fn remove_entry<K: Eq + Hash>(index: &mut HashMap<K, PeerId>, key: K, id: PeerId) {
    if index.get(&key) == Some(&id) {
        index.remove(&key);
    }
}
