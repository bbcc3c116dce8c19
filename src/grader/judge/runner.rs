//! Plays one script. The event loop feeds it what the program does, and carries out what it asks.

use std::collections::VecDeque;
use std::time::Duration;

use super::console::{self, ConsoleText, Printed};
use super::script::{Blame, Reading};
use super::{
    Activity, Breach, EarlyEnd, Mismatch, Observation, Operation, Opponent, Patience, PortPlan,
    Ports, Sample, Script, Startup, Step, StepOutcome, Termination, Traffic, board, questions,
};

/// A program that has printed this much since the last sample may have waited for us to read it.
const BURST_BYTES: usize = 1024;

/// Enough for a question before and after every move.
const MAX_ANSWERS: usize = 32;

const ENDED_AT_ONCE: &str = "it ended before it opened its port or sent anything";
const MEMORY_FAULT: &str = "it uses memory that is not its own: run it under valgrind";

/// Where the system cannot list open ports, a program that is silent for this long has opened its.
const BLIND_START_TIME: Duration = Duration::from_millis(300);
/// A program may show its result for a while before it exits. One that polls looks the same.
const LONGEST_PAUSE: Duration = Duration::from_millis(3200);
const DRAWS_IN_PLACE: &str =
    "t3 cannot read a screen that is redrawn in place, so a person must look at it";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    Passed,
    Unclear(String),
    Failed(Breach),
}

/// All that a finished script has to tell.
#[derive(Debug)]
pub struct RunRecord {
    pub title: String,
    /// The title names one of the program's two roles.
    pub is_role: bool,
    pub finding: Finding,
    pub steps_left: usize,
    /// The port on which a `Starts` step found the program.
    pub open_port: Option<u16>,
    pub startup: Startup,
    pub transcript: Vec<String>,
}

impl RunRecord {
    pub fn has_failed(&self) -> bool {
        matches!(self.finding, Finding::Failed(_))
    }
}

/// A script in progress, of any protocol.
pub trait Run {
    fn title(&self) -> &str;
    /// Whether the title names one of the program's two roles.
    fn is_role(&self) -> bool;
    fn port_plan(&self) -> PortPlan;
    /// `manner` counts up to [`Dialect::manners`](super::Dialect::manners).
    fn begin(&mut self, ports: Ports, timeout: Duration, manner: usize);
    /// Whether the next sample needs the open ports, which are slow to find out.
    fn awaits_port(&self) -> bool;
    /// Takes a sample, and all that was observed by the time that it was taken.
    fn advance(&mut self, sample: Sample, observations: Vec<Observation>) -> Option<RunRecord>;
    fn poll_operation(&mut self) -> Option<Operation>;
    /// How soon to advance again, if nothing happens first.
    fn poll_interval(&self) -> Duration;
}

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
    open_port: Option<u16>,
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
            open_port: None,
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
            is_role: self.is_role,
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

/// What each step of a script does, and when it is done.
impl<O: Opponent> Runner<O> {
    fn perform(&mut self, step: &Step<O::WireStep>, sample: &Sample) -> StepOutcome {
        if matches!(step, Step::Settle | Step::Wait(_) | Step::Listens | Step::Exits)
            && let Some(objection) = self.opponent.objection(&self.traffic)
        {
            return StepOutcome::Failed(objection);
        }
        let wait_unless = |is_done: bool, expected: &str, got: &str| {
            if is_done {
                StepOutcome::Done
            } else {
                StepOutcome::Waiting(Mismatch::new(expected, got))
            }
        };
        match step {
            Step::Blame(blame) => self.blame = *blame,
            Step::Note(did) => self.traffic.did.clone_from(did),
            Step::Open(socket) => self.traffic.open(*socket),
            Step::Start(arguments) => self.start(arguments),
            Step::Type(line) => self.type_line(line),
            Step::ForgetConsole => self.console.forget(),
            Step::Settle => return wait_unless(self.patience.has_settled(), "", ""),
            Step::Wait(time) => {
                let is_done = self.patience.elapsed() >= *time || self.termination.is_some();
                return wait_unless(is_done, "", "");
            }
            Step::Starts => return wait_unless(self.has_started_or_ended(sample), "", ""),
            Step::Listens => {
                let expected = format!("it to listen on port {}", self.traffic.ports.program);
                return wait_unless(self.listens(sample), &expected, "nothing on that port");
            }
            Step::Reads => {
                let has_read = sample.unread < self.typed_bytes;
                return wait_unless(has_read, "it to read that", "a program that does not read");
            }
            Step::Runs => return wait_unless(self.termination.is_none(), "it to go on", ""),
            Step::Exits => return self.await_exit(sample),
            Step::Finishes(checks) => {
                let is_in_order = self.termination.is_some_and(|end| end.crash().is_none());
                self.follows_from = if is_in_order { &[] } else { checks };
                self.decline_another_game();
                return wait_unless(self.termination.is_some() || self.is_out_of_time(), "", "");
            }
            Step::MayEnd(steps) => return wait_unless(self.skip_if_over(*steps, sample), "", ""),
            Step::Prints(reading) => return self.read_console(reading),
            Step::Wire(step) => return self.opponent.perform(step, &mut self.traffic),
        }
        StepOutcome::Done
    }

