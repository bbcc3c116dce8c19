//! The steps that a check is written in.

use std::time::Duration;

use super::console::Printed;
use super::runner::Runner;
use super::{Run, SocketId, Traffic};

/// Judges the program's console text.
pub type Reading = Box<dyn Fn(&Printed) -> StepOutcome>;

/// `W` is a step on the wire, which each protocol defines for itself.
pub enum Step<W> {
    /// Says how to take a failure in the steps that follow.
    Blame(Blame),
    /// Sums up the steps so far, for the report of a failure.
    Note(String),
    Open(SocketId),
    /// Starts the program. `{program}` and `{opponent}` in the arguments stand for the two ports.
    Start(String),
    Type(String),
    /// Waits until the program has dealt with what it was given. It never fails for lack of time.
    Settle,
    Wait(Duration),
    /// Waits until the program has opened a port or has ended. It never fails, and tells whether the
    /// program starts at all. The opponent's port must be free.
    Starts,
    /// The program must have its UDP port open.
    Listens,
    /// The program must read what was typed.
    Reads,
    /// The program must not have ended.
    Runs,
    /// The program must end, and not by a crash.
    Exits,
    /// Waits for the program to end. It never fails. If the program does not end in order, a
    /// failure of one of these checks explains whatever goes wrong next.
    Finishes(&'static [&'static str]),
    /// If the program has ended the game here, so many steps are left out.
    MayEnd(usize),
    /// Later `Prints` steps take as old what was printed before this one.
    ForgetConsole,
    Prints(Reading),
    Wire(W),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Blame {
    /// The checks that test these steps. If one of them fails too, this check is skipped.
    pub excuses: &'static [&'static str],
    /// The other checks overlook this fault, so it cannot be why they fail.
    pub is_detail: bool,
    /// Empty, if no one cause is likely.
    pub cause: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mismatch {
    pub expected: String,
    pub got: String,
    /// Replaces the script's own guess.
    pub cause: Option<&'static str>,
}

impl Mismatch {
    pub fn new(expected: impl Into<String>, got: impl Into<String>) -> Self {
        Self { expected: expected.into(), got: got.into(), cause: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StepOutcome {
    Done,
    /// The mismatch is reported if time runs out, or the program ends.
    Waiting(Mismatch),
    Failed(Mismatch),
    /// The console text may or may not meet the requirement.
    Unclear(String),
}

/// Speaks one protocol to the program, as the script directs.
pub trait Opponent: Default + 'static {
    type WireStep;
    /// A program that repeats its datagrams may act while it seems only to wait for input.
    const PROGRAM_HAS_TIMERS: bool;

    /// Called again and again while the answer is `Waiting`.
    fn perform(&mut self, step: &Self::WireStep, traffic: &mut Traffic) -> StepOutcome;
    fn on_received(&mut self, socket: SocketId, bytes: &[u8], traffic: &mut Traffic);
    fn on_connected(&mut self, _socket: SocketId, _traffic: &mut Traffic) {}
    fn on_closed(&mut self, _socket: SocketId, _traffic: &mut Traffic) {}
    fn on_typed(&mut self, _line: &str) {}
    fn on_tick(&mut self, _traffic: &mut Traffic) {}

    /// Something that arrived while the script expected nothing.
    fn objection(&self, _traffic: &Traffic) -> Option<Mismatch> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PortPlan {
    /// The lab's two ports.
    Fixed {
        program_accepts: bool,
    },
    Free {
        program_is_higher: bool,
    },
}

/// One run of the program, from its start to a finding.
pub struct Script<O: Opponent> {
    pub(super) title: String,
    pub(super) is_role: bool,
    pub(super) ports: PortPlan,
    pub(super) assumed: &'static [&'static str],
    pub(super) steps: Vec<Step<O::WireStep>>,
}

impl<O: Opponent> Script<O> {
    /// Scripts of one check with the same title begin alike. If one cannot get as far as its test,
    /// the others are not tried.
    pub fn new(title: impl Into<String>, ports: PortPlan) -> Self {
        Self { title: title.into(), is_role: false, ports, assumed: &[], steps: Vec::new() }
    }

    /// As [`new`](Self::new), for one of two roles. Each role earns its own credit.
    pub fn in_role(title: &str, ports: PortPlan) -> Self {
        Self { is_role: true, ..Self::new(title, ports) }
    }

    /// A program that fails one of these checks is out of step, so no step of this script can judge
    /// it.
    pub fn assuming(self, assumed: &'static [&'static str]) -> Self {
        Self { assumed, ..self }
    }

    pub fn then(mut self, steps: impl IntoIterator<Item = Step<O::WireStep>>) -> Self {
        self.steps.extend(steps);
        self
    }

    pub fn wire(self, steps: impl IntoIterator<Item = O::WireStep>) -> Self {
        self.then(steps.into_iter().map(Step::Wire))
    }

    /// The next steps only prepare the test. The checks in `excuses` are about them.
    pub fn given(self, excuses: &'static [&'static str], cause: &'static str) -> Self {
        self.then([Step::Blame(Blame { excuses, is_detail: false, cause })])
    }

    /// The next steps are the test, and `cause` is the usual reason for failing it.
    pub fn test(self, cause: &'static str) -> Self {
        self.given(&[], cause)
    }

    /// As [`test`](Self::test), for a fault that the other checks overlook.
    pub fn test_detail(self, cause: &'static str) -> Self {
        self.then([Step::Blame(Blame { excuses: &[], is_detail: true, cause })])
    }

    /// The program may end the game in place of the steps that `add` adds.
    pub fn unless_ended(self, add: impl FnOnce(Self) -> Self) -> Self {
        let at = self.steps.len();
        let mut script = add(self);
        script.steps.insert(at, Step::MayEnd(script.steps.len() - at));
        script
    }

    pub fn note(self, did: impl Into<String>) -> Self {
        self.then([Step::Note(did.into())])
    }

    pub fn build(self) -> Box<dyn Run> {
        Box::new(Runner::new(self))
    }
}
