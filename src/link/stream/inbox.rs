//! The receiver's end of the lanes: pieces go in, in any order, and whole messages come out.

use std::ops::Range;

use super::buffer::{Buffer, SpareBlocks};
use super::ranges::Ranges;
use super::{END_MARK, INITIAL_WINDOW, MAX_BUFFER, MAX_IN_FLIGHT, MAX_MESSAGE, RESERVE};
use crate::link::wire::Malformed;
use crate::link::wire::reader::Reader;
use crate::link::wire::stream::{LONGEST_VARINT, LaneId, Segment, read_varint};
use crate::link::{Dropped, Event};

/// While memory is short, so many lanes may each hold a part of a message.
const LANES_WHEN_SHORT: usize = 8;

#[derive(Debug, Clone, Default)]
struct Lane {
    id: LaneId,
    buffer: Buffer,
    arrived: Ranges,
    /// The messages from `read` to `complete` are whole, and wait for the user.
    read: u64,
    complete: u64,
    /// The end of the furthest segment.
    highest: u64,
    /// No message can be whole until the lane has arrived up to here.
    needed: u64,
}

impl Lane {
    /// The varint at `offset` and the offset after it, if all of it has arrived.
    fn varint_at(&self, offset: u64) -> Result<Option<(u64, u64)>, Dropped> {
        let end = self.arrived.end_of_run(offset).min(offset + LONGEST_VARINT as u64);
        let mut bytes = [0; LONGEST_VARINT];
        let mut length = 0;
        for slice in self.buffer.slices(offset..end) {
            bytes[length..length + slice.len()].copy_from_slice(slice);
            length += slice.len();
        }
        let mut reader = Reader::new(&bytes[..length]);
        match read_varint(&mut reader) {
            Ok(value) => Ok(Some((value, end - reader.rest().len() as u64))),
            Err(Malformed::Truncated) => Ok(None),
            Err(_) => Err(Dropped::Garbled),
        }
    }

    /// What the length at `offset` announces, if that length has arrived.
    fn item_at(&self, offset: u64) -> Result<Option<Item>, Dropped> {
        match self.varint_at(offset)? {
            None => Ok(None),
            Some((END_MARK, next)) if self.id == LaneId::default() => {
                Ok(self.varint_at(next)?.map(|(total, end)| Item::End { total, end }))
            }
            Some((length, next)) if length <= MAX_MESSAGE as u64 => {
                Ok(Some(Item::Message(next..next + length)))
            }
            Some(_) => Err(Dropped::Garbled),
        }
    }
}

enum Item {
    Message(Range<u64>),
    /// The end mark, with the size of all the lanes before it.
    End {
        total: u64,
        end: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Progress {
    Open,
    /// The end mark has arrived. The lanes will be complete at this total.
    EndsAt(u64),
    /// The user has been told of the end.
    Finished,
}

#[derive(Debug, Clone)]
pub(in crate::link) struct Inbox {
    /// In the order of their ids.
    lanes: Vec<Lane>,
    spare: SpareBlocks,
    /// Sums over the lanes: of the fields with these names, and of the runs that have arrived.
    read: u64,
    complete: u64,
    highest: u64,
    runs: usize,
    /// The flow limit, which `highest` may not pass. It never falls.
    limit: u64,
    pub is_short_of_memory: bool,
    /// A latest-only message had to let a reliable one go first, so now it is its turn.
    is_latest_due: bool,
    progress: Progress,
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            lanes: Vec::new(),
            spare: SpareBlocks::default(),
            read: 0,
            complete: 0,
            highest: 0,
            runs: 0,
            limit: INITIAL_WINDOW,
            is_short_of_memory: false,
            is_latest_due: false,
            progress: Progress::Open,
        }
    }
}

/// Taking segments from the peer.
impl Inbox {
    fn index_of(&self, id: LaneId) -> Result<usize, usize> {
        self.lanes.binary_search_by_key(&id, |lane| lane.id)
    }

