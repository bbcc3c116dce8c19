//! One link, with the manners of a TCP stream on top. It has no socket, no clock and no thread.

use std::io;
use std::time::Duration;

use super::error::{SocketError, not_sent};
use crate::link::{Config, Ending, Event, Link, PATIENCE, SendError};
use crate::{Time, earliest};

/// How long a socket that is dropped without a close tries to deliver, and then to say goodbye.
const DROP_PATIENCE: Duration = Duration::from_secs(2);

/// One of the two users of a session. Each may be on its own thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Half {
    Read,
    Write,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reader {
    Present,
    /// It has been dropped, and whatever arrives is thrown away.
    Gone,
    /// The same, and it has missed a message. So the peer must not think that all went well.
    Missed,
    /// The user has closed the socket, and so has said that no message is wanted.
    Excused,
}

/// How far the link is on its way out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Leaving {
    No,
    /// After a close: delivering for as long as the peer answers.
    Patiently,
    /// After a drop: delivering until this time.
    By(Time),
    /// After a drop: all is delivered, and the link is closing. A message may still arrive.
    Unattended,
    /// The link has been told.
    Done,
}

#[derive(Debug)]
pub(super) struct Session {
    pub link: Link,
    /// Set once there is a peer.
    pub first: Option<bool>,
    /// Why the link was ended from this side. Calls fail at once, while the link tells the peer.
    failure: Option<SocketError>,
    peer_has_finished: bool,
    /// For each half: the peer was restarted, and no call has said so yet.
    untold_restart: [bool; 2],
    peer_run: Option<u64>,
    /// Unless it is, one call tells of a restart for both halves.
    pub is_split: bool,
    reader: Reader,
    leaving: Leaving,
    silent_since: Option<Time>,
    /// A message that found the queue full is tried again when no more than this is queued.
    room_at: usize,
}

