//! The loop of every mode in which this side is a player.

use std::io::ErrorKind;
use std::time::Duration;

use super::channel::Channel;
use crate::app::failure::Failure;
use crate::app::os::input::{InputEvent, resize_event};
use crate::app::os::pgn_file::PgnFile;
use crate::app::os::terminal::{FatalSignal, JobEvent, JobWatch, Terminal};
use crate::app::os::{BotWorker, Console, Input, Reactor, logger, terminal};
use crate::app::session::{Exit, GameEvent, GameResult};
use crate::app::ui::{Frontend, Report, Stage, messages, pgn};
use crate::game::Side;
use crate::{Time, earliest};

/// No signal tells a running job that `fg` has brought it back, so it has to look.
const FOREGROUND_CHECK: Duration = Duration::from_millis(200);

pub struct PlayerLoop {
    pub reactor: Reactor,
    pub console: Console,
    pub channel: Box<dyn Channel>,
    pub frontend: Frontend,
    pub input: Option<Input>,
    pub bot: Option<BotWorker>,
    pub pgn: Option<PgnFile>,
    pub terminal: Option<Terminal>,
    pub jobs: JobWatch,
}

/// Why this side is leaving, where that is not the protocol's doing.
#[derive(Default)]
struct Departure {
    status: Option<Exit>,
    signals: usize,
    lost_stdout: bool,
    fatal_signal: Option<FatalSignal>,
    lost_pgn: bool,
    /// Shown last, where the full screen cannot hide it.
    failure: Option<Failure>,
}

