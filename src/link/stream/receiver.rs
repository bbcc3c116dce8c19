//! The receiving half of the stream: it takes segments, and says what has arrived.

use std::time::Duration;

use super::inbox::Inbox;
use super::repair::Decoder;
use super::{INITIAL_WINDOW, MAX_BUFFER, REORDER_SPAN};
use crate::Time;
use crate::link::Dropped;
use crate::link::received::ReceivedPackets;
use crate::link::recovery::{ACK_DELAY, AckTimer, Eager, Path, Policy};
use crate::link::wire::stream::{LaneId, Sack, Segment};
use crate::link::wire::{BASE_DATAGRAM, Traffic};

/// A backlog gets a sack for every second packet, as in RFC 9000. The first of the two waits this
/// long for the second. A fast backlog gets one only this often, as each costs both sides a wake-up.
const SACK_DELAY: Duration = Duration::from_millis(1);
/// On a short path, it gets this many in a round trip.
const SACKS_IN_A_ROUND: u32 = 16;
/// Sacks get lost too. So each reaches back as far as the last few did, and this many packets more.
const SACK_OVERLAP: u64 = 96;
const SACKS_REPEATED: u64 = 3;
/// A sack reports the offsets of this many lanes, the most recently used.
const REPORTED_LANES: usize = 4;
/// The window holds this many round trips of data, as a loss keeps the user from reading for up to
/// three. That also lets it outgrow a sender's slow start.
const WINDOW_ROUNDS: u64 = 4;

#[derive(Debug, Clone)]
pub(super) struct Receiver {
    pub ack_timer: AckTimer,
    decoder: Decoder,
    /// The lowest packet with data that we have not acknowledged.
    unreported: Option<u64>,
    unreported_bytes: usize,
    /// The largest packet number in our last ack.
    largest_reported: u64,
    /// The backlog packets since the last sack.
    backlog_packets: usize,
    recent_lanes: Vec<LaneId>,
    is_sack_wanted: bool,
    last_sack_at: Time,
    /// How much room the peer is offered, past what the user has read.
    window: u64,
    /// When the present measurement of the user's pace began, and what had been consumed by then.
    measured_from: (Time, u64),
    /// The flow limit in our last sack.
    announced_limit: u64,
}

impl Default for Receiver {
    fn default() -> Self {
        Self {
            ack_timer: AckTimer::default(),
            decoder: Decoder::default(),
            unreported: None,
            unreported_bytes: 0,
            largest_reported: 0,
            backlog_packets: 0,
            recent_lanes: Vec::new(),
            is_sack_wanted: false,
            last_sack_at: Time::ZERO,
            window: INITIAL_WINDOW,
            measured_from: (Time::ZERO, 0),
            announced_limit: INITIAL_WINDOW,
        }
    }
}

impl Receiver {
    pub fn on_segment(
        &mut self,
        now: Time,
        (traffic, number): (Traffic, u64),
        segment: &Segment,
        inbox: &mut Inbox,
        path: &Path,
    ) -> Result<(), Dropped> {
        let is_new = self.store(segment, inbox)?;
        if is_new || traffic == Traffic::Backlog {
            self.unreported = Some(self.unreported.map_or(number, |lowest| lowest.min(number)));
        }
        self.unreported_bytes += if is_new { segment.bytes.len() } else { 0 };
        match traffic {
            Traffic::Lone if is_new => self.ack_timer.on_new(now),
            Traffic::Lone => self.ack_timer.on_repeat(now, Eager.data_ack_interval(path)),
            // A fast trickle needs acks to keep its congestion window open.
            Traffic::Trickle if self.unreported_bytes >= 2 * BASE_DATAGRAM => {
                self.ack_timer.send_by(now)
            }
            Traffic::Trickle => self.ack_timer.send_by(now + ACK_DELAY),
            Traffic::Backlog => self.on_backlog_packet(now, path),
        }
        if traffic == Traffic::Trickle {
            self.report_if_late(now, number);
        }
        if segment.header.is_repairable {
            let recovered = self.decoder.on_segment(number, segment.encoded);
            self.store_recovered(now, &recovered, inbox)?;
        }
        Ok(())
    }

    /// If we have reported this packet as missing, the sender is about to declare it lost.
    fn report_if_late(&mut self, now: Time, number: u64) {
        if number < self.largest_reported {
            self.send_sack_by(now);
        }
    }

    fn on_backlog_packet(&mut self, now: Time, path: &Path) {
        self.backlog_packets += 1;
        if self.backlog_packets <= 2 {
            let gap = (path.rtt.estimate() / SACKS_IN_A_ROUND).min(SACK_DELAY);
            let wait = if self.backlog_packets == 1 { SACK_DELAY } else { Duration::ZERO };
            self.ack_timer.send_by((self.last_sack_at + gap).max(now + wait));
        }
    }

