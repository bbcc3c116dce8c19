//! "The stream" in PROTOCOL.md: the extension that keeps many packets in flight. A game never
//! enters it.
//!
//! Messages are written one after another into a **lane**, each behind its length. A **segment**
//! carries any piece of a lane, so messages are split and joined for free. Acks name packets, and
//! the sender remembers which piece each packet held.
//!
//! | sending | | receiving | |
//! |---|---|---|---|
//! | `outbox` | the bytes not yet acknowledged | `inbox` | puts the pieces together |
//! | `sender` | picks the next packet, and reads the acks | `receiver` | says what has arrived |
//! | `repair` | sums some segments | `repair` | works out the lost ones |
//!
//! `packets` joins these to a connection, and `api` to the link's user.

mod api;
mod buffer;
mod inbox;
mod outbox;
mod packets;
mod ranges;
mod receiver;
mod repair;
mod sender;

use std::time::Duration;

pub(super) use inbox::Inbox;
use outbox::Outbox;
pub(super) use outbox::Piece;
use receiver::Receiver;
use sender::Sender;

use super::recovery::Path;
use crate::Time;
use crate::util::limits::Bucket;

const MAX_MESSAGE: usize = 1 << 20;
/// In place of a message's length, this says that the sender has finished.
const END_MARK: u64 = MAX_MESSAGE as u64 + 1;
/// The flow limit that both sides start with. The receiver never offers less room than this.
const INITIAL_WINDOW: u64 = 6 << 20;
/// The most that a sender queues, and that a receiver holds. It fills 500 Mbit/s at 100 ms, even
/// while a lost packet holds the oldest bytes back for three round trips.
const MAX_BUFFER: u64 = 32 << 20;
/// What a channel that is busy leaves free for the others, of the queue and of the flow limit. It
/// is also all that a link takes beyond its present message when its table is short of memory.
const RESERVE: u64 = 64 << 10;
/// A little more than fills the largest buffer.
pub(super) const MAX_IN_FLIGHT: usize = 1 << 15;
/// A packet that this many others have overtaken is dropped.
pub(super) const REORDER_SPAN: u64 = 1 << 13;
/// Unused memory is given back this often.
const SHRINK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Default)]
pub(super) struct Stream {
    pub outbox: Outbox,
    pub inbox: Inbox,
    sender: Sender,
    receiver: Receiver,
    /// The largest packet number and the bitmap in the latest ack that arrived.
    last_ack: Option<(u64, u8)>,
    shrinking: Bucket,
}

impl Stream {
    pub fn on_ping(&mut self, now: Time, path: &Path) {
        self.receiver.on_ping(now, path);
    }

    pub fn on_moved(&mut self) {
        self.sender.datagram_size.on_moved();
    }

    /// Does what depends on the time alone.
    fn advance(&mut self, now: Time, path: &mut Path) {
        self.sender.detect_losses(now, &mut self.outbox, path);
        self.receiver.update_window(now, &mut self.inbox, path);
        if self.shrinking.take_one(now, SHRINK_INTERVAL) {
            self.outbox.shrink();
            self.inbox.shrink();
            path.sent.shrink();
        }
    }
}
