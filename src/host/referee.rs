//! One game between two seats: turns, legality, clocks and the result. It knows no dialect.

use std::collections::VecDeque;
use std::time::Duration;

use crate::game::{Game, IllegalMove, Kind, Side};
use crate::play::reason;
use crate::{Time, earliest};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Ruling {
    /// `None` if abandoned, and `Some(None)` for a draw.
    pub winner: Option<Option<Side>>,
    pub reason: &'static str,
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    NotYourTurn,
    Malformed,
    Forbidden,
}

/// What both players are told.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Call {
    Started,
    Cleared,
    Turn(Side),
    Moved(Side, String),
    Ended(Ruling),
}

/// Each player's time for a game, and for any one move.
#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    pub clock: Option<Duration>,
    pub per_move: Option<Duration>,
}

#[derive(Debug)]
pub(super) struct Referee {
    pub game: Game,
    pub ruling: Option<Ruling>,
    /// Emptied after every request.
    pub calls: VecDeque<Call>,
    limits: Limits,
    used: [Duration; 2],
    turn_began: Time,
}

impl Referee {
    pub fn new(now: Time, kind: Kind, limits: Limits) -> Self {
        let calls = [Call::Started, Call::Turn(Side::First)].into();
        let used = [Duration::ZERO; 2];
        Self { game: Game::new(kind), ruling: None, calls, limits, used, turn_began: now }
    }

    /// Whose move is due.
    pub fn turn(&self) -> Option<Side> {
        self.ruling.is_none().then(|| self.game.turn())
    }

    pub fn play(&mut self, now: Time, side: Side, text: &str) -> Result<(), Refusal> {
        if self.turn() != Some(side) {
            return Err(Refusal::NotYourTurn);
        }
        let text = self.game.play(text).map_err(|why| match why {
            IllegalMove::Malformed(_) => Refusal::Malformed,
            IllegalMove::Forbidden(_) => Refusal::Forbidden,
        })?;
        self.used[side as usize] += now.saturating_sub(self.turn_began);
        self.turn_began = now;
        self.calls.push_back(Call::Moved(side, text));
        match self.game.outcome() {
            Some(outcome) => self.rule(Some(outcome.winner), outcome.reason, None),
            None => self.calls.push_back(Call::Turn(side.other())),
        }
        Ok(())
    }

    /// Ends the game, unless it has ended.
    pub fn rule(
        &mut self,
        winner: Option<Option<Side>>,
        why: &'static str,
        detail: Option<String>,
    ) {
        if self.ruling.is_none() {
            let ruling = Ruling { winner, reason: why, detail };
            self.calls.push_back(Call::Ended(ruling.clone()));
            self.ruling = Some(ruling);
        }
    }

    pub fn forfeit(&mut self, loser: Side, why: &'static str, detail: Option<String>) {
        self.rule(Some(Some(loser.other())), why, detail);
    }

    pub fn restart(&mut self, now: Time) {
        *self = Self::new(now, self.game.kind(), self.limits);
        self.calls[0] = Call::Cleared;
    }

    fn flag_falls_at(&self) -> Option<Time> {
        Some(self.turn_began + self.limits.clock?.saturating_sub(self.used[self.turn()? as usize]))
    }

    /// When the player to move loses or, after the end, when the two have sat idle for too long.
    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.flag_falls_at(), self.limits.per_move.map(|limit| self.turn_began + limit)])
    }

    pub fn handle_timeout(&mut self, now: Time) {
        let has_flagged = self.flag_falls_at().is_some_and(|at| now >= at);
        let why = if has_flagged { reason::OUT_OF_TIME } else { reason::TIMEOUT };
        self.forfeit(self.game.turn(), why, None);
        self.turn_began = now;
    }
}
