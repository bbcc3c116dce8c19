//! The `--json` view: one object a line.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{Output, Report, Scene, View, wording};
use crate::play::{Event, Series};
use crate::text::is_invisible;

pub struct Json;

pub fn listening(address: SocketAddr) -> Value {
    json!({"event": "listening", "address": address.to_string()})
}

/// JSON allows some controls to stand unescaped, and a terminal would obey them.
pub fn line(value: &Value) -> String {
    let spell = |c: char| if is_invisible(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    value.to_string().chars().map(spell).collect()
}

fn score(series: &Series) -> Value {
    json!({"wins": series.wins, "losses": series.losses, "draws": series.draws})
}

fn describe(scene: &Scene, event: &Event) -> Option<Value> {
    Some(match event {
        Event::Started(start) => json!({
            "event": "start",
            "mark": scene.mark(start.side),
            "peer": start.peer,
            "moves": start.game.moves(),
            "peer_name": start.peer_name,
            "round": start.series.current(),
            "score": score(&start.series),
        }),
        Event::Turn => json!({"event": "turn"}),
        Event::Moved { by, text, number } => {
            json!({"event": "move", "by": scene.mark(*by), "move": text, "number": number})
        }
        Event::Rejected { input, reason } => {
            json!({"event": "rejected", "input": input, "reason": reason})
        }
        Event::Silent(_) => json!({"event": "link", "state": "silent"}),
        Event::Restored => json!({"event": "link", "state": "restored"}),
        Event::Ended(end) => json!({
            "event": "end",
            "result": end.verdict.word(),
            "reason": end.reason,
            "moves": end.moves,
            "detail": end.detail,
            "score": score(&end.series),
        }),
        Event::Say(text) => json!({"event": "message", "text": text}),
        Event::InFlight(_) | Event::Note(_) => return None,
    })
}

fn stats(scene: &Scene) -> Value {
    let stats = &scene.stats;
    json!({
        "event": "stats",
        "sent": stats.sent,
        "received": stats.received,
        "resent": stats.resent,
        "dropped": stats.dropped,
        "bytes_sent": stats.bytes_sent,
        "rtt_ms": stats.round_trip.map(wording::milliseconds),
        "confirmed": stats.confirmed,
        "injected_losses": scene.injected_losses,
    })
}

fn board(scene: &Scene) -> Value {
    let rows = scene.game.grid(scene.side).rows;
    let rows = rows.iter().map(|row| row.iter().map(|cell| cell.symbol).collect::<String>());
    json!({"event": "board", "rows": Vec::from_iter(rows), "moves": scene.game.moves()})
}

impl View for Json {
    fn show(&mut self, scene: &Scene, report: Report, output: &mut Output) {
        let (value, aside) = match report {
            Report::Event(event) => (describe(scene, &event), wording::aside(&event)),
            Report::Listening(address) => (Some(listening(address)), None),
            Report::Board => (Some(board(scene)), None),
            Report::Stats | Report::Exiting => (Some(stats(scene)), None),
            Report::Help(text) | Report::Log(text) => (None, Some(text)),
            Report::Entered | Report::Datagram(_) | Report::Finished => (None, None),
        };
        if let Some(value) = value {
            output.line(line(&value));
        }
        if let Some(text) = aside {
            output.aside(text);
        }
    }
}
