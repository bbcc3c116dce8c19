//! PROTOCOL.md says what must be repeated. A [`Policy`] says when.
//!
//! `Textbook`, below, is what `--textbook` uses. The default is `Eager`, in `eager.rs`, which follows
//! "Timers" in PROTOCOL.md. The `Path` that both can look at holds the measured round trip and loss.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::time::Duration;

use super::path::Path;
use super::rtt::RoundTrip;
use crate::Time;
use crate::link::observe::Repeat;
use crate::link::wire::{SMALL_DATAGRAM, Traffic};

/// Only the first two methods are needed for a working link. The rest let a policy be quicker, or
/// send less.
pub(in crate::link) trait Policy: Debug + Sync + RefUnwindSafe {
    /// The time from one sync to the next, in a call that has lasted for `calling_for`.
    fn sync_interval(&self, calling_for: Duration) -> Duration;

    /// When to repeat the packet that is leaving `now`, unless it is answered first.
    fn next_repeat(&self, now: Time, timer: &RetransmissionTimer, rtt: &RoundTrip) -> Time;

    /// Does each message wait until the one before it is acknowledged?
    fn is_stop_and_wait(&self) -> bool {
        true
    }

    /// The early copies for a data packet with so many bytes of messages.
    fn schedule_for_data(&self, _now: Time, _bytes: usize, _: &Path) -> Schedule {
        Schedule::NO_COPIES
    }

    fn schedule_for_ping(&self, _: &Path) -> Schedule {
        Schedule::NO_COPIES
    }

    /// After an ack, repeats of the same data get no further ack for this long.
    fn data_ack_interval(&self, _: &Path) -> Duration {
        Duration::ZERO
    }

    fn ping_ack_interval(&self, _: &Path) -> Duration {
        Duration::ZERO
    }

    /// How long to wait for the peer's close before ours is repeated.
    fn close_timeout(&self, rtt: &RoundTrip) -> Duration {
        rtt.probe_timeout()
    }

    /// How many times to send the connection's last packet, which nothing answers.
    fn copies_of_last_close(&self, _: &Path) -> usize {
        1
    }
}

/// Stop-and-wait: one datagram, and one repeat after each timeout.
#[derive(Debug)]
pub(in crate::link) struct Textbook;

impl Textbook {
    /// Longer than most round trips, so that a repeat nearly always means a loss.
    const TIMEOUT: Duration = Duration::from_millis(300);

    /// On a long path, the fixed timeout would repeat every packet.
    fn timeout(rtt: &RoundTrip) -> Duration {
        Self::TIMEOUT.max(rtt.estimate() * 3)
    }
}

impl Policy for Textbook {
    fn sync_interval(&self, _: Duration) -> Duration {
        Self::TIMEOUT
    }

    fn next_repeat(&self, now: Time, _: &RetransmissionTimer, rtt: &RoundTrip) -> Time {
        now + Self::timeout(rtt)
    }

    fn close_timeout(&self, rtt: &RoundTrip) -> Duration {
        Self::timeout(rtt)
    }
}

/// The cap on every policy's rate: "Slow down when nothing answers" in PROTOCOL.md. Each pair is a
/// time with no answer, and the least gap between datagrams from then on. A gap is a little over its
/// round figure, so that jitter cannot squeeze one more datagram into a second.
pub(super) const BACKOFF: [(Duration, Duration); 2] = [
    (Duration::from_secs(2), Duration::from_millis(255)),
    (Duration::from_secs(10), Duration::from_millis(1020)),
];

/// The first time from `wanted` on at which the backoff lets a datagram leave.
pub(in crate::link) fn with_backoff(wanted: Time, waiting_since: Time, last_sent_at: Time) -> Time {
    let mut time = wanted;
    for (after, gap) in BACKOFF {
        if time >= waiting_since + after {
            time = time.max(last_sent_at + gap);
        }
    }
    time
}

