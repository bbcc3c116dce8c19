//! Two players meet through an honest DHT, each from behind a row of Linux NATs with no firewall.
//!
//! Such a NAT records a datagram that comes before it was opened, and then gives the player another
//! port for that sender. One router joins the two rows, so a TTL that is one too high does harm.

use std::net::SocketAddr;
use std::time::Duration;

use t3::Time;
use t3::link::{Config, Link, Transmit};
use t3::meet::{Meeting, News, Request};

use super::internet::{NODES, config, node, pong};
use crate::stepping::Simulation;
use crate::world::SECOND;

const USUAL_TTL: u32 = 64;
/// How long Linux keeps the record of a flow that is idle.
const FLOW_LASTS: Duration = Duration::from_secs(30);

/// What a NAT has recorded for datagrams between the two players.
#[derive(Debug, Clone, Copy)]
struct Flow {
    /// The player's datagram came first, so the port leads to the player.
    is_outbound: bool,
    ends_at: Time,
}

struct Player {
    public: SocketAddr,
    /// The innermost first.
    nats: Vec<Option<Flow>>,
    starts_at: Time,
    meeting: Option<Meeting>,
    link: Link,
}

struct World {
    now: Time,
    players: [Player; 2],
    listed: Vec<SocketAddr>,
    /// What the count of hops gives, for a row of this many NATs.
    count_hops: fn(u32) -> Option<u32>,
}

impl World {
    fn new(depths: [usize; 2], pause: Duration, count_hops: fn(u32) -> Option<u32>) -> Self {
        let players = [0, 1].map(|index: u8| Player {
            public: ([203, 0, 113, 1 + index], 4096).into(),
            nats: vec![None; depths[usize::from(index)]],
            starts_at: pause * index.into(),
            meeting: None,
            link: Link::new(Time::ZERO, Config::listening(), [index; 32]),
        });
        Self { now: Time::ZERO, players, listed: Vec::new(), count_hops }
    }

    fn meet_within(mut self, time: Duration) -> bool {
        self.run_for(self.players[1].starts_at + time);
        self.players.iter().all(|it| it.meeting.as_ref().is_some_and(Meeting::has_found_anyone))
    }

    /// Returns true if a datagram from player `from` reaches the other.
    fn carry(&mut self, from: usize, mut ttl: u32) -> bool {
        let now = self.now;
        let touch = |nat: &mut Option<Flow>, is_outbound: bool| {
            let live = nat.filter(|flow| now < flow.ends_at);
            let is_outbound = live.map_or(is_outbound, |flow| flow.is_outbound);
            *nat = Some(Flow { is_outbound, ends_at: now + FLOW_LASTS });
            is_outbound
        };
        for nat in &mut self.players[from].nats {
            ttl -= 1;
            if ttl == 0 || nat.is_some_and(|flow| !flow.is_outbound && now < flow.ends_at) {
                // It has died, or it leaves from a port that the other side does not let in.
                return false;
            }
            touch(nat, true);
        }
        ttl > 1 && self.players[1 - from].nats.iter_mut().rev().all(|nat| touch(nat, false))
    }

    fn run_request(&mut self, index: usize, request: Request) -> Vec<News> {
        match request {
            Request::CountHops { .. } => {
                vec![News::Hops((self.count_hops)(self.players[index].nats.len() as u32))]
            }
            Request::Open { ttl, .. } => {
                self.carry(index, ttl);
                Vec::new()
            }
            Request::LookUp => {
                let mut news = vec![News::Listed(self.listed.clone()); NODES.into()];
                news.push(News::LookedUp { nodes: (1..=NODES).map(node).collect() });
                news
            }
            Request::Announce(_) => {
                self.listed.push(self.players[index].public);
                vec![News::Announced { is_stored: true }]
            }
            Request::CheckRoute(..) | Request::AskRouter(_) => Vec::new(),
        }
    }

    fn send(&mut self, index: usize, Transmit { to, bytes }: Transmit) {
        let from = self.players[index].public;
        if to != self.players[1 - index].public {
            let meeting = self.players[index].meeting.as_mut().unwrap();
            let seen = [203, 0, 113, 1 + index as u8, 16, 0];
            meeting.handle_datagram(self.now, to, &pong(&bytes, seen));
        } else if self.carry(index, USUAL_TTL)
            && let Some(meeting) = &mut self.players[1 - index].meeting
        {
            meeting.handle_datagram(self.now, from, &bytes);
        }
    }

    /// Returns false if the player has nothing to do.
    fn step(&mut self, index: usize) -> bool {
        let now = self.now;
        let player = &mut self.players[index];
        if now < player.starts_at {
            return false;
        }
        let start = || Meeting::new(now, config(true), [index as u8; 32]);
        let meeting = player.meeting.get_or_insert_with(start);
        meeting.update(now, &mut player.link);
        if let Some(request) = meeting.poll_request(now) {
            for news in self.run_request(index, request) {
                self.players[index].meeting.as_mut().unwrap().handle_news(now, news);
            }
        } else if let Some(transmit) = meeting.poll_transmit(now) {
            self.send(index, transmit);
        } else {
            return false;
        }
        true
    }
}

impl Simulation for World {
    fn clock(&mut self) -> &mut Time {
        &mut self.now
    }

    fn next_deadline(&self) -> Option<Time> {
        let deadline =
            |it: &Player| it.meeting.as_ref().map_or(Some(it.starts_at), Meeting::poll_timeout);
        self.players.iter().filter_map(deadline).min()
    }

    fn handle_deadlines(&mut self) {
        while self.step(0) || self.step(1) {}
    }
}

#[test]
fn players_behind_one_two_or_three_nats_meet_in_seconds() {
    for depths in (1..=3).flat_map(|a| (1..=3).map(move |b| [a, b])) {
        for pause in [0, 1, 20] {
            let world = World::new(depths, pause * SECOND, Some);
            assert!(world.meet_within(5 * SECOND), "{depths:?}, {pause} s apart");
        }
    }
}

#[test]
fn a_ttl_that_is_too_low_or_too_high_keeps_them_apart() {
    assert!(!World::new([2, 2], SECOND, |_| Some(1)).meet_within(100 * SECOND));
    assert!(!World::new([1, 1], SECOND, |_| Some(2)).meet_within(100 * SECOND));
}

#[test]
fn with_no_count_of_the_hops_two_nats_are_opened() {
    assert!(World::new([2, 2], SECOND, |_| None).meet_within(5 * SECOND));
}
