//! The server's TCP connections: bounded backlogs, and a close that loses no last line.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use mio::net::TcpStream;

use crate::Time;
use crate::timers::Timers;

/// On top of the kernel's own buffer, which is set to the same size.
pub(super) const MAX_BACKLOG: usize = 64 << 10;
const NEVER_READS: &str = "it left 64 KiB of replies unread";
/// Closing with unread input sends a reset, which can destroy our last line. So we read on a while.
const DRAIN_FOR: Duration = Duration::from_secs(2);

struct Stream {
    socket: TcpStream,
    backlog: Vec<u8>,
    /// The server has said its last.
    is_closing: bool,
    /// So has the client.
    has_ended: bool,
}

pub(super) enum Received<'a> {
    Bytes(&'a [u8]),
    Nothing,
    Closed,
}

#[derive(Default)]
pub(super) struct Streams {
    streams: HashMap<usize, Stream>,
    deadlines: Timers<usize>,
    unflushed: Vec<usize>,
}

impl Streams {
    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub fn insert(&mut self, id: usize, socket: TcpStream) {
        let stream = Stream { socket, backlog: Vec::new(), is_closing: false, has_ended: false };
        self.streams.insert(id, stream);
    }

    /// The socket may have become writable too, so this also has it flushed.
    pub fn receive<'a>(&mut self, id: usize, buffer: &'a mut [u8]) -> Received<'a> {
        let Some(stream) = self.streams.get_mut(&id) else { return Received::Nothing };
        self.unflushed.push(id);
        match stream.socket.read(buffer).map_err(|error| error.kind()) {
            Err(ErrorKind::WouldBlock) => Received::Nothing,
            Err(ErrorKind::Interrupted) => Received::Bytes(&[]),
            Ok(length @ 1..) => Received::Bytes(&buffer[..length]),
            Ok(0) | Err(_) => {
                stream.has_ended = true;
                Received::Closed
            }
        }
    }

    pub fn send(&mut self, id: usize, bytes: &[u8]) {
        if let Some(stream) = self.streams.get_mut(&id) {
            stream.backlog.extend(bytes);
            self.unflushed.push(id);
        }
    }

    pub fn close(&mut self, now: Time, id: usize) {
        if let Some(stream) = self.streams.get_mut(&id) {
            stream.is_closing = true;
            self.deadlines.set(id, Some(now + DRAIN_FOR));
            self.unflushed.push(id);
        }
    }

    /// Writes what it can. Stops at a connection that has failed, and says why if we cut it off.
    pub fn flush(&mut self) -> Option<(usize, Option<&'static str>)> {
        while let Some(id) = self.unflushed.pop() {
            let Some(stream) = self.streams.get_mut(&id) else { continue };
            let failure = stream.flush().err();
            if failure.is_some()
                || (stream.is_closing && stream.has_ended && stream.backlog.is_empty())
            {
                self.remove(id);
            }
            if let Some(why) = failure {
                return Some((id, why));
            }
        }
        None
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while let Some(id) = self.deadlines.pop_due(now) {
            self.remove(id);
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.deadlines.next()
    }

    fn remove(&mut self, id: usize) {
        self.streams.remove(&id);
        self.deadlines.set(id, None);
    }
}

impl Stream {
    fn flush(&mut self) -> Result<(), Option<&'static str>> {
        while !self.backlog.is_empty() {
            match self.socket.write(&self.backlog).map_err(|error| error.kind()) {
                Ok(written @ 1..) => drop(self.backlog.drain(..written)),
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock) if self.backlog.len() <= MAX_BACKLOG => return Ok(()),
                Err(ErrorKind::WouldBlock) => return Err(Some(NEVER_READS)),
                Ok(0) | Err(_) => return Err(None),
            }
        }
        self.backlog = Vec::new();
        if self.is_closing {
            self.socket.shutdown(Shutdown::Write).ok();
        }
        Ok(())
    }
}
