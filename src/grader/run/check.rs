//! The work of `t3 check`: every check of every program.

use super::job::Job;
use super::pool::{Answer, Work};
use super::{CheckPlan, Pool};
use crate::app::failure::Failure;
use crate::app::session::Exit;
use crate::app::ui::Output;
use crate::grader::judge::{Breach, Findings, Startup};
use crate::grader::program::Launch;
use crate::grader::program::namespace::Isolation;
use crate::grader::report::{CheckView, Graded};

const INTERRUPTED: &str = "t3 check was interrupted";

pub struct Program {
    /// As the user wrote it.
    pub name: String,
    pub launch: Launch,
}

struct Checking<'a> {
    plan: &'a CheckPlan,
    programs: &'a [Program],
    view: &'a CheckView,
    /// One for each check of the first program, then of the second, and so on.
    findings: Vec<Option<Findings>>,
    started: usize,
    answered: usize,
    graded: Vec<Graded>,
}

/// Returns every program's results. After a signal, those are what was found so far.
pub fn run(
    pool: &mut Pool,
    plan: &CheckPlan,
    programs: &[Program],
    view: &CheckView,
) -> Result<Vec<Graded>, Failure> {
    if plan.isolation == Isolation::None && plan.jobs == 1 && programs.len() > 1 {
        pool.output.warn("This system gives t3 no private network, so checks run one at a time.");
    }
    let findings = vec![None; programs.len() * plan.checks.len()];
    let mut checking =
        Checking { plan, programs, view, findings, started: 0, answered: 0, graded: Vec::new() };
    if !pool.run(plan, &mut checking)? {
        checking.abandon_the_rest();
        checking.report(&mut pool.output);
    }
    view.finish(&plan.checks, &checking.graded, &mut pool.output);
    Ok(checking.graded)
}

pub fn status(class: &[Graded]) -> Exit {
    if class.iter().any(|program| program.error.is_some()) {
        Exit::LocalFailure
    } else if class.iter().any(|program| program.count("fail") > 0) {
        Exit::PeerAtFault
    } else {
        Exit::Result
    }
}

impl Checking<'_> {
    fn abandon_the_rest(&mut self) {
        // A check that stumbled cannot be judged without the checks that might excuse it.
        let stands_alone = |findings: &Findings| {
            findings.breaches.iter().all(Breach::stands_alone)
                && !matches!(findings.startup, Startup::Ended(_))
        };
        for slot in &mut self.findings {
            *slot = slot.take().filter(stands_alone).or(Some(Findings::not_run(INTERRUPTED)));
        }
        self.answered = self.findings.len();
    }
}

impl Work for Checking<'_> {
    type Key = usize;

    fn next_job(&mut self) -> Option<(usize, Job)> {
        let (index, count) = (self.started, self.plan.checks.len());
        let launch = self.programs.get(index / count)?.launch.clone();
        self.started += 1;
        Some((index, self.plan.job(index % count, launch)))
    }

    fn on_answer(&mut self, index: usize, answer: Answer) {
        let mut findings = answer.read().unwrap_or_else(Findings::not_run);
        if !self.view.is_verbose {
            findings.transcript = Vec::new();
        }
        self.findings[index] = Some(findings);
        self.answered += 1;
    }

    /// Programs are reported in the order in which they were named.
    fn report(&mut self, output: &mut Output) {
        let count = self.plan.checks.len();
        while let Some(program) = self.programs.get(self.graded.len())
            && let slots = &mut self.findings[self.graded.len() * count..][..count]
            && slots.iter().all(Option::is_some)
        {
            let findings = slots.iter_mut().filter_map(Option::take).collect();
            let graded = Graded::new(&program.name, &self.plan.checks, findings);
            self.view.program(self.graded.len(), &graded, output);
            self.graded.push(graded);
        }
        let (done, total) = (self.answered, self.findings.len());
        if done < total {
            self.view.progress.show(&format!("Checking: {done} of {total}"), output);
        }
    }
}
