//! Looks up the `--via` server and the DHT's entry points, without holding up the other ways.

use std::net::{Ipv6Addr, SocketAddr};
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use super::worker::Channels;
use crate::link::socket::address::{AddressError, resolve};
use crate::meet::News;

const RETRY_GAP: Duration = Duration::from_secs(10);

/// A name or an IP address, and a port.
pub type HostAndPort = (String, u16);

/// The addresses of a server that the socket bound to `local` can send to. There is at least one.
pub fn find_server(
    (host, port): &HostAndPort,
    local: SocketAddr,
) -> Result<Vec<SocketAddr>, AddressError> {
    let mut found = resolve(host, *port)?;
    found.retain(|server| server.ip().is_loopback() || !local.ip().is_loopback());
    if found.is_empty() {
        let text =
            "a loopback --bind cannot reach that server: drop --bind, or drop --via and T3_VIA";
        return Err(AddressError::Invalid(text.into()));
    }
    found.retain(|server| {
        server.is_ipv4() == local.is_ipv4() || local.ip() == Ipv6Addr::UNSPECIFIED
    });
    if found.is_empty() {
        let ours = if local.is_ipv4() { "IPv4" } else { "IPv6" };
        let text = format!(
            "this side has only {ours}: name the server's {ours} address, or change --bind"
        );
        return Err(AddressError::NotFound(text));
    }
    Ok(found)
}

/// Looks the server's name up until it is found, as the network may yet come up.
pub(super) fn keep_finding_server(channels: &Channels, server: &HostAndPort, local: SocketAddr) {
    for attempt in 0_u64.. {
        match find_server(server, local) {
            Ok(servers) => {
                channels.report(News::Servers(servers));
                return;
            }
            Err(why) if attempt == 0 => channels.report(News::Warning(format!(
                "Going on without the server of --via or T3_VIA: {why}."
            ))),
            Err(_) => {}
        }
        if !channels.sleep(RETRY_GAP) {
            return;
        }
    }
}

/// The IPv4 addresses of these hosts. They are looked up side by side, as one may be slow.
/// It waits `first_wait` for the first address, and then `next_wait` for each further name.
pub(super) fn find_entry_points(
    hosts: &[HostAndPort],
    first_wait: Duration,
    next_wait: Duration,
) -> Vec<SocketAddr> {
    let (sender, results) = sync_channel(hosts.len());
    for (host, port) in hosts.iter().cloned() {
        let sender = sender.clone();
        let look_up = move || sender.send(resolve(&host, port).unwrap_or_default());
        std::thread::Builder::new().name("name".into()).spawn(look_up).ok();
    }
    drop(sender);
    let mut found = Vec::new();
    while let Ok(addresses) =
        results.recv_timeout(if found.is_empty() { first_wait } else { next_wait })
    {
        found.extend(addresses.into_iter().filter(SocketAddr::is_ipv4));
    }
    found
}
