//! A table as a spreadsheet saves it. Its cells stay bytes, so that a name in any encoding can be
//! written back as it came.

use std::borrow::Cow;

use csv::ByteRecord;
use encoding_rs::Encoding;

use crate::app::ui::decode::plain_forms;

/// A title or a line such as `sep=;` may stand above the headings.
const MAX_ROWS_ABOVE: usize = 20;
const MAX_ROWS: usize = 50_000;
const MAX_COLUMNS: usize = 20_000;

#[derive(Debug)]
pub struct Sheet {
    headings: Vec<String>,
    pub header: ByteRecord,
    /// Those under the header that are not blank. A row may be shorter or longer than the header.
    pub rows: Vec<ByteRecord>,
}

impl Sheet {
    /// The header is the first row with a column `ID` and one of `others`. `None` if there is none.
    pub fn parse(bytes: &[u8], others: &[&str]) -> Result<Option<Self>, String> {
        // Without a byte-order mark the bytes stay as they are. Ids and numbers are ASCII.
        let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding.decode(bytes).0);
        let bytes = marked.as_deref().map_or(bytes, str::as_bytes);
        let is_header = |row: &ByteRecord| {
            let has = |name: &str| row.iter().any(|cell| text(cell).eq_ignore_ascii_case(name));
            has("ID") && others.iter().any(|name| has(name))
        };
        // A spreadsheet saves with its own country's separator.
        for separator in [b',', b';', b'\t'] {
            let mut reader = csv::ReaderBuilder::new();
            reader.has_headers(false).flexible(true).delimiter(separator);
            let records = records(reader.from_reader(bytes));
            let mut rows = records.filter(|row| !row.as_slice().trim_ascii().is_empty());
            if let Some(header) = rows.by_ref().take(MAX_ROWS_ABOVE + 1).find(is_header) {
                return Self::new(header, rows).map(Some);
            }
        }
        Ok(None)
    }

    fn new(header: ByteRecord, rows: impl Iterator<Item = ByteRecord>) -> Result<Self, String> {
        if header.len() > MAX_COLUMNS {
            return Err(format!("it has over {MAX_COLUMNS} columns: delete those of no use here"));
        }
        let rows = Vec::from_iter(rows.take(MAX_ROWS + 1));
        if rows.len() > MAX_ROWS {
            return Err(format!("it has over {MAX_ROWS} rows: give it one class at a time"));
        }
        Ok(Self { headings: header.iter().map(|cell| text(cell).into()).collect(), header, rows })
    }

    pub fn headings(&self) -> &[String] {
        &self.headings
    }

    pub fn column(&self, heading: &str) -> Option<usize> {
        self.headings.iter().position(|own| own.eq_ignore_ascii_case(heading))
    }
}

/// The library's own iterator gives every row the memory of the widest row so far.
fn records(mut reader: csv::Reader<&[u8]>) -> impl Iterator<Item = ByteRecord> {
    let mut buffer = ByteRecord::new();
    std::iter::from_fn(move || {
        reader.read_byte_record(&mut buffer).ok().filter(|&has_row| has_row)?;
        let mut row = ByteRecord::from_iter(buffer.iter().take(MAX_COLUMNS + 1));
        row.set_position(buffer.position().cloned());
        Some(row)
    })
}

/// Empty if there is no such column, or the row ends before it.
pub fn cell(row: &ByteRecord, column: Option<usize>) -> &[u8] {
    column.and_then(|column| row.get(column)).unwrap_or_default()
}

/// These are Canvas's words for a student who is excused, and for one who was not given the assignment.
pub fn is_exempt(cell: &[u8]) -> bool {
    ["EX", "Excused", "N/A"].iter().any(|word| text(cell).eq_ignore_ascii_case(word))
}

pub fn line_of(row: &ByteRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

/// To compare or to show, and never to write back.
pub fn text(cell: &[u8]) -> Cow<'_, str> {
    match String::from_utf8_lossy(cell) {
        Cow::Borrowed(text) => text.trim().into(),
        Cow::Owned(text) => text.trim().to_owned().into(),
    }
}

