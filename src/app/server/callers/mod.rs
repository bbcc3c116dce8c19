//! Many ordinary peers behind one UDP port. This file decides whose each datagram is.

mod caller;

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

use caller::Caller;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;

use super::{ServerConfig, ServerOutput};
use crate::Time;
use crate::app::timers::Timers;
use crate::game::Game;
use crate::link::wire::{Datagram, Refusal, Sync};
use crate::link::{Reason, Transmit};

/// Callers that have not proved their address. The one heard longest ago makes room.
const MAX_UNPROVEN: usize = 2048;
const UNPROVEN_FOR: Duration = Duration::from_secs(10);

type CallerId = u64;

pub(super) struct Callers {
    pub outputs: VecDeque<ServerOutput>,
    pub other_games: usize,
    config: ServerConfig,
    rng: ChaCha20Rng,
    callers: HashMap<CallerId, Box<Caller>>,
    last_id: CallerId,
    by_address: HashMap<SocketAddr, CallerId>,
    /// Finds a caller that has moved.
    by_connection: HashMap<u32, CallerId>,
    unproven: Timers<CallerId>,
    timers: Timers<CallerId>,
    questions: Timers<CallerId>,
    /// Callers whose games are not over. Those that only linger take no place.
    games: usize,
    shutting_down: bool,
}

impl Callers {
    pub fn new(config: ServerConfig, seed: [u8; 32]) -> Self {
        Self {
            outputs: VecDeque::new(),
            other_games: 0,
            config,
            rng: ChaCha20Rng::from_seed(seed),
            callers: HashMap::new(),
            last_id: 0,
            by_address: HashMap::new(),
            by_connection: HashMap::new(),
            unproven: Timers::default(),
            timers: Timers::default(),
            questions: Timers::default(),
            games: 0,
            shutting_down: false,
        }
    }

    pub fn games(&self) -> usize {
        self.games
    }

    pub fn is_empty(&self) -> bool {
        self.callers.len() == self.unproven.count()
    }

    fn is_full(&self) -> bool {
        let (most, proven) = (self.config.max_games, self.callers.len() - self.unproven.count());
        let too_many_linger = proven >= most.saturating_mul(2).saturating_add(MAX_UNPROVEN);
        self.shutting_down || self.games + self.other_games >= most || too_many_linger
    }

    pub fn receive(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        let resident = self.by_address.get(&from).copied();
        let id = match Datagram::decode(bytes) {
            Err(why) => return log::debug!("dropped {} bytes from {from}: {why}", bytes.len()),
            Ok(Datagram::OtherVersion { nonce, .. }) => {
                return self.refuse(from, nonce, Reason::Version);
            }
            Ok(Datagram::Sync(sync)) if sync.answer.is_none() => self.on_call(now, from, &sync),
            Ok(Datagram::Packet(packet)) => {
                let connection = packet.header.id;
                let owns = |id: &CallerId| self.callers[id].connection == Some(connection);
                let moved = self.by_connection.get(&connection).copied();
                let Some(id) = resident.filter(owns).or(moved).or(resident) else {
                    return self.refuse(from, connection.into(), Reason::UnknownConnection);
                };
                Some(id)
            }
            Ok(Datagram::Sync(_) | Datagram::Refusal(_)) => resident,
        };
        let Some((id, caller)) = id.and_then(|id| Some((id, self.callers.get(&id)?))) else {
            return;
        };
        if caller.connection.is_none() && self.is_full() {
            self.refuse(from, caller.nonce, Reason::Busy);
            return self.remove(id);
        }
        self.drive(now, id, |caller| caller.peer.handle_datagram(now, from, bytes));
    }

