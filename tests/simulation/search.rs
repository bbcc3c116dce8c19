//! Every order of delivery, loss, duplication and timer, up to a bound, over the real code.
//!
//! A datagram that is never chosen for delivery is lost. `T3_DEPTH=N` adds N more faults or timers.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::SocketAddr;
use std::rc::Rc;

use t3::Time;
use t3::app::protocol::peer::{Peer, Settings};
use t3::app::session::{Command, Exit, Protocol, Verdict};
use t3::game::Kind;
use t3::link::Config;

use crate::world::address;

/// X wins with the last of these.
const MOVES: [&str; 5] = ["A1", "B1", "A2", "B2", "A3"];

#[derive(Clone)]
struct State {
    now: Time,
    /// A step changes one peer, and shares the other with the state before it.
    peers: [Rc<Peer>; 2],
    /// Equal peers have equal numbers. A peer that has just changed has none yet.
    numbers: [Option<usize>; 2],
    addresses: [SocketAddr; 2],
    /// Receiver and bytes, sorted, as the order of arrival is free anyway.
    in_flight: Vec<(usize, Vec<u8>)>,
    /// What each player may still type, at any moment.
    to_type: [Option<Command>; 2],
    /// How many more timers may fire and datagrams be duplicated.
    budget: usize,
}

impl State {
    fn new(addresses: [&str; 2], one_listens: bool) -> Self {
        let addresses = addresses.map(address);
        let peer = |index: usize| {
            let target = Some(addresses[1 - index]).filter(|_| !one_listens || index == 0);
            let settings = Settings::new(Some(Kind::TicTacToe), 1);
            let mut config = Config::calling(target);
            config.timeout = None;
            Rc::new(Peer::new(Time::ZERO, config, settings, [index as u8; 32]))
        };
        let mut state = Self {
            now: Time::ZERO,
            peers: [0, 1].map(peer),
            numbers: [None; 2],
            addresses,
            in_flight: Vec::new(),
            to_type: [None, None],
            budget: 0,
        };
        (0..2).for_each(|index| state.act(index, |_, _| ()));
        state
    }

    fn act(&mut self, index: usize, action: impl FnOnce(&mut Peer, Time)) {
        let peer = Rc::make_mut(&mut self.peers[index]);
        self.numbers[index] = None;
        action(peer, self.now);
        while let Some(transmit) = peer.poll_transmit(self.now) {
            self.in_flight.push((1 - index, transmit.bytes));
        }
        while peer.poll_event().is_some() {}
    }

    fn deliver(&mut self, (to, bytes): (usize, Vec<u8>)) {
        let from = self.addresses[1 - to];
        self.act(to, |peer, now| peer.handle_datagram(now, from, &bytes));
    }

    fn fire_timer(&mut self, index: usize) {
        self.now = self.now.max(self.peers[index].poll_timeout().unwrap_or_default());
        self.act(index, Peer::handle_timeout);
    }

    fn successors(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut branch = |cost: usize, change: &dyn Fn(&mut Self)| {
            if let Some(budget) = self.budget.checked_sub(cost) {
                let mut next = Self { budget, ..self.clone() };
                change(&mut next);
                next.in_flight.sort();
                all.push(next);
            }
        };
        for which in 0..self.in_flight.len() {
            branch(1, &|next| next.deliver(next.in_flight[which].clone()));
            branch(0, &|next| {
                let datagram = next.in_flight.remove(which);
                next.deliver(datagram);
            });
        }
        for index in 0..2 {
            branch(1, &|next| next.fire_timer(index));
            if let Some(command) = &self.to_type[index] {
                branch(0, &|next| {
                    next.to_type[index] = None;
                    next.act(index, |peer, now| peer.command(now, command.clone()));
                });
            }
        }
        all
    }

    /// Runs on a perfect network until `moves` have been made and acknowledged, or both have left.
    fn heal(&mut self, moves: usize) {
        for _ in 0..10_000 {
            let made = |peer: &Peer| peer.state().game.moves().len();
            let mover = self.peers.iter().position(|p| p.state().is_our_turn() && made(p) < moves);
            let timers =
                (0..2).filter_map(|index| Some((self.peers[index].poll_timeout()?, index)));
            if !self.in_flight.is_empty() {
                let datagram = self.in_flight.remove(0);
                self.deliver(datagram);
            } else if let Some(index) = mover {
                self.act(index, |peer, now| {
                    peer.command(now, Command::Move(MOVES[made(peer)].into()))
                });
            } else if moves < MOVES.len() && self.peers.iter().all(|peer| made(peer) == moves) {
                return;
            } else if let Some((_, index)) = timers.min() {
                self.fire_timer(index);
            } else {
                return;
            }
        }
        panic!("no end in sight");
    }

