//! The default policy. A move is a few bytes and a person waits for it, so it is sent several times
//! before any loss is known. "Timers" in PROTOCOL.md has the schedule as a table.

use std::time::Duration;

use super::path::Path;
use super::policy::{BACKOFF, Policy, RetransmissionTimer, Schedule};
use super::rtt::{GRANULARITY, RoundTrip};
use crate::Time;
use crate::link::wire::Traffic;

/// Quick copies are added until fewer than one message in this many would lose them all.
const ONE_MISS_IN: f32 = 120.0;
const MOST_QUICK_COPIES: usize = 7;
/// What the estimate of loss gives for 64 packets that all arrived, in 256ths.
const NO_LOSS: u8 = 4;
/// From 15% of loss on, a message gets a second spaced copy.
const NOTABLE_LOSS: u8 = 40;
/// From 28% of loss on, a message gets a second ack.
const HEAVY_LOSS: u8 = 72;
/// The gap before the first spaced copy, and before each later one.
const SPACED_GAPS: [Duration; 2] = [Duration::from_millis(12), Duration::from_millis(16)];
/// A packet with no more data than this can be repeated often at little cost.
const CHEAP_BYTES: usize = 200;
/// The gap between the repeats of a cheap packet grows no further than this.
const LONGEST_CHEAP_GAP: Duration = Duration::from_millis(30);
/// Messages that are closer together than this, on average, are a trickle.
const TRICKLE_GAP: Duration = Duration::from_millis(150);
/// Messages that are closer than this are the frames of a game, at 30 Hz or more.
const FRAME_GAP: Duration = Duration::from_millis(35);
/// How long the ack of a trickle may wait for a packet that is leaving anyway. QUIC has the same.
pub(in crate::link) const ACK_DELAY: Duration = Duration::from_millis(25);
/// What a packet costs besides its data, with the IP and UDP headers.
pub(in crate::link) const PACKET_OVERHEAD: usize = 50;

#[derive(Debug)]
pub(in crate::link) struct Eager;

impl Policy for Eager {
    /// A handshake takes three crossings, so it starts dense.
    fn sync_interval(&self, calling_for: Duration) -> Duration {
        match calling_for.as_millis() {
            ..60 => Duration::from_millis(20),
            60..320 => Duration::from_millis(14),
            _ => (calling_for / 8).min(BACKOFF[0].1),
        }
    }

    /// The quick copies come first, then the spaced ones, and then the retransmissions.
    fn next_repeat(&self, now: Time, timer: &RetransmissionTimer, rtt: &RoundTrip) -> Time {
        let quick_copies = timer.schedule.quick_copies;
        let due_at = if timer.sent <= quick_copies {
            now + GRANULARITY * (timer.sent as u32 + 1) / 2
        } else if timer.timeouts() == 0 {
            let is_first_spaced = timer.sent == quick_copies + 1;
            now + SPACED_GAPS[usize::from(!is_first_spaced)].min(rtt.timeout())
        } else {
            next_retransmission(now, timer, rtt)
        };
        due_at.max(now + GRANULARITY)
    }

    fn is_stop_and_wait(&self) -> bool {
        false
    }

    fn schedule_for_data(&self, now: Time, bytes: usize, path: &Path) -> Schedule {
        let spare = path.spare_for_copies(now);
        path.expected_loss().schedule(path.cadence.traffic(), bytes, spare)
    }

    /// Nobody waits for a ping, so it gets two copies fewer than a move unless the loss is heavy.
    fn schedule_for_ping(&self, path: &Path) -> Schedule {
        let loss = path.expected_loss();
        let fewer = if loss.is_heavy() { 0 } else { 2 };
        let quick_copies = loss.quick_copies(Traffic::Lone).saturating_sub(fewer);
        Schedule { quick_copies, ..Schedule::NO_COPIES }
    }

    fn data_ack_interval(&self, path: &Path) -> Duration {
        let rtt = path.rtt.estimate();
        if path.expected_loss().is_heavy() { rtt / 3 } else { rtt * 6 / 5 }
    }

