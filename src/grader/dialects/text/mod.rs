//! What the course requires of a text referee. What it leaves open is not checked.

mod opponent;
mod scripts;

use crate::grader::judge::{Check, Dialect};

pub static DIALECT: Dialect = Dialect {
    name: "text",
    checks: &CHECKS,
    has_fixed_ports: false,
    manners: opponent::LINE_ENDS.len(),
};

static CHECKS: [Check; 13] = [
    Check {
        id: "greets-x",
        requirement: "tells the first client that it is X, and must wait",
        points: 6,
        scripts: scripts::greets_x,
    },
    Check {
        id: "greets-o",
        requirement: "tells the second client that it is O",
        points: 6,
        scripts: scripts::greets_o,
    },
    Check {
        id: "turns",
        requirement: "says \"Your turn\" to X first, and then to each in turn",
        points: 12,
        scripts: scripts::turns,
    },
    Check {
        id: "board",
        requirement: "sends both the board at the start and after each move",
        points: 12,
        scripts: scripts::board,
    },
    Check {
        id: "out-of-turn",
        requirement: "refuses any move out of turn, even a malformed one",
        points: 8,
        scripts: scripts::out_of_turn,
    },
    Check {
        id: "malformed",
        requirement: "explains a malformed move, and lets the player try again",
        points: 8,
        scripts: scripts::malformed,
    },
    Check {
        id: "taken",
        requirement: "refuses a taken square, and lets the player try again",
        points: 8,
        scripts: scripts::taken,
    },
    Check {
        id: "help",
        requirement: "answers \"?\" with the help",
        points: 5,
        scripts: scripts::help,
    },
    Check {
        id: "unknown-command",
        requirement: "answers anything else with \"Invalid command\"",
        points: 5,
        scripts: scripts::unknown_command,
    },
    Check {
        id: "resign",
        requirement: "tells the other player of a resignation",
        points: 8,
        scripts: scripts::resign,
    },
    Check {
        id: "win",
        requirement: "says \"You win\" and \"You lose\", on all eight lines",
        points: 12,
        scripts: scripts::win,
    },
    Check {
        id: "tie",
        requirement: "says \"Tie game\" to both after nine moves with no line",
        points: 6,
        scripts: scripts::tie,
    },
    Check {
        id: "close",
        requirement: "plays no further move when the game is over",
        points: 4,
        scripts: scripts::close,
    },
];
