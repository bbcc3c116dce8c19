//! `t3 pipe`. Each link is a library socket with a thread for each direction. The main thread
//! watches for signals, and does all the talking.
//!
//! | file | job |
//! |---|---|
//! | `copy` | The pipe's protocol, between a link and two ends |
//! | `stdio`, `tcp` | The two kinds of ends |
//! | `way` | Makes a link: by a code, by a call, or by listening |
//! | `service` | `--to` and `--from`, which serve many connections |
//! | `advice`, `progress` | What the user is told |

mod advice;
mod copy;
mod progress;
pub mod service;
mod stdio;
mod tcp;
mod way;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use copy::{Counts, Role};
use mio::Waker;
use progress::Progress;
use stdio::Signals;
pub use stdio::Stdio;
pub use way::{Terms, Way};

use crate::app::failure::Failure;
use crate::app::os::logger;
use crate::app::os::reactor::{Reactor, spawn};
use crate::app::session::Exit;
use crate::{Time, earliest};

/// Notes that find no room are left out.
const MAX_REPORTS: usize = 256;
/// The log's lines wake nobody, so with `-v` the main thread looks for them this often.
const LOG_INTERVAL: Duration = Duration::from_millis(100);
/// After a failure or a signal, the other side is told for this long.
const GOODBYE_PATIENCE: Duration = Duration::from_millis(500);

/// What one pipe joins to its link.
pub enum Ends {
    Standard(Stdio),
    /// A TCP server, which is called when the other side has come.
    Server(Vec<SocketAddr>),
}

enum Report {
    Note(String),
    /// Is shown even with `--quiet`.
    Error(String),
    /// The main thread answers once it has seen every signal that came before.
    CatchUp(SyncSender<()>),
    /// The outcome is known. The link may still be saying goodbye.
    Outcome(Result<(), Failure>),
    /// The link has ended.
    Gone,
}

/// Hands reports from any thread to the main one.
#[derive(Clone)]
struct Reporter {
    sender: SyncSender<Report>,
    waker: Arc<Waker>,
}

impl Reporter {
    /// It never waits, as a link's own thread calls it.
    fn note(&self, text: impl Into<String>) {
        self.sender.try_send(Report::Note(text.into())).ok();
        self.waker.wake().ok();
    }

    fn report(&self, report: Report) {
        self.sender.send(report).ok();
        self.waker.wake().ok();
    }
}

/// Runs one pipe to its end.
pub fn run(way: Way, ends: Ends, terms: Terms) -> Result<Exit, Failure> {
    let (mut main, reporter) = MainThread::new(terms.is_quiet)?;
    let counts = Arc::new(Counts::default());
    let call = way.start(&terms, &reporter)?;
    let control = call.control();
    if !terms.is_quiet {
        main.progress = Progress::on_terminal(counts.clone(), control.clone());
    }
    let signals = main.signals.clone();
    spawn("pipe", move || {
        let report = {
            let reporter = reporter.clone();
            move |outcome| reporter.report(Report::Outcome(outcome))
        };
        let role = if matches!(ends, Ends::Server(_)) { Role::Server } else { Role::Plain };
        let open = || match ends {
            Ends::Standard(stdio) => stdio.open(signals, reporter.clone()),
            Ends::Server(addresses) => tcp::connect(&addresses).map(tcp::server_ends),
        };
        match call.wait(&reporter) {
            Ok(socket) => copy::run(socket, role, &terms, open, &counts, report),
            Err(failure) => report(Err(failure)),
        }
        reporter.report(Report::Gone);
    })?;

    let outcome = main.until_outcome();
    let is_complete = matches!(outcome, Ok(Exit::Result));
    if let Some(progress) = &mut main.progress
        && !main.signals.has_hung_up()
    {
        progress.finish(is_complete);
    }
    // After a signal nothing more is worth sending. But a failure must reach the other side, and so
    // must what a program wrote before it hung up.
    let is_signalled = matches!(outcome, Ok(Exit::Interrupted | Exit::Terminated));
    if !is_signalled || main.signals.has_hung_up() {
        main.until_gone((!is_complete).then_some(GOODBYE_PATIENCE))?;
    }
    control.abort();
    main.until_gone(Some(GOODBYE_PATIENCE))?;
    main.signals.die_if_hung_up();
    outcome
}

struct MainThread {
    reactor: Reactor,
    signals: Signals,
    reports: Receiver<Report>,
    progress: Option<Progress>,
    is_quiet: bool,
    is_link_gone: bool,
}

impl MainThread {
    fn new(is_quiet: bool) -> io::Result<(Self, Reporter)> {
        let reactor = Reactor::new()?;
        let signals = Signals::watch(reactor.waker())?;
        let (sender, reports) = sync_channel(MAX_REPORTS);
        let reporter = Reporter { sender, waker: reactor.waker() };
        let main =
            Self { reactor, signals, reports, progress: None, is_quiet, is_link_gone: false };
        Ok((main, reporter))
    }

    fn until_outcome(&mut self) -> Result<Exit, Failure> {
        loop {
            let outcome = self.take_reports();
            // The same signal may have killed our reader or our writer, so it explains any failure.
            if let Some(exit) = self.signals.caught() {
                return Ok(exit);
            }
            if let Some(outcome) = outcome {
                return outcome.map(|()| Exit::Result);
            }
            let now = self.reactor.now();
            let redraw_at = self.progress.as_mut().map(|progress| progress.update(now));
            self.wait(redraw_at)?;
        }
    }

    /// Waits for the link's end. With no `patience`, only a signal cuts that short.
    fn until_gone(&mut self, patience: Option<Duration>) -> io::Result<()> {
        let deadline = patience.map(|patience| self.reactor.now() + patience);
        loop {
            self.take_reports();
            let is_over = match deadline {
                Some(deadline) => self.reactor.now() >= deadline,
                None => self.signals.caught().is_some(),
            };
            if self.is_link_gone || is_over {
                return Ok(());
            }
            self.wait(deadline)?;
        }
    }

    fn wait(&mut self, deadline: Option<Time>) -> io::Result<()> {
        let is_logging = log::max_level() > log::LevelFilter::Warn;
        let log_at = is_logging.then(|| self.reactor.now() + LOG_INTERVAL);
        self.reactor.wait(earliest([deadline, log_at]))?;
        // `signals` has the same news sooner, so the reactor's only has to be cleared.
        self.reactor.poll_signal();
        Ok(())
    }

    /// Returns the first outcome among the reports, if there is one.
    fn take_reports(&mut self) -> Option<Result<(), Failure>> {
        let mut first_outcome = None;
        logger::take_lines().iter().for_each(|line| self.say(line));
        while let Ok(report) = self.reports.try_recv() {
            match report {
                Report::Note(_) if self.is_quiet || stdio::is_terminal_taken() => {}
                Report::Note(text) | Report::Error(text) => self.say(&text),
                Report::CatchUp(answer) => drop(answer.send(())),
                Report::Outcome(outcome) => first_outcome = first_outcome.or(Some(outcome)),
                Report::Gone => self.is_link_gone = true,
            }
        }
        first_outcome
    }

    fn say(&self, text: &str) {
        if let Some(progress) = &self.progress {
            progress.clear();
        }
        writeln!(io::stderr(), "{text}").ok();
    }
}
