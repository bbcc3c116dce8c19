//! The built-in chess player: a short alpha-beta search over material and a little placement.

use std::cmp::Reverse;

use cozy_chess::{Board, Color, Move, Piece, Rank, Square};

use super::{Position, lacks_material, legal_moves, legal_moves_to, repetition_key};

const MATE: i32 = 100_000;
const INFINITY: i32 = 2 * MATE;
/// Past the nominal depth only captures are followed, and only this far.
const CAPTURE_DEPTH: i32 = 4;

/// Each move with its score. Only the best scores are exact; the rest are just lower.
pub(super) fn score_moves(position: &Position, depth: i32) -> Vec<(Move, i32)> {
    let mut best = -INFINITY;
    let score = |candidate| {
        let next = after(&position.board, candidate);
        // Counting a first repeat as a draw keeps a winning side from going round in circles.
        let repeats = position.earlier.contains(&repetition_key(&next));
        let score = if repeats { 0 } else { -search(&next, depth - 1, -INFINITY, 1 - best) };
        best = best.max(score);
        (candidate, score)
    };
    likeliest_first(&position.board, legal_moves(&position.board)).into_iter().map(score).collect()
}

fn after(board: &Board, chosen: Move) -> Board {
    let mut next = board.clone();
    next.play_unchecked(chosen);
    next
}

fn search(board: &Board, depth: i32, mut alpha: i32, beta: i32) -> i32 {
    let in_check = !board.checkers().is_empty();
    if !board.generate_moves(|_| true) {
        // More depth left means a sooner mate.
        return if in_check { -MATE - depth } else { 0 };
    }
    if board.halfmove_clock() >= 100 || lacks_material(board) {
        return 0;
    }
    if depth <= 0 {
        alpha = alpha.max(evaluate(board));
        if alpha >= beta || depth <= -CAPTURE_DEPTH {
            return alpha;
        }
    }
    let candidates = if depth > 0 { legal_moves(board) } else { gaining_moves(board) };
    for candidate in likeliest_first(board, candidates) {
        if alpha >= beta {
            break;
        }
        alpha = alpha.max(-search(&after(board, candidate), depth - 1, -beta, -alpha));
    }
    alpha
}

/// The captures and promotions.
fn gaining_moves(board: &Board) -> Vec<Move> {
    let last_ranks = Rank::First.bitboard() | Rank::Eighth.bitboard();
    let enemies = board.colors(!board.side_to_move());
    legal_moves_to(board, |piece| if piece == Piece::Pawn { enemies | last_ranks } else { enemies })
}

/// Big captures by small pieces come first, as they cut the search soonest.
fn likeliest_first(board: &Board, mut moves: Vec<Move>) -> Vec<Move> {
    moves.sort_by_cached_key(|&m| (Reverse(gain(board, m)), board.piece_on(m.from).map(value)));
    moves
}

fn gain(board: &Board, chosen: Move) -> i32 {
    let is_capture = board.colors(!board.side_to_move()).has(chosen.to);
    let taken = board.piece_on(chosen.to).filter(|_| is_capture);
    taken.map_or(0, value) + chosen.promotion.map_or(0, value)
}

fn value(piece: Piece) -> i32 {
    [100, 310, 320, 500, 900, 0][piece as usize]
}

fn evaluate(board: &Board) -> i32 {
    let us = board.side_to_move();
    worth(board, us) - worth(board, !us)
}

fn worth(board: &Board, color: Color) -> i32 {
    let is_endgame = board.colors(color).len().min(board.colors(!color).len()) <= 6;
    let placement = |piece, square: Square| match piece {
        Piece::Pawn => (square.rank().relative_to(color) as i32).pow(2) + centrality(square) * 2,
        Piece::Knight | Piece::Bishop => centrality(square) * 5,
        Piece::Rook | Piece::Queen => centrality(square),
        Piece::King => centrality(square) * if is_endgame { 8 } else { -8 },
    };
    let of_kind = |piece| {
        let squares = board.colored_pieces(color, piece).into_iter();
        squares.map(|square| value(piece) + placement(piece, square)).sum::<i32>()
    };
    // A bare king is mated only with the other king's help.
    let is_hunting = board.colors(!color).len() == 1;
    let gap = if is_hunting { distance(board.king(color), board.king(!color)) } else { 0 };
    Piece::ALL.into_iter().map(of_kind).sum::<i32>() - gap * 10
}

/// From 0 in a corner to 6 in the centre.
fn centrality(square: Square) -> i32 {
    let (file, rank) = (square.file() as i32, square.rank() as i32);
    file.min(7 - file) + rank.min(7 - rank)
}

fn distance(a: Square, b: Square) -> i32 {
    (a.file() as i32 - b.file() as i32).abs() + (a.rank() as i32 - b.rank() as i32).abs()
}
