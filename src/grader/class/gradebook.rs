//! What goes into each cell of `grades.csv`. The gradebook is the teacher's, so a cell changes only
//! if this run has a score for it, and only if nobody else has filled it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::roster::{NEW_ASSIGNMENT, Roster};
use super::score::Grade;
use super::sheet::{self, Sheet, is_exempt, text};
use super::uploads::Student;
use crate::grader::rubric::rounded;
use crate::util::text::escape;

/// The scores' heading when there is no roster.
const SCORE: &str = "Score";

/// A roster, and where this class's grades go in it.
pub struct Enrolment {
    roster: Roster,
    /// `None` for a new assignment.
    column: Option<usize>,
    points_possible: Option<f64>,
    /// For each student who handed something in.
    rows: Vec<Option<usize>>,
    /// The roster is the last run's `grades.csv`, so its cells are not Canvas's.
    pub is_last_output: bool,
}

impl Enrolment {
    pub fn new(
        roster: Roster,
        assignment: Option<&str>,
        class: &[Student],
        earlier: &Ledger,
    ) -> Result<Self, String> {
        let named = assignment.map(|name| roster.column_named(name)).transpose()?;
        let column = named.or_else(|| roster.column_for(class, &earlier.heading));
        let points_possible = column.map_or(Ok(None), |column| roster.points_possible(column))?;
        let rows = Vec::from_iter(class.iter().map(|student| roster.row_of(student)));
        // Two submissions that fit one row cannot both be that student's.
        let is_alone = |row: &usize| rows.iter().filter(|other| **other == Some(*row)).count() == 1;
        let rows = rows.iter().map(|row| row.filter(is_alone)).collect();
        Ok(Self { roster, column, points_possible, rows, is_last_output: false })
    }

    /// What could make an import go wrong.
    pub fn warning(&self) -> Option<&'static str> {
        match (self.column, self.points_possible) {
            (None, _) => Some(
                "It is not clear which assignment of the roster this is, so grades.csv has a new \
                 one, t3. To choose one, add --assignment and its name.",
            ),
            (_, None) => Some("The roster gives no Points Possible, so the scores are not scaled."),
            _ => None,
        }
    }

    pub fn has_id(&self, id: &str) -> bool {
        !id.is_empty() && (0..self.roster.row_count()).any(|row| self.roster.id(row) == id)
    }

    /// The roster's id for the student with this index in the class.
    pub fn id_of(&self, student: usize) -> Option<&str> {
        self.rows[student].map(|row| self.roster.id(row))
    }
}

/// What a run put in each cell, so that the next run can tell what a person has changed since.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub heading: String,
    /// The file of `--adjust`, if it adjusted any student.
    pub adjustments: Option<String>,
    /// What a full score was.
    full_score: f64,
    cells: BTreeMap<String, Noted>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Noted {
    in_roster: String,
    written: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The cell has this run's score.
    Filled,
    /// The cell has what the roster has.
    KeptFromRoster,
    /// The cell has what the last `grades.csv` had.
    KeptFromLastRun,
    Empty,
}

/// One student's row.
pub struct Entry {
    /// An index into the class. `None` if nothing was handed in.
    pub student: Option<usize>,
    pub name: String,
    pub cell: Vec<u8>,
    /// On the gradebook's scale.
    pub earned: Option<f64>,
    pub outcome: Outcome,
}

impl Entry {
    pub fn is_exempt(&self) -> bool {
        is_exempt(&self.cell)
    }

    /// This run's score, if the cell has something else.
    pub fn unrecorded(&self) -> Option<f64> {
        self.earned.filter(|&earned| sheet::number(&self.cell) != Some(earned))
    }
}

/// A spreadsheet may save `17.00` as `17`.
fn is_same(a: &[u8], b: &[u8]) -> bool {
    text(a) == text(b) || sheet::number(a).is_some_and(|a| sheet::number(b) == Some(a))
}

/// All that is known about one cell. An unknown value is empty.
struct History<'a> {
    /// What the roster has, and what it had in the last run.
    in_roster: &'a [u8],
    was_in_roster: &'a [u8],
    /// What the last run put in `grades.csv`, and what that file has now.
    written: &'a [u8],
    in_file: &'a [u8],
}

fn is_edited(in_file: &[u8], written: &[u8]) -> bool {
    !text(in_file).is_empty() && !is_same(in_file, written)
}

