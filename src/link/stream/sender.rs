//! The sending half of the stream: it picks the next packet, and reads the acks.

use std::ops::Range;
use std::time::Duration;

use super::outbox::{Outbox, Piece};
use super::repair;
use crate::link::recovery::{
    DatagramSize, PACKET_OVERHEAD, Pacer, Path, Payload, RepairSchedule, RetransmissionTimer,
    Schedule, SentPacket, repairs_wanted,
};
use crate::link::wire::stream::{Ack, LaneId, Sack};
use crate::link::wire::{BASE_DATAGRAM, SMALL_DATAGRAM, Traffic};
use crate::{Time, earliest};

/// Against bursts of loss, a packet repeats up to this many earlier messages.
const MOST_REPEATED: usize = 10;
/// Up to this size, repeating messages costs less than the headers of repairs would.
const TINY: usize = 80;
/// So many bytes may leave at once, if the congestion window has room. More are a backlog.
const BURST: usize = 16 * BASE_DATAGRAM;
/// A backlog leaves in bursts of about one sack's worth, so that neither side wakes often.
const LONGEST_BACKLOG_BURST: Duration = Duration::from_millis(3);
/// A batch is what the path carries in this time, as in Linux's TCP.
const BATCH_TIME: Duration = Duration::from_millis(1);
/// Repairs can reach only so many of the last segments of a backlog.
const REPAIRABLE_SEGMENTS: usize = repair::SPAN as usize * 3 / 4;

#[derive(Debug, Clone, Default)]
pub(super) struct Sender {
    pub datagram_size: DatagramSize,
    pacer: Pacer,
    repairs: RepairSchedule,
    /// There is a backlog until the outbox has released this many bytes in all.
    backlog_until: u64,
    last_segment_at: Time,
    /// The piece that early copies repeat.
    last_piece: Piece,
    /// The segments since nothing was last waiting.
    unprotected: usize,
}

/// A segment that is about to leave.
pub(super) struct NewSegment {
    pub piece: Piece,
    pub traffic: Traffic,
    /// So many of its bytes only repeat earlier messages.
    pub repeated: usize,
    pub is_retransmission: bool,
    pub schedule: Schedule,
}

/// Choosing segments.
impl Sender {
    /// When the sender will next have something to do.
    pub fn poll_timeout(&self, now: Time, outbox: &Outbox, path: &Path) -> Option<Time> {
        let loss_time = path.sent.loss_time(path.rtt.estimate());
        earliest([self.segment_at(now, outbox, path), self.repair_at(now, outbox, path), loss_time])
    }

    /// When the next segment may leave, if there is one and the congestion window has room.
    fn segment_at(&self, now: Time, outbox: &Outbox, path: &Path) -> Option<Time> {
        // A newer latest-only message lets the repairs of the last one go first. Otherwise a narrow
        // and lossy path might never deliver a whole one.
        let has_data = outbox.has_waiting()
            || (outbox.has_next_latest() && self.owed_repair(outbox, path).is_none());
        if !has_data {
            return None;
        }
        let least_room = if now == self.last_segment_at { 0 } else { self.batch(outbox, path) };
        // Packets whose bytes arrived by other means may stay in flight until the next ack.
        let has_room =
            (path.room() > least_room && !path.sent.is_full()) || !outbox.is_waiting_for_ack();
        has_room.then(|| self.pacer.ready_at())
    }

    pub fn is_segment_due(&mut self, now: Time, outbox: &Outbox, path: &Path) -> bool {
        let Some(ready_at) = self.segment_at(now, outbox, path) else {
            self.pacer.is_holding = false;
            return false;
        };
        self.pacer.is_holding |= ready_at > now;
        ready_at <= now
    }

    /// A fast backlog waits until the congestion window has this much room. Otherwise small batches
    /// would draw small acks, which would make room only for small batches again.
    fn batch(&self, outbox: &Outbox, path: &Path) -> usize {
        if self.traffic(outbox, path) != Traffic::Backlog {
            return 0;
        }
        let bytes = path.rate() * BATCH_TIME.min(path.rtt.estimate() / 4).as_secs_f64();
        (bytes as usize).saturating_sub(BASE_DATAGRAM).min(BURST)
    }

    pub fn traffic(&self, outbox: &Outbox, path: &Path) -> Traffic {
        let has_backlog = outbox.totals().start < self.backlog_until;
        if has_backlog { Traffic::Backlog } else { path.cadence.traffic() }
    }

    /// Only a backlog gains from larger datagrams, so only a backlog probes for them.
    pub fn next_probe(&self, outbox: &Outbox, path: &Path) -> Option<usize> {
        let size = self.datagram_size.next_probe(path.sent.last_number + 1)?;
        (self.traffic(outbox, path) == Traffic::Backlog).then_some(size)
    }

