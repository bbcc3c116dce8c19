//! The server of `t3 serve --meet`. It lists the players in a room, and relays between them.
//!
//! It holds only what the players keep refreshing, so a restart loses nothing that lasts.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::Duration;

use super::wire::{MAX_LISTED, MeetMessage, PlayerId, first_number, is_unicast, keyed_hash};
use crate::Time;
use crate::link::Transmit;
use crate::link::wire::write_address;
use crate::util::host::Host;
use crate::util::limits::Bucket;

/// A seat is lost after three missed refreshes.
const SEAT_LASTS: Duration = Duration::from_secs(35);
/// In a full room, a seat is given to a newcomer after one missed refresh.
const SEAT_IS_SAFE_FOR: Duration = Duration::from_secs(13);
const SWEEP_EVERY: Duration = Duration::from_secs(5);
/// A cookie is good in the period in which it was made, and in the next.
const COOKIE_PERIOD: Duration = Duration::from_secs(60);
/// So much of a rate can be saved up, and spent in one burst.
const BURST: Duration = Duration::from_secs(4);
/// The two ends of a relay that is over its rate are told so this often.
const LIMIT_NOTICE_GAP: Duration = Duration::from_secs(1);
/// A datagram's IP and UDP headers count too.
const HEADERS: usize = 48;

#[derive(Debug, Clone, Copy)]
pub struct MeetLimits {
    pub seats: usize,
    /// Once half of the seats are taken, an address with this many gets no more. Until then it
    /// may have any number, as a whole class may sit behind one address.
    pub seats_for_an_address: usize,
    /// The bytes a second that are relayed for each seat, so that none can starve the others.
    pub seat_rate: u32,
    /// The bytes a second that are sent for all the seats of one address.
    pub address_rate: u32,
}

impl Default for MeetLimits {
    fn default() -> Self {
        Self { seats: 50_000, seats_for_an_address: 64, seat_rate: 32_000, address_rate: 1_000_000 }
    }
}

#[derive(Debug, Clone, Copy)]
struct Occupant {
    token: u64,
    id: PlayerId,
    address: SocketAddr,
    refreshed_at: Time,
    budget: Bucket,
    limit_notices: Bucket,
}

/// What one IPv4 address, or one IPv6 network, is using.
#[derive(Debug, Default)]
struct AddressUse {
    seats: usize,
    budget: Bucket,
}

pub struct MeetServer {
    limits: MeetLimits,
    cookie_key: [u8; 32],
    rooms: HashMap<u32, Vec<Occupant>>,
    addresses: HashMap<Host, AddressUse>,
    seats: usize,
    sweep_at: Option<Time>,
    /// How many joins have found no seat. The event loop reports them.
    pub refused: u64,
}

impl MeetServer {
    /// Outside tests, `cookie_key` must be fresh, secret randomness.
    pub fn new(limits: MeetLimits, cookie_key: [u8; 32]) -> Self {
        Self {
            limits,
            cookie_key,
            rooms: HashMap::new(),
            addresses: HashMap::new(),
            seats: 0,
            sweep_at: None,
            refused: 0,
        }
    }

    pub fn seats_taken(&self) -> usize {
        self.seats
    }

