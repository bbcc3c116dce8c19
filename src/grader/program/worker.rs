//! A process that runs one check or one build. It stops when its stdin closes, so it cleans up even after the
//! main process was killed.

use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

use super::own_command;
use crate::app::os::reactor::{Reactor, spawn};

/// Dropping it stops the worker, and waits until it has cleaned up.
pub struct Worker {
    child: Child,
    report: Receiver<Vec<u8>>,
}

impl Worker {
    pub const ARGUMENT: &str = "--internal-check-worker";

    pub fn start(reactor: &Reactor, job: &str) -> io::Result<Self> {
        let mut command = own_command(Self::ARGUMENT);
        // In a group of its own, Ctrl-C cannot kill it before it has ended the program.
        command.arg(job).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (poster, report) = reactor.mailbox();
        let mut worker = Self { child: command.spawn()?, report };
        let stdout = worker.child.stdout.take();
        spawn("worker", move || {
            let mut bytes = Vec::new();
            if let Some(mut stdout) = stdout {
                stdout.read_to_end(&mut bytes).ok();
            }
            poster.post(bytes);
        })?;
        Ok(worker)
    }

    /// All that the worker wrote, once it has finished.
    pub fn poll_report(&self) -> Option<Vec<u8>> {
        self.report.try_recv().ok()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        self.child.wait().ok();
    }
}

/// In a worker: sleeps until one of `sources` is readable. It is false once the worker must stop.
pub fn wait_for_input<'a>(sources: impl Iterator<Item = BorrowedFd<'a>>, limit: Duration) -> bool {
    let stdin = io::stdin();
    let mut watched = vec![PollFd::from_borrowed_fd(stdin.as_fd(), PollFlags::IN)];
    watched.extend(sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
    rustix::event::poll(&mut watched, Some(&Timespec::try_from(limit).unwrap_or_default())).ok();
    watched[0].revents().is_empty()
}
