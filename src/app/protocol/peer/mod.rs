//! The peer-to-peer protocol: a session of games on top of a link.

mod addresses;
mod advice;
pub mod hello;
pub mod message;
mod saved_game;
mod session;
mod settings;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

pub use advice::is_final_refusal;
use rand::distr::{Distribution, StandardUniform};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;
pub use saved_game::{FinishedGame, PgnEntry, SavedGame, Sheet};
use session::PeerSession;
pub use settings::{Features, Player, Settings};

use crate::app::session::{ClockReading, Command, Exit, GameEvent, PlayerState, Protocol};
use crate::link::wire::{Datagram, Decoded};
use crate::link::{Link, Receipt, SendError, Stats, Transmit};
use crate::util::limits::Bucket;
use crate::{Time, earliest, link};

const ADVISE_AFTER: Duration = Duration::from_secs(4);
/// Strangers can cause warnings, so they are spaced out.
const WARNING_GAP: Duration = Duration::from_secs(10);
/// Messages that wait for room in the link. Chat stops well short of this.
const MAX_WAITING: usize = 2048;
/// One seed gives several independent sequences of random numbers. The link draws from number 0.
const NEXT_SEED_STREAM: u64 = 1;
const IDENTITY_STREAM: u64 = 2;

#[derive(Debug, Clone)]
pub struct Peer {
    link: Link,
    session: PeerSession,
    /// A link ends with its connection. To wait on after a newcomer has gone, we make another.
    config: link::Config,
    seed: [u8; 32],
    /// The counters of the links before this one.
    earlier: Option<Box<Stats>>,
    /// Where our opponent last was, in this run or in the saved game.
    opponent_at: Option<SocketAddr>,
    /// Calls are taken from any address, and not only from those in `config`.
    peer_may_have_moved: bool,
    advises: bool,
    advise_at: Option<Time>,
    warnings: Bucket,
    silent: bool,
    /// The link has a connection that is new to the session.
    is_greeting: bool,
    link_ended: bool,
}

impl Peer {
    pub fn new(now: Time, mut config: link::Config, settings: Settings, seed: [u8; 32]) -> Self {
        // A game's messages are small and few, so it needs only the core of the link.
        config.bulk = false;
        let listens = config.peer.is_empty();
        let identity = draw(seed, IDENTITY_STREAM);
        Self {
            link: Link::new(now, config.clone(), seed),
            session: PeerSession::new(now, settings, listens, config.timeout, identity),
            config,
            seed,
            earlier: None,
            opponent_at: None,
            peer_may_have_moved: false,
            advises: true,
            advise_at: Some(now + ADVISE_AFTER),
            warnings: Bucket::default(),
            silent: false,
            is_greeting: false,
            link_ended: false,
        }
    }

    /// Goes on from a saved game. Call it before any other input.
    pub fn restore(&mut self, saved: SavedGame) {
        self.opponent_at = saved.peer.parse().ok();
        self.session.restore(saved);
    }

    /// We have ended the last game, and would tell that to a restarted peer.
    pub fn is_confirming(&self) -> bool {
        self.session.is_confirming()
    }

    pub fn clock_reading(&self, now: Time) -> Option<ClockReading> {
        self.session.clock_reading(now)
    }

    /// Has the opponent moved since the game began, and since it was last restarted?
    pub fn has_opponents_clock_started(&self) -> bool {
        self.session.has_opponents_clock_started()
    }

    /// The link has taken every message so far.
    pub fn has_room(&self) -> bool {
        self.session.outgoing.is_empty()
    }

    pub fn has_chat_on_its_way(&self) -> bool {
        self.session.has_chat_on_its_way()
    }

    /// For a link whose peer is found by other means, so that advice on addresses would mislead.
    pub fn leave_advice_to_caller(&mut self) {
        self.advise_at = None;
        self.advises = false;
    }

    /// Where both sides listen, tells which came last. If their games differ, that one exits.
    pub fn set_newcomer(&mut self, is_newcomer: bool) {
        self.session.listens = !is_newcomer;
    }

    /// Stops for a reason that the link cannot know.
    pub fn give_up(&mut self, now: Time, exit: Exit, reason: &'static str, detail: String) {
        self.session.now = now;
        self.session.give_up(exit, reason, detail);
        self.pass_messages(now);
    }

    /// What a later run needs to go on. There is nothing until a game has begun.
    pub fn saved_game(&self) -> Option<SavedGame> {
        self.session.snapshot()
    }

    /// All the events at once, with their memory. A server has thousands of peers that lie idle.
    pub fn take_events(&mut self) -> VecDeque<GameEvent> {
        std::mem::take(&mut self.session.player.events)
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    pub fn link_mut(&mut self) -> &mut Link {
        &mut self.link
    }

    pub fn state(&self) -> &PlayerState {
        &self.session.player
    }

    pub fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        self.handle_decoded(now, from, &Datagram::decode(bytes));
    }

