//! Moves, resignations, and the other ways in which the side with the turn ends a game.

use super::{DrawOffers, OUT_OF_PLACE, PeerSession, Phase, TakebackRequests};
use crate::app::protocol::peer::message::Message;
use crate::app::session::{GameEvent, GameResult, reason};
use crate::game::{Game, Side};
use crate::link::PATIENCE;

impl PeerSession {
    /// Our player makes a move.
    pub(super) fn play(&mut self, text: &str) {
        if let Some(text) = self.player.check_own_move(text) {
            self.act(Message::Move { number: self.progress().moves + 1, text });
        }
    }

    /// The peer makes a move.
    pub(super) fn on_move(&mut self, number: u16, text: &str) -> Result<(), String> {
        let due = self.player.game.moves().len() + 1;
        if usize::from(number) != due {
            return Err(format!("move number {number} where number {due} was due"));
        }
        // This refuses a move that is out of turn, or against the rules.
        self.make_move(self.player.side.other(), text)?;
        self.announce_turn();
        Ok(())
    }

    /// Spends our turn on `message`, and sends it to the peer.
    pub(super) fn act(&mut self, message: Message) {
        // An extension: a saved game keeps the message until the peer is known to have it.
        self.unconfirmed.add(&self.player, message.clone());
        self.may_have_forgotten = false;
        let us = self.player.side;
        match &message {
            Message::Move { text, .. } => {
                // An extension: with clocks, our time left goes before the move.
                self.outgoing.extend(self.clock.stop_ours(self.now, us, true));
                // Only a saved game that was edited can hold a move that has not been checked.
                if self.make_move(us, text).is_err() {
                    return;
                }
                self.player.events.push_back(GameEvent::InFlight(true));
            }
            // An extension: a takeback.
            &Message::Undo { kept } => {
                self.outgoing.extend(self.clock.stop_ours(self.now, us, false));
                self.undo(us, kept);
            }
            ending => self.end_by(us, ending),
        }
        self.outgoing.push_back(message);
    }

    fn make_move(&mut self, by: Side, text: &str) -> Result<(), String> {
        let is_ours = by == self.player.side;
        // Extensions: a move ends the open offers, and switches the clocks.
        self.draw.on_move(is_ours, &mut self.player);
        self.takeback.end(is_ours, &mut self.player);
        self.clock.on_move(self.now, by, &mut self.player);
        self.player.play(by, text)?;
        if !self.player.is_playing() {
            self.forget_the_game();
        }
        Ok(())
    }

    /// Asks the player for a move, unless the turn will go on something else.
    pub(super) fn announce_turn(&mut self) {
        let is_taken = self.resigning_until.is_some()
            || self.leaving().is_some()
            || self.draw.is_agreed()
            || !self.unconfirmed.to_repeat.is_empty();
        if !is_taken {
            self.player.announce_turn();
        }
    }

    /// Starts play from the position in `game`.
    pub(super) fn begin(&mut self, game: Game, side: Side) {
        self.phase = self.leaving().map_or(Phase::Playing, Phase::Leaving);
        self.player.begin(game, side);
        self.clock.run_for(self.now, Some(self.player.game.turn()), &mut self.player);
        self.announce_turn();
    }

    pub(super) fn begin_next_game(&mut self) {
        self.clock.reset(self.player.side);
        self.player.takebacks = 0;
        self.begin(Game::new(self.player.game.kind()), self.player.side.other());
    }

    /// Our player resigns. Out of turn, that is only a request to the side with the turn.
    pub(super) fn resign(&mut self) {
        let message = self.resignation();
        if self.player.is_our_turn() {
            self.act(message);
        } else if self.player.is_playing() && self.resigning_until.is_none() {
            self.resigning_until = Some(self.now + PATIENCE);
            self.outgoing.push_back(message);
        }
    }

    pub(super) fn resignation(&self) -> Message {
        Message::Resign { game: self.progress().games, moves: self.progress().moves }
    }

    /// The peer resigns. The caller has already dropped messages for finished games.
    pub(super) fn on_resign(&mut self, game: u32, moves: u16) -> Result<(), String> {
        let at = self.progress();
        // A resignation that crossed an undo counts the moves that were taken back.
        if game > at.games || (moves > at.moves && at.takebacks == 0) {
            return Err("a resignation after moves that were never made".into());
        }
        if self.player.is_our_turn() {
            self.act(Message::Accept { game });
        } else {
            self.unconfirmed.crossed_a_resignation = moves != at.moves;
            self.finish(GameResult::Won(self.player.side), reason::RESIGNATION);
        }
        Ok(())
    }

    /// Carries out a resignation, a quit or another action that waited for our turn. Returns true
    /// if there was one.
    pub(super) fn decide(&mut self) -> bool {
        if self.resigning_until.is_some() {
            // The peer was sent our resignation earlier.
            self.unconfirmed.add(&self.player, self.resignation());
            self.finish(GameResult::Won(self.player.side.other()), reason::RESIGNATION);
        } else if self.leaving().is_some() {
            self.leave_now();
        } else {
            return self.decide_for_extensions();
        }
        true
    }

    /// The peer ends the game, which it may do only with the turn and with our consent.
    pub(super) fn on_ending(&mut self, message: &Message) -> Result<(), String> {
        let has_the_turn = !self.player.is_our_turn();
        let (game, is_allowed) = match *message {
            // If we have forgotten our resignation, the accept follows the move that crossed it.
            Message::Accept { game } if self.may_have_forgotten => (game, true),
            Message::Accept { game } => (game, has_the_turn && self.resigning_until.is_some()),
            Message::Agree { game } => {
                (game, has_the_turn && (self.draw.we_want() || self.may_have_forgotten))
            }
            Message::OutOfTime { game } => (game, has_the_turn),
            _ => return Err(OUT_OF_PLACE.into()),
        };
        if !is_allowed || game != self.player.series.played() {
            return Err(OUT_OF_PLACE.into());
        }
        self.end_by(self.player.side.other(), message);
        Ok(())
    }

    /// Ends the game as `sender` says in `message`.
    fn end_by(&mut self, sender: Side, message: &Message) {
        match message {
            Message::Accept { .. } => self.finish(GameResult::Won(sender), reason::RESIGNATION),
            Message::Agree { .. } => {
                self.draw.announce_agreement(&mut self.player);
                self.finish(GameResult::Draw, reason::AGREEMENT);
            }
            Message::OutOfTime { .. } => {
                self.clock.empty(sender);
                self.finish(GameResult::on_time(&self.player.game, sender), reason::OUT_OF_TIME);
            }
            _ => self.finish(GameResult::Won(sender.other()), reason::RESIGNATION),
        }
    }

    fn finish(&mut self, result: GameResult, reason: &'static str) {
        self.player.finish(result, reason);
        self.forget_the_game();
    }

    fn forget_the_game(&mut self) {
        self.resigning_until = None;
        self.may_have_forgotten = false;
        self.draw = DrawOffers::Nobody;
        self.takeback = TakebackRequests::Nobody;
        self.clock.run_for(self.now, None, &mut self.player);
    }
}
