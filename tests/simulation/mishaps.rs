//! What can happen to two hosts in the seeded sweep, besides a bad network.

use std::sync::LazyLock;
use std::time::Duration;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use t3::app::faults::Faults;
use t3::app::protocol::peer::SavedGame;
use t3::app::session::{Command, Special};
use t3::game::{Game, Kind};

use crate::disk::Health;
use crate::stepping::Simulation;
use crate::stranger::{echo, forgery, pester, replay};
use crate::world::{Host, SECOND, World};

#[derive(Debug, Clone, Copy)]
pub enum Mishap {
    KillAndRestart,
    KillBetweenWrites,
    KillBoth,
    /// The same command again, but for another game.
    WrongRestart,
    /// The same command again, but with the file of a game against somebody else.
    WrongFile,
    FullDisk,
    NewPort,
    NewAddress,
    Replay,
    Echo,
    Forgery,
    Resignations,
    Offers,
    Takebacks,
    Chat,
    Quit,
}

pub const MISHAPS: [Mishap; 18] = {
    use Mishap::*;
    [
        KillAndRestart,
        KillBetweenWrites,
        KillBetweenWrites,
        KillBoth,
        WrongRestart,
        WrongFile,
        FullDisk,
        NewPort,
        NewAddress,
        Replay,
        Echo,
        Forgery,
        Resignations,
        Offers,
        Takebacks,
        Takebacks,
        Chat,
        Quit,
    ]
};

/// Games of up to four moves. In most, the last thing done was never heard.
static OTHER_FILES: LazyLock<Vec<SavedGame>> = LazyLock::new(|| {
    let [draw, takeback] = [Special::Draw, Special::Takeback].map(Command::Special);
    let mut files = Vec::new();
    for moves in ["B2", "B2 A1", "A1 B2 C3", "A1 B1 A2 B2"] {
        for unheard in [Command::Resign, draw.clone(), takeback.clone(), Command::Typing] {
            for (games, host) in [(1, 0), (1, 1), (3, 0), (3, 1)] {
                let world = World::new(u64::MAX - files.len() as u64, Faults::default());
                let mut world =
                    world.with_settings(|it| (it.saves, it.games) = (true, games)).begun();
                world.play(moves);
                world.hosts[host].is_muted = true;
                world.command(host, unheard.clone());
                files.extend(world.hosts[host].disk.saved.take());
            }
        }
    }
    // Their results would rightly go into this host's PGN file, and spoil its count.
    files.iter_mut().for_each(|file| file.sheet.unreported.clear());
    files
});

pub fn up_to(rng: &mut ChaCha8Rng, most: Duration) -> Duration {
    // Squared, so that short times, where the races are, come up most.
    most.mul_f64(rng.random::<f64>().powi(2))
}

/// What has happened to the two hosts, as far as it bears on how they may end.
#[derive(Default)]
pub struct Luck {
    /// One side has most of the bad luck: two that move at once cannot find each other.
    pub unlucky: usize,
    pub was_killed: [bool; 2],
    pub has_quit: [bool; 2],
    pub bytes_from_stranger: usize,
}

