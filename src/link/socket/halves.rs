//! The two directions of a socket, which two threads can use at once.

use std::fmt;
use std::io::{self, Cursor, Read, Write};
use std::net::SocketAddr;
use std::sync::{Arc, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

#[cfg(doc)]
use super::Socket;
use super::SocketError;
use super::driver::{Driver, Port, Shared};
use super::peers::{Condition, Peer, Waiter};
use super::session::{Half, Session};
use crate::Time;
use crate::link::{Link, PeerId, SendError, Silence, Stats};

/// Messages that follow each other more closely than this are gathered into full packets.
const SEND_GAP: Duration = Duration::from_micros(100);

/// The most that one `write` puts into a message. The peer can read none of it until it has all.
const LONGEST_WRITE: usize = 64 << 10;

/// One half's hold on its peer. The peer stays in the port for as long as there is one.
pub(super) struct Hold {
    driver: Arc<Driver>,
    id: PeerId,
    half: Half,
    timeout: Option<Duration>,
}

impl Hold {
    pub fn shared(&self) -> &Shared {
        &self.driver.shared
    }

    fn peer<'a>(&self, port: &'a mut Port) -> &'a mut Peer {
        port.peers.get(self.id).expect("a peer stays while it is held")
    }

    pub fn look<T>(&self, at: impl FnOnce(&Session) -> T) -> T {
        at(&self.peer(&mut self.shared().lock()).session)
    }

    /// Changes the session, and acts on the change.
    pub fn change<T>(&self, change: impl FnOnce(&mut Session, Time) -> T) -> T {
        self.when(|_| true, Time::ZERO, change)
    }

    /// The same, but not before `condition` holds or `deadline` has come.
    pub fn when<T>(
        &self,
        condition: Condition,
        deadline: Time,
        change: impl FnOnce(&mut Session, Time) -> T,
    ) -> T {
        let mut port = self.wait(condition, deadline);
        let now = self.shared().now();
        let outcome = change(&mut self.peer(&mut port).session, now);
        port.settle(now, self.id);
        self.shared().unlock(port);
        outcome
    }

    fn wait(&self, condition: Condition, deadline: Time) -> MutexGuard<'_, Port> {
        let mut port = self.shared().lock();
        while !condition(&self.peer(&mut port).session) && self.shared().now() < deadline {
            let signal = self.peer(&mut port).watch(self.half.into(), condition);
            port = self.shared().wait(port, &signal, deadline);
        }
        port
    }

    pub fn control(&self) -> Control {
        Control { shared: Arc::downgrade(&self.driver.shared), id: self.id }
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.shared().address
    }

    pub fn enable_batches(&self) {
        self.shared().lock().udp.enable_batches();
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut port = self.shared().lock();
        let now = self.shared().now();
        let Peer { session, halves, .. } = self.peer(&mut port);
        *halves -= 1;
        match self.half {
            _ if thread::panicking() => session.abort(now),
            _ if *halves == 0 => session.abandon(now),
            Half::Read => session.drop_reader(),
            Half::Write => _ = session.link.finish(now),
        }
        port.settle(now, self.id);
        self.shared().unlock(port);
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let peer = self.control().peer();
        formatter
            .debug_struct("Link")
            .field("local", &self.local_addr())
            .field("peer", &peer)
            .finish()
    }
}

/// Takes up both halves of a peer that nobody holds yet.
pub(super) fn of(driver: &Arc<Driver>, id: PeerId) -> (ReadHalf, WriteHalf) {
    let hold = |half| Hold { driver: driver.clone(), id, half, timeout: None };
    let reader = ReadHalf { hold: hold(Half::Read), partly_read: Cursor::default() };
    (reader, WriteHalf { hold: hold(Half::Write), last_sent: None })
}

/// The receiving half of a [`Socket`]. Once it is dropped, messages are thrown away.
///
/// If any was, dropping the other half too resets the peer. [`WriteHalf::close`] does not.
pub struct ReadHalf {
    pub(super) hold: Hold,
    /// A message that was too long for the buffer of a `read`.
    partly_read: Cursor<Vec<u8>>,
}

/// Shows no message.
impl fmt::Debug for ReadHalf {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("ReadHalf").field(&self.hold).finish()
    }
}

