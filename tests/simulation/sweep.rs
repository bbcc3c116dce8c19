//! Whole games under every fault at once, each made from one seed.
//!
//! `T3_SEEDS=1000000` runs more of them, and `T3_SEED=N` runs just that one. With both, the run
//! starts at N.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::app::faults::{Faults, Outage};
use t3::app::protocol::peer::Features;
use t3::app::session::{Command, Exit, Special, TimeControl};
use t3::game::{Kind, Side};

use crate::mishaps::{Luck, MISHAPS, kill_around_the_end, strike, up_to};
use crate::results::check_results;
use crate::stepping::Simulation;
use crate::world::{Host, MILLISECOND, SECOND, World, stranger};

fn faults(rng: &mut ChaCha8Rng) -> Faults {
    let mut rate = |most| if rng.random_bool(0.5) { rng.random_range(0.0..most) } else { 0.0 };
    let [duplicate, reorder, corrupt] = [0.3, 0.3, 0.1].map(&mut rate);
    let outage = Outage { down: MILLISECOND + up_to(rng, SECOND / 2), up: SECOND };
    Faults {
        loss: f64::from(rng.random_range(0..=7)) / 10.0,
        duplicate,
        reorder,
        corrupt,
        delay: up_to(rng, 200 * MILLISECOND),
        jitter: up_to(rng, 30 * MILLISECOND),
        outage: rng.random_bool(0.2).then_some(outage),
    }
}

/// Each side may see the other anywhere, even at the address where it is seen itself.
fn translate_addresses(world: &mut World, rng: &mut ChaCha8Rng) {
    let is_ipv6 = rng.random_bool(0.2);
    for host in &mut world.hosts {
        let last = rng.random_range(1..3);
        let ip = if is_ipv6 {
            [0x2001, 0xdb8, 0, 0, 0, 0, 0, last.into()].into()
        } else {
            [10, 0, 0, last].into()
        };
        host.named_as = SocketAddr::new(ip, rng.random_range(4098..4100));
        host.source = SocketAddr::new(ip, *[host.named_as.port(), 50_000].choose(rng).unwrap());
    }
}

fn build(mut world: World, rng: &mut ChaCha8Rng) -> World {
    if rng.random_bool(0.5) {
        translate_addresses(&mut world, rng);
    }
    let secret = rng.random_bool(0.1).then_some("tea");
    let kind = if rng.random_bool(0.005) { Kind::Chess } else { Kind::TicTacToe };
    let games = *[1, 1, 1, 3].choose(rng).unwrap();
    let thinks = *[Duration::ZERO, SECOND / 2, 4 * SECOND].choose(rng).unwrap();
    let (has_clock, saves, stays_for_rematch) =
        (rng.random_bool(0.3), rng.random_bool(0.5), rng.random_bool(0.1));
    for host in &mut world.hosts {
        // About as long as a game takes, so that the last move and the end of the time often cross.
        let time = MILLISECOND + (4 * thinks + SECOND).mul_f64(rng.random());
        let control = TimeControl { time, increment: up_to(rng, SECOND / 2) };
        host.settings.clock = (has_clock && rng.random_bool(0.8)).then_some(control);
        host.settings.saves = saves && rng.random_bool(0.9);
        if stays_for_rematch {
            host.settings.features = Features::ALL;
        }
        host.settings.side = [Side::First, Side::Second].get(rng.random_range(0..6)).copied();
        host.secret = secret;
        host.thinks = Some(thinks);
        host.settings.game = Some(kind);
        host.settings.games = games;
    }
    if let Some(host) = world.hosts.get_mut(rng.random_range(0..4)) {
        host.listens = true;
    }
    world
}

fn ask_for_a_rematch(world: &mut World, rng: &mut ChaCha8Rng) {
    world.run_until(|world| world.hosts.iter().all(|host| host.peer().state().exit.is_some()));
    let first = rng.random_range(0..2);
    for index in [first, 1 - first] {
        // The wait is 20 s, so some answers cross its end.
        let late = 19 * SECOND + 2 * SECOND.mul_f64(rng.random());
        world.run_for(if rng.random_bool(0.3) { late } else { up_to(rng, SECOND) });
        world.command(index, Command::Special(Special::Rematch));
    }
}

