//! A code in, a socket out.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use mio::Registry;

use super::io::{Hosts, MeetIo};
use super::{Code, GiveUp, MeetConfig, MeetEvent, Meeting, Origin, Scope};
use crate::link::layer::{Endpoint, Layer};
use crate::link::socket::udp::Udp;
use crate::link::socket::{LAYER, OnNotice, Pending};
use crate::link::{Config, Link, Receipt, Secret, Socket, SocketError};
use crate::{Time, earliest};

impl Code {
    /// Makes a new code, from the system's randomness.
    pub fn new(scope: Scope) -> Self {
        Self::random(&mut rand::rng(), scope)
    }
}

/// Waits for whoever [joins](join) with the code that this side has made.
///
/// # Errors
/// Those of [`Options::invite`].
pub fn invite(code: &Code) -> io::Result<Socket> {
    Options::new().invite(code)
}

/// Finds the side that has made `code`.
///
/// # Errors
/// Those of [`Options::join`].
pub fn join(code: &Code) -> io::Result<Socket> {
    Options::new().join(code)
}

type OnEvent = Box<dyn FnMut(MeetEvent) + Send>;

/// A meeting with more than the defaults, as in `Options::new().via(host, 4100).join(&code)`.
///
/// Every meeting looks on the local network. A code for the internet also looks through
/// BitTorrent's DHT, which publishes this machine's address, and asks the router for a port.
#[must_use]
pub struct Options {
    ip: Option<IpAddr>,
    port: u16,
    hosts: Hosts,
    phrase: Option<Vec<u8>>,
    timeout: Option<Duration>,
    listener: OnEvent,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Options").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

impl Options {
    /// Any free port on every address, no server, and the timeout of [`Config`].
    pub fn new() -> Self {
        let timeout = Config::listening().timeout;
        let hosts = Hosts::default();
        Self { ip: None, port: 0, hosts, phrase: None, timeout, listener: Box::new(drop) }
    }

    /// Uses only this address. With a loopback address, nothing leaves the machine.
    pub fn bind(self, local: SocketAddr) -> Self {
        Self { ip: Some(local.ip()), port: local.port(), ..self }
    }

    /// Also looks through this server, which runs `t3 serve --meet PORT`. If the two sides cannot
    /// reach each other, the server relays their encrypted packets.
    pub fn via(mut self, host: &str, port: u16) -> Self {
        self.hosts.via = Some((host.into(), port));
        self
    }

    /// Enters the DHT here, in place of its public entry points. It may be called several times.
    pub fn dht(mut self, host: &str, port: u16) -> Self {
        self.hosts.dht.push((host.into(), port));
        self
    }

    /// Adds a phrase to the code. Your program's name will do, to keep other programs out.
    pub fn phrase(self, phrase: impl AsRef<[u8]>) -> Self {
        Self { phrase: Some(phrase.as_ref().into()), ..self }
    }

    /// How long to look for the other side, and later how much silence ends the link.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self }
    }

    /// Hears the hints, the warnings and each change of path. The link waits while `listener`
    /// runs, so it must be quick and must not use the socket.
    pub fn on_event(self, listener: impl FnMut(MeetEvent) + Send + 'static) -> Self {
        Self { listener: Box::new(listener), ..self }
    }

    /// Waits for whoever joins with the code that this side has made. A caller with wrong words
    /// is turned away, and the wait goes on.
    ///
    /// # Errors
    /// [`SocketError::NotMet`] after the timeout, or the system's if it cannot open a port.
    pub fn invite(self, code: &Code) -> io::Result<Socket> {
        self.meet(code, Origin::Made)
    }

    /// Finds the side that has made `code`.
    ///
    /// # Errors
    /// As for [`invite`](Self::invite), and also if the words are wrong or the other side is busy.
    pub fn join(self, code: &Code) -> io::Result<Socket> {
        self.meet(code, Origin::Typed)
    }

    fn meet(self, code: &Code, origin: Origin) -> io::Result<Socket> {
        let udp = Udp::bind(self.ip, self.port)?;
        let config = MeetConfig::new(code, origin, udp.address, self.timeout);
        let secret = code.secret(self.phrase.as_deref());
        start(udp, config, self.hosts, secret, self.listener, |layer| layer, Box::new(|_| ()))?
            .wait()
    }
}

