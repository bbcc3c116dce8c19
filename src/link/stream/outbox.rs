//! The sender's end of the lanes: the bytes from the oldest unacknowledged one on.

use std::collections::VecDeque;
use std::ops::Range;

use super::buffer::{Buffer, SpareBlocks};
use super::ranges::Ranges;
use super::{END_MARK, INITIAL_WINDOW, MAX_BUFFER, MAX_MESSAGE, RESERVE};
use crate::link::SendError;
use crate::link::wire::stream::{LaneId, SegmentHeader, varint_size, write_varint};

/// The queue always takes this much, whatever the path.
const LEAST_CAPACITY: u64 = 4 << 20;
/// A message counts as at least this long against the capacity, since its end is kept too.
const LEAST_MESSAGE_COST: u64 = 64;
/// A lane that holds no more than this is not busy, and so may use the reserve.
const LIGHT_LOAD: u64 = RESERVE / 4;

/// The part of a lane that one segment holds.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::link) struct Piece {
    pub header: SegmentHeader,
    pub length: usize,
}

impl Piece {
    pub fn range(&self) -> Range<u64> {
        self.header.offset..self.header.offset + self.length as u64
    }
}

#[derive(Debug, Clone, Default)]
struct Lane {
    id: LaneId,
    buffer: Buffer,
    /// Everything before this offset is acknowledged.
    start: u64,
    /// The first offset that has never been sent.
    unsent: u64,
    /// The bytes before this offset count against the flow limit. A message counts in full from its
    /// first byte on, so every message that is begun can be finished.
    counted: u64,
    end: u64,
    /// Where each unacknowledged message ends, and where the first of them begins.
    message_ends: VecDeque<u64>,
    first_message_start: u64,
    acknowledged: Ranges,
    /// What has to be sent again.
    lost: Ranges,
    /// A latest-only message stays out of the lane until it can leave, so that a newer one can
    /// replace it.
    next_latest: Option<Vec<u8>>,
}

impl Lane {
    /// The message that holds the byte at `offset`.
    fn message_at(&self, offset: u64) -> Range<u64> {
        let index = self.message_ends.partition_point(|&end| end <= offset);
        let start =
            index.checked_sub(1).map_or(self.first_message_start, |it| self.message_ends[it]);
        start..self.message_ends.get(index).copied().unwrap_or(self.end)
    }

    /// How much of the connection's `credit` this lane may take, if it grows by `extra` bytes.
    fn share_of(&self, credit: u64, extra: u64) -> u64 {
        let is_busy = self.end + extra - self.start > LIGHT_LOAD;
        if is_busy { credit.saturating_sub(RESERVE) } else { credit }
    }

    /// What to send next: the oldest lost bytes, or else new ones that the receiver has room for.
    fn waiting(&self, credit: u64) -> Option<Range<u64>> {
        if let Some(lost) = self.lost.first() {
            return Some(lost);
        }
        let limit = self.counted + self.share_of(credit, 0);
        let end = if limit >= self.end { self.end } else { self.message_at(limit).start };
        (self.unsent < end).then_some(self.unsent..end)
    }

    /// Is there a latest-only message that the receiver has room for?
    fn has_credit_for_next(&self, credit: u64) -> bool {
        self.next_latest.as_ref().is_some_and(|message| {
            let size = framed_size(message);
            self.end - self.counted + size <= self.share_of(credit, size)
        })
    }

    fn can_begin_next(&self, credit: u64) -> bool {
        self.unsent == self.end && self.has_credit_for_next(credit)
    }

    fn has_any_acknowledged(&self, range: &Range<u64>) -> bool {
        self.acknowledged.gaps(range.clone()).next().as_ref() != Some(range)
    }

    fn piece(&self, range: Range<u64>) -> Piece {
        let mut header = SegmentHeader { lane: self.id, offset: range.start, ..Default::default() };
        let mut end = range.end;
        if self.id.is_latest {
            // The receiver may skip messages here, so each segment must say where its own begins.
            let message = self.message_at(range.start);
            header.position = (range.start - message.start) as u32;
            end = end.min(message.end);
        }
        Piece { header, length: (end - range.start) as usize }
    }
}

fn framed_size(message: &[u8]) -> u64 {
    (varint_size(message.len() as u64) + message.len()) as u64
}

