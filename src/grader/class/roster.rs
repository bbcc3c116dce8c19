//! Canvas's export of the gradebook.

use super::bare;
use super::uploads::{Student, split_ending};
use crate::util::text::escape;

/// An import needs these back, as far as the export has them.
const STUDENT_COLUMNS: [&str; 7] =
    ["Student", "ID", "SIS User ID", "SIS Login ID", "Integration ID", "Root Account", "Section"];

#[derive(Debug)]
pub struct Roster {
    header: Vec<String>,
    /// As wide as the header. Those without an id, such as `Points Possible`, are no students.
    rows: Vec<Vec<String>>,
}

/// `Lab 7 (555)` gives `Lab 7`. Canvas's own totals have no such number.
fn assignment_title(heading: &str) -> Option<&str> {
    let (title, id) = heading.trim().strip_suffix(')')?.rsplit_once('(')?;
    id.parse::<u64>().is_ok().then(|| title.trim())
}

impl Roster {
    pub fn parse(text: &str) -> Result<Self, String> {
        // A spreadsheet may have saved it with its own country's separator.
        [b',', b';', b'\t'].into_iter().find_map(|separator| Self::read(text, separator)).ok_or(
            "it has no columns Student and ID: in Canvas, open Grades and choose Export".into(),
        )
    }

