//! The loop of `t3 serve`. Each socket with input gets one bounded turn in every round.

mod log;
mod meet;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::Duration;

pub use log::ServerLog;
use meet::MeetListener;
use mio::Token;

use crate::app::failure::Failure;
use crate::app::os::socket::{BATCH, RECEIVE_BUFFER};
use crate::app::os::tcp_server::{Received, Streams, TcpListener};
use crate::app::os::{BotWorker, Console, Reactor, Udp, logger, socket};
use crate::app::protocol::lab;
use crate::app::protocol::server_codec::{ServiceRules, Transport};
use crate::app::server::{ClientId, Server, ServerInput, ServerOutput, Service};
use crate::game::Level;
use crate::{Time, earliest};

/// A listener's token is its place in the list of listeners. Connections count up from here.
const FIRST_STREAM: usize = 64;
const MEET: Token = Token(FIRST_STREAM - 1);
/// A junk command of two bytes draws a long reply, so a client is read in small pieces.
const READ_AT_ONCE: usize = 512;
/// With no descriptor to spare, newcomers wait in the kernel's queue this long at a time.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const WARNING_GAP: Duration = Duration::from_secs(60);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(2);

enum Listener {
    Udp(Service, Udp),
    Tcp(&'static ServiceRules, TcpListener),
}

pub struct ServerLoop {
    reactor: Reactor,
    server: Server,
    bot: BotWorker,
    log: ServerLog,
    listeners: Vec<Listener>,
    meet: Option<MeetListener>,
    streams: Streams,
    next_stream: usize,
    accept_again_at: Option<Time>,
    next_warning_at: Time,
}

impl ServerLoop {
    pub fn new(reactor: Reactor, server: Server, bot: BotWorker, mut log: ServerLog) -> Self {
        socket::raise_descriptor_limit();
        log.trace("Network Server Starting");
        Self {
            reactor,
            server,
            bot,
            log,
            listeners: Vec::new(),
            meet: None,
            streams: Streams::default(),
            next_stream: FIRST_STREAM,
            accept_again_at: None,
            next_warning_at: Time::ZERO,
        }
    }

    pub fn listen(
        &mut self,
        service: Service,
        ip: Option<IpAddr>,
        port: u16,
    ) -> Result<(), Failure> {
        let token = Token(self.listeners.len());
        let listener = match service {
            Service::Refereed(rules) if rules.transport == Transport::Tcp => {
                let mut socket = TcpListener::bind(ip, port)?;
                socket.register(&self.reactor, token)?;
                self.log.listening(service.name(), socket.address);
                Listener::Tcp(rules, socket)
            }
            _ => {
                let mut socket = Udp::bind(ip, port)?;
                socket.register(&self.reactor, token)?;
                socket.deepen_queue();
                self.log.listening(service.name(), socket.address);
                Listener::Udp(service, socket)
            }
        };
        self.listeners.push(listener);
        Ok(())
    }

    pub fn listen_for_meetings(&mut self, ip: Option<IpAddr>, port: u16) -> Result<(), Failure> {
        let meet = self.meet.insert(MeetListener::bind(&self.reactor, MEET, ip, port)?);
        self.log.listening("meet", meet.address());
        Ok(())
    }

    pub fn run(mut self) -> Result<(), Failure> {
        let mut console = Console::start(&self.reactor)?;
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
            readable.retain(|&token| self.take_turn(token, &mut buffer));
            let now = self.reactor.now();
            self.handle(now, ServerInput::Tick);
            self.streams.handle_timeout(now);
            if let Some(warning) = self.meet.as_mut().and_then(|meet| meet.handle_timeout(now)) {
                self.log.output.warn(warning);
            }
            self.think(now);
            logger::take_lines().into_iter().for_each(|line| self.log.output.warn(line));
            console.write(&mut self.log.output);
            let is_empty = self.server.is_empty() && self.streams.is_empty();
            if leave_at.is_some_and(|at| is_empty || now >= at) {
                console.flush(&mut self.reactor, true);
                return Ok(());
            }
            let at_once = (!readable.is_empty()).then_some(now);
            let meet = self.meet.as_ref().and_then(MeetListener::poll_timeout);
            let timers = [self.server.poll_timeout(), self.streams.poll_timeout(), meet];
            let own = [at_once, self.accept_again_at, leave_at];
            readable.extend(self.reactor.wait(earliest(timers.into_iter().chain(own)))?);
        }
    }

    /// Tells whether the socket may have more.
    fn take_turn(&mut self, Token(id): Token, buffer: &mut [u8]) -> bool {
        let now = self.reactor.now();
        if let Some(meet) = self.meet.as_mut().filter(|_| Token(id) == MEET) {
            return meet.take_turn(now, buffer);
        }
        if id < FIRST_STREAM {
            return (0..BATCH).all(|_| self.receive_from_listener(now, id, buffer).is_some());
        }
        match self.streams.receive(id, &mut buffer[..READ_AT_ONCE]) {
            Received::Bytes(bytes) => {
                self.handle(now, ServerInput::Bytes(id, bytes));
                return true;
            }
            Received::Closed => self.handle(now, ServerInput::Closed(id, None)),
            Received::Nothing => {}
        }
        false
    }

    /// `None` once there is nothing more for now.
    fn receive_from_listener(&mut self, now: Time, index: usize, buffer: &mut [u8]) -> Option<()> {
        let input = match self.listeners.get(index)? {
            Listener::Udp(service, socket) => {
                let (from, bytes) = socket.receive(buffer)?;
                ServerInput::Datagram(*service, from, bytes)
            }
            Listener::Tcp(rules, listener) => {
                let id = self.next_stream;
                self.next_stream += 1;
                match self.streams.accept(&self.reactor, listener, id) {
                    Ok(from) => ServerInput::Connected(id, rules, from),
                    Err(error) => return self.on_accept_error(now, &error),
                }
            }
        };
        self.handle(now, input);
        Some(())
    }

    fn on_accept_error(&mut self, now: Time, error: &std::io::Error) -> Option<()> {
        match error.kind() {
            ErrorKind::WouldBlock => return None,
            ErrorKind::Interrupted | ErrorKind::ConnectionAborted => return Some(()),
            _ => self.accept_again_at = Some(now + ACCEPT_PAUSE),
        }
        if now >= self.next_warning_at {
            self.next_warning_at = now + WARNING_GAP;
            let next_step = "Newcomers wait; raise ulimit -n or lower --max-games";
            self.log.output.warn(format!("Cannot accept a client: {error}. {next_step}."));
        }
        None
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
            socket.warning.take().inspect(|warning| self.log.output.warn(warning));
        }
    }
}
