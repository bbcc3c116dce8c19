//! The file that one student gets. It is plain text, so nothing that they wrote can act.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    CAUSE, Graded, INDENT, explain_early_end, explain_result, first_error, heading, label,
};
use crate::grader::class::adjustments::Adjustment;
use crate::grader::class::gradebook::Entry;
use crate::grader::class::score::{Grade, Remark, Stage};
use crate::grader::class::sheet;
use crate::grader::judge::CheckResult;
use crate::grader::rubric::rounded;
use crate::util::text::{escape, shorten};

/// Every file begins with this.
pub const FIRST_WORD: &str = "Student:";
/// Short enough for any file system, even in four-byte letters.
const MAX_NAME_CHARS: usize = 50;
/// The end of a game, for the person who must judge its words.
const TRANSCRIPT_LINES: usize = 24;
/// A name in an archive can be far longer than anyone would read.
const MAX_LINE_CHARS: usize = 1000;

/// Each grade's file name. No two are alike, even where letter case does not count.
pub fn file_names(class: &[Grade]) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for student in class.iter().map(|grade| &grade.student) {
        let plain = |c: char| if c.is_alphanumeric() { c } else { '_' };
        let name: String = student.name.chars().take(MAX_NAME_CHARS).map(plain).collect();
        let stem = student.canvas_id().map_or(name.clone(), |id| format!("{name}_{id}"));
        let copies = (2..).map(|copy| format!("{stem}-{copy}.txt"));
        let is_free = |name: &String| names.iter().all(|n| n.to_lowercase() != name.to_lowercase());
        names.extend([format!("{stem}.txt")].into_iter().chain(copies).find(is_free));
    }
    names
}

/// `total` is the rubric's, and `points_possible` the gradebook's.
pub fn text(
    grade: &Grade,
    total: f64,
    entry: Option<&Entry>,
    points_possible: Option<f64>,
) -> String {
    let listed =
        entry.map(|entry| &entry.name).filter(|it| !it.contains(char::REPLACEMENT_CHARACTER));
    let name = listed.unwrap_or(&grade.student.name);
    let score = grade.score().map_or("none yet".into(), |score| format!("{score} of {total}"));
    let uploads = Vec::from_iter(grade.student.latest().iter().map(|upload| &*upload.name));
    let late = if grade.student.is_late() { " (late)" } else { "" };
    let mut lines = vec![
        format!("{FIRST_WORD} {name}"),
        format!("Upload:  {}{late}", uploads.join(", ")),
        format!("Score:   {score}"),
    ];
    lines.extend(entry.and_then(|entry| recorded(entry, grade.score(), points_possible)));
    lines.push(String::new());
    for Remark::Plain(remark)
    | Remark::Doubt(remark)
    | Remark::Guess(remark)
    | Remark::LeftOut(remark) in &grade.remarks
    {
        lines.extend([remark.clone(), String::new()]);
    }
    if let Some(why) = grade.withheld() {
        lines.extend([format!("A person will grade this, as {why}."), String::new()]);
    }
    match &grade.stage {
        Stage::Unusable(why) => lines.push(format!("It could not be built: {why}.")),
        Stage::NotGraded(why) => lines.push(format!("It has not been graded: {why}.")),
        Stage::NotBuilt { why, output } => {
            lines.push(format!("It did not build: {why}."));
            lines.extend(first_error(output).map(|at| format!("The first error: {}", output[at])));
            lines.push(String::new());
            lines.extend(output.iter().map(|line| format!("| {line}")));
        }
        Stage::Checked(graded) => lines.extend(checks(graded)),
    }
    for (why, points) in grade.penalties().filter(|_| grade.score().is_some()) {
        lines.extend([String::new(), format!("Points off for {why}: {points}")]);
    }
    let mut lines = Vec::from_iter(lines.iter().map(|line| shorten(line, MAX_LINE_CHARS)));
    for Adjustment { points, comment, .. } in &grade.adjustments {
        lines.push(String::new());
        lines.push(if *points == 0.0 {
            "From the grader:".into()
        } else {
            format!("From the grader: {points:+} points")
        });
        lines.extend(comment.lines().map(|line| line.replace('\t', " ")));
    }
    lines.iter().map(|line| escape(line) + "\n").collect()
}

/// The line for the gradebook's cell, if that is not simply the score.
fn recorded(entry: &Entry, score: Option<f64>, points_possible: Option<f64>) -> Option<String> {
    let number = sheet::number(&entry.cell);
    let cell = match (number, points_possible) {
        _ if entry.cell.is_empty()
            || (number.is_some() && number == score && entry.earned == score) =>
        {
            return None;
        }
        (Some(number), Some(points)) => format!("{number} of {points}"),
        _ => sheet::text(&entry.cell).into(),
    };
    Some(format!("Grade:   {cell}, in the gradebook"))
}

fn checks(graded: &Graded) -> Vec<String> {
    if let Some(end) = graded.early_end() {
        return explain_early_end(end);
    }
    let mut lines = Vec::new();
    // One bug can keep many checks from running. Each such reason is given once, at the end.
    let mut blocked = BTreeMap::<&str, Vec<&str>>::new();
    let mut said = BTreeSet::new();
    for ((check, result), transcript) in graded.results.iter().zip(&graded.transcripts) {
        let points = format!("{}/{}", rounded(check.points * result.credit()), check.points);
        lines.push(format!("{}  {points:>7}  {}", label(result), heading(check)));
        if let CheckResult::Untested(why) | CheckResult::OneRole { why, .. } = result {
            blocked.entry(why).or_default().push(check.id);
            continue;
        }
        let is_new = |line: &String| !line.starts_with(CAUSE) || said.insert(line.clone());
        lines.extend(
            explain_result(result).into_iter().filter(is_new).map(|line| format!("{INDENT}{line}")),
        );
        if result.is_unclear() {
            let end = &transcript[transcript.len().saturating_sub(TRANSCRIPT_LINES)..];
            // Without its times, a second run gives the same text.
            let timeless = |line: &str| {
                line.trim_start_matches(|c: char| c.is_ascii_digit() || " .".contains(c)).to_owned()
            };
            lines.extend(end.iter().map(|line| format!("{INDENT}| {}", timeless(line))));
        }
    }
    for (why, ids) in blocked {
        lines.extend([String::new(), format!("{}:", ids.join(", ")), format!("{INDENT}{why}")]);
    }
    lines
}
