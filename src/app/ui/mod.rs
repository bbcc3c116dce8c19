//! The player's front end: input to commands, and events to lines, JSON or a full screen.
//! It touches no stream itself. The event loop feeds it and writes what it returns.

mod appearance;
pub mod decode;
mod editor;
mod frontend;
pub mod json;
pub mod line_view;
pub mod messages;
mod model;
pub mod parse;
pub mod pgn;
pub mod screen;
mod times;
pub mod trace;
mod wrap;

use std::net::SocketAddr;

pub use appearance::Appearance;
use crossterm::event::Event;
pub use frontend::{Frontend, Source};
pub use model::{Stage, ViewModel};

use crate::Time;
use crate::app::session::{End, GameEvent};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Text to be written, in order.
#[derive(Debug, Default)]
pub struct Output(pub Vec<(Stream, String)>);

impl Output {
    fn raw(&mut self, text: impl Into<String>) {
        self.0.push((Stream::Stdout, text.into()));
    }

    pub fn line(&mut self, text: impl std::fmt::Display) {
        self.raw(format!("{text}\n"));
    }

    pub fn warn(&mut self, text: impl std::fmt::Display) {
        self.0.push((Stream::Stderr, format!("{text}\n")));
    }
}

/// Something for a view to show. The [`ViewModel`] already reflects it.
#[derive(Debug)]
pub enum Report {
    Event(GameEvent),
    Listening(SocketAddr),
    /// A note from before the game that must still be in view when the game has begun.
    Caution(String),
    Board,
    Fen(String),
    /// The result of a game that an earlier run was killed before it could show.
    EarlierResult(End),
    Help(String),
    Stats,
    Log(String),
    /// A game that could not be written to its file. This text is all that is left of it.
    Unsaved(String),
    Traced(trace::Entry),
    /// No more games will be played.
    Finished,
    /// The last report.
    Exiting,
}

/// What a key or a click comes to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KeyAction {
    Line(String),
    /// Ctrl-D.
    EndOfInput,
}

pub trait View {
    fn show(&mut self, model: &ViewModel, report: Report, output: &mut Output);

    /// Brings whatever is live up to date, and returns when to do so again.
    fn refresh(&mut self, _now: Time, _model: &ViewModel, _output: &mut Output) -> Option<Time> {
        None
    }

    fn handle_terminal(&mut self, _: &ViewModel, _: Event, _: &mut Output) -> Option<KeyAction> {
        None
    }

    /// No key has followed the last one at once, so it was typed and not pasted.
    fn handle_pause(&mut self, _: &ViewModel) -> Option<KeyAction> {
        None
    }

    /// The user is going through the moves, or reading the help.
    fn is_being_read(&self) -> bool {
        false
    }

    /// The user is still looking at the result.
    fn holds_exit(&self) -> bool {
        false
    }
}
