//! Many callers of one table, on a network with no loss and no delay.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use t3::Time;
use t3::link::wire::Sync;
use t3::link::{Config, Ending, Event, Link, PATIENCE, PeerId, Reason, Secret, Table};

use crate::pair::SECOND;
use crate::stepping::Simulation;

fn address(host: u8) -> SocketAddr {
    ([192, 0, 2, host], 4098).into()
}

const HOST: u8 = 200;

/// The table sends every message back.
struct Network {
    now: Time,
    table: Table,
    secret: Option<Secret>,
    callers: BTreeMap<SocketAddr, Link>,
    calls: u8,
    events: Vec<(PeerId, Event)>,
}

impl Network {
    fn new(secret: Option<&str>) -> Self {
        let mut config = Config::listening();
        config.secret = secret.map(Secret::new);
        Self {
            now: Time::ZERO,
            table: Table::new(config, [0; 32]),
            secret: secret.map(Secret::new),
            callers: BTreeMap::new(),
            calls: 0,
            events: Vec::new(),
        }
    }

    fn call(&mut self, host: u8) {
        let mut config = Config::calling([address(HOST)]);
        config.secret = self.secret.clone();
        self.calls += 1;
        self.callers.insert(address(host), Link::new(self.now, config, [self.calls; 32]));
        self.run_for(SECOND);
    }

    fn caller(&mut self, host: u8) -> &mut Link {
        self.callers.get_mut(&address(host)).unwrap()
    }

    fn is_echoed(&mut self, host: u8) -> bool {
        let now = self.now;
        self.caller(host).send(now, &[host]).unwrap();
        self.run_for(SECOND);
        std::iter::from_fn(|| self.caller(host).poll_event())
            .any(|e| e == Event::Message(vec![host]))
    }
}

impl Simulation for Network {
    fn clock(&mut self) -> &mut Time {
        &mut self.now
    }

    fn next_deadline(&self) -> Option<Time> {
        self.callers.values().filter_map(Link::poll_timeout).chain(self.table.poll_timeout()).min()
    }

    fn begin_run(&mut self) {
        self.handle_deadlines();
    }

    fn handle_deadlines(&mut self) {
        let now = self.now;
        self.table.handle_timeout(now);
        for (&from, link) in &mut self.callers {
            link.handle_timeout(now);
            while let Some(transmit) = link.poll_transmit(now) {
                self.table.handle_datagram(now, from, &transmit.bytes);
            }
        }
        while let Some((peer, event)) = self.table.poll_event() {
            match event {
                Event::Message(text) => {
                    self.table.link_mut(peer).unwrap().send(now, &text).unwrap()
                }
                event => self.events.push((peer, event)),
            }
        }
        while let Some(transmit) = self.table.poll_transmit(now) {
            if let Some(link) = self.callers.get_mut(&transmit.to) {
                link.handle_datagram(now, address(HOST), &transmit.bytes);
            }
        }
    }
}

#[test]
fn each_caller_is_a_peer_from_its_handshake_to_its_close() {
    let mut network = Network::new(Some("tea"));
    network.run_for(600 * SECOND);
    (1..=20).for_each(|host| network.call(host));
    assert!((1..=20).all(|host| network.is_echoed(host)));
    let (peers, now) = (network.table.peers(), network.now);
    network.caller(1).close(now, PATIENCE);
    network.run_for(5 * SECOND);
    assert_eq!(network.table.peers(), peers[1..]);
    assert!(matches!(network.events[0], (peer, Event::Connected { .. }) if peer == peers[0]));
    assert_eq!(network.events.last(), Some(&(peers[0], Event::Ended(Ending::Closed))));
}

#[test]
fn two_peers_can_swap_their_addresses() {
    let mut network = Network::new(Some("tea"));
    (1..=2).for_each(|host| network.call(host));
    let links = std::mem::take(&mut network.callers).into_values();
    network.callers.extend([address(2), address(1)].into_iter().zip(links));
    assert!(network.is_echoed(1) && network.is_echoed(2));
    let at = |peer| network.table.link(peer).unwrap().peer().unwrap();
    assert_eq!(Vec::from_iter(network.table.peers().into_iter().map(at)), [2, 1].map(address));
}

