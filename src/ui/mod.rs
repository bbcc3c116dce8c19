//! The player's front end: input to commands, and events to lines, JSON or a full screen.
//! It touches no stream itself. The event loop feeds it and writes what it returns.

pub mod json;
pub mod lines;
mod player;
mod queue;
mod scene;
pub mod screen;
pub mod transcript;
mod wording;
pub mod words;

use std::net::SocketAddr;

pub use player::{Player, Source};
pub use scene::{Scene, Stage};

use crate::Time;
use crate::play::Event;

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

    pub fn aside(&mut self, text: impl std::fmt::Display) {
        self.0.push((Stream::Stderr, format!("{text}\n")));
    }
}

/// Something for a view to show. The [`Scene`] already reflects it.
#[derive(Debug)]
pub enum Report {
    Event(Event),
    Listening(SocketAddr),
    Board,
    Help(String),
    Stats,
    /// The user pressed Enter, which moved the terminal's cursor.
    Entered,
    Log(String),
    Datagram(Traced),
    /// No more games will be played.
    Finished,
    /// The last report.
    Exiting,
}

/// One datagram, for the full screen's trace.
#[derive(Debug, Clone)]
pub struct Traced {
    pub at: Time,
    pub outgoing: bool,
    pub lost: bool,
    pub text: String,
}

/// What a key or a click on the full screen comes to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gesture {
    /// As if typed in the line interface.
    Line(String),
    Interrupt,
}

pub trait View {
    fn show(&mut self, scene: &Scene, report: Report, output: &mut Output);

    /// Brings whatever is live up to date, and returns when to do so again.
    fn refresh(&mut self, _now: Time, _scene: &Scene, _output: &mut Output) -> Option<Time> {
        None
    }

    fn handle_terminal(&mut self, _: &Scene, _: crossterm::event::Event) -> Option<Gesture> {
        None
    }

    /// The user is still looking at the result.
    fn holds_exit(&self) -> bool {
        false
    }
}
