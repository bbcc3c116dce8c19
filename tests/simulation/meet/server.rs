//! The server's bounds, tried with datagrams made by hand.

use std::net::SocketAddr;

use t3::Time;
use t3::link::Transmit;
use t3::meet::wire::{MeetMessage, PlayerId};
use t3::meet::{MeetLimits, MeetServer};

use crate::world::{MILLISECOND, SECOND, address, stranger};

const LIMITS: MeetLimits =
    MeetLimits { seats: 40, seats_for_an_address: 4, seat_rate: 10_000, address_rate: 25_000 };

struct Bench {
    server: MeetServer,
    now: Time,
    /// Who has been told that a relay is over its rate.
    notices: Vec<SocketAddr>,
}

impl Bench {
    fn new() -> Self {
        Self { server: MeetServer::new(LIMITS, [7; 32]), now: Time::ZERO, notices: Vec::new() }
    }

    fn send(&mut self, from: SocketAddr, message: &MeetMessage) -> Vec<Transmit> {
        self.server.handle_timeout(self.now);
        self.server.handle_datagram(self.now, from, &message.encode())
    }

    fn cookie(&mut self, from: SocketAddr) -> u64 {
        let answer = self.send(from, &MeetMessage::Join { room: 0, token: 0, cookie: 0 });
        match MeetMessage::decode(&answer[0].bytes) {
            Ok(MeetMessage::Cookie { cookie, .. }) => cookie,
            other => panic!("{other:?}"),
        }
    }

    /// Tells whether there was a seat.
    fn join(&mut self, from: SocketAddr, room: u32, token: u64) -> bool {
        let cookie = self.cookie(from);
        let answers = self.send(from, &MeetMessage::Join { room, token, cookie });
        matches!(MeetMessage::decode(&answers[0].bytes), Ok(MeetMessage::Roster { .. }))
    }

    /// Where the server sends something, if `from` asks it to relay 952 bytes to `token`.
    fn relay(&mut self, from: SocketAddr, room: u32, token: u64) -> Vec<SocketAddr> {
        let (cookie, to) = (self.cookie(from), PlayerId::of(token));
        let sent = self.send(from, &MeetMessage::Relay { room, cookie, to, payload: &[0; 952] });
        let is_notice = |it: &Transmit| {
            matches!(MeetMessage::decode(&it.bytes), Ok(MeetMessage::Limited { .. }))
        };
        let (notices, others): (Vec<_>, Vec<_>) = sent.into_iter().partition(is_notice);
        self.notices.extend(notices.iter().map(|transmit| transmit.to));
        others.into_iter().map(|transmit| transmit.to).collect()
    }
}

fn host(number: u32, port: u32) -> SocketAddr {
    address(&format!("192.0.2.{number}:{}", 1000 + port))
}

#[test]
fn an_unproven_address_gets_fewer_bytes_than_it_sent_and_no_seat() {
    let mut bench = Bench::new();
    let stale = bench.cookie(stranger());
    bench.now += 120 * SECOND;
    assert!(bench.join(host(1, 0), 1, 1));
    for cookie in [0, 1, stale, bench.cookie(host(1, 0))] {
        let relay = MeetMessage::Relay { room: 1, cookie, to: PlayerId::of(1), payload: &[] };
        for message in [MeetMessage::Join { room: 1, token: 2, cookie }, relay] {
            let [answer] = &bench.send(stranger(), &message)[..] else { panic!("not one answer") };
            assert!(answer.to == stranger() && answer.bytes.len() < message.encode().len());
            // Two servers could not be set to answer each other for ever.
            assert_eq!(bench.send(stranger(), &MeetMessage::decode(&answer.bytes).unwrap()), []);
        }
    }
    assert_eq!(bench.server.seats_taken(), 1);
}

#[test]
fn datagrams_are_relayed_only_within_a_room_and_only_while_seats_are_refreshed() {
    let mut bench = Bench::new();
    for (number, room) in [(1, 1), (2, 1), (3, 2)] {
        assert!(bench.join(host(number, 0), room, number.into()));
    }
    assert_eq!(bench.relay(host(1, 0), 1, 2), [host(2, 0)]);
    assert_eq!(bench.relay(host(3, 0), 2, 2), []);
    assert_eq!(bench.relay(host(3, 0), 1, 2), [host(3, 0)], "it is told that it has no seat");
    // Knowing a player's id is not enough to take its seat, or to give it up.
    bench.send(stranger(), &MeetMessage::Leave { room: 1, token: PlayerId::of(2).0 });
    assert!(bench.join(stranger(), 1, PlayerId::of(2).0));
    assert_eq!(bench.relay(host(1, 0), 1, 2), [host(2, 0)]);
    bench.now += 30 * SECOND;
    assert!(bench.join(host(1, 0), 1, 1));
    bench.now += 10 * SECOND;
    assert_eq!(bench.relay(host(1, 0), 1, 2), []);
    assert_eq!(bench.server.seats_taken(), 1);
}

#[test]
fn one_address_can_take_half_of_the_seats_and_no_more() {
    let in_one_network = |n| address(&format!("[2001:db8::{n}]:1"));
    for greedy in [|n| host(1, n), in_one_network] {
        let mut bench = Bench::new();
        assert_eq!((0..100).filter(|&n| bench.join(greedy(n), n, n.into())).count(), 20);
        assert_eq!((100..200).filter(|&n| bench.join(host(n, 0), n, n.into())).count(), 20);
        assert_eq!((bench.server.seats_taken(), bench.server.refused), (40, 160));
        assert!(bench.join(greedy(0), 0, 0), "a seat can be kept in a full server");
    }
}

#[test]
fn a_room_has_eight_seats() {
    let mut bench = Bench::new();
    assert_eq!((1..20).filter(|&n| bench.join(host(n, 0), 1, n.into())).count(), 8);
}

#[test]
fn a_flood_is_cut_to_its_rate_and_costs_others_nothing() {
    // Each datagram counts as 1,016 bytes. Ten seconds' worth passes, and four more as the burst.
    for (flooders, expected) in [(1, 138), (4, 345)] {
        let mut bench = Bench::new();
        assert!(bench.join(host(2, 0), 1, 100));
        assert!((0..flooders).all(|n| bench.join(host(1, n), 1, n.into())));
        let mut relayed = 0;
        for tick in 0..1000 {
            bench.now += 10 * MILLISECOND;
            relayed += bench.relay(host(1, tick % flooders), 1, 100).len();
        }
        assert!(relayed.abs_diff(expected) <= 2, "{relayed}");
        assert_eq!(bench.relay(host(2, 0), 1, 0), [host(1, 0)]);
    }
}

#[test]
fn both_ends_of_a_relay_over_its_rate_are_told_once_a_second() {
    for (gap, notices) in [(200, 0), (10, 10)] {
        let mut bench = Bench::new();
        assert!((1..=3).all(|number| bench.join(host(number, 0), 1, number.into())));
        while bench.now < 10 * SECOND {
            bench.now += gap * MILLISECOND;
            bench.relay(host(1, 0), 1, 2);
        }
        assert_eq!(bench.notices, [host(1, 0), host(2, 0)].repeat(notices));
    }
}