    fn start(&mut self, arguments: &str) {
        let Ports { program, opponent } = self.traffic.ports;
        let arguments = arguments
            .replace("{program}", &program.to_string())
            .replace("{opponent}", &opponent.to_string());
        self.traffic.record("t3 ran", &format!("PROGRAM {arguments}"));
        self.traffic.did = match arguments.as_str() {
            "" => "started it with no arguments".into(),
            _ => format!("started it with \"{arguments}\""),
        };
        let words = arguments.split_whitespace().map(String::from).collect();
        self.traffic.operations.push_back(Operation::Start(words));
    }

    fn type_line(&mut self, line: &str) {
        if self.termination.is_none() {
            self.console.end_line(&mut self.traffic);
            self.typed_at = self.console.size();
            self.traffic.record("t3 typed", line);
            self.traffic.did = format!("typed {line}");
            self.typed_bytes = line.len() + 1;
            self.opponent.on_typed(line);
            self.traffic.operations.push_back(Operation::Type(line.into()));
        }
    }

    fn listens(&mut self, sample: &Sample) -> bool {
        let seems_ready = self.patience.silent() >= BLIND_START_TIME.min(self.timeout / 2)
            && sample.activity == Activity::Unknown;
        let listens = sample.is_listening.unwrap_or(seems_ready);
        if listens {
            self.startup = Startup::Seen;
        }
        listens
    }

    fn has_started_or_ended(&mut self, sample: &Sample) -> bool {
        self.open_port = sample.open_port;
        let is_known = self.listens(sample) || self.open_port.is_some() || self.is_out_of_time();
        if is_known {
            self.note_startup();
        }
        is_known
    }

    /// For a program that has had its time to get going.
    fn note_startup(&mut self) {
        self.startup = match self.termination {
            Some(end) if self.startup != Startup::Seen => {
                Startup::Ended(EarlyEnd { how: end.to_string(), output: self.console.last_lines() })
            }
            _ => Startup::Seen,
        };
    }

    /// No handout forbids "Play again?" or "Press Enter".
    fn decline_another_game(&mut self) {
        if !self.has_declined
            && let Some(answer) = questions::to_leave(&self.console.tail(0))
        {
            self.has_declined = true;
            self.type_line(&answer);
        }
    }

    /// No handout forbids "Your name?" or "Accept? (y/n)". Returns true if it typed an answer.
    fn answer_extra_question(&mut self) -> bool {
        let may_answer =
            self.answers_left > 0 && self.termination.is_none() && self.patience.has_settled();
        let answer = may_answer.then(|| questions::to_go_on(&self.console.tail(self.typed_at)));
        let Some(answer) = answer.flatten() else { return false };
        let did = std::mem::take(&mut self.traffic.did);
        self.type_line(&answer);
        self.traffic.did = did;
        self.answers_left -= 1;
        self.patience.begin_step();
        true
    }

    fn await_exit(&mut self, sample: &Sample) -> StepOutcome {
        let got = match (self.termination, sample.activity) {
            (Some(ended), _) if ended.crash().is_none() => return StepOutcome::Done,
            (Some(crash), _) => {
                return StepOutcome::Failed(Mismatch::new("it to exit", crash.to_string()));
            }
            (None, Activity::Blocked) => "a program that waits for more",
            (None, _) => "a program that keeps running",
        };
        self.decline_another_game();
        StepOutcome::Waiting(Mismatch::new("it to exit", got))
    }

    /// False while it is too soon to tell.
    fn skip_if_over(&mut self, steps: usize, sample: &Sample) -> bool {
        let pauses = sample.activity > Activity::Idle
            && sample.activity != Activity::Unknown
            && self.patience.spent() < LONGEST_PAUSE;
        if pauses || !self.patience.has_settled() {
            return false;
        }
        self.has_ended_early = match self.termination {
            Some(end) => end.crash().is_none(),
            None => self.console.asks_to_leave_now(),
        };
        if self.has_ended_early {
            self.steps.drain(..steps.min(self.steps.len()));
        }
        true
    }

    /// A long text is slow to judge, so that waits for a pause and is not done twice.
    fn read_console(&mut self, judge: &Reading) -> StepOutcome {
        let size = self.console.size();
        let is_due = self.patience.has_settled() || self.is_out_of_time();
        match &self.reading {
            Some((read, outcome)) if *read == size => outcome.clone(),
            _ if !is_due => StepOutcome::Waiting(Mismatch::new("", "")),
            _ => {
                let printed = Printed {
                    earlier: self.console.earlier(),
                    recent: self.console.recent(),
                    has_ended_early: self.has_ended_early,
                };
                let outcome = match judge(&printed) {
                    StepOutcome::Waiting(_) if self.console.draws_in_place() => {
                        StepOutcome::Unclear(DRAWS_IN_PLACE.into())
                    }
                    outcome => outcome,
                };
                self.reading = Some((size, outcome.clone()));
                outcome
            }
        }
    }
}

impl<O: Opponent> Run for Runner<O> {
    fn title(&self) -> &str {
        &self.title
    }

    fn is_role(&self) -> bool {
        self.is_role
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
        matches!(self.steps.front(), Some(Step::Listens | Step::Starts))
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
            open_port: self.open_port,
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
