//! What a link can tell about itself. Nothing here changes it.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::LazyLock;

use super::connection::Connection;
use super::link::State;
#[cfg(doc)]
use super::{Config, Event};
use super::{Ending, Link, Silence, Stats};
use crate::Time;

impl Link {
    /// What is known of the silence, from [`Event::Silent`] until [`Event::Restored`].
    pub fn silence(&self) -> Option<Silence> {
        if self.ending().is_some() {
            return None;
        }
        self.state.connection()?.liveness.silence
    }

    /// Where the peer is, once there is one.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.state.connection().map(|connection| connection.handshake.address)
    }

    /// Counters and measurements so far.
    pub fn stats(&self) -> Stats {
        let connection = self.state.connection();
        let (queued, queued_bytes) = self.queued();
        Stats {
            queued,
            queued_bytes,
            round_trip: connection.and_then(|connection| connection.path.rtt.measured()),
            loss: connection.map_or(0.0, |connection| connection.path.incoming_loss().share()),
            confirmed: connection.is_some() && queued == 0,
            ..self.output.stats
        }
    }

    /// How the link ended, if it has. Events from before may still be waiting.
    pub fn ending(&self) -> Option<Ending> {
        if let State::Ended(ending, _) = self.state { Some(ending) } else { None }
    }

    /// The unacknowledged messages, and their bytes.
    pub(crate) fn queued(&self) -> (usize, usize) {
        self.state.connection().map_or((0, 0), Connection::queued)
    }

    /// The id on the peer's packets, by which a server finds a link whose peer has moved.
    pub(crate) fn connection_id(&self) -> Option<u32> {
        self.state.connection().map(|connection| connection.handshake.incoming_id())
    }

    /// The peer's close has arrived, and so has all that it sent before.
    pub(crate) fn peer_has_closed(&self) -> bool {
        self.state.connection().is_some_and(|connection| connection.peer_has_closed)
    }

    /// When the peer last showed that it hears us.
    pub(crate) fn last_answer(&self) -> Option<Time> {
        self.state.connection().map(|connection| connection.liveness.last_answer_at)
    }

    /// Tells one run of the peer's program from the next.
    pub(crate) fn peer_nonce(&self) -> Option<u64> {
        self.state.connection().map(|connection| connection.handshake.their_nonce)
    }

    /// A key that both ends of this connection share, and a different one for each `label`.
    /// There is none without a secret. It changes with each [`Event::Connected`].
    pub(crate) fn shared_key(&self, label: &[u8]) -> Option<[u8; 32]> {
        self.state.connection()?.handshake.protection.shared_key(label)
    }

    pub(crate) fn state_name(&self) -> &'static str {
        match self.state {
            State::Listening => "listening",
            State::Calling => "calling",
            State::Connected(_) => "connected",
            State::Closing(..) | State::Resetting(..) => "closing",
            State::Ended(..) => "ended",
        }
    }
}

/// Shows no message and no key. The `digest` tells apart links that differ in anything else. It is
/// a keyed hash, so it cannot be used to test a guess at a message.
impl fmt::Debug for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let protocol = (&self.state, &self.handshaker, &self.output, self.give_up, self.now);
        let extensions = (&self.addresses, self.replacement, self.heeds_refusals);
        let digest = KEY.hash_one(format!("{protocol:?} {extensions:?} {:?}", self.timeout));
        let mut link = formatter.debug_struct("Link");
        link.field("state", &self.state_name()).field("peer", &self.peer());
        link.field("stats", &self.stats()).field("digest", &digest).finish()
    }
}
