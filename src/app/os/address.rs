//! Names to addresses, and this machine's own.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};

use super::Udp;
use crate::app::failure::Failure;
use crate::app::text::escape;
use crate::link::canonical;

const MAX_ADDRESSES: usize = 8;

/// IPv4 comes first, as more programs listen there.
pub fn resolve(host: &str, port: u16) -> Result<Vec<SocketAddr>, Failure> {
    let not_found = |why: String| {
        let host = escape(host);
        Failure::local(format!(
            "cannot resolve \"{host}\": {why}; check the name, or use its IP address"
        ))
    };
    let found = (host, port).to_socket_addrs().map_err(|error| not_found(error.to_string()))?;
    let mut addresses: Vec<_> = found.map(canonical).collect();
    addresses.sort_by_key(SocketAddr::is_ipv6);
    addresses.dedup();
    addresses.truncate(MAX_ADDRESSES);
    let is_no_host =
        |ip: IpAddr| ip.is_unspecified() || ip.is_multicast() || ip == Ipv4Addr::BROADCAST;
    match addresses.iter().find(|address| is_no_host(address.ip())) {
        Some(address) => Err(Failure::usage(format!(
            "{} is not the address of one machine: name the other side's own, or localhost",
            address.ip()
        ))),
        None if addresses.is_empty() => Err(not_found("it has no address".into())),
        None => Ok(addresses),
    }
}

/// Those of `addresses` that `socket` can send to. There is at least one.
pub fn reachable(socket: &Udp, addresses: &[SocketAddr]) -> Result<Vec<SocketAddr>, Failure> {
    let usable: Vec<_> = addresses.iter().copied().filter(|&to| socket.can_reach(to)).collect();
    let [ours, theirs] = if socket.address.is_ipv4() { ["IPv4", "IPv6"] } else { ["IPv6", "IPv4"] };
    let mismatch = format!(
        "this side has only {ours} and the other only {theirs}: name an {ours} address, or change --bind"
    );
    if usable.is_empty() { Err(Failure::local(mismatch)) } else { Ok(usable) }
}

pub fn any_like(address: SocketAddr) -> IpAddr {
    if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

/// Our address as `to` would see it, without NAT. Connecting a UDP socket sends nothing.
pub fn own_towards(to: SocketAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind((any_like(to), 0)).ok()?;
    socket.connect(to).and_then(|()| socket.local_addr()).ok().map(|address| address.ip())
}

pub fn is_own(address: SocketAddr) -> bool {
    address.ip().is_loopback() || own_towards(address) == Some(address.ip())
}

/// The addresses that another machine is likeliest to reach us at, best first.
pub fn own_addresses() -> Vec<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let usable = interfaces.filter(|i| i.is_oper_up() && !i.is_loopback() && !i.is_link_local());
    let mut addresses: Vec<_> = usable.map(|interface| interface.ip()).collect();
    addresses.sort_by_key(IpAddr::is_ipv6);
    addresses
}

/// Would a datagram for `address` come back to `socket`?
pub fn leads_to(address: SocketAddr, socket: &Udp) -> bool {
    let is_wildcard = socket.address.ip().is_unspecified() && socket.can_reach(address);
    address == socket.address
        || (is_wildcard && address.port() == socket.address.port() && is_own(address))
}
