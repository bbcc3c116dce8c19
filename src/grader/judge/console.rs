//! Reads what a program prints. Every student has their own words, so text fails a check only when
//! it clearly lacks what is required.

use super::questions::is_about_leaving;
use super::{Mismatch, StepOutcome, Traffic};
use crate::util::text::{escape, shorten};

const MAX_QUOTED_CHARS: usize = 100;
/// Enough for the message of an interpreter or of the loader, with its paths.
const MAX_ERROR_LINES: usize = 12;
const MAX_ERROR_CHARS: usize = 400;
/// Three rows of a screen.
const SPACES_OF_A_WIPE: usize = 240;
const MENU_LINES: usize = 6;

/// The words of prompts and of reports on moves. A line made only of these announces nothing else.
const ROUTINE_WORDS: &str = "an and are board col column current enter first for is it make move \
    moved moves next of on opponent or other played player playing please row side square tac the \
    their they tic to toe turn type wait waiting you your";

/// The program's output, as a check reads it.
pub struct Printed<'a> {
    /// Up to the last `ForgetConsole` step.
    pub earlier: &'a str,
    pub recent: String,
    /// The program ended the game at a `MayEnd` step.
    pub has_ended_early: bool,
}

/// All that the program has printed. The event loop bounds its size.
#[derive(Debug, Default)]
pub(super) struct ConsoleText {
    /// Whole lines, without control sequences.
    lines: String,
    unfinished: Vec<u8>,
    forgotten: usize,
    has_placed_cursor: bool,
}

impl ConsoleText {
    pub fn push(&mut self, bytes: &[u8], traffic: &mut Traffic) {
        for &byte in bytes {
            match byte {
                b'\n' => self.end_line(traffic),
                _ => self.unfinished.push(byte),
            }
        }
    }

    pub fn end_line(&mut self, traffic: &mut Traffic) {
        self.has_placed_cursor = self.draws_in_place();
        let line = without_controls(&std::mem::take(&mut self.unfinished));
        if !line.trim().is_empty() {
            traffic.record("it printed", &escape(&shorten(&line, MAX_QUOTED_CHARS)));
            self.lines.extend([&line, "\n"]);
        }
    }

    /// Such a program, as with curses, may send only the characters that have changed.
    pub fn draws_in_place(&self) -> bool {
        self.has_placed_cursor || places_cursor(&self.unfinished)
    }

    pub fn forget(&mut self) {
        self.forgotten = self.lines.len();
    }

    /// It changes whenever the text does.
    pub fn size(&self) -> usize {
        self.lines.len() + self.unfinished.len()
    }

    pub fn earlier(&self) -> &str {
        &self.lines[..self.forgotten]
    }

    /// Safe to show. An interpreter puts its error last.
    pub fn last_lines(&self) -> Vec<String> {
        let lines = Vec::from_iter(self.lines.lines());
        let last = &lines[lines.len().saturating_sub(MAX_ERROR_LINES)..];
        last.iter().map(|line| escape(&shorten(line, MAX_ERROR_CHARS))).collect()
    }

    pub fn recent(&self) -> String {
        format!("{}{}", &self.lines[self.forgotten..], without_controls(&self.unfinished))
    }

    /// A prompt that came before asks for a move, even if it says "press Enter".
    pub fn asks_to_leave_now(&self) -> bool {
        let earlier = self.lines.lines().rev().skip(usize::from(self.unfinished.is_empty()));
        is_about_leaving(&self.last_line())
            && earlier.filter(|line| is_about_leaving(line)).count() < 2
    }

    /// The program's latest lines from `offset` on, which may hold a question.
    pub fn tail(&self, offset: usize) -> String {
        let unfinished = without_controls(&self.unfinished);
        let lines = self.lines[offset..].lines().chain(unfinished.lines());
        let mut last = Vec::from_iter(lines.rev().take(MENU_LINES));
        last.reverse();
        last.join("\n")
    }

    pub fn last_line(&self) -> String {
        match without_controls(&self.unfinished) {
            line if line.trim().is_empty() => self.lines.lines().next_back().unwrap_or("").into(),
            line => line,
        }
    }
}

/// Drops colours. Any other control or cursor movement becomes a space.
pub fn without_controls(bytes: &[u8]) -> String {
    let (text, mut plain) = (String::from_utf8_lossy(bytes), String::new());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' => match chars.next() {
                Some('[') if chars.find(|c| ('@'..='~').contains(c)) == Some('m') => {}
                Some('(' | ')') => drop(chars.next()),
                _ => plain.push(' '),
            },
            _ => plain.push(if c.is_control() { ' ' } else { c }),
        }
    }
    plain.trim_end().into()
}

