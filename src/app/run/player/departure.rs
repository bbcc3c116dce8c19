//! What stops a player from outside: signals, job control and output that fails.

use std::io::ErrorKind;

use super::PlayerLoop;
use super::files::{Saving, command_line};
use crate::Time;
use crate::app::failure::Failure;
use crate::app::os::input::resize_event;
use crate::app::os::terminal::{self, FatalSignal, JobEvent, Terminal};
use crate::app::protocol::peer::is_final_refusal;
use crate::app::session::{End, Exit, GameEvent, Verdict, reason};
use crate::app::ui::{Report, Stage, messages};
use crate::util::text::escape;

/// Why this side is leaving, where that is not the protocol's doing.
#[derive(Default)]
pub(super) struct Departure {
    pub status: Option<Exit>,
    pub signals: usize,
    pub lost_stdout: bool,
    pub fatal_signal: Option<FatalSignal>,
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
        let has_whole_trace = self.finish_trace();
        self.frontend.show(Report::Exiting);
        departure.failure.iter().for_each(|why| self.frontend.output.warn(format!("t3: {why}")));
        self.flush(departure);
        // A reader that stops at the result has all it wanted. A full disk is another matter.
        let lost_output =
            self.console.stdout_failure().filter(|&kind| kind != ErrorKind::BrokenPipe);
        if let Some(kind) = lost_output {
            self.frontend.output.warn(format!("t3: cannot write to stdout ({kind})"));
            if let Some(summary) = messages::summary(&self.frontend.model) {
                self.frontend.output.warn(summary);
            }
        }
        self.flush(departure);
        self.close_files(status);
        self.flush(departure);
        match status {
            Exit::Result if self.journal.has_lost_pgn && !self.files.keeps_finished_games => {
                Exit::LocalFailure
            }
            Exit::Result if !has_whole_trace => Exit::LocalFailure,
            Exit::Result if lost_output.is_some() => Exit::Quit,
            _ => status,
        }
    }

    /// Writes the rest of the diagram. Returns false if its file is incomplete.
    fn finish_trace(&mut self) -> bool {
        self.take_reports();
        let Some(tracer) = self.tracer.take() else { return true };
        let (lines, outcome) = tracer.finish();
        lines.into_iter().for_each(|line| self.frontend.show(Report::Log(line)));
        if let Err(why) = &outcome {
            self.frontend.output.warn(format!("t3: {why}"));
        }
        outcome.is_ok()
    }

    /// The user asked for the file, so a game that is not in it is a failure.
    pub(super) fn save_at_the_end(&mut self) -> Result<(), Failure> {
        self.save_again();
        let (Saving::Named(_), Some(why), Some(mut saved)) =
            (&self.files.saving, &self.journal.trouble, self.journal.saved.clone())
        else {
            return Ok(());
        };
        saved.sheet.secret = None;
        let content = escape(saved.encode().trim_end());
        Err(Failure::local(format!("{why}. To keep the game, put this line in a file:\n{content}")))
    }

    /// Removes a saved game that is no longer needed. Says where the finished games are, and how to
    /// go on with an unfinished one.
    fn close_files(&mut self, status: Exit) {
        self.note_what_is_shown();
        let is_saved = self.save_again();
        if let Some(place) =
            self.files.place_of_finished_games().filter(|_| !self.journal.has_lost_pgn)
        {
            self.frontend.output.warn(format!("The record of the game is in {place}"));
        }
        let model = &self.frontend.model;
        let end = match &model.stage {
            Stage::Ended(end) => Some(end),
            _ => None,
        };
        if end.and_then(|end| end.detail.as_deref()).is_some_and(is_final_refusal) {
            // The peer's word removes only a game that the peer itself has just told us.
            if matches!(&self.files.saving, Saving::Automatic(Some(file)) if file.is_new) {
                self.files.remove_automatic_file();
            }
            return;
        }
        let has_played = model.peer.is_some();
        let was_adjourned = end.is_some_and(|end| end.reason == reason::ADJOURNED);
        let is_automatic = matches!(self.files.saving, Saving::Automatic(_));
        if let Some(saved) = &self.journal.saved {
            if has_played && is_saved {
                self.files.remove_outdated_copies(saved);
            }
            // An endless series is never over, but a quit between two games ends it well.
            let was_left_between_games = status == Exit::Result && !saved.series.is_over();
            // After an adjournment, or a closed terminal, the peer still counts on the game.
            let is_awaited = !saved.is_solo && (was_adjourned || end.is_none());
            let is_worthless = is_automatic && saved.is_blank() && !is_awaited;
            if saved.is_done() || (has_played && (was_left_between_games || is_worthless)) {
                self.files.remove_automatic_file();
                if is_worthless && was_adjourned {
                    self.frontend.output.warn("No move was made, so there is no game to keep.");
                }
                return;
            }
        }
        let is_asked = was_adjourned || is_automatic || self.frontend.is_typed();
        let line = match &self.journal.saved {
            Some(saved) if is_saved && is_asked => {
                let lead = if saved.series.is_over() {
                    "If the peer did not hear the end, tell it with"
                } else {
                    "The game is saved. To go on, type"
                };
                self.files.resume_command(saved).map(|command| format!("{lead}: {command}"))
            }
            // The peer has the game, and tells it to whoever comes in our place.
            _ if was_adjourned && status == Exit::PeerGone => {
                let sheet = self.journal.sheet();
                let secret = if sheet.secret.is_some() { messages::WITH_SECRET } else { "" };
                Some(format!("To go on, type: {}{secret}", command_line(&sheet.arguments)))
            }
            _ => None,
        };
        if let Some(line) = line {
            self.frontend.output.warn(line);
        }
    }

    fn flush(&mut self, departure: &Departure) {
        self.console.write(&mut self.frontend.output);
        self.console.flush(&mut self.reactor, departure.signals > 0);
    }

    /// The peer is not told, so the game can be resumed.
    fn die_of(mut self, signal: FatalSignal) {
        let now = self.reactor.now();
        self.take_events(now);
        let model = &self.frontend.model;
        if model.stage == Stage::Playing {
            let end = GameEvent::Ended(End {
                verdict: Verdict::Abandoned,
                reason: reason::INTERRUPTED,
                detail: None,
                moves: model.game.moves().into(),
                series: model.series,
            });
            self.journal.record(now, &[end], self.channel.peer(), &mut self.files);
        }
        self.console.flush(&mut self.reactor, true);
        self.terminal = None;
        self.finish_trace();
        self.journal.on_shown();
        self.close_files(Exit::LocalFailure);
        self.console.write(&mut self.frontend.output);
        self.console.flush(&mut self.reactor, true);
        // This also ends an engine.
        drop(self);
        terminal::die_of(signal);
    }
}
