//! A graded class: `grades.csv`, the table, and what a person should look at.

use super::formats::{for_excel, spreadsheet_text};
use super::{NOT_STARTED, table};
use crate::grader::class::roster::Roster;
use crate::grader::class::score::{Grade, Remark, Stage};
use crate::grader::class::uploads::Student;
use crate::grader::rubric::{Criterion, rounded};
use crate::util::text::{escape, shorten};

/// The feedback has the rest.
const MAX_REASON_CHARS: usize = 200;

/// A roster, and where this class's grades go in it.
pub struct Enrolment {
    roster: Roster,
    column: Option<usize>,
    /// For each student who handed something in.
    rows: Vec<Option<usize>>,
}

impl Enrolment {
    pub fn new(
        roster: Roster,
        assignment: Option<&str>,
        class: &[Student],
    ) -> Result<Self, String> {
        let column = roster.assignment(assignment, class)?;
        let rows = Vec::from_iter(class.iter().map(|student| roster.row_of(student)));
        // Two submissions that fit one row cannot both be that student's.
        let is_alone = |row: &usize| rows.iter().filter(|other| **other == Some(*row)).count() == 1;
        let rows = rows.iter().map(|row| row.filter(is_alone)).collect();
        Ok(Self { roster, column, rows })
    }

    /// What would make an import go wrong.
    pub fn warning(&self, total: f64) -> Option<String> {
        let Some(column) = self.column else {
            return Some(
                "It is not clear which assignment of the roster this is, so grades.csv has a new \
                 one, t3. To choose one, add --assignment and its name."
                    .into(),
            );
        };
        let possible = self.roster.points_possible(column).filter(|&points| points != total)?;
        Some(format!(
            "{} has {possible} points in the roster, and the rubric has {total}. Make them agree \
             before you import the grades.",
            escape(self.roster.heading(column))
        ))
    }

    fn absent(&self) -> impl Iterator<Item = &str> {
        let rows = self.roster.student_rows().filter(|&row| !self.rows.contains(&Some(row)));
        rows.map(|row| self.roster.name(row))
    }
}

pub fn total(checks: &[Criterion]) -> f64 {
    rounded(checks.iter().map(|check| check.points).sum())
}

pub struct Gradebook<'a> {
    pub checks: &'a [Criterion],
    pub class: &'a [Grade],
    pub enrolment: Option<&'a Enrolment>,
}

fn score_text(grade: &Grade) -> String {
    grade.score().map_or(String::new(), |score| score.to_string())
}

/// Why a submission has no results.
fn setback(grade: &Grade) -> Option<&'static str> {
    match &grade.stage {
        Stage::Unusable(_) => Some("It has nothing to build"),
        Stage::NotBuilt { .. } => Some("It did not build"),
        Stage::NotGraded(_) => Some("It has no grade"),
        Stage::Checked(graded) => graded.early_end().map(|_| NOT_STARTED),
    }
}

/// The line for a submission that has just been graded.
pub fn progress_line(grade: &Grade, total: f64) -> String {
    let score = grade.score().map_or(String::new(), |score| format!(" {score} of {total}."));
    let setback = setback(grade).map_or(String::new(), |why| format!(" {why}."));
    format!("{}:{score}{setback}", escape(&grade.student.label()))
}

impl Gradebook<'_> {
    /// The roster's name for a student, if it has one.
    pub fn name(&self, index: usize) -> &str {
        let listed = self.enrolment.and_then(|e| Some(e.roster.name(e.rows[index]?)));
        listed.unwrap_or(&self.class[index].student.name)
    }

    pub fn csv(&self) -> String {
        let rows = match self.enrolment {
            Some(Enrolment { roster, column, rows }) => {
                roster.filled(*column, total(self.checks), |row| {
                    let index = rows.iter().position(|&own| own == Some(row));
                    index.map_or(String::new(), |index| score_text(&self.class[index]))
                })
            }
            None => {
                let row = |grade: &Grade| {
                    let id = grade.student.id.map_or(String::new(), |id| id.to_string());
                    vec![grade.student.name.clone(), id, score_text(grade)]
                };
                let header = ["Student", "ID", "Score"].map(String::from).into();
                [header].into_iter().chain(self.class.iter().map(row)).collect()
            }
        };
        let mut writer = csv::WriterBuilder::new();
        // Some spreadsheets also split at a semicolon, and would find a formula behind it.
        if rows.iter().flatten().any(|cell| cell.contains(';')) {
            writer.quote_style(csv::QuoteStyle::NonNumeric);
        }
        let mut writer = writer.terminator(csv::Terminator::CRLF).from_writer(Vec::new());
        for row in rows {
            // The rows are equally long, and memory takes every write.
            writer.write_record(row.iter().map(|cell| spreadsheet_text(cell))).ok();
        }
        for_excel(String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into())
    }

    /// The names come last, so that no name can push the columns out of line.
    pub fn table(&self) -> Vec<String> {
        let width = 3 * self.checks.len();
        let row = |cells: &str, score: &str, name: &str| {
            format!("{cells:<width$}  {score:>6}  {}", escape(name))
        };
        let mut lines = vec![row(&table::numbers(self.checks.len()), "score", table::SYMBOLS)];
        let mut checked = Vec::new();
        for grade in self.class {
            let cells = match (&grade.stage, setback(grade)) {
                (Stage::Checked(graded), None) => {
                    checked.push(graded);
                    table::cells(graded)
                }
                (_, why) => format!("  {}", why.unwrap_or_default()),
            };
            lines.push(row(&cells, &score_text(grade), &grade.student.label()));
        }
        let absent = self.enrolment.iter().flat_map(|enrolment| enrolment.absent());
        lines.extend(absent.map(|name| row("  Nothing was handed in", "", name)));
        lines.push(String::new());
        lines.extend(table::key(self.checks, &checked));
        lines
    }

    /// One line for each thing that a person should look at.
    pub fn doubts(&self) -> Vec<String> {
        let warning = self.enrolment.and_then(|enrolment| enrolment.warning(total(self.checks)));
        let mut lines = Vec::from_iter(warning);
        for (index, grade) in self.class.iter().enumerate() {
            let mut reasons = doubts_about(grade);
            if self.enrolment.is_some_and(|enrolment| enrolment.rows[index].is_none()) {
                reasons
                    .push("No one row of the roster fits, so grades.csv lacks this score.".into());
            }
            let line = |why: &String| {
                format!("{}: {}", grade.student.label(), shorten(why, MAX_REASON_CHARS))
            };
            lines.extend(reasons.iter().map(line));
        }
        let absent = self.enrolment.iter().flat_map(|enrolment| enrolment.absent());
        lines.extend(
            absent.map(|name| format!("{name}: Nothing was handed in, so there is no score.")),
        );
        lines.iter().map(|line| escape(line)).collect()
    }
}

fn doubts_about(grade: &Grade) -> Vec<String> {
    let detail = match &grade.stage {
        Stage::Unusable(why) | Stage::NotGraded(why) => Some(why),
        Stage::NotBuilt { why, output } => {
            output.iter().find(|line| line.contains("error")).or(Some(why))
        }
        Stage::Checked(graded) => {
            graded.early_end().map(|end| end.output.last().unwrap_or(&end.how))
        }
    };
    let mut reasons = Vec::from_iter(setback(grade).zip(detail).map(|(a, b)| format!("{a}: {b}")));
    reasons.extend(grade.remarks.iter().filter_map(|remark| match remark {
        Remark::Doubt(why) => Some(why.clone()),
        Remark::Plain(_) => None,
    }));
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
    reasons
}
