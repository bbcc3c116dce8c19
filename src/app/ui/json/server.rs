//! The events of `t3 serve`.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::app::server::{GameRecord, Participant};
use crate::game::Side;

pub fn listening(protocol: &str, address: SocketAddr) -> Value {
    let mut event = super::listening(address);
    event["protocol"] = protocol.into();
    event
}

pub fn end(record: &GameRecord) -> Value {
    json!({
        "event": "end",
        "result": record.result.verdict_for(Side::First).word(),
        "reason": record.reason,
        "moves": record.moves,
        "detail": record.detail,
        "winner": record.result.winner().map(|side| record.kind.mark(side)),
        "protocol": record.service.name(),
        "game": record.kind.name(),
        "addresses": record.players.each_ref().map(Participant::place),
        "names": record.players.each_ref().map(|player| &player.name),
    })
}
