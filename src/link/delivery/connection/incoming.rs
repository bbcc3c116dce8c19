//! What a connection does with a packet from its peer.

use std::net::SocketAddr;
use std::time::Duration;

use rand_chacha::ChaCha20Rng;

use super::Connection;
use crate::Time;
use crate::link::delivery::copies::Plan;
use crate::link::delivery::pace::Repeats;
use crate::link::delivery::transfer::Transfer;
use crate::link::delivery::window;
use crate::link::queues::Queues;
use crate::link::wire::{Body, Content, Header, Malformed, Manner, Packet, PacketKind};
use crate::link::{Dropped, Event, PATIENCE};

impl Connection {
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
        self.admit(packet.header.number, &body.content, output)?;
        if completes_handshake {
            self.on_answer(now, output);
        }
        self.liveness.last_heard = now;
        if packet.header.number == self.received.highest() {
            self.highest_arrived_at = now;
            self.reported_loss = body.loss;
            if from != self.pairing.address {
                self.roaming.on_packet_from_elsewhere(from, rng);
            }
            // Only challenges go to an unproven address, so anything else shows that ours is
            // proven.
            if packet.header.kind != PacketKind::Challenge && self.roaming.response.take().is_some()
            {
                self.ask_anew(now);
                self.on_answer(now, output);
            }
        }
        self.on_acknowledgement(now, &packet.header, &body, output);
        self.on_content(now, from, packet.header.number, body.content, output);
        Ok(())
    }

    /// Records a packet's number, unless it is a replay or its content cannot be taken.
    fn admit(&mut self, number: u32, content: &Content, output: &Queues) -> Result<(), Dropped> {
        match (&mut self.transfer, content) {
            (Transfer::Core(..), Content::Segment { .. } | Content::Sack { .. })
            | (Transfer::Window(_), Content::Data { .. }) => Err(Malformed::UnknownType.into()),
            (Transfer::Core(..), _) => {
                self.received.admit(number).then_some(()).ok_or(Dropped::Replayed)
            }
            (Transfer::Window(window), _) => {
                // The window remembers further back, so its word counts.
                window.receiver.admit(number, content, output)?;
                self.received.admit(number);
                Ok(())
            }
        }
    }

    fn on_answer(&mut self, now: Time, output: &mut Queues) {
        if self.liveness.on_answer(now) {
            output.event(Event::Restored);
        }
        self.first_unanswered = None;
        let is_waiting = match &self.transfer {
            Transfer::Core(outbox, _) => outbox.count() > 0,
            Transfer::Window(window) => window.sender.outbox.awaits_ack(),
        };
        if !is_waiting && self.roaming.response.is_none() {
            self.question = None;
        }
    }

    fn on_acknowledgement(&mut self, now: Time, header: &Header, body: &Body, output: &mut Queues) {
        let age = (self.last_number as u16).wrapping_sub(body.echo);
        let echoed = self.last_number.saturating_sub(age.into());
        let mut sample = None;
        if echoed > self.highest_echoed {
            self.highest_echoed = echoed;
            let held = match self.transfer {
                Transfer::Core(..) => header.prompt.then_some(Duration::ZERO),
                Transfer::Window(_) => window::held(body),
            };
            sample = self.round_trip.on_echo(now, echoed, held);
            self.liveness.allow_for(self.round_trip.cautious());
            if self.first_unanswered.is_none_or(|number| echoed >= number) {
                self.on_answer(now, output);
            }
        }
        let was_empty = self.transfer.is_empty();
        let progress = match &mut self.transfer {
            Transfer::Core(outbox, _) => outbox.acknowledge(body.ack),
            Transfer::Window(window) => {
                window.sender.on_ack(now, echoed, body, sample, &mut self.round_trip)
            }
        };
        if progress {
            self.on_progress(now, output);
        }
        if self.transfer.is_empty() && !was_empty {
            output.event(Event::Acknowledged);
        }
    }

    fn on_progress(&mut self, now: Time, output: &mut Queues) {
        self.on_answer(now, output);
        if self.was_full && self.transfer.is_half_empty() {
            self.was_full = false;
            output.event(Event::Writable);
        }
        // A question that has begun to time out was about data that has now arrived.
        let is_stale = |q: &Repeats| q.manner() == Manner::Backlog || q.timeouts() > 1;
        if self.question.as_ref().is_some_and(is_stale) && self.roaming.response.is_none() {
            self.question = Some(Repeats::begun(now, Plan::BACKLOG, &self.round_trip));
        }
        self.ask_if_news(now);
    }

    fn on_content(
        &mut self,
        now: Time,
        from: SocketAddr,
        number: u32,
        content: Content,
        output: &mut Queues,
    ) {
        let round_trip = self.round_trip.estimate();
        let quiet =
            if self.expected_loss().is_heavy() { round_trip / 3 } else { round_trip * 6 / 5 };
        match (content, &mut self.transfer) {
            (Content::Ping, _) => self.acks.on_question(now, false, round_trip / 4),
            (Content::Data { sequence, messages }, Transfer::Core(_, inbox)) => {
                let fresh = inbox.accept(sequence, messages, output.room_for_messages());
                self.acks.on_question(now, !fresh.is_empty(), quiet);
                fresh.into_iter().for_each(|message| output.event(Event::Message(message)));
            }
            (Content::Segment { manner, offset, bytes }, Transfer::Window(window)) => {
                let is_new = window.receiver.on_segment(number, offset, &bytes, output);
                match manner {
                    Manner::Lone => self.acks.on_question(now, is_new, quiet),
                    Manner::Trickle => self.acks.send_by(now + window.receiver.trickle_delay()),
                    Manner::Backlog => self.acks.send_by(now + window.receiver.on_backlog(number)),
                }
            }
            (Content::Close, _) => {
                self.close(now, PATIENCE);
                let farewells = 1 + self.expected_loss().copies(Manner::Lone) / 2;
                if let Some(closing) = &mut self.closing {
                    closing.on_peer_closed(self.highest_echoed, farewells.clamp(2, 4));
                }
            }
            (Content::Challenge(token), _) => {
                if self.roaming.response.replace(token) != Some(token) {
                    self.ask_anew(now);
                }
                self.acks.send_by(now);
            }
            (Content::Response(token), _) => {
                if self.roaming.is_proof(from, token) {
                    self.pairing.address = from;
                    output.event(Event::PeerMoved(from));
                }
                if from == self.pairing.address {
                    self.acks.send_by(now);
                }
            }
            (
                Content::Ack
                | Content::Sack { .. }
                | Content::Data { .. }
                | Content::Segment { .. },
                _,
            ) => {}
        }
    }
}
