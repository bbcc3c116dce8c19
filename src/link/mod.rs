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
//! [`Socket`] does this driving for you, on a blocking UDP socket.
//!
//! # How it sends
//!
//! The link picks its manner from what is queued, so there is nothing to tune.
//!
//! | what is queued | how it is sent |
//! |---|---|
//! | a lone message | At once, with a few copies, so that a loss costs no round trip |
//! | a steady trickle | Each packet repeats the last few messages, and carries the ack |
//! | a backlog | In a paced window with selective acks and congestion control, and no copies |

mod blocking;
mod delivery;
mod endpoint;
mod handshake;
mod queues;
mod receive;
#[doc(hidden)]
pub mod wire;

use std::net::SocketAddr;
use std::time::Duration;

pub use blocking::Socket;
pub use endpoint::Link;
pub use handshake::secret::Secret;
pub use wire::Reason;

/// The longest message that every peer takes, in bytes. [`Link::max_message`] may allow more.
pub const MAX_MESSAGE: usize = 1024;

/// The usual time to allow [`Link::close`].
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Whom a link talks to, and on what terms.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// Every address that the peer's name resolves to. With none, the first caller is the peer.
    pub peer: Vec<SocketAddr>,
    /// How much silence ends the link. Five minutes, unless changed; `None` is never.
    pub timeout: Option<Duration>,
    /// Keeps strangers out and encrypts the messages.
    pub secret: Option<Secret>,
    /// Offers the peer the window, which carries streams, backlogs and messages of up to 1 MiB.
    /// On, unless changed.
    ///
    /// Turn it off for a link that carries only moves. Its peer then cannot make it hold
    /// megabytes, and it packs messages into datagrams that fit a 576-byte path.
    pub bulk: bool,
}

impl Config {
    /// For a link that calls its peer. Both sides may call, in either order.
    pub fn calling(peer: impl IntoIterator<Item = SocketAddr>) -> Self {
        let timeout = Some(Duration::from_secs(300));
        Self { peer: peer.into_iter().collect(), timeout, secret: None, bulk: true }
    }

    /// For a link that waits to be called.
    pub fn listening() -> Self {
        Self::calling([])
    }
}

/// A datagram to put on the socket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transmit {
    /// Its destination. An IPv4 address is never in the IPv4-mapped form.
    pub to: SocketAddr,
    /// At most 1,200 bytes.
    pub bytes: Vec<u8>,
}

/// Something that happened to a link.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A handshake is complete. If this comes again, the peer was restarted: the old connection
    /// is gone, and with it any message that was not acknowledged.
    Connected {
        /// The peer's address.
        peer: SocketAddr,
        /// True on exactly one side: that with the higher IP, then the higher port.
        first: bool,
    },
    /// The peer's next message.
    Message(Vec<u8>),
    /// The peer has every message sent so far.
    Acknowledged,
    /// The queue has room again for a message of any length. It follows [`SendError::Full`].
    Writable,
    /// The peer has not answered for a few seconds.
    Silent(Silence),
    /// The peer answers again.
    Restored,
    /// The peer has proved that it is at a new address.
    PeerMoved(SocketAddr),
    /// A call from an address other than the one named was ignored.
    Stranger(SocketAddr),
    /// A call was refused. The link carries on.
    TurnedAway {
        /// Where the call came from.
        caller: SocketAddr,
        /// What was wrong with it.
        reason: Reason,
    },
    /// The link is closing without the peer's agreement, as the peer or the network is gone.
    /// [`Event::Ended`] comes next. A close that went well has no such event.
    CloseUnanswered {
        /// How many of the last messages were not acknowledged. They may not have arrived.
        unacknowledged: usize,
    },
    /// The last event.
    Ended(Ending),
}

/// What can be known about a silence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Silence {
    /// The peer is gone, or the way from it is blocked.
    NothingArrives,
    /// Its packets arrive but acknowledge nothing new, so the way to it is blocked.
    PeerCannotHearUs,
}

/// How a link ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// One side closed it.
    Closed,
    /// Nobody answered within [`Config::timeout`].
    TimedOut,
    /// The peer turned our call away.
    Refused(Reason),
    /// The peer's address is our own.
    CalledItself,
}

/// Why a message was not queued.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Wait for [`Event::Connected`].
    #[error("the link is not connected yet")]
    NotConnected,
    /// The link is closing or has ended.
    #[error("the link is closed")]
    Closed,
    /// The message is longer than [`Link::max_message`].
    #[error(
        "a message may have at most {MAX_MESSAGE} bytes, or 1 MiB if both sides have the window"
    )]
    TooLong,
    /// Wait for [`Event::Writable`].
    #[error("too many messages are waiting to be acknowledged")]
    Full,
}

/// A link's counters and measurements.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Datagrams sent.
    pub sent: u64,
    /// Datagrams received, good or bad.
    pub received: u64,
    /// Datagrams sent that repeated an earlier one, early copies included.
    pub resent: u64,
    /// Datagrams received and thrown away.
    pub dropped: u64,
    /// Bytes sent, without IP and UDP headers.
    pub bytes_sent: u64,
    /// The smoothed round trip, once measured.
    pub round_trip: Option<Duration>,
    /// The share of the peer's recent datagrams that did not arrive, from 0 to 1.
    pub loss: f64,
    /// The peer has acknowledged all that was sent.
    pub confirmed: bool,
    /// Messages in the queue: given to [`Link::send`], and not yet acknowledged.
    pub queued: usize,
    /// About how many bytes those messages take.
    pub queued_bytes: usize,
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
    #[error("it is not from the peer that was named")]
    Stranger,
    #[error("it was made with another secret")]
    WrongSecret,
    #[error("it answers a key exchange that was used for another")]
    ExchangeSpent,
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
