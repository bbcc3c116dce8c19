//! Restarts, new addresses, outages, second callers and secrets.

use t3::app::session::{Command, Exit};
use t3::game::Side;
use t3::link;
use t3::link::wire::{Datagram, Refusal};
use t3::link::{Config, Ending, Link, Reason, Secret};

use crate::stepping::Simulation;
use crate::world::{Host, MILLISECOND, SECOND, World, address, stranger};

const DRAW: [&str; 9] = ["B2", "A1", "A3", "C1", "B1", "B3", "A2", "C2", "C3"];

fn with_secrets(secrets: [Option<&'static str>; 2]) -> World {
    let mut world = World::clean();
    world.hosts.iter_mut().zip(secrets).for_each(|(host, secret)| host.secret = secret);
    world
}

#[test]
fn either_side_resumes_after_any_move_whoever_listens() {
    for (victim, listener, secret) in [0, 1]
        .into_iter()
        .flat_map(|v| (0..3).flat_map(move |l| [(v, l, None), (v, l, Some("tea"))]))
    {
        for made in 0..DRAW.len() {
            let mut world = with_secrets([secret; 2]);
            world
                .hosts
                .iter_mut()
                .enumerate()
                .for_each(|(index, host)| host.listens = index == listener);
            let mut world = world.begun();
            DRAW[..made].iter().for_each(|text| world.play(text));
            world.restart(victim);
            let start = world.hosts[victim].starts()[0];
            assert_eq!(
                (start.game.moves().join(" "), start.side as usize),
                (DRAW[..made].join(" "), victim)
            );
            DRAW[made..].iter().for_each(|text| world.play(text));
            assert_eq!(world.finish(), [Exit::Result; 2]);
            assert_eq!(world.hosts[1 - victim].starts().len(), 1);
        }
    }
}

#[test]
fn a_move_in_flight_is_kept_by_the_survivor_or_asked_for_again() {
    for (victim, expected) in [(0, vec![]), (1, vec!["A1"])] {
        let mut world = World::clean().begun();
        world.hosts[0].is_muted = true;
        world.play("A1");
        world.kill(victim);
        world.hosts[0].is_muted = false;
        world.restart(victim);
        world.run_for(SECOND);
        assert!(world.hosts.iter().all(|host| host.moves() == expected));
        assert!(world.hosts[victim].was_told("Turn"));
    }
}

#[test]
fn a_resumed_peer_gets_its_side_and_the_score_back() {
    let mut world = World::clean();
    world.hosts.iter_mut().for_each(|host| host.settings.games = 3);
    let mut world = world.begun();
    world.play("A1 B1 A2 B2 A3 C3");
    world.restart(0);
    let start = world.hosts[0].starts()[0];
    assert_eq!((start.side, start.series.wins, start.series.played()), (Side::Second, 1, 1));
}

#[test]
fn a_lingering_peer_does_not_drag_a_new_run_into_a_finished_game() {
    let mut world = World::clean().begun();
    world.play("A1 B1 A2 B2");
    world.command(0, Command::Move("A3".into()));
    world.run_until(|world| !world.hosts[1].is_playing());
    world.kill(1);
    world.run_for(SECOND);
    world.start(1);
    world.run_until(|world| world.hosts[0].exit().is_some());
    assert!(world.hosts[1].starts().is_empty());
    world.restart(0);
    assert!(world.hosts[0].moves().is_empty());
}

#[test]
fn an_old_refusal_does_not_replace_a_connection_that_both_still_have() {
    let mut world = World::clean();
    world.hosts.iter_mut().for_each(|host| host.settings.games = 2);
    let mut world = world.begun();
    world.hosts[0].is_muted = true;
    world.command(0, Command::Resign);
    world.run_for(SECOND / 2);
    let id =
        u32::from_be_bytes(world.hosts[0].sent.last().unwrap().1.bytes[1..5].try_into().unwrap());
    let refusal = Refusal::new(id.into(), Reason::UnknownConnection).encode();
    world.inject(0, world.hosts[1].source, &refusal);
    let call = world.hosts[0].sent.last().unwrap().1.bytes.clone();
    assert!(matches!(Datagram::decode(&call), Ok(Datagram::Sync(_))));

    let replies = world.hosts[1].sent.len();
    world.inject(1, world.hosts[0].source, &call);
    assert_eq!(world.hosts[1].sent.len(), replies);
    world.hosts[0].is_muted = false;
    world.run_for(SECOND);
    world.play("A1 B1 A2 B2 A3");
    assert_eq!(world.finish(), [Exit::Result; 2]);
}

/// Lets a third program call host 0 for ten seconds, and returns its first event.
fn second_caller(world: &mut World, from: &str, secret: Option<&str>) -> Option<link::Event> {
    let (from, mut config) = (address(from), Config::calling([world.hosts[0].source]));
    config.secret = secret.map(Secret::new);
    let mut caller = Link::new(world.now, config, [9; 32]);
    (0..1000).find_map(|_| {
        let seen = world.hosts[0].sent.len();
        caller.handle_timeout(world.now);
        while let Some(transmit) = caller.poll_transmit(world.now) {
            world.inject(0, from, &transmit.bytes);
        }
        world.run_for(10 * MILLISECOND);
        for (_, reply) in world.hosts[0].sent[seen..].iter().filter(|sent| sent.1.to == from) {
            caller.handle_datagram(world.now, world.hosts[0].source, &reply.bytes);
        }
        caller.poll_event()
    })
}

#[test]
fn a_second_caller_gets_the_seat_only_of_a_dead_peer_and_only_if_it_could_be_that_peer() {
    let (same_ip, elsewhere) = ("192.0.2.3:5000", "198.51.100.1:4098");
    let busy = Some(link::Event::Ended(Ending::Refused(Reason::Busy)));
    for (from, secret, could_be_it) in
        [(same_ip, None, true), (elsewhere, None, false), (elsewhere, Some("tea"), true)]
    {
        let mut world = with_secrets([secret; 2]).begun();
        assert_eq!(second_caller(&mut world, from, secret), busy);
        world.play("A1");
        assert_eq!(world.hosts[1].moves(), ["A1"]);
        let mut world = with_secrets([secret; 2]).begun();
        world.kill(1);
        let event = second_caller(&mut world, from, secret);
        assert_eq!(matches!(event, Some(link::Event::Connected { .. })), could_be_it, "{event:?}");
    }
}

#[test]
fn a_peer_is_followed_to_a_new_address() {
    for secret in [None, Some("tea")] {
        let mut world = with_secrets([secret; 2]).begun();
        world.play("A1");
        world.hosts[1].source = address("198.51.100.1:7");
        world.hosts[1].has_moved = true;
        world.play("B1 A2 B2 A3");
        assert_eq!(world.finish(), [Exit::Result; 2]);
        assert!(world.hosts[0].was_told("moved to 198.51.100.1:7"));
    }
}

#[test]
fn a_datagram_replayed_from_elsewhere_redirects_nothing() {
    let mut world = World::clean().begun();
    world.hosts[0].is_muted = true;
    world.play("A1");
    for (_, old) in world.hosts[0].sent.clone() {
        world.inject(1, stranger(), &old.bytes);
    }
    world.run_for(SECOND);
    assert_eq!(world.hosts[1].peer().link().peer(), Some(world.hosts[0].source));
}

#[test]
fn play_goes_on_within_two_seconds_of_a_blackouts_end() {
    for seconds in [5, 30, 290] {
        let mut world = World::clean().begun();
        world.hosts.iter_mut().for_each(|host| host.is_muted = true);
        world.command(0, Command::Move("A1".into()));
        world.run_for(seconds * SECOND);
        assert!(
            world.hosts.iter().all(|host| host.was_told("Silent") && !host.was_told("Restored"))
        );
        world.hosts.iter_mut().for_each(|host| host.is_muted = false);
        world.run_for(2 * SECOND);
        assert!(world.hosts.iter().all(|host| host.was_told("Restored") && host.moves() == ["A1"]));
    }
}

#[test]
fn secrets_that_differ_end_a_caller_and_leave_a_listener_waiting() {
    for secrets in [[Some("tea"), Some("Tea")], [Some("tea"), None], [None, Some("tea")]] {
        for (listens, head_start) in [(false, 0), (false, 20), (true, 1)] {
            let mut world = with_secrets(secrets);
            world.hosts[0].listens = listens;
            world.start(0);
            world.run_for(head_start * SECOND);
            world.start(1);
            world.run_for(5 * SECOND);
            let expected = [(!listens).then_some(Exit::PeerAtFault), Some(Exit::PeerAtFault)];
            assert_eq!(world.hosts.each_ref().map(Host::exit), expected, "{secrets:?} {listens}");
            assert!(world.hosts.iter().all(|host| host.was_told("the secrets differ")));
        }
    }
}

#[test]
fn a_listener_allows_eight_guesses_and_then_one_a_second() {
    let mut world = with_secrets([Some("tea"), Some("guess")]);
    world.hosts[0].listens = true;
    world.start(0);
    for _ in 0..100 {
        world.start(1);
        world.run_for(100 * MILLISECOND);
    }
    let answered =
        world.hosts[0].sent.iter().filter_map(|sent| match Datagram::decode(&sent.1.bytes) {
            Ok(Datagram::Sync(sync)) => Some(sync.nonce),
            _ => None,
        });
    assert_eq!(answered.collect::<std::collections::HashSet<_>>().len(), 8 + 9);
    world.hosts[1].secret = Some("tea");
    world.restart(1);
}

#[test]
fn only_a_secret_hides_the_game_and_it_never_shows_itself() {
    for secret in [None, Some("oolong")] {
        let mut world = with_secrets([secret; 2]).begun();
        world.play("A1");
        let wire = Vec::from_iter(world.hosts[0].sent.iter().flat_map(|sent| sent.1.bytes.clone()));
        let shows = |text: &str| wire.windows(text.len()).any(|window| window == text.as_bytes());
        assert_eq!((shows("tictactoe"), shows("oolong")), (secret.is_none(), false));
        assert!(!format!("{:?}", world.hosts[0].peer()).contains("111, 111, 108"));
    }
}
