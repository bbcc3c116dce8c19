//! The scripts in which a game is played to its end.

use std::cell::RefCell;
use std::rc::Rc;

use super::moves::{LabScript, NOT_SENT, after, in_both_roles, side};
use crate::app::protocol::lab::Role;
use crate::grader::judge::Step::{Exits, Finishes, ForgetConsole, Prints, Reads, Runs, Settle};
use crate::grader::judge::games::{self, DRAW, LAST_MOVE_WIN, LONG_LOSS, LONG_WIN, mover};
use crate::grader::judge::result::{Announcements, Ending};
use crate::grader::judge::{Scripts, StepOutcome, board};

/// These checks are about a game's last moves.
const ENDINGS: &[&str] = &["win", "draw"];

impl LabScript {
    /// Plays the moves from this index on. The handout lets a program leave out a draw's ninth.
    fn play_out(self, role: Role, from: usize, moves: &[&'static str]) -> Self {
        (from..moves.len()).fold(self, |script, index| {
            let play = |script: Self| script.play(role, index, moves[index]);
            if moves == DRAW && index == 8 { script.unless_ended(play) } else { play(script) }
        })
    }
}

pub fn win() -> Scripts {
    in_both_roles(|role| {
        // A program that ends every game early must fail here in both roles, to excuse the others.
        let long = if role == Role::Accept { &LONG_WIN[..] } else { &LONG_LOSS };
        [long.to_vec()].into_iter().chain(games::wins(side(role))).map(move |moves| {
            let last = moves.len() - 1;
            after(role, &moves[..last])
                .then([Settle, Runs])
                .test("it must send the winning move before it ends the game")
                .play(role, last, moves[last])
                .test_detail("it does not find this line, or does not leave its loop after a win")
                .note(format!("played {}", moves.join(" ")))
                .then([Exits])
        })
    })
}

pub fn loss() -> Scripts {
    in_both_roles(|role| {
        games::wins(side(role).other()).map(move |moves| {
            let free = games::free_square(&moves).unwrap_or_default();
            after(role, &moves)
                .test_detail("it does not look for this line after the other side's move")
                // A program that missed its loss now sends a move.
                .unless_ended(|script| script.enter(free))
                .note(format!("played {}, typed {free} after its loss", moves.join(" ")))
                .then([Exits])
        })
    })
}

pub fn draw() -> Scripts {
    in_both_roles(|role| {
        let ends = after(role, &DRAW[..7])
            .test("it must send its last move, and count the moves of both sides up to nine")
            .play_out(role, 7, &DRAW)
            .note(format!("played {}", DRAW.join(" ")))
            .then([Exits]);
        let goes_on = after(role, &LAST_MOVE_WIN[..8])
            .note(format!("played {}", LAST_MOVE_WIN[..8].join(" ")))
            .test("it calls a draw while x can still win")
            .then([Settle, Runs]);
        // Whether it then sends the winning move is for `win` to judge.
        let goes_on = match role {
            Role::Accept => goes_on.enter(LAST_MOVE_WIN[8]).then([Reads]),
            Role::Invite => goes_on.deliver(LAST_MOVE_WIN[8]),
        };
        [ends, goes_on]
    })
}

/// Plays a game, and then judges all that the program printed.
fn shown(
    role: Role,
    moves: &'static [&'static str],
    cause: &'static str,
    judge: fn(&str, &[&str]) -> StepOutcome,
) -> LabScript {
    after(role, &moves[..6])
        .given(ENDINGS, NOT_SENT)
        .play_out(role, 6, moves)
        .test_detail(cause)
        .note(format!("played {}", moves.join(" ")))
        .then([Prints(Box::new(move |printed| {
            judge(&printed.recent, &moves[..moves.len() - usize::from(printed.has_ended_early)])
        }))])
}

pub fn board() -> Scripts {
    let cause = "the board must be shown after each side's move is added, before the game ends";
    in_both_roles(|role| {
        [&DRAW[..], &LONG_WIN].map(|m| shown(role, m, cause, board::shows_each_move))
    })
}

pub fn marks() -> Scripts {
    let cause = "the two letters are the wrong way round for this role";
    in_both_roles(|role| [shown(role, &DRAW, cause, board::shows_x_first)])
}

fn announced(
    role: Role,
    moves: &'static [&'static str],
    said: Rc<RefCell<Announcements>>,
) -> LabScript {
    let winner = (moves != DRAW).then_some(mover(moves.len() - 1));
    // A draw may be announced one move early.
    let from = moves.len() - if winner.is_some() { 1 } else { 2 };
    after(role, &moves[..6])
        .given(ENDINGS, NOT_SENT)
        .play_out(role, 6, &moves[..from])
        .then([Settle, ForgetConsole])
        .play_out(role, from, moves)
        .then([Finishes(&["win", "loss", "draw"])])
        .note(format!("played {}", moves.join(" ")))
        .test_detail("it must print the result when the game is over")
        .then([Prints(Box::new(move |printed| {
            let text = [printed.earlier, &printed.recent].concat();
            let x = board::drawn_as_x(&text, moves);
            said.borrow_mut().judge(printed, Ending { winner, side: side(role), x })
        }))])
}

pub fn result() -> Scripts {
    let games = [&LONG_WIN[..], &LONG_LOSS, &DRAW, &LAST_MOVE_WIN];
    in_both_roles(|role| {
        let said = Rc::default();
        games.map(|moves| announced(role, moves, Rc::clone(&said)))
    })
}
