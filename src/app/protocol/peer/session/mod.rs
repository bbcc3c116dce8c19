//! A series of games between two peers, as messages in and messages out.
//!
//! This file has the phases. The core of PROTOCOL.md is then three steps: `greeting` exchanges the
//! hellos, `turns` plays the moves, and `end` quits and closes. All else is in `extensions`.
//!
//! Messages cross, so one rule settles every race: **whoever has the turn decides**. Only that
//! side can end a game. The other side can ask (resign, quit, offer a draw), and then waits.

mod end;
mod extensions;
mod greeting;
mod turns;

use std::collections::VecDeque;
use std::time::Duration;

use end::Leaving;
pub(super) use extensions::admission::Admission;
use extensions::chat::Chat;
use extensions::clock::GameClock;
use extensions::draw::DrawOffers;
use extensions::rematch::RematchWait;
use extensions::takeback::TakebackRequests;
pub(super) use extensions::unconfirmed::MAX_UNCONFIRMED;
use extensions::unconfirmed::Unconfirmed;
use greeting::Greeting;

use super::hello::Progress;
use super::message::{Message, feature_of};
use super::{Features, Player, SavedGame, Settings};
use crate::app::session::{Command, PlayerState};
use crate::game::Kind;
use crate::{Time, earliest};

/// How the first message of `t3 pipe` begins.
const PIPE_GREETING: &[u8] = b"t3 pipe";
const OUT_OF_PLACE: &str = "a message out of place";

/// Where the series stands. A phase outlasts a connection. The first four are the table under
/// "Game messages" in PROTOCOL.md, and extensions add the rest.
#[derive(Debug, Clone)]
enum Phase {
    /// No hello has arrived yet. `finished` is the series in our file, if that one is over.
    Waiting {
        finished: Option<Box<SavedGame>>,
    },
    Playing,
    /// We have quit out of turn. The peer's move may have crossed that, so we still read it.
    Leaving(Leaving),
    /// The link closes, and has `patience` to do so.
    Over {
        patience: Duration,
    },
    /// We stopped before any game began. `settled` is the finished series in our file, if the peer
    /// has shown that it needs no more of it.
    NeverBegun {
        settled: Option<Box<SavedGame>>,
    },
    /// `player` holds a saved game, which goes on when a peer has agreed to it.
    Restored,
    /// The last game is over, and the players may agree on one more.
    Rematch(RematchWait),
    /// We ended the last game, and the peer has not acknowledged that. The link stays open, so that
    /// a peer which was restarted can be told.
    Confirming {
        until: Time,
    },
}

#[derive(Debug, Clone)]
pub(super) struct PeerSession {
    phase: Phase,
    /// The board and the score.
    pub player: PlayerState,
    /// The exchange of hellos on the present connection.
    pub greeting: Greeting,
    /// Emptied into the link after every input, as far as the link has room.
    pub outgoing: VecDeque<Message>,
    /// The time of the input that is being handled.
    pub now: Time,
    settings: Settings,
    pub listens: bool,
    /// Set while our resignation waits for the side with the turn: when we give up on an answer.
    resigning_until: Option<Time>,

    // The remaining fields belong to extensions.
    draw: DrawOffers,
    takeback: TakebackRequests,
    clock: GameClock,
    chat: Chat,
    pub unconfirmed: Unconfirmed,
    /// The identity of our series. While we have no series, it is our half of a new one.
    identity: Option<u64>,
    /// We have rejoined a survivor's game, and have not acted in it since. The restart may have
    /// made us forget that we resigned, or wanted a draw.
    may_have_forgotten: bool,
}

impl PeerSession {
    pub fn new(
        now: Time,
        settings: Settings,
        listens: bool,
        timeout: Option<Duration>,
        random: u64,
    ) -> Self {
        let kind = settings.game.unwrap_or(Kind::TicTacToe);
        Self {
            phase: Phase::Waiting { finished: None },
            player: PlayerState::new(kind, settings.games, String::new()),
            greeting: Greeting::new(timeout),
            outgoing: VecDeque::new(),
            now,
            listens,
            resigning_until: None,
            draw: DrawOffers::default(),
            takeback: TakebackRequests::default(),
            clock: GameClock::new(settings.player == Player::Server),
            chat: Chat::default(),
            unconfirmed: Unconfirmed::default(),
            identity: (settings.features != Features::NONE).then_some(random),
            may_have_forgotten: false,
            settings,
        }
    }

