//! A side that comes with the wrong flags or the wrong file, and games that come from files.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use t3::app::protocol::peer::Features;
use t3::app::session::{Command, Exit, Verdict};
use t3::game::{Kind, Side};

use crate::results::check_results;
use crate::stepping::Simulation;
use crate::world::{Host, SECOND, World, address, stranger};

fn chess() -> World {
    World::clean().with_settings(|settings| settings.game = Some(Kind::Chess))
}

fn saving() -> World {
    World::clean().with_settings(|settings| settings.saves = true)
}

fn run_until_it_exits(world: &mut World, index: usize) -> Exit {
    world.kill(index);
    world.start(index);
    world.run_until(|world| world.hosts[index].exit().is_some());
    world.hosts[index].exit().unwrap()
}

fn restart_both(world: &mut World) {
    (0..2).for_each(|index| world.kill(index));
    world.hosts.iter_mut().for_each(|host| host.is_muted = false);
    (0..2).for_each(|index| world.start(index));
    world.run_for(SECOND);
}

#[test]
fn a_restart_without_the_game_flag_exits_4_and_the_survivor_keeps_its_game() {
    for (listener, secret, features) in [
        (None, None, Features::ALL),
        (Some(0), None, Features::ALL),
        (Some(1), Some("tea"), Features::ALL),
        (None, None, Features::NONE),
    ] {
        let mut world = chess();
        listener.into_iter().for_each(|index: usize| world.hosts[index].listens = true);
        world.hosts.iter_mut().for_each(|host| host.secret = secret);
        world.hosts[1].settings.features = features;
        let mut world = world.begun();
        world.play("f2:f3 e7:e5");
        world.hosts[1].settings.game = Some(Kind::TicTacToe);
        for _ in 0..2 {
            assert_eq!(run_until_it_exits(&mut world, 1), Exit::PeerAtFault);
            assert!(world.hosts[1].was_told("--game chess"));
        }
        world.play("g2:g4");
        world.hosts[1].settings.game = Some(Kind::Chess);
        world.restart(1);
        world.play("d8:h4");
        assert_eq!(world.finish(), [Exit::Result; 2]);
        assert!(world.hosts[0].was_told("Turned away") && world.hosts[0].starts().len() == 1);
    }
}

#[test]
fn a_listener_waits_on_after_a_caller_with_another_game_and_two_callers_both_exit() {
    for listens in [true, false] {
        let mut world = World::clean();
        world.hosts[0].listens = listens;
        world.hosts[0].settings.game = Some(Kind::Chess);
        world.start(0);
        assert_eq!(run_until_it_exits(&mut world, 1), Exit::PeerAtFault);
        world.run_for(5 * SECOND);
        assert_eq!(world.hosts[0].exit(), (!listens).then_some(Exit::PeerAtFault));
        if listens {
            world.hosts[1].settings.game = Some(Kind::Chess);
            world.hosts[1].source = stranger();
            world.restart(1);
        }
    }
}

#[test]
fn a_listener_that_has_turned_a_newcomer_away_gives_its_game_to_no_stranger() {
    let mut world = chess();
    world.hosts[0].listens = true;
    let mut world = world.begun();
    world.hosts[1].settings.game = Some(Kind::TicTacToe);
    run_until_it_exits(&mut world, 1);
    world.run_for(5 * SECOND);
    world.hosts[1].settings.game = Some(Kind::Chess);
    world.hosts[1].source = stranger();
    assert_eq!(run_until_it_exits(&mut world, 1), Exit::PeerGone);
    assert!(world.hosts[1].starts().is_empty());
}

#[test]
fn a_resumed_series_keeps_its_length_and_a_shortened_one_is_announced() {
    let mut world = World::clean();
    world.hosts[0].settings.games = 3;
    world.hosts[1].settings.games = 5;
    let mut world = world.begun();
    assert!(world.hosts[1].was_told("both play 3 games and not 5 games"));
    world.hosts[1].settings.games = 1;
    world.restart(1);
    world.play("A1 B1 A2 B2 A3");
    assert!(
        world.hosts.iter().all(|host| host.is_playing() && host.peer().state().series.length == 3)
    );
}

