//! What t3's link is held to.

use std::time::Duration;

use crate::contestants::Contestant;
use crate::workload::measure;
use crate::{Row, networks};

/// The link, the p99 of a delivery in milliseconds, and the bytes of a game.
const TARGETS: [(&str, f64, f64); 5] = [
    ("clean", 28.0, 3000.0),
    ("10% loss", 35.0, 4500.0),
    ("30% loss", 55.0, 5400.0),
    ("50% loss", 95.0, 6500.0),
    ("outages", 360.0, 6500.0),
];
const CONNECT_P99: f64 = 300.0;

/// Prints each target beside what was measured, and tells whether all were met.
pub fn report(rows: &[Row], contestants: &[Contestant], games: u64) -> bool {
    let mut verdicts = Vec::new();
    for Row { network, cells } in rows {
        let (name, ours) = (&network.name, &cells[0].1);
        if let Some((_, p99, bytes)) = TARGETS.iter().find(|target| target.0 == name) {
            let is_met = ours.finished == 1.0 && ours.p99 <= *p99 && ours.bytes <= *bytes;
            let text = format!(
                "{name}: p99 {:.1} of {p99} ms, {:.0} of {bytes} bytes",
                ours.p99, ours.bytes
            );
            verdicts.push((is_met, text));
        }
        let rivals = contestants.iter().zip(cells).filter(|(contestant, _)| !contestant.is_ours());
        for (_, (rival, theirs)) in rivals {
            if theirs.p99 < ours.p99 / 1.1 && theirs.bytes < ours.bytes {
                verdicts.push((false, format!("{name}: {rival} is both faster and cheaper")));
            }
        }
    }
    for seconds in [0, 1, 20] {
        let head_start = Duration::from_secs(seconds);
        let p99 = measure(&contestants[0], &networks::lossy(50), games, head_start).connect_p99;
        let text = format!(
            "connect at 50% loss, {seconds} to {} s apart: p99 {p99:.0} of {CONNECT_P99} ms",
            seconds * 2
        );
        verdicts.push((p99 <= CONNECT_P99, text));
    }
    println!();
    for (is_met, text) in &verdicts {
        println!("{} {text}", if *is_met { "met   " } else { "MISSED" });
    }
    verdicts.iter().all(|(is_met, _)| *is_met)
}
