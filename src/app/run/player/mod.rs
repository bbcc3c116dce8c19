//! The loop of every mode in which this side is a player.

mod departure;
pub mod files;
pub mod journal;

use std::time::Duration;

use departure::Departure;
use files::Files;
use journal::Journal;

use super::channel::Channel;
use super::tracer::Tracer;
use crate::app::failure::Failure;
use crate::app::os::input::InputEvent;
use crate::app::os::terminal::{FatalSignal, JobWatch, Terminal};
use crate::app::os::{BotWorker, Console, Input, Reactor, logger};
use crate::app::session::{Command, Exit, GameEvent, Special, Verdict};
use crate::app::ui::{Frontend, Report, Stage};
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
    pub journal: Journal,
    pub files: Files,
    pub terminal: Option<Terminal>,
    pub jobs: JobWatch,
    pub tracer: Option<Tracer>,
}

impl PlayerLoop {
    pub fn run(mut self) -> Exit {
        let mut departure = Departure::default();
        self.journal.recover(&mut self.files);
        self.show(self.reactor.now());
        let status = self
            .play(&mut departure)
            .and_then(|status| self.save_at_the_end().map(|()| status))
            .unwrap_or_else(|failure| departure.failure.insert(failure).exit);
        self.exit(status, &departure)
    }

    fn play(&mut self, departure: &mut Departure) -> Result<Exit, Failure> {
        let mut was_over = false;
        loop {
            self.follow_job_control(departure);
            let now = self.reactor.now();
            self.note_what_is_shown();
            let has_more_datagrams = self.channel.receive(now, self.console.is_backed_up());
            self.channel.protocol().handle_timeout(now);
            self.take_events(now);
            self.watch_for_trouble(now, departure);
            let had_room = self.wants_input();
            let has_more_input = self.take_input(now, departure);
            if departure.fatal_signal.is_some() {
                return Ok(Exit::LocalFailure);
            }
            if let Err(failure) = self.take_turns(now).and_then(|()| self.transmit(now)) {
                self.leave(now, failure.exit, departure);
                departure.failure = Some(failure);
                continue;
            }
            // Sending can be the last step of a close.
            self.channel.protocol().handle_timeout(now);
            self.take_events(now);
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
            // What was played may have made room for input that is already waiting.
            let has_new_room = !had_room && self.wants_input();
            let at_once = (has_more_datagrams || has_more_input || has_new_room).then_some(now);
            let next_row = self.tracer.as_ref().and_then(Tracer::poll_timeout);
            let deadlines =
                [at_once, self.channel.poll_timeout(), next_delayed, redraw_at, next_row];
            self.reactor.wait(earliest(deadlines))?;
        }
    }

    fn wants_input(&self) -> bool {
        self.frontend.wants_input() && !self.console.is_backed_up()
    }

    /// Tells whether more may be waiting.
    fn take_input(&mut self, now: Time, departure: &mut Departure) -> bool {
        match self.input.as_ref().filter(|_| self.wants_input()).and_then(Input::poll) {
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
                return false;
            }
        }
        true
    }

    fn take_events(&mut self, now: Time) {
        let events = Vec::from_iter(std::iter::from_fn(|| self.channel.protocol().poll_event()));
        self.journal.record(now, &events, self.channel.peer(), &mut self.files);
        self.journal.reports.drain(..).for_each(|report| self.frontend.show(report));
        for event in events {
            if let Some(text) = mark_for(&event) {
                self.channel.tap().mark(now, &text);
            }
            self.frontend.handle_event(now, event);
        }
    }

    fn save_again(&mut self) -> bool {
        self.journal.save_again(self.channel.peer(), &mut self.files)
    }

    fn transmit(&mut self, now: Time) -> Result<(), Failure> {
        self.journal.save(self.channel.peer(), &mut self.files);
        self.channel.transmit(now)
    }

    fn note_what_is_shown(&mut self) {
        if self.console.queued() == 0 && self.console.stdout_failure().is_none() {
            self.journal.on_shown();
        }
    }

    fn take_turns(&mut self, now: Time) -> Result<(), Failure> {
        loop {
            self.take_events(now);
            self.frontend.model.stats = self.channel.protocol().stats();
            if self.console.is_backed_up() {
                return Ok(());
            }
            let peer = self.channel.peer();
            self.frontend.model.is_link_full = peer.is_some_and(|peer| !peer.has_room());
            self.frontend.model.has_chat_on_its_way =
                peer.is_some_and(|it| it.has_chat_on_its_way());
            let clock = peer.and_then(|peer| peer.clock_reading(now));
            let command = match (self.frontend.poll_command(), &mut self.bot) {
                (None, Some(bot)) if self.frontend.model.our_turn => {
                    let choice = bot.poll_move(&self.frontend.model.game, clock)?;
                    choice.map(|text| self.frontend.offer_move(text.clone(), text))
                }
                (command, _) => command,
            };
            let Some(command) = command else { return Ok(()) };
            // The peer is told that an adjourned game is saved, so it must be.
            if command == Command::Special(Special::Adjourn)
                && !self.save_again()
                && let Some(why) = &self.journal.trouble
            {
                let why = format!("{why}: mend that and try again, or play on");
                self.frontend.reject(Special::Adjourn.word().into(), &why);
            } else {
                self.channel.protocol().command(now, command);
            }
        }
    }

    fn take_reports(&mut self) {
        for report in self.channel.tap().reports.drain(..).chain(self.journal.reports.drain(..)) {
            if let (Some(tracer), Report::Traced(entry)) = (&mut self.tracer, &report) {
                tracer.push(entry.clone());
            }
            self.frontend.show(report);
        }
    }

    fn show(&mut self, now: Time) -> Option<Time> {
        self.frontend.model.stats = self.channel.protocol().stats();
        self.channel.follow_link(now);
        self.frontend.model.injected_losses = self.channel.tap().losses;
        self.take_reports();
        for line in self.tracer.as_mut().map_or(Vec::new(), |tracer| tracer.advance(now)) {
            self.frontend.show(Report::Log(line));
        }
        logger::take_lines().into_iter().for_each(|line| self.frontend.show(Report::Log(line)));
        if let Some(terminal) = &mut self.terminal
            && self.frontend.model.stage != Stage::Connecting
        {
            terminal.capture_mouse();
        }
        let redraw_at = match &self.terminal {
            Some(terminal) if !terminal.is_ours() => Some(now + FOREGROUND_CHECK),
            _ if self.console.is_backed_up() => None,
            _ => self.frontend.refresh(now),
        };
        self.console.write(&mut self.frontend.output);
        redraw_at
    }
}

/// What the diagram says of an event, if anything.
fn mark_for(event: &GameEvent) -> Option<String> {
    Some(match event {
        GameEvent::Started(start) => {
            let mark = start.game.kind().mark(start.side);
            // PROTOCOL.md writes X and O, but white and black.
            format!("plays {}", if mark.len() == 1 { mark.to_uppercase() } else { mark.into() })
        }
        GameEvent::Silent(_) => "has no answer".into(),
        GameEvent::Restored => "has an answer again".into(),
        GameEvent::Ended(end) => match end.verdict {
            Verdict::Win => "wins".into(),
            Verdict::Loss => "loses".into(),
            Verdict::Draw => "draws".into(),
            Verdict::Abandoned => format!("no result ({})", end.reason),
        },
        _ => return None,
    })
}