    /// Takes what our player asks for.
    pub fn command(&mut self, command: Command) {
        // The clock may have run out since the last input, and a move is then too late.
        self.advance();
        match command {
            Command::Quit => self.quit(""),
            _ if self.leaving().is_some() => {}
            Command::Move(text) => self.play(&text),
            Command::Resign => self.resign(),
            other => self.extension_command(other),
        }
        self.advance();
    }

    /// Takes the peer's next message.
    pub fn on_message(&mut self, bytes: &[u8]) {
        let feature = bytes.first().and_then(|&kind| feature_of(kind));
        if feature.is_some_and(|feature| !self.greeting.has(feature)) {
            log::debug!("ignored a message of a feature that was not agreed");
            return;
        }
        let is_greeted = self.greeting.is_complete();
        match Message::decode(bytes).map_err(|_| "a message that is cut short".to_string()) {
            _ if !is_greeted && bytes.starts_with(PIPE_GREETING) => self.turn_away_a_pipe(),
            Ok(Message::Unknown(kind)) => log::debug!("ignored a message of type {kind}"),
            message if !is_greeted => self.on_greeting_message(message),
            message => {
                if let Err(breach) = message.and_then(|message| self.apply(message)) {
                    self.complain(&breach);
                }
            }
        }
        self.advance();
    }

    /// Handles a message that follows the hello. The error says how the peer broke the protocol.
    fn apply(&mut self, message: Message) -> Result<(), String> {
        let is_playing = self.player.is_playing();
        let is_for_a_finished_game =
            message.request_in().is_some_and(|game| game < self.player.series.played());
        match message {
            Message::Move { number, text } if is_playing => self.on_move(number, &text),
            Message::Quit { complaint, text } => {
                self.on_quit(complaint, &text);
                Ok(())
            }
            _ if self.is_over() || is_for_a_finished_game => Ok(()),
            Message::Resign { game, moves } if is_playing => self.on_resign(game, moves),
            Message::Accept { .. } if is_playing => self.on_ending(&message),
            other => self.on_extension_message(other),
        }
    }

    /// Draws the consequences of any change: what waited for our turn takes effect, the next game
    /// begins, or the series ends.
    fn advance(&mut self) {
        loop {
            match &self.phase {
                Phase::Playing | Phase::Leaving(_) if self.player.is_playing() => {
                    if !(self.player.is_our_turn() && self.decide()) {
                        return;
                    }
                }
                Phase::Playing | Phase::Leaving(_) if self.player.exit.is_none() => {
                    self.begin_next_game();
                }
                Phase::Playing | Phase::Leaving(_) => self.end_series(),
                Phase::Waiting { .. } | Phase::Restored if self.player.exit.is_some() => {
                    self.phase = Phase::NeverBegun { settled: None };
                }
                Phase::Rematch(wait) if wait.is_agreed() => {
                    self.player.add_game();
                    self.begin_next_game();
                }
                _ => return,
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let phase_ends_at = match &self.phase {
            Phase::Rematch(RematchWait { until, .. }) | Phase::Confirming { until } => Some(*until),
            Phase::Playing => self.resigning_until,
            _ => None,
        };
        earliest([phase_ends_at, self.hello_is_due_at(), self.clock.runs_out_at(&self.player)])
    }

    pub fn handle_timeout(&mut self) {
        let now = self.now;
        let has_passed = |deadline: Option<Time>| deadline.is_some_and(|at| now >= at);
        match &self.phase {
            _ if has_passed(self.hello_is_due_at()) => self.give_up_on_greeting(),
            Phase::Playing if has_passed(self.resigning_until) => {
                self.phase = Phase::Leaving(Leaving::ResignationUnanswered);
            }
            Phase::Rematch(wait) if now >= wait.until => self.stop_waiting_for_rematch(false),
            Phase::Confirming { until } if now >= *until => {
                self.phase = Phase::Over { patience: Duration::ZERO };
            }
            _ => {}
        }
        self.advance();
    }

    /// Has a game begun in this run?
    pub fn has_played(&self) -> bool {
        !matches!(self.phase, Phase::Waiting { .. } | Phase::Restored | Phase::NeverBegun { .. })
    }

    pub fn is_restored(&self) -> bool {
        matches!(self.phase, Phase::Restored)
    }

    /// Do we hold a game that has not ended?
    fn is_in_game(&self) -> bool {
        matches!(self.phase, Phase::Playing | Phase::Leaving(_) | Phase::Restored)
    }

    /// Is it certain that no more games will be played?
    fn is_over(&self) -> bool {
        matches!(
            self.phase,
            Phase::Over { .. } | Phase::NeverBegun { .. } | Phase::Confirming { .. }
        )
    }

    fn progress(&self) -> Progress {
        Progress::of(&self.player)
    }
}
