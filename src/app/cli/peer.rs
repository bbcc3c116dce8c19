//! Sets up `t3 PEER`, `t3 --listen` and `t3 solo`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::args::{CallArgs, UdpOptions};
use super::peer_setup::PeerSetup;
use super::values::{Endpoint, LEVELS};
use super::{DEFAULT_PORT, SECOND_PORT, args, hint, refuse_if};
use crate::app::failure::Failure;
use crate::app::os::lookup::Lookup;
use crate::app::os::{BotWorker, Reactor, Udp, address};
use crate::app::run::channel::{PeerChannel, SoloChannel};
use crate::app::session::Exit;
use crate::app::ui::trace::Viewpoint;
use crate::link;
use crate::meet::looks_like_a_code;

pub fn play(call: &CallArgs) -> Result<Exit, Failure> {
    let options = &call.options;
    refuse_if(
        call.peer.is_none() && !call.listen,
        "name the other player (t3 HOST), wait for one (t3 --listen), or play alone (t3 solo)",
    )?;
    refuse_if(
        call.no_wait || call.strict,
        "--no-wait and --strict are for lab programs: add a role, as in t3 --compat REMOTE_IP accept",
    )?;
    if let Some(Endpoint { host, port: None }) = &call.peer {
        let advice = format!(
            "that is a code: run t3 meet {host}. For a host of that name, write {host}:4098"
        );
        refuse_if(looks_like_a_code(host), &advice)?;
    }
    let mut setup = PeerSetup::new(options)?;
    let mut config = setup.link_config();
    let (socket, targets) = match &call.peer {
        Some(peer) => bind_to_call(peer, options)?,
        None => (Udp::bind(options.bind, options.port.unwrap_or(DEFAULT_PORT))?, Vec::new()),
    };
    config.own = vec![socket.address];
    config.own.extend(targets.iter().filter(|&&target| address::leads_to(target, &socket)));
    config.peer = targets;
    setup.found_by = vec![call.peer.as_ref().map_or("--listen".into(), Endpoint::to_string)];
    setup.chosen_port = (call.listen && options.port == Some(0)).then_some(socket.address.port());
    let by_name =
        call.peer.as_ref().filter(|peer| !peer.is_an_ip()).zip(config.peer.first().copied());
    setup.player.address = Some(socket.address);
    let greeting = hint::greeting(options, socket.address, &config, setup.unfinished_game());
    setup.player.notes.push(greeting);
    let reactor = Reactor::new()?;
    let peer = setup.peer(&reactor, config);
    let mut channel = PeerChannel::new(&reactor, socket, peer, setup.player.tap(options)?, 0)?;
    if let Some((name, first)) = by_name {
        channel.lookup = Some(Lookup::start(&reactor, name.host.clone(), first.port())?);
    }
    setup.play(reactor, channel)
}

fn bind_to_call(peer: &Endpoint, options: &UdpOptions) -> Result<(Udp, Vec<SocketAddr>), Failure> {
    let mut targets = address::resolve(&peer.host, peer.port.unwrap_or(DEFAULT_PORT))?;
    let would_be_ours = |target: &SocketAddr| match options.bind.filter(|ip| !ip.is_unspecified()) {
        Some(ip) => ip == target.ip(),
        None => address::is_own(*target),
    };
    let socket = if peer.port.or(options.port).is_none() && targets.iter().any(would_be_ours) {
        let (socket, their_port) = bind_beside_peer(options.bind)?;
        targets.iter_mut().for_each(|target| target.set_port(their_port));
        socket
    } else {
        Udp::bind(options.bind, options.port.unwrap_or(DEFAULT_PORT))?
    };
    let targets = address::reachable(&socket, &targets)?;
    Ok((socket, targets))
}

/// For a peer on this machine: our socket, and the port to call. The usual port is left for second,
/// so that a `--listen` can still have it. Further callers, as of a server, take any port.
fn bind_beside_peer(ip: Option<IpAddr>) -> Result<(Udp, u16), Failure> {
    let attempt = |ours, theirs| Udp::bind(ip, ours).map(|socket| (socket, theirs));
    attempt(SECOND_PORT, DEFAULT_PORT)
        .or_else(|_| attempt(DEFAULT_PORT, SECOND_PORT))
        .or_else(|_| attempt(0, DEFAULT_PORT))
}

pub fn solo(args: &args::SoloArgs) -> Result<Exit, Failure> {
    let options = &args.options;
    let mut setup = PeerSetup::solo(options)?;
    let level =
        LEVELS.iter().filter(|it| it.1 == args.opponent).map(|it| format!("--opponent={}", it.0));
    setup.found_by = ["solo".into()].into_iter().chain(level).collect();
    let ip = match options.bind {
        Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => Ipv6Addr::LOCALHOST.into(),
        bind => bind.filter(|ip| !ip.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into()),
    };
    let mut sockets = [Udp::bind(Some(ip), options.port.unwrap_or(0))?, Udp::bind(Some(ip), 0)?];
    // The higher port moves first, and a script of moves needs to know that it will.
    if options.port.unwrap_or(0) == 0 && sockets[0].address < sockets[1].address {
        sockets.reverse();
    }
    let [our_socket, their_socket] = sockets;
    let mut our_link = setup.link_config();
    let mut their_link = link::Config::listening();
    their_link.peer = vec![our_socket.address];
    our_link.peer = vec![their_socket.address];
    their_link.timeout = our_link.timeout;
    their_link.textbook = our_link.textbook;
    their_link.secret = our_link.secret.clone();
    setup.player.address = Some(our_socket.address);

    let reactor = Reactor::new()?;
    setup.player.viewpoint = Viewpoint::Solo;
    let tap = setup.player.tap(options)?;
    let opponent =
        BotWorker::start(&reactor, args.opponent, options.playing.computer.engine(), !tap.seed)?;
    let our_peer = setup.peer(&reactor, our_link);
    let their_peer = setup.computer_peer(&reactor, their_link);
    let ours = PeerChannel::new(&reactor, our_socket, our_peer, tap, 0)?;
    let theirs = PeerChannel::new(&reactor, their_socket, their_peer, tap, 1)?;
    setup.play(reactor, SoloChannel { ours, theirs, opponent })
}
