//! One player's search through a DHT that the test plays. There is no socket here.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use t3::Time;
use t3::link::{Config, Link, Transmit};
use t3::meet::wire::{MeetMessage, PlayerId};
use t3::meet::{MeetConfig, MeetEvent, Meeting, News, Origin, Outside, Request};

use crate::stepping::Simulation;
use crate::world::{MILLISECOND, SECOND, address};

pub const NODES: u8 = 12;

pub fn node(number: u8) -> SocketAddr {
    ([198, 51, 100, number], 6881).into()
}

pub fn config(uses_internet: bool) -> MeetConfig {
    MeetConfig {
        room: 4711,
        origin: Origin::Typed,
        uses_internet,
        stays_on_machine: false,
        timeout: None,
        command: "t3 meet",
    }
}

/// A node's answer to `ping`, which it has seen come from `seen`.
pub fn pong(ping: &[u8], seen: [u8; 6]) -> Vec<u8> {
    let transaction = &ping[ping.len() - 16..][..9];
    [&b"d2:ip6:"[..], &seen, b"1:rde", transaction, b"1:y1:re"].concat()
}

fn friend() -> SocketAddr {
    address("203.0.113.2:5000")
}

struct Searcher {
    now: Time,
    meeting: Meeting,
    link: Link,
    /// What the node with this number lists beside us, in the lookup with this number.
    lists: fn(u8, u16) -> Vec<SocketAddr>,
    /// The address that the node with this number says it sees.
    sees: fn(u8) -> [u8; 6],
    /// The nodes up to this number list what we announce.
    storing_nodes: u8,
    hops: u32,
    lookups: u16,
    requests: Vec<(Time, Request)>,
    /// All but the pings.
    sent: Vec<(Time, Transmit)>,
    notes: String,
}

impl Searcher {
    fn new(uses_internet: bool, lists: fn(u8, u16) -> Vec<SocketAddr>) -> Self {
        let mut meeting = Meeting::new(Time::ZERO, config(uses_internet), [1; 32]);
        meeting.handle_news(Time::ZERO, News::Forwarded(None));
        Self {
            now: Time::ZERO,
            meeting,
            link: Link::new(Time::ZERO, Config::listening(), [2; 32]),
            lists,
            sees: |_| [203, 0, 113, 1, 16, 0],
            storing_nodes: NODES,
            hops: 1,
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
                let mut listed = (self.lists)(number, self.lookups);
                if number <= self.storing_nodes {
                    let ours = |port| SocketAddr::from(([203, 0, 113, 1], port));
                    listed.extend(self.announced().into_iter().map(ours));
                }
                self.meeting.handle_news(self.now, News::Listed(listed));
            }
            self.lookups += 1;
            let nodes = (1..=NODES).map(node).collect();
            self.meeting.handle_news(self.now, News::LookedUp { nodes });
        } else if let Request::Announce(_) = request {
            self.meeting.handle_news(self.now, News::Announced { is_stored: true });
        } else if let Request::CountHops { .. } = request {
            self.meeting.handle_news(self.now, News::Hops(Some(self.hops)));
        }
        self.requests.push((self.now, request));
    }

    fn send(&mut self, transmit: Transmit) {
        let Some(number) = (1..=NODES).find(|&number| node(number) == transmit.to) else {
            self.sent.push((self.now, transmit));
            return;
        };
        let pong = pong(&transmit.bytes, (self.sees)(number));
        self.meeting.handle_datagram(self.now, transmit.to, &pong);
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
        Vec::from_iter(searcher.requests[..4].iter().map(|(_, request)| request.clone()));
    let nodes = (1..=NODES).map(node).collect();
    let count = Request::CountHops { public_ip: [203, 0, 113, 1].into(), nodes };
    let open = Request::Open { to: friend(), ttl: 2 };
    assert_eq!(requests, [Request::LookUp, count, open, Request::Announce(4096)]);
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
    let asked =
        searcher.requests.iter().filter(|(_, request)| matches!(request, Request::AskRouter(_)));
    assert_eq!(Vec::from_iter(asked.map(|(at, _)| *at)), [5 * SECOND, 20 * SECOND]);
    assert_eq!(searcher.announced().last(), Some(&7000));
}

