//! "Refusals" in PROTOCOL.md: whom a link turns away, and which refusals it believes.

use std::net::SocketAddr;
use std::time::Duration;

use crate::Time;
use crate::link::call::{Call, Purpose};
use crate::link::link::State;
use crate::link::wire::{Answer, Packet, Reason, Refusal, Sync};
use crate::link::{Dropped, Ending, Event, Link, Receipt};

/// A refused side stays this long, so that the other side's call is refused in its turn.
const REFUSED_LINGER: Duration = Duration::from_millis(500);
/// A connection that has had no answer for this long may be unknown to the peer.
const STALLED_AFTER: Duration = Duration::from_millis(300);
/// A call to a restarted peer lasts this long after its last "unknown connection".
const CALL_BACK_FOR: Duration = Duration::from_secs(3);

/// Turning others away.
impl Link {
    /// Lets a sync-1 through to the handshake, unless its sender may not connect.
    pub(in crate::link) fn screen_caller(
        &mut self,
        now: Time,
        from: SocketAddr,
        sync: &Sync,
    ) -> Result<(), Dropped> {
        if sync.replaces.is_some() && sync.replaces == self.connection_id() {
            // An old refusal has misled the peer. A new connection would lose messages.
            return Err(Dropped::Stale);
        }
        self.check_named(from)?;
        if sync.pake.is_some() != self.handshaker.secret.is_some() {
            return Err(self.turn_away(now, from, sync.nonce, Reason::Secret));
        }
        self.check_takeover(now, from, sync.nonce)
    }

    pub(in crate::link) fn refuse_other_version(
        &mut self,
        now: Time,
        from: SocketAddr,
        nonce: u64,
    ) -> Dropped {
        match self.check_named(from) {
            Ok(()) => self.turn_away(now, from, nonce, Reason::Version),
            Err(why) => why,
        }
    }

    /// Tells the sender of a packet that we do not know its connection, if it may be our peer.
    pub(in crate::link) fn refuse_packet(&mut self, from: SocketAddr, packet: &Packet) -> Dropped {
        let id = packet.header.id;
        let may_be_peer = match self.state.connection() {
            Some(connection) if connection.handshake.outgoing_id() == id => return Dropped::Echo,
            Some(connection) => connection.handshake.address == from,
            None => self.is_welcome(from),
        };
        if may_be_peer {
            self.output.refuse(from, id.into(), Reason::UnknownConnection);
        }
        Dropped::Stale
    }

    /// A sync-2 that was made with another secret refuses us, and is refused in its turn.
    pub(in crate::link) fn on_wrong_proof(
        &mut self,
        now: Time,
        from: SocketAddr,
        sync: &Sync,
        answer: &Answer,
    ) -> Result<Receipt, Dropped> {
        let receipt = self.on_refusal(now, from, &Refusal::new(answer.echo, Reason::Secret));
        self.turn_away(now, from, sync.nonce, Reason::Secret);
        receipt
    }

    pub(super) fn turn_away(
        &mut self,
        now: Time,
        from: SocketAddr,
        nonce: u64,
        reason: Reason,
    ) -> Dropped {
        self.output.refuse(from, nonce, reason);
        if self.output.report_once(nonce, Event::TurnedAway { caller: from, reason })
            && let Some(call) = &mut self.handshaker.call
            && call.is_to(from)
        {
            // We believe only a refusal of our own nonce, so we draw one before the caller leaves.
            call.restart_timer(now);
        }
        Dropped::TurnedAway(reason)
    }

    /// A side that named its peer takes its first call from nobody else.
    fn is_welcome(&self, from: SocketAddr) -> bool {
        let call = self.handshaker.call.as_ref();
        call.is_none_or(|call| call.purpose != Purpose::NamedPeer || call.is_to(from))
    }

    fn check_named(&mut self, from: SocketAddr) -> Result<(), Dropped> {
        if !self.is_welcome(from) {
            self.output.event(Event::Stranger(from));
            return Err(Dropped::Stranger);
        }
        Ok(())
    }
}

