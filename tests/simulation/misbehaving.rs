//! A peer whose link works and whose messages do not.

use t3::app::protocol::peer::message::{Hello, Message};
use t3::app::protocol::peer::{Features, Peer, Settings};
use t3::app::session::{Exit, GameEvent, Protocol, Series};
use t3::game::{Kind, Side};
use t3::link::{Config, Link};
use t3::{Time, link};

use crate::world::{SECOND, address};

fn hello(game: &str, side: Option<Side>, moves: u16) -> Message {
    let name = "\x1b[2JEve".into();
    let options = Default::default();
    Message::Hello(
        Hello { game: game.into(), name, series: Series::of(1), side, moves, options }.into(),
    )
}

fn fresh() -> Message {
    hello("tictactoe", None, 0)
}

fn a_move(number: u16, text: &str) -> Message {
    Message::Move { number, text: text.into() }
}

fn history(moves: &str) -> Message {
    Message::History(moves.split(' ').map(String::from).collect())
}

fn honest_peer() -> Peer {
    let settings = Settings::new(Some(Kind::TicTacToe), 1);
    Peer::new(Time::ZERO, Config::listening(), settings, [1; 32])
}

fn receive(messages: &[Message]) -> (Option<Exit>, Vec<GameEvent>, Message) {
    connect_and_send(&mut honest_peer(), 2, messages)
}

/// Sends `messages` as x. Returns the honest peer's status and events, and its last message.
fn connect_and_send(
    honest: &mut Peer,
    seed: u8,
    messages: &[Message],
) -> (Option<Exit>, Vec<GameEvent>, Message) {
    talk(honest, seed, messages, [Time::ZERO; 10])
}

/// The two exchange all their datagrams at each of `times`.
fn talk(
    honest: &mut Peer,
    seed: u8,
    messages: &[Message],
    times: impl IntoIterator<Item = Time>,
) -> (Option<Exit>, Vec<GameEvent>, Message) {
    let [theirs, ours] = ["10.0.0.2:1", "10.0.0.1:1"].map(address);
    let (mut rogue, mut heard) =
        (Link::new(Time::ZERO, Config::calling([ours]), [seed; 32]), Vec::new());
    for now in times {
        rogue.handle_timeout(now);
        honest.handle_timeout(now);
        while let Some(event) = rogue.poll_event() {
            match event {
                link::Event::Message(bytes) => heard = bytes,
                link::Event::Connected { .. } => {
                    messages.iter().for_each(|m| rogue.send(now, &m.encode()).unwrap())
                }
                _ => {}
            }
        }
        while let Some(transmit) = rogue.poll_transmit(now) {
            honest.handle_datagram(now, theirs, &transmit.bytes);
        }
        while let Some(transmit) = honest.poll_transmit(now) {
            rogue.handle_datagram(now, ours, &transmit.bytes);
        }
    }
    let events = std::iter::from_fn(|| honest.poll_event()).collect();
    (honest.state().exit, events, Message::decode(&heard).unwrap())
}

#[test]
fn each_breach_is_status_4_and_both_sides_learn_what_it_was() {
    let resumed = |count| hello("tictactoe", Some(Side::First), count);
    let breaches = [
        (vec![fresh(), a_move(1, "D4\x1b")], r#"illegal move "D4\x1b""#),
        (vec![fresh(), a_move(1, "A1"), a_move(2, "B2")], "not that side's turn"),
        (vec![fresh(), a_move(3, "A1")], "move number 3 where number 1 was due"),
        (vec![resumed(2), history("A1 B2"), a_move(3, "B2")], "B2 is already taken"),
        (vec![a_move(1, "A1")], "out of place"),
        (vec![fresh(), fresh()], "out of place"),
        (vec![fresh(), Message::Unknown(3)], "cut short"),
        (vec![fresh(), Message::Resign { game: 0, moves: 5 }], "never made"),
        (vec![resumed(2), history("A1 A1")], "a history with the illegal move"),
        (vec![resumed(1), history("A1 A2")], "more moves than it announced"),
        (vec![resumed(5), history("A1 B1 A2 B2 A3")], "a game that is over"),
    ];
    for (messages, what) in breaches {
        let (exit, events, told) = receive(&messages);
        assert_eq!(exit, Some(Exit::PeerAtFault), "{what}");
        let says_it = |event: &GameEvent| matches!(event, GameEvent::Ended(end) if end.detail.as_ref().unwrap().contains(what));
        assert!(events.iter().any(says_it), "{what}: {events:?}");
        assert!(matches!(told, Message::Quit { complaint: true, text } if text.contains(what)));
    }
}

#[test]
fn a_survivor_tells_a_newcomer_of_its_breach_and_keeps_the_game() {
    let mut honest = honest_peer();
    connect_and_send(&mut honest, 2, &[fresh(), a_move(1, "A1")]);
    let (exit, _, told) = connect_and_send(&mut honest, 3, &[a_move(2, "B2")]);
    assert!(exit.is_none() && honest.state().is_our_turn());
    assert!(matches!(told, Message::Quit { complaint: true, .. }));
}

#[test]
fn a_peer_that_acknowledges_and_never_finishes_its_greeting_times_out() {
    for messages in [vec![], vec![hello("tictactoe", Some(Side::First), 2), history("A1")]] {
        let mut honest = honest_peer();
        let (_, events, _) =
            talk(&mut honest, 2, &messages, (0..3100).map(|tenths| tenths * SECOND / 10));
        assert_eq!(honest.exit(), Some(Exit::PeerGone));
        assert!(format!("{events:?}").contains("sent no hello"), "{events:?}");
    }
}

#[test]
fn an_ending_that_needs_our_consent_or_the_turn_is_a_breach_without_it() {
    let Message::Hello(mut newer) = fresh() else { unreachable!() };
    newer.options.features = Features::ALL;
    for ending in [
        vec![Message::Agree { game: 0 }],
        vec![Message::Accept { game: 0 }],
        vec![Message::OutOfTime { game: 1 }],
        vec![a_move(1, "A1"), Message::OutOfTime { game: 0 }],
    ] {
        let messages = [vec![Message::Hello(newer.clone())], ending].concat();
        assert_eq!(receive(&messages).0, Some(Exit::PeerAtFault), "{messages:?}");
    }
}

#[test]
fn a_type_that_a_core_peer_sends_for_its_own_ends_is_still_skipped() {
    let unknown = (7..=20).map(Message::Unknown);
    assert_eq!(receive(&Vec::from_iter([fresh()].into_iter().chain(unknown))).0, None);
}

#[test]
fn a_name_is_escaped_and_an_unknown_message_is_skipped() {
    let (exit, events, _) = receive(&[fresh(), Message::Unknown(200), a_move(1, "A1")]);
    assert_eq!(exit, None);
    assert!(
        matches!(&events[0], GameEvent::Started(start) if start.peer_name.as_deref() == Some(r"\u{1b}[2JEve"))
    );
    assert!(events.iter().any(|event| matches!(event, GameEvent::Turn)));
}

#[test]
fn a_peer_that_reconnects_in_mid_game_may_be_ahead_only_by_its_own_move() {
    for (moves, exit) in [("A1", None), ("A1 B2", Some(Exit::PeerAtFault))] {
        let mut honest = honest_peer();
        connect_and_send(&mut honest, 2, &[fresh()]);
        let again = hello("tictactoe", Some(Side::First), moves.split(' ').count() as u16);
        assert_eq!(connect_and_send(&mut honest, 3, &[again, history(moves)]).0, exit);
        assert_eq!(honest.state().is_our_turn(), exit.is_none());
    }
}
