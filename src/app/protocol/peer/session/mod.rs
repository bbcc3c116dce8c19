//! A series of games between two peers, as messages in and messages out.
//!
//! Messages cross, so one rule settles every race: **whoever has the turn decides**. Only that
//! side can end a game. The other side can ask (resign, quit, want a draw), and then waits.

mod chat;
mod greeting;
mod leaving;
mod offers;
mod resume;
mod timing;
mod turns;

use std::collections::VecDeque;
use std::time::Duration;

use greeting::{Greeting, GreetingFault};
use leaving::Leaving;
use offers::{Rematch, Wishes};
use timing::Timing;
pub(super) use turns::MAX_UNCONFIRMED;

use super::hello::{Action, Progress};
use super::message::{Message, feature_of};
use super::{Features, SavedGame, Settings};
use crate::app::session::{Command, PlayerState, Special};
use crate::game::Kind;
use crate::{Time, earliest};

/// How far the peer has got on the present connection.
#[derive(Debug, Clone)]
enum GreetingStage {
    AwaitingHello,
    AwaitingHistory(Box<Greeting>),
    Complete,
    /// Nothing more goes to this peer, and nothing from it counts.
    Dismissed,
}

#[derive(Debug, Clone)]
pub(super) struct PeerSession {
    pub state: PlayerState,
    /// Emptied into the link after every input, as far as the link has room.
    pub outgoing: VecDeque<Message>,
    /// The time of the input that is being handled.
    pub now: Time,
    settings: Settings,
    pub listens: bool,
    timeout: Option<Duration>,
    stage: GreetingStage,
    greeting_ends_at: Option<Time>,
    /// Our place, and the peer's address, on the present connection.
    connection: (bool, String),
    /// Those that both sides have.
    features: Features,
    /// `state` holds a saved game, which begins when a peer has agreed to it.
    is_restored: bool,
    has_played: bool,
    /// What we did that the peer has not acknowledged.
    unconfirmed: VecDeque<Action>,
    /// The series that our file held, if it was over, until a game begins.
    finished: Option<Box<SavedGame>>,
    /// What we did to end that series, if the peer never acknowledged it.
    to_repeat: VecDeque<Action>,
    /// A message of ours on this connection was never sent, or never read.
    is_unheard: bool,
    /// We resigned out of turn, and wait until then for the other side to decide.
    resigning_until: Option<Time>,
    leaving: Option<Leaving>,
    draw: Wishes,
    rematch: Rematch,
    timing: Option<Box<Timing>>,
    /// The start of a line of chat.
    chat: String,
}

impl PeerSession {
    pub fn new(now: Time, settings: Settings, listens: bool, timeout: Option<Duration>) -> Self {
        let kind = settings.game.unwrap_or(Kind::TicTacToe);
        Self {
            state: PlayerState::new(kind, settings.games, String::new()),
            outgoing: VecDeque::new(),
            now,
            settings,
            listens,
            timeout,
            stage: GreetingStage::AwaitingHello,
            greeting_ends_at: None,
            connection: (false, String::new()),
            features: Features::NONE,
            is_restored: false,
            has_played: false,
            unconfirmed: VecDeque::new(),
            finished: None,
            to_repeat: VecDeque::new(),
            is_unheard: false,
            resigning_until: None,
            leaving: None,
            draw: Wishes::default(),
            rematch: Rematch::NotYet,
            timing: None,
            chat: String::new(),
        }
    }

    pub fn is_greeted(&self) -> bool {
        matches!(self.stage, GreetingStage::Complete)
    }

    fn progress(&self) -> Progress {
        Progress { games: self.state.series.played(), moves: self.state.game.moves().len() as u16 }
    }

