//! The scripts of the text referee's checks, in the order of the list.

use std::time::Duration;

use super::opponent::TextStep::{
    self, Command, Connect, Either, HasNotHeard, Hears, SeesBoard, SeesNoBoard,
};
use super::opponent::{NOT_YOUR_TURN, TextOpponent};
use crate::game::Side::{self, First as X, Second as O};
use crate::grader::judge::Step::{Prints, Runs, Settle, Start, Wait};
use crate::grader::judge::console::has_no_stack_trace;
use crate::grader::judge::games::{self, DRAW, LAST_MOVE_WIN, LONG_LOSS, LONG_WIN, OPENING, mover};
use crate::grader::judge::{PortPlan, Script, Scripts};

type TextScript = Script<TextOpponent>;

/// For an answer that must not come. TCP holds a second short write back for up to 40 ms.
const MOMENT: Duration = Duration::from_millis(100);
const YOUR_TURN: &str = "Your turn";
const NO_SERVER: &str = "it must listen on the port in its first argument, at every address";
const NO_TURN: &str = "it refuses a legal move, ends the game early, or does not pass the turn on";

fn build(scripts: impl IntoIterator<Item = TextScript>) -> Scripts {
    scripts.into_iter().map(TextScript::build).collect()
}

fn command(side: Side, line: &str) -> TextStep {
    Command(side, line.into())
}

fn move_at(index: usize, square: &str) -> TextStep {
    Command(mover(index), format!("M{square}"))
}

fn x_connected() -> TextScript {
    Script::new("with two clients", PortPlan::Free { program_is_higher: true })
        .then([Start("{program}".into())])
        .given(&["greets-x"], NO_SERVER)
        .wire([Connect(X)])
}

fn both_connected() -> TextScript {
    x_connected().then([Settle]).given(&["greets-o"], NO_SERVER).wire([Connect(O)])
}

impl TextScript {
    /// Plays a move that does not end the game.
    fn play(self, index: usize, square: &str) -> Self {
        self.wire([move_at(index, square), Hears(mover(index + 1), YOUR_TURN)])
    }
}

/// These legal moves have been played, and the next player has been told so.
fn after(moves: &[&str]) -> TextScript {
    let script = both_connected().given(&["turns", "win"], NO_TURN).wire([Hears(X, YOUR_TURN)]);
    moves.iter().enumerate().fold(script, |script, (index, square)| script.play(index, square))
}

/// The last of `moves` has been sent.
fn ended(moves: &[&str]) -> TextScript {
    let last = moves.len() - 1;
    after(&moves[..last])
        .wire([move_at(last, moves[last])])
        .note(format!("played {}", moves.join(" ")))
}

pub fn greets_x() -> Scripts {
    let script =
        x_connected().test_detail("the greeting is missing, or waits for the second client");
    build([script.wire([Hears(X, "You are player X"), Hears(X, "Waiting")])])
}

pub fn greets_o() -> Scripts {
    let script =
        both_connected().test_detail("the greeting is missing, or goes to the wrong client");
    build([script.wire([Hears(O, "You are player O")])])
}

pub fn turns() -> Scripts {
    let only = |side: Side, script: TextScript| {
        let script = script
            .then([Settle, Wait(MOMENT)])
            .test_detail("only the player who is to move is told");
        script.wire([HasNotHeard(side.other(), YOUR_TURN)])
    };
    let started = both_connected().test("X moves first").wire([Hears(X, YOUR_TURN)]);
    let moved = only(X, started).test(NO_TURN).play(0, OPENING[0]);
    build([only(O, moved).test(NO_TURN).play(1, OPENING[1]).play(2, OPENING[2])])
}

pub fn board() -> Scripts {
    let cause = "the board must go to both clients after each move, and before the result";
    let script = |moves: &'static [&'static str]| {
        let start = after(&[]).test_detail(cause).wire(Side::BOTH.map(|side| Hears(side, "1 2 3")));
        moves.iter().enumerate().fold(start, |script, (index, square)| {
            let script = script.given(&["turns", "win"], NO_TURN);
            let script = if index + 1 < moves.len() {
                script.play(index, square)
            } else {
                script.wire([move_at(index, square)])
            };
            script.test_detail(cause).wire(Side::BOTH.map(|side| SeesBoard(side, &moves[..=index])))
        })
    };
    build([script(&DRAW), script(&LONG_WIN)])
}

