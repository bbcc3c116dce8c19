//! The link's states, and what each datagram does in each of them.
//!
//! This file follows "The core" in PROTOCOL.md. A first reading can pass over every call that a
//! comment marks as an extension.

use std::net::SocketAddr;
use std::time::Duration;

use super::close::Closing;
use super::connection::Connection;
use super::extensions::addresses::Addresses;
use super::extensions::takeover::Replacement;
use super::handshake::{Completed, Handshaker};
use super::output::Output;
use super::recovery::{Eager, Policy, Textbook};
use super::wire::{Datagram, Decoded, Packet, PacketKind, Sync};
use super::{Config, Dropped, Ending, Event, PATIENCE, Receipt, SendError, Transmit, canonical};
use crate::{Time, earliest};

/// One end of a reliable link to one peer. The [module](super) says how to drive it.
///
/// A clone is a snapshot, and not a second link to the peer: go on with only one of the two. Even
/// if both send, they never encrypt two packets with one AEAD nonce.
#[derive(Clone)]
pub struct Link {
    pub(super) state: State,
    pub(super) handshaker: Handshaker,
    pub(super) output: Output,
    /// When to stop waiting for a connection, and what to report then.
    pub(super) give_up: Option<(Time, Ending)>,
    /// The idle timeout.
    pub(super) timeout: Option<Duration>,
    pub(super) policy: &'static dyn Policy,
    /// The latest time that the caller has told us.
    pub(super) now: Time,

    // These serve the extensions.
    pub(super) addresses: Addresses,
    pub(super) replacement: Replacement,
    /// A refusal can end the link: the user named the peer, and no packet has arrived yet.
    pub(super) heeds_refusals: bool,
}

/// A connection is boxed, because a server has thousands of links that have none yet.
#[derive(Debug, Clone)]
pub(super) enum State {
    /// Answers each sync-1 with a sync-2.
    Listening,
    /// Does that too, and sends sync-1 again and again.
    Calling,
    /// Sends packets.
    Connected(Box<Connection>),
    /// Sends its unacknowledged messages, and then a close.
    Closing(Box<Connection>, Closing),
    /// An extension: sends a reset, and delivers nothing more.
    Resetting(Box<Connection>, Closing, Ending),
    /// Keeps its last connection, for the counters and for messages that the user has not read.
    Ended(Ending, Option<Box<Connection>>),
}

impl Link {
    /// Starts to call `config.peer`, or to listen if that is empty.
    ///
    /// Nonces and keys come from `seed`, so outside tests it must be fresh, secret randomness.
    pub fn new(now: Time, config: Config, seed: [u8; 32]) -> Self {
        let policy: &dyn Policy = if config.textbook { &Textbook } else { &Eager };
        let addresses = Addresses::new(&config.peer, &config.own);
        let mut handshaker = Handshaker::new(&config, policy, seed);
        let mut state = State::Listening;
        if !config.peer.is_empty() {
            handshaker.call_named_peer(now, addresses.of_peer().to_vec());
            state = State::Calling;
        }
        let give_up_at = config.timeout.and_then(|timeout| now.checked_add(timeout));
        Self {
            state,
            handshaker,
            output: Output::default(),
            give_up: give_up_at.map(|at| (at, Ending::TimedOut)),
            timeout: config.timeout,
            policy,
            now,
            addresses,
            replacement: Replacement::Allowed,
            heeds_refusals: !config.peer.is_empty(),
        }
    }

    /// Waits without limit for the first connection. [`Config::timeout`] then holds as usual.
    pub fn wait_for_ever(&mut self) {
        self.give_up.take_if(|(_, ending)| *ending == Ending::TimedOut);
    }

