//! The command line, as clap sees it. The comments here are the text of `--help`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand};

use super::join::JoinArgs;
use super::meet::MeetArgs;
use super::options::{Computer, Display, FaultFlags, Playing, Secrecy, TraceFlags};
use super::pipe::PipeArgs;
use super::relay::RelayArgs;
use super::resume::ResumeArgs;
use super::serve::ServeArgs;
use super::values;
use super::values::{Endpoint, TypedClock};
use crate::app::protocol::lab::Role;
use crate::game::{Kind, Level, Side};

const ABOUT: &str =
    "Tic-tac-toe and chess between two terminals, over UDP that stays fast under loss";

const USAGE: &str = "t3 [OPTIONS] PEER
       t3 [OPTIONS] --listen
       t3 [OPTIONS] --compat REMOTE_IP accept|invite
       t3 COMMAND [OPTIONS]";

const EXAMPLES: &str = "Examples:
  t3 meet                       Make a code for a friend to type
  t3 solo                       Play the computer
  t3 resume                     Go on with an unfinished game
  t3 localhost                  Type it in two terminals, and play yourself
  t3 192.0.2.7                  Play that machine, where someone types your address
  t3 --compat 192.0.2.7 accept  Play a lab program that invites
  t3 solo --trace --loss 40%    Watch the link recover, in a diagram";

/// For `t3` alone.
pub fn introduction() -> String {
    format!("{ABOUT}\n\nUsage: t3 [OPTIONS] PEER, or t3 COMMAND\n{EXAMPLES}\nFor more: t3 -h")
}

const STATUSES: &str = "Exit status:
  0 a result       1 local failure  2 wrong usage  3 peer gone
  4 peer at fault  5 this side quit  130, 143 SIGINT, SIGTERM";

#[derive(Debug, Parser)]
#[command(name = "t3", version, about = ABOUT, override_usage = USAGE)]
#[command(after_help = EXAMPLES, after_long_help = format!("{EXAMPLES}\n\n{STATUSES}"))]
#[command(args_conflicts_with_subcommands = true)]
#[command(max_term_width = 100, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Mode>,

    #[command(flatten)]
    pub call: CallArgs,

    /// Log state changes on stderr; -vv adds every datagram, and -vvv every decision
    #[arg(short, long, action = ArgAction::Count, global = true, help_heading = "Output")]
    pub verbose: u8,
}

#[derive(Debug, Subcommand)]
pub enum Mode {
    /// Play whoever has the same code, with no address
    Meet(MeetArgs),
    /// Play the computer, through the real protocol
    Solo(SoloArgs),
    /// Go on with an unfinished game
    Resume(ResumeArgs),
    /// Join stdin and stdout to another machine's, encrypted
    Pipe(PipeArgs),
    /// Host many games at once, unattended
    Serve(ServeArgs),
    /// Play through a TCP referee
    Join(JoinArgs),
    #[cfg(feature = "grader")]
    #[command(flatten)]
    Grader(crate::grader::cli::GraderMode),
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
    #[arg(long, help_heading = "Lab programs", hide_short_help = true)]
    pub no_wait: bool,

    /// Fail on whatever a strict lab program would refuse
    #[arg(long, help_heading = "Lab programs", hide_short_help = true)]
    pub strict: bool,
}

/// What every game over UDP takes.
#[derive(Debug, Args)]
pub struct UdpOptions {
    /// Local port; 0 is any free one [default: 4098, and 0 in meet and solo]
    #[arg(short, long, value_name = "N", help_heading = "Network")]
    pub port: Option<u16>,

    /// Local address [default: all]
    #[arg(long, value_name = "ADDR", value_parser = values::local_ip, help_heading = "Network")]
    #[arg(hide_short_help = true)]
    pub bind: Option<IpAddr>,

    /// Give up after this much silence; 0 is never [default: 300, and 0 with --compat]
    #[arg(long, value_name = "SECS", value_parser = values::seconds, help_heading = "Network")]
    #[arg(hide_short_help = true)]
    pub timeout: Option<Duration>,