    /// An ack promises that a segment is kept, so this is asked before its packet is recorded.
    /// `unread_elsewhere` is what earlier connections of the link still hold.
    pub(super) fn has_room_for(&self, segment: &Segment, unread_elsewhere: usize) -> bool {
        let start = segment.header.offset;
        let end = start + segment.bytes.len() as u64;
        let unused = Lane::default();
        let lane = self.index_of(segment.header.lane).map_or(&unused, |index| &self.lanes[index]);
        if self.runs >= MAX_IN_FLIGHT && start > lane.arrived.unbroken() {
            return false;
        }
        if end <= lane.highest {
            return true;
        }
        let highest = self.highest + (end - lane.highest);
        let fits =
            highest <= self.limit && highest - self.read + unread_elsewhere as u64 <= MAX_BUFFER;
        if !fits || !self.is_short_of_memory {
            return fits;
        }
        // Only the user can free memory, and only whole messages. So while there is little to read,
        // each lane may finish one. The sender chooses which, and might never return to another.
        let is_under_way = |lane: &Lane| lane.highest > lane.complete;
        let lanes_under_way = self.lanes.iter().filter(|lane| is_under_way(lane)).count();
        self.complete - self.read <= RESERVE
            && end - lane.complete <= MAX_MESSAGE as u64 + RESERVE
            && (is_under_way(lane) || lanes_under_way < LANES_WHEN_SHORT)
    }

    /// The bytes that the user cannot read yet, because something before them is missing.
    pub(super) fn held_back(&self) -> u64 {
        self.highest - self.complete
    }

    /// Stores a segment that there is room for. Returns true if any of it is new.
    pub(super) fn insert(&mut self, segment: &Segment) -> Result<bool, Dropped> {
        let id = segment.header.lane;
        let index = self.index_of(id).unwrap_or_else(|index| {
            self.lanes.insert(index, Lane { id, ..Lane::default() });
            index
        });
        let lane = &mut self.lanes[index];
        let offset = segment.header.offset;
        let end = offset + segment.bytes.len() as u64;
        // Bytes that have arrived are never written again, so a parsed length cannot change.
        for gap in lane.arrived.gaps(offset..end) {
            let bytes = &segment.bytes[(gap.start - offset) as usize..(gap.end - offset) as usize];
            lane.buffer.write(gap.start, bytes, &mut self.spare);
        }
        let runs_before = lane.arrived.count();
        if !lane.arrived.insert(offset..end) {
            return Ok(false);
        }
        self.highest += end.saturating_sub(lane.highest);
        lane.highest = lane.highest.max(end);
        let parsed = if id.is_latest {
            self.find_latest_message(index, offset - u64::from(segment.header.position))
        } else {
            self.find_messages(index)
        };
        self.runs = self.runs + self.lanes[index].arrived.count() - runs_before;
        match self.progress {
            Progress::EndsAt(total) if self.complete > total => Err(Dropped::Garbled),
            Progress::Finished => Err(Dropped::Garbled),
            _ => parsed.map(|()| true),
        }
    }

