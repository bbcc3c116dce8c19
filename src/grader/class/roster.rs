//! Canvas's export of the gradebook: which row is a student's, and which column this assignment's.

use std::collections::{BTreeMap, BTreeSet};

use super::sheet::{self, Sheet, cell, line_of, text};
use super::uploads::{Identity, Student, split_ending};
use crate::util::text::{escape, shorten};

/// The column that takes the scores when it is not clear which assignment they belong to.
pub const NEW_ASSIGNMENT: &str = "t3";
/// An import needs these back, as far as the export has them.
const STUDENT_COLUMNS: [&str; 9] = [
    "Student",
    "LastName",
    "FirstName",
    "ID",
    "SIS User ID",
    "SIS Login ID",
    "Integration ID",
    "Root Account",
    "Section",
];
/// Words in the name of an upload that name no person. A number may follow each.
const FILLERS: [&str; 9] =
    ["lab", "hw", "t", "assignment", "project", "submission", "final", "late", ""];
const MAX_LISTED_CHARS: usize = 1000;
const MAX_NAME_PARTS: usize = 16;

#[derive(Debug)]
pub struct Roster {
    sheet: Sheet,
    /// The columns that name a student, from left to right.
    student_columns: Vec<usize>,
    /// One for each row.
    people: Vec<Person>,
}

/// A row without an id, such as `Points Possible`, is no student's.
#[derive(Debug)]
struct Person {
    id: String,
    name: String,
    /// The ids and the login, in lower case.
    logins: Vec<String>,
    /// The words of the name, and its two halves, as `bare` gives them.
    name_parts: Vec<String>,
}

/// Lower-case letters and digits alone, so that "O'Neil, Ann" is "oneilann" as in Canvas's names.
fn bare(text: &str) -> String {
    text.to_lowercase().replace(|c| !is_letter(c), "")
}

/// A byte that is not UTF-8 is most likely a letter with an accent.
fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == char::REPLACEMENT_CHARACTER
}

/// For bare text. A letter with an accent may have been typed without it, or have been damaged.
fn is_alike(listed: &str, typed: &str) -> bool {
    let fits = |(a, b): (char, char)| {
        a == b
            || [a, b].contains(&char::REPLACEMENT_CHARACTER)
            || (('à'..='ɏ').contains(&a) && b.is_ascii_lowercase())
    };
    listed.chars().count() == typed.chars().count() && listed.chars().zip(typed.chars()).all(fits)
}

/// `Lab 7 (555)` gives `Lab 7`. Canvas's own totals have no such number.
fn assignment_title(heading: &str) -> Option<&str> {
    if heading == NEW_ASSIGNMENT {
        return Some(heading);
    }
    let (title, id) = heading.strip_suffix(')')?.rsplit_once('(')?;
    id.parse::<u64>().is_ok().then(|| title.trim())
}

/// An assignment keeps its number when it is renamed.
pub fn is_same_assignment(heading: &str, other: &str) -> bool {
    let [number, others] = [heading, other].map(|it| it.rsplit_once('(').map_or(it, |it| it.1));
    number == others
}

/// The runs of letters and of digits, in lower case.
fn words(text: &str) -> Vec<String> {
    let text = Vec::from_iter(text.to_lowercase().chars());
    let runs = text.chunk_by(|a, b| {
        (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric())
    });
    runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
}

/// Each word with the number that follows it, in order: `doe_Lab 07.zip` has `lab` and 7.
fn numbered_words(text: &str) -> Vec<(String, u32)> {
    let words = words(text);
    let pairs = words.windows(2).filter_map(|pair| Some((pair[0].clone(), pair[1].parse().ok()?)));
    // `t3` is the program's name.
    pairs.filter(|(word, _)| word != "t").collect()
}

/// Does the name of an upload end with this title? `lab11` does not end with `Lab 1.1`.
fn is_named_after(stem: &str, title: &str) -> bool {
    let numbers =
        |text| Vec::from_iter(words(text).iter().filter_map(|word| word.parse::<u32>().ok()));
    bare(stem).ends_with(&bare(title)) && numbers(stem).ends_with(&numbers(title))
}

fn is_filler(word: &str) -> bool {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    word.len() - stem.len() <= 2 && FILLERS.contains(&stem)
}

impl Person {
    fn has_name_part(&self, word: &str) -> bool {
        self.name_parts.iter().any(|part| is_alike(part, &bare(word)))
    }

