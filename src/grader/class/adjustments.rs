//! The points and comments that a person adds to the checks' scores.

use super::sheet::{self, Sheet, cell, line_of, text};
use crate::util::text::{escape, shorten};

const MAX_SHOWN_CHARS: usize = 40;

#[derive(Debug, Clone, PartialEq)]
pub struct Adjustment {
    pub id: String,
    /// Out of the rubric's total.
    pub points: f64,
    pub comment: String,
}

/// `is_known` tells whether an id is a student's, and `total` is the rubric's.
pub fn parse(
    bytes: &[u8],
    total: f64,
    is_known: impl Fn(&str) -> bool,
) -> Result<Vec<Adjustment>, String> {
    let sheet = Sheet::parse(bytes, &["Points"])?;
    let sheet = sheet.ok_or("it needs a first line with the columns ID, Points and Comment")?;
    let [id, points] = ["ID", "Points"].map(|heading| sheet.column(heading));
    let comment = sheet.column("Comment").or(sheet.column("Comments"));
    let width = sheet.header.len();
    let read = |row: &csv::ByteRecord| {
        let wrong = |column, why: &str| {
            let value = escape(&shorten(&text(cell(row, column)), MAX_SHOWN_CHARS));
            format!("line {}: \"{value}\" {why}", line_of(row))
        };
        let student = sheet::id(cell(row, id));
        if !is_known(&student) {
            return Err(wrong(
                id,
                "is no student's ID: use the ID in grades.csv, or the name where it has none",
            ));
        }
        let is_blank = text(cell(row, points)).is_empty();
        let amount = if is_blank { Some(0.0) } else { sheet::number(cell(row, points)) };
        let amount = amount.filter(|amount| amount.abs() <= total);
        let amount = amount.ok_or_else(|| {
            wrong(
                points,
                &format!("is not a number of points from -{total} to {total}, such as 5 or -2.5"),
            )
        })?;
        // A comment that was typed without quotes falls apart at each comma.
        let mut parts = vec![text(cell(row, comment))];
        parts.extend(row.iter().skip(width).map(text).filter(|part| !part.is_empty()));
        if parts.len() > 1
            && (comment != Some(width - 1) || sheet::number(parts[0].as_bytes()).is_some())
        {
            return Err(wrong(
                Some(width),
                "is under no heading: put quotes around a cell that has a comma",
            ));
        }
        Ok(Adjustment { id: student, points: amount, comment: parts.join(", ") })
    };
    sheet.rows.iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rows: &str) -> Result<Vec<(f64, String)>, String> {
        let found = parse(format!("ID,Points,Comment\n{rows}").as_bytes(), 100.0, |id| id == "7")?;
        Ok(found.into_iter().map(|it| (it.points, it.comment)).collect())
    }

    #[test]
    fn a_row_may_lack_points_or_a_comment_and_a_comment_its_quotes() {
        let wanted = [(5.0, ""), (0.0, "Neat, and short"), (-2.5, "a\nb")];
        let found = read("7,+5\n7,,Neat, and short\n7,\"-2,5\",\"a\nb\"").unwrap();
        assert_eq!(found, wanted.map(|(points, comment)| (points, comment.to_owned())));
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (rows, error) in [
            ("7,1\n8,1", "line 3: \"8\" is no student's ID"),
            (",1", "line 2: \"\" is no student's ID"),
            ("7,five", "line 2: \"five\" is not a number"),
            ("7,500", "line 2: \"500\" is not a number of points from -100 to 100"),
            ("7,2,5,Late", "line 2: \"Late\" is under no heading"),
        ] {
            assert!(read(rows).unwrap_err().starts_with(error), "{rows}");
        }
    }
}
