//! Stdout and stderr, written by threads so that a slow reader never stalls the loop.

use std::collections::VecDeque;
use std::io;
use std::io::{IsTerminal, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mio::Waker;

use super::reactor::{Reactor, spawn};
use crate::app::ui::{Output, Stream};

/// Above this, a player stops making moves until the reader catches up.
const BACKED_UP: usize = 1 << 20;
/// Above this, text is thrown away.
const MAX_QUEUED: usize = 4 << 20;
const PATIENCE_AFTER_A_SIGNAL: Duration = Duration::from_millis(500);

#[derive(Default)]
struct WriteQueue {
    texts: VecDeque<(Stream, String)>,
    /// Those being written count too.
    bytes: usize,
    /// The loop wants to be woken when the queue has emptied.
    is_awaited: bool,
    stdout_failure: Option<io::ErrorKind>,
}

#[derive(Default)]
struct Writer {
    queue: Mutex<WriteQueue>,
    has_text: Condvar,
}

impl Writer {
    fn start(waker: Arc<Waker>) -> io::Result<Arc<Self>> {
        let writer = Arc::<Self>::default();
        let shared = writer.clone();
        spawn("output", move || while shared.write_next(&waker).is_some() {})?;
        Ok(writer)
    }

    fn lock(&self) -> MutexGuard<'_, WriteQueue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_next(&self, waker: &Waker) -> Option<()> {
        let queue = self.has_text.wait_while(self.lock(), |queue| queue.texts.is_empty());
        let (stream, text) = queue.ok()?.texts.pop_front()?;
        let failure = match stream {
            Stream::Stdout => write_all(io::stdout().lock(), text.as_bytes()).err(),
            Stream::Stderr => write_all(io::stderr().lock(), text.as_bytes()).ok().and(None),
        };
        let mut queue = self.lock();
        queue.bytes -= text.len();
        queue.stdout_failure = queue.stdout_failure.or(failure.as_ref().map(io::Error::kind));
        if failure.is_some() || (queue.bytes == 0 && std::mem::take(&mut queue.is_awaited)) {
            waker.wake().ok()?;
        }
        Some(())
    }

    fn holds_more_than(&self, bytes: usize) -> bool {
        let mut queue = self.lock();
        queue.is_awaited |= queue.bytes > bytes;
        queue.bytes > bytes
    }
}

/// Another program may have left the descriptor non-blocking, and its flags are not ours to change.
fn write_all(mut stream: impl Write, mut bytes: &[u8]) -> io::Result<()> {
    use io::ErrorKind::{Interrupted, WouldBlock};
    loop {
        let step = if bytes.is_empty() { stream.flush().map(|()| 0) } else { stream.write(bytes) };
        match step {
            Ok(0) => return Ok(()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(error) => return Err(error),
        }
    }
}

/// If so, one thread must write both, or their lines would be shuffled.
fn go_to_one_place() -> bool {
    #[cfg(unix)]
    {
        use std::os::fd::{AsFd, BorrowedFd};
        use std::os::unix::fs::MetadataExt;
        let identity = |descriptor: BorrowedFd| {
            let file = std::fs::File::from(descriptor.try_clone_to_owned().ok()?);
            file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
        };
        if identity(io::stdout().as_fd()) == identity(io::stderr().as_fd()) {
            return true;
        }
    }
    io::stdout().is_terminal() && io::stderr().is_terminal()
}

pub struct Console {
    /// For stdout, then for stderr.
    writers: [Arc<Writer>; 2],
    has_overflowed: bool,
    was_terminal: bool,
}

impl Console {
    pub fn start(reactor: &Reactor) -> io::Result<Self> {
        let stdout = Writer::start(reactor.waker())?;
        let stderr =
            if go_to_one_place() { stdout.clone() } else { Writer::start(reactor.waker())? };
        Ok(Self {
            writers: [stdout, stderr],
            has_overflowed: false,
            was_terminal: io::stdout().is_terminal(),
        })
    }

    pub fn write(&mut self, output: &mut Output) {
        for (stream, text) in output.0.drain(..) {
            let is_lost = !self.enqueue(stream, text) && stream == Stream::Stdout;
            if is_lost && !std::mem::replace(&mut self.has_overflowed, true) {
                self.enqueue(Stream::Stderr, "t3: nobody reads stdout, so output is lost\n".into());
            }
        }
    }

    fn enqueue(&self, stream: Stream, text: String) -> bool {
        let writer = &self.writers[stream as usize];
        let mut queue = writer.lock();
        if queue.bytes + text.len() > MAX_QUEUED {
            return false;
        }
        queue.bytes += text.len();
        match queue.texts.back_mut() {
            Some((last, earlier)) if *last == stream => earlier.push_str(&text),
            _ => queue.texts.push_back((stream, text)),
        }
        writer.has_text.notify_one();
        true
    }

    /// How many bytes have yet to be written to stdout.
    pub fn queued(&self) -> usize {
        self.writers[0].lock().bytes
    }

    pub fn is_backed_up(&self) -> bool {
        self.writers[0].holds_more_than(BACKED_UP)
    }

    pub fn stdout_failure(&self) -> Option<io::ErrorKind> {
        let overflow = self.has_overflowed.then_some(io::ErrorKind::QuotaExceeded);
        self.writers[0].lock().stdout_failure.or(overflow)
    }

    pub fn has_lost_its_terminal(&self) -> bool {
        self.was_terminal && self.writers[0].lock().stdout_failure.is_some()
    }

    /// Waits until all is written. A signal, now or before, limits the wait.
    pub fn flush(&self, reactor: &mut Reactor, mut was_signalled: bool) {
        let mut deadline = None;
        while self.writers.iter().any(|writer| writer.holds_more_than(0)) {
            was_signalled = was_signalled || reactor.poll_signal().is_some();
            let now = reactor.now();
            deadline = deadline.or(was_signalled.then_some(now + PATIENCE_AFTER_A_SIGNAL));
            if deadline.is_some_and(|at| now >= at) || reactor.wait(deadline).is_err() {
                return;
            }
        }
    }
}
