//! One player's search through a DHT that the test plays. There is no socket here.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use t3::Time;
use t3::link::{Config, Link, Transmit};
use t3::meet::wire::{MeetMessage, PlayerId};
use t3::meet::{MeetConfig, MeetEvent, Meeting, News, Origin, Request};

use crate::stepping::Simulation;
use crate::world::{MILLISECOND, SECOND, address};

const NODES: u8 = 12;

fn node(number: u8) -> SocketAddr {
    ([198, 51, 100, number], 6881).into()
}

fn friend() -> SocketAddr {
    address("203.0.113.2:5000")
}

struct Searcher {
    now: Time,
    meeting: Meeting,
    link: Link,
    /// What the node with this number lists, in the lookup with this number.
    lists: fn(u8, u16) -> Vec<SocketAddr>,
    /// The address that the node with this number says it sees.
    sees: fn(u8) -> [u8; 6],
    lookups: u16,
    requests: Vec<(Time, Request)>,
    /// All but the pings.
    sent: Vec<(Time, Transmit)>,
    notes: String,
}

impl Searcher {
    fn new(uses_internet: bool, lists: fn(u8, u16) -> Vec<SocketAddr>) -> Self {
        let config = MeetConfig {
            room: 4711,
            origin: Origin::Typed,
            uses_internet,
            stays_on_machine: false,
            timeout: None,
            command: "t3 meet",
        };
        let mut meeting = Meeting::new(Time::ZERO, config, [1; 32]);
        meeting.handle_news(Time::ZERO, News::Forwarded(None));
        Self {
            now: Time::ZERO,
            meeting,
            link: Link::new(Time::ZERO, Config::listening(), [2; 32]),
            lists,
            sees: |_| [203, 0, 113, 1, 16, 0],
            lookups: 0,
            requests: Vec::new(),
            sent: Vec::new(),
            notes: String::new(),
        }
    }

    fn announced(&self) -> Vec<u16> {
        let port =
            |(_, it): &(_, _)| if let Request::Announce(port) = it { Some(*port) } else { None };
        self.requests.iter().filter_map(port).collect()
    }

    fn first_sent_to(&self, to: SocketAddr) -> &(Time, Transmit) {
        self.sent.iter().find(|(_, sent)| sent.to == to).unwrap()
    }

    fn run_request(&mut self, request: Request) {
        if request == Request::LookUp {
            for number in 1..=NODES {
                self.meeting
                    .handle_news(self.now, News::Listed((self.lists)(number, self.lookups)));
            }
            self.lookups += 1;
            let nodes = (1..=NODES).map(node).collect();
            self.meeting.handle_news(self.now, News::LookedUp { nodes });
        } else if let Request::Announce(_) = request {
            self.meeting.handle_news(self.now, News::Announced { is_stored: true });
        }
        self.requests.push((self.now, request));
    }

    fn send(&mut self, transmit: Transmit) {
        let Some(number) = (1..=NODES).find(|&number| node(number) == transmit.to) else {
            return self.sent.push((self.now, transmit));
        };
        let transaction = &transmit.bytes[transmit.bytes.len() - 16..][..9];
        let pong = [&b"d2:ip6:"[..], &(self.sees)(number), b"1:rde", transaction, b"1:y1:re"];
        self.meeting.handle_datagram(self.now, transmit.to, &pong.concat());
    }
}

impl Simulation for Searcher {
    fn clock(&mut self) -> &mut Time {
        &mut self.now
    }

    fn next_deadline(&self) -> Option<Time> {
        self.meeting.poll_timeout()
    }

    fn handle_deadlines(&mut self) {
        loop {
            self.meeting.update(self.now, &mut self.link);
            if let Some(request) = self.meeting.poll_request(self.now) {
                self.run_request(request);
            } else if let Some(transmit) = self.meeting.poll_transmit(self.now) {
                self.send(transmit);
            } else {
                break;
            }
        }
        while let Some(MeetEvent::Note(text)) = self.meeting.poll_event() {
            self.notes += &text;
        }
        assert!(
            self.meeting.poll_timeout().is_none_or(|at| at > self.now),
            "a deadline had no effect"
        );
    }
}

#[test]
fn without_the_option_nothing_is_asked_of_the_dht() {
    let mut searcher = Searcher::new(false, |_, _| vec![friend()]);
    searcher.run_for(60 * SECOND);
    assert_eq!((searcher.requests.len(), searcher.sent.len()), (0, 0));
    assert!(searcher.notes.contains("make a new code with: t3 meet --internet"));
}

