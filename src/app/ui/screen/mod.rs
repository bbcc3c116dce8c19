//! The `--tui` view. It draws into a buffer and returns only what changed, as escape sequences.

mod board;
mod controls;
mod layout;
mod panels;

use std::collections::VecDeque;

use controls::Controls;
use layout::Layout;
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::{Output, Report, ScreenAction, Stage, Traced, View, ViewModel, messages};
use crate::Time;
use crate::app::session::GameEvent;

const CLEAR: &str = "\x1b[2J";
const MAX_TRACED: usize = 200;
/// No board needs more, and a bogus size must not cost memory.
const LARGEST: (u16, u16) = (400, 200);

#[derive(Debug)]
pub struct ScreenView {
    area: Rect,
    /// What the terminal shows. `None` after a resize, when that is not known.
    shown: Option<Buffer>,
    colour: bool,
    /// Stderr is not this terminal, so logs may go there.
    keeps_logs: bool,
    controls: Controls,
    /// The latest hint, warning or answer.
    message: String,
    trace: VecDeque<Traced>,
    /// No more games will be played, so the next key leaves.
    finished: bool,
    dismissed: bool,
}

impl ScreenView {
    pub fn new((columns, rows): (u16, u16), colour: bool, keeps_logs: bool) -> Self {
        let mut screen = Self {
            area: Rect::ZERO,
            shown: None,
            colour,
            keeps_logs,
            controls: Controls::default(),
            message: String::new(),
            trace: VecDeque::new(),
            finished: false,
            dismissed: false,
        };
        screen.resize(columns, rows);
        screen
    }

    fn resize(&mut self, columns: u16, rows: u16) {
        self.area = Rect::new(0, 0, columns.min(LARGEST.0), rows.min(LARGEST.1));
        self.shown = None;
    }

    fn draw(&self, now: Time, model: &ViewModel) -> Buffer {
        let mut buffer = Buffer::empty(self.area);
        match Layout::new(self.area, model, &self.message) {
            Some(layout) if !self.controls.shows_help => {
                board::draw(model, &self.controls, &layout.board, &mut buffer);
                panels::draw(self, now, model, &layout, &mut buffer);
            }
            Some(_) => panels::draw_help(model, &mut buffer),
            None => panels::draw_too_small(&mut buffer),
        }
        for cell in buffer.content.iter_mut().filter(|_| !self.colour) {
            (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
        }
        buffer
    }

    fn on_event(&mut self, model: &ViewModel, event: &GameEvent) {
        match event {
            GameEvent::Started(start) if start.series.played() == 0 => self.message.clear(),
            GameEvent::Moved { by, .. } if *by == model.side => self.message.clear(),
            GameEvent::Rejected { input, reason } => {
                self.message = messages::rejection(input, reason)
            }
            GameEvent::Chat { by, text } => {
                self.message = format!("{}: {}", model.mark(*by), crate::app::text::escape(text));
            }
            GameEvent::Offer { by, kind, state } => {
                self.message = messages::offer(model, *by, *kind, *state);
            }
            GameEvent::Say(text) => self.message.clone_from(text),
            // The next game's board replaces this one at once, so its result has to stay in view.
            GameEvent::Ended(end) if !end.series.is_over() && end.detail.is_none() => {
                self.message = format!("Last game: {}", messages::result(model, end));
            }
            GameEvent::Ended(_) => self.message = messages::warn(event).unwrap_or_default(),
            // The first hint before a game has the address to call, so it stays above the others.
            GameEvent::Note(text)
                if model.stage == Stage::Connecting && !self.message.is_empty() =>
            {
                self.message =
                    format!("{}\n{text}", self.message.lines().next().unwrap_or_default());
            }
            _ => self.message = messages::warn(event).unwrap_or(std::mem::take(&mut self.message)),
        }
    }
}

impl View for ScreenView {
    fn show(&mut self, model: &ViewModel, report: Report, output: &mut Output) {
        match report {
            Report::Event(event) => self.on_event(model, &event),
            Report::Help(_) => self.controls.shows_help = true,
            Report::Stats => self.message = messages::stats(model),
            Report::Log(text) if self.keeps_logs => output.warn(text),
            Report::Datagram(traced) => {
                if self.trace.len() == MAX_TRACED {
                    self.trace.pop_front();
                }
                self.trace.push_back(traced);
            }
            Report::Finished => self.finished = true,
            // The terminal has been restored by now, so this stays in its scrollback.
            Report::Exiting => {
                if let Stage::Ended(end) = &model.stage {
                    output.line(messages::result(model, end));
                    messages::score(model, end).inspect(|text| output.line(text));
                    messages::warn(&GameEvent::Ended(end.clone()))
                        .inspect(|text| output.warn(text));
                }
            }
            Report::Listening(_) | Report::Board | Report::Entered | Report::Log(_) => {}
        }
    }

    fn refresh(&mut self, now: Time, model: &ViewModel, output: &mut Output) -> Option<Time> {
        let next = self.draw(now, model);
        let shown = self.shown.take().unwrap_or_else(|| {
            output.raw(CLEAR);
            Buffer::empty(self.area)
        });
        let (changes, mut bytes) = (shown.diff(&next), Vec::new());
        if !changes.is_empty()
            && CrosstermBackend::new(&mut bytes).draw(changes.into_iter()).is_ok()
        {
            output.raw(String::from_utf8_lossy(&bytes));
        }
        self.shown = Some(next);
        (!model.our_turn && !self.finished).then(|| messages::elapsed(now, model.since).1)
    }

    fn handle_terminal(
        &mut self,
        model: &ViewModel,
        event: crossterm::event::Event,
    ) -> Option<ScreenAction> {
        use crossterm::event::Event::{Key, Mouse, Resize};
        match event {
            Resize(columns, rows) => self.resize(columns, rows),
            Key(key) if key.is_release() || self.controls.is_spare_enter(key) => {}
            Key(_) if self.finished && !self.controls.shows_help => self.dismissed = true,
            Key(key) => return self.controls.press(model, key),
            Mouse(mouse) if !self.finished => {
                return self.controls.click(
                    model,
                    &Layout::new(self.area, model, &self.message)?.board,
                    mouse,
                );
            }
            _ => {}
        }
        None
    }

    fn holds_exit(&self) -> bool {
        !self.dismissed
    }
}
