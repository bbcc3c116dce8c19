//! The link as its user sees it.

use std::net::SocketAddr;
use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;

use super::delivery::Connection;
use super::handshake::Handshakes;
use super::handshake::pairing::Terms;
use super::handshake::takeover::Takeovers;
use super::queues::Queues;
use super::{Config, Ending, Event, MAX_MESSAGE, Reason, SendError, Stats, Transmit, canonical};
use crate::{Time, earliest};

/// One end of a reliable link to one peer. The [module](super) says how to drive it.
#[derive(Debug, Clone)]
pub struct Link {
    pub(super) timeout: Option<Duration>,
    pub(super) rng: ChaCha20Rng,
    pub(super) handshakes: Handshakes,
    pub(super) takeovers: Takeovers,
    pub(super) connection: Option<Connection>,
    pub(super) output: Queues,
    pub(super) named_peer: bool,
    /// Once a packet has arrived, no refusal can end the link.
    pub(super) has_met_peer: bool,
    pub(super) owes_sync_2: bool,
    /// Why our call was refused, and when to leave.
    pub(super) refused: Option<(Reason, Time)>,
    pub(super) call_ends_at: Option<Time>,
    pub(super) last_turned_away: Option<u64>,
    started: Time,
    /// The latest time that the caller has told us.
    now: Time,
    ending: Option<Ending>,
}

impl Link {
    /// Starts to call `config.peer`, or to listen if that is empty.
    ///
    /// Nonces and keys come from `seed`, so outside tests it must be fresh, secret randomness.
    pub fn new(now: Time, config: Config, seed: [u8; 32]) -> Self {
        let mut rng = ChaCha20Rng::from_seed(seed);
        let mut handshakes = Handshakes::new(Terms { secret: config.secret, window: config.bulk });
        let named_peer = !config.peer.is_empty();
        if named_peer {
            handshakes.start_call(now, config.peer.into_iter().map(canonical).collect(), &mut rng);
        }
        Self {
            timeout: config.timeout,
            rng,
            handshakes,
            takeovers: Takeovers::default(),
            connection: None,
            output: Queues::default(),
            named_peer,
            has_met_peer: false,
            owes_sync_2: false,
            refused: None,
            call_ends_at: None,
            last_turned_away: None,
            started: now,
            now,
            ending: None,
        }
    }

    /// Calls `address` as well, for a peer whose possible addresses are learned one by one.
    ///
    /// The addresses are called in turn, and only the latest 16 are kept. A link that began by
    /// listening still takes a call from anyone, and no refusal ends it. Once the link has a peer,
    /// this does nothing.
    pub fn add_address(&mut self, now: Time, address: SocketAddr) {
        if self.ending.is_some() || self.connection.is_some() {
            return;
        }
        self.now = now;
        let address = canonical(address);
        match &mut self.handshakes.call {
            Some(call) => call.add_target(now, address),
            None => _ = self.handshakes.start_call(now, vec![address], &mut self.rng),
        }
    }

