//! A course's choices: what each check is worth, and how a submission is built.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::judge::{Check, Dialect};
use crate::app::protocol::lab::wire::{ACCEPTOR_PORT, INVITER_PORT};
use crate::util::text::{escape, shorten};

/// Far above any real rubric. Sums stay exact to a hundredth.
const MAX_POINTS: f64 = 1e6;
/// An error quotes the rubric, whose keys may be of any length.
const MAX_ERROR_CHARS: usize = 400;

/// The comments of `rubric.toml` say what each field means.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rubric {
    pub dialect: Option<String>,
    pub with: Vec<PathBuf>,
    pub allow: Vec<PathBuf>,
    pub source: Option<String>,
    pub build: Option<String>,
    pub run: Option<String>,
    pub roster: Option<PathBuf>,
    pub assignment: Option<String>,
    pub jobs: Option<u16>,
    pub timeout: Option<f64>,
    pub build_timeout: Option<f64>,
    pub waived: Vec<String>,
    pub late_penalty: f64,
    pub points: BTreeMap<String, f64>,
    pub required: BTreeMap<String, f64>,
    pub ports: LabPorts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LabPorts {
    pub acceptor: u16,
    pub inviter: u16,
}

impl Default for LabPorts {
    fn default() -> Self {
        Self { acceptor: ACCEPTOR_PORT, inviter: INVITER_PORT }
    }
}

/// A check, as one course sets it.
#[derive(Debug, Clone)]
pub struct Criterion {
    pub id: &'static str,
    pub requirement: String,
    pub points: f64,
    pub is_waived: bool,
}

impl Rubric {
    pub fn parse(text: &str) -> Result<Self, String> {
        let rubric: Self = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!(
                "line {}: {}",
                before.split('\n').count(),
                escape(&shorten(error.message(), MAX_ERROR_CHARS))
            )
        })?;
        let named = rubric.points.iter().chain(&rubric.required).map(|(name, &n)| (&**name, n));
        for (name, amount) in named.chain([("late_penalty", rubric.late_penalty)]) {
            if !(0.0..=MAX_POINTS).contains(&amount) {
                return Err(format!("{} must be from 0 to {MAX_POINTS} points", escape(name)));
            }
        }
        let LabPorts { acceptor, inviter } = rubric.ports;
        if acceptor == inviter || acceptor.min(inviter) < 1024 {
            return Err("the ports must differ, and be 1024 or higher".into());
        }
        Ok(rubric)
    }

    /// One for each check of the dialect.
    pub fn criteria(&self, dialect: &Dialect) -> Result<Vec<Criterion>, String> {
        dialect.knows(self.points.keys().chain(&self.waived))?;
        let (usual_port, port) = (ACCEPTOR_PORT.to_string(), self.ports.acceptor.to_string());
        let criterion = |check: &Check| Criterion {
            id: check.id,
            requirement: check.requirement.replace(&usual_port, &port),
            points: self.points.get(check.id).copied().unwrap_or(check.points.into()),
            is_waived: self.waived.iter().any(|id| id == check.id),
        };
        Ok(dialect.checks.iter().map(criterion).collect())
    }
}

/// What `--print-rubric` prints.
pub fn default_text(dialect: &Dialect) -> String {
    let line = |check: &Check| {
        format!("{:<24} # {}\n", format!("{} = {}", check.id, check.points), check.requirement)
    };
    let points: String = dialect.checks.iter().map(line).collect();
    include_str!("rubric.toml").replace("{dialect}", dialect.name) + &points
}

pub fn total(checks: &[Criterion]) -> f64 {
    rounded(checks.iter().map(|check| check.points).sum())
}

/// To a hundredth, with no needless zeros.
pub fn rounded(points: f64) -> f64 {
    // Adding 0 turns -0 into 0.
    (points * 100.0).round() / 100.0 + 0.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grader::dialects::DIALECTS;

    #[test]
    fn each_default_rubric_reads_back_with_100_points_and_no_penalty() {
        for dialect in DIALECTS {
            let rubric = Rubric::parse(&default_text(dialect)).unwrap();
            assert_eq!(rubric.points.values().sum::<f64>(), 100.0);
            assert_eq!((rubric.late_penalty, rubric.ports), (0.0, LabPorts::default()));
            assert_eq!(rubric.criteria(dialect).unwrap().len(), rubric.points.len());
        }
    }

    #[test]
    fn each_setting_that_is_commented_out_works_when_it_is_put_in() {
        let text = default_text(DIALECTS[0]);
        let lines = text.lines().filter(|line| line.contains(" = ") || line.starts_with('['));
        let lines = Vec::from_iter(lines.map(|line| line.trim_start_matches("# ")));
        let rubric = Rubric::parse(&lines.join("\n")).unwrap();
        assert_eq!((rubric.with.len(), rubric.required.len(), rubric.timeout), (2, 1, Some(5.0)));
    }

    #[test]
    fn a_rubric_of_the_first_release_opens_with_every_setting() {
        let rubric =
            Rubric::parse(include_str!("../../tests/process/check/rubric-0.1.toml")).unwrap();
        let checks = rubric.criteria(DIALECTS[0]).unwrap();
        let waived = Vec::from_iter(checks.iter().filter(|it| it.is_waived).map(|it| it.id));
        assert_eq!((total(&checks), waived, rubric.late_penalty), (100.0, vec!["marks"], 10.0));
        assert_eq!((rubric.with.len(), rubric.allow.len(), rubric.required.len()), (2, 1, 1));
        assert_eq!(rubric.assignment.as_deref(), Some("Lab 7"));
        assert_eq!((rubric.jobs, rubric.build_timeout), (Some(16), Some(60.0)));
    }

    #[test]
    fn a_mistake_is_named() {
        let error = |text| Rubric::parse(text).and_then(|r| r.criteria(DIALECTS[0])).unwrap_err();
        assert!(error("\nlate = 5").starts_with("line 2: unknown field `late`"));
        assert!(error("[points]\nwin = -1").starts_with("win must be"));
        assert!(error("late_penalty = nan").starts_with("late_penalty must be"));
        assert!(error("waived = ['wins']").contains("no check \"wins\""));
        assert!(error("[ports]\nacceptor = 4096").contains("must differ"));
    }
}
