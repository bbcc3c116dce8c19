//! Each transport behind one interface. Side 0 is the client where there is one, and moves first.

mod enet;
mod kcp;
mod ours;
mod quic;
mod renet;

use std::net::SocketAddr;

use t3::Time;

pub const WHOLE_PROGRAM: &str = "t3, whole game";

pub trait Endpoint {
    /// Lets time pass, and takes what has arrived.
    fn advance(&mut self, now: Time, datagrams: Vec<Vec<u8>>);
    fn send(&mut self, now: Time, message: &[u8]);
    fn poll_message(&mut self) -> Option<Vec<u8>>;
    fn transmit(&mut self, now: Time) -> Vec<Vec<u8>>;
    fn poll_timeout(&mut self) -> Option<Time>;

    fn is_connected(&self) -> bool {
        true
    }

    /// Only t3 pays for a close: a rival's bytes stop at the last delivery.
    fn close(&mut self, _now: Time) {}

    fn is_done(&self) -> bool {
        true
    }
}

pub struct Contestant {
    pub name: &'static str,
    /// From the side, the game's seed and the time.
    pub make: fn(usize, u64, Time) -> Box<dyn Endpoint>,
}

impl Contestant {
    pub fn is_ours(&self) -> bool {
        self.name.starts_with("t3")
    }
}

pub fn all() -> Vec<Contestant> {
    vec![
        Contestant { name: "t3", make: ours::link },
        Contestant { name: WHOLE_PROGRAM, make: ours::peer },
        Contestant { name: "KCP", make: |_, _, _| kcp::new(1) },
        Contestant { name: "KCP tripled", make: |_, _, _| kcp::new(3) },
        Contestant { name: "ENet", make: enet::new },
        Contestant { name: "QUIC", make: quic::new },
        Contestant { name: "renet", make: renet::new },
    ]
}

fn address(side: usize) -> SocketAddr {
    SocketAddr::from(([192, 0, 2, 2 - side as u8], 4098))
}

fn seed_bytes(side: usize, seed: u64) -> [u8; 32] {
    let mut bytes = [side as u8; 32];
    bytes[..8].copy_from_slice(&seed.to_be_bytes());
    bytes
}