    pub(crate) fn handle_decoded(&mut self, now: Time, from: SocketAddr, it: &Decoded) -> Receipt {
        // An extension: a game that is being resumed is only for its opponent.
        if self.is_stranger_to_the_game(from) {
            log::debug!("dropped a datagram from {from}: a game is under way");
            return Receipt::Dropped;
        }
        self.session.now = now;
        let receipt = self.link.handle_decoded(now, from, it);
        self.pass_messages(now);
        // `confirmed` is about our messages, not the handshake: all of them are acknowledged.
        if receipt == Receipt::Packet && self.link.stats().confirmed {
            self.session.on_peer_heard();
        }
        receipt
    }

    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        self.link.poll_transmit(now)
    }

    /// Quits, and tells the peer why.
    pub fn leave(&mut self, now: Time, why: &str) {
        self.session.now = now;
        self.session.quit(why);
        self.pass_messages(now);
    }

    /// The peer's close has arrived, so all its messages have too.
    pub fn has_heard_goodbye(&self) -> bool {
        self.link.peer_has_closed()
    }

    /// Shows a hint, unless one was shown a moment ago.
    pub fn warn(&mut self, now: Time, text: String) {
        if self.warnings.take_one(now, WARNING_GAP) {
            self.session.player.note(text);
        }
    }

    /// Passes messages between the link and the session until neither has more to say.
    fn pass_messages(&mut self, now: Time) {
        loop {
            self.send_outgoing(now);
            if let Some(event) = self.link.poll_event() {
                self.on_link_event(now, event);
                continue;
            }
            // A finished game closes the link once the peer has all our messages. One more round of
            // this loop then tells the link so.
            let is_all_acknowledged = self.link.stats().confirmed;
            let is_time_to_close = is_all_acknowledged && self.session.on_all_acknowledged();
            if !is_time_to_close {
                break;
            }
        }
        if self.session.greeting.is_complete() {
            self.opponent_at = self.link.peer();
        }
    }

    fn send_outgoing(&mut self, now: Time) {
        while let Some(message) = self.session.outgoing.front() {
            match self.link.send(now, &message.encode()) {
                Ok(()) => {}
                Err(SendError::Full) if self.session.outgoing.len() < MAX_WAITING => break,
                Err(SendError::Full) => {
                    self.session.complain("messages that it never acknowledges");
                    self.session.outgoing.clear();
                }
                Err(_) => self.session.unconfirmed.is_unsent = true,
            }
            self.session.outgoing.pop_front();
        }
        if let Some(patience) = self.session.closing_time() {
            self.link.close(now, patience);
        }
    }

    fn on_link_event(&mut self, now: Time, event: link::Event) {
        let state = &mut self.session.player;
        match event {
            link::Event::Connected { peer, first } => {
                self.advise_at = None;
                self.is_greeting = true;
                // Handshake rule 5: the session queues our hello, and `send_outgoing` sends it.
                // When the peer's hello has come, the side that is `first` plays X.
                self.session.on_connected(peer.to_string(), first, self.admission_of(peer));
            }
            link::Event::Message(bytes) => {
                // The session decodes it, and hands a move to `on_move` in `session/turns.rs`.
                self.session.on_message(&bytes);
                if self.session.greeting.is_complete() && std::mem::take(&mut self.is_greeting) {
                    self.end_silence();
                }
            }
            link::Event::Acknowledged => state.events.push_back(GameEvent::InFlight(false)),
            link::Event::Silent(silence)
                if state.exit.is_none() || !self.link.stats().confirmed =>
            {
                self.silent = true;
                state.events.push_back(GameEvent::Silent(silence));
            }
            link::Event::Restored => self.end_silence(),
            link::Event::PeerMoved(address) => {
                state.peer = address.to_string();
                state.note(format!("The peer has moved to {address}."));
            }
            link::Event::Stranger(_) | link::Event::TurnedAway { .. } if !self.advises => {}
            link::Event::Echoed(from) if self.advises => self.warn(now, advice::echoed(from)),
            link::Event::Stranger(from) => self.warn(now, advice::stranger(from)),
            link::Event::TurnedAway { caller, reason } => {
                self.warn(now, advice::turned_away(caller, reason));
            }
            // An extension: after a caller that was not our opponent, we wait for another.
            link::Event::Ended(ending) if self.session.on_link_ended(ending) => {
                self.replace_link(now)
            }
            link::Event::Ended(_) => {
                self.link_ended = true;
                self.advise_at = None;
            }
            _ => {}
        }
    }

    fn end_silence(&mut self) {
        if std::mem::take(&mut self.silent) {
            self.session.player.events.push_back(GameEvent::Restored);
        }
    }
}

fn draw<T>(seed: [u8; 32], stream: u64) -> T
where
    StandardUniform: Distribution<T>,
{
    let mut rng = ChaCha20Rng::from_seed(seed);
    rng.set_stream(stream);
    rng.random()
}

impl Protocol for Peer {
    fn command(&mut self, now: Time, command: Command) {
        self.session.now = now;
        self.session.command(command);
        self.pass_messages(now);
    }

    fn handle_timeout(&mut self, now: Time) {
        self.session.now = now;
        if self.advise_at.take_if(|&mut at| now >= at).is_some()
            && !self.session.is_telling_the_end()
        {
            self.session.player.note(match self.config.peer.first() {
                _ if self.session.is_restored() => advice::NO_OPPONENT.into(),
                Some(called) => advice::no_answer(called),
                None => advice::NO_CALLER.into(),
            });
        }
        self.link.handle_timeout(now);
        self.pass_messages(now);
        self.session.handle_timeout();
        self.pass_messages(now);
    }

    fn poll_timeout(&self) -> Option<Time> {
        earliest([self.link.poll_timeout(), self.advise_at, self.session.poll_timeout()])
    }

    fn poll_event(&mut self) -> Option<GameEvent> {
        self.session.player.events.pop_front()
    }

    fn stats(&self) -> Stats {
        let mut stats = self.link.stats();
        stats.confirmed &= self.session.is_confirmed();
        if let Some(earlier) = &self.earlier {
            stats.sent += earlier.sent;
            stats.received += earlier.received;
            stats.resent += earlier.resent;
            stats.dropped += earlier.dropped;
            stats.bytes_sent += earlier.bytes_sent;
        }
        stats
    }

    fn stop_waiting(&mut self) {
        self.session.leave_now();
    }

    fn exit(&self) -> Option<Exit> {
        self.session.player.exit.filter(|_| self.link_ended)
    }
}
