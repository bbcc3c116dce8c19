//! The thread that asks BitTorrent's mainline DHT, and the ways into the DHT that it knows.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::path::Path;
use std::time::{Duration, Instant};

use super::Hosts;
use super::names::{HostAndPort, find_entry_points};
use super::worker::Channels;
use crate::earliest;
use crate::meet::internet::{DhtClient, info_hash, is_public};
use crate::meet::{News, Obstacle, Party, Request};

/// Entry points die, so these have several operators, and nodes are remembered between runs.
const PUBLIC_ENTRY_POINTS: [(&str, u16); 7] = [
    ("dht.libtorrent.org", 25401),
    ("dht.transmissionbt.com", 6881),
    ("router.bt.ouinet.work", 6881),
    ("routerx.bt.ouinet.work", 5060),
    ("relay.pkarr.org", 6881),
    ("router.bittorrent.com", 6881),
    ("router.utorrent.com", 6881),
];
/// A resolver that gets no answer tries for much longer than a user waits.
const LONG_WAIT_FOR_A_NAME: Duration = Duration::from_secs(8);
/// How long a name is waited for while there is another way into the DHT.
const SHORT_WAIT_FOR_A_NAME: Duration = Duration::from_millis(500);
const MAX_REMEMBERED: usize = 32;
const MAX_SURVEYS: usize = 3;
const MAX_FILE: u64 = 16 * 1024;
const MAX_ANSWER: usize = 1500;

struct Dht<'a> {
    hosts: &'a Hosts,
    socket: UdpSocket,
    client: DhtClient,
    /// What the entry points' names stand for.
    entry_points: Vec<SocketAddr>,
    /// The nodes that have answered this run's surveys.
    found: Vec<SocketAddr>,
    /// Those, and then the ones of earlier runs.
    remembered: Vec<SocketAddr>,
    /// How many surveys have been answered.
    surveys: usize,
}

impl<'a> Dht<'a> {
    fn new(room: u32, hosts: &'a Hosts, ip: Ipv4Addr) -> io::Result<Self> {
        let file = hosts.dht_nodes_file.as_ref();
        let mut dht = Self {
            hosts,
            socket: UdpSocket::bind((ip, 0))?,
            client: DhtClient::new(info_hash(room), rand::random()),
            entry_points: Vec::new(),
            remembered: file.and_then(|file| load(file, &hosts.dht).ok()).unwrap_or_default(),
            found: Vec::new(),
            surveys: 0,
        };
        let has_nodes = !dht.remembered.is_empty();
        let first_wait = if has_nodes { SHORT_WAIT_FOR_A_NAME } else { LONG_WAIT_FOR_A_NAME };
        dht.resolve(first_wait, SHORT_WAIT_FOR_A_NAME);
        Ok(dht)
    }

    fn resolve(&mut self, first_wait: Duration, next_wait: Duration) {
        if self.hosts.dht.is_empty() {
            let public = PUBLIC_ENTRY_POINTS.map(|(host, port)| (host.into(), port));
            self.entry_points = find_entry_points(&public, first_wait, next_wait);
            // A resolver that blocks a name often answers with a private address.
            self.entry_points.retain(|&address| is_public(address));
        } else {
            self.entry_points = find_entry_points(&self.hosts.dht, first_wait, next_wait);
        }
    }

    /// Returns the nodes that are worth asking for our address.
    ///
    /// The nodes near the key may be a few liars who name only each other. So the first lookups
    /// have a survey beside them: a lookup of a random key, which finds nodes elsewhere.
    fn look_up(&mut self, channels: &Channels) -> Vec<SocketAddr> {
        let entry_points = [&self.entry_points[..], &self.remembered].concat();
        self.client.begin_lookup(&entry_points);
        let mut survey = DhtClient::new(rand::random(), rand::random());
        if self.surveys < MAX_SURVEYS && self.found.len() < MAX_REMEMBERED {
            survey.begin_lookup(&entry_points);
        }
        self.exchange(Some(&mut survey), channels);
        self.remember(survey.responders().filter(|&node| is_public(node)).collect());
        if !self.was_answered() {
            return self.entry_points.clone();
        }
        let near = self.client.responders().filter(|node| !self.found.contains(node));
        self.found.iter().copied().chain(near).collect()
    }