    /// Moves a reliable lane's `complete` past the messages that are now whole.
    fn find_messages(&mut self, index: usize) -> Result<(), Dropped> {
        let lane = &mut self.lanes[index];
        let unbroken = lane.arrived.unbroken();
        while unbroken >= lane.needed {
            match lane.item_at(lane.complete)? {
                None => break,
                Some(Item::Message(message)) if message.end > unbroken => lane.needed = message.end,
                Some(Item::Message(message)) => {
                    self.complete += message.end - lane.complete;
                    lane.complete = message.end;
                }
                Some(Item::End { end, .. }) if lane.highest > end => return Err(Dropped::Garbled),
                Some(Item::End { total, .. }) => {
                    if self.progress == Progress::Open {
                        self.progress = Progress::EndsAt(total);
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    /// If the latest-only message at `start` is now whole, it replaces all those before it.
    fn find_latest_message(&mut self, index: usize, start: u64) -> Result<(), Dropped> {
        let lane = &mut self.lanes[index];
        if start < lane.complete {
            return Err(Dropped::Garbled);
        }
        if let Some(Item::Message(message)) = lane.item_at(start)?
            && lane.arrived.end_of_run(start) >= message.end
        {
            self.read += start - lane.read;
            self.complete += message.end - lane.complete;
            lane.read = start;
            lane.complete = message.end;
            lane.arrived.insert(0..message.end);
            lane.buffer.release(start, &mut self.spare);
        }
        Ok(())
    }

    /// The peer need not send anything before this offset again.
    pub(super) fn received(&self, id: LaneId) -> u64 {
        self.index_of(id).map_or(0, |index| self.lanes[index].arrived.unbroken())
    }

    /// Offers the peer room for `window` bytes past what the user has read. Returns the flow limit.
    pub(super) fn raise_limit(&mut self, window: u64) -> u64 {
        self.limit = self.limit.max(self.read + window);
        self.limit
    }
}

/// Giving messages to the user.
impl Inbox {
    /// The bytes that the user has taken, or that newer messages have replaced.
    pub(super) fn consumed(&self) -> u64 {
        self.read
    }

    pub fn buffered(&self) -> usize {
        (self.highest - self.read) as usize
    }

    pub fn has_message(&self) -> bool {
        self.complete > self.read
    }

    pub fn has_event(&self) -> bool {
        self.has_message() || self.progress == Progress::EndsAt(self.complete)
    }

    /// The next message, or after the last one the end. The lowest channel goes first. Reliable and
    /// latest-only messages take turns, so that a slow reader gets both.
    pub fn pop_event(&mut self) -> Option<Event> {
        if !self.has_message() {
            return self.has_event().then(|| {
                self.progress = Progress::Finished;
                Event::Finished
            });
        }
        let has_message = |lane: &Lane| lane.read < lane.complete;
        let reliable = self.lanes.iter().position(|lane| !lane.id.is_latest && has_message(lane));
        let latest = self.lanes.iter().position(|lane| lane.id.is_latest && has_message(lane));
        let index = if self.is_latest_due { latest.or(reliable) } else { reliable.or(latest) }?;
        self.is_latest_due = latest.is_some() && latest != Some(index);

        let lane = &mut self.lanes[index];
        let Ok(Some(Item::Message(range))) = lane.item_at(lane.read) else { return None };
        let mut message = Vec::with_capacity((range.end - range.start) as usize);
        lane.buffer.append_to(&mut message, range.clone());
        self.read += range.end - lane.read;
        lane.read = range.end;
        lane.buffer.release(range.end, &mut self.spare);
        Some(match lane.id.channel {
            0 => Event::Message(message),
            channel => Event::ChannelMessage { channel, message },
        })
    }

    pub(super) fn shrink(&mut self) {
        self.spare = SpareBlocks::default();
        for lane in self.lanes.iter_mut().filter(|lane| lane.read == lane.highest) {
            lane.buffer = Buffer::empty_at(lane.read);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::link::wire::stream::{SegmentHeader, write_varint};

    /// Offers the first `length` bytes of a lane that holds a message of 200 kB. Returns true if
    /// there was room.
    fn offer(inbox: &mut Inbox, channel: u8, length: usize) -> bool {
        let mut encoded = Vec::new();
        let lane = LaneId { channel, is_latest: false };
        SegmentHeader { lane, ..SegmentHeader::default() }.write(&mut encoded);
        write_varint(&mut encoded, 200_000);
        encoded.resize(encoded.len() + length, 0);
        let segment = Segment::decode(&encoded).unwrap();
        inbox.has_room_for(&segment, 0) && inbox.insert(&segment).unwrap()
    }

    #[test]
    fn short_of_memory_half_a_message_blocks_no_channel_but_an_unread_one_does() {
        let mut inbox = Inbox { is_short_of_memory: true, ..Inbox::default() };
        assert!(offer(&mut inbox, 1, 100_000));
        assert!(offer(&mut inbox, 0, 200_000));
        assert!(!offer(&mut inbox, 1, 200_000));
        assert!(inbox.pop_event().is_some());
        assert!(offer(&mut inbox, 1, 200_000));
    }
}
