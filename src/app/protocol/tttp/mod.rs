//! TTTP: tic-tac-toe over TCP, in the binary form of Java's data streams.

mod client;
mod server;
pub mod wire;

use super::client::ClientRules;
use super::server_codec::{ServiceRules, Transport};
use crate::app::session::Special;
use crate::game::Kind;

pub static SERVICE: ServiceRules = ServiceRules {
    name: "tttp",
    kind: Kind::TicTacToe,
    transport: Transport::Tcp,
    bot_moves_first: false,
    trace_after_game: None,
    new_codec: |setup| Box::new(server::TttpServer::new(setup.client.to_string())),
};

pub static CLIENT: ClientRules = ClientRules {
    name: "tttp",
    kind: Kind::TicTacToe,
    default_port: Some(wire::DEFAULT_PORT),
    specials: &[Special::Autoplay, Special::Restart, Special::Status],
    passes_text_on: false,
    plays_series: true,
    new_codec: |_, client| Box::new(client::TttpClient::new(client)),
};