impl Session {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            first: None,
            failure: None,
            peer_has_finished: false,
            untold_restart: [false; 2],
            peer_run: None,
            is_split: false,
            reader: Reader::Present,
            leaving: Leaving::No,
            silent_since: None,
            room_at: 0,
        }
    }

    /// Call it after any input. `notice` gets the events that are of no use here.
    pub fn advance(&mut self, now: Time, mut notice: impl FnMut(&Event)) {
        // Messages wait in the link, which bounds them and replaces those that are latest-only.
        while !(self.reader == Reader::Present && self.link.has_message())
            && let Some(event) = self.link.poll_event()
        {
            match event {
                Event::Message(_) | Event::ChannelMessage { .. } => {
                    if self.reader == Reader::Gone {
                        self.reader = Reader::Missed;
                    }
                }
                Event::Connected { first, .. } => {
                    let is_restart = self.first.replace(first).is_some();
                    self.untold_restart[Half::Read as usize] = is_restart;
                    self.untold_restart[Half::Write as usize] |= is_restart && !self.is_split;
                    self.peer_has_finished = false;
                    notice(&event);
                }
                Event::Finished => self.peer_has_finished = true,
                other => notice(&other),
            }
        }
        // A writer on its own thread must not wait for the reader to come to the restart.
        let run = std::mem::replace(&mut self.peer_run, self.link.peer_nonce());
        if self.is_split && run.is_some() && run != self.peer_run {
            self.untold_restart[Half::Write as usize] = true;
        }
        self.silent_since = self.link.silence().and(self.silent_since.or(Some(now)));
        self.leave_when_due(now);
    }

    fn leave_when_due(&mut self, now: Time) {
        match self.leaving {
            Leaving::Patiently | Leaving::By(_) => {}
            Leaving::Unattended if self.reader == Reader::Missed => {}
            Leaving::No | Leaving::Unattended | Leaving::Done => return,
        }
        match self.link.queued().0 {
            _ if self.has_ended() => {}
            0 if self.reader == Reader::Missed => self.link.abort(now),
            0 if self.leaving == Leaving::Patiently => self.link.close(now, PATIENCE),
            0 => {
                self.link.close(now, DROP_PATIENCE);
                self.leaving = Leaving::Unattended;
                return;
            }
            messages if self.give_up_at().is_some_and(|at| now >= at) => {
                self.fail(now, SocketError::Undelivered { messages });
            }
            _ => return,
        }
        self.leaving = Leaving::Done;
    }

    fn give_up_at(&self) -> Option<Time> {
        match self.leaving {
            Leaving::No | Leaving::Unattended | Leaving::Done => None,
            Leaving::Patiently => self.silent_since.map(|since| since + PATIENCE),
            Leaving::By(deadline) => Some(deadline),
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest([self.link.poll_timeout(), self.give_up_at()])
    }

    pub fn fail(&mut self, now: Time, why: SocketError) {
        if !self.has_ended() {
            self.failure.get_or_insert(why);
            self.link.abort(now);
        }
    }

    pub fn abort(&mut self, now: Time) {
        self.fail(now, SocketError::Ended(Ending::Aborted));
    }

    pub fn has_ended(&self) -> bool {
        self.link.ending().is_some()
    }

    /// The link has ended, or is only telling the peer so.
    pub fn is_over(&self) -> bool {
        self.has_ended() || self.failure.is_some()
    }

    pub fn why_ended(&self) -> SocketError {
        let ending = self.link.ending().unwrap_or(Ending::Closed);
        self.failure.clone().unwrap_or(SocketError::Ended(ending))
    }

    fn check_restart(&mut self, half: Half) -> Result<(), SocketError> {
        if !std::mem::take(&mut self.untold_restart[half as usize]) {
            return Ok(());
        }
        if !self.is_split {
            self.untold_restart = [false; 2];
        }
        Err(SocketError::Restarted)
    }

    fn has_news_for(&self, half: Half) -> bool {
        self.is_over() || self.untold_restart[half as usize]
    }

    pub fn has_peer_or_ended(&self) -> bool {
        self.first.is_some() || self.has_ended()
    }

    pub fn can_recv(&self) -> bool {
        self.link.has_message() || self.peer_has_finished || self.has_news_for(Half::Read)
    }

    pub fn try_recv(&mut self) -> Result<Option<(u8, Vec<u8>)>, SocketError> {
        self.check_restart(Half::Read)?;
        if self.link.has_message() {
            match self.link.poll_event() {
                Some(Event::Message(message)) => return Ok(Some((0, message))),
                Some(Event::ChannelMessage { channel, message }) => {
                    return Ok(Some((channel, message)));
                }
                _ => {}
            }
        }
        match self.link.ending() {
            _ if self.peer_has_finished => Ok(None),
            _ if self.failure.is_some() => Err(self.why_ended()),
            Some(Ending::Closed) if self.link.peer_has_closed() => Ok(None),
            // Our own close went unanswered, so the peer may have had more to send.
            Some(Ending::Closed) => Err(SocketError::Ended(Ending::TimedOut)),
            Some(_) => Err(self.why_ended()),
            None => Err(SocketError::NoMessage),
        }
    }

    pub fn can_send(&self) -> bool {
        self.load() <= self.room_at || self.has_news_for(Half::Write)
    }

    /// What is queued. An empty message counts too.
    fn load(&self) -> usize {
        let (messages, bytes) = self.link.queued();
        messages + bytes
    }

    /// Gives the link something to send, by one of its methods for that.
    pub fn try_send(
        &mut self,
        send: impl FnOnce(&mut Link) -> Result<(), SendError>,
    ) -> io::Result<()> {
        self.check_restart(Half::Write)?;
        match send(&mut self.link) {
            Err(SendError::Full) => {
                // To try again at each ack would cost a thread's wake-up for every few packets.
                self.room_at = self.load() / 8 * 7;
                Err(SocketError::Full.into())
            }
            Err(SendError::Closed) => Err(self.why_ended().into()),
            sent => sent.map_err(not_sent),
        }
    }

    pub fn can_flush(&self) -> bool {
        self.link.queued().0 == 0 || self.has_news_for(Half::Write)
    }

    /// Has the peer acknowledged everything, and not failed since?
    pub fn try_flush(&mut self) -> Result<(), SocketError> {
        self.check_restart(Half::Write)?;
        match (self.link.queued().0, self.link.ending()) {
            _ if self.failure.is_some() => Err(self.why_ended()),
            (0, None | Some(Ending::Closed | Ending::TimedOut)) => Ok(()),
            (_, None) => Err(SocketError::Unconfirmed),
            (messages, Some(Ending::Closed | Ending::TimedOut)) => {
                Err(SocketError::Undelivered { messages })
            }
            (_, Some(_)) => Err(self.why_ended()),
        }
    }

    pub fn drop_reader(&mut self) {
        if self.reader == Reader::Present {
            self.reader = Reader::Gone;
        }
    }

    /// Wait until the link [`has_ended`](Self::has_ended). [`try_flush`](Self::try_flush) then
    /// tells how it went.
    pub fn close(&mut self) {
        if self.reader != Reader::Present {
            self.reader = Reader::Excused;
        }
        if self.leaving == Leaving::No {
            self.leaving = Leaving::Patiently;
        }
    }

    /// Both halves are gone.
    pub fn abandon(&mut self, now: Time) {
        self.drop_reader();
        if self.leaving == Leaving::No {
            self.leaving = Leaving::By(now + DROP_PATIENCE);
        }
    }
}

/// A link that waits for its first caller for ever, and then has the usual timeout.
pub(super) fn patient_listener() -> Link {
    let mut link = Link::new(Time::ZERO, Config::listening(), rand::random());
    link.wait_for_ever();
    link
}

#[cfg(test)]
mod tests;