#[test]
fn the_colours_stay_when_both_stop_and_the_addresses_change() {
    let mut world = saving().begun();
    world.play("A1 B1 A2");
    let [a, b] = &mut world.hosts;
    std::mem::swap(&mut a.source, &mut b.source);
    std::mem::swap(&mut a.named_as, &mut b.named_as);
    restart_both(&mut world);
    assert_eq!(
        world.hosts.each_ref().map(|host| host.starts()[0].side),
        [Side::First, Side::Second]
    );
    world.play("B2 A3");
    assert_eq!(world.finish(), [Exit::Result; 2]);
}

#[test]
fn an_ending_that_was_saved_and_never_heard_reaches_the_peer_on_another_day() {
    for games in [1, 3] {
        for (ending, verdict) in
            [(Command::Move("A3".into()), Verdict::Loss), (Command::Resign, Verdict::Win)]
        {
            let mut world = saving().with_settings(|settings| settings.games = games).begun();
            world.play("A1 B1 A2 B2");
            world.hosts[0].is_muted = true;
            world.command(0, ending);
            restart_both(&mut world);
            assert_eq!(world.hosts[1].ends()[0].verdict, verdict);
            assert_eq!(world.hosts.each_ref().map(Host::is_playing), [games > 1; 2]);
            check_results(&world);
        }
    }
}

#[test]
fn a_finished_save_starts_a_new_game() {
    let mut world = saving().begun();
    world.play("A1 B1 A2 B2 A3");
    world.finish();
    restart_both(&mut world);
    assert!(world.hosts.iter().all(|host| host.is_playing() && host.moves().is_empty()));
}

#[test]
fn a_save_of_another_game_is_refused_and_kept_and_so_is_an_old_copy() {
    let saved_after = |moves| {
        let mut world = saving();
        world.rng = ChaCha8Rng::seed_from_u64(2);
        let mut world = world.begun();
        world.play(moves);
        world.hosts[1].disk.saved.take()
    };
    for (moves, count) in [("A1 C3 A2", 3), ("A1", 1)] {
        let mut world = saving().begun();
        world.play("A1 B1 A2");
        world.hosts[1].disk.saved = saved_after(moves);
        assert_eq!(run_until_it_exits(&mut world, 1), Exit::PeerAtFault);
        assert!(
            world.hosts[1].was_told("not the one that is saved") && world.hosts[0].is_playing()
        );
        restart_both(&mut world);
        assert_eq!(world.finish(), [Exit::PeerAtFault; 2]);
        let kept =
            world.hosts.each_ref().map(|host| host.disk.saved.as_ref().unwrap().game.moves().len());
        assert_eq!(kept, [3, count]);
    }
}

#[test]
fn an_old_copy_cannot_reopen_a_game_that_the_other_file_shows_to_be_over() {
    let mut world = saving().begun();
    world.play("A1 B1 A2 B2");
    let old_copy = world.hosts[0].disk.saved.clone();
    world.command(0, Command::Resign);
    world.finish();
    world.hosts[0].disk.saved = old_copy;
    restart_both(&mut world);
    assert_eq!(world.finish(), [Exit::PeerGone, Exit::PeerAtFault]);
    assert!(world.hosts[0].was_told("this game is over") && world.hosts[1].was_told("an old copy"));
    assert_eq!(world.hosts[1].disk.saved.as_ref().unwrap().series.wins, 1);
}

#[test]
fn a_file_that_is_some_moves_behind_catches_up_with_a_survivor_and_with_a_later_file() {
    for both_stop in [false, true] {
        let mut world = saving().begun();
        world.play("A1");
        let early = world.hosts[1].disk.saved.clone();
        world.play("B1 A2 B2");
        world.hosts[1].disk.saved = early;
        if both_stop {
            restart_both(&mut world)
        } else {
            world.restart(1)
        }
        assert_eq!(world.hosts[1].moves(), ["A1", "B1", "A2", "B2"]);
        assert!(world.hosts[1].was_told("catches up"));
        world.play("A3");
        assert_eq!(world.finish(), [Exit::Result; 2]);
    }
}

