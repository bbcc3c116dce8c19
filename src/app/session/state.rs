//! One player's own board and score. Every protocol keeps its game here, so all of them enforce
//! turns and report events alike.

use std::collections::VecDeque;

use super::{
    End, Exit, GameEvent, GameResult, NOT_YOUR_TURN, OfferKind, OfferState, Series, Start, Verdict,
    reason,
};
use crate::game::{Game, Kind, Side};
use crate::util::text::quote_bytes;

#[derive(Debug, Clone)]
pub struct PlayerState {
    pub game: Game,
    pub side: Side,
    pub series: Series,
    /// How often moves have been taken back in this game.
    pub takebacks: u16,
    pub peer: String,
    pub peer_name: Option<String>,
    /// Emptied by the event loop after every input.
    pub events: VecDeque<GameEvent>,
    /// Set when no more games will be played.
    pub exit: Option<Exit>,
    playing: bool,
    /// The game under way was added by a rematch.
    is_rematch: bool,
}

impl PlayerState {
    pub fn new(kind: Kind, games: u32, peer: String) -> Self {
        Self {
            game: Game::new(kind),
            side: Side::First,
            series: Series::of(games),
            takebacks: 0,
            peer,
            peer_name: None,
            events: VecDeque::new(),
            exit: None,
            playing: false,
            is_rematch: false,
        }
    }

    pub fn is_playing(&self) -> bool {
        self.playing
    }

    pub fn is_our_turn(&self) -> bool {
        self.playing && self.game.turn() == self.side
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.events.push_back(GameEvent::Note(text.into()));
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.events.push_back(GameEvent::Say(text.into()));
    }

    pub fn reject(&mut self, input: &str, reason: impl Into<String>) {
        self.events.push_back(GameEvent::Rejected { input: input.into(), reason: reason.into() });
    }

    pub fn report_offer(&mut self, by_us: bool, kind: OfferKind, state: OfferState) {
        let by = if by_us { self.side } else { self.side.other() };
        self.events.push_back(GameEvent::Offer { by, kind, state });
    }

    pub fn start(&mut self, side: Side) {
        self.resume(Game::new(self.game.kind()), side);
    }

    pub fn resume(&mut self, game: Game, side: Side) {
        self.begin(game, side);
        self.announce_turn();
    }

    /// Begins a game in which a referee announces the turns.
    pub fn begin(&mut self, game: Game, side: Side) {
        log::info!("game {} begins as {}", self.series.current(), game.kind().mark(side));
        self.game = game.clone();
        self.side = side;
        self.playing = true;
        let peer = self.peer.clone();
        let peer_name = self.peer_name.clone();
        let start = Start { game, side, peer, peer_name, series: self.series };
        self.events.push_back(GameEvent::Started(start));
    }

    pub fn announce_turn(&mut self) {
        if self.is_our_turn() {
            self.events.push_back(GameEvent::Turn);
        }
    }

    /// The local player's move as it would be recorded, or `None` after reporting why not.
    pub fn check_own_move(&mut self, text: &str) -> Option<String> {
        let checked = if self.is_our_turn() {
            self.game.clone().play(text).map_err(|why| why.to_string())
        } else {
            Err(NOT_YOUR_TURN.into())
        };
        if let Err(why) = &checked {
            self.reject(text, why);
        }
        checked.ok()
    }

    /// Puts a move on the board and ends the game if it decides it. The error says what is wrong.
    pub fn play(&mut self, by: Side, text: &str) -> Result<(), String> {
        let illegal = |why: &str| format!("illegal move {}: {why}", quote_bytes(text.as_bytes()));
        if !self.playing || by != self.game.turn() {
            return Err(illegal("it was not that side's turn"));
        }
        let text = self.game.play(text).map_err(|why| illegal(&why.to_string()))?;
        self.events.push_back(GameEvent::Moved { by, text, number: self.game.moves().len() });
        if let Some(outcome) = self.game.outcome() {
            self.finish(outcome.into(), outcome.reason);
        }
        Ok(())
    }

    /// Checks and plays the local player's move, and returns it as it was recorded.
    pub fn play_own_move(&mut self, text: &str) -> Option<String> {
        let text = self.check_own_move(text)?;
        self.play(self.side, &text).ok().map(|()| text)
    }

    pub fn take_back(&mut self, kept: usize) {
        self.game = self.game.after(kept);
        self.takebacks = self.takebacks.saturating_add(1);
        self.events.push_back(GameEvent::TakenBack { kept });
    }

    pub fn finish(&mut self, result: GameResult, reason: &'static str) {
        self.end_game(result.verdict_for(self.side), reason, None);
        if self.series.is_over() {
            self.exit = Some(Exit::Result);
        }
    }

    /// Makes a series that is over one game longer.
    pub fn add_game(&mut self) {
        self.series.length = self.series.current();
        self.exit = None;
        self.is_rematch = true;
    }

    /// Ends the game with no result, and the series with it, unless that is over already.
    pub fn abandon(&mut self, exit: Exit, reason: &'static str, detail: Option<String>) {
        if self.exit.is_none() {
            self.exit = Some(exit);
            self.end_game(Verdict::Abandoned, reason, detail);
        }
    }

    pub fn quit(&mut self) {
        self.leave(Exit::Quit, reason::QUIT, None);
    }

    /// For a protocol in which no game can follow a resignation.
    pub fn resign_and_leave(&mut self) {
        if self.playing {
            self.finish(GameResult::Won(self.side.other()), reason::RESIGNATION);
            self.exit = Some(Exit::Result);
        }
        self.quit();
    }

    pub fn peer_left(&mut self, detail: String) {
        self.leave(Exit::PeerGone, reason::PEER_LEFT, Some(detail));
    }

    pub fn peer_broke_protocol(&mut self, detail: String) {
        self.abandon(Exit::PeerAtFault, reason::PROTOCOL_ERROR, Some(detail));
    }

    /// Leaving before both have moved in the next game is how an endless series properly ends. An
    /// acceptance of a rematch can cross the other side's leaving, so the same holds there.
    fn leave(&mut self, exit: Exit, reason: &'static str, detail: Option<String>) {
        let between_games = !self.playing || self.game.moves().len() < 2;
        let is_optional = self.series.length == 0 || self.is_rematch;
        if is_optional && self.series.played() > 0 && between_games {
            self.abandon(Exit::Result, reason, None);
        } else {
            self.abandon(exit, reason, detail);
        }
    }

    pub fn end_game(&mut self, verdict: Verdict, reason: &'static str, detail: Option<String>) {
        log::info!("game over: {}, {reason}", verdict.word());
        let moves = if self.playing { self.game.moves().to_vec() } else { Vec::new() };
        self.playing = false;
        self.series.record(verdict);
        let end = End { verdict, reason, detail, moves, series: self.series };
        self.events.push_back(GameEvent::Ended(end));
    }
}
