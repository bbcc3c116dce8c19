//! One search through the DHT: learn our address, list it, and knock at the others that are listed.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use rand::Rng;

use super::Router;
use super::candidates::{Candidate, Candidates, NO_PORT, is_public};
use super::public_address::{PublicAddress, Seen};
use super::step::Step;
use crate::meet::{Obstacle, Outside, Party, Request};
use crate::util::limits::Bucket;
use crate::{Time, earliest};

/// libtorrent bans an address that sends over five packets a second. A lookup sends a node two.
const LOOKUP_GAP: Duration = Duration::from_secs(2);
/// A long wait asks less of the DHT.
const SLOW_DOWN_AFTER: Duration = Duration::from_secs(300);
const SLOW_LOOKUP_GAP: Duration = Duration::from_secs(15);
/// Later lookups may find closer nodes, which should have our address too.
const ANNOUNCE_GAP: Duration = Duration::from_secs(20);
/// A new listing that fewer nodes have is renewed after each lookup, which may have found more.
const ENOUGH_WITNESSES: usize = 8;
/// Added to the time that the other side should need to see our listing.
const MARGIN: Duration = Duration::from_secs(1);
const CHECK_ROUTE_AFTER: Duration = Duration::from_millis(1500);
const CHECK_ROUTE_GAP: Duration = Duration::from_secs(10);
/// A step that has had no result for this long is explained to the user.
const EXPLAIN_AFTER: Duration = Duration::from_secs(7);
/// For when the hops cannot be counted. This opens two NATs, and from behind one it does harm only
/// if a single router lies between the two homes.
const ASSUMED_HOPS: u32 = 2;
const MAX_OWN: usize = 16;

/// The DHT client does one thing at a time.
#[derive(Debug, Clone, Copy)]
enum Task {
    Idle,
    LookingUp,
    Announcing(SocketAddr),
}

/// How many routers there are up to the outermost NAT, which has our public address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Hops {
    NotCounted,
    Counting(IpAddr),
    /// The count is `None` if nothing answered.
    Counted(IpAddr, Option<u32>),
}

#[derive(Debug, Clone, Copy)]
struct Listing {
    address: SocketAddr,
    since: Time,
    renew_at: Time,
}

#[derive(Debug, Clone)]
pub(super) struct Search {
    pub public: PublicAddress,
    pub candidates: Candidates,
    pub obstacle: Option<Obstacle>,
    started: Time,
    hops: Hops,
    task: Task,
    last_lookup: Option<Time>,
    lookup_took: Duration,
    /// An announcement needs the tokens that a lookup brings.
    may_announce: bool,
    listing: Option<Listing>,
    refused_since: Option<Time>,
    /// What we have asked the DHT to list, which is not worth a knock.
    own: Vec<SocketAddr>,
    route_checks: Bucket,
}

impl Search {
    pub fn new(now: Time) -> Self {
        Self {
            public: PublicAddress::default(),
            candidates: Candidates::default(),
            obstacle: None,
            started: now,
            hops: Hops::NotCounted,
            task: Task::Idle,
            last_lookup: None,
            lookup_took: Duration::ZERO,
            may_announce: false,
            listing: None,
            refused_since: None,
            own: Vec::new(),
            route_checks: Bucket::default(),
        }
    }

    /// Our address has changed, so our routers have to be opened anew for each candidate.
    pub fn start_over(&mut self) {
        self.candidates = Candidates::default();
        self.listing = None;
    }

    pub fn on_listed(&mut self, now: Time, mut addresses: Vec<SocketAddr>) {
        let is_witness = addresses.iter().any(|address| self.own.contains(address));
        addresses.retain(|address| !self.own.contains(address));
        self.candidates.on_listed(now, addresses, is_witness);
    }

    pub fn on_hops(&mut self, count: Option<u32>) {
        if let Hops::Counting(ip) = self.hops {
            self.hops = Hops::Counted(ip, count);
        }
    }

