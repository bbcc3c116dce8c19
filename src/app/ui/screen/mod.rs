//! The `--tui` view. It draws into a buffer and returns only what changed, as escape sequences.

mod board;
mod controls;
mod keys;
mod layout;
mod panels;
mod review;
mod sidebar;
mod sprites;

use std::collections::VecDeque;

use controls::Controls;
use crossterm::event::Event;
use layout::Layout;
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;
use review::Review;

use super::trace::{Diagram, Viewpoint};
use super::{Appearance, KeyAction, Output, Report, Stage, View, ViewModel, messages, times, wrap};
use crate::Time;
use crate::app::session::{GameEvent, OfferState};
use crate::util::text::escape;

const CLEAR: &str = "\x1b[2J";
const MAX_CHAT: usize = 500;
const MAX_UNSEEN_NOTES: usize = 4;
const MAX_UNSAVED: usize = 1000;
/// No board needs more, and a bogus size must not cost memory.
const LARGEST: (u16, u16) = (400, 200);

#[derive(Debug, Clone, Copy, Default)]
pub struct ScreenConfig {
    pub appearance: Appearance,
    /// Stderr is not this terminal, so logs may go there.
    pub keeps_logs: bool,
    pub shows_trace: bool,
    pub viewpoint: Viewpoint,
    /// The computer plays this side, so no game waits to be looked at.
    pub is_watched: bool,
}

#[derive(Debug, Default)]
pub struct ScreenView {
    appearance: Appearance,
    keeps_logs: bool,
    is_watched: bool,
    area: Rect,
    /// What the terminal shows. `None` after a resize, when that is not known.
    shown: Option<Buffer>,
    controls: Controls,
    review: Review,
    shows_help: bool,
    shows_trace: bool,
    /// Some typed moves are played without Enter, and out of habit one may follow.
    expects_spare_enter: bool,
    /// The notes from before the first redraw, such as the invitation. They stay until a game begins.
    opening_notes: Vec<String>,
    /// It stays when the game begins, as a note that has just come does.
    caution: Option<String>,
    has_drawn: bool,
    /// The latest hint, warning or answer.
    message: String,
    /// The notes that have come since the last redraw. Nothing may replace them yet.
    unseen_notes: VecDeque<String>,
    chat: VecDeque<String>,
    diagram: Diagram,
    viewpoint: Viewpoint,
    /// To be printed once the screen has been left.
    unsaved: VecDeque<String>,
    /// A game of a series that stays in view until a key is pressed, though the next has begun.
    finished_game: Option<ViewModel>,
    /// No more games will be played, so the next key leaves.
    finished: bool,
    dismissed: bool,
}

impl ScreenView {
    pub fn new(config: ScreenConfig) -> Self {
        let ScreenConfig { appearance, keeps_logs, shows_trace, viewpoint, is_watched } = config;
        let mut screen =
            Self { appearance, keeps_logs, shows_trace, viewpoint, is_watched, ..Self::default() };
        screen.resize(appearance.size.0, appearance.size.1);
        screen
    }

    fn resize(&mut self, columns: u16, rows: u16) {
        self.area = Rect::new(0, 0, columns.min(LARGEST.0), rows.min(LARGEST.1));
        self.shown = None;
    }

    fn draw(&self, now: Time, model: &ViewModel) -> Buffer {
        let model = self.finished_game.as_ref().unwrap_or(model);
        let mut buffer = Buffer::empty(self.area);
        match self.layout(model) {
            Some(_) if self.shows_help => panels::draw_help(model, &mut buffer),
            Some(layout) => {
                let earlier = self.review.earlier(model);
                let on_board = earlier.as_ref().unwrap_or(model);
                board::draw(self.appearance, on_board, &self.controls, &layout.board, &mut buffer);
                panels::draw(self, now, model, &layout, &mut buffer);
                if let Some(area) = layout.sidebar {
                    sidebar::draw(self, now, model, area, &mut buffer);
                }
            }
            None => panels::draw_too_small(&mut buffer),
        }
        for cell in &mut buffer.content {
            if !self.appearance.colour {
                cell.fg = Color::Reset;
                cell.bg = Color::Reset;
            }
            if let Some(c) = cell.symbol().chars().next().filter(|_| !self.appearance.unicode) {
                cell.set_char(self.appearance.printable(c));
            }
        }
        buffer
    }

    fn layout(&self, model: &ViewModel) -> Option<Layout> {
        Layout::new(self.area, model, self.message_rows(model).len())
    }

