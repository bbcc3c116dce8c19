//! The pipe's protocol, which PROTOCOL.md specifies under "The pipe".
//!
//! An ack shows only that the other side's link has our bytes. So each side says when it has
//! written them all. The end of a direction is a message too, and so is a failure.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Terms;
use super::advice::{self, link_failure};
use super::way::SERVICE_TIMEOUT;
use crate::app::failure::Failure;
use crate::link::{Control, Ending, ReadHalf, Socket, SocketError, WriteHalf};

const HELLO: &[u8] = b"t3 pipe 2";
const DATA: u8 = 0;
const END: u8 = 1;
const WRITTEN: u8 = 2;
const FAILED: u8 = 3;
const HUNG_UP: u8 = 4;

/// The buffer for input starts small, as most of a service's callers only type.
const READ_SIZES: [usize; 2] = [4 << 10, 256 << 10];
/// A pipe sends its hello as soon as it is connected.
const HELLO_PATIENCE: Duration = Duration::from_secs(30);
/// A side that has failed delivers what it has read, for as long as some of that leaves this often.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(2);
/// These threads only copy. A service has thousands, and a 32-bit system has little address space.
pub(super) const STACK_SIZE: usize = 256 << 10;

/// The last byte of the hello.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Plain = 0,
    /// It leads to a TCP server.
    Server = 1,
}

/// How far a pipe has come. Any thread may look.
#[derive(Debug, Default)]
pub(super) struct Counts {
    pub read: AtomicU64,
    pub written: AtomicU64,
    pub has_input_ended: AtomicBool,
    /// The other side has written all of our input.
    pub is_input_delivered: AtomicBool,
    pub has_output_ended: AtomicBool,
    /// The outcome is known.
    pub is_over: AtomicBool,
}

pub(super) trait Input: Read + Send {
    /// A read has given nothing. Returns false if a signal or a hang-up is the cause, so that the
    /// input may have been cut short.
    fn has_really_ended(&mut self) -> bool {
        true
    }

    /// Runs on the input's thread once its end has been sent. It must return when the pipe is over.
    fn watch_after_end(&mut self, _: &Counts) -> Result<(), Failure> {
        Ok(())
    }
}

pub(super) trait Output: Write {
    /// Tells the output's reader that nothing more will come.
    fn end(&mut self, counts: &Counts) -> io::Result<()>;

    /// The other side's program has hung up. Returns true if that counts as a proper end.
    fn accepts_hang_up(&mut self, _: &Counts) -> bool {
        false
    }

    /// The pipe is over.
    fn close(&mut self, _is_complete: bool) {}
}

pub(super) type Ends = (Box<dyn Input>, Box<dyn Output>);

/// What the two threads of a pipe share.
struct Pipe<Report> {
    /// `None` once the link is being closed.
    writer: Mutex<Option<WriteHalf>>,
    control: Control,
    counts: Arc<Counts>,
    report: Report,
}

