//! The loop of a worker that builds a submission. A build has the same limits as a program.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::grader::judge::console::without_controls;
use crate::grader::judge::{Observation, Patience, Sample, Termination};
use crate::grader::program::{Program, wait_for_input};
use crate::grader::report::first_error;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_LINES: usize = 60;
/// Kept before the first error, if warnings would push that out.
const LINES_BEFORE_ERROR: usize = 5;

#[derive(Debug, Serialize, Deserialize)]
pub enum BuildReport {
    Built,
    Failed {
        why: String,
        output: Vec<String>,
        /// It met one of `t3`'s limits, or was killed.
        was_stopped: bool,
    },
    /// Through no fault of the submission.
    NotRun(String),
}

pub fn run(job: &Job) -> BuildReport {
    let mut build = match Program::start(&job.launch, &[]) {
        Ok(build) => build,
        Err(error) => return BuildReport::NotRun(error.to_string()),
    };
    let began = Instant::now();
    let mut patience = Patience::default();
    let mut printed = Vec::new();
    let (why, was_stopped) = 'building: loop {
        let mut sample = Sample { now: began.elapsed(), ..Sample::default() };
        let mut seen = Vec::new();
        build.observe(&mut sample, &mut seen);
        patience.on_sample(sample);
        for observation in seen {
            match observation {
                Observation::Printed(bytes) => printed.extend(bytes),
                Observation::Ended(Termination::Status(0)) => return BuildReport::Built,
                Observation::Ended(end) => {
                    break 'building (format!("ended in {end}"), end.crash().is_some());
                }
                Observation::Excess(excess) => {
                    break 'building (format!("was stopped at {excess}"), true);
                }
                _ => {}
            }
        }
        if patience.is_over(job.timeout, true) {
            break (format!("was stopped after {} s", job.timeout.as_secs_f64()), true);
        } else if !wait_for_input([build.terminal()].into_iter(), POLL_INTERVAL) {
            return BuildReport::NotRun("the build was stopped".into());
        }
    };
    BuildReport::Failed { why, output: excerpt(&printed), was_stopped }
}

fn excerpt(printed: &[u8]) -> Vec<String> {
    let lines = printed.trim_ascii_end().split_inclusive(|&byte| byte == b'\n');
    let lines = Vec::from_iter(lines.map(without_controls));
    let error = first_error(&lines).unwrap_or(lines.len());
    let start = error.saturating_sub(LINES_BEFORE_ERROR).min(lines.len().saturating_sub(MAX_LINES));
    let mut kept = Vec::from_iter(lines.iter().skip(start).take(MAX_LINES).cloned());
    if kept.len() < lines.len() {
        kept.push(format!("({} more lines are left out)", lines.len() - kept.len()));
    }
    kept
}
