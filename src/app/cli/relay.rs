//! Sets up `t3 relay`.

use super::args::RelayArgs;
use super::{DEFAULT_PORT, refuse_if};
use crate::app::failure::Failure;
use crate::app::faults::proxy::ProxyConfig;
use crate::app::os::{Udp, address};
use crate::app::run;
use crate::app::ui::{Output, json};

pub fn run(args: &RelayArgs) -> Result<(), Failure> {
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
    seed_note.into_iter().for_each(|note| output.warn(note));
    let (faults, &RelayArgs { only, idle, max_callers, .. }) = (args.faults.faults(), args);
    let config = ProxyConfig { faults, seed, only, idle, max_callers };
    run::relay::run(front, target, &config, args.json, output)
}
