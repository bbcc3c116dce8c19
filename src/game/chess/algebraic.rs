//! Reads a move as players and books write it: `Nf3`, `exd5`, `O-O`, `e8=Q+`, `Ng1-f3` or `♘f3`.
//!
//! `cozy-chess` has a parser too, but it takes only the strict form and gives no reason for a
//! refusal.

use cozy_chess::util::display_san_move;
use cozy_chess::{Board, File, Move, Piece, Rank, Square};

use super::{IllegalMove, legal_moves, notation};

const FIGURINES: &str = "♔♕♖♗♘♙♚♛♜♝♞♟";
/// Checks, mates and the writer's opinion.
const SUFFIXES: [char; 9] = ['+', '#', '!', '?', '.', '†', '‡', '⁉', '‼'];

/// What the text says about a move. The position supplies the rest.
#[derive(Debug, Clone, Copy)]
struct Pattern {
    piece: Option<Piece>,
    file: Option<File>,
    rank: Option<Rank>,
    to: Square,
    promotion: Option<Piece>,
}

/// Could `text` be a move in some position?
pub(super) fn is_move(text: &str) -> bool {
    let text = simplify(text);
    castling_file(&text).is_some() || !patterns(&text).is_empty()
}

pub(super) fn read(board: &Board, text: &str) -> Result<Move, IllegalMove> {
    let text = simplify(text);
    if let Some(file) = castling_file(&text) {
        return castle(board, file);
    }
    let patterns = patterns(&text);
    let readings = Vec::from_iter(patterns.iter().map(|pattern| pattern.matches(board)));
    // `B2c3` can be a bishop's move and also b2 to c3. The standard spelling of a move wins.
    let is_standard = |chosen: &&Move| simplify(&write(board, **chosen)) == text;
    if let Some(&chosen) =
        readings.iter().flatten().filter(|_| patterns.len() > 1).find(is_standard)
    {
        return Ok(chosen);
    }
    match readings.iter().find(|moves| !moves.is_empty()).map(Vec::as_slice) {
        Some(&[chosen]) => Ok(chosen),
        Some(candidates) => {
            let mut names = Vec::from_iter(candidates.iter().map(|&chosen| write(board, chosen)));
            names.sort();
            Err(IllegalMove::Forbidden(format!("it is ambiguous: write {}", names.join(" or "))))
        }
        None => Err(patterns.first().map_or_else(notation::malformed, |p| p.why_not(board))),
    }
}

/// In Standard Algebraic Notation.
pub(super) fn write(board: &Board, chosen: Move) -> String {
    display_san_move(board, chosen).to_string()
}

/// Leaves only the letters and digits that identify the move.
fn simplify(text: &str) -> String {
    let letter = |c| match FIGURINES.chars().position(|figurine| figurine == c) {
        Some(index) => char::from(b"KQRBNP"[index % 6]),
        None => c,
    };
    let text = text.trim_end_matches(SUFFIXES);
    let text = text.strip_suffix("e.p").or(text.strip_suffix("ep")).unwrap_or(text);
    let is_filler = |c: &char| c.is_whitespace() || ":-=/()xX×".contains(*c);
    text.trim_end_matches(SUFFIXES).chars().filter(|c| !is_filler(c)).map(letter).collect()
}

/// In castling this is the king's new square, where `cozy-chess` has the rook's old one.
fn destination(board: &Board, Move { from, to, .. }: Move) -> Square {
    if board.colors(board.side_to_move()).has(to) {
        Square::new(if to.file() > from.file() { File::G } else { File::C }, to.rank())
    } else {
        to
    }
}

/// The file on which the king ends.
fn castling_file(text: &str) -> Option<File> {
    match text.replace(['o', '0'], "O").as_str() {
        "OO" => Some(File::G),
        "OOO" => Some(File::C),
        _ => None,
    }
}

fn castle(board: &Board, file: File) -> Result<Move, IllegalMove> {
    let rank = Rank::First.relative_to(board.side_to_move());
    let (from, to) = (Square::new(File::E, rank), Square::new(file, rank));
    if board.king(board.side_to_move()) != from {
        return Err(IllegalMove::Forbidden(notation::CASTLING_RULE.into()));
    }
    notation::read(board, &format!("{from}:{to}"))
}

/// The ways to read `text`, the likeliest first. A `b` may be a file or a bishop.
fn patterns(text: &str) -> Vec<Pattern> {
    let lower = text.to_ascii_lowercase();
    let mut letters = lower.chars();
    let piece = letters.next().and_then(|letter| Piece::try_from(letter).ok());
    let with_piece = piece.and_then(|piece| Pattern::parse(Some(piece), letters.as_str()));
    let without = Pattern::parse(None, &lower);
    // `Bc4` never moves a pawn, but `B2-B4` names two squares.
    let is_bishop = |pattern: &Pattern| text.starts_with('B') && pattern.rank.is_none();
    let without = without.filter(|pattern| with_piece.is_none() || !is_bishop(pattern));
    without.into_iter().chain(with_piece).collect()
}

