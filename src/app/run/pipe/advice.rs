//! Why a pipe has failed, and the next step.

use std::io;

use crate::app::failure::Failure;
use crate::app::session::Exit;
use crate::link::{Ending, Reason, SocketError};
use crate::util::text::{escape, shorten};

pub(super) const WRONG_SECRET: &str =
    "it has another secret, or only one side has --open, or it runs a game and not t3 pipe";
const CUT_SHORT: &str = "so the transfer may be incomplete";
/// More of the other side's words than this are not shown.
const LONGEST_CAUSE: usize = 300;

fn gone(message: impl Into<String>) -> Failure {
    Failure { exit: Exit::PeerGone, message: message.into() }
}

fn at_fault(message: impl Into<String>) -> Failure {
    Failure { exit: Exit::PeerAtFault, message: message.into() }
}

pub(super) fn link_failure(error: io::Error) -> Failure {
    use SocketError::{Ended, NoCaller, NoMessage, NotMet, Restarted};
    let Some(cause) = SocketError::of(&error) else { return error.into() };
    match cause {
        Ended(Ending::CalledItself) => {
            Failure::usage("--peer names this program itself: name the other side")
        }
        Ended(Ending::Refused(Reason::Secret)) => at_fault(format!(
            "the other side refused: {WRONG_SECRET}. Run t3 pipe with one secret on both"
        )),
        Ended(Ending::Refused(Reason::Busy)) => {
            gone("the other side is busy with another caller: try again later")
        }
        NotMet { refusal: None | Some(Reason::Busy), advice } => gone(advice),
        NotMet { advice, .. } => at_fault(advice),
        Ended(Ending::Refused(_) | Ending::Garbled) => {
            at_fault(format!("{error}: use one release of t3 on both sides"))
        }
        Ended(Ending::TimedOut) | NoMessage | NoCaller => gone(
            "the other side does not answer: check that it runs t3 pipe, and that UDP gets through",
        ),
        Restarted => {
            gone(format!("the other side was restarted, {CUT_SHORT}: run both sides again"))
        }
        _ => {
            gone(format!("the other side failed or was stopped, {CUT_SHORT}: run both sides again"))
        }
    }
}

pub(super) fn another_release() -> Failure {
    at_fault("the other side's pipe speaks another protocol: use one release of t3 on both")
}

pub(super) fn not_a_pipe() -> Failure {
    at_fault("the other side runs a game, and not a pipe: run t3 pipe on both sides")
}

pub(super) fn cannot_read(error: &io::Error) -> Failure {
    Failure::local(format!("cannot read the input: {error}"))
}

pub(super) fn cannot_write(error: &io::Error) -> Failure {
    Failure::local(format!("cannot write the output: {error}"))
}

pub(super) fn hung_up() -> Failure {
    gone(format!("the terminal has closed, {CUT_SHORT}"))
}

pub(super) fn peer_hung_up() -> Failure {
    gone(format!("the other side hung up or was stopped before its input ended, {CUT_SHORT}"))
}

pub(super) fn peer_failed(cause: &[u8]) -> Failure {
    let cause = escape(&shorten(&String::from_utf8_lossy(cause), LONGEST_CAUSE));
    gone(format!("the other side has given up, {CUT_SHORT}. It says: {cause}"))
}

/// What to tell the other side of a failure. It knows of any that began with it, or with the link.
pub(super) fn cause_for_peer(failure: &Failure) -> Option<&str> {
    (failure.exit == Exit::LocalFailure).then_some(&failure.message)
}