/// After so many `moves`, `side` sends each of `lines` and hears all of `replies` each time. The
/// game must then go on as if nothing had happened.
fn answers(
    moves: usize,
    side: Side,
    lines: &[&str],
    replies: &[&'static str],
    cause: &'static str,
) -> [TextScript; 2] {
    let ask = |script: TextScript, line: &&str| {
        // The handout also says that nobody goes out of turn, so any command may be refused then.
        let replies = replies.iter().map(|reply| {
            if side == mover(moves) {
                Hears(side, reply)
            } else {
                Either([Hears(side, reply), Hears(side, NOT_YOUR_TURN)].into())
            }
        });
        script.wire([command(side, line)]).wire(replies).then([Settle])
    };
    let asked = lines.iter().fold(after(&OPENING[..moves]).test_detail(cause), ask);
    let goes_on = asked.test_detail("that command must change neither the turn nor the board");
    [after(&OPENING[..=moves]), goes_on.play(moves, OPENING[moves])]
}

/// `lines` come from each player in turn or, with `out_of_turn`, from the one who is waiting.
fn for_each_player(
    out_of_turn: bool,
    lines: &[&str],
    replies: &[&'static str],
    cause: &'static str,
) -> Scripts {
    let script =
        |moves| answers(moves, mover(moves + usize::from(out_of_turn)), lines, replies, cause);
    build([0, 1].into_iter().flat_map(script))
}

fn at_any_time(line: &str, replies: &[&'static str], cause: &'static str) -> Scripts {
    [(false, cause), (true, "it answers that in turn, but must read both clients all the time")]
        .into_iter()
        .flat_map(|(out, cause)| for_each_player(out, &[line], replies, cause))
        .collect()
}

pub fn out_of_turn() -> Scripts {
    let cause = "it must read both clients all the time, and test the turn before the move";
    for_each_player(true, &["MB1", "MZ9"], &[NOT_YOUR_TURN], cause)
}

pub fn malformed() -> Scripts {
    let lines = ["MD1", "MA4", "MB0", "MAB", "M11", "M1A"];
    let cause =
        "it must test for a row A to C and a column 1 to 3, and send all of the explanation";
    let mut scripts =
        for_each_player(false, &lines, &["Invalid Move", "should be", "Example"], cause);
    // With no line end a referee may wait for the rest of these, or read only their start.
    let survives = |line| {
        after(&OPENING[..2])
            .test_detail("it must test the length of a move before it reads the row and the column")
            .wire([command(X, line)])
            .then([Settle, Wait(MOMENT), Runs])
            .then([Prints(Box::new(|printed| has_no_stack_trace(&printed.recent)))])
    };
    scripts.extend(build(["M", "MA", "MA1B"].map(survives)));
    scripts
}

pub fn taken() -> Scripts {
    let cause = "it must test that the square holds neither mark";
    let script = |moves| answers(moves, mover(moves), &["MA2", "MB1"], &["already taken"], cause);
    build([2, 3].into_iter().flat_map(script))
}

pub fn help() -> Scripts {
    let cause = "it must send all of the help";
    at_any_time("?", &["Display this help", "R-Resign", "Example"], cause)
}

pub fn unknown_command() -> Scripts {
    at_any_time("hello", &["Invalid command"], "it must answer text that is no command")
}

pub fn resign() -> Scripts {
    let in_turn = |moves: usize| {
        let side = mover(moves);
        after(&OPENING[..moves])
            .test("either player may resign, and the other must be told")
            .wire([command(side, "R"), Hears(side.other(), "You win")])
            .test("the message must name the player who resigned")
            .wire([Hears(side.other(), ["X resigned", "O resigned"][side as usize])])
    };
    // It may refuse this one. The moves before it show that it understands the line ends.
    let out_of_turn = after(&OPENING[..2])
        .test("it takes the player who has the turn for the one who resigned")
        .wire([command(O, "R")])
        .then([Settle, Wait(MOMENT)])
        .wire([HasNotHeard(O, "You win")]);
    build([in_turn(0), in_turn(1), out_of_turn])
}

pub fn win() -> Scripts {
    let games = games::wins(X).chain(games::wins(O).step_by(3)).chain([LAST_MOVE_WIN.into()]);
    build(games.map(|moves| {
        let winner = mover(moves.len() - 1);
        ended(&moves)
            .test("it does not find this line, or tests for a tie before it tests for a win")
            .wire([Hears(winner, "You win")])
            .test("the loser needs a message of its own")
            .wire([Hears(winner.other(), "You lose")])
            .test_detail("it must announce one result, and test for a tie only if nobody has won")
            .then([Settle, Wait(MOMENT)])
            .wire([HasNotHeard(winner, "You lose"), HasNotHeard(winner.other(), "You win")])
            .wire(Side::BOTH.map(|side| HasNotHeard(side, "Tie game")))
    }))
}

pub fn tie() -> Scripts {
    let script = ended(&DRAW).test("it must count the moves, and end the game after the ninth");
    let script = script
        .wire(Side::BOTH.map(|side| Hears(side, "Tie game")))
        .test_detail("it must announce one result")
        .then([Settle, Wait(MOMENT)]);
    let no_winner = |side| [HasNotHeard(side, "You win"), HasNotHeard(side, "You lose")];
    build([script.wire(Side::BOTH.into_iter().flat_map(no_winner))])
}

/// The handout does not ask for the connections to be closed, and a new game may begin on them.
pub fn close() -> Scripts {
    const WIN_AND_MORE: [&str; 8] = ["A2", "A1", "C2", "C1", "A3", "B3", "B2", "C3"];
    let refuses_the_last = |script: TextScript, moves: &'static [&'static str]| {
        let last = moves.len() - 1;
        script
            .then([Settle])
            .test("it does not leave its loop when the game is over")
            .wire([move_at(last, moves[last])])
            .then([Settle, Wait(MOMENT)])
            .wire(Side::BOTH.map(|side| SeesNoBoard(side, moves)))
    };
    let won = ended(&WIN_AND_MORE[..7]).given(&["win"], "").wire([Hears(X, "You win")]);
    let resigned =
        after(&LONG_LOSS[..6]).given(&["resign"], "").wire([command(X, "R"), Hears(O, "You win")]);
    build([refuses_the_last(won, &WIN_AND_MORE), refuses_the_last(resigned, &LONG_LOSS[..7])])
}
