//! The terminal's modes on Windows, which has no job control.

use std::io;

use crossterm::event::KeyEvent;
use crossterm::terminal;

use super::{FatalSignal, JobEvent, TerminalUse};
use crate::app::os::Reactor;
use crate::app::session::Exit;

/// `crossterm` keeps them.
#[derive(Clone)]
pub(super) struct SavedModes;

impl SavedModes {
    pub fn read() -> io::Result<Self> {
        Ok(Self)
    }

    pub fn pass_keys_on(&self, _: TerminalUse) -> io::Result<()> {
        terminal::enable_raw_mode()
    }

    pub fn restore(&self) -> io::Result<()> {
        terminal::disable_raw_mode()
    }
}

pub struct EditingKeys;

impl EditingKeys {
    pub fn read() -> Self {
        Self
    }

    pub fn translate(&self, key: KeyEvent) -> KeyEvent {
        key
    }
}

pub struct JobWatch;

impl JobWatch {
    pub fn start(_: &Reactor, _has_terminal: bool) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn poll(&self) -> Option<JobEvent> {
        None
    }
}

/// Ends the process. The peer is not told, so the game can be resumed.
pub fn die_of(_: FatalSignal) {
    super::restore();
    std::process::exit(Exit::LocalFailure as i32);
}

pub(super) fn is_in_foreground() -> bool {
    true
}

pub(super) fn has_shell() -> bool {
    false
}

pub(super) fn stop() {}

pub(super) fn size() -> Option<(u16, u16)> {
    terminal::size().ok()
}