#[test]
fn liars_cause_no_advice_but_a_listed_player_who_is_silent_does() {
    let liars: [fn(u8, u16) -> Vec<SocketAddr>; 4] = [
        |number, _| Vec::from_iter((number <= 2).then(friend)),
        |number, _| Vec::from_iter((number <= 4).then(|| address("203.0.113.2:1"))),
        |number, _| Vec::from_iter((number <= 4).then(|| address("203.0.113.1:9"))),
        // These outnumber the nodes that have stored our address.
        |number, _| Vec::from_iter((number > 8).then(friend)),
    ];
    for (lists, storing_nodes) in liars.into_iter().zip([NODES, NODES, NODES, 3]) {
        let mut searcher = Searcher::new(true, lists);
        searcher.storing_nodes = storing_nodes;
        searcher.run_for(100 * SECOND);
        let (_, after) = searcher.notes.split_once("Waiting for the other side.").unwrap();
        assert!(after.starts_with("Nobody else is listed") && after.ends_with("says there."));
    }
    let mut searcher = Searcher::new(true, |number, _| Vec::from_iter((number > 3).then(friend)));
    searcher.run_for(15 * SECOND);
    assert!(searcher.notes.contains("lists 203.0.113.2:5000, but it does not answer"));
}

#[test]
fn a_port_on_a_router_off_our_path_makes_us_ask_for_another() {
    let mut searcher = Searcher::new(true, |_, _| Vec::new());
    searcher.meeting.handle_news(Time::ZERO, News::Forwarded(Some(address("192.0.2.1:7000"))));
    searcher.run_for(SECOND);
    let outside = Outside { ip: [203, 0, 113, 1].into(), is_next_hop: true };
    assert!(searcher.requests.contains(&(Time::ZERO, Request::AskRouter(Some(outside)))));
}

#[test]
fn upnp_is_not_advised_for_a_router_where_it_cannot_help() {
    for (hops, refuses, advice) in [
        (1, false, "one of the routers"),
        (2, false, "the other side's"),
        (1, true, "the other side's"),
    ] {
        let mut searcher = Searcher::new(true, |_, _| vec![address("203.0.113.2:1")]);
        searcher.sees = |number| [203, 0, 113, 1, 16, number];
        searcher.hops = hops;
        if refuses {
            searcher.meeting.handle_news(Time::ZERO, News::RouterGivesNoPort);
        }
        searcher.run_for(10 * SECOND);
        assert!(
            searcher.notes.contains(&format!("Turn on UPnP in {advice}")),
            "{}",
            searcher.notes
        );
    }
}

#[test]
fn a_router_that_shows_two_ports_in_turn_does_not_renew_the_knocks_for_ever() {
    let mut searcher = Searcher::new(true, |_, _| vec![friend()]);
    for _ in 0..10 {
        searcher.sees = |_| [203, 0, 113, 1, 16, 0];
        searcher.run_for(12 * SECOND);
        searcher.sees = |_| [203, 0, 113, 1, 17, 0];
        searcher.run_for(12 * SECOND);
    }
    assert!(searcher.sent.len() <= 24, "{} knocks", searcher.sent.len());
}

#[test]
fn a_listing_that_few_nodes_have_is_renewed_early_but_not_for_long() {
    for (storing_nodes, announcements) in [(NODES, 1), (4, 5)] {
        let mut searcher = Searcher::new(true, |_, _| Vec::new());
        searcher.storing_nodes = storing_nodes;
        searcher.run_for(19 * SECOND);
        assert_eq!(searcher.announced().len(), announcements);
    }
}
