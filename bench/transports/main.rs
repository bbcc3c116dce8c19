//! Runs the same workloads over t3's link and its rivals, on the same simulated networks.

mod chart;
mod contestants;
mod freshness;
mod lane;
mod loopback;
mod networks;
mod report;
mod rows;
mod sharing;
mod targets;
mod workloads;
mod world;

use std::process::ExitCode;
use std::time::Duration;

use contestants::{Contestant, WHOLE_PROGRAM};
use rows::Row;
use targets::Verdict;
use workloads::{Workload, measure};

const USAGE: &str = "usage: transports [GAMES] [--grid] [--t3-only] [--only WORDS] [--csv FILE] \
                     [--chart FILE.svg]\n       transports --loopback [MEGABYTES]";

/// The figures on record, and the number of games that they are for.
const ROWS_RECORD: (u64, &str) = (1000, include_str!("../../docs/transports.csv"));
const GRID_RECORD: (u64, &str) = (2000, include_str!("grid.csv"));

#[derive(Default)]
struct Options {
    /// Games for each cell of turns, from which the other counts follow. Or else megabytes.
    count: Option<u64>,
    /// Many sizes on many networks, in place of the usual rows.
    grid: bool,
    t3_only: bool,
    /// Only the rows and checks whose names hold these words.
    only: String,
    csv: Option<String>,
    chart: Option<String>,
    loopback: bool,
}

fn options() -> Option<Options> {
    let (mut options, mut arguments) = (Options::default(), std::env::args().skip(1));
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--bench" => {}
            "--grid" => options.grid = true,
            "--t3-only" => options.t3_only = true,
            "--loopback" => options.loopback = true,
            "--only" => options.only = arguments.next()?,
            "--csv" => options.csv = Some(arguments.next()?),
            "--chart" => options.chart = Some(arguments.next()?),
            count => options.count = Some(count.parse().ok().filter(|&count| count > 0)?),
        }
    }
    Some(options)
}

fn fill(mut row: Row, contestants: &[Contestant], games: u64) -> Row {
    eprintln!("{} ...", row.name());
    let takes_part =
        |one: &&Contestant| one.name != WHOLE_PROGRAM || row.workload == Workload::Turns;
    let cell = |one: &Contestant| {
        (one.name, measure(one, row.workload, &row.network, games, Duration::ZERO))
    };
    row.cells = contestants.iter().filter(takes_part).map(cell).collect();
    row
}

fn simulate(options: &Options) -> std::io::Result<Vec<Verdict>> {
    let (recorded_games, recorded) = if options.grid { GRID_RECORD } else { ROWS_RECORD };
    let games = options.count.unwrap_or(recorded_games);
    let mut contestants = contestants::all();
    contestants.retain(|contestant| contestant.is_ours() || !options.t3_only);
    let rows = if options.grid { rows::grid() } else { rows::all() };
    let rows = rows.into_iter().filter(|row| row.name().contains(&options.only));
    let rows = Vec::from_iter(rows.map(|row| fill(row, &contestants, games)));
    println!("{}", report::table(&rows));
    if let Some(path) = &options.csv {
        std::fs::write(path, report::csv(&rows))?;
    }
    if let Some(path) = &options.chart {
        contestants.retain(|contestant| contestant.name != WHOLE_PROGRAM);
        let row = |percent| Row::new(Workload::Turns, networks::clean().loss(percent));
        let sweep = [0, 10, 20, 30, 40, 50].map(|percent| fill(row(percent), &contestants, games));
        std::fs::write(path, chart::draw(&sweep))?;
    }
    // Another count would draw other losses, so its figures could not be compared.
    let record = report::read_record(if games == recorded_games { recorded } else { "" }, &rows);
    let mut verdicts = Vec::from_iter(rows.iter().flat_map(|row| targets::of_row(row, &record)));
    if options.grid && !options.t3_only {
        let beaten = rows.iter().filter(|row| targets::beaten_by(row).next().is_some()).count();
        verdicts.push((beaten == 0, format!("beaten in {beaten} of {} cells", rows.len())));
    }
    if !options.grid {
        let checks = [targets::connecting, targets::scaling, targets::freshness];
        for (name, check) in ["connecting", "scaling", "freshness"].into_iter().zip(checks) {
            if name.contains(&options.only) {
                verdicts.extend(check(games));
            }
        }
        verdicts.extend(targets::sharing(games, &options.only));
    }
    Ok(verdicts)
}

fn main() -> ExitCode {
    let Some(options) = options() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    let verdicts = if options.loopback {
        loopback::compare(options.count.unwrap_or(200) as usize)
    } else {
        simulate(&options)
    };
    let verdicts = match verdicts {
        Ok(verdicts) if verdicts.is_empty() => vec![(false, "nothing was held to a target".into())],
        Ok(verdicts) => verdicts,
        Err(error) => vec![(false, error.to_string())],
    };
    for (is_met, text) in &verdicts {
        println!("{} {text}", if *is_met { "met   " } else { "MISSED" });
    }
    if verdicts.iter().all(|verdict| verdict.0) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
