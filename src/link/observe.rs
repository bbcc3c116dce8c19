//! What only the link knows about a datagram, for a diagram or a log. It changes no decision.

use std::time::Duration;

use super::Link;
use super::wire::Content;

/// PROTOCOL.md's plain interval between syncs. One that is repeated sooner has waited for no answer.
const SYNC_TIMEOUT: Duration = Duration::from_millis(100);

/// Why a datagram says what an earlier one has said.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// The answer was overdue.
    Timeout,
    /// It waited for no timeout, in case the first one is lost.
    EarlyCopy,
    /// The peer's close does not show that it has ours, and nothing will answer this one.
    SpareClose,
}

impl Repeat {
    pub(super) fn of_sync(interval: Duration) -> Self {
        if interval < SYNC_TIMEOUT { Self::EarlyCopy } else { Self::Timeout }
    }
}

/// About the latest datagram that the link has sent or received.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub repeat: Option<Repeat>,
    /// The ack and the content of a packet, even of a sealed one.
    pub body: Option<(u16, Content)>,
    /// It arrived, and had no effect.
    pub was_dropped: bool,
}

/// Keeps nothing, and copies nothing, until [`Link::observe`] is called.
#[derive(Debug, Clone, Default)]
pub(super) struct Observer(Option<Box<Observation>>);

impl Observer {
    pub fn on_next_datagram(&mut self) {
        self.note(|it| *it = Observation::default());
    }

    pub fn on_repeat(&mut self, repeat: Option<Repeat>) {
        self.note(|it| it.repeat = repeat);
    }

    pub fn on_body(&mut self, ack: u16, content: &Content) {
        self.note(|it| it.body = Some((ack, content.clone())));
    }

    pub fn on_dropped(&mut self) {
        self.note(|it| it.was_dropped = true);
    }

    fn note(&mut self, change: impl FnOnce(&mut Observation)) {
        if let Some(observation) = &mut self.0 {
            change(observation);
        }
    }
}

impl Link {
    /// From now on, keeps an [`Observation`] of the latest datagram.
    #[doc(hidden)]
    pub fn observe(&mut self) {
        self.output.observer.0.get_or_insert_default();
    }

    /// Forgets the latest datagram, for a caller whose next one may never reach the link.
    #[doc(hidden)]
    pub fn observe_afresh(&mut self) {
        self.output.observer.0 = Some(Box::default());
    }

    #[doc(hidden)]
    pub fn observation(&self) -> Option<&Observation> {
        self.output.observer.0.as_deref()
    }
}
