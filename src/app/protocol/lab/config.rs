//! How `t3 --compat` is to play.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Accept,
    Invite,
}

impl Role {
    pub fn word(self) -> &'static str {
        ["accept", "invite"][self as usize]
    }

    pub fn other(self) -> Self {
        [Self::Invite, Self::Accept][self as usize]
    }
}

#[derive(Debug, Clone)]
pub struct LabConfig {
    pub role: Role,
    /// Where we send.
    pub remote: SocketAddr,
    /// Every address that the other side may send from.
    pub remote_ips: Vec<IpAddr>,
    pub strict: bool,
    pub no_wait: bool,
    pub games: u32,
    pub timeout: Option<Duration>,
}
