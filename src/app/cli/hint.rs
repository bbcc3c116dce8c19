//! The first lines of a call: what this side is doing, and what the other player should type.
//!
//! The command must work as it is printed. Where that is in doubt, the next line says why.

use std::net::{IpAddr, SocketAddr};

use super::args::UdpOptions;
use super::{DEFAULT_PORT, SECOND_PORT};
use crate::app::os::address::{self, OwnAddress, Reach};
use crate::app::protocol::peer::SavedGame;
use crate::app::ui::messages::WITH_SECRET;
use crate::link;
use crate::util::text::escape;

const MOST_ADDRESSES_OFFERED: usize = 3;

/// The flags that the other player needs too, each after a space.
pub fn shared_flags(options: &UdpOptions, has_secret: bool) -> String {
    options.shared_flags() + if has_secret { WITH_SECRET } else { "" }
}

/// What stands before the command that the other player would start with.
pub fn lead(is_resumed: bool) -> &'static str {
    if is_resumed {
        "The other player types: t3 resume\n  or, with no saved game: "
    } else {
        "The other player types: "
    }
}

/// `saved` is the game that goes on, if any.
pub fn greeting(
    options: &UdpOptions,
    local: SocketAddr,
    config: &link::Config,
    saved: Option<&SavedGame>,
) -> String {
    let peer = config.peer.first().copied();
    let mut own = address::served_by(local, &address::of_interfaces());
    if let Some(peer) = peer.filter(|_| local.ip().is_unspecified()) {
        let source = address::own_towards(peer);
        own.retain(|own| Some(own.ip) == source);
        // The same link-local address may be on several interfaces.
        own.sort_by_key(|own| own.neighbour(peer.ip(), peer.port()) != peer);
        own.truncate(1);
    }
    if own.is_empty() && !local.ip().is_unspecified() {
        // Its interface is down, but may yet come up.
        own.push(OwnAddress { ip: local.ip(), prefix: 0, interface: "INTERFACE".into(), index: 0 });
    }
    let is_peer_here = peer.is_some_and(address::is_own);
    let mut flags = shared_flags(options, config.secret.is_some());
    if let Some(name) = saved.and_then(|saved| saved.peer_name.as_ref()) {
        flags += &format!(" --name={}", shell_words::quote(name));
    }
    let mut text =
        CallHint { port: local.port(), peer, is_peer_here, lead: lead(options.is_resumed), flags }
            .text(own);
    let last_at = saved.and_then(|saved| saved.peer.parse::<SocketAddr>().ok());
    if let Some(last_at) = last_at.filter(|_| config.secret.is_none()) {
        let ip = last_at.ip();
        text += &format!("\nWith no saved game they must be at {ip}, or you both add a --secret.");
    }
    text
}

struct CallHint {
    port: u16,
    peer: Option<SocketAddr>,
    is_peer_here: bool,
    lead: &'static str,
    flags: String,
}

impl CallHint {
    fn text(&self, mut own: Vec<OwnAddress>) -> String {
        let lead = self.lead;
        let doing = match self.peer {
            Some(peer) => format!("Calling {peer}"),
            None => format!("Listening on port {}", self.port),
        };
        let Some(best) = own.iter().map(|own| Reach::of(own.ip)).min() else {
            return format!("{doing}, but this machine has no route to the other player.");
        };
        let worst_offered = best.max(Reach::PrivateNetwork);
        own.retain(|own| Reach::of(own.ip) <= worst_offered);
        own.truncate(if best == Reach::Machine { 1 } else { MOST_ADDRESSES_OFFERED });

        let peer_reach = self.peer.filter(|_| !self.is_peer_here).map(|peer| Reach::of(peer.ip()));
        if peer_reach.is_some_and(|reach| reach != Reach::Machine) && best == Reach::Machine {
            return format!("{doing}, but --bind keeps this side on this machine. Drop --bind.");
        }
        let called = self.peer.filter(|_| !self.is_peer_here).map(|peer| peer.ip());
        if best == Reach::PrivateNetwork && called.is_some_and(|ip| is_beyond_nat(&own[0], ip)) {
            return format!(
                "{doing}. {lead}{}\n\
                 This machine is probably behind NAT, so that is the outer address of its router, \
                 and not {}. If the call fails, use: t3 meet --internet",
                self.command("YOUR_PUBLIC_ADDRESS", own[0].ip),
                own[0].ip
            );
        }
        let commands = Vec::from_iter(own.iter().map(|own| self.command(&host(own), own.ip)));
        let caveat = self.caveat(&own).map(|text| format!("\n{text}")).unwrap_or_default();
        format!("{doing}. {lead}{}{caveat}", commands.join("\n  or: "))
    }

