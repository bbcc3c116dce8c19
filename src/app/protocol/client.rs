//! A player's end of a TCP referee, in any of the protocols in [`CLIENTS`](super::CLIENTS).

use std::collections::VecDeque;
use std::time::Duration;

use crate::app::session::{Command, Exit, GameEvent, PlayerState, Protocol, Special, reason};
use crate::game::Kind;
use crate::link::Stats;
use crate::{Time, earliest};

/// How long to wait for the referee's last words and its close.
const FAREWELL_PATIENCE: Duration = Duration::from_secs(1);

/// What `t3 join` needs to know about a protocol.
#[derive(Debug)]
pub struct ClientRules {
    pub name: &'static str,
    pub kind: Kind,
    pub default_port: Option<u16>,
    pub specials: &'static [Special],
    /// The referee judges the input and describes the game in words, which are shown as they come.
    pub passes_text_on: bool,
    pub plays_series: bool,
    /// Takes the player's name.
    pub(super) new_codec: fn(Option<String>, &mut ClientState) -> Box<dyn ClientCodec>,
}

#[derive(Debug, Clone)]
pub struct ClientConfig {
    pub rules: &'static ClientRules,
    pub server: String,
    pub name: Option<String>,
    pub games: u32,
    pub timeout: Option<Duration>,
}

/// What every codec works on.
pub(super) struct ClientState {
    pub state: PlayerState,
    pub outgoing: VecDeque<Vec<u8>>,
    /// The player is leaving in mid-game. The referee may have ended that game already, so it is
    /// told first, and what it still sends is read.
    pub departure: Option<DepartureKind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DepartureKind {
    Quit,
    /// In a protocol that has no other way to resign.
    Resignation,
}

impl ClientState {
    pub fn depart(&mut self, kind: DepartureKind) {
        if self.state.is_playing() { self.departure = Some(kind) } else { self.state.quit() }
    }

    /// Nothing more will come from the referee, so the departure stands.
    fn complete_departure(&mut self) {
        match self.departure {
            Some(DepartureKind::Quit) => self.state.quit(),
            Some(DepartureKind::Resignation) => self.state.resign_and_leave(),
            None => {}
        }
    }
}

pub(super) fn blame_server(state: &mut PlayerState, what: &str) {
    state.peer_broke_protocol(format!("the server broke the protocol: {what}"));
}

/// Translates one referee's bytes to moves, and the player's commands to bytes.
pub(super) trait ClientCodec {
    /// `is_last` says that the referee closed the connection after these bytes.
    fn on_bytes(&mut self, now: Time, bytes: &[u8], is_last: bool, client: &mut ClientState);
    fn on_command(&mut self, now: Time, command: Command, client: &mut ClientState);

    fn on_timeout(&mut self, _now: Time, _client: &mut ClientState) {}

    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    /// The referee has yet to answer our move.
    fn awaits_answer(&self) -> bool {
        false
    }

    /// What to say on leaving.
    fn farewell(&self) -> Option<Vec<u8>> {
        None
    }
}

pub struct RefereeClient {
    codec: Box<dyn ClientCodec>,
    client: ClientState,
    timeout: Option<Duration>,
    last_traffic: Time,
    leave_at: Option<Time>,
    closed: bool,
    stats: Stats,
}

impl RefereeClient {
    pub fn new(now: Time, config: ClientConfig) -> Self {
        let state = PlayerState::new(config.rules.kind, config.games, config.server);
        let mut client = ClientState { state, outgoing: VecDeque::new(), departure: None };
        let codec = (config.rules.new_codec)(config.name, &mut client);
        let (timeout, stats) = (config.timeout, Stats::default());
        Self { codec, client, timeout, last_traffic: now, leave_at: None, closed: false, stats }
    }

    pub fn handle_bytes(&mut self, now: Time, bytes: &[u8], is_last: bool) {
        self.last_traffic = now;
        self.stats.received += u64::from(!bytes.is_empty());
        let unsent = self.client.outgoing.len();
        self.codec.on_bytes(now, bytes, is_last, &mut self.client);
        if self.has_said_all() {
            self.client.outgoing.truncate(unsent);
        }
        if is_last {
            self.closed = true;
            self.client.complete_departure();
            self.client.state.peer_left("the server closed the connection".into());
        }
        self.settle(now);
    }

    /// Each item is for a write of its own.
    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        let bytes = self.client.outgoing.pop_front()?;
        self.stats.sent += 1;
        self.stats.bytes_sent += bytes.len() as u64;
        Some(bytes)
    }

    /// Nothing follows what [`poll_transmit`](Self::poll_transmit) holds now.
    pub fn has_said_all(&self) -> bool {
        self.leave_at.is_some()
    }

    fn is_leaving(&self) -> bool {
        self.client.state.exit.is_some() || self.client.departure.is_some()
    }

    fn settle(&mut self, now: Time) {
        if self.is_leaving() && self.leave_at.is_none() {
            self.leave_at = Some(now + FAREWELL_PATIENCE);
            self.client.outgoing.extend(self.codec.farewell());
        }
    }

    fn give_up_at(&self) -> Option<Time> {
        let is_waiting = !self.client.state.is_our_turn() || self.codec.awaits_answer();
        let timeout = self.timeout.filter(|_| is_waiting && !self.is_leaving())?;
        Some(self.last_traffic + timeout)
    }
}

impl Protocol for RefereeClient {
    fn command(&mut self, now: Time, command: Command) {
        match command {
            _ if self.is_leaving() => {}
            Command::Quit => self.client.depart(DepartureKind::Quit),
            other => self.codec.on_command(now, other, &mut self.client),
        }
        self.last_traffic = now;
        self.settle(now);
    }

    fn handle_timeout(&mut self, now: Time) {
        self.codec.on_timeout(now, &mut self.client);
        if self.give_up_at().is_some_and(|at| now >= at) {
            let detail = "the server sent nothing in the time that --timeout allows";
            self.client.state.abandon(Exit::PeerGone, reason::TIMEOUT, Some(detail.into()));
        }
        if !self.closed && self.leave_at.is_some_and(|at| now >= at) {
            self.closed = true;
            self.client.complete_departure();
        }
        self.settle(now);
    }

    fn poll_timeout(&self) -> Option<Time> {
        let deadlines = [self.codec.poll_timeout(), self.give_up_at(), self.leave_at];
        earliest(deadlines).filter(|_| !self.closed)
    }

    fn poll_event(&mut self) -> Option<GameEvent> {
        self.client.state.events.pop_front()
    }

    fn stats(&self) -> Stats {
        Stats { confirmed: self.client.state.exit == Some(Exit::Result), ..self.stats }
    }

    fn stop_waiting(&mut self) {
        self.client.complete_departure();
    }

    fn exit(&self) -> Option<Exit> {
        self.client.state.exit.filter(|_| self.closed)
    }
}
