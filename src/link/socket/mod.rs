//! Links on real sockets. This is the only part of the link that touches a socket or a clock.
//!
//! | part | job |
//! |---|---|
//! | [`Socket`], [`Listener`], `halves` | The calls that block |
//! | `session` | What those calls mean: the close, the drop and the restart. It has no I/O. |
//! | `driver`, `peers` | The thread that waits in mio, and the peers of its port |
//! | [`udp`] | The system calls. The program uses them too. |

#[cfg(feature = "meet")]
pub mod address;
mod driver;
mod error;
mod halves;
mod listener;
mod peers;
mod session;
pub mod udp;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use driver::Driver;
pub use error::SocketError;
pub use halves::{Control, ReadHalf, WriteHalf};
pub use listener::Listener;
use mio::{Registry, Token, Waker};
use peers::{Peer, Peers};
use session::Session;
use udp::Udp;

#[cfg(doc)]
use super::PATIENCE;
use super::layer::{Direct, Layer};
use super::{Config, Event, Link, MAX_MESSAGE, PeerId, Silence, Stats};
use crate::Time;

/// For a layer's own sockets.
pub const LAYER: Token = Token(2);

/// What a socket's calls have no way to say.
#[derive(Debug)]
pub enum Notice<'a> {
    Event(&'a Event),
    /// The system will not send our datagrams. The text says why.
    SendsFail(String),
}

/// It runs on the port's thread, so it must be quick and must not use the socket.
pub type OnNotice = Box<dyn FnMut(Notice) + Send>;

/// A [`Link`] with its own UDP socket and clock, whose calls block.
///
/// ```
/// use t3::link::Socket;
///
/// # let free = || std::net::UdpSocket::bind("127.0.0.1:0")?.local_addr();
/// # let (here, there) = (free()?, free()?);
/// let friend = std::thread::spawn(move || {
///     let mut socket = Socket::connect(there, here)?;
///     socket.send(b"hello")?;
///     socket.close()
/// });
/// let mut socket = Socket::connect(here, there)?;
/// while let Some(message) = socket.recv()? {
///     assert_eq!(message, b"hello");
/// }
/// # friend.join().unwrap()?;
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// Between calls, a thread keeps the link going. So a program may wait for its user for as long
/// as it likes. Every error has a [`SocketError`] inside, unless the system or an argument caused it,
/// or the link lacks the stream that the call needs.
///
/// # As a stream of bytes
///
/// A socket and its halves implement [`Read`] and [`Write`], so `io::copy` works on them. A write
/// sends a message on channel 0. A read gives the bytes of the messages of every channel, and 0 at
/// the end. As with a `TcpStream`, `Write::flush` does nothing: [`flush`](Self::flush) waits.
///
/// # When both sides send much
///
/// The link holds at least 4 MiB on each side. If both programs send more than 8 MiB before they
/// receive, each may wait for the other for ever, as they would on TCP. [`split`](Self::split) the socket, and
/// receive on another thread.
///
/// # Dropping
///
/// A socket that is dropped tries for two seconds to deliver what is queued, and then closes.
/// The peer gets a reset in place of the close if that fails, or if a message was left unread.
/// During a panic it gets one at once.
#[derive(Debug)]
pub struct Socket {
    // The reader is dropped first. So the peer sees a close or a reset, and no finish before it.
    reader: ReadHalf,
    writer: WriteHalf,
}

impl Socket {
    /// Binds `local`, calls `peer`, and waits for it to answer. The peer may listen, or call too.
    ///
    /// # Errors
    /// Those of [`with_config`](Self::with_config), and the system's for a bad address.
    pub fn connect(local: impl ToSocketAddrs, peer: impl ToSocketAddrs) -> io::Result<Self> {
        let socket = UdpSocket::bind(local)?;
        let is_ipv6 = socket.local_addr()?.is_ipv6();
        let peer = Vec::from_iter(peer.to_socket_addrs()?.filter(|peer| is_ipv6 || peer.is_ipv4()));
        if peer.is_empty() {
            let why = "the peer has no IPv4 address: bind an IPv6 one, such as [::]:0";
            return Err(io::Error::new(ErrorKind::InvalidInput, why));
        }
        Self::with_config(socket, Config::calling(peer))
    }

    /// Binds `local`, and waits for the first caller, however long that takes. For many callers,
    /// use a [`Listener`].
    ///
    /// # Errors
    /// The system's, if the address cannot be bound.
    pub fn listen(local: impl ToSocketAddrs) -> io::Result<Self> {
        let udp = Udp::new(UdpSocket::bind(local)?)?;
        Pending::direct(udp, session::patient_listener())?.wait()
    }

