//! How CUBIC's window grows after a loss (RFC 9438, section 4). Sizes are in bytes.

use std::time::Duration;

use crate::Time;

/// The share of its window that CUBIC keeps after a loss.
pub const BETA: f64 = 0.7;
/// The steepness of its curve, in packets for each second cubed.
const C: f64 = 0.4;
/// With this many more packets in each round trip, it is as fast as Reno.
const ALPHA: f64 = 3.0 * (1.0 - BETA) / (1.0 + BETA);

#[derive(Debug, Clone, Default)]
pub(super) struct Cubic {
    /// The curve levels off at this window and at this time, and then rises again.
    plateau: f64,
    pub plateau_at: Time,
    pub started_at: Time,
    reno: f64,
}

impl Cubic {
    /// A curve that starts at `window` now.
    pub fn new(now: Time, window: f64, plateau: f64, packet: f64) -> Self {
        let seconds = ((plateau - window).max(0.0) / packet / C).cbrt();
        let plateau_at = now + Duration::from_secs_f64(seconds);
        Self { plateau, plateau_at, started_at: now, reno: window }
    }

    /// The window for the round trip that ends at `then`.
    pub fn next(&mut self, then: Time, packet: f64) -> f64 {
        self.reno += packet * if self.reno < self.plateau { ALPHA } else { 1.0 };
        let seconds = then.as_secs_f64() - self.plateau_at.as_secs_f64();
        self.reno.max(self.plateau + C * seconds.powi(3) * packet)
    }
}
