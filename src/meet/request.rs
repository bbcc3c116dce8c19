//! What a meeting asks of the system beyond its own datagrams, and what it hears back.

use std::net::{IpAddr, SocketAddr};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// Count the routers up to the one that has our public address. The `nodes` lie beyond it.
    CountHops { public_ip: IpAddr, nodes: Vec<SocketAddr> },
    /// Send an empty datagram that opens our own routers for `to`, and dies before it gets there.
    Open { to: SocketAddr, ttl: u32 },
    /// Find out whether this machine can send to any of these addresses, none of which answers.
    CheckRoute(Party, Vec<SocketAddr>),
    /// Ask the DHT who is listed for our room.
    LookUp,
    /// List this port of our public address in the DHT.
    Announce(u16),
    /// The router has forwarded no port that is of use. Ask it again.
    AskRouter(Option<Outside>),
}

/// What the DHT and the count of hops have shown about our public address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outside {
    pub ip: IpAddr,
    /// The address belongs to the first router on our path.
    pub is_next_hop: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum News {
    /// What the name of the `--via` server stands for.
    Servers(Vec<SocketAddr>),
    /// The outcome of [`Request::CheckRoute`], or of a request that could not be sent.
    Obstacle(Party, Option<Obstacle>),
    /// The addresses that one node of the DHT lists for our room.
    Listed(Vec<SocketAddr>),
    /// A lookup is over. These nodes are worth asking for our address.
    LookedUp { nodes: Vec<SocketAddr> },
    /// An announcement is over.
    Announced { is_stored: bool },
    /// The public address that the router forwards to our socket, if it does.
    Forwarded(Option<SocketAddr>),
    /// A router speaks UPnP, but it refuses, or its ports are of no use.
    RouterGivesNoPort,
    /// The outcome of [`Request::CountHops`]. `None` if they could not be counted.
    Hops(Option<u32>),
    /// A warning for the user. Already escaped.
    Warning(String),
}

/// Whom a meeting asks for the other player.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Party {
    Server,
    Dht,
}

/// Why nothing leaves this machine for some party.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// Its name cannot be looked up.
    NoName,
    NoRoute,
    Firewall,
}
