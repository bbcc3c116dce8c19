//! The link through its public interface. All but `socket` run in virtual time.

mod channels;
mod closing;
mod handshake;
mod pair;
mod paths;
mod socket;
#[path = "../common/stepping.rs"]
mod stepping;
mod strangers;
mod stream;
mod sweep;
mod table;
