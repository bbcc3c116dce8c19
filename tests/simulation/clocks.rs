//! Clocks between peers.

use std::collections::HashSet;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::Time;
use t3::app::faults::{Faults, Path};
use t3::app::protocol::peer::{Features, Peer, Settings};
use t3::app::server::{Server, ServerConfig, ServerInput, ServerOutput, Service};
use t3::app::session::{
    Command, Exit, GameEvent, GameResult, Protocol, Special, TimeControl, Verdict,
};
use t3::game::{Kind, Level, Side};
use t3::link::Config;

use crate::stepping::Simulation;
use crate::world::{Host, MILLISECOND, SECOND, World, address};

fn control(time: u32, increment: u32) -> Option<TimeControl> {
    Some(TimeControl { time: time * SECOND, increment: increment * SECOND })
}

fn timed(time: u32, increment: u32) -> World {
    World::clean().with_settings(|settings| settings.clock = control(time, increment))
}

/// What x and o have left, as this host shows it.
fn shown(world: &World, index: usize) -> [Duration; 2] {
    let clock = world.hosts[index].events.iter().rev().find_map(|event| match event {
        GameEvent::Clock(clock) => Some(clock),
        _ => None,
    });
    [Side::First, Side::Second].map(|side| clock.unwrap().left(world.now, side))
}

#[test]
fn a_player_is_charged_for_thinking_and_never_for_the_network() {
    let faults = Faults { delay: 3 * SECOND, loss: 0.3, ..Faults::default() };
    let mut world = World::new(1, faults).with_settings(|settings| settings.clock = control(2, 1));
    (0..2).for_each(|index| world.start(index));
    for (number, text) in ["A1", "B1", "A2", "B2", "A3"].into_iter().enumerate() {
        world.run_until(|world| world.hosts[number % 2].peer().state().is_our_turn());
        world.run_for(1500 * MILLISECOND / 4);
        world.command(number % 2, Command::Move(text.into()));
    }
    assert_eq!(world.finish(), [Exit::Result; 2]);
    let expected = [4250 * MILLISECOND, 3625 * MILLISECOND];
    assert_eq!([shown(&world, 0), shown(&world, 1)], [expected; 2]);
}

#[test]
fn a_move_counts_up_to_the_last_millisecond_though_it_arrives_later() {
    for (early_by, reason) in [(MILLISECOND, "three in a row"), (Duration::ZERO, "out of time")] {
        let mut world = timed(5, 0).begun();
        world.play("A1 B1 A2 B2");
        world.run_for(shown(&world, 0)[0] - early_by);
        world.command(0, Command::Move("A3".into()));
        assert_eq!(world.finish(), [Exit::Result; 2]);
        assert!(world.hosts.iter().all(|host| host.ends()[0].reason == reason));
        let verdict = if early_by.is_zero() { Verdict::Win } else { Verdict::Loss };
        assert_eq!(world.hosts[1].ends()[0].verdict, verdict);
    }
}

#[test]
fn the_shorter_clock_counts_and_both_are_told() {
    for (longer, words) in [(control(300, 3), "The shorter counts: 1m"), (None, "both have it: 1m")]
    {
        let mut world = timed(60, 0);
        world.hosts[0].settings.clock = longer;
        let world = world.begun();
        assert!(world.hosts.iter().all(|host| host.was_told(words)));
        assert_eq!([shown(&world, 0)[1], shown(&world, 1)[1]], [60 * SECOND; 2]);
    }
}

#[test]
fn with_an_older_peer_there_is_no_clock_and_the_user_is_told() {
    let mut world = timed(1, 0);
    world.hosts[1].settings.features = Features::NONE;
    let mut world = world.begun();
    world.run_for(5 * SECOND);
    assert!(world.hosts.iter().all(Host::is_playing));
    assert!(world.hosts[0].was_told("A clock is not available"));
}

#[test]
fn a_restart_gives_back_no_thinking_time_and_costs_none() {
    let mut world =
        timed(60, 0).with_settings(|settings| settings.game = Some(Kind::Chess)).begun();
    world.play("e2:e4 e7:e5 d2:d4");
    world.run_for(20 * SECOND);
    let [white, black] = shown(&world, 1);
    world.kill(1);
    world.hosts[1].settings.clock = None;
    world.run_for(100 * SECOND);
    world.restart(1);
    let resumed = shown(&world, 1);
    assert_eq!(resumed[0], white);
    // The survivor last heard from it at a keepalive, at most 2 s before the end.
    assert!((black..black + 2200 * MILLISECOND).contains(&resumed[1]), "{black:?} {resumed:?}");
}