    /// What is known of our public address, once the hops to it have been counted.
    pub fn outside(&self) -> Option<Outside> {
        let Hops::Counted(ip, count) = self.hops else { return None };
        Some(Outside { ip, is_next_hop: count == Some(1) })
    }

    pub fn is_behind_several_routers(&self) -> bool {
        matches!(self.hops, Hops::Counted(_, Some(2..)))
    }

    fn poll_hop_count(&mut self) -> Option<Request> {
        let ip = self.public.seen?.ip();
        if matches!(self.hops, Hops::Counting(known) | Hops::Counted(known, _) if known == ip) {
            return None;
        }
        if !is_public((ip, NO_PORT).into()) {
            self.hops = Hops::Counted(ip, None);
            return None;
        }
        self.hops = Hops::Counting(ip);
        Some(Request::CountHops { public_ip: ip, nodes: self.public.nodes.clone() })
    }

    /// An opening datagram must pass our outermost NAT, and die at the next router. One that went
    /// further could reach the other player's router before that is open, and block the path.
    fn poll_open(&mut self, now: Time, rng: &mut impl Rng) -> Option<Request> {
        let Hops::Counted(_, count) = self.hops else { return None };
        let to = self.candidates.poll_open(now, rng)?;
        Some(Request::Open { to, ttl: count.unwrap_or(ASSUMED_HOPS) + 1 })
    }

    pub fn on_looked_up(&mut self, now: Time, nodes: Vec<SocketAddr>) {
        self.task = Task::Idle;
        self.lookup_took = now.saturating_sub(self.last_lookup.unwrap_or(now));
        self.may_announce = true;
        self.candidates.end_lookup();
        if let Some(listing) = &mut self.listing
            && self.candidates.witnesses < ENOUGH_WITNESSES
            && now < listing.since + ANNOUNCE_GAP / 2
        {
            listing.renew_at = now;
        }
        if self.public.nodes.is_empty() && !nodes.is_empty() {
            // Whatever left the last lookup with no nodes, a missing name or route, has passed.
            self.obstacle = None;
        }
        self.public.nodes = nodes;
    }

    pub fn on_announced(&mut self, now: Time, is_stored: bool) {
        let Task::Announcing(address) = std::mem::replace(&mut self.task, Task::Idle) else {
            return;
        };
        if is_stored {
            let since = self.listing.map_or(now, |listing| listing.since);
            self.listing = Some(Listing { address, since, renew_at: now + ANNOUNCE_GAP });
            self.refused_since = None;
        } else {
            self.refused_since.get_or_insert(now);
        }
    }

    /// `None` until our routers can be opened, as a listing invites the other side's knocks.
    fn address_to_list(&self, router: Router) -> Option<SocketAddr> {
        self.outside()?;
        match (self.public.seen?, router) {
            (seen, Router::Forwards(address)) if address.ip() == seen.ip() => Some(address),
            (Seen::At(address), _) => Some(address),
            (Seen::AnyPort(_), Router::Asked) => None,
            (Seen::AnyPort(ip), _) => Some(SocketAddr::new(ip, NO_PORT)),
        }
    }

    /// When we may begin to knock.
    ///
    /// A knock must not reach the other router before the other player has opened it. That player
    /// opens it on seeing our listing: either before it lists itself, or in its next lookup.
    pub fn knocks_from(&self) -> Option<Time> {
        match self.public.seen? {
            // Our knocks come from a port that the other side will never send to.
            Seen::AnyPort(_) => Some(Time::ZERO),
            Seen::At(_) => Some(self.listing?.since + LOOKUP_GAP + self.lookup_took + MARGIN),
        }
    }

    fn lookup_at(&self, router: Router) -> Option<Time> {
        let next = match self.last_lookup {
            None => self.started,
            Some(last) if last > self.started + SLOW_DOWN_AFTER => last + SLOW_LOOKUP_GAP,
            // A slow lookup would hold up the announcement, for which our address is about to come.
            Some(last) if self.address_to_list(router).is_none() => {
                last + self.lookup_took + LOOKUP_GAP
            }
            Some(last) => last + LOOKUP_GAP,
        };
        matches!(self.task, Task::Idle).then_some(next)
    }

