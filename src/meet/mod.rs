//! Two programs find each other by a short code, and get an encrypted [`Socket`](crate::link::Socket).
//!
//! One side makes the code, and a person carries it to the other:
//!
//! ```no_run
//! use t3::meet::{self, Code, Scope};
//!
//! let mut socket = match std::env::args().nth(1) {
//!     Some(typed) => meet::join(&typed.parse()?)?,
//!     None => {
//!         let code = Code::new(Scope::Internet);
//!         println!("Tell your friend: {code}");
//!         meet::invite(&code)?
//!     }
//! };
//! socket.send(b"hello")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Options`] adds a server, a phrase or a timeout.

// This layer lies beneath the link. It shows the link one unchanging address for each other
// player in the room, and carries the link's datagrams by whichever route works at the moment.
//
// | part | job |
// |---|---|
// | `Code` | The room's number, and the words that become the link's secret |
// | `LanSearch` | Finds the players on one network, by DNS-SD |
// | `Membership` | Keeps our seat at a server, which lists the players in the room |
// | `Internet` | Finds the players through the DHT, and opens our routers for them |
// | `Partner`, `Route` | Probe the routes to one player, and choose among them |
// | `Meeting` | Joins those to a link, and decides when to give up |
// | `io::MeetIo` | Carries out a meeting's requests: multicast, names, the DHT and the router |
// | `MeetServer` | Keeps the rooms, and relays within each |

mod advice;
mod code;
#[doc(hidden)]
mod config;
#[doc(hidden)]
mod dns_sd;
mod event;
mod internet;
#[doc(hidden)]
pub mod io;
#[doc(hidden)]
mod lan;
#[doc(hidden)]
mod meeting;
mod membership;
mod partner;
mod partners;
mod reporter;
#[doc(hidden)]
mod request;
mod route;
#[doc(hidden)]
mod server;
mod socket;
#[doc(hidden)]
mod waiting;
#[doc(hidden)]
pub mod wire;

use std::time::Duration;

#[doc(hidden)]
pub use code::looks_like_a_code;
pub use code::{Code, Scope};
#[doc(hidden)]
pub use config::{MeetConfig, Origin};
#[doc(hidden)]
pub use dns_sd::Listing;
pub use event::{MeetEvent, PathKind};
#[doc(hidden)]
pub use lan::LanSearch;
#[doc(hidden)]
pub use meeting::Meeting;
#[doc(hidden)]
pub use request::{News, Obstacle, Outside, Party, Request};
#[doc(hidden)]
pub use server::{MeetLimits, MeetServer};
pub use socket::*;
#[doc(hidden)]
pub use waiting::GiveUp;

/// Where `t3 serve --meet` usually listens.
pub const DEFAULT_SERVER_PORT: u16 = 4100;

/// The gap before a join or a probe is repeated.
fn retry_gap(unanswered_for: Duration) -> Duration {
    match unanswered_for.as_secs() {
        ..2 => Duration::from_millis(100),
        2..10 => Duration::from_millis(300),
        _ => Duration::from_secs(2),
    }
}