impl PlayerLoop {
    pub fn run(mut self) -> Exit {
        let mut departure = Departure::default();
        let status = self
            .play(&mut departure)
            .and_then(|status| self.channel.finish().map(|()| status))
            .unwrap_or_else(|failure| departure.failure.insert(failure).exit);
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
        self.flush(&departure);
        // A reader that stops at the result has all it wanted. A full disk is another matter.
        let lost_output =
            self.console.stdout_failure().filter(|&kind| kind != ErrorKind::BrokenPipe);
        if let Some(kind) = lost_output {
            self.frontend.output.warn(format!("t3: cannot write to stdout ({kind})"));
            messages::summary(&self.frontend.model).inspect(|text| self.frontend.output.warn(text));
        }
        self.flush(&departure);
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

    fn play(&mut self, departure: &mut Departure) -> Result<Exit, Failure> {
        let mut was_over = false;
        loop {
            self.follow_job_control(departure);
            let now = self.reactor.now();
            let has_more_datagrams = self.channel.receive(now, self.console.is_backed_up());
            self.channel.protocol().handle_timeout(now);
            self.take_events(now, departure);
            self.watch_for_trouble(now, departure);
            let has_more_input = self.take_input(now, departure);
            if departure.fatal_signal.is_some() {
                return Ok(Exit::LocalFailure);
            }
            if let Err(failure) =
                self.take_turns(now, departure).and_then(|()| self.channel.transmit(now))
            {
                self.leave(now, failure.exit, departure);
                departure.failure = Some(failure);
                continue;
            }
            // Sending can be the last step of a close.
            self.channel.protocol().handle_timeout(now);
            self.take_events(now, departure);
            let status = self.channel.protocol().exit();
            if status.is_some() && !std::mem::replace(&mut was_over, true) {
                self.frontend.finish();
            }
            let redraw_at = self.show(now);
            let next_delayed = self.channel.tap().poll_timeout();
            let is_done = status.is_some() && next_delayed.is_none() && !self.frontend.holds_exit();
            if is_done || departure.signals > 1 {
                return Ok(departure.status.or(status).unwrap_or(Exit::Result));
            }
            let at_once = (has_more_datagrams || has_more_input).then_some(now);
            let deadlines = [at_once, self.channel.poll_timeout(), next_delayed, redraw_at];
            self.reactor.wait(earliest(deadlines))?;
        }
    }

    fn watch_for_trouble(&mut self, now: Time, departure: &mut Departure) {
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

    fn follow_job_control(&mut self, departure: &mut Departure) {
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
    fn leave(&mut self, now: Time, status: Exit, departure: &mut Departure) {
        if !self.frontend.model.is_decided() {
            departure.status.get_or_insert(status);
        }
        self.channel.protocol().command(now, self.frontend.leave());
    }

    /// Tells whether more may be waiting.
    fn take_input(&mut self, now: Time, departure: &mut Departure) -> bool {
        let is_wanted = self.frontend.wants_input() && !self.console.is_backed_up();
        match self.input.as_ref().filter(|_| is_wanted).and_then(Input::poll) {
            Some(InputEvent::Bytes(bytes)) => self.frontend.handle_input(&bytes),
            Some(InputEvent::Terminal(event)) => self.frontend.handle_terminal(event),
            Some(InputEvent::Pause) => self.frontend.handle_pause(),
            Some(InputEvent::Interrupt) => self.leave(now, Exit::Interrupted, departure),
            Some(InputEvent::HungUp) => departure.fatal_signal = Some(FatalSignal::HangUp),
            Some(InputEvent::Ended(error)) => {
                error
                    .iter()
                    .for_each(|why| self.frontend.note(format!("Cannot read stdin: {why}")));
                self.frontend.handle_end_of_input();
            }
            None => {
                // Playing a queued move may make room for input that is already waiting.
                return !is_wanted && self.frontend.model.our_turn && !self.console.is_backed_up();
            }
        }
        true
    }

    fn take_events(&mut self, now: Time, departure: &mut Departure) {
        while let Some(event) = self.channel.protocol().poll_event() {
            if let GameEvent::Ended(end) = &event {
                let result = end.verdict.result(self.frontend.model.side);
                let unsaved = self.record(result, end.reason, &end.moves).err();
                departure.lost_pgn |= unsaved.is_some();
                unsaved.into_iter().for_each(|text| self.frontend.show(Report::Unsaved(text)));
            }
            self.frontend.handle_event(now, event);
        }
    }

    fn take_turns(&mut self, now: Time, departure: &mut Departure) -> Result<(), Failure> {
        loop {
            self.take_events(now, departure);
            self.frontend.model.stats = self.channel.protocol().stats();
            if self.console.is_backed_up() {
                return Ok(());
            }
            let command = match (self.frontend.poll_command(), &mut self.bot) {
                (None, Some(bot)) if self.frontend.model.our_turn => {
                    let choice = bot.poll_move(&self.frontend.model.game)?;
                    choice.map(|text| self.frontend.offer_move(text.clone(), text))
                }
                (command, _) => command,
            };
            let Some(command) = command else { return Ok(()) };
            self.channel.protocol().command(now, command);
        }
    }

    fn show(&mut self, now: Time) -> Option<Time> {
        self.frontend.model.stats = self.channel.protocol().stats();
        let tap = self.channel.tap();
        self.frontend.model.injected_losses = tap.losses;
        tap.reports.drain(..).for_each(|report| self.frontend.show(report));
        logger::take_lines().into_iter().for_each(|line| self.frontend.show(Report::Log(line)));
        let redraw_at = match &self.terminal {
            Some(terminal) if !terminal.is_ours() => Some(now + FOREGROUND_CHECK),
            _ if self.console.is_backed_up() => None,
            _ => self.frontend.refresh(now),
        };
        self.console.write(&mut self.frontend.output);
        redraw_at
    }

    /// Appends the game to `--pgn`. The error is for the user, and holds the game.
    fn record(&mut self, result: GameResult, reason: &str, moves: &[String]) -> Result<(), String> {
        let model = &self.frontend.model;
        let Some(file) = self.pgn.as_mut().filter(|_| result.is_finished() || !moves.is_empty())
        else {
            return Ok(());
        };
        let name = |side| if side == model.side { &model.own_name } else { &model.peer_name };
        let names = Side::BOTH.map(|side| name(side).as_deref().unwrap_or("?"));
        let round = Some(model.series.current());
        file.append(&pgn::PgnGame { names, round, result, reason, moves })
    }
}
