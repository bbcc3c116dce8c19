//! One `t3` that called the server: an ordinary listening peer, played by the bot.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use crate::game::{Game, Side};
use crate::host::{Config, Output, Player, Record, Service};
use crate::peer::{Peer, Settings};
use crate::play::{Command, End, Event, Protocol, reason};
use crate::{Time, earliest, link};

pub(super) struct Caller {
    pub peer: Peer,
    pub address: SocketAddr,
    /// Tells one run of its program from the next.
    pub nonce: u64,
    /// Set once it has proved its address.
    pub connection: Option<u32>,
    pub is_playing: bool,
    /// Since when the bot has owed a move that takes real thought.
    pub thinking_since: Option<Time>,
    /// The bot's side, while a game is under way.
    side: Option<Side>,
    time_left: Option<Duration>,
    /// Since when the caller's clock has been running.
    moving_since: Option<Time>,
    /// Why the server ended the game, and whether the caller loses by it.
    dismissal: Option<(&'static str, bool)>,
}

impl Caller {
    pub fn new(
        now: Time,
        address: SocketAddr,
        nonce: u64,
        config: &Config,
        seed: [u8; 32],
    ) -> Self {
        let mut link = link::Config::listening();
        (link.timeout, link.secret) = (config.timeout, config.secret.clone());
        let settings = Settings { game: None, games: 0, name: Some("t3 serve".into()) };
        Self {
            peer: Peer::new(now, link, settings, seed),
            address,
            nonce,
            connection: None,
            is_playing: false,
            thinking_since: None,
            side: None,
            time_left: None,
            moving_since: None,
            dismissal: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.peer.exit().is_some()
    }

    fn flag_falls_at(&self) -> Option<Time> {
        Some(self.moving_since? + self.time_left?)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.peer.poll_timeout(), self.flag_falls_at()])
    }

    pub fn handle_timeout(&mut self, now: Time) {
        if self.flag_falls_at().is_some_and(|at| now >= at) {
            self.dismissal = Some((reason::OUT_OF_TIME, true));
            self.peer.leave(now, "you ran out of time");
        }
        self.peer.handle_timeout(now);
    }

    pub fn dismiss(&mut self, now: Time) {
        self.dismissal = Some((reason::SHUTDOWN, false));
        self.peer.leave(now, "the server is shutting down");
    }

    pub fn answer(&mut self, now: Time, position: &Game, text: &str) {
        if self.peer.table().game.moves() == position.moves() {
            self.peer.command(now, Command::Move(text.into()));
        }
    }

    /// Plays the bot's move if one is due, and passes on all that the peer has to say.
    pub fn settle(&mut self, now: Time, config: &Config, seed: u64, out: &mut VecDeque<Output>) {
        let link = self.peer.link();
        self.address = link.peer().unwrap_or(self.address);
        self.nonce = link.peer_nonce().unwrap_or(self.nonce);
        self.connection = link.connection_id();
        let table = self.peer.table();
        if table.is_our_turn()
            && table.game.kind().info().thinks_at_once
            && let Some(text) = table.game.suggest(config.level, seed)
        {
            // The caller's clock stopped with its own move, a moment ago.
            self.run_clock(now, false);
            self.peer.command(now, Command::Move(text));
            return self.settle(now, config, seed.wrapping_add(1), out);
        }
        while let Some(event) = self.peer.poll_event() {
            match event {
                Event::Started(start) => {
                    (self.side, self.time_left) = (Some(start.side), config.clock);
                    self.moving_since = None;
                }
                Event::Ended(end) => out.extend(self.record(end).map(Output::Finished)),
                Event::Note(text) => log::info!("{}: {text}", self.address),
                _ => {}
            }
        }
        let table = self.peer.table();
        let (bots_turn, playing) = (table.is_our_turn(), table.is_playing());
        self.is_playing = self.connection.is_some() && table.exit.is_none();
        self.thinking_since = bots_turn.then(|| self.thinking_since.unwrap_or(now));
        self.run_clock(now, playing && !bots_turn);
        out.extend(std::iter::from_fn(|| self.peer.poll_transmit(now)).map(Output::ToPeer));
    }

    fn run_clock(&mut self, now: Time, running: bool) {
        let used = self.moving_since.map_or(Duration::ZERO, |since| now.saturating_sub(since));
        self.time_left = self.time_left.map(|left| left.saturating_sub(used));
        self.moving_since = running.then_some(now);
    }

    fn record(&mut self, end: End) -> Option<Record> {
        let (side, table) = (self.side.take()?, self.peer.table());
        let mut players = <[Player; 2]>::default();
        players[side.other() as usize] =
            Player { address: Some(self.address), name: table.peer_name.clone() };
        let (reason, forfeits) = self.dismissal.unwrap_or((end.reason, false));
        let winner = if forfeits { Some(Some(side)) } else { end.verdict.winner(side) };
        let (service, kind) = (Service::Peers, table.game.kind());
        let detail = end.detail.filter(|_| reason == reason::PROTOCOL_ERROR);
        Some(Record { service, kind, players, winner, reason, detail, moves: end.moves })
    }
}
