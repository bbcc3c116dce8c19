//! A player's seat at the server: taking it, keeping it, and taking it again when it is lost.

use std::net::SocketAddr;
use std::time::Duration;

use super::wire::{MeetMessage, PlayerId};
use super::{Obstacle, Party, Request, retry_gap};
use crate::Time;
use crate::link::Transmit;
use crate::util::limits::Bucket;

/// The gap between joins that keep the seat. They also keep the router's mapping open.
const REFRESH: Duration = Duration::from_secs(10);
const WAIT_WHEN_FULL: Duration = Duration::from_secs(2);
/// Before the user is told of a silent server, we look for a cause on this machine.
const CHECK_ROUTE_AFTER: Duration = Duration::from_millis(1500);

#[derive(Debug, Clone)]
pub(super) struct Membership {
    room: u32,
    token: u64,
    /// All that the server's name resolves to. The first is the one that answered last.
    servers: Vec<SocketAddr>,
    cookie: u64,
    pub join_at: Time,
    /// Since when our joins have drawn no roster.
    pub unanswered_since: Option<Time>,
    /// Joins sent since the last answer. They go to each of the server's addresses in turn.
    tries: usize,
    pub is_full: bool,
    pub obstacle: Option<Obstacle>,
    route_checks: Bucket,
}

impl Membership {
    pub fn new(now: Time, room: u32, token: u64, servers: Vec<SocketAddr>) -> Option<Self> {
        (!servers.is_empty()).then_some(Self {
            room,
            token,
            servers,
            cookie: 0,
            join_at: now,
            unanswered_since: None,
            tries: 0,
            is_full: false,
            obstacle: None,
            route_checks: Bucket::default(),
        })
    }

    pub fn server(&self) -> SocketAddr {
        self.servers[0]
    }

    pub fn is_server(&self, address: SocketAddr) -> bool {
        self.servers.contains(&address)
    }

    /// Returns the other players in the room, if the message lists them.
    pub fn handle(
        &mut self,
        now: Time,
        from: SocketAddr,
        message: MeetMessage,
    ) -> Vec<(PlayerId, SocketAddr)> {
        match message {
            MeetMessage::Cookie { token, cookie }
                if token == self.token && cookie != self.cookie =>
            {
                self.on_cookie(from, cookie);
                self.join_at = now;
            }
            MeetMessage::Roster { token, cookie, players } if token == self.token => {
                self.on_cookie(from, cookie);
                // A roster that we did not ask for has not refreshed our seat.
                if self.unanswered_since.take().is_some() {
                    self.join_at = now + REFRESH;
                }
                self.is_full = false;
                return players;
            }
            MeetMessage::Full { token } if token == self.token => {
                self.is_full = true;
                self.unanswered_since = None;
                self.tries = 0;
                self.join_at = now + WAIT_WHEN_FULL;
            }
            MeetMessage::NoSeat { cookie } if cookie == self.cookie => self.refresh(now),
            _ => {}
        }
        Vec::new()
    }

    fn on_cookie(&mut self, from: SocketAddr, cookie: u64) {
        self.servers.sort_by_key(|&server| server != from);
        self.cookie = cookie;
        self.tries = 0;
    }

    /// Asks for the roster now, unless a join is in flight.
    pub fn refresh(&mut self, now: Time) {
        if self.unanswered_since.is_none() && !self.is_full {
            self.join_at = now;
        }
    }

    pub fn poll_join(&mut self, now: Time) -> Option<Transmit> {
        if now < self.join_at {
            return None;
        }
        let since = *self.unanswered_since.get_or_insert(now);
        self.join_at = now + retry_gap(now.saturating_sub(since));
        let to = self.servers[self.tries % self.servers.len()];
        self.tries += 1;
        let join = MeetMessage::Join { room: self.room, token: self.token, cookie: self.cookie };
        Some(Transmit { to, bytes: join.encode() })
    }

    pub fn poll_request(&mut self, now: Time) -> Option<Request> {
        let is_silent = now >= self.unanswered_since? + CHECK_ROUTE_AFTER;
        if !is_silent || !self.route_checks.take_one(now, REFRESH) {
            return None;
        }
        Some(Request::CheckRoute(Party::Server, self.servers.clone()))
    }

    pub fn relay(&self, to: PlayerId, payload: &[u8]) -> Transmit {
        let relay = MeetMessage::Relay { room: self.room, cookie: self.cookie, to, payload };
        Transmit { to: self.server(), bytes: relay.encode() }
    }

    pub fn leave(self) -> Transmit {
        let leave = MeetMessage::Leave { room: self.room, token: self.token };
        Transmit { to: self.server(), bytes: leave.encode() }
    }
}
