//! Sets up `t3 join`: a player at a TCP referee.

use std::time::Duration;

use clap::Args;

use super::options::{Display, Playing};
use super::player_setup::PlayerSetup;
use super::values::{self, Endpoint};
use super::{refuse_if, unless_zero};
use crate::app::failure::Failure;
use crate::app::os::tcp_client::TcpClient;
use crate::app::os::{Reactor, address};
use crate::app::protocol::client::{ClientConfig, ClientRules, RefereeClient};
use crate::app::run::channel::{StreamChannel, TapConfig};
use crate::app::session::Exit;
use crate::app::ui::parse::Vocabulary;
use crate::app::ui::trace::Viewpoint;
use crate::util::text::escape;

#[derive(Debug, Args)]
pub struct JoinArgs {
    /// The referee's name or address
    #[arg(value_parser = values::endpoint)]
    pub host: Endpoint,

    /// Its port [default with tttp: 5000]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,

    /// The referee's protocol
    #[arg(long, value_parser = values::dialect(), default_value = "text")]
    pub dialect: &'static ClientRules,

    /// Give up after this much silence; 0 is never
    #[arg(long, value_name = "SECS", value_parser = values::seconds, default_value = "0")]
    pub timeout: Duration,

    #[command(flatten)]
    pub playing: Playing,

    #[command(flatten)]
    pub display: Display,
}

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
        has_chat: false,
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
    let viewpoint = args.display.tui.then_some(Viewpoint::OneSide);
    let tap = TapConfig { viewpoint, ..TapConfig::default() };
    let client = RefereeClient::new(reactor.now(), config);
    let channel = StreamChannel::new(&reactor, stream, client, tap)?;
    setup.play(reactor, channel)
}