    /// Returns what to send. An unproven address gets one datagram at most, and a shorter one.
    pub fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) -> Vec<Transmit> {
        if !is_unicast(from) {
            return Vec::new();
        }
        match MeetMessage::decode(bytes) {
            Ok(MeetMessage::Join { room, token, cookie }) if self.proves(now, from, cookie) => {
                self.join(now, from, room, token)
            }
            Ok(MeetMessage::Join { token, .. }) => {
                vec![addressed(
                    from,
                    &MeetMessage::Cookie { token, cookie: self.cookie(now, from) },
                )]
            }
            Ok(MeetMessage::Relay { room, cookie, to, payload }) => {
                self.relay(now, from, room, cookie, to, payload)
            }
            Ok(MeetMessage::Leave { room, token }) => {
                self.unseat(room, |occupant| occupant.token == token);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.sweep_at
    }

    pub fn handle_timeout(&mut self, now: Time) {
        if self.sweep_at.take_if(|&mut at| now >= at).is_none() {
            return;
        }
        for room in Vec::from_iter(self.rooms.keys().copied()) {
            self.unseat(room, |occupant| now >= occupant.refreshed_at + SEAT_LASTS);
        }
        // An address is remembered until it has paid, or leaving would renew its budget.
        self.addresses.retain(|_, used| used.seats > 0 || !used.budget.owed(now).is_zero());
        self.sweep_at = (!self.addresses.is_empty()).then_some(now + SWEEP_EVERY);
    }

    fn cookie(&self, now: Time, address: SocketAddr) -> u64 {
        let mut input = (now.as_secs() / COOKIE_PERIOD.as_secs()).to_be_bytes().to_vec();
        write_address(&mut input, address);
        first_number(&keyed_hash(&self.cookie_key, &input))
    }

    fn proves(&self, now: Time, address: SocketAddr, cookie: u64) -> bool {
        let times = [now, now.saturating_sub(COOKIE_PERIOD)];
        cookie != 0 && times.into_iter().any(|time| self.cookie(time, address) == cookie)
    }

    fn join(&mut self, now: Time, from: SocketAddr, room: u32, token: u64) -> Vec<Transmit> {
        let is_ours = |occupant: &Occupant| (occupant.token, occupant.address) == (token, from);
        let seat = self.rooms.get_mut(&room).and_then(|all| all.iter_mut().find(|o| is_ours(o)));
        let is_new = seat.is_none();
        if let Some(occupant) = seat {
            occupant.refreshed_at = now;
        }
        if self.addresses.get(&Host::from(from)).is_some_and(|used| used.budget.owed(now) > BURST) {
            return Vec::new();
        }
        if is_new && !self.seat(now, from, room, token) {
            self.refused += 1;
            return vec![addressed(from, &MeetMessage::Full { token })];
        }
        let occupants = self.rooms.get(&room).map_or(&[][..], Vec::as_slice);
        let told = occupants.iter().filter(|occupant| is_new || is_ours(occupant));
        let rosters = Vec::from_iter(told.map(|reader| self.roster(now, occupants, reader)));
        let budget = &mut self.addresses.entry(Host::from(from)).or_default().budget;
        for sent in &rosters {
            budget.spend(now, cost(&sent.bytes, self.limits.address_rate));
        }
        rosters
    }

    /// Gives the player a seat. Returns false if there is none.
    fn seat(&mut self, now: Time, address: SocketAddr, room: u32, token: u64) -> bool {
        // The same player at a new address, or a new run at the same address, takes the old seat.
        self.unseat(room, |occupant| occupant.token == token || occupant.address == address);
        let is_full =
            |this: &Self| this.rooms.get(&room).is_some_and(|all| all.len() >= MAX_LISTED);
        if is_full(self) {
            self.unseat(room, |occupant| now >= occupant.refreshed_at + SEAT_IS_SAFE_FOR);
        }
        let is_over_share = match self.addresses.get(&Host::from(address)) {
            Some(used) => {
                used.seats >= self.limits.seats_for_an_address
                    && self.seats >= self.limits.seats / 2
            }
            None => self.addresses.len() >= self.limits.seats,
        };
        if is_full(self) || is_over_share || self.seats >= self.limits.seats {
            return false;
        }
        let id = PlayerId::of(token);
        let occupants = self.rooms.entry(room).or_insert_with(|| Vec::with_capacity(2));
        occupants.push(Occupant {
            token,
            id,
            address,
            refreshed_at: now,
            budget: Bucket::default(),
            limit_notices: Bucket::default(),
        });
        self.addresses.entry(Host::from(address)).or_default().seats += 1;
        self.seats += 1;
        self.sweep_at.get_or_insert(now + SWEEP_EVERY);
        true
    }

    fn unseat(&mut self, room: u32, leaves: impl Fn(&Occupant) -> bool) {
        let Some(occupants) = self.rooms.get_mut(&room) else { return };
        for gone in occupants.extract_if(.., |occupant| leaves(occupant)) {
            self.seats -= 1;
            self.addresses.entry(Host::from(gone.address)).and_modify(|used| used.seats -= 1);
        }
        if occupants.is_empty() {
            self.rooms.remove(&room);
        }
    }

    fn roster(&self, now: Time, occupants: &[Occupant], reader: &Occupant) -> Transmit {
        let others = occupants.iter().filter(|other| other.token != reader.token);
        let players = others.map(|other| (other.id, other.address)).collect();
        let cookie = self.cookie(now, reader.address);
        addressed(reader.address, &MeetMessage::Roster { token: reader.token, cookie, players })
    }

    fn relay(
        &mut self,
        now: Time,
        from: SocketAddr,
        room: u32,
        cookie: u64,
        to: PlayerId,
        payload: &[u8],
    ) -> Vec<Transmit> {
        let is_proven = self.proves(now, from, cookie);
        let occupants = self.rooms.get_mut(&room).map_or(&mut [][..], Vec::as_mut_slice);
        let receiver = occupants.iter().find(|other| other.id == to).copied();
        let Some(sender) = occupants.iter_mut().find(|o| is_proven && o.address == from) else {
            return vec![addressed(from, &MeetMessage::NoSeat { cookie })];
        };
        let (Some(receiver), Some(shared)) = (receiver, self.addresses.get_mut(&Host::from(from)))
        else {
            return Vec::new();
        };
        let MeetLimits { seat_rate, address_rate, .. } = self.limits;
        let is_seat_over = sender.budget.owed(now) > BURST;
        if is_seat_over || shared.budget.owed(now) > BURST {
            if !sender.limit_notices.take_one(now, LIMIT_NOTICE_GAP) {
                return Vec::new();
            }
            // The seats of one address share its rate.
            let share = address_rate / shared.seats.max(1) as u32;
            let rate = if is_seat_over { seat_rate } else { share.min(seat_rate) };
            let notice = |end: Occupant| {
                addressed(
                    end.address,
                    &MeetMessage::Limited { token: end.token, sender: sender.id, rate },
                )
            };
            return vec![notice(*sender), notice(receiver)];
        }
        let relayed =
            addressed(receiver.address, &MeetMessage::Relayed { from: sender.id, payload });
        sender.budget.spend(now, cost(&relayed.bytes, seat_rate));
        shared.budget.spend(now, cost(&relayed.bytes, address_rate));
        vec![relayed]
    }
}

fn cost(datagram: &[u8], bytes_a_second: u32) -> Duration {
    Duration::from_secs((datagram.len() + HEADERS) as u64) / bytes_a_second.max(1)
}

fn addressed(to: SocketAddr, message: &MeetMessage) -> Transmit {
    Transmit { to, bytes: message.encode() }
}
