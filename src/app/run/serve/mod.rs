//! The loop of `t3 serve`. Each listener and each address gets a bounded turn in every round.

mod listeners;
mod log;
mod meet;
mod turns;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use listeners::Listener;
pub use log::ServerLog;
use meet::MeetListener;
use mio::Token;
use turns::{ReadTurn, ReadTurns};

use crate::app::failure::Failure;
use crate::app::os::socket::RECEIVE_BUFFER;
use crate::app::os::tcp_server::{Received, Streams};
use crate::app::os::{BotWorker, Reactor, socket};
use crate::app::protocol::lab;
use crate::app::server::{ClientId, Server, ServerInput, ServerOutput, Service};
use crate::game::Level;
use crate::util::limits::Bucket;
use crate::{Time, earliest};

/// A listener's token is its place in the list of listeners. Connections count up from here.
const FIRST_STREAM: usize = 64;
/// A junk command of two bytes draws a long reply, so a client is read in small pieces.
const READ_AT_ONCE: usize = 32;
/// For the listeners, the standard streams, the PGN file and an engine.
const OWN_DESCRIPTORS: usize = 32;
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(2);

pub struct ServerLoop {
    reactor: Reactor,
    server: Server,
    bot: BotWorker,
    log: ServerLog,
    listeners: Vec<Listener>,
    meet: Option<MeetListener>,
    /// Nothing is announced until every listener has its port.
    announcements: Vec<(&'static str, SocketAddr)>,
    streams: Streams,
    turns: ReadTurns,
    /// While this holds, an address that floods the log with results is not read.
    log_is_behind: bool,
    next_stream: usize,
    accept_again_at: Option<Time>,
    warnings: Bucket,
}

impl ServerLoop {
    pub fn new(reactor: Reactor, mut server: Server, bot: BotWorker, log: ServerLog) -> Self {
        socket::raise_descriptor_limit();
        if let Some(limit) = socket::descriptor_limit() {
            server.limit_connections(limit.saturating_sub(OWN_DESCRIPTORS).max(limit / 4));
        }
        Self {
            reactor,
            server,
            bot,
            log,
            listeners: Vec::new(),
            meet: None,
            announcements: Vec::new(),
            streams: Streams::default(),
            turns: ReadTurns::default(),
            log_is_behind: false,
            next_stream: FIRST_STREAM,
            accept_again_at: None,
            warnings: Bucket::default(),
        }
    }

    pub fn run(mut self) -> Result<(), Failure> {
        self.log.trace("Network Server Starting");
        for (protocol, address) in std::mem::take(&mut self.announcements) {
            self.log.listening(protocol, address);
        }
        self.log.trace("Waiting on Clients");
        let (mut readable, mut buffer) = (BTreeSet::new(), vec![0; RECEIVE_BUFFER]);
        let mut leave_at = None;
        loop {
            let now = self.reactor.now();
            if self.reactor.poll_signal().is_some() {
                leave_at = Some(leave_at.map_or(now + SHUTDOWN_PATIENCE, |_| now));
                self.handle(now, ServerInput::Shutdown);
            }
            if self.accept_again_at.take_if(|&mut at| now >= at).is_some() {
                readable.extend((0..self.listeners.len()).map(Token));
            }
            readable.retain(|&Token(index)| self.read_listener(index, &mut buffer));
            let has_read = self.read_streams(&mut buffer[..READ_AT_ONCE]);
            let now = self.reactor.now();
            self.handle(now, ServerInput::Tick);
            self.streams.handle_timeout(now);
            if let Some(warning) = self.meet.as_mut().and_then(|meet| meet.handle_timeout(now)) {
                self.log.output.warn(warning);
            }
            self.think(now);
            self.log.output.check();
            self.log_is_behind = self.log.output.is_backed_up();
            let is_empty = self.server.is_empty() && self.streams.is_empty();
            if leave_at.is_some_and(|at| is_empty || now >= at) {
                self.handle(now, ServerInput::StopWaiting);
                return self.log.finish(&mut self.reactor);
            }
            let at_once = (!readable.is_empty()).then_some(now);
            let read_at = self.turns.poll_timeout(now, has_read);
            let meet = self.meet.as_ref().and_then(MeetListener::poll_timeout);
            let timers = [self.server.poll_timeout(), self.streams.poll_timeout(), meet];
            let own = [at_once, read_at, self.accept_again_at, leave_at];
            for token in self.reactor.wait(earliest(timers.into_iter().chain(own)))? {
                match token {
                    Token(id @ FIRST_STREAM..) => self.queue_for_reading(id, 0),
                    listener => _ = readable.insert(listener),
                }
            }
        }
    }

