//! What to tell the user when the link has trouble.

use std::net::SocketAddr;

use crate::app::session::{Exit, PlayerState, reason};
use crate::link::{Ending, Reason};

pub(super) fn no_answer(peer: &SocketAddr) -> String {
    format!(
        "No answer from {peer} yet. Check the address, port and firewall (UDP).\n\
         For a lab program, use: t3 --compat {} accept (or invite)",
        peer.ip()
    )
}

pub(super) const NO_CALLER: &str = "Nobody has called yet. Check the address, port and \
    firewall (UDP).\nA lab program needs --compat in place of --listen.";

pub(super) fn stranger(from: SocketAddr) -> String {
    format!("Ignoring a call from {from}, which is not the peer named. To play it, run: t3 {from}")
}

pub(super) fn turned_away(caller: SocketAddr, why: Reason) -> String {
    let why = match why {
        Reason::Version => "it speaks another version of the protocol",
        Reason::Secret => "the secrets differ, or only one side has one",
        Reason::Busy | Reason::UnknownConnection => "a game is under way",
    };
    format!("Turned away {caller}: {why}.")
}

pub(super) fn report_ending(ending: Ending, state: &mut PlayerState) {
    let (exit, reason, detail) = match ending {
        Ending::Closed => return state.peer_left("the peer closed the connection".into()),
        Ending::TimedOut if state.is_playing() => (
            Exit::PeerGone,
            reason::TIMEOUT,
            "the peer went silent: check the network, or allow more time with --timeout",
        ),
        Ending::TimedOut => (
            Exit::PeerGone,
            reason::TIMEOUT,
            "no peer answered: check the address, the port and the firewall, or allow more time \
             with --timeout",
        ),
        Ending::CalledItself => (
            Exit::Usage,
            "called itself",
            "that address is this program itself: name the other player's address and port",
        ),
        Ending::Refused(Reason::Version) => (
            Exit::PeerAtFault,
            reason::MISMATCH,
            "the peer speaks another version of the protocol: update the older side",
        ),
        Ending::Refused(Reason::Secret) => (
            Exit::PeerAtFault,
            reason::MISMATCH,
            "the secrets differ, or only one side has one: give both the same --secret",
        ),
        Ending::Refused(Reason::Busy | Reason::UnknownConnection) => {
            (Exit::PeerGone, "busy", "the peer is busy with another game: try again later")
        }
    };
    state.abandon(exit, reason, Some(detail.into()));
}