    /// Calls or listens as `config` says, and waits until there is a peer.
    ///
    /// # Errors
    /// `TimedOut` if there is none within [`Config::timeout`], `ConnectionRefused` if the peer
    /// turns us away, and `InvalidInput` if its address is our own.
    pub fn with_config(socket: UdpSocket, config: Config) -> io::Result<Self> {
        let udp = Udp::new(socket)?;
        let link = new_link(&udp, config);
        Pending::direct(udp, link)?.wait()
    }

    /// True on exactly one of the two sides, so it can decide who moves first.
    pub fn is_first(&self) -> bool {
        self.reader.hold.look(|session| session.first == Some(true))
    }

    /// The address that was bound.
    pub fn local_addr(&self) -> SocketAddr {
        self.reader.hold.local_addr()
    }

    /// Where the peer is now.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.control().peer()
    }

    /// The longest message that [`send`](Self::send) takes, in bytes.
    pub fn max_message(&self) -> usize {
        self.reader.hold.look(|session| session.link.max_message())
    }

    /// Counters and measurements so far.
    pub fn stats(&self) -> Stats {
        self.reader.hold.look(|session| session.link.stats())
    }

    /// `Some` while the peer has not answered for a few seconds. The link keeps trying until
    /// [`Config::timeout`].
    pub fn silence(&self) -> Option<Silence> {
        self.reader.hold.look(|session| session.link.silence())
    }

    /// Sends a message. It waits only if the queue is full.
    ///
    /// # Errors
    /// `InvalidInput` for more than [`max_message`](Self::max_message) bytes, and `WouldBlock`
    /// after the [write timeout](Self::set_write_timeout). `BrokenPipe` after a finish or a close.
    /// Otherwise those of [`recv`](Self::recv).
    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.writer.send(message)
    }

    /// Like [`send`](Self::send), which uses channel 0. See [`Link::send_on`].
    ///
    /// # Errors
    /// `Unsupported` if the peer has no channels. Otherwise those of `send`.
    pub fn send_on(&mut self, channel: u8, message: &[u8]) -> io::Result<()> {
        self.writer.send_on(channel, message)
    }

    /// Like [`try_send`](Self::try_send), which uses channel 0.
    ///
    /// # Errors
    /// `Unsupported` if the peer has no channels. Otherwise those of `try_send`.
    pub fn try_send_on(&mut self, channel: u8, message: &[u8]) -> io::Result<()> {
        self.writer.try_send_on(channel, message)
    }

    /// Sends a message, unless the queue is full.
    ///
    /// # Errors
    /// `WouldBlock` if it is. Otherwise those of [`send`](Self::send).
    pub fn try_send(&mut self, message: &[u8]) -> io::Result<()> {
        self.writer.try_send(message)
    }

    /// Sends a message that the next such message makes worthless. See [`Link::send_latest`].
    /// It never waits.
    ///
    /// # Errors
    /// `Unsupported` if the peer cannot take such messages. Otherwise those of [`send`](Self::send).
    pub fn send_latest(&mut self, message: &[u8]) -> io::Result<()> {
        self.writer.send_latest(message)
    }

    /// Like [`send_latest`](Self::send_latest), which uses channel 0. Each channel has a
    /// latest-only message of its own.
    ///
    /// # Errors
    /// The same.
    pub fn send_latest_on(&mut self, channel: u8, message: &[u8]) -> io::Result<()> {
        self.writer.send_latest_on(channel, message)
    }

    /// Waits until the peer's link has every message. Its program may not have read them yet.
    ///
    /// # Errors
    /// `WouldBlock` after the write timeout. Otherwise those of [`close`](Self::close).
    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    /// Ends this direction alone. The peer's `recv` gives `None` after the last message, and the
    /// peer can still send.
    ///
    /// # Errors
    /// `Unsupported` if the peer knows no half-close. Otherwise those of [`send`](Self::send).
    pub fn finish(&mut self) -> io::Result<()> {
        self.writer.finish()
    }

    /// Waits for the peer's next message, on any channel. `None` means that the peer has finished or closed.
    ///
    /// # Errors
    /// `ConnectionReset` if the peer has failed, and `TimedOut` if it is gone. `WouldBlock` after
    /// the [read timeout](Self::set_read_timeout).
    ///
    /// If the peer's program was restarted, one call fails with [`SocketError::Restarted`].
    /// Messages in flight are lost then, and later calls talk to the new run.
    pub fn recv(&mut self) -> io::Result<Option<Vec<u8>>> {
        self.reader.recv()
    }

    /// Like [`recv`](Self::recv), but gives the message's channel too.
    ///
    /// # Errors
    /// The same.
    pub fn recv_any(&mut self) -> io::Result<Option<(u8, Vec<u8>)>> {
        self.reader.recv_any()
    }

    /// Like [`recv`](Self::recv), but waits no longer than `timeout`, which may be zero.
    ///
    /// # Errors
    /// `WouldBlock` if no message has come by then. Otherwise those of `recv`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> io::Result<Option<Vec<u8>>> {
        self.reader.recv_timeout(timeout)
    }

    /// Limits the wait of each `recv`. `None`, the default, is no limit.
    pub fn set_read_timeout(&mut self, timeout: Option<Duration>) {
        self.reader.set_timeout(timeout);
    }

    /// Limits the wait of each `send` and `flush`. `None`, the default, is no limit.
    pub fn set_write_timeout(&mut self, timeout: Option<Duration>) {
        self.writer.set_timeout(timeout);
    }

    /// The two directions, for two threads. The link stays open until both are dropped.
    pub fn split(self) -> (ReadHalf, WriteHalf) {
        self.reader.hold.change(|session, _| session.is_split = true);
        (self.reader, self.writer)
    }

    /// A handle with which another thread can watch this socket or abort it, also after a split.
    pub fn control(&self) -> Control {
        self.reader.hold.control()
    }

    /// Delivers what is queued, and says goodbye. It waits for as long as the peer answers, however
    /// slowly its program reads. Unread messages are thrown away.
    ///
    /// # Errors
    /// `TimedOut` if a message is unacknowledged and the peer has been silent for [`PATIENCE`].
    /// `ConnectionReset` if the peer has failed, or was restarted.
    pub fn close(self) -> io::Result<()> {
        drop(self.reader);
        self.writer.close()
    }

    /// Ends the link at once, and throws away what is queued. The peer gets `ConnectionReset`.
    /// If the peer does not answer, this goes on telling it for two seconds.
    pub fn abort(self) {
        self.control().abort();
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A socket whose link may have no peer yet.
#[derive(Debug)]
pub struct Pending(Socket);

impl Pending {
    /// Starts the thread for `link`, whose clock must start at zero.
    pub fn start(
        udp: Udp,
        link: Link,
        make_layer: impl FnOnce(&Registry, Arc<Waker>) -> io::Result<Box<dyn Layer>>,
        on_notice: OnNotice,
    ) -> io::Result<Self> {
        let driver = Driver::start(udp, |registry, waker| {
            Ok(Peers::One(Box::new(Peer::new(link, make_layer(registry, waker)?, on_notice))))
        })?;
        Ok(Self::of(&driver, PeerId::ONLY))
    }

    fn direct(udp: Udp, link: Link) -> io::Result<Self> {
        Self::start(udp, link, |_, _| Ok(Box::new(Direct)), Box::new(|_| ()))
    }

    fn of(driver: &Arc<Driver>, id: PeerId) -> Self {
        let (reader, writer) = halves::of(driver, id);
        Self(Socket { reader, writer })
    }

    pub fn control(&self) -> Control {
        self.0.control()
    }

    /// Waits for at most `patience`. Returns true if there is a peer by then, or the link has ended.
    pub fn has_answer_within(&self, patience: Duration) -> bool {
        let hold = &self.0.reader.hold;
        let deadline = hold.shared().deadline(Some(patience));
        hold.when(Session::has_peer_or_ended, deadline, |session, _| session.has_peer_or_ended())
    }

    /// Waits until there is a peer.
    pub fn wait(self) -> io::Result<Socket> {
        let Self(socket) = self;
        socket.reader.hold.when(Session::has_peer_or_ended, Time::MAX, |session, _| {
            session.first.ok_or_else(|| session.why_ended())
        })?;
        // Batches are never fragmented, and only the stream can do without fragments.
        if socket.max_message() > MAX_MESSAGE {
            socket.reader.hold.enable_batches();
        }
        Ok(socket)
    }
}

/// A link for `udp`, which knows a call to itself when it sees one.
#[doc(hidden)]
pub fn new_link(udp: &Udp, mut config: Config) -> Link {
    let is_ours = |peer: &&SocketAddr| {
        udp.address.ip().is_unspecified()
            && peer.port() == udp.address.port()
            && UdpSocket::bind((peer.ip(), 0)).is_ok()
    };
    config.own.extend(config.peer.iter().filter(is_ours).chain([&udp.address]));
    Link::new(Time::ZERO, config, rand::random())
}
