//! Stdin and stdout as the two ends of a pipe, with the terminal and the signals that bear on them.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::sync_channel;
use std::thread::sleep;
use std::time::Duration;

use mio::Waker;
use signal_hook::consts::{SIGINT, SIGTERM};
pub(super) use system::is_terminal_taken;

use super::copy::{Counts, Ends, Input, Output, is_pause};
use super::{Report, Reporter};
use crate::app::failure::Failure;
use crate::app::session::Exit;

const HOW_TO_END: &str = if cfg!(windows) {
    "The other side has finished. To finish too, press Ctrl-Z and Enter."
} else {
    "The other side has finished. To finish too, press Ctrl-D."
};
/// A signal goes to the processes of a job one by one, so ours may come just after the writer died.
const SIGNAL_GRACE: Duration = Duration::from_millis(10);
/// When a terminal closes, its shell must first be scheduled to pass SIGHUP on.
const HANG_UP_GRACE: Duration = Duration::from_secs(1);

/// The standard streams, checked and not yet used.
pub struct Stdio {
    /// `None` if we only receive.
    input: Option<system::Stdin>,
    output: system::Stdout,
    /// A terminal that was there at the start has hung up if it is no longer one.
    has_terminal_input: bool,
    has_terminal_errors: bool,
}

impl Stdio {
    /// A terminal's keys are ours only if its screen is too. In `t3 pipe | PROGRAM` they may be
    /// meant for that program, and in the background they are meant for the shell.
    pub fn new(only_receives: bool) -> Result<Self, Failure> {
        let has_terminal_input = io::stdin().is_terminal();
        let is_keyboard_ours = io::stdout().is_terminal() && system::is_in_foreground(io::stdin());
        let only_receives = only_receives || (has_terminal_input && !is_keyboard_ours);
        Ok(Self {
            input: if only_receives { None } else { Some(system::stdin()?) },
            output: system::stdout()?,
            has_terminal_input,
            has_terminal_errors: io::stderr().is_terminal(),
        })
    }

    pub(super) fn open(self, signals: Signals, reporter: Reporter) -> Result<Ends, Failure> {
        let Self { input, output, has_terminal_input, has_terminal_errors } = self;
        let is_typed = has_terminal_input && input.is_some();
        let output = Box::new(Out { stream: Some(output), is_typed, reporter: reporter.clone() });
        let Some(stream) = input else { return Ok((Box::new(io::empty()), output)) };
        Ok((Box::new(In { stream, is_typed, has_terminal_errors, signals, reporter }), output))
    }
}

impl Input for io::Empty {}

struct In {
    stream: system::Stdin,
    is_typed: bool,
    has_terminal_errors: bool,
    signals: Signals,
    reporter: Reporter,
}

impl Read for In {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.is_typed {
                system::wait_for_own_keys();
            }
            match self.stream.read(buffer) {
                // Another program may have left it non-blocking, and that is not ours to change.
                Err(error) if is_pause(&error) => system::wait_until_readable(),
                read => return read,
            }
        }
    }
}

impl Input for In {
    /// Ctrl-C or a closed terminal kills the program that writes to us, and its death looks just
    /// like the end of its output. Only our own copy of the signal tells the two apart.
    fn has_really_ended(&mut self) -> bool {
        if self.is_typed {
            return io::stdin().is_terminal();
        }
        if system::is_file(&self.stream) {
            return true;
        }
        let has_lost_terminal = self.has_terminal_errors && !io::stderr().is_terminal();
        sleep(if has_lost_terminal { HANG_UP_GRACE } else { SIGNAL_GRACE });
        // The system runs a handler on the main thread, before that thread does anything else.
        let (answer, answered) = sync_channel(1);
        self.reporter.report(Report::CatchUp(answer));
        answered.recv().is_ok() && self.signals.caught().is_none()
    }
}

struct Out {
    /// `None` once it is closed.
    stream: Option<system::Stdout>,
    is_typed: bool,
    reporter: Reporter,
}

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stream = self.stream.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        loop {
            match stream.write(bytes) {
                Err(error) if is_pause(&error) => system::wait_until_writable(),
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.as_mut().map_or(Ok(()), Write::flush)
    }
}