/// Being turned away.
impl Link {
    /// A refusal must echo a nonce of ours, and come from an IP to which we sent that nonce.
    pub(in crate::link) fn on_refusal(
        &mut self,
        now: Time,
        from: SocketAddr,
        &Refusal { echo, reason, .. }: &Refusal,
    ) -> Result<Receipt, Dropped> {
        if reason == Reason::UnknownConnection {
            return self.call_back(now, from, echo).map(|()| Receipt::Handshake);
        }
        let call = self.handshaker.call.as_ref();
        let refuses_call = call.is_some_and(|call| call.offer.nonce == echo && call.is_to(from));
        // A completed handshake has shown that the versions and the secrets agree.
        let refuses_connection = self.state.connection().is_some_and(|connection| {
            reason == Reason::Busy
                && !connection.has_received()
                && connection.handshake.our_nonce() == echo
                && connection.handshake.address.ip() == from.ip()
        });
        let mut half_open = self.handshaker.half_open.iter();
        let refuses_answer =
            half_open.any(|it| it.our_nonce() == echo && it.address.ip() == from.ip());

        if refuses_call || refuses_connection {
            let is_refused_already = matches!(self.give_up, Some((_, Ending::Refused(_))));
            if self.heeds_refusals && !is_refused_already {
                log::trace!("refused by {from}: {reason:?}");
                self.give_up = Some((now + REFUSED_LINGER, Ending::Refused(reason)));
            }
        } else if !refuses_answer {
            return Err(Dropped::Stale);
        } else if reason == Reason::Secret {
            // The caller sees a wrong secret first, and our user wants to know as well.
            self.output.report_once(echo, Event::TurnedAway { caller: from, reason });
        }
        Ok(Receipt::Refused(reason))
    }

    /// The peer says that it does not know the connection `id`. So it was restarted, and may not
    /// know whom to call. That is not authenticated, so only a stalled connection believes it.
    fn call_back(&mut self, now: Time, from: SocketAddr, id: u64) -> Result<(), Dropped> {
        let State::Connected(connection) = &self.state else { return Err(Dropped::Stale) };
        let replaces = connection.handshake.outgoing_id();
        if u64::from(replaces) != id || connection.liveness.unanswered_for(now) < STALLED_AFTER {
            return Err(Dropped::Stale);
        }
        let target = if connection.handshake.address.ip() == from.ip() {
            connection.handshake.address
        } else if self.addresses.names(from) && self.addresses.of_peer().contains(&from) {
            from
        } else {
            return Err(Dropped::Stranger);
        };
        let purpose = Purpose::CallBack { replaces, until: now + CALL_BACK_FOR };
        if let Some(call) = &mut self.handshaker.call {
            call.add_target(now, target);
            call.purpose = purpose;
        } else {
            log::info!("the peer no longer knows this connection: calling it again");
            let offer = self.handshaker.new_offer(now);
            self.handshaker.call = Some(Call::new(now, offer, vec![target], purpose, self.policy));
        }
        Ok(())
    }

    pub(in crate::link) fn forget_refusals(&mut self) {
        self.heeds_refusals = false;
        self.give_up = None;
        self.handshaker.stop_calling();
    }
}

/// Syncs that begin no handshake: "More on the handshake" in PROTOCOL.md.
impl Link {
    pub(in crate::link) fn on_late_sync(&mut self, now: Time, from: SocketAddr, sync: &Sync) {
        let Some(connection) = self.state.connection_mut() else { return };
        // Its number shows the loss. No secret covers that, so only the peer's address is believed.
        if from == connection.handshake.address {
            connection.path.syncs.record(sync.number);
        }
        // Our packets stand in for a sync-2, unless the peer has missed or forgotten our nonce.
        let is_stalled = connection.liveness.unanswered_for(now) > STALLED_AFTER;
        if sync.answer.is_none() && !connection.has_received() && is_stalled {
            connection.owes_sync_2 = true;
        }
    }

    pub(in crate::link) fn is_our_nonce(&self, nonce: u64) -> bool {
        self.handshaker.call.as_ref().is_some_and(|call| call.offer.nonce == nonce)
            || self.handshaker.half_open.iter().any(|it| it.our_nonce() == nonce)
            || self.state.connection().is_some_and(|it| it.handshake.our_nonce() == nonce)
    }

    pub(in crate::link) fn on_own_sync(
        &mut self,
        from: SocketAddr,
        nonce: u64,
    ) -> Result<Receipt, Dropped> {
        if let Some(call) = &self.handshaker.call
            && call.offer.nonce == nonce
            && call.purpose == Purpose::NamedPeer
        {
            if self.addresses.is_own(from) {
                self.end(Ending::CalledItself);
                return Ok(Receipt::Handshake);
            }
            if call.is_to(from) {
                self.output.report_once(nonce, Event::Echoed(from));
            }
        }
        Err(Dropped::Echo)
    }
}