    fn caveat(&self, offered: &[OwnAddress]) -> Option<String> {
        if offered.iter().any(|own| address::needs_zone(own.ip)) && !self.is_peer_here {
            let text = "After the %, the other player names the interface of their own machine.";
            return Some(format!("{text} t3 meet needs no address."));
        }
        let worst = offered.iter().max_by_key(|own| Reach::of(own.ip));
        let ip = worst.filter(|_| self.peer.is_none())?.ip;
        match Reach::of(ip) {
            Reach::Internet => None,
            Reach::Machine => Some(format!(
                "{ip} works only on this machine, and this side has no other address."
            )),
            Reach::PrivateNetwork | Reach::Link => Some(format!(
                "{ip} works only on this network. To play across NAT, use: t3 meet --internet"
            )),
        }
    }

    fn command(&self, host: &str, ip: IpAddr) -> String {
        let port = self.port;
        let with_port =
            if ip.is_ipv6() { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let way_to_call = match (port, self.peer.map(|peer| peer.port())) {
            (SECOND_PORT, Some(DEFAULT_PORT)) | (DEFAULT_PORT, Some(SECOND_PORT))
                if self.is_peer_here =>
            {
                host.into()
            }
            (DEFAULT_PORT, None | Some(DEFAULT_PORT)) => host.into(),
            (_, None | Some(DEFAULT_PORT)) => with_port,
            (_, Some(their_port)) => format!("{with_port} --port {their_port}"),
        };
        format!("t3 {way_to_call}{}", self.flags)
    }
}

/// For a machine whose address is private. A campus or a provider gives a home's router a private
/// address too, but from another range than the one inside the home.
fn is_beyond_nat(own: &OwnAddress, peer: IpAddr) -> bool {
    match (own.ip, peer, Reach::of(peer)) {
        (_, _, Reach::Internet) => !own.shares_network_with(peer),
        (IpAddr::V4(own), IpAddr::V4(peer), Reach::PrivateNetwork) => {
            own.octets()[0] != peer.octets()[0]
        }
        _ => false,
    }
}

fn host(own: &OwnAddress) -> String {
    if !address::needs_zone(own.ip) {
        own.ip.to_string()
    } else if cfg!(windows) {
        // Windows takes only the number of an interface.
        format!("{}%{}", own.ip, own.index)
    } else {
        format!("{}%{}", own.ip, escape(&own.interface))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hint(port: u16, peer: &str, own: &str) -> String {
        let on_eth0 = |ip: &str| OwnAddress {
            ip: ip.parse().unwrap(),
            prefix: 24,
            interface: "eth0".into(),
            index: 2,
        };
        let hint = CallHint {
            port,
            peer: peer.parse().ok(),
            is_peer_here: false,
            lead: lead(false),
            flags: String::new(),
        };
        hint.text(own.split_whitespace().map(on_eth0).collect())
    }

    #[test]
    fn a_public_address_needs_no_more_words() {
        assert!(hint(4098, "", "192.0.2.7 127.0.0.1 fe80::1").ends_with("types: t3 192.0.2.7"));
        assert!(hint(4098, "10.0.0.1:4098", "10.0.0.2").ends_with("types: t3 10.0.0.2"));
    }

    #[test]
    #[cfg(unix)]
    fn a_link_local_address_is_offered_with_a_zone_and_before_loopback() {
        assert!(hint(4098, "", "127.0.0.1 fe80::1 ::1").contains("t3 fe80::1%eth0\nAfter the %"));
        assert!(hint(7, "", "127.0.0.1 fe80::1").contains("t3 [fe80::1%eth0]:7\n"));
        assert!(hint(4098, "", "169.254.0.9 127.0.0.1").contains("types: t3 169.254.0.9\n"));
    }

    #[test]
    fn nat_is_named_and_a_private_address_is_not_offered_to_the_internet() {
        for ip in ["192.168.1.5", "100.64.0.9", "fd00::5"] {
            assert!(hint(4098, "", ip).ends_with("across NAT, use: t3 meet --internet"));
            let text = hint(4098, "198.51.100.1:4098", ip);
            assert!(text.contains("t3 YOUR_PUBLIC_ADDRESS\n") && text.contains("behind NAT"));
        }
    }

    #[test]
    fn a_private_address_of_another_range_is_beyond_nat_too() {
        for peer in ["10.0.0.9:4098", "100.64.0.9:4098", "172.16.0.9:4098"] {
            assert!(hint(4098, peer, "192.168.1.5").contains("t3 YOUR_PUBLIC_ADDRESS\n"));
        }
        assert!(hint(4098, "10.9.9.9:4098", "10.0.0.2").ends_with("types: t3 10.0.0.2"));
    }

    #[test]
    fn with_no_usable_address_the_reason_is_given() {
        assert!(hint(4098, "", "127.0.0.1 ::1").contains("127.0.0.1 works only on this machine"));
        assert!(hint(4098, "192.0.2.1:4098", "").contains("no route"));
        assert!(hint(4098, "192.0.2.1:4098", "127.0.0.1").ends_with("Drop --bind."));
    }
}
