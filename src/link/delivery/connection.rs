//! One established connection: packets in, packets and events out.

use std::net::SocketAddr;
use std::time::Duration;

use rand_chacha::ChaCha20Rng;

use super::closing::Closing;
use super::liveness::Liveness;
use super::loss::{LossSample, Window};
use super::messages::{Inbox, Outbox};
use super::pace::{Repeats, acks_for, copies_for};
use super::roaming::Roaming;
use super::rtt::RoundTrip;
use crate::link::handshake::pairing::Pairing;
use crate::link::queues::Queues;
use crate::link::wire::{Body, Content, Header, Packet, PacketKind};
use crate::link::{Dropped, Ending, Event, PATIENCE, SendError, Transmit};
use crate::{Time, earliest};

/// A reply counts as prompt if it leaves this soon after the packet it echoes.
const PROMPT: Duration = Duration::from_millis(1);

#[derive(Debug, Clone)]
pub(in crate::link) struct Connection {
    pub pairing: Pairing,
    pub liveness: Liveness,
    pub round_trip: RoundTrip,
    first: bool,
    outbox: Outbox,
    inbox: Inbox,
    /// The repeats of a response to a challenge, or else of the messages, or else of a ping.
    question: Option<Repeats>,
    /// The number of our latest packet, and the highest that the peer has echoed.
    pub last_number: u32,
    pub highest_echoed: u32,
    /// Our first packet that asked for an answer and has had none. An older echo proves nothing now.
    first_unanswered: Option<u32>,
    window: Window,
    highest_arrived_at: Time,
    reported_loss: u8,
    ack_due: Option<Time>,
    /// The acknowledgements asked for since the last new message, and when the latest was.
    acks: (usize, Time),
    roaming: Roaming,
    closing: Option<Closing>,
}

impl Connection {
    pub fn new(now: Time, pairing: Pairing, first: bool, timeout: Option<Duration>) -> Self {
        let mut connection = Self {
            pairing,
            liveness: Liveness::new(now, timeout),
            round_trip: RoundTrip::default(),
            first,
            outbox: Outbox::default(),
            inbox: Inbox::default(),
            question: None,
            last_number: 0,
            highest_echoed: 0,
            first_unanswered: None,
            window: Window::default(),
            highest_arrived_at: now,
            reported_loss: 0,
            ack_due: None,
            acks: (0, now),
            roaming: Roaming::default(),
            closing: None,
        };
        // The peer may still be waiting for our sync-2, and any packet will do in its place.
        connection.ask_anew(now);
        connection
    }

