//! What the lab's handout requires of a program.

mod ending;
mod moves;
mod opponent;
mod play;
pub mod ports;
mod startup;

use crate::grader::judge::{Check, Dialect};

pub static DIALECT: Dialect =
    Dialect { name: "lab", checks: &CHECKS, has_fixed_ports: true, manners: 1 };

static CHECKS: [Check; 17] = [
    Check {
        id: "arguments",
        requirement: "refuses too few arguments, too many and an unknown role",
        points: 4,
        scripts: startup::arguments,
    },
    Check {
        id: "port-in-use",
        requirement: "says so and exits if it cannot open its port",
        points: 4,
        scripts: startup::port_in_use,
    },
    Check {
        id: "invites",
        requirement: "sends one \"invite\" to port 4097, and says that it did",
        points: 8,
        scripts: startup::invites,
    },
    Check {
        id: "accepts",
        requirement: "waits for \"invite\" on port 4097, and says that it came",
        points: 8,
        scripts: startup::accepts,
    },
    Check {
        id: "wrong-invitation",
        requirement: "exits if anything else comes first",
        points: 4,
        scripts: startup::wrong_invitation,
    },
    Check {
        id: "first-move",
        requirement: "moves first as the server, and second as the client",
        points: 6,
        scripts: play::first_move,
    },
    Check {
        id: "format",
        requirement: "sends the two characters and a NUL, once, to the fixed port",
        points: 8,
        scripts: play::format,
    },
    Check {
        id: "typed-malformed",
        requirement: "asks again when its user types something that is no square",
        points: 6,
        scripts: play::typed_malformed,
    },
    Check {
        id: "typed-taken",
        requirement: "asks again when its user types a taken square",
        points: 6,
        scripts: play::typed_taken,
    },
    Check {
        id: "received-malformed",
        requirement: "exits when it receives something that is no square",
        points: 5,
        scripts: play::received_malformed,
    },
    Check {
        id: "received-taken",
        requirement: "exits when it receives a taken square",
        points: 5,
        scripts: play::received_taken,
    },
    Check {
        id: "win",
        requirement: "sends its winning move and ends the game, on all eight lines",
        points: 8,
        scripts: ending::win,
    },
    Check {
        id: "loss",
        requirement: "ends the game when it has lost, and sends nothing more",
        points: 6,
        scripts: ending::loss,
    },
    Check {
        id: "draw",
        requirement: "ends the game in a draw, and only when nobody can win",
        points: 6,
        scripts: ending::draw,
    },
    Check {
        id: "board",
        requirement: "shows the board after each move, with A1 at the top left",
        points: 8,
        scripts: ending::board,
    },
    Check {
        id: "marks",
        requirement: "shows the server as x, and the client as o",
        points: 2,
        scripts: ending::marks,
    },
    Check {
        id: "result",
        requirement: "announces the winner, or the draw, and the right one",
        points: 6,
        scripts: ending::result,
    },
];
