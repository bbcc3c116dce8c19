//! Sets up `t3 serve` and `t3 relay`.

use super::args::{Relay, Serve};
use super::{DEFAULT_PORT, refuse_if, unless_zero};
use crate::game::Level;
use crate::host::{self, Server, Service};
use crate::net::pgn::PgnFile;
use crate::net::serve::{Daemon, Journal};
use crate::net::{self, Failure, Reactor, Thinker, Udp, address};
use crate::relay;
use crate::ui::{Output, json};

pub fn serve(args: &Serve) -> Result<(), Failure> {
    let mut ports = [args.peers, args.lab, args.text, args.tttp, args.chess];
    if ports.iter().all(Option::is_none) {
        ports[Service::Peers as usize] = Some(DEFAULT_PORT);
    }
    refuse_if(
        args.secrecy.is_given() && ports[Service::Peers as usize].is_none(),
        "a secret guards only --peers: add that listener, or drop the secret",
    )?;
    let config = host::Config {
        level: args.computer.bot.unwrap_or(Level::Perfect),
        max_games: args.max_games as usize,
        bot_after: args.bot_after,
        clock: args.clock.and_then(unless_zero),
        timeout: unless_zero(args.timeout),
        secret: args.secrecy.read()?,
        strict: args.strict,
        lab_reply_port: args.lab_reply_port,
    };
    let journal = Journal::new(args.json, args.pgn.as_deref().map(PgnFile::open).transpose()?);
    let reactor = Reactor::new()?;
    let thinker = Thinker::start(&reactor, config.level, args.computer.engine(), rand::random())?;
    let mut daemon = Daemon::new(reactor, Server::new(config, rand::random()), thinker, journal);
    for (service, port) in Service::ALL.into_iter().zip(ports) {
        port.map(|port| daemon.listen(service, args.bind, port)).transpose()?;
    }
    daemon.run()
}

pub fn relay(args: &Relay) -> Result<(), Failure> {
    refuse_if(
        args.idle.is_zero(),
        "--idle 0 would forget a caller before its reply: give it more",
    )?;
    let target = address::resolve(&args.target.host, args.target.port.unwrap_or(DEFAULT_PORT))?[0];
    let front = Udp::bind(args.bind, args.port)?;
    refuse_if(address::leads_to(target, &front), "the target is the relay itself: change --port")?;
    let (seed, seed_note) = args.faults.seed();
    let mut output = Output::default();
    match args.json {
        true => output.line(json::line(&json::listening(front.address))),
        false => output.line(format!("Relaying {} to {target}", front.address)),
    }
    seed_note.into_iter().for_each(|note| output.aside(note));
    let (faults, &Relay { only, idle, max_callers, .. }) = (args.faults.faults(), args);
    let config = relay::Config { faults, seed, only, idle, max_callers };
    net::relay::run(front, target, &config, args.json, output)
}