    /// `known` has every peer so far, as its `Debug` text.
    fn number_the_peers(&mut self, known: &mut BTreeMap<String, usize>) {
        for (peer, number) in self.peers.iter().zip(&mut self.numbers) {
            let next = known.len();
            number.get_or_insert_with(|| *known.entry(format!("{peer:?}")).or_insert(next));
        }
    }

    fn check(&self) {
        let [a, b] = self.peers.each_ref().map(|peer| peer.state());
        if [a, b].iter().all(|state| state.is_playing() || state.series.played() > 0) {
            assert_ne!(a.side, b.side, "two x or none");
        }
        if a.series.played() > 0 && b.series.played() > 0 {
            assert_eq!(a.series, b.series.reversed(), "two different results");
            assert_eq!(a.game.moves(), b.game.moves());
        }
    }

    fn check_can_finish(mut self) {
        self.in_flight.clear();
        self.heal(MOVES.len());
        self.check();
        assert_eq!(self.peers.each_ref().map(|peer| peer.exit()), [Some(Exit::Result); 2]);
    }
}

/// Returns how many states there were, and the verdicts that side 0 reached in them.
fn explore(mut start: State, budget: usize) -> (usize, Vec<Verdict>) {
    start.budget = budget + std::env::var("T3_DEPTH").map_or(0, |depth| depth.parse().unwrap());
    let (mut seen, mut to_visit, mut score) = (HashSet::new(), vec![start], [0, 0]);
    let (mut known, mut have_finished) = (BTreeMap::new(), HashSet::new());
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    while let Some(mut state) = to_visit.pop() {
        state.number_the_peers(&mut known);
        let State { now, numbers, budget, .. } = state;
        let may_type = state.to_type.each_ref().map(Option::is_some);
        if seen.insert(hasher.hash_one((now, numbers, &state.in_flight, may_type, budget))) {
            state.check();
            let series = state.peers[0].state().series;
            score = [score[0] + series.wins, score[1] + series.losses];
            to_visit.extend(state.successors());
            // This check throws away what is in flight, so many states share it.
            if have_finished.insert((now, numbers)) {
                state.check_can_finish();
            }
        }
    }
    println!("{} states", seen.len());
    let reached =
        [Verdict::Win, Verdict::Loss].into_iter().zip(score).filter(|&(_, count)| count > 0);
    (seen.len(), reached.map(|(verdict, _)| verdict).collect())
}

const APART: [&str; 2] = ["192.0.2.2:4098", "192.0.2.1:4098"];

fn before_the_last_move(to_type: [Option<Command>; 2]) -> State {
    let mut state = State::new(APART, false);
    state.heal(MOVES.len() - 1);
    State { to_type, ..state }
}

#[test]
fn two_callers_always_settle_on_one_x() {
    assert!(explore(State::new(APART, false), 1).0 > 1000);
}

#[test]
fn two_callers_that_see_the_same_address_always_settle_on_one_x() {
    assert!(explore(State::new([APART[0]; 2], false), 1).0 > 1000);
}

#[test]
fn a_caller_and_a_listener_always_settle_on_one_x() {
    assert!(explore(State::new(APART, true), 1).0 > 1000);
}

#[test]
fn the_last_move_always_gives_one_result() {
    let start = before_the_last_move([Some(Command::Move("A3".into())), None]);
    assert_eq!(explore(start, 2).1, [Verdict::Win]);
}

#[test]
fn a_resignation_that_crosses_the_last_move_always_gives_one_result() {
    let start = before_the_last_move([Some(Command::Move("A3".into())), Some(Command::Resign)]);
    assert_eq!(explore(start, 1).1, [Verdict::Win]);
}

#[test]
fn two_resignations_always_give_one_result() {
    let start = before_the_last_move([Some(Command::Resign), Some(Command::Resign)]);
    assert_eq!(explore(start, 1).1, [Verdict::Win, Verdict::Loss]);
}
