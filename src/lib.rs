//! Reliable messages between two peers over UDP, and the games that the `t3` program plays on them.
//!
//! - [`link`] delivers small messages exactly once and in order, in about one network delay even
//!   under heavy loss. It is a state machine with no socket and no clock, so it fits any event
//!   loop. Its page shows two links at work, and `examples/chat.rs` puts one on a real socket.
//! - [`game`] has the rules of tic-tac-toe and chess, and computer players for both.
//!
//! ```
//! use t3::link::{Config, Link};
//!
//! let peer = "127.0.0.1:4098".parse()?;
//! let mut link = Link::new(t3::Time::ZERO, Config::calling([peer]), rand::random());
//!
//! // The link says what to send and when to wake it. The socket and the clock are yours.
//! let sync = link.poll_transmit(t3::Time::ZERO).expect("a call starts at once");
//! assert_eq!(sync.to, peer);
//! assert!(link.poll_timeout() > Some(t3::Time::ZERO));
//! # Ok::<(), std::net::AddrParseError>(())
//! ```
//!
//! The `t3` program is behind the default feature `cli`. Set `default-features = false` to leave
//! it out.
//!
//! What is documented here keeps working in later releases. Hidden items serve the program, its
//! tests and its benchmarks, and may change.

#![warn(missing_docs)]
// Some private items serve only the program.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

pub mod game;
pub mod link;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod app;

/// A moment, as the time since any fixed start that the caller picks.
pub type Time = std::time::Duration;

/// The first of some deadlines.
pub(crate) fn earliest(deadlines: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    deadlines.into_iter().flatten().min()
}
