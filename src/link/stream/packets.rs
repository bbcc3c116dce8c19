//! Joins the stream to its connection: which of its packets leaves next, and what an arriving one
//! changes. Pings, closes and challenges stay the connection's own.

use std::net::SocketAddr;

use rand_chacha::ChaCha20Rng;

use super::Stream;
use super::outbox::Piece;
use crate::link::Dropped;
use crate::link::connection::{Connection, Delivery};
use crate::link::output::Output;
use crate::link::recovery::{Load, Payload, RetransmissionTimer, Schedule};
use crate::link::wire::stream::{self as wire, Ack, Frame, varint_size};
use crate::link::wire::{Header, Malformed, PacketKind};
use crate::{Time, earliest};

/// The most that a sack needs besides its bitmap.
const SACK_FIELDS: usize = 64;

/// The packet that is to leave next.
enum Next {
    /// With `is_full` unset, the ack at the packet's start says it all.
    Sack {
        is_full: bool,
    },
    Segment {
        piece: Piece,
        kind: PacketKind,
        load: Load,
    },
    Repair,
    Probe {
        size: usize,
    },
}

impl Connection {
    pub(in crate::link) fn next_stream_packet(&self, now: Time) -> Option<Time> {
        let Delivery::Stream(stream) = &self.delivery else { return None };
        let of_sender = stream.sender.poll_timeout(now, &stream.outbox, &self.path);
        earliest([of_sender, stream.receiver.ack_timer.due_at])
    }

    /// Appends a packet of the stream to `buffer`, if one is due. Returns true if it did.
    pub(in crate::link) fn write_stream_packet(
        &mut self,
        now: Time,
        is_closing: bool,
        output: &mut Output,
        buffer: &mut Vec<u8>,
    ) -> bool {
        let Some(next) = self.choose_stream_packet(now, is_closing, output) else { return false };
        let number = self.take_packet_number();
        let (kind, load, payload) = match next {
            Next::Sack { .. } => (PacketKind::Sack, Load::Ack, None),
            Next::Segment { piece, kind, load } => (kind, load, Some(Payload::Segment(piece))),
            Next::Repair => (PacketKind::Repair, Load::AckEliciting, Some(Payload::Repair)),
            Next::Probe { .. } => (PacketKind::Probe, Load::AckEliciting, Some(Payload::Probe)),
        };
        let start = buffer.len();
        let header = self.header(kind, number);
        buffer.extend_from_slice(&header.encode());
        let ack = Ack {
            loss: self.path.loss_to_report(),
            delay: Some(now.saturating_sub(self.largest_received_at)),
            largest: self.path.received.largest(),
            bitmap: self.path.received.bitmap(1) as u8,
        };
        ack.write(buffer);

        let overhead = self.stream_overhead();
        let Delivery::Stream(stream) = &mut self.delivery else { return false };
        let Stream { outbox, inbox, sender, receiver, .. } = &mut **stream;
        match next {
            Next::Sack { is_full: false } => {}
            Next::Sack { is_full: true } => {
                let room = sender.datagram_size.current - overhead - SACK_FIELDS;
                receiver.write_sack(now, inbox, &self.path.received, room, buffer);
            }
            Next::Segment { piece, .. } => outbox.write_segment(&piece, buffer),
            Next::Repair => sender.write_repair(number, outbox, &self.path, buffer),
            Next::Probe { size } => {
                buffer.resize(start + size - Header::trailer_bytes(header.sealed), 0);
                sender.datagram_size.on_probe_sent(number, size);
            }
        }
        receiver.on_ack_sent(&self.path.received);
        self.handshake.protection.seal(number, buffer, start);
        self.path.on_sent(now, number, load, buffer.len() - start, payload);
        self.liveness.on_sent(now, number, load.is_ack_eliciting());
        true
    }

    /// The bytes of a datagram that are left for no frame: the header, the ack and the trailer.
    fn stream_overhead(&self) -> usize {
        let ack = 3 + varint_size(self.path.received.largest());
        Header::BYTES + ack + Header::trailer_bytes(self.handshake.protection.is_sealed())
    }

