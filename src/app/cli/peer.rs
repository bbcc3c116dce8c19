//! Sets up `t3 PEER`, `t3 --listen` and `t3 solo`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::args::{CallArgs, UdpOptions};
use super::player_setup::PlayerSetup;
use super::values::Endpoint;
use super::{DEFAULT_PORT, args, refuse_if, unless_zero};
use crate::app::failure::Failure;
use crate::app::os::{BotWorker, Reactor, Udp, address};
use crate::app::protocol::peer::{Peer, Settings};
use crate::app::run::channel::{PeerChannel, SoloChannel, TapConfig};
use crate::app::session::Exit;
use crate::app::ui::parse::Vocabulary;
use crate::game::Kind;
use crate::link;

const SECOND_PORT: u16 = DEFAULT_PORT + 1;
const MOST_ADDRESSES_OFFERED: usize = 3;

fn link_config(options: &UdpOptions) -> Result<link::Config, Failure> {
    let mut config = link::Config::listening();
    config.timeout = options.timeout.map_or(config.timeout, unless_zero);
    config.secret = options.secrecy.read()?;
    Ok(config)
}

fn new_peer(
    reactor: &Reactor,
    options: &UdpOptions,
    link: link::Config,
    name: Option<&str>,
) -> Peer {
    let (game, games) = (Some(options.game), options.playing.games);
    Peer::new(
        reactor.now(),
        link,
        Settings { game, games, name: name.map(String::from) },
        rand::random(),
    )
}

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
    let mut setup =
        PlayerSetup::new(&options.playing, &options.display, Vocabulary::of(options.game))?;
    let mut config = link_config(options)?;
    let socket;
    (socket, config.peer) = match &call.peer {
        Some(peer) => bind_to_call(peer, options)?,
        None => (Udp::bind(options.bind, options.port.unwrap_or(DEFAULT_PORT))?, Vec::new()),
    };
    setup.address = Some(socket.address);
    setup.notes.push(greeting(options, socket.address, &config));
    let reactor = Reactor::new()?;
    let peer = new_peer(&reactor, options, config, options.playing.name.as_deref());
    let channel = PeerChannel::new(&reactor, socket, peer, setup.tap(&options.faults), 0)?;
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

/// Says what we are doing, and the command that the other player should type.
fn greeting(options: &UdpOptions, local: SocketAddr, config: &link::Config) -> String {
    let mut ips = match config.peer.first() {
        _ if !local.ip().is_unspecified() => vec![local.ip()],
        Some(&peer) => Vec::from_iter(address::own_towards(peer)),
        None => address::own_addresses(),
    };
    ips.retain(|ip| ip.is_ipv4() || local.is_ipv6());
    ips.truncate(MOST_ADDRESSES_OFFERED);
    if ips.is_empty() {
        ips.push(Ipv4Addr::LOCALHOST.into());
    }
    let mut flags = String::new();
    if options.game != Kind::TicTacToe {
        flags += &format!(" --game {}", options.game.name());
    }
    if options.playing.games != 1 {
        flags += &format!(" --games {}", options.playing.games);
    }
    if config.secret.is_some() {
        flags += " --secret YOUR_PHRASE";
    }
    let command =
        |&ip: &IpAddr| format!("t3 {}{flags}", way_to_call(ip, local.port(), config.peer.first()));
    let commands = Vec::from_iter(ips.iter().map(command)).join("\n  or: ");
    let doing = match config.peer.first() {
        Some(peer) => format!("Calling {peer}"),
        None => format!("Listening on port {}", local.port()),
    };
    format!("{doing}. The other player types: {commands}")
}

fn way_to_call(ip: IpAddr, our_port: u16, peer: Option<&SocketAddr>) -> String {
    let ours = SocketAddr::new(ip, our_port);
    let is_local_pair = peer.is_some_and(|&peer| address::is_own(peer));
    match (our_port, peer.map(SocketAddr::port)) {
        (SECOND_PORT, Some(DEFAULT_PORT)) | (DEFAULT_PORT, Some(SECOND_PORT)) if is_local_pair => {
            ip.to_string()
        }
        (DEFAULT_PORT, None | Some(DEFAULT_PORT)) => ip.to_string(),
        (_, None | Some(DEFAULT_PORT)) => ours.to_string(),
        (_, Some(their_port)) => format!("{ours} --port {their_port}"),
    }
}

pub fn solo(args: &args::SoloArgs) -> Result<Exit, Failure> {
    let options = &args.options;
    let mut setup =
        PlayerSetup::new(&options.playing, &options.display, Vocabulary::of(options.game))?;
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
    let (mut our_link, mut their_link) = (link_config(options)?, link::Config::listening());
    (their_link.peer, our_link.peer) = (vec![our_socket.address], vec![their_socket.address]);
    (their_link.timeout, their_link.secret) = (our_link.timeout, our_link.secret.clone());
    (setup.address, setup.engine_plays_here) = (Some(our_socket.address), false);

    let reactor = Reactor::new()?;
    let our_tap = setup.tap(&options.faults);
    let opponent = BotWorker::start(
        &reactor,
        args.opponent,
        options.playing.computer.engine(),
        !our_tap.seed,
    )?;
    let their_tap = TapConfig { traces: false, ..our_tap };
    let our_peer = new_peer(&reactor, options, our_link, options.playing.name.as_deref());
    let their_peer = new_peer(&reactor, options, their_link, Some("the computer"));
    let ours = PeerChannel::new(&reactor, our_socket, our_peer, our_tap, 0)?;
    let theirs = PeerChannel::new(&reactor, their_socket, their_peer, their_tap, 1)?;
    setup.play(reactor, SoloChannel { ours, theirs, opponent })
}
