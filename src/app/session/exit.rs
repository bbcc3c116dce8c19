//! The program's exit status.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Result = 0,
    LocalFailure = 1,
    Usage = 2,
    PeerGone = 3,
    PeerAtFault = 4,
    Quit = 5,
    Interrupted = 130,
    Terminated = 143,
}
