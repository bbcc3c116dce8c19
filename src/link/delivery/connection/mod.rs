//! One established connection: its state and its timers. `incoming` takes the peer's packets, and
//! `outgoing` makes ours.

mod incoming;
mod outgoing;

use std::time::Duration;

use super::acks::Acks;
use super::closing::Closing;
use super::copies::{Copies, Loss, Plan};
use super::liveness::Liveness;
use super::loss::{LossSample, ReplayFilter};
use super::pace::Repeats;
use super::roaming::Roaming;
use super::rtt::RoundTrip;
use super::transfer::Transfer;
use super::window::MAX_PACKETS_IN_FLIGHT;
use crate::link::handshake::pairing::Pairing;
use crate::link::queues::Queues;
use crate::link::wire::Manner;
use crate::link::{Ending, Event, SendError};
use crate::{Time, earliest};

/// Without the window, no more packets than this leave in the longest round trip.
const MOST_UNECHOED: usize = 128;

#[derive(Debug, Clone)]
pub(in crate::link) struct Connection {
    pub pairing: Pairing,
    pub liveness: Liveness,
    pub round_trip: RoundTrip,
    pub transfer: Transfer,
    first: bool,
    /// A message was refused for want of room, so the user waits to hear that there is some.
    was_full: bool,
    copies: Copies,
    /// The repeats of a response to a challenge, or else of the messages, or else of a ping.
    question: Option<Repeats>,
    /// The number of our latest packet, and the highest that the peer has echoed.
    pub last_number: u32,
    pub highest_echoed: u32,
    /// Our first packet that asked for an answer and has had none. An older echo proves nothing.
    first_unanswered: Option<u32>,
    received: ReplayFilter,
    highest_arrived_at: Time,
    reported_loss: u8,
    acks: Acks,
    roaming: Roaming,
    closing: Option<Closing>,
}

impl Connection {
    pub fn new(now: Time, pairing: Pairing, first: bool, timeout: Option<Duration>) -> Self {
        let most_unechoed = if pairing.has_window { MAX_PACKETS_IN_FLIGHT } else { MOST_UNECHOED };
        let mut connection = Self {
            liveness: Liveness::new(now, timeout),
            round_trip: RoundTrip::new(now.saturating_sub(pairing.offered_at), most_unechoed),
            transfer: Transfer::new(pairing.offers_window, pairing.has_window),
            pairing,
            first,
            was_full: false,
            copies: Copies::new(now),
            question: None,
            last_number: 0,
            highest_echoed: 0,
            first_unanswered: None,
            received: ReplayFilter::default(),
            highest_arrived_at: now,
            reported_loss: 0,
            acks: Acks::default(),
            roaming: Roaming::default(),
            closing: None,
        };
        connection.liveness.allow_for(connection.round_trip.cautious());
        // The peer may still be waiting for our sync-2, and any packet will do in its place.
        connection.ask_anew(now);
        connection
    }

    /// Has the peer shown that it, too, has this connection?
    pub fn is_mutual(&self) -> bool {
        self.received.highest() > 0
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    pub fn peer_has_closed(&self) -> bool {
        self.closing.as_ref().is_some_and(|closing| closing.peer_closed)
    }

    pub fn incoming_loss(&self) -> LossSample {
        self.received.sample(&self.pairing.tally)
    }

    /// Loss is mostly alike both ways, so the worse figure guards against a lucky sample.
    fn expected_loss(&self) -> Loss {
        let rate = self.reported_loss.max(self.incoming_loss().cautious());
        Loss { rate, comes_in_bursts: self.received.has_burst() }
    }

    /// Starts the question again: its first packet leaves now, and its copies follow.
    fn ask_anew(&mut self, now: Time) {
        let loss = self.expected_loss();
        let plan = match &self.transfer {
            Transfer::Core(outbox, _) if outbox.count() > 0 => {
                self.copies.review(now, &mut self.round_trip);
                self.copies.plan(self.copies.manner(), loss, outbox.bytes(), 0)
            }
            _ if loss.is_heavy() => Plan::small(loss.copies(Manner::Lone)),
            _ => Plan::small(loss.copies(Manner::Lone).saturating_sub(2)),
        };
        self.question = Some(Repeats::new(now, plan));
    }

    /// In the core, a new message travels in the question. The window sends its own.
    fn ask_if_news(&mut self, now: Time) {
        if matches!(&self.transfer, Transfer::Core(outbox, _) if outbox.has_news()) {
            self.ask_anew(now);
        }
    }

    pub fn send(&mut self, now: Time, message: &[u8]) -> Result<(), SendError> {
        if self.is_closing() {
            return Err(SendError::Closed);
        }
        self.transfer.push(message).inspect_err(|&why| self.was_full |= why == SendError::Full)?;
        self.copies.on_message(now);
        self.ask_if_news(now);
        Ok(())
    }

    pub fn close(&mut self, now: Time, patience: Duration) {
        self.closing.get_or_insert(Closing::new(now, patience)).hurry(now, patience);
        if self.transfer.is_empty() {
            self.question = None;
        }
    }

    pub fn handle_timeout(&mut self, now: Time, output: &mut Queues) -> Option<Ending> {
        if let Some(silence) = self.liveness.poll_silence(now) {
            output.event(Event::Silent(silence));
        }
        // Packet numbers are cipher nonces, so the connection must end before they wrap.
        let lost = self.liveness.is_lost(now) || self.last_number == u32::MAX;
        match &self.closing {
            Some(closing) if lost || now >= closing.ends_at(&self.liveness) => {
                let (unacknowledged, _) = self.transfer.queued();
                if unacknowledged > 0 || !closing.peer_closed {
                    output.event(Event::CloseUnanswered { unacknowledged });
                }
                Some(Ending::Closed)
            }
            _ => lost.then_some(Ending::TimedOut),
        }
    }

    pub fn poll_timeout(&self, now: Time) -> Option<Time> {
        earliest([
            self.next_send().map(|wanted| self.liveness.polite(wanted.max(now))),
            self.liveness.poll_timeout(),
            self.closing.as_ref().map(|closing| closing.ends_at(&self.liveness)),
        ])
    }
}
