//! The scripts in which a game is played.

use std::time::Duration;

use super::faults::{BadDatagrams, FALSE_SQUARE};
use super::handshake::{ALL, BASICS, NO_CONNECTION, OUTAGE, PeerScript, build, started};
use super::link::DatagramKind::{Packet, Sync1};
use super::opponent::PeerStep::{
    self, Acknowledges, Closes, Connects, IsFirst, Lose, Says, Send, SendBad, SendControl, Sends,
    Set, StartCounting,
};
use crate::app::protocol::peer::message::Message;
use crate::game::Side::{self, First as X, Second as O};
use crate::grader::judge::Scripts;
use crate::grader::judge::Step::{Exits, Runs, Settle, Type, Wait};
use crate::grader::judge::games::{self, DRAW, LAST_MOVE_WIN, LONG_LOSS, LONG_WIN, OPENING, mover};
use crate::link::wire::Content;

/// A program that fails one of these cannot play a game on a perfect network.
const PLAYING: &[&str] = &["handshake", "hello", "who-is-x", "game"];
const NO_GAME: &str = "moves are numbered from 1, counting both players', and come from stdin";
const MOMENT: Duration = Duration::from_millis(100);
const UNKNOWN_TYPE: u8 = 0xee;

fn move_at(index: usize, square: &str) -> Message {
    Message::Move { number: index as u16 + 1, text: square.into() }
}

impl PeerScript {
    fn ready(self, side: Side) -> Self {
        self.wire([Connects, IsFirst(side == X), Acknowledges]).then([Settle])
    }

    /// Plays these moves, of which the first has the index `from`. The program has `side`.
    fn play(self, side: Side, from: usize, moves: &[&str]) -> Self {
        (from..).zip(moves).fold(self, |script, (index, &square)| match mover(index) == side {
            true => script.then([Settle, Type(square.into())]).wire([Says(move_at(index, square))]),
            false => script.wire([Send(move_at(index, square)), Acknowledges]),
        })
    }

    /// The user types a move, and every packet from the program is lost from then on.
    fn type_into_outage(self, square: &str) -> Self {
        self.then([Settle])
            .wire([Lose(Packet, ALL), StartCounting])
            .then([Type(square.into())])
            .wire([Sends(Packet)])
    }

    fn end_outage(self, did: &str) -> Self {
        self.then([Wait(OUTAGE)]).wire([Lose(Packet, 0)]).note(did)
    }
}

fn after(side: Side, moves: &[&str]) -> PeerScript {
    let connected = started(side, []).given(PLAYING, NO_CONNECTION).ready(side);
    connected.given(PLAYING, NO_GAME).play(side, 0, moves)
}

pub fn game() -> Scripts {
    build([after(X, &DRAW), after(O, &DRAW)])
}

pub fn lost_move() -> Scripts {
    let script = after(X, &[])
        .type_into_outage("B2")
        .end_outage("typed B2, lost its packets for 0.3 s")
        .given(PLAYING, "it must send the move again, each time with a new packet number")
        .wire([Says(move_at(0, "B2"))]);
    build([script])
}

pub fn lost_ack() -> Scripts {
    let excuses = &["handshake", "hello", "who-is-x", "game", "duplicate", "ping"];
    let script = after(O, &[])
        .given(excuses, "it must answer every data packet, even one with nothing new")
        .wire([Lose(Packet, ALL), StartCounting, Send(move_at(0, "B2")), Sends(Packet)])
        .end_outage("lost its ack, sent the move again")
        .wire([Acknowledges])
        .play(O, 1, &["A1"]);
    build([script])
}

pub fn duplicate() -> Scripts {
    let copies = || SendBad(BadDatagrams::Copies);
    let script = after(O, &OPENING[..1])
        .given(PLAYING, "it must skip the messages that it has, by their sequence numbers")
        .wire([copies()])
        .then([Settle, Runs])
        .play(O, 1, &OPENING[1..2])
        // The next move travels behind one that the program already has.
        .wire([Set(|link, _| link.outbox.push(move_at(2, OPENING[2]).encode())), copies()])
        .wire([Acknowledges])
        .play(O, 3, &OPENING[3..]);
    build([script])
}

/// The program waits for the first move, and gets bad datagrams. The game must then go on.
fn ignores(bad: BadDatagrams, cause: &'static str) -> PeerScript {
    let script = after(O, &[]).given(PLAYING, cause).wire([SendBad(bad)]);
    script.then([Settle, Wait(MOMENT), Runs]).play(O, 0, &["B2", FALSE_SQUARE])
}

