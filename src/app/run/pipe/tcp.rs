//! A TCP connection as the two ends of a pipe.
//!
//! A FIN tells the program at the other end that its input is whole. So a connection is set to end
//! with a reset, even if this process is killed, until its pipe has succeeded.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};

use super::copy::{Counts, Ends, Input, Output, is_pause};
use crate::app::failure::Failure;

/// How often a thread that is blocked on its connection looks at the pipe.
const TICK: Duration = Duration::from_secs(1);
/// Only a probe can tell a peer that has closed from one that has just ended its own direction.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// A caller that has all of a server's last words, and sends nothing for this long, is dropped.
const AFTER_SERVER_ENDS: Duration = Duration::from_secs(10);
/// On loopback the other program's kernel would queue megabytes, and a key would wait behind them
/// all. It sizes that queue from our segments and our window, so both are small. The window starts
/// at the first of these sizes, and grows towards the second to hold `WINDOW_TIME` of what we read.
const LOOPBACK_WINDOWS: [usize; 2] = [6 << 10, 64 << 10];
const WINDOW_TIME: Duration = Duration::from_millis(10);
#[cfg(unix)]
const LOOPBACK_SEGMENT: u32 = 1400;

/// A socket for connections to or from `address`.
pub(super) fn socket_for(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.ip().is_loopback() {
        // The handshake fixes the largest window, so the small one is set only afterwards.
        socket.set_recv_buffer_size(LOOPBACK_WINDOWS[1]).ok();
        #[cfg(unix)]
        socket.set_tcp_mss(LOOPBACK_SEGMENT).ok();
    }
    Ok(socket)
}

pub(super) fn connect(addresses: &[SocketAddr]) -> Result<TcpStream, Failure> {
    let mut first_error = None;
    for &address in addresses {
        let connected = socket_for(address).and_then(|socket| {
            socket.connect(&address.into())?;
            let stream = TcpStream::from(socket);
            prepare(&stream).map(|()| stream)
        });
        match connected {
            Ok(stream) => return Ok(stream),
            Err(error) => first_error = first_error.or(Some((address, error))),
        }
    }
    let (address, error) = first_error.ok_or_else(|| Failure::usage("--to has no address"))?;
    let next_step = "start the server there, or change --to";
    Err(Failure::local(format!("cannot connect to {address}: {error}; {next_step}")))
}

pub(super) fn prepare(stream: &TcpStream) -> io::Result<()> {
    let socket = SockRef::from(stream);
    socket.set_linger(Some(Duration::ZERO))?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    stream.set_nodelay(true)?;
    // Elsewhere a shutdown wakes the reader.
    stream.set_read_timeout(cfg!(windows).then_some(TICK))?;
    stream.set_write_timeout(Some(TICK))
}

/// The ends for `--to`. The stream must have been prepared.
pub(super) fn server_ends(stream: TcpStream) -> Ends {
    ends(stream, true)
}

/// The ends for `--from`. The stream must have been prepared.
pub(super) fn client_ends(stream: TcpStream) -> Ends {
    ends(stream, false)
}

fn ends(stream: TcpStream, is_server: bool) -> Ends {
    let window = Window::on_loopback(&stream);
    let connection = Arc::new(Connection {
        stream,
        is_server,
        has_ended: AtomicBool::new(false),
        has_taken_more: AtomicBool::new(false),
        has_shut_down: AtomicBool::new(false),
        is_closed: AtomicBool::new(false),
    });
    let input = ReadEnd { connection: connection.clone(), window };
    (Box::new(input), Box::new(WriteEnd { connection, has_hung_up: false }))
}

struct Connection {
    stream: TcpStream,
    is_server: bool,
    /// Its program has ended its own direction.
    has_ended: AtomicBool,
    /// It was sent more bytes after that. So it still reads, or else its system will send a reset.
    has_taken_more: AtomicBool,
    /// We have ended our direction.
    has_shut_down: AtomicBool,
    is_closed: AtomicBool,
}

impl Connection {
    /// A connection that both sides have ended has no peer either.
    fn was_reset(&self) -> bool {
        self.stream.peer_addr().is_err() && !self.has_shut_down.load(SeqCst)
    }
}

/// A receive window that follows the pace of our reading.
struct Window {
    size: usize,
    counting_since: Instant,
    bytes: usize,
}