/// Does it move the cursor to a place of its choice? Clearing the screen moves it only to the top left.
fn places_cursor(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    // Our terminal is a plain one, so curses wipes it with spaces, and then prints only the changes.
    text.contains(&" ".repeat(SPACES_OF_A_WIPE))
        || text.split("\x1b[").skip(1).any(|sequence| {
            let command = sequence.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
            let mut numbers = sequence[..sequence.len() - command.len()].split(';');
            command.starts_with(['H', 'f', 'd']) && numbers.any(|it| !["", "0", "1"].contains(&it))
        })
}

/// Safe to show, and `None` for a blank line.
pub fn quote(line: &str) -> Option<String> {
    let shown = escape(&shorten(line.trim(), MAX_QUOTED_CHARS));
    (!shown.is_empty()).then(|| format!("\"{shown}\""))
}

pub(super) fn holds_any(text: &str, parts: &str) -> bool {
    let text = text.to_lowercase();
    parts.split(',').any(|part| text.contains(part))
}

/// Has the line a word that is neither routine nor one of `also_routine`?
pub(super) fn says_more(line: &str, also_routine: &str) -> bool {
    let is_routine = |word: &str| {
        let mut routine = ROUTINE_WORDS.split_whitespace().chain(also_routine.split_whitespace());
        word.len() < 2 || word.chars().all(|c| "xo".contains(c)) || routine.any(|r| r == word)
    };
    !line.to_lowercase().split(|c: char| !c.is_alphabetic()).all(is_routine)
}

pub(super) fn unclear(line: &str, news: &str) -> StepOutcome {
    let line = quote(line).unwrap_or_default();
    StepOutcome::Unclear(format!("t3 cannot tell whether {line} says that {news}"))
}

/// Did the program announce `news`? Any of the comma-separated `stems` shows that it did.
pub fn announces(text: &str, news: &str, stems: &str) -> StepOutcome {
    if holds_any(text, stems) {
        return StepOutcome::Done;
    }
    match text.lines().find(|line| says_more(line, "")) {
        Some(line) => unclear(line, news),
        None => {
            StepOutcome::Waiting(Mismatch::new(format!("it to say that {news}"), "no word of it"))
        }
    }
}

/// In Python, Java and Rust a crash ends in an ordinary exit status, after a well-known message.
pub fn has_no_stack_trace(text: &str) -> StepOutcome {
    if holds_any(text, "traceback (most recent call last),exception in thread,panicked at") {
        return StepOutcome::Failed(Mismatch::new("no crash", "a crash (uncaught exception)"));
    }
    StepOutcome::Done
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announcement_is_missing_only_if_all_the_text_is_routine() {
        let judge = |text| announces(text, "it came", "invit,receiv");
        assert_eq!(judge("INVITATION accepted"), StepOutcome::Done);
        assert!(matches!(judge("Einladung erhalten\nYour move:"), StepOutcome::Unclear(_)));
        assert!(matches!(judge("Game on! Your move:"), StepOutcome::Unclear(_)));
        assert!(matches!(judge("xo.\n...\nEnter your move (x): "), StepOutcome::Waiting(_)));
        assert!(matches!(judge(""), StepOutcome::Waiting(_)));
    }

    fn console(text: &str) -> ConsoleText {
        let mut console = ConsoleText::default();
        console.push(text.as_bytes(), &mut Traffic::default());
        console
    }

    #[test]
    fn clearing_the_screen_is_not_drawing_in_place() {
        assert!(!console("\x1b[H\x1b[2J\x1b[1;1H\x1b[31mx\n").draws_in_place());
        assert!(
            console("\x1b[2;5Hx\nDraw").draws_in_place() && console("\x1b[9d").draws_in_place()
        );
    }

    #[test]
    fn curses_on_a_plain_terminal_draws_in_place() {
        assert!(console(&format!("{:1920}B2ox\n", "")).draws_in_place());
    }

    #[test]
    fn colours_vanish_and_cursor_movements_part_words() {
        assert_eq!(without_controls(b"\x1b[1;31mx\x1b(B\x1b[mo\x1b[2;1Hx\tgo\r"), "xo x go");
    }
}
