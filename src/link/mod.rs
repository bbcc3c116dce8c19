//! Reliable messages between two equals over UDP, as a state machine with no socket and no clock.
//!
//! # Driving a link
//!
//! 1. Give it each datagram with [`Link::handle_datagram`], and call [`Link::handle_timeout`] when
//!    the time from [`Link::poll_timeout`] has come.
//! 2. After any input, drain [`Link::poll_event`] and then [`Link::poll_transmit`].
//! 3. Stop at [`Event::Ended`].
//!
//! Two links, joined by nothing but a loop:
//!
//! ```
//! use t3::Time;
//! use t3::link::{Config, Event, Link};
//!
//! let (here, there) = ("127.0.0.1:1".parse()?, "127.0.0.1:2".parse()?);
//! let now = Time::ZERO;
//! let mut caller = Link::new(now, Config::calling([there]), rand::random());
//! let mut listener = Link::new(now, Config::listening(), rand::random());
//!
//! let mut received = Vec::new();
//! while received.is_empty() {
//!     while let Some(event) = caller.poll_event() {
//!         if let Event::Connected { .. } = event {
//!             caller.send(now, b"hello")?;
//!         }
//!     }
//!     while let Some(transmit) = caller.poll_transmit(now) {
//!         listener.handle_datagram(now, here, &transmit.bytes);
//!     }
//!     while let Some(event) = listener.poll_event() {
//!         if let Event::Message(message) = event {
//!             received = message;
//!         }
//!     }
//!     while let Some(transmit) = listener.poll_transmit(now) {
//!         caller.handle_datagram(now, there, &transmit.bytes);
//!     }
//! }
//! assert_eq!(received, b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Socket`] does this driving for you, with calls that block. For many peers on one port, use a
//! [`Table`] in your own loop, or a [`Listener`].
//!
//! # How it sends
//!
//! The link picks its way of sending from what is queued, so there is nothing to tune.
//!
//! | what is queued | how it is sent |
//! |---|---|
//! | a lone message | At once, with a few copies, so that a loss costs no round trip |
//! | a steady trickle | With repeats, copies or repairs, as the loss calls for and the path has room |
//! | a backlog | Paced, with selective acks and congestion control |

// The core, in the order for reading it.
#[allow(clippy::module_inception)]
mod link;

mod handshake;

mod call;
mod nonces;

mod connection;

mod core;

mod close;

// What the core stands on, and what lies beside it.
mod extensions;
mod inspect;
#[doc(hidden)]
pub mod layer;
mod liveness;
#[doc(hidden)]
pub mod observe;
mod output;
mod received;
mod recovery;
#[doc(hidden)]
pub mod socket;
mod stream;
pub(crate) mod table;
mod types;
#[doc(hidden)]
pub mod wire;

use std::net::SocketAddr;

pub use extensions::secret::Secret;
pub use link::Link;
#[doc(inline)]
pub use socket::{Control, Listener, ReadHalf, Socket, SocketError, WriteHalf};
pub use table::{PeerId, Table};
pub use types::*;
pub use wire::Reason;

/// What a datagram turned out to be, for the layers that share a socket with the link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Receipt {
    /// A new packet from the peer.
    Packet,
    Handshake,
    /// A refusal, or a proof of another secret, that echoes a nonce of ours and comes from the IP
    /// which was told that nonce. It need not end the link.
    Refused(Reason),
    Dropped,
}

/// Why a datagram had no effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
enum Dropped {
    #[error(transparent)]
    Malformed(#[from] wire::Malformed),
    #[error("it belongs to no current handshake or connection")]
    Stale,
    #[error("its packet number was seen before")]
    Replayed,
    #[error("it does not fit the handshake or fails authentication")]
    Forged,
    #[error("it is our own, sent back")]
    Echo,
    #[error("it is not from the peer that was named")]
    Stranger,
    #[error("it was made with another secret")]
    WrongSecret,
    #[error("it answers a key exchange that was used for another")]
    ExchangeSpent,
    #[error("its data is not a stream of messages")]
    Garbled,
    #[error("there is no room for its data")]
    NoRoom,
    #[error("too many key exchanges have failed lately")]
    TooManyGuesses,
    #[error("the present peer may still be there")]
    TakeoverUndecided,
    #[error("refused ({0:?})")]
    TurnedAway(Reason),
}

/// Folds `::ffff:a.b.c.d` to `a.b.c.d`, which a dual-stack socket reports for IPv4.
pub(crate) fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip if ip.is_ipv4() => SocketAddr::new(ip, address.port()),
        _ => address,
    }
}
