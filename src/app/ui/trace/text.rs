//! The diagram as lines of text. A timeline that is out of sight is dotted.
//!
//! ```text
//!     time  this side                         the peer
//!    0.200  |-- move B2 (seq 1, ack 1) --X           :  lost
//!    0.500  |-- move B2 (seq 1, ack 1) ------------->:  timeout
//!    0.550  |<------------------------------ ack 2 --:
//! ```

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::diagram::Run;
use super::{Row, Timeline, Viewpoint};
use crate::app::ui::wrap::fold;

pub const COLUMNS: usize = 80;
/// The columns between the two timelines, at the full width.
const BETWEEN: usize = 41;
/// What an arrow needs besides its label: `-- `, and ` ->`.
const SHAFT: usize = 6;

/// Where each part of a line goes.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    viewpoint: Viewpoint,
    time: usize,
    between: usize,
    /// It is 0 in a narrow panel, where each label has the chief remarks and no numbers.
    remarks: usize,
}

impl Layout {
    pub fn new(viewpoint: Viewpoint, columns: usize) -> Self {
        if columns >= COLUMNS {
            let time = "9999.999".len();
            let remarks = COLUMNS - time - " ||  ".len() - BETWEEN;
            return Self { viewpoint, time, between: BETWEEN, remarks };
        }
        let time = "999.99".len();
        Self { viewpoint, time, between: columns.saturating_sub(time + " ||".len()), remarks: 0 }
    }

    pub fn heading(&self) -> String {
        let [left, right] = self.viewpoint.names();
        let rest = (self.between + "||".len()).saturating_sub(left.len());
        format!("{:>1$} {left}{right:>rest$}", "time", self.time)
    }

    /// One line, or more if the remarks or the marks need them.
    pub fn lines(&self, row: &Row) -> Vec<String> {
        let (middles, remarks) = match row {
            Row::Run(run) => (vec![self.arrow(run)], run.remarks()),
            Row::Background(background) => {
                let label = clip(&background.label(), self.between.saturating_sub(SHAFT));
                let middle = format!("{:.^1$}", format!(" {label} "), self.between);
                (vec![middle], background.remarks())
            }
            Row::Marks { texts, .. } => (self.marks(texts), Vec::new()),
        };
        let remarks = if self.remarks > 0 { list(&remarks, self.remarks) } else { Vec::new() };
        let right = if self.viewpoint.sees(Timeline::Right) { '|' } else { ':' };
        let line = |index: usize| {
            let time = if index == 0 { self.time(row) } else { String::new() };
            let middle = middles.get(index).map_or("", String::as_str);
            let padding = " ".repeat(self.between.saturating_sub(middle.width()));
            let remark = remarks.get(index).map_or("", String::as_str);
            let line = format!("{time:>0$} |{middle}{padding}{right}  {remark}", self.time);
            line.trim_end().to_string()
        };
        (0..middles.len().max(remarks.len())).map(line).collect()
    }

    /// In seconds, with as many decimals as there is room for.
    fn time(&self, row: &Row) -> String {
        let decimals = if self.remarks > 0 { 3 } else { 2 };
        let mut time = format!("{:.decimals$}", row.at().as_secs_f64());
        time.truncate(self.time.max(row.at().as_secs().to_string().len()));
        time
    }

    fn arrow(&self, run: &Run) -> String {
        let description = &run.first.meaning.description;
        let is_lost = run.first.fate.is_lost();
        let room = self.between.saturating_sub(SHAFT);
        let label = if self.remarks == 0 {
            run.in_brief()
        } else if description.label().width() <= room {
            description.label()
        } else {
            description.name.clone()
        };
        let label = clip(&label, room);
        // A lost datagram gets two thirds of the way, if its label lets it stop there.
        let length = if is_lost { self.between * 2 / 3 } else { self.between };
        let dashes = "-".repeat(1 + length.saturating_sub(label.width() + SHAFT));
        match run.first.from {
            Timeline::Left => format!("-- {label} {dashes}{}", if is_lost { 'X' } else { '>' }),
            Timeline::Right => {
                let arrow = format!("{}{dashes} {label} --", if is_lost { 'X' } else { '<' });
                format!("{}{arrow}", " ".repeat(self.between.saturating_sub(arrow.width())))
            }
        }
    }

    /// Each side's marks stand beside its own timeline.
    fn marks(&self, [left, right]: &[String; 2]) -> Vec<String> {
        let room = self.between.saturating_sub(2);
        let on_the_right = |text: &str, room: usize| format!("{:>room$}", clip(text, room));
        if left.is_empty() || right.is_empty() || left.len() + right.len() + 2 <= room {
            let left = clip(left, room);
            return vec![format!(" {left}{}", on_the_right(right, room - left.len()))];
        }
        vec![format!(" {}", clip(left, room)), format!(" {}", on_the_right(right, room))]
    }
}

/// The items with commas between, in lines of so many `columns`. An item stays whole if it can.
pub(super) fn list(items: &[String], columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items.iter().filter(|item| !item.is_empty()) {
        match lines.last_mut() {
            Some(line) if line.len() + ", ".len() + item.len() <= columns => {
                *line += &format!(", {item}");
            }
            _ => lines.extend(fold(item, columns)),
        }
    }
    lines
}

/// At most so many `columns` of `text`, of which the last two are dots if there was more.
pub(super) fn clip(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used + 2 <= columns
    };
    let mut start: String = text.chars().take_while(fits).collect();
    // Some characters are wider together than apart.
    while start.width() + 2 > columns && start.pop().is_some() {}
    start + &".".repeat(columns.min(2))
}
