//! What a player asks of a protocol.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Move(String),
    Resign,
    Quit,
    Special(Special),
    /// A line for a referee that reads text itself.
    Verbatim(String),
}

/// Commands that only some protocols have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Start,
    Resend,
    Autoplay,
    Restart,
    Status,
}

impl Special {
    pub const ALL: [Self; 5] =
        [Self::Start, Self::Resend, Self::Autoplay, Self::Restart, Self::Status];

    pub fn word(self) -> &'static str {
        ["start", "resend", "autoplay", "restart", "status"][self as usize]
    }
}