/// How a packet is to be repeated. An **early copy** is a repeat that waits for no timeout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::link) struct Schedule {
    /// Early copies a millisecond or so apart, which make up for random loss at once.
    pub quick_copies: usize,
    /// Later early copies, which outlast a burst of loss.
    pub spaced_copies: usize,
    /// Tells how soon the peer will acknowledge the packet.
    pub traffic: Traffic,
    /// The packet is small, so frequent repeats cost little.
    pub is_cheap: bool,
}

impl Schedule {
    pub const NO_COPIES: Self =
        Self { quick_copies: 0, spaced_copies: 0, traffic: Traffic::Lone, is_cheap: true };

    /// For a full packet among others, whose loss the acks of those will reveal.
    pub const fn for_bulk(traffic: Traffic) -> Self {
        Self { traffic, is_cheap: false, ..Self::NO_COPIES }
    }
}

/// Says when an ack-eliciting packet is due: first at once, and then again until it is answered.
#[derive(Debug, Clone)]
pub(in crate::link) struct RetransmissionTimer {
    pub due_at: Time,
    pub started_at: Time,
    /// How many times the packet has been sent.
    pub sent: usize,
    pub schedule: Schedule,
}

impl RetransmissionTimer {
    pub fn new(now: Time, schedule: Schedule) -> Self {
        Self { due_at: now, started_at: now, sent: 0, schedule }
    }

    pub fn on_sent(&mut self, now: Time, policy: &dyn Policy, rtt: &RoundTrip) {
        self.sent += 1;
        self.due_at = policy.next_repeat(now, self, rtt);
    }

    /// An ack has covered some of the data, but not all. A timer that has backed off for the part
    /// that has now arrived starts again for the rest.
    pub fn on_progress(&mut self, now: Time, policy: &dyn Policy, rtt: &RoundTrip) {
        if self.schedule.traffic == Traffic::Backlog || self.timeouts() > 1 {
            *self = Self::new(now, Schedule::for_bulk(Traffic::Backlog));
            self.on_sent(now, policy, rtt);
        }
    }

    /// How many timeouts will have passed when the next packet leaves. It is 0 for an early copy.
    pub fn timeouts(&self) -> usize {
        self.sent.saturating_sub(self.schedule.quick_copies + self.schedule.spaced_copies)
    }

    /// Why the next packet is a repeat, if it is one.
    pub fn repeat_reason(&self) -> Option<Repeat> {
        let repeat = if self.timeouts() > 0 { Repeat::Timeout } else { Repeat::EarlyCopy };
        (self.sent > 0).then_some(repeat)
    }

    /// The size for the next packet. After every second timeout it is small, in case the path
    /// drops datagrams of the `usual` size.
    pub fn datagram_size(&self, usual: usize) -> usize {
        let is_small = self.timeouts() > 0 && self.timeouts().is_multiple_of(2);
        if is_small { SMALL_DATAGRAM } else { usual }
    }
}

/// Says when we owe the peer an ack.
#[derive(Debug, Clone, Default)]
pub(in crate::link) struct AckTimer {
    pub due_at: Option<Time>,
    /// When we last made an ack due at once.
    last_drawn_at: Option<Time>,
}

impl AckTimer {
    /// Something new has arrived, so the ack leaves at once.
    pub fn on_new(&mut self, now: Time) {
        self.last_drawn_at = Some(now);
        self.send_by(now);
    }

    /// A repeat has arrived. Early copies need only one ack between them. A repeat that comes an
    /// `interval` after that ack suggests that the ack was lost.
    pub fn on_repeat(&mut self, now: Time, interval: Duration) {
        if self.last_drawn_at.is_none_or(|at| now >= at + interval) {
            self.on_new(now);
        }
    }

    pub fn send_by(&mut self, deadline: Time) {
        self.due_at = Some(self.due_at.map_or(deadline, |due_at| due_at.min(deadline)));
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.due_at.is_some_and(|due_at| now >= due_at)
    }
}