#[test]
fn an_unheard_resignation_applies_to_no_other_game() {
    let without_identities = Features::NONE;
    for (features, other_moves) in [(Features::ALL, "A1 B1"), (without_identities, "C3 B2")] {
        let mut first = saving().with_settings(|it| it.features = Features::ALL).begun();
        first.play("A1 B1");
        first.hosts[0].is_muted = true;
        first.command(0, Command::Resign);

        let mut world = saving();
        world.rng = ChaCha8Rng::seed_from_u64(2);
        world.hosts[1].settings.features = features;
        let mut world = world.begun();
        world.play(other_moves);
        world.hosts[0].disk.saved = first.hosts[0].disk.saved.take();
        world.restart(0);
        world.run_for(5 * SECOND);
        assert!(world.hosts.iter().all(|host| host.is_playing() && host.ends().is_empty()));
    }
}

#[test]
fn a_saved_game_is_told_to_a_caller_with_no_game_unless_it_has_another_name() {
    for (name, is_told) in [(Some("bo"), true), (None, true), (Some("Cy"), false)] {
        let mut world = saving();
        world.hosts[1].settings.name = Some("Bo".into());
        let mut world = world.begun();
        world.play("A1 B1");
        world.hosts[1].disk.saved = None;
        world.hosts[1].settings.name = name.map(String::from);
        restart_both(&mut world);
        assert_eq!(world.hosts[0].is_playing(), is_told);
        assert_eq!(world.hosts[0].was_told("which is with Bo"), !is_told);
    }
}

#[test]
fn a_saved_game_lets_in_only_its_identity_its_secret_or_its_old_address() {
    let [old, next_door] = ["192.0.2.3:4098", "192.0.2.3:5000"].map(address);
    for (from, has_file, secret, name, is_let_in) in [
        (stranger(), false, None, None, false),
        (stranger(), false, None, Some("Bo"), false),
        (next_door, false, None, None, false),
        (next_door, false, None, Some("Bo"), true),
        (old, false, None, None, true),
        (stranger(), true, None, None, true),
        (stranger(), false, Some("tea"), None, true),
    ] {
        let mut world = saving();
        world.hosts[0].listens = true;
        world.hosts[1].settings.name = Some("Bo".into());
        let mut world = world.begun();
        world.play("A1 B1");
        world.hosts.iter_mut().for_each(|host| host.secret = secret);
        let caller = &mut world.hosts[1];
        caller.source = from;
        caller.settings.name = name.map(String::from);
        caller.disk.saved.take_if(|_| !has_file);
        restart_both(&mut world);
        assert_eq!(world.hosts[0].is_playing(), is_let_in, "{from} {name:?}");
        // A stranger that was told the game would have its identity, and could come back with it.
        assert_eq!(world.hosts[1].disk.saved.is_some(), is_let_in);
        world.command(1, Command::Resign);
        world.run_for(5 * SECOND);
        assert_eq!(world.hosts[0].ends().len(), usize::from(is_let_in));
    }
}

#[test]
fn a_stranger_with_a_saved_game_of_its_own_is_turned_away_once() {
    let mut other = saving();
    other.rng = ChaCha8Rng::seed_from_u64(2);
    let mut other = other.begun();
    let mut world = saving();
    world.hosts[0].listens = true;
    let mut world = world.begun();
    world.hosts[1].disk.saved = other.hosts[1].disk.saved.take();
    world.hosts[1].source = stranger();
    restart_both(&mut world);
    assert_eq!(world.hosts[1].exit(), Some(Exit::PeerGone));
    assert!(world.hosts[1].was_told("who began it") && world.hosts[0].exit().is_none());
}

#[test]
fn a_game_under_way_is_not_handed_to_another_name() {
    let mut world = World::clean();
    world.hosts[1].settings.name = Some("Bo".into());
    let mut world = world.begun();
    world.hosts[1].settings.name = Some("Cy".into());
    assert_eq!(run_until_it_exits(&mut world, 1), Exit::PeerGone);
    assert!(world.hosts[0].is_playing() && world.hosts[0].was_told("Turned away"));
}
