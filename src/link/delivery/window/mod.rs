//! The window: the extension that keeps many packets in flight.
//!
//! Messages are written one after another into a stream of bytes, each behind its length. A packet
//! carries any piece of the stream, so messages are split and joined for free. Acknowledgements
//! name packets, and the sender remembers which piece each packet held.
//!
//! | sending | | receiving | |
//! |---|---|---|---|
//! | `sender` | picks the next piece | `receiver` | says what has arrived |
//! | `outbox` | the bytes not yet acknowledged | `inbox` | puts the pieces together |
//! | `flight` | the packets not yet acknowledged | `arrivals` | the packet numbers seen |
//! | `congestion` | how much may be in flight | | |
//! | `pacer` | when it may leave | | |
//! | `path_size` | how large it may be | | |

mod arrivals;
mod congestion;
mod flight;
pub(in crate::link) mod framing;
mod inbox;
mod jitter;
mod outbox;
mod pacer;
mod path_size;
mod random_loss;
mod ranges;
mod receiver;
mod sender;

use receiver::Receiver;
pub(super) use receiver::held;
use sender::Sender;

pub(super) const MAX_MESSAGE: usize = 1 << 20;
/// The most bytes of the stream that a sender queues, and that a receiver holds. Even the latest
/// packet that is admitted is then less than 8 MiB out, so 24 bits can tell a segment's offset.
const BUFFER: usize = 4 << 20;
pub(super) const MAX_PACKETS_IN_FLIGHT: usize = 8192;

#[derive(Debug, Clone)]
pub(in crate::link) struct Window {
    pub sender: Sender,
    pub receiver: Receiver,
}

impl Window {
    pub fn new() -> Self {
        Self { sender: Sender::new(), receiver: Receiver::default() }
    }
}

/// The offset that has the low `width` bits of `cut`, and is closest to `near`.
fn full_offset(cut: u32, width: u32, near: u64) -> Option<u64> {
    let spare = u32::BITS - width;
    near.checked_add_signed((((cut.wrapping_sub(near as u32) << spare) as i32) >> spare).into())
}

#[cfg(test)]
mod tests {
    use super::full_offset;

    #[test]
    fn offsets_are_restored_across_a_wrap_and_never_below_zero() {
        assert_eq!(full_offset(5, 32, (1 << 32) - 5), Some((1 << 32) + 5));
        assert_eq!(full_offset(0xff_ffff, 24, 1 << 32), Some((1 << 32) - 1));
        assert_eq!(full_offset(u32::MAX, 32, 7), None);
    }
}