    pub fn command(&mut self, command: Command) {
        // A move that comes too late is not played.
        self.move_on();
        match command {
            Command::Quit => self.quit(""),
            _ if self.leaving.is_some() => {}
            Command::Move(text) => self.play(&text),
            Command::Resign => self.resign(),
            Command::Chat(text) => self.say(&text),
            Command::Special(Special::Draw) => self.want_draw(),
            Command::Special(Special::Rematch) => self.want_rematch(),
            Command::Special(Special::Decline) => self.decline(),
            Command::Special(Special::Adjourn) => self.adjourn(),
            Command::Special(_) | Command::Verbatim(_) => {}
        }
        self.move_on();
    }

    pub fn on_message(&mut self, bytes: &[u8]) {
        let feature = bytes.first().and_then(|&kind| feature_of(kind));
        if feature.is_some_and(|feature| !self.is_greeted() || !self.features.has(feature)) {
            return log::debug!("ignored a message of a feature that was not agreed");
        }
        let message = Message::decode(bytes).map_err(|_| "a message that is cut short".to_string());
        match (&self.stage, message) {
            (_, Ok(Message::Unknown(kind))) => log::debug!("ignored a message of type {kind}"),
            (GreetingStage::Dismissed, _) => {}
            (GreetingStage::Complete, message) => {
                if let Err(what) = message.and_then(|message| self.apply(message)) {
                    self.complain(&what);
                }
            }
            (_, message) => self.on_greeting_message(message.map_err(GreetingFault::Breach)),
        }
        self.move_on();
    }

    /// The error says how the peer broke the protocol.
    fn apply(&mut self, message: Message) -> Result<(), String> {
        let current = self.state.series.played();
        match message {
            Message::Quit { complaint, text } => self.on_quit(complaint, &text),
            _ if self.state.exit.is_some() && !self.rematch.is_open() => {}
            Message::Adjourn => self.on_adjourn(),
            Message::Chat { continues, text } => self.on_chat(continues, &text),
            Message::Rematch => self.on_rematch(),
            Message::Decline { game } if game == current => self.on_decline(),
            // It crossed the end of its game.
            Message::Resign { game, .. }
            | Message::Accept { game }
            | Message::Draw { game, .. }
            | Message::Decline { game }
                if game < current => {}
            _ if !self.state.is_playing() => return Err("a message out of place".into()),
            Message::TimeLeft(left) => self.on_time_left(left),
            Message::Draw { game, moves } if game == current => self.on_draw(moves),
            Message::Move { number, text } => return self.on_move(number, &text),
            Message::Resign { game, moves } => return self.on_resign(game, moves),
            ending => return self.on_ending(&ending),
        }
        Ok(())
    }

    pub fn handle_timeout(&mut self) {
        let now = self.now;
        let is_waiting = self.is_waiting_for_peer();
        if is_waiting && self.greeting_ends_at.is_some_and(|at| now >= at) {
            self.give_up_on_greeting();
        } else if is_waiting && self.resigning_until.is_some_and(|at| now >= at) {
            self.leaving = Some(Leaving::ResignationUnanswered);
        }
        if self.rematch.ends_at().is_some_and(|at| now >= at) {
            self.end_rematch_wait();
        }
        self.move_on();
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let resigning = self.resigning_until.filter(|_| self.has_played);
        let waiting =
            earliest([self.greeting_ends_at, resigning]).filter(|_| self.is_waiting_for_peer());
        earliest([waiting, self.rematch.ends_at(), self.out_of_time_at()])
    }

    fn is_waiting_for_peer(&self) -> bool {
        self.leaving.is_none() && self.state.exit.is_none()
    }

    /// Draws the consequences of any change: what waited for our turn takes effect, and the next
    /// game begins.
    fn move_on(&mut self) {
        loop {
            if self.state.is_our_turn() {
                if !self.decide() {
                    return;
                }
            } else if self.state.is_playing() || !self.has_played {
                return;
            } else if self.state.exit.is_some() {
                self.stop_clocks();
                return self.open_rematch();
            } else {
                self.begin_next_game();
            }
        }
    }
}
