//! Sockets that speak IPv4 and IPv6 alike, where the machine has both.

use std::io;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use mio::net::UdpSocket;
use mio::{Interest, Token};
use socket2::{Domain, SockRef, Socket, Type};

use super::Reactor;
use crate::app::failure::Failure;
use crate::link::canonical;

/// Holds any datagram whole, so that a long one is never cut down to a valid one.
pub const RECEIVE_BUFFER: usize = 1 << 16;
/// So many datagrams are read before timers and input get their turn.
pub const BATCH: usize = 256;

/// With no `ip`, all addresses: both families, or IPv4 alone on a machine without IPv6.
pub(super) fn bind(kind: Type, ip: Option<IpAddr>, port: u16) -> io::Result<Socket> {
    let open = |ip: IpAddr| {
        let address = SocketAddr::new(ip, port);
        let socket = Socket::new(Domain::for_address(address), kind, None)?;
        if ip.is_ipv6() && ip.is_unspecified() {
            socket.set_only_v6(false)?;
        }
        // On UDP it would let two programs share a port, and on Windows on TCP too.
        socket.set_reuse_address(kind == Type::STREAM && cfg!(unix))?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into()).map(|()| socket)
    };
    match open(ip.unwrap_or(Ipv6Addr::UNSPECIFIED.into())) {
        Err(error) if ip.is_none() && error.kind() != ErrorKind::AddrInUse => {
            open(Ipv4Addr::UNSPECIFIED.into())
        }
        opened => opened,
    }
}

pub(super) fn bind_failure(protocol: &str, port: u16, error: &io::Error) -> Failure {
    let next_step = match error.kind() {
        ErrorKind::AddrInUse => {
            return Failure::local(format!(
                "{protocol} port {port} is in use: stop the program that has it, or choose another port"
            ));
        }
        ErrorKind::PermissionDenied => "choose a port from 1024 up",
        _ => "--bind needs an address of this machine",
    };
    Failure::local(format!("cannot open {protocol} port {port}: {error}; {next_step}"))
}

pub struct Udp {
    socket: UdpSocket,
    pub address: SocketAddr,
    last_failure: Option<ErrorKind>,
    /// Taken by the loop.
    pub warning: Option<String>,
}

impl Udp {
    pub fn bind(ip: Option<IpAddr>, port: u16) -> Result<Self, Failure> {
        let socket =
            bind(Type::DGRAM, ip, port).map_err(|error| bind_failure("UDP", port, &error))?;
        let socket = UdpSocket::from_std(socket.into());
        Ok(Self { address: socket.local_addr()?, socket, last_failure: None, warning: None })
    }

    pub fn register(&mut self, reactor: &Reactor, token: Token) -> io::Result<()> {
        reactor.registry().register(&mut self.socket, token, Interest::READABLE)
    }

    /// For a socket with many senders. The system may grant less.
    pub fn deepen_queue(&self) {
        SockRef::from(&self.socket).set_recv_buffer_size(4 << 20).ok();
    }

    pub fn can_reach(&self, to: SocketAddr) -> bool {
        self.address.is_ipv6() == to.is_ipv6() || self.address.ip() == Ipv6Addr::UNSPECIFIED
    }

    /// `None` once the queue is empty.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> Option<(SocketAddr, &'a [u8])> {
        use ErrorKind::{ConnectionRefused, ConnectionReset, Interrupted};
        loop {
            match self.socket.recv_from(buffer).map_err(|error| error.kind()) {
                Ok((length, from)) => return Some((canonical(from), &buffer[..length])),
                // Windows reports here that an earlier datagram found nobody listening.
                Err(ConnectionRefused | ConnectionReset | Interrupted) => {}
                Err(_) => return None,
            }
        }
    }

    /// A datagram that cannot be sent is one more lost datagram.
    pub fn send(&mut self, to: SocketAddr, bytes: &[u8]) {
        use ErrorKind::{ConnectionRefused, Interrupted, WouldBlock};
        let destination = match (self.address, to) {
            (SocketAddr::V6(_), SocketAddr::V4(v4)) => (v4.ip().to_ipv6_mapped(), to.port()).into(),
            _ => to,
        };
        if let Err(error) = self.socket.send_to(bytes, destination)
            && !matches!(error.kind(), WouldBlock | Interrupted | ConnectionRefused)
            && self.last_failure.replace(error.kind()) != Some(error.kind())
        {
            let next_step = "Check the network and the firewall. Still trying";
            self.warning = Some(format!("Cannot send to {to}: {error}. {next_step}."));
        }
    }
}

/// A daemon needs a descriptor for each client, and the usual soft limit is only 1,024.
pub fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        /// macOS reports no hard limit, and refuses more than this.
        const FALLBACK: u64 = 10_240;
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.or(current.max(Some(FALLBACK)));
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum }) {
            log::info!("cannot raise the limit on open files: {error}");
        }
    }
}