pub fn strike(world: &mut World, rng: &mut ChaCha8Rng, luck: &mut Luck, mishap: Mishap) {
    use Mishap::*;
    let (unlucky, anyone) = (luck.unlucky, rng.random_range(0..2));
    let (has_moved, saves) = (world.hosts[unlucky].has_moved, world.hosts[unlucky].settings.saves);
    let can_restart = !has_moved && !would_start_anew(world);
    let [draw, takeback, no] =
        [Special::Draw, Special::Takeback, Special::Decline].map(Command::Special);
    match mishap {
        KillBetweenWrites if can_restart && saves && world.hosts.iter().all(Host::is_playing) => {
            world.hosts[unlucky].disk.health = Health::KilledAfter(rng.random_range(0..12));
            let limit = world.now + 10 * SECOND;
            while world.hosts[unlucky].peer.is_some() && world.step(limit) {}
            world.hosts[unlucky].disk.health = Health::Good;
            if world.hosts[unlucky].peer.is_none() {
                restart(world, rng, luck, mishap);
            }
        }
        KillAndRestart | KillBetweenWrites | WrongRestart | WrongFile if can_restart => {
            world.kill(unlucky);
            restart(world, rng, luck, mishap);
        }
        KillBoth if !has_moved && can_go_on_from_files(world) => {
            (0..2).for_each(|index| world.kill(index));
            for index in [anyone, 1 - anyone] {
                world.run_for(up_to(rng, 2 * SECOND));
                world.start(index);
            }
            (luck.was_killed, luck.has_quit) = ([true; 2], [false; 2]);
        }
        FullDisk if saves => {
            world.hosts[unlucky].disk.health = Health::Full;
            world.hosts[unlucky].has_had_a_bad_file = true;
        }
        NewPort | NewAddress if world.hosts.iter().all(Host::is_playing) => {
            let host = &mut world.hosts[unlucky];
            host.source.set_port(rng.random_range(50_001..60_000));
            if let (NewAddress, true) = (mishap, host.source.is_ipv4()) {
                host.source.set_ip([198, 51, 100, 7].into());
            }
            host.has_moved = true;
        }
        Resignations => type_at_random(world, rng, &[Command::Resign, Command::Resign]),
        Offers => {
            type_at_random(world, rng, &[draw.clone(), draw.clone(), draw, no, Command::Resign])
        }
        Takebacks => {
            let mut commands = vec![takeback; 5];
            commands.extend([no, draw]);
            type_at_random(world, rng, &commands);
        }
        Chat => {
            let line = Command::Chat("é".repeat(rng.random_range(1..500)));
            type_at_random(world, rng, &[line.clone(), line]);
        }
        Quit => {
            let adjourns = world.hosts[anyone].settings.saves && rng.random_bool(0.5);
            world.command(
                anyone,
                if adjourns { Command::Special(Special::Adjourn) } else { Command::Quit },
            );
            luck.has_quit[anyone] = true;
        }
        Echo => luck.bytes_from_stranger += pester(world, rng, anyone, echo),
        Forgery => luck.bytes_from_stranger += pester(world, rng, anyone, forgery),
        _ => luck.bytes_from_stranger += pester(world, rng, anyone, replay),
    }
}

/// Kills the unlucky host just before the action that ends the series, or just after it, and starts
/// it again at once. Either host may be the one that acts. Returns false if the end came otherwise.
pub fn kill_around_the_end(world: &mut World, rng: &mut ChaCha8Rng, luck: &mut Luck) -> bool {
    let victim = luck.unlucky;
    let mut ending =
        [Command::Resign, Command::Special(Special::Draw)].get(rng.random_range(0..5)).cloned();
    let can_end_it = |host: &Host| {
        let state = host.peer().state();
        state.is_our_turn()
            && state.series.current() == state.series.length
            && (ending.is_some() || last_move(&state.game).is_some())
    };
    let is_over = |host: &Host| host.peer().state().exit.is_some();
    world.run_until(|world| world.hosts.iter().any(|host| can_end_it(host) || is_over(host)));
    let Some(actor) = world.hosts.iter().position(can_end_it) else { return false };
    if world.hosts[victim].has_moved || !world.hosts.iter().all(Host::is_playing) {
        return false;
    }
    if ending == Some(Command::Special(Special::Draw)) {
        world.command(1 - actor, Command::Special(Special::Draw));
    } else if rng.random_bool(0.2) {
        world.command(1 - actor, Command::Resign);
        if rng.random_bool(0.5) {
            ending = world.hosts[actor].peer().state().game.legal_moves().pop().map(Command::Move);
        }
    }
    let ending =
        ending.or_else(|| last_move(&world.hosts[actor].peer().state().game).map(Command::Move));
    if actor != victim && rng.random_bool(0.5) {
        world.kill(victim);
        world.run_for(up_to(rng, SECOND / 10));
        world.command(actor, ending.unwrap());
    } else {
        world.command(actor, ending.unwrap());
        world.run_for(up_to(rng, SECOND / 2));
        world.kill(victim);
    }
    luck.was_killed[victim] = true;
    world.run_for(up_to(rng, 2 * SECOND));
    if rng.random_bool(0.5) {
        world.resume(victim);
    } else {
        world.start(victim);
    }
    true
}

