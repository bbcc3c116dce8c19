//! From the options and the rubric to the way in which programs are checked.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use super::Judging;
use crate::app::failure::Failure;
use crate::app::ui::decode::whole_text;
use crate::app::values;
use crate::grader::dialects::{self, DIALECTS};
use crate::grader::files::{self, shown};
use crate::grader::judge::Dialect;
use crate::grader::program::namespace::{self, Isolation};
use crate::grader::report::Progress;
use crate::grader::rubric::{Criterion, Rubric};
use crate::grader::run::CheckPlan;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const MIN_TIMEOUT: Duration = Duration::from_millis(100);
/// A check mostly waits.
const JOBS_PER_PROCESSOR: usize = 8;
const MAX_DEFAULT_JOBS: usize = 64;

impl Judging {
    /// The rubric, or the default one, and the dialect.
    pub fn read(&self) -> Result<(Rubric, &'static Dialect), Failure> {
        let Some(path) = &self.rubric else {
            return Ok((Rubric::default(), self.dialect.unwrap_or(DIALECTS[0])));
        };
        let wrong = |why: String| {
            let advice = "t3 grade --print-rubric shows a whole one";
            Failure::usage(format!("{}: {why} ({advice})", shown(path)))
        };
        let mut rubric =
            Rubric::parse(&whole_text(&files::read(path, "--rubric", files::MAX_RUBRIC_BYTES)?))
                .map_err(wrong)?;
        let named = dialects::named(rubric.dialect.as_deref().unwrap_or(DIALECTS[0].name));
        let dialect = self.dialect.or(named);
        let dialect = dialect.ok_or_else(|| wrong("the dialects are lab, text and peer".into()))?;
        rubric.criteria(dialect).map_err(wrong)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        for path in rubric.with.iter_mut().chain(&mut rubric.allow).chain(&mut rubric.roster) {
            *path = folder.join(&*path);
        }
        Ok((rubric, dialect))
    }

    pub fn plan(
        &self,
        rubric: &Rubric,
        dialect: &'static Dialect,
        checks: Vec<Criterion>,
    ) -> Result<CheckPlan, Failure> {
        let timeout = self.timeout.or(seconds(rubric.timeout)?).unwrap_or(DEFAULT_TIMEOUT);
        if timeout < MIN_TIMEOUT {
            return Err(Failure::usage(
                "every program would fail with so short a --timeout: give it 0.1 or more",
            ));
        }
        let isolation = namespace::available();
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = match (self.jobs.or(rubric.jobs), isolation) {
            (_, Isolation::None) if dialect.has_fixed_ports => 1,
            (Some(jobs), _) => jobs.max(1).into(),
            (None, Isolation::None) => 1,
            (None, _) => (processors * JOBS_PER_PROCESSOR).min(MAX_DEFAULT_JOBS),
        };
        Ok(CheckPlan { dialect, checks, ports: rubric.ports, jobs, timeout, isolation })
    }
}

/// A time from the rubric.
pub fn seconds(number: Option<f64>) -> Result<Option<Duration>, Failure> {
    let time = number.map(|number| values::seconds(&number.to_string())).transpose();
    time.map_err(|why| Failure::usage(format!("a timeout in the rubric is wrong: {why}")))
}

pub fn progress() -> Progress {
    let can_rewrite = std::env::var_os("TERM").is_some_and(|name| name != "dumb");
    Progress { is_shown: can_rewrite && std::io::stderr().is_terminal() }
}
