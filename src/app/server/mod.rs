//! The unattended daemon, as a state machine: many games at once, in every protocol.

mod callers;
mod lobby;
mod record;
mod referee;

use std::net::SocketAddr;
use std::time::Duration;

use callers::Callers;
use lobby::Lobby;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;
pub use record::{GameRecord, Participant};

use crate::app::protocol::server_codec::{ServiceRules, Transport};
use crate::game::{Game, Level};
use crate::link::{Secret, Transmit};
use crate::{Time, earliest};

/// What a listener speaks.
#[derive(Debug, Clone, Copy)]
pub enum Service {
    /// The bot plays every `t3` that calls.
    Peers,
    Refereed(&'static ServiceRules),
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Peers => "peers",
            Self::Refereed(rules) => rules.name,
        }
    }

    pub fn transport(self) -> Transport {
        match self {
            Self::Peers => Transport::Udp,
            Self::Refereed(rules) => rules.transport,
        }
    }
}

#[derive(Debug, Clone)]
pub struct ServerConfig {
    pub level: Level,
    pub max_games: usize,
    pub bot_after: Option<Duration>,
    pub clock: Option<Duration>,
    /// How long a client may stay silent when it is its turn to speak.
    pub timeout: Option<Duration>,
    pub secret: Option<Secret>,
    pub strict: bool,
    pub lab_reply_port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClientId {
    /// A TCP connection, by a number that the event loop never reuses.
    Stream(usize),
    /// A lab program, by the address at which it is answered.
    Lab(SocketAddr),
}

#[derive(Debug)]
pub enum ServerInput<'a> {
    Connected(usize, &'static ServiceRules, SocketAddr),
    Bytes(usize, &'a [u8]),
    /// The client closed, or for the reason given was cut off.
    Closed(usize, Option<&'static str>),
    Datagram(Service, SocketAddr, &'a [u8]),
    /// The bot's move for the last [`Server::poll_question`].
    Answer(&'a Game, &'a str),
    Tick,
    Shutdown,
}

#[derive(Debug)]
pub enum ServerOutput {
    Send(ClientId, Vec<u8>),
    Close(ClientId),
    ToPeer(Transmit),
    /// A line for the console. Already escaped, like a warning.
    Trace(String),
    Warning(String),
    Finished(GameRecord),
}

#[derive(Debug, Clone, Copy)]
enum Asker {
    Lobby(u64),
    Callers(u64),
}

pub struct Server {
    lobby: Lobby,
    callers: Callers,
    lab_reply_port: u16,
    asker: Option<Asker>,
    callers_asked_last: bool,
}

impl Server {
    pub fn new(config: ServerConfig, seed: [u8; 32]) -> Self {
        let mut rng = ChaCha20Rng::from_seed(seed);
        Self {
            lab_reply_port: config.lab_reply_port,
            lobby: Lobby::new(config.clone(), rng.random()),
            callers: Callers::new(config, rng.random()),
            asker: None,
            callers_asked_last: false,
        }
    }

    /// Drain [`poll_output`](Self::poll_output) after each call.
    pub fn handle(&mut self, now: Time, input: ServerInput) {
        (self.lobby.other_games, self.callers.other_games) =
            (self.callers.games(), self.lobby.games());
        match input {
            ServerInput::Connected(id, service, from) => {
                self.lobby.admit(now, ClientId::Stream(id), service, from);
            }
            ServerInput::Bytes(id, bytes) => self.lobby.receive(now, ClientId::Stream(id), bytes),
            ServerInput::Closed(id, why) => self.lobby.disconnect(now, ClientId::Stream(id), why),
            ServerInput::Datagram(Service::Refereed(rules), mut from, bytes) => {
                from.set_port(self.lab_reply_port);
                self.lobby.receive_datagram(now, rules, from, bytes);
            }
            ServerInput::Datagram(Service::Peers, from, bytes) => {
                self.callers.receive(now, from, bytes)
            }
            ServerInput::Answer(position, text) => match self.asker.take() {
                Some(Asker::Lobby(id)) => self.lobby.answer(now, id, position, text),
                Some(Asker::Callers(id)) => self.callers.answer(now, id, position, text),
                None => {}
            },
            ServerInput::Tick => {
                self.lobby.handle_timeout(now);
                self.callers.handle_timeout(now);
            }
            ServerInput::Shutdown => {
                self.lobby.shut_down(now);
                self.callers.shut_down(now);
            }
        }
    }

    pub fn poll_output(&mut self) -> Option<ServerOutput> {
        self.lobby.outputs.pop_front().or_else(|| self.callers.outputs.pop_front())
    }

    /// A position that takes real thought. Only one is out at a time, and the two queues take turns.
    pub fn poll_question(&mut self) -> Option<Game> {
        if self.asker.is_some() {
            return None;
        }
        let (asker, position) = (0..2).find_map(|_| {
            self.callers_asked_last = !self.callers_asked_last;
            match self.callers_asked_last {
                true => self.callers.poll_question().map(|(id, game)| (Asker::Callers(id), game)),
                false => self.lobby.poll_question().map(|(id, game)| (Asker::Lobby(id), game)),
            }
        })?;
        self.asker = Some(asker);
        Some(position)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.lobby.poll_timeout(), self.callers.poll_timeout()])
    }

    /// After a shutdown: every peer has had its goodbye.
    pub fn is_empty(&self) -> bool {
        self.callers.is_empty()
    }
}
