//! The peer-to-peer protocol: a session of games on top of a link.

mod advice;
mod greeting;
pub mod message;
mod session;

use std::net::SocketAddr;
use std::time::Duration;

use session::PeerSession;

use crate::app::session::{Command, Exit, GameEvent, PlayerState, Protocol, reason};
use crate::game::Kind;
use crate::link::{Link, PATIENCE, SendError, Stats, Transmit};
use crate::{Time, earliest, link};

const ADVISE_AFTER: Duration = Duration::from_secs(4);
/// Strangers can cause warnings, so they are spaced out.
const WARNING_GAP: Duration = Duration::from_secs(10);
/// With no result at stake, the user should not have to wait long for a goodbye.
const GOODBYE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Settings {
    /// `None` plays whatever the peer asks for.
    pub game: Option<Kind>,
    pub games: u32,
    pub name: Option<String>,
}

impl Settings {
    pub fn new(game: Option<Kind>, games: u32) -> Self {
        Self { game, games, name: None }
    }
}

#[derive(Debug, Clone)]
pub struct Peer {
    link: Link,
    session: PeerSession,
    called: Option<SocketAddr>,
    advise_at: Option<Time>,
    next_warning_at: Time,
    resignation_expires_at: Option<Time>,
    silent: bool,
    link_ended: bool,
}

impl Peer {
    pub fn new(now: Time, link: link::Config, settings: Settings, seed: [u8; 32]) -> Self {
        Self {
            called: link.peer.first().copied(),
            link: Link::new(now, link, seed),
            session: PeerSession::new(settings),
            advise_at: Some(now + ADVISE_AFTER),
            next_warning_at: now,
            resignation_expires_at: None,
            silent: false,
            link_ended: false,
        }
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    pub fn link_mut(&mut self) -> &mut Link {
        &mut self.link
    }

    pub fn state(&self) -> &PlayerState {
        &self.session.state
    }

    pub fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        self.link.handle_datagram(now, from, bytes);
        self.settle(now);
    }

    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        self.link.poll_transmit(now)
    }

    /// Quits, and tells the peer why.
    pub fn leave(&mut self, now: Time, why: &str) {
        if self.session.state.exit.is_none() {
            self.session.quit(why);
            self.settle(now);
        }
        self.link.close(now, GOODBYE_PATIENCE);
    }

    /// Shows a hint, unless one was shown a moment ago.
    pub fn warn(&mut self, now: Time, text: String) {
        if now >= self.next_warning_at {
            self.next_warning_at = now + WARNING_GAP;
            self.session.state.note(text);
        }
    }

    /// Passes messages between the link and the session until neither has more to say.
    fn settle(&mut self, now: Time) {
        loop {
            self.send_outgoing(now);
            let Some(event) = self.link.poll_event() else { break };
            self.on_link_event(now, event);
        }
        let expires_at = self.resignation_expires_at.unwrap_or(now + PATIENCE);
        self.resignation_expires_at = self.session.resigning.then_some(expires_at);
    }

    fn send_outgoing(&mut self, now: Time) {
        while let Some(message) = self.session.outgoing.pop_front() {
            if self.link.send(now, &message.encode()) == Err(SendError::Full) {
                self.session.complain("messages that it never acknowledges");
                self.session.outgoing.clear();
            }
        }
        match self.session.state.exit {
            Some(Exit::Result) => self.link.close(now, PATIENCE),
            Some(_) => self.link.close(now, GOODBYE_PATIENCE),
            None => {}
        }
    }

    fn on_link_event(&mut self, now: Time, event: link::Event) {
        let state = &mut self.session.state;
        match event {
            link::Event::Connected { peer, first } => {
                self.advise_at = None;
                self.session.on_connected(peer.to_string(), first);
                self.end_silence();
            }
            link::Event::Message(bytes) => self.session.on_message(&bytes),
            link::Event::Acknowledged => state.events.push_back(GameEvent::InFlight(false)),
            link::Event::Silent(silence)
                if state.exit.is_none() || !self.link.stats().confirmed =>
            {
                self.silent = true;
                state.events.push_back(GameEvent::Silent(silence));
            }
            link::Event::Silent(_) => {}
            link::Event::Restored => self.end_silence(),
            link::Event::PeerMoved(address) => {
                state.peer = address.to_string();
                state.note(format!("The peer has moved to {address}."));
            }
            link::Event::Stranger(from) => self.warn(now, advice::stranger(from)),
            link::Event::TurnedAway { caller, reason } => {
                self.warn(now, advice::turned_away(caller, reason));
            }
            link::Event::Ended(ending) => {
                (self.link_ended, self.advise_at, self.session.resigning) = (true, None, false);
                if state.exit == Some(Exit::Result) && !self.link.stats().confirmed {
                    state.note("The peer did not confirm the end, so it may not know the result.");
                }
                advice::report_ending(ending, &mut self.session.state);
            }
        }
    }

    fn end_silence(&mut self) {
        if std::mem::take(&mut self.silent) {
            self.session.state.events.push_back(GameEvent::Restored);
        }
    }
}

impl Protocol for Peer {
    fn command(&mut self, now: Time, command: Command) {
        match command {
            Command::Move(text) => self.session.play(&text),
            Command::Resign => self.session.resign(),
            Command::Quit => self.leave(now, ""),
            Command::Special(_) | Command::Chat(_) | Command::Verbatim(_) => {}
        }
        self.settle(now);
    }

    fn handle_timeout(&mut self, now: Time) {
        let state = &mut self.session.state;
        if self.advise_at.take_if(|&mut at| now >= at).is_some() {
            state.note(self.called.as_ref().map_or(advice::NO_CALLER.into(), advice::no_answer));
        }
        if self.resignation_expires_at.is_some_and(|at| now >= at) {
            let detail = "the peer never answered the resignation, so there is no agreed result";
            state.abandon(Exit::PeerGone, reason::TIMEOUT, Some(detail.into()));
            self.session.resigning = false;
        }
        self.link.handle_timeout(now);
        self.settle(now);
    }

    fn poll_timeout(&self) -> Option<Time> {
        earliest([self.link.poll_timeout(), self.advise_at, self.resignation_expires_at])
    }

    fn poll_event(&mut self) -> Option<GameEvent> {
        let events = &mut self.session.state.events;
        events.pop_front().or_else(|| {
            // A server holds thousands of peers, nearly all of them idle.
            events.shrink_to_fit();
            None
        })
    }

    fn stats(&self) -> Stats {
        self.link.stats()
    }

    fn exit(&self) -> Option<Exit> {
        self.session.state.exit.filter(|_| self.link_ended)
    }
}