    fn ping_ack_interval(&self, path: &Path) -> Duration {
        path.rtt.estimate() / 4
    }

    fn copies_of_last_close(&self, path: &Path) -> usize {
        (1 + path.expected_loss().quick_copies(Traffic::Lone) / 2).clamp(2, 4)
    }
}

/// The first comes when the ack is overdue. The gap then grows to a quarter of the wait so far.
fn next_retransmission(now: Time, timer: &RetransmissionTimer, rtt: &RoundTrip) -> Time {
    let timeout = match timer.schedule.traffic {
        Traffic::Lone => rtt.timeout(),
        Traffic::Trickle => rtt.timeout() + ACK_DELAY,
        Traffic::Backlog => rtt.probe_timeout() + GRANULARITY,
    };
    // Until the round trip is measured, the path may be far longer or narrower than we think.
    let is_cheap = timer.schedule.is_cheap && rtt.measured().is_some();
    let longest_gap = if is_cheap { LONGEST_CHEAP_GAP } else { BACKOFF[1].1 };
    let waited = now.saturating_sub(timer.started_at);
    let gap = (waited / 4).min(longest_gap).max(rtt.estimate() * 2 / 5);
    (now + gap).max(timer.started_at + timeout)
}

/// What is known about the loss on a path.
#[derive(Debug, Clone, Copy)]
pub(in crate::link) struct Loss {
    /// In 256ths.
    pub rate: u8,
    pub comes_in_bursts: bool,
}

impl Loss {
    /// The copies for a packet with so many `bytes` of data, on a path with so many bytes `spare`.
    pub fn schedule(self, traffic: Traffic, bytes: usize, spare: usize) -> Schedule {
        let affordable = (spare / (bytes + PACKET_OVERHEAD)).saturating_sub(1);
        let quick_copies = self.quick_copies(traffic).min(affordable);
        let spaced_copies = if traffic == Traffic::Lone { self.spaced_copies() } else { 0 };
        Schedule {
            quick_copies,
            spaced_copies: spaced_copies.min(affordable - quick_copies),
            traffic,
            is_cheap: bytes <= CHEAP_BYTES && affordable > 0,
        }
    }

    /// How many copies, besides the first packet, make it unlikely that all are lost.
    fn quick_copies(self, traffic: Traffic) -> usize {
        let is_lone = traffic == Traffic::Lone;
        let rate = if is_lone { self.rate } else { self.rate.saturating_sub(NO_LOSS) };
        let mut misses = ONE_MISS_IN;
        for copies in 0..MOST_QUICK_COPIES {
            misses = misses * f32::from(rate) / 256.0;
            if misses <= 1.0 && (copies > 0 || !is_lone) {
                return copies;
            }
        }
        MOST_QUICK_COPIES
    }

    fn spaced_copies(self) -> usize {
        if self.comes_in_bursts { 3 } else { 1 + usize::from(self.rate >= NOTABLE_LOSS) }
    }

    fn is_heavy(self) -> bool {
        self.rate >= HEAVY_LOSS
    }
}

/// How often the user sends.
#[derive(Debug, Clone)]
pub(in crate::link) struct Cadence {
    last_message_at: Option<Time>,
    pub usual_gap: Duration,
}

impl Cadence {
    /// A longer pause says no more, and would take too many messages to forget.
    const LONGEST_GAP: Duration = TRICKLE_GAP.saturating_mul(4);

    pub fn new() -> Self {
        Self { last_message_at: None, usual_gap: Self::LONGEST_GAP }
    }

    pub fn on_message(&mut self, now: Time) {
        if let Some(last) = self.last_message_at.replace(now)
            && last < now
        {
            self.usual_gap = (self.usual_gap + (now - last).min(Self::LONGEST_GAP)) / 2;
        }
    }

    /// True for moves and keys, where a lost message cannot wait for the next one to repeat it.
    pub fn is_slow(&self) -> bool {
        self.usual_gap >= FRAME_GAP
    }

    pub fn traffic(&self) -> Traffic {
        if self.usual_gap < TRICKLE_GAP { Traffic::Trickle } else { Traffic::Lone }
    }
}
