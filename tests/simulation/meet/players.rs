//! Whole meetings, as the players see them.

use t3::app::faults::Faults;
use t3::app::session::Exit;
use t3::app::session::PathKind::{Direct, Relayed};
use t3::game::Kind;
use t3::link::wire::MAX_DATAGRAM;
use t3::meet::wire::{MeetMessage, PlayerId, describe};
use t3::meet::{MeetLimits, MeetServer};

use super::homes::Router::{KeepsPorts, RandomisesPorts};
use super::homes::{DELAY, Home, Homes, ROOM, server_address};
use crate::stepping::Simulation;
use crate::world::{MILLISECOND, SECOND};

const WRONG_WORDS: &str = "4711-plum-river-elm";

#[test]
fn every_pairing_of_routers_finishes_a_game_on_a_bad_network() {
    let (jitter, routers) = (20 * MILLISECOND, [KeepsPorts, RandomisesPorts]);
    let bad = Faults {
        loss: 0.3,
        duplicate: 0.1,
        reorder: 0.1,
        corrupt: 0.05,
        jitter,
        ..Faults::default()
    };
    for seed in 0..12_usize {
        let mut world = Homes::new(seed as u64, bad, &[routers[seed % 2], routers[seed / 2 % 2]]);
        world.start(0);
        world.run_for(SECOND * (seed / 4).pow(4) as u32);
        world.start(1);
        world.finish([0, 1]);
    }
}

#[test]
fn the_game_starts_five_round_trips_to_the_server_after_the_second_command() {
    let mut world = Homes::clean(&[RandomisesPorts; 2]);
    world.start(0);
    world.run_for(60 * SECOND);
    world.start(1);
    world.run_for(5 * 2 * DELAY);
    assert!(world.homes.iter().all(Home::is_playing));
    world.finish([0, 1]);
    world.run_for(SECOND);
    assert_eq!(world.server.unwrap().seats_taken(), 0, "both give their seats up");
}

#[test]
fn a_direct_path_is_taken_lost_and_taken_again() {
    let mut world = Homes::clean(&[KeepsPorts; 2]).begun();
    world.homes.iter_mut().for_each(|home| assert_eq!(home.paths().last(), Some(&Direct)));
    world.homes.iter_mut().for_each(|home| home.events.clear());
    for blocks_direct in [true, false] {
        world.blocks_direct = blocks_direct;
        world.run_for(60 * SECOND);
    }
    world.server = None;
    world.run_for(60 * SECOND);
    world.finish([0, 1]);
    for home in &world.homes {
        assert_eq!(home.paths(), [Relayed, Direct]);
        assert!(!home.was_told("Silent") && !home.was_told("No answer"));
    }
}

#[test]
fn a_relayed_game_survives_a_restart_of_the_server() {
    for pause in [0, 60] {
        let mut world = Homes::clean(&[RandomisesPorts; 2]).begun();
        world.server = None;
        world.run_for(pause * SECOND);
        world.start_server();
        let restarted_at = world.now;
        world.finish([0, 1]);
        assert!(world.now < restarted_at + 6 * SECOND, "{:?}", world.now - restarted_at);
        assert_eq!(world.homes[0].was_told("No answer from the server"), pause > 0);
    }
}

#[test]
fn both_sides_change_address_at_once() {
    for (router, path) in [(KeepsPorts, Direct), (RandomisesPorts, Relayed)] {
        let mut world = Homes::clean(&[router; 2]).begun();
        world.move_to(0, "192.0.2.1:6000");
        world.move_to(1, "192.0.2.2:7000");
        world.run_for(10 * SECOND);
        assert_eq!(world.homes[0].paths().last(), Some(&path));
        assert!(world.homes[0].was_told("192.0.2.2:"));
        world.finish([0, 1]);
    }
}

#[test]
fn a_crashed_player_comes_back_at_any_address_again_and_again() {
    for router in [KeepsPorts, RandomisesPorts] {
        let mut world = Homes::clean(&[router; 2]).begun();
        // More runs than a room has seats, and each address twice.
        for run in 0..18 {
            world.move_to(1, &format!("192.0.2.{}:5000", 1 + run / 2));
            world.start(1);
            world.run_until(|world| world.homes[1].is_playing());
            world.run_for(SECOND);
        }
        world.finish([0, 1]);
    }
}

