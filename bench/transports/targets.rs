//! The checks that make the benchmark fail.

use std::time::Duration;

use crate::contestants::{QUIC, T3};
use crate::networks::{Rate, clean};
use crate::report::Record;
use crate::rows::Row;
use crate::workloads::{Cell, Workload, measure};
use crate::{freshness, sharing};

/// No row may be more than a tenth worse than the figures on record, in time or in bytes.
const TOLERANCE: f64 = 1.1;
const CONNECT_P99: f64 = 300.0;
const SHORT_QUEUE_MS: f64 = 10.0;
const OLDEST_STATE: Duration = Duration::from_millis(300);
const LEAST_SHARE: f64 = 0.3;
/// On the usual path: a queue of one round trip, and some jitter to keep the flows out of step.
const LEAST_USUAL_SHARE: f64 = 0.35;
/// Behind a policer or CoDel, the kernel's BBR leaves CUBIC no more than this (`pipe_bulk.py share`).
const LEAST_MANAGED_SHARE: f64 = 0.1;

/// Whether a target was met, and the figures.
pub type Verdict = (bool, String);

pub fn of_row(row: &Row, record: &Record) -> Vec<Verdict> {
    let (name, ours) = (row.name(), &row.cells[0].1);
    let (time, mut verdicts) = (row.time(ours), Vec::new());
    if ours.finished < 1.0 {
        verdicts.push((false, format!("{name}: some runs did not finish")));
    }
    if let Some(&(old_time, old_bytes)) = record.get(&name) {
        let text = format!(
            "{name}: {time:.1} ms and {:.0} bytes, against {old_time} and {old_bytes} on record",
            ours.bytes
        );
        verdicts.push((time <= old_time * TOLERANCE && ours.bytes <= old_bytes * TOLERANCE, text));
    }
    // In an outage, the queue holds whatever was on its way.
    let has_outages = row.network.bottleneck.is_some_and(|it| it.rate == Rate::Mobile);
    if matches!(row.workload, Workload::Bulk(_)) && !has_outages {
        let queue = ours.queue_delay;
        // On a LAN, one packet may wait for longer than the round trip.
        let round_trip = (row.network.faults.delay.as_secs_f64() * 2000.0).max(SHORT_QUEUE_MS);
        verdicts.push((
            queue < round_trip,
            format!("{name}: queues for {queue:.1} of {round_trip} ms"),
        ));
    }
    for (rival, Cell { p99, bytes, .. }) in beaten_by(row) {
        let figures =
            format!("{p99:.0} ms, {bytes:.0} B against {time:.0} ms, {:.0} B", ours.bytes);
        verdicts.push((false, format!("{name}: {rival} is faster and cheaper: {figures}")));
    }
    verdicts
}

/// The rivals that are both cheaper and over 10% faster. Rivals with no slow start win some
/// transfers, so this is asked only of delays.
pub fn beaten_by(row: &Row) -> impl Iterator<Item = &(&str, Cell)> {
    let ours = &row.cells[0].1;
    row.cells.iter().filter(|(rival, theirs)| {
        let counts = !rival.starts_with(T3.name) && !row.workload.is_transfer();
        counts && theirs.finished == 1.0 && theirs.p99 < ours.p99 / 1.1 && theirs.bytes < ours.bytes
    })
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

pub fn freshness(games: u64) -> Vec<Verdict> {
    let verdict = |(queue, loss)| {
        let network = clean().rate(1_200).queue(queue).loss(loss);
        let ages = (0..games.div_ceil(200)).map(|seed| freshness::age(&network, seed));
        let age = ages.max().unwrap_or_default();
        (age < OLDEST_STATE, format!("freshness, {}: {age:?} of {OLDEST_STATE:?}", network.name()))
    };
    [(50, 0), (50, 5), (1000, 0), (1000, 5)].map(verdict).into()
}

/// quinn's controller is CUBIC.
pub fn sharing(games: u64, only: &str) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    let drop_tail = [10, 25, 50, 200, 500].into_iter().flat_map(|queue| {
        [0, 2].map(|jitter| {
            let least = if queue == 50 && jitter > 0 { LEAST_USUAL_SHARE } else { LEAST_SHARE };
            (clean().rate(10_000).queue(queue).jitter(jitter), least)
        })
    });
    let long = clean().delay(50).jitter(1).rate(10_000);
    let managed =
        [long.clone().policer(), long.codel()].map(|network| (network, LEAST_MANAGED_SHARE));
    for (network, least) in drop_tail.chain(managed) {
        for (pair, lag) in [([T3, QUIC], 0), ([T3, QUIC], 3), ([QUIC, T3], 3), ([T3, T3], 3)] {
            let [first, second] = pair.map(|contestant| contestant.name);
            let name = format!("sharing {}: {first} and {lag} s later {second}", network.name());
            if !name.contains(only) {
                continue;
            }
            let runs = (0..games.div_ceil(700))
                .map(|seed| sharing::rates(pair, &network, Duration::from_secs(lag), seed));
            let shares = Vec::from_iter(runs.map(|([first, second], _)| first / (first + second)));
            let shown = Vec::from_iter(shares.iter().map(|share| format!("{:.0}%", share * 100.0)));
            verdicts.push((
                shares.iter().all(|share| (least..=1.0 - least).contains(share)),
                format!("{name}: the first gets {}", shown.join(", ")),
            ));
        }
    }
    verdicts
}
