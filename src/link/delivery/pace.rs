//! When to send: early copies, a capped back-off, and the limits of politeness.

use std::time::Duration;

use super::rtt::RoundTrip;
use crate::Time;

/// After this long without an answer, at least this gap between datagrams. Each gap is a little
/// over its round figure, so that a jittery path cannot squeeze one more into a second.
const POLITE_GAPS: [(Duration, Duration); 2] = [
    (Duration::from_secs(2), Duration::from_millis(255)),
    (Duration::from_secs(10), Duration::from_millis(1020)),
];

/// The first time from `wanted` on at which it is polite to send.
pub(in crate::link) fn polite(unanswered_since: Time, last_sent: Time, wanted: Time) -> Time {
    POLITE_GAPS.iter().fold(wanted, |time, &(after, gap)| {
        if time >= unanswered_since + after { time.max(last_sent + gap) } else { time }
    })
}

/// The gap before each early copy, in hundredths of the round trip. The first three are close, to
/// mend light loss at once. The last three wait until an acknowledgement could have stopped them.
const COPY_GAPS: [u32; 7] = [4, 6, 18, 20, 64, 12, 12];
/// Copies are added until fewer than one message in this many would lose them all.
const ONE_MISS_IN: f64 = 250.0;
const SHORTEST_GAP: Duration = Duration::from_millis(1);
/// The back-off stops at this or at a share of the round trip, whichever is longer.
const BACKOFF_CAP: Duration = Duration::from_millis(30);

/// How many times to send a message without waiting, at a loss given in 256ths.
pub(in crate::link) fn copies_for(loss: u8) -> usize {
    let (loss, most) = (f64::from(loss) / 256.0, COPY_GAPS.len() + 1);
    (2..most).find(|&copies| loss.powi(copies as i32) * ONE_MISS_IN <= 1.0).unwrap_or(most)
}

/// How many of a message's copies are worth acknowledging.
pub(in crate::link) fn acks_for(loss: u8) -> usize {
    copies_for(loss).div_ceil(4)
}

/// The sending of one question, again and again until it is answered.
#[derive(Debug, Clone)]
pub(in crate::link) struct Repeats {
    started: Time,
    sent: usize,
    early_copies: usize,
    pub due: Time,
}

impl Repeats {
    pub fn new(now: Time, early_copies: usize) -> Self {
        Self { started: now, sent: 0, early_copies, due: now }
    }

    pub fn has_begun(&self) -> bool {
        self.sent > 0
    }

    pub fn on_sent(&mut self, now: Time, round_trip: &RoundTrip) {
        self.sent += 1;
        let estimate = round_trip.estimate();
        let due = if self.sent < self.early_copies {
            now + estimate * COPY_GAPS[self.sent - 1] / 100
        } else {
            let usual = estimate * 3 / 5;
            let backed_off = (now.saturating_sub(self.started) / 4).min(BACKOFF_CAP);
            (now + usual.max(backed_off)).max(self.started + round_trip.timeout())
        };
        self.due = due.max(now + SHORTEST_GAP);
    }
}

/// The gap to the next sync. A handshake takes three crossings, so it starts dense.
pub(in crate::link) fn sync_gap(calling_for: Duration) -> Duration {
    match calling_for.as_millis() {
        ..60 => Duration::from_millis(20),
        60..320 => Duration::from_millis(14),
        _ => (calling_for / 8).min(POLITE_GAPS[0].1),
    }
}
