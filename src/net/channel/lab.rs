//! The lab protocol's sockets: one that listens, and a fresh one for each datagram sent.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use mio::net::UdpSocket;
use mio::{Interest, Registry};

use super::{Channel, SOCKET, Tap, TapConfig};
use crate::Time;
use crate::lab::Lab;
use crate::net::socket::{BATCH, RECEIVE_BUFFER};
use crate::net::{Failure, Reactor, Udp, address};
use crate::play::Protocol;
use crate::text::quote_bytes;

pub struct LabChannel {
    lab: Lab,
    remote: SocketAddr,
    listener: Udp,
    /// Connected, so that the kernel reports a refusal of the one datagram sent from it.
    sender: Option<UdpSocket>,
    registry: Registry,
    tap: Tap,
    buffer: Vec<u8>,
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset)
}

impl LabChannel {
    pub fn new(
        reactor: &Reactor,
        mut listener: Udp,
        remote: SocketAddr,
        lab: Lab,
        tap: TapConfig,
    ) -> Result<Self, Failure> {
        listener.register(reactor, SOCKET)?;
        let (registry, tap) = (reactor.registry().try_clone()?, Tap::new(tap, 0, quote_bytes));
        let buffer = vec![0; RECEIVE_BUFFER];
        Ok(Self { lab, remote, listener, sender: None, registry, tap, buffer })
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let bound = Some(self.listener.address.ip()).filter(|ip| !ip.is_unspecified());
        let ip = bound.unwrap_or(address::any_like(self.remote));
        let sender = self.sender.insert(UdpSocket::bind(SocketAddr::new(ip, 0))?);
        sender.connect(self.remote)?;
        if sender.local_addr()? == self.remote {
            // The kernel lent us the very port that we call, so nobody else has it.
            self.sender = None;
            return Err(ErrorKind::ConnectionRefused.into());
        }
        self.registry.register(sender, SOCKET, Interest::READABLE)?;
        sender.send(bytes).map(drop)
    }

    fn on_error(&mut self, now: Time, error: &io::Error) {
        if is_refusal(error) {
            return self.lab.handle_refusal(now);
        }
        let next_step = "Check the network, then type resend";
        self.tap.warn(Some(format!("Cannot send to {}: {error}. {next_step}.", self.remote)));
    }
}

impl Channel for LabChannel {
    fn protocol(&mut self) -> &mut dyn Protocol {
        &mut self.lab
    }

    fn tap(&mut self) -> &mut Tap {
        &mut self.tap
    }

    fn receive(&mut self, now: Time, _is_backed_up: bool) -> bool {
        match self.sender.as_ref().map(|sender| sender.recv(&mut self.buffer)) {
            Some(Ok(_)) => self.lab.handle_misdirected_reply(),
            Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => self.on_error(now, &error),
            _ => {}
        }
        (0..BATCH).all(|_| {
            let Some((from, bytes)) = self.listener.receive(&mut self.buffer) else { return false };
            self.tap.on_received(now, from, bytes);
            self.lab.handle_datagram(now, from, bytes);
            true
        })
    }

    fn transmit(&mut self, now: Time) -> Result<(), Failure> {
        while let Some(bytes) = self.lab.poll_transmit() {
            self.tap.send(now, self.remote, bytes);
        }
        while let Some((_, bytes)) = self.tap.path.poll_arrival(now) {
            if let Err(error) = self.send(&bytes) {
                self.on_error(now, &error);
            }
        }
        Ok(())
    }
}