impl ReadHalf {
    /// As [`Socket::recv`].
    ///
    /// # Errors
    /// The same.
    pub fn recv(&mut self) -> io::Result<Option<Vec<u8>>> {
        Ok(self.recv_any()?.map(|(_, message)| message))
    }

    /// As [`Socket::recv_any`].
    ///
    /// # Errors
    /// The same.
    pub fn recv_any(&mut self) -> io::Result<Option<(u8, Vec<u8>)>> {
        self.recv_within(self.hold.timeout)
    }

    /// As [`Socket::recv_timeout`].
    ///
    /// # Errors
    /// The same.
    pub fn recv_timeout(&mut self, timeout: Duration) -> io::Result<Option<Vec<u8>>> {
        Ok(self.recv_within(Some(timeout))?.map(|(_, message)| message))
    }

    fn recv_within(&mut self, timeout: Option<Duration>) -> io::Result<Option<(u8, Vec<u8>)>> {
        if self.is_partly_read() {
            let mut rest = Vec::new();
            self.partly_read.read_to_end(&mut rest)?;
            return Ok(Some((0, rest)));
        }
        let deadline = self.hold.shared().deadline(timeout);
        Ok(self.hold.when(Session::can_recv, deadline, |session, _| session.try_recv())?)
    }

    /// As [`Socket::set_read_timeout`].
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.hold.timeout = timeout;
    }

    fn is_partly_read(&self) -> bool {
        self.partly_read.position() < self.partly_read.get_ref().len() as u64
    }
}

impl Read for ReadHalf {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // An empty message must not look like the end.
        while !self.is_partly_read() && !buffer.is_empty() {
            let Some(message) = self.recv()? else { break };
            self.partly_read = Cursor::new(message);
        }
        self.partly_read.read(buffer)
    }
}

/// The sending half of a [`Socket`]. Dropping it [finishes](Self::finish) this direction, if the
/// link has the stream. Otherwise the peer learns of the end when both halves are gone.
#[derive(Debug)]
pub struct WriteHalf {
    hold: Hold,
    last_sent: Option<Time>,
}

impl WriteHalf {
    /// As [`Socket::send`].
    ///
    /// # Errors
    /// The same.
    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.send_on(0, message)
    }

    /// As [`Socket::send_on`].
    ///
    /// # Errors
    /// The same.
    pub fn send_on(&mut self, channel: u8, message: &[u8]) -> io::Result<()> {
        let deadline = self.hold.shared().deadline(self.hold.timeout);
        loop {
            match self.try_send_on(channel, message) {
                Err(error)
                    if SocketError::of(&error) == Some(&SocketError::Full)
                        && self.hold.shared().now() < deadline =>
                {
                    drop(self.hold.wait(Session::can_send, deadline));
                }
                sent => return sent,
            }
        }
    }

    /// As [`Socket::try_send`].
    ///
    /// # Errors
    /// The same.
    pub fn try_send(&mut self, message: &[u8]) -> io::Result<()> {
        self.try_send_on(0, message)
    }

    /// As [`Socket::try_send_on`].
    ///
    /// # Errors
    /// The same.
    pub fn try_send_on(&mut self, channel: u8, message: &[u8]) -> io::Result<()> {
        self.queue(|link, now| link.send_on(now, channel, message))
    }

    /// As [`Socket::send_latest`].
    ///
    /// # Errors
    /// The same.
    pub fn send_latest(&mut self, message: &[u8]) -> io::Result<()> {
        self.send_latest_on(0, message)
    }

    /// As [`Socket::send_latest_on`].
    ///
    /// # Errors
    /// The same.
    pub fn send_latest_on(&mut self, channel: u8, message: &[u8]) -> io::Result<()> {
        self.queue(|link, now| link.send_latest_on(now, channel, message))
    }

    /// As [`Socket::finish`].
    ///
    /// # Errors
    /// The same.
    pub fn finish(&mut self) -> io::Result<()> {
        self.queue(Link::finish)
    }

    fn queue(
        &mut self,
        send: impl FnOnce(&mut Link, Time) -> Result<(), SendError>,
    ) -> io::Result<()> {
        let shared = self.hold.shared();
        let mut port = shared.lock();
        let now = shared.now();
        let session = &mut self.hold.peer(&mut port).session;
        let is_hurried =
            self.last_sent.is_some_and(|at| now < at + SEND_GAP) && session.link.queued().0 > 0;
        session.try_send(|link| send(link, now))?;
        if is_hurried {
            port.settle_later(self.hold.id)
        } else {
            port.settle(now, self.hold.id)
        }
        shared.unlock(port);
        self.last_sent = Some(shared.now());
        Ok(())
    }

    /// As [`Socket::flush`].
    ///
    /// # Errors
    /// The same.
    pub fn flush(&mut self) -> io::Result<()> {
        let deadline = self.hold.shared().deadline(self.hold.timeout);
        Ok(self.hold.when(Session::can_flush, deadline, |session, _| session.try_flush())?)
    }

    /// As [`Socket::set_write_timeout`].
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.hold.timeout = timeout;
    }

    /// Closes the whole link, as [`Socket::close`] does. The other half can still read what has
    /// arrived.
    ///
    /// # Errors
    /// The same.
    pub fn close(self) -> io::Result<()> {
        self.hold.change(|session, _| session.close());
        Ok(self.hold.when(Session::has_ended, Time::MAX, |session, _| session.try_flush())?)
    }
}