    /// Stop-and-wait: one datagram, and one repeat after each timeout, with no early copies
    #[arg(long, help_heading = "Network")]
    pub textbook: bool,

    #[command(flatten)]
    pub secrecy: Secrecy,

    /// The game to play [default: tictactoe, or the game of whoever made the code]
    #[arg(long, value_parser = values::kind(), help_heading = "Game")]
    pub game: Option<Kind>,

    /// Ask for this side in the first game [default: x or white for the higher address]
    #[arg(long, value_parser = values::side(), ignore_case = true, help_heading = "Game")]
    pub side: Option<Side>,

    /// Each player's time for a game, and what each move adds: 5m+3s, or 300 for seconds
    #[arg(long, value_name = "TIME[+INCREMENT]", value_parser = values::clock, help_heading = "Game")]
    pub clock: Option<TypedClock>,

    /// Keep the game in this file after each move, and go on from it if it is unfinished
    #[arg(long, value_name = "FILE", help_heading = "Game", hide_short_help = true)]
    pub save: Option<PathBuf>,

    /// At a terminal, keep the game neither for t3 resume nor in games.pgn
    #[arg(long, conflicts_with = "save", help_heading = "Game", hide_short_help = true)]
    pub no_save: bool,

    /// `t3 resume` has made these options.
    #[arg(skip)]
    pub is_resumed: bool,

    #[command(flatten)]
    pub playing: Playing,

    #[command(flatten)]
    pub display: Display,

    #[command(flatten)]
    pub faults: FaultFlags,

    #[command(flatten)]
    pub tracing: TraceFlags,
}

impl UdpOptions {
    pub fn kind(&self) -> Kind {
        self.game.unwrap_or(Kind::TicTacToe)
    }

    /// The options that a resumed game needs. Its file holds the game itself, the length of the
    /// series and the clock. The faults and the diagram were for one run.
    pub fn to_keep(&self) -> Vec<String> {
        let Computer { bot, engine, engine_dir, engine_time } = &self.playing.computer;
        // The game may go on from another folder.
        let whole = |path: &PathBuf| {
            std::path::absolute(path).unwrap_or(path.clone()).display().to_string()
        };
        let level = |level| values::LEVELS.iter().find(|it| it.1 == level).map(|it| it.0.into());
        let values = [
            ("port", self.port.map(|port| port.to_string())),
            ("bind", self.bind.map(|ip| ip.to_string())),
            ("timeout", self.timeout.map(|time| time.as_secs_f64().to_string())),
            ("game", self.game.map(|kind| kind.name().into())),
            ("name", self.playing.name.clone()),
            ("bot", bot.and_then(level)),
            ("engine", engine.as_ref().map(|command| command.display().to_string())),
            (
                "engine-dir",
                engine.as_ref().map(|_| whole(&engine_dir.clone().unwrap_or(".".into()))),
            ),
            ("engine-time", engine.as_ref().map(|_| format!("{}ms", engine_time.as_millis()))),
            ("pgn", self.display.pgn.as_ref().map(whole)),
        ];
        let Display { tui, json, no_bell, .. } = self.display;
        let flags = [("--tui", tui), ("--json", json), ("--no-bell", no_bell)];
        let values =
            values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        values.chain(flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0.into())).collect()
    }

    /// The flags that the other player needs too, each after a space.
    pub fn shared_flags(&self) -> String {
        let mut flags = String::new();
        if self.kind() != Kind::TicTacToe {
            flags += &format!(" --game {}", self.kind().name());
        }
        if self.playing.games != 1 {
            flags += &format!(" --games {}", self.playing.games);
        }
        if let Some(TypedClock { control, .. }) = self.clock {
            flags += &format!(" --clock {control}");
        }
        flags
    }
}

#[derive(Debug, Args)]
pub struct SoloArgs {
    /// How well the computer plays
    #[arg(long, value_name = "LEVEL", value_parser = values::level(), default_value = "perfect")]
    pub opponent: Level,

    #[command(flatten)]
    pub options: UdpOptions,
}
