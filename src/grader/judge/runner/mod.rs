//! Plays one script. The event loop feeds it what the program does, and carries out what it asks.

mod steps;

use std::collections::VecDeque;
use std::time::Duration;

use super::console::{self, ConsoleText};
use super::script::Blame;
use super::{
    Activity, Breach, Finding, Mismatch, Observation, Operation, Opponent, Patience, PortPlan,
    Ports, Run, RunRecord, Sample, Script, Startup, Step, StepOutcome, Termination, Traffic, board,
};

/// A program that has printed this much since the last sample may have waited for us to read it.
const BURST_BYTES: usize = 1024;

/// Enough for a question before and after every move.
const MAX_ANSWERS: usize = 32;

const ENDED_AT_ONCE: &str = "it ended before it opened its port or sent anything";
const MEMORY_FAULT: &str = "it uses memory that is not its own: run it under valgrind";

pub(super) struct Runner<O: Opponent> {
    title: String,
    is_role: bool,
    port_plan: PortPlan,
    assumed: &'static [&'static str],
    steps: VecDeque<Step<O::WireStep>>,
    timeout: Duration,
    opponent: O,
    traffic: Traffic,
    console: ConsoleText,
    patience: Patience,
    blame: Blame,
    follows_from: &'static [&'static str],
    typed_bytes: usize,
    has_declined: bool,
    /// The size of the console text when a line was last typed.
    typed_at: usize,
    answers_left: usize,
    has_ended_early: bool,
    /// The size of the console text that the current `Prints` step last read, and its verdict.
    reading: Option<(usize, StepOutcome)>,
    startup: Startup,
    termination: Option<Termination>,
}

impl<O: Opponent> Runner<O> {
    pub fn new(script: Script<O>) -> Self {
        Self {
            title: script.title,
            is_role: script.is_role,
            port_plan: script.ports,
            assumed: script.assumed,
            steps: script.steps.into(),
            timeout: Duration::ZERO,
            opponent: O::default(),
            traffic: Traffic::default(),
            console: ConsoleText::default(),
            patience: Patience::default(),
            blame: Blame::default(),
            follows_from: &[],
            typed_bytes: 0,
            has_declined: false,
            typed_at: 0,
            answers_left: MAX_ANSWERS,
            has_ended_early: false,
            reading: None,
            startup: Startup::Unknown,
            termination: None,
        }
    }

    fn observe(&mut self, observation: Observation) -> Result<(), Mismatch> {
        if matches!(observation, Observation::Connected(_) | Observation::Received(..)) {
            self.startup = Startup::Seen;
        }
        let Self { opponent, traffic, .. } = self;
        match observation {
            Observation::Printed(bytes) => self.console.push(&bytes, traffic),
            Observation::Connected(socket) => opponent.on_connected(socket, traffic),
            Observation::Received(socket, bytes) => opponent.on_received(socket, &bytes, traffic),
            Observation::Closed(socket) => opponent.on_closed(socket, traffic),
            Observation::Ended(termination) => {
                self.console.end_line(traffic);
                traffic.record("it ended", &termination.to_string());
                self.termination = Some(termination);
            }
            Observation::Excess(excess) => {
                let mismatch = Mismatch::new("it to stay within limits", excess);
                return Err(Mismatch { cause: Some(""), ..mismatch });
            }
        }
        self.patience.on_news();
        Ok(())
    }

    fn is_out_of_time(&self) -> bool {
        self.patience.is_over(self.timeout, O::PROGRAM_HAS_TIMERS)
    }

    /// The finding, if the step has waited long enough.
    fn give_up(&mut self, step: &Step<O::WireStep>, outcome: StepOutcome) -> Option<Finding> {
        let is_over = self.is_out_of_time();
        let mut mismatch = match (outcome, step) {
            (StepOutcome::Failed(mismatch), _) => mismatch,
            (_, Step::Settle | Step::Wait(_) | Step::MayEnd(_)) => return None,
            (StepOutcome::Unclear(why), _) if is_over => return Some(Finding::Unclear(why)),
            (StepOutcome::Waiting(mismatch), Step::Prints(_)) if is_over => mismatch,
            (StepOutcome::Waiting(mismatch), _) if is_over => match (self.termination, step) {
                (None, _) => mismatch,
                (Some(end), Step::Wire(_)) => {
                    Mismatch { got: format!("{}, and {end}", mismatch.got), ..mismatch }
                }
                (Some(end), _) => Mismatch { got: end.to_string(), ..mismatch },
            },
            _ => return None,
        };
        // Where the arguments are wrong or the port is taken, the program is meant to end at once.
        if !matches!(step, Step::Exits | Step::Prints(_)) {
            self.note_startup();
        }
        mismatch.cause = mismatch.cause.or(self.cause_of_its_end());
        Some(self.fail(mismatch))
    }

