//! What goes into each cell of `grades.csv`. The gradebook is the teacher's, so a cell changes only
//! if this run has a score for it, and only if nobody else has filled it.

use super::ledger::{Author, Earlier, Ledger, Outcome, RosterCell, SCORE, is_same, key};
use super::roster::{NEW_ASSIGNMENT, Roster};
use super::score::Grade;
use super::sheet::{self, is_exempt, text};
use super::uploads::Student;
use crate::grader::rubric::rounded;
use crate::util::text::escape;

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

    /// Returns true if the run that wrote `ledger` saw the same scores in this column.
    fn is_as_in(&self, ledger: &Ledger) -> bool {
        (0..self.roster.row_count()).all(|row| {
            let noted = ledger.cells.get(self.roster.id(row));
            noted.is_none_or(|it| {
                is_same(it.in_roster.as_bytes(), self.roster.cell(row, self.column))
            })
        })
    }

    pub fn has_id(&self, id: &str) -> bool {
        !id.is_empty() && (0..self.roster.row_count()).any(|row| self.roster.id(row) == id)
    }

    /// The roster's id for the student with this index in the class.
    pub fn id_of(&self, student: usize) -> Option<&str> {
        self.rows[student].map(|row| self.roster.id(row))
    }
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

pub struct Gradebook {
    /// `None` where a roster does not say.
    pub points_possible: Option<f64>,
    pub entries: Vec<Entry>,
    pub csv: Vec<u8>,
    pub ledger: Ledger,
    /// A person's scores in the last `grades.csv` that this one lacks, each after its student.
    pub lost_edits: Vec<(String, String)>,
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
        let mut last_cells = earlier.cells(&ledger);
        let is_carried_over = earlier.is_about(&ledger.heading);
        let is_last_output = enrolment.is_some_and(|it| it.is_last_output);
        let is_old = is_last_output || enrolment.is_some_and(|it| it.is_as_in(&earlier.ledger));
        let mut entries = Vec::new();
        let mut lost_edits = Vec::new();
        let mut enter = |key: String, name: &str, in_roster: &[u8], student: Option<usize>| {
            let last = if is_carried_over { last_cells.remove(&key) } else { None };
            let last = last.unwrap_or_default();
            let content = match &last.noted {
                Some(noted) if is_last_output => noted.in_roster.as_bytes(),
                _ => in_roster,
            };
            let earned =
                student.and_then(|index| class[index].score()).map(|it| rounded(it * scale));
            let (cell, outcome, noted) =
                last.decide(RosterCell { content, is_old }, earned, regrade);
            // A score that the roster no longer has may be missing only from an older export.
            let is_a_persons = last.author == Some(Author::Editor)
                || (last.author == Some(Author::Roster) && text(content).is_empty());
            if is_a_persons && !is_same(&cell, &last.content) {
                lost_edits.push((name.into(), text(&last.content).into()));
            }
            ledger.cells.insert(key, noted);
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
        let edits = last_cells.into_iter().filter(|(_, cell)| cell.author == Some(Author::Editor));
        lost_edits.extend(edits.map(|(key, cell)| (key, text(&cell.content).into())));
        Self { points_possible, entries, csv: sheet::write(&rows), ledger, lost_edits }
    }

    /// `None` for a student whom no row of the roster fits.
    pub fn entry_of(&self, student: usize) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.student == Some(student))
    }
}