/// A move that ends the game, if there is one.
fn last_move(game: &Game) -> Option<String> {
    game.legal_moves().into_iter().find(|text| {
        let mut after = game.clone();
        after.play(text).is_ok() && after.outcome().is_some()
    })
}

fn type_at_random(world: &mut World, rng: &mut ChaCha8Rng, commands: &[Command]) {
    for _ in commands {
        world.command(rng.random_range(0..2), commands.choose(rng).unwrap().clone());
        world.run_for(up_to(rng, SECOND / 10));
    }
}

fn restart(world: &mut World, rng: &mut ChaCha8Rng, luck: &mut Luck, mishap: Mishap) {
    let index = luck.unlucky;
    luck.was_killed[index] = true;
    world.run_for(up_to(rng, 5 * SECOND));
    let (host, other) = (&world.hosts[index], &world.hosts[1 - index]);
    let has_a_file_like_the_others =
        host.settings.saves && host.settings.game == Some(Kind::TicTacToe);
    match mishap {
        Mishap::WrongRestart if other.is_playing() => {
            run_with_the_wrong_game(world, index, up_to(rng, 5 * SECOND));
        }
        Mishap::WrongFile if other.is_playing() && has_a_file_like_the_others => {
            let file = OTHER_FILES.choose(rng).unwrap().clone();
            run_with_the_wrong_file(world, index, file, up_to(rng, 5 * SECOND));
        }
        _ => {}
    }
    world.start(index);
}

fn run_with_the_wrong_game(world: &mut World, index: usize, time: Duration) {
    let right = world.hosts[index].settings.clone();
    let settings = &mut world.hosts[index].settings;
    let is_chess = right.game == Some(Kind::Chess);
    settings.game = Some(if is_chess { Kind::TicTacToe } else { Kind::Chess });
    settings.saves = false;
    world.start(index);
    world.run_for(time);
    assert!(world.hosts[index].starts().is_empty());
    world.kill(index);
    world.hosts[index].settings = right;
}

/// An unfinished game must be refused. A finished one is as good as no file, so it stays in place.
fn run_with_the_wrong_file(world: &mut World, index: usize, file: SavedGame, time: Duration) {
    let is_finished = file.series.is_over();
    let right = world.hosts[index].disk.saved.replace(file);
    if is_finished {
        world.hosts[index].has_had_a_bad_file = true;
        return;
    }
    world.start(index);
    world.run_for(time);
    assert!(world.hosts[index].starts().is_empty());
    world.kill(index);
    world.hosts[index].disk.saved = right;
}

fn has_saved_the_end(host: &Host) -> bool {
    host.disk.saved.as_ref().is_some_and(|saved| saved.series.is_over())
}

/// One side has resigned a game that the other never began. A restart would rightly start another.
fn would_start_anew(world: &World) -> bool {
    let has_no_game = |host: &Host| host.disk.saved.is_none() && host.starts().is_empty();
    world.hosts.iter().any(has_saved_the_end) && world.hosts.iter().any(has_no_game)
}

/// If both files hold a series that is over, the same commands start a new one.
fn can_go_on_from_files(world: &World) -> bool {
    let has_nothing_to_go_on_with =
        |host: &Host| has_saved_the_end(host) || host.has_had_a_bad_file;
    let is_over = world.hosts.iter().all(has_nothing_to_go_on_with) || would_start_anew(world);
    world.hosts.iter().all(|host| host.settings.saves) && !is_over
}
