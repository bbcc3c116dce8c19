//! What the lab's handout requires of a program.

mod moves;
mod opponent;
mod scripts;

use crate::app::protocol::check::{Check, Dialect};

pub static DIALECT: Dialect = Dialect { name: "lab", checks: &CHECKS, has_fixed_ports: true };

static CHECKS: [Check; 16] = [
    Check {
        id: "arguments",
        requirement: "refuses too few arguments, too many and an unknown role",
        scripts: scripts::arguments,
    },
    Check {
        id: "port-in-use",
        requirement: "says so and exits if it cannot open its port",
        scripts: scripts::port_in_use,
    },
    Check {
        id: "invites",
        requirement: "sends one \"invite\" to port 4097, and says that it did",
        scripts: scripts::invites,
    },
    Check {
        id: "accepts",
        requirement: "waits for \"invite\" on port 4097, and says that it came",
        scripts: scripts::accepts,
    },
    Check {
        id: "wrong-invitation",
        requirement: "exits if anything else comes first",
        scripts: scripts::wrong_invitation,
    },
    Check {
        id: "first-move",
        requirement: "moves first as the acceptor, and second as the inviter",
        scripts: scripts::first_move,
    },
    Check {
        id: "format",
        requirement: "sends the two characters and a NUL, once, to the fixed port",
        scripts: scripts::format,
    },
    Check {
        id: "typed-malformed",
        requirement: "asks again when its user types something that is no square",
        scripts: scripts::typed_malformed,
    },
    Check {
        id: "typed-taken",
        requirement: "asks again when its user types a taken square",
        scripts: scripts::typed_taken,
    },
    Check {
        id: "received-malformed",
        requirement: "exits when it receives something that is no square",
        scripts: scripts::received_malformed,
    },
    Check {
        id: "received-taken",
        requirement: "exits when it receives a taken square",
        scripts: scripts::received_taken,
    },
    Check {
        id: "win",
        requirement: "sends its winning move and ends the game, on all eight lines",
        scripts: scripts::win,
    },
    Check {
        id: "loss",
        requirement: "ends the game when it has lost, and sends nothing more",
        scripts: scripts::loss,
    },
    Check {
        id: "draw",
        requirement: "ends the game after nine moves with no line",
        scripts: scripts::draw,
    },
    Check {
        id: "board",
        requirement: "shows the board after each move, the last one too",
        scripts: scripts::board,
    },
    Check {
        id: "marks",
        requirement: "shows the acceptor as x, and the inviter as o",
        scripts: scripts::marks,
    },
];
