//! The loop of every mode in which this side is a player.

use std::io::ErrorKind;

use super::channel::Channel;
use crate::app::failure::Failure;
use crate::app::os::input::InputEvent;
use crate::app::os::pgn_file::PgnFile;
use crate::app::os::terminal::FullScreen;
use crate::app::os::{BotWorker, Console, Input, Reactor, logger, terminal};
use crate::app::session::{End, Exit, GameEvent};
use crate::app::ui::{Frontend, Report, pgn};
use crate::game::Side;
use crate::{Time, earliest};

pub struct PlayerLoop {
    pub reactor: Reactor,
    pub console: Console,
    pub channel: Box<dyn Channel>,
    pub frontend: Frontend,
    pub input: Option<Input>,
    pub bot: Option<BotWorker>,
    pub pgn: Option<PgnFile>,
    pub full_screen: Option<FullScreen>,
}

/// Why this side is leaving, where that is not the protocol's doing.
#[derive(Default)]
struct Departure {
    status: Option<Exit>,
    signals: usize,
    lost_stdout: bool,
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
        if let Some(full_screen) = self.full_screen.take() {
            self.console.flush(&mut self.reactor, true);
            drop(full_screen);
        }
        self.frontend.show(Report::Exiting);
        departure.failure.iter().for_each(|why| self.frontend.output.warn(format!("t3: {why}")));
        self.console.write(&mut self.frontend.output);
        self.console.flush(&mut self.reactor, departure.signals > 0);
        match self.console.stdout_failure() {
            // A reader that stops at the result has all it wanted. A full disk is another matter.
            Some(kind) if kind != ErrorKind::BrokenPipe && status == Exit::Result => Exit::Quit,
            _ => status,
        }
    }

    fn play(&mut self, departure: &mut Departure) -> Result<Exit, Failure> {
        let mut was_over = false;
        loop {
            let now = self.reactor.now();
            let has_more_datagrams = self.channel.receive(now, self.console.is_backed_up());
            self.channel.protocol().handle_timeout(now);
            self.take_events(now);
            self.watch_for_trouble(now, departure);
            let has_more_input = self.take_input(now, departure);
            if let Err(failure) = self.take_turns(now).and_then(|()| self.channel.transmit(now)) {
                self.leave(now, failure.exit, departure);
                departure.failure = Some(failure);
                continue;
            }
            // Sending can be the last step of a close.
            self.channel.protocol().handle_timeout(now);
            self.take_events(now);
            let status = self.channel.protocol().exit();
            if status.is_some() && !std::mem::replace(&mut was_over, true) {
                self.frontend.show(Report::Finished);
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
                terminal::hang_up();
            }
            self.frontend.note(format!("t3: cannot write to stdout ({kind}), so this side quits"));
            self.leave(now, Exit::Quit, departure);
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
            Some(InputEvent::Terminal(event)) => {
                if self.frontend.handle_terminal(event) {
                    self.leave(now, Exit::Interrupted, departure);
                }
            }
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

    fn take_events(&mut self, now: Time) {
        while let Some(event) = self.channel.protocol().poll_event() {
            if let GameEvent::Ended(end) = &event {
                self.record(end);
            }
            self.frontend.handle_event(now, event);
        }
    }

    fn take_turns(&mut self, now: Time) -> Result<(), Failure> {
        loop {
            self.take_events(now);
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
        let redraw_at = if self.console.is_backed_up() { None } else { self.frontend.refresh(now) };
        self.console.write(&mut self.frontend.output);
        redraw_at
    }

    fn record(&mut self, end: &End) {
        let model = &self.frontend.model;
        let result = end.verdict.result(model.side);
        let Some(file) =
            self.pgn.as_mut().filter(|_| result.is_finished() || !end.moves.is_empty())
        else {
            return;
        };
        let name = |side| if side == model.side { &model.own_name } else { &model.peer_name };
        let names = Side::BOTH.map(|side| name(side).as_deref().unwrap_or("?"));
        let round = Some(model.series.current());
        let record = pgn::PgnGame { names, round, result, reason: end.reason, moves: &end.moves };
        if let Err(text) = file.append(&record) {
            self.frontend.note(text);
        }
    }
}
