//! Moves as they are recorded and sent: `e2:e4`. We write castling as the king's move, while
//! `cozy-chess` has the king take the rook.

use cozy_chess::util::{display_uci_move, parse_uci_move};
use cozy_chess::{
    BitBoard, Board, Move, Piece, Rank, Square, get_bishop_moves, get_king_moves, get_knight_moves,
    get_pawn_attacks, get_pawn_quiets, get_rook_moves,
};

use super::{INFO, IllegalMove};

pub(super) const CASTLING_RULE: &str =
    "castling needs an unmoved king and rook, a clear way, and no check on the way";

pub(super) fn malformed() -> IllegalMove {
    IllegalMove::Malformed(format!("not a move: {}", INFO.how_to_move))
}

pub(super) fn parse_typed(typed: &str) -> Result<String, IllegalMove> {
    let is_filler = |c: &char| c.is_whitespace() || matches!(c, ':' | '-' | '=');
    let letters: String = typed.to_ascii_lowercase().chars().filter(|c| !is_filler(c)).collect();
    match letters.as_bytes() {
        [b'a'..=b'h', b'1'..=b'8', b'a'..=b'h', b'1'..=b'8']
        | [b'a'..=b'h', b'1'..=b'8', b'a'..=b'h', b'1'..=b'8', b'q' | b'r' | b'b' | b'n'] => {
            Ok(format!("{}:{}", &letters[..2], &letters[2..]))
        }
        _ => Err(malformed()),
    }
}

pub(super) fn write(board: &Board, chosen: Move) -> String {
    let mut text = display_uci_move(board, chosen).to_string();
    text.insert(2, ':');
    text
}

pub(super) fn read(board: &Board, text: &str) -> Result<Move, IllegalMove> {
    if parse_typed(text)? != text {
        return Err(malformed());
    }
    let uci = text.replace(':', "");
    let typed: Move = uci.parse().map_err(|_| malformed())?;
    let mut chosen = parse_uci_move(board, &uci).map_err(|_| malformed())?;
    if promotes(board, typed) {
        chosen.promotion.get_or_insert(Piece::Queen);
    }
    let lands_on_own_piece = board.colors(board.side_to_move()).has(typed.to);
    if board.is_legal(chosen) && !lands_on_own_piece {
        return Ok(chosen);
    }
    Err(IllegalMove::Forbidden(why_not(board, typed)))
}

fn promotes(board: &Board, typed: Move) -> bool {
    board.piece_on(typed.from) == Some(Piece::Pawn)
        && typed.to.rank() == Rank::Eighth.relative_to(board.side_to_move())
}

pub(super) fn name(piece: Piece) -> String {
    format!("{piece:?}").to_lowercase()
}

pub(super) fn why_not(board: &Board, typed: Move) -> String {
    let (Move { from, to, promotion }, us) = (typed, board.side_to_move());
    let Some(piece) = board.piece_on(from) else { return format!("there is no piece on {from}") };
    let name = name(piece);
    let is_castling = piece == Piece::King
        && [from.rank(), to.rank()] == [Rank::First.relative_to(us); 2]
        && (from.file() as u8).abs_diff(to.file() as u8) == 2;
    if !board.colors(us).has(from) {
        format!("the {name} on {from} belongs to the other side")
    } else if is_castling {
        CASTLING_RULE.into()
    } else if board.colors(us).has(to) {
        format!("{to} holds a piece of the same side")
    } else if promotion.is_some() && !promotes(board, typed) {
        "only a pawn that reaches the last rank is promoted".into()
    } else if !reach(board, from).has(to) {
        format!("the {name} on {from} cannot reach {to}")
    } else {
        "that would leave the king in check".into()
    }
}

/// Where the piece on `from` could go if there were no such thing as check.
pub(super) fn reach(board: &Board, from: Square) -> BitBoard {
    let Some(piece) = board.piece_on(from) else { return BitBoard::EMPTY };
    let (us, blockers) = (board.side_to_move(), board.occupied());
    match piece {
        Piece::Pawn => {
            let passed = board.en_passant().map_or(BitBoard::EMPTY, |file| {
                file.bitboard() & Rank::Sixth.relative_to(us).bitboard()
            });
            get_pawn_quiets(from, us, blockers) | (get_pawn_attacks(from, us) & (blockers | passed))
        }
        Piece::Knight => get_knight_moves(from),
        Piece::Bishop => get_bishop_moves(from, blockers),
        Piece::Rook => get_rook_moves(from, blockers),
        Piece::Queen => get_bishop_moves(from, blockers) | get_rook_moves(from, blockers),
        Piece::King => get_king_moves(from),
    }
}
