//! Takes over the terminal for the full screen, and gives it back however the program ends.

use std::io;
use std::io::IsTerminal;

use crossterm::event::{DisableMouseCapture, EnableMouseCapture};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, terminal};

const PANIC_STATUS: i32 = 101;
/// A serial line or a fresh pseudo-terminal reports no size.
const ASSUMED_SIZE: (u16, u16) = (80, 24);

/// Can stdout move its cursor?
pub fn is_capable() -> bool {
    #[cfg(windows)]
    if !crossterm::ansi_support::supports_ansi() {
        return false;
    }
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn wants_colour() -> bool {
    is_capable() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn size() -> (u16, u16) {
    terminal::size().ok().filter(|&(columns, rows)| columns > 0 && rows > 0).unwrap_or(ASSUMED_SIZE)
}

/// For a terminal that has been closed. Its error can arrive before the SIGHUP does, and must not
/// pass for quitting: the peer is not told, so the game can be resumed.
pub fn hang_up() {
    #[cfg(unix)]
    signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGHUP).ok();
}

/// Restores the terminal when it is dropped.
pub struct FullScreen(());

impl FullScreen {
    pub fn enter() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            std::process::exit(PANIC_STATUS);
        }));
        #[cfg(unix)]
        restore_on_fatal_signals()?;
        terminal::enable_raw_mode()?;
        let guard = Self(());
        execute!(io::stdout(), EnterAlternateScreen, EnableMouseCapture, cursor::Hide)?;
        Ok(guard)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        restore();
    }
}

/// If the terminal is gone, there is nothing to restore and nobody to tell.
fn restore() {
    execute!(io::stdout(), DisableMouseCapture, cursor::Show, LeaveAlternateScreen).ok();
    terminal::disable_raw_mode().ok();
}

/// These still kill without a word to the peer, so the game can be resumed.
#[cfg(unix)]
fn restore_on_fatal_signals() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGQUIT};
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGQUIT])?;
    super::reactor::spawn("hang-up", move || {
        for signal in signals.forever() {
            restore();
            signal_hook::low_level::emulate_default_handler(signal).ok();
        }
    })
}