/// Copies both ways. It calls `report` once with the outcome, and returns when the link has ended.
pub(super) fn run(
    socket: Socket,
    role: Role,
    terms: &Terms,
    open: impl FnOnce() -> Result<Ends, Failure>,
    counts: &Arc<Counts>,
    report: impl Fn(Result<(), Failure>) + Send + Sync + 'static,
) {
    let control = socket.control();
    let greet = |reader: &mut ReadHalf| {
        if read_hello(reader)? == Role::Server && terms.timeout.is_none() {
            control.set_timeout(Some(SERVICE_TIMEOUT));
        }
        Ok(())
    };
    // To send before the peer's hello has come saves a round trip. But a TCP server is called only
    // for a real pipe, and a link with no stream would refuse our long messages.
    let sends_early = role == Role::Plain && socket.max_message() > READ_SIZES[1];
    let (mut reader, mut writer) = socket.split();
    let mut greeting = writer.send(&hello(role)).map_err(link_failure);
    if !sends_early {
        greeting = greeting.and_then(|()| greet(&mut reader));
    }
    if let Err(failure) = greeting {
        report(Err(failure));
        // A side that is no pipe must get our hello, to tell its own user what is wrong.
        drop(reader);
        writer.close().ok();
        return;
    }
    let writer = Mutex::new(Some(writer));
    let pipe = Arc::new(Pipe { writer, control: control.clone(), counts: counts.clone(), report });
    let outcome = open().and_then(|(input, mut output)| {
        let sending = pipe.clone();
        let thread = thread::Builder::new().name("pipe input".into()).stack_size(STACK_SIZE);
        thread.spawn(move || sending.send_all(input))?;
        let greeting = if sends_early { greet(&mut reader) } else { Ok(()) };
        let outcome = greeting.and_then(|()| pipe.receive_all(&mut reader, output.as_mut()));
        // The input's thread may have failed first, or have been told of a hang-up.
        let is_complete = outcome.is_ok() && pipe.decide(Ok(()));
        if let Err(failure) = &outcome {
            pipe.decide(Err(Failure { exit: failure.exit, message: failure.message.clone() }));
        }
        output.close(is_complete);
        outcome
    });
    drop(reader);
    match outcome {
        Ok(()) => {
            let writer = pipe.writer().take();
            writer.map(WriteHalf::close);
        }
        Err(failure) => pipe.fail(failure),
    }
}

/// Tells a caller why it gets no pipe.
pub(super) fn turn_away(mut socket: Socket, why: &str) {
    for message in [&hello(Role::Server), &failed(why)] {
        socket.send(message).ok();
    }
    socket.close().ok();
}

fn hello(role: Role) -> Vec<u8> {
    [HELLO, &[role as u8]].concat()
}

fn failed(why: &str) -> Vec<u8> {
    [&[FAILED], why.as_bytes()].concat()
}

fn read_hello(reader: &mut ReadHalf) -> Result<Role, Failure> {
    let hello = next_message(reader.recv_timeout(HELLO_PATIENCE))?;
    match hello.strip_prefix(HELLO) {
        Some([1, ..]) => Ok(Role::Server),
        Some([_, ..]) => Ok(Role::Plain),
        _ if hello.starts_with(b"t3 pipe") => Err(advice::another_release()),
        _ => Err(advice::not_a_pipe()),
    }
}

fn next_message(received: io::Result<Option<Vec<u8>>>) -> Result<Vec<u8>, Failure> {
    let closed = || SocketError::Ended(Ending::Closed).into();
    received.and_then(|message| message.ok_or_else(closed)).map_err(link_failure)
}