#[test]
fn the_router_is_opened_before_we_are_listed_and_the_knock_comes_seconds_later() {
    let mut searcher = Searcher::new(true, |_, _| vec![friend()]);
    searcher.run_for(4 * SECOND);
    let requests =
        Vec::from_iter(searcher.requests[..3].iter().map(|(_, request)| request.clone()));
    assert_eq!(requests, [Request::LookUp, Request::Open(friend()), Request::Announce(4096)]);
    let (at, knock) = searcher.first_sent_to(friend()).clone();
    assert_eq!(at, 3 * SECOND);
    let Ok(MeetMessage::Knock { challenge, .. }) = MeetMessage::decode(&knock.bytes) else {
        panic!("not a knock");
    };
    let elsewhere = address("203.0.113.3:5000");
    for (from, echo, is_probed) in
        [(friend(), !challenge, false), (elsewhere, challenge, false), (friend(), challenge, true)]
    {
        let answer = MeetMessage::Here { id: PlayerId(7), echo }.encode();
        assert!(answer.len() < knock.bytes.len());
        searcher.meeting.handle_datagram(searcher.now, from, &answer);
        searcher.run_for(10 * MILLISECOND);
        let is_probe = |bytes| matches!(MeetMessage::decode(bytes), Ok(MeetMessage::Probe(_)));
        assert_eq!(searcher.sent.iter().any(|(_, sent)| is_probe(&sent.bytes)), is_probed);
    }
}

#[test]
fn invented_addresses_get_twelve_datagrams_and_do_not_crowd_out_a_true_one() {
    let mut searcher = Searcher::new(true, |number, lookup| {
        let fresh = |n: u16| SocketAddr::from(([192, 0, 2, number.min(4)], 1000 + lookup * 30 + n));
        let hidden =
            ["10.0.0.1:80", "127.0.0.1:80", "169.254.169.1:80", "224.0.0.1:80", "0.1.2.3:80"];
        match number {
            // Two of the five agree with each other.
            1..=5 => (0..30).map(fresh).chain(hidden.map(address)).collect(),
            6 if lookup >= 30 => vec![friend()],
            _ => Vec::new(),
        }
    });
    searcher.run_for(400 * SECOND);
    assert_eq!(searcher.first_sent_to(friend()).0, 60 * SECOND);
    let mut counts = BTreeMap::new();
    searcher.sent.iter().for_each(|(_, sent)| *counts.entry(sent.to).or_insert(0) += 1);
    assert_eq!((counts.values().copied().max(), counts.remove(&friend())), (Some(12), Some(12)));
    assert!(counts.len() <= 256 && counts.keys().all(|to| to.to_string().starts_with("192.0.2.")));
    assert!(!searcher.notes.contains("192.0.2."), "{}", searcher.notes);
}

#[test]
fn a_few_liars_do_not_change_our_address() {
    let mut searcher = Searcher::new(true, |_, _| Vec::new());
    searcher.sees =
        |number| if number <= 3 { [192, 0, 2, 9, 0, 80] } else { [203, 0, 113, 1, 16, 0] };
    searcher.run_for(300 * SECOND);
    assert!(
        searcher.announced().len() > 9 && searcher.announced().iter().all(|&port| port == 4096)
    );
}

#[test]
fn two_randomising_routers_are_named_unless_ours_forwards_a_port() {
    for forwarded in [None, Some(address("203.0.113.1:7000")), Some(address("192.0.2.1:7000"))] {
        let mut searcher = Searcher::new(true, |_, _| vec![address("203.0.113.2:1")]);
        searcher.sees = |number| [203, 0, 113, 1, 16, number];
        searcher.meeting.handle_news(Time::ZERO, News::Forwarded(forwarded));
        searcher.run_for(10 * SECOND);
        let is_of_use = forwarded == Some(address("203.0.113.1:7000"));
        assert_eq!(searcher.announced(), [if is_of_use { 7000 } else { 1 }]);
        assert_eq!(searcher.notes.contains("Both routers"), !is_of_use);
        assert_eq!(searcher.sent, []);
    }
}

#[test]
fn a_router_that_gave_no_port_is_asked_again_and_its_late_port_is_listed() {
    let mut searcher = Searcher::new(true, |_, _| Vec::new());
    searcher.sees = |number| [203, 0, 113, 1, 16, number];
    for answer in [None, Some(address("203.0.113.1:7000"))] {
        searcher.run_for(15 * SECOND);
        searcher.meeting.handle_news(searcher.now, News::Forwarded(answer));
    }
    searcher.run_for(15 * SECOND);
    let asked = searcher.requests.iter().filter(|(_, request)| *request == Request::AskRouter);
    assert_eq!(Vec::from_iter(asked.map(|(at, _)| *at)), [5 * SECOND, 20 * SECOND]);
    assert_eq!(searcher.announced().last(), Some(&7000));
}
