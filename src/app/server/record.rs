//! What is written down about a finished game.

use std::fmt;
use std::net::SocketAddr;

use super::Service;
use crate::app::session::GameResult;
use crate::game::{Kind, Side};

#[derive(Debug, Clone, Default)]
pub struct Participant {
    /// `None` is the server's bot.
    pub address: Option<SocketAddr>,
    /// Already escaped.
    pub name: Option<String>,
}

impl Participant {
    pub fn place(&self) -> String {
        self.address.map_or("bot".into(), |address| address.to_string())
    }

    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.place())
    }
}

#[derive(Debug, Clone)]
pub struct GameRecord {
    pub service: Service,
    pub kind: Kind,
    pub players: [Participant; 2],
    pub result: GameResult,
    pub reason: &'static str,
    pub detail: Option<String>,
    pub moves: Vec<String>,
}

impl fmt::Display for GameRecord {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [first, second] = Side::BOTH.map(|side| {
            let player = &self.players[side as usize];
            let name = player.name.as_ref().map_or(String::new(), |name| format!(" {name:?}"));
            format!("{} {}{name}", self.kind.mark(side), player.place())
        });
        let result = match self.result {
            GameResult::Won(side) => format!("{} wins", self.kind.mark(side)),
            GameResult::Draw => "draw".into(),
            GameResult::Unfinished => "abandoned".into(),
        };
        let (service, reason, moves) = (self.service.name(), self.reason, self.moves.join(" "));
        write!(formatter, "{service}: {first}, {second}: {result} ({reason}) [{moves}]")?;
        self.detail.iter().try_for_each(|detail| write!(formatter, ": {detail}"))
    }
}
