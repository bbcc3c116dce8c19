//! What the server writes down: its console, its JSON events and its PGN file.

use std::net::SocketAddr;

use crate::game::{Kind, pgn};
use crate::host::{Player, Record, Service};
use crate::net::pgn::PgnFile;
use crate::ui::{Output, json};

pub struct Journal {
    pub(super) output: Output,
    as_json: bool,
    pgn: Option<PgnFile>,
}

impl Journal {
    pub fn new(as_json: bool, pgn: Option<PgnFile>) -> Self {
        Self { output: Output::default(), as_json, pgn }
    }

    pub(super) fn trace(&mut self, line: impl std::fmt::Display) {
        if !self.as_json {
            self.output.line(line);
        }
    }

    pub(super) fn listening(&mut self, service: Service, address: SocketAddr) {
        self.trace(format!("Listening on {address} ({})", service.name()));
        if self.as_json {
            let mut event = json::listening(address);
            event["protocol"] = service.name().into();
            self.output.line(json::line(&event));
        }
    }

    pub(super) fn finished(&mut self, record: &Record) {
        if record.service == Service::Text {
            self.trace("Game Ended");
        }
        match self.as_json {
            true => self.output.line(json::line(&record.json())),
            false => self.output.line(record),
        }
        if let Some(file) = self.pgn.as_mut().filter(|_| record.kind == Kind::Chess) {
            let [white, black] = record.players.each_ref().map(Player::title);
            let &Record { winner, reason, ref moves, .. } = record;
            let game = pgn::Record { names: [&white, &black], round: None, winner, reason, moves };
            file.append(&game).unwrap_or_else(|text| self.output.aside(text));
        }
    }
}