pub fn stale() -> Scripts {
    let old_answer = started(X, [Lose(Sync1, ALL)])
        .given(BASICS, NO_CONNECTION)
        .wire([Sends(Sync1), SendBad(BadDatagrams::OldAnswer)])
        .given(
            &["handshake", "hello", "lost-sync-1"],
            "a sync-2 counts only if it echoes its nonce",
        )
        .then([Settle])
        .wire([Lose(Sync1, 0), Connects]);
    build([
        ignores(BadDatagrams::OtherConnection, "it must test the connection id of every packet"),
        ignores(BadDatagrams::LateSyncs, "a sync must not start the connection afresh"),
        old_answer,
    ])
}

pub fn corrupt() -> Scripts {
    build([
        ignores(BadDatagrams::WrongChecksum, "it must test the checksum of every datagram"),
        ignores(BadDatagrams::CutShort, "it must test a datagram's length before it reads a field"),
    ])
}

pub fn unknown_fields() -> Scripts {
    let later_version: PeerStep = Set(|link, _| {
        link.sends_extension = true;
        link.outbox.iter_mut().for_each(|hello| hello.extend([UNKNOWN_TYPE, 1, 0]));
    });
    let script = started(O, [later_version])
        .note("added an extension to its sync-2, and a field to its hello")
        .given(PLAYING, "it must skip what follows the fields that it knows")
        .ready(O)
        .given(PLAYING, "it must skip a message whose type it does not know")
        .wire([Send(Message::Unknown(UNKNOWN_TYPE)), Acknowledges])
        .play(O, 0, &OPENING[..2]);
    build([script])
}

pub fn ping() -> Scripts {
    let script = after(X, &[])
        .given(PLAYING, "it must watch the socket and stdin together, with select or a thread")
        .wire([StartCounting, SendControl(Content::Ping), Sends(Packet)]);
    build([script])
}

pub fn illegal_move() -> Scripts {
    let script = |illegal| {
        after(X, &["B2"])
            .given(PLAYING, "it must test the number and the square of each move that it receives")
            .wire([Send(illegal), Says(Message::Quit { complaint: true, text: String::new() })])
    };
    build([move_at(1, "B2"), move_at(1, "A4"), move_at(3, "A1")].map(script))
}

pub fn resign() -> Scripts {
    let excuses = &["handshake", "hello", "who-is-x", "game", "ping"];
    let script = after(O, &["B2"])
        .given(excuses, "the side that has the turn must answer a resignation with an accept")
        .wire([Send(Message::Resign { game: 0, moves: 1 }), Says(Message::Accept { game: 0 })]);
    build([script])
}

pub fn politeness() -> Scripts {
    let script = after(X, &[]).type_into_outage("B2");
    build([script.slows_down(Duration::from_secs(2), Duration::from_millis(1500), 4)])
}

pub fn long_silence() -> Scripts {
    let script = after(X, &[]).type_into_outage("B2");
    build([script.slows_down(Duration::from_secs(10), Duration::from_secs(3), 1)])
}

pub fn close() -> Scripts {
    let excuses = &["handshake", "hello", "who-is-x", "game", "lost-move"];
    let (last, opening) = (LONG_WIN.len() - 1, &LONG_WIN[..LONG_WIN.len() - 1]);
    let wins = after(X, opening)
        .type_into_outage(LONG_WIN[last])
        .end_outage("lost its winning move for 0.3 s")
        .given(excuses, "it must go on repeating its last move before it closes")
        .wire([Says(move_at(last, LONG_WIN[last]))]);
    let is_left = after(O, &[]).wire([SendControl(Content::Close)]);
    let cause = "it must send a close when the game is over or a close comes, and then exit";
    let closes = |script: PeerScript| script.given(PLAYING, cause).wire([Closes]).then([Exits]);
    let endings = games::wins(X).chain([&DRAW[..], &LONG_LOSS, &LAST_MOVE_WIN].map(Vec::from));
    let sees_the_end = |side, moves: &[&str]| {
        after(side, moves)
            .note(format!("played {}", moves.join(" ")))
            .given(PLAYING, "it does not see that this game is over")
            .wire([Closes])
    };
    let endings = endings.flat_map(|moves| [X, O].map(|side| sees_the_end(side, &moves)));
    build([wins, after(O, &LONG_WIN), is_left].map(closes).into_iter().chain(endings))
}
