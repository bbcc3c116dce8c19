//! The `--tui` view. It draws into a buffer and returns only what changed, as escape sequences.

mod board;
mod controls;
mod layout;
mod panels;

use std::collections::VecDeque;

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::{Gesture, Output, Report, Scene, Stage, Traced, View, wording};
use crate::Time;
use crate::play::Event;
use controls::Controls;
use layout::Layout;

const CLEAR: &str = "\x1b[2J";
const MAX_TRACED: usize = 200;
/// No board needs more, and a bogus size must not cost memory.
const LARGEST: (u16, u16) = (400, 200);

#[derive(Debug)]
pub struct Screen {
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

impl Screen {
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

    fn draw(&self, now: Time, scene: &Scene) -> Buffer {
        let mut buffer = Buffer::empty(self.area);
        match Layout::new(self.area, scene, &self.message) {
            Some(layout) if !self.controls.shows_help => {
                board::draw(scene, &self.controls, &layout.board, &mut buffer);
                panels::draw(self, now, scene, &layout, &mut buffer);
            }
            Some(_) => panels::draw_help(scene, &mut buffer),
            None => panels::draw_too_small(&mut buffer),
        }
        for cell in buffer.content.iter_mut().filter(|_| !self.colour) {
            (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
        }
        buffer
    }

    fn on_event(&mut self, scene: &Scene, event: &Event) {
        match event {
            Event::Started(start) if start.series.played() == 0 => self.message.clear(),
            Event::Moved { by, .. } if *by == scene.side => self.message.clear(),
            Event::Rejected { input, reason } => self.message = wording::rejection(input, reason),
            Event::Say(text) => self.message.clone_from(text),
            // The next game's board replaces this one at once, so its result has to stay in view.
            Event::Ended(end) if !end.series.is_over() && end.detail.is_none() => {
                self.message = format!("Last game: {}", wording::result(scene, end));
            }
            Event::Ended(_) => self.message = wording::aside(event).unwrap_or_default(),
            // The first hint before a game has the address to call, so it stays above the others.
            Event::Note(text) if scene.stage == Stage::Connecting && !self.message.is_empty() => {
                self.message =
                    format!("{}\n{text}", self.message.lines().next().unwrap_or_default());
            }
            _ => self.message = wording::aside(event).unwrap_or(std::mem::take(&mut self.message)),
        }
    }
}

impl View for Screen {
    fn show(&mut self, scene: &Scene, report: Report, output: &mut Output) {
        match report {
            Report::Event(event) => self.on_event(scene, &event),
            Report::Help(_) => self.controls.shows_help = true,
            Report::Stats => self.message = wording::stats(scene),
            Report::Log(text) if self.keeps_logs => output.aside(text),
            Report::Datagram(traced) => {
                if self.trace.len() == MAX_TRACED {
                    self.trace.pop_front();
                }
                self.trace.push_back(traced);
            }
            Report::Finished => self.finished = true,
            // The terminal has been restored by now, so this stays in its scrollback.
            Report::Exiting => {
                if let Stage::Ended(end) = &scene.stage {
                    output.line(wording::result(scene, end));
                    wording::score(scene, end).inspect(|text| output.line(text));
                    wording::aside(&Event::Ended(end.clone())).inspect(|text| output.aside(text));
                }
            }
            Report::Listening(_) | Report::Board | Report::Entered | Report::Log(_) => {}
        }
    }

    fn refresh(&mut self, now: Time, scene: &Scene, output: &mut Output) -> Option<Time> {
        let next = self.draw(now, scene);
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
        (!scene.our_turn && !self.finished).then(|| wording::elapsed(now, scene.since).1)
    }

    fn handle_terminal(
        &mut self,
        scene: &Scene,
        event: crossterm::event::Event,
    ) -> Option<Gesture> {
        use crossterm::event::Event::{Key, Mouse, Resize};
        match event {
            Resize(columns, rows) => self.resize(columns, rows),
            Key(key) if key.is_release() || self.controls.is_spare_enter(key) => {}
            Key(_) if self.finished && !self.controls.shows_help => self.dismissed = true,
            Key(key) => return self.controls.press(scene, key),
            Mouse(mouse) if !self.finished => {
                return self.controls.click(
                    scene,
                    &Layout::new(self.area, scene, &self.message)?.board,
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
