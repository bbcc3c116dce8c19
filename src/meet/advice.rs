//! What to tell the user about a meeting. Each trouble has its own cause and next step.
//!
//! The words fit a game, a pipe and a library's `Socket` alike.

use std::net::SocketAddr;

use super::membership::Membership;
use super::{MeetConfig, Obstacle, Origin, PathKind};
use crate::link::Reason;

pub(super) fn found(address: SocketAddr) -> String {
    format!("Found a peer at {address}.")
}

pub(super) fn path(kind: PathKind, peer: SocketAddr) -> String {
    match kind {
        PathKind::Direct => format!("The path to {peer} is direct."),
        PathKind::Relayed => format!("The path to {peer} is relayed by the server."),
    }
}

pub(super) fn nobody_yet(config: &MeetConfig, has_server: bool) -> String {
    let command = config.command;
    let next_step = if config.stays_on_machine {
        "This side looks only on this machine. For a peer elsewhere, drop --bind".into()
    } else if has_server {
        "The other side needs the same --via".into()
    } else if config.origin == Origin::Saved {
        "If the other side is on another network by now, both add --via SERVER".into()
    } else {
        format!(
            "If the other side is on another network, make a new code with: {command} --internet\n\
             Or both add --via SERVER"
        )
    };
    let check = if config.origin == Origin::Typed { ": check it" } else { "" };
    format!("Nobody else has the number {} yet{check}.\n{next_step}.", config.room)
}

pub(super) fn no_answer(config: &MeetConfig, has_server: bool) -> String {
    let next_step = if has_server {
        "It may have stopped: ask the other side to type the command again"
    } else {
        "Let t3 through both firewalls (UDP), or add --via SERVER on both sides"
    };
    format!("A peer has the number {}, but does not answer.\n{next_step}.", config.room)
}

pub(super) fn server_silent(seat: &Membership) -> String {
    let server = seat.server();
    format!("No answer from the server at {server}. Still trying.\n{}", why_silent(seat))
}

/// Names the causes of a silent server that fit what was seen.
fn why_silent(seat: &Membership) -> String {
    match (seat.obstacle, seat.server()) {
        (Some(Obstacle::Firewall), _) => {
            "This machine's own firewall blocks outgoing UDP to it: allow that port.".into()
        }
        (Some(_), server) => format!(
            "This machine has no {} route to it: check the network, or name another address of \
             the server.",
            if server.is_ipv4() { "IPv4" } else { "IPv6" }
        ),
        (None, _) => "Either this network blocks UDP, or the server does not run t3 serve --meet \
            on that port, or its firewall drops UDP."
            .into(),
    }
}

pub(super) fn server_full(seat: &Membership) -> String {
    format!(
        "There is no seat at the server at {}. Still trying.\nA new code or another --via may work.",
        seat.server()
    )
}

pub(super) fn rate_limited(config: &MeetConfig, bytes_a_second: u32) -> String {
    let next_step = if config.uses_internet {
        "start again".into()
    } else {
        format!("make a new code with: {} --internet", config.command)
    };
    format!(
        "The server's relay is limiting the rate to {} kB/s. A direct path has no such limit.\n\
         For one, join the same network, or turn on UPnP in one of the routers and {next_step}",
        bytes_a_second / 1000
    )
}

pub(super) const SERVER_BACK: &str = "The server answers now.";

/// For a refusal after which this side goes on waiting.
pub(super) fn passed_over(address: SocketAddr, why: Reason) -> String {
    let why = match why {
        Reason::Secret => "it has the right number but the wrong words",
        Reason::Version => "it speaks another version of the protocol",
        Reason::Busy | Reason::UnknownConnection => {
            return format!("The peer at {address} is busy with another. Still waiting.");
        }
    };
    format!("Turned away {address}: {why}. Still waiting.")
}

pub(super) fn takes_the_place(new: SocketAddr, old: SocketAddr) -> String {
    format!(
        "A peer at {new} has the code, and takes the place of {old}, which had gone silent. It \
         may be the same person or another."
    )
}

pub(super) const REPLACED: &str = "while this side could not be reached, another side with the \
    code took its place: ask the other side for a new code";

pub(super) fn refused(config: &MeetConfig, why: Reason) -> String {
    let room = config.room;
    match why {
        Reason::Busy => format!(
            "two others have met with the number {room} already: check the number, or make \
             a new code with: {}{}",
            config.command,
            if config.uses_internet { " --internet" } else { "" }
        ),
        Reason::Version => {
            "the peer speaks another version of the protocol: update the older side".into()
        }
        _ => format!(
            "wrong code: the peer with the number {room} has other words (or another --secret); \
             check them, and try again"
        ),
    }
}

pub(super) fn timed_out(silent_server: Option<&Membership>, trouble: Option<String>) -> String {
    match (silent_server, trouble) {
        (_, Some(trouble)) => format!("nobody was reached in time. {}", trouble.replace('\n', " ")),
        (Some(seat), _) if seat.obstacle.is_some() => {
            format!("the server at {} was not reached. {}", seat.server(), why_silent(seat))
        }
        (Some(seat), _) => format!(
            "the server at {} did not answer: check --via, its firewall, and that this network \
             lets UDP out",
            seat.server()
        ),
        _ => "nobody came with this code: check it, or allow more time with --timeout".into(),
    }
}