    /// The first of these that is due: a sack, a probe, data, a repair, a repeat, a short ack.
    fn choose_stream_packet(
        &mut self,
        now: Time,
        is_closing: bool,
        output: &mut Output,
    ) -> Option<Next> {
        let is_responding = self.roaming.response().is_some();
        let is_timer_due = self.timer.as_ref().is_some_and(|timer| now >= timer.due_at);
        let overhead = self.stream_overhead();
        let Delivery::Stream(stream) = &mut self.delivery else { return None };
        stream.advance(now, &mut self.path);
        let Stream { outbox, sender, receiver, .. } = &mut **stream;
        let path = &self.path;
        // An ack waits for data that could carry it, but a side that is closing will write no more.
        let is_ack_due =
            receiver.ack_timer.is_due(now) || (is_closing && receiver.ack_timer.due_at.is_some());
        let is_full = receiver.owes_sack(&path.received);
        let ack = is_ack_due.then_some(Next::Sack { is_full });

        // Towards a silent peer the backoff lets few datagrams leave, so acks and the timer take
        // turns. An ack draws no answer, and the peer may have no room for a repeat. New data waits,
        // as it may be too large for the path.
        if self.liveness.silence.is_some() && is_timer_due && outbox.is_waiting_for_ack() {
            if is_ack_due && path.sent.was_last_ack_eliciting() {
                return ack;
            }
            return if is_responding { None } else { self.due_repeat(now, output) };
        }
        if is_ack_due && is_full {
            return ack;
        }
        // While the peer validates our new address, the timer repeats our response instead of data.
        if is_responding && (is_timer_due || self.ack_timer.is_due(now)) {
            return ack;
        }

        if sender.is_segment_due(now, outbox, path) {
            if let Some(size) = sender.next_probe(outbox, path) {
                return Some(Next::Probe { size });
            }
            let room = sender.datagram_size.current - overhead;
            if let Some(segment) = sender.next_segment(now, room, outbox, path) {
                output.stats.resent += u64::from(segment.is_retransmission);
                self.restart_timer(now, segment.schedule);
                let kind = PacketKind::Segment(segment.traffic);
                let load = Load::StreamData { repeated: segment.repeated };
                return Some(Next::Segment { piece: segment.piece, kind, load });
            }
        }
        if sender.repair_at(now, outbox, path).is_some_and(|due_at| now >= due_at) {
            output.stats.resent += 1;
            let schedule = Schedule::for_bulk(sender.traffic(outbox, path));
            self.restart_timer(now, schedule);
            return Some(Next::Repair);
        }
        self.due_repeat(now, output).or(ack)
    }

    /// The retransmission timer's segment, if the timer is due and there is data to repeat.
    fn due_repeat(&mut self, now: Time, output: &mut Output) -> Option<Next> {
        let overhead = self.stream_overhead();
        let timer = self.timer.as_mut().filter(|timer| now >= timer.due_at)?;
        let Delivery::Stream(stream) = &mut self.delivery else { return None };
        let room = timer.datagram_size(stream.sender.datagram_size.current) - overhead;
        let piece = stream.sender.repeat(timer, room, &mut stream.outbox)?;
        output.stats.resent += 1;
        timer.on_sent(now, self.policy, &self.path.rtt);
        let kind = PacketKind::Segment(timer.schedule.traffic);
        Some(Next::Segment { piece, kind, load: Load::AckEliciting })
    }

    /// The timer runs from the packet that is leaving now. Earlier ones are watched by its ack.
    fn restart_timer(&mut self, now: Time, schedule: Schedule) {
        let is_same = |timer: &RetransmissionTimer| {
            timer.started_at == now && timer.sent == 1 && timer.schedule == schedule
        };
        if !self.timer.as_ref().is_some_and(is_same) {
            let timer = self.timer.insert(RetransmissionTimer::new(now, schedule));
            timer.on_sent(now, self.policy, &self.path.rtt);
        }
    }

    pub(in crate::link) fn on_stream_packet(
        &mut self,
        now: Time,
        from: SocketAddr,
        (kind, number): (PacketKind, u64),
        body: &[u8],
        rng: &mut ChaCha20Rng,
        output: &mut Output,
    ) -> Result<(), Dropped> {
        let Delivery::Stream(stream) = &self.delivery else {
            return Err(Malformed::UnknownType.into());
        };
        let (ack, frame) = wire::decode(kind, body)?;
        if let Frame::Segment(segment) = &frame
            && !stream.inbox.has_room_for(segment, output.unread_bytes)
        {
            return Err(Dropped::NoRoom);
        }
        if self.record_arrival(now, number, ack.loss, output)? {
            self.on_newest_packet(now, from, None, rng, output);
        }
        self.on_stream_ack(now, &ack, &frame, output);

        let Delivery::Stream(stream) = &mut self.delivery else { return Ok(()) };
        let Stream { inbox, receiver, .. } = &mut **stream;
        match (kind, frame) {
            (PacketKind::Segment(traffic), Frame::Segment(segment)) => {
                receiver.on_segment(now, (traffic, number), &segment, inbox, &self.path)?;
            }
            (_, Frame::Repair { covers, sum }) => {
                receiver.on_repair(now, number, (covers, sum), inbox)?;
            }
            (_, Frame::Probe) => receiver.on_probe(now),
            _ => {}
        }
        Ok(())
    }

    fn on_stream_ack(&mut self, now: Time, ack: &Ack, frame: &Frame, output: &mut Output) {
        let Delivery::Stream(stream) = &mut self.delivery else { return };
        let sack = if let Frame::Sack(sack) = frame { sack.as_ref() } else { None };
        // The packets of one batch all begin with the same ack.
        let is_repeat =
            stream.last_ack.replace((ack.largest, ack.bitmap)) == Some((ack.largest, ack.bitmap));
        if (is_repeat && sack.is_none()) || ack.largest > self.last_sent {
            return;
        }
        let was_ack_eliciting = self.path.on_echo(now, ack.largest, ack.delay);
        let has_progress = stream.sender.on_ack(ack, sack, &mut stream.outbox, &mut self.path);
        if was_ack_eliciting || ack.largest > self.largest_echoed {
            self.on_echo(now, ack.largest, was_ack_eliciting, output);
        }
        if has_progress {
            self.on_messages_acknowledged(now, output);
        }
    }
}
