//! The rules against published counts, and the computer players against all comers.

use std::collections::{BTreeMap, BTreeSet};

use t3::game::{Game, Kind, Level, Side};

fn after(game: &Game, text: &str) -> Game {
    let mut next = game.clone();
    assert_eq!(next.play(text).as_deref(), Ok(text));
    next
}

fn replay(kind: Kind, moves: &str) -> Game {
    moves.split(' ').fold(Game::new(kind), |game, text| after(&game, text))
}

/// Wins of the first side, wins of the second and draws, over all games that `choices` allows.
fn count_games(game: &Game, choices: &mut dyn FnMut(&Game) -> Vec<String>, counts: &mut [u32; 3]) {
    match game.outcome() {
        Some(outcome) => counts[outcome.winner.map_or(2, |side| side as usize)] += 1,
        None => {
            choices(game).iter().for_each(|text| count_games(&after(game, text), choices, counts))
        }
    }
}

#[test]
fn tic_tac_toe_has_255_168_games() {
    let mut counts = [0; 3];
    count_games(&Game::new(Kind::TicTacToe), &mut Game::legal_moves, &mut counts);
    assert_eq!(counts, [131_184, 77_904, 46_080]);
}

/// The squares of each side, in whatever order they were taken.
fn position(game: &Game) -> [BTreeSet<String>; 2] {
    [0, 1].map(|side| game.moves().iter().skip(side).step_by(2).cloned().collect())
}

/// How many games the bot can lose, whichever of its equal moves it picks.
fn losses(level: Level, bot: Side) -> u32 {
    // Many games pass through each position, and the bot is asked about it once.
    let mut picks: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    let mut choices = |game: &Game| {
        if game.turn() != bot {
            return game.legal_moves();
        }
        let ask = || (0..64).filter_map(|seed| game.suggest(level, seed)).collect();
        picks.entry(position(game)).or_insert_with(ask).iter().cloned().collect()
    };
    let mut counts = [0; 3];
    count_games(&Game::new(Kind::TicTacToe), &mut choices, &mut counts);
    counts[bot.other() as usize]
}

#[test]
fn the_perfect_bot_loses_no_game_and_the_easy_one_can() {
    assert_eq!([Side::First, Side::Second].map(|side| losses(Level::Perfect, side)), [0, 0]);
    assert!(losses(Level::Easy, Side::Second) > 0);
}

#[test]
fn the_easy_bot_wins_at_once_and_otherwise_blocks() {
    for (moves, best) in [("A1 B1 A2 B2", "A3"), ("A1 B1 A2", "A3")] {
        let game = replay(Kind::TicTacToe, moves);
        assert!((0..20).all(|seed| game.suggest(Level::Easy, seed).unwrap() == best));
    }
}

fn perft(game: &Game, depth: u32) -> usize {
    match (depth, game.legal_moves()) {
        (1, moves) => moves.len(),
        (_, moves) => moves.iter().map(|text| perft(&after(game, text), depth - 1)).sum(),
    }
}

#[test]
fn chess_has_the_published_perft_counts() {
    let start = Game::new(Kind::Chess);
    assert_eq!([1, 2, 3, 4].map(|depth| perft(&start, depth)), [20, 400, 8_902, 197_281]);
}

#[test]
fn the_chess_bot_finds_a_mate_in_two() {
    // Legal's mate, with white's queen already given up.
    let game = replay(Kind::Chess, "e2:e4 e7:e5 g1:f3 d7:d6 f1:c4 c8:g4 b1:c3 g7:g6 f3:e5 g4:d1");
    let game =
        (0..3).fold(game, |game, seed| after(&game, &game.suggest(Level::Perfect, seed).unwrap()));
    assert_eq!(game.moves()[10..], ["c4:f7", "e8:e7", "c3:d5"]);
    assert_eq!(game.outcome().unwrap().reason, "checkmate");
}

#[test]
fn the_chess_bot_beats_a_random_mover_with_either_colour() {
    for bot in [Side::First, Side::Second] {
        let mut game = Game::new(Kind::Chess);
        while game.outcome().is_none() {
            let level = if game.turn() == bot { Level::Perfect } else { Level::Random };
            game = after(&game, &game.suggest(level, game.moves().len() as u64).unwrap());
        }
        assert_eq!(game.outcome().unwrap().winner, Some(bot));
    }
}
