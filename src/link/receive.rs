//! The receive checks, in order: what a link does with each kind of datagram in each state.

use std::net::SocketAddr;
use std::time::Duration;

use super::delivery::Connection;
use super::endpoint::Link;
use super::handshake::Proven;
use super::handshake::takeover::{Takeover, Takeovers};
use super::wire::{Answer, Datagram, Packet, Reason, Refusal, Sync};
use super::{Dropped, Ending, Event};
use crate::Time;

/// A refused side stays this long, so that the other side's call is refused in its turn.
const REFUSED_LINGER: Duration = Duration::from_millis(500);
/// "Unknown connection" is not authenticated, so it is believed only of a stalled connection.
const STALLED_AFTER: Duration = Duration::from_millis(300);
/// A call to a restarted peer lasts this long after it last disowned the connection.
const CALL_BACK_FOR: Duration = Duration::from_secs(3);

impl Link {
    pub(super) fn receive(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &[u8],
    ) -> Result<(), Dropped> {
        match Datagram::decode(bytes)? {
            Datagram::Packet(packet) => self.on_packet(now, from, &packet),
            Datagram::Refusal(refusal) => self.on_refusal(now, from, &refusal),
            Datagram::OtherVersion { nonce, .. } => {
                self.check_named(from)?;
                self.turn_away(now, from, nonce, Reason::Version)
            }
            Datagram::Sync(sync) => match &sync.answer {
                None => self.on_sync_1(now, from, &sync),
                Some(answer) => self.on_sync_2(now, from, &sync, answer),
            },
        }
    }

    /// A side that named its peer takes its first call from nobody else.
    fn is_welcome(&self, from: SocketAddr) -> bool {
        let call = self.handshakes.call.as_ref();
        !self.named_peer || self.connection.is_some() || call.is_none_or(|call| call.names(from))
    }

    fn check_named(&mut self, from: SocketAddr) -> Result<(), Dropped> {
        if !self.is_welcome(from) {
            self.output.event(Event::Stranger(from));
            return Err(Dropped::Stranger);
        }
        Ok(())
    }

    fn on_sync_1(&mut self, now: Time, from: SocketAddr, sync: &Sync) -> Result<(), Dropped> {
        if self.handshakes.is_our_call(sync.nonce) {
            if self.connection.is_none() {
                self.end(Ending::CalledItself);
            }
            return Ok(());
        }
        if let Some(connection) = self.connection.as_mut().filter(|c| c.pairing.is_with(sync)) {
            // Our pings stand in for a sync-2, unless the peer has lost its note of our nonce.
            connection.pairing.tally.record(sync.number);
            if !connection.is_mutual() && connection.liveness.unanswered_for(now) > STALLED_AFTER {
                self.owes_sync_2 = true;
            }
            return Ok(());
        }
        if sync.replaces.is_some() && sync.replaces == self.connection_id() {
            // An old refusal has misled the peer. A new connection would lose what is in flight.
            return Err(Dropped::Stale);
        }
        self.check_named(from)?;
        if sync.pake.is_some() != self.handshakes.terms.secret.is_some() {
            return self.turn_away(now, from, sync.nonce, Reason::Secret);
        }
        self.check_takeover(now, from, sync.nonce)?;
        self.handshakes.answer_sync_1(now, from, sync, &mut self.rng, &mut self.output)
    }

    fn on_sync_2(
        &mut self,
        now: Time,
        from: SocketAddr,
        sync: &Sync,
        answer: &Answer,
    ) -> Result<(), Dropped> {
        let repeated =
            |c: &&mut Connection| c.pairing.is_with(sync) && c.pairing.ours == answer.echo;
        if let Some(connection) = self.connection.as_mut().filter(repeated) {
            connection.pairing.tally.record(sync.number);
            return Ok(());
        }
        match self.handshakes.check_sync_2(now, from, sync, answer, &mut self.rng) {
            Ok(proven) => self.connect(now, &proven),
            Err(Dropped::WrongSecret) => {
                self.on_refusal(now, from, &Refusal::new(answer.echo, Reason::Secret)).ok();
                self.turn_away(now, from, sync.nonce, Reason::Secret)
            }
            Err(other) => Err(other),
        }
    }

