//! The chess referee: chess over TCP, one item on each line.

mod client;
mod server;

use super::client::ClientRules;
use super::server_codec::{ServiceRules, Transport};
use crate::game::Kind;

pub static SERVICE: ServiceRules = ServiceRules {
    name: "chess",
    kind: Kind::Chess,
    transport: Transport::Tcp,
    bot_moves_first: false,
    trace_after_game: None,
    new_codec: |_| Box::<server::ChessServer>::default(),
};

pub static CLIENT: ClientRules = ClientRules {
    name: "chess",
    kind: Kind::Chess,
    default_port: None,
    specials: &[],
    passes_text_on: false,
    plays_series: false,
    new_codec: |name, client| Box::new(client::ChessClient::new(name, client)),
};
