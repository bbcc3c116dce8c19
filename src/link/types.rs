//! What goes into a link, and what comes out of it.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

#[cfg(doc)]
use super::Link;
use super::{Reason, Secret};

/// The longest message that every peer takes, in bytes. [`Link::max_message`] may allow more.
pub const MAX_MESSAGE: usize = 1024;

/// The usual time to allow [`Link::close`].
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Whom a link talks to, and on what terms.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// Every address that the peer's name resolves to. With none, the first caller is the peer.
    /// If the peer goes silent at one of them, the link looks for it at the others.
    pub peer: Vec<SocketAddr>,
    /// The addresses of our own socket, if they are known. A call that comes back from one of
    /// them ends with [`Ending::CalledItself`]. `0.0.0.0` or `[::]` stands for loopback here.
    pub own: Vec<SocketAddr>,
    /// How much silence ends the link. Five minutes, unless changed; `None` is never.
    pub timeout: Option<Duration>,
    /// Keeps strangers out and encrypts the messages. Without one they are plain text.
    pub secret: Option<Secret>,
    /// Offers the peer the stream, which carries channels, backlogs and messages of up to 1 MiB.
    /// On, unless changed.
    ///
    /// Turn it off for a link that carries only moves. Its peer then cannot make it hold
    /// megabytes, and it packs messages into datagrams that fit a 576-byte path.
    pub bulk: bool,
    /// Stop-and-wait: one message in one datagram, and one repeat after each timeout of 300 ms or more.
    /// It is slow, and easy to follow. Off, unless changed.
    ///
    /// The peer need not have it. It turns [`bulk`](Self::bulk) off.
    pub textbook: bool,
}

impl Config {
    /// For a link that calls its peer. Both sides may call, in either order.
    pub fn calling(peer: impl IntoIterator<Item = SocketAddr>) -> Self {
        let timeout = Some(Duration::from_secs(300));
        Self {
            peer: peer.into_iter().collect(),
            own: Vec::new(),
            timeout,
            secret: None,
            bulk: true,
            textbook: false,
        }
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
    /// At most 1,200 bytes, unless [`Link::allow_datagrams_up_to`] has allowed more.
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
    /// The peer's next message on channel 0, which is the one that [`Link::send`] uses.
    Message(Vec<u8>),
    /// The peer's next message on another channel, from [`Link::send_on`].
    ChannelMessage {
        /// From 1 up.
        channel: u8,
        /// The message.
        message: Vec<u8>,
    },
    /// The peer has called [`Link::finish`], so no more messages will come. It still takes ours.
    Finished,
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
    /// Our own call came back from an address that was named, and is not in [`Config::own`].
    /// That may be an echo service, or a router that leads back here. The call goes on.
    Echoed(SocketAddr),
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
    /// The peer's address is one of [`Config::own`].
    CalledItself,
    /// The peer aborted. Messages in both directions may be lost.
    Reset,
    /// We called [`Link::abort`].
    Aborted,
    /// The peer sent what cannot be a message, so we aborted.
    Garbled,
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Closed => "the link is closed",
            Self::TimedOut => "the peer did not answer in time",
            Self::Refused(reason) => return reason.fmt(formatter),
            Self::CalledItself => "the peer's address is our own",
            Self::Reset => "the peer aborted the connection",
            Self::Aborted => "this side aborted the connection",
            Self::Garbled => "the peer sent data that is not a stream of messages",
        })
    }
}

impl std::error::Error for Ending {}

/// Why a message was not queued.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Wait for [`Event::Connected`].
    #[error("the link is not connected yet")]
    NotConnected,
    /// The link is closing or has ended, or [`Link::finish`] was called.
    #[error("the link is closed")]
    Closed,
    /// The message is longer than [`Link::max_message`].
    #[error(
        "a message may have at most {MAX_MESSAGE} bytes, or 1 MiB if both sides have Config::bulk"
    )]
    TooLong,
    /// Wait for [`Event::Writable`].
    #[error("too many messages are waiting to be acknowledged")]
    Full,
    /// This needs [`Config::bulk`] on both sides, and a peer whose release has the feature.
    #[error("the peer is an earlier release, or one side has turned Config::bulk off")]
    Unsupported,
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