/// An id in its plainest form. A spreadsheet may write 1234 as `1,234.00` or `'001234`.
pub fn id(cell: &[u8]) -> String {
    let plain = plain_forms(&text(cell));
    let plain = plain.trim_start_matches('\'');
    let whole = [".0", ".00", ",0", ",00"].iter().find_map(|zeros| plain.strip_suffix(zeros));
    let digits =
        whole.unwrap_or(plain).replace(|c: char| c.is_whitespace() || ",.'".contains(c), "");
    digits.parse::<u64>().map_or(plain.into(), |number| number.to_string())
}

/// With a decimal point or a decimal comma. `1,000` could be either, so it is no number.
pub fn number(cell: &[u8]) -> Option<f64> {
    let plain = plain_forms(&text(cell)).replace(char::is_whitespace, "");
    let plain = plain.trim_start_matches('\'');
    let plain = match (plain.rfind(','), plain.rfind('.')) {
        (Some(comma), None) if plain.len() - comma == ",000".len() => return None,
        (comma, point) if comma > point => plain.replace('.', "").replace(',', "."),
        _ => plain.replace(',', ""),
    };
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

/// An apostrophe stops a spreadsheet from taking the text for a formula.
pub fn as_text(cell: &[u8]) -> Vec<u8> {
    let is_formula = cell.trim_ascii_start().first().is_some_and(|first| b"=+-@".contains(first));
    if is_formula { [b"'", cell].concat() } else { cell.into() }
}

/// The rows as a CSV file. They must be equally long.
pub fn write(rows: &[Vec<Vec<u8>>]) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new();
    // Some spreadsheets also split at these, and would find a formula behind one.
    if rows.iter().flatten().flatten().any(|byte| b";\t".contains(byte)) {
        writer.quote_style(csv::QuoteStyle::NonNumeric);
    }
    let mut writer = writer.terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for row in rows {
        // Memory takes every write.
        writer.write_record(row).ok();
    }
    let bytes = writer.into_inner().unwrap_or_default();
    // Excel reads UTF-8 only after a byte-order mark. Names in another encoding must not get one.
    let needs_mark = !bytes.is_ascii() && str::from_utf8(&bytes).is_ok();
    if needs_mark { ["\u{feff}".as_bytes(), &bytes].concat() } else { bytes }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_is_found_under_a_title_with_any_separator_and_mark() {
        let utf16 = "\u{feff}Student\tID\r\nZoë\t7\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        let files: [&[u8]; 4] = [
            "Lab 7, spring\n\n,,\nStudent,ID\nZoë,7".as_bytes(),
            "sep=;\r\n student ;id\r\nZoë;7.0\r\n;\r\n".as_bytes(),
            "\u{feff}\"Student\",\"ID\"\rZoë,007".as_bytes(),
            &Vec::from_iter(utf16),
        ];
        for file in files {
            let sheet = Sheet::parse(file, &["Student"]).unwrap().unwrap();
            let [row] = &sheet.rows[..] else { panic!("{sheet:?}") };
            assert_eq!(text(cell(row, sheet.column("Student"))), "Zoë");
            assert_eq!(id(cell(row, sheet.column("ID"))), "7");
        }
    }

    #[test]
    fn a_number_is_read_only_if_it_has_one_meaning() {
        let cells = ["+5", "−2,5", " 1,000.50", "1.000,50", "1,000", "inf", "5%", ""];
        let numbers = [Some(5.0), Some(-2.5), Some(1000.5), Some(1000.5), None, None, None, None];
        assert_eq!(cells.map(|cell| number(cell.as_bytes())), numbers);
    }

    #[test]
    fn a_name_keeps_its_bytes_and_cannot_become_a_formula() {
        let written = |name: &[u8]| write(&[vec![as_text(name), b"-1".into()]]);
        assert_eq!(written(b"Zo\xeb"), b"Zo\xeb,-1\r\n");
        assert_eq!(written("Zoë".as_bytes()), "\u{feff}Zoë,-1\r\n".as_bytes());
        assert_eq!(written(b" =1;@2"), b"\"' =1;@2\",-1\r\n");
    }
}
