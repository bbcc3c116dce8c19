//! One student's grade, and how it came about.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::adjustments::Adjustment;
use super::recipe::file_name;
use super::uploads::Student;
use crate::grader::report::Graded;
use crate::grader::rubric::rounded;

/// Something that the feedback says about a submission.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    Plain(String),
    /// The source has another name than it should. If it builds, it was the right file.
    Doubt(String),
    /// Another file could be the source.
    Guess(String),
    /// `t3` could not use a part of the upload.
    LeftOut(String),
}

/// How far a submission got.
#[derive(Debug)]
pub enum Stage {
    /// It has no source.
    Unusable(String),
    NotBuilt {
        why: String,
        output: Vec<String>,
    },
    Checked(Graded),
    /// Through no fault of the student.
    NotGraded(String),
}

#[derive(Debug)]
pub struct Grade {
    pub student: Student,
    pub remarks: Vec<Remark>,
    /// Each required file that is missing, with the points that it costs.
    pub missing: Vec<(String, f64)>,
    /// What a late upload costs.
    pub late_penalty: f64,
    pub adjustments: Vec<Adjustment>,
    /// Why the build or the start may have failed through no fault of the student.
    pub excuse: Option<String>,
    pub stage: Stage,
}

impl Grade {
    /// Why there is no score although the submission was tried: what it lost may be the doing of
    /// one of `t3`'s own limits or guesses.
    pub fn withheld(&self) -> Option<&str> {
        let (has_run, is_faultless) = match &self.stage {
            Stage::NotGraded(_) => return None,
            Stage::Checked(graded) => (
                graded.early_end().is_none(),
                graded.results.iter().all(|(_, it)| it.credit() == 1.0),
            ),
            Stage::Unusable(_) | Stage::NotBuilt { .. } => (false, false),
        };
        let from_remark = |remark: &Remark| match remark {
            Remark::Doubt(_) if !has_run => Some("the wrong file may have been built"),
            Remark::Guess(_) if !is_faultless => Some("the wrong file may have been built"),
            Remark::LeftOut(_) if !has_run || !self.missing.is_empty() => {
                Some("what it lacks may be in the part that was left out")
            }
            _ => None,
        };
        self.excuse.as_deref().or(self.remarks.iter().find_map(from_remark))
    }

    /// Each reason, with the points that it costs.
    pub fn penalties(&self) -> impl Iterator<Item = (&str, f64)> {
        let is_charged = self.student.is_late() && self.late_penalty > 0.0;
        let late = is_charged.then_some(("a late upload", self.late_penalty));
        self.missing.iter().map(|(why, points)| (why.as_str(), *points)).chain(late)
    }

    /// Out of the rubric's total.
    pub fn score(&self) -> Option<f64> {
        let earned = match &self.stage {
            _ if self.withheld().is_some() => return None,
            Stage::NotGraded(_) => return None,
            Stage::Unusable(_) | Stage::NotBuilt { .. } => 0.0,
            Stage::Checked(graded) => graded.points(),
        };
        let lost: f64 = self.penalties().map(|(_, points)| points).sum();
        let added: f64 = self.adjustments.iter().map(|it| it.points).sum();
        Some(rounded(((earned - lost).max(0.0) + added).max(0.0)))
    }
}

/// `pattern` has choices between `|`, in which `*` is any text. Letter case does not count.
fn fits(pattern: &str, name: &str) -> bool {
    let name = name.to_lowercase();
    pattern.to_lowercase().split('|').any(|choice| {
        let mut parts = choice.trim().split('*');
        let rest = name.strip_prefix(parts.next().unwrap_or_default());
        let Some(last) = parts.next_back() else { return rest == Some("") };
        let rest = rest.and_then(|rest| rest.strip_suffix(last));
        parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1)).is_some()
    })
}

/// The penalty for each required file that is not among `files`.
pub fn missing(required: &BTreeMap<String, f64>, files: &[PathBuf]) -> Vec<(String, f64)> {
    let is_missing = |pattern: &str| !files.iter().any(|file| fits(pattern, file_name(file)));
    let missing = required.iter().filter(|(pattern, _)| is_missing(pattern));
    missing.map(|(pattern, &points)| (format!("no file {pattern}"), points)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_has_choices_and_stars() {
        let names = ["Game 1.JPEG", "game.jpg.txt", "README", "README.md", "a_lab_7.pdf"];
        let found = names.map(|name| fits("*.jpg | *.jpeg|readme|*lab*.pdf", name));
        assert_eq!(found, [true, false, true, false, true]);
    }
}
