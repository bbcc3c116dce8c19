//! The addresses that the DHT lists for our room, and the few datagrams that each of them gets.
//!
//! Old runs stay listed, and some nodes invent addresses. So each node has one vote, which is shared
//! among the addresses that it lists. The best are tried first, and one that does not answer is
//! soon left alone.
//!
//! A player's announcement goes to the same nodes as ours. So the user is told of an address only
//! if most of the nodes that list us list it too. Those nodes are called witnesses here.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use rand::{Rng, RngExt};

use crate::link::socket::address::Reach;
use crate::meet::wire::is_unicast;
use crate::util::limits::Bucket;
use crate::{Time, earliest};

/// A player who cannot be called lists this port, so that the other can say why nothing works.
pub(super) const NO_PORT: u16 = 1;

/// When each knock leaves, in milliseconds after the first. An address gets no more than these.
const KNOCKS: [u64; 12] = [0, 250, 750, 1500, 3000, 5000, 8000, 12000, 65000, 66000, 68000, 72000];
/// A knock that came too early leaves a record in a Linux router, which blocks the path for 30 s.
/// So after this many, nothing at all is sent until both routers have forgotten.
const FIRST_ROUND: usize = 8;
const REST: Duration = Duration::from_secs(42);
/// Our router is opened twice at first, and then as often as it takes to stay open.
const OPEN_AGAIN_AFTER: Duration = Duration::from_millis(300);
const OPEN_GAP: Duration = Duration::from_secs(10);
const UNLISTED_AFTER: Duration = Duration::from_secs(60);

/// New addresses are taken up in a burst, and then one in each gap. Those that rest on the word of
/// a single node have a slower queue of their own, so that they cannot crowd the others out.
const BURST: u32 = 8;
const GAPS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(1)];
const MAX_FROM_A_QUEUE: usize = 128;
/// An address with less of a vote than this may not use the burst.
const FAIR_SHARE: f32 = 0.125;
/// A node's answer holds about 100 addresses at most, and a lookup has a few dozen answers.
const MAX_IN_AN_ANSWER: usize = 128;
const MAX_SIGHTED: usize = 8192;

/// What one lookup has said for an address.
#[derive(Debug, Clone, Copy, Default)]
struct Support {
    nodes: usize,
    votes: f32,
    witnesses: usize,
}

impl Support {
    fn queue(self) -> usize {
        usize::from(self.nodes > 1)
    }
}

#[derive(Debug, Clone, Default)]
struct Queue {
    pace: Bucket,
    taken: usize,
    /// Set while there may be an address to take up.
    look_at: Option<Time>,
}

#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub address: SocketAddr,
    /// Most witnesses of one lookup have listed it, and not among a great many others.
    pub is_likely: bool,
    pub since: Time,
    pub first_knock: Option<Time>,
    pub has_answered: bool,
    listed_at: Time,
    challenge: u64,
    knocks: usize,
    open_at: Time,
}

impl Candidate {
    fn knock_at(&self, allowed_from: Time) -> Option<Time> {
        let offset = Duration::from_millis(*KNOCKS.get(self.knocks)?);
        let is_wanted = !self.has_answered && self.address.port() != NO_PORT;
        is_wanted.then(|| self.first_knock.map_or(allowed_from, |first| first + offset))
    }