    /// Takes whatever arrived on the socket. What does not belong is counted and dropped.
    pub fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        if self.ending.is_some() {
            return;
        }
        self.now = now;
        self.output.stats.received += 1;
        if let Err(why) = self.receive(now, canonical(from), bytes) {
            self.output.stats.dropped += 1;
            log::debug!("dropped {} bytes from {from}: {why}", bytes.len());
        }
    }

    /// Lets time pass. Calling it early or late does no harm.
    pub fn handle_timeout(&mut self, now: Time) {
        if self.ending.is_some() {
            return;
        }
        self.now = now;
        if self.call_ends_at.take_if(|&mut deadline| now >= deadline).is_some() {
            self.handshakes.end_call();
        }
        let ending = match (self.refused, &mut self.connection) {
            (Some((reason, leave_at)), _) => (now >= leave_at).then_some(Ending::Refused(reason)),
            (None, Some(connection)) => connection.handle_timeout(now, &mut self.output),
            (None, None) => self.give_up_at().filter(|&at| now >= at).map(|_| Ending::TimedOut),
        };
        if let Some(ending) = ending {
            self.end(ending);
        }
    }

    /// Queues a message for the peer, to be delivered exactly once and in order.
    pub fn send(&mut self, now: Time, message: &[u8]) -> Result<(), SendError> {
        if self.ending.is_some() {
            return Err(SendError::Closed);
        }
        self.connection.as_mut().ok_or(SendError::NotConnected)?.send(now, message)
    }

    /// The longest message that [`send`](Self::send) takes on this connection, in bytes. It is
    /// 1 MiB if both sides have [`Config::bulk`], and otherwise [`MAX_MESSAGE`].
    pub fn max_message(&self) -> usize {
        self.connection.as_ref().map_or(MAX_MESSAGE, |connection| connection.transfer.max_message())
    }

    /// Delivers what is queued and says goodbye, taking no longer than `patience`.
    /// [`Event::Ended`] follows, after [`Event::CloseUnanswered`] if that did not go well.
    pub fn close(&mut self, now: Time, patience: Duration) {
        self.handshakes.end_call();
        match &mut self.connection {
            Some(connection) => connection.close(now, patience),
            None => self.end(Ending::Closed),
        }
    }

    /// The next datagram to send now, if any.
    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        self.now = now;
        let transmit = self.output.replies.pop_front().or_else(|| self.next_own_transmit(now))?;
        self.output.stats.sent += 1;
        self.output.stats.bytes_sent += transmit.bytes.len() as u64;
        Some(transmit)
    }

    fn next_own_transmit(&mut self, now: Time) -> Option<Transmit> {
        if self.ending.is_some() {
            return None;
        }
        let call = self.handshakes.call.as_mut();
        if let Some(sync) = call.and_then(|call| call.poll_transmit(now, &mut self.output.stats)) {
            return Some(sync);
        }
        let connection = self.connection.as_mut()?;
        if connection.liveness.polite(now) == now && std::mem::take(&mut self.owes_sync_2) {
            connection.liveness.on_sent(now, true);
            let pairing = &mut connection.pairing;
            return Some(Transmit { to: pairing.address, bytes: pairing.sync_2() });
        }
        connection.poll_transmit(now, &mut self.output)
    }

    /// The next thing that happened, if any.
    pub fn poll_event(&mut self) -> Option<Event> {
        let event = self.output.next_event();
        if event.is_none() && !self.handshakes.terms.window {
            self.output.free_memory();
        }
        event
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) if nothing arrives first.
    pub fn poll_timeout(&self) -> Option<Time> {
        let call = self.handshakes.call.as_ref().map(|call| call.poll_timeout(self.now));
        let own = match (self.refused, &self.connection) {
            (Some((_, leave_at)), _) => Some(leave_at),
            (None, Some(connection)) => connection.poll_timeout(self.now),
            (None, None) => self.give_up_at(),
        };
        earliest([call, own, self.call_ends_at]).filter(|_| self.ending.is_none())
    }

    /// Where the peer is, once there is one.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.connection.as_ref().map(|connection| connection.pairing.address)
    }

    /// Counters and measurements so far.
    pub fn stats(&self) -> Stats {
        let connection = self.connection.as_ref();
        let (queued, queued_bytes) = connection.map_or((0, 0), |c| c.transfer.queued());
        Stats {
            queued,
            queued_bytes,
            round_trip: connection.and_then(|connection| connection.round_trip.measured()),
            loss: connection.map_or(0.0, |connection| connection.incoming_loss().measured()),
            confirmed: connection.is_some() && queued == 0,
            ..self.output.stats
        }
    }

    /// The id on the peer's packets, by which a server finds a link whose peer has moved.
    pub(crate) fn connection_id(&self) -> Option<u32> {
        self.connection.as_ref().map(|connection| connection.pairing.incoming_id())
    }

    /// The peer's close has arrived, and so has all that it sent before.
    pub(crate) fn peer_has_closed(&self) -> bool {
        self.connection.as_ref().is_some_and(Connection::peer_has_closed)
    }

    /// Tells one run of the peer's program from the next.
    pub(crate) fn peer_nonce(&self) -> Option<u64> {
        self.connection.as_ref().map(|connection| connection.pairing.theirs)
    }

    /// A key that both ends of this connection share, and a different one for each `label`.
    /// There is none without a secret. It changes with each [`Event::Connected`].
    pub(crate) fn shared_key(&self, label: &[u8]) -> Option<[u8; 32]> {
        self.connection.as_ref()?.pairing.shared_key(label)
    }

    pub(super) fn ending(&self) -> Option<Ending> {
        self.ending
    }

    fn give_up_at(&self) -> Option<Time> {
        self.started.checked_add(self.timeout?)
    }

    pub(super) fn end(&mut self, ending: Ending) {
        if self.ending.is_none() {
            self.ending = Some(ending);
            log::info!("the link has ended: {ending:?}");
            self.output.event(Event::Ended(ending));
        }
    }
}
