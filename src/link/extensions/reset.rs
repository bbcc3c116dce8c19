//! "Resets" in PROTOCOL.md. A reset is exchanged like a close, but it leaves at once.

use std::net::SocketAddr;
use std::time::Duration;

use crate::Time;
use crate::link::close::Closing;
use crate::link::connection::Connection;
use crate::link::link::State;
use crate::link::recovery::Load;
use crate::link::wire::{Content, Datagram, PacketKind};
use crate::link::{Dropped, Ending, Link, Receipt};

/// A peer that lacks this extension never answers a reset.
const RESET_PATIENCE: Duration = Duration::from_secs(2);
/// A program that aborts may not stay to repeat its reset.
const FIRST_RESETS: usize = 3;

impl Link {
    /// Gives up what is queued, and tells the peer so: its link ends with [`Ending::Reset`].
    /// Ours ends with [`Ending::Aborted`] when the peer has answered, or else after 2 s.
    pub fn abort(&mut self, now: Time) {
        self.reset(now, Ending::Aborted);
    }

    pub(in crate::link) fn reset(&mut self, now: Time, ending: Ending) {
        self.handshaker.stop_calling();
        match self.state {
            State::Listening | State::Calling => self.end(ending),
            State::Connected(_) | State::Closing(..) => {
                log::trace!("resetting: {ending}");
                let mut closing = Closing::new(now, RESET_PATIENCE);
                closing.copies_due = FIRST_RESETS;
                if let Some(connection) = self.state.take_connection() {
                    self.state = State::Resetting(connection, closing, ending);
                }
            }
            State::Resetting(..) | State::Ended(..) => {}
        }
    }

    pub(in crate::link) fn on_peer_reset(&mut self, now: Time) {
        self.reset(now, Ending::Reset);
        if let State::Resetting(connection, closing, _) = &mut self.state {
            closing.on_peer_closed(connection.largest_echoed, connection.last_close_copies());
        }
    }

    pub(in crate::link) fn receive_while_resetting(
        &mut self,
        now: Time,
        from: SocketAddr,
        datagram: &Datagram,
    ) -> Result<Receipt, Dropped> {
        let connection = self.state.connection_mut().ok_or(Dropped::Stale)?;
        match datagram {
            Datagram::Packet(packet)
                if packet.header.kind == PacketKind::Reset && connection.owns(packet) =>
            {
                let rng = &mut self.handshaker.rng;
                connection.on_packet(now, from, packet, rng, &mut self.output)?;
                self.on_peer_reset(now);
                Ok(Receipt::Packet)
            }
            _ => Err(Dropped::Stale),
        }
    }
}

impl Connection {
    pub(in crate::link) fn write_reset(
        &mut self,
        now: Time,
        closing: &mut Closing,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        if self.next_reset(now, closing)? > now {
            return None;
        }
        if !self.write_owed_sync_2(now, buffer) {
            let number = self.take_packet_number();
            closing.on_close_sent(now, number, self.path.rtt.timeout() / 2);
            self.write_packet(now, number, Content::Reset, Load::Ack, buffer);
            self.liveness.on_sent(now, number, false);
        }
        Some(self.handshake.address)
    }

    fn next_reset(&self, now: Time, closing: &Closing) -> Option<Time> {
        closing.next_send().map(|wanted| self.liveness.with_backoff(wanted.max(now)))
    }

    pub(in crate::link) fn reset_timeout(&self, now: Time, closing: &Closing) -> Option<Time> {
        crate::earliest([self.next_reset(now, closing), Some(closing.ends_at(&self.liveness))])
    }
}
