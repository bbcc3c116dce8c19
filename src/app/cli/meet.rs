//! Sets up `t3 meet`, and the meeting of any other command that takes a code.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use clap::Args;

use super::args::UdpOptions;
use super::peer_setup::PeerSetup;
use super::values::{self, Endpoint};
use super::{hint, refuse_if};
use crate::app::failure::Failure;
use crate::app::os::state_folder;
use crate::app::os::{Reactor, Udp};
use crate::app::run::channel::{LayeredPeer, PeerChannel};
use crate::app::session::{Exit, GameEvent};
use crate::app::ui::decode::plain_forms;
use crate::meet::io::{HostAndPort, Hosts, find_server};
use crate::meet::{Code, DEFAULT_SERVER_PORT, MeetConfig, Meeting, Origin, Scope};
use crate::util::text::escape;

/// BitTorrent's usual port.
const DEFAULT_DHT_PORT: u16 = 6881;
/// In the state folder.
const DHT_NODES_FILE: &str = "dht-nodes.txt";
/// Stands for the code among the arguments, while the code itself is in `HIDDEN_CODE_VARIABLE`.
const HIDDEN_CODE: &str = "<code>";
const HIDDEN_CODE_VARIABLE: &str = "T3_HIDDEN_CODE";

const EXAMPLES: &str = "Examples:
  t3 meet                       Make a code, for a player on this machine or network
  t3 meet --internet            Make a code, for a player in another home
  t3 meet --via example.org     Make a code, and meet through that server
  t3 meet 4711-plum-river-oak   Play whoever has that code";

const WHAT_IS_PUBLISHED: &str =
    "This publishes your IP address in BitTorrent's DHT. Some campuses forbid BitTorrent traffic.";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct MeetArgs {
    #[command(flatten)]
    pub meeting: MeetOptions,

    #[command(flatten)]
    pub options: UdpOptions,
}

#[derive(Debug, Args)]
pub struct MeetOptions {
    /// The other side's code; without one, a code is made
    pub code: Vec<String>,

    /// Also look through BitTorrent's DHT, which publishes your address; a net- code implies it
    #[arg(long, help_heading = "Network")]
    pub internet: bool,

    /// Also look through this server, which runs t3 serve --meet 4100; or set T3_VIA
    #[arg(long, value_name = "HOST[:PORT]", value_parser = values::endpoint)]
    #[arg(help_heading = "Network")]
    pub via: Option<Endpoint>,

    /// Enter the DHT here, not at its public entry points; may be repeated; or set T3_DHT
    #[arg(long, value_name = "HOST:PORT", value_parser = values::endpoint)]
    #[arg(help_heading = "Network", hide_short_help = true)]
    pub dht: Vec<Endpoint>,
}

/// A meeting's options, checked and joined with the environment's.
pub struct Plan {
    pub code: Code,
    pub origin: Origin,
    program: &'static str,
    via: Option<Endpoint>,
    dht: Vec<Endpoint>,
    stays_on_machine: bool,
}

impl MeetOptions {
    /// Starts the program again with the code in its environment, as other users of the machine can
    /// read its arguments. Call this before anything is read or written. If it returns, go on.
    pub fn hide_code(&self) {
        #[cfg(unix)]
        {
            use std::os::unix::process::CommandExt;

            let typed = self.code.join(" ");
            let mut arguments = Vec::from_iter(std::env::args_os());
            let is_the_code = |words: &[std::ffi::OsString]| {
                words.iter().eq(self.code.iter().map(String::as_str))
            };
            if plain_forms(&typed).parse::<Code>().is_ok()
                && let Some(start) = arguments.windows(self.code.len()).position(is_the_code)
                && let Ok(program) = std::env::current_exe()
            {
                arguments.splice(start..start + self.code.len(), [HIDDEN_CODE.into()]);
                let mut command = std::process::Command::new(program);
                command.arg0(&arguments[0]).args(&arguments[1..]).env(HIDDEN_CODE_VARIABLE, typed);
                let why = command.exec();
                log::info!("cannot hide the code from other users: {why}");
            }
        }
    }

    fn typed_code(&self) -> String {
        let hidden =
            std::env::var(HIDDEN_CODE_VARIABLE).ok().filter(|_| self.code == [HIDDEN_CODE]);
        hidden.unwrap_or_else(|| self.code.join(" "))
    }

    /// `program` is the command that meets, such as `t3 meet`.
    pub fn plan(&self, program: &'static str, bind: Option<IpAddr>) -> Result<Plan, Failure> {
        let via = match &self.via {
            Some(via) => Some(via.clone()),
            None => from_environment("T3_VIA", "a server", values::endpoint)?,
        };
        let scope = match (self.internet, &via) {
            (true, _) => Scope::Internet,
            (false, Some(_)) => Scope::Server,
            (false, None) => Scope::Lan,
        };
        let made_the_code = self.code.is_empty();
        let code = if made_the_code {
            Code::random(&mut rand::rng(), scope)
        } else {
            plain_forms(&self.typed_code()).parse().map_err(Failure::usage)?
        };
        let stays_on_machine = bind.is_some_and(|ip| ip.is_loopback());
        refuse_if(
            self.internet && !code.uses_internet,
            &format!(
                "only a code that begins with net- works with --internet: check the code, drop \
                 --internet, or make a new code with: {program} --internet"
            ),
        )?;
        refuse_if(
            code.uses_internet && stays_on_machine,
            "a loopback --bind cannot reach the internet: drop --bind",
        )?;
        // A name is looked up later, and its failure stops nothing. A mistaken address is told now.
        let literal = self.via.as_ref().filter(|via| via.host.parse::<IpAddr>().is_ok());
        if let Some(via) = literal {
            let ip = bind.unwrap_or(Ipv6Addr::UNSPECIFIED.into());
            find_server(&with_port(via, DEFAULT_SERVER_PORT), SocketAddr::new(ip, 0))?;
        }
        let dht = match &self.dht[..] {
            _ if !code.uses_internet => Vec::new(),
            [] => from_environment("T3_DHT", "a node", endpoints)?.unwrap_or_default(),
            named => named.to_vec(),
        };
        let origin = if made_the_code { Origin::Made } else { Origin::Typed };
        Ok(Plan { code, origin, program, via, dht, stays_on_machine })
    }
}

