//! A script in progress, as the event loop sees it.

use std::time::Duration;

use super::{Breach, Observation, Operation, PortPlan, Ports, Sample, Startup};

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
    pub startup: Startup,
    pub transcript: Vec<String>,
}

/// A script in progress, of any protocol.
pub trait Run {
    fn title(&self) -> &str;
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
