//! Sets up `t3 pipe`.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use clap::Args;

use super::meet::MeetOptions;
use super::options::{FaultFlags, Secrecy};
use super::values::{self, Endpoint};
use super::{DEFAULT_PORT, refuse_if};
use crate::app::failure::Failure;
use crate::app::os::Udp;
use crate::app::os::address::{self, Reach};
use crate::app::run::pipe::{self, Ends, Stdio, Terms, Way, service};
use crate::app::run::tap::TapConfig;
use crate::app::session::Exit;
use crate::app::ui::messages::WITH_SECRET;
use crate::link::{Config, Secret};
use crate::meet::{Code, Origin, Scope, looks_like_a_code};
use crate::util::text::escape;

/// With `--open`, the key exchange still keeps out anyone who only listens.
const PUBLIC_PHRASE: &[u8] = b"t3 pipe";
const NEEDS_A_PORT: &str = "--to needs a port, as in localhost:22";
const OPEN_WARNING: &str =
    "This pipe has no secret. Anyone who reaches it may use it, or change its bytes on the way.";

const EXAMPLES: &str = "Examples:
  tar c photos | t3 pipe                Make a code, and send a folder to whoever types it
  t3 pipe CODE | tar x                  Receive it
  t3 pipe --listen --to localhost:22 --secret-file FILE
                                        Offer this machine's sshd to all who have the secret
  ssh -o ProxyCommand='t3 pipe -q --peer %h --secret-file FILE' HOST
  t3 pipe --peer HOST --from 2222 --secret-file FILE
                                        Make that sshd a local port

Exit status:
  0 all was written, both ways  1 local failure  2 wrong usage
  3 other side gone or failed   4 other side is no pipe, or has another secret";

const BY_CODE: [&str; 4] = ["code", "via", "internet", "dht"];

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct PipeArgs {
    #[command(flatten)]
    meeting: MeetOptions,

    /// Call this address, in place of a code
    #[arg(long, value_name = "HOST[:PORT]", value_parser = values::endpoint)]
    #[arg(conflicts_with_all = BY_CODE, help_heading = "Network")]
    peer: Option<Endpoint>,

    /// Wait for a call, in place of a code
    #[arg(short, long, conflicts_with = "peer", conflicts_with_all = BY_CODE)]
    #[arg(help_heading = "Network")]
    listen: bool,

    /// Local port; 0 is any free one [default: 4098 with --listen, and otherwise 0]
    #[arg(short, long, value_name = "N", help_heading = "Network")]
    port: Option<u16>,

    /// Local address [default: all]
    #[arg(long, value_name = "ADDR", value_parser = values::local_ip, help_heading = "Network")]
    bind: Option<IpAddr>,

    /// Give up after this much silence; 0 is never [default: 300, or 3 days with --to]
    #[arg(long, value_name = "SECS", value_parser = values::seconds, help_heading = "Network")]
    timeout: Option<Duration>,

    #[command(flatten)]
    secrecy: Secrecy,

    /// Run by address with no secret, so that anyone may call
    #[arg(long, conflicts_with_all = ["secret", "secret_file"], conflicts_with_all = BY_CODE)]
    #[arg(help_heading = "Network")]
    open: bool,

    /// Connect to this TCP server, in place of stdin and stdout; with --listen, for every caller
    #[arg(long, value_name = "HOST:PORT", value_parser = values::endpoint)]
    #[arg(help_heading = "Forwarding")]
    to: Option<Endpoint>,

    /// With --to, serve one caller and exit
    #[arg(long, requires = "to", help_heading = "Forwarding")]
    once: bool,

    /// Listen on this TCP port, and give each connection a link to --peer [default ADDR: loopback]
    #[arg(long, value_name = "[ADDR:]PORT", value_parser = local_endpoint, requires = "peer")]
    #[arg(conflicts_with_all = ["to", "port", "listen"], help_heading = "Forwarding")]
    from: Option<SocketAddr>,

    /// With this many connections, the one that has been silent the longest gives way
    #[arg(long, value_name = "N", default_value_t = 1024, help_heading = "Forwarding")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..), hide_short_help = true)]
    max_callers: u16,

    /// Never read stdin [default when stdin is a terminal and stdout is not]
    #[arg(long, conflicts_with_all = ["to", "from"], help_heading = "Output")]
    receive: bool,

    /// Show no progress and no notes
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,

    #[command(flatten)]
    faults: FaultFlags,
}

fn local_endpoint(text: &str) -> Result<SocketAddr, String> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("localhost", text));
    let ip = match host {
        "localhost" => Ipv4Addr::LOCALHOST.into(),
        _ => values::local_ip(host)
            .or(Err("write PORT, or an IP address of this machine, a colon and PORT"))?,
    };
    Ok(SocketAddr::new(ip, port.parse().or(Err("a port is a number from 0 to 65535"))?))
}

pub fn run(args: &PipeArgs) -> Result<Exit, Failure> {
    args.meeting.hide_code();
    if args.listen || args.peer.is_some() {
        by_address(args)
    } else {
        refuse_if(args.open, "--open goes with --listen or --peer: a code is a secret already")?;
        by_code(args)
    }
}

