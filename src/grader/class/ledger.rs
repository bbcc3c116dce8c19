//! Whose is each cell of `grades.csv`? A run notes what it wrote and why, so that the next one can
//! tell its own cells from a person's edits and from the scores in Canvas.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::roster::{NEW_ASSIGNMENT, is_same_assignment};
use super::sheet::{self, Sheet, is_exempt, text};
use crate::grader::rubric::rounded;

/// The scores' heading when there is no roster.
pub const SCORE: &str = "Score";
/// So many of a student's earlier scores are known again when a roster brings them back.
const REMEMBERED_SCORES: usize = 16;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub heading: String,
    /// The file of `--adjust`, if it adjusted any student.
    pub adjustments: Option<String>,
    pub full_score: f64,
    /// By each student's [`key`].
    pub cells: BTreeMap<String, Noted>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Noted {
    pub in_roster: String,
    written: String,
    /// `None` for an empty cell.
    author: Option<Author>,
    /// The scores that runs have entered, the newest first.
    entered: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Author {
    Run,
    Roster,
    /// A person, in `grades.csv`.
    Editor,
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

/// A student's id, or else name.
pub fn key(id: &[u8], name: &[u8]) -> String {
    if text(id).is_empty() { text(name).into() } else { sheet::id(id) }
}

/// A spreadsheet may save `17.00` as `17`.
pub fn is_same(a: &[u8], b: &[u8]) -> bool {
    text(a) == text(b) || sheet::number(a).is_some_and(|a| sheet::number(b) == Some(a))
}

#[derive(Debug, Clone, Copy, Default)]
pub struct RosterCell<'a> {
    pub content: &'a [u8],
    /// The last run saw the same scores in this whole column.
    pub is_old: bool,
}

/// One cell of the last `grades.csv`, as it is now.
#[derive(Debug, Default)]
pub struct LastCell {
    pub content: Vec<u8>,
    /// `None` if it is empty.
    pub author: Option<Author>,
    pub noted: Option<Noted>,
}

impl LastCell {
    fn new(content: &[u8], noted: Option<Noted>) -> Self {
        let author = match &noted {
            _ if text(content).is_empty() => None,
            Some(noted) if is_same(content, noted.written.as_bytes()) => noted.author,
            _ => Some(Author::Editor),
        };
        Self { content: content.into(), author, noted }
    }

    /// Has somebody entered this score in Canvas since the last run? An import of ours does not count.
    fn is_news(&self, in_roster: &[u8]) -> bool {
        let mut known = self.noted.iter().flat_map(|it| it.entered.iter().chain([&it.in_roster]));
        !text(in_roster).is_empty() && known.all(|it| !is_same(it.as_bytes(), in_roster))
    }

    /// What stands in the cell if this run has no score, and who put it there.
    fn standing<'a>(&'a self, roster: RosterCell<'a>) -> Option<(&'a [u8], Author)> {
        let in_roster = roster.content;
        let is_roster_blank = text(in_roster).is_empty();
        let own = self.author.map(|author| (&self.content[..], author));
        let rosters = (!is_roster_blank).then_some((in_roster, Author::Roster));
        match self.author {
            _ if is_exempt(in_roster) => rosters,
            Some(Author::Editor) if is_exempt(&self.content) || !self.is_news(in_roster) => own,
            // It may have been imported since the roster was exported.
            Some(Author::Run) if is_roster_blank || roster.is_old => own,
            _ => rosters,
        }
    }

    /// The new cell, and the note for the next run.
    pub fn decide(
        &self,
        roster: RosterCell,
        earned: Option<f64>,
        regrade: bool,
    ) -> (Vec<u8>, Outcome, Noted) {
        let standing = self.standing(roster);
        let may_enter = |&score: &f64| match standing {
            None | Some((_, Author::Run)) => true,
            Some((cell, _)) => regrade && !is_exempt(cell) && sheet::number(cell) != Some(score),
        };
        let mut entered = self.noted.as_ref().map_or(Vec::new(), |noted| noted.entered.clone());
        let (cell, author, outcome) = match (earned.filter(may_enter), standing) {
            (Some(score), _) => {
                let score = score.to_string();
                entered.retain(|earlier| *earlier != score);
                entered.insert(0, score.clone());
                entered.truncate(REMEMBERED_SCORES);
                (score.into(), Some(Author::Run), Outcome::Filled)
            }
            (None, Some((cell, Author::Roster))) => {
                (cell.to_vec(), Some(Author::Roster), Outcome::KeptFromRoster)
            }
            (None, Some((cell, author))) => (cell.to_vec(), Some(author), Outcome::KeptFromLastRun),
            (None, None) => (Vec::new(), None, Outcome::Empty),
        };
        let written = text(&cell).into();
        (cell, outcome, Noted { in_roster: text(roster.content).into(), written, author, entered })
    }
}

/// What earlier runs left in the output folder.
#[derive(Default)]
pub struct Earlier {
    pub ledger: Ledger,
    /// `grades.csv`, as it is now.
    pub grades: Vec<u8>,
}

