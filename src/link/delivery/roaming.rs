//! Following a peer to a new address, once it has answered a challenge sent only there.

use std::net::SocketAddr;

use rand::RngExt;
use rand_chacha::ChaCha20Rng;

#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Roaming {
    candidate: Option<(SocketAddr, u64)>,
    challenge_due: bool,
    /// The token of the peer's own challenge, which is sent back until the peer follows us.
    pub response: Option<u64>,
}

impl Roaming {
    /// One challenge for one packet keeps an unproven address under three times its own bytes.
    pub fn on_packet_from_elsewhere(&mut self, from: SocketAddr, rng: &mut ChaCha20Rng) {
        if self.candidate.is_none_or(|(address, _)| address != from) {
            self.candidate = Some((from, rng.random()));
        }
        self.challenge_due = true;
    }

    pub fn is_proof(&mut self, from: SocketAddr, token: u64) -> bool {
        self.candidate.take_if(|candidate| *candidate == (from, token)).is_some()
    }

    pub fn poll_challenge(&mut self) -> Option<(SocketAddr, u64)> {
        std::mem::take(&mut self.challenge_due).then_some(self.candidate)?
    }
}
