//! Takes over the terminal for a view, and gives it back however the program stops or ends.

#[cfg_attr(not(unix), path = "other.rs")]
#[cfg_attr(unix, path = "unix.rs")]
mod system;

mod settings;

use std::io;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crossterm::event::{DisableMouseCapture, EnableMouseCapture};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
pub use settings::{appearance, is_capable, size};
pub(super) use system::EditingKeys;
#[cfg(unix)]
pub use system::ignores_hang_up;
pub use system::{JobWatch, die_of};

const PANIC_STATUS: i32 = 101;
/// With this on, the terminal marks pasted text, so that it is not taken for keys.
const BRACKETED_PASTE: [&str; 2] =
    if cfg!(unix) { ["\x1b[?2004h", "\x1b[?2004l"] } else { [""; 2] };

/// What has to be undone. It is global so that a panic on any thread can undo it.
static TAKEN: Mutex<Option<(TerminalUse, system::SavedModes)>> = Mutex::new(None);

/// How much of the terminal a view takes over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TerminalUse {
    /// Keys arrive one by one, and the view echoes them.
    Keys,
    FullScreen,
}

/// What the shell or the terminal wants of this process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobEvent {
    /// Ctrl-Z.
    Stop,
    /// After any stop. The shell may have changed the terminal meanwhile.
    Continued,
    /// The terminal has closed, or Ctrl-\ was pressed.
    Fatal(FatalSignal),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FatalSignal {
    HangUp,
    Quit,
}

/// Restores the terminal when it is dropped.
pub struct Terminal {
    usage: TerminalUse,
    is_ours: bool,
    has_mouse: bool,
}

impl Terminal {
    pub fn take(usage: TerminalUse) -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            std::process::exit(PANIC_STATUS);
        }));
        let mut terminal = Self { usage, is_ours: false, has_mouse: false };
        terminal.reclaim()?;
        Ok(terminal)
    }

    /// False while this process runs in the background.
    pub fn is_ours(&self) -> bool {
        self.is_ours
    }

    /// Takes the terminal once this process is in the foreground, and tells whether it just did.
    pub fn reclaim(&mut self) -> io::Result<bool> {
        if self.is_ours || !system::is_in_foreground() {
            return Ok(false);
        }
        let current = system::SavedModes::read()?;
        // After SIGSTOP nothing was given back, so the modes from before that are the user's.
        let saved = lock().get_or_insert((self.usage, current)).1.clone();
        self.is_ours = true;
        saved.pass_keys_on(self.usage)?;
        if self.usage == TerminalUse::FullScreen {
            execute!(io::stdout(), EnterAlternateScreen, cursor::Hide)?;
            self.has_mouse = false;
        }
        write_now(BRACKETED_PASTE[0]).map(|()| true)
    }

    /// Takes the mouse for the full screen. Until then the user can select text with it.
    pub fn capture_mouse(&mut self) {
        if self.usage == TerminalUse::FullScreen && self.is_ours && !self.has_mouse {
            self.has_mouse = execute!(io::stdout(), EnableMouseCapture).is_ok();
        }
    }

    /// Gives the terminal back and stops the process. It returns after `fg` or `bg`.
    pub fn stop(&mut self) {
        if system::has_shell() {
            restore();
            system::stop();
            self.mark_lost();
        }
    }

    pub fn mark_lost(&mut self) {
        self.is_ours = false;
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn lock() -> MutexGuard<'static, Option<(TerminalUse, system::SavedModes)>> {
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn write_now(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}

/// If the terminal is gone, there is nothing to restore and nobody to tell.
fn restore() {
    let Some((usage, saved)) = lock().take() else { return };
    write_now(BRACKETED_PASTE[1]).ok();
    if usage == TerminalUse::FullScreen {
        execute!(io::stdout(), DisableMouseCapture, cursor::Show, LeaveAlternateScreen).ok();
    }
    saved.restore().ok();
}