    /// New or lost data, for a packet with `room` bytes for a segment.
    pub fn next_segment(
        &mut self,
        now: Time,
        room: usize,
        outbox: &mut Outbox,
        path: &Path,
    ) -> Option<NewSegment> {
        let waiting = outbox.next_piece()?;
        if waiting.length > BURST.min(path.room()).max(room) {
            self.backlog_until = outbox.totals().end;
        }
        let traffic = self.traffic(outbox, path);
        let piece = cut(waiting, room, traffic, outbox, path);
        let is_retransmission = outbox.on_sent(&piece);
        let burst = match traffic {
            Traffic::Backlog => (path.rtt.estimate() / 16).min(LONGEST_BACKLOG_BURST),
            Traffic::Lone | Traffic::Trickle => path.time_for(BURST),
        };
        self.pacer.on_sent(now, path.time_for(piece.length + PACKET_OVERHEAD), burst);
        self.last_segment_at = now;
        self.last_piece = piece;
        self.unprotected += 1;
        let schedule = Schedule::for_bulk(traffic);
        let mut segment = NewSegment { piece, traffic, repeated: 0, is_retransmission, schedule };
        if piece.length == waiting.length && !outbox.has_waiting() {
            self.protect(now, &mut segment, room, outbox, path);
        }
        Some(segment)
    }

    /// Nothing waits behind `segment`, so no later ack would reveal its loss. This plans copies or
    /// repairs, which make up for a loss without waiting to learn of it.
    fn protect(
        &mut self,
        now: Time,
        segment: &mut NewSegment,
        room: usize,
        outbox: &Outbox,
        path: &Path,
    ) {
        let segments = std::mem::take(&mut self.unprotected);
        let bytes = segment.piece.length;
        let suits_copies = match segment.traffic {
            Traffic::Lone => segments == 1,
            Traffic::Trickle => segments == 1 && bytes <= TINY,
            Traffic::Backlog => false,
        };
        if !suits_copies {
            self.repairs = RepairSchedule::new(now, segments.min(REPAIRABLE_SEGMENTS), path);
            return;
        }

        // On a clean path one repeated message covers the first loss, which then raises the estimate.
        let wanted = repairs_wanted(1, path);
        let spare = path.spare_for_copies(now);
        let messages = if path.losses.come_in_bursts() {
            MOST_REPEATED
        } else if spare > SMALL_DATAGRAM {
            // There is room for copies, so they do the work.
            1
        } else {
            1 + wanted
        };
        let room = room - segment.piece.header.size() - repair::OVERHEAD;
        let extra = spare.min(room).saturating_sub(bytes).min(MOST_REPEATED * TINY);
        let start = outbox.reach_back(&segment.piece, messages, extra);
        segment.repeated = (segment.piece.header.offset - start) as usize;
        segment.piece.header.offset = start;
        segment.piece.length += segment.repeated;

        let spare = spare.saturating_sub(segment.repeated);
        let mut schedule = path.expected_loss().schedule(segment.traffic, bytes, spare);
        if !path.cadence.is_slow() {
            // Quick copies would fall into the same burst, and the next packet comes soon.
            let most = if path.losses.come_in_bursts() { 0 } else { wanted };
            schedule.quick_copies = schedule.quick_copies.min(most);
        } else if schedule.quick_copies > 0 {
            // No packet may follow for a while, so one more copy waits out a burst.
            schedule.spaced_copies = schedule.spaced_copies.max(1);
        }
        segment.schedule = schedule;
    }

    /// What the retransmission timer sends: an early copy of the last piece or, after a timeout,
    /// the oldest piece that is missing.
    pub fn repeat(
        &mut self,
        timer: &RetransmissionTimer,
        room: usize,
        outbox: &mut Outbox,
    ) -> Option<Piece> {
        let is_copy = timer.timeouts() == 0 && outbox.holds(&self.last_piece);
        let mut piece = if is_copy { self.last_piece } else { outbox.piece_after_timeout()? };
        let room = room - piece.header.size();
        piece.length = piece.length.min(room);
        piece.header.is_repairable = piece.length + repair::OVERHEAD <= room;
        outbox.on_sent(&piece);
        Some(piece)
    }
}

/// As much of the start of `waiting` as goes into a segment of at most `room` bytes.
fn cut(waiting: Piece, room: usize, traffic: Traffic, outbox: &Outbox, path: &Path) -> Piece {
    let mut header = waiting.header;
    let full_room = room - header.size();
    let repairable_room = full_room - repair::OVERHEAD;
    // A repair is longer than what it covers, and the receiver must keep a copy of that. A long
    // transfer needs neither, except for its tail on a path with loss.
    header.is_repairable = traffic != Traffic::Backlog
        || (path.loss_rate() > 0.0
            && outbox.unsent_bytes() <= REPAIRABLE_SEGMENTS * room
            && !(repairable_room + 1..=full_room).contains(&waiting.length));
    let mut room = if header.is_repairable { repairable_room } else { full_room };
    if traffic != Traffic::Backlog {
        // A repair is as long as its longest segment, so equal ones waste the least.
        room = waiting.length.div_ceil(waiting.length.div_ceil(room));
    }
    Piece { header, length: waiting.length.min(room) }
}