impl<Report: Fn(Result<(), Failure>)> Pipe<Report> {
    fn writer(&self) -> MutexGuard<'_, Option<WriteHalf>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The other thread may hold the writer for a moment. Or it is blocked on a full queue, until an
    /// abort frees it.
    fn writer_soon(&self) -> Option<MutexGuard<'_, Option<WriteHalf>>> {
        let deadline = Instant::now() + DELIVERY_PATIENCE;
        loop {
            match self.writer.try_lock() {
                Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(1)),
                locked => return locked.ok(),
            }
        }
    }

    /// Returns false if the link has failed. The receiving thread then reports why, once it has
    /// written all that came.
    fn send(&self, message: &[u8]) -> bool {
        self.writer().as_mut().is_some_and(|writer| writer.send(message).is_ok())
    }

    /// Reports the outcome. Returns false if the other thread has done so already.
    fn decide(&self, outcome: Result<(), Failure>) -> bool {
        let is_first = !self.counts.is_over.swap(true, SeqCst);
        if is_first {
            (self.report)(outcome);
        }
        is_first
    }

    /// Ends the pipe. If the cause lies on this side, the other is told what it is.
    fn fail(&self, failure: Failure) {
        let last_words = advice::cause_for_peer(&failure).map(failed);
        self.decide(Err(failure));
        self.abort_after(last_words.as_deref());
    }

    fn abort_after(&self, last_words: Option<&[u8]>) {
        if let Some(message) = last_words
            && let Some(mut writer) = self.writer_soon()
            && let Some(writer) = writer.as_mut()
        {
            writer.set_timeout(Some(DELIVERY_PATIENCE));
            writer.send(message).ok();
            let queued = || self.control.stats().map_or(0, |stats| stats.queued_bytes);
            let mut queued_before = usize::MAX;
            while queued() < queued_before {
                queued_before = queued();
                if !writer.flush().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                    break;
                }
            }
        }
        self.control.abort();
    }

    /// Reads only as much as the path will soon take, so that a key waits little behind a file.
    fn send_all(&self, mut input: Box<dyn Input>) {
        let mut message = vec![DATA; 1 + READ_SIZES[0]];
        loop {
            let room = self.control.wait_for_room().min(message.len() - 1);
            if room == 0 {
                return;
            }
            let read = input.read(&mut message[1..=room]);
            if self.counts.is_over.load(SeqCst) {
                return;
            }
            match read {
                Ok(0) => break,
                Ok(length) => {
                    self.counts.read.fetch_add(length as u64, SeqCst);
                    if !self.send(&message[..=length]) {
                        return;
                    }
                    if length + 1 == message.len() {
                        message.resize(1 + (length * 2).min(READ_SIZES[1]), 0);
                    }
                }
                Err(error) => return self.fail(advice::cannot_read(&error)),
            }
        }
        drop(message);
        if !input.has_really_ended() {
            self.decide(Err(advice::hung_up()));
            return self.abort_after(Some(&[HUNG_UP]));
        }
        self.counts.has_input_ended.store(true, SeqCst);
        if self.send(&[END])
            && let Err(failure) = input.watch_after_end(&self.counts)
        {
            self.fail(failure);
        }
    }

    /// Returns once both directions have ended, and the other side has written all that we sent.
    fn receive_all(&self, reader: &mut ReadHalf, output: &mut dyn Output) -> Result<(), Failure> {
        let Counts { has_input_ended, is_input_delivered, has_output_ended, .. } = &*self.counts;
        while !(has_output_ended.load(SeqCst) && is_input_delivered.load(SeqCst)) {
            let is_open = !has_output_ended.load(SeqCst);
            match &next_message(reader.recv())?[..] {
                [DATA, bytes @ ..] if is_open => self.write(output, bytes)?,
                [END] if is_open => {
                    output.end(&self.counts).map_err(|error| advice::cannot_write(&error))?;
                    has_output_ended.store(true, SeqCst);
                    self.send(&[WRITTEN]);
                }
                [WRITTEN] if has_input_ended.load(SeqCst) => is_input_delivered.store(true, SeqCst),
                [FAILED, why @ ..] => return Err(advice::peer_failed(why)),
                [HUNG_UP] if output.accepts_hang_up(&self.counts) => break,
                [HUNG_UP] => return Err(advice::peer_hung_up()),
                _ => return Err(advice::another_release()),
            }
        }
        Ok(())
    }

    /// An output that blocks gives up each call after a while, so that the link's end is noticed.
    fn write(&self, output: &mut dyn Output, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() {
            match output.write(bytes) {
                Ok(0) => return Err(advice::cannot_write(&ErrorKind::WriteZero.into())),
                Ok(length) => {
                    self.counts.written.fetch_add(length as u64, SeqCst);
                    bytes = &bytes[length..];
                }
                Err(error) if is_pause(&error) => {
                    if self.control.has_ended() {
                        return Err(link_failure(SocketError::Ended(Ending::Reset).into()));
                    }
                }
                Err(error) => return Err(advice::cannot_write(&error)),
            }
        }
        output.flush().map_err(|error| advice::cannot_write(&error))
    }
}

/// Does the error only mean that the call should be made again?
pub(super) fn is_pause(error: &io::Error) -> bool {
    // Windows reports a socket's timeout as `TimedOut`, which elsewhere means a dead connection.
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        || (cfg!(windows) && error.kind() == ErrorKind::TimedOut)
}
