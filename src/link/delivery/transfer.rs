//! The queue of messages, on whichever of the two ways of moving them a connection uses.

use super::messages::{Inbox, MAX_UNACKNOWLEDGED, Outbox};
use super::window::{self, Window};
use crate::link::wire::{MAX_DATAGRAM, SMALL_DATAGRAM};
use crate::link::{MAX_MESSAGE, SendError};

#[derive(Debug, Clone)]
pub(in crate::link) enum Transfer {
    Core(Outbox, Inbox),
    /// Boxed, as a server has thousands of links without one.
    Window(Box<Window>),
}

impl Transfer {
    pub fn new(offers_window: bool, has_window: bool) -> Self {
        if has_window {
            return Self::Window(Box::new(Window::new()));
        }
        let datagram = if offers_window { MAX_DATAGRAM } else { SMALL_DATAGRAM };
        Self::Core(Outbox::new(datagram), Inbox::default())
    }

    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::Core(..) => None,
            Self::Window(window) => Some(window),
        }
    }

    pub fn max_message(&self) -> usize {
        if self.window().is_some() { window::MAX_MESSAGE } else { MAX_MESSAGE }
    }

    pub fn push(&mut self, message: &[u8]) -> Result<(), SendError> {
        if message.len() > self.max_message() {
            return Err(SendError::TooLong);
        }
        match self {
            Self::Core(outbox, _) if outbox.count() < MAX_UNACKNOWLEDGED => outbox.push(message),
            Self::Window(window) if window.sender.outbox.has_room_for(message.len()) => {
                window.sender.outbox.push(message);
            }
            _ => return Err(SendError::Full),
        }
        Ok(())
    }

    /// The unacknowledged messages, and their bytes.
    pub fn queued(&self) -> (usize, usize) {
        match self {
            Self::Core(outbox, _) => (outbox.count(), outbox.bytes()),
            Self::Window(window) => window.sender.outbox.queued(),
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Core(outbox, _) => outbox.count() == 0,
            Self::Window(window) => window.sender.outbox.queued().0 == 0,
        }
    }

    pub fn is_half_empty(&self) -> bool {
        match self {
            Self::Core(outbox, _) => outbox.count() <= MAX_UNACKNOWLEDGED / 2,
            Self::Window(window) => window.sender.outbox.is_half_empty(),
        }
    }
}
