//! The loop of `t3 serve`. Each socket with input gets one bounded turn in every round.

mod journal;
mod streams;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::Duration;

use mio::net::TcpListener;
use mio::{Interest, Token};

use super::socket::{self, BATCH, RECEIVE_BUFFER};
use super::{Console, Failure, Reactor, Thinker, Udp, logger};
use crate::game::Level;
use crate::host::{ClientId, Input, Output, Server, Service};
use crate::link::canonical;
use crate::{Time, earliest};
pub use journal::Journal;
use streams::{MAX_BACKLOG, Received, Streams};

/// A listener's token is its service's number, and connections count up from here.
const FIRST_STREAM: usize = Service::ALL.len();
/// A junk command of two bytes draws a long reply, so a client is read in small pieces.
const READ_AT_ONCE: usize = 512;
/// With no descriptor to spare, newcomers wait in the kernel's queue this long at a time.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const WARNING_GAP: Duration = Duration::from_secs(60);
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(2);

enum Listener {
    Udp(Udp),
    Tcp(TcpListener),
}

pub struct Daemon {
    reactor: Reactor,
    server: Server,
    thinker: Thinker,
    journal: Journal,
    listeners: [Option<Listener>; FIRST_STREAM],
    streams: Streams,
    next_stream: usize,
    accept_again_at: Option<Time>,
    next_warning_at: Time,
}

impl Daemon {
    pub fn new(reactor: Reactor, server: Server, thinker: Thinker, mut journal: Journal) -> Self {
        super::raise_descriptor_limit();
        journal.trace("Network Server Starting");
        Self {
            reactor,
            server,
            thinker,
            journal,
            listeners: Default::default(),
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
        let token = Token(service as usize);
        let listener = if matches!(service, Service::Peers | Service::Lab) {
            let mut socket = Udp::bind(ip, port)?;
            socket.register(&self.reactor, token)?;
            socket.deepen_queue();
            self.journal.listening(service, socket.address);
            Listener::Udp(socket)
        } else {
            let opened = socket::listen(ip, port, MAX_BACKLOG);
            let mut socket = opened.map_err(|error| socket::bind_failure("TCP", port, &error))?;
            self.reactor.registry().register(&mut socket, token, Interest::READABLE)?;
            self.journal.listening(service, socket.local_addr()?);
            Listener::Tcp(socket)
        };
        self.listeners[token.0] = Some(listener);
        Ok(())
    }

    pub fn run(mut self) -> Result<(), Failure> {
        let mut console = Console::start(&self.reactor)?;
        self.journal.trace("Waiting on Clients");
        let (mut readable, mut buffer) = (BTreeSet::new(), vec![0; RECEIVE_BUFFER]);
        let mut leave_at = None;
        loop {
            let now = self.reactor.now();
            if self.reactor.poll_signal().is_some() {
                leave_at = Some(leave_at.map_or(now + SHUTDOWN_PATIENCE, |_| now));
                self.handle(now, Input::Shutdown);
            }
            if self.accept_again_at.take_if(|&mut at| now >= at).is_some() {
                readable.extend((0..FIRST_STREAM).map(Token));
            }
            readable.retain(|&token| self.take_turn(token, &mut buffer));
            let now = self.reactor.now();
            self.handle(now, Input::Tick);
            self.streams.handle_timeout(now);
            self.think(now);
            logger::take_lines().into_iter().for_each(|line| self.journal.output.aside(line));
            console.write(&mut self.journal.output);
            let is_empty = self.server.is_empty() && self.streams.is_empty();
            if leave_at.is_some_and(|at| is_empty || now >= at) {
                console.flush(&mut self.reactor, true);
                return Ok(());
            }
            let at_once = (!readable.is_empty()).then_some(now);
            let timers = [self.server.poll_timeout(), self.streams.poll_timeout()];
            let own = [at_once, self.accept_again_at, leave_at];
            readable.extend(self.reactor.wait(earliest(timers.into_iter().chain(own)))?);
        }
    }

    /// Tells whether the socket may have more.
    fn take_turn(&mut self, Token(id): Token, buffer: &mut [u8]) -> bool {
        let now = self.reactor.now();
        if let Some(&service) = Service::ALL.get(id) {
            return (0..BATCH).all(|_| self.receive_from_listener(now, service, buffer).is_some());
        }
        match self.streams.receive(id, &mut buffer[..READ_AT_ONCE]) {
            Received::Bytes(bytes) => {
                self.handle(now, Input::Bytes(id, bytes));
                return true;
            }
            Received::Closed => self.handle(now, Input::Closed(id, None)),
            Received::Nothing => {}
        }
        false
    }

    /// `None` once there is nothing more for now.
    fn receive_from_listener(
        &mut self,
        now: Time,
        service: Service,
        buffer: &mut [u8],
    ) -> Option<()> {
        let input = match self.listeners[service as usize].as_ref()? {
            Listener::Udp(socket) => {
                let (from, bytes) = socket.receive(buffer)?;
                Input::Datagram(service, from, bytes)
            }
            Listener::Tcp(listener) => match listener.accept() {
                Ok((mut socket, from)) => {
                    let id = self.next_stream;
                    self.next_stream += 1;
                    socket.set_nodelay(true).ok();
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    if let Err(error) =
                        self.reactor.registry().register(&mut socket, Token(id), interest)
                    {
                        return self.on_accept_error(now, &error);
                    }
                    self.streams.insert(id, socket);
                    Input::Connected(id, service, canonical(from))
                }
                Err(error) => return self.on_accept_error(now, &error),
            },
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
            self.journal.output.aside(format!("Cannot accept a client: {error}. {next_step}."));
        }
        None
    }

    fn think(&mut self, now: Time) {
        if let Some((position, choice)) = self.thinker.poll_thought() {
            let text = choice.unwrap_or_else(|failure| {
                self.journal
                    .output
                    .aside(format!("t3: {failure}. The built-in player takes over."));
                position.suggest(Level::Easy, rand::random()).unwrap_or_default()
            });
            self.handle(now, Input::Answer(&position, &text));
        }
        if let Some(position) = self.server.poll_question() {
            self.thinker.ask(position);
        }
    }

    /// Gives the server an input, and carries out all that follows from it.
    fn handle(&mut self, now: Time, input: Input) {
        let mut next = Some(input);
        while let Some(input) = next {
            self.server.handle(now, input);
            while let Some(output) = self.server.poll_output() {
                self.carry_out(now, output);
            }
            next = self.streams.flush().map(|(id, why)| Input::Closed(id, why));
        }
    }

    fn carry_out(&mut self, now: Time, output: Output) {
        let (service, to, bytes) = match output {
            Output::ToPeer(transmit) => (Service::Peers, transmit.to, transmit.bytes),
            Output::Send(ClientId::Lab(to), bytes) => (Service::Lab, to, bytes),
            Output::Send(ClientId::Stream(id), bytes) => return self.streams.send(id, &bytes),
            Output::Close(ClientId::Stream(id)) => return self.streams.close(now, id),
            Output::Close(ClientId::Lab(_)) => return,
            Output::Trace(line) => return self.journal.trace(line),
            Output::Warning(line) => return self.journal.output.aside(line),
            Output::Finished(record) => return self.journal.finished(&record),
        };
        if let Some(Listener::Udp(socket)) = &mut self.listeners[service as usize] {
            socket.send(to, &bytes);
            socket.warning.take().inspect(|warning| self.journal.output.aside(warning));
        }
    }
}