#[test]
fn with_wrong_words_or_a_wrong_game_only_the_newcomer_leaves() {
    for (seed, head_start) in (0..6).zip([0, 10, 5000].into_iter().cycle()) {
        let faults = Faults { loss: 0.3 * (seed % 2) as f64, ..Faults::default() };
        let mut world = Homes::new(seed, faults, &[RandomisesPorts; 3]);
        if seed < 3 {
            world.homes[1].words = WRONG_WORDS;
        } else {
            world.homes[1].game = Kind::Chess;
        }
        world.start(0);
        world.run_for(head_start * MILLISECOND);
        world.start(1);
        world.run_for(20 * SECOND);
        let exits = [0, 1].map(|index| world.homes[index].exit());
        let stayer = exits.iter().position(Option::is_none).unwrap();
        assert_eq!(exits[1 - stayer], Some(Exit::PeerAtFault), "seed {seed}");
        assert!(stayer == 0 || head_start < 5000);
        assert_eq!(world.homes[1 - stayer].was_told("wrong code"), seed < 3);
        world.homes[2].words = world.homes[stayer].words;
        world.homes[2].game = world.homes[stayer].game;
        world.start(2);
        world.finish([stayer, 2]);
    }
}

#[test]
fn two_pairs_with_one_number_both_play() {
    for order in [[0, 2, 1, 3], [0, 1, 2, 3], [0, 2, 3, 1]] {
        let mut world = Homes::clean(&[KeepsPorts; 4]);
        for (index, home) in world.homes.iter_mut().enumerate() {
            home.made_the_code = index % 2 == 0;
            home.words = if index < 2 { home.words } else { WRONG_WORDS };
        }
        for index in order {
            world.start(index);
            world.run_for(7 * SECOND);
        }
        world.finish([0, 1]);
        world.finish([2, 3]);
    }
}

#[test]
fn a_third_player_is_told_that_the_game_is_under_way() {
    let mut world = Homes::clean(&[KeepsPorts; 3]).begun();
    world.start(2);
    world.run_for(15 * SECOND);
    assert_eq!(world.homes[2].exit(), Some(Exit::PeerGone));
    assert!(world.homes[2].was_told("two others have met"));
    world.finish([0, 1]);
}

#[test]
fn an_empty_room_and_a_silent_server_have_their_own_messages() {
    for has_server in [true, false] {
        let mut world = Homes::clean(&[KeepsPorts]);
        world.server.take_if(|_| !has_server);
        world.start(0);
        world.run_until(|world| world.homes[0].exit().is_some());
        let home = &world.homes[0];
        assert_eq!(home.exit(), Some(Exit::PeerGone));
        let told = ["Nobody else has", "nobody came", "No answer from the server", "check --via"];
        let expected = [has_server, has_server, !has_server, !has_server];
        assert_eq!(told.map(|words| home.was_told(words)), expected);
        assert!(home.sent.len() < 200, "{} datagrams in five minutes", home.sent.len());
    }
}

#[test]
fn a_private_address_is_shown_only_to_the_right_words() {
    for words in ["4711-plum-river-oak", WRONG_WORDS] {
        let mut world = Homes::clean(&[RandomisesPorts; 2]);
        world.homes[1].words = words;
        (0..2).for_each(|index| world.start(index));
        world.run_for(5 * SECOND);
        let relayed = world.homes[0].sent.iter().filter(|sent| sent.to == server_address());
        let shown = relayed.flat_map(|sent| sent.bytes.windows(4)).any(|ip| ip == [192, 168, 1, 2]);
        assert_eq!(shown, words != WRONG_WORDS);
    }
}

