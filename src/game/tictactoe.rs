//! Tic-tac-toe. Squares are numbered 0 to 8, row by row.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{Cell, Grid, IllegalMove, Info, Level, Outcome, Rules, Side, highest_scoring};

pub(super) static INFO: Info = Info {
    name: "tictactoe",
    marks: ["x", "o"],
    how_to_move: "give a row A to C and a column 1 to 3, such as B2",
    example_move: "B2",
    bot_is_instant: true,
    moves_pieces: false,
    parse_move,
    is_written_move: |text| parse_move(text).is_ok(),
    numbered_squares: &NAMES,
    start: || Box::new(Board::default()),
};

const NAMES: [&str; 9] = ["A1", "A2", "A3", "B1", "B2", "B3", "C1", "C2", "C3"];

/// A set of squares. Square 0 is the lowest bit, so each group of three bits is a row.
type Squares = u16;

const ALL_SQUARES: Squares = 0b111_111_111;
const LINES: [Squares; 8] = [
    0b000_000_111, // the rows
    0b000_111_000,
    0b111_000_000,
    0b001_001_001, // the columns
    0b010_010_010,
    0b100_100_100,
    0b100_010_001, // the diagonals
    0b001_010_100,
];

/// Every reachable position's worth to the side to move. There are only 5,478.
static WORTH: LazyLock<HashMap<Board, i32>> = LazyLock::new(|| {
    let mut worth = HashMap::new();
    Board::default().solve(&mut worth);
    worth
});

fn parse_move(typed: &str) -> Result<String, IllegalMove> {
    let letters: Vec<char> =
        typed.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_ascii_uppercase()).collect();
    let problem = match letters[..] {
        [row @ 'A'..='Z', column @ '0'..='9']
        | [column @ '0'..='9', row @ 'A'..='Z']
        | ['M', row @ 'A'..='Z', column @ '0'..='9'] => match (row, column) {
            ('A'..='C', '1'..='3') => return Ok(format!("{row}{column}")),
            ('A'..='C', _) => format!("there is no column {column}"),
            _ => format!("there is no row {row}"),
        },
        _ => "not a move".into(),
    };
    Err(IllegalMove::Malformed(format!("{problem}: {}", INFO.how_to_move)))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Board {
    x: Squares,
    o: Squares,
    /// The squares that are part of three in a row.
    winning: Squares,
}

fn has(squares: Squares, square: usize) -> bool {
    squares & (1 << square) != 0
}

impl Board {
    fn owner(self, square: usize) -> Option<Side> {
        match (has(self.x, square), has(self.o, square)) {
            (true, _) => Some(Side::First),
            (_, true) => Some(Side::Second),
            _ => None,
        }
    }

    fn free_squares(self) -> impl Iterator<Item = usize> {
        (0..9).filter(move |&square| !has(self.x | self.o, square))
    }

    fn after(mut self, square: usize) -> Self {
        let is_x_to_move = self.x.count_ones() == self.o.count_ones();
        let marks = if is_x_to_move { &mut self.x } else { &mut self.o };
        *marks |= 1 << square;
        for line in &LINES {
            if *marks & line == *line {
                self.winning |= line;
            }
        }
        self
    }

    fn is_won(self) -> bool {
        self.winning != 0
    }

    /// Negamax. An earlier win leaves more squares free, and so is worth more.
    fn solve(self, worth: &mut HashMap<Self, i32>) -> i32 {
        if let Some(&known) = worth.get(&self) {
            return known;
        }
        let value = if self.is_won() {
            -1 - self.free_squares().count() as i32
        } else {
            self.free_squares().map(|square| -self.after(square).solve(worth)).max().unwrap_or(0)
        };
        worth.insert(self, value);
        value
    }

    /// Wins if it can, and otherwise avoids losing at once. It does not see a fork coming.
    fn worth_at_a_glance(self) -> i32 {
        if self.is_won() {
            return -1;
        }
        self.free_squares().any(|square| self.after(square).is_won()).into()
    }
}

impl Rules for Board {
    fn play(&mut self, text: &str) -> Result<String, IllegalMove> {
        let square = NAMES.iter().position(|&name| name == text);
        let square =
            square.ok_or_else(|| IllegalMove::Malformed("the squares are A1 to C3".into()))?;
        if self.owner(square).is_some() {
            return Err(IllegalMove::Forbidden(format!("{text} is already taken")));
        }
        *self = self.after(square);
        Ok(text.into())
    }

    fn outcome(&self) -> Option<Outcome> {
        if self.is_won() {
            let winner = self.owner(self.winning.trailing_zeros() as usize);
            return Some(Outcome { winner, reason: "three in a row" });
        }
        (self.x | self.o == ALL_SQUARES).then_some(Outcome { winner: None, reason: "full board" })
    }

    fn legal_moves(&self) -> Vec<String> {
        self.free_squares().map(|square| NAMES[square].into()).collect()
    }

    fn best_moves(&self, level: Level) -> Vec<String> {
        let to_opponent = |board: Self| match level {
            Level::Perfect => WORTH[&board],
            _ => board.worth_at_a_glance(),
        };
        let scored = |square: usize| (NAMES[square].into(), -to_opponent(self.after(square)));
        highest_scoring(self.free_squares().map(scored).collect())
    }

    fn notation(&self, text: &str) -> Option<String> {
        Some(text.into())
    }

    fn grid(&self, _viewer: Side) -> Grid {
        let cell = |square: usize| Cell {
            name: NAMES[square].into(),
            symbol: self.owner(square).map_or('.', |side| ['x', 'o'][side as usize]),
            owner: self.owner(square),
            in_check: false,
            decisive: has(self.winning, square),
        };
        Grid {
            row_labels: vec!['A', 'B', 'C'],
            column_labels: vec!['1', '2', '3'],
            captured: Vec::new(),
            rows: (0..3).map(|row| (0..3).map(|column| cell(row * 3 + column)).collect()).collect(),
        }
    }

    fn boxed_clone(&self) -> Box<dyn Rules> {
        Box::new(*self)
    }
}
