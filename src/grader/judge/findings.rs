//! What the scripts of one check found. A worker sends it to the main process.

use serde::{Deserialize, Serialize};

use super::{Finding, Run, RunRecord};

/// One way in which a run went wrong. All of its text is safe to show.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breach {
    /// Which of the check's runs it was, as in "as the server".
    pub run: String,
    /// `run` names one of the program's two roles.
    pub is_role: bool,
    pub did: String,
    pub expected: String,
    pub got: String,
    /// Only if one follows from what was seen.
    pub cause: Option<String>,
    /// The last line of the program's output, in quotes, unless it is part of a board.
    pub printed: Option<String>,
    /// The checks that test the step which failed. It is empty if the step is this check's own.
    pub excuses: Vec<String>,
    /// Like `excuses`, but even a detail of these checks counts.
    pub follows_from: Vec<String>,
    /// The other checks overlook this fault.
    pub is_detail: bool,
}

impl Breach {
    /// No other check could take the blame for it.
    pub fn stands_alone(&self) -> bool {
        self.excuses.is_empty() && self.follows_from.is_empty()
    }

    /// A fault in one role says nothing about the other role.
    pub fn is_in_other_role(&self, other: &Self) -> bool {
        self.is_role && other.is_role && self.run != other.run
    }
}

/// How a program ended that had done nothing yet. All of its text is safe to show.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EarlyEnd {
    pub how: String,
    /// Its last lines.
    pub output: Vec<String>,
}

/// Whether the program got going. A later variant outweighs an earlier one.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Startup {
    #[default]
    Unknown,
    Ended(EarlyEnd),
    /// It opened a port, sent something or at least kept running.
    Seen,
}

/// Why a check could not be run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum RunError {
    /// The command names nothing that can be run.
    #[error("{0}")]
    Command(String),
    /// It is no fault of the program.
    #[error("{0}")]
    System(String),
}

impl From<String> for RunError {
    fn from(why: String) -> Self {
        Self::System(why)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Findings {
    pub breaches: Vec<Breach>,
    pub unclear: Option<String>,
    /// The roles that were tried, as in "as the client".
    pub roles: Vec<String>,
    pub startup: Startup,
    pub error: Option<RunError>,
    pub transcript: Vec<String>,
}

impl Findings {
    pub fn not_run(why: impl Into<String>) -> Self {
        Self { error: Some(RunError::System(why.into())), ..Self::default() }
    }

    /// Whether this script could still change a result. Each role is tried whatever the other did,
    /// as only a failure in the same role can excuse another check.
    pub fn wants(&self, script: &dyn Run) -> bool {
        let is_final = |breach: &Breach| {
            breach.stands_alone() && !breach.is_detail && !(breach.is_role && script.is_role())
        };
        !self.breaches.iter().any(|breach| breach.run == script.title() || is_final(breach))
    }

    pub fn add(&mut self, run: RunRecord) {
        let has_failed = run.has_failed();
        // Once a run has failed, the runs that passed would only bury it.
        if self.breaches.is_empty() && has_failed {
            self.transcript.clear();
        }
        if self.breaches.is_empty() || has_failed {
            self.transcript.push(format!("{}:", run.title));
            self.transcript.extend(run.transcript);
        }
        if run.is_role && !self.roles.contains(&run.title) {
            self.roles.push(run.title);
        }
        self.startup = run.startup.max(std::mem::take(&mut self.startup));
        match run.finding {
            Finding::Passed => {}
            Finding::Unclear(why) => self.unclear = Some(why),
            Finding::Failed(breach) => self.breaches.push(breach),
        }
    }

    pub fn role_without_breach(&self) -> Option<&String> {
        self.roles.iter().find(|&role| self.breaches.iter().all(|breach| breach.run != *role))
    }
}