    fn open_at(&self) -> Option<Time> {
        (self.open_at < self.listed_at + UNLISTED_AFTER).then_some(self.open_at)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Candidates {
    /// No address is dropped for its silence, as it could then come back for more knocks.
    pub list: Vec<Candidate>,
    /// From the latest lookup.
    support: BTreeMap<SocketAddr, Support>,
    /// How many witnesses the latest lookup has had, and the most that any has had.
    pub witnesses: usize,
    most_witnesses: usize,
    queues: [Queue; 2],
}

impl Candidates {
    pub fn begin_lookup(&mut self) {
        self.support.clear();
        self.witnesses = 0;
    }

    /// Judges the candidates. Any earlier, the liars might be the only nodes that have answered.
    pub fn end_lookup(&mut self) {
        self.most_witnesses = self.most_witnesses.max(self.witnesses);
        let majority = (self.most_witnesses / 2 + 1).max(2);
        for candidate in &mut self.list {
            let support = self.support.get(&candidate.address).copied().unwrap_or_default();
            candidate.is_likely |= support.witnesses >= majority && support.votes >= FAIR_SHARE;
        }
    }

    /// Drops an address that has turned out to be our own.
    pub fn forget(&mut self, address: SocketAddr) {
        self.support.remove(&address);
        self.list.retain(|candidate| candidate.address != address);
    }

    /// Takes one node's answer, without our own addresses. A witness's answer had one of those.
    pub fn on_listed(&mut self, now: Time, mut addresses: Vec<SocketAddr>, is_witness: bool) {
        self.witnesses += usize::from(is_witness);
        addresses.truncate(MAX_IN_AN_ANSWER);
        addresses.sort();
        addresses.dedup();
        let share = 1.0 / addresses.len() as f32;
        for address in addresses.into_iter().filter(|&address| is_public(address)) {
            if self.support.len() == MAX_SIGHTED && !self.support.contains_key(&address) {
                continue;
            }
            let support = self.support.entry(address).or_default();
            support.nodes += 1;
            support.votes += share;
            support.witnesses += usize::from(is_witness);
            self.queues[support.queue()].look_at = Some(now);
            if let Some(known) = self.list.iter_mut().find(|known| known.address == address) {
                known.listed_at = now;
            }
        }
    }

    fn admit(&mut self, now: Time, index: usize, rng: &mut impl Rng) {
        let queue = &mut self.queues[index];
        while queue.look_at.take_if(|&mut at| now >= at).is_some() {
            let waiting = self.support.iter().filter(|&(&address, support)| {
                support.queue() == index && self.list.iter().all(|it| it.address != address)
            });
            let best = waiting.max_by(|a, b| a.1.votes.total_cmp(&b.1.votes));
            let Some((&address, support)) = best.filter(|_| queue.taken < MAX_FROM_A_QUEUE) else {
                return;
            };
            let burst = if support.votes >= FAIR_SHARE { BURST } else { 1 };
            if !queue.pace.take(now, burst, GAPS[index]) {
                queue.look_at = Some(now + GAPS[index]);
                return;
            }
            queue.taken += 1;
            queue.look_at = Some(now);
            self.list.push(Candidate {
                address,
                is_likely: false,
                since: now,
                first_knock: None,
                has_answered: false,
                listed_at: now,
                challenge: rng.random(),
                knocks: 0,
                open_at: now,
            });
        }
    }

    /// The next address towards which our routers should be opened.
    pub fn poll_open(&mut self, now: Time, rng: &mut impl Rng) -> Option<SocketAddr> {
        for index in 0..self.queues.len() {
            self.admit(now, index, rng);
        }
        let due = self.list.iter_mut().find(|it| it.open_at().is_some_and(|at| now >= at))?;
        due.open_at = now + if due.open_at == due.since { OPEN_AGAIN_AFTER } else { OPEN_GAP };
        Some(due.address)
    }

    /// The next address to knock at, and the challenge for it.
    pub fn poll_knock(&mut self, now: Time, allowed_from: Time) -> Option<(SocketAddr, u64)> {
        let is_due = |it: &&mut Candidate| it.knock_at(allowed_from).is_some_and(|at| now >= at);
        let due = self.list.iter_mut().find(is_due)?;
        due.first_knock.get_or_insert(now);
        due.knocks += 1;
        if due.knocks == FIRST_ROUND {
            due.open_at = now + REST;
        }
        Some((due.address, due.challenge))
    }

    /// Returns true if this is the first answer to our knocks at that address.
    pub fn on_answer(&mut self, from: SocketAddr, echo: u64) -> bool {
        let asked = self.list.iter_mut().find(|it| (it.address, it.challenge) == (from, echo));
        let Some(candidate) = asked.filter(|it| !it.has_answered) else { return false };
        candidate.has_answered = true;
        true
    }

    pub fn poll_timeout(&self, knocks_from: Option<Time>) -> Option<Time> {
        let next = |it: &Candidate| [it.open_at(), knocks_from.and_then(|from| it.knock_at(from))];
        earliest(self.list.iter().flat_map(next).chain(self.queues.iter().map(|it| it.look_at)))
    }
}

/// Returns true for an IPv4 address on the internet. The DHT's word makes us send to no other.
pub(in crate::meet) fn is_public(address: SocketAddr) -> bool {
    let SocketAddr::V4(v4) = address else { return false };
    let is_reserved = matches!(v4.ip().octets(), [0 | 240.., ..]);
    is_unicast(address) && !is_reserved && Reach::of(address.ip()) == Reach::Internet
}
