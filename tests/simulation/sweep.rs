//! Whole games under every fault at once, each made from one seed.
//!
//! `T3_SEEDS=1000000` runs more of them, and `T3_SEED=N` runs just that one.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::app::faults::{Faults, Outage};
use t3::app::session::{Command, Exit};
use t3::game::Kind;

use crate::world::{Host, MILLISECOND, SECOND, World, stranger};

#[derive(Debug, Clone, Copy)]
enum Mishap {
    KillAndRestart,
    NewPort,
    NewAddress,
    Replay,
    Resignations,
}

fn up_to(rng: &mut ChaCha8Rng, most: Duration) -> Duration {
    // Squared, so that short times, where the races are, come up most.
    most.mul_f64(rng.random::<f64>().powi(2))
}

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
    for host in &mut world.hosts {
        (host.secret, host.thinks) = (secret, Some(thinks));
        (host.settings.game, host.settings.games) = (Some(kind), games);
    }
    if let Some(host) = world.hosts.get_mut(rng.random_range(0..4)) {
        host.listens = true;
    }
    world
}

/// Returns how many bytes the stranger sent.
fn replay(world: &mut World, rng: &mut ChaCha8Rng, victim: usize) -> usize {
    let mut from_stranger = 0;
    for _ in 0..20 {
        let sender = &world.hosts[1 - victim];
        let Some((_, old)) = sender.sent.choose(rng).cloned() else { break };
        if old.to == stranger() {
            // Passing that on would be a true proof of the stranger's address.
            continue;
        }
        let from = if rng.random_bool(0.5) { sender.source } else { stranger() };
        from_stranger += if from == stranger() { old.bytes.len() } else { 0 };
        world.inject(victim, from, &old.bytes);
        world.run_for(up_to(rng, SECOND / 20));
    }
    from_stranger
}

/// Tells whether a side was cut off before the end.
fn play(seed: u64, story: &mut Vec<String>) -> bool {
    let rng = &mut ChaCha8Rng::seed_from_u64(!seed);
    let faults = faults(rng);
    story.push(format!("{faults:?}"));
    let mut world = build(World::new(seed, faults), rng);
    let early = rng.random_range(0..2);
    world.start(early);
    if rng.random_bool(0.67) {
        world.run_for(up_to(rng, 15 * SECOND));
    }
    world.start(1 - early);

    // One side has all the bad luck: two that move or restart at once cannot find each other.
    let (unlucky, mut was_killed, mut from_stranger) = (rng.random_range(0..2), false, 0);
    for _ in 0..rng.random_range(0..4) {
        world.run_for(up_to(rng, 4 * SECOND));
        use Mishap::*;
        let mishap =
            *[KillAndRestart, NewPort, NewAddress, Replay, Resignations].choose(rng).unwrap();
        story.push(format!("{:?}: {mishap:?}", world.now));
        match mishap {
            KillAndRestart if !world.hosts[unlucky].has_moved => {
                world.kill(unlucky);
                world.run_for(up_to(rng, 5 * SECOND));
                world.start(unlucky);
                was_killed = true;
            }
            NewPort | NewAddress if world.hosts.iter().all(Host::is_playing) => {
                let host = &mut world.hosts[unlucky];
                host.source.set_port(rng.random_range(50_001..60_000));
                if let (NewAddress, true) = (mishap, host.source.is_ipv4()) {
                    host.source.set_ip([198, 51, 100, 7].into());
                }
                host.has_moved = true;
            }
            Resignations => {
                for _ in 0..2 {
                    world.command(rng.random_range(0..2), Command::Resign);
                    world.run_for(up_to(rng, SECOND / 10));
                }
            }
            _ => {
                let victim = rng.random_range(0..2);
                from_stranger += replay(&mut world, rng, victim);
            }
        }
    }
    let exits = world.finish();
    check_safety(&world);
    let sent = world.hosts.iter().flat_map(|host| &host.sent).map(|(_, transmit)| transmit);
    let to_stranger: usize = sent.filter(|t| t.to == stranger()).map(|t| t.bytes.len()).sum();
    assert!(to_stranger <= 3 * from_stranger, "{to_stranger} bytes for {from_stranger}");

    let came_back_too_late = was_killed && world.hosts[unlucky].starts().is_empty();
    let mut expected = [Exit::Result; 2];
    expected[unlucky] = if came_back_too_late { Exit::PeerGone } else { Exit::Result };
    // A peer that must first be found again, at a polite pace, can miss the 30 s of an ending.
    let may_be_cut_off = (was_killed || world.hosts[unlucky].has_moved) && faults.loss >= 0.4;
    let is_cut_off =
        exits != expected && exits.iter().all(|exit| matches!(exit, Exit::Result | Exit::PeerGone));
    assert!(
        exits == expected || (is_cut_off && may_be_cut_off),
        "{:?}",
        world.hosts.each_ref().map(Host::ends)
    );
    is_cut_off
}

/// Whatever happens, two results for one game agree.
fn check_safety(world: &World) {
    let [ours, theirs] = world
        .hosts
        .each_ref()
        .map(|host| Vec::from_iter(host.starts().into_iter().zip(host.ends())));
    for (our_start, our_end) in ours {
        let round = our_start.series.played();
        let Some((their_start, their_end)) =
            theirs.iter().find(|game| game.0.series.played() == round)
        else {
            continue;
        };
        assert_eq!(our_start.side, their_start.side.other(), "exactly one side is x");
        let (our_result, their_result) =
            (our_end.verdict.result(our_start.side), their_end.verdict.result(their_start.side));
        if our_result.is_finished() && their_result.is_finished() {
            assert_eq!((our_result, our_end.reason), (their_result, their_end.reason));
            assert_eq!(
                (&our_end.moves, our_end.series),
                (&their_end.moves, their_end.series.reversed())
            );
        }
    }
}

#[test]
fn every_seed_ends_with_one_x_the_same_moves_and_the_same_result() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("T3_SEED").map_or(0..number("T3_SEEDS").unwrap_or(3000), |one| one..one + 1);
    let (mut cut_off, count) = (0, seeds.end - seeds.start);
    for seed in seeds {
        let mut story = Vec::new();
        let outcome = catch_unwind(AssertUnwindSafe(|| play(seed, &mut story)));
        cut_off +=
            u64::from(outcome.unwrap_or_else(|_| panic!("T3_SEED={seed} fails: {story:#?}")));
    }
    println!("{count} seeds; in {cut_off}, a side was cut off after a move or a restart");
    assert!(cut_off <= 1 + count / 2000);
}
