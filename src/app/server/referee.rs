//! One game between two seats: turns, legality, clocks and the result. It knows no protocol.

use std::collections::VecDeque;
use std::time::Duration;

use crate::app::protocol::server_codec::{MoveError, RefereeEvent, Ruling};
use crate::app::session::{Clock, GameResult, reason};
use crate::game::{Game, IllegalMove, Kind, Side};
use crate::{Time, earliest};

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
    pub events: VecDeque<RefereeEvent>,
    limits: Limits,
    clock: Option<Clock>,
    turn_began: Time,
}

impl Referee {
    pub fn new(now: Time, kind: Kind, limits: Limits) -> Self {
        let events = [RefereeEvent::Started, RefereeEvent::Turn(Side::First)].into();
        let clock = limits.clock.map(Clock::new);
        Self { game: Game::new(kind), ruling: None, events, limits, clock, turn_began: now }
    }

    /// Whose move is due.
    pub fn turn(&self) -> Option<Side> {
        self.ruling.is_none().then(|| self.game.turn())
    }

    pub fn play(&mut self, now: Time, side: Side, text: &str) -> Result<(), MoveError> {
        if self.turn() != Some(side) {
            return Err(MoveError::NotYourTurn);
        }
        let text = self.game.play(text).map_err(|why| match why {
            IllegalMove::Malformed(_) => MoveError::Malformed,
            IllegalMove::Forbidden(_) => MoveError::Forbidden,
        })?;
        if let Some(clock) = &mut self.clock {
            // A player may be away when the game begins, so a clock waits for its side's first move.
            let has_other_moved = self.game.moves().len() >= 2;
            clock.run_for(now, has_other_moved.then_some(side.other()));
        }
        self.turn_began = now;
        self.events.push_back(RefereeEvent::Moved(side, text));
        match self.game.outcome() {
            Some(outcome) => self.rule(outcome.into(), outcome.reason, None),
            None => self.events.push_back(RefereeEvent::Turn(side.other())),
        }
        Ok(())
    }

    /// Ends the game, unless it has ended.
    pub fn rule(&mut self, result: GameResult, why: &'static str, detail: Option<String>) {
        if self.ruling.is_none() {
            let ruling = Ruling::new(&self.game, result, why, detail);
            self.events.push_back(RefereeEvent::Ended(ruling.clone()));
            self.ruling = Some(ruling);
        }
    }

    pub fn forfeit(&mut self, loser: Side, why: &'static str, detail: Option<String>) {
        self.rule(GameResult::Won(loser.other()), why, detail);
    }

    pub fn restart(&mut self, now: Time) {
        *self = Self::new(now, self.game.kind(), self.limits);
        self.events[0] = RefereeEvent::Cleared;
    }

    fn runs_out_of_time_at(&self) -> Option<Time> {
        self.turn().and(self.clock?.runs_out_at())
    }

    /// When the player to move is too late or, after the end, when the two have sat idle for too
    /// long.
    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([
            self.runs_out_of_time_at(),
            self.limits.per_move.map(|limit| self.turn_began + limit),
        ])
    }

    pub fn handle_timeout(&mut self, now: Time) {
        let is_out_of_time = self.runs_out_of_time_at().is_some_and(|at| now >= at);
        let why = if is_out_of_time { reason::OUT_OF_TIME } else { reason::TIMEOUT };
        self.rule(GameResult::on_time(&self.game, self.game.turn()), why, None);
        self.turn_began = now;
    }
}
