//! Where the game's own socket is seen from outside.
//!
//! The DHT client has another socket, to which the router gives another port. So the game's
//! socket pings a few nodes itself (BEP 5), and each answer says where the ping came from (BEP 42).

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use rand::seq::{IteratorRandom, SliceRandom};
use rand::{Rng, RngExt};

use super::candidates::NO_PORT;
use super::dht::{ping, read_address};
use crate::Time;
use crate::link::Transmit;
use crate::util::limits::Bucket;

/// So many nodes are asked at once, and after that one in each gap until the answer is clear.
const PING_BURST: u32 = 6;
const PING_GAP: Duration = Duration::from_millis(400);
const MAX_ASKED: usize = 32;
/// Some nodes lie, so this many more must agree than disagree. The longer it takes, the fewer will do.
const WITNESSES: usize = 4;
const ONE_FEWER_AFTER: Duration = Duration::from_millis(1000);
/// Linux forgets an idle UDP port after 30 s. Asking again keeps it, and notices a move.
const REFRESH: Duration = Duration::from_secs(12);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::meet) enum Seen {
    At(SocketAddr),
    /// The router gives each destination a new port.
    AnyPort(IpAddr),
}

impl Seen {
    pub fn ip(self) -> IpAddr {
        match self {
            Self::At(address) => address.ip(),
            Self::AnyPort(ip) => ip,
        }
    }
}

#[derive(Debug, Clone)]
struct Ping {
    node: SocketAddr,
    transaction: [u8; 4],
    answer: Option<SocketAddr>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct PublicAddress {
    pub seen: Option<Seen>,
    /// A Linux router that has once had to pick another port gives that one to new destinations.
    pub second_port: Option<SocketAddr>,
    pub nodes: Vec<SocketAddr>,
    pings: Vec<Ping>,
    /// The nodes of earlier rounds, latest last. The router may still have an old port for these.
    asked_before: Vec<SocketAddr>,
    /// When the first ping of this round left.
    unanswered_since: Option<Time>,
    ask_from: Time,
    pace: Bucket,
}

impl PublicAddress {
    pub fn unanswered_for(&self, now: Time) -> Duration {
        self.unanswered_since.map_or(Duration::ZERO, |since| now.saturating_sub(since))
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let allowed_at = self.pace.owed(Time::ZERO).saturating_sub(PING_GAP * (PING_BURST - 1));
        (!self.nodes.is_empty()).then_some(self.ask_from.max(allowed_at))
    }

    pub fn poll_transmit(&mut self, now: Time, rng: &mut impl Rng) -> Option<Transmit> {
        self.judge(now);
        self.poll_timeout().filter(|&at| now >= at)?;
        self.pace.spend(now, PING_GAP);
        self.unanswered_since.get_or_insert(now);
        let is_new = |node: &&SocketAddr| self.pings.iter().all(|ping| ping.node != **node);
        let mut nodes = Vec::from_iter(self.nodes.iter().filter(is_new).copied());
        nodes.shuffle(rng);
        let recency = |node: &SocketAddr| self.asked_before.iter().rposition(|it| it == node);
        let Some(node) = nodes.into_iter().min_by_key(recency) else {
            // With few nodes, the rest of the burst would all go to the same ones.
            self.ask_from = now + PING_GAP;
            return self
                .pings
                .iter()
                .filter(|it| it.answer.is_none())
                .choose(rng)
                .map(Ping::encode);
        };
        if self.pings.len() == MAX_ASKED {
            self.pings.remove(0);
        }
        self.pings.push(Ping { node, transaction: rng.random(), answer: None });
        self.pings.last().map(Ping::encode)
    }

    /// Returns true if the datagram answers one of our pings.
    pub fn handle_pong(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) -> bool {
        let Some(ping) = self.pings.iter_mut().find(|ping| ping.node == from) else { return false };
        let Some(address) = ping.read_answer(bytes) else { return false };
        ping.answer = Some(address);
        self.judge(now);
        true
    }

    fn judge(&mut self, now: Time) {
        let answers = Vec::from_iter(self.pings.iter().filter_map(|ping| ping.answer));
        let excused = self.unanswered_for(now).div_duration_f32(ONE_FEWER_AFTER) as usize;
        let needed = WITNESSES.saturating_sub(excused).max(1);
        let same = |one: &&SocketAddr| answers.iter().filter(|other| other == one).count();
        let same_ip = |one: &&SocketAddr| answers.iter().filter(|it| it.ip() == one.ip()).count();
        let Some(best) = answers.iter().max_by_key(|one| (same_ip(one), same(one))) else { return };
        let lead = |agreeing: usize| (2 * agreeing).saturating_sub(answers.len());
        // A liar makes one port differ. It takes one more to show that the router does.
        self.seen = Some(if lead(same(&best)) >= needed {
            Seen::At(*best)
        } else if lead(same_ip(&best)) > needed && (same(&best) == 1 || needed == 1) {
            Seen::AnyPort(best.ip())
        } else {
            return;
        });
        let is_second = |it: &&SocketAddr| it.ip() == best.ip() && it.port() != best.port();
        let is_steady = self.seen == Some(Seen::At(*best));
        self.second_port = answers.iter().find(is_second).copied().filter(|_| is_steady);
        self.asked_before.extend(self.pings.drain(..).map(|ping| ping.node));
        self.asked_before.drain(..self.asked_before.len().saturating_sub(MAX_ASKED));
        self.unanswered_since = None;
        self.ask_from = now + REFRESH;
    }
}

impl Ping {
    fn encode(&self) -> Transmit {
        Transmit { to: self.node, bytes: ping(self.transaction) }
    }

    /// Bencode sorts its keys, so `ip` is the first of an answer's.
    fn read_answer(&self, bytes: &[u8]) -> Option<SocketAddr> {
        let (address, rest) = bytes.strip_prefix(b"d2:ip6:")?.split_at_checked(6)?;
        let echo = [b"1:t4:", &self.transaction[..]].concat();
        // A node that claimed to see `NO_PORT` would make us announce that we cannot be called.
        let address = read_address(address).filter(|address| address.port() > NO_PORT)?;
        rest.windows(echo.len()).any(|window| window == echo).then_some(address)
    }
}
