//! What the server writes down: its console, its JSON events and its PGN file.

use std::io;
use std::net::SocketAddr;

use crate::app::failure::Failure;
use crate::app::os::Reactor;
use crate::app::os::pgn_file::PgnFile;
use crate::app::os::record_log::RecordLog;
use crate::app::server::{GameRecord, Participant, Service};
use crate::app::ui::{json, pgn};
use crate::game::Kind;

pub struct ServerLog {
    pub(super) output: RecordLog,
    as_json: bool,
    pgn: Option<PgnFile>,
    unsaved_games: u64,
}

impl ServerLog {
    pub fn start(reactor: &Reactor, as_json: bool, pgn: Option<PgnFile>) -> io::Result<Self> {
        Ok(Self { output: RecordLog::start(reactor)?, as_json, pgn, unsaved_games: 0 })
    }

    pub(super) fn trace(&mut self, line: impl std::fmt::Display) {
        if !self.as_json {
            self.output.trace(line);
        }
    }

    pub(super) fn listening(&mut self, protocol: &str, address: SocketAddr) {
        self.trace(format!("Listening on {address} ({protocol})"));
        if self.as_json {
            self.output.print(json::line(&json::server::listening(protocol, address)));
        }
    }

    pub(super) fn finished(&mut self, record: &GameRecord) {
        if let Service::Refereed(rules) = record.service
            && let Some(line) = rules.trace_after_game
        {
            self.trace(line);
        }
        if self.as_json {
            self.output.record(json::line(&json::server::end(record)))
        } else {
            self.output.record(record.to_string())
        }
        if let Some(file) = self.pgn.as_mut().filter(|_| record.kind == Kind::Chess) {
            let [white, black] = record.players.each_ref().map(Participant::title);
            let &GameRecord { result, reason, ref moves, .. } = record;
            let game = pgn::PgnGame { names: [&white, &black], round: None, result, reason, moves };
            if let Err(text) = file.append(&game) {
                self.unsaved_games += 1;
                self.output.report(text);
            }
        }
    }

    /// Fails if any result is missing from where it belongs.
    pub(super) fn finish(self, reactor: &mut Reactor) -> Result<(), Failure> {
        self.output.finish(reactor)?;
        match self.unsaved_games {
            0 => Ok(()),
            count => {
                Err(Failure::local(format!("the PGN file is incomplete; games on stderr: {count}")))
            }
        }
    }
}