impl History<'_> {
    /// What stands in the cell that is not this run's to change.
    fn standing(&self) -> Option<(&[u8], Outcome)> {
        let is_imported = is_same(self.in_roster, self.written);
        // The last run saw this very roster, and replaced its score.
        let is_replaced = is_same(self.in_roster, self.was_in_roster)
            && !is_imported
            && !text(self.in_file).is_empty();
        let is_outdated = text(self.in_roster).is_empty() || is_replaced;
        // Any other score in the roster was entered in Canvas, which has the last word.
        let edit_stands = is_edited(self.in_file, self.written)
            && (is_outdated || is_imported || is_exempt(self.in_file));
        if is_exempt(self.in_roster) {
            Some((self.in_roster, Outcome::KeptFromRoster))
        } else if edit_stands {
            Some((self.in_file, Outcome::KeptFromLastRun))
        } else {
            (!is_outdated).then_some((self.in_roster, Outcome::KeptFromRoster))
        }
    }

    fn decide(&self, earned: Option<f64>, regrade: bool) -> (Vec<u8>, Outcome) {
        let is_replaced =
            |cell, score| regrade && !is_exempt(cell) && sheet::number(cell) != Some(score);
        match (self.standing(), earned) {
            (Some((cell, _)), Some(score)) if is_replaced(cell, score) => {
                (score.to_string().into(), Outcome::Filled)
            }
            (Some((cell, outcome)), _) => (cell.into(), outcome),
            (None, Some(score)) => (score.to_string().into(), Outcome::Filled),
            // It may have been imported since the roster was exported, and an empty cell would delete it.
            (None, None) if !text(self.in_file).is_empty() => {
                (self.in_file.into(), Outcome::KeptFromLastRun)
            }
            (None, None) => (Vec::new(), Outcome::Empty),
        }
    }
}

/// What earlier runs left in the output folder.
#[derive(Default)]
pub struct Earlier {
    pub ledger: Ledger,
    /// `grades.csv`, as it is now.
    pub grades: Vec<u8>,
}

/// One cell of the last `grades.csv`.
#[derive(Default)]
struct LastCell {
    noted: Option<Noted>,
    in_file: Vec<u8>,
}

impl Earlier {
    /// Was the last column this assignment's? It was if the last run had not been told which that is.
    fn is_about(&self, heading: &str) -> bool {
        [heading, NEW_ASSIGNMENT, SCORE, ""].contains(&self.ledger.heading.as_str())
    }

    /// The last column by each student's id or else name, with its scores on the scale of `next`.
    fn cells(&self, next: &Ledger) -> BTreeMap<String, LastCell> {
        let last = &self.ledger;
        let heading = if last.heading.is_empty() { &next.heading } else { &last.heading };
        let Ok(Some(sheet)) = Sheet::parse(&self.grades, &[heading]) else {
            return BTreeMap::new();
        };
        let is_rescaled = last.full_score > 0.0
            && last.full_score != next.full_score
            && self.is_about(&next.heading);
        let rescaled = |cell: &[u8]| match sheet::number(cell).filter(|_| is_rescaled) {
            Some(score) => rounded(score * next.full_score / last.full_score).to_string().into(),
            None => cell.to_vec(),
        };
        let [id, name, score] = ["ID", "Student", heading].map(|heading| sheet.column(heading));
        let entry = |row| {
            let key = key(sheet::cell(row, id), sheet::cell(row, name));
            let noted = last.cells.get(&key).map(|noted| Noted {
                written: text(&rescaled(noted.written.as_bytes())).into(),
                in_roster: noted.in_roster.clone(),
            });
            (key, LastCell { noted, in_file: rescaled(sheet::cell(row, score)) })
        };
        sheet.rows.iter().map(entry).collect()
    }
}

fn key(id: &[u8], name: &[u8]) -> String {
    if text(id).is_empty() { text(name).into() } else { sheet::id(id) }
}

pub struct Gradebook {
    /// `None` where a roster does not say.
    pub points_possible: Option<f64>,
    pub entries: Vec<Entry>,
    pub csv: Vec<u8>,
    pub ledger: Ledger,
    /// A person's edits of the last `grades.csv` that have no place in this one, each with its id.
    pub homeless_edits: Vec<(String, String)>,
}

