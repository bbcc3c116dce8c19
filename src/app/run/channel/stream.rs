//! The TCP connection to a referee.

use super::{Channel, SOCKET, Tap, TapConfig};
use crate::Time;
use crate::app::failure::Failure;
use crate::app::os::Reactor;
use crate::app::os::tcp_client::TcpClient;
use crate::app::protocol::client::RefereeClient;
use crate::app::session::Protocol;
use crate::util::text::quote_bytes;

/// A server that leaves this many of our commands unread is as good as gone.
const MAX_UNSENT: usize = 4096;

pub struct StreamChannel {
    client: RefereeClient,
    stream: TcpClient,
    tap: Tap,
}

impl StreamChannel {
    pub fn new(
        reactor: &Reactor,
        mut stream: TcpClient,
        client: RefereeClient,
        tap: TapConfig,
    ) -> Result<Self, Failure> {
        stream.register(reactor, SOCKET)?;
        Ok(Self { client, stream, tap: Tap::new(tap, 0, quote_bytes) })
    }
}

impl Channel for StreamChannel {
    fn protocol(&mut self) -> &mut dyn Protocol {
        &mut self.client
    }

    fn tap(&mut self) -> &mut Tap {
        &mut self.tap
    }

    fn receive(&mut self, now: Time, is_backed_up: bool) -> bool {
        if self.stream.is_closed || is_backed_up {
            return false;
        }
        let (bytes, has_more) = self.stream.receive();
        if !bytes.is_empty() {
            self.tap.on_received(now, self.stream.server, &bytes);
        }
        if !bytes.is_empty() || self.stream.is_closed {
            self.client.handle_bytes(now, &bytes, self.stream.is_closed);
        }
        has_more
    }

    fn transmit(&mut self, now: Time) -> Result<(), Failure> {
        while let Some(bytes) = self.client.poll_transmit() {
            self.tap.send(now, self.stream.server, bytes);
            self.stream.unsent.extend(self.tap.poll_departure(now).map(|(_, bytes)| bytes));
        }
        // A broken connection shows itself to the next read, after the server's last words.
        self.stream.flush(self.client.has_said_all()).ok();
        if self.stream.unsent.len() > MAX_UNSENT {
            self.stream.unsent.clear();
            self.client.handle_bytes(now, &[], true);
        }
        Ok(())
    }
}
