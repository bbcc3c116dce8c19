//! Who may take the place of the peer that we have.

use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::link::delivery::Connection;

const MAX_WAITING: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::link) enum Takeover {
    Free,
    /// It is too early to tell a restarted peer from a second caller.
    Undecided,
    Taken,
}

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Takeovers {
    /// Each undecided caller's nonce, and our latest packet number when it first called.
    waiting: VecDeque<(u64, u32)>,
}

impl Takeovers {
    pub fn ask(&mut self, holder: &Connection, caller: SocketAddr, nonce: u64) -> Takeover {
        let address = holder.pairing.address;
        if holder.is_closing() {
            Takeover::Undecided
        } else if caller == address {
            Takeover::Free
        } else if caller.ip() != address.ip() && !holder.pairing.is_sealed() {
            Takeover::Taken
        } else if holder.liveness.is_silent() {
            Takeover::Free
        } else if holder.highest_echoed > self.first_called_at(nonce, holder.last_number) {
            // The holder has answered since this caller appeared, so they are not one program.
            Takeover::Taken
        } else {
            Takeover::Undecided
        }
    }

    fn first_called_at(&mut self, nonce: u64, latest_packet: u32) -> u32 {
        if let Some(&(_, packet)) = self.waiting.iter().find(|waiting| waiting.0 == nonce) {
            return packet;
        }
        if self.waiting.len() == MAX_WAITING {
            self.waiting.pop_front();
        }
        self.waiting.push_back((nonce, latest_packet));
        latest_packet
    }
}
