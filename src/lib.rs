//! Reliable messages between two peers over UDP, and the games that the `t3` program plays on them.
//!
//! - [`link`] delivers messages exactly once and in order. A move takes about one network delay
//!   even under heavy loss, and a large transfer fills the path without flooding it.
//! - `meet` turns a short code into such a link, with no address to type. It is behind the
//!   feature `meet`.
//! - [`game`] has the rules of tic-tac-toe and chess, and computer players for both.
//!
//! The other side runs this too, with the addresses swapped:
//!
//! ```no_run
//! use t3::link::Socket;
//!
//! fn main() -> std::io::Result<()> {
//!     let mut socket = Socket::connect("127.0.0.1:7001", "127.0.0.1:7002")?;
//!     socket.send(b"hello")?;
//!     if let Some(reply) = socket.recv()? {
//!         println!("{}", String::from_utf8_lossy(&reply));
//!     }
//!     socket.close()
//! }
//! ```
//!
//! Under the socket is [`link::Link`], a state machine with no socket and no clock. It fits any
//! event loop.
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
#[cfg(feature = "grader")]
#[doc(hidden)]
pub mod grader;
#[cfg(feature = "meet")]
pub mod meet;
#[doc(hidden)]
pub mod util;

/// A moment, as the time since any fixed start that the caller picks.
pub type Time = std::time::Duration;

/// The first of some deadlines.
pub(crate) fn earliest(deadlines: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    deadlines.into_iter().flatten().min()
}
