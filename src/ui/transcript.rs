//! The line interface. In a pipe it is plain text; at a terminal it has colour and a live prompt.

use std::time::Duration;

use super::{Output, Report, Scene, Stage, View, wording};
use crate::Time;
use crate::game::{Cell, Side};
use crate::play::{End, Event, Start, Verdict, reason};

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
pub struct Transcript {
    style: Style,
    /// What stands on the cursor's line.
    prompt: Option<String>,
}

impl Transcript {
    pub fn new(style: Style) -> Self {
        Self { style, prompt: None }
    }

    fn is_live(&self, scene: &Scene) -> bool {
        self.style.live && !scene.vocabulary.relayed
    }

    fn paint(&self, codes: &str, text: &str) -> String {
        if self.style.colour { format!("\x1b[{codes}m{text}\x1b[0m") } else { text.into() }
    }

    /// Brackets mark the last move and stars the winning line, so both show without colour.
    fn cell(&self, scene: &Scene, cell: &Cell) -> String {
        if !self.style.live {
            return format!(" {}", cell.symbol);
        }
        let (left, right, emphasis) = match (cell.decisive, scene.was_just_played(&cell.name)) {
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

    fn board(&self, scene: &Scene, output: &mut Output) {
        let grid = scene.game.grid(scene.side);
        let (indent, gap) = if self.style.live { ("  ", " ") } else { ("", "") };
        let legend: String = grid.column_labels.iter().map(|c| format!(" {c}{gap}")).collect();
        output.line(format!("{indent} {gap}{}", legend.trim_end()));
        for (label, row) in grid.row_labels.iter().zip(&grid.rows) {
            let cells: String = row.iter().map(|cell| self.cell(scene, cell)).collect();
            output.line(format!("{indent}{label}{gap}{}", cells.trim_end()));
        }
    }

    fn start(&self, scene: &Scene, start: &Start, output: &mut Output) {
        let (series, resumed) = (&start.series, start.game.moves().len());
        if !series.is_single_game() {
            output.line(wording::game_number(series, series.current()));
        }
        if let Some(name) = &start.peer_name {
            output.line(format!("Your opponent is {name}"));
        }
        output.line(self.paint(BOLD, &format!("You are {}", scene.mark(start.side))));
        if resumed > 0 {
            output.line(format!("Resumed after move {resumed}"));
        }
        if resumed > 0 || self.style.live {
            self.board(scene, output);
        }
        if self.style.prompts && series.played() == 0 {
            let example = scene.game.kind().info().example_move;
            output.aside(format!("Type a move such as {example}, or help."));
        }
    }

    fn end(&self, scene: &Scene, end: &End, output: &mut Output) {
        output.line(self.paint(BOLD, &wording::result(scene, end)));
        wording::score(scene, end).inspect(|text| output.line(text));
    }

    fn event(&self, scene: &Scene, event: &Event, output: &mut Output) {
        match event {
            Event::Say(text) => output.line(text),
            Event::Ended(end) if !scene.vocabulary.relayed || is_news_to_a_referees_client(end) => {
                self.end(scene, end, output);
            }
            _ if scene.vocabulary.relayed => {}
            Event::Started(start) => self.start(scene, start, output),
            Event::Turn if !self.style.live => output.line("Your turn"),
            Event::Moved { by, text, .. } => {
                output.line(format!("{} plays {text}", scene.mark(*by)));
                self.board(scene, output);
            }
            Event::Rejected { input, reason } => output.line(wording::rejection(input, reason)),
            _ => {}
        }
        if let Some(text) = wording::aside(event) {
            output.aside(text);
        }
    }

    /// What the cursor's line should say, and when that next changes.
    fn wanted_prompt(&self, now: Time, scene: &Scene) -> (Option<String>, Option<Time>) {
        let arrow = if self.style.prompts { " > " } else { " " };
        if scene.our_turn {
            let text = self.paint(BOLD, &format!("Your turn ({})", scene.mark(scene.side)));
            return (Some(text + arrow), None);
        }
        let (elapsed, changes_at) = wording::elapsed(now, scene.since);
        let just_ended =
            matches!(scene.stage, Stage::Ended(_)) && now < scene.since + QUIET_AFTER_THE_END;
        let text = format!("{} {elapsed}{arrow}", wording::waiting_for(scene));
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

impl View for Transcript {
    fn show(&mut self, scene: &Scene, report: Report, output: &mut Output) {
        let mut lines = Output::default();
        let is_last = matches!(report, Report::Exiting);
        match report {
            Report::Event(event) => self.event(scene, &event, &mut lines),
            Report::Board => self.board(scene, &mut lines),
            Report::Help(text) => lines.line(text),
            Report::Stats => lines.line(wording::stats(scene)),
            Report::Log(text) => lines.aside(text),
            Report::Entered => self.prompt = None,
            Report::Listening(_) | Report::Datagram(_) | Report::Finished | Report::Exiting => {}
        }
        // After typing ahead, a prompt may be on the cursor's line though Enter has been seen.
        if (is_last || !lines.0.is_empty()) && self.is_live(scene) {
            self.prompt = None;
            output.raw(ERASE_LINE);
        }
        output.0.append(&mut lines.0);
    }

    fn refresh(&mut self, now: Time, scene: &Scene, output: &mut Output) -> Option<Time> {
        if !self.is_live(scene) {
            return None;
        }
        let (wanted, changes_at) = self.wanted_prompt(now, scene);
        match (&self.prompt, &wanted) {
            (shown, wanted) if shown == wanted => {}
            // Only the clock has moved, so leave alone what the user is typing after it.
            (Some(shown), Some(wanted)) if shown.len() == wanted.len() && !scene.our_turn => {
                output.raw(format!("{SAVE_CURSOR}\r{wanted}{RESTORE_CURSOR}"));
            }
            (_, wanted) => output.raw(format!("{ERASE_LINE}{}", wanted.as_deref().unwrap_or(""))),
        }
        self.prompt = wanted;
        changes_at
    }
}
