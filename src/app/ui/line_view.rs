//! The line interface. In a pipe it is plain text; at a terminal it has colour and a live prompt.

use std::time::Duration;

use super::{Output, Report, Stage, View, ViewModel, messages};
use crate::Time;
use crate::app::session::{End, GameEvent, Start, Verdict, reason};
use crate::game::{Cell, Side};

const ERASE_LINE: &str = "\r\x1b[K";
const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const BOLD: &str = "1";
/// A close on a clean link is over before this, so nothing flickers under the result.
const QUIET_AFTER_THE_END: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    /// Stdout is a terminal that can move its cursor.
    pub live: bool,
    pub colour: bool,
    /// Someone types the moves.
    pub prompts: bool,
}

#[derive(Debug)]
pub struct LineView {
    style: Style,
    /// What stands on the cursor's line.
    prompt: Option<String>,
}

impl LineView {
    pub fn new(style: Style) -> Self {
        Self { style, prompt: None }
    }

    fn is_live(&self, model: &ViewModel) -> bool {
        self.style.live && !model.vocabulary.passes_text_on
    }

    fn paint(&self, codes: &str, text: &str) -> String {
        if self.style.colour { format!("\x1b[{codes}m{text}\x1b[0m") } else { text.into() }
    }

    /// Brackets mark the last move and stars the winning line, so both show without colour.
    fn cell(&self, model: &ViewModel, cell: &Cell) -> String {
        if !self.style.live {
            return format!(" {}", cell.symbol);
        }
        let (left, right, emphasis) = match (cell.decisive, model.was_just_played(&cell.name)) {
            (true, _) => ('*', '*', ";1;7"),
            (false, true) => ('[', ']', ";1"),
            (false, false) => (' ', ' ', ""),
        };
        let colour = match cell.owner {
            Some(Side::First) => "36",
            Some(Side::Second) => "33",
            None => "2",
        };
        self.paint(&format!("{colour}{emphasis}"), &format!("{left}{}{right}", cell.symbol))
    }

    fn board(&self, model: &ViewModel, output: &mut Output) {
        let grid = model.game.grid(model.side);
        let (indent, gap) = if self.style.live { ("  ", " ") } else { ("", "") };
        let legend: String = grid.column_labels.iter().map(|c| format!(" {c}{gap}")).collect();
        output.line(format!("{indent} {gap}{}", legend.trim_end()));
        for (label, row) in grid.row_labels.iter().zip(&grid.rows) {
            let cells: String = row.iter().map(|cell| self.cell(model, cell)).collect();
            output.line(format!("{indent}{label}{gap}{}", cells.trim_end()));
        }
    }

    fn start(&self, model: &ViewModel, start: &Start, output: &mut Output) {
        let (series, resumed) = (&start.series, start.game.moves().len());
        if !series.is_single_game() {
            output.line(messages::game_number(series, series.current()));
        }
        if let Some(name) = &start.peer_name {
            output.line(format!("Your opponent is {name}"));
        }
        output.line(self.paint(BOLD, &format!("You are {}", model.mark(start.side))));
        if resumed > 0 {
            output.line(format!("Resumed after move {resumed}"));
        }
        if resumed > 0 || self.style.live {
            self.board(model, output);
        }
        if self.style.prompts && series.played() == 0 {
            let example = model.game.kind().info().example_move;
            output.warn(format!("Type a move such as {example}, or help."));
        }
    }

    fn end(&self, model: &ViewModel, end: &End, output: &mut Output) {
        output.line(self.paint(BOLD, &messages::result(model, end)));
        messages::score(model, end).inspect(|text| output.line(text));
    }

    fn event(&self, model: &ViewModel, event: &GameEvent, output: &mut Output) {
        match event {
            GameEvent::Say(text) => output.line(text),
            GameEvent::Ended(end)
                if !model.vocabulary.passes_text_on || is_news_to_a_referees_client(end) =>
            {
                self.end(model, end, output);
            }
            _ if model.vocabulary.passes_text_on => {}
            GameEvent::Started(start) => self.start(model, start, output),
            GameEvent::Turn if !self.style.live => output.line("Your turn"),
            GameEvent::Moved { by, text, .. } => {
                output.line(format!("{} plays {text}", model.mark(*by)));
                self.board(model, output);
            }
            GameEvent::Chat { by, text } => {
                output.line(format!(
                    "{} says: {}",
                    model.mark(*by),
                    crate::app::text::escape(text)
                ));
            }
            GameEvent::Offer { by, kind, state } => {
                output.line(messages::offer(model, *by, *kind, *state));
            }
            GameEvent::Rejected { input, reason } => {
                output.line(messages::rejection(input, reason))
            }
            _ => {}
        }
        if let Some(text) = messages::warn(event) {
            output.warn(text);
        }
    }

    /// What the cursor's line should say, and when that next changes.
    fn wanted_prompt(&self, now: Time, model: &ViewModel) -> (Option<String>, Option<Time>) {
        let arrow = if self.style.prompts { " > " } else { " " };
        if model.our_turn {
            let text = self.paint(BOLD, &format!("Your turn ({})", model.mark(model.side)));
            return (Some(text + arrow), None);
        }
        let (elapsed, changes_at) = messages::elapsed(now, model.since);
        let just_ended =
            matches!(model.stage, Stage::Ended(_)) && now < model.since + QUIET_AFTER_THE_END;
        let text = format!("{} {elapsed}{arrow}", messages::waiting_for(model));
        ((!just_ended).then_some(text), Some(changes_at))
    }
}

/// The text referee announces every other ending itself.
fn is_news_to_a_referees_client(end: &End) -> bool {
    matches!(
        (end.verdict, end.reason),
        (Verdict::Abandoned, _) | (Verdict::Loss, reason::RESIGNATION)
    )
}

impl View for LineView {
    fn show(&mut self, model: &ViewModel, report: Report, output: &mut Output) {
        let mut lines = Output::default();
        let is_last = matches!(report, Report::Exiting);
        match report {
            Report::Event(event) => self.event(model, &event, &mut lines),
            Report::Board => self.board(model, &mut lines),
            Report::Help(text) => lines.line(text),
            Report::Stats => lines.line(messages::stats(model)),
            Report::Log(text) => lines.warn(text),
            Report::Entered => self.prompt = None,
            Report::Listening(_) | Report::Datagram(_) | Report::Finished | Report::Exiting => {}
        }
        // After typing ahead, a prompt may be on the cursor's line though Enter has been seen.
        if (is_last || !lines.0.is_empty()) && self.is_live(model) {
            self.prompt = None;
            output.raw(ERASE_LINE);
        }
        output.0.append(&mut lines.0);
    }

    fn refresh(&mut self, now: Time, model: &ViewModel, output: &mut Output) -> Option<Time> {
        if !self.is_live(model) {
            return None;
        }
        let (wanted, changes_at) = self.wanted_prompt(now, model);
        match (&self.prompt, &wanted) {
            (shown, wanted) if shown == wanted => {}
            // Only the clock has moved, so leave alone what the user is typing after it.
            (Some(shown), Some(wanted)) if shown.len() == wanted.len() && !model.our_turn => {
                output.raw(format!("{SAVE_CURSOR}\r{wanted}{RESTORE_CURSOR}"));
            }
            (_, wanted) => output.raw(format!("{ERASE_LINE}{}", wanted.as_deref().unwrap_or(""))),
        }
        self.prompt = wanted;
        changes_at
    }
}
