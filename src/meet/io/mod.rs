//! All of a meeting's dealings with the system, apart from the datagrams on the game's own socket.
//!
//! Any mio loop can drive it. On each wake, call [`MeetIo::receive`] before [`Meeting::update`],
//! and [`MeetIo::transmit`] before [`Meeting::poll_transmit`].

mod dht;
mod group;
mod hops;
mod lan;
mod names;
mod router;
mod upnp;
mod worker;

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use lan::Lan;
use mio::{Registry, Token, Waker};
pub use names::{HostAndPort, find_server};
use router::Router;
use worker::{Channels, Worker};

use super::{Meeting, News, Obstacle, Party, Request};
use crate::Time;
use crate::link::socket::address::Reach;
use crate::link::socket::udp::Udp;

/// The hosts through which a meeting looks for the other player.
#[derive(Debug, Clone, Default)]
pub struct Hosts {
    pub via: Option<HostAndPort>,
    /// Where to enter the DHT, in place of the public entry points.
    pub dht: Vec<HostAndPort>,
    /// Where nodes of the DHT are remembered between runs. Without it, no file is touched.
    pub dht_nodes_file: Option<PathBuf>,
}

/// Dropping it says goodbye to the network, and gives the router's port back.
pub struct MeetIo {
    waker: Arc<Waker>,
    /// The game's own socket.
    local: SocketAddr,
    hosts: Hosts,
    lan: Lan,
    server_finder: Option<Worker>,
    /// Runs only while the meeting needs the DHT.
    dht: Option<Worker>,
    hop_counter: Option<Worker>,
    router: Option<Router>,
    /// Our IPv4 addresses when the router was asked. With others, it may be another router.
    asked_from: Option<Vec<IpAddr>>,
}

impl MeetIo {
    /// Its sockets are registered with `token`, and its threads use `waker`.
    pub fn new(
        registry: &Registry,
        token: Token,
        waker: Arc<Waker>,
        local: SocketAddr,
        meeting: &Meeting,
        hosts: Hosts,
    ) -> io::Result<Self> {
        let find = |server| {
            Worker::start("via", &waker, move |channels| {
                names::keep_finding_server(&channels, &server, local)
            })
        };
        Ok(Self {
            lan: Lan::new(registry.try_clone()?, token, local, meeting.config.room, meeting.id),
            server_finder: hosts.via.clone().map(find).transpose()?,
            hosts,
            hop_counter: None,
            dht: None,
            router: None,
            asked_from: None,
            waker,
            local,
        })
    }

    /// Reads a bounded amount, and returns true if there may be more.
    pub fn receive(&mut self, now: Time, meeting: &mut Meeting) -> bool {
        let router = self.router.as_ref().map(|router| &router.worker);
        let mut has_more = false;
        for worker in
            self.server_finder.iter().chain(&self.dht).chain(&self.hop_counter).chain(router)
        {
            if let Ok(news) = worker.news.try_recv() {
                log::debug!("{news:?}");
                meeting.handle_news(now, news);
                has_more = true;
            }
        }
        self.lan.receive(now, |id, addresses| meeting.add_addresses(now, id, addresses)) | has_more
    }

