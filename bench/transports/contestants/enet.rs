//! ENet, serviced every millisecond, and told never to give up on its peer.

use std::cell::Cell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use rusty_enet::{Event, Host, HostSettings, Packet, Peer, ReadWrite};
use t3::Time;

use super::{Endpoint, address};

const TICK: Duration = Duration::from_millis(1);

type Socket = ReadWrite<SocketAddr, Infallible>;

struct Enet {
    host: Host<Socket>,
    clock: Rc<Cell<Time>>,
    remote: SocketAddr,
    connected: bool,
    messages: VecDeque<Vec<u8>>,
}

fn persevere(peer: &mut Peer<Socket>) {
    peer.set_timeout(1 << 20, 600_000, 600_000);
}

pub fn new(side: usize, seed: u64, now: Time) -> Box<dyn Endpoint> {
    let clock = Rc::new(Cell::new(now));
    let read = clock.clone();
    let settings = HostSettings {
        peer_limit: 1,
        channel_limit: 1,
        // To ENet, a time of 0 means "not set".
        time: Box::new(move || read.get() + Duration::from_secs(1)),
        seed: Some(seed as u32 * 2 + side as u32),
        ..HostSettings::default()
    };
    let (mut host, remote) =
        (Host::new(Socket::new(), settings).expect("valid"), address(1 - side));
    if side == 0 {
        persevere(host.connect(remote, 1, 0).expect("a peer is free"));
    }
    Box::new(Enet { host, clock, remote, connected: false, messages: VecDeque::new() })
}

impl Endpoint for Enet {
    fn advance(&mut self, now: Time, datagrams: Vec<Vec<u8>>) {
        self.clock.set(now);
        datagrams.into_iter().for_each(|bytes| self.host.socket_mut().write(self.remote, bytes));
        while let Ok(Some(event)) = self.host.service() {
            match event {
                Event::Connect { .. } => self.connected = true,
                Event::Receive { packet, .. } => self.messages.push_back(packet.data().into()),
                Event::Disconnect { .. } => {}
            }
        }
        self.host.peers_mut().for_each(persevere);
    }

    fn send(&mut self, _now: Time, message: &[u8]) -> bool {
        for peer in self.host.connected_peers_mut() {
            peer.send(0, &Packet::reliable(message)).expect("the peer is connected");
        }
        true
    }

    fn poll_message(&mut self) -> Option<Vec<u8>> {
        self.messages.pop_front()
    }

    fn transmit(&mut self, _now: Time) -> Vec<Vec<u8>> {
        self.host.flush();
        std::iter::from_fn(|| self.host.socket_mut().read()).map(|(_, bytes)| bytes).collect()
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        Some(self.clock.get() + TICK)
    }

    fn is_connected(&self) -> bool {
        self.connected
    }
}
