//! A class at a glance: a row for each program, and a column for each check.

use super::Graded;
use crate::grader::judge::CheckResult;
use crate::grader::rubric::Criterion;
use crate::util::text::escape;

pub(super) const SYMBOLS: &str = ". pass, F fail, s skip, h pass in one role";

fn symbol(result: &CheckResult) -> char {
    match (result, result.word()) {
        (CheckResult::OneRole { is_unclear: false, .. }, _) => 'h',
        (_, "pass") => '.',
        (_, "fail") => 'F',
        _ => 's',
    }
}

/// Three characters for each check.
pub(super) fn cells(program: &Graded) -> String {
    program.results.iter().map(|(_, result)| format!("{:>3}", symbol(result))).collect()
}

pub(super) fn numbers(checks: usize) -> String {
    (1..=checks).map(|number| format!("{number:>3}")).collect()
}

/// Names the numbered columns.
pub(super) fn key(checks: &[Criterion], class: &[&Graded]) -> Vec<String> {
    let line = |(index, check): (usize, &Criterion)| {
        let failed = class.iter().filter(|program| program.results[index].1.word() == "fail");
        format!("{:>3}  {:<20} {} failed", index + 1, check.id, failed.count())
    };
    checks.iter().enumerate().map(line).collect()
}

/// The names come last, so that no name can push the columns out of line.
pub fn lines(checks: &[Criterion], class: &[Graded]) -> Vec<String> {
    let mut lines = vec![String::new(), format!("{}  {SYMBOLS}", numbers(checks.len()))];
    lines.extend(
        class.iter().map(|program| format!("{}  {}", cells(program), escape(&program.name))),
    );
    lines.push(String::new());
    lines.extend(key(checks, &Vec::from_iter(class)));
    let clean = class.iter().filter(|p| p.count("fail") == 0 && p.error.is_none()).count();
    lines.extend([String::new(), format!("{clean} of {} programs failed nothing", class.len())]);
    lines
}
