//! Plays the same games over t3's link and its rivals, on the same simulated networks.
//!
//! Usage: `transports [GAMES_A_CELL] [--t3-only] [--chart FILE.svg]`

mod chart;
mod contestants;
mod networks;
mod targets;
mod workload;

use std::process::ExitCode;
use std::time::Duration;

use contestants::Contestant;
use networks::Network;
use workload::{Cell, measure};

/// One network, and what each contestant did on it. The first is t3's link.
struct Row {
    network: Network,
    cells: Vec<(&'static str, Cell)>,
}

fn run(networks: Vec<Network>, contestants: &[Contestant], games: u64) -> Vec<Row> {
    let row = |network: Network| {
        eprintln!("{} ...", network.name);
        let cell = |one: &Contestant| (one.name, measure(one, &network, games, Duration::ZERO));
        Row { cells: contestants.iter().map(cell).collect(), network }
    };
    networks.into_iter().map(row).collect()
}

fn print(rows: &[Row]) {
    println!(
        "| link | transport | finished | mean ms | p99 ms | connect p99 ms | datagrams | bytes |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    for Row { network, cells } in rows {
        for (name, cell) in cells {
            let Cell { finished, mean, p99, connect_p99, datagrams, bytes } = cell;
            println!(
                "| {} | {name} | {:.1}% | {mean:.1} | {p99:.1} | {connect_p99:.0} | {datagrams:.0} | {bytes:.0} |",
                network.name,
                (finished * 1000.0).floor() / 10.0,
            );
        }
    }
}

fn main() -> ExitCode {
    let (mut games, mut chart, mut contestants) = (2000, None, contestants::all());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match (argument.as_str(), argument.parse()) {
            ("--bench", _) => {}
            ("--t3-only", _) => contestants.retain(Contestant::is_ours),
            ("--chart", _) => chart = arguments.next(),
            (_, Ok(number @ 1..)) => games = number,
            _ => {
                eprintln!("usage: transports [GAMES_A_CELL] [--t3-only] [--chart FILE.svg]");
                return ExitCode::from(2);
            }
        }
    }
    let rows = run(networks::all(), &contestants, games);
    print(&rows);
    let all_met = targets::report(&rows, &contestants, games);
    if let Some(path) = chart {
        let sweep = [0, 10, 20, 30, 40, 50].map(networks::lossy);
        contestants.retain(|contestant| contestant.name != contestants::WHOLE_PROGRAM);
        if let Err(error) =
            std::fs::write(&path, chart::draw(&run(sweep.into(), &contestants, games)))
        {
            eprintln!("cannot write {path}: {error}");
            return ExitCode::FAILURE;
        }
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