impl Output for Out {
    fn end(&mut self, counts: &Counts) -> io::Result<()> {
        if self.is_typed && !counts.has_input_ended.load(SeqCst) {
            self.reporter.note(HOW_TO_END);
        }
        self.stream = None;
        system::close_stdout()
    }
}

/// The last signal that asked us to stop. The handler itself sets it, so no thread can be late.
#[derive(Clone)]
pub(super) struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// `waker` is woken for a hang-up. The reactor wakes for the other signals by itself.
    pub fn watch(waker: Arc<Waker>) -> io::Result<Self> {
        let caught = Arc::new(AtomicUsize::new(0));
        for signal in [SIGINT, SIGTERM].into_iter().chain(system::hang_up_signals()) {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        system::wake_on_hang_up(waker)?;
        Ok(Self(caught))
    }

    pub fn caught(&self) -> Option<Exit> {
        match self.0.load(SeqCst) as i32 {
            0 => None,
            SIGINT => Some(Exit::Interrupted),
            _ => Some(Exit::Terminated),
        }
    }

    pub fn has_hung_up(&self) -> bool {
        ![0, SIGINT, SIGTERM].contains(&(self.0.load(SeqCst) as i32))
    }

    /// Ends the process as that signal would have.
    pub fn die_if_hung_up(&self) {
        if self.has_hung_up() {
            signal_hook::low_level::emulate_default_handler(self.0.load(SeqCst) as i32).ok();
        }
    }
}

#[cfg(unix)]
mod system {
    use std::fs::{self, File};
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
    use std::path::Path;
    use std::sync::Arc;
    use std::time::Duration;

    use mio::Waker;
    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::{OFlags, fcntl_getfl, fstat};
    use rustix::termios::{LocalModes, tcgetattr, tcgetpgrp};
    use signal_hook::consts::{SIGHUP, SIGQUIT};

    use crate::app::failure::Failure;
    use crate::app::os::reactor::spawn;
    use crate::app::os::terminal::ignores_hang_up;

    /// Rust's own `Stdin` and `Stdout` would take an unusable descriptor for an empty one.
    pub type Stdin = File;
    pub type Stdout = File;

    pub fn stdin() -> Result<File, Failure> {
        let advice = "to send nothing, add --receive";
        let file = open(io::stdin().as_fd(), OFlags::WRONLY, "stdin", "reading", advice)?;
        if file.metadata()?.is_dir() {
            return Err(Failure::usage(
                "the input is a folder: to send one, run tar c FOLDER | t3 pipe",
            ));
        }
        Ok(file)
    }

    pub fn stdout() -> Result<File, Failure> {
        let advice = "to throw away what comes, write > /dev/null";
        open(io::stdout().as_fd(), OFlags::RDONLY, "stdout", "writing", advice)
    }

    fn open(
        fd: BorrowedFd,
        wrong: OFlags,
        name: &str,
        job: &str,
        advice: &str,
    ) -> Result<File, Failure> {
        let mode = fcntl_getfl(fd).map_err(io::Error::from)? & OFlags::RWMODE;
        if mode == wrong || (mode == OFlags::RDWR && was_closed_by_shell(fd)) {
            return Err(Failure::local(format!("{name} is not open for {job}: {advice}")));
        }
        Ok(fd.try_clone_to_owned()?.into())
    }

    /// Before `main`, Rust puts `/dev/null` in place of a closed descriptor, for both reading and
    /// writing. Python and Node open it just so on purpose. A shell never does, and only a shell
    /// has `>&-`. So that descriptor was closed if our parent is a shell that does not have it,
    /// or a program such as `timeout` in which it is closed too.
    fn was_closed_by_shell(fd: BorrowedFd) -> bool {
        let parent = format!("/proc/{}", std::os::unix::process::parent_id());
        let target = |process: &str| fs::read_link(format!("{process}/fd/{}", fd.as_raw_fd()));
        let is_null = |process: &str| target(process).is_ok_and(|it| it == Path::new("/dev/null"));
        let is_shell = |program: &Path| {
            let shells = fs::read_to_string("/etc/shells").unwrap_or_default();
            shells.lines().any(|shell| fs::canonicalize(shell).is_ok_and(|shell| shell == program))
        };
        let is_run_by_shell = !is_null(&parent)
            && fs::read_link(format!("{parent}/exe")).is_ok_and(|it| is_shell(&it));
        let is_closed_in_parent = target(&parent)
            .is_err_and(|it| it.kind() == io::ErrorKind::NotFound)
            && Path::new(&parent).exists();
        is_null("/proc/self") && (is_run_by_shell || is_closed_in_parent)
    }