impl Gradebook {
    /// `total` is the rubric's.
    pub fn new(
        class: &[Grade],
        total: f64,
        enrolment: Option<&Enrolment>,
        earlier: &Earlier,
        regrade: bool,
    ) -> Self {
        let heading = match enrolment {
            Some(Enrolment { roster, column: Some(column), .. }) => roster.heading(*column),
            Some(_) => NEW_ASSIGNMENT.as_bytes(),
            None => SCORE.as_bytes(),
        };
        let points_possible =
            enrolment.filter(|it| it.column.is_some()).map_or(Some(total), |it| it.points_possible);
        let scale = points_possible.filter(|_| total > 0.0).map_or(1.0, |points| points / total);
        let mut ledger = Ledger {
            heading: text(heading).into(),
            full_score: total * scale,
            ..Ledger::default()
        };
        let mut unplaced = earlier.cells(&ledger);
        let is_carried_over = earlier.is_about(&ledger.heading);
        let is_last_output = enrolment.is_some_and(|it| it.is_last_output);
        let mut entries = Vec::new();
        let mut enter = |key: String, name: &str, in_roster: &[u8], student: Option<usize>| {
            let last = if is_carried_over { unplaced.remove(&key) } else { None };
            let LastCell { noted, in_file } = last.unwrap_or_default();
            let in_roster = match &noted {
                Some(noted) if is_last_output => noted.in_roster.clone().into_bytes(),
                _ => in_roster.to_vec(),
            };
            let noted = noted.unwrap_or_default();
            let history = History {
                in_roster: &in_roster,
                was_in_roster: noted.in_roster.as_bytes(),
                written: noted.written.as_bytes(),
                in_file: &in_file,
            };
            let earned =
                student.and_then(|index| class[index].score()).map(|it| rounded(it * scale));
            let (cell, outcome) = history.decide(earned, regrade);
            // A person's edit must still look like one to the run after this.
            let is_edit = is_same(&cell, history.in_file) && outcome != Outcome::Filled;
            let written = if is_edit { noted.written } else { text(&cell).into() };
            ledger.cells.insert(key, Noted { in_roster: text(&in_roster).into(), written });
            entries.push(Entry { student, name: name.into(), cell: cell.clone(), earned, outcome });
            if sheet::number(&cell).is_some() { cell } else { sheet::as_text(&cell) }
        };

        let mut rows = Vec::new();
        if let Some(Enrolment { roster, column, rows: places, .. }) = enrolment {
            // Other assignments are left out, so that an import cannot put back their old grades.
            rows.push([roster.student_cells(None), vec![sheet::as_text(heading)]].concat());
            let points_row = roster.points_row();
            for row in 0..roster.row_count() {
                let in_roster = roster.cell(row, *column);
                let last = if !roster.id(row).is_empty() {
                    let student = places.iter().position(|&place| place == Some(row));
                    enter(roster.id(row).into(), roster.name(row), in_roster, student)
                } else if column.is_none() && points_row == Some(row) {
                    total.to_string().into()
                } else {
                    sheet::as_text(in_roster)
                };
                rows.push([roster.student_cells(Some(row)), vec![last]].concat());
            }
        } else {
            rows.push(["Student", "ID", SCORE].map(Vec::from).into());
            for (index, Grade { student, .. }) in class.iter().enumerate() {
                let name = sheet::as_text(escape(&student.name).as_bytes());
                let id = student.canvas_id().map_or(Vec::new(), |id| id.to_string().into());
                let last = enter(key(&id, &name), &student.name, &[], Some(index));
                rows.push(vec![name, id, last]);
            }
        }
        let edits = unplaced.into_iter().filter(|(_, cell)| {
            cell.noted.as_ref().is_some_and(|it| is_edited(&cell.in_file, it.written.as_bytes()))
        });
        let homeless_edits = edits.map(|(key, cell)| (key, text(&cell.in_file).into())).collect();
        Self { points_possible, entries, csv: sheet::write(&rows), ledger, homeless_edits }
    }

    /// `None` for a student whom no row of the roster fits.
    pub fn entry_of(&self, student: usize) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.student == Some(student))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `history` has the roster's cell, the last run's, the file's and perhaps the last roster's,
    /// between `|`.
    fn cell(history: &str, earned: Option<f64>, regrade: bool) -> String {
        let cells = Vec::from_iter(history.split('|').map(str::as_bytes));
        let was_in_roster = cells.get(3).copied().unwrap_or_default();
        let history =
            History { in_roster: cells[0], was_in_roster, written: cells[1], in_file: cells[2] };
        text(&history.decide(earned, regrade).0).into()
    }

    #[test]
    fn a_cell_changes_only_if_the_run_has_a_score_and_may_write_it() {
        // Each history gives these with no score, with 90, and with 90 and `--regrade`.
        for (history, wanted) in [
            ("||", ["", "90", "90"]),
            ("17.00||", ["17.00", "17.00", "90"]),
            ("90.00||", ["90.00"; 3]),
            ("B+||", ["B+", "B+", "90"]),
            ("EX||", ["EX"; 3]),
            ("|80|80.0", ["80.0", "90", "90"]),
            ("|80|85", ["85", "85", "90"]),
            ("|80|ex", ["ex"; 3]),
            ("||85", ["85", "85", "90"]),
            ("80.00|80|85", ["85", "85", "90"]),
            ("70|80|85", ["70", "70", "90"]),
            ("EX|80|80", ["EX"; 3]),
            ("70|80|EX", ["EX"; 3]),
            ("70|80|80|70", ["80", "90", "90"]),
            ("70|80|85|70", ["85", "85", "90"]),
            ("70|80||70", ["70", "70", "90"]),
        ] {
            let runs = [(None, true), (Some(90.0), false), (Some(90.0), true)];
            assert_eq!(
                runs.map(|(earned, regrade)| cell(history, earned, regrade)),
                wanted,
                "{history}"
            );
        }
    }
}
