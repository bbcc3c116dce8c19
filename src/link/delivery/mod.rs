//! What happens after the handshake: messages, acknowledgements, timers and the close.

mod closing;
mod connection;
mod liveness;
pub(super) mod loss;
mod messages;
pub(super) mod pace;
mod roaming;
mod rtt;

pub(super) use connection::Connection;