    pub fn is_file(stream: &File) -> bool {
        stream.metadata().is_ok_and(|metadata| metadata.is_file())
    }

    /// Its reader sees the end now, though the other direction may go on for long.
    pub fn close_stdout() -> io::Result<()> {
        // Under socat or inetd, stdin is the same socket, and would keep it open.
        if fstat(io::stdin()).is_ok_and(|i| fstat(io::stdout()).is_ok_and(|o| i.st_ino == o.st_ino))
        {
            socket2::SockRef::from(&io::stdout()).shutdown(std::net::Shutdown::Write).ok();
        }
        Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
    }

    pub fn is_in_foreground(terminal: impl AsFd) -> bool {
        tcgetpgrp(terminal).ok().is_none_or(|group| group == rustix::process::getpgrp())
    }

    /// To read a terminal from the background, as after Ctrl-Z and `bg`, would stop the process.
    pub fn wait_for_own_keys() {
        wait_until_readable();
        while !is_in_foreground(io::stdin()) {
            std::thread::sleep(Duration::from_millis(200));
            wait_until_readable();
        }
    }

    pub fn wait_until_readable() {
        poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], None).ok();
    }

    pub fn wait_until_writable() {
        poll(&mut [PollFd::new(&io::stdout(), PollFlags::OUT)], None).ok();
    }

    /// Does another program use the terminal? ssh puts it in raw mode, and a prompt for a password
    /// turns its echo off. Our lines would spoil either.
    pub fn is_terminal_taken() -> bool {
        let usual = LocalModes::ICANON | LocalModes::ECHO;
        tcgetattr(io::stderr()).is_ok_and(|modes| !modes.local_modes.contains(usual))
            || !is_in_foreground(io::stderr())
    }

    /// Under `nohup` a transfer outlives its terminal.
    pub fn hang_up_signals() -> Vec<i32> {
        static IS_IGNORED: std::sync::LazyLock<bool> = std::sync::LazyLock::new(ignores_hang_up);
        if *IS_IGNORED { vec![SIGQUIT] } else { vec![SIGQUIT, SIGHUP] }
    }

    pub fn wake_on_hang_up(waker: Arc<Waker>) -> io::Result<()> {
        let mut signals = signal_hook::iterator::Signals::new(hang_up_signals())?;
        spawn("hang-up", move || signals.forever().for_each(|_| drop(waker.wake())))
    }
}

#[cfg(not(unix))]
mod system {
    use std::io;
    use std::sync::Arc;
    use std::time::Duration;

    use mio::Waker;

    use crate::app::failure::Failure;

    pub type Stdin = io::Stdin;
    pub type Stdout = io::Stdout;

    pub fn stdin() -> Result<Stdin, Failure> {
        Ok(io::stdin())
    }

    pub fn stdout() -> Result<Stdout, Failure> {
        Ok(io::stdout())
    }

    pub fn is_file(_: &Stdin) -> bool {
        false
    }

    /// Here its reader sees the end only when the program exits.
    pub fn close_stdout() -> io::Result<()> {
        Ok(())
    }

    pub fn is_in_foreground(_: Stdin) -> bool {
        true
    }

    pub fn wait_for_own_keys() {}

    pub fn wait_until_readable() {
        std::thread::sleep(Duration::from_millis(1));
    }

    pub use wait_until_readable as wait_until_writable;

    pub fn is_terminal_taken() -> bool {
        false
    }

    pub fn hang_up_signals() -> Vec<i32> {
        Vec::new()
    }

    pub fn wake_on_hang_up(_: Arc<Waker>) -> io::Result<()> {
        Ok(())
    }
}
