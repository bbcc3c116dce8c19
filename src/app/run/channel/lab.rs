//! The lab protocol's sockets: one that listens, and a fresh one for each datagram sent.

use std::io;
use std::net::SocketAddr;

use super::{Channel, SOCKET, Tap, TapConfig};
use crate::Time;
use crate::app::failure::Failure;
use crate::app::os::lab_sender::{LabSender, is_refusal};
use crate::app::os::socket::{BATCH, RECEIVE_BUFFER};
use crate::app::os::{Reactor, Udp};
use crate::app::protocol::lab::LabClient;
use crate::app::session::Protocol;
use crate::util::text::quote_bytes;

pub struct LabChannel {
    lab: LabClient,
    listener: Udp,
    sender: LabSender,
    tap: Tap,
    buffer: Vec<u8>,
}

impl LabChannel {
    pub fn new(
        reactor: &Reactor,
        mut listener: Udp,
        remote: SocketAddr,
        lab: LabClient,
        tap: TapConfig,
    ) -> Result<Self, Failure> {
        listener.register(reactor, SOCKET)?;
        let sender = LabSender::new(reactor, SOCKET, listener.address.ip(), remote)?;
        let tap = Tap::new(tap, 0, quote_bytes);
        let buffer = vec![0; RECEIVE_BUFFER];
        Ok(Self { lab, listener, sender, tap, buffer })
    }

    fn on_error(&mut self, now: Time, error: &io::Error) {
        if is_refusal(error) {
            return self.lab.handle_refusal(now);
        }
        let next_step = "Check the network, then type resend";
        self.tap.warn(format!("Cannot send to {}: {error}. {next_step}.", self.sender.remote));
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
        // On Windows, mio reports a socket again only once it has been read to the end.
        for _ in 0..BATCH {
            match self.sender.poll_reply(&mut self.buffer) {
                Some(Ok(_)) => self.lab.handle_misdirected_reply(),
                Some(Err(error)) => self.on_error(now, &error),
                None => break,
            }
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
            if self.tap.send(now, self.sender.remote, bytes).is_lost() {
                self.lab.handle_own_loss();
            }
        }
        while let Some((_, bytes)) = self.tap.poll_departure(now) {
            let called = self.listener.called_address(self.sender.remote);
            if let Err(error) = self.sender.send(&bytes, called) {
                self.on_error(now, &error);
            }
        }
        Ok(())
    }
}