impl Window {
    /// The pace is taken over so many times `WINDOW_TIME`, since reads come in bursts.
    const SAMPLES: u32 = 25;

    fn on_loopback(stream: &TcpStream) -> Option<Self> {
        stream.peer_addr().ok().filter(|address| address.ip().is_loopback())?;
        let size = LOOPBACK_WINDOWS[0];
        SockRef::from(stream).set_recv_buffer_size(size).ok()?;
        Some(Self { size, counting_since: Instant::now(), bytes: 0 })
    }

    fn on_read(&mut self, stream: &TcpStream, bytes: usize) {
        if self.counting_since.elapsed() > WINDOW_TIME * Self::SAMPLES {
            self.counting_since = Instant::now();
            self.bytes = 0;
        }
        self.bytes += bytes;
        if self.size < LOOPBACK_WINDOWS[1] && self.bytes > self.size * 2 * Self::SAMPLES as usize {
            self.size = (self.size * 2).min(LOOPBACK_WINDOWS[1]);
            SockRef::from(stream).set_recv_buffer_size(self.size).ok();
        }
    }
}

struct ReadEnd {
    connection: Arc<Connection>,
    /// `None` unless the connection is on loopback.
    window: Option<Window>,
}

impl Read for ReadEnd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (&self.connection.stream).read(buffer) {
                Err(error) if is_pause(&error) && !self.connection.is_closed.load(SeqCst) => {}
                Ok(0) => {
                    self.connection.has_ended.store(true, SeqCst);
                    return Ok(0);
                }
                read => {
                    if let (Ok(length), Some(window)) = (&read, &mut self.window) {
                        window.on_read(&self.connection.stream, *length);
                    }
                    return read;
                }
            }
        }
    }
}

impl Input for ReadEnd {
    /// A reset is reported only once, and the writer may have had it. The reader then sees an end.
    fn has_really_ended(&mut self) -> bool {
        !self.connection.was_reset()
    }

    fn watch_after_end(&mut self, counts: &Counts) -> Result<(), Failure> {
        let mut idle = Duration::ZERO;
        loop {
            sleep(TICK);
            if counts.is_over.load(SeqCst) || counts.has_output_ended.load(SeqCst) {
                return Ok(());
            }
            if counts.is_input_delivered.load(SeqCst)
                && !self.connection.has_taken_more.load(SeqCst)
            {
                idle += TICK;
            }
            let is_reset = self.connection.was_reset();
            if is_reset || (self.connection.is_server && idle >= AFTER_SERVER_ENDS) {
                let program = if self.connection.is_server { "server" } else { "client" };
                return Err(Failure::local(format!("the TCP {program} has closed its connection")));
            }
        }
    }
}

struct WriteEnd {
    connection: Arc<Connection>,
    /// The other side's program has hung up, so what we wrote may have been cut short.
    has_hung_up: bool,
}

impl Write for WriteEnd {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.connection.has_taken_more.store(self.connection.has_ended.load(SeqCst), SeqCst);
        (&self.connection.stream).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for WriteEnd {
    fn end(&mut self, _: &Counts) -> io::Result<()> {
        self.connection.has_shut_down.store(true, SeqCst);
        self.connection.stream.shutdown(Shutdown::Write)
    }

    /// ssh says goodbye to its server, and then hangs up on its ProxyCommand. A server that answers
    /// its caller's last bytes by closing has had all that it wanted.
    fn accepts_hang_up(&mut self, _: &Counts) -> bool {
        self.has_hung_up = true;
        let deadline = Instant::now() + TICK;
        while !self.connection.has_ended.load(SeqCst) && Instant::now() < deadline {
            sleep(TICK / 100);
        }
        self.connection.is_server
            && self.connection.has_ended.load(SeqCst)
            && !self.connection.has_taken_more.load(SeqCst)
    }

    fn close(&mut self, is_complete: bool) {
        // After our FIN, what the connection still has queued is whole, and must not be reset.
        // A server that has ended only its own direction must not take a hang-up for a FIN.
        if (is_complete && !self.has_hung_up) || self.connection.has_shut_down.load(SeqCst) {
            SockRef::from(&self.connection.stream).set_linger(None).ok();
        }
        self.connection.is_closed.store(true, SeqCst);
        self.connection.stream.shutdown(Shutdown::Read).ok();
    }
}
