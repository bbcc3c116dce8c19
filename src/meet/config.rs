//! What a meeting is asked to do.

use std::net::SocketAddr;
use std::time::Duration;

use super::Code;

/// How this side came by the code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// This side made it, so it is right.
    Made,
    /// The user typed it, perhaps with a mistake.
    Typed,
    /// From a saved game.
    Saved,
}

#[derive(Debug, Clone)]
pub struct MeetConfig {
    pub room: u32,
    pub origin: Origin,
    /// Look through the DHT as well, and ask the router for a port.
    pub uses_internet: bool,
    /// Our socket is bound to loopback, so nothing may be sent elsewhere.
    pub stays_on_machine: bool,
    pub timeout: Option<Duration>,
    /// What advice tells the user to run.
    pub command: &'static str,
}

impl MeetConfig {
    /// For a meeting on the socket that is bound to `local`.
    pub fn new(code: &Code, origin: Origin, local: SocketAddr, timeout: Option<Duration>) -> Self {
        let stays_on_machine = local.ip().is_loopback();
        Self {
            room: code.room,
            origin,
            uses_internet: code.uses_internet && !stays_on_machine,
            stays_on_machine,
            timeout,
            command: "t3 meet",
        }
    }
}