    /// Announces us, and carries out the meeting's requests. Some of those need the game's `socket`.
    pub fn transmit(&mut self, now: Time, meeting: &mut Meeting, socket: &mut Udp) {
        self.lan.transmit(now, meeting.is_looking(now));
        let own = self.lan.reachable_at.iter().filter(|own| Reach::of(own.ip) < Reach::Link);
        meeting.set_own_addresses(now, own.map(|own| SocketAddr::new(own.ip, self.local.port())));
        if let Some(text) = self.lan.poll_trouble(now).filter(|_| !meeting.has_found_anyone()) {
            meeting.handle_news(now, News::Warning(text));
        }
        if meeting.needs_the_dht() {
            self.ask_router(now, meeting);
        } else {
            self.dht = None;
        }
        while let Some(request) = meeting.poll_request(now) {
            log::debug!("{request:?}");
            for news in self.run(request, meeting.config.room, socket) {
                meeting.handle_news(now, news);
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.lan.poll_timeout()
    }

    /// Returns what can be said of the request at once.
    fn run(&mut self, request: Request, room: u32, socket: &mut Udp) -> Vec<News> {
        match request {
            Request::CountHops { public_ip, nodes } => {
                let own_ip = self.bound_ipv4();
                let count = move |channels: Channels| {
                    channels.report(News::Hops(hops::count(own_ip, public_ip, &nodes)));
                };
                self.hop_counter = Worker::start("hops", &self.waker, count).ok();
                if self.hop_counter.is_some() { Vec::new() } else { vec![News::Hops(None)] }
            }
            Request::Open { to, ttl } => {
                socket.send_with_ttl(to, &[], ttl).ok();
                Vec::new()
            }
            Request::CheckRoute(party, addresses) => {
                vec![News::Obstacle(party, obstacle_towards(&addresses, socket))]
            }
            Request::AskRouter(_) => {
                if let Some(router) = &self.router {
                    router.worker.requests.try_send(request).ok();
                }
                Vec::new()
            }
            Request::LookUp if self.own_ipv4().is_empty() => {
                self.dht = None;
                let no_route = News::Obstacle(Party::Dht, Some(Obstacle::NoRoute));
                vec![no_route, News::LookedUp { nodes: Vec::new() }]
            }
            Request::LookUp | Request::Announce(_) => match self.ask_dht(request, room) {
                Ok(()) => Vec::new(),
                Err(why) => vec![News::Warning(format!("Cannot ask the DHT: {why}."))],
            },
        }
    }

    fn ask_dht(&mut self, request: Request, room: u32) -> io::Result<()> {
        let hosts = self.hosts.clone();
        let ip = self.bound_ipv4();
        let worker = match self.dht.take() {
            Some(worker) => worker,
            None => Worker::start("dht", &self.waker, move |channels| {
                dht::run(&channels, room, &hosts, ip)
            })?,
        };
        self.dht.insert(worker).requests.try_send(request).map_err(io::Error::other)
    }

    fn ask_router(&mut self, now: Time, meeting: &mut Meeting) {
        let own = self.own_ipv4();
        if self.asked_from.as_ref() == Some(&own) {
            return;
        }
        let start = || Router::start(&self.waker, self.bound_ipv4(), self.local.port()).ok();
        let router = (!own.is_empty()).then(start).flatten();
        if self.router.is_some() || router.is_none() {
            meeting.handle_news(now, News::Forwarded(None));
        }
        self.router = router;
        self.asked_from = Some(own);
    }

    fn own_ipv4(&self) -> Vec<IpAddr> {
        let own = self.lan.reachable_at.iter().map(|own| own.ip);
        own.filter(|&ip| ip.is_ipv4() && Reach::of(ip) < Reach::Link).collect()
    }

    /// The DHT and the router are asked from the address that `--bind` names.
    fn bound_ipv4(&self) -> Ipv4Addr {
        if let IpAddr::V4(ip) = self.local.ip() { ip } else { Ipv4Addr::UNSPECIFIED }
    }
}

impl Drop for MeetIo {
    fn drop(&mut self) {
        if let Some(router) = self.router.take() {
            router.finish();
        }
    }
}

/// Sends one empty datagram, if the system lets it leave for any of the addresses.
fn obstacle_towards(addresses: &[SocketAddr], socket: &mut Udp) -> Option<Obstacle> {
    let mut obstacle = None;
    for &address in addresses {
        obstacle = match socket.try_send(address, &[]).err()?.kind() {
            ErrorKind::WouldBlock | ErrorKind::ConnectionRefused => return None,
            ErrorKind::PermissionDenied => Some(Obstacle::Firewall),
            _ => obstacle.or(Some(Obstacle::NoRoute)),
        };
    }
    obstacle
}
