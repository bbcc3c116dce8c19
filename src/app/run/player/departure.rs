//! What stops a player from outside: signals, job control and output that fails.

use std::io::ErrorKind;

use super::PlayerLoop;
use crate::Time;
use crate::app::failure::Failure;
use crate::app::os::input::resize_event;
use crate::app::os::terminal::{self, FatalSignal, JobEvent, Terminal};
use crate::app::session::{Exit, GameResult};
use crate::app::ui::{Report, Stage, messages};

/// Why this side is leaving, where that is not the protocol's doing.
#[derive(Default)]
pub(super) struct Departure {
    pub status: Option<Exit>,
    pub signals: usize,
    pub lost_stdout: bool,
    pub fatal_signal: Option<FatalSignal>,
    pub lost_pgn: bool,
    /// Shown last, where the full screen cannot hide it.
    pub failure: Option<Failure>,
}

impl PlayerLoop {
    pub(super) fn watch_for_trouble(&mut self, now: Time, departure: &mut Departure) {
        while let Some(status) = self.reactor.poll_signal() {
            departure.signals += 1;
            self.leave(now, status, departure);
            if departure.signals > 1 {
                self.channel.protocol().stop_waiting();
            }
        }
        if let Some(kind) = self.console.stdout_failure()
            && !std::mem::replace(&mut departure.lost_stdout, true)
            && !self.frontend.model.is_decided()
        {
            if self.console.has_lost_its_terminal() {
                departure.fatal_signal = Some(FatalSignal::HangUp);
                return;
            }
            self.frontend.note(format!("t3: cannot write to stdout ({kind}), so this side quits"));
            self.leave(now, Exit::Quit, departure);
        }
    }

    pub(super) fn follow_job_control(&mut self, departure: &mut Departure) {
        while let Some(event) = self.jobs.poll() {
            match (event, &mut self.terminal) {
                (JobEvent::Fatal(signal), _) => departure.fatal_signal = Some(signal),
                (JobEvent::Stop, Some(terminal)) => {
                    self.console.flush(&mut self.reactor, true);
                    terminal.stop();
                }
                (JobEvent::Continued, Some(terminal)) => terminal.mark_lost(),
                (_, None) => {}
            }
        }
        match self.terminal.as_mut().map(Terminal::reclaim) {
            Some(Ok(true)) => self.frontend.handle_terminal(resize_event()),
            Some(Err(_)) => departure.fatal_signal = Some(FatalSignal::HangUp),
            _ => {}
        }
    }

    /// A result that has been reached stands, whatever cuts the close short.
    pub(super) fn leave(&mut self, now: Time, status: Exit, departure: &mut Departure) {
        if !self.frontend.model.is_decided() {
            departure.status.get_or_insert(status);
        }
        self.channel.protocol().command(now, self.frontend.leave());
    }

    /// Gives the terminal back, writes the last lines, and returns the exit status.
    pub(super) fn exit(mut self, status: Exit, departure: &Departure) -> Exit {
        if let Some(signal) = departure.fatal_signal {
            self.die_of(signal);
            return Exit::LocalFailure;
        }
        if let Some(terminal) = self.terminal.take() {
            self.console.flush(&mut self.reactor, true);
            drop(terminal);
        }
        self.frontend.show(Report::Exiting);
        departure.failure.iter().for_each(|why| self.frontend.output.warn(format!("t3: {why}")));
        self.flush(departure);
        // A reader that stops at the result has all it wanted. A full disk is another matter.
        let lost_output =
            self.console.stdout_failure().filter(|&kind| kind != ErrorKind::BrokenPipe);
        if let Some(kind) = lost_output {
            self.frontend.output.warn(format!("t3: cannot write to stdout ({kind})"));
            messages::summary(&self.frontend.model).inspect(|text| self.frontend.output.warn(text));
        }
        self.flush(departure);
        match status {
            Exit::Result if departure.lost_pgn => Exit::LocalFailure,
            Exit::Result if lost_output.is_some() => Exit::Quit,
            _ => status,
        }
    }

    fn flush(&mut self, departure: &Departure) {
        self.console.write(&mut self.frontend.output);
        self.console.flush(&mut self.reactor, departure.signals > 0);
    }

    /// The peer is not told, so the game can be resumed. What there is of it goes to `--pgn`.
    fn die_of(mut self, signal: FatalSignal) {
        if self.frontend.model.stage == Stage::Playing {
            let moves = self.frontend.model.game.moves().to_vec();
            self.record(GameResult::Unfinished, "interrupted", &moves).ok();
        }
        self.console.flush(&mut self.reactor, true);
        // This also ends an engine.
        drop(self);
        terminal::die_of(signal);
    }
}
