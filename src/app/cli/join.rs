//! Sets up `t3 join`: a player at a TCP referee.

use super::args::JoinArgs;
use super::player_setup::PlayerSetup;
use super::{refuse_if, unless_zero};
use crate::app::failure::Failure;
use crate::app::os::tcp_client::TcpClient;
use crate::app::os::{Reactor, address};
use crate::app::protocol::client::{ClientConfig, RefereeClient};
use crate::app::run::channel::{StreamChannel, TapConfig};
use crate::app::session::Exit;
use crate::app::text::escape;
use crate::app::ui::parse::Vocabulary;

pub fn play(args: &JoinArgs) -> Result<Exit, Failure> {
    let rules = args.dialect;
    refuse_if(
        rules.passes_text_on && (args.display.tui || args.playing.computer.bot.is_some()),
        "the text dialect only passes text on: --bot and --tui need --dialect tttp or chess",
    )?;
    refuse_if(
        !rules.plays_series && args.playing.games != 1,
        "this referee plays one game: drop --games",
    )?;
    refuse_if(
        args.port.is_some() && args.host.port.is_some(),
        "the port is given twice: drop one",
    )?;
    let port = args.port.or(args.host.port).or(rules.default_port);
    let port = port.ok_or(Failure::usage("the referee's port is missing: t3 join HOST PORT"))?;
    let vocabulary = Vocabulary {
        kind: rules.kind,
        specials: rules.specials,
        passes_text_on: rules.passes_text_on,
    };
    let setup = PlayerSetup::new(&args.playing, &args.display, vocabulary)?;

    let stream = TcpClient::connect(&address::resolve(&args.host.host, port)?)?;
    let reactor = Reactor::new()?;
    let config = ClientConfig {
        rules,
        server: stream.server.to_string(),
        name: args.playing.name.as_deref().map(escape),
        games: args.playing.games,
        timeout: unless_zero(args.timeout),
    };
    let tap = TapConfig { traces: args.display.tui, ..TapConfig::default() };
    let client = RefereeClient::new(reactor.now(), config);
    let channel = StreamChannel::new(&reactor, stream, client, tap)?;
    setup.play(reactor, channel)
}
