//! One address misbehaves, and the others must not notice.

use t3::app::protocol::{chess, lab, text, tttp};
use t3::app::server::{ServerInput, Service};
use t3::game::Kind;
use t3::link::Secret;
use t3::link::wire::Sync;

use super::rig::{Rig, address, ints, ms};
use crate::stepping::Simulation;

pub const BAD: u8 = 66;

/// Tells whether the two are paired, by playing a game to its end.
pub fn play_text_game(rig: &mut Rig, [x, o]: [usize; 2]) -> bool {
    for (player, square) in [(x, "MA1"), (o, "MB1"), (x, "MA2"), (o, "MB2"), (x, "MA3")] {
        rig.send(player, square);
    }
    rig.heard(x, "You win\n") && rig.heard(o, "You lose\n")
}

pub fn text_pair(rig: &mut Rig, hosts: [u8; 2]) -> [usize; 2] {
    hosts.map(|host| rig.connect(&text::SERVICE, host))
}

fn invite(rig: &mut Rig, host: u8) -> bool {
    rig.handle(ServerInput::Datagram(
        Service::Refereed(&lab::SERVICE),
        address(host, 9),
        b"invite\0",
    ));
    rig.unclaimed.contains_key(&address(host, 4096))
}

fn filled_by_idle_connections() -> Rig {
    let mut rig = Rig::new(|config| config.max_games = 50);
    (0..100).for_each(|_| _ = rig.connect(&text::SERVICE, BAD));
    rig
}

#[test]
fn a_full_server_makes_room_at_every_listener() {
    let mut rig = filled_by_idle_connections();
    let caller = rig.call(1, Kind::TicTacToe, None);
    assert!(invite(&mut rig, 2) && rig.is_playing(caller));
    let x = rig.connect(&text::SERVICE, 3);
    let intruder = rig.connect(&text::SERVICE, BAD);
    let o = rig.connect(&text::SERVICE, 4);
    assert!(rig.heard(intruder, "Server is full") && play_text_game(&mut rig, [x, o]));
    assert_eq!(
        rig.records.iter().filter(|line| line.contains("abandoned (server full)")).count(),
        3
    );
}

#[test]
fn callers_that_fill_the_server_make_room_too() {
    let mut rig = Rig::new(|config| config.max_games = 4);
    let crowd = [(); 5].map(|()| rig.call(BAD, Kind::TicTacToe, None));
    let pair = text_pair(&mut rig, [1, 2]);
    rig.run_for(ms(3000));
    assert!(play_text_game(&mut rig, pair));
    assert_eq!(crowd.map(|caller| rig.is_playing(caller)), [false, true, true, true, false]);
}

#[test]
fn the_idlest_game_makes_room_and_a_forged_address_ends_none_that_is_played() {
    let mut rig = Rig::new(|config| config.max_games = 3);
    let pairs = [(); 3].map(|()| text_pair(&mut rig, [BAD; 2]));
    for index in [1, 0, 2] {
        rig.send(pairs[index][0], "MA1");
        rig.run_for(ms(1000));
    }
    assert!(!invite(&mut rig, 1) && rig.records.is_empty());
    rig.connect(&text::SERVICE, 1);
    assert_eq!(pairs.map(|[x, _]| rig.inboxes[x].is_closed), [false, true, false]);
}

#[test]
fn a_class_behind_one_address_may_take_every_seat_without_waiting() {
    let mut rig = Rig::new(|config| config.max_games = 100);
    let pairs = Vec::from_iter((0..100).map(|_| text_pair(&mut rig, [1, 1])));
    assert!(pairs.into_iter().all(|pair| play_text_game(&mut rig, pair)));
    assert_eq!((rig.records.len(), rig.warnings.len()), (100, 0));
    assert_eq!(rig.traces.iter().filter(|line| *line == "X>You win").count(), 100);
}

#[test]
fn equal_shares_are_left_alone() {
    let mut rig = Rig::new(|config| config.max_games = 2);
    let pairs = [1, 2].map(|host| text_pair(&mut rig, [host; 2]));
    let late = rig.connect(&text::SERVICE, 3);
    assert!(rig.heard(late, "Server is full"));
    assert!(pairs.into_iter().all(|pair| play_text_game(&mut rig, pair)));
}

#[test]
fn connections_that_never_speak_make_room() {
    let mut rig = Rig::new(|_| ());
    rig.server.limit_connections(20);
    (0..30).for_each(|_| _ = rig.connect(&chess::SERVICE, BAD));
    let pair = text_pair(&mut rig, [1, 2]);
    assert!(play_text_game(&mut rig, pair));
    assert_eq!(rig.inboxes[..30].iter().filter(|inbox| !inbox.is_closed).count(), 18);
}

/// Each 10 ms the bad client connects, and closes the connection that it made `stay` steps ago.
fn games_beside_a_flapping_client(honest: [u8; 2], stay: usize) -> usize {
    let (mut rig, mut opened) = (Rig::new(|_| ()), Vec::new());
    let mut flap = |rig: &mut Rig, steps| {
        for _ in 0..steps {
            opened.push(rig.connect(&text::SERVICE, BAD));
            if let Some(index) = opened.len().checked_sub(stay + 1) {
                rig.close(opened[index]);
            }
            rig.run_for(ms(10));
        }
    };
    flap(&mut rig, 10);
    let mut play = || {
        let pair = honest.map(|host| {
            let id = rig.connect(&text::SERVICE, host);
            flap(&mut rig, 31);
            id
        });
        play_text_game(&mut rig, pair)
    };
    (0..20).filter(|_| play()).count()
}

