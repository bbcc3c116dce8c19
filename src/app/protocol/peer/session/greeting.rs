//! The start of every connection: each side says hello, and a game begins.

use std::time::Duration;

use super::extensions::admission::{Admission, Mismatch};
use super::{OUT_OF_PLACE, PeerSession, Phase};
use crate::Time;
use crate::app::protocol::peer::hello::{Hello, Priority};
use crate::app::protocol::peer::message::Message;
use crate::app::protocol::peer::{Features, advice};
use crate::app::session::{Exit, MAX_NAME_CHARS, reason};
use crate::game::{Game, Kind};
use crate::util::text::{escape, shorten};

/// How far the peer has got on the present connection.
#[derive(Debug, Clone)]
pub(super) enum Stage {
    AwaitingHello,
    /// Its hello says that it is in a game. This holds as many of the moves as have arrived.
    AwaitingHistory(Box<Hello>, Game),
    /// This holds the features that both sides have.
    Complete(Features),
    /// Nothing more goes to this peer, and nothing from it counts.
    Dismissed,
}

#[derive(Debug, Clone)]
pub struct Greeting {
    pub(super) stage: Stage,
    /// The peer's address.
    pub(super) peer: String,
    pub(super) we_are_first: bool,
    pub(super) admission: Admission,
    /// Our quit has followed our hello, before the peer's hello came.
    pub(super) we_have_quit: bool,
    /// When we give up on the hello. The link's own timeout never comes if the peer acknowledges
    /// packets and says nothing.
    pub(super) due_at: Option<Time>,
    timeout: Option<Duration>,
}

impl Greeting {
    pub(super) fn new(timeout: Option<Duration>) -> Self {
        Self {
            stage: Stage::AwaitingHello,
            peer: String::new(),
            we_are_first: false,
            admission: Admission::Expected,
            we_have_quit: false,
            due_at: None,
            timeout,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.features().is_some()
    }

    pub(super) fn features(&self) -> Option<Features> {
        if let Stage::Complete(both) = self.stage { Some(both) } else { None }
    }

    pub(super) fn has(&self, feature: Features) -> bool {
        self.features().is_some_and(|both| both.has(feature))
    }
}

impl PeerSession {
    /// The link has a new connection, on which we are `first` or not.
    pub fn on_connected(&mut self, peer: String, first: bool, admission: Admission) {
        self.outgoing.clear();
        self.stop_waiting_for_rematch(false);
        if self.is_over() && !self.is_confirming() {
            self.send_quit(false, advice::LAST_GAME_IS_OVER);
            self.greeting.stage = Stage::Dismissed;
            return;
        }
        let greeting = &mut self.greeting;
        greeting.stage = Stage::AwaitingHello;
        greeting.peer = peer;
        greeting.we_are_first = first;
        greeting.admission = admission;
        if greeting.due_at.is_none() {
            greeting.due_at = greeting.timeout.and_then(|timeout| self.now.checked_add(timeout));
        }
        self.forget_the_last_connection();
        if !self.withholds_hello() {
            self.say_hello();
        }
    }

    pub(super) fn say_hello(&mut self) {
        let mut hello = Hello {
            game: self.kind().map_or("", Kind::name).into(),
            name: self.settings.name.clone().unwrap_or_default(),
            series: self.player.series,
            side: None,
            moves: 0,
            options: self.hello_options(),
        };
        let game_so_far = self.tell_our_game(&mut hello);
        self.outgoing.push_back(Message::Hello(hello.into()));
        self.outgoing.extend(game_so_far);
    }

    /// The game that we insist on, if any.
    pub(super) fn kind(&self) -> Option<Kind> {
        match self.phase {
            Phase::Waiting { .. } => self.settings.game,
            _ => Some(self.player.game.kind()),
        }
    }

