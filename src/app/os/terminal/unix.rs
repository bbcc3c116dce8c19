//! The terminal's modes and job control, on Unix.

use std::io;
use std::io::IsTerminal;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use rustix::event::{PollFd, PollFlags};
use rustix::termios::{InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use rustix::{process, termios};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGQUIT, SIGTSTP};
use signal_hook::low_level::emulate_default_handler;

use super::{FatalSignal, JobEvent, TerminalUse};
use crate::app::os::reactor::{Poster, Reactor, spawn};

/// How long the loop has to save the game after a fatal signal.
const TIME_TO_SAVE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct SavedModes(Termios);

impl SavedModes {
    pub fn read() -> io::Result<Self> {
        Ok(Self(termios::tcgetattr(io::stdin())?))
    }

    /// Unlike raw mode, this leaves the user's keys for signals and the output's line ends alone.
    pub fn pass_keys_on(&self, usage: TerminalUse) -> io::Result<()> {
        let mut modes = self.0.clone();
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::IEXTEN;
        if termios::tcgetpgrp(io::stdin()).is_err() {
            // This terminal sends us no signals, so Ctrl-C has to arrive as a key.
            modes.local_modes -= LocalModes::ISIG;
        }
        if usage == TerminalUse::FullScreen {
            modes.input_modes -= InputModes::IXON;
        }
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, &modes)?)
    }

    /// In the background the modes are the shell's, and setting them would stop this process.
    pub fn restore(&self) -> io::Result<()> {
        if is_in_foreground() {
            termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0)?;
        }
        Ok(())
    }
}

/// The keys that `stty` has chosen for editing, each with the usual key that does the same.
pub struct EditingKeys(Vec<(u8, char)>);

impl EditingKeys {
    pub fn read() -> Self {
        use SpecialCodeIndex as Index;
        let usual =
            [(Index::VERASE, 'h'), (Index::VKILL, 'u'), (Index::VWERASE, 'w'), (Index::VEOF, 'd')];
        let chosen = |modes: Termios| usual.map(|(index, key)| (modes.special_codes[index], key));
        Self(termios::tcgetattr(io::stdin()).map(chosen).map(Vec::from).unwrap_or_default())
    }

    pub fn translate(&self, key: KeyEvent) -> KeyEvent {
        let byte = match (key.code, key.modifiers) {
            (KeyCode::Char(c @ 'a'..='z'), KeyModifiers::CONTROL) => c as u8 - b'a' + 1,
            (KeyCode::Char(c @ '!'..='~'), KeyModifiers::NONE) => c as u8,
            _ => return key,
        };
        let usual = self.0.iter().find(|&&(chosen, _)| chosen == byte);
        usual.map_or(key, |&(_, c)| KeyEvent::new(KeyCode::Char(c), KeyModifiers::CONTROL))
    }
}

/// Brings the signals of job control, and the closing of the terminal, to the loop.
pub struct JobWatch(Receiver<JobEvent>);

impl JobWatch {
    /// With `has_terminal`, the terminal has to be given back before a stop.
    pub fn start(reactor: &Reactor, has_terminal: bool) -> io::Result<Self> {
        let (poster, events) = reactor.mailbox();
        let mut caught = Vec::from_iter((!ignores_hang_up()).then_some(SIGHUP));
        if has_terminal {
            caught.extend([SIGQUIT, SIGTSTP, SIGCONT]);
            let poster = poster.clone();
            spawn("terminal", move || wait_for_close(&poster))?;
        }
        let mut signals = signal_hook::iterator::Signals::new(caught)?;
        spawn("job control", move || {
            for signal in signals.forever() {
                match signal {
                    SIGTSTP => drop(poster.post(JobEvent::Stop)),
                    SIGCONT => drop(poster.post(JobEvent::Continued)),
                    SIGQUIT => report_fatal(&poster, FatalSignal::Quit),
                    _ => report_fatal(&poster, FatalSignal::HangUp),
                }
            }
        })?;
        Ok(Self(events))
    }

    pub fn poll(&self) -> Option<JobEvent> {
        self.0.try_recv().ok()
    }
}

/// The process dies even if the loop is stuck, or has ended and waits for a slow reader.
fn report_fatal(poster: &Poster<JobEvent>, signal: FatalSignal) {
    let deadline = spawn("deadline", move || {
        std::thread::sleep(TIME_TO_SAVE);
        die_of(signal);
    });
    if deadline.is_err() || !poster.post(JobEvent::Fatal(signal)) {
        die_of(signal);
    }
}

/// A terminal may close with no SIGHUP, and `crossterm` would then go on polling it for ever.
fn wait_for_close(poster: &Poster<JobEvent>) {
    let stdin = io::stdin();
    let mut watched = [PollFd::new(&stdin, PollFlags::empty())];
    while rustix::event::poll(&mut watched, None) == Err(rustix::io::Errno::INTR) {}
    if watched[0].revents().contains(PollFlags::HUP) {
        report_fatal(poster, FatalSignal::HangUp);
    }
}

/// As under `nohup`. Where the system does not tell, having no terminal is the sign.
pub fn ignores_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()) {
        Some(mask) => mask & 1 << (SIGHUP - 1) != 0,
        None => !io::stdout().is_terminal() && !io::stderr().is_terminal(),
    }
}

/// Ends the process as the signal would have. The peer is not told, so the game can be resumed.
pub fn die_of(signal: FatalSignal) {
    super::restore();
    emulate_default_handler(if signal == FatalSignal::Quit { SIGQUIT } else { SIGHUP }).ok();
}

pub(super) fn is_in_foreground() -> bool {
    termios::tcgetpgrp(io::stdin()).ok().is_none_or(|group| group == process::getpgrp())
}

/// Under `ssh -t HOST t3` there is no shell in which to type `fg`, so a stop would be for ever.
pub(super) fn has_shell() -> bool {
    process::getsid(None).ok() != Some(process::getpgrp())
}

pub(super) fn stop() {
    emulate_default_handler(SIGTSTP).ok();
}

pub(super) fn size() -> Option<(u16, u16)> {
    termios::tcgetwinsize(io::stdout()).ok().map(|size| (size.ws_col, size.ws_row))
}
