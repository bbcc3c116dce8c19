//! The bounded queues of what a link has to say, and its counters.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::observe::{Observer, Repeat};
use super::stream::Inbox;
use super::wire::{Reason, Refusal};
use super::{Event, Stats, Transmit};

const MAX_REPLIES: usize = 64;
const MAX_EVENTS: usize = 1024;

#[derive(Debug, Clone)]
enum Queued {
    Event(Event),
    /// Messages of a stream whose connection was replaced. There is at least one.
    Unread(Box<Inbox>),
}

#[derive(Debug, Clone, Default)]
pub(super) struct Output {
    replies: VecDeque<Transmit>,
    events: VecDeque<Queued>,
    pub stats: Stats,
    pub observer: Observer,
    /// The bytes in all the `Queued::Unread` entries.
    pub unread_bytes: usize,
    /// The nonce that the latest report was about.
    last_reported: Option<u64>,
}

impl Output {
    /// A reply that finds no room is as good as lost, and the other side will repeat its datagram.
    pub fn reply(&mut self, to: SocketAddr, bytes: Vec<u8>) {
        if self.replies.len() < MAX_REPLIES {
            self.replies.push_back(Transmit { to, bytes });
        }
    }

    pub fn refuse(&mut self, to: SocketAddr, echo: u64, reason: Reason) {
        self.reply(to, Refusal::new(echo, reason).encode());
    }

    pub fn next_reply(&mut self) -> Option<Transmit> {
        self.replies.pop_front()
    }

    /// Counts the datagram that is leaving now, if it is a repeat.
    pub fn count_repeat(&mut self, repeat: Option<Repeat>) {
        self.stats.resent += u64::from(repeat.is_some());
        self.observer.on_repeat(repeat);
    }

    /// Messages may fill half of the queue. The rest is for events that must never be lost.
    pub fn room_for_messages(&self) -> usize {
        (MAX_EVENTS / 2).saturating_sub(self.events.len())
    }

    pub fn event(&mut self, event: Event) {
        let has_room = match event {
            Event::Message(_) | Event::Connected { .. } => true,
            Event::CloseUnanswered { .. } | Event::Ended(_) => true,
            Event::Writable => {
                !self.events.iter().any(|queued| matches!(queued, Queued::Event(Event::Writable)))
            }
            _ => self.events.len() < MAX_EVENTS / 2,
        };
        if has_room {
            self.events.push_back(Queued::Event(event));
        }
    }

    /// Reports on a handshake, unless the last report was about it too. Returns true if it did.
    pub fn report_once(&mut self, nonce: u64, event: Event) -> bool {
        let is_news = self.last_reported.replace(nonce) != Some(nonce);
        if is_news {
            self.event(event);
        }
        is_news
    }

    /// A new connection must be reported, so none is made while the queue is full.
    pub fn is_full(&self) -> bool {
        self.events.len() >= MAX_EVENTS
    }

    /// Keeps what the user has not read of a connection that is being replaced.
    pub fn keep_unread(&mut self, inbox: Inbox) {
        if inbox.has_event() {
            self.unread_bytes += inbox.buffered();
            self.events.push_back(Queued::Unread(Box::new(inbox)));
        }
    }

    /// Would a message of the present stream come next? Those go before the link's last events, and
    /// after all others.
    pub fn yields_to_stream(&self) -> bool {
        use Event::{CloseUnanswered, Ended};
        matches!(self.events.front(), None | Some(Queued::Event(CloseUnanswered { .. } | Ended(_))))
    }

    pub fn is_message_next(&self) -> bool {
        match self.events.front() {
            Some(Queued::Event(event)) => matches!(event, Event::Message(_)),
            Some(Queued::Unread(inbox)) => inbox.has_message(),
            None => false,
        }
    }

    pub fn next_event(&mut self) -> Option<Event> {
        match self.events.pop_front()? {
            Queued::Event(event) => Some(event),
            Queued::Unread(mut inbox) => {
                self.unread_bytes -= inbox.buffered();
                let event = inbox.pop_event();
                if inbox.has_event() {
                    self.unread_bytes += inbox.buffered();
                    self.events.push_front(Queued::Unread(inbox));
                }
                event
            }
        }
    }
}
