//! The program under test, in a pseudo-terminal. On a pipe, C would hold back its prompts.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, OptionalActions, Winsize};

use super::{Launch, launcher, own_command, processes};
use crate::grader::judge::{Activity, Observation, RunError, Sample, Termination};

const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// A killed process can be stuck in the kernel, on a dead file server say.
const TIME_TO_DIE: Duration = Duration::from_secs(10);

/// Dropping it ends the program, and all that the program started.
pub struct Program {
    pid: Pid,
    /// Our end of the terminal.
    master: File,
    /// The program's end, to see how much input waits there.
    slave: OwnedFd,
    output_bytes: usize,
    has_ended: bool,
}

fn open_terminal() -> io::Result<(File, OwnedFd)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    // With no echo, all that we read is the program's own.
    let mut settings = termios::tcgetattr(&slave)?;
    settings.local_modes.remove(LocalModes::ECHO);
    termios::tcsetattr(&slave, OptionalActions::Now, &settings)?;
    termios::tcsetwinsize(&slave, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })?;
    rustix::io::ioctl_fionbio(&master, true)?;
    Ok((master.into(), slave))
}

impl Program {
    /// Only a worker may call this, as it treats every child of this process as the program's.
    pub fn start(launch: &Launch, arguments: &[String]) -> Result<Self, RunError> {
        let (master, slave) = open_terminal().map_err(|error| {
            format!("cannot open a pseudo-terminal: {error}; t3 check needs /dev/ptmx and /dev/pts")
        })?;
        // Orphans then become our children, so none can slip away.
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
        let spawn = |terminal| {
            let mut launcher = own_command(launcher::ARGUMENT);
            launcher.arg(serde_json::to_string(launch)?).args(arguments);
            launcher.stdin(terminal).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()
        };
        let mut child = (slave.try_clone().and_then(spawn))
            .map_err(|error| format!("cannot start a process: {error}; try fewer --jobs"))?;
        let pid = Pid::from_child(&child);
        let program = Self { pid, master, slave, output_bytes: 0, has_ended: false };
        let mut error = String::new();
        if let Some(mut errors) = child.stderr.take() {
            errors.read_to_string(&mut error).ok();
        }
        if error.is_empty() {
            Ok(program)
        } else {
            Err(serde_json::from_str(&error).unwrap_or(RunError::System(error)))
        }
    }

    pub fn terminal(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }

    /// A program that has closed its terminal loses the line, as it would a person's.
    pub fn type_line(&mut self, line: &str) {
        self.master.write_all(format!("{line}\r").as_bytes()).ok();
    }

    /// Fills in the program's part of `sample`. Read its sockets after this, so that all it sent
    /// before it ended or came to rest is seen with that sample.
    pub fn observe(&mut self, sample: &mut Sample, seen: &mut Vec<Observation>) {
        sample.unread = self.unread_input();
        let usage = processes::measure(self.pid);
        let termination = self.termination();
        self.read_output(seen);
        seen.extend(usage.excess().map(Observation::Excess));
        sample.activity = usage.activity;
        sample.cpu = usage.cpu;
        if let Some(termination) = termination {
            sample.activity = Activity::Ended;
            if !std::mem::replace(&mut self.has_ended, true) {
                seen.push(Observation::Ended(termination));
            }
        }
    }

    fn unread_input(&self) -> usize {
        // Polling makes the kernel finish passing on what was typed.
        let mut slave = [PollFd::new(&self.slave, PollFlags::IN)];
        rustix::event::poll(&mut slave, Some(&Timespec::default())).ok();
        rustix::io::ioctl_fionread(&self.slave).map_or(0, |bytes| bytes as usize)
    }

    /// It leaves the process unreaped, so that its id cannot pass to a stranger before `drop`.
    fn termination(&self) -> Option<Termination> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = rustix::process::waitid(WaitId::Pid(self.pid), options).ok()??;
        let signal = status.terminating_signal().map(Termination::Signal);
        signal.or(status.exit_status().map(Termination::Status))
    }

    fn read_output(&mut self, seen: &mut Vec<Observation>) {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = self.master.read(&mut buffer) {
            self.output_bytes += length;
            if self.output_bytes > MAX_OUTPUT_BYTES {
                return seen.push(Observation::Excess("over 1 MiB of output".into()));
            }
            seen.push(Observation::Printed(buffer[..length].into()));
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let began = Instant::now();
        let mut victims = vec![self.pid];
        // Each death may leave us orphans, so go on until we have no child at all.
        while began.elapsed() < TIME_TO_DIE {
            for pid in victims {
                rustix::process::kill_process_group(pid, Signal::KILL).ok();
                rustix::process::kill_process(pid, Signal::KILL).ok();
            }
            loop {
                match rustix::process::wait(WaitOptions::NOHANG) {
                    Ok(Some(_)) => {}
                    Ok(None) => break,
                    Err(_) => return,
                }
            }
            std::thread::sleep(Duration::from_millis(1));
            victims = processes::own_children();
        }
    }
}