/// Tells whether a side was cut off before the end.
fn play(seed: u64, story: &mut Vec<String>) -> bool {
    let rng = &mut ChaCha8Rng::seed_from_u64(!seed);
    let faults = faults(rng);
    let mut world = build(World::new(seed, faults), rng);
    story.push(format!("{faults:?} {:?}", world.hosts.each_ref().map(|host| &host.settings)));
    let early = rng.random_range(0..2);
    world.start(early);
    if rng.random_bool(0.67) {
        world.run_for(up_to(rng, 15 * SECOND));
    }
    world.start(1 - early);

    let mut luck = Luck { unlucky: rng.random_range(0..2), ..Luck::default() };
    for _ in 0..rng.random_range(0..5) {
        world.run_for(up_to(rng, 4 * SECOND));
        let mishap = *MISHAPS.choose(rng).unwrap();
        story.push(format!("{:?}: {mishap:?}, with host {} unlucky", world.now, luck.unlucky));
        strike(&mut world, rng, &mut luck, mishap);
    }
    if rng.random_bool(0.3) && kill_around_the_end(&mut world, rng, &mut luck) {
        story
            .push(format!("{:?}: host {} is back from a kill at the end", world.now, luck.unlucky));
    }
    let has_rematch = world.hosts[0].settings.features == Features::ALL;
    if has_rematch {
        ask_for_a_rematch(&mut world, rng);
    }
    let exits = world.finish();
    check_results(&world);
    let sent = world.hosts.iter().flat_map(|host| &host.sent).map(|(_, transmit)| transmit);
    let to_stranger: usize = sent.filter(|t| t.to == stranger()).map(|t| t.bytes.len()).sum();
    assert!(to_stranger <= 3 * luck.bytes_from_stranger, "{to_stranger} bytes went to a stranger");

    // Whoever was killed, a series that one side has seen to its end has ended for both.
    let has_missed_the_end = |index: usize| {
        world.hosts[1 - index].has_shown_the_end() && !world.hosts[index].has_shown_the_end()
    };
    let is_expected = |index: usize| match exits[index] {
        _ if has_missed_the_end(index) && !luck.has_quit.contains(&true) => false,
        Exit::Result => true,
        Exit::Quit => luck.has_quit[index],
        Exit::PeerGone => {
            let came_back_too_late =
                luck.was_killed[index] && world.hosts[index].starts().is_empty();
            came_back_too_late || luck.has_quit[1 - index]
        }
        _ => false,
    };
    // A peer that must first be found again, at a polite pace, can miss the 30 s of an ending.
    let was_lost = luck.was_killed.contains(&true) || world.hosts[luck.unlucky].has_moved;
    // So can a side that begins a rematch just as the other leaves, if every close is lost.
    let is_in_a_lone_rematch = |index: usize| {
        has_rematch && world.hosts[index].starts().len() > world.hosts[1 - index].starts().len()
    };
    let is_cut_off = |index| {
        exits[index] == Exit::PeerGone
            && ((was_lost && faults.loss >= 0.4) || is_in_a_lone_rematch(index))
    };
    assert!(
        (0..2).all(|index| is_expected(index) || is_cut_off(index)),
        "{exits:?} {:?}",
        world.hosts.each_ref().map(Host::ends)
    );
    !(0..2).all(is_expected)
}

#[test]
fn every_seed_ends_with_one_x_the_same_moves_and_the_same_result() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("T3_SEED");
    let count = number("T3_SEEDS").unwrap_or(if first.is_some() { 1 } else { 3000 });
    let seeds = first.unwrap_or(0)..first.unwrap_or(0) + count;
    let (mut cut_off, mut failed) = (0, Vec::new());
    for seed in seeds {
        let mut story = Vec::new();
        match catch_unwind(AssertUnwindSafe(|| play(seed, &mut story))) {
            Ok(was_cut_off) => cut_off += u64::from(was_cut_off),
            Err(_) => failed.push(format!("T3_SEED={seed} fails: {story:#?}")),
        }
        if failed.len() == 10 {
            break;
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
    println!("{count} seeds; in {cut_off}, a side was cut off after a move or a restart");
    assert!(cut_off <= 1 + count / 2000);
}