    fn on_packet(&mut self, now: Time, from: SocketAddr, packet: &Packet) -> Result<(), Dropped> {
        let id = packet.header.id;
        if self.connection_id() != Some(id) {
            let Some(proven) = self.handshakes.check_packet(from, packet) else {
                if self.peer().map_or_else(|| self.is_welcome(from), |peer| peer == from) {
                    self.output.refuse(from, id.into(), Reason::UnknownConnection);
                }
                return Err(Dropped::Stale);
            };
            self.connect(now, &proven)?;
        }
        let connection = self.connection.as_mut().ok_or(Dropped::Stale)?;
        connection.handle_packet(now, from, packet, &mut self.rng, &mut self.output)?;
        (self.has_met_peer, self.refused) = (true, None);
        if self.call_ends_at.take().is_some() {
            self.handshakes.end_call();
        }
        Ok(())
    }

    fn on_refusal(
        &mut self,
        now: Time,
        from: SocketAddr,
        refusal: &Refusal,
    ) -> Result<(), Dropped> {
        if refusal.reason == Reason::UnknownConnection {
            return self.call_back(now, refusal.echo);
        }
        if refusal.reason == Reason::Secret && self.handshakes.is_answered_call(refusal.echo) {
            // The caller sees a wrong secret first, and our user wants to know as well.
            self.report_turned_away(from, refusal.echo, Reason::Secret);
        }
        let is_ours = self.handshakes.is_our_call(refusal.echo)
            || self.connection.as_ref().is_some_and(|c| c.pairing.ours == refusal.echo);
        if !is_ours || self.has_met_peer || !self.named_peer {
            return Err(Dropped::Stale);
        }
        self.refused.get_or_insert((refusal.reason, now + REFUSED_LINGER));
        Ok(())
    }

    /// The peer was restarted and may not know whom to call, so we call it.
    fn call_back(&mut self, now: Time, id: u64) -> Result<(), Dropped> {
        let disowned = |c: &&Connection| {
            u64::from(c.pairing.outgoing_id()) == id
                && !c.is_closing()
                && c.liveness.unanswered_for(now) >= STALLED_AFTER
        };
        let connection = self.connection.as_ref().filter(disowned).ok_or(Dropped::Stale)?;
        if self.handshakes.call.is_none() {
            log::info!("the peer no longer knows this connection: calling it again");
            let call =
                self.handshakes.start_call(now, vec![connection.pairing.address], &mut self.rng);
            call.replaces = Some(connection.pairing.outgoing_id());
        }
        self.call_ends_at = Some(now + CALL_BACK_FOR);
        Ok(())
    }

    fn check_takeover(&mut self, now: Time, from: SocketAddr, nonce: u64) -> Result<(), Dropped> {
        let holder = self.connection.as_ref();
        match holder.map_or(Takeover::Free, |holder| self.takeovers.ask(holder, from, nonce)) {
            Takeover::Free => Ok(()),
            Takeover::Undecided => Err(Dropped::TakeoverUndecided),
            Takeover::Taken => self.turn_away(now, from, nonce, Reason::Busy),
        }
    }

    fn turn_away(
        &mut self,
        now: Time,
        from: SocketAddr,
        nonce: u64,
        reason: Reason,
    ) -> Result<(), Dropped> {
        self.output.refuse(from, nonce, reason);
        if self.report_turned_away(from, nonce, reason) {
            // Only a refusal of our own nonce is believed, so ask for one before the caller leaves.
            if let Some(call) = self.handshakes.call.as_mut().filter(|call| call.names(from)) {
                call.quicken(now);
            }
        }
        Err(Dropped::TurnedAway(reason))
    }

    /// Tells whether this is news, and not a repeat of the last call.
    fn report_turned_away(&mut self, caller: SocketAddr, nonce: u64, reason: Reason) -> bool {
        let is_news = self.last_turned_away.replace(nonce) != Some(nonce);
        if is_news {
            self.output.event(Event::TurnedAway { caller, reason });
        }
        is_news
    }

    fn connect(&mut self, now: Time, proven: &Proven) -> Result<(), Dropped> {
        if self.output.is_full() {
            return Err(Dropped::TakeoverUndecided);
        }
        if !proven.answers_our_call {
            self.check_takeover(now, proven.address, proven.their_nonce)?;
        }
        let (peer, first) = (proven.address, proven.first);
        log::info!("connected to {peer}; this side is {}", if first { "first" } else { "second" });
        let pairing = self.handshakes.complete(proven);
        self.connection = Some(Connection::new(now, pairing, first, self.timeout));
        self.owes_sync_2 = proven.answers_our_call && !proven.was_answered;
        (self.takeovers, self.refused, self.call_ends_at) = (Takeovers::default(), None, None);
        self.output.event(Event::Connected { peer, first });
        Ok(())
    }
}
