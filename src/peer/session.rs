//! A series of games between two peers, as messages in and messages out.

use std::collections::VecDeque;

use super::Settings;
use super::greeting::{Greeting, introduce};
use super::message::Message;
use crate::game::Kind;
use crate::play::{Event, Exit, Table, reason};
use crate::text::{escape, shorten};

const MAX_QUIT_CHARS: usize = 200;

/// How far the peer has got on the present connection.
#[derive(Debug, Clone)]
enum Stage {
    AwaitingHello,
    AwaitingHistory(Greeting),
    Seated,
}

#[derive(Debug, Clone)]
pub(super) struct Session {
    pub table: Table,
    /// Emptied into the link after every input.
    pub outgoing: VecDeque<Message>,
    /// We resigned out of turn, and the peer's move or resignation may have crossed ours.
    pub resigning: bool,
    settings: Settings,
    stage: Stage,
    first: bool,
}

impl Session {
    pub fn new(settings: Settings) -> Self {
        let kind = settings.game.unwrap_or(Kind::TicTacToe);
        Self {
            table: Table::new(kind, settings.games, String::new()),
            outgoing: VecDeque::new(),
            resigning: false,
            settings,
            stage: Stage::AwaitingHello,
            first: false,
        }
    }

    pub fn on_connected(&mut self, peer: String, first: bool) {
        (self.table.peer, self.first, self.stage) = (peer, first, Stage::AwaitingHello);
        self.outgoing.extend(introduce(&self.settings, &self.table));
        if self.resigning {
            self.send_resignation();
        }
    }

    pub fn on_message(&mut self, bytes: &[u8]) {
        if self.table.exit.is_some() {
            return;
        }
        let message = Message::decode(bytes).map_err(|_| "a message that is cut short".into());
        match message.and_then(|message| self.apply(message)) {
            Ok(()) => self.move_on(),
            Err(what) => self.complain(&what),
        }
    }

    pub fn complain(&mut self, what: &str) {
        self.table.peer_broke_protocol(format!("the peer broke the protocol: {what}"));
        self.outgoing.push_back(Message::Quit { complaint: true, text: what.into() });
    }

    fn apply(&mut self, message: Message) -> Result<(), String> {
        match (&mut self.stage, message) {
            (_, Message::Unknown(kind)) => log::debug!("ignored a message of type {kind}"),
            (_, Message::Quit { complaint, text }) => self.on_quit(complaint, &text),
            (Stage::AwaitingHello, Message::Hello(hello)) => {
                match Greeting::new(hello, &self.settings, &self.table) {
                    Ok(greeting) => self.stage = Stage::AwaitingHistory(greeting),
                    Err(how) => self.table.abandon(Exit::PeerAtFault, reason::MISMATCH, Some(how)),
                }
            }
            (Stage::AwaitingHistory(greeting), Message::History(moves)) => {
                greeting.add_history(&moves)?;
            }
            (Stage::Seated, Message::Move { number, text }) => self.on_move(number, &text)?,
            (Stage::Seated, Message::Resign { game, moves }) => self.on_resign(game, moves)?,
            (Stage::Seated, Message::Accept { game }) if game < self.table.series.played() => {}
            (Stage::Seated, Message::Accept { .. }) if self.resigning => self.lose_by_resigning(),
            _ => return Err("a message out of place".into()),
        }
        match std::mem::replace(&mut self.stage, Stage::Seated) {
            Stage::AwaitingHistory(greeting) if greeting.is_complete() => {
                greeting.seat(self.first, &self.settings, &mut self.table)?;
            }
            unchanged => self.stage = unchanged,
        }
        Ok(())
    }

    fn on_quit(&mut self, complaint: bool, text: &str) {
        let text = escape(&shorten(text, MAX_QUIT_CHARS));
        match (complaint, text.is_empty()) {
            (true, _) => self.table.peer_broke_protocol(format!("the peer refuses our {text}")),
            (false, true) => self.table.peer_left("the peer left the game".into()),
            (false, false) => self.table.peer_left(format!("the peer left the game: {text}")),
        }
    }

    fn on_move(&mut self, number: u16, text: &str) -> Result<(), String> {
        let due = self.table.game.moves().len() + 1;
        if usize::from(number) != due {
            return Err(format!("move number {number} where number {due} was due"));
        }
        self.table.play(self.table.side.other(), text)?;
        if !self.resigning {
            self.table.announce_turn();
        }
        Ok(())
    }

    /// Whoever has the turn decides: what it does before it hears of a resignation stands.
    fn on_resign(&mut self, game: u32, moves: u16) -> Result<(), String> {
        let (current, made) = (self.table.series.played(), self.table.game.moves().len());
        if game < current {
            return Ok(());
        }
        if game > current || usize::from(moves) > made {
            return Err("a resignation after moves that were never made".into());
        }
        if self.table.is_our_turn() {
            self.outgoing.push_back(Message::Accept { game });
        }
        self.table.finish(Some(self.table.side), reason::RESIGNATION);
        Ok(())
    }

    /// Draws the consequences of any change: a resignation takes effect, the next game begins.
    fn move_on(&mut self) {
        if self.resigning && self.table.is_our_turn() {
            self.lose_by_resigning();
        }
        if !self.table.is_playing() {
            self.resigning = false;
            if self.table.exit.is_none() && self.table.series.played() > 0 {
                self.table.start(self.table.side.other());
            }
        }
    }

    fn lose_by_resigning(&mut self) {
        self.table.finish(Some(self.table.side.other()), reason::RESIGNATION);
    }

    fn send_resignation(&mut self) {
        let (game, moves) = (self.table.series.played(), self.table.game.moves().len() as u16);
        self.outgoing.push_back(Message::Resign { game, moves });
    }

    pub fn play(&mut self, text: &str) {
        if let Some(text) = self.table.play_own_move(text) {
            let number = self.table.game.moves().len() as u16;
            self.outgoing.push_back(Message::Move { number, text });
            self.table.events.push_back(Event::InFlight(true));
            self.move_on();
        }
    }

    pub fn resign(&mut self) {
        if self.table.is_playing() && !self.resigning {
            self.resigning = true;
            self.send_resignation();
            self.move_on();
        }
    }

    pub fn quit(&mut self, why: &str) {
        self.table.quit();
        self.outgoing.push_back(Message::Quit { complaint: false, text: why.into() });
    }
}
