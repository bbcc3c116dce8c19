//! One connection: "Packets" and "Delivery" in PROTOCOL.md, with the retransmission timer.
//!
//! Data and pings are **ack-eliciting** (RFC 9002): the peer must answer them. The connection
//! repeats such a packet until it is answered. The [`Policy`] says only when.

use std::net::SocketAddr;
use std::time::Duration;

use rand_chacha::ChaCha20Rng;

use super::close::Closing;
use super::core::Core;
use super::extensions::cipher::Plaintext;
use super::extensions::roaming::Roaming;
use super::extensions::takeover::Contenders;
use super::liveness::Liveness;
use super::nonces::Handshake;
use super::output::Output;
use super::recovery::{AckTimer, Load, Path, Policy, RetransmissionTimer, Schedule};
use super::stream::Stream;
use super::wire::{BASE_DATAGRAM, Body, Content, Header, Packet, PacketKind, SMALL_DATAGRAM};
use super::{Dropped, Event, SendError};
use crate::{Time, earliest};

/// A packet has the `prompt` flag if it leaves this soon after the packet that it echoes.
const PROMPT: Duration = Duration::from_millis(1);

/// The way in which messages are delivered. The handshake picks one.
#[derive(Debug, Clone)]
pub(super) enum Delivery {
    Core(Core),
    /// An extension for large messages, with packets of its own. A game never uses it.
    Stream(Box<Stream>),
}

#[derive(Debug, Clone)]
pub(super) struct Connection {
    pub handshake: Handshake,
    /// This side is first, and so plays X.
    first: bool,
    pub delivery: Delivery,
    /// The number of our latest packet.
    pub last_sent: u64,
    /// The largest of our packet numbers that the peer has echoed. An echo acknowledges a packet,
    /// as QUIC's "largest acknowledged" does. An ack acknowledges messages.
    pub largest_echoed: u64,
    /// When the packet arrived that we now echo.
    pub largest_received_at: Time,
    /// Sends each ack-eliciting packet: first at once, and then again until it is answered.
    pub timer: Option<RetransmissionTimer>,
    pub ack_timer: AckTimer,
    pub policy: &'static dyn Policy,
    /// What has been measured: the round trip, the loss, and which packets have arrived.
    pub path: Path,
    pub liveness: Liveness,
    /// Handshake rule 3: a side that was connected without sending a sync-2 sends one now.
    pub owes_sync_2: bool,
    pub peer_has_closed: bool,
    /// A message found the queue full, so the user waits for [`Event::Writable`].
    pub was_full: bool,

    // These serve the extensions.
    pub roaming: Roaming,
    pub contenders: Contenders,
}

impl Connection {
    pub fn new(
        now: Time,
        handshake: Handshake,
        first: bool,
        idle_timeout: Option<Duration>,
        policy: &'static dyn Policy,
    ) -> Self {
        let delivery = if handshake.has_stream {
            Delivery::Stream(Box::default())
        } else if handshake.offer.offers_stream {
            // An extension: we offered the stream, and the peer did not. A game takes the last branch.
            Delivery::Core(Core::new(BASE_DATAGRAM, policy.is_stop_and_wait()))
        } else {
            Delivery::Core(Core::new(SMALL_DATAGRAM, policy.is_stop_and_wait()))
        };
        let path = Path::new(now, &handshake);
        let mut connection = Self {
            handshake,
            first,
            delivery,
            last_sent: 0,
            largest_echoed: 0,
            largest_received_at: now,
            timer: None,
            ack_timer: AckTimer::default(),
            policy,
            liveness: Liveness::new(now, idle_timeout, first, path.rtt.upper_bound()),
            path,
            owes_sync_2: false,
            peer_has_closed: false,
            was_full: false,
            roaming: Roaming::default(),
            contenders: Contenders::default(),
        };
        // Make a packet due now. It is a ping, unless the game queues its hello first. If our sync-2
        // was lost, that packet connects the peer (rule 4).
        connection.start_timer(now);
        connection
    }

    // Sending

    pub fn send(&mut self, now: Time, message: &[u8]) -> Result<(), SendError> {
        // An extension: the stream has a queue of its own.
        let Delivery::Core(core) = &mut self.delivery else { return self.send_on(now, 0, message) };
        let queued = core.push(message);
        self.was_full |= queued == Err(SendError::Full);
        queued?;
        // The policy may want to know how often messages are sent.
        self.path.cadence.on_message(now);
        if core.has_unsent() {
            self.start_timer(now);
        }
        Ok(())
    }

