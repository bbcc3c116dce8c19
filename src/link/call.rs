//! A call: a sync-1 again and again, to each of the peer's addresses in turn.

use std::net::SocketAddr;

use super::Transmit;
use super::extensions::addresses::MAX_ADDRESSES;
use super::nonces::{Handshake, Offer};
use super::observe::Repeat;
use super::output::Output;
use super::recovery::{Policy, with_backoff};
use crate::Time;

/// When both sides call, this many of our next syncs are sync-2s, in case our reply was lost.
const SYNC_2_REPEATS: u8 = 5;
/// Even then every eighth is a sync-1, so that forged sync-1s cannot keep us from the real peer.
const ALWAYS_SYNC_1_EVERY: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The user named the peer, so nobody else's call is taken.
    NamedPeer,
    /// The addresses are only guesses, so anyone's call is taken.
    Anyone,
    /// The peer seems to have restarted, and to have forgotten the connection with this id.
    CallBack { replaces: u32, until: Time },
}

#[derive(Debug, Clone)]
pub(super) struct Call {
    pub offer: Offer,
    pub purpose: Purpose,
    policy: &'static dyn Policy,
    targets: Vec<SocketAddr>,
    /// Counts the sync-1s, to tell which target is next.
    next_target: usize,
    /// When the call began, or last heard something new. The policy slows down from then on.
    started_at: Time,
    last_sent_at: Time,
    due_at: Time,
    syncs_sent: usize,
    next_sync_number: u8,
    /// The handshake that we are answering, and how many more sync-2s it gets.
    answering: Option<(Handshake, u8)>,
}

impl Call {
    pub fn new(
        now: Time,
        offer: Offer,
        targets: Vec<SocketAddr>,
        purpose: Purpose,
        policy: &'static dyn Policy,
    ) -> Box<Self> {
        Box::new(Self {
            offer,
            purpose,
            policy,
            targets,
            next_target: 0,
            started_at: now,
            last_sent_at: now,
            due_at: now,
            syncs_sent: 0,
            next_sync_number: 0,
            answering: None,
        })
    }

    /// The call's next sync, if one is due.
    pub fn poll_transmit(&mut self, now: Time, output: &mut Output) -> Option<Transmit> {
        if self.next_send(now) > now {
            return None;
        }
        let repeat = Repeat::of_sync(self.due_at.saturating_sub(self.last_sent_at));
        output.count_repeat((self.syncs_sent > 0).then_some(repeat));
        self.syncs_sent += 1;
        self.last_sent_at = now;
        self.due_at = now + self.policy.sync_interval(now.saturating_sub(self.started_at));
        let number = self.take_sync_number();

        if let Some((handshake, repeats_left @ 1..)) = &mut self.answering
            && !self.syncs_sent.is_multiple_of(ALWAYS_SYNC_1_EVERY)
        {
            *repeats_left -= 1;
            handshake.next_sync_number = number;
            return Some(Transmit { to: handshake.address, bytes: handshake.sync_2() });
        }

        let to = self.targets[self.next_target.checked_rem(self.targets.len())?];
        self.next_target += 1;
        // An extension: a call to a restarted peer names the connection that it replaces.
        let replaces = match self.purpose {
            Purpose::CallBack { replaces, .. } => Some(replaces),
            Purpose::NamedPeer | Purpose::Anyone => None,
        };
        Some(Transmit { to, bytes: self.offer.sync_1(number, replaces) })
    }

    fn next_send(&self, now: Time) -> Time {
        with_backoff(self.due_at.max(now), self.started_at, self.last_sent_at)
    }

    pub fn poll_timeout(&self, now: Time) -> Time {
        match self.purpose {
            Purpose::CallBack { until, .. } => self.next_send(now).min(until),
            Purpose::NamedPeer | Purpose::Anyone => self.next_send(now),
        }
    }

    pub fn has_expired(&self, now: Time) -> bool {
        matches!(self.purpose, Purpose::CallBack { until, .. } if now >= until)
    }

    /// All syncs with one nonce share one count, whatever their type.
    pub fn take_sync_number(&mut self) -> u8 {
        let number = self.next_sync_number;
        self.next_sync_number = number.wrapping_add(1);
        number
    }

    pub fn keep_answering(&mut self, handshake: &Handshake) {
        self.answering = Some((handshake.clone(), SYNC_2_REPEATS));
    }

    /// Goes back to the pace of a new call. That is worth it when the peer has just started.
    pub fn restart_timer(&mut self, now: Time) {
        self.started_at = now;
        self.due_at = self.due_at.min(now + self.policy.sync_interval(Time::ZERO));
    }

    /// Is this one of the hosts that we call? NAT may change the port, so only the IP must match.
    pub fn is_to(&self, address: SocketAddr) -> bool {
        self.targets.iter().any(|target| target.ip() == address.ip())
    }

    /// Where to send packets, given a sync-2 from `source`. An address that we did not call has to
    /// be validated first, as when the peer roams.
    pub fn address_for(&self, source: SocketAddr) -> SocketAddr {
        match self.targets.first() {
            Some(&called) if !self.is_to(source) => called,
            _ => source,
        }
    }

    /// A new address is called next. A known one changes nothing.
    pub fn add_target(&mut self, now: Time, address: SocketAddr) {
        if self.targets.contains(&address) {
            return;
        }
        if self.targets.len() >= MAX_ADDRESSES {
            self.targets.remove(0);
        }
        self.next_target = self.targets.len();
        self.targets.push(address);
        self.started_at = now;
        self.due_at = now;
    }

    /// Goes on calling with another nonce, at `address` first.
    pub fn change_offer(&mut self, now: Time, offer: Offer, address: SocketAddr) {
        if let Some(position) = self.targets.iter().position(|&target| target == address) {
            self.next_target = position;
        }
        self.offer = offer;
        self.next_sync_number = 0;
        self.answering = None;
        self.restart_timer(now);
    }
}
