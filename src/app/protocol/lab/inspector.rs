//! Judges each datagram from a lab program. The player and the server share it.

use super::wire;
use super::wire::{Heard, explain};

pub const ONE_INVITATION: &str = "the invitation must be sent only once";
pub const INVITATION_FIRST: &str = "the first message to an acceptor must be \"invite\"";
pub const IN_TURN: &str = "it was not that side's turn: after a move, wait for the other's";
const NO_REPEATS: &str = "a move must be sent only once";

#[derive(Debug, Clone, Default)]
pub struct Inspector {
    strict: bool,
    warned_of: Vec<&'static str>,
    last_move: Option<String>,
    /// Taken by the owner after each datagram.
    pub warnings: Vec<String>,
}

impl Inspector {
    pub fn new(strict: bool) -> Self {
        Self { strict, ..Self::default() }
    }

    pub fn start_game(&mut self) {
        self.last_move = None;
    }

    /// `Ok(None)` is a datagram to ignore, and an error ends the game.
    pub fn inspect(&mut self, bytes: &[u8]) -> Result<Option<Heard>, String> {
        if bytes.is_empty() {
            return Ok(None);
        }
        let parsed = wire::parse(bytes).map_err(|rule| explain(bytes, rule))?;
        parsed.lapses.iter().try_for_each(|rule| self.tolerate(bytes, rule))?;
        if let Heard::Move(square) = &parsed.heard
            && self.last_move.replace(square.clone()).as_ref() == Some(square)
        {
            return self.tolerate(bytes, NO_REPEATS).map(|()| None);
        }
        Ok(Some(parsed.heard))
    }

    /// Warns once of each rule that is bent, or if strict fails.
    pub fn tolerate(&mut self, bytes: &[u8], rule: &'static str) -> Result<(), String> {
        if self.strict {
            return Err(explain(bytes, rule));
        }
        if !self.warned_of.contains(&rule) {
            self.warned_of.push(rule);
            let lapse = explain(bytes, rule);
            self.warnings.push(format!("Warning: {lapse}. A strict lab program would refuse it."));
        }
        Ok(())
    }
}
