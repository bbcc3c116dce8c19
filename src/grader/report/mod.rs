//! The text of the grader's reports.

pub mod class;
pub mod feedback;
pub mod formats;
mod table;
mod view;

pub use view::{CheckView, Progress, list};

use crate::grader::judge::grade::grade;
use crate::grader::judge::{Breach, CheckResult, EarlyEnd, Findings};
use crate::grader::rubric::Criterion;

const INDENT: &str = "        ";
const CAUSE: &str = "likely cause: ";
const NOT_STARTED: &str = "It did not start";

/// One program's results.
#[derive(Debug)]
pub struct Graded {
    pub name: String,
    pub results: Vec<(Criterion, CheckResult)>,
    /// For each result, what passed between `t3` and the program, if it was kept.
    pub transcripts: Vec<Vec<String>>,
    /// Why `t3` could not run one of the checks.
    pub error: Option<String>,
}

impl Graded {
    pub fn new(name: &str, checks: &[Criterion], findings: Vec<Findings>) -> Self {
        // A waived check is run all the same, as its failure may explain another's.
        let results = grade(&Vec::from_iter(checks.iter().map(|check| check.id).zip(&findings)));
        let waive = |(check, result): (&Criterion, _)| match result {
            CheckResult::NotStarted(_) | CheckResult::NotRun(_) => (check.clone(), result),
            _ => (check.clone(), if check.is_waived { CheckResult::Waived } else { result }),
        };
        Self {
            name: name.into(),
            results: checks.iter().zip(results).map(waive).collect(),
            error: findings.iter().find_map(|found| Some(found.error.as_ref()?.to_string())),
            transcripts: findings.into_iter().map(|found| found.transcript).collect(),
        }
    }

    /// How many results are `pass`, `fail` or `skip`.
    pub fn count(&self, word: &str) -> usize {
        self.results.iter().filter(|(_, result)| result.word() == word).count()
    }

    pub fn points(&self) -> f64 {
        self.results.iter().map(|(check, result)| check.points * result.credit()).sum()
    }

    fn totals(&self) -> String {
        let [passed, failed, skipped] = ["pass", "fail", "skip"].map(|word| self.count(word));
        format!("{passed} passed, {failed} failed, {skipped} skipped")
    }

    /// How many checks lost points because another one failed.
    fn untested(&self) -> usize {
        let is_untested =
            |r: &CheckResult| matches!(r, CheckResult::Untested(_) | CheckResult::OneRole { .. });
        self.results.iter().filter(|(_, result)| is_untested(result)).count()
    }

    pub fn early_end(&self) -> Option<&EarlyEnd> {
        match self.results.first()? {
            (_, CheckResult::NotStarted(end)) => Some(end),
            _ => None,
        }
    }
}

/// The index of the first error in a build's output. A linker's own errors lack the word, and its
/// last line, which has it, only says that there were some.
pub fn first_error(output: &[String]) -> Option<usize> {
    const SIGNS: [&str; 6] = [
        "error:",
        "error[",
        "undefined reference",
        "multiple definition",
        "undefined symbol",
        "cannot find",
    ];
    // A compiler indents the source that it quotes, which may hold any word.
    let is_message = |line: &str| !line.starts_with(' ') && !line.contains("warning:");
    let position = |signs: &[&str]| {
        output.iter().position(|line| {
            is_message(line) && signs.iter().any(|it| line.to_lowercase().contains(it))
        })
    };
    position(&SIGNS).or_else(|| position(&["***", "not found", "permission denied"]))
}

/// What was done, what was expected, what happened and the likely cause.
fn explain(breach: &Breach) -> Vec<String> {
    let Breach { run, did, expected, got, .. } = breach;
    let mut lines = vec![format!("{run}: {did}, and expected {expected}"), format!("got {got}")];
    let printed = breach.printed.iter().filter(|&line| line != got);
    lines.extend(printed.map(|line| format!("its last output: {line}")));
    lines.extend(breach.cause.iter().map(|cause| format!("{CAUSE}{cause}")));
    lines
}

fn explain_early_end(end: &EarlyEnd) -> Vec<String> {
    let output = end.output.iter().map(|line| format!("| {line}"));
    [format!("{NOT_STARTED}: {}", end.how)].into_iter().chain(output).collect()
}

fn explain_result(result: &CheckResult) -> Vec<String> {
    match result {
        CheckResult::Pass => Vec::new(),
        CheckResult::Fail(breach) => explain(breach),
        CheckResult::NotStarted(end) => explain_early_end(end),
        CheckResult::Waived => vec!["the rubric waives this check".into()],
        CheckResult::OneRole { why, .. }
        | CheckResult::Untested(why)
        | CheckResult::NotRun(why)
        | CheckResult::Unclear(why) => vec![why.clone()],
    }
}

/// `pass`, `FAIL` or `skip`.
fn label(result: &CheckResult) -> &'static str {
    if result.word() == "fail" { "FAIL" } else { result.word() }
}

fn heading(check: &Criterion) -> String {
    format!("{:<20} {}", check.id, check.requirement)
}

#[cfg(test)]
mod tests {
    use super::first_error;

    #[test]
    fn the_first_error_is_neither_a_warning_nor_the_linkers_last_line() {
        let output = "t3.c: In function 'error':\nt3.c:4:5: warning: implicit declaration of 'error'\n    \
            4 | puts(\"error: no port\");\n/usr/bin/ld: t3.o: in function `main':\n\
            t3.c:(.text+0x5): undefined reference to `show'\ncollect2: error: ld returned 1 exit status";
        assert_eq!(first_error(&Vec::from_iter(output.lines().map(String::from))), Some(4));
    }
}
