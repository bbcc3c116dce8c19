//! The event loops. Each joins a protocol to the sockets in `os` and the views in `ui`.

pub mod channel;
pub mod pipe;
pub mod player;
pub mod relay;
pub mod serve;
pub mod tap;
pub mod tracer;
