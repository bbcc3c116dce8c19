//! Sets up `t3 serve`.

use super::args::ServeArgs;
use super::{DEFAULT_PORT, refuse_if, unless_zero};
use crate::app::failure::Failure;
use crate::app::os::pgn_file::PgnFile;
use crate::app::os::{BotWorker, Reactor};
use crate::app::protocol::{chess, lab, text, tttp};
use crate::app::run::serve::{ServerLog, ServerLoop};
use crate::app::server::{Server, ServerConfig, Service};
use crate::game::Level;

/// Each listener that was asked for, and its port.
fn listeners(args: &ServeArgs) -> Vec<(Service, u16)> {
    let flags = [
        (Service::Peers, args.peers),
        (Service::Refereed(&lab::SERVICE), args.lab),
        (Service::Refereed(&text::SERVICE), args.text),
        (Service::Refereed(&tttp::SERVICE), args.tttp),
        (Service::Refereed(&chess::SERVICE), args.chess),
    ];
    let named: Vec<_> =
        flags.into_iter().filter_map(|(service, port)| Some((service, port?))).collect();
    if named.is_empty() { vec![(Service::Peers, DEFAULT_PORT)] } else { named }
}

pub fn run(args: &ServeArgs) -> Result<(), Failure> {
    let listeners = listeners(args);
    let serves_peers = listeners.iter().any(|(service, _)| matches!(service, Service::Peers));
    refuse_if(
        args.secrecy.is_given() && !serves_peers,
        "a secret guards only --peers: add that listener, or drop the secret",
    )?;
    let config = ServerConfig {
        level: args.computer.bot.unwrap_or(Level::Perfect),
        max_games: args.max_games as usize,
        bot_after: args.bot_after,
        clock: args.clock.and_then(unless_zero),
        timeout: unless_zero(args.timeout),
        secret: args.secrecy.read()?,
        strict: args.strict,
        lab_reply_port: args.lab_reply_port,
    };
    let log = ServerLog::new(args.json, args.pgn.as_deref().map(PgnFile::open).transpose()?);
    let reactor = Reactor::new()?;
    let bot = BotWorker::start(&reactor, config.level, args.computer.engine(), rand::random())?;
    let mut daemon = ServerLoop::new(reactor, Server::new(config, rand::random()), bot, log);
    for (service, port) in listeners {
        daemon.listen(service, args.bind, port)?;
    }
    daemon.run()
}
