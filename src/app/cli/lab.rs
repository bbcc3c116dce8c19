//! Sets up `t3 --compat`.

use std::net::SocketAddr;

use super::args::CallArgs;
use super::player_setup::PlayerSetup;
use super::typos::ROLES;
use super::{refuse_if, unless_zero};
use crate::app::failure::Failure;
use crate::app::os::{Reactor, Udp, address};
use crate::app::protocol::lab::wire::{ACCEPTOR_PORT, INVITER_PORT};
use crate::app::protocol::lab::{LabClient, LabConfig, Role, advice};
use crate::app::run::channel::LabChannel;
use crate::app::session::{Exit, Special};
use crate::app::ui::parse::Vocabulary;
use crate::game::Kind;

const NO_RECOVERY: &str =
    "Warning: the lab protocol cannot recover from a loss, so faults may hang or end the game.";

pub fn play(call: &CallArgs) -> Result<Exit, Failure> {
    let options = &call.options;
    let Some((peer, role)) = call.peer.as_ref().zip(call.role) else {
        return Err(Failure::usage(format!("--compat needs an address and a role:{ROLES}")));
    };
    refuse_if(
        options.kind() != Kind::TicTacToe,
        "the lab protocol has only tic-tac-toe: drop --game",
    )?;
    refuse_if(
        options.secrecy.is_given(),
        "the lab protocol cannot keep a secret: drop the option",
    )?;
    refuse_if(call.no_wait && role != Role::Accept, "only accept waits: drop --no-wait")?;
    refuse_if(options.textbook, "the lab protocol repeats nothing: drop --textbook")?;
    options
        .tracing
        .check_kinds(|kind| kind == "move" || (kind == "invite" && role == Role::Invite))?;
    let specials = &[Special::Start, Special::Resend];
    let vocabulary = Vocabulary { specials, ..Vocabulary::of(Kind::TicTacToe) };
    let mut setup = PlayerSetup::new(&options.playing, &options.display, vocabulary)?;

    let (our_port, their_port) = match role {
        Role::Accept => (ACCEPTOR_PORT, INVITER_PORT),
        Role::Invite => (INVITER_PORT, ACCEPTOR_PORT),
    };
    let addresses = address::resolve(&peer.host, peer.port.unwrap_or(their_port))?;
    let socket =
        Udp::bind(options.bind, options.port.unwrap_or(our_port)).map_err(|mut failure| {
            if failure.message.contains("is in use") {
                failure.message += &format!(". {}", advice::port_in_use(role));
            }
            failure
        })?;
    let remote = address::reachable(&socket, &addresses)?[0];
    refuse_if(
        address::leads_to(remote, &socket),
        "that address is this program itself: name the other program's address and port",
    )?;
    let tap = setup.tap(options)?;
    if setup.has_faults {
        setup.notes.push(NO_RECOVERY.into());
    }
    setup.notes.extend((role == Role::Accept && !call.no_wait).then(|| {
        format!("Waiting on port {} for an invitation from {}", socket.address.port(), remote.ip())
    }));
    setup.address = Some(socket.address);

    let config = LabConfig {
        role,
        remote,
        remote_ips: addresses.iter().map(SocketAddr::ip).collect(),
        strict: call.strict,
        no_wait: call.no_wait,
        games: options.playing.games,
        timeout: options.timeout.and_then(unless_zero),
    };
    let reactor = Reactor::new()?;
    let channel =
        LabChannel::new(&reactor, socket, remote, LabClient::new(reactor.now(), config), tap)?;
    setup.play(reactor, channel)
}
