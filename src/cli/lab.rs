//! Sets up `t3 --compat`.

use std::net::SocketAddr;

use super::args::Call;
use super::seat::Seat;
use super::slips::ROLES;
use super::{refuse_if, unless_zero};
use crate::game::Kind;
use crate::lab::wire::{ACCEPTOR_PORT, INVITER_PORT};
use crate::lab::{Config, Lab, Role};
use crate::net::channel::LabChannel;
use crate::net::{Failure, Reactor, Udp, address};
use crate::play::{Exit, Special};
use crate::ui::words::Vocabulary;

const NO_RECOVERY: &str =
    "Warning: the lab protocol cannot recover from a loss, so faults may hang or end the game.";

pub fn play(call: &Call) -> Result<Exit, Failure> {
    let table = &call.table;
    let Some((peer, role)) = call.peer.as_ref().zip(call.role) else {
        return Err(Failure::usage(format!("--compat needs an address and a role:{ROLES}")));
    };
    refuse_if(table.game != Kind::TicTacToe, "the lab protocol has only tic-tac-toe: drop --game")?;
    refuse_if(table.secrecy.is_given(), "the lab protocol cannot keep a secret: drop the option")?;
    refuse_if(call.no_wait && role != Role::Accept, "only accept waits: drop --no-wait")?;
    let specials = &[Special::Start, Special::Resend];
    let vocabulary = Vocabulary { specials, ..Vocabulary::of(Kind::TicTacToe) };
    let mut seat = Seat::new(&table.playing, &table.display, vocabulary)?;

    let (our_port, their_port) = match role {
        Role::Accept => (ACCEPTOR_PORT, INVITER_PORT),
        Role::Invite => (INVITER_PORT, ACCEPTOR_PORT),
    };
    let addresses = address::resolve(&peer.host, peer.port.unwrap_or(their_port))?;
    let socket = Udp::bind(table.bind, table.port.unwrap_or(our_port))?;
    let remote = address::reachable(&socket, &addresses)?[0];
    refuse_if(
        address::leads_to(remote, &socket),
        "that address is this program itself: name the other program's address and port",
    )?;
    let tap = seat.tap(&table.faults);
    seat.notes.extend(tap.faults.any().then(|| NO_RECOVERY.into()));
    seat.notes.extend((role == Role::Accept && !call.no_wait).then(|| {
        format!("Waiting on port {} for an invitation from {}", socket.address.port(), remote.ip())
    }));
    seat.address = Some(socket.address);

    let config = Config {
        role,
        remote,
        remote_ips: addresses.iter().map(SocketAddr::ip).collect(),
        strict: call.strict,
        no_wait: call.no_wait,
        games: table.playing.games,
        timeout: table.timeout.and_then(unless_zero),
    };
    let reactor = Reactor::new()?;
    let channel = LabChannel::new(&reactor, socket, remote, Lab::new(reactor.now(), config), tap)?;
    seat.play(reactor, channel)
}
