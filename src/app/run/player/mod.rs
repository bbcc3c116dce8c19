//! The loop of every mode in which this side is a player.

mod departure;

use std::time::Duration;

use departure::Departure;

use super::channel::Channel;
use crate::app::failure::Failure;
use crate::app::os::input::InputEvent;
use crate::app::os::pgn_file::PgnFile;
use crate::app::os::terminal::{FatalSignal, JobWatch, Terminal};
use crate::app::os::{BotWorker, Console, Input, Reactor, logger};
use crate::app::session::{Exit, GameEvent, GameResult};
use crate::app::ui::{Frontend, Report, pgn};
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

impl PlayerLoop {
    pub fn run(mut self) -> Exit {
        let mut departure = Departure::default();
        let status = self
            .play(&mut departure)
            .and_then(|status| self.channel.finish().map(|()| status))
            .unwrap_or_else(|failure| departure.failure.insert(failure).exit);
        self.exit(status, &departure)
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
