//! The command line, as clap sees it. The comments here are the text of `--help`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand};

use super::options::{Computer, Display, FaultFlags, Playing, Secrecy};
use super::values;
use super::values::Endpoint;
use crate::app::faults::proxy::Direction;
use crate::app::protocol::client::ClientRules;
use crate::app::protocol::lab::Role;
use crate::game::{Kind, Level};

const USAGE: &str = "t3 [OPTIONS] PEER
       t3 [OPTIONS] --listen
       t3 [OPTIONS] --compat REMOTE_IP accept|invite
       t3 COMMAND [OPTIONS]";

const EXAMPLES: &str = "Examples:
  t3 solo                       Play the computer
  t3 localhost                  Type it in two terminals, and play yourself
  t3 192.0.2.7                  Play that machine, where someone types your address
  t3 --compat 192.0.2.7 accept  Play a lab program that invites
  t3 solo --tui --loss 40%      Watch the link recover

Exit status:
  0 a result       1 local failure  2 wrong usage  3 peer gone
  4 peer at fault  5 this side quit  130, 143 SIGINT, SIGTERM";

/// Tic-tac-toe and chess between two terminals, over UDP that stays fast under loss
#[derive(Debug, Parser)]
#[command(name = "t3", version, override_usage = USAGE, after_help = EXAMPLES)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
#[command(max_term_width = 100, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Mode>,

    #[command(flatten)]
    pub call: CallArgs,

    /// Log state changes on stderr; -vv also logs every datagram
    #[arg(short, long, action = ArgAction::Count, global = true, help_heading = "Output")]
    pub verbose: u8,
}

#[derive(Debug, Subcommand)]
pub enum Mode {
    /// Play the computer, through the real protocol
    Solo(SoloArgs),
    /// Host many games at once, unattended
    Serve(ServeArgs),
    /// Play through a TCP referee
    Join(JoinArgs),
    /// Put faults in front of any UDP program
    Relay(RelayArgs),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Manual,
}

#[derive(Debug, Args)]
pub struct CallArgs {
    /// The other player: HOST, HOST:PORT or [IPv6]:PORT
    #[arg(value_parser = values::endpoint)]
    #[allow(rustdoc::broken_intra_doc_links)]
    pub peer: Option<Endpoint>,

    /// Against a lab program: accept is x on port 4097, invite is o on port 4096
    #[arg(value_parser = values::role(), hide_possible_values = true)]
    pub role: Option<Role>,

    /// Play whoever calls first
    #[arg(short, long, conflicts_with_all = ["peer", "compat"], help_heading = "Network")]
    pub listen: bool,

    #[command(flatten)]
    pub options: UdpOptions,

    /// Speak the lab's protocol; a role implies it
    #[arg(long, help_heading = "Lab programs")]
    pub compat: bool,

    /// With accept: start without the invitation
    #[arg(long, help_heading = "Lab programs")]
    pub no_wait: bool,

    /// Fail on whatever a strict lab program would refuse
    #[arg(long, help_heading = "Lab programs")]
    pub strict: bool,
}

/// What every game over UDP takes.
#[derive(Debug, Args)]
pub struct UdpOptions {
    /// Local port; 0 is any free one [default: 4098, and 0 in solo]
    #[arg(short, long, value_name = "N", help_heading = "Network")]
    pub port: Option<u16>,

    /// Local address [default: all]
    #[arg(long, value_name = "ADDR", value_parser = values::local_ip, help_heading = "Network")]
    pub bind: Option<IpAddr>,

    /// Give up after this much silence; 0 is never [default: 300, and 0 with --compat]
    #[arg(long, value_name = "SECS", value_parser = values::seconds, help_heading = "Network")]
    pub timeout: Option<Duration>,

    #[command(flatten)]
    pub secrecy: Secrecy,

    /// The game to play
    #[arg(long, value_parser = values::kind(), default_value = "tictactoe", help_heading = "Game")]
    pub game: Kind,

    #[command(flatten)]
    pub playing: Playing,

