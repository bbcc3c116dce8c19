//! The line view. In a pipe it is plain text. At a terminal it has colour and a line editor.

mod board;
mod prompt;

use crossterm::event::{Event, KeyCode, KeyModifiers};
use prompt::Prompt;

use super::{
    Appearance, KeyAction, Output, Report, Stage, Stream, View, ViewModel, messages, times, wrap,
};
use crate::Time;
use crate::app::session::{End, GameEvent, Start, Verdict, reason};
use crate::game::Side;
use crate::util::text::escape;

const BOLD: &str = "1";

#[derive(Debug, Clone, Copy, Default)]
pub struct LineStyle {
    /// Stdout is a terminal that can move its cursor.
    pub live: bool,
    /// Stderr is a terminal too.
    pub live_stderr: bool,
    /// Someone types the moves.
    pub prompts: bool,
    pub appearance: Appearance,
}

impl LineStyle {
    fn paint(&self, codes: &str, text: &str) -> String {
        if self.appearance.colour { format!("\x1b[{codes}m{text}\x1b[0m") } else { text.into() }
    }

    fn printable(&self, text: &str) -> String {
        text.chars().map(|c| self.appearance.printable(c)).collect()
    }
}

#[derive(Debug)]
pub struct LineView {
    style: LineStyle,
    prompt: Prompt,
}

impl LineView {
    pub fn new(style: LineStyle) -> Self {
        Self { style, prompt: Prompt::default() }
    }

    fn start(&self, model: &ViewModel, start: &Start, output: &mut Output) {
        let (series, resumed) = (&start.series, start.game.moves().len());
        if !series.is_single_game() {
            output.line(messages::game_number(series, series.current()));
        }
        if let Some(name) = &start.peer_name {
            output.line(format!("Your opponent is {name}"));
        }
        output.line(self.style.paint(BOLD, &format!("You are {}", model.mark(start.side))));
        match resumed.checked_sub(1) {
            Some(last) if self.style.live => {
                output.line(format!("Resumed after {}", messages::written_move(model, last)));
            }
            Some(_) => output.line(format!("Resumed after move {resumed}")),
            None => {}
        }
        if resumed > 0 || self.style.live {
            board::write(&self.style, model, output);
        }
        self.announce_check(model, output);
        if self.style.prompts && series.played() == 0 {
            let example = model.game.kind().info().example_move;
            output.warn(format!("Type a move such as {example}, or help."));
        }
    }

    fn moved(&self, model: &ViewModel, by: Side, recorded: &str, output: &mut Output) {
        // Scripts read the recorded form.
        let last = model.notation.len().checked_sub(1).filter(|_| self.style.live);
        let text = last.map_or(recorded.into(), |last| messages::written_move(model, last));
        output.line(format!("{} plays {text}", model.mark(by)));
        board::write(&self.style, model, output);
        self.announce_check(model, output);
    }

    fn announce_check(&self, model: &ViewModel, output: &mut Output) {
        match messages::check(model) {
            Some(text) if self.style.live => output.line(self.style.paint(BOLD, &text)),
            Some(text) => output.warn(text),
            None => {}
        }
    }

    /// In a pipe the result stays the last line of stdout, so later talk goes to stderr.
    fn talk(&self, model: &ViewModel, text: String, output: &mut Output) {
        if self.style.live || model.stage == Stage::Playing {
            output.line(text);
        } else {
            output.warn(text);
        }
    }

    fn event(&self, model: &ViewModel, event: &GameEvent, output: &mut Output) {
        let passes_text_on = model.vocabulary.passes_text_on;
        match event {
            GameEvent::Say(text) => output.line(text),
            GameEvent::Ended(end) if !passes_text_on || is_news_to_a_referees_client(end) => {
                let result = if self.style.prompts {
                    messages::result_at_a_terminal(model, end)
                } else {
                    messages::result(model, end)
                };
                output.line(self.style.paint(BOLD, &result));
                if let Some(score) = messages::score(model, end) {
                    output.line(score);
                }
            }
            _ if passes_text_on => {}
            GameEvent::Started(start) => self.start(model, start, output),
            GameEvent::Turn if !self.style.live => output.line("Your turn"),
            GameEvent::Moved { by, text, .. } => self.moved(model, *by, text, output),
            GameEvent::TakenBack { .. } => {
                output.line(messages::taken_back(model));
                board::write(&self.style, model, output);
            }
            GameEvent::Chat { by, text } => {
                let speaker = if !self.style.live {
                    format!("{} says", model.mark(*by))
                } else if *by == model.side {
                    "You say".into()
                } else {
                    format!("{} says", model.name(*by))
                };
                self.talk(model, format!("{speaker}: {}", escape(text)), output);
            }
            GameEvent::Offer { by, kind, state } => {
                self.talk(model, messages::offer(model, *by, *kind, *state), output);
            }
            GameEvent::RematchOpen { .. } if !self.style.live => output.warn(messages::REMATCH),
            GameEvent::Rejected { input, reason } => {
                output.line(messages::rejection(input, reason));
            }
            _ => {}
        }
        if let Some(text) = messages::warning(event) {
            output.warn(text);
        }
    }

    /// Fits text to the terminal that shows it. Painted text is short, and is left whole.
    fn fit(&self, stream: Stream, text: String) -> String {
        if !self.style.live || stream == Stream::Stderr && !self.style.live_stderr {
            return text;
        }
        let text = self.style.printable(&text);
        let columns = self.style.appearance.size.0.into();
        if text.contains('\x1b') { text } else { wrap::wrap(&text, columns) }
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
        let is_verbatim = matches!(report, Report::Log(_) | Report::Unsaved(_) | Report::Fen(_));
        match report {
            Report::Event(event) => self.event(model, &event, &mut lines),
            Report::Board => board::write(&self.style, model, &mut lines),
            Report::Help(text) | Report::Fen(text) => lines.line(text),
            Report::EarlierResult(end) => lines.line(messages::earlier_result(&end)),
            Report::Stats => lines.line(messages::stats(model)),
            Report::Log(text) | Report::Unsaved(text) | Report::Caution(text) => lines.warn(text),
            Report::Listening(_) | Report::Traced(_) | Report::Finished | Report::Exiting => {}
        }
        if (is_last || !lines.0.is_empty()) && self.style.live {
            self.prompt.erase(output);
        }
        for (stream, text) in lines.0 {
            output.0.push((stream, if is_verbatim { text } else { self.fit(stream, text) }));
        }
    }

    fn refresh(&mut self, now: Time, model: &ViewModel, output: &mut Output) -> Option<Time> {
        if !self.style.live {
            return None;
        }
        self.prompt.refresh(&self.style, now, model, output);
        times::next_change(now, model)
    }

    fn handle_terminal(
        &mut self,
        _: &ViewModel,
        event: Event,
        output: &mut Output,
    ) -> Option<KeyAction> {
        match event {
            Event::Resize(columns, rows) => {
                self.style.appearance.size = (columns, rows);
                self.prompt.erase(output);
            }
            Event::Paste(text) => self.prompt.editor.insert(&text),
            Event::Key(key) => match (key.code, key.modifiers) {
                (KeyCode::Enter, _) => {
                    return Some(KeyAction::Line(self.prompt.submit(&self.style, output)));
                }
                (KeyCode::Char('d'), KeyModifiers::CONTROL)
                    if self.prompt.editor.text().is_empty() =>
                {
                    return Some(KeyAction::EndOfInput);
                }
                (KeyCode::Char('l'), KeyModifiers::CONTROL) => self.prompt.erase(output),
                _ => self.prompt.editor.press(key),
            },
            _ => {}
        }
        None
    }
}