    fn queue_for_reading(&mut self, id: usize, full_reads: u32) {
        if let Some(address) = self.streams.address(id) {
            self.turns.add(address, ReadTurn { id, full_reads });
        }
    }

    /// Tells whether any connection had its turn.
    fn read_streams(&mut self, buffer: &mut [u8]) -> bool {
        let must_wait = |address| self.log_is_behind && self.server.is_flooded_by(address);
        let now = self.reactor.now();
        let round = self.turns.next_round(now, must_wait);
        for &ReadTurn { id, full_reads } in &round {
            match self.streams.receive(id, buffer) {
                Received::Bytes(bytes) => {
                    let is_full = bytes.len() == READ_AT_ONCE;
                    if !is_full {
                        self.turns.note_play(now);
                    }
                    self.queue_for_reading(
                        id,
                        if is_full { full_reads.saturating_add(1) } else { 0 },
                    );
                    self.handle(now, ServerInput::Bytes(id, bytes));
                }
                Received::Closed => self.handle(now, ServerInput::Closed(id, None)),
                Received::Nothing => {}
            }
        }
        !round.is_empty()
    }

    fn think(&mut self, now: Time) {
        if let Some((position, choice)) = self.bot.poll_answer() {
            let text = choice.unwrap_or_else(|failure| {
                self.log.output.warn(format!("t3: {failure}. The built-in player takes over."));
                position.suggest(Level::Easy, rand::random()).unwrap_or_default()
            });
            self.handle(now, ServerInput::Answer(&position, &text));
        }
        if let Some(position) = self.server.poll_question() {
            self.bot.ask(position);
        }
    }

    /// Gives the server an input, and carries out all that follows from it.
    fn handle(&mut self, now: Time, input: ServerInput) {
        let mut next = Some(input);
        while let Some(input) = next {
            self.server.handle(now, input);
            while let Some(output) = self.server.poll_output() {
                self.carry_out(now, output);
            }
            next = self.streams.flush().map(|(id, why)| ServerInput::Closed(id, why));
        }
    }

    fn carry_out(&mut self, now: Time, output: ServerOutput) {
        let (service, to, bytes) = match output {
            ServerOutput::ToPeer(transmit) => (Service::Peers, transmit.to, transmit.bytes),
            ServerOutput::Send(ClientId::Lab(to), bytes) => {
                (Service::Refereed(&lab::SERVICE), to, bytes)
            }
            ServerOutput::Send(ClientId::Stream(id), bytes) => {
                return self.streams.send(id, &bytes);
            }
            ServerOutput::Close(ClientId::Stream(id)) => return self.streams.close(now, id),
            ServerOutput::Close(ClientId::Lab(_)) => return,
            ServerOutput::Trace(line) => return self.log.trace(line),
            ServerOutput::Warning(line) => return self.log.output.warn(line),
            ServerOutput::Finished(record) => return self.log.finished(&record),
        };
        let socket = self.listeners.iter_mut().find_map(|listener| match listener {
            Listener::Udp(own, socket) if own.name() == service.name() => Some(socket),
            _ => None,
        });
        if let Some(socket) = socket {
            socket.send(to, &bytes);
            if let Some(warning) = socket.warning.take() {
                self.log.output.warn(warning);
            }
        }
    }
}
