//! The TCP connection to a referee.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::time::Duration;

use mio::Interest;
use mio::net::TcpStream;

use super::{Channel, SOCKET, Tap, TapConfig};
use crate::Time;
use crate::join::Join;
use crate::net::{Failure, Reactor};
use crate::play::{Exit, Protocol};
use crate::text::quote_bytes;

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const READ_AT_ONCE: u64 = 16 << 10;
/// A server that leaves this many of our commands unread is as good as gone.
const MAX_UNSENT: usize = 4096;

pub struct StreamChannel {
    join: Join,
    stream: TcpStream,
    server: SocketAddr,
    unsent: VecDeque<Vec<u8>>,
    is_closed: bool,
    tap: Tap,
}

impl StreamChannel {
    /// Blocks, so it is called before the loop starts.
    pub fn connect(addresses: &[SocketAddr]) -> Result<(std::net::TcpStream, SocketAddr), Failure> {
        let mut first_error = None;
        for address in addresses {
            match std::net::TcpStream::connect_timeout(address, CONNECT_PATIENCE) {
                Ok(stream) => return Ok((stream, *address)),
                Err(error) => first_error = first_error.or(Some(format!("{address}: {error}"))),
            }
        }
        let why = first_error.unwrap_or_default();
        let message = format!("cannot connect to {why}; check that the server runs on that port");
        Err(Failure { exit: Exit::PeerGone, message })
    }

    pub fn new(
        reactor: &Reactor,
        stream: std::net::TcpStream,
        server: SocketAddr,
        join: Join,
        tap: TapConfig,
    ) -> Result<Self, Failure> {
        stream.set_nonblocking(true)?;
        // This fails if the server has already hung up, and then its last words matter more.
        stream.set_nodelay(true).ok();
        let mut stream = TcpStream::from_std(stream);
        reactor.registry().register(
            &mut stream,
            SOCKET,
            Interest::READABLE | Interest::WRITABLE,
        )?;
        let tap = Tap::new(tap, 0, quote_bytes);
        Ok(Self { join, stream, server, unsent: VecDeque::new(), is_closed: false, tap })
    }

    fn write_unsent(&mut self) -> io::Result<()> {
        while let Some(bytes) = self.unsent.front_mut() {
            let written = self.stream.write(bytes)?;
            bytes.drain(..written);
            if bytes.is_empty() {
                self.unsent.pop_front();
            }
        }
        if self.join.has_said_all() { self.stream.shutdown(Shutdown::Write) } else { Ok(()) }
    }
}

impl Channel for StreamChannel {
    fn protocol(&mut self) -> &mut dyn Protocol {
        &mut self.join
    }

    fn tap(&mut self) -> &mut Tap {
        &mut self.tap
    }

    fn receive(&mut self, now: Time, is_backed_up: bool) -> bool {
        if self.is_closed || is_backed_up {
            return false;
        }
        let mut bytes = Vec::new();
        let outcome = (&self.stream).take(READ_AT_ONCE).read_to_end(&mut bytes);
        let has_more = bytes.len() as u64 == READ_AT_ONCE;
        self.is_closed = !has_more && !outcome.is_err_and(|e| e.kind() == ErrorKind::WouldBlock);
        if !bytes.is_empty() {
            self.tap.on_received(now, self.server, &bytes);
        }
        if !bytes.is_empty() || self.is_closed {
            self.join.handle_bytes(now, &bytes, self.is_closed);
        }
        has_more
    }

    fn transmit(&mut self, now: Time) -> Result<(), Failure> {
        while let Some(bytes) = self.join.poll_transmit() {
            self.tap.send(now, self.server, bytes);
            self.unsent.extend(self.tap.path.poll_arrival(now).map(|(_, bytes)| bytes));
        }
        // A broken connection shows itself to the next read, after the server's last words.
        self.write_unsent().ok();
        if self.unsent.len() > MAX_UNSENT {
            self.unsent.clear();
            self.join.handle_bytes(now, &[], true);
        }
        Ok(())
    }
}