    /// The script's guess is about a program that runs on, so these causes come first.
    fn cause_of_its_end(&self) -> Option<&'static str> {
        match (&self.startup, self.termination?) {
            (Startup::Unknown, _) => None,
            (_, end) if end.is_memory_fault() => Some(MEMORY_FAULT),
            (Startup::Ended(_), _) => Some(ENDED_AT_ONCE),
            (Startup::Seen, end) => end.crash().map(|_| ""),
        }
    }

    fn fail(&mut self, mismatch: Mismatch) -> Finding {
        self.console.end_line(&mut self.traffic);
        let cause = mismatch.cause.unwrap_or(self.blame.cause);
        Finding::Failed(Breach {
            run: self.title.clone(),
            did: self.traffic.did.clone(),
            expected: mismatch.expected,
            got: mismatch.got,
            cause: (!cause.is_empty()).then(|| cause.into()),
            printed: console::quote(&self.console.last_line())
                .filter(|line| board::has_words(line)),
            excuses: self.blame.excuses.iter().chain(self.assumed).map(|&id| id.into()).collect(),
            follows_from: self.follows_from.iter().map(|&id| id.into()).collect(),
            is_detail: self.blame.is_detail,
        })
    }

    fn play(&mut self, sample: Sample, observations: Vec<Observation>) -> Option<Finding> {
        if let Err(excess) = observations.into_iter().try_for_each(|seen| self.observe(seen)) {
            return Some(self.fail(excess));
        }
        self.opponent.on_tick(&mut self.traffic);
        if self.answer_extra_question() {
            return None;
        }
        while let Some(step) = self.steps.pop_front() {
            let outcome = self.perform(&step, &sample);
            if outcome != StepOutcome::Done {
                let finding = self.give_up(&step, outcome);
                self.steps.push_front(step);
                return finding;
            }
            self.patience.begin_step();
            self.reading = None;
            // The next step must not judge by a sample from before this one took effect.
            if !self.traffic.operations.is_empty() || self.awaits_port() {
                return None;
            }
        }
        Some(Finding::Passed)
    }
}

impl<O: Opponent> Run for Runner<O> {
    fn title(&self) -> &str {
        &self.title
    }

    fn port_plan(&self) -> PortPlan {
        self.port_plan
    }

    fn begin(&mut self, ports: Ports, timeout: Duration, manner: usize) {
        self.traffic.ports = ports;
        self.traffic.manner = manner;
        self.timeout = timeout;
    }

    fn awaits_port(&self) -> bool {
        matches!(self.steps.front(), Some(Step::Listens | Step::Starts | Step::LeavesOpponentsPort))
    }

    fn advance(&mut self, mut sample: Sample, observations: Vec<Observation>) -> Option<RunRecord> {
        let printed = observations.iter().map(|seen| match seen {
            Observation::Printed(bytes) => bytes.len(),
            _ => 0,
        });
        // A program that waits for room in its terminal looks like one that waits for input.
        if printed.sum::<usize>() >= BURST_BYTES && sample.activity != Activity::Ended {
            sample.activity = Activity::Busy;
        }
        self.traffic.now = sample.now;
        self.patience.on_sample(sample);
        let finding = self.play(sample, observations)?;
        self.console.end_line(&mut self.traffic);
        Some(RunRecord {
            title: self.title.clone(),
            is_role: self.is_role,
            finding,
            steps_left: self.steps.len(),
            startup: std::mem::take(&mut self.startup),
            transcript: std::mem::take(&mut self.traffic.transcript),
        })
    }

    fn poll_operation(&mut self) -> Option<Operation> {
        self.traffic.operations.pop_front()
    }

    fn poll_interval(&self) -> Duration {
        (self.patience.elapsed() / 2).clamp(Duration::from_millis(1), Duration::from_millis(25))
    }
}