impl Plan {
    /// For the socket that is bound to `local`.
    pub fn config(&self, local: SocketAddr, timeout: Option<Duration>) -> MeetConfig {
        let config = MeetConfig::new(&self.code, self.origin, local, timeout);
        MeetConfig { command: self.program, ..config }
    }

    pub fn hosts(&self) -> Hosts {
        Hosts {
            via: self.via.as_ref().map(|via| with_port(via, DEFAULT_SERVER_PORT)),
            dht: self.dht.iter().map(|node| with_port(node, DEFAULT_DHT_PORT)).collect(),
            dht_nodes_file: state_folder::path().ok().map(|folder| folder.join(DHT_NODES_FILE)),
        }
    }

    /// The meeting's flags that the other side needs too.
    fn arguments(&self) -> Vec<String> {
        let via = self.via.iter().map(|via| ("--via", via));
        let named = via.chain(self.dht.iter().map(|node| ("--dht", node)));
        named.flat_map(|(flag, host)| [flag.into(), host.to_string()]).collect()
    }

    pub fn flags(&self) -> String {
        let quoted = |word: &String| format!(" {}", shell_words::quote(&escape(word)));
        self.arguments().iter().map(quoted).collect()
    }

    /// What the other side types. `more_flags` has a space before each.
    pub fn command(&self, more_flags: &str) -> String {
        format!("{} {}{}{more_flags}", self.program, self.code, self.flags())
    }

    /// Says where `whom` is looked for, and what that publishes.
    pub fn looking_for(&self, whom: &str) -> String {
        let near = if self.stays_on_machine { "on this machine" } else { "on this network" };
        let server = self.via.as_ref().map(|via| format!(" and through {}", escape(&via.host)));
        let looking = format!("Looking for {whom} {near}{}", server.unwrap_or_default());
        if self.code.uses_internet {
            format!("{looking} and on the internet.\n{WHAT_IS_PUBLISHED}")
        } else {
            format!("{looking}.")
        }
    }
}

pub fn play(args: &MeetArgs) -> Result<Exit, Failure> {
    let options = &args.options;
    if !options.is_resumed {
        args.meeting.hide_code();
    }
    let mut plan = args.meeting.plan("t3 meet", options.bind)?;
    if options.is_resumed {
        plan.origin = Origin::Saved;
    }
    let mut setup = match plan.origin {
        Origin::Made => PeerSetup::new(options)?,
        Origin::Typed | Origin::Saved => PeerSetup::for_typed_code(options)?,
    };
    setup.found_by = [vec!["meet".into(), plan.code.to_string()], plan.arguments()].concat();
    let link = setup.link_config_with(Some(plan.code.secret(setup.phrase())));
    let socket = Udp::bind(options.bind, options.port.unwrap_or(0))?;
    let command = plan.command(&hint::shared_flags(options, setup.phrase().is_some()));
    setup.player.address = Some(socket.address);
    setup.player.notes.push(greeting(&plan, &command, setup.is_kept()));
    if !args.meeting.dht.is_empty() && !plan.code.uses_internet {
        setup.player.notes.push("Ignoring --dht: only a code made with --internet uses it.".into());
    }

    let reactor = Reactor::new()?;
    let config = plan.config(socket.address, link.timeout);
    let meeting = Meeting::new(reactor.now(), config, rand::random());
    let peer = LayeredPeer::above_meeting(reactor.now(), setup.peer(&reactor, link), meeting);
    let tap = setup.player.tap(options)?;
    let mut hosts = plan.hosts();
    if options.no_save {
        hosts.dht_nodes_file = None;
    }
    let mut channel = PeerChannel::above_meeting(&reactor, socket, peer, hosts, tap)?;
    channel.report(GameEvent::Code { code: plan.code.to_string(), command });
    setup.play(reactor, channel)
}

fn greeting(plan: &Plan, command: &str, is_kept: bool) -> String {
    let looking = plan.looking_for("the other player");
    let promise = if is_kept {
        "The game is saved as you play. If this terminal closes, t3 resume brings it back."
    } else {
        "After a crash, the same code brings the game back, from any address."
    };
    match plan.origin {
        Origin::Made => format!("{}{command}\n{promise}\n{looking}", hint::lead(false)),
        Origin::Typed if is_kept && state_folder::with_code(&plan.code.to_string()).is_some() => {
            format!(
                "You have an unfinished game with this code. To go on with it, leave and type: t3 \
             resume\n{looking}"
            )
        }
        Origin::Typed => format!("{looking}\n{promise}"),
        Origin::Saved => format!("{}{command}\n{looking}", hint::lead(true)),
    }
}

fn from_environment<T>(
    name: &str,
    what: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, Failure> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty());
    let value = text.map(|text| parse(text.to_string_lossy().trim())).transpose();
    value.map_err(|why| Failure::usage(format!("{name} does not name {what}: {why}")))
}

/// A list with commas or spaces between its items.
fn endpoints(text: &str) -> Result<Vec<Endpoint>, String> {
    text.replace(',', " ").split_whitespace().map(values::endpoint).collect()
}

fn with_port(endpoint: &Endpoint, default: u16) -> HostAndPort {
    (endpoint.host.clone(), endpoint.port.unwrap_or(default))
}