    /// Has the peer shown that it, too, has this connection?
    pub fn is_mutual(&self) -> bool {
        self.window.highest() > 0
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    pub fn peer_has_closed(&self) -> bool {
        self.closing.as_ref().is_some_and(|closing| closing.peer_closed)
    }

    pub fn is_confirmed(&self) -> bool {
        self.outbox.is_empty()
    }

    pub fn incoming_loss(&self) -> LossSample {
        self.window.sample(&self.pairing.tally)
    }

    /// Loss is mostly alike both ways, so the worse figure guards against a lucky sample.
    fn expected_loss(&self) -> u8 {
        self.reported_loss.max(self.incoming_loss().cautious())
    }

    fn ask_anew(&mut self, now: Time) {
        self.question = Some(Repeats::new(now, copies_for(self.expected_loss())));
    }

    pub fn send(&mut self, now: Time, message: &[u8]) -> Result<(), SendError> {
        if self.is_closing() {
            return Err(SendError::Closed);
        }
        self.outbox.push(message)?;
        self.ask_anew(now);
        Ok(())
    }

    pub fn close(&mut self, now: Time, patience: Duration) {
        self.closing.get_or_insert(Closing::new(now, patience)).hurry(now, patience);
        if self.outbox.is_empty() {
            self.question = None;
        }
    }

    pub fn handle_packet(
        &mut self,
        now: Time,
        from: SocketAddr,
        packet: &Packet,
        rng: &mut ChaCha20Rng,
        output: &mut Queues,
    ) -> Result<(), Dropped> {
        let body = self.pairing.open(packet)?;
        if packet.header.from_first == self.first {
            return Err(Dropped::Forged);
        }
        let completes_handshake = !self.is_mutual();
        if !self.window.admit(packet.header.number) {
            return Err(Dropped::Replayed);
        }
        if completes_handshake {
            self.on_answer(now, output);
        }
        self.liveness.last_heard = now;
        if packet.header.number == self.window.highest() {
            self.highest_arrived_at = now;
            self.reported_loss = body.loss;
            if from != self.pairing.address {
                self.roaming.on_packet_from_elsewhere(from, rng);
            }
            // Only challenges go to an unproven address, so anything else shows that ours is proven.
            if packet.header.kind != PacketKind::Challenge && self.roaming.response.take().is_some()
            {
                self.ask_anew(now);
                self.on_answer(now, output);
            }
        }
        self.on_acknowledgement(now, &packet.header, &body, output);
        self.on_content(now, from, body.content, output);
        Ok(())
    }

    fn on_answer(&mut self, now: Time, output: &mut Queues) {
        if self.liveness.on_answer(now) {
            output.event(Event::Restored);
        }
        self.first_unanswered = None;
        if self.outbox.is_empty() && self.roaming.response.is_none() {
            self.question = None;
        }
    }

    fn on_acknowledgement(&mut self, now: Time, header: &Header, body: &Body, output: &mut Queues) {
        let age = (self.last_number as u16).wrapping_sub(body.echo);
        let echoed = self.last_number.saturating_sub(age.into());
        if echoed > self.highest_echoed {
            self.highest_echoed = echoed;
            self.round_trip.on_echo(now, echoed, header.prompt);
            if self.first_unanswered.is_none_or(|number| echoed >= number) {
                self.on_answer(now, output);
            }
        }
        if self.outbox.acknowledge(body.ack) {
            self.on_answer(now, output);
            if self.outbox.is_empty() {
                output.event(Event::Acknowledged);
            } else {
                self.ask_anew(now);
            }
        }
    }

    fn on_content(&mut self, now: Time, from: SocketAddr, content: Content, output: &mut Queues) {
        match content {
            Content::Ack => {}
            Content::Ping => self.consider_ack(now),
            Content::Data { sequence, messages } => {
                for message in self.inbox.accept(sequence, messages, output.room_for_messages()) {
                    self.acks.0 = 0;
                    output.event(Event::Message(message));
                }
                self.consider_ack(now);
            }
            Content::Close => {
                self.close(now, PATIENCE);
                let copies = copies_for(self.expected_loss()).div_ceil(2);
                if let Some(closing) = &mut self.closing {
                    closing.on_peer_closed(self.highest_echoed, copies);
                }
            }
            Content::Challenge(token) => {
                if self.roaming.response.replace(token) != Some(token) {
                    self.ask_anew(now);
                }
                self.ack_due.get_or_insert(now);
            }
            Content::Response(token) => {
                if self.roaming.is_proof(from, token) {
                    self.pairing.address = from;
                    output.event(Event::PeerMoved(from));
                }
                if from == self.pairing.address {
                    self.ack_due.get_or_insert(now);
                }
            }
        }
    }

    /// Early copies need only a few acknowledgements between them; a late one means those were lost.
    fn consider_ack(&mut self, now: Time) {
        let (count, latest) = self.acks;
        if count < acks_for(self.expected_loss()) || now >= latest + self.round_trip.estimate() / 2
        {
            self.acks = (count.saturating_add(1), now);
            self.ack_due.get_or_insert(now);
        }
    }

    pub fn handle_timeout(&mut self, now: Time, output: &mut Queues) -> Option<Ending> {
        if let Some(silence) = self.liveness.poll_silence(now) {
            output.event(Event::Silent(silence));
        }
        // Packet numbers are cipher nonces, so the connection must end before they wrap.
        let lost = self.liveness.is_lost(now) || self.last_number == u32::MAX;
        match &self.closing {
            Some(closing) if lost || now >= closing.ends_at(self.liveness.last_heard) => {
                Some(Ending::Closed)
            }
            _ => lost.then_some(Ending::TimedOut),
        }
    }

    /// Closing, with nothing of ours left to deliver.
    fn lingering(&self) -> Option<&Closing> {
        self.closing.as_ref().filter(|_| self.outbox.is_empty())
    }

    fn next_send(&self) -> Option<Time> {
        let own = match (&self.question, self.lingering()) {
            (_, Some(closing)) => closing.wants_to_send().then_some(Time::ZERO),
            (Some(question), None) => Some(question.due),
            (None, None) => Some(self.liveness.keepalive_at()),
        };
        earliest([own, self.ack_due]).filter(|_| self.last_number < u32::MAX)
    }

    pub fn poll_timeout(&self, now: Time) -> Option<Time> {
        earliest([
            self.next_send().map(|wanted| self.liveness.polite(wanted.max(now))),
            self.liveness.poll_timeout(),
            self.closing.as_ref().map(|closing| closing.ends_at(self.liveness.last_heard)),
        ])
    }

    pub fn poll_transmit(&mut self, now: Time, output: &mut Queues) -> Option<Transmit> {
        let wanted = self.next_send()?;
        if let Some((to, token)) = self.roaming.poll_challenge() {
            return Some(Transmit { to, bytes: self.packet(now, Content::Challenge(token)) });
        }
        if self.liveness.polite(wanted.max(now)) > now {
            return None;
        }
        let content = self.next_content(now, output);
        self.ack_due = None;
        let is_question =
            matches!(content.kind(), PacketKind::Data | PacketKind::Ping | PacketKind::Response);
        self.liveness.on_sent(now, is_question);
        if is_question {
            self.first_unanswered.get_or_insert(self.last_number + 1);
        }
        Some(Transmit { to: self.pairing.address, bytes: self.packet(now, content) })
    }

    fn next_content(&mut self, now: Time, output: &mut Queues) -> Content {
        let response = self.roaming.response.map(Content::Response);
        if let Some(closing) = self.closing.as_mut().filter(|_| self.outbox.is_empty()) {
            if let Some(response) = response.filter(|_| self.ack_due.is_some()) {
                return response;
            }
            closing.on_close_sent(now, self.last_number + 1);
            return Content::Close;
        }
        if now >= self.liveness.keepalive_at() {
            self.question.get_or_insert(Repeats::new(now, 1));
        }
        let Some(question) = self.question.as_mut().filter(|question| now >= question.due) else {
            return response.unwrap_or(Content::Ack);
        };
        output.stats.resent += u64::from(question.has_begun());
        question.on_sent(now, &self.round_trip);
        response.unwrap_or_else(|| {
            if self.outbox.is_empty() { Content::Ping } else { self.outbox.data() }
        })
    }

    fn packet(&mut self, now: Time, content: Content) -> Vec<u8> {
        self.last_number += 1;
        self.round_trip.on_sent(now, self.last_number);
        let header = Header {
            kind: content.kind(),
            from_first: self.first,
            sealed: self.pairing.is_sealed(),
            prompt: self.is_mutual() && now <= self.highest_arrived_at + PROMPT,
            id: self.pairing.outgoing_id(),
            number: self.last_number,
        };
        let body = Body {
            echo: self.window.highest() as u16,
            ack: self.inbox.next_expected,
            loss: self.incoming_loss().cautious(),
            content,
        };
        self.pairing.seal(&header, &body)
    }
}
