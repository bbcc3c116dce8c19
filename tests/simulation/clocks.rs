//! Clocks between peers.

use std::time::Duration;

use t3::app::faults::Faults;
use t3::app::protocol::peer::Features;
use t3::app::session::{Command, Exit, GameEvent, TimeControl, Verdict};
use t3::game::{Kind, Side};

use crate::world::{Host, MILLISECOND, SECOND, World};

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
    let expected = [3875 * MILLISECOND, 3250 * MILLISECOND];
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
    for longer in [control(300, 3), None] {
        let mut world = timed(60, 0);
        world.hosts[0].settings.clock = longer;
        let world = world.begun();
        assert!(world.hosts.iter().all(|host| host.was_told("The shorter counts: 1m each")));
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
    world.play("e2:e4");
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
    world.play("A1");
    world.run_for(10 * SECOND);
    let before = shown(&world, 1);
    world.command(1, Command::Special(t3::app::session::Special::Adjourn));
    assert_eq!(world.finish(), [Exit::PeerGone, Exit::Quit]);
    (0..2).for_each(|index| world.kill(index));
    world.run_for(3600 * SECOND);
    (0..2).for_each(|index| world.start(index));
    world.run_until(|world| world.hosts[1].is_playing());
    let after = shown(&world, 1);
    assert!(after[0] == before[0] && after[1].abs_diff(before[1]) < 100 * MILLISECOND, "{after:?}");
}