    fn read(text: &str, separator: u8) -> Option<Self> {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).flexible(true).delimiter(separator);
        let records = reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
        let mut rows = records
            .map(|record| Vec::from_iter(record.iter().map(String::from)))
            .filter(|row| row.iter().any(|cell| !cell.trim().is_empty()));
        let header = rows.next()?;
        let mut rows = Vec::from_iter(rows);
        rows.iter_mut().for_each(|row| row.resize(header.len(), String::new()));
        let roster = Self { header, rows };
        roster.column("Student").and(roster.column("ID")).map(|_| roster)
    }

    fn column(&self, heading: &str) -> Option<usize> {
        self.header.iter().position(|own| own.trim().eq_ignore_ascii_case(heading))
    }

    fn cell(&self, row: usize, heading: &str) -> &str {
        self.column(heading).map_or("", |column| self.rows[row][column].trim())
    }

    pub fn name(&self, row: usize) -> &str {
        self.cell(row, "Student")
    }

    pub fn student_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|&row| !self.cell(row, "ID").is_empty())
    }

    /// The one row that fits: by Canvas's id or, without that, by a login or a name.
    pub fn row_of(&self, student: &Student) -> Option<usize> {
        let name = student.name.to_lowercase();
        let words =
            Vec::from_iter(name.split(['_', ' ']).chain([&*name]).filter(|w| !w.is_empty()));
        let fits = |&row: &usize| match student.id {
            Some(id) => self.cell(row, "ID").parse() == Ok(id),
            None => {
                let ids = ["ID", "SIS User ID", "SIS Login ID"].map(|id| self.cell(row, id));
                let login = |id: &str| id.split('@').next().unwrap_or(id).to_lowercase();
                bare(self.name(row)) == bare(&name)
                    || ids.into_iter().any(|id| words.contains(&&*login(id)))
            }
        };
        only(self.student_rows().filter(fits))
    }

    /// The column to fill: the one that is `named`, the only one, or the one that most uploads
    /// are named after. `None` if that leaves a doubt.
    pub fn assignment(
        &self,
        named: Option<&str>,
        class: &[Student],
    ) -> Result<Option<usize>, String> {
        let headings = self.header.iter().enumerate();
        let all = Vec::from_iter(headings.filter_map(|(at, h)| Some((at, assignment_title(h)?))));
        if let Some(named) = named {
            let fits = |&&(at, title): &&(usize, &str)| {
                [title, &self.header[at]].map(bare).contains(&bare(named))
            };
            return only(all.iter().filter(fits)).map(|found| Some(found.0)).ok_or_else(|| {
                let known = Vec::from_iter(all.iter().map(|&(at, _)| &*self.header[at]));
                escape(&format!("\"{named}\" is not one of its assignments: {}", known.join(", ")))
            });
        }
        let is_usual = |&&(_, title): &&(usize, &str)| {
            let has_it = |name: &str| bare(split_ending(name).0).ends_with(&bare(title));
            let students = class.iter().filter(|s| s.uploads.iter().any(|u| has_it(&u.name)));
            !bare(title).is_empty() && students.count() * 2 > class.len()
        };
        Ok(only(all.iter()).or(only(all.iter().filter(is_usual))).map(|found| found.0))
    }

    pub fn heading(&self, column: usize) -> &str {
        &self.header[column]
    }

    pub fn points_possible(&self, column: usize) -> Option<f64> {
        let row = (0..self.rows.len()).find(|&row| self.is_points_row(row))?;
        self.rows[row][column].trim().replace(',', ".").parse().ok()
    }

    fn is_points_row(&self, row: usize) -> bool {
        self.name(row) == "Points Possible"
    }

    /// The header and the rows to import. Other assignments are left out, so that an import cannot
    /// put back their old grades. With no `column`, the scores make a new assignment.
    pub fn filled(
        &self,
        column: Option<usize>,
        total: f64,
        score_of: impl Fn(usize) -> String,
    ) -> Vec<Vec<String>> {
        let mut kept = Vec::from_iter(STUDENT_COLUMNS.iter().filter_map(|name| self.column(name)));
        kept.sort_unstable();
        let line = |cells: &[String], last: String| {
            Vec::from_iter(kept.iter().map(|&at| cells[at].clone()).chain([last]))
        };
        let last = |row: usize| match column {
            _ if !self.cell(row, "ID").is_empty() => score_of(row),
            Some(column) => self.rows[row][column].clone(),
            None if self.is_points_row(row) => total.to_string(),
            None => String::new(),
        };
        let header = line(&self.header, column.map_or("t3", |at| self.heading(at)).into());
        let rows = self.rows.iter().enumerate().map(|(row, cells)| line(cells, last(row)));
        [header].into_iter().chain(rows).collect()
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grader::class::uploads::students;

    const EXPORT: &str = "Student,ID,SIS User ID,SIS Login ID,Section,Lab 6 (554),Lab 7 (555),Final Score\r\n\
        \x20   Points Possible,,,,,10.00,100.00,(read only)\r\n\r\n,,,\r\n\
        \"O'Neil, Ann\",7,007,aon@example.edu,A,9,,90\r\n\"Li, Bo\",8,008,bli,A\r\n";

    fn class(name: &str) -> Vec<Student> {
        students(vec![(name.into(), false)])
    }

    #[test]
    fn a_student_is_found_by_id_or_else_by_login_or_name() {
        let roster = Roster::parse(EXPORT).unwrap();
        let names =
            ["oneilann_8_1_x.zip", "oneilann.zip", "o_aon_lab7.zip", "libo_9_1_x.c", "li.c"];
        let rows = names.map(|name| roster.row_of(&class(name)[0]));
        assert_eq!(rows, [Some(2), Some(1), Some(1), None, None]);
    }

    #[test]
    fn a_column_is_filled_only_if_it_is_clear_which() {
        let roster = Roster::parse(&EXPORT.replace(',', ";")).unwrap();
        assert_eq!(roster.assignment(None, &class("li_8_1_li_lab7-1.zip")), Ok(Some(6)));
        assert_eq!(roster.assignment(None, &class("li_8_1_game.zip")), Ok(None));
        assert_eq!(roster.assignment(Some("lab 6"), &[]), Ok(Some(5)));
        assert!(roster.assignment(Some("Lab"), &[]).unwrap_err().ends_with("(554), Lab 7 (555)"));
        assert_eq!(roster.points_possible(5), Some(10.0));
    }
}
