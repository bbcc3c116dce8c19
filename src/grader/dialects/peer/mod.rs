//! What the core of `PROTOCOL.md` requires of a peer. Extensions are allowed, and not checked.

mod faults;
mod handshake;
mod link;
mod opponent;
mod play;

use crate::grader::judge::{Check, Dialect};

pub static DIALECT: Dialect =
    Dialect { name: "peer", checks: &CHECKS, has_fixed_ports: false, manners: 1 };

static CHECKS: [Check; 22] = [
    Check {
        id: "handshake",
        requirement: "calls with a sync-1, and answers a sync-2 with its own",
        points: 8,
        scripts: handshake::handshake,
    },
    Check {
        id: "hello",
        requirement: "sends its hello in a packet, and acknowledges the other's",
        points: 6,
        scripts: handshake::hello,
    },
    Check {
        id: "starts-first",
        requirement: "connects to a peer that starts later",
        points: 3,
        scripts: handshake::starts_first,
    },
    Check {
        id: "starts-second",
        requirement: "answers a peer that was already calling",
        points: 3,
        scripts: handshake::starts_second,
    },
    Check {
        id: "simultaneous",
        requirement: "makes one connection when two calls cross",
        points: 4,
        scripts: handshake::simultaneous,
    },
    Check {
        id: "lost-sync-1",
        requirement: "repeats its sync-1 until it is answered",
        points: 4,
        scripts: handshake::lost_sync_1,
    },
    Check {
        id: "lost-sync-2",
        requirement: "connects when either side's sync-2 is lost",
        points: 4,
        scripts: handshake::lost_sync_2,
    },
    Check {
        id: "who-is-x",
        requirement: "is X if its claimed IP, then port, then nonce is higher",
        points: 4,
        scripts: handshake::who_is_x,
    },
    Check {
        id: "game",
        requirement: "plays a whole game as X and as O",
        points: 12,
        scripts: play::game,
    },
    Check {
        id: "lost-move",
        requirement: "repeats a move until it is acknowledged",
        points: 7,
        scripts: play::lost_move,
    },
    Check {
        id: "lost-ack",
        requirement: "acknowledges a move again when it comes again",
        points: 5,
        scripts: play::lost_ack,
    },
    Check {
        id: "duplicate",
        requirement: "plays a move once, however often it comes",
        points: 5,
        scripts: play::duplicate,
    },
    Check {
        id: "stale",
        requirement: "ignores late syncs, and datagrams of another connection",
        points: 4,
        scripts: play::stale,
    },
    Check {
        id: "corrupt",
        requirement: "drops a datagram that is damaged or cut short",
        points: 4,
        scripts: play::corrupt,
    },
    Check {
        id: "unknown-fields",
        requirement: "skips extensions, fields and messages that it does not know",
        points: 3,
        scripts: play::unknown_fields,
    },
    Check {
        id: "ping",
        requirement: "answers a ping while its user thinks",
        points: 3,
        scripts: play::ping,
    },
    Check {
        id: "illegal-move",
        requirement: "quits with a complaint about an illegal move",
        points: 4,
        scripts: play::illegal_move,
    },
    Check {
        id: "resign",
        requirement: "accepts a resignation that comes on its own turn",
        points: 3,
        scripts: play::resign,
    },
    Check {
        id: "politeness",
        requirement: "sends at most four packets a second after 2 s with no answer",
        points: 3,
        scripts: play::politeness,
    },
    Check {
        id: "polite-calls",
        requirement: "sends at most four syncs a second after 2 s with no answer",
        points: 2,
        scripts: handshake::polite_calls,
    },
    Check {
        id: "long-silence",
        requirement: "sends at most one packet a second after 10 s with no answer",
        points: 2,
        scripts: play::long_silence,
    },
    Check {
        id: "close",
        requirement: "sees every end of a game, delivers its last move, closes and exits",
        points: 7,
        scripts: play::close,
    },
];