    /// Makes an ack-eliciting packet due now. Its copies and its repeats follow by the policy.
    pub fn start_timer(&mut self, now: Time) {
        let schedule = match &self.delivery {
            Delivery::Core(core) if core.queued().0 > 0 => {
                self.policy.schedule_for_data(now, core.queued().1, &self.path)
            }
            _ => self.policy.schedule_for_ping(&self.path),
        };
        self.timer = Some(RetransmissionTimer::new(now, schedule));
    }

    /// Appends the next datagram to `buffer`, if one is due. Returns its destination.
    pub fn write_datagram(
        &mut self,
        now: Time,
        closing: Option<&mut Closing>,
        output: &mut Output,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        // An extension: a peer that seems to have moved is challenged at its new address.
        if let Some(to) = self.write_challenge(now, buffer) {
            return Some(to);
        }
        if self.liveness.with_backoff(now) > now {
            return None;
        }
        let to = self.handshake.address;
        if self.write_owed_sync_2(now, buffer) {
            return Some(to);
        }
        // An extension: the stream's packets.
        if self.write_stream_packet(now, closing.is_some(), output, buffer) {
            return Some(to);
        }
        if self.next_send(closing.as_deref())? > now {
            return None;
        }
        let number = self.take_packet_number();
        let (content, load) = self.next_content(now, number, closing, output);
        output.observer.on_body(self.ack(), &content);
        self.write_packet(now, number, content, load, buffer);
        // Every packet carries our ack.
        self.ack_timer.due_at = None;
        self.liveness.on_sent(now, number, load.is_ack_eliciting());
        Some(to)
    }

    pub fn write_owed_sync_2(&mut self, now: Time, buffer: &mut Vec<u8>) -> bool {
        if !std::mem::take(&mut self.owes_sync_2) {
            return false;
        }
        buffer.extend(self.handshake.sync_2());
        self.liveness.on_sent(now, self.last_sent + 1, true);
        true
    }

    /// When the next packet is wanted: an ack, or else a close, a repeat or a keepalive.
    fn next_send(&self, closing: Option<&Closing>) -> Option<Time> {
        let own = match (closing, &self.timer) {
            (Some(closing), _) if self.is_all_acknowledged() => closing.next_send(),
            (_, Some(timer)) => Some(timer.due_at),
            (_, None) => Some(self.liveness.keepalive_at()),
        };
        earliest([own, self.ack_timer.due_at])
    }

    /// What the packet with this `number` holds, now that one is due. The [`Load`] says whether it
    /// is ack-eliciting. A close is not, since `Closing` repeats it.
    fn next_content(
        &mut self,
        now: Time,
        number: u64,
        closing: Option<&mut Closing>,
        output: &mut Output,
    ) -> (Content, Load) {
        // An extension: after we have moved, a response to the peer's challenge comes first.
        let response = self.roaming.response();

        // Closing, step 2: once all is acknowledged, a close takes the place of every ack.
        if let Some(closing) = closing
            && self.is_all_acknowledged()
            && !(response.is_some() && self.ack_timer.is_due(now))
        {
            output.observer.on_repeat(closing.repeat_reason(now));
            closing.on_close_sent(now, number, self.policy.close_timeout(&self.path.rtt));
            return (Content::Close, Load::Ack);
        }

        // Keepalive: the link is idle, so start the timer for a ping.
        if self.timer.is_none() && now >= self.liveness.keepalive_at() {
            self.timer = Some(RetransmissionTimer::new(now, Schedule::NO_COPIES));
        }

        // Sending, steps 2 and 3: the timer is due. This is how a move leaves, and each repeat.
        if let Some(timer) = &mut self.timer
            && now >= timer.due_at
        {
            output.count_repeat(timer.repeat_reason());
            let content = response.or_else(|| match &mut self.delivery {
                Delivery::Core(core) => core.data(timer.datagram_size(core.datagram_size)),
                Delivery::Stream(_) => None,
            });
            timer.on_sent(now, self.policy, &self.path.rtt);
            log::trace!("packet #{number} is repeated in {:?}", timer.due_at - now);
            return (content.unwrap_or(Content::Ping), Load::AckEliciting);
        }

        match response {
            Some(response) => (response, Load::AckEliciting),
            None => (Content::Ack, Load::Ack),
        }
    }

    /// Every packet gets a new number, even a repeat. So an echo names one datagram.
    pub fn take_packet_number(&mut self) -> u64 {
        self.last_sent = self.handshake.protection.number_after(self.last_sent);
        self.last_sent
    }

    pub fn header(&self, kind: PacketKind, number: u64) -> Header {
        Header {
            kind,
            from_first: self.first,
            sealed: self.handshake.protection.is_sealed(),
            prompt: false,
            id: self.handshake.outgoing_id(),
            number: number as u32,
        }
    }