    /// A new run from a known address resumes a game that is under way, and replaces any other.
    fn on_call(&mut self, now: Time, from: SocketAddr, sync: &Sync) -> Option<CallerId> {
        let nonce = sync.nonce;
        if let Some(&id) = self.by_address.get(&from) {
            let caller = &self.callers[&id];
            let is_same_run = caller.nonce == nonce
                || sync.replaces.is_some_and(|old| caller.connection == Some(old));
            if caller.is_playing || is_same_run {
                return Some(id);
            }
            self.remove(id);
        }
        if self.is_full() {
            self.refuse(from, nonce, Reason::Busy);
            return None;
        }
        if self.unproven.count() == MAX_UNPROVEN
            && let Some(oldest) = self.unproven.pop_due(Time::MAX)
        {
            self.remove(oldest);
        }
        self.last_id += 1;
        let caller = Caller::new(now, from, nonce, &self.config, self.rng.random());
        self.callers.insert(self.last_id, Box::new(caller));
        self.by_address.insert(from, self.last_id);
        Some(self.last_id)
    }

    fn refuse(&mut self, to: SocketAddr, echo: u64, reason: Reason) {
        let bytes = Refusal::new(echo, reason).encode();
        self.outputs.push_back(ServerOutput::ToPeer(Transmit { to, bytes }));
    }

    /// Gives one caller an input, and brings the indexes into line with what came of it.
    fn drive(&mut self, now: Time, id: CallerId, input: impl FnOnce(&mut Caller)) {
        let Some(caller) = self.callers.get_mut(&id) else { return };
        let (address, connection) = (caller.address, caller.connection);
        self.games -= usize::from(caller.is_playing);
        input(caller);
        caller.settle(now, &self.config, self.rng.random(), &mut self.outputs);
        self.games += usize::from(caller.is_playing);
        if (address, connection) != (caller.address, caller.connection) {
            unlist(&mut self.by_address, Some(address), id);
            unlist(&mut self.by_connection, connection, id);
            self.by_address.insert(caller.address, id);
            self.by_connection.extend(caller.connection.map(|connection| (connection, id)));
        }
        self.unproven.set(id, caller.connection.is_none().then_some(now + UNPROVEN_FOR));
        self.timers.set(id, caller.poll_timeout().filter(|_| caller.connection.is_some()));
        self.questions.set(id, caller.thinking_since);
        if caller.has_ended() {
            self.remove(id);
        }
    }

    fn remove(&mut self, id: CallerId) {
        let Some(caller) = self.callers.remove(&id) else { return };
        unlist(&mut self.by_address, Some(caller.address), id);
        unlist(&mut self.by_connection, caller.connection, id);
        for timers in [&mut self.unproven, &mut self.timers, &mut self.questions] {
            timers.set(id, None);
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while let Some(id) = self.unproven.pop_due(now) {
            self.remove(id);
        }
        for id in Vec::from_iter(std::iter::from_fn(|| self.timers.pop_due(now))) {
            self.drive(now, id, |caller| caller.handle_timeout(now));
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        crate::earliest([self.timers.next(), self.unproven.next()])
    }

    pub fn poll_question(&mut self) -> Option<(CallerId, Game)> {
        let id = self.questions.pop_due(Time::MAX)?;
        Some((id, self.callers.get(&id)?.peer.state().game.clone()))
    }

    pub fn answer(&mut self, now: Time, id: CallerId, position: &Game, text: &str) {
        self.drive(now, id, |caller| caller.answer(now, position, text));
    }

    pub fn shut_down(&mut self, now: Time) {
        self.shutting_down = true;
        for id in Vec::from_iter(self.callers.keys().copied()) {
            self.drive(now, id, |caller| {
                caller.dismiss(
                    now,
                    crate::app::session::reason::SHUTDOWN,
                    "the server is shutting down",
                )
            });
        }
    }
}

/// Removes an index entry, unless another caller has taken it over.
fn unlist<K: Eq + std::hash::Hash>(index: &mut HashMap<K, CallerId>, key: Option<K>, id: CallerId) {
    if let Some(key) = key.filter(|key| index.get(key) == Some(&id)) {
        index.remove(&key);
    }
}
