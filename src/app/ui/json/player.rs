//! A player's events.

use std::net::SocketAddr;

use serde::Serialize;

use super::{line, listening};
use crate::app::session::{GameEvent, OfferKind, OfferState, PathKind, Score};
use crate::app::ui::{Output, Report, View, ViewModel, messages};
use crate::game::Kind;
use crate::link::Stats;

pub struct JsonView;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event<'a> {
    Start {
        mark: &'a str,
        peer: &'a str,
        moves: &'a [String],
        peer_name: Option<&'a str>,
        round: u32,
        score: Score,
    },
    Code {
        code: &'a str,
        command: &'a str,
    },
    Path {
        kind: &'a str,
        peer: SocketAddr,
    },
    Turn,
    Takeback {
        moves: &'a [String],
    },
    Fen {
        fen: &'a str,
    },
    Move {
        by: &'a str,
        r#move: &'a str,
        number: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        san: Option<&'a String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        clock_ms: Option<u64>,
    },
    Chat {
        by: &'a str,
        text: &'a str,
    },
    Offer {
        by: &'a str,
        kind: OfferKind,
        state: OfferState,
    },
    Rejected {
        input: &'a str,
        reason: &'a str,
    },
    Link {
        state: &'a str,
    },
    End {
        result: &'a str,
        reason: &'a str,
        moves: &'a [String],
        detail: Option<&'a str>,
        score: Score,
    },
    Message {
        text: &'a str,
    },
    Board {
        rows: Vec<String>,
        moves: &'a [String],
    },
    Stats {
        sent: u64,
        received: u64,
        resent: u64,
        dropped: u64,
        bytes_sent: u64,
        rtt_ms: Option<f64>,
        confirmed: bool,
        injected_losses: u64,
    },
}

fn describe<'a>(model: &'a ViewModel, event: &'a GameEvent) -> Option<Event<'a>> {
    Some(match event {
        GameEvent::Started(start) => Event::Start {
            mark: model.mark(start.side),
            peer: &start.peer,
            moves: start.game.moves(),
            peer_name: start.peer_name.as_deref(),
            round: start.series.current(),
            score: start.series.score(),
        },
        GameEvent::Code { code, command } => Event::Code { code, command },
        &GameEvent::Path { kind: PathKind::Direct, peer } => Event::Path { kind: "direct", peer },
        &GameEvent::Path { peer, .. } => Event::Path { kind: "relayed", peer },
        GameEvent::Turn => Event::Turn,
        GameEvent::TakenBack { .. } => Event::Takeback { moves: model.game.moves() },
        GameEvent::Moved { by, text, number } => Event::Move {
            by: model.mark(*by),
            r#move: text,
            number: *number,
            san: model.notation.last().filter(|_| model.game.kind() == Kind::Chess),
            clock_ms: model.clock.map(|clock| clock.left(model.since, *by).as_millis() as u64),
        },
        GameEvent::Chat { by, text } => Event::Chat { by: model.mark(*by), text },
        &GameEvent::Offer { by, kind, state } => Event::Offer { by: model.mark(by), kind, state },
        GameEvent::Rejected { input, reason } => Event::Rejected { input, reason },
        GameEvent::Silent(_) => Event::Link { state: "silent" },
        GameEvent::Restored => Event::Link { state: "restored" },
        GameEvent::Ended(end) => Event::End {
            result: end.verdict.word(),
            reason: end.reason,
            moves: &end.moves,
            detail: end.detail.as_deref(),
            score: end.series.score(),
        },
        GameEvent::Say(text) => Event::Message { text },
        GameEvent::InFlight(_)
        | GameEvent::Clock(_)
        | GameEvent::RematchOpen { .. }
        | GameEvent::Note(_) => return None,
    })
}

fn stats(model: &ViewModel) -> Event<'_> {
    let Stats { sent, received, resent, dropped, bytes_sent, confirmed, .. } = model.stats;
    let rtt_ms = model.stats.round_trip.map(messages::milliseconds);
    let injected_losses = model.injected_losses;
    Event::Stats { sent, received, resent, dropped, bytes_sent, rtt_ms, confirmed, injected_losses }
}

fn board(model: &ViewModel) -> Event<'_> {
    let rows = model.grid().rows;
    let rows = rows.iter().map(|row| row.iter().map(|cell| cell.symbol).collect());
    Event::Board { rows: rows.collect(), moves: model.game.moves() }
}

impl View for JsonView {
    fn show(&mut self, model: &ViewModel, report: Report, output: &mut Output) {
        match report {
            Report::Event(event) => {
                if let Some(described) = describe(model, &event) {
                    output.line(line(&described));
                }
                if let Some(warning) = messages::warning(&event) {
                    output.warn(warning);
                }
            }
            Report::Listening(address) => output.line(line(&listening(address))),
            Report::Fen(fen) => output.line(line(&Event::Fen { fen: &fen })),
            Report::EarlierResult(end) => {
                self.show(model, Report::Event(GameEvent::Ended(end)), output)
            }
            Report::Board => output.line(line(&board(model))),
            Report::Stats | Report::Exiting => output.line(line(&stats(model))),
            Report::Help(text)
            | Report::Log(text)
            | Report::Unsaved(text)
            | Report::Caution(text) => output.warn(text),
            Report::Traced(_) | Report::Finished => {}
        }
    }
}
