//! What lies between a link and its UDP port. A meeting is a layer, and so are the fault flags.
//!
//! ```text
//!    Socket, or a game    has the link: an Endpoint
//!    meeting              finds the peer, and picks a route for each datagram
//!    fault flags          lose and delay datagrams, and report them to the diagram
//!    UDP port
//! ```
//!
//! The event loop calls the lowest layer, and each layer calls the one above it.

use std::net::SocketAddr;

use super::socket::udp::Udp;
use super::wire::{Datagram, Decoded};
use super::{Link, Receipt, SocketError};
use crate::Time;

/// What is on top of the layers: a link, alone or inside a game.
pub trait Endpoint {
    fn link_mut(&mut self) -> &mut Link;

    /// Where both sides call, a layer may know whether this side came last. That is `is_newcomer`.
    fn receive(
        &mut self,
        now: Time,
        from: SocketAddr,
        it: &Decoded,
        is_newcomer: Option<bool>,
    ) -> Receipt;
}

impl Endpoint for Link {
    fn link_mut(&mut self) -> &mut Link {
        self
    }

    fn receive(&mut self, now: Time, from: SocketAddr, it: &Decoded, _: Option<bool>) -> Receipt {
        self.handle_decoded(now, from, it)
    }
}

/// Each method's default is what a link does with nothing beneath it.
pub trait Layer: Send {
    fn handle_datagram(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &[u8],
        top: &mut dyn Endpoint,
    ) {
        top.receive(now, from, &Datagram::decode(bytes), None);
    }

    /// Appends the next datagram to `buffer`, if one is due. Returns its destination.
    fn write_datagram(
        &mut self,
        now: Time,
        link: &mut Link,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        link.write_datagram(now, buffer)
    }

    /// Lets time pass. An error ends the link.
    fn handle_timeout(&mut self, _now: Time, _: &mut Link) -> Result<(), SocketError> {
        Ok(())
    }

    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    /// Reads the layer's own sockets, if it has any. Returns true if there may be more.
    fn read(&mut self, _now: Time) -> bool {
        false
    }

    /// Does the layer's own sending, if it has any.
    fn write(&mut self, _now: Time, _: &mut Udp) {}

    /// Where the peer really is.
    fn peer(&self, link: &Link) -> Option<SocketAddr> {
        link.peer()
    }

    /// Does it hold datagrams that must leave before the port is closed?
    fn is_holding(&self) -> bool {
        false
    }
}

/// Nothing in between.
#[derive(Debug)]
pub struct Direct;

impl Layer for Direct {}
