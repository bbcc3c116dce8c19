//! A board in the form in which the views draw it.

use super::Side;

/// A board as one player sees it, top row first.
pub(crate) struct Grid {
    pub row_labels: Vec<char>,
    pub column_labels: Vec<char>,
    pub rows: Vec<Vec<Cell>>,
    /// The symbols of the pieces that have been taken.
    pub captured: Vec<char>,
}

pub(crate) struct Cell {
    /// The square as it is typed.
    pub name: String,
    pub symbol: char,
    pub owner: Option<Side>,
    pub in_check: bool,
    /// Part of what decided the game.
    pub decisive: bool,
}
