//! The games of tic-tac-toe that the checks play. X makes the first move of each.

use crate::game::Side;

/// Neither side has two squares of one line, so a fault in finding wins cannot show here.
pub const OPENING: [&str; 4] = ["A2", "B1", "C1", "A3"];
/// O can win until its last move, so a program may call the draw after that and no sooner.
pub const DRAW: [&str; 9] = ["A1", "B2", "A2", "A3", "C1", "B1", "C3", "C2", "B3"];
/// X wins, after enough moves for the boards to be recognised.
pub const LONG_WIN: [&str; 7] = ["A2", "A1", "C2", "C1", "A3", "B3", "B2"];
/// O wins, likewise.
pub const LONG_LOSS: [&str; 8] = ["A1", "B2", "A2", "A3", "C1", "B1", "C3", "B3"];
/// X completes a line with the move that fills the board.
pub const LAST_MOVE_WIN: [&str; 9] = ["A1", "A2", "A3", "B1", "B2", "B3", "C2", "C1", "C3"];

/// Each line, and three squares off it that make no line.
const LINES: [([&str; 3], [&str; 3]); 8] = [
    (["A1", "A2", "A3"], ["B1", "C2", "B3"]),
    (["B1", "B3", "B2"], ["A1", "C2", "A3"]),
    (["C3", "C2", "C1"], ["A2", "B1", "B3"]),
    (["A1", "B1", "C1"], ["A2", "B3", "C2"]),
    (["A2", "C2", "B2"], ["A1", "B3", "C1"]),
    (["C3", "B3", "A3"], ["A2", "B1", "C2"]),
    (["A1", "B2", "C3"], ["A2", "B3", "C1"]),
    (["C1", "B2", "A3"], ["A2", "B1", "C3"]),
];

/// A game for each of the eight lines, in which `winner` completes that line.
pub fn wins(winner: Side) -> impl Iterator<Item = Vec<&'static str>> {
    LINES.into_iter().map(move |([a, b, c], [x, y, z])| match winner {
        Side::First => vec![a, x, b, y, c],
        Side::Second => vec![x, a, y, b, z, c],
    })
}

/// A square that is still free after `moves`, if any is.
pub fn free_square(moves: &[&str]) -> Option<&'static str> {
    DRAW.into_iter().find(|square| !moves.contains(square))
}

/// Who makes the move with this index.
pub fn mover(index: usize) -> Side {
    Side::BOTH[index % 2]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::game::{Game, Kind};

    fn winner(moves: &[&str]) -> Option<Option<Side>> {
        let mut game = Game::new(Kind::TicTacToe);
        moves.iter().for_each(|square| drop(game.play(square).unwrap()));
        game.outcome().map(|outcome| outcome.winner)
    }

    #[test]
    fn each_game_is_legal_and_ends_as_its_name_says() {
        assert_eq!([&OPENING[..], &DRAW].map(winner), [None, Some(None)]);
        assert_eq!(winner(&LONG_WIN), Some(Some(Side::First)));
        assert_eq!(winner(&LAST_MOVE_WIN), Some(Some(Side::First)));
        assert_eq!(winner(&LONG_LOSS), Some(Some(Side::Second)));
        for side in Side::BOTH {
            assert!(wins(side).all(|moves| winner(&moves) == Some(Some(side))));
        }
    }
}
