//! Sends each datagram from a fresh socket, as a lab program does.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};

use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};

use super::{Reactor, address};

pub struct LabSender {
    pub remote: SocketAddr,
    ip: IpAddr,
    /// Connected, so that the kernel reports a refusal of the one datagram sent from it.
    socket: Option<UdpSocket>,
    registry: Registry,
    token: Token,
}

/// Does this error say that nothing listened where the datagram went?
pub fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset)
}

impl LabSender {
    pub fn new(
        reactor: &Reactor,
        token: Token,
        ip: IpAddr,
        remote: SocketAddr,
    ) -> io::Result<Self> {
        let ip = if ip.is_unspecified() { address::any_like(remote) } else { ip };
        Ok(Self { remote, ip, socket: None, registry: reactor.registry().try_clone()?, token })
    }

    /// A lab program listens only to the address that it `called`, so we send from there.
    pub fn send(&mut self, bytes: &[u8], called: Option<IpAddr>) -> io::Result<()> {
        let bind = |ip| UdpSocket::bind(address::to_bind(ip, 0));
        let socket = called.and_then(|ip| bind(ip).ok()).map_or_else(|| bind(self.ip), Ok)?;
        let socket = self.socket.insert(socket);
        socket.connect(self.remote)?;
        if socket.local_addr()? == self.remote {
            // The kernel lent us the very port that we call, so nobody else has it.
            self.socket = None;
            return Err(ErrorKind::ConnectionRefused.into());
        }
        self.registry.register(socket, self.token, Interest::READABLE)?;
        socket.send(bytes).map(drop)
    }

    /// What came back for the latest datagram, if anything: a reply's length, or an error.
    pub fn poll_reply(&self, buffer: &mut [u8]) -> Option<io::Result<usize>> {
        let reply = self.socket.as_ref()?.recv(buffer);
        Some(reply).filter(|reply| !matches!(reply, Err(e) if e.kind() == ErrorKind::WouldBlock))
    }
}