    /// Takes whatever arrived on the socket. What does not belong is counted and dropped.
    pub fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        self.handle_decoded(now, from, &Datagram::decode(bytes));
    }

    /// Like `handle_datagram`, for a layer that has decoded the datagram already. The receipt tells
    /// that layer what the datagram turned out to be.
    pub(crate) fn handle_decoded(&mut self, now: Time, from: SocketAddr, it: &Decoded) -> Receipt {
        if self.ending().is_some() {
            return Receipt::Dropped;
        }
        self.now = now;
        self.output.stats.received += 1;
        let outcome = match it {
            Ok(datagram) => self.receive(now, canonical(from), datagram),
            Err(malformed) => Err(Dropped::Malformed(*malformed)),
        };
        outcome.unwrap_or_else(|why| {
            self.output.stats.dropped += 1;
            self.output.observer.on_dropped();
            log::debug!("dropped a datagram from {from}: {why}");
            Receipt::Dropped
        })
    }

    /// The rules are those under "Handshake" in PROTOCOL.md.
    fn receive(
        &mut self,
        now: Time,
        from: SocketAddr,
        datagram: &Datagram,
    ) -> Result<Receipt, Dropped> {
        use State::{Closing, Connected, Resetting};
        match (&self.state, datagram) {
            // The ordinary case: a packet of our connection.
            (Connected(connection) | Closing(connection, _), Datagram::Packet(packet))
                if connection.owns(packet) =>
            {
                self.on_packet(now, from, packet)
            }

            // Rule 6: a late sync of our own handshake. We ignore it, unless the peer still needs our
            // sync-2. See "More on the handshake".
            (Connected(connection) | Closing(connection, _), Datagram::Sync(sync))
                if connection.handshake.includes(sync) =>
            {
                self.on_late_sync(now, from, sync);
                Ok(Receipt::Handshake)
            }

            // An extension: a link that has sent a reset waits only for the peer's.
            (Resetting(..), _) => self.receive_while_resetting(now, from, datagram),

            // Our own sync has come back. To answer it would connect us to ourselves.
            (_, Datagram::Sync(Sync { nonce, .. }) | Datagram::OtherVersion { nonce, .. })
                if self.is_our_nonce(*nonce) =>
            {
                self.on_own_sync(from, *nonce)
            }

            // Rule 2: reply to a sync-1 with a sync-2. Only a sync-2 has an `answer`, with its echo.
            (_, Datagram::Sync(sync @ Sync { answer: None, .. })) => {
                // An extension: a caller may be refused, as when we have a peer already.
                self.screen_caller(now, from, sync)?;
                self.handshaker.on_sync_1(now, from, sync, &mut self.output)?;
                Ok(Receipt::Handshake)
            }

            // Rule 3: a sync-2 that echoes our nonce connects us.
            (_, Datagram::Sync(sync @ Sync { answer: Some(answer), .. })) => {
                match self.handshaker.on_sync_2(now, from, sync, answer) {
                    Ok(completed) => self.connect(now, &completed).map(|()| Receipt::Handshake),
                    // An extension: the other side has another secret.
                    Err(Dropped::WrongSecret) => self.on_wrong_proof(now, from, sync, answer),
                    Err(why) => Err(why),
                }
            }

            // Rule 4: a packet whose id matches a half-open handshake connects us.
            (_, Datagram::Packet(packet)) => match self.handshaker.on_packet(from, packet) {
                Some(completed) => {
                    self.connect(now, &completed)?;
                    self.on_packet(now, from, packet)
                }
                // An extension: tell the sender that we do not know its connection.
                None => Err(self.refuse_packet(from, packet)),
            },

            // An extension: refusals.
            (_, Datagram::Refusal(refusal)) => self.on_refusal(now, from, refusal),
            (_, Datagram::OtherVersion { nonce, .. }) => {
                Err(self.refuse_other_version(now, from, *nonce))
            }
        }
    }

    fn connect(&mut self, now: Time, completed: &Completed) -> Result<(), Dropped> {
        // An extension: we may have a peer already.
        self.make_way_for(now, completed)?;
        let handshake = self.handshaker.finish(completed);
        let peer = handshake.address;
        let first = completed.first;
        log::info!("connected to {peer}; this side is {}", if first { "first" } else { "second" });
        let mut connection = Connection::new(now, handshake, first, self.timeout, self.policy);
        connection.owes_sync_2 = !completed.has_sent_sync_2;
        self.state = State::Connected(Box::new(connection));
        self.give_up = None;
        self.output.event(Event::Connected { peer, first });
        Ok(())
    }

    fn on_packet(
        &mut self,
        now: Time,
        from: SocketAddr,
        packet: &Packet,
    ) -> Result<Receipt, Dropped> {
        let connection = self.state.connection_mut().ok_or(Dropped::Stale)?;
        let had_closed = connection.peer_has_closed;
        let rng = &mut self.handshaker.rng;
        if let Err(why) = connection.on_packet(now, from, packet, rng, &mut self.output) {
            // An extension: a stream that cannot be read ends with a reset.
            if why == Dropped::Garbled {
                self.reset(now, Ending::Garbled);
            }
            return Err(why);
        }
        // An extension: the peer has the connection, so any refusal was out of date.
        self.forget_refusals();
        match packet.header.kind {
            PacketKind::Close if !had_closed => self.on_peer_closed(now),
            // An extension: the peer gives up the connection.
            PacketKind::Reset => self.on_peer_reset(now),
            _ => {}
        }
        Ok(Receipt::Packet)
    }

    /// A side that receives a close closes too.
    fn on_peer_closed(&mut self, now: Time) {
        self.close(now, PATIENCE);
        if let State::Closing(connection, closing) = &mut self.state {
            closing.on_peer_closed(connection.largest_echoed, connection.last_close_copies());
        }
    }

    /// Queues a message for the peer, to be delivered exactly once and in order.
    ///
    /// # Errors
    ///
    /// The link is [not connected](SendError::NotConnected) or is [closed](SendError::Closed), the
    /// message is [too long](SendError::TooLong), or the queue is [full](SendError::Full).
    pub fn send(&mut self, now: Time, message: &[u8]) -> Result<(), SendError> {
        self.state.connection_to_send_on()?.send(now, message)
    }

    /// Delivers what is queued and says goodbye, taking no longer than `patience`.
    /// [`Event::Ended`] follows, after [`Event::CloseUnanswered`] if that did not go well.
    pub fn close(&mut self, now: Time, patience: Duration) {
        self.handshaker.stop_calling();
        match &mut self.state {
            State::Connected(_) => {
                log::trace!("closing, within {patience:?}");
                if let Some(connection) = self.state.take_connection() {
                    self.state = State::Closing(connection, Closing::new(now, patience));
                }
            }
            State::Closing(_, closing) | State::Resetting(_, closing, _) => {
                closing.shorten(now, patience);
            }
            State::Listening | State::Calling | State::Ended(..) => self.end(Ending::Closed),
        }
    }

    /// The next datagram to send now, if any.
    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        let mut bytes = Vec::new();
        let to = self.write_datagram(now, &mut bytes)?;
        Some(Transmit { to, bytes })
    }

    /// Like `poll_transmit`, but appends the datagram to `buffer`. Returns its destination.
    pub(crate) fn write_datagram(&mut self, now: Time, buffer: &mut Vec<u8>) -> Option<SocketAddr> {
        self.now = now;
        self.output.observer.on_next_datagram();
        let start = buffer.len();
        let to = self.write_next(now, buffer)?;
        self.output.stats.sent += 1;
        self.output.stats.bytes_sent += (buffer.len() - start) as u64;
        Some(to)
    }

    fn write_next(&mut self, now: Time, buffer: &mut Vec<u8>) -> Option<SocketAddr> {
        let output = &mut self.output;
        // Rules 2 and 1: an answer to a sync-1, or else the next sync of our own call.
        if let Some(sync) = output.next_reply().or_else(|| self.handshaker.poll_call(now, output)) {
            buffer.extend(sync.bytes);
            return Some(sync.to);
        }
        // An extension: a silent peer may be at another of its addresses.
        if let Some(to) = self.write_search_ping(now, buffer) {
            return Some(to);
        }
        let output = &mut self.output;
        match &mut self.state {
            State::Connected(connection) => connection.write_datagram(now, None, output, buffer),
            State::Closing(connection, closing) => {
                connection.write_datagram(now, Some(closing), output, buffer)
            }
            State::Resetting(connection, closing, _) => {
                connection.write_reset(now, closing, buffer)
            }
            State::Listening | State::Calling | State::Ended(..) => None,
        }
    }

    /// The next thing that happened, if any.
    pub fn poll_event(&mut self) -> Option<Event> {
        // An extension: the stream keeps its own messages until the user takes them.
        self.poll_stream_event().or_else(|| self.output.next_event())
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) if nothing arrives first.
    pub fn poll_timeout(&self) -> Option<Time> {
        let of_connection = match &self.state {
            State::Listening | State::Calling => None,
            State::Connected(connection) => connection.poll_timeout(self.now, None),
            State::Closing(connection, closing) => connection.poll_timeout(self.now, Some(closing)),
            State::Resetting(connection, closing, _) => connection.reset_timeout(self.now, closing),
            State::Ended(..) => return None,
        };
        let give_up_at = self.give_up.map(|(at, _)| at);
        let of_call = self.handshaker.poll_timeout(self.now);
        earliest([of_connection, of_call, give_up_at, self.next_search_ping()])
    }

    /// Lets time pass. Calling it early or late does no harm. It sends nothing:
    /// [`poll_transmit`](Self::poll_transmit) makes any repeat that is due.
    pub fn handle_timeout(&mut self, now: Time) {
        self.now = now;
        self.handshaker.handle_timeout(now);
        if let Some((at, ending)) = self.give_up
            && now >= at
        {
            return self.end(ending);
        }
        let output = &mut self.output;
        let ending = match &mut self.state {
            State::Connected(connection) => {
                connection.has_timed_out(now, output).then_some(Ending::TimedOut)
            }
            State::Closing(connection, closing) => {
                connection.has_closed(now, closing, output).then_some(Ending::Closed)
            }
            State::Resetting(connection, closing, ending) => {
                (now >= closing.ends_at(&connection.liveness)).then_some(*ending)
            }
            State::Listening | State::Calling | State::Ended(..) => None,
        };
        if let Some(ending) = ending {
            self.end(ending);
        }
    }

    pub(super) fn end(&mut self, ending: Ending) {
        if self.ending().is_none() {
            log::info!("the link has ended: {ending:?}");
            self.handshaker.stop_calling();
            self.state = State::Ended(ending, self.state.take_connection());
            self.output.event(Event::Ended(ending));
        }
    }
}

