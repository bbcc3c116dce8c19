//! Endings that cross on the wire: quits, draw offers and the last move.

use t3::app::protocol::peer::Features;
use t3::app::session::{Command, Exit, GameEvent, OfferState, Protocol, Special, Verdict};

use crate::stepping::Simulation;
use crate::world::{Host, MILLISECOND, SECOND, World};

const DRAW: Command = Command::Special(Special::Draw);
const NO: Command = Command::Special(Special::Decline);
const REMATCH: Command = Command::Special(Special::Rematch);

/// X, on host 0, has the turn and wins with A3.
fn one_move_from_the_end(world: World) -> World {
    let mut world = world.begun();
    world.play("A1 B1 A2 B2");
    world
}

fn verdicts(world: &World) -> [Vec<(Verdict, &'static str)>; 2] {
    world
        .hosts
        .each_ref()
        .map(|host| host.ends().iter().map(|end| (end.verdict, end.reason)).collect())
}

/// Such as `x made, o declined`.
fn offers(host: &Host) -> String {
    let brief = |event: &GameEvent| match *event {
        GameEvent::Offer { by, state, .. } => {
            Some(format!("{} {state:?}", ["x", "o"][by as usize]).to_lowercase())
        }
        _ => None,
    };
    Vec::from_iter(host.events.iter().filter_map(brief)).join(", ")
}

#[test]
fn a_quit_that_crosses_the_last_move_leaves_both_with_its_result() {
    let mut world = one_move_from_the_end(World::clean());
    world.command(1, Command::Quit);
    world.command(0, Command::Move("A3".into()));
    assert_eq!(world.finish(), [Exit::Result; 2]);
    assert_eq!(
        verdicts(&world),
        [[(Verdict::Win, "three in a row")], [(Verdict::Loss, "three in a row")]]
    );
    assert!(world.hosts[0].peer().stats().confirmed);
}

#[test]
fn a_last_move_that_comes_after_the_quitter_has_gone_is_not_confirmed() {
    let mut world = one_move_from_the_end(World::clean());
    world.hosts[0].is_muted = true;
    world.command(1, Command::Quit);
    world.command(0, Command::Move("A3".into()));
    assert_eq!(world.finish(), [Exit::Result, Exit::Quit]);
    assert!(!world.hosts[0].peer().stats().confirmed && world.hosts[0].was_told("did not confirm"));
}

#[test]
fn a_draw_is_offered_and_accepted_whoever_has_the_turn() {
    for (offerer, story) in [(0, "x made, o accepted"), (1, "o made, x accepted")] {
        let mut world = one_move_from_the_end(World::clean());
        world.command(offerer, DRAW);
        world.run_for(SECOND);
        world.command(1 - offerer, DRAW);
        assert_eq!(world.finish(), [Exit::Result; 2]);
        assert_eq!(verdicts(&world), [[(Verdict::Draw, "agreement")]; 2]);
        assert_eq!(world.hosts.each_ref().map(offers), [story; 2]);
    }
}

#[test]
fn no_or_a_move_declines_a_draw_and_so_does_a_move_that_crosses_the_offer() {
    for (answer, wait) in [
        (NO, SECOND),
        (Command::Move("C3".into()), SECOND),
        (Command::Move("C3".into()), MILLISECOND),
    ] {
        let mut world = one_move_from_the_end(World::clean());
        world.command(1, DRAW);
        world.run_for(wait);
        world.command(0, answer);
        world.run_for(SECOND);
        assert_eq!(world.hosts.each_ref().map(offers), ["o made, x declined"; 2]);
        world.command(0, DRAW);
        world.run_for(SECOND);
        assert!(world.hosts.iter().all(Host::is_playing), "a declined offer cannot be accepted");
    }
}

#[test]
fn an_acceptance_that_crosses_a_move_is_a_draw_unless_the_move_ends_the_game() {
    for (text, verdict) in [("C3", Verdict::Draw), ("A3", Verdict::Win)] {
        let mut world = one_move_from_the_end(World::clean());
        world.command(0, DRAW);
        world.run_for(SECOND);
        world.command(1, DRAW);
        world.command(0, Command::Move(text.into()));
        assert_eq!(world.finish(), [Exit::Result; 2]);
        assert_eq!(world.hosts[0].ends()[0].verdict, verdict);
        crate::results::check_results(&world);
    }
}

#[test]
fn chat_arrives_whole_and_in_order_however_long_or_much() {
    let mut world = World::clean().begun();
    let lines = Vec::from_iter((0..400).map(|count| format!("# {}", "é".repeat(count))));
    lines.iter().for_each(|line| world.command(1, Command::Chat(line.clone())));
    world.run_for(60 * SECOND);
    let heard = world.hosts[0].events.iter().filter_map(|event| match event {
        GameEvent::Chat { text, .. } => Some(text),
        _ => None,
    });
    assert!(heard.eq(&lines));
}

#[test]
fn with_an_older_peer_each_extension_is_refused_aloud_and_the_game_goes_on() {
    let mut world = World::clean();
    world.hosts[0].settings.features = Features::ALL;
    world.hosts[1].settings.features = Features::NONE;
    let mut world = world.begun();
    world.command(0, Command::Chat("hi".into()));
    world.command(0, DRAW);
    world.play("A1 B1 A2 B2 A3");
    world.run_for(SECOND);
    assert_eq!(world.hosts.each_ref().map(Host::exit), [Some(Exit::Result); 2]);
    for what in ["chat", "a draw offer", "A rematch"] {
        assert!(world.hosts[0].was_told(&format!("{what} is not available")), "{what}");
    }
}

fn after_the_last_game() -> World {
    let mut world =
        World::clean().with_settings(|settings| settings.features = Features::ALL).begun();
    world.play("A1 B1 A2 B2 A3");
    world
}

#[test]
fn a_rematch_swaps_the_sides_and_keeps_the_score() {
    let mut world = after_the_last_game();
    world.command(1, Command::Chat("good game".into()));
    world.command(1, REMATCH);
    world.run_for(19 * SECOND);
    world.command(0, REMATCH);
    world.run_for(SECOND);
    assert!(world.hosts[1].peer().state().is_our_turn() && world.hosts[0].was_told("good game"));
    world.play("A1 B1 A2 B2 A3");
    assert_eq!(world.finish(), [Exit::Result; 2]);
    assert_eq!(world.hosts[0].ends()[1].series.to_string(), "1 won, 1 lost, 0 drawn");
}

#[test]
fn the_wait_for_a_rematch_ends_after_twenty_seconds_or_when_either_leaves() {
    let mut world = after_the_last_game();
    world.run_for(19 * SECOND);
    assert_eq!(world.hosts.each_ref().map(Host::exit), [None; 2]);
    world.run_for(2 * SECOND);
    assert_eq!(world.hosts.each_ref().map(Host::exit), [Some(Exit::Result); 2]);

    for answer in [NO, Command::Quit] {
        let mut world = after_the_last_game();
        world.command(0, REMATCH);
        world.run_for(SECOND);
        world.command(1, answer);
        world.run_for(SECOND);
        assert_eq!(world.hosts.each_ref().map(Host::exit), [Some(Exit::Result); 2]);
        let is_declined = |event: &GameEvent| {
            matches!(event, GameEvent::Offer { state: OfferState::Declined, .. })
        };
        assert!(world.hosts.iter().all(|host| host.events.iter().any(is_declined)));
    }
}
