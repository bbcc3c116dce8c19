//! Single datagrams from a stranger, and what they cannot do to a meeting.

use t3::app::session::Exit;
use t3::app::session::PathKind::Relayed;
use t3::link::Reason;
use t3::link::wire::{Datagram, Refusal, Sync};
use t3::meet::wire::{MeetMessage, PlayerId, RouteProbe};

use super::homes::Router::{KeepsPorts, RandomisesPorts};
use super::homes::{Home, Homes, ROOM};
use crate::stepping::Simulation;
use crate::world::{MILLISECOND, SECOND, stranger};

/// A player of the room, who has answered the probes of `home` from `stranger()`.
fn enter_as_stranger(world: &mut Homes, home: usize, name: PlayerId) {
    let to = world.homes[home].player.as_ref().unwrap().layer.meeting.id;
    let mut probe = RouteProbe { waited_ms: u32::MAX, ..probe(name, to) };
    world.inject(home, stranger(), &MeetMessage::Probe(probe.clone()).encode());
    let Ok(MeetMessage::Probe(answer)) = MeetMessage::decode(&last_to_stranger(&world.homes[home]))
    else {
        panic!("the probe was not answered");
    };
    probe.echo = answer.challenge;
    world.inject(home, stranger(), &MeetMessage::Probe(probe).encode());
    world.run_for(50 * MILLISECOND);
}

fn probe(from: PlayerId, to: PlayerId) -> RouteProbe {
    let addresses = Vec::new();
    RouteProbe { room: ROOM, from, to, waited_ms: 0, challenge: 1, echo: 0, addresses, tag: None }
}

fn last_to_stranger(home: &Home) -> Vec<u8> {
    home.sent.iter().rfind(|sent| sent.to == stranger()).unwrap().bytes.clone()
}

#[test]
fn only_a_refusal_of_our_own_nonce_ends_the_wait() {
    for case in 0..4 {
        let mut world = Homes::clean(&[KeepsPorts; 2]);
        world.start(0);
        enter_as_stranger(&mut world, 0, PlayerId(7));
        let ours = last_to_stranger(&world.homes[0]);
        let Ok(Datagram::Sync(sync)) = Datagram::decode(&ours) else { panic!("not called") };
        let refusal = |echo| Refusal::new(echo, Reason::Secret).encode();
        let bytes = [ours.clone(), Sync::new(1).encode(), refusal(1), refusal(sync.nonce)];
        world.inject(0, stranger(), &bytes[case]);
        world.run_for(10 * SECOND);
        assert_eq!(world.homes[0].exit(), (case == 3).then_some(Exit::PeerAtFault), "case {case}");
        if case < 3 {
            world.start(1);
            world.finish([0, 1]);
        }
    }
}

#[test]
fn a_probe_with_another_id_from_the_peers_address_delays_no_move() {
    let times = [false, true].map(|is_probed| {
        let mut world = Homes::clean(&[KeepsPorts; 2]).begun();
        let to = world.homes[0].player.as_ref().unwrap().layer.meeting.id;
        for id in (0..40).filter(|_| is_probed) {
            let probe = MeetMessage::Probe(probe(PlayerId(id), to)).encode();
            world.inject(0, world.homes[1].public, &probe);
        }
        world.finish([0, 1]);
        world.now
    });
    assert_eq!(times[0], times[1]);
}

#[test]
fn a_stranger_who_knows_both_ids_cannot_draw_the_game_or_aim_probes() {
    let mut world = Homes::clean(&[RandomisesPorts; 2]).begun();
    let [to, from] =
        [0, 1].map(|index| world.homes[index].player.as_ref().unwrap().layer.meeting.id);
    let victim = "192.0.2.99:53".parse().unwrap();
    let mut probe = RouteProbe {
        room: ROOM,
        from,
        to,
        waited_ms: 0,
        challenge: 1,
        echo: 0,
        addresses: vec![victim],
        tag: Some(0),
    };
    for round in 1..=3 {
        world.inject(0, stranger(), &MeetMessage::Probe(probe.clone()).encode());
        world.run_for(10 * SECOND);
        let answers =
            Vec::from_iter(world.homes[0].sent.iter().filter(|sent| sent.to == stranger()));
        assert_eq!(answers.len(), round);
        let Ok(MeetMessage::Probe(answer)) = MeetMessage::decode(&answers[round - 1].bytes) else {
            panic!("the stranger was sent something other than a probe");
        };
        assert_eq!(answer.tag, None);
        probe.echo = answer.challenge;
    }
    world.finish([0, 1]);
    assert_eq!(world.homes[0].paths(), [Relayed]);
    assert!(world.homes[0].sent.iter().all(|sent| sent.to != victim));
}

#[test]
fn a_stranger_who_passes_the_handshake_on_cannot_keep_the_game() {
    let mut world = Homes::clean(&[RandomisesPorts; 2]);
    world.server = None;
    for home in [0, 1] {
        world.start(home);
        enter_as_stranger(&mut world, home, PlayerId(7));
    }
    while !world.homes.iter().all(Home::is_playing) {
        for home in [0, 1] {
            let sent = std::mem::take(&mut world.homes[home].sent);
            for transmit in sent.iter().filter(|sent| sent.to == stranger()) {
                world.inject(1 - home, stranger(), &transmit.bytes);
            }
        }
        world.run_for(10 * MILLISECOND);
        assert!(world.now < 2 * SECOND, "the handshake did not pass");
    }
    world.start_server();
    world.finish([0, 1]);
}

#[test]
fn a_stranger_who_answers_first_in_the_friends_name_does_not_hold_up_the_game() {
    let mut world = Homes::clean(&[RandomisesPorts; 2]);
    (0..2).for_each(|home| world.start(home));
    let friend = world.homes[1].player.as_ref().unwrap().layer.meeting.id;
    enter_as_stranger(&mut world, 0, friend);
    world.finish([0, 1]);
    assert!(world.now < 2 * SECOND, "{:?}", world.now);
}
