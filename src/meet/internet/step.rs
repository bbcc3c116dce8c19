//! What the user is told about a search through the DHT: each step, or why there is no next one.

use std::net::SocketAddr;

use super::public_address::Seen;
use crate::meet::{MeetConfig, Obstacle, Origin};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::meet) enum Step {
    LookingAgain,
    Forwarded(SocketAddr),
    Seen(Seen),
    Listed,
    Knocking(SocketAddr),
    Blocked(Obstacle),
    DhtSilent,
    Nobody,
    Unanswered(SocketAddr),
    SameRouter,
    BothChangePorts,
    OursChangesPorts,
    TheirsChangesPorts,
}

const USE_A_SERVER: &str = "both add --via SERVER, where SERVER runs t3 serve --meet 4100";

impl Step {
    /// `may_upnp_help` is false if turning UPnP on in this side's router would change nothing.
    pub(super) fn text(self, config: &MeetConfig, may_upnp_help: bool) -> String {
        let room = config.room;
        let turn_on = if may_upnp_help {
            "Turn on UPnP in one of the routers"
        } else {
            "This side's router gives no public port. Turn on UPnP in the other side's"
        };
        let open_a_port =
            |cause: &str| format!("{cause}.\n{turn_on} and start again, or {USE_A_SERVER}.");
        match self {
            Self::LookingAgain => "The path is lost. Looking through the DHT again.".into(),
            Self::Forwarded(address) => {
                format!("The router forwards {address} to this program until it ends (UPnP).")
            }
            Self::Seen(Seen::At(address)) => {
                format!("The DHT answers, and sees this side at {address}.")
            }
            Self::Seen(Seen::AnyPort(ip)) => format!(
                "The DHT answers, and sees this side at {ip}, with a new port for each destination."
            ),
            Self::Listed => "This side is listed in the DHT. Waiting for the other side.".into(),
            Self::Knocking(address) => format!("The DHT lists {address}. Calling it."),
            Self::Blocked(Obstacle::NoName) => "Cannot look up the DHT's entry points: DNS does \
                not answer, or knows no IPv4 address for them.\nCheck the network, or give the \
                address of a node with --dht IP:PORT."
                .into(),
            Self::Blocked(Obstacle::NoRoute) => format!(
                "This machine has no IPv4 route to the DHT: it is offline, or has only IPv6.\n\
                 Join a network that has IPv4, or {USE_A_SERVER}."
            ),
            Self::Blocked(Obstacle::Firewall) => "This machine's own firewall blocks outgoing UDP \
                to the DHT.\nLet t3 send UDP to any port."
                .into(),
            Self::DhtSilent => format!(
                "No answer from the DHT. This network may block UDP or BitTorrent, or the entry \
                 point may be down.\nTry another network or another --dht. If only BitTorrent is \
                 blocked, {USE_A_SERVER}."
            ),
            Self::Nobody if config.origin != Origin::Typed => {
                format!("Nobody else is listed for the number {room} yet.")
            }
            Self::Nobody => format!(
                "Nobody else is listed for the number {room} yet.\nCheck it, and ask the other \
                 side what t3 says there."
            ),
            Self::Unanswered(address) => format!(
                "The DHT lists {address}, but it does not answer. That is an earlier run, a peer \
                 that is busy, or one behind a firewall.\nIf the other side is waiting too, \
                 {USE_A_SERVER}."
            ),
            Self::SameRouter => format!(
                "The DHT lists only this side's own public address. That is an earlier run, or a \
                 peer behind the same router that cannot be reached.\nFor such a peer, join \
                 the same network, or {USE_A_SERVER}."
            ),
            Self::BothChangePorts => open_a_port(
                "Both routers give each destination a random port, so neither side can be called",
            ),
            Self::OursChangesPorts => open_a_port(
                "This side's router gives each destination a random port, and the other side does \
                 not answer",
            ),
            Self::TheirsChangesPorts => open_a_port(
                "The other side's router gives each destination a random port, and its calls do \
                 not arrive",
            ),
        }
    }

    /// Each kind of step is told once, so that the DHT cannot fill the screen.
    pub fn repeats(self, earlier: Self) -> bool {
        match self {
            Self::Blocked(_) => self == earlier,
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&earlier),
        }
    }
}
