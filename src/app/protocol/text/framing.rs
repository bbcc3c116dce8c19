//! Finds the text in what a text referee sends, however it ends its messages.

use std::time::Duration;

use crate::Time;
use crate::app::protocol::telnet::TelnetFilter;

const RECORD_BYTES: usize = 1024;
const MAX_FIRST_BURST: usize = 64 * RECORD_BYTES;
const MAX_LINE: usize = 4096;
/// Text with no line end is shown after this.
const QUIET: Duration = Duration::from_millis(50);
/// Mistaking part of a record for plain text would show stale memory, so that wait is longer.
const QUIET_AFTER_A_NUL: Duration = Duration::from_millis(200);

#[derive(Debug)]
enum Packaging {
    FirstBurst(Vec<u8>),
    Plain,
    /// Each is text, a NUL and stale memory.
    Records {
        offset: usize,
        is_stale: bool,
    },
}

#[derive(Debug)]
pub(super) struct Framing {
    packaging: Packaging,
    telnet: TelnetFilter,
    line: Vec<u8>,
    /// The line was shown before its end arrived.
    shown_early: bool,
    pub flush_at: Option<Time>,
    pub lines: Vec<String>,
}

impl Framing {
    pub fn new() -> Self {
        let packaging = Packaging::FirstBurst(Vec::new());
        Self {
            packaging,
            telnet: TelnetFilter::default(),
            line: Vec::new(),
            shown_early: false,
            flush_at: None,
            lines: Vec::new(),
        }
    }

    pub fn feed(&mut self, now: Time, bytes: &[u8]) {
        self.flush_at = Some(now + QUIET);
        let Packaging::FirstBurst(burst) = &mut self.packaging else {
            return bytes.iter().for_each(|&byte| self.push(byte));
        };
        burst.extend(bytes);
        if holds_records(burst) || burst.len() >= MAX_FIRST_BURST {
            self.end_first_burst();
        } else if burst.contains(&0) {
            self.flush_at = Some(now + QUIET_AFTER_A_NUL);
        }
    }

    pub fn flush(&mut self) {
        self.flush_at = None;
        self.end_first_burst();
        self.end_line_early();
    }

    fn end_first_burst(&mut self) {
        if let Packaging::FirstBurst(burst) = &mut self.packaging {
            let burst = std::mem::take(burst);
            let records = Packaging::Records { offset: 0, is_stale: false };
            self.packaging = if holds_records(&burst) { records } else { Packaging::Plain };
            burst.into_iter().for_each(|byte| self.push(byte));
        }
    }

    fn push(&mut self, byte: u8) {
        if let Packaging::Records { offset, is_stale } = &mut self.packaging {
            let was_stale = *is_stale;
            *offset = (*offset + 1) % RECORD_BYTES;
            *is_stale = (was_stale || byte == 0) && *offset != 0;
            if was_stale {
                return;
            }
        }
        match byte {
            _ if !self.telnet.is_text(byte) => {}
            b'\r' => {}
            0 => self.end_line_early(),
            b'\n' if std::mem::take(&mut self.shown_early) && self.line.is_empty() => {}
            b'\n' => self.end_line(),
            _ => self.line.push(byte),
        }
        if self.line.len() == MAX_LINE {
            self.end_line_early();
        }
    }

    fn end_line_early(&mut self) {
        if !self.line.is_empty() {
            self.shown_early = true;
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        self.lines.push(String::from_utf8_lossy(&std::mem::take(&mut self.line)).into());
    }
}

fn holds_records(burst: &[u8]) -> bool {
    burst.contains(&0) && burst.len().is_multiple_of(RECORD_BYTES)
}
