//! The checks that make the benchmark fail.

use std::time::Duration;

use crate::contestants::{QUIC, T3};
use crate::networks::clean;
use crate::rows::Row;
use crate::sharing;
use crate::workloads::{Workload, measure};

const CONNECT_P99: f64 = 300.0;
const LEAST_SHARE: f64 = 0.35;

/// Whether a target was met, and the figures.
pub type Verdict = (bool, String);

pub fn of_row(row: &Row) -> Vec<Verdict> {
    let (name, ours) = (row.name(), &row.cells[0].1);
    let (time, mut verdicts) = (row.time(ours), Vec::new());
    if ours.finished < 1.0 {
        verdicts.push((false, format!("{name}: some runs did not finish")));
    }
    if let Some((most_time, most_bytes)) = row.target {
        let text =
            format!("{name}: {time:.1} of {most_time} ms, {:.0} of {most_bytes} bytes", ours.bytes);
        verdicts.push((time <= most_time && ours.bytes <= most_bytes, text));
    }
    if let Workload::Bulk(_) = row.workload {
        let (queue, round_trip) =
            (ours.queue_delay, row.network.faults.delay.as_secs_f64() * 2000.0);
        verdicts.push((
            queue < round_trip,
            format!("{name}: queues for {queue:.1} of {round_trip} ms"),
        ));
    }
    // Rivals with no slow start win some transfers, so this is asked only of delays.
    for (rival, theirs) in row.cells.iter().filter(|cell| !cell.0.starts_with(T3.name)) {
        if !row.workload.is_transfer() && theirs.p99 < time / 1.1 && theirs.bytes < ours.bytes {
            verdicts.push((false, format!("{name}: {rival} is both faster and cheaper")));
        }
    }
    verdicts
}

pub fn connecting(games: u64) -> Vec<Verdict> {
    let verdict = |seconds: u64| {
        let head_start = Duration::from_secs(seconds);
        let p99 = measure(&T3, Workload::Turns, &clean().loss(50), games, head_start).connect_p99;
        let apart = format!("{seconds} to {} s apart", seconds * 2);
        (
            p99 <= CONNECT_P99,
            format!("connecting at 50% loss, {apart}: {p99:.0} of {CONNECT_P99} ms"),
        )
    };
    [0, 1, 20].map(verdict).into()
}

pub fn scaling(games: u64) -> Vec<Verdict> {
    let network = clean().rate(10_000).loss(2);
    let total = |times| measure(&T3, Workload::Bulk(times), &network, games, Duration::ZERO).total;
    let ratio = total(10) / total(1);
    vec![(ratio <= 11.0, format!("ten times the data: {ratio:.1} of 11 times as long"))]
}

pub fn sharing(games: u64) -> Vec<Verdict> {
    let (mut network, mut verdicts) = (clean().rate(10_000), Vec::new());
    // More jitter would reorder packets. QUIC takes that for loss, and slows down even when alone.
    network.faults.jitter = Duration::from_micros(400);
    for (pair, lag) in
        [([T3, T3], 0), ([T3, T3], 3), ([T3, QUIC], 0), ([T3, QUIC], 3), ([QUIC, T3], 3)]
    {
        let runs = (0..games.div_ceil(400))
            .map(|seed| sharing::rates(pair, &network, Duration::from_secs(lag), seed));
        let shares = Vec::from_iter(runs.map(|([first, second], _)| first / (first + second)));
        let (least, most) =
            shares.iter().fold((1.0, 0.0), |(a, b), share| (share.min(a), share.max(b)));
        let [first, second] = pair.map(|contestant| contestant.name);
        verdicts.push((
            least >= LEAST_SHARE && 1.0 - most >= LEAST_SHARE,
            format!(
                "sharing, {first} and {lag} s later {second}: the first gets {:.0} to {:.0}%",
                least * 100.0,
                most * 100.0
            ),
        ));
    }
    verdicts
}
