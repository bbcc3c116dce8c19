//! The loop of the main process: it keeps some workers busy, and prints what they lead to.

use std::io::ErrorKind;

use serde::de::DeserializeOwned;

use super::CheckPlan;
use super::job::Job;
use crate::app::failure::Failure;
use crate::app::os::{Console, Reactor};
use crate::app::session::Exit;
use crate::app::ui::Output;
use crate::grader::program::namespace::Isolation;
use crate::grader::program::{Strays, Worker, ports};

/// What a worker wrote, or why it could not be started.
pub(super) struct Answer(Result<Vec<u8>, String>);

impl Answer {
    pub fn read<T: DeserializeOwned>(self) -> Result<T, String> {
        let lost = |_| "the process that ran it was killed or could not isolate it; run it again";
        serde_json::from_slice(&self.0?).map_err(lost).map_err(String::from)
    }
}

/// The jobs of one command. An answer may lead to more jobs.
pub(super) trait Work {
    type Key;

    fn next_job(&mut self) -> Option<(Self::Key, Job)>;
    fn on_answer(&mut self, key: Self::Key, answer: Answer);
    /// Prints what is new.
    fn report(&mut self, output: &mut Output);
}

pub struct Pool {
    reactor: Reactor,
    console: Console,
    signal: Option<Exit>,
    pub output: Output,
}

impl Pool {
    /// From here on, a signal lets the grader clean up before it exits.
    pub fn new() -> Result<Self, Failure> {
        let reactor = Reactor::new()?;
        let console = Console::start(&reactor)?;
        Ok(Self { reactor, console, signal: None, output: Output::default() })
    }

    /// When it returns, every process that a job started is gone. It is false after a signal.
    pub(super) fn run<W: Work>(&mut self, plan: &CheckPlan, work: &mut W) -> Result<bool, Failure> {
        let shares_ports = plan.dialect.has_fixed_ports && plan.isolation == Isolation::None;
        let _reservation =
            shares_ports.then(ports::reserve_fixed).transpose().map_err(Failure::local)?;
        let strays = Strays::adopt();
        let outcome = self.keep_busy(plan.jobs, work);
        strays.end();
        outcome.map(|()| self.signal.is_none())
    }

    fn keep_busy<W: Work>(&mut self, jobs: usize, work: &mut W) -> Result<(), Failure> {
        let mut workers = Vec::<(W::Key, Worker)>::new();
        let mut held = None;
        loop {
            for (key, worker) in std::mem::take(&mut workers) {
                match worker.poll_report() {
                    Some(bytes) => work.on_answer(key, Answer(Ok(bytes))),
                    None => workers.push((key, worker)),
                }
            }
            while workers.len() < jobs
                && let Some((key, job)) = held.take().or_else(|| work.next_job())
            {
                let text = serde_json::to_string(&job).map_err(std::io::Error::from);
                match text.and_then(|text| Worker::start(&self.reactor, &text)) {
                    Ok(worker) => workers.push((key, worker)),
                    // The system is short of processes or files, which a finished worker will free.
                    Err(_) if !workers.is_empty() => {
                        held = Some((key, job));
                        break;
                    }
                    Err(why) => work.on_answer(key, Answer(Err(format!("cannot start t3: {why}")))),
                }
            }
            work.report(&mut self.output);
            self.console.write(&mut self.output);
            self.signal = self.reactor.poll_signal();
            if self.signal.is_some() || workers.is_empty() {
                return Ok(());
            }
            self.reactor.wait(None)?;
        }
    }

    /// Prints the rest. A signal, or output that was lost, outweighs `status`.
    pub fn finish(mut self, status: Result<Exit, Failure>) -> Result<Exit, Failure> {
        self.console.write(&mut self.output);
        self.console.flush(&mut self.reactor, self.signal.is_some());
        let status = status?;
        let is_lost = self.console.stdout_failure().is_some_and(|why| why != ErrorKind::BrokenPipe);
        match self.signal {
            Some(signal) => Ok(signal),
            None if is_lost => {
                Err(Failure::local("cannot write to stdout, so results are missing there"))
            }
            None => Ok(status),
        }
    }
}
