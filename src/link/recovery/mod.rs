//! Policy: when to send, how often and how much. None of it binds the peer. `docs/sending.md`
//! explains it.
//!
//! | file | decides |
//! |---|---|
//! | `policy` | The interface through which the core asks, and its simplest form: one timer |
//! | `eager` | The default policy: early copies, and quick repeats |
//! | `path` | Joins the measurements below to the congestion controller |
//! | `sent` | Which packets are in flight, and which are lost |
//! | `rtt`, `jitter`, `rounds` | The round trip, and the queue that each round trip shows |
//! | `losses` | How much is lost, and whether congestion is the cause |
//! | `congestion` | The congestion window |
//! | `pacer`, `repairs`, `datagram_size` | For the stream: when a packet leaves, how many repairs follow, and how large it is |

mod congestion;
mod datagram_size;
mod eager;
mod jitter;
mod losses;
mod pacer;
mod path;
mod policy;
mod repairs;
mod rounds;
mod rtt;
mod sent;

pub(super) use datagram_size::DatagramSize;
pub(super) use eager::{ACK_DELAY, Eager, PACKET_OVERHEAD};
pub(super) use pacer::Pacer;
pub(super) use path::Path;
pub(super) use policy::{AckTimer, Policy, RetransmissionTimer, Schedule, Textbook, with_backoff};
pub(super) use repairs::{RepairSchedule, repairs_wanted};
pub(super) use sent::{Load, Payload, SentPacket};
