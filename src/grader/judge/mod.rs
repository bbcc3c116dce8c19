//! What `t3 check` knows about judging a program, whatever protocol the program speaks.
//!
//! A [`Check`] is one requirement, and some [`Script`]s that test it. Each script starts the
//! program afresh, and plays its user and its opponent. One runner plays every script, and touches
//! no process or socket itself. The checks themselves are in `dialects`.

pub mod board;
pub mod console;
mod findings;
pub mod games;
pub mod grade;
mod patience;
mod questions;
pub mod result;
mod runner;
mod script;
mod traffic;

pub use findings::{Breach, EarlyEnd, Findings, RunError, Startup};
pub use grade::CheckResult;
pub use patience::{Activity, Patience, Sample};
pub use runner::{Finding, Run, RunRecord};
pub use script::{Mismatch, Opponent, PortPlan, Script, Step, StepOutcome};
pub use traffic::{Observation, Operation, Ports, SocketId, Termination, Traffic};

use crate::util::text::escape;

/// The checks for one protocol.
#[derive(Debug)]
pub struct Dialect {
    pub name: &'static str,
    pub checks: &'static [Check],
    /// If so, two runs cannot share a network.
    pub has_fixed_ports: bool,
    /// In how many ways the handout lets the opponent speak. A program need suit only one.
    pub manners: usize,
}

impl Dialect {
    /// The error names an id that is none of its checks.
    pub fn knows<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
        let known = Vec::from_iter(self.checks.iter().map(|check| check.id));
        let Some(id) = ids.into_iter().find(|id| !known.contains(&id.as_str())) else {
            return Ok(());
        };
        let (name, id, known) = (self.name, escape(id), known.join(", "));
        Err(format!("the dialect {name} has no check \"{id}\". Its checks are: {known}"))
    }
}

#[derive(Debug)]
pub struct Check {
    pub id: &'static str,
    /// What a correct program does, as in "sends one invitation".
    pub requirement: &'static str,
    /// In the default rubric, where a dialect has 100.
    pub points: u8,
    pub scripts: fn() -> Scripts,
}

pub type Scripts = Vec<Box<dyn Run>>;