    /// Handles a message that comes before the greeting is complete. `Err` is a malformed one.
    pub(super) fn on_greeting_message(&mut self, message: Result<Message, String>) {
        let stage = std::mem::replace(&mut self.greeting.stage, Stage::Dismissed);
        let their_priority = match (&stage, &message) {
            (Stage::AwaitingHistory(hello, _), _) | (_, Ok(Message::Hello(hello))) => {
                hello.priority()
            }
            _ => Priority::Caller,
        };
        let we_stay = self.stays_after_a_mismatch(their_priority);
        let outcome = match (stage, message) {
            (Stage::AwaitingHello, Ok(Message::Hello(hello))) => match self.agree_on_kind(&hello) {
                Some(kind) => self.on_hello(hello, Game::new(kind)),
                None => Err(Mismatch::OtherGame(hello.game)),
            },
            (Stage::AwaitingHistory(hello, game), Ok(Message::History(moves))) => {
                self.on_history(hello, game, &moves)
            }
            (Stage::Dismissed, _) => Ok(()),
            (_, Ok(Message::Quit { complaint, text })) => {
                self.on_quit_in_greeting(complaint, &text, we_stay);
                Ok(())
            }
            (_, Ok(_)) => Err(Mismatch::Breach(OUT_OF_PLACE.into())),
            (_, Err(breach)) => Err(Mismatch::Breach(breach)),
        };
        if let Err(mismatch) = outcome {
            self.greeting.stage = Stage::Dismissed;
            self.report_mismatch(mismatch, we_stay, their_priority);
        }
    }

    /// `game` holds as much of the peer's game as has arrived, which for a new game is nothing.
    pub(super) fn on_hello(&mut self, hello: Box<Hello>, game: Game) -> Result<(), Mismatch> {
        if game.moves().len() < usize::from(hello.moves) {
            self.greeting.stage = Stage::AwaitingHistory(hello, game);
            return Ok(());
        }
        self.admit(&hello, &game)?;
        match self.phase {
            Phase::Waiting { .. } if hello.side.is_none() => self.begin_new_series(&hello, game),
            Phase::Confirming { .. } => self.repeat_the_ending(&hello),
            Phase::Waiting { .. } | Phase::Restored | Phase::Playing | Phase::Leaving(_) => {
                self.resume(&hello, &game)?;
            }
            Phase::Over { .. } | Phase::NeverBegun { .. } | Phase::Rematch(_) => return Ok(()),
        }
        self.greeting.due_at = None;
        Ok(())
    }

    fn begin_new_series(&mut self, hello: &Hello, game: Game) {
        self.complete_greeting(hello);
        self.agree_on_length(hello);
        self.agree_on_identity(hello);
        let side = self.agree_on_side(hello, game.kind());
        self.agree_on_clock(hello, side);
        self.begin(game, side);
    }

    /// Takes the peer as our opponent.
    pub(super) fn complete_greeting(&mut self, hello: &Hello) {
        let both = self.settings.features.shared_with(hello.options.features);
        self.greeting.stage = Stage::Complete(both);
        self.player.peer = self.greeting.peer.clone();
        let known_name = self.player.peer_name.take().filter(|_| self.is_in_game());
        self.player.peer_name = name_in(hello).or(known_name);
    }

    pub(super) fn hello_is_due_at(&self) -> Option<Time> {
        self.greeting.due_at.filter(|_| self.leaving().is_none() && !self.is_over())
    }

    pub(super) fn give_up_on_greeting(&mut self) {
        self.greeting.stage = Stage::Dismissed;
        self.send_quit(false, "it got no whole hello in time");
        self.player.abandon(Exit::PeerGone, reason::TIMEOUT, Some(advice::NO_HELLO.into()));
    }
}

/// The player's name, made safe to show.
pub(super) fn name_in(hello: &Hello) -> Option<String> {
    (!hello.name.is_empty()).then(|| escape(&shorten(&hello.name, MAX_NAME_CHARS)))
}
