//! t3's link alone, and the whole peer with its greeting and numbered moves. Both as they ship.

use t3::app::protocol::peer::{Peer, Settings};
use t3::app::session::{Command, GameEvent, Protocol};
use t3::game::Kind;
use t3::link::{Config, Link, PATIENCE};
use t3::{Time, link};

use super::{Endpoint, address, seed_bytes};

struct Ours<T> {
    inner: T,
    side: usize,
    ended: bool,
}

pub fn link(side: usize, seed: u64, now: Time) -> Box<dyn Endpoint> {
    let inner = Link::new(now, Config::calling([address(1 - side)]), seed_bytes(side, seed));
    Box::new(Ours { inner, side, ended: false })
}

pub fn peer(side: usize, seed: u64, now: Time) -> Box<dyn Endpoint> {
    let settings = Settings::new(Some(Kind::TicTacToe), 1);
    let inner =
        Peer::new(now, Config::calling([address(1 - side)]), settings, seed_bytes(side, seed));
    Box::new(Ours { inner, side, ended: false })
}

impl Endpoint for Ours<Link> {
    fn advance(&mut self, now: Time, datagrams: Vec<Vec<u8>>) {
        datagrams
            .iter()
            .for_each(|bytes| self.inner.handle_datagram(now, address(1 - self.side), bytes));
        self.inner.handle_timeout(now);
    }

    fn send(&mut self, now: Time, message: &[u8]) {
        self.inner.send(now, message).expect("the link is open");
    }

    fn poll_message(&mut self) -> Option<Vec<u8>> {
        loop {
            match self.inner.poll_event()? {
                link::Event::Message(message) => return Some(message),
                event => self.ended |= matches!(event, link::Event::Ended(_)),
            }
        }
    }

    fn transmit(&mut self, now: Time) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.inner.poll_transmit(now))
            .map(|transmit| transmit.bytes)
            .collect()
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        self.inner.poll_timeout()
    }

    fn is_connected(&self) -> bool {
        self.inner.peer().is_some()
    }

    fn close(&mut self, now: Time) {
        self.inner.close(now, PATIENCE);
    }

    fn is_done(&self) -> bool {
        self.ended
    }
}

impl Endpoint for Ours<Peer> {
    fn advance(&mut self, now: Time, datagrams: Vec<Vec<u8>>) {
        datagrams
            .iter()
            .for_each(|bytes| self.inner.handle_datagram(now, address(1 - self.side), bytes));
        self.inner.handle_timeout(now);
    }

    fn send(&mut self, now: Time, message: &[u8]) {
        self.inner.command(now, Command::Move(String::from_utf8_lossy(message).into()));
    }

    fn poll_message(&mut self) -> Option<Vec<u8>> {
        std::iter::from_fn(|| self.inner.poll_event()).find_map(|event| match event {
            GameEvent::Moved { by, text, .. } if by as usize != self.side => Some(text.into()),
            _ => None,
        })
    }

    fn transmit(&mut self, now: Time) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.inner.poll_transmit(now))
            .map(|transmit| transmit.bytes)
            .collect()
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        self.inner.poll_timeout()
    }

    fn is_connected(&self) -> bool {
        self.inner.state().is_playing()
    }

    fn is_done(&self) -> bool {
        self.inner.exit().is_some()
    }
}
