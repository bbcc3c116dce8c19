//! What the lobby knows about one client.

use std::net::SocketAddr;

use super::RoomId;
use super::pairing::Hold;
use crate::Time;
use crate::app::protocol::server_codec::{CodecSetup, ServerCodec, ServiceRules};
use crate::app::server::Participant;
use crate::game::Side;

pub(super) struct Client {
    pub codec: Box<dyn ServerCodec>,
    pub service: &'static ServiceRules,
    pub address: SocketAddr,
    /// Already escaped.
    pub name: Option<String>,
    pub hold: Option<Hold>,
    pub seat: Option<(RoomId, Side)>,
    /// It has made a move from its present seat.
    pub has_moved: bool,
    /// When it came, or last lost its seat.
    pub unseated_since: Time,
    /// It is told nothing more, and is removed as soon as its room is not in use.
    pub closing: bool,
}

impl Client {
    pub fn new(
        now: Time,
        service: &'static ServiceRules,
        address: SocketAddr,
        strict: bool,
    ) -> Self {
        Self {
            codec: (service.new_codec)(CodecSetup { client: address, strict }),
            service,
            address,
            name: None,
            hold: None,
            seat: None,
            has_moved: false,
            unseated_since: now,
            closing: false,
        }
    }

    pub fn participant(&self) -> Participant {
        Participant { address: Some(self.address), name: self.name.clone() }
    }

    /// A line for the log about this client.
    pub fn describe(&self, text: &str) -> String {
        format!("{}: {}: {text}", self.service.name, self.participant().title())
    }
}
