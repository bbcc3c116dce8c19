//! The output of a program that runs unattended. A record that stdout cannot take goes to stderr.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, ErrorKind};

use super::{Console, Reactor, logger};
use crate::app::failure::Failure;
use crate::app::ui::Output;

/// With this much unwritten, traces are left out. The rest of the console's queue is for records.
const NO_TRACES_ABOVE: usize = 2 << 20;
const NO_RECORDS_ABOVE: usize = 7 << 19;
/// Each flush waits for half a second at most.
const FLUSHES_AT_EXIT: usize = 4;

pub struct RecordLog {
    console: Console,
    /// Handed to the console once in each turn of the loop, as that wakes its thread.
    pending: Output,
    /// The bytes that wait for stdout, here and in the console.
    unwritten: usize,
    /// The latest records: at least all that may not have been written yet.
    recent: VecDeque<String>,
    recent_bytes: usize,
    stdout_failure: Option<ErrorKind>,
    /// How many records went to stderr instead.
    diverted: u64,
    has_left_out_traces: bool,
}

impl RecordLog {
    pub fn start(reactor: &Reactor) -> io::Result<Self> {
        super::pgn_file::survive_file_size_limit();
        Ok(Self {
            console: Console::start(reactor)?,
            pending: Output::default(),
            unwritten: 0,
            recent: VecDeque::new(),
            recent_bytes: 0,
            stdout_failure: None,
            diverted: 0,
            has_left_out_traces: false,
        })
    }

    /// A line for stdout that may be left out.
    pub fn trace(&mut self, line: impl Display) {
        if self.unwritten <= NO_TRACES_ABOVE {
            self.print(line);
        } else if !std::mem::replace(&mut self.has_left_out_traces, true) {
            self.warn("t3: stdout is read too slowly, so traces are left out.");
        }
    }

    /// A line for stdout that must not be lost.
    pub fn record(&mut self, line: String) {
        if self.stdout_failure.is_some() || self.unwritten > NO_RECORDS_ABOVE {
            return self.divert(line);
        }
        self.print(&line);
        self.recent_bytes += line.len() + 1;
        self.recent.push_back(line);
    }

    pub fn print(&mut self, line: impl Display) {
        if self.stdout_failure.is_none() {
            let line = line.to_string();
            self.unwritten += line.len() + 1;
            self.pending.line(line);
        }
    }

    /// A line for stderr. It is left out if it could take the place of a record in the queue.
    pub fn warn(&mut self, line: impl Display) {
        if self.unwritten <= NO_RECORDS_ABOVE {
            self.report(line);
        }
    }

    /// A line for stderr that must not be lost.
    pub fn report(&mut self, line: impl Display) {
        self.pending.warn(line);
    }

    fn divert(&mut self, record: String) {
        if self.diverted == 0 && self.stdout_failure.is_none() {
            self.report("t3: nobody reads stdout. Results that do not fit go to stderr.");
        }
        self.diverted += 1;
        self.report(record);
    }

    /// The loop is woken when the reader has caught up.
    pub fn is_backed_up(&self) -> bool {
        self.console.is_backed_up()
    }

    /// Call it on every turn of the loop.
    pub fn check(&mut self) {
        logger::take_lines().into_iter().for_each(|line| self.warn(line));
        self.console.write(&mut self.pending);
        // Read first, as a write that fails also leaves the queue.
        self.unwritten = self.console.queued();
        if let (None, Some(kind)) = (self.stdout_failure, self.console.stdout_failure()) {
            self.stdout_failure = Some(kind);
            self.report(format!("t3: cannot write to stdout ({kind}). Results go to stderr."));
            self.divert_recent();
            self.console.write(&mut self.pending);
        }
        while let Some(length) = self.recent.front().map(|record| record.len() + 1)
            && self.recent_bytes - length >= self.unwritten
        {
            self.recent.pop_front();
            self.recent_bytes -= length;
        }
    }

    fn divert_recent(&mut self) {
        self.recent_bytes = 0;
        std::mem::take(&mut self.recent).into_iter().for_each(|record| self.divert(record));
    }

    /// Writes all that is left. Fails unless stdout has taken every record.
    pub fn finish(mut self, reactor: &mut Reactor) -> Result<(), Failure> {
        self.check();
        (0..FLUSHES_AT_EXIT).for_each(|_| self.console.flush(reactor, true));
        self.check();
        self.divert_recent();
        self.console.write(&mut self.pending);
        self.console.flush(reactor, true);
        let why = match (self.stdout_failure, self.diverted) {
            // A reader that leaves early, and misses no record, had all that it wanted.
            (None | Some(ErrorKind::BrokenPipe), 0) => return Ok(()),
            (Some(kind), _) => kind.to_string(),
            (None, _) => "it was not read".into(),
        };
        let count = self.diverted;
        Err(Failure::local(format!("stdout is incomplete ({why}); results on stderr: {count}")))
    }
}
