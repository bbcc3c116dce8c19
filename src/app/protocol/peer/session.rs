//! A series of games between two peers, as messages in and messages out.

use std::collections::VecDeque;

use super::Settings;
use super::greeting::{Greeting, introduce};
use super::message::Message;
use crate::app::session::{Exit, GameEvent, GameResult, PlayerState, reason};
use crate::app::text::{escape, shorten};
use crate::game::Kind;

const MAX_QUIT_CHARS: usize = 200;

/// How far the peer has got on the present connection.
#[derive(Debug, Clone)]
enum GreetingStage {
    AwaitingHello,
    AwaitingHistory(Greeting),
    Complete,
}

#[derive(Debug, Clone)]
pub(super) struct PeerSession {
    pub state: PlayerState,
    /// Emptied into the link after every input.
    pub outgoing: VecDeque<Message>,
    /// We resigned out of turn, and the peer's move or resignation may have crossed ours.
    pub resigning: bool,
    settings: Settings,
    stage: GreetingStage,
    first: bool,
}

impl PeerSession {
    pub fn new(settings: Settings) -> Self {
        let kind = settings.game.unwrap_or(Kind::TicTacToe);
        Self {
            state: PlayerState::new(kind, settings.games, String::new()),
            outgoing: VecDeque::new(),
            resigning: false,
            settings,
            stage: GreetingStage::AwaitingHello,
            first: false,
        }
    }

    pub fn on_connected(&mut self, peer: String, first: bool) {
        (self.state.peer, self.first, self.stage) = (peer, first, GreetingStage::AwaitingHello);
        self.outgoing.extend(introduce(&self.settings, &self.state));
        if self.resigning {
            self.send_resignation();
        }
    }

    pub fn on_message(&mut self, bytes: &[u8]) {
        if self.state.exit.is_some() {
            return;
        }
        let message = Message::decode(bytes).map_err(|_| "a message that is cut short".into());
        match message.and_then(|message| self.apply(message)) {
            Ok(()) => self.move_on(),
            Err(what) => self.complain(&what),
        }
    }

    pub fn complain(&mut self, what: &str) {
        self.state.peer_broke_protocol(format!("the peer broke the protocol: {what}"));
        self.outgoing.push_back(Message::Quit { complaint: true, text: what.into() });
    }

    fn apply(&mut self, message: Message) -> Result<(), String> {
        match (&mut self.stage, message) {
            (_, Message::Unknown(kind)) => log::debug!("ignored a message of type {kind}"),
            (_, Message::Quit { complaint, text }) => self.on_quit(complaint, &text),
            (GreetingStage::AwaitingHello, Message::Hello(hello)) => {
                match Greeting::new(hello, &self.settings, &self.state) {
                    Ok(greeting) => self.stage = GreetingStage::AwaitingHistory(greeting),
                    Err(how) => self.state.abandon(Exit::PeerAtFault, reason::MISMATCH, Some(how)),
                }
            }
            (GreetingStage::AwaitingHistory(greeting), Message::History(moves)) => {
                greeting.add_history(&moves)?;
            }
            (GreetingStage::Complete, Message::Move { number, text }) => {
                self.on_move(number, &text)?
            }
            (GreetingStage::Complete, Message::Resign { game, moves }) => {
                self.on_resign(game, moves)?
            }
            (GreetingStage::Complete, Message::Accept { game })
                if game < self.state.series.played() => {}
            (GreetingStage::Complete, Message::Accept { .. }) if self.resigning => {
                self.lose_by_resigning()
            }
            _ => return Err("a message out of place".into()),
        }
        match std::mem::replace(&mut self.stage, GreetingStage::Complete) {
            GreetingStage::AwaitingHistory(greeting) if greeting.is_complete() => {
                greeting.apply(self.first, &self.settings, &mut self.state)?;
            }
            unchanged => self.stage = unchanged,
        }
        Ok(())
    }

    fn on_quit(&mut self, complaint: bool, text: &str) {
        let text = escape(&shorten(text, MAX_QUIT_CHARS));
        match (complaint, text.is_empty()) {
            (true, _) => self.state.peer_broke_protocol(format!("the peer refuses our {text}")),
            (false, true) => self.state.peer_left("the peer left the game".into()),
            (false, false) => self.state.peer_left(format!("the peer left the game: {text}")),
        }
    }

    fn on_move(&mut self, number: u16, text: &str) -> Result<(), String> {
        let due = self.state.game.moves().len() + 1;
        if usize::from(number) != due {
            return Err(format!("move number {number} where number {due} was due"));
        }
        self.state.play(self.state.side.other(), text)?;
        if !self.resigning {
            self.state.announce_turn();
        }
        Ok(())
    }

    /// Whoever has the turn decides: what it does before it hears of a resignation stands.
    fn on_resign(&mut self, game: u32, moves: u16) -> Result<(), String> {
        let (current, made) = (self.state.series.played(), self.state.game.moves().len());
        if game < current {
            return Ok(());
        }
        if game > current || usize::from(moves) > made {
            return Err("a resignation after moves that were never made".into());
        }
        if self.state.is_our_turn() {
            self.outgoing.push_back(Message::Accept { game });
        }
        self.state.finish(GameResult::Won(self.state.side), reason::RESIGNATION);
        Ok(())
    }

    /// Draws the consequences of any change: a resignation takes effect, the next game begins.
    fn move_on(&mut self) {
        if self.resigning && self.state.is_our_turn() {
            self.lose_by_resigning();
        }
        if !self.state.is_playing() {
            self.resigning = false;
            if self.state.exit.is_none() && self.state.series.played() > 0 {
                self.state.start(self.state.side.other());
            }
        }
    }

    fn lose_by_resigning(&mut self) {
        self.state.finish(GameResult::Won(self.state.side.other()), reason::RESIGNATION);
    }

    fn send_resignation(&mut self) {
        let (game, moves) = (self.state.series.played(), self.state.game.moves().len() as u16);
        self.outgoing.push_back(Message::Resign { game, moves });
    }

    pub fn play(&mut self, text: &str) {
        if let Some(text) = self.state.play_own_move(text) {
            let number = self.state.game.moves().len() as u16;
            self.outgoing.push_back(Message::Move { number, text });
            self.state.events.push_back(GameEvent::InFlight(true));
            self.move_on();
        }
    }

    pub fn resign(&mut self) {
        if self.state.is_playing() && !self.resigning {
            self.resigning = true;
            self.send_resignation();
            self.move_on();
        }
    }

    pub fn quit(&mut self, why: &str) {
        self.state.quit();
        self.outgoing.push_back(Message::Quit { complaint: false, text: why.into() });
    }
}