    pub fn on_repair(
        &mut self,
        now: Time,
        number: u64,
        (covers, sum): (&[u8], &[u8]),
        inbox: &mut Inbox,
    ) -> Result<(), Dropped> {
        self.send_sack_by(now + ACK_DELAY);
        self.report_if_late(now, number);
        let recovered = self.decoder.on_repair(number, covers, sum);
        self.store_recovered(now, &recovered, inbox)
    }

    pub fn on_probe(&mut self, now: Time) {
        self.send_sack_by(now + SACK_DELAY);
    }

    pub fn on_ping(&mut self, now: Time, path: &Path) {
        self.ack_timer.on_repeat(now, Eager.ping_ack_interval(path));
        // A sender that is out of room pings, as it may have missed the latest limit.
        self.is_sack_wanted |= self.announced_limit > INITIAL_WINDOW;
    }

    fn store(&mut self, segment: &Segment, inbox: &mut Inbox) -> Result<bool, Dropped> {
        let lane = segment.header.lane;
        if self.recent_lanes.first() != Some(&lane) {
            self.recent_lanes.retain(|&other| other != lane);
            self.recent_lanes.insert(0, lane);
            self.recent_lanes.truncate(REPORTED_LANES);
        }
        inbox.insert(segment)
    }

    fn store_recovered(
        &mut self,
        now: Time,
        recovered: &[Vec<u8>],
        inbox: &mut Inbox,
    ) -> Result<(), Dropped> {
        for segment in recovered.iter().filter_map(|encoded| Segment::decode(encoded).ok()) {
            log::trace!("repairs have given back {:?}", segment.header);
            if inbox.has_room_for(&segment, 0) && self.store(&segment, inbox)? {
                // Its packet stays lost, so only a sack's offsets can spare the sender a repeat.
                self.send_sack_by(now);
            }
        }
        Ok(())
    }

    fn send_sack_by(&mut self, deadline: Time) {
        self.is_sack_wanted = true;
        self.ack_timer.send_by(deadline);
    }

    /// Sizes the window from what the user takes in a round trip, as Linux does for TCP. Tells the
    /// sender when much room has come free.
    pub fn update_window(&mut self, now: Time, inbox: &mut Inbox, path: &Path) {
        let (since, consumed_before) = self.measured_from;
        let elapsed = now.saturating_sub(since);
        if elapsed > path.rtt.estimate() {
            let share = path.rtt.estimate().div_duration_f64(elapsed);
            let in_a_round = ((inbox.consumed() - consumed_before) as f64 * share) as u64;
            // It falls slowly, since a round in which a loss held everything back shows nothing.
            let wanted = (in_a_round * WINDOW_ROUNDS).max(self.window - self.window / 32);
            self.window = wanted.clamp(INITIAL_WINDOW, MAX_BUFFER);
            self.measured_from = (now, inbox.consumed());
        }
        // While a loss keeps the user waiting, what piles up behind it shows the path's pace.
        self.window = self.window.max((inbox.held_back() * WINDOW_ROUNDS).min(MAX_BUFFER));
        if inbox.raise_limit(self.window) >= self.announced_limit + INITIAL_WINDOW / 8 {
            self.send_sack_by(now);
        }
    }

    /// Is there more to say than the ack at the start of any packet has room for?
    pub fn owes_sack(&self, received: &ReceivedPackets) -> bool {
        self.backlog_packets > 0 || self.is_sack_wanted || self.unreported_age(received) > 8
    }

    fn unreported_age(&self, received: &ReceivedPackets) -> u64 {
        self.unreported.map_or(0, |lowest| received.largest() - lowest)
    }

    /// Appends a sack whose bitmap has at most `room` bytes.
    pub fn write_sack(
        &mut self,
        now: Time,
        inbox: &mut Inbox,
        received: &ReceivedPackets,
        room: usize,
        buffer: &mut Vec<u8>,
    ) {
        let reach = self.unreported_age(received) * SACKS_REPEATED + SACK_OVERLAP;
        let reach = reach.min(received.largest()).min(REORDER_SPAN - 64);
        // The ack before the sack has the largest packet, and the eight before that.
        let words = (9..=reach).step_by(64).flat_map(|age| received.bitmap(age).to_le_bytes());
        let length = (reach.saturating_sub(8).div_ceil(8) as usize).min(room);
        let bitmap = Vec::from_iter(words.take(length));
        self.announced_limit = inbox.raise_limit(self.window);
        let lanes = self.recent_lanes.iter().map(|&lane| (lane, inbox.received(lane)));
        Sack { limit: self.announced_limit, received: lanes.collect(), bitmap: &bitmap }
            .write(buffer);
        self.unreported = None;
        self.last_sack_at = now;
        self.backlog_packets = 0;
        self.is_sack_wanted = false;
    }

    /// A packet of the stream has left, with our ack at its start.
    pub fn on_ack_sent(&mut self, received: &ReceivedPackets) {
        self.largest_reported = received.largest();
        if !self.owes_sack(received) {
            self.unreported = None;
            self.unreported_bytes = 0;
            self.ack_timer.due_at = None;
        }
    }
}
