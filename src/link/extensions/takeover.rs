//! "Who may take the peer's place" in PROTOCOL.md: a restarted peer may, and a stranger may not.

use std::collections::VecDeque;
use std::net::SocketAddr;

use crate::Time;
use crate::link::connection::{Connection, Delivery};
use crate::link::handshake::Completed;
use crate::link::link::State;
use crate::link::{Dropped, Link, Reason};

const MAX_CONTENDERS: usize = 16;

/// Whether a caller at another address can take the place of a silent peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::link) enum Replacement {
    Allowed,
    Forbidden,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    Free,
    /// It is too early to tell a restarted peer from a second caller.
    Undecided,
    Taken,
}

/// The callers that want the peer's place: each one's nonce, and the number of our latest packet
/// when it first called.
#[derive(Debug, Clone, Default)]
pub(in crate::link) struct Contenders(VecDeque<(u64, u64)>);

impl Contenders {
    fn first_called_at(&mut self, nonce: u64, last_sent: u64) -> u64 {
        if let Some(&(_, number)) = self.0.iter().find(|(known, _)| *known == nonce) {
            return number;
        }
        if self.0.len() == MAX_CONTENDERS {
            self.0.pop_front();
        }
        self.0.push_back((nonce, last_sent));
        last_sent
    }
}

impl Connection {
    /// `may_be_peer` says whether the caller could be our peer, restarted at another address.
    fn place_for(&mut self, caller: SocketAddr, may_be_peer: bool, nonce: u64) -> Place {
        if caller == self.handshake.address {
            Place::Free
        } else if !may_be_peer {
            Place::Taken
        } else if self.liveness.silence.is_some() {
            Place::Free
        } else if self.largest_echoed > self.contenders.first_called_at(nonce, self.last_sent) {
            // The peer has answered since this caller appeared, so they are not one program.
            Place::Taken
        } else {
            Place::Undecided
        }
    }
}

impl Link {
    /// Refuses every caller at another address while there is a peer, however long that peer is
    /// silent. This suits a transfer, which a new run of the peer could not go on with.
    pub(crate) fn forbid_takeover(&mut self) {
        self.replacement = Replacement::Forbidden;
    }

    pub(super) fn check_takeover(
        &mut self,
        now: Time,
        from: SocketAddr,
        nonce: u64,
    ) -> Result<(), Dropped> {
        let connection = match &mut self.state {
            State::Listening | State::Calling => return Ok(()),
            State::Connected(connection) => connection,
            State::Closing(..) | State::Resetting(..) | State::Ended(..) => {
                return Err(Dropped::TakeoverUndecided);
            }
        };
        let may_be_peer = self.replacement == Replacement::Allowed
            && (connection.handshake.protection.is_sealed()
                || connection.handshake.address.ip() == from.ip()
                || self.addresses.names(from));
        match connection.place_for(from, may_be_peer, nonce) {
            Place::Free => Ok(()),
            Place::Undecided => {
                // The present peer's answer settles it, so do not wait for the next keepalive.
                connection.liveness.ping_soon();
                Err(Dropped::TakeoverUndecided)
            }
            Place::Taken => Err(self.turn_away(now, from, nonce, Reason::Busy)),
        }
    }

    /// Lets a completed handshake replace the present connection, if there is one and it may.
    pub(in crate::link) fn make_way_for(
        &mut self,
        now: Time,
        completed: &Completed,
    ) -> Result<(), Dropped> {
        if self.output.is_full() {
            return Err(Dropped::TakeoverUndecided);
        }
        let handshake = &self.handshaker.half_open[completed.index];
        let call = self.handshaker.call.as_ref();
        if call.is_none_or(|call| call.offer.nonce != handshake.our_nonce()) {
            self.check_takeover(now, handshake.address, handshake.their_nonce)?;
        }
        if let Some(old) = self.state.connection_mut()
            && let Delivery::Stream(stream) = &mut old.delivery
        {
            self.output.keep_unread(std::mem::take(&mut stream.inbox));
        }
        Ok(())
    }
}
