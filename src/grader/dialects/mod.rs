//! The checks of each protocol.

pub mod lab;
mod peer;
mod text;

use super::judge::Dialect;

/// The first is the default.
pub const DIALECTS: [&Dialect; 3] = [&lab::DIALECT, &text::DIALECT, &peer::DIALECT];

pub fn named(name: &str) -> Option<&'static Dialect> {
    DIALECTS.into_iter().find(|dialect| dialect.name == name)
}
