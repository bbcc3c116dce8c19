//! What `t3 grade` prints: the class's table, what a person should look at, and what was entered.

use super::{NOT_STARTED, first_error, table};
use crate::grader::class::gradebook::{Entry, Gradebook};
use crate::grader::class::ledger::Outcome;
use crate::grader::class::score::{Grade, Remark, Stage};
use crate::grader::class::sheet;
use crate::grader::class::uploads::Identity;
use crate::grader::rubric::Criterion;
use crate::util::text::{escape, shorten};

/// The feedback has the rest.
const MAX_REASON_CHARS: usize = 300;

/// Why a submission has no results.
fn setback(grade: &Grade) -> Option<&'static str> {
    match &grade.stage {
        Stage::Unusable(_) => Some("It has nothing to build"),
        Stage::NotBuilt { .. } => Some("It did not build"),
        Stage::NotGraded(_) => Some("It was not checked"),
        Stage::Checked(graded) => graded.early_end().map(|_| NOT_STARTED),
    }
}

/// The line for a submission that has just been graded.
pub fn progress_line(grade: &Grade, total: f64) -> String {
    let score = grade.score().map_or("no score".into(), |score| format!("{score} of {total}"));
    let setback = setback(grade).map_or(String::new(), |why| format!(" {why}."));
    format!("{}: {score}.{setback}", escape(&grade.student.label()))
}

/// The names come last, so that no name can push the columns out of line.
pub fn table(checks: &[Criterion], class: &[Grade], book: &Gradebook) -> Vec<String> {
    let width = 3 * checks.len();
    let row = |cells: &str, score: &str, name: &str| {
        format!("{cells:<width$}  {score:>6}  {}", escape(name))
    };
    let mut lines = vec![row(&table::numbers(checks.len()), "score", table::SYMBOLS)];
    let mut checked = Vec::new();
    for grade in class {
        let cells = match (&grade.stage, setback(grade)) {
            (Stage::Checked(graded), None) => {
                checked.push(graded);
                table::cells(graded)
            }
            (_, why) => format!("  {}", why.unwrap_or_default()),
        };
        let score = grade.score().map_or(String::new(), |score| score.to_string());
        lines.push(row(&cells, &score, &grade.student.label()));
    }
    let absent = book.entries.iter().filter(|entry| entry.student.is_none());
    lines.extend(absent.map(|entry| row("  No upload", "", &entry.name)));
    lines.push(String::new());
    lines.extend(table::key(checks, &checked));
    lines
}

/// One line for each thing that a person should look at.
pub fn doubts(class: &[Grade], total: f64, book: &Gradebook) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, grade) in class.iter().enumerate() {
        let mut reasons = doubts_about(grade, total);
        match book.entry_of(index) {
            Some(entry) => reasons.extend(kept(entry)),
            None if grade.student.identity == Identity::Anonymous => reasons.push("The upload is anonymous, so grades.csv lacks this score. Enter it in SpeedGrader.".into()),
            None => reasons.push("No one row of the roster fits beyond doubt, so grades.csv lacks this score. In a folder, name the upload after the student's ID.".into()),
        }
        let label = grade.student.label();
        lines.extend(
            reasons.iter().map(|why| format!("{label}: {}", shorten(why, MAX_REASON_CHARS))),
        );
    }
    for entry in book.entries.iter().filter(|entry| entry.student.is_none()) {
        let cell = kept(entry).unwrap_or("There is no score.".into());
        lines.push(format!("{}: Nothing was handed in under this name. {cell}", entry.name));
    }
    for (id, cell) in &book.lost_edits {
        let cell = shorten(cell, MAX_REASON_CHARS);
        lines.push(format!("{id}: Your {cell} in the last grades.csv is not in this one."));
    }
    lines.iter().map(|line| escape(line)).collect()
}

/// What stands in a cell in place of this run's score.
fn kept(entry: &Entry) -> Option<String> {
    let source = match entry.outcome {
        Outcome::KeptFromRoster => "the roster",
        Outcome::KeptFromLastRun => "the last grades.csv",
        Outcome::Filled | Outcome::Empty => return None,
    };
    let cell = shorten(&sheet::text(&entry.cell), MAX_REASON_CHARS);
    let advice = match entry.unrecorded() {
        Some(earned) if entry.is_exempt() => format!(" This run gives {earned}."),
        Some(earned) => format!(" This run gives {earned}, which --regrade would enter."),
        None if entry.earned.is_some() => " This run gives the same.".into(),
        None => String::new(),
    };
    Some(format!("{cell} is kept from {source}.{advice}"))
}

/// The run's last line.
pub fn summary(book: &Gradebook) -> String {
    let count = |outcome| book.entries.iter().filter(|entry| entry.outcome == outcome).count();
    let filled = count(Outcome::Filled);
    let kept = count(Outcome::KeptFromRoster) + count(Outcome::KeptFromLastRun);
    let left = count(Outcome::Empty);
    let heading = escape(&book.ledger.heading);
    let scale = book.points_possible.map_or(String::new(), |points| format!(", out of {points}"));
    format!("Column \"{heading}\"{scale}: {filled} filled, {kept} kept, {left} left for a person.")
}

fn doubts_about(grade: &Grade, total: f64) -> Vec<String> {
    let detail = match &grade.stage {
        Stage::Unusable(why) | Stage::NotGraded(why) => Some(why),
        Stage::NotBuilt { why, output } => Some(first_error(output).map_or(why, |at| &output[at])),
        Stage::Checked(graded) => {
            graded.early_end().map(|end| end.output.last().unwrap_or(&end.how))
        }
    };
    let mut reasons = Vec::from_iter(setback(grade).zip(detail).map(|(a, b)| format!("{a}: {b}")));
    reasons.extend(grade.remarks.iter().filter_map(|remark| match remark {
        Remark::LeftOut(why) | Remark::Guess(why) | Remark::Doubt(why) => Some(why.clone()),
        Remark::Plain(_) => None,
    }));
    reasons.extend(grade.withheld().map(|why| format!("It has no score, as {why}.")));
    if let Stage::Checked(graded) = &grade.stage {
        let unclear = graded.results.iter().filter(|(_, result)| result.is_unclear());
        let ids = Vec::from_iter(unclear.map(|(check, _)| check.id)).join(", ");
        if !ids.is_empty() {
            reasons.push(format!("Its output is unclear, and got the points, in: {ids}."));
        }
        if let count @ 1.. = graded.untested() {
            reasons
                .push(format!("Another failure kept {count} of its checks from running in full."));
        }
    }
    match grade.score() {
        None if !grade.adjustments.is_empty() => {
            reasons.push("Its adjustment has no score to add to.".into())
        }
        Some(score) if score > total => {
            reasons.push(format!("Its adjustment makes it {score} of {total}."))
        }
        _ => {}
    }
    if grade.adjustments.iter().any(|it| it.comment.contains(char::REPLACEMENT_CHARACTER)) {
        reasons.push("Its comment has lost a letter. Save the adjustments as CSV UTF-8.".into());
    }
    reasons
}
