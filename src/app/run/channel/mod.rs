//! A channel joins one player's protocol to its sockets.

mod lab;
mod peer;
mod stream;

pub use lab::LabChannel;
use mio::Token;
pub use peer::{LayeredPeer, PeerChannel, SoloChannel};
pub use stream::StreamChannel;

use super::tap::Tap;
pub use super::tap::TapConfig;
use crate::Time;
use crate::app::failure::Failure;
use crate::app::protocol::peer::Peer;
use crate::app::session::Protocol;

/// A player has few sockets and reads them all on every wake, so they share a token.
const SOCKET: Token = Token(0);

pub trait Channel {
    fn protocol(&mut self) -> &mut dyn Protocol;
    fn tap(&mut self) -> &mut Tap;
    /// Reads a bounded amount, and tells whether there may be more. While stdout `is_backed_up`,
    /// a transport that can make its sender wait does so.
    fn receive(&mut self, now: Time, is_backed_up: bool) -> bool;
    fn transmit(&mut self, now: Time) -> Result<(), Failure>;

    /// Marks a change of the link's state that came with no datagram.
    fn follow_link(&mut self, _now: Time) {}

    /// For a channel that speaks the peer protocol.
    fn peer(&self) -> Option<&Peer> {
        None
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        self.protocol().poll_timeout()
    }
}
