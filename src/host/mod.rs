//! The unattended daemon, as a state machine: many games at once, in every protocol.

mod dialect;
mod hall;
mod peers;
mod record;
mod referee;

use std::net::SocketAddr;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;

use crate::game::{Game, Level};
use crate::link::{Secret, Transmit};
use crate::{Time, earliest};
use hall::Hall;
use peers::Peers;
pub use record::{Player, Record};

/// What a listener speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Peers,
    Lab,
    Text,
    Tttp,
    Chess,
}

impl Service {
    pub const ALL: [Self; 5] = [Self::Peers, Self::Lab, Self::Text, Self::Tttp, Self::Chess];

    pub fn name(self) -> &'static str {
        ["peers", "lab", "text", "tttp", "chess"][self as usize]
    }
}

#[derive(Debug, Clone)]
pub struct Config {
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
pub enum Input<'a> {
    Connected(usize, Service, SocketAddr),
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
pub enum Output {
    Send(ClientId, Vec<u8>),
    Close(ClientId),
    ToPeer(Transmit),
    /// A line for the console. Already escaped, like a warning.
    Trace(String),
    Warning(String),
    Finished(Record),
}

#[derive(Debug, Clone, Copy)]
enum Asker {
    Hall(u64),
    Peers(u64),
}

pub struct Server {
    hall: Hall,
    peers: Peers,
    lab_reply_port: u16,
    asker: Option<Asker>,
    peers_asked_last: bool,
}

impl Server {
    pub fn new(config: Config, seed: [u8; 32]) -> Self {
        let mut rng = ChaCha20Rng::from_seed(seed);
        Self {
            lab_reply_port: config.lab_reply_port,
            hall: Hall::new(config.clone(), rng.random()),
            peers: Peers::new(config, rng.random()),
            asker: None,
            peers_asked_last: false,
        }
    }

    /// Drain [`poll_output`](Self::poll_output) after each call.
    pub fn handle(&mut self, now: Time, input: Input) {
        (self.hall.other_games, self.peers.other_games) = (self.peers.games(), self.hall.games());
        match input {
            Input::Connected(id, service, from) => {
                self.hall.admit(now, ClientId::Stream(id), service, from);
            }
            Input::Bytes(id, bytes) => self.hall.receive(now, ClientId::Stream(id), bytes),
            Input::Closed(id, why) => self.hall.disconnect(now, ClientId::Stream(id), why),
            Input::Datagram(Service::Lab, mut from, bytes) => {
                from.set_port(self.lab_reply_port);
                self.hall.receive_lab(now, from, bytes);
            }
            Input::Datagram(_, from, bytes) => self.peers.receive(now, from, bytes),
            Input::Answer(position, text) => match self.asker.take() {
                Some(Asker::Hall(id)) => self.hall.answer(now, id, position, text),
                Some(Asker::Peers(id)) => self.peers.answer(now, id, position, text),
                None => {}
            },
            Input::Tick => {
                self.hall.handle_timeout(now);
                self.peers.handle_timeout(now);
            }
            Input::Shutdown => {
                self.hall.shut_down(now);
                self.peers.shut_down(now);
            }
        }
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.hall.outputs.pop_front().or_else(|| self.peers.outputs.pop_front())
    }

    /// A position that takes real thought. Only one is out at a time, and the two queues take turns.
    pub fn poll_question(&mut self) -> Option<Game> {
        if self.asker.is_some() {
            return None;
        }
        let (asker, position) = (0..2).find_map(|_| {
            self.peers_asked_last = !self.peers_asked_last;
            match self.peers_asked_last {
                true => self.peers.poll_question().map(|(id, game)| (Asker::Peers(id), game)),
                false => self.hall.poll_question().map(|(id, game)| (Asker::Hall(id), game)),
            }
        })?;
        self.asker = Some(asker);
        Some(position)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.hall.poll_timeout(), self.peers.poll_timeout()])
    }

    /// After a shutdown: every peer has had its goodbye.
    pub fn is_empty(&self) -> bool {
        self.peers.is_empty()
    }
}