#[test]
fn a_client_that_connects_and_closes_spoils_no_pair() {
    for (honest, stay) in [([1, 2], 0), ([1, 1], 1), ([1, 2], 40), ([BAD, BAD], 0), ([BAD, BAD], 1)]
    {
        assert_eq!(games_beside_a_flapping_client(honest, stay), 20, "{honest:?} {stay}");
    }
}

#[test]
fn a_client_of_an_unreliable_address_still_gets_a_stranger_in_the_end() {
    let mut rig = Rig::new(|_| ());
    (0..4).for_each(|_| _ = rig.connect(&text::SERVICE, BAD));
    let pair = text_pair(&mut rig, [1, BAD]);
    assert!(rig.inboxes[pair[1]].bytes.is_empty());
    rig.run_for(ms(2000));
    assert!(play_text_game(&mut rig, pair));
}

/// How many positions the bot thinks about until `caller` has its opening move.
fn thoughts_before_a_newcomer(host: u8) -> usize {
    let mut rig = Rig::new(|_| ());
    for _ in 0..50 {
        let vanishing = rig.call(BAD, Kind::Chess, None);
        rig.peers.remove(&vanishing);
    }
    let mut position = rig.server.poll_question();
    let (caller, mut thoughts) = (rig.call(host, Kind::Chess, None), 0);
    while rig.peers[&caller].state().game.moves().is_empty() {
        rig.handle(ServerInput::Answer(&position.unwrap(), "e2:e4"));
        position = rig.server.poll_question();
        thoughts += 1;
    }
    thoughts
}

#[test]
fn abandoned_chess_games_do_not_keep_the_bot_from_a_newcomer() {
    assert_eq!([1, BAD].map(thoughts_before_a_newcomer), [2, 2]);
}

pub fn guess(rig: &mut Rig, host: u8) -> bool {
    let guesser = rig.call(host, Kind::TicTacToe, Some("coffee"));
    rig.peers.remove(&guesser);
    std::mem::take(&mut rig.warnings).iter().any(|line| line.contains("the secrets differ"))
}

#[test]
fn a_wrong_secret_uses_up_only_its_own_address_s_guesses() {
    let mut rig = Rig::new(|config| config.secret = Some(Secret::new("tea")));
    assert!(guess(&mut rig, BAD));
    (0..9).for_each(|_| _ = guess(&mut rig, BAD));
    let [classmate, stranger] = [BAD, 1].map(|host| rig.call(host, Kind::TicTacToe, Some("tea")));
    assert!(rig.is_playing(stranger) && !rig.is_playing(classmate));
}

#[test]
fn a_flood_of_calls_does_not_push_out_another_address_s_handshake() {
    let mut rig = Rig::new(|_| ());
    let call = |rig: &mut Rig, from, nonce| {
        rig.server.handle(
            rig.now,
            ServerInput::Datagram(Service::Peers, from, &Sync::new(nonce).encode()),
        );
        let Some(t3::app::server::ServerOutput::ToPeer(reply)) = rig.server.poll_output() else {
            panic!()
        };
        // The server's nonce follows the four bytes that say what the datagram is.
        reply.bytes[4..12].to_vec()
    };
    let first_answer = call(&mut rig, address(1, 1), 1);
    (0..2100).for_each(|port| _ = call(&mut rig, address(BAD, port), 2));
    assert_eq!(call(&mut rig, address(1, 1), 1), first_answer);
}

#[test]
fn refusals_are_logged_at_a_bounded_rate_and_the_rest_are_counted() {
    let mut rig = filled_by_idle_connections();
    (0..500).for_each(|_| _ = rig.connect(&text::SERVICE, BAD));
    rig.run_for(ms(10_000));
    assert!(
        rig.warnings[..5].iter().all(|line| line.ends_with("turned away, as the server is full"))
    );
    assert_eq!(rig.warnings[5..], ["Refusals left out: 495, the latest about 10.0.0.66"]);
}

#[test]
fn a_flood_of_commands_costs_no_other_address_its_trace() {
    let mut rig = Rig::new(|_| ());
    let [flooder, _] = text_pair(&mut rig, [BAD; 2]);
    (0..60).for_each(|_| rig.send(flooder, "?\n".repeat(100)));
    assert_eq!(std::mem::take(&mut rig.traces).len(), 20_000);
    let pair = text_pair(&mut rig, [1, 2]);
    assert!(play_text_game(&mut rig, pair) && rig.traces.contains(&"X>You win".into()));
}

#[test]
fn an_address_that_floods_the_log_with_results_is_known() {
    let mut rig = Rig::new(|config| config.bot_after = Some(ms(0)));
    let flooder = rig.connect(&tttp::SERVICE, BAD);
    rig.send(flooder, ints(&[1]));
    rig.run_for(ms(1));
    rig.send(flooder, ints(&[7; 1500]));
    assert_eq!(rig.records.len(), 1500);
    assert_eq!(
        [BAD, 1].map(|host| rig.server.is_flooded_by(address(host, 0).into())),
        [true, false]
    );
}

#[test]
fn a_copy_of_an_invitation_is_ignored_and_a_much_later_one_gets_the_first_move_again() {
    let mut rig = Rig::new(|_| {});
    for (gap, moves_sent) in [(0, 1), (2_000, 1), (5_000, 2)] {
        rig.run_for(ms(gap));
        invite(&mut rig, 1);
        rig.run_for(ms(1_500));
        assert_eq!(rig.unclaimed[&address(1, 4096)], moves_sent);
    }
    assert!(rig.records.is_empty() && rig.warnings[0].contains("only once"));
}