impl Earlier {
    /// Was the last column this assignment's? It was if the last run did not know which that is.
    pub fn is_about(&self, heading: &str) -> bool {
        let last = self.ledger.heading.as_str();
        is_same_assignment(last, heading) || [NEW_ASSIGNMENT, SCORE, ""].contains(&last)
    }

    /// Returns true if `grades.csv` no longer has the headings by which its edits are found.
    pub fn has_lost_its_headings(&self) -> bool {
        let heading = &self.ledger.heading;
        !heading.is_empty() && !text(&self.grades).is_empty() && self.sheet(heading).is_none()
    }

    fn sheet(&self, heading: &str) -> Option<Sheet> {
        Sheet::parse(&self.grades, &[heading]).ok()?
    }

    /// The last column, by each student's [`key`].
    pub fn cells(&self, next: &Ledger) -> BTreeMap<String, LastCell> {
        let last = &self.ledger;
        let heading = if last.heading.is_empty() { &next.heading } else { &last.heading };
        let Some(sheet) = self.sheet(heading) else { return BTreeMap::new() };
        let has_new_scale = last.full_score > 0.0
            && last.full_score != next.full_score
            && self.is_about(&next.heading);
        let [id, name, score] = ["ID", "Student", heading].map(|heading| sheet.column(heading));
        let entry = |row| {
            let key = key(sheet::cell(row, id), sheet::cell(row, name));
            let mut cell = LastCell::new(sheet::cell(row, score), last.cells.get(&key).cloned());
            // A person's number changes only when it moves to another column.
            let is_scaled =
                cell.author == Some(Author::Run) || !is_same_assignment(heading, &next.heading);
            if let Some(score) = sheet::number(&cell.content).filter(|_| has_new_scale && is_scaled)
            {
                cell.content =
                    rounded(score * next.full_score / last.full_score).to_string().into();
            }
            (key, cell)
        };
        // In Canvas's form, a row with no id is no student's.
        let is_student = |row: &&_| heading == SCORE || !text(sheet::cell(row, id)).is_empty();
        sheet.rows.iter().filter(is_student).map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is the roster's cell, and then what a person leaves in `grades.csv` after it: `=`
    /// for no edit. The runs earn 80, and the last one `earned`. Returns the last one's cell.
    fn cell(runs: &str, earned: Option<f64>, regrade: bool) -> String {
        let mut last = LastCell::default();
        let mut runs = runs.split(", ").peekable();
        while let Some(run) = runs.next() {
            let (in_roster, edit) = run.split_once('|').unwrap_or((run, "="));
            let is_regrade = in_roster.ends_with('!');
            let in_roster = in_roster.trim_end_matches('!');
            let is_old = last.noted.as_ref().is_some_and(|noted| noted.in_roster == in_roster);
            let roster = RosterCell { content: in_roster.as_bytes(), is_old };
            if runs.peek().is_none() {
                return text(&last.decide(roster, earned, regrade).0).into();
            }
            let (written, _, noted) = last.decide(roster, Some(80.0), is_regrade);
            last = LastCell::new(if edit == "=" { &written } else { edit.as_bytes() }, Some(noted));
        }
        unreachable!()
    }

    #[test]
    fn a_cell_changes_only_if_the_run_has_a_score_and_may_write_it() {
        // Each history gives these with no score, with 90, and with 90 and `--regrade`.
        // A `!` marks an earlier `--regrade`.
        for (history, wanted) in [
            ("", ["", "90", "90"]),
            ("17.00", ["17.00", "17.00", "90"]),
            ("90.00", ["90.00"; 3]),
            ("B+", ["B+", "B+", "90"]),
            ("EX", ["EX"; 3]),
            ("|80.0, ", ["80.0", "90", "90"]),
            ("|85, ", ["85", "85", "90"]),
            ("|85, , ", ["85", "85", "90"]),
            ("|ex, ", ["ex"; 3]),
            (", 80.00", ["80.00", "80.00", "90"]),
            ("|85, 80.00", ["85", "85", "90"]),
            ("|85, , 80.00", ["85", "85", "90"]),
            ("|85, 70", ["70", "70", "90"]),
            ("|EX, 70", ["EX"; 3]),
            (", EX", ["EX"; 3]),
            ("EX, ", ["", "90", "90"]),
            ("70, 70", ["70", "70", "90"]),
            ("70|85, 70", ["85", "85", "90"]),
            ("70!, 70", ["80", "90", "90"]),
            ("70!|, 70", ["70", "70", "90"]),
            ("70!, 80, 70", ["70", "70", "90"]),
        ] {
            let runs = [(None, true), (Some(90.0), false), (Some(90.0), true)];
            let cells = runs.map(|(earned, regrade)| cell(history, earned, regrade));
            assert_eq!(cells, wanted, "{history}");
        }
    }

    #[test]
    fn with_no_ledger_every_cell_is_a_persons() {
        let last = LastCell::new(b"85", None);
        assert_eq!(last.decide(RosterCell::default(), Some(90.0), false).0, b"85");
    }
}
