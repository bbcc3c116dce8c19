//! A player's events.

use serde_json::{Value, json};

use super::{line, listening};
use crate::app::session::{GameEvent, OfferState, PathKind, Series};
use crate::app::ui::{Output, Report, View, ViewModel, messages};
use crate::game::Kind;

pub struct JsonView;

fn score(series: &Series) -> Value {
    json!({"wins": series.wins, "losses": series.losses, "draws": series.draws})
}

fn describe(model: &ViewModel, event: &GameEvent) -> Option<Value> {
    Some(match event {
        GameEvent::Started(start) => json!({
            "event": "start",
            "mark": model.mark(start.side),
            "peer": start.peer,
            "moves": start.game.moves(),
            "peer_name": start.peer_name,
            "round": start.series.current(),
            "score": score(&start.series),
        }),
        GameEvent::Code { code, command } => {
            json!({"event": "code", "code": code, "command": command})
        }
        GameEvent::Path { kind, peer } => {
            let kind = if *kind == PathKind::Direct { "direct" } else { "relayed" };
            json!({"event": "path", "kind": kind, "peer": peer.to_string()})
        }
        GameEvent::Turn => json!({"event": "turn"}),
        GameEvent::Moved { by, text, number } => {
            let mut event =
                json!({"event": "move", "by": model.mark(*by), "move": text, "number": number});
            if model.game.kind() == Kind::Chess {
                event["san"] = json!(model.notation.last());
            }
            if let Some(clock) = model.clock {
                let left = clock.left(model.since, *by).as_millis();
                event["clock_ms"] = u64::try_from(left).unwrap_or(u64::MAX).into();
            }
            event
        }
        GameEvent::Chat { by, text } => {
            json!({"event": "chat", "by": model.mark(*by), "text": text})
        }
        GameEvent::Offer { by, kind, state } => json!({
            "event": "offer",
            "by": model.mark(*by),
            "kind": messages::offer_word(*kind),
            "state": match state {
                OfferState::Made => "made",
                OfferState::Accepted => "accepted",
                OfferState::Declined => "declined",
            },
        }),
        GameEvent::Rejected { input, reason } => {
            json!({"event": "rejected", "input": input, "reason": reason})
        }
        GameEvent::Silent(_) => json!({"event": "link", "state": "silent"}),
        GameEvent::Restored => json!({"event": "link", "state": "restored"}),
        GameEvent::Ended(end) => json!({
            "event": "end",
            "result": end.verdict.word(),
            "reason": end.reason,
            "moves": end.moves,
            "detail": end.detail,
            "score": score(&end.series),
        }),
        GameEvent::Say(text) => json!({"event": "message", "text": text}),
        GameEvent::InFlight(_)
        | GameEvent::Clock(_)
        | GameEvent::RematchOpen { .. }
        | GameEvent::Note(_) => return None,
    })
}

fn stats(model: &ViewModel) -> Value {
    let stats = &model.stats;
    json!({
        "event": "stats",
        "sent": stats.sent,
        "received": stats.received,
        "resent": stats.resent,
        "dropped": stats.dropped,
        "bytes_sent": stats.bytes_sent,
        "rtt_ms": stats.round_trip.map(messages::milliseconds),
        "confirmed": stats.confirmed,
        "injected_losses": model.injected_losses,
    })
}

fn board(model: &ViewModel) -> Value {
    let rows = model.game.grid(model.side).rows;
    let rows = rows.iter().map(|row| row.iter().map(|cell| cell.symbol).collect::<String>());
    json!({"event": "board", "rows": Vec::from_iter(rows), "moves": model.game.moves()})
}

impl View for JsonView {
    fn show(&mut self, model: &ViewModel, report: Report, output: &mut Output) {
        let (value, warning) = match report {
            Report::Event(event) => (describe(model, &event), messages::warning(&event)),
            Report::Listening(address) => (Some(listening(address)), None),
            Report::Board => (Some(board(model)), None),
            Report::Stats | Report::Exiting => (Some(stats(model)), None),
            Report::Help(text) | Report::Log(text) | Report::Unsaved(text) => (None, Some(text)),
            Report::Datagram(_) | Report::Finished => (None, None),
        };
        if let Some(value) = value {
            output.line(line(&value));
        }
        if let Some(text) = warning {
            output.warn(text);
        }
    }
}