/// Begins to meet on `udp`. The program puts its fault flags in with `wrap`.
pub(crate) fn start(
    udp: Udp,
    config: MeetConfig,
    hosts: Hosts,
    secret: Secret,
    listener: OnEvent,
    wrap: impl FnOnce(Box<dyn Layer>) -> Box<dyn Layer>,
    on_notice: OnNotice,
) -> io::Result<Pending> {
    let mut terms = Config::listening();
    terms.secret = Some(secret);
    terms.timeout = config.timeout;
    let mut link = Link::new(Time::ZERO, terms, rand::random());
    // The meeting gives up first, and can say why.
    link.wait_for_ever();
    let local = udp.address;
    let mut layer = MeetLayer::new(Meeting::new(Time::ZERO, config, rand::random()), listener);
    let make_layer = |registry: &Registry, waker| {
        layer.io = Some(MeetIo::new(registry, LAYER, waker, local, &layer.meeting, hosts)?);
        Ok(wrap(Box::new(layer)))
    };
    Pending::start(udp, link, make_layer, on_notice)
}

/// Puts a meeting beneath a link. It stays there, to find the peer again when a path dies.
#[doc(hidden)]
pub struct MeetLayer {
    pub meeting: Meeting,
    /// The meeting's own sockets and threads. A simulation stands in for them.
    pub io: Option<MeetIo>,
    listener: OnEvent,
    /// The link knows its peer by an address that only stands for it.
    peer_at: Option<SocketAddr>,
    give_up: Option<GiveUp>,
    has_left: bool,
}

impl MeetLayer {
    pub fn new(meeting: Meeting, listener: OnEvent) -> Self {
        Self { meeting, io: None, listener, peer_at: None, give_up: None, has_left: false }
    }

    /// Lets the meeting and the link each see what the other has learnt.
    fn update(&mut self, now: Time, link: &mut Link) {
        if let Some(give_up) = self.meeting.update(now, link) {
            self.give_up = Some(give_up);
        }
        while let Some(event) = self.meeting.poll_event() {
            if let MeetEvent::Path { peer, .. } = event {
                if self.peer_at.is_some() {
                    link.on_path_changed();
                }
                self.peer_at = Some(peer);
            }
            (self.listener)(event);
        }
    }
}

impl Layer for MeetLayer {
    fn handle_datagram(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &[u8],
        top: &mut dyn Endpoint,
    ) {
        let mut receipt = Receipt::Dropped;
        let connection = top.link_mut().connection_id();
        if let Some((from, datagram)) = self.meeting.handle_datagram(now, from, bytes) {
            receipt = top.receive(now, from, &datagram, Some(self.meeting.is_newcomer()));
            self.meeting.handle_receipt(now, receipt, top.link_mut());
        }
        // The link must learn whom to call before the next datagram, or two handshakes cross. One
        // more packet of a transfer changes nothing that cannot wait.
        if receipt != Receipt::Packet || top.link_mut().connection_id() != connection {
            self.update(now, top.link_mut());
        }
    }

    fn write_datagram(
        &mut self,
        now: Time,
        link: &mut Link,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        loop {
            // Probes go first: the other side takes nothing from our link until it has had one.
            if let Some(transmit) = self.meeting.poll_transmit(now) {
                buffer.extend_from_slice(&transmit.bytes);
                return Some(transmit.to);
            }
            match link.poll_transmit(now) {
                Some(transmit) => self.meeting.send(now, transmit),
                None if link.ending().is_some() && !self.has_left => {
                    self.has_left = true;
                    self.meeting.leave();
                }
                None => return None,
            }
        }
    }

    fn handle_timeout(&mut self, now: Time, link: &mut Link) -> Result<(), SocketError> {
        self.update(now, link);
        match self.give_up.take() {
            Some(GiveUp { refusal, detail }) => {
                Err(SocketError::NotMet { refusal, advice: detail })
            }
            None => Ok(()),
        }
    }

    fn poll_timeout(&self) -> Option<Time> {
        earliest([self.meeting.poll_timeout(), self.io.as_ref().and_then(MeetIo::poll_timeout)])
    }

    fn read(&mut self, now: Time) -> bool {
        self.io.as_mut().is_some_and(|io| io.receive(now, &mut self.meeting))
    }

    fn write(&mut self, now: Time, udp: &mut Udp) {
        if let Some(io) = &mut self.io {
            io.transmit(now, &mut self.meeting, udp);
        }
    }

    fn peer(&self, _: &Link) -> Option<SocketAddr> {
        self.peer_at
    }
}