    /// Puts what the event has to say into the message or the chat.
    fn on_event(&mut self, model: &ViewModel, event: &GameEvent) {
        match event {
            GameEvent::Started(_) => {
                self.controls.reset();
                if self.finished_game.is_none() {
                    self.review.follow_the_game();
                }
                let caution = self.caution.take();
                self.replace_message(caution);
            }
            GameEvent::Moved { by, .. } if *by == model.side => self.message.clear(),
            GameEvent::TakenBack { .. } => {
                self.controls.reset();
                self.review.follow_the_game();
                self.message = messages::taken_back(model);
            }
            GameEvent::Rejected { input, reason } => {
                self.message = messages::rejection(input, reason);
            }
            GameEvent::Chat { by, text } => {
                let text = format!("{}: {}", model.name(*by), escape(text));
                // The side panel may be missing, or too short for all of it.
                if model.offer_to_answer().is_none() {
                    self.message.clone_from(&text);
                }
                if *by == model.side {
                    self.review.chat_scroll = 0;
                } else if self.review.chat_scroll > 0
                    && let Some(area) = self.sidebar_area(model)
                {
                    // The rows that are being read stay where they are.
                    self.review.chat_scroll += wrap::fold(&text, area.width.into()).len();
                }
                push_bounded(&mut self.chat, text, MAX_CHAT);
            }
            GameEvent::Offer { state: OfferState::Accepted, .. } => {}
            GameEvent::Offer { by, kind, state } => {
                self.message = messages::offer(model, *by, *kind, *state);
            }
            GameEvent::Say(text) => self.message.clone_from(text),
            GameEvent::Ended(end) => {
                self.replace_message(messages::warning(event));
                if !end.series.is_over() && model.has_result() && !self.is_watched {
                    self.finished_game.get_or_insert_with(|| model.clone());
                }
            }
            GameEvent::Note(text) => self.on_note(model, text),
            _ => {
                self.message = messages::warning(event).unwrap_or(std::mem::take(&mut self.message))
            }
        }
    }

    fn on_note(&mut self, model: &ViewModel, text: &str) {
        if model.stage == Stage::Connecting && !self.has_drawn {
            self.opening_notes.push(text.into());
        } else {
            push_bounded(&mut self.unseen_notes, text.into(), MAX_UNSEEN_NOTES);
            self.replace_message(None);
        }
    }

    fn replace_message(&mut self, text: Option<String>) {
        let lines = text.into_iter().chain(self.unseen_notes.iter().cloned());
        self.message = Vec::from_iter(lines).join("\n");
    }

    /// The text under the board.
    fn message_rows(&self, model: &ViewModel) -> Vec<String> {
        let opening = self.opening_notes.iter().chain(&self.caution);
        let texts = opening.filter(|_| model.stage == Stage::Connecting).chain([&self.message]);
        let lines = texts.flat_map(|text| text.lines());
        lines.flat_map(|line| wrap::fold_for_copying(line, self.area.width.into())).collect()
    }
}

impl View for ScreenView {
    fn show(&mut self, model: &ViewModel, report: Report, output: &mut Output) {
        match report {
            Report::Event(event) => self.on_event(model, &event),
            Report::Caution(text) => self.caution = Some(text),
            Report::Help(_) => self.shows_help = true,
            Report::Fen(text) => self.message = text,
            Report::EarlierResult(end) => self.on_note(model, &messages::earlier_result(&end)),
            Report::Stats => self.message = messages::stats(model),
            Report::Log(text) if self.keeps_logs => output.warn(text),
            Report::Traced(entry) => {
                let rows_before = self.diagram.rows().len();
                self.diagram.push(entry);
                if self.review.trace_scroll > 0 {
                    // The rows that are being read stay where they are.
                    self.review.trace_scroll += self.diagram.rows().len() - rows_before;
                }
                self.diagram.forget_oldest_rows();
            }
            Report::Unsaved(text) => {
                self.on_note(model, "The game could not be saved. It is printed when you leave.");
                push_bounded(&mut self.unsaved, text, MAX_UNSAVED);
            }
            Report::Finished => self.finished = true,
            // The terminal has been restored by now, so this stays in its scrollback.
            Report::Exiting => {
                self.unsaved.drain(..).for_each(|text| output.warn(text));
                if let Stage::Ended(end) = &model.stage {
                    output.line(messages::result_at_a_terminal(model, end));
                    if let Some(score) = messages::score(model, end) {
                        output.line(score);
                    }
                    if let Some(cause) = messages::warning(&GameEvent::Ended(end.clone())) {
                        output.warn(cause);
                    }
                }
            }
            Report::Listening(_) | Report::Board | Report::Log(_) => {}
        }
    }

    fn refresh(&mut self, now: Time, model: &ViewModel, output: &mut Output) -> Option<Time> {
        self.has_drawn = true;
        self.unseen_notes.clear();
        let next = self.draw(now, model);
        let shown = self.shown.take().unwrap_or_else(|| {
            output.raw(CLEAR);
            Buffer::empty(self.area)
        });
        let changes = shown.diff(&next);
        let mut bytes = Vec::new();
        if !changes.is_empty()
            && CrosstermBackend::new(&mut bytes).draw(changes.into_iter()).is_ok()
        {
            output.raw(String::from_utf8_lossy(&bytes));
        }
        self.shown = Some(next);
        times::next_change(now, model).filter(|_| !self.finished)
    }

    fn handle_terminal(
        &mut self,
        model: &ViewModel,
        event: Event,
        _: &mut Output,
    ) -> Option<KeyAction> {
        self.on_input(model, event).map(KeyAction::Line)
    }

    fn handle_pause(&mut self, model: &ViewModel) -> Option<KeyAction> {
        // A move made at a board that is out of view waits for Enter.
        let line = self.finished_game.is_none().then(|| self.controls.pause(model))??;
        self.expects_spare_enter = true;
        Some(KeyAction::Line(line))
    }

    fn is_being_read(&self) -> bool {
        self.review.position.is_some() || self.shows_help
    }

    fn holds_exit(&self) -> bool {
        !self.dismissed
    }
}

fn push_bounded<T>(items: &mut VecDeque<T>, item: T, limit: usize) {
    if items.len() == limit {
        items.pop_front();
    }
    items.push_back(item);
}
