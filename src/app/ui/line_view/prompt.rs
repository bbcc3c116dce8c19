//! The last line at a terminal: what is awaited, and what the user has typed so far.
//!
//! It never takes more than one row, so it is redrawn without asking where the cursor is.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::{BOLD, LineStyle};
use crate::Time;
use crate::app::ui::editor::Editor;
use crate::app::ui::{Output, Stage, ViewModel, messages, times, wrap};

const ERASE_LINE: &str = "\r\x1b[K";
/// In a narrow window the label gives way to the typing.
const LEAST_ROOM_TO_TYPE: usize = 8;
/// A close on a clean link is over before this, so nothing flickers under the result.
const QUIET_AFTER_THE_END: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Prompt {
    pub editor: Editor,
    /// What comes before the typing, as it was last drawn.
    label: String,
    /// All that was last drawn. `None` if the line has to be drawn again.
    shown: Option<String>,
}

impl Prompt {
    pub fn erase(&mut self, output: &mut Output) {
        self.shown = None;
        output.raw(ERASE_LINE);
    }

    /// Leaves the whole line in the scrollback, and returns what was typed.
    pub fn submit(&mut self, style: &LineStyle, output: &mut Output) -> String {
        let text = self.editor.take();
        self.erase(output);
        let line = style.printable(&format!("{}{text}", self.label));
        output.line(wrap::wrap(&line, style.appearance.size.0.into()));
        text
    }

    pub fn refresh(
        &mut self,
        style: &LineStyle,
        now: Time,
        model: &ViewModel,
        output: &mut Output,
    ) {
        let columns = usize::from(style.appearance.size.0);
        let mut words = self.words(now, model);
        words.take_if(|words| words.len() + " > ".len() + LEAST_ROOM_TO_TYPE > columns);
        let words = words.map_or(String::new(), |words| words + " ");
        let is_quiet = is_just_over(now, model) && self.editor.text().is_empty();
        let arrow = if style.prompts && !is_quiet { "> " } else { "" };
        let (before, after) = self.editor.window(columns.saturating_sub(words.len() + arrow.len()));
        let [before, after] = [before, after].map(|text| style.printable(text));
        self.label = format!("{words}{arrow}");
        let words = if model.our_turn { style.paint(BOLD, &words) } else { words };
        let back = "\x08".repeat(after.width());
        let line = format!("\r{words}{arrow}{before}{after}\x1b[K{back}");
        if self.shown.as_ref() != Some(&line) {
            output.raw(self.shown.insert(line).as_str());
        }
    }

    fn words(&self, now: Time, model: &ViewModel) -> Option<String> {
        let is_hidden = model.vocabulary.passes_text_on || is_just_over(now, model);
        let clocks = times::clocks(now, model).map_or(String::new(), |text| format!(" [{text}]"));
        (!is_hidden).then(|| messages::status(now, model) + &clocks)
    }
}

fn is_just_over(now: Time, model: &ViewModel) -> bool {
    matches!(model.stage, Stage::Ended(_))
        && model.rematch_until.is_none()
        && now < model.since + QUIET_AFTER_THE_END
}