    /// Gives the content its header, our echo and our ack, and appends the packet to `buffer`.
    pub fn write_packet(
        &mut self,
        now: Time,
        number: u64,
        content: Content,
        load: Load,
        buffer: &mut Vec<u8>,
    ) {
        let prompt = self.has_received() && now <= self.largest_received_at + PROMPT;
        let header = Header { prompt, ..self.header(content.kind(), number) };
        let body = Body {
            echo: self.path.received.largest() as u16,
            ack: self.ack(),
            loss: self.path.loss_to_report(),
            content,
        };
        let start = buffer.len();
        buffer.extend(header.encode());
        body.write(buffer);
        self.handshake.protection.seal(number, buffer, start);
        self.path.on_sent(now, number, load, buffer.len() - start, None);
    }

    // Receiving

    pub fn owns(&self, packet: &Packet) -> bool {
        packet.header.id == self.handshake.incoming_id()
    }

    pub fn on_packet(
        &mut self,
        now: Time,
        from: SocketAddr,
        packet: &Packet,
        rng: &mut ChaCha20Rng,
        output: &mut Output,
    ) -> Result<(), Dropped> {
        let header = &packet.header;
        let number = self.path.received.expand(header.number);
        let mut plaintext = Plaintext::default();
        // An extension: with a secret, this decrypts the body.
        let payload = self.handshake.protection.open(packet, number, &mut plaintext)?;
        // Exactly one side is first.
        if header.from_first == self.first {
            return Err(Dropped::Forged);
        }
        // An extension: the stream's packets have another body.
        if header.kind.belongs_to_stream() {
            return self.on_stream_packet(now, from, (header.kind, number), payload, rng, output);
        }
        let body = Body::decode(header.kind, payload)?;
        output.observer.on_body(body.ack, &body.content);

        let is_newest = self.record_arrival(now, number, body.loss, output)?;
        if is_newest {
            // An extension: the peer may have moved.
            self.on_newest_packet(now, from, Some(&body.content), rng, output);
        }
        if let Some(echoed) = self.expand_echo(body.echo, is_newest) {
            // The echo gives the path a sample of the round trip. An extension: the stream takes its
            // samples from acks of its own.
            let was_ack_eliciting = matches!(self.delivery, Delivery::Core(_))
                && self.path.on_echo(now, echoed, header.prompt.then_some(Duration::ZERO));
            self.on_echo(now, echoed, was_ack_eliciting, output);
        }
        if let Delivery::Core(core) = &mut self.delivery
            && core.on_ack(body.ack)
        {
            self.on_messages_acknowledged(now, output);
        }

        match (body.content, &mut self.delivery) {
            (Content::Data { sequence, messages }, Delivery::Core(core)) => {
                // Receiving, step 3. New data is acknowledged at once. So is a duplicate, unless we
                // acknowledged one within the policy's interval.
                if core.on_data(sequence, messages, output) {
                    self.ack_timer.on_new(now);
                } else {
                    self.ack_timer.on_repeat(now, self.policy.data_ack_interval(&self.path));
                }
            }
            (Content::Ping, Delivery::Core(_)) => {
                self.ack_timer.on_repeat(now, self.policy.ping_ack_interval(&self.path));
            }
            (Content::Close, _) => self.peer_has_closed = true,
            (Content::Ack, _) => {}

            // The extensions' packets.
            (Content::Ping, Delivery::Stream(stream)) => stream.on_ping(now, &self.path),
            (Content::Challenge(token), _) => self.on_challenge(now, token),
            (Content::Response(token), _) => self.on_response(now, from, token, output),
            (Content::Reset, _) | (Content::Data { .. }, Delivery::Stream(_)) => {}
        }
        Ok(())
    }

    /// Drops a packet number that was seen before. Returns true if this one is the largest so far.
    pub fn record_arrival(
        &mut self,
        now: Time,
        number: u64,
        reported_loss: u8,
        output: &mut Output,
    ) -> Result<bool, Dropped> {
        let is_first_packet = !self.has_received();
        if !self.path.received.insert(number) {
            return Err(Dropped::Replayed);
        }
        if is_first_packet {
            // The peer has our nonce, so it has answered our side of the handshake.
            self.on_peer_heard_us(now, output);
        }
        self.liveness.last_received_at = now;
        let is_newest = number == self.path.received.largest();
        if is_newest {
            self.largest_received_at = now;
            self.handshake.protection.on_opened(number);
            self.path.reported_loss = reported_loss;
        }
        Ok(is_newest)
    }