    pub fn poll_request(
        &mut self,
        now: Time,
        router: Router,
        rng: &mut impl Rng,
    ) -> Option<Request> {
        if let Some(request) = self.poll_hop_count().or_else(|| self.poll_open(now, rng)) {
            return Some(request);
        }
        if self.public.unanswered_for(now) >= CHECK_ROUTE_AFTER
            && self.route_checks.take_one(now, CHECK_ROUTE_GAP)
        {
            return Some(Request::CheckRoute(Party::Dht, self.public.nodes.clone()));
        }
        let lookup_at = self.lookup_at(router)?;
        let is_listed = |address| {
            self.listing.is_some_and(|listing| listing.address == address && now < listing.renew_at)
        };
        let second =
            self.public.second_port.filter(|it| self.listing.is_some() && !self.own.contains(it));
        if let Some(address) = self.address_to_list(router).filter(|&it| !is_listed(it)).or(second)
            && std::mem::take(&mut self.may_announce)
        {
            self.own.retain(|&own| own != address);
            self.own.insert(0, address);
            self.own.truncate(MAX_OWN);
            self.candidates.forget(address);
            self.task = Task::Announcing(address);
            return Some(Request::Announce(address.port()));
        }
        if now < lookup_at {
            return None;
        }
        self.task = Task::LookingUp;
        self.last_lookup = Some(now);
        self.candidates.begin_lookup();
        Some(Request::LookUp)
    }

    /// The steps that have been reached, in order.
    pub fn progress(&self) -> impl Iterator<Item = Step> {
        let knocked = self.likely().find(|it| it.first_knock.is_some());
        let knocking = knocked.map(|candidate| Step::Knocking(candidate.address));
        [self.public.seen.map(Step::Seen), self.listing.map(|_| Step::Listed), knocking]
            .into_iter()
            .flatten()
    }

    /// The candidates that are likely to be players. The newest come first, as the others may be
    /// from earlier runs.
    fn likely(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.list.iter().rev().filter(|candidate| candidate.is_likely)
    }

    /// Why the search has got no further, once that can be said.
    pub fn trouble(&self, now: Time) -> Option<Step> {
        let is_old = |since: Time| now >= since + EXPLAIN_AFTER;
        if let Some(obstacle) = self.obstacle {
            return Some(Step::Blocked(obstacle));
        }
        if self.public.unanswered_for(now) >= EXPLAIN_AFTER {
            return Some(Step::DhtSilent);
        }
        let Some(listing) = self.listing else {
            return self.refused_since.is_some_and(is_old).then_some(Step::DhtSilent);
        };
        if !is_old(listing.since) {
            return None;
        }
        let is_neighbour = |it: &&Candidate| it.address.ip() == listing.address.ip();
        let Some(other) = self.likely().min_by_key(is_neighbour) else { return Some(Step::Nobody) };
        let step = match (listing.address.port(), other.address.port()) {
            _ if is_neighbour(&other) => Step::SameRouter,
            (NO_PORT, NO_PORT) => Step::BothChangePorts,
            (NO_PORT, _) => Step::OursChangesPorts,
            (_, NO_PORT) => Step::TheirsChangesPorts,
            _ => Step::Unanswered(other.address),
        };
        let tried_since = match other.address.port() {
            NO_PORT => other.since,
            _ => other.first_knock?,
        };
        is_old(tried_since).then_some(step)
    }

    pub fn poll_timeout(&self, router: Router) -> Option<Time> {
        let knocks = self.outside().and_then(|_| self.candidates.poll_timeout(self.knocks_from()));
        earliest([self.lookup_at(router), self.public.poll_timeout(), knocks])
    }
}
