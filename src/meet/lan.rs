//! Multicast DNS (RFC 6762) on one interface: when to announce, to ask and to answer.
//!
//! Our names hold 64 random bits, so they are not probed for conflicts first.

use std::time::Duration;

use simple_dns::{Packet, PacketFlag};

use super::dns_sd::{LIFETIME_SECONDS, Listing};
use crate::util::limits::Bucket;
use crate::{Time, earliest};

/// RFC 6762 allows a record to be multicast once a second.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// The gap between queries doubles until it is over an hour (section 5.2).
const DOUBLINGS: u32 = 12;
/// So many of the first queries come with an announcement.
const ANNOUNCEMENTS: u32 = 4;
/// One-shot queries get this many answers at once. An answer is longer than its query, whose
/// source may be forged.
const ONE_SHOT_BURST: u32 = 8;

#[derive(Debug, Clone)]
pub struct LanSearch {
    listing: Listing,
    queries: u32,
    /// When the next query leaves. `None` while we are not looking, and only answer.
    query_at: Option<Time>,
    announce_at: Option<Time>,
    quiet_until: Time,
    one_shots: Bucket,
    /// Our own announcement has come back, so this machine lets multicast out and in.
    pub hears_itself: bool,
}

impl LanSearch {
    pub fn new(now: Time, listing: Listing) -> Self {
        Self {
            listing,
            queries: 0,
            query_at: Some(now),
            announce_at: Some(now),
            quiet_until: now,
            one_shots: Bucket::default(),
            hears_itself: false,
        }
    }

    pub fn set_looking(&mut self, now: Time, is_looking: bool) {
        if is_looking != self.query_at.is_some() {
            self.query_at = is_looking.then_some(now);
            self.queries = 0;
        }
    }

    /// Takes a packet from any port but the group's own. Such a response is ignored (section 6),
    /// and such a query gets the answer that is returned, at its source (section 6.7).
    pub fn handle_one_shot(&mut self, now: Time, bytes: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(bytes).ok().filter(|it| !it.has_flags(PacketFlag::RESPONSE))?;
        let answer = self.listing.answer_to(&query)?;
        self.one_shots.take(now, ONE_SHOT_BURST, SHORTEST_GAP).then_some(answer)
    }

    /// Takes a packet from the group's port. Returns the other players in our room that it lists.
    pub fn handle_packet(&mut self, now: Time, bytes: &[u8]) -> Vec<Listing> {
        let Ok(packet) = Packet::parse(bytes) else { return Vec::new() };
        if !packet.has_flags(PacketFlag::RESPONSE) {
            if self.listing.is_asked_for(&packet) {
                // The RFC spreads the answers to one query over 20 to 120 ms.
                self.announce(now + Duration::from_millis(20 + self.listing.id.0 % 100));
            }
            return Vec::new();
        }
        let mut found = Listing::read_all(&packet, self.listing.room);
        self.hears_itself |= found.iter().any(|player| player.id == self.listing.id);
        found.retain(|player| player.id != self.listing.id);
        found
    }

    fn announce(&mut self, wanted: Time) {
        self.announce_at = earliest([self.announce_at, Some(wanted.max(self.quiet_until))]);
    }

    /// The next packet to multicast now, if any.
    pub fn poll_transmit(&mut self, now: Time) -> Option<Vec<u8>> {
        if self.query_at.is_some_and(|at| now >= at) {
            if self.queries < ANNOUNCEMENTS {
                self.announce(now);
            }
            self.query_at = Some(now + SHORTEST_GAP * (1 << self.queries.min(DOUBLINGS)));
            self.queries = self.queries.saturating_add(1);
            return self.listing.query();
        }
        self.announce_at.take_if(|&mut at| now >= at)?;
        self.quiet_until = now + SHORTEST_GAP;
        self.listing.announcement(LIFETIME_SECONDS)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.query_at, self.announce_at])
    }

    pub fn goodbye(&self) -> Option<Vec<u8>> {
        self.listing.announcement(0)
    }
}
