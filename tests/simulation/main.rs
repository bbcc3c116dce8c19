//! The real state machines on a simulated network, in virtual time.

mod bad_datagrams;
mod chess;
mod manners;
mod misbehaving;
mod recovery;
mod relay;
mod search;
mod server;
mod sweep;
mod world;
