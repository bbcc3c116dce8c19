//! The program's own peer, with its greeting and numbered moves. It can only take turns.

use t3::Time;
use t3::app::protocol::peer::{Peer, Settings};
use t3::app::session::{Command, GameEvent, Protocol};
use t3::game::Kind;
use t3::link::Config;

use super::{Endpoint, address, seed_bytes};

struct WholeGame {
    peer: Peer,
    side: usize,
}

pub fn new(side: usize, seed: u64, now: Time) -> Box<dyn Endpoint> {
    let settings = Settings::new(Some(Kind::TicTacToe), 1);
    let config = Config::calling([address(1 - side)]);
    Box::new(WholeGame { peer: Peer::new(now, config, settings, seed_bytes(side, seed)), side })
}

impl Endpoint for WholeGame {
    fn advance(&mut self, now: Time, datagrams: Vec<Vec<u8>>) {
        for bytes in datagrams {
            self.peer.handle_datagram(now, address(1 - self.side), &bytes);
        }
        self.peer.handle_timeout(now);
    }

    fn send(&mut self, now: Time, message: &[u8]) -> bool {
        self.peer.command(now, Command::Move(String::from_utf8_lossy(message).into()));
        true
    }

    fn poll_message(&mut self) -> Option<Vec<u8>> {
        std::iter::from_fn(|| self.peer.poll_event()).find_map(|event| match event {
            GameEvent::Moved { by, text, .. } if by as usize != self.side => Some(text.into()),
            _ => None,
        })
    }

    fn transmit(&mut self, now: Time) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.peer.poll_transmit(now)).map(|transmit| transmit.bytes).collect()
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        self.peer.poll_timeout()
    }

    fn is_connected(&self) -> bool {
        self.peer.state().is_playing()
    }
}