impl State {
    pub fn connection(&self) -> Option<&Connection> {
        match self {
            Self::Listening | Self::Calling => None,
            Self::Connected(it) | Self::Closing(it, _) | Self::Resetting(it, ..) => Some(it),
            Self::Ended(_, last) => last.as_deref(),
        }
    }

    pub fn connection_mut(&mut self) -> Option<&mut Connection> {
        match self {
            Self::Listening | Self::Calling => None,
            Self::Connected(it) | Self::Closing(it, _) | Self::Resetting(it, ..) => Some(it),
            Self::Ended(_, last) => last.as_deref_mut(),
        }
    }

    /// Moves the connection out, for the next state to take. The caller must set that state.
    pub fn take_connection(&mut self) -> Option<Box<Connection>> {
        match std::mem::replace(self, Self::Listening) {
            Self::Listening | Self::Calling => None,
            Self::Connected(it) | Self::Closing(it, _) | Self::Resetting(it, ..) => Some(it),
            Self::Ended(_, last) => last,
        }
    }

    pub fn connection_to_send_on(&mut self) -> Result<&mut Connection, SendError> {
        match self {
            Self::Connected(connection) => Ok(connection),
            Self::Listening | Self::Calling => Err(SendError::NotConnected),
            Self::Closing(..) | Self::Resetting(..) | Self::Ended(..) => Err(SendError::Closed),
        }
    }
}
