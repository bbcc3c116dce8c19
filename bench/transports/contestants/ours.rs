//! t3's link, with its default settings.

use t3::Time;
use t3::link::{Config, Event, Link};

use super::{Endpoint, address, seed_bytes};

struct Ours {
    link: Link,
    side: usize,
}

pub fn new(side: usize, seed: u64, now: Time) -> Box<dyn Endpoint> {
    let link = Link::new(now, Config::calling([address(1 - side)]), seed_bytes(side, seed));
    Box::new(Ours { link, side })
}

impl Endpoint for Ours {
    fn advance(&mut self, now: Time, datagrams: Vec<Vec<u8>>) {
        for bytes in datagrams {
            self.link.handle_datagram(now, address(1 - self.side), &bytes);
        }
        self.link.handle_timeout(now);
    }

    fn send(&mut self, now: Time, message: &[u8]) -> bool {
        self.link.send(now, message).is_ok()
    }

    fn poll_message(&mut self) -> Option<Vec<u8>> {
        loop {
            if let Event::Message(message) = self.link.poll_event()? {
                return Some(message);
            }
        }
    }

    fn transmit(&mut self, now: Time) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.link.poll_transmit(now)).map(|transmit| transmit.bytes).collect()
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        self.link.poll_timeout()
    }

    fn is_connected(&self) -> bool {
        self.link.peer().is_some()
    }
}
