//! A machine gains nothing by calling from many addresses of its IPv6 /64.

use std::net::SocketAddr;

use t3::app::faults::Faults;
use t3::app::faults::proxy::{Direction, Proxy, ProxyConfig};
use t3::app::protocol::{chess, text};
use t3::app::server::{ServerConfig, ServerInput};
use t3::game::Kind;
use t3::link::Secret;

use super::fairness::{BAD, guess, play_text_game, text_pair};
use super::rig::{Rig, ms};
use crate::stepping::Simulation;

fn rig(adjust: impl FnOnce(&mut ServerConfig)) -> Rig {
    let mut rig = Rig::new(adjust);
    rig.spreads_over_ipv6 = true;
    rig
}

#[test]
fn it_ends_none_of_a_class_s_games_and_gives_way_to_the_class() {
    for class_comes_first in [true, false] {
        let mut rig = rig(|config| config.max_games = 20);
        let crowd = |rig: &mut Rig| (0..20).for_each(|_| _ = rig.call(BAD, Kind::TicTacToe, None));
        if !class_comes_first {
            crowd(&mut rig);
        }
        let class = [(); 10].map(|()| rig.call(1, Kind::TicTacToe, None));
        crowd(&mut rig);
        rig.run_for(ms(3000));
        assert!(class.into_iter().all(|student| rig.is_playing(student)));
    }
}

#[test]
fn its_connections_make_room() {
    let mut rig = rig(|_| ());
    rig.server.limit_connections(20);
    (0..30).for_each(|_| _ = rig.connect(&chess::SERVICE, BAD));
    let pair = text_pair(&mut rig, [1, 2]);
    assert!(play_text_game(&mut rig, pair));
    assert_eq!(rig.warnings.len(), 5, "its refusals share one allowance in the log");
}

#[test]
fn its_walkouts_add_up_and_its_clients_are_paired_with_each_other() {
    let mut rig = rig(|_| ());
    for _ in 0..3 {
        let client = rig.connect(&text::SERVICE, BAD);
        rig.close(client);
    }
    let first = rig.connect(&text::SERVICE, 1);
    let own = text_pair(&mut rig, [BAD; 2]);
    rig.run_for(ms(300));
    let second = rig.connect(&text::SERVICE, 2);
    assert!(play_text_game(&mut rig, [first, second]) && play_text_game(&mut rig, own));
}

#[test]
fn it_has_one_allowance_of_guesses() {
    let mut rig = rig(|config| config.secret = Some(Secret::new("tea")));
    (0..10).for_each(|_| _ = guess(&mut rig, BAD));
    let [neighbour, stranger] = [BAD, 1].map(|host| rig.call(host, Kind::TicTacToe, Some("tea")));
    assert!(rig.is_playing(stranger) && !rig.is_playing(neighbour));
}

#[test]
fn it_has_one_turn_with_the_bot() {
    let mut rig = rig(|_| ());
    (0..20).for_each(|_| _ = rig.call(BAD, Kind::Chess, None));
    let caller = rig.call(1, Kind::Chess, None);
    (0..20).for_each(|_| _ = rig.call(BAD, Kind::Chess, None));
    for _ in 0..2 {
        let position = rig.server.poll_question().unwrap();
        rig.handle(ServerInput::Answer(&position, "e2:e4"));
    }
    assert_eq!(rig.peers[&caller].state().game.moves().len(), 1);
}

#[test]
fn it_gives_way_in_a_full_relay() {
    let faults = Faults::default();
    let config = ProxyConfig { faults, seed: 0, only: None, idle: ms(1000), max_callers: 4 };
    let mut relay = Proxy::new(&config);
    let caller = |network, host| SocketAddr::from(([0x2001, 0xdb8, 0, network, 0, 0, 0, host], 1));
    for host in 0..4 {
        relay.handle_datagram(ms(0), Direction::ToTarget, caller(1, host), b"");
    }
    assert_eq!(relay.make_room_for(caller(1, 9)), None);
    assert_eq!(relay.make_room_for(caller(2, 0)), Some(caller(1, 0)));
}
