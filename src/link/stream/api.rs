//! The link's methods that need the stream.

use std::time::Duration;

use super::{MAX_MESSAGE, Stream};
use crate::Time;
use crate::link::connection::{Connection, Delivery};
use crate::link::wire::MAX_DATAGRAM;
use crate::link::{self, Event, Link, SendError};
#[cfg(doc)]
use crate::link::{Config, Stats};

/// A producer that stays this far ahead of the path is never caught out by the scheduler.
const SEND_AHEAD_TIME: Duration = Duration::from_millis(20);
const SEND_AHEAD_BYTES: std::ops::RangeInclusive<usize> = 8 << 10..=1 << 20;

impl Link {
    /// Like [`send`](Self::send), which uses channel 0.
    ///
    /// Order holds within a channel. A lower channel leaves first, and a loss in one never delays
    /// another. A channel with little queued takes a small message even when the others have
    /// filled the queue. The peer gets an [`Event::ChannelMessage`], unless the channel is 0.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send). [`SendError::Unsupported`] means that the connection has only
    /// channel 0.
    pub fn send_on(&mut self, now: Time, channel: u8, message: &[u8]) -> Result<(), SendError> {
        match channel {
            0 => self.send(now, message),
            _ => self.state.connection_to_send_on()?.send_on(now, channel, message),
        }
    }

    /// Queues a message that a newer one makes worthless, such as the state of a game.
    ///
    /// It replaces any such message that has not left yet, and any that the peer's user has not
    /// read yet. So a narrow path or a slow reader gets fewer of them, and never an old backlog.
    /// The last one always arrives, as an [`Event::Message`]. It does not wait behind messages from
    /// [`send`](Self::send), so either kind may overtake the other.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send), but the queue is never full. [`SendError::Unsupported`] means
    /// that the connection has no such messages.
    pub fn send_latest(&mut self, now: Time, message: &[u8]) -> Result<(), SendError> {
        self.send_latest_on(now, 0, message)
    }

    /// Like [`send_latest`](Self::send_latest), which uses channel 0. Each channel has a
    /// latest-only message of its own.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn send_latest_on(
        &mut self,
        now: Time,
        channel: u8,
        message: &[u8],
    ) -> Result<(), SendError> {
        let connection = self.state.connection_to_send_on()?;
        connection.queue(now, |stream| stream.outbox.push_latest(channel, message))
    }

    /// Ends our direction alone, on all channels. The peer gets [`Event::Finished`] after our last
    /// message, and may go on sending. Until that is acknowledged, it counts as a message in
    /// [`Stats::queued`].
    ///
    /// # Errors
    ///
    /// The link is [not connected](SendError::NotConnected) or is [closed](SendError::Closed), or
    /// the connection [cannot end one direction](SendError::Unsupported).
    pub fn finish(&mut self, now: Time) -> Result<(), SendError> {
        self.state.connection_to_send_on()?.queue(now, |stream| stream.outbox.finish())
    }

    /// The longest message that [`send`](Self::send) takes on this connection, in bytes. It is
    /// 1 MiB if both sides have [`Config::bulk`], and otherwise [`MAX_MESSAGE`](link::MAX_MESSAGE).
    pub fn max_message(&self) -> usize {
        if self.stream().is_some() { MAX_MESSAGE } else { link::MAX_MESSAGE }
    }

    /// Lets the present connection find out whether the path carries datagrams of over 1,200
    /// bytes, up to `bytes` or 1,472. A long transfer then needs fewer of them.
    ///
    /// Call it after [`Event::Connected`], and only if your socket forbids fragments.
    pub fn allow_datagrams_up_to(&mut self, bytes: usize) {
        if let Some(stream) = self.stream_mut() {
            stream.sender.datagram_size.allow_up_to(bytes.min(MAX_DATAGRAM));
        }
    }

    fn stream(&self) -> Option<&Stream> {
        match &self.state.connection()?.delivery {
            Delivery::Stream(stream) => Some(stream),
            Delivery::Core(_) => None,
        }
    }

    fn stream_mut(&mut self) -> Option<&mut Stream> {
        match &mut self.state.connection_mut()?.delivery {
            Delivery::Stream(stream) => Some(stream),
            Delivery::Core(_) => None,
        }
    }

    pub(in crate::link) fn poll_stream_event(&mut self) -> Option<Event> {
        if !self.output.yields_to_stream() {
            return None;
        }
        self.stream_mut()?.inbox.pop_event()
    }

    /// Is the next event a message?
    pub(crate) fn has_message(&self) -> bool {
        let has_own = self.stream().is_some_and(|stream| stream.inbox.has_message());
        self.output.is_message_next() || (has_own && self.output.yields_to_stream())
    }

    /// What the congestion window lets through, in bytes a second.
    pub(in crate::link) fn rate(&self) -> f64 {
        self.state.connection().map_or(0.0, |connection| connection.path.rate())
    }

    /// How many more bytes are worth queueing, for a producer that wants them to leave soon. It is
    /// 0 until half of that allowance is free, so that the producer seldom wakes.
    pub(crate) fn room_ahead(&self) -> usize {
        let ahead = (self.rate() * SEND_AHEAD_TIME.as_secs_f64()) as usize;
        let ahead = ahead.clamp(*SEND_AHEAD_BYTES.start(), *SEND_AHEAD_BYTES.end());
        let unsent = self.stream().map_or(0, |stream| stream.outbox.unsent_bytes());
        if unsent <= ahead { 2 * ahead - unsent } else { 0 }
    }

    /// The bytes that the stream holds, in both directions.
    pub(in crate::link) fn buffered(&self) -> usize {
        self.stream().map_or(0, |stream| stream.outbox.queued().1 + stream.inbox.buffered())
    }

    /// While that is set, the stream takes little more than the messages that are under way.
    pub(in crate::link) fn set_short_of_memory(&mut self, is_short: bool) {
        if let Some(stream) = self.stream_mut() {
            stream.outbox.is_short_of_memory = is_short;
            stream.inbox.is_short_of_memory = is_short;
        }
    }
}

impl Connection {
    pub(in crate::link) fn send_on(
        &mut self,
        now: Time,
        channel: u8,
        message: &[u8],
    ) -> Result<(), SendError> {
        self.queue(now, |stream| stream.outbox.push(channel, message))
    }

    fn queue(
        &mut self,
        now: Time,
        push: impl FnOnce(&mut Stream) -> Result<(), SendError>,
    ) -> Result<(), SendError> {
        let Delivery::Stream(stream) = &mut self.delivery else {
            return Err(SendError::Unsupported);
        };
        let queued = push(stream);
        self.was_full |= queued == Err(SendError::Full);
        queued?;
        self.path.cadence.on_message(now);
        Ok(())
    }
}
