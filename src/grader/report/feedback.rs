//! The file that one student gets. It is plain text, so nothing that they wrote can act.

use super::{Graded, INDENT, explain_early_end, explain_result, heading, label};
use crate::grader::class::score::{Grade, Remark, Stage};
use crate::grader::rubric::rounded;
use crate::util::text::{escape, shorten};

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
        let stem = student.id.map_or(name.clone(), |id| format!("{name}_{id}"));
        let copies = (2..).map(|copy| format!("{stem}-{copy}.txt"));
        let is_free = |name: &String| names.iter().all(|n| n.to_lowercase() != name.to_lowercase());
        names.extend([format!("{stem}.txt")].into_iter().chain(copies).find(is_free));
    }
    names
}

/// `name` is the student's, and `total` the points that could be had.
pub fn text(grade: &Grade, name: &str, total: f64) -> String {
    let score = grade.score().map_or("none yet".into(), |score| format!("{score} of {total}"));
    let uploads = Vec::from_iter(grade.student.latest().iter().map(|upload| &*upload.name));
    let late = if grade.student.is_late() { " (late)" } else { "" };
    let mut lines = vec![
        format!("Student: {name}"),
        format!("Upload:  {}{late}", uploads.join(", ")),
        format!("Score:   {score}"),
        String::new(),
    ];
    for Remark::Plain(remark) | Remark::Doubt(remark) in &grade.remarks {
        lines.extend([remark.clone(), String::new()]);
    }
    match &grade.stage {
        Stage::Unusable(why) => lines.push(format!("It could not be built: {why}.")),
        Stage::NotGraded(why) => lines.push(format!("It has not been graded: {why}.")),
        Stage::NotBuilt { why, output } => {
            lines.push(format!("It did not build: {why}."));
            lines.extend(output.iter().map(|line| format!("| {line}")));
        }
        Stage::Checked(graded) => lines.extend(checks(graded)),
    }
    for (why, points) in &grade.penalties {
        lines.extend([String::new(), format!("Points off for {why}: {points}")]);
    }
    lines.iter().map(|line| escape(&shorten(line, MAX_LINE_CHARS)) + "\n").collect()
}

fn checks(graded: &Graded) -> Vec<String> {
    if let Some(end) = graded.early_end() {
        return explain_early_end(end);
    }
    let mut lines = Vec::new();
    for ((check, result), transcript) in graded.results.iter().zip(&graded.transcripts) {
        let points = format!("{}/{}", rounded(check.points * result.credit()), check.points);
        lines.push(format!("{}  {points:>7}  {}", label(result), heading(check)));
        lines.extend(explain_result(result).iter().map(|line| format!("{INDENT}{line}")));
        if result.is_unclear() {
            let end = &transcript[transcript.len().saturating_sub(TRANSCRIPT_LINES)..];
            lines.extend(end.iter().map(|line| format!("{INDENT}| {line}")));
        }
    }
    lines
}