/// Repairs.
impl Sender {
    /// When the next repair may leave. Repairs get only what the data leaves of the window.
    pub fn repair_at(&self, now: Time, outbox: &Outbox, path: &Path) -> Option<Time> {
        let (due_at, bytes) = self.owed_repair(outbox, path)?;
        (path.spare(now) >= bytes).then_some(due_at)
    }

    /// When the next repair is due, and its size.
    fn owed_repair(&self, outbox: &Outbox, path: &Path) -> Option<(Time, usize)> {
        let due_at = self.repairs.due_at().filter(|_| !outbox.has_waiting())?;
        let covered = self.repairable(path.sent.last_number + 1, outbox, path);
        Some((due_at, covered.map(|(_, piece)| piece.length).max()? + PACKET_OVERHEAD))
    }

    /// The segments that a repair with this packet `number` would cover, and their numbers.
    fn repairable(
        &self,
        number: u64,
        outbox: &Outbox,
        path: &Path,
    ) -> impl Iterator<Item = (u64, Piece)> {
        let near =
            path.sent.newest_first().take_while(move |it| number - it.number <= repair::SPAN);
        near.filter_map(|packet| {
            let Some(Payload::Segment(piece)) = packet.payload else { return None };
            // The datagram size may have fallen since the segment left.
            let fits = packet.datagram_size() + repair::OVERHEAD <= self.datagram_size.current;
            (piece.header.is_repairable && fits && outbox.holds(&piece))
                .then_some((packet.number, piece))
        })
    }

    pub fn write_repair(
        &mut self,
        number: u64,
        outbox: &Outbox,
        path: &Path,
        buffer: &mut Vec<u8>,
    ) {
        let segments = self.repairable(number, outbox, path).map(|(number, piece)| {
            let mut encoded = Vec::with_capacity(piece.header.size() + piece.length);
            outbox.write_segment(&piece, &mut encoded);
            (number, encoded)
        });
        repair::write(number, segments, buffer);
        self.repairs.on_sent();
    }
}

/// Acks and losses.
impl Sender {
    /// Reads what a packet says has arrived. Returns true if that covers any new bytes.
    pub fn on_ack(
        &mut self,
        ack: &Ack,
        sack: Option<&Sack>,
        outbox: &mut Outbox,
        path: &mut Path,
    ) -> bool {
        let mut has_progress = false;
        let more_bits = sack.map_or(&[][..], |sack| sack.bitmap);
        let has_arrived = |number: u64| {
            let Some(bit) = ack.largest.checked_sub(number)?.checked_sub(1) else {
                return Some(true);
            };
            let byte = match usize::try_from(bit / 8).ok()? {
                0 => ack.bitmap,
                index => *more_bits.get(index - 1)?,
            };
            Some(byte >> (bit % 8) & 1 == 1)
        };
        // Most pieces follow one another, so they go to the outbox in runs.
        let mut run: (LaneId, Range<u64>) = Default::default();
        let (mut count, mut newest) = (0, 0);
        let late = path.sent.remove_acknowledged(has_arrived, |packet| {
            if let Some(Payload::Probe) = packet.payload {
                return self.datagram_size.on_probe_arrived(packet.number);
            }
            count += 1;
            newest = packet.number;
            self.datagram_size.on_arrived(packet.number, packet.datagram_size());
            let Some(Payload::Segment(piece)) = packet.payload else { return };
            let lane = piece.header.lane;
            if lane == run.0 && !lane.is_latest && piece.range().start == run.1.end {
                run.1.end = piece.range().end;
            } else {
                let (lane, range) = std::mem::replace(&mut run, (lane, piece.range()));
                has_progress |= outbox.on_acknowledged(lane, range);
            }
        });
        path.losses.on_arrived_after_all(late);
        if count > 0 {
            has_progress |= outbox.on_acknowledged(run.0, run.1);
            path.losses.on_arrived(newest, count);
            outbox.follow_congestion_window(path.window());
        }
        if let Some(sack) = sack {
            outbox.raise_limit(sack.limit);
            for &(lane, offset) in &sack.received {
                has_progress |= outbox.on_acknowledged(lane, 0..offset);
            }
        }
        has_progress
    }

    /// Declares the overdue packets lost, so that their pieces are sent again.
    pub fn detect_losses(&mut self, now: Time, outbox: &mut Outbox, path: &mut Path) {
        while let Some(lost) = path.sent.pop_lost(now, path.rtt.estimate()) {
            log::trace!("packet #{} is declared lost", lost.number);
            self.on_lost(&lost, outbox, path);
        }
    }

    fn on_lost(&mut self, lost: &SentPacket, outbox: &mut Outbox, path: &mut Path) {
        // A probe may be lost for its size, so it says nothing about congestion.
        if let Some(Payload::Probe) = lost.payload {
            return self.datagram_size.on_probe_lost(lost.number);
        }
        self.datagram_size.on_lost(lost.number, lost.datagram_size(), path.sent.last_number);
        if lost.is_reported_missing {
            path.losses.on_lost(lost.number, lost.is_followed);
        }
        if let Some(Payload::Segment(piece)) = &lost.payload {
            outbox.on_lost(piece);
        }
    }
}
