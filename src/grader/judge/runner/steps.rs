//! What each step of a script does, and when it is done.

use std::time::Duration;

use super::Runner;
use crate::grader::judge::console::Printed;
use crate::grader::judge::script::Reading;
use crate::grader::judge::{
    Activity, EarlyEnd, Mismatch, Operation, Opponent, Ports, Sample, Startup, Step, StepOutcome,
    questions,
};

/// Where the system cannot list open ports, a program that is silent for this long has opened its.
const BLIND_START_TIME: Duration = Duration::from_millis(300);
/// A program may show its result for a while before it exits. One that polls looks the same.
const LONGEST_PAUSE: Duration = Duration::from_millis(3200);
const DRAWS_IN_PLACE: &str =
    "t3 cannot read a screen that is redrawn in place, so a person must look at it";
const SWAPPED_PORTS: &str = "the acceptor's port and the inviter's are swapped";

impl<O: Opponent> Runner<O> {
    pub(super) fn perform(&mut self, step: &Step<O::WireStep>, sample: &Sample) -> StepOutcome {
        if matches!(step, Step::Settle | Step::Wait(_) | Step::Listens | Step::Exits)
            && let Some(objection) = self.opponent.objection(&self.traffic)
        {
            return StepOutcome::Failed(objection);
        }
        let wait_unless = |is_done: bool, expected: &str, got: &str| match is_done {
            true => StepOutcome::Done,
            false => StepOutcome::Waiting(Mismatch::new(expected, got)),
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
            Step::LeavesOpponentsPort => return self.judge_ports(sample),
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
        let is_known =
            self.listens(sample) || sample.is_opponents_port_open || self.is_out_of_time();
        if is_known {
            self.note_startup();
        }
        is_known
    }

    /// For a program that has had its time to get going.
    pub(super) fn note_startup(&mut self) {
        self.startup = match self.termination {
            Some(end) if self.startup != Startup::Seen => {
                Startup::Ended(EarlyEnd { how: end.to_string(), output: self.console.last_lines() })
            }
            _ => Startup::Seen,
        };
    }

    fn judge_ports(&mut self, sample: &Sample) -> StepOutcome {
        let Ports { program, opponent } = self.traffic.ports;
        if !sample.is_opponents_port_open || sample.is_listening == Some(true) {
            return StepOutcome::Done;
        }
        StepOutcome::Failed(Mismatch {
            expected: format!("it to listen on port {program}"),
            got: format!("a program that listens on port {opponent}"),
            cause: Some(SWAPPED_PORTS),
        })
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

    /// Nor does any forbid "Your name?" or "Accept? (y/n)". Tells whether it has typed an answer.
    pub(super) fn answer_extra_question(&mut self) -> bool {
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
