//! The events of `t3 relay`.

use serde_json::{Value, json};

use crate::app::faults::proxy::Tally;

pub fn summary(callers: usize, turned_away: u64, tallies: [Tally; 2]) -> Value {
    let [to_target, to_caller] = tallies.map(|tally| {
        json!({
            "received": tally.received,
            "lost": tally.lost,
            "duplicated": tally.duplicated,
            "reordered": tally.reordered,
            "corrupted": tally.corrupted,
        })
    });
    json!({
        "event": "summary",
        "callers": callers,
        "turned_away": turned_away,
        "to_target": to_target,
        "to_caller": to_caller,
    })
}