    /// The packet number that has these low 16 bits, if it is news.
    ///
    /// A late packet says nothing that a newer one has not said, and its echo could be mistaken
    /// for one that is 65,536 higher. So only the newest packet's echo counts.
    fn expand_echo(&self, low_bits: u16, is_newest: bool) -> Option<u64> {
        if !is_newest || low_bits == self.largest_echoed as u16 {
            return None;
        }
        let age = (self.last_sent as u16).wrapping_sub(low_bits);
        self.last_sent.checked_sub(age.into()).filter(|&echoed| echoed > self.largest_echoed)
    }

    /// The peer has received the packet `echoed`.
    pub fn on_echo(
        &mut self,
        now: Time,
        echoed: u64,
        was_ack_eliciting: bool,
        output: &mut Output,
    ) {
        self.largest_echoed = self.largest_echoed.max(echoed);
        self.liveness.set_rtt(self.path.rtt.upper_bound());
        // A path may pass our acks and drop our data. The echo of an ack then proves nothing.
        if self.liveness.is_answered_by(echoed) && (was_ack_eliciting || !self.awaits_ack()) {
            self.on_peer_heard_us(now, output);
        }
    }

    /// The peer has shown that it hears us. If nothing awaits an ack, the repeats stop.
    ///
    /// So the timer of a move stops when `on_messages_acknowledged` calls this, and not for an echo.
    pub fn on_peer_heard_us(&mut self, now: Time, output: &mut Output) {
        self.liveness.on_answer(now, output);
        if !self.awaits_ack() && self.roaming.response().is_none() {
            self.timer = None;
            self.path.on_all_answered();
        }
    }

    /// An ack has covered some of our messages.
    pub fn on_messages_acknowledged(&mut self, now: Time, output: &mut Output) {
        self.on_peer_heard_us(now, output);
        let (is_half_empty, has_unsent) = match &self.delivery {
            Delivery::Core(core) => (core.is_half_empty(), core.has_unsent()),
            Delivery::Stream(stream) => (stream.outbox.is_half_empty(), false),
        };
        if self.was_full && is_half_empty {
            self.was_full = false;
            output.event(Event::Writable);
        }
        if has_unsent {
            self.start_timer(now);
        } else if self.is_all_acknowledged() {
            output.event(Event::Acknowledged);
        } else if let Some(timer) = &mut self.timer
            && self.roaming.response().is_none()
        {
            timer.on_progress(now, self.policy, &self.path.rtt);
        }
    }

    // Time

    pub fn poll_timeout(&self, now: Time, closing: Option<&Closing>) -> Option<Time> {
        let wanted = earliest([self.next_send(closing), self.next_stream_packet(now)]);
        earliest([
            wanted.map(|wanted| self.liveness.with_backoff(wanted.max(now))),
            self.liveness.poll_timeout(),
            closing.map(|closing| closing.ends_at(&self.liveness)),
        ])
    }

    /// Reports a silence. Returns true if it has lasted for the whole idle timeout.
    pub fn has_timed_out(&mut self, now: Time, output: &mut Output) -> bool {
        self.liveness.handle_timeout(now, output);
        self.liveness.has_timed_out(now)
    }

    /// Returns true if the close is over, and reports it if it did not go well.
    pub fn has_closed(&mut self, now: Time, closing: &Closing, output: &mut Output) -> bool {
        if !self.has_timed_out(now, output) && now < closing.ends_at(&self.liveness) {
            return false;
        }
        let (unacknowledged, _) = self.queued();
        if unacknowledged > 0 || !self.peer_has_closed {
            output.event(Event::CloseUnanswered { unacknowledged });
        }
        true
    }

    // Facts

    /// The `ack` field of our next packet.
    fn ack(&self) -> u16 {
        if let Delivery::Core(core) = &self.delivery { core.next_expected } else { 0 }
    }

    /// Has a packet arrived? That shows that the peer, too, has this connection.
    pub fn has_received(&self) -> bool {
        self.path.received.largest() > 0
    }

    /// The unacknowledged messages, and their bytes.
    pub fn queued(&self) -> (usize, usize) {
        match &self.delivery {
            Delivery::Core(core) => core.queued(),
            Delivery::Stream(stream) => stream.outbox.queued(),
        }
    }

    /// Is there data for the timer to repeat? Data that the peer has no room for does not count.
    fn awaits_ack(&self) -> bool {
        match &self.delivery {
            Delivery::Core(core) => core.queued().0 > 0,
            Delivery::Stream(stream) => stream.outbox.is_waiting_for_ack(),
        }
    }

    pub fn is_all_acknowledged(&self) -> bool {
        self.queued().0 == 0
    }

    pub fn last_close_copies(&self) -> usize {
        self.policy.copies_of_last_close(&self.path)
    }
}