#[derive(Debug, Clone)]
pub(in crate::link) struct Outbox {
    /// In the order of their ids.
    lanes: Vec<Lane>,
    spare: SpareBlocks,
    /// Sums over the lanes: of `start`, `counted` and `end`.
    acknowledged: u64,
    counted: u64,
    written: u64,
    /// The unacknowledged messages in the lanes.
    messages: usize,
    /// The messages in `next_latest`, and their bytes.
    held_back: (usize, usize),
    /// The highest flow limit that the receiver has announced.
    limit: u64,
    capacity: u64,
    pub is_short_of_memory: bool,
    /// A latest-only lane had to let a reliable one go first, so now it is its turn.
    is_latest_due: bool,
    has_ended: bool,
}

impl Default for Outbox {
    fn default() -> Self {
        Self {
            lanes: Vec::new(),
            spare: SpareBlocks::default(),
            acknowledged: 0,
            counted: 0,
            written: 0,
            messages: 0,
            held_back: (0, 0),
            limit: INITIAL_WINDOW,
            capacity: LEAST_CAPACITY,
            is_short_of_memory: false,
            is_latest_due: false,
            has_ended: false,
        }
    }
}

/// Taking messages from the user.
impl Outbox {
    pub(super) fn push(&mut self, channel: u8, message: &[u8]) -> Result<(), SendError> {
        let index = self.open_lane(LaneId { channel, is_latest: false }, message)?;
        let lane = &self.lanes[index];
        let cost = framed_size(message).max(LEAST_MESSAGE_COST);
        let is_light = load(lane.end - lane.start, lane.message_ends.len()) + cost <= LIGHT_LOAD;
        if self.load() >= self.capacity() && (!is_light || self.is_short_of_memory) {
            return Err(SendError::Full);
        }
        self.write(index, message.len() as u64, message);
        Ok(())
    }

    pub(super) fn push_latest(&mut self, channel: u8, message: &[u8]) -> Result<(), SendError> {
        let index = self.open_lane(LaneId { channel, is_latest: true }, message)?;
        self.take_next_latest(index);
        self.lanes[index].next_latest = Some(message.to_vec());
        self.held_back = (self.held_back.0 + 1, self.held_back.1 + message.len());
        Ok(())
    }

    /// Writes the end mark. It gives the size of all the lanes, as it may overtake any but its own.
    pub(super) fn finish(&mut self) -> Result<(), SendError> {
        if !self.has_ended {
            (0..self.lanes.len()).for_each(|index| self.begin_next_latest(index));
            let index = self.open_lane(LaneId::default(), &[])?;
            let mut total = Vec::new();
            write_varint(&mut total, self.written);
            self.write(index, END_MARK, &total);
            self.has_ended = true;
        }
        Ok(())
    }

    /// The index of the lane that `message` is to go into.
    fn open_lane(&mut self, id: LaneId, message: &[u8]) -> Result<usize, SendError> {
        if message.len() > MAX_MESSAGE {
            return Err(SendError::TooLong);
        }
        if self.has_ended {
            return Err(SendError::Closed);
        }
        Ok(self.index_of(id).unwrap_or_else(|index| {
            self.lanes.insert(index, Lane { id, ..Lane::default() });
            index
        }))
    }

    fn index_of(&self, id: LaneId) -> Result<usize, usize> {
        self.lanes.binary_search_by_key(&id, |lane| lane.id)
    }

    fn lane(&self, id: LaneId) -> Option<&Lane> {
        self.index_of(id).ok().map(|index| &self.lanes[index])
    }

    fn write(&mut self, index: usize, prefix: u64, bytes: &[u8]) {
        let lane = &mut self.lanes[index];
        let mut encoded = Vec::new();
        write_varint(&mut encoded, prefix);
        for part in [&encoded[..], bytes] {
            lane.buffer.write(lane.end, part, &mut self.spare);
            lane.end += part.len() as u64;
            self.written += part.len() as u64;
        }
        lane.message_ends.push_back(lane.end);
        self.messages += 1;
    }

    fn take_next_latest(&mut self, index: usize) -> Option<Vec<u8>> {
        let message = self.lanes[index].next_latest.take()?;
        self.held_back = (self.held_back.0 - 1, self.held_back.1 - message.len());
        Some(message)
    }

    fn begin_next_latest(&mut self, index: usize) {
        if let Some(message) = self.take_next_latest(index) {
            self.write(index, message.len() as u64, &message);
        }
    }

    fn load(&self) -> u64 {
        load(self.written - self.acknowledged, self.messages)
    }

    fn capacity(&self) -> u64 {
        if self.is_short_of_memory { RESERVE } else { self.capacity }
    }