#[test]
fn an_idle_game_needs_no_probes() {
    for router in [KeepsPorts, RandomisesPorts] {
        let mut world = Homes::clean(&[router; 2]).begun();
        world.run_for(40 * SECOND);
        world.homes.iter_mut().for_each(|home| home.sent.clear());
        world.run_for(20 * SECOND);
        let sent = Vec::from_iter(world.homes.iter().flat_map(|home| &home.sent));
        let probes = sent.iter().filter(|sent| describe(&sent.bytes).contains("probe")).count();
        // A relayed game still tries two direct ways, every 10 s from each side.
        assert_eq!(probes, if router == KeepsPorts { 0 } else { 8 });
        assert!(sent.len() - probes <= 28, "{} datagrams", sent.len());
    }
}

#[test]
fn of_three_who_type_one_code_two_play_and_one_is_told_at_once() {
    for (seed, gaps) in (0..).zip([[0, 0], [0, 40], [30, 130], [2000, 0], [3000, 3000], [0, 9000]])
    {
        let faults = Faults { jitter: 20 * MILLISECOND, ..Faults::default() };
        let mut world = Homes::new(seed, faults, &[KeepsPorts; 3]);
        for (index, pause) in [gaps[0], gaps[1], 3500].into_iter().enumerate() {
            world.start(index);
            world.run_for(pause * MILLISECOND);
        }
        let third = world.homes.iter().position(|home| home.was_told("two others have met"));
        let third = third.unwrap_or_else(|| panic!("nobody was told, with gaps of {gaps:?}"));
        assert_eq!(world.homes[third].exit(), Some(Exit::PeerGone));
        world.finish([(third + 1) % 3, (third + 2) % 3]);
    }
}

#[test]
fn a_player_whose_place_was_taken_is_told_when_it_comes_back() {
    for router in [KeepsPorts, RandomisesPorts] {
        let mut world = Homes::clean(&[router; 3]).begun();
        let asleep = world.homes[1].player.take();
        world.start(2);
        world.run_until(|world| world.homes[2].is_playing());
        assert!(world.homes[0].was_told("takes the place of 203.0.113.2:"));
        world.run_for(60 * SECOND);
        world.homes[1].player = asleep;
        world.run_for(8 * SECOND);
        assert_eq!(world.homes[1].exit(), Some(Exit::PeerGone));
        assert!(world.homes[1].was_told("took its place"));
        world.finish([0, 2]);
    }
}

#[test]
fn the_longest_datagram_passes_the_relay() {
    let payload = &[0x80; MAX_DATAGRAM];
    let (room, cookie, id) = (ROOM, 1, PlayerId(1));
    for message in [
        MeetMessage::Relay { room, cookie, to: id, payload },
        MeetMessage::Relayed { from: id, payload },
    ] {
        assert_eq!(MeetMessage::decode(&message.encode()), Ok(message));
    }
}

#[test]
fn both_sides_are_told_once_that_the_relay_limits_them_and_only_if_it_does() {
    let too_low = MeetLimits { seat_rate: 20, ..MeetLimits::default() };
    for (limits, times) in [(MeetLimits::default(), 0), (too_low, 1)] {
        let mut world = Homes::clean(&[RandomisesPorts; 2]).begun();
        world.server = Some(MeetServer::new(limits, [1; 32]));
        world.run_for(60 * SECOND);
        for home in &world.homes {
            assert_eq!(format!("{:?}", home.events).matches("limiting the rate").count(), times);
        }
    }
}

#[test]
fn a_notice_of_a_limit_needs_our_token_and_must_be_about_our_link() {
    let mut world = Homes::clean(&[RandomisesPorts; 2]).begun();
    let Ok(MeetMessage::Join { token, .. }) = MeetMessage::decode(&world.homes[0].sent[0].bytes)
    else {
        panic!("not a join");
    };
    let peer = world.homes[1].player.as_ref().unwrap().layer.meeting.id;
    for (token, sender, is_told) in
        [(!token, peer, false), (token, PlayerId(7), false), (token, peer, true)]
    {
        let notice = MeetMessage::Limited { token, sender, rate: 32_000 };
        world.inject(0, server_address(), &notice.encode());
        assert_eq!(world.homes[0].was_told("limiting the rate to 32 kB/s"), is_told);
    }
}
