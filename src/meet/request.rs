//! What a meeting asks of the system beyond its own datagrams, and what it hears back.

use std::net::SocketAddr;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// Send a datagram towards this address that passes our own router and goes no further.
    Open(SocketAddr),
    /// Find out whether this machine can send to any of these addresses, none of which answers.
    CheckRoute(Party, Vec<SocketAddr>),
    /// Ask the DHT who is listed for our room.
    LookUp,
    /// List this port of our public address in the DHT.
    Announce(u16),
    /// The router has not forwarded a port. Ask it again.
    AskRouter,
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