    #[command(flatten)]
    pub display: Display,

    #[command(flatten)]
    pub faults: FaultFlags,
}

#[derive(Debug, Args)]
pub struct SoloArgs {
    /// How well the computer plays
    #[arg(long, value_name = "LEVEL", value_parser = values::level(), default_value = "perfect")]
    pub opponent: Level,

    #[command(flatten)]
    pub options: UdpOptions,
}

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

#[derive(Debug, Args)]
pub struct ServeArgs {
    /// UDP: the bot plays every t3 that calls [default, if no listener is named: 4098]
    #[arg(long, value_name = "PORT", help_heading = "Listeners")]
    pub peers: Option<u16>,

    /// UDP: the bot accepts every lab program's invitation; the lab's port is 4097
    #[arg(long, value_name = "PORT", help_heading = "Listeners")]
    pub lab: Option<u16>,

    /// TCP: the text referee
    #[arg(long, value_name = "PORT", help_heading = "Listeners")]
    pub text: Option<u16>,

    /// TCP: the TTTP referee; its usual port is 5000
    #[arg(long, value_name = "PORT", help_heading = "Listeners")]
    pub tttp: Option<u16>,

    /// TCP: the chess referee
    #[arg(long, value_name = "PORT", help_heading = "Listeners")]
    pub chess: Option<u16>,

    /// Local address [default: all]
    #[arg(long, value_name = "ADDR", value_parser = values::local_ip, help_heading = "Network")]
    pub bind: Option<IpAddr>,

    /// Drop a client that is silent this long when it should speak; 0 is never
    #[arg(long, value_name = "SECS", value_parser = values::seconds, default_value = "300")]
    #[arg(help_heading = "Network")]
    pub timeout: Duration,

    #[command(flatten)]
    pub secrecy: Secrecy,

    /// Refuse newcomers beyond this many games
    #[arg(long, value_name = "N", default_value_t = 20_000, help_heading = "Game")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub max_games: u32,

    /// A client that is left alone this long gets the bot
    #[arg(long, value_name = "SECS", value_parser = values::seconds, help_heading = "Game")]
    pub bot_after: Option<Duration>,

    /// A player's time for a game; out of time loses
    #[arg(long, value_name = "SECS", value_parser = values::seconds, help_heading = "Game")]
    pub clock: Option<Duration>,

    #[command(flatten)]
    pub computer: Computer,

    /// Fail a lab program on whatever a strict one would refuse
    #[arg(long, requires = "lab", help_heading = "Lab programs")]
    pub strict: bool,

    /// The port at which lab programs are answered
    #[arg(long, value_name = "PORT", default_value_t = crate::app::protocol::lab::wire::INVITER_PORT)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..), help_heading = "Lab programs")]
    pub lab_reply_port: u16,

    /// One JSON event a line, in place of the console trace
    #[arg(long, help_heading = "Output")]
    pub json: bool,

    /// Append each finished chess game to this file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub pgn: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct RelayArgs {
    /// The program to relay to: HOST:PORT, or HOST for port 4098
    #[arg(value_parser = values::endpoint)]
    pub target: Endpoint,

    /// The port that callers send to; 0 is any free one
    #[arg(short, long, value_name = "N")]
    pub port: u16,

    /// Local address [default: all]
    #[arg(long, value_name = "ADDR", value_parser = values::local_ip)]
    pub bind: Option<IpAddr>,

    /// Forget a caller after this long without a datagram
    #[arg(long, value_name = "SECS", value_parser = values::seconds, default_value = "60")]
    pub idle: Duration,

    /// Ignore new callers beyond this many
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pub max_callers: usize,

    /// Print the address and the summary as JSON events
    #[arg(long, help_heading = "Output")]
    pub json: bool,

    /// Apply the faults in this direction alone
    #[arg(long, value_name = "DIRECTION", value_parser = values::direction(), help_heading = "Faults")]
    pub only: Option<Direction>,

    #[command(flatten)]
    pub faults: FaultFlags,
}
