//! A side that is killed around the last move, and comes back.

use t3::app::protocol::peer::Features;
use t3::app::session::{Command, Exit, Protocol, Special, Verdict};

use crate::results::check_results;
use crate::stepping::Simulation;
use crate::world::{SECOND, World};

/// Host 0 is x, and can win with A3.
fn one_move_from_the_end(saves: bool, stays_for_rematch: bool, listener: Option<usize>) -> World {
    let mut world = World::clean();
    for (index, host) in world.hosts.iter_mut().enumerate() {
        host.settings.saves = saves;
        host.listens = listener == Some(index);
        if stays_for_rematch {
            host.settings.features = Features::ALL;
        }
    }
    let mut world = world.begun();
    world.play("A1 B1 A2 B2");
    world
}

#[test]
fn a_side_that_was_killed_is_told_each_kind_of_ending_at_once() {
    let draw = Command::Special(Special::Draw);
    let endings = [
        (None, Some(Command::Move("A3".into())), Verdict::Loss),
        (None, Some(Command::Resign), Verdict::Win),
        (Some(draw.clone()), Some(draw), Verdict::Draw),
        (Some(Command::Resign), None, Verdict::Loss),
    ];
    for (request, ending, verdict) in endings {
        for [saves, at_terminal] in [[true, true], [true, false], [false, true], [false, false]] {
            for listener in [None, Some(0), Some(1)] {
                let mut world = one_move_from_the_end(saves, at_terminal, listener);
                request.iter().for_each(|request| world.command(1, request.clone()));
                world.kill(1);
                world.run_for(SECOND);
                ending.iter().for_each(|ending| world.command(0, ending.clone()));
                world.run_for(SECOND);
                world.resume(1);
                world.run_for(5 * SECOND);
                assert_eq!(world.hosts.each_ref().map(|host| host.exit()), [Some(Exit::Result); 2]);
                assert_eq!(world.hosts[1].ends()[0].verdict, verdict);
                assert_eq!(world.hosts[0].ends().len(), 1);
                assert!(world.hosts[0].peer().stats().confirmed);
                check_results(&world);
            }
        }
    }
}

#[test]
fn a_side_that_was_killed_is_told_of_a_move_that_crossed_its_resignation() {
    for saves in [true, false] {
        let mut world = one_move_from_the_end(saves, false, None);
        world.command(1, Command::Resign);
        world.kill(1);
        world.command(0, Command::Move("C3".into()));
        world.run_for(SECOND);
        world.resume(1);
        assert_eq!(world.finish(), [Exit::Result; 2]);
        assert_eq!(world.hosts[1].ends()[0].verdict, Verdict::Loss);
        check_results(&world);
    }
}

#[test]
fn a_kill_while_a_known_ending_is_told_again_leaves_the_file_finished() {
    let mut world = one_move_from_the_end(true, false, Some(1));
    world.hosts[1].is_muted = true;
    world.play("A3");
    world.kill(1);
    world.hosts[1].is_muted = false;
    world.restart(1);
    assert!(world.hosts[1].disk.saved.as_ref().unwrap().series.is_over());
    world.restart(1);
    assert_eq!(world.finish(), [Exit::Result; 2]);
    assert_eq!(world.hosts[1].disk.finished_rounds(), [1]);
}

#[test]
fn a_winner_that_missed_only_the_ack_resumes_to_its_result_and_starts_no_game() {
    for at_terminal in [true, false] {
        let mut world = one_move_from_the_end(true, at_terminal, None);
        world.command(0, Command::Move("A3".into()));
        world.kill(0);
        world.run_for(SECOND);
        world.resume(0);
        assert_eq!(world.finish(), [Exit::Result; 2]);
        assert!(world.hosts[0].starts().is_empty() && !world.hosts[0].was_told("firewall"));
        assert!(world.hosts.iter().all(|host| host.has_shown_the_end()));
        // A loser who waits for a rematch is there to say that it knows.
        assert_eq!(world.hosts[0].disk.saved.as_ref().unwrap().is_done(), at_terminal);
    }
}
