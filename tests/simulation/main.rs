//! The real state machines on a simulated network, in virtual time.

mod bad_datagrams;
mod chess;
mod clocks;
mod crossing;
mod disk;
mod endings;
mod manners;
mod meet;
mod misbehaving;
mod mishaps;
mod newcomers;
mod recovery;
mod relay;
mod results;
mod search;
mod server;
#[path = "../common/stepping.rs"]
mod stepping;
mod stranger;
mod sweep;
mod takebacks;
mod trace;
mod world;
