//! A player's end of a TCP referee, in any of its dialects.

mod chess;
mod framing;
mod text;
mod tttp;

use std::collections::VecDeque;
use std::time::Duration;

use crate::game::Kind;
use crate::link::Stats;
use crate::play::{Command, Event, Exit, Protocol, Table, reason};
use crate::{Time, earliest};

/// How long to wait for the referee's last words and its close.
const FAREWELL_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum DialectName {
    Text,
    Tttp,
    Chess,
}

impl DialectName {
    pub fn kind(self) -> Kind {
        if self == Self::Chess { Kind::Chess } else { Kind::TicTacToe }
    }
}

#[derive(Debug, Clone)]
pub struct Config {
    pub dialect: DialectName,
    pub server: String,
    pub name: Option<String>,
    pub games: u32,
    pub timeout: Option<Duration>,
}

/// What every dialect works on.
struct Session {
    table: Table,
    outgoing: VecDeque<Vec<u8>>,
}

fn blame_server(table: &mut Table, what: &str) {
    table.peer_broke_protocol(format!("the server broke the protocol: {what}"));
}

trait Dialect {
    /// `is_last` says that the referee closed the connection after these bytes.
    fn on_bytes(&mut self, now: Time, bytes: &[u8], is_last: bool, session: &mut Session);
    fn on_command(&mut self, command: Command, session: &mut Session);

    fn on_timeout(&mut self, _now: Time, _session: &mut Session) {}

    fn poll_timeout(&self) -> Option<Time> {
        None
    }

    /// What to say on leaving.
    fn farewell(&self) -> Option<Vec<u8>> {
        None
    }
}

pub struct Join {
    dialect: Box<dyn Dialect>,
    session: Session,
    timeout: Option<Duration>,
    last_traffic: Time,
    leave_at: Option<Time>,
    closed: bool,
    stats: Stats,
}

impl Join {
    pub fn new(now: Time, config: Config) -> Self {
        let table = Table::new(config.dialect.kind(), config.games, config.server);
        let mut session = Session { table, outgoing: VecDeque::new() };
        let dialect: Box<dyn Dialect> = match config.dialect {
            DialectName::Text => Box::new(text::Text::new(&mut session)),
            DialectName::Tttp => Box::new(tttp::Tttp::new(&mut session)),
            DialectName::Chess => Box::new(chess::Chess::new(config.name, &mut session)),
        };
        let (timeout, stats) = (config.timeout, Stats::default());
        Self { dialect, session, timeout, last_traffic: now, leave_at: None, closed: false, stats }
    }

    pub fn handle_bytes(&mut self, now: Time, bytes: &[u8], is_last: bool) {
        self.last_traffic = now;
        self.stats.received += u64::from(!bytes.is_empty());
        self.dialect.on_bytes(now, bytes, is_last, &mut self.session);
        if is_last {
            self.closed = true;
            self.session.table.peer_left("the server closed the connection".into());
        }
        self.settle(now);
    }

    /// Each item is for a write of its own.
    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        let bytes = self.session.outgoing.pop_front()?;
        self.stats.sent += 1;
        self.stats.bytes_sent += bytes.len() as u64;
        Some(bytes)
    }

    /// Nothing follows what [`poll_transmit`](Self::poll_transmit) holds now.
    pub fn has_said_all(&self) -> bool {
        self.leave_at.is_some()
    }

    fn settle(&mut self, now: Time) {
        if self.session.table.exit.is_some() && self.leave_at.is_none() {
            self.leave_at = Some(now + FAREWELL_PATIENCE);
            self.session.outgoing.extend(self.dialect.farewell());
        }
    }

    fn give_up_at(&self) -> Option<Time> {
        let table = &self.session.table;
        let timeout = self.timeout.filter(|_| !table.is_our_turn() && table.exit.is_none())?;
        Some(self.last_traffic + timeout)
    }
}

impl Protocol for Join {
    fn command(&mut self, now: Time, command: Command) {
        match command {
            _ if self.session.table.exit.is_some() => {}
            Command::Quit => self.session.table.quit(),
            other => self.dialect.on_command(other, &mut self.session),
        }
        self.last_traffic = now;
        self.settle(now);
    }

    fn handle_timeout(&mut self, now: Time) {
        self.dialect.on_timeout(now, &mut self.session);
        if self.give_up_at().is_some_and(|at| now >= at) {
            let detail = "the server sent nothing in the time that --timeout allows";
            self.session.table.abandon(Exit::PeerGone, reason::TIMEOUT, Some(detail.into()));
        }
        self.closed |= self.leave_at.is_some_and(|at| now >= at);
        self.settle(now);
    }

    fn poll_timeout(&self) -> Option<Time> {
        let deadlines = [self.dialect.poll_timeout(), self.give_up_at(), self.leave_at];
        earliest(deadlines).filter(|_| !self.closed)
    }

    fn poll_event(&mut self) -> Option<Event> {
        self.session.table.events.pop_front()
    }

    fn stats(&self) -> Stats {
        Stats { confirmed: self.session.table.exit == Some(Exit::Result), ..self.stats }
    }

    fn exit(&self) -> Option<Exit> {
        self.session.table.exit.filter(|_| self.closed)
    }
}
