//! What to tell the user when the link has trouble, or the two sides differ.

use std::net::SocketAddr;

use crate::app::session::{Exit, PlayerState, TimeControl, reason};
use crate::game::Kind;
use crate::link::{Ending, Reason};
use crate::util::text::quote_bytes;

pub(super) fn no_answer(peer: &SocketAddr) -> String {
    format!(
        "No answer from {peer} yet. Check the address, port and firewall (UDP).\n\
         For a lab program, use: t3 --compat {} accept (or invite)",
        peer.ip()
    )
}

pub(super) const NO_CALLER: &str = "Nobody has called yet. Check the address, port and \
    firewall (UDP).\nA lab program needs --compat in place of --listen.";

pub(super) const NO_OPPONENT: &str = "The other player has not come yet. If they are waiting too, check the address, port and firewall (UDP).";

pub(super) fn stranger(from: SocketAddr) -> String {
    format!(
        "Ignoring a call from {from}, which is not the peer named. To play it, stop this side and name {from} as the peer."
    )
}

pub(super) fn turned_away(caller: SocketAddr, why: Reason) -> String {
    let why = match why {
        Reason::Version => "it speaks another version of the protocol",
        Reason::Secret => "the secrets differ, or only one side has one, or it runs t3 pipe",
        Reason::Busy | Reason::UnknownConnection => "a game is under way",
    };
    format!("Turned away {caller}: {why}.")
}

pub(super) const NO_HELLO: &str = "the peer connected, but sent no hello that fits in time: check that it runs the same game, or allow more time with --timeout";

pub(super) const NO_REMATCH: &str =
    "a rematch comes after the last game, if both players are at a terminal";

pub(super) const ASKED_ALREADY: &str = "you have asked for one: wait for the answer";

/// Goes behind "game". A file of version 1 does not name its `opponent`.
pub(super) fn with(opponent: &str) -> String {
    if opponent.is_empty() { String::new() } else { format!(", which is with {opponent}") }
}

pub(super) fn other_history(opponent: &str) -> String {
    let with = with(opponent);
    format!(
        "the peer's game is not the one that is saved here{with}: name the right file, or start \
         without one to take the peer's word"
    )
}

pub(super) const OLD_COPY: &str = "the peer has an old copy of the game that is saved here, which is over: to play a new one, it should start without that file";

/// What that peer is told.
pub(super) const OVER_IN_ITS_FILE: &str = "its own file shows that this game is over";

pub(super) const WITH_SOMEBODY_ELSE: &str = "it keeps this game for the player who began it. If that is you, run t3 resume, or call from the same address with the same --name";

/// Does the `detail` of a game's end say that the peer will never go on with it?
pub fn is_final_refusal(detail: &str) -> bool {
    [OVER_IN_ITS_FILE, WITH_SOMEBODY_ELSE].iter().any(|text| detail.ends_with(text))
}

/// For the side that has turned a caller away.
pub(super) const TO_LET_IN: &str =
    "To let in an opponent who has lost the game, both add the same --secret";

pub(super) const LAST_GAME_IS_OVER: &str = "its last game is over, so start again on both sides";

pub(super) const NOBODY_CAME_FOR_THE_END: &str =
    "The peer did not answer. It may have heard the end already.";

pub(super) const RESIGNATION_UNANSWERED: &str =
    "the peer never answered the resignation, so there is no agreed result";

pub(super) const ADJOURNED: &str = "both sides stop, to go on later";

pub(super) const ADJOURNED_BY_PEER: &str = "the peer has adjourned the game, and has saved it";

pub(super) const NOTHING_SAVES: &str = "nothing would keep this game, as it was started with no file: play on, or type quit to give it up";

pub(super) const CHAT_LOST: &str = "The last lines of chat may not have arrived.";

pub(super) const PIPE: &str = "the other side runs t3 pipe, which carries bytes and plays no game: \
    both sides must run the same command";

pub(super) fn echoed(from: SocketAddr) -> String {
    format!(
        "{from} sends our own datagrams back, so it is not a t3. Check the address and the port."
    )
}

pub(super) fn no_side(mark: &str, both_asked: bool) -> String {
    if both_asked {
        format!("Both sides asked for {mark}, so the addresses decide, and the peer has it.")
    } else {
        format!("{}. The addresses decide.", not_available("--side"))
    }
}

pub(super) fn not_available(what: &str) -> String {
    format!("{what} is not available: the peer is a server or another program")
}

/// For a side that exits.
pub(super) fn other_game(theirs: &str, ours: Option<Kind>) -> String {
    let flag =
        Kind::named(theirs).map(|kind| format!(", so run this side with --game {}", kind.name()));
    format!(
        "the peer wants to play {} and this side {}: give both the same --game{}",
        quote_bytes(theirs.as_bytes()),
        ours.map_or("does not know that game", Kind::name),
        flag.unwrap_or_default(),
    )
}

/// For a side that waits on.
pub(super) fn wants_other_game(theirs: &str, ours: Option<Kind>) -> String {
    let flag = ours.map(|kind| format!(", and needs --game {}", kind.name()));
    format!("it wants to play {}{}", quote_bytes(theirs.as_bytes()), flag.unwrap_or_default())
}

pub(super) fn other_length(length: u32, ours: u32) -> String {
    let games = |count| match count {
        0 => "an endless series".into(),
        1 => "1 game".into(),
        _ => format!("{count} games"),
    };
    format!(
        "The peer has --games {length}, so both play {} and not {}.",
        games(length),
        games(ours)
    )
}

pub(super) fn agreed_clock(control: TimeControl, both_asked: bool) -> String {
    if both_asked {
        format!("The two sides' clocks differ. The shorter counts: {control} each.")
    } else {
        format!("One side has asked for a clock, so both have it: {control} each.")
    }
}

pub(super) fn kept_clock(control: Option<TimeControl>) -> String {
    match control {
        Some(control) => format!("The game keeps its clock: {control} each."),
        None => "The game began without a clock, and goes on without one.".into(),
    }
}

pub(super) fn report_ending(ending: Ending, is_resuming: bool, state: &mut PlayerState) {
    let (exit, reason, detail) = match ending {
        Ending::TimedOut if state.is_playing() => (
            Exit::PeerGone,
            reason::TIMEOUT,
            "the peer went silent: check the network, or allow more time with --timeout",
        ),
        Ending::TimedOut if is_resuming => (
            Exit::PeerGone,
            reason::TIMEOUT,
            "no peer answered: the other player must go on with the game at the same time, or you \
             can allow more time with --timeout",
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
            "the secrets differ, or only one side has one: give both the same --secret, and check that neither runs t3 pipe",
        ),
        Ending::Refused(Reason::Busy | Reason::UnknownConnection) => {
            (Exit::PeerGone, "busy", "the peer is busy with another game: try again later")
        }
        _ => return state.peer_left("the peer closed the connection".into()),
    };
    state.abandon(exit, reason, Some(detail.into()));
}
