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

impl Exit {
    /// The status of a command that only prints. A reader that has gone, as `head` does, is no error.
    pub fn after_printing(written: std::io::Result<()>) -> Self {
        if written.is_ok() { Self::Result } else { Self::Quit }
    }
}
