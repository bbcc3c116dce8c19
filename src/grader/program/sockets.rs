//! The sockets through which a script talks to the program. All of its traffic is on loopback.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use super::ports;
use crate::grader::judge::{Observation, Ports, SocketId};

const MAX_READS: usize = 5000;
const MAX_BYTES: usize = 1 << 20;
/// Only a server whose queue of connections is full makes us wait.
const CONNECT_TIME: Duration = Duration::from_millis(100);

pub struct Sockets {
    ports: Ports,
    udp: Vec<(SocketId, UdpSocket)>,
    tcp: Vec<(SocketId, TcpStream)>,
    /// Clients that try again until the program listens.
    connecting: Vec<SocketId>,
    reads: usize,
    bytes: usize,
    buffer: Vec<u8>,
}

impl Sockets {
    pub fn new(ports: Ports) -> Self {
        Self {
            ports,
            udp: Vec::new(),
            tcp: Vec::new(),
            connecting: Vec::new(),
            reads: 0,
            bytes: 0,
            buffer: vec![0; 1 << 16],
        }
    }

    fn program(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.ports.program).into()
    }

    pub fn open(&mut self, id: SocketId) -> Result<(), String> {
        let (ip, port) = match id {
            SocketId::Opponent => (Ipv4Addr::LOCALHOST, self.ports.opponent),
            SocketId::OtherHost => (SocketId::OTHER_HOST, self.ports.opponent),
            SocketId::Temporary => (Ipv4Addr::LOCALHOST, 0),
            SocketId::Obstacle => (Ipv4Addr::UNSPECIFIED, self.ports.program),
            SocketId::Client(_) => {
                self.connecting.push(id);
                return Ok(());
            }
        };
        let socket = UdpSocket::bind((ip, port)).and_then(|s| s.set_nonblocking(true).map(|()| s));
        let explain = |error: io::Error| match error.kind() {
            ErrorKind::AddrInUse => ports::taken(port),
            _ => format!("cannot open a socket on {ip}: {error}; check that loopback is up"),
        };
        self.udp.push((id, socket.map_err(explain)?));
        Ok(())
    }

    /// A failure means that the program has gone, which the script sees for itself.
    pub fn send(&mut self, id: SocketId, bytes: &[u8]) {
        let program = self.program();
        if let Some((_, socket)) = self.udp.iter().rfind(|entry| entry.0 == id) {
            socket.send_to(bytes, program).ok();
        } else if let Some((_, stream)) = self.tcp.iter_mut().find(|entry| entry.0 == id) {
            stream.write_all(bytes).ok();
        }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let udp = self.udp.iter().map(|entry| entry.1.as_fd());
        udp.chain(self.tcp.iter().map(|entry| entry.1.as_fd()))
    }

    pub fn observe(&mut self, seen: &mut Vec<Observation>) {
        self.connect(seen);
        while let Some(observation) = self.read() {
            self.reads += 1;
            if self.reads > MAX_READS || self.bytes > MAX_BYTES {
                return seen.push(Observation::Excess("a flood of messages".into()));
            }
            seen.push(observation);
        }
    }

    fn connect(&mut self, seen: &mut Vec<Observation>) {
        while let Some(&id) = self.connecting.first()
            && let Ok(stream) = TcpStream::connect_timeout(&self.program(), CONNECT_TIME)
            && stream.set_nonblocking(true).and_then(|()| stream.set_nodelay(true)).is_ok()
        {
            self.connecting.remove(0);
            self.tcp.push((id, stream));
            seen.push(Observation::Connected(id));
        }
    }

    fn read(&mut self) -> Option<Observation> {
        let buffer = &mut self.buffer;
        let mut found = self.udp.iter().find_map(|(id, s)| Some((*id, s.recv(buffer).ok()?)));
        for index in 0..self.tcp.len() {
            match found.is_none().then(|| self.tcp[index].1.read(buffer)) {
                None => break,
                Some(Ok(length @ 1..)) => found = Some((self.tcp[index].0, length)),
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                Some(_) => return Some(Observation::Closed(self.tcp.remove(index).0)),
            }
        }
        let (id, length) = found?;
        self.bytes += length;
        Some(Observation::Received(id, buffer[..length].into()))
    }
}