#[test]
fn a_saved_clock_stands_still_while_both_sides_are_stopped() {
    let mut world = timed(60, 0).with_settings(|settings| settings.saves = true).begun();
    world.play("A1 B1 A2");
    world.run_for(10 * SECOND);
    let before = shown(&world, 1);
    world.command(1, Command::Special(Special::Adjourn));
    assert_eq!(world.finish(), [Exit::PeerGone, Exit::Quit]);
    (0..2).for_each(|index| world.kill(index));
    world.run_for(3600 * SECOND);
    (0..2).for_each(|index| world.start(index));
    world.run_until(|world| world.hosts[1].is_playing());
    let after = shown(&world, 1);
    assert!(after[0] == before[0] && after[1].abs_diff(before[1]) < 100 * MILLISECOND, "{after:?}");
}

#[test]
fn each_clock_waits_for_its_sides_first_move_in_every_game_and_after_a_resume() {
    let mut world = timed(8, 0).with_settings(|it| (it.saves, it.games) = (true, 2)).begun();
    let play_after_a_minute = |world: &mut World, text| {
        world.run_for(60 * SECOND);
        assert!(world.hosts.iter().all(Host::is_playing), "before {text}");
        assert!([shown(world, 0), shown(world, 1)].concat().iter().all(|&left| left > 7 * SECOND));
        world.play(text);
    };
    play_after_a_minute(&mut world, "A1");
    play_after_a_minute(&mut world, "B1");
    (0..2).for_each(|index| world.kill(index));
    (0..2).for_each(|index| world.resume(index));
    play_after_a_minute(&mut world, "A2");
    play_after_a_minute(&mut world, "B2");
    world.run_for(9 * SECOND);
    assert_eq!(world.hosts[0].ends()[0].reason, "out of time");

    play_after_a_minute(&mut world, "A1 B1 A2");
    world.restart(0);
    play_after_a_minute(&mut world, "B2");
    // The side that was not restarted has been there all along.
    assert_eq!(world.finish(), [Exit::Result; 2]);
    assert_eq!(world.hosts[1].ends()[1].verdict, Verdict::Loss);
}

/// A caller against `serve --clock 3`. It stalls until about when its time runs out, and its next
/// move is slow to arrive. Returns the server's result, the caller's, and whether that is
/// confirmed.
fn stall_against_a_server(seed: u64) -> (GameResult, GameResult, bool) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let config = ServerConfig {
        level: Level::Random,
        max_games: 1,
        bot_after: None,
        clock: Some(3 * SECOND),
        timeout: None,
        secret: None,
        strict: false,
        lab_reply_port: 1,
    };
    let mut server = Server::new(config, rng.random());
    let [here, there] = ["10.0.0.1:1", "10.0.0.2:1"].map(address);
    let settings = Settings::new(Some(Kind::TicTacToe), 1);
    let mut caller = Peer::new(Time::ZERO, Config::calling([there]), settings, rng.random());
    let (mut up, mut down) =
        (Path::new(Faults::default(), seed, 0), Path::new(Faults::default(), seed, 1));
    let (mut record, mut result) = (None, GameResult::Unfinished);
    let moves_at = 2700 * MILLISECOND + (SECOND / 2).mul_f64(rng.random());
    let delay = *[300 * MILLISECOND, 3 * SECOND].choose(rng).unwrap();
    for now in (0..4000).map(|step| step * 10 * MILLISECOND) {
        caller.handle_timeout(now);
        server.handle(now, ServerInput::Tick);
        let game = &caller.state().game;
        if caller.state().is_our_turn() && (game.moves().len() < 4 || now >= moves_at) {
            up.faults.delay = if now >= moves_at { delay } else { Duration::ZERO };
            caller.command(now, Command::Move(game.suggest(Level::Perfect, seed).unwrap()));
        }
        while let Some(transmit) = caller.poll_transmit(now) {
            up.send(now, (), transmit.bytes);
        }
        while let Some(((), bytes)) = up.poll_arrival(now) {
            server.handle(now, ServerInput::Datagram(Service::Peers, here, &bytes));
        }
        while let Some(output) = server.poll_output() {
            match output {
                ServerOutput::ToPeer(transmit) => drop(down.send(now, (), transmit.bytes)),
                ServerOutput::Finished(finished) => record = record.or(Some(finished.result)),
                _ => {}
            }
        }
        while let Some(((), bytes)) = down.poll_arrival(now) {
            caller.handle_datagram(now, there, &bytes);
        }
        while let Some(event) = caller.poll_event() {
            if let GameEvent::Ended(end) = event {
                result = end.verdict.result(caller.state().side);
            }
        }
        if record.is_some() && caller.exit().is_some() {
            break;
        }
    }
    (record.expect("the server logs the game"), result, caller.stats().confirmed)
}

#[test]
fn a_winning_move_that_crosses_the_servers_clock_gives_one_result() {
    let mut seen = HashSet::new();
    for seed in 0..100 {
        let (servers, callers, is_confirmed) = stall_against_a_server(seed);
        if callers.is_finished() && (servers.is_finished() || is_confirmed) {
            assert_eq!(servers, callers, "seed {seed}");
        }
        seen.insert((servers.is_finished(), callers.is_finished()));
    }
    // The move came in time or crossed; it came too late to be read; it was never made.
    assert!([(true, true), (false, true), (true, false)].iter().all(|case| seen.contains(case)));
}