fn by_code(args: &PipeArgs) -> Result<Exit, Failure> {
    if let [word] = &args.meeting.code[..]
        && !looks_like_a_code(word)
    {
        let (path, name) = (Path::new(word), escape(&shell_words::quote(word)));
        refuse_if(path.is_dir(), &format!("to send that folder, run: tar c {name} | t3 pipe"))?;
        refuse_if(path.exists(), &format!("to send that file, run: t3 pipe < {name}"))?;
        let is_an_address = word.contains([':', '.']) || word == "localhost";
        let advice = "that is an address, and not a code: put --peer before it";
        refuse_if(is_an_address, advice)?;
    }
    let plan = args.meeting.plan("t3 pipe", args.bind)?;
    let phrase = args.secrecy.phrase()?;
    let ends = args.ends()?;
    let terms = args.terms(plan.code.secret(phrase.as_deref()));
    let udp = Udp::bind(args.bind, args.port.unwrap_or(0))?;
    if plan.origin == Origin::Made {
        // The code ends the line, where a script can find it.
        let flags = plan.flags() + if phrase.is_some() { WITH_SECRET } else { "" };
        writeln!(io::stderr(), "The other side types: t3 pipe{flags} {}", plan.code).ok();
    }
    args.note(&plan.looking_for("the other side"));
    let config = plan.config(udp.address, terms.timeout_or(Config::listening().timeout));
    pipe::run(Way::Code(udp, config, plan.hosts()), ends, terms)
}

fn by_address(args: &PipeArgs) -> Result<Exit, Failure> {
    if let Some(Endpoint { host, port: None }) = &args.peer {
        refuse_if(looks_like_a_code(host), "that is a code, and not an address: drop --peer")?;
    }
    refuse_if(args.to.as_ref().is_some_and(|to| to.port.is_none()), NEEDS_A_PORT)?;
    let phrase = if args.open { Some(PUBLIC_PHRASE.into()) } else { args.secrecy.phrase()? };
    let terms = args.terms(Secret::new(phrase.ok_or_else(|| needs_a_secret(args.listen))?));
    let max_callers = args.max_callers.into();
    let warn_if_open = || {
        if args.open {
            args.note(OPEN_WARNING);
        }
    };

    let Some(Endpoint { host, port }) = &args.peer else {
        let ends = args.ends()?;
        let udp = Udp::bind(args.bind, args.port.unwrap_or(DEFAULT_PORT))?;
        args.note(&greeting(udp.address, args.open));
        warn_if_open();
        return match ends {
            Ends::Server(server) => service::serve(udp, server, max_callers, args.once, terms),
            Ends::Standard(_) => pipe::run(Way::Listen(udp), ends, terms),
        };
    };
    let port = port.unwrap_or(DEFAULT_PORT);
    warn_if_open();
    if let Some(from) = args.from {
        return service::forward(from, (host.clone(), port), args.bind, max_callers, terms);
    }
    let ends = args.ends()?;
    let udp = Udp::bind(args.bind, args.port.unwrap_or(0))?;
    let addresses = address::reachable(&udp, &address::resolve(host, port)?)?;
    pipe::run(Way::Call(udp, addresses), ends, terms)
}

/// A listener is offered a new secret, as a made-up one is often weak.
fn needs_a_secret(is_listener: bool) -> Failure {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let command = escape(&shell_words::join(words));
    let advice = if is_listener {
        format!(
            "Give the other side the same one:\n  t3 {command} --secret {}",
            Code::new(Scope::Lan)
        )
    } else {
        format!("Put the other side's in place of the last word:\n  t3 {command}{WITH_SECRET}")
    };
    Failure::usage(format!(
        "a pipe by address needs a secret. {advice}\n\
         To let anyone use the pipe, add --open on both sides instead."
    ))
}

fn greeting(local: SocketAddr, is_open: bool) -> String {
    let own = address::served_by(local, &address::of_interfaces()).into_iter().map(|own| own.ip);
    let best = own.filter(|&ip| !address::needs_zone(ip)).min_by_key(|&ip| Reach::of(ip));
    let address = SocketAddr::new(best.unwrap_or(local.ip()), local.port());
    let place = match Reach::of(address.ip()) {
        Reach::Internet => "",
        Reach::PrivateNetwork | Reach::Link => ", on this network,",
        Reach::Machine => ", on this machine,",
    };
    let port = local.port();
    let flag = if is_open { " --open" } else { WITH_SECRET };
    format!("Listening on port {port}. The other side{place} types: t3 pipe{flag} --peer {address}")
}

impl PipeArgs {
    fn note(&self, text: &str) {
        if !self.quiet {
            writeln!(io::stderr(), "{text}").ok();
        }
    }

    fn terms(&self, secret: Secret) -> Terms {
        let (seed, seed_note) = self.faults.seed();
        if let Some(note) = seed_note {
            self.note(&note);
        }
        let tap = TapConfig { faults: self.faults.faults(), seed, viewpoint: None };
        Terms { secret, timeout: self.timeout, tap, is_quiet: self.quiet }
    }

    fn server(&self) -> Result<Option<Vec<SocketAddr>>, Failure> {
        let Some(Endpoint { host, port }) = &self.to else { return Ok(None) };
        let port = port.ok_or_else(|| Failure::usage(NEEDS_A_PORT))?;
        address::resolve(host, port).map(Some)
    }

    fn ends(&self) -> Result<Ends, Failure> {
        match self.server()? {
            Some(addresses) => Ok(Ends::Server(addresses)),
            None => Stdio::new(self.receive).map(Ends::Standard),
        }
    }
}
