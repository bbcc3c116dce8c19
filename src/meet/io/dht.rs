//! The thread that asks BitTorrent's mainline DHT, through the `mainline` crate.

use std::net::{Ipv4Addr, SocketAddr};

use futures_lite::{StreamExt, future};
use mainline::async_dht::AsyncDht;
use mainline::{DEFAULT_BOOTSTRAP_NODES, Dht, Id, Node};

use super::names::{HostAndPort, find_entry_points};
use super::worker::Channels;
use crate::meet::internet::{info_hash, is_public};
use crate::meet::{News, Obstacle, Party, Request};

/// The crate panics if it has to announce to more, and the DHT's nodes decide how many there are.
const MOST_CLOSEST_NODES: usize = 255;

struct Client {
    dht: AsyncDht,
    entry_points: Vec<SocketAddr>,
    /// What the last lookup found. The crate announces to these.
    closest: Box<[Node]>,
}

impl Client {
    /// With no `hosts`, it enters at the public entry points.
    fn new(hosts: &[HostAndPort], ip: Ipv4Addr) -> Result<Self, Obstacle> {
        let public = DEFAULT_BOOTSTRAP_NODES.iter().filter_map(|text| {
            let (host, port) = text.split_once(':')?;
            Some((host.into(), port.parse().ok()?))
        });
        let hosts = if hosts.is_empty() { public.collect() } else { hosts.to_vec() };
        let entry_points = find_entry_points(&hosts);
        if entry_points.is_empty() {
            return Err(Obstacle::NoName);
        }
        let dht = Dht::builder().bootstrap(&entry_points).bind_address(ip).port(0).build();
        let dht = dht.map_err(|_| Obstacle::NoRoute)?.as_async();
        Ok(Self { dht, entry_points, closest: Box::default() })
    }

    /// Each answer is reported as it comes, since a lookup waits long for its dead nodes.
    fn look_up(&mut self, key: Id, report: impl Fn(News)) -> Vec<SocketAddr> {
        let answers = self.dht.get_peers(key).for_each(|peers| {
            report(News::Listed(peers.into_iter().map(SocketAddr::V4).collect()));
        });
        // The second request joins the lookup that the first began.
        (self.closest, ()) =
            future::block_on(future::zip(self.dht.get_closest_nodes(key), answers));
        let known = future::block_on(self.dht.to_bootstrap());
        let known = known.iter().filter_map(|node| node.parse().ok());
        let nodes = Vec::from_iter(known.filter(|&node| is_public(node)));
        if nodes.is_empty() { self.entry_points.clone() } else { nodes }
    }

    /// Whether any node has stored the port.
    fn announce(&self, key: Id, port: u16) -> bool {
        // With no fresh token, the crate would look up again, and not count what it found.
        self.closest.len() <= MOST_CLOSEST_NODES
            && self.closest.iter().any(Node::valid_token)
            && future::block_on(self.dht.announce_peer(key, Some(port))).is_ok()
    }
}

pub(super) fn run(channels: &Channels, room: u32, hosts: &[HostAndPort], ip: Ipv4Addr) {
    let key = Id::from(info_hash(room));
    let mut client = Err(Obstacle::NoName);
    for request in &channels.requests {
        client = client.or_else(|_| Client::new(hosts, ip));
        let news = match (request, &mut client) {
            (Request::Announce(port), client) => News::Announced {
                is_stored: client.as_ref().is_ok_and(|it| it.announce(key, port)),
            },
            (_, Ok(client)) => {
                News::LookedUp { nodes: client.look_up(key, |news| channels.report(news)) }
            }
            (_, Err(obstacle)) => {
                channels.report(News::Obstacle(Party::Dht, Some(*obstacle)));
                News::LookedUp { nodes: Vec::new() }
            }
        };
        channels.report(news);
    }
}

// Only Linux has all of 127.0.0.0/8 on loopback, and the crate takes one node for each address.
#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::UdpSocket;
    use std::thread;

    use super::*;

    const KEY: [u8; 20] = [0; 20];

    /// The higher the number, the closer to `KEY`.
    fn id(number: usize) -> Vec<u8> {
        [&KEY[..18], &(1000 - number as u16).to_be_bytes()].concat()
    }

    /// Each node names the eight after it, so a lookup is led through them all.
    fn answer(nodes: &[UdpSocket], number: usize, request: &[u8]) -> Vec<u8> {
        let has = |word: &[u8]| request.windows(word.len()).rposition(|it| it == word);
        let mut answer = [b"d1:rd2:id20:", &id(number)[..]].concat();
        if has(b"announce_peer").is_none() {
            let mut closer = Vec::new();
            for (number, node) in nodes.iter().enumerate().skip(number + 1).take(8) {
                let Ok(SocketAddr::V4(address)) = node.local_addr() else { unreachable!() };
                closer.extend(id(number));
                closer.extend(address.ip().octets());
                closer.extend(address.port().to_be_bytes());
            }
            answer.extend(format!("5:nodes{}:", closer.len()).bytes().chain(closer));
        }
        if has(b"get_peers").is_some() {
            answer.extend(b"5:token1:x");
        }
        let transaction = &request[has(b"1:t4:").unwrap()..][..9];
        [&answer, &b"e"[..], transaction, b"1:y1:re"].concat()
    }

    fn is_stored_by(count: u32) -> bool {
        let ips = (1..=count).map(|number| Ipv4Addr::from_bits(0x7f01_0000 + number));
        let nodes = Vec::from_iter(ips.map(|ip| UdpSocket::bind((ip, 0)).unwrap()));
        let entry = nodes[0].local_addr().unwrap();
        let client = thread::spawn(move || {
            let hosts = [(entry.ip().to_string(), entry.port())];
            let mut client = Client::new(&hosts, Ipv4Addr::LOCALHOST).unwrap();
            client.look_up(KEY.into(), drop);
            client.announce(KEY.into(), 5000)
        });
        nodes.iter().for_each(|node| node.set_nonblocking(true).unwrap());
        let mut request = [0; 1500];
        while !client.is_finished() {
            for (number, node) in nodes.iter().enumerate() {
                if let Ok((length, from)) = node.recv_from(&mut request) {
                    node.send_to(&answer(&nodes, number, &request[..length]), from).unwrap();
                }
            }
            thread::yield_now();
        }
        client.join().unwrap()
    }

    #[test]
    fn a_few_nodes_store_our_port() {
        assert!(is_stored_by(12));
    }

    #[test]
    fn hundreds_of_nodes_beside_the_key_cause_no_panic() {
        assert!(!is_stored_by(400));
    }
}
