//! What happens after the handshake: messages, acknowledgements, timers and the close.
//!
//! Start with `connection`. It moves messages through `messages`, which is the protocol's core and
//! has one packet in flight, or through `window` if both sides offered that.

mod acks;
mod closing;
mod connection;
mod copies;
mod liveness;
pub(super) mod loss;
mod messages;
pub(super) mod pace;
mod roaming;
mod rtt;
mod transfer;
pub(super) mod window;

pub(super) use connection::Connection;
