//! One student's grade, and how it came about.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::recipe::file_name;
use super::uploads::Student;
use crate::grader::report::Graded;
use crate::grader::rubric::rounded;

/// Something that the feedback says about a submission.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remark {
    Plain(String),
    /// `t3` had to guess or to leave something out, so a person should look.
    Doubt(String),
}

/// How far a submission got.
#[derive(Debug)]
pub enum Stage {
    /// It cannot be opened, or has no source.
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
    /// Each reason, with the points that it costs.
    pub penalties: Vec<(String, f64)>,
    pub stage: Stage,
}

impl Grade {
    pub fn score(&self) -> Option<f64> {
        let earned = match &self.stage {
            Stage::Unusable(_) | Stage::NotBuilt { .. } => 0.0,
            Stage::Checked(graded) => graded.points(),
            Stage::NotGraded(_) => return None,
        };
        let lost: f64 = self.penalties.iter().map(|(_, points)| points).sum();
        Some(rounded((earned - lost).max(0.0)))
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
