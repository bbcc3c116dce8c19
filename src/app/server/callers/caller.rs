//! One `t3` that called the server: an ordinary listening peer, played by the bot.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use crate::app::protocol::peer::{Features, Peer, Player, Settings};
use crate::app::server::{GameRecord, Participant, ServerConfig, ServerOutput, Service};
use crate::app::session::{
    Clock, Command, End, GameEvent, GameResult, Protocol, TimeControl, reason,
};
use crate::game::{Game, Side};
use crate::link::table::Member;
use crate::link::{Link, PATIENCE};
use crate::{Time, earliest, link};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// It has not proved its address.
    Calling,
    Playing,
    /// Its games are over, but its goodbye is not.
    Lingering,
}

pub(super) struct Caller {
    pub peer: Peer,
    pub address: SocketAddr,
    pub stage: Stage,
    /// Since when the bot has owed a move that takes real thought.
    pub thinking_since: Option<Time>,
    /// The bot's side, while a game is under way.
    side: Option<Side>,
    /// Only the caller is timed.
    clock: Option<Clock>,
    /// The caller has a `--clock`, and so says when its time is up.
    times_itself: bool,
    /// Why the server is ending the game.
    dismissal: Option<&'static str>,
    /// The position in which the caller ran out of time.
    late_in: Option<Box<Game>>,
}

impl Member for Caller {
    fn link(&self) -> &Link {
        self.peer.link()
    }

    fn deadline(&self) -> Option<Time> {
        earliest([self.peer.poll_timeout(), self.clock.and_then(|clock| clock.runs_out_at())])
    }

    /// A new run from its address resumes a game that is under way, or hears how it ended.
    fn takes_restarts(&self) -> bool {
        self.stage == Stage::Playing || self.peer.is_confirming()
    }
}

impl Caller {
    pub fn new(
        now: Time,
        address: SocketAddr,
        link: link::Config,
        config: &ServerConfig,
        seed: [u8; 32],
    ) -> Self {
        let mut settings = Settings::new(None, 0);
        settings.name = Some("t3 serve".into());
        settings.player = Player::Server;
        settings.clock = config.clock.map(|time| TimeControl { time, increment: Duration::ZERO });
        settings.features = settings.features.without(Features::CHAT);
        Self {
            peer: Peer::new(now, link, settings, seed),
            address,
            stage: Stage::Calling,
            thinking_since: None,
            side: None,
            clock: None,
            times_itself: false,
            dismissal: None,
            late_in: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.peer.exit().is_some()
    }

    pub fn handle_timeout(&mut self, now: Time) {
        if self.clock.is_some_and(|clock| clock.has_run_out(now)) {
            self.dismissal = Some(reason::OUT_OF_TIME);
            self.clock = None;
            self.late_in = Some(Box::new(self.peer.state().game.clone()));
            self.peer.leave(now, "you ran out of time");
        }
        self.peer.handle_timeout(now);
    }

    /// The record follows when the caller has answered, or has had its time to.
    pub fn dismiss(&mut self, now: Time, reason: &'static str, words: &str) {
        self.dismissal.get_or_insert(reason);
        self.peer.leave(now, words);
    }

    pub fn answer(&mut self, now: Time, position: &Game, text: &str) {
        if self.peer.state().game.moves() == position.moves() {
            self.peer.command(now, Command::Move(text.into()));
        }
    }

    /// Plays the bot's move if one is due, and passes on all that the peer has to say.
    pub fn settle(
        &mut self,
        now: Time,
        config: &ServerConfig,
        seed: u64,
        out: &mut VecDeque<ServerOutput>,
    ) {
        if let Some(address) = self.peer.link().peer() {
            self.address = address;
            self.stage = Stage::Playing;
        }
        let state = self.peer.state();
        if state.is_our_turn()
            && state.game.kind().info().bot_is_instant
            && let Some(text) = state.game.suggest(config.level, seed)
        {
            // The caller's clock stopped with its own move, a moment ago.
            self.run_clock(now, false);
            self.peer.command(now, Command::Move(text));
            return self.settle(now, config, seed.wrapping_add(1), out);
        }
        for event in self.peer.take_events() {
            match event {
                GameEvent::Started(start) => {
                    self.side = Some(start.side);
                    self.times_itself = false;
                    self.clock = config.clock.filter(|_| self.dismissal.is_none()).map(Clock::new);
                }
                GameEvent::Clock(_) if !self.times_itself => {
                    // Its own word comes first. Ours is for a caller that never gives it.
                    self.times_itself = true;
                    self.clock =
                        self.clock.and(config.clock).map(|time| Clock::new(time + PATIENCE));
                }
                GameEvent::Ended(end) => out.extend(self.record(end).map(ServerOutput::Finished)),
                GameEvent::Note(text) => log::info!("{}: {text}", self.address),
                _ => {}
            }
        }
        let state = self.peer.state();
        let (bots_turn, playing) = (state.is_our_turn(), state.is_playing());
        if self.stage == Stage::Playing && state.exit.is_some() {
            self.stage = Stage::Lingering;
        }
        self.thinking_since = bots_turn.then(|| self.thinking_since.unwrap_or(now));
        self.run_clock(now, playing && !bots_turn && self.peer.has_opponents_clock_started());
        out.extend(std::iter::from_fn(|| self.peer.poll_transmit(now)).map(ServerOutput::ToPeer));
    }

    fn run_clock(&mut self, now: Time, running: bool) {
        let side = self.side.filter(|_| running).map(Side::other);
        self.clock.iter_mut().for_each(|clock| clock.run_for(now, side));
    }

    /// A caller that has not answered may have ended the game by a move that never arrived.
    fn cannot_hold_a_result(&self, late_in: &Game, end: &End) -> bool {
        let ends_the_game = |text: &String| {
            let mut game = late_in.clone();
            game.play(text).is_ok() && game.outcome().is_some()
        };
        let has_answered = end.moves != late_in.moves() || self.peer.has_heard_goodbye();
        has_answered || !late_in.legal_moves().iter().any(ends_the_game)
    }

    fn record(&mut self, end: End) -> Option<GameRecord> {
        let (side, state) = (self.side.take()?, self.peer.state());
        let mut players = <[Participant; 2]>::default();
        players[side.other() as usize] =
            Participant { address: Some(self.address), name: state.peer_name.clone() };
        let (result, reason) = match (end.verdict.result(side), self.late_in.take()) {
            // A last move that crossed the dismissal stands, as the caller has taken its result.
            (result, _) if result.is_finished() => (result, end.reason),
            (_, Some(game)) if self.cannot_hold_a_result(&game, &end) => {
                (GameResult::on_time(&game, side.other()), reason::OUT_OF_TIME)
            }
            (result, _) => (result, self.dismissal.unwrap_or(end.reason)),
        };
        let (service, kind) = (Service::Peers, state.game.kind());
        let detail = end.detail.filter(|_| reason == reason::PROTOCOL_ERROR);
        Some(GameRecord { service, kind, players, result, reason, detail, moves: end.moves })
    }
}
