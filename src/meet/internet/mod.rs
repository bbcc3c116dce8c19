//! Meeting with no server: the players list their public addresses in BitTorrent's mainline DHT.
//!
//! This part decides what to ask of the DHT and when. `io` does the asking, and talks to the router.

mod candidates;
mod dht;
mod public_address;
mod search;
mod step;

use std::net::SocketAddr;
use std::time::Duration;

pub(super) use candidates::is_public;
pub(super) use dht::{DhtClient, ping};
use public_address::Seen;
use rand::Rng;
use search::Search;
use sha2::{Digest, Sha256};
use step::Step;

use super::wire::MeetMessage;
use super::{MeetConfig, News, Request};
use crate::link::Transmit;
use crate::{Time, earliest};

/// A router that gave no port may have been busy or not up yet, or UPnP may be turned on later.
const ASK_ROUTER_GAP: Duration = Duration::from_secs(5);
const MAX_SEEN: usize = 4;

/// The DHT's name for a room. No word of the code may enter it: anyone could then test guesses.
pub(super) fn info_hash(room: u32) -> [u8; 20] {
    let hash = Sha256::digest(format!("t3 meet {room}"));
    std::array::from_fn(|index| hash[index])
}

/// What has come of asking the router for a port.
#[derive(Debug, Clone, Copy)]
enum Router {
    Asked,
    Declined { ask_at: Time },
    AskedAgain,
    Forwards(SocketAddr),
}

#[derive(Debug, Clone)]
pub(super) struct Internet {
    room: u32,
    router: Router,
    /// Our router speaks UPnP already, so turning that on is no advice.
    router_gives_no_port: bool,
    /// `None` while there is a path to the peer.
    search: Option<Search>,
    /// How the nodes have seen us at our present IP, the latest last.
    seen_as: Vec<Seen>,
    /// The steps of this search that the user has been told.
    told: Vec<Step>,
    is_repeat: bool,
    trouble: Option<Step>,
}

impl Internet {
    pub fn new(now: Time, room: u32) -> Self {
        Self {
            room,
            router: Router::Asked,
            router_gives_no_port: false,
            search: Some(Search::new(now)),
            seen_as: Vec::new(),
            told: Vec::new(),
            is_repeat: false,
            trouble: None,
        }
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    pub fn set_searching(&mut self, now: Time, is_needed: bool) {
        if is_needed != self.is_searching() {
            self.search = is_needed.then(|| Search::new(now));
            self.told.retain(|step| matches!(step, Step::Forwarded(_)));
            self.is_repeat = true;
        }
    }

    pub fn forwarded(&self) -> Option<SocketAddr> {
        let Router::Forwards(address) = self.router else { return None };
        Some(address)
    }

    /// Returns true, once, when our public address has changed.
    pub fn take_move(&mut self) -> bool {
        let Some(search) = &mut self.search else { return false };
        let Some(seen) = search.public.seen else { return false };
        // A Linux router that has had to pick a second port shows the nodes either one. To start
        // over at each such change would keep up the knocks, and with them the clash.
        let has_moved = !self.seen_as.is_empty() && !self.seen_as.contains(&seen);
        self.seen_as.retain(|&earlier| earlier != seen && earlier.ip() == seen.ip());
        self.seen_as.push(seen);
        if self.seen_as.len() > MAX_SEEN {
            self.seen_as.remove(0);
        }
        if has_moved {
            search.start_over();
        }
        has_moved
    }

    pub fn handle_news(&mut self, now: Time, news: News) {
        match (news, &mut self.search) {
            (News::Forwarded(address), _) => {
                let declined = Router::Declined { ask_at: now + ASK_ROUTER_GAP };
                self.router = address.map_or(declined, Router::Forwards);
            }
            (News::RouterGivesNoPort, _) => self.router_gives_no_port = true,
            (News::Hops(count), Some(search)) => search.on_hops(count),
            (News::Obstacle(_, obstacle), Some(search)) => search.obstacle = obstacle,
            (News::Listed(addresses), Some(search)) => search.on_listed(now, addresses),
            (News::LookedUp { nodes }, Some(search)) => search.on_looked_up(now, nodes),
            (News::Announced { is_stored }, Some(search)) => search.on_announced(now, is_stored),
            _ => {}
        }
    }

    /// Returns true if the datagram answers a ping of ours.
    pub fn handle_pong(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) -> bool {
        let Some(search) = &mut self.search else { return false };
        let is_pong = search.public.handle_pong(now, from, bytes);
        if is_pong {
            search.obstacle = None;
        }
        is_pong
    }

    /// Returns true if a player at a listed address has just answered our knock.
    pub fn handle_answer(&mut self, from: SocketAddr, echo: u64) -> bool {
        self.search.as_mut().is_some_and(|search| search.candidates.on_answer(from, echo))
    }

    pub fn poll_transmit(&mut self, now: Time, rng: &mut impl Rng) -> Option<Transmit> {
        let search = self.search.as_mut()?;
        search.public.poll_transmit(now, rng).or_else(|| {
            let (to, challenge) = search.candidates.poll_knock(now, search.knocks_from()?)?;
            Some(Transmit { to, bytes: MeetMessage::Knock { room: self.room, challenge }.encode() })
        })
    }

    pub fn poll_request(&mut self, now: Time, rng: &mut impl Rng) -> Option<Request> {
        let outside = self.search.as_ref()?.outside();
        // A network may have two routers, and a VPN leads past both.
        let is_off_path =
            self.forwarded().zip(outside).is_some_and(|(port, outside)| port.ip() != outside.ip);
        if is_off_path || self.ask_router_at().is_some_and(|at| now >= at) {
            self.router = Router::AskedAgain;
            return Some(Request::AskRouter(outside));
        }
        self.search.as_mut()?.poll_request(now, self.router, rng)
    }

    fn ask_router_at(&self) -> Option<Time> {
        let Router::Declined { ask_at } = self.router else { return None };
        self.is_searching().then_some(ask_at)
    }

    /// The next thing to tell the user. While some player `is_answering`, there is no trouble.
    pub fn poll_step(&mut self, now: Time, is_answering: bool) -> Option<Step> {
        let search = self.search.as_ref();
        self.trouble = search.and_then(|search| search.trouble(now)).filter(|_| !is_answering);
        let again = search.filter(|_| self.is_repeat).map(|_| Step::LookingAgain);
        let first = [again, self.forwarded().map(Step::Forwarded)].into_iter().flatten();
        let mut steps =
            first.chain(search.into_iter().flat_map(Search::progress)).chain(self.trouble);
        let step = steps.find(|step| !self.told.iter().any(|&told| step.repeats(told)))?;
        self.told.push(step);
        Some(step)
    }

    pub fn text(&self, step: Step, config: &MeetConfig) -> String {
        let is_far = self.search.as_ref().is_some_and(Search::is_behind_several_routers);
        step.text(config, !is_far && !self.router_gives_no_port)
    }

    /// What stands in the way, if that is more than an absent player.
    pub fn trouble(&self) -> Option<Step> {
        self.trouble.filter(|&step| step != Step::Nobody)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.search.as_ref()?.poll_timeout(self.router), self.ask_router_at()])
    }
}
