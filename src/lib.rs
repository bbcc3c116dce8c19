pub mod game;
pub mod link;

#[doc(hidden)]
pub mod fault;
#[doc(hidden)]
pub mod lab;
#[doc(hidden)]
pub mod peer;
#[doc(hidden)]
pub mod play;
#[doc(hidden)]
pub mod reader;
mod text;

/// A moment, as the time since any fixed start that the caller picks.
pub type Time = std::time::Duration;

/// The first of some deadlines.
pub(crate) fn earliest(deadlines: impl IntoIterator<Item = Option<Time>>) -> Option<Time> {
    deadlines.into_iter().flatten().min()
}