    /// The queue must hold what is in flight for as long as a loss keeps it from being released,
    /// which may be three round trips, and the next round's data too.
    pub(super) fn follow_congestion_window(&mut self, window: f64) {
        self.capacity = (window as u64).saturating_mul(5).clamp(LEAST_CAPACITY, MAX_BUFFER);
    }

    pub fn is_half_empty(&self) -> bool {
        self.load() <= self.capacity() / 2
    }

    /// The unacknowledged messages, and their bytes.
    pub fn queued(&self) -> (usize, usize) {
        let bytes = (self.written - self.acknowledged) as usize;
        (self.messages + self.held_back.0, bytes + self.held_back.1)
    }

    /// The bytes that have never been sent.
    pub(super) fn unsent_bytes(&self) -> usize {
        self.lanes.iter().map(|lane| (lane.end - lane.unsent) as usize).sum()
    }

    pub(super) fn shrink(&mut self) {
        self.spare = SpareBlocks::default();
        for lane in self.lanes.iter_mut().filter(|lane| lane.start == lane.end) {
            lane.buffer = Buffer::empty_at(lane.end);
            lane.message_ends = VecDeque::new();
        }
    }
}

fn load(bytes: u64, messages: usize) -> u64 {
    bytes.max(messages as u64 * LEAST_MESSAGE_COST)
}

/// Giving pieces to the sender.
impl Outbox {
    fn credit(&self) -> u64 {
        self.limit.saturating_sub(self.counted)
    }

    /// Are there bytes in the lanes that could leave?
    pub(super) fn has_waiting(&self) -> bool {
        self.lanes.iter().any(|lane| lane.waiting(self.credit()).is_some())
    }

    /// Is there a latest-only message that could enter its lane?
    pub(super) fn has_next_latest(&self) -> bool {
        self.held_back.0 > 0 && self.lanes.iter().any(|lane| lane.can_begin_next(self.credit()))
    }

    /// The run of bytes that should leave next. The lowest channel goes first. Reliable and
    /// latest-only lanes take turns, so that neither kind can starve the other.
    pub(super) fn next_piece(&mut self) -> Option<Piece> {
        let credit = self.credit();
        let has_data = |lane: &Lane| lane.waiting(credit).is_some() || lane.can_begin_next(credit);
        let reliable = self.lanes.iter().position(|lane| !lane.id.is_latest && has_data(lane));
        let latest = self.lanes.iter().position(|lane| lane.id.is_latest && has_data(lane));
        let index = if self.is_latest_due { latest.or(reliable) } else { reliable.or(latest) }?;
        self.is_latest_due = latest.is_some() && latest != Some(index);
        if latest == Some(index) {
            self.skip_lost_stale_messages(index);
            let lane = &self.lanes[index];
            if lane.lost.first().is_none() && lane.can_begin_next(credit) {
                self.begin_next_latest(index);
            }
        }
        let lane = &self.lanes[index];
        match lane.waiting(self.credit()) {
            Some(range) => Some(lane.piece(range)),
            // All that this lane had to send was stale.
            None => self.next_piece(),
        }
    }

    fn skip_lost_stale_messages(&mut self, index: usize) {
        while let Some(lost) = self.lanes[index].lost.first()
            && self.skip_if_stale(index, lost.start)
        {}
    }

    /// Gives up the latest-only message at `offset`, if a newer one can leave and the peer has
    /// nothing of this one. To finish a message that has partly arrived is quicker than to begin
    /// again. Returns true if it was given up.
    fn skip_if_stale(&mut self, index: usize, offset: u64) -> bool {
        let credit = self.credit();
        let lane = &self.lanes[index];
        let message = lane.message_at(offset);
        if lane.has_any_acknowledged(&message) {
            return false;
        }
        if message.end >= lane.counted {
            if message.end < lane.end || !lane.has_credit_for_next(credit) {
                return false;
            }
            self.begin_next_latest(index);
            self.count_up_to(index, self.lanes[index].end);
        }
        let lane = &mut self.lanes[index];
        lane.unsent = lane.unsent.max(message.end);
        self.release(index, message);
        true
    }

    /// What to send when the acks have stopped: the oldest unacknowledged bytes or, in a latest-only
    /// lane, the newest message.
    pub(super) fn piece_after_timeout(&mut self) -> Option<Piece> {
        let index = self.lanes.iter().position(|lane| lane.start < lane.unsent)?;
        while let Lane { id: LaneId { is_latest: true, .. }, start, unsent, .. } = self.lanes[index]
            && start < unsent
            && self.skip_if_stale(index, start)
        {}
        let lane = &self.lanes[index];
        let range = lane.acknowledged.gaps(lane.start..lane.counted).next()?;
        Some(lane.piece(range))
    }