impl Write for WriteHalf {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let longest = self.hold.look(|session| session.link.max_message()).min(LONGEST_WRITE);
        let message = &bytes[..bytes.len().min(longest)];
        if !message.is_empty() {
            self.send(message)?;
        }
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Watches a [`Socket`] from any thread, and can abort it. It does not keep the socket open.
#[derive(Debug, Clone)]
pub struct Control {
    shared: Weak<Shared>,
    id: PeerId,
}

impl Control {
    fn look<T>(&self, at: impl FnOnce(&Peer) -> T) -> Option<T> {
        Some(at(self.shared.upgrade()?.lock().peers.get(self.id)?))
    }

    /// Where the peer is now. `None` once the socket is gone.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.look(Peer::address)?
    }

    /// Counters and measurements so far. `None` once the socket is gone.
    pub fn stats(&self) -> Option<Stats> {
        self.look(|peer| peer.session.link.stats())
    }

    /// As [`Socket::silence`].
    pub fn silence(&self) -> Option<Silence> {
        self.look(|peer| peer.session.link.silence())?
    }

    /// As [`Socket::abort`]. Calls that are waiting fail with `ConnectionAborted`.
    pub fn abort(&self) {
        self.change(Session::abort);
    }

    /// Changes how much silence ends the link.
    pub(crate) fn set_timeout(&self, timeout: Option<Duration>) {
        self.change(|session, _| session.link.set_timeout(timeout));
    }

    /// As [`Link::forbid_takeover`].
    pub(crate) fn forbid_takeover(&self) {
        self.change(|session, _| session.link.forbid_takeover());
    }

    /// How long the peer has not answered, if that counts as a silence.
    pub(crate) fn silent_for(&self) -> Option<Duration> {
        let now = self.shared.upgrade()?.now();
        let since = |link: &Link| link.silence().and(link.last_answer());
        Some(now.saturating_sub(self.look(|peer| since(&peer.session.link))??))
    }

    /// True once the link can carry nothing more.
    pub(crate) fn has_ended(&self) -> bool {
        self.look(|peer| peer.session.is_over()).unwrap_or(true)
    }

    /// Waits until little is queued that has not left. Returns how many more bytes would leave
    /// soon, which is 0 if the link has ended.
    pub(crate) fn wait_for_room(&self) -> usize {
        let Some(shared) = self.shared.upgrade() else { return 0 };
        let has_room: Condition = |session| session.is_over() || session.link.room_ahead() > 0;
        let mut port = shared.lock();
        while let Some(peer) = port.peers.get(self.id) {
            if has_room(&peer.session) {
                return if peer.session.is_over() { 0 } else { peer.session.link.room_ahead() };
            }
            let signal = peer.watch(Waiter::Producer, has_room);
            port = shared.wait(port, &signal, Time::MAX);
        }
        0
    }

    fn change(&self, change: impl FnOnce(&mut Session, Time)) {
        let Some(shared) = self.shared.upgrade() else { return };
        let mut port = shared.lock();
        let now = shared.now();
        if let Some(peer) = port.peers.get(self.id) {
            change(&mut peer.session, now);
        }
        port.settle(now, self.id);
        shared.unlock(port);
    }
}
