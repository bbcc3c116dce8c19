//! The results as CSV, JUnit XML and Gradescope JSON. A program's name and output are a student's
//! text, and stay text in each.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;

use super::{Graded, explain_result};
use crate::grader::class::sheet;
use crate::grader::judge::CheckResult;
use crate::grader::rubric::{Criterion, rounded};
use crate::util::text::escape;

pub fn csv(class: &[Graded]) -> Vec<u8> {
    // A name with an accent brings a byte-order mark, which a script may take for part of the first
    // heading. It then finds a second column of that name.
    let has_mark = class.iter().any(|program| !escape(&program.name).is_ascii());
    let row = |name: &str, results: Vec<&str>, totals: [String; 3]| {
        let name = sheet::as_text(escape(name).as_bytes());
        let mut cells = vec![name.clone()];
        cells.extend(results.into_iter().map(Vec::from));
        cells.extend(has_mark.then_some(name));
        cells.extend(totals.map(Vec::from));
        cells
    };
    let ids = class.iter().take(1).flat_map(|program| &program.results).map(|r| r.0.id).collect();
    let mut rows = vec![row("program", ids, ["passed", "failed", "skipped"].map(String::from))];
    for program in class {
        let words = program.results.iter().map(|(_, result)| result.word()).collect();
        let totals = ["pass", "fail", "skip"].map(|word| program.count(word).to_string());
        rows.push(row(&program.name, words, totals));
    }
    sheet::write(&rows)
}

/// XML 1.0 has no way to hold U+FFFE and U+FFFF, and `quick_junit` lets them through.
fn xml_text(text: &str) -> String {
    escape(text).replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}

fn test_case(program: &str, check: &Criterion, result: &CheckResult) -> TestCase {
    let details = Vec::from_iter(explain_result(result).iter().map(|line| xml_text(line)));
    let summary = details.first().cloned().unwrap_or_default();
    let (mut status, message) = match (result, result.word()) {
        (CheckResult::NotStarted(_) | CheckResult::NotRun(_), _) => {
            (TestCaseStatus::non_success(NonSuccessKind::Error), summary)
        }
        (_, "fail") => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), xml_text(&check.requirement))
        }
        (_, "skip") => (TestCaseStatus::skipped(), summary),
        _ => (TestCaseStatus::success(), summary),
    };
    status.set_message(message).set_description(details.join("\n"));
    let mut case = TestCase::new(check.id, status);
    case.set_classname(program);
    case
}

pub fn junit(class: &[Graded]) -> Vec<u8> {
    let mut report = Report::new("t3 check");
    for program in class {
        let name = xml_text(&program.name);
        let mut suite = TestSuite::new(&name);
        suite.add_test_cases(
            program.results.iter().map(|(check, result)| test_case(&name, check, result)),
        );
        report.add_test_suite(suite);
    }
    report.to_string().unwrap_or_default().into()
}

#[derive(Serialize)]
struct GradescopeResults {
    tests: Vec<GradescopeTest>,
}

#[derive(Serialize)]
struct GradescopeTest {
    name: String,
    name_format: &'static str,
    score: serde_json::Number,
    max_score: serde_json::Number,
    status: &'static str,
    output: String,
    output_format: &'static str,
}

/// A whole number stays one, for a reader that expects an integer.
fn json_points(points: f64) -> serde_json::Number {
    rounded(points).to_string().parse().unwrap_or(0.into())
}

pub fn gradescope(class: &[Graded]) -> Vec<u8> {
    let mut tests = Vec::new();
    for program in class {
        let owner = if class.len() > 1 { escape(&program.name) + ": " } else { String::new() };
        tests.extend(program.results.iter().map(|(check, result)| GradescopeTest {
            name: format!("{owner}{}: {}", check.id, check.requirement),
            name_format: "text",
            score: json_points(check.points * result.credit()),
            max_score: json_points(check.points),
            status: if result.credit() > 0.0 { "passed" } else { "failed" },
            output: explain_result(result).join("\n"),
            output_format: "text",
        }));
    }
    (serde_json::to_string_pretty(&GradescopeResults { tests }).unwrap_or_default() + "\n").into()
}
