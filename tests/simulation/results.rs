//! What must hold of two hosts' results, whatever has happened to them.

use t3::app::session::{End, GameEvent, GameResult, Protocol, Start};

use crate::world::{Host, World};

/// Each game that a run began, and its end if it had one.
fn games(events: &[GameEvent]) -> Vec<(&Start, Option<&End>)> {
    let mut games = Vec::new();
    for event in events {
        match (event, games.last_mut()) {
            (GameEvent::Started(start), _) => games.push((start, None)),
            (GameEvent::Ended(end), Some((_, ending @ None))) => *ending = Some(end),
            _ => {}
        }
    }
    games
}

/// Without a file a host forgets all when it is killed, so only its last run binds it.
fn binding_games(host: &Host) -> Vec<(&Start, Option<&End>)> {
    let earlier = host.earlier_events.iter().filter(|_| host.settings.saves);
    earlier.chain([&host.events]).flat_map(|events| games(events)).collect()
}

fn result((start, end): (&Start, Option<&End>)) -> GameResult {
    end.map_or(GameResult::Unfinished, |end| end.verdict.result(start.side))
}

fn is_same_round(a: &Start, b: &Start) -> bool {
    a.series.played() == b.series.played()
}

pub fn check_results(world: &World) {
    for (host, other) in [(0, 1), (1, 0)].map(|(a, b)| (&world.hosts[a], &world.hosts[b])) {
        check_that_results_agree(host, other);
        check_that_confirmed_means_known(host, other);
        check_that_acknowledged_moves_stay(host, other);
    }
}

fn check_that_results_agree(host: &Host, other: &Host) {
    for ours in binding_games(host) {
        for theirs in binding_games(other).into_iter().filter(|game| is_same_round(game.0, ours.0))
        {
            assert_eq!(ours.0.side, theirs.0.side.other(), "exactly one side is x");
            if let (Some(a), Some(b)) = (ours.1, theirs.1)
                && result(ours).is_finished()
                && result(theirs).is_finished()
            {
                assert_eq!(
                    (result(ours), a.reason, &a.moves),
                    (result(theirs), b.reason, &b.moves)
                );
                assert_eq!(a.series, b.series.reversed());
            }
        }
    }
}

fn check_that_confirmed_means_known(host: &Host, other: &Host) {
    let confirmed = games(&host.events).into_iter().filter(|_| host.peer().stats().confirmed);
    for ours in confirmed.filter(|&game| result(game).is_finished()) {
        let theirs = games(&other.events).into_iter().find(|game| is_same_round(game.0, ours.0));
        assert!(theirs.is_none_or(|game| result(game).is_finished()), "{ours:?} beside {theirs:?}");
    }
}

fn check_that_acknowledged_moves_stay(host: &Host, other: &Host) {
    let (round, moves) = &host.acknowledged;
    let ends = [host, other].into_iter().flat_map(|host| games(&host.events));
    for end in ends.filter(|game| game.0.series.played() == *round).filter_map(|game| game.1) {
        // A side that is cut off may end before the other's last move.
        let is_finished = end.series.played() > *round;
        assert!(!is_finished || end.moves.starts_with(moves), "{end:?} lost some of {moves:?}");
    }
    if let Some(saved) = &host.saved {
        assert!((saved.series.played(), saved.game.moves().len()) >= (*round, moves.len()));
    }
}
