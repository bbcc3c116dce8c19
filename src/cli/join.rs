//! `t3 join`: a player at a TCP referee.

use super::args::Join;
use super::seat::Seat;
use super::{refuse_if, unless_zero};
use crate::join::{self, DialectName};
use crate::net::channel::{StreamChannel, TapConfig};
use crate::net::{Failure, Reactor, address};
use crate::play::{Exit, Special};
use crate::text::escape;
use crate::ui::words::Vocabulary;

pub fn play(args: &Join) -> Result<Exit, Failure> {
    let (is_text, is_tttp) = (args.dialect == DialectName::Text, args.dialect == DialectName::Tttp);
    refuse_if(
        is_text && (args.display.tui || args.playing.computer.bot.is_some()),
        "the text dialect only passes text on: --bot and --tui need --dialect tttp or chess",
    )?;
    refuse_if(!is_tttp && args.playing.games != 1, "this referee plays one game: drop --games")?;
    refuse_if(
        args.port.is_some() && args.host.port.is_some(),
        "the port is given twice: drop one",
    )?;
    let port = args.port.or(args.host.port).or(is_tttp.then_some(crate::tttp::DEFAULT_PORT));
    let port = port.ok_or(Failure::usage("the referee's port is missing: t3 join HOST PORT"))?;
    let specials: &[_] =
        if is_tttp { &[Special::Autoplay, Special::Restart, Special::Status] } else { &[] };
    let vocabulary = Vocabulary { kind: args.dialect.kind(), specials, relayed: is_text };
    let seat = Seat::new(&args.playing, &args.display, vocabulary)?;

    let (stream, server) = StreamChannel::connect(&address::resolve(&args.host.host, port)?)?;
    let reactor = Reactor::new()?;
    let config = join::Config {
        dialect: args.dialect,
        server: server.to_string(),
        name: args.playing.name.as_deref().map(escape),
        games: args.playing.games,
        timeout: unless_zero(args.timeout),
    };
    let tap = TapConfig { traces: args.display.tui, ..TapConfig::default() };
    let channel =
        StreamChannel::new(&reactor, stream, server, join::Join::new(reactor.now(), config), tap)?;
    seat.play(reactor, channel)
}
