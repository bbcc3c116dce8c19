//! The bounded list of the other players in our room, and which of them the link has met.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use super::config::{MeetConfig, Origin};
use super::partner::Partner;
use super::route::Via;
use super::wire::{MeetMessage, PlayerId, RouteProbe};
use crate::Time;
use crate::link::Link;

const KEY_LABEL: &[u8] = b"t3 meet probe";
const MAX_PARTNERS: usize = 16;
/// Longer than the gap between two rosters, or between two probes of a player who is waiting.
const FORGET_AFTER: Duration = Duration::from_secs(30);
/// A player whose probe is the first news of it had heard of us a little before.
const HEAD_START_OF_A_PROBE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy)]
pub(super) struct Connection {
    pub player: PlayerId,
    /// The link's peer, and its id for the connection.
    pub address: SocketAddr,
    pub id: u32,
    pub key: Option<[u8; 32]>,
    since: Time,
    /// The link has had an answer, so the other side has this connection too.
    is_mutual: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Partners {
    /// When we began to wait. `None` on the side that made the code, which counts as first.
    started: Option<Time>,
    room: u32,
    our_id: PlayerId,
    list: Vec<Partner>,
    /// Who sent the datagram that the link was given last, and by which route.
    pub last_sender: Option<(PlayerId, Via)>,
    pub connection: Option<Connection>,
    /// The connections with players whose place another has taken, oldest first.
    replaced: VecDeque<Connection>,
}

impl Partners {
    pub fn new(now: Time, config: &MeetConfig, our_id: PlayerId) -> Self {
        Self {
            started: (config.origin != Origin::Made).then_some(now),
            room: config.room,
            our_id,
            list: Vec::new(),
            last_sender: None,
            connection: None,
            replaced: VecDeque::new(),
        }
    }

    pub fn all(&self) -> &[Partner] {
        &self.list
    }

    pub fn all_mut(&mut self) -> &mut [Partner] {
        &mut self.list
    }

    pub fn get(&self, id: PlayerId) -> Option<&Partner> {
        self.list.iter().find(|partner| partner.id == id)
    }

    pub fn get_mut(&mut self, id: PlayerId) -> Option<&mut Partner> {
        self.list.iter_mut().find(|partner| partner.id == id)
    }

    pub fn connected(&self) -> Option<&Partner> {
        self.get(self.connection?.player)
    }

    pub fn connected_mut(&mut self) -> Option<&mut Partner> {
        self.get_mut(self.connection?.player)
    }

    /// Whose datagram of the link this is. A program that is restarted on the same port has a new
    /// id, so several players may have one address. `packet_id` is `None` for a handshake.
    pub fn sender_at(&self, address: SocketAddr, packet_id: Option<u32>) -> Option<PlayerId> {
        let owner = self.connection.filter(|it| Some(it.id) == packet_id).map(|it| it.player);
        let claim = |partner: &Partner| {
            let heard_at = partner.route(Via::Direct(address))?.heard_at;
            Some((Some(partner.id) == owner, partner.found_at().is_some(), heard_at, partner.id))
        };
        self.list.iter().filter_map(claim).max().map(|(.., id)| id)
    }

    /// The players to whom a datagram goes that the link has addressed to `to`.
    pub fn receivers(&self, now: Time, to: SocketAddr, is_packet: bool) -> Vec<&Partner> {
        let all = self.list.iter();
        match self.connected().filter(|peer| is_packet && peer.link_address == Some(to)) {
            // A stranger may have passed the handshake on, and then stopped. The packets are
            // sealed, so only the true peer takes them, and the link then moves to its address.
            Some(peer) if !peer.has_shown_the_key && !peer.has_any_sound_route(now) => {
                all.filter(|partner| partner.found_at().is_some()).collect()
            }
            Some(peer) => vec![peer],
            None => all.filter(|partner| partner.link_address == Some(to)).collect(),
        }
    }

    /// Finds or adds a player. Returns `None` for our own id.
    pub fn mention(&mut self, now: Time, id: PlayerId) -> Option<&mut Partner> {
        if id != self.our_id && self.get(id).is_none() {
            if self.list.len() == MAX_PARTNERS {
                let peer = self.connected().map(|peer| peer.id);
                let worth =
                    |p: &&Partner| (Some(p.id) == peer, p.found_at().is_some(), p.mentioned_at);
                let least = self.list.iter().min_by_key(worth).map(|partner| partner.id);
                self.list.retain(|partner| Some(partner.id) != least);
            }
            self.list.push(Partner::new(now, self.first_probe(now, id)));
        }
        let partner = self.get_mut(id)?;
        partner.mentioned_at = now;
        Some(partner)
    }

    pub fn mention_by_probe(&mut self, now: Time, id: PlayerId) -> Option<&mut Partner> {
        self.mention(now.saturating_sub(HEAD_START_OF_A_PROBE), id)
    }

    fn first_probe(&self, now: Time, to: PlayerId) -> RouteProbe {
        let waited = self.started.map_or(Duration::MAX, |started| now.saturating_sub(started));
        RouteProbe {
            room: self.room,
            from: self.our_id,
            to,
            waited_ms: waited.as_millis().try_into().unwrap_or(u32::MAX),
            challenge: 0,
            echo: 0,
            addresses: Vec::new(),
            tag: None,
        }
    }

    pub fn seen_by_server(&mut self, now: Time, id: PlayerId, address: SocketAddr) {
        if let Some(partner) = self.mention(now, id) {
            partner.public_address = Some(address);
            partner.link_address.get_or_insert(address);
            partner.add_route(now, Via::Server);
        }
    }

    /// Follows the link's connection, and returns true if it has changed.
    pub fn follow(&mut self, now: Time, link: &Link) -> bool {
        let latest = link.peer().zip(link.connection_id());
        if self.connection.map(|it| (it.address, it.id)) == latest {
            if let Some(connection) = &mut self.connection {
                connection.is_mutual |= link.last_answer() > Some(connection.since);
            }
            return false;
        }
        if let Some(peer) = self.connected_mut() {
            peer.disconnect();
        }
        let earlier = self.connection.take();
        // Only a datagram changes the link's peer, so the peer is whoever sent the last one.
        let Some(((address, id), (player, via))) = latest.zip(self.last_sender) else {
            return true;
        };
        let key = link.shared_key(KEY_LABEL);
        self.connection =
            Some(Connection { player, address, id, key, since: now, is_mutual: false });
        self.list.retain(|other| other.id == player || other.link_address != Some(address));
        if let Some(peer) = self.get_mut(player) {
            // The link may have kept the address that it called.
            peer.link_address = Some(address);
            peer.connect(now, key, via);
        }
        self.replaced.extend(earlier.filter(|it| it.player != player && it.id != id));
        if self.replaced.len() > MAX_PARTNERS {
            self.replaced.pop_front();
        }
        true
    }

    /// The answer to a probe from a player who has lost its place, and does not know.
    pub fn notice_for(&self, probe: &RouteProbe) -> Option<MeetMessage<'static>> {
        self.connection.filter(|it| it.is_mutual && it.player != probe.from)?;
        let mut keys =
            self.replaced.iter().filter(|it| it.player == probe.from).flat_map(|it| it.key);
        let key = keys.find(|key| probe.tag == Some(probe.tag_with(key)))?;
        Some(MeetMessage::replaced(&key, probe.from))
    }

    pub fn forget_stale(&mut self, now: Time) {
        let peer = self.connected().map(|peer| peer.id);
        self.list.retain(|p| Some(p.id) == peer || now < p.mentioned_at + FORGET_AFTER);
    }
}