    fn remember(&mut self, mut nodes: Vec<SocketAddr>) {
        if nodes.is_empty() {
            return;
        }
        self.surveys += 1;
        nodes.retain(|node| !self.found.contains(node));
        self.found.extend(nodes);
        self.found.truncate(MAX_REMEMBERED);
        // A survey that has found little must not push out the nodes of earlier runs.
        self.remembered.retain(|node| !self.found.contains(node));
        self.remembered.splice(..0, self.found.iter().copied());
        self.remembered.truncate(MAX_REMEMBERED);
        if let Some(file) = &self.hosts.dht_nodes_file
            && let Err(why) = save(file, &self.hosts.dht, &self.remembered)
        {
            log::info!("cannot remember the DHT's nodes in {}: {why}", file.display());
        }
    }

    /// Runs the client's lookup or announcement to its end, and reports each list as it comes.
    fn exchange(&mut self, mut survey: Option<&mut DhtClient>, channels: &Channels) {
        let started = Instant::now();
        let mut buffer = [0; MAX_ANSWER];
        loop {
            let now = started.elapsed();
            let mut deadline = None;
            for client in [&mut self.client].into_iter().chain(survey.as_deref_mut()) {
                while let Some(query) = client.poll_transmit(now, &mut rand::rng()) {
                    self.socket.send_to(&query.bytes, query.to).ok();
                }
                deadline = earliest([deadline, client.poll_timeout(now)]);
            }
            let Some(deadline) = deadline else { return };
            self.socket.set_read_timeout(Some(deadline - now)).ok();
            let Ok((length, from)) = self.socket.recv_from(&mut buffer) else { continue };
            if let Some(survey) = &mut survey {
                survey.handle_datagram(from, &buffer[..length]);
            }
            let listed = self.client.handle_datagram(from, &buffer[..length]);
            if let Some(listed) = listed.filter(|listed| !listed.is_empty()) {
                channels.report(News::Listed(listed));
            }
        }
    }

    fn was_answered(&self) -> bool {
        self.client.responders().next().is_some()
    }
}

pub(super) fn run(channels: &Channels, room: u32, hosts: &Hosts, ip: Ipv4Addr) {
    let mut dht = None;
    for request in &channels.requests {
        dht = dht.or_else(|| Dht::new(room, hosts, ip).ok());
        match (request, &mut dht) {
            (Request::Announce(port), Some(dht)) => {
                dht.client.begin_announcement(port);
                dht.exchange(None, channels);
                channels.report(News::Announced { is_stored: dht.was_answered() });
            }
            (Request::Announce(_), None) => channels.report(News::Announced { is_stored: false }),
            (_, Some(dht)) => {
                let nodes = dht.look_up(channels);
                if nodes.is_empty() {
                    channels.report(News::Obstacle(Party::Dht, Some(Obstacle::NoName)));
                }
                channels.report(News::LookedUp { nodes });
                if !dht.was_answered() {
                    // The only live entry point may be the one whose name was slow.
                    dht.resolve(LONG_WAIT_FOR_A_NAME, LONG_WAIT_FOR_A_NAME);
                }
            }
            (_, None) => {
                channels.report(News::Obstacle(Party::Dht, Some(Obstacle::NoRoute)));
                channels.report(News::LookedUp { nodes: Vec::new() });
            }
        }
    }
}

/// The file's first line, which says through which entry points its nodes were found.
fn heading(named: &[HostAndPort]) -> String {
    let flags = String::from_iter(named.iter().map(|(host, port)| format!(" --dht {host}:{port}")));
    format!("# DHT nodes that have answered t3{flags}")
}

fn save(file: &Path, named: &[HostAndPort], nodes: &[SocketAddr]) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    let lines = String::from_iter(nodes.iter().map(|node| format!("{node}\n")));
    fs::write(file, format!("{}\n{lines}", heading(named)))
}

/// Entry points that the user has `named` may lead to a private DHT. So with those, nodes that were
/// found in another way are not used.
fn load(file: &Path, named: &[HostAndPort]) -> io::Result<Vec<SocketAddr>> {
    let text = io::read_to_string(File::open(file)?.take(MAX_FILE))?;
    if !named.is_empty() && text.lines().next() != Some(&heading(named)) {
        return Ok(Vec::new());
    }
    let nodes = text.lines().filter_map(|line| line.trim().parse().ok());
    Ok(nodes.filter(|&node| is_public(node)).take(MAX_REMEMBERED).collect())
}
