//! What a terminal shows of a transfer: one line while it lasts, and the totals at its end.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use indicatif::{DecimalBytes, HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::copy::Counts;
use super::stdio::is_terminal_taken;
use crate::Time;
use crate::link::Control;

const REDRAW_GAP: Duration = Duration::from_millis(500);
/// Nobody types this much, so a conversation shows no line.
const LONG_TRANSFER: u64 = 100_000;

pub(super) struct Progress {
    counts: Arc<Counts>,
    control: Control,
    bar: ProgressBar,
    redraw_at: Time,
}

impl Progress {
    /// `None` unless stderr is a terminal.
    pub fn on_terminal(counts: Arc<Counts>, control: Control) -> Option<Self> {
        let style = ProgressStyle::with_template("{msg}, {decimal_bytes_per_sec}").ok()?;
        let bar =
            ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()).with_style(style);
        io::stderr().is_terminal().then_some(Self { counts, control, bar, redraw_at: Time::ZERO })
    }

    /// Returns when to call it again.
    pub fn update(&mut self, now: Time) -> Time {
        if now < self.redraw_at {
            return self.redraw_at;
        }
        self.redraw_at = now + REDRAW_GAP;
        // Bytes count as sent once they are acknowledged.
        let queued = self.control.stats().map_or(0, |stats| stats.queued_bytes as u64);
        let sent = self.counts.read.load(SeqCst).saturating_sub(queued);
        let received = self.counts.written.load(SeqCst);
        let is_screen_busy = is_terminal_taken() || (received > 0 && io::stdout().is_terminal());
        if sent + received < LONG_TRANSFER || is_screen_busy {
            self.clear();
            self.bar.reset();
        } else if self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_message(format!(
            "{} sent, {} received",
            DecimalBytes(sent),
            DecimalBytes(received)
        ));
        self.bar.set_position(sent + received);
        self.redraw_at
    }

    pub fn clear(&self) {
        if !self.bar.is_hidden() {
            self.bar.finish_and_clear();
            self.bar.set_draw_target(ProgressDrawTarget::hidden());
            self.bar.reset();
        }
    }

    /// After a failure, nobody can say how much of our input the other side has written.
    pub fn finish(&self, is_complete: bool) {
        self.clear();
        let sent = HumanCount(self.counts.read.load(SeqCst));
        let received = self.counts.written.load(SeqCst);
        let line = if is_complete {
            format!("Sent {sent} bytes, and received {}.", HumanCount(received))
        } else if received > 0 {
            format!("Received {} bytes before the pipe stopped.", HumanCount(received))
        } else {
            return;
        };
        writeln!(io::stderr(), "{line}").ok();
    }
}
