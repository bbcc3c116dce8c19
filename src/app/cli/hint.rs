//! The first line of a call: what this side is doing, and what the other player should type.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use super::args::UdpOptions;
use super::{DEFAULT_PORT, SECOND_PORT};
use crate::app::os::address;
use crate::link;

const MOST_ADDRESSES_OFFERED: usize = 3;

/// Says what we are doing, and the command that the other player should type.
pub fn greeting(options: &UdpOptions, local: SocketAddr, config: &link::Config) -> String {
    let mut ips = match config.peer.first() {
        _ if !local.ip().is_unspecified() => vec![local.ip()],
        Some(&peer) => Vec::from_iter(address::own_towards(peer)),
        None => address::own_addresses(),
    };
    ips.retain(|ip| ip.is_ipv4() || local.is_ipv6());
    ips.truncate(MOST_ADDRESSES_OFFERED);
    if ips.is_empty() {
        ips.push(Ipv4Addr::LOCALHOST.into());
    }
    let mut flags = options.shared_flags();
    if config.secret.is_some() {
        flags += " --secret YOUR_PHRASE";
    }
    let command =
        |&ip: &IpAddr| format!("t3 {}{flags}", way_to_call(ip, local.port(), config.peer.first()));
    let commands = Vec::from_iter(ips.iter().map(command)).join("\n  or: ");
    let doing = match config.peer.first() {
        Some(peer) => format!("Calling {peer}"),
        None => format!("Listening on port {}", local.port()),
    };
    format!("{doing}. The other player types: {commands}")
}

fn way_to_call(ip: IpAddr, our_port: u16, peer: Option<&SocketAddr>) -> String {
    let ours = SocketAddr::new(ip, our_port);
    let is_local_pair = peer.is_some_and(|&peer| address::is_own(peer));
    match (our_port, peer.map(SocketAddr::port)) {
        (SECOND_PORT, Some(DEFAULT_PORT)) | (DEFAULT_PORT, Some(SECOND_PORT)) if is_local_pair => {
            ip.to_string()
        }
        (DEFAULT_PORT, None | Some(DEFAULT_PORT)) => ip.to_string(),
        (_, None | Some(DEFAULT_PORT)) => ours.to_string(),
        (_, Some(their_port)) => format!("{ours} --port {their_port}"),
    }
}
