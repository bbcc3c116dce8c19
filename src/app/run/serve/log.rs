//! What the server writes down: its console, its JSON events and its PGN file.

use std::net::SocketAddr;

use crate::app::os::pgn_file::PgnFile;
use crate::app::server::{GameRecord, Participant, Service};
use crate::app::ui::{Output, json, pgn};
use crate::game::Kind;

pub struct ServerLog {
    pub(super) output: Output,
    as_json: bool,
    pgn: Option<PgnFile>,
}

impl ServerLog {
    pub fn new(as_json: bool, pgn: Option<PgnFile>) -> Self {
        Self { output: Output::default(), as_json, pgn }
    }

    pub(super) fn trace(&mut self, line: impl std::fmt::Display) {
        if !self.as_json {
            self.output.line(line);
        }
    }

    pub(super) fn listening(&mut self, protocol: &str, address: SocketAddr) {
        self.trace(format!("Listening on {address} ({protocol})"));
        if self.as_json {
            self.output.line(json::line(&json::server::listening(protocol, address)));
        }
    }

    pub(super) fn finished(&mut self, record: &GameRecord) {
        if let Service::Refereed(rules) = record.service
            && let Some(line) = rules.trace_after_game
        {
            self.trace(line);
        }
        match self.as_json {
            true => self.output.line(json::line(&json::server::end(record))),
            false => self.output.line(record),
        }
        if let Some(file) = self.pgn.as_mut().filter(|_| record.kind == Kind::Chess) {
            let [white, black] = record.players.each_ref().map(Participant::title);
            let &GameRecord { result, reason, ref moves, .. } = record;
            let game = pgn::PgnGame { names: [&white, &black], round: None, result, reason, moves };
            file.append(&game).unwrap_or_else(|text| self.output.warn(text));
        }
    }
}
