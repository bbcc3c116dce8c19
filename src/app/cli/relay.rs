//! Sets up `t3 relay`.

use std::net::IpAddr;
use std::time::Duration;

use clap::Args;

use super::options::{FaultFlags, TraceFlags};
use super::values::{self, Endpoint};
use super::{DEFAULT_PORT, refuse_if};
use crate::app::failure::Failure;
use crate::app::faults::proxy::{Direction, ProxyConfig};
use crate::app::os::{Udp, address};
use crate::app::run;
use crate::app::run::relay::Watch;
use crate::app::ui::trace::Viewpoint;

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

    /// The most callers at once; a full relay shares them out by address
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

    #[command(flatten)]
    pub tracing: TraceFlags,
}

pub fn run(args: &RelayArgs) -> Result<(), Failure> {
    refuse_if(
        args.idle.is_zero(),
        "--idle 0 would forget a caller before its reply: give it more",
    )?;
    let target = address::resolve(&args.target.host, args.target.port.unwrap_or(DEFAULT_PORT))?[0];
    let front = Udp::bind(args.bind, args.port)?;
    refuse_if(address::leads_to(target, &front), "the target is the relay itself: change --port")?;
    let (seed, seed_note) = args.faults.seed();
    let (faults, &RelayArgs { only, idle, max_callers, .. }) = (args.faults.faults(), args);
    let config = ProxyConfig { faults, seed, only, idle, max_callers };
    let watch = Watch::new(args.tracing.tracer(Viewpoint::Relay)?, args.tracing.drops(), only);
    run::relay::run(front, target, &config, watch, args.json, seed_note)
}