    fn has_name(&self, words: &[&str]) -> bool {
        let (last, first) = self.name.split_once(',').unwrap_or((&self.name, ""));
        let typed = bare(&words.concat());
        !typed.is_empty()
            && [[last, first], [first, last]]
                .iter()
                .any(|name| is_alike(&bare(&name.concat()), &typed))
    }

    fn has_login(&self, word: &str) -> bool {
        self.logins.iter().any(|login| login == word)
    }
}

impl Roster {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let sheet = Sheet::parse(bytes, &["Student", "LastName"])?;
        let sheet = sheet
            .ok_or("it has no columns Student and ID: in Canvas, open Grades and choose Export")?;
        let is_shifted = |row: &&csv::ByteRecord| {
            row.iter().skip(sheet.header.len()).any(|it| !text(it).is_empty())
        };
        if let Some(row) = sheet.rows.iter().find(is_shifted) {
            let line = line_of(row);
            return Err(format!(
                "line {line} has more cells than there are headings: put quotes around a name that has a comma"
            ));
        }
        let columns = STUDENT_COLUMNS.map(|heading| sheet.column(heading));
        let [student, last, first, id, sis_id, login, ..] = columns;
        let person = |row: &csv::ByteRecord| {
            let names = [student, last, first].map(|column| text(cell(row, column)));
            let name = Vec::from_iter(names.into_iter().filter(|it| !it.is_empty())).join(", ");
            let before_at = |column| {
                text(cell(row, column)).split('@').next().unwrap_or_default().to_lowercase()
            };
            let parts = name.split(|c| !is_letter(c)).chain(name.split(',')).map(bare);
            Person {
                id: sheet::id(cell(row, id)),
                logins: [id, sis_id, login].map(before_at).into(),
                name_parts: parts.filter(|part| !part.is_empty()).take(MAX_NAME_PARTS).collect(),
                name: shorten(&name, MAX_LISTED_CHARS),
            }
        };
        let people = sheet.rows.iter().map(person).collect();
        let student_columns = Vec::from_iter(BTreeSet::from_iter(columns.into_iter().flatten()));
        Ok(Self { sheet, student_columns, people })
    }

    pub fn row_count(&self) -> usize {
        self.people.len()
    }

    /// Empty for a row that is no student's.
    pub fn id(&self, row: usize) -> &str {
        &self.people[row].id
    }

    /// To show. A byte that is not UTF-8 is lost here.
    pub fn name(&self, row: usize) -> &str {
        &self.people[row].name
    }

    pub fn cell(&self, row: usize, column: Option<usize>) -> &[u8] {
        cell(&self.sheet.rows[row], column)
    }

    /// The cells of a row that name its student or, for `None`, their headings.
    pub fn student_cells(&self, row: Option<usize>) -> Vec<Vec<u8>> {
        let row = row.map_or(&self.sheet.header, |row| &self.sheet.rows[row]);
        self.student_columns.iter().map(|&at| sheet::as_text(cell(row, Some(at)))).collect()
    }

    pub fn heading(&self, column: usize) -> &[u8] {
        cell(&self.sheet.header, Some(column)).trim_ascii()
    }

    fn students(&self) -> impl Iterator<Item = (usize, &Person)> {
        self.people.iter().enumerate().filter(|(_, person)| !person.id.is_empty())
    }

    /// The row that is this student's beyond doubt.
    pub fn row_of(&self, student: &Student) -> Option<usize> {
        match student.identity {
            Identity::Canvas(id) => {
                let id = id.to_string();
                only(self.students().filter(|(_, person)| person.id == id)).map(|(row, _)| row)
            }
            Identity::Anonymous => None,
            Identity::Named => self.row_named(&student.name.to_lowercase()),
        }
    }

    /// One student must have this login or this name, and must account for every word of it.
    fn row_named(&self, name: &str) -> Option<usize> {
        let words = Vec::from_iter(name.split(['_', ' ', ',']).filter(|word| !is_filler(word)));
        let fits = |person: &Person| {
            person.has_login(name)
                || person.has_name(&words)
                || words.iter().any(|word| person.has_login(word))
        };
        let (row, person) = only(self.students().filter(|(_, person)| fits(person)))?;
        let is_explained = person.has_login(name)
            || person.has_name(&words)
            || words.iter().all(|word| person.has_login(word) || person.has_name_part(word));
        // `li` may be one student's login, and another's last name.
        let fits_another = !words.is_empty()
            && self.students().any(|(other, person)| {
                other != row && words.iter().all(|word| person.has_name_part(word))
            });
        (is_explained && !fits_another).then_some(row)
    }

    fn assignments(&self) -> Vec<(usize, &str)> {
        let headings = self.sheet.headings().iter().enumerate();
        headings.filter_map(|(at, heading)| Some((at, assignment_title(heading)?))).collect()
    }

    /// The column of `--assignment`.
    pub fn column_named(&self, named: &str) -> Result<usize, String> {
        let all = self.assignments();
        let heading = |at: usize| &*self.sheet.headings()[at];
        // "Lab 1.1" and "Lab 11" have the same letters and digits, so the exact name comes first.
        let is_exact =
            |&&(at, title): &&(usize, &str)| [title, heading(at)].contains(&named.trim());
        let fits = |&&(at, title): &&(usize, &str)| {
            [title, heading(at)].iter().any(|own| is_alike(&bare(own), &bare(named)))
        };
        let found = only(all.iter().filter(is_exact)).or(only(all.iter().filter(fits)));
        found.map(|&(at, _)| at).ok_or_else(|| {
            let known = Vec::from_iter(all.iter().map(|&(at, _)| heading(at))).join(", ");
            let known = shorten(&known, MAX_LISTED_CHARS);
            escape(&format!("\"{named}\" does not name one of its assignments: {known}"))
        })
    }

    /// The column that most uploads are named after, or else the one that the last run into the same
    /// folder filled, or else the only one if nothing speaks against it. `earlier` is that run's heading.
    pub fn column_for(&self, class: &[Student], earlier: &str) -> Option<usize> {
        let all = self.assignments();
        let stems = |student: &Student| {
            Vec::from_iter(
                student.uploads.iter().map(|upload| split_ending(&upload.name).0.to_owned()),
            )
        };
        let stems = Vec::from_iter(class.iter().map(stems));
        let mut mentions = BTreeMap::<_, usize>::new();
        for label in stems
            .iter()
            .flat_map(|names| BTreeSet::from_iter(names.iter().flat_map(|it| numbered_words(it))))
        {
            *mentions.entry(label).or_default() += 1;
        }
        let is_most = |count: usize| count * 2 > class.len();
        // `lab7_report` is not for the assignment `Report`.
        let most_name_another = |title: &str| {
            let own = numbered_words(title);
            let is_another = |label: &(String, u32)| is_filler(&label.0) && !own.contains(label);
            mentions.iter().any(|(label, &count)| is_most(count) && is_another(label))
        };
        let is_usual = |&&(_, title): &&(usize, &str)| {
            let named =
                stems.iter().filter(|names| names.iter().any(|it| is_named_after(it, title)));
            // `t3_final` is not for the assignment `Final`.
            title.contains(char::is_alphabetic)
                && !FILLERS.contains(&bare(title).as_str())
                && is_most(named.count())
                && !most_name_another(title)
        };
        let was_filled = |&&(at, title): &&(usize, &str)| {
            is_same_assignment(&self.sheet.headings()[at], earlier) && !most_name_another(title)
        };
        let known = only(all.iter().filter(is_usual)).or(only(all.iter().filter(was_filled)));
        if let Some(&(at, _)) = known {
            return Some(at);
        }
        let &(at, title) = only(all.iter())?;
        let own = numbered_words(title);
        // `lab7` is for `Lab 07: Tic-tac-toe`, but perhaps not for `Pre-Lab 7` or `Lab 7.2`.
        let begins_with_usual_label = matches!(&own[..], [label]
            if words(title).first() == Some(&label.0)
                && mentions.get(label).is_some_and(|&count| is_most(count)));
        if title == NEW_ASSIGNMENT || begins_with_usual_label {
            return Some(at);
        }
        let names_another = mentions.iter().any(|(label, &count)| {
            let is_about_a_task =
                is_filler(&label.0) || own.iter().any(|(word, _)| *word == label.0);
            !own.contains(label) && (is_about_a_task || (count > 1 && is_most(count)))
        });
        let mut cells = self.students().map(|(row, _)| self.cell(row, Some(at)));
        let is_graded = cells.any(|cell| !text(cell).is_empty() && !sheet::is_exempt(cell));
        (!names_another && !is_graded).then_some(at)
    }

    pub fn points_row(&self) -> Option<usize> {
        let is_it =
            |person: &Person| person.id.is_empty() && bare(&person.name) == "pointspossible";
        self.people.iter().position(is_it)
    }

    /// `None` if the roster does not say.
    pub fn points_possible(&self, column: usize) -> Result<Option<f64>, String> {
        // In any language, it is the row above the students that has a number.
        let mut above = (0..self.row_count()).take_while(|&row| self.id(row).is_empty());
        let has_number = |&row: &usize| sheet::number(self.cell(row, Some(column))).is_some();
        let row = self.points_row().or_else(|| above.find(has_number));
        let cell = row.map_or(&[][..], |row| self.cell(row, Some(column)));
        match sheet::number(cell) {
            Some(points) if points > 0.0 => Ok(Some(points)),
            _ if text(cell).is_empty() => Ok(None),
            _ => Err(escape(&format!(
                "the Points Possible of {} are \"{}\", so no score can be scaled to them: set the assignment's points in Canvas, and export again",
                shorten(&self.sheet.headings()[column], MAX_LISTED_CHARS),
                shorten(&text(cell), MAX_LISTED_CHARS)
            ))),
        }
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
        \"O'Neil, Ann\",7,007,aon@example.edu,A,9,,90\r\n\"Li, Bo\",8,008,bli,A\r\n\
        \"Lindqvist, Åsa\",9,009,li,A\r\n";

    fn class(name: &str) -> Vec<Student> {
        students(vec![(name.into(), false)])
    }

    #[test]
    fn a_student_is_found_by_id_or_else_by_a_login_or_a_name_that_leaves_no_doubt() {
        let roster = Roster::parse(EXPORT.as_bytes()).unwrap();
        let row = |name| roster.row_of(&class(name)[0]);
        let names =
            ["oneilann_8_1_x.zip", "oneilann.zip", "o_aon_lab7.zip", "Bo Li.c", "asa_li_lab_7.c"];
        assert_eq!(names.map(row), [Some(2), Some(1), Some(1), None, Some(3)]);
        for name in [
            "libo_10_1_x.c",
            "li.c",
            "li_an_lab7.c",
            "li_an3_lab7.c",
            "aon_bli.c",
            "lab_7.c",
            "anon_00008_1_t3.c",
        ] {
            assert_eq!(row(name), None, "{name}");
        }
    }

    #[test]
    fn a_column_is_filled_only_if_it_is_clear_which() {
        let roster = Roster::parse(EXPORT.replace(',', ";").as_bytes()).unwrap();
        assert_eq!(roster.column_for(&class("li_8_1_li_lab7-1.zip"), ""), Some(6));
        assert_eq!(roster.column_for(&class("li_8_1_game.zip"), ""), None);
        assert_eq!(roster.column_named("lab 6"), Ok(5));
        assert!(roster.column_named("Lab").unwrap_err().ends_with("(554), Lab 7 (555)"));
        assert_eq!(roster.points_possible(5), Ok(Some(10.0)));
        let points = |export: String| Roster::parse(export.as_bytes()).unwrap().points_possible(5);
        assert_eq!(points(EXPORT.replace("Points Possible", "Punkte")), Ok(Some(10.0)));
        assert!(points(EXPORT.replace("10.00", "0.00")).unwrap_err().contains("export again"));
    }

    #[test]
    fn the_only_assignment_is_not_taken_if_it_may_be_another() {
        let is_taken = |title: &str, score: &str, upload: &str, earlier| {
            let export = format!("LastName,FirstName,ID,{title} (1)\nLi,Bo,8,{score}");
            let roster = Roster::parse(export.as_bytes()).unwrap();
            roster.column_for(&class(&format!("li_8_1_{upload}")), earlier).is_some()
        };
        assert!(is_taken("Lab 7", "EX", "li_bl2_t3.c", ""));
        assert!(is_taken("Lab 07: Tic-tac-toe", "9", "lab7_final.zip", ""));
        assert!(is_taken("Lab 7", "9", "t3.c", "Lab 7 (1)"));
        assert!(!is_taken("Lab 6", "9", "t3.c", ""));
        assert!(!is_taken("Lab 6", "", "lab7.zip", "Lab 6 (1)"));
        assert!(!is_taken("Midterm", "", "lab7.zip", ""));
        assert!(!is_taken("Lab 6", "complete", "t3.c", ""));
        assert!(!is_taken("Pre-Lab 7", "9", "lab7.c", ""));
        assert!(!is_taken("Lab 1.1", "", "lab11.c", ""));
        assert!(!is_taken("Report", "", "lab7_report.c", ""));
        assert!(!is_taken("Final", "9", "t3_final.c", ""));
    }
}
