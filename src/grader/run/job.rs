//! One check or one build, as the main process hands it to a worker.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::grader::judge::Dialect;
use crate::grader::program::Launch;
use crate::grader::program::namespace::Isolation;
use crate::grader::rubric::{Criterion, LabPorts};

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub task: Task,
    pub launch: Launch,
    pub timeout: Duration,
    pub isolation: Isolation,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// The worker answers with its `Findings`.
    Check { dialect: String, id: String, ports: LabPorts },
    /// The worker answers with a `BuildReport`.
    Build,
}

/// How each program is checked.
pub struct CheckPlan {
    pub dialect: &'static Dialect,
    pub checks: Vec<Criterion>,
    pub ports: LabPorts,
    pub jobs: usize,
    pub timeout: Duration,
    pub isolation: Isolation,
}

impl CheckPlan {
    pub(super) fn job(&self, check: usize, launch: Launch) -> Job {
        let (dialect, id) = (self.dialect.name.into(), self.checks[check].id.into());
        let task = Task::Check { dialect, id, ports: self.ports };
        Job { task, launch, timeout: self.timeout, isolation: self.isolation }
    }
}
