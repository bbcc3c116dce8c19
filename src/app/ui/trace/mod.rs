//! The sequence diagram: two timelines, and an arrow for each datagram.
//!
//! ```text
//! bytes  --meaning-->  Entry  --diagram-->  Row  --text-->  stderr, a file or the full screen
//!                                                --svg--->  a picture
//! ```

mod diagram;
mod meaning;
mod svg;
pub mod text;

use std::net::SocketAddr;
use std::time::Duration;

pub use diagram::{Diagram, Row};
pub use meaning::{KINDS, Meaning};
pub use svg::Picture;

use crate::Time;
use crate::app::faults::Fate;
use crate::link::observe::Repeat;

/// Where the diagram is drawn from, which decides how much it can know.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Viewpoint {
    /// It knows neither what reaches the peer, nor when the peer's datagrams left.
    #[default]
    OneSide,
    Solo,
    Relay,
}

impl Viewpoint {
    /// Of the left timeline and the right one.
    fn names(self) -> [&'static str; 2] {
        match self {
            Self::OneSide => ["this side", "the peer"],
            Self::Solo => ["the player", "the computer"],
            Self::Relay => ["the caller", "the target"],
        }
    }

    fn sees(self, timeline: Timeline) -> bool {
        self != Self::OneSide || timeline == Timeline::Left
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timeline {
    /// This side, or a relay's caller.
    Left,
    Right,
}

impl Timeline {
    pub fn other(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}

/// Something that happened.
#[derive(Debug, Clone)]
pub enum Entry {
    Arrow(Arrow),
    /// A change of state, such as `connected`.
    Mark {
        at: Time,
        on: Timeline,
        text: String,
    },
}

/// One datagram.
#[derive(Debug, Clone)]
pub struct Arrow {
    /// When it left or, from a timeline that is out of sight, when it arrived.
    pub at: Time,
    pub from: Timeline,
    pub meaning: Meaning,
    /// What the fault flags did to it.
    pub fate: Fate,
    pub repeat: Option<Repeat>,
    /// The link that received it had no use for it.
    pub was_dropped: bool,
    /// The address at its other end, where that is not the one that the timeline stands for.
    pub third_party: Option<SocketAddr>,
}

impl Arrow {
    pub fn new(at: Time, from: Timeline, meaning: Meaning, fate: Fate) -> Self {
        Self { at, from, meaning, fate, repeat: None, was_dropped: false, third_party: None }
    }

    /// How long it was on its way, unless it was lost.
    pub fn delay(&self) -> Option<Duration> {
        if let Fate::Passed { delay, .. } = self.fate { Some(delay) } else { None }
    }
}

/// Why a datagram was sent again.
pub fn cause(repeat: Repeat) -> &'static str {
    match repeat {
        Repeat::Timeout => "timeout",
        Repeat::EarlyCopy => "early copy",
        Repeat::SpareClose => "spare",
    }
}
