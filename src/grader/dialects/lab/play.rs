//! The scripts about single moves.

use super::moves::{
    LabScript, MOMENT, NOT_LISTENING, NOT_SENT, TIME_FOR_A_COPY, WRONG_TURN, after,
    first_move_typed, in_both_roles, invited, side,
};
use super::opponent::LabStep::{ForbidCopies, Sends, WasExactly};
use crate::app::protocol::lab::Role;
use crate::grader::judge::Scripts;
use crate::grader::judge::Step::{Exits, Reads, Runs, Settle, Wait};
use crate::grader::judge::games::OPENING;

/// With too loose a test of the column, the first three land on other squares of a 3 by 3 array.
const NO_SQUARES: [&str; 7] = ["A4", "A9", "B0", "A0", "D1", "C22", "AB"];
const LOOSE_TEST: &str = "it must test for a row A to C, a column 1 to 3 and a length of 2";

/// The moves up to the program's first turn or, with `extra`, so many more.
fn opening(role: Role, extra: usize) -> &'static [&'static str] {
    &OPENING[..side(role) as usize + extra]
}

pub fn first_move() -> Scripts {
    let waits = invited(Role::Invite).test(WRONG_TURN).enter("B2").then([Settle, Wait(MOMENT)]);
    let moves = |role| {
        let script = match role {
            Role::Accept => invited(role).given(&["accepts"], WRONG_TURN),
            Role::Invite => invited(role).test(NOT_LISTENING).deliver(OPENING[0]).test(WRONG_TURN),
        };
        let square = OPENING[side(role) as usize];
        script.enter(square).then([Reads]).given(&["format"], NOT_SENT).wire([Sends(square)])
    };
    [waits, moves(Role::Accept), moves(Role::Invite)].map(LabScript::build).into()
}

pub fn format() -> Scripts {
    in_both_roles(|role| {
        let first = side(role) as usize;
        let [square, reply, next] = [0, 1, 2].map(|offset| OPENING[first + offset]);
        let script = first_move_typed(role, &OPENING)
            .test(NOT_SENT)
            .wire([Sends(square)])
            .test_detail("the move is sent twice, and a second copy ends a strict program")
            .wire([WasExactly(square), ForbidCopies])
            .then([Settle, Wait(if role == Role::Accept { TIME_FOR_A_COPY } else { MOMENT })])
            .given(&["accepts", "first-move"], "it stops after a legal move, or answers it")
            .deliver(reply)
            .enter(next)
            .wire([Sends(next), WasExactly(next)]);
        [script]
    })
}

/// Types each of `wrong`, and then a legal move. If that move is the first datagram to come, the
/// program sent nothing for the others and did ask again.
fn asks_again(script: LabScript, wrong: &[&str], legal: &'static str) -> LabScript {
    let refuse = |script: LabScript, text: &&str| script.enter(text).then([Settle, Runs]);
    wrong.iter().fold(script, refuse).enter(legal).wire([Sends(legal)])
}

/// Played alone, it tells a program that cannot move at all from one that does not ask again.
fn plays(role: Role, extra: usize) -> LabScript {
    after(role, opening(role, extra))
}

pub fn typed_malformed() -> Scripts {
    in_both_roles(|role| {
        let script = plays(role, 0).test(LOOSE_TEST);
        [plays(role, 1), asks_again(script, &NO_SQUARES, "B2")]
    })
}

pub fn typed_taken() -> Scripts {
    in_both_roles(|role| {
        let cause = "it must test that the square is free and, if not, go back to the prompt";
        let taken = opening(role, 2);
        let script = after(role, taken).then([Settle, Runs]).test(cause);
        [plays(role, 3), asks_again(script, taken, OPENING[taken.len()])]
    })
}

/// After `moves`, the opponent sends `text` in place of a legal move.
fn exits_on(role: Role, moves: usize, text: &'static str, cause: &'static str) -> LabScript {
    let script = after(role, &OPENING[..moves]).deliver(text);
    script.test(cause).then([Exits])
}

pub fn received_malformed() -> Scripts {
    let cause = "it must exit unless the move has a row A to C, a column 1 to 3 and a length of 2";
    in_both_roles(|role| {
        let moves = 1 - side(role) as usize;
        // A program that exits on every move has not told them apart.
        let goes_on = after(role, &OPENING[..moves + 2]);
        [goes_on].into_iter().chain(NO_SQUARES.map(|text| exits_on(role, moves, text, cause)))
    })
}

pub fn received_taken() -> Scripts {
    let cause = "it must test that the other side's square is free, and exit if not";
    in_both_roles(|role| {
        let moves = 3 - side(role) as usize;
        [OPENING[1], OPENING[0]].map(|taken| exits_on(role, moves, taken, cause))
    })
}