impl Pattern {
    /// `text` is what follows the piece's letter, in lower case.
    fn parse(piece: Option<Piece>, text: &str) -> Option<Self> {
        let mut letters = Vec::from_iter(text.chars());
        let promotion = letters.pop_if(|letter| "qrbn".contains(*letter));
        let to_rank = Rank::try_from(letters.pop()?).ok()?;
        let to = Square::new(File::try_from(letters.pop()?).ok()?, to_rank);
        let rank = letters.pop_if(|c| c.is_ascii_digit()).map(Rank::try_from).transpose().ok()?;
        let file = letters.pop().map(File::try_from).transpose().ok()?;
        let (piece, file) = match (piece, file, rank) {
            (None, None, None) => (Some(Piece::Pawn), Some(to.file())),
            (None, Some(_), None) => (Some(Piece::Pawn), file),
            (None, None, Some(_)) => return None,
            _ => (piece, file),
        };
        let promotion = promotion.and_then(|letter| Piece::try_from(letter).ok());
        letters.is_empty().then_some(Self { piece, file, rank, to, promotion })
    }

    fn could_start_on(&self, board: &Board, from: Square) -> bool {
        self.piece.is_none_or(|piece| board.piece_on(from) == Some(piece))
            && self.file.is_none_or(|file| file == from.file())
            && self.rank.is_none_or(|rank| rank == from.rank())
    }

    fn matches(&self, board: &Board) -> Vec<Move> {
        let fits = |legal: &Move| {
            let promotion = self.promotion.or(legal.promotion.map(|_| Piece::Queen));
            self.could_start_on(board, legal.from)
                && legal.promotion == promotion
                && destination(board, *legal) == self.to
        };
        legal_moves(board).into_iter().filter(fits).collect()
    }

    fn why_not(&self, board: &Board) -> IllegalMove {
        let ours = board.colors(board.side_to_move()).into_iter();
        let mut starts = Vec::from_iter(ours.filter(|&from| self.could_start_on(board, from)));
        let attempt = |from| Move { from, to: self.to, promotion: self.promotion };
        if starts.len() > 1 {
            starts.retain(|&from| notation::reach(board, from).has(self.to));
        }
        let named = self.file.zip(self.rank).map(|(file, rank)| Square::new(file, rank));
        let from = starts.first().copied().or(named.filter(|_| self.piece.is_none()));
        IllegalMove::Forbidden(match (from, self.piece.map_or("piece".into(), notation::name)) {
            (Some(from), _) => notation::why_not(board, attempt(from)),
            (None, name) => match named {
                Some(from) => format!("you have no {name} on {from}"),
                None => format!("you have no {name} that can move to {} in that way", self.to),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_in(fen: &str, text: &str) -> String {
        let board: Board = fen.parse().unwrap();
        read(&board, text).map_or_else(|why| why.to_string(), |m| notation::write(&board, m))
    }

    #[test]
    fn every_spelling_of_a_move_means_the_same() {
        let fen = "r3k3/1P6/8/3pP3/8/8/4P3/R3K1NR w KQq d6 0 1";
        for (recorded, spellings) in [
            ("e2:e4", "e4 E4 e2e4 e2-e4 Pe4 ♙e4 e4!? e4."),
            ("g1:f3", "Nf3 nf3 NF3 Ngf3 N1f3 Ng1-f3 ♘f3 ♞f3 g1f3+"),
            ("e5:d6", "exd6 ed6 e5xd6 e×d6 e:d6 exd6e.p. exd6ep"),
            ("e1:c1", "O-O-O 0-0-0 o-o-o OOO O-O-O+ e1c1 Kc1"),
            ("b7:b8q", "b8 b8=Q+ b8Q b8q b8(Q) b8/Q b8=♕ b7-b8=Q#"),
            ("b7:a8n", "bxa8=N ba8n b7xa8N"),
        ] {
            spellings
                .split(' ')
                .for_each(|text| assert_eq!(read_in(fen, text), recorded, "{text}"));
        }
    }

    #[test]
    fn a_b_is_a_file_or_a_bishop() {
        let fen = "k7/8/8/8/3B4/2p5/1P1B4/7K w - - 0 1";
        let read = ["bxc3", "B2xc3", "B4c3", "b2c3", "B2-C3", "be1", "B4"].map(|m| read_in(fen, m));
        assert_eq!(read, ["b2:c3", "d2:c3", "d4:c3", "b2:c3", "b2:c3", "d2:e1", "b2:b4"]);
    }

    #[test]
    fn a_refusal_gives_its_reason() {
        let fen = "4r2k/8/8/8/8/5N2/4B2P/1N2K2R w - - 0 1";
        for (text, reason) in [
            ("Nd2", "it is ambiguous: write Nbd2 or Nfd2"),
            ("Bd3", "that would leave the king in check"),
            ("h5", "the pawn on h2 cannot reach h5"),
            ("Qd4", "you have no queen that can move to d4 in that way"),
            ("Ng1-f3", "you have no knight on g1"),
            ("a2a4", "there is no piece on a2"),
            ("O-O", notation::CASTLING_RULE),
        ] {
            assert_eq!(read_in(fen, text), reason);
        }
    }
}
