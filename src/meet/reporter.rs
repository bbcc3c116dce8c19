//! Tells the user of each change in a meeting, once.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use super::advice;
use super::membership::Membership;
use super::partner::Partner;
use super::route::Via;
use super::{MeetConfig, MeetEvent, PathKind};
use crate::Time;
use crate::util::limits::Bucket;

const SERVER_SILENT_AFTER: Duration = Duration::from_secs(3);
/// Strangers can cause notes. This many may come at once, and then one for each gap.
const NOTE_BURST: u32 = 6;
const NOTE_GAP: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum ServerState {
    #[default]
    Answering,
    Silent,
    Full,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Reporter {
    /// Emptied by the event loop after every input.
    pub events: VecDeque<MeetEvent>,
    /// The last path that was reported for the present connection.
    pub path: Option<(PathKind, SocketAddr)>,
    server: ServerState,
    has_told_of_rate_limit: bool,
    notes: Bucket,
}

impl Reporter {
    pub fn note(&mut self, text: String) {
        self.events.push_back(MeetEvent::Note(text));
    }

    pub fn note_about_stranger(&mut self, now: Time, text: String) {
        if self.notes.owed(now) < NOTE_GAP * NOTE_BURST {
            self.notes.spend(now, NOTE_GAP);
            self.note(text);
        }
    }

    /// Reports a change of path. While no route works it says nothing, as the link reports that.
    pub fn watch_path(&mut self, now: Time, peer: &Partner) {
        let relay = peer.route(Via::Server);
        let is_relayed = relay.is_some_and(|route| self.path.is_none() || route.is_alive(now));
        let (kind, address) = match (peer.direct_address(now), peer.public_address) {
            (Some(address), _) => (PathKind::Direct, address),
            (None, Some(address)) if is_relayed => (PathKind::Relayed, address),
            _ => return,
        };
        if self.path != Some((kind, address)) {
            self.path = Some((kind, address));
            self.events.push_back(MeetEvent::Path { kind, peer: address });
            self.note(advice::path(kind, address));
        }
    }

    /// The server has dropped a datagram of our link, as it was over `rate` bytes a second.
    pub fn on_rate_limit(&mut self, config: &MeetConfig, rate: u32) {
        if !self.has_told_of_rate_limit && matches!(self.path, Some((PathKind::Relayed, _))) {
            self.has_told_of_rate_limit = true;
            self.note(advice::rate_limited(config, rate));
        }
    }

    pub fn watch_server(&mut self, now: Time, seat: &Membership) {
        let state = match seat.unanswered_since {
            Some(since) if now >= since + SERVER_SILENT_AFTER => ServerState::Silent,
            _ if seat.is_full => ServerState::Full,
            _ => ServerState::Answering,
        };
        if self.server != state {
            self.server = state;
            self.note(match state {
                ServerState::Answering => advice::SERVER_BACK.into(),
                ServerState::Silent => advice::server_silent(seat),
                ServerState::Full => advice::server_full(seat),
            });
        }
    }

    pub fn is_server_silent(&self) -> bool {
        self.server == ServerState::Silent
    }
}
