//! The unattended daemon, as a state machine: many games at once, in every protocol.

mod callers;
mod fairness;
mod lobby;
mod record;
mod referee;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use callers::Callers;
use fairness::{GameId, Resources, SharedResources};
use lobby::Lobby;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;
pub use record::{GameRecord, Participant};

use crate::app::protocol::server_codec::{ServiceRules, Transport};
use crate::game::{Game, Level};
use crate::link::{Secret, Transmit};
use crate::util::host::Host;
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

impl ClientId {
    fn is_stream(self) -> bool {
        matches!(self, Self::Stream(_))
    }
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
    /// Tells every client that the server is stopping.
    Shutdown,
    /// After a shutdown: ends the games of the callers that have not answered it.
    StopWaiting,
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

pub struct Server {
    lobby: Lobby,
    callers: Callers,
    shared: SharedResources,
    lab_reply_port: u16,
    /// The game that the bot is thinking about.
    asker: Option<GameId>,
    reports: VecDeque<ServerOutput>,
}

impl Server {
    pub fn new(config: ServerConfig, seed: [u8; 32]) -> Self {
        let (mut rng, shared) = (ChaCha20Rng::from_seed(seed), Resources::shared(config.max_games));
        Self {
            lab_reply_port: config.lab_reply_port,
            lobby: Lobby::new(config.clone(), shared.clone(), rng.random()),
            callers: Callers::new(config, shared.clone(), rng.random()),
            shared,
            asker: None,
            reports: VecDeque::new(),
        }
    }

    /// For a system that allows fewer open connections than `--max-games` needs.
    pub fn limit_connections(&mut self, most: usize) {
        self.lobby.max_connections = self.lobby.max_connections.min(most);
    }

    /// Drain [`poll_output`](Self::poll_output) after each call.
    pub fn handle(&mut self, now: Time, input: ServerInput) {
        self.shared.borrow_mut().log.now = now;
        let report_by = if matches!(input, ServerInput::Shutdown | ServerInput::StopWaiting) {
            Time::MAX
        } else {
            now
        };
        self.dispatch(now, input);
        while let Some(game) = self.take_surplus_game() {
            match game {
                GameId::Room(id) => self.lobby.evict(now, id),
                GameId::Caller(id) => self.callers.evict(now, id),
            }
        }
        self.reports.extend(self.shared.borrow_mut().log.report(report_by));
    }

    fn take_surplus_game(&mut self) -> Option<GameId> {
        let seats = &mut self.shared.borrow_mut().seats;
        let game = seats.surplus()?;
        seats.vacate(game);
        Some(game)
    }

    fn dispatch(&mut self, now: Time, input: ServerInput) {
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
                Some(GameId::Room(id)) => self.lobby.answer(now, id, position, text),
                Some(GameId::Caller(id)) => self.callers.answer(now, id, position, text),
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
            ServerInput::StopWaiting => self.callers.stop_waiting(now),
        }
    }

    pub fn poll_output(&mut self) -> Option<ServerOutput> {
        let queues = [&mut self.lobby.outputs, &mut self.callers.outputs, &mut self.reports];
        let output = queues.into_iter().find_map(VecDeque::pop_front)?;
        if let ServerOutput::Finished(record) = &output {
            let addresses = record.players.iter().filter_map(|player| player.address);
            addresses.for_each(|address| self.shared.borrow_mut().log.count_result(address.ip()));
        }
        Some(output)
    }

    /// A position that takes real thought. Only one is out at a time.
    pub fn poll_question(&mut self) -> Option<Game> {
        while self.asker.is_none() {
            let game = self.shared.borrow_mut().bot_queue.pop()?;
            let position = match game {
                GameId::Room(id) => self.lobby.position(id),
                GameId::Caller(id) => self.callers.position(id),
            };
            if position.is_some() {
                self.asker = Some(game);
                return position;
            }
        }
        None
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let report_at = self.shared.borrow().log.poll_timeout();
        earliest([self.lobby.poll_timeout(), self.callers.poll_timeout(), report_at])
    }

    /// Does this address end games far faster than people or bots play them?
    pub fn is_flooded_by(&self, address: Host) -> bool {
        self.shared.borrow().log.is_flooded_by(address)
    }

    /// After a shutdown: every peer has had its goodbye.
    pub fn is_empty(&self) -> bool {
        self.callers.is_empty()
    }
}