#[test]
fn a_restarted_caller_is_a_new_peer_even_in_a_full_table() {
    let mut network = Network::new(None);
    network.table.set_max_peers(1);
    (1..=2).for_each(|host| network.call(host));
    assert_eq!(network.caller(2).ending(), Some(Ending::Refused(Reason::Busy)));
    let old = network.table.peers()[0];
    network.call(1);
    network.run_for(3 * SECOND);
    assert!(network.is_echoed(1));
    assert!(network.events.contains(&(old, Event::Ended(Ending::Aborted))));
    assert!(matches!(network.table.peers()[..], [new] if new != old));
}

#[test]
fn a_call_that_proves_nothing_changes_nothing_and_is_forgotten() {
    let mut network = Network::new(None);
    network.call(1);
    network.events.clear();
    for host in [1, 2] {
        network.table.handle_datagram(network.now, address(host), &Sync::new(7).encode());
    }
    assert!(network.is_echoed(1));
    assert_eq!(network.table.peers().len(), 1);
    assert!(network.events.iter().all(|(_, event)| *event == Event::Acknowledged));
    network.callers.clear();
    network.run_for(400 * SECOND);
    assert_eq!((network.table.peers(), network.table.poll_timeout()), (vec![], None));
}

/// Callers that guess start again as soon as they are refused. Some of them never wait at all.
#[test]
fn callers_with_wrong_secrets_cannot_keep_out_one_with_the_right_one() {
    for (hosts, ports, our_host) in [(1, 5, 1), (60, 1, 100)] {
        let mut network = Network::new(Some("tea"));
        let ours = SocketAddr::new(address(our_host).ip(), 1);
        let mut seed = 0u16;
        let mut call = |network: &mut Network, from: SocketAddr, phrase: &str| {
            let mut config = Config::calling([address(HOST)]);
            config.secret = Some(Secret::new(phrase));
            seed += 1;
            let seed = std::array::from_fn(|index| seed.to_be_bytes()[index % 2]);
            network.callers.insert(from, Link::new(network.now, config, seed));
        };
        for second in 0..20 {
            for (host, port) in
                (1..=hosts).flat_map(|host| (2..2 + ports).map(move |port| (host, port)))
            {
                let from = SocketAddr::new(address(host).ip(), port);
                if host % 2 == 0
                    || network.callers.get(&from).is_none_or(|it| it.ending().is_some())
                {
                    call(&mut network, from, "coffee");
                }
            }
            if second == 12 {
                call(&mut network, ours, "tea");
            }
            network.run_for(SECOND);
        }
        assert_eq!(network.table.peers().len(), 1, "{hosts} hosts");
    }
}

#[test]
fn a_caller_may_sleep_for_a_day_and_come_back_at_another_address() {
    let mut network = Network::new(None);
    let mut config = Config::listening();
    config.timeout = None;
    network.table = Table::new(config, [0; 32]);
    network.call(1);
    let sleeper = network.callers.remove(&address(1)).unwrap();
    network.run_for(24 * 3600 * SECOND);
    network.callers.insert(address(2), sleeper);
    network.run_for(2 * SECOND);
    assert!(network.is_echoed(2));
}

#[test]
fn the_links_of_a_table_share_a_limit_on_memory() {
    let mut network = Network::new(None);
    (1..=100).for_each(|host| network.call(host));
    let (now, message) = (network.now, vec![0; 1 << 20]);
    let mut accepted = Vec::new();
    for peer in network.table.peers() {
        let mut send = || network.table.link_mut(peer).unwrap().send(now, &message).is_ok();
        accepted.push((0..).take_while(|_| send()).count());
    }
    assert_eq!((accepted[0], accepted[99]), (4, 1));
    assert!(accepted.iter().sum::<usize>() <= 256 + 100);
}
