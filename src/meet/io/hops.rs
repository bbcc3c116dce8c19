//! Counts the routers up to the one that has our public address: the outermost NAT.
//!
//! As in traceroute, empty datagrams with rising TTLs go to a closed port of that address. Only
//! those that reach its owner draw "port unreachable", which a connected socket reports on every
//! system, and without privileges.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::thread;
use std::time::Duration;

use crate::meet::internet::ping;

/// The first of traceroute's ports, on which nothing listens.
const CLOSED_PORT: u16 = 33434;
const MAX_HOPS: usize = 8;
/// The highest TTL of each round, and the wait for its answers. Linux sends only six ICMP errors
/// in a burst, so the rounds begin small. Later ones repeat the lower TTLs, in case of loss.
const ROUNDS: [(usize, Duration); 4] = [
    (2, Duration::from_millis(5)),
    (4, Duration::from_millis(20)),
    (MAX_HOPS, Duration::from_millis(75)),
    (MAX_HOPS, Duration::from_millis(200)),
];

/// So many nodes are pinged with a short TTL, and their answers are awaited this long.
const NODES_PINGED: usize = 8;
const PING_WAIT: Duration = Duration::from_millis(100);

/// Where ICMP is filtered, there is weaker evidence. A node of the DHT lies beyond our NATs and at
/// least one router of the provider's, so one that a TTL of 3 reaches leaves room for just one NAT.
pub(super) fn count(own_ip: Ipv4Addr, public_ip: IpAddr, nodes: &[SocketAddr]) -> Option<u32> {
    let traced = trace(own_ip, public_ip).ok().flatten();
    traced.or_else(|| ping_any(own_ip, nodes, 3).is_ok().then_some(1))
}

/// Succeeds if a node answers a ping that has this TTL.
fn ping_any(own_ip: Ipv4Addr, nodes: &[SocketAddr], ttl: u32) -> io::Result<()> {
    let socket = UdpSocket::bind((own_ip, 0))?;
    socket.set_ttl(ttl)?;
    socket.set_read_timeout(Some(PING_WAIT))?;
    for node in nodes.iter().take(NODES_PINGED) {
        socket.send_to(&ping(rand::random()), node)?;
    }
    socket.recv_from(&mut [0; 1500]).map(drop)
}

/// Returns `None` if the address's owner does not answer.
fn trace(own_ip: Ipv4Addr, public_ip: IpAddr) -> io::Result<Option<u32>> {
    let mut sockets = Vec::new();
    for ttl in 1..=MAX_HOPS as u32 {
        let socket = UdpSocket::bind((own_ip, 0))?;
        socket.connect((public_ip, CLOSED_PORT))?;
        socket.set_ttl(ttl)?;
        socket.set_nonblocking(true)?;
        sockets.push(socket);
    }
    let mut hops = None;
    for (highest, wait) in ROUNDS {
        let sent = Vec::from_iter(sockets.iter().take(highest).map(|socket| socket.send(&[])));
        if sent.is_empty() {
            break;
        }
        thread::sleep(wait);
        // A late answer to an earlier round is reported by `send`.
        let has_arrived = |(socket, sent): (&UdpSocket, io::Result<usize>)| {
            is_refusal(sent) || is_refusal(socket.recv(&mut [0]))
        };
        if let Some(index) = sockets.iter().zip(sent).position(has_arrived) {
            hops = Some(index as u32 + 1);
            sockets.truncate(index);
        }
    }
    Ok(hops)
}

/// Windows reports a closed UDP port as a reset.
fn is_refusal(outcome: io::Result<usize>) -> bool {
    let kinds = [ErrorKind::ConnectionRefused, ErrorKind::ConnectionReset];
    outcome.is_err_and(|error| kinds.contains(&error.kind()))
}