    /// The start of a piece that repeats up to `count` messages before `piece`, in `room` more bytes.
    pub(super) fn reach_back(&self, piece: &Piece, count: usize, room: usize) -> u64 {
        let offset = piece.header.offset;
        let Some(lane) = self.lane(piece.header.lane).filter(|lane| !lane.id.is_latest) else {
            return offset;
        };
        let earlier_ends = lane.message_ends.partition_point(|&end| end < offset);
        let starts = lane.message_ends.range(..earlier_ends).rev().chain([&lane.start]).take(count);
        *starts.take_while(|&&start| offset - start <= room as u64).last().unwrap_or(&offset)
    }

    /// Appends the segment for `piece`, which must be [held](Self::holds).
    pub(super) fn write_segment(&self, piece: &Piece, bytes: &mut Vec<u8>) {
        piece.header.write(bytes);
        if let Some(lane) = self.lane(piece.header.lane) {
            lane.buffer.append_to(bytes, piece.range());
        }
    }

    /// Are all the bytes of `piece` still here, and some of them unacknowledged?
    pub(super) fn holds(&self, piece: &Piece) -> bool {
        self.lane(piece.header.lane).is_some_and(|lane| {
            piece.header.offset >= lane.start
                && lane.acknowledged.gaps(piece.range()).next().is_some()
        })
    }

    /// Returns true if `piece` has been sent before.
    pub(super) fn on_sent(&mut self, piece: &Piece) -> bool {
        let Ok(index) = self.index_of(piece.header.lane) else { return false };
        let range = piece.range();
        if range.end > self.lanes[index].counted {
            self.count_up_to(index, self.lanes[index].message_at(range.end - 1).end);
        }
        let lane = &mut self.lanes[index];
        let is_repeat = range.start < lane.unsent;
        lane.unsent = lane.unsent.max(range.end);
        lane.lost.remove(range);
        is_repeat
    }

    fn count_up_to(&mut self, index: usize, offset: u64) {
        self.counted += offset - self.lanes[index].counted;
        self.lanes[index].counted = offset;
    }

    /// How many bytes have ever entered the lanes, and how many have left them.
    pub(super) fn totals(&self) -> Range<u64> {
        self.acknowledged..self.written
    }
}

/// Learning what became of the pieces.
impl Outbox {
    /// Has anything been sent that is not acknowledged?
    pub fn is_waiting_for_ack(&self) -> bool {
        self.lanes.iter().any(|lane| lane.start < lane.unsent)
    }

    pub(super) fn raise_limit(&mut self, limit: u64) {
        self.limit = self.limit.max(limit);
    }

    pub(super) fn on_lost(&mut self, piece: &Piece) {
        if let Ok(index) = self.index_of(piece.header.lane) {
            let lane = &mut self.lanes[index];
            for gap in lane.acknowledged.gaps(piece.range()) {
                lane.lost.insert(gap);
            }
        }
    }

    /// Returns true if this is news. An ack for bytes that were never sent is ignored.
    pub(super) fn on_acknowledged(&mut self, id: LaneId, range: Range<u64>) -> bool {
        let Ok(index) = self.index_of(id) else { return false };
        if range.end > self.lanes[index].unsent || !self.release(index, range.clone()) {
            return false;
        }
        let lane = &self.lanes[index];
        if id.is_latest && range.end > lane.start {
            // Once the peer has a whole message, it has no use for an older one.
            let message = lane.message_at(range.end - 1);
            if lane.acknowledged.gaps(message.clone()).next().is_none() {
                self.release(index, 0..message.end);
            }
        }
        true
    }

    /// The bytes in `range` need never be sent again. Returns true if that is news.
    fn release(&mut self, index: usize, range: Range<u64>) -> bool {
        let lane = &mut self.lanes[index];
        if !lane.acknowledged.insert(range.clone()) {
            return false;
        }
        lane.lost.remove(range);
        let start = lane.acknowledged.unbroken();
        self.acknowledged += start - lane.start;
        lane.start = start;
        lane.buffer.release(start, &mut self.spare);
        let whole = lane.message_ends.partition_point(|&end| end <= start);
        if let Some(last_end) = lane.message_ends.drain(..whole).next_back() {
            lane.first_message_start = last_end;
        }
        self.messages -= whole;
        true
    }
}
