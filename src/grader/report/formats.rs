//! The results as CSV, JUnit XML and Gradescope JSON. A program's name and output are a student's
//! text, and stay text in each.

use serde::Serialize;

use super::{Graded, explain_result};
use crate::grader::judge::CheckResult;
use crate::grader::rubric::rounded;
use crate::util::text::escape;

/// Excel reads a CSV file as UTF-8 only if it begins with this.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// An apostrophe stops a spreadsheet from taking the text for a formula.
pub(super) fn spreadsheet_text(text: &str) -> String {
    let text = escape(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{text}")
}

/// ASCII needs no mark, and a script that does not expect one would trip on it.
pub(super) fn for_excel(csv: String) -> String {
    if csv.is_ascii() { csv } else { format!("{BYTE_ORDER_MARK}{csv}") }
}

/// Always quoted, as some spreadsheets also split at a semicolon.
fn csv_text(text: &str) -> String {
    format!("\"{}\"", spreadsheet_text(text).replace('"', "\"\""))
}

pub fn csv(class: &[Graded]) -> String {
    // A script may take the mark for part of the first heading. It then finds this second column.
    let has_mark = class.iter().any(|program| !csv_text(&program.name).is_ascii());
    let line = |name: String, results: Vec<&str>, totals: [String; 3]| {
        let again = if has_mark { format!("{name},") } else { String::new() };
        format!("{name},{},{again}{}\r\n", results.join(","), totals.join(","))
    };
    let ids = class.iter().take(1).flat_map(|program| &program.results).map(|r| r.0.id).collect();
    let mut text = line("program".into(), ids, ["passed", "failed", "skipped"].map(String::from));
    for program in class {
        let words = program.results.iter().map(|(_, result)| result.word()).collect();
        let totals = ["pass", "fail", "skip"].map(|word| program.count(word).to_string());
        text += &line(csv_text(&program.name), words, totals);
    }
    for_excel(text)
}

fn xml_text(text: &str) -> String {
    let spell = |c| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        // XML 1.0 has no way to hold these.
        '\u{fffe}' | '\u{ffff}' => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    escape(text).chars().map(spell).collect()
}

/// The element that a test case holds.
fn junit_element(result: &CheckResult) -> Option<&'static str> {
    match (result, result.word()) {
        (CheckResult::NotStarted(_) | CheckResult::NotRun(_), _) => Some("error"),
        (_, "fail") => Some("failure"),
        (_, "skip") => Some("skipped"),
        _ => None,
    }
}

fn junit_counts(programs: &[Graded]) -> String {
    let results = || programs.iter().flat_map(|program| &program.results);
    let count = |name| results().filter(|(_, result)| junit_element(result) == Some(name)).count();
    let [failures, errors, skipped] = ["failure", "error", "skipped"].map(count);
    let tests = results().count();
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#)
}

pub fn junit(class: &[Graded]) -> String {
    let mut lines = vec![r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_string()];
    lines.push(format!(r#"<testsuites name="t3 check" {}>"#, junit_counts(class)));
    for program in class {
        let (name, counts) = (xml_text(&program.name), junit_counts(std::slice::from_ref(program)));
        lines.push(format!(r#"  <testsuite name="{name}" {counts}>"#));
        for (check, result) in &program.results {
            let details = Vec::from_iter(explain_result(result).iter().map(|line| xml_text(line)));
            let summary = details.first().cloned().unwrap_or_default();
            let (details, requirement) = (details.join("\n"), xml_text(&check.requirement));
            let body = match junit_element(result) {
                None => String::new(),
                Some("failure") => {
                    format!(r#"<failure message="{requirement}">{details}</failure>"#)
                }
                Some("error") => format!(r#"<error message="{summary}">{details}</error>"#),
                Some(_) => format!(r#"<skipped message="{details}"/>"#),
            };
            let id = check.id;
            lines
                .push(format!(r#"    <testcase classname="{name}" name="{id}">{body}</testcase>"#));
        }
        lines.push("  </testsuite>".into());
    }
    lines.push("</testsuites>\n".into());
    lines.join("\n")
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

pub fn gradescope(class: &[Graded]) -> String {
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
    serde_json::to_string_pretty(&GradescopeResults { tests }).unwrap_or_default() + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_become_a_formula_or_markup() {
        assert_eq!(csv_text("=1+1,\"a\"\n"), r#""'=1+1,""a""\n""#);
        assert_eq!([csv_text(" @x"), csv_text("\t=x")], [r#""' @x""#, r#""\t=x""#]);
        assert_eq!(xml_text("]]><a b=\"&\0\u{ffff}"), r"]]&gt;&lt;a b=&quot;&amp;\u{0}\u{ffff}");
    }
}
