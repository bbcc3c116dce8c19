//! What is written down about a finished game.

use std::fmt;
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::Service;
use crate::game::{Kind, Side};
use crate::play::Verdict;

#[derive(Debug, Clone, Default)]
pub struct Player {
    /// `None` is the server's bot.
    pub address: Option<SocketAddr>,
    /// Already escaped.
    pub name: Option<String>,
}

impl Player {
    fn place(&self) -> String {
        self.address.map_or("bot".into(), |address| address.to_string())
    }

    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.place())
    }
}

#[derive(Debug, Clone)]
pub struct Record {
    pub service: Service,
    pub kind: Kind,
    pub players: [Player; 2],
    /// `None` if abandoned, and `Some(None)` for a draw.
    pub winner: Option<Option<Side>>,
    pub reason: &'static str,
    pub detail: Option<String>,
    pub moves: Vec<String>,
}

impl Record {
    pub fn json(&self) -> Value {
        let result =
            self.winner.map_or(Verdict::Abandoned, |winner| Verdict::of(Side::First, winner));
        json!({
            "event": "end",
            "result": result.word(),
            "reason": self.reason,
            "moves": self.moves,
            "detail": self.detail,
            "winner": self.winner.flatten().map(|side| self.kind.mark(side)),
            "protocol": self.service.name(),
            "game": self.kind.name(),
            "addresses": self.players.each_ref().map(Player::place),
            "names": self.players.each_ref().map(|player| &player.name),
        })
    }
}

impl fmt::Display for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [first, second] = Side::BOTH.map(|side| {
            let player = &self.players[side as usize];
            let name = player.name.as_ref().map_or(String::new(), |name| format!(" {name:?}"));
            format!("{} {}{name}", self.kind.mark(side), player.place())
        });
        let result = match self.winner {
            Some(Some(side)) => format!("{} wins", self.kind.mark(side)),
            Some(None) => "draw".into(),
            None => "abandoned".into(),
        };
        let (service, reason, moves) = (self.service.name(), self.reason, self.moves.join(" "));
        write!(formatter, "{service}: {first}, {second}: {result} ({reason}) [{moves}]")?;
        self.detail.iter().try_for_each(|detail| write!(formatter, ": {detail}"))
    }
}
