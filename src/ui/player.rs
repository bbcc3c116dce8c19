//! Stands between the user and a protocol: decides what is sent when, and keeps the view current.

use super::lines::{Line, Lines};
use super::queue::Queue;
use super::words::Word;
use super::{Gesture, Output, Report, Scene, Stage, View, wording};
use crate::Time;
use crate::play::{Command, Event, NOT_YOUR_TURN, Special};

const MAX_REJECTIONS_IN_A_ROW: usize = 100;

/// Where this side's moves come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Terminal,
    /// A pipe or a file.
    Script,
    Bot,
}

pub struct Player {
    pub scene: Scene,
    pub output: Output,
    view: Box<dyn View>,
    source: Source,
    lines: Lines,
    queue: Queue,
    input_ended: bool,
    /// The move that the protocol has neither played nor rejected yet, as it was typed.
    pending: Option<String>,
    rejections: usize,
    leaving: bool,
}

impl Player {
    pub fn new(scene: Scene, view: Box<dyn View>, source: Source) -> Self {
        Self {
            scene,
            output: Output::default(),
            view,
            source,
            lines: Lines::default(),
            queue: Queue::default(),
            input_ended: false,
            pending: None,
            rejections: 0,
            leaving: false,
        }
    }

    pub fn show(&mut self, report: Report) {
        self.view.show(&self.scene, report, &mut self.output);
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.show(Report::Event(Event::Note(text.into())));
    }

    pub fn refresh(&mut self, now: Time) -> Option<Time> {
        self.view.refresh(now, &self.scene, &mut self.output)
    }

    pub fn holds_exit(&self) -> bool {
        !self.leaving && self.view.holds_exit()
    }

    pub fn wants_input(&self) -> bool {
        !self.input_ended && self.queue.has_room()
    }

    pub fn handle_input(&mut self, bytes: &[u8]) {
        if self.source == Source::Terminal {
            self.show(Report::Entered);
        }
        self.lines.feed(bytes).iter().for_each(|line| self.enqueue(line));
    }

    pub fn handle_end_of_input(&mut self) {
        if let Some(line) = self.lines.finish() {
            self.enqueue(&line);
        }
        self.input_ended = true;
    }

    /// Tells whether the user pressed Ctrl-C, which raw mode does not turn into a signal.
    pub fn handle_terminal(&mut self, event: crossterm::event::Event) -> bool {
        let gesture = self.view.handle_terminal(&self.scene, event);
        if let Some(Gesture::Line(text)) = &gesture {
            self.enqueue(&Line::Text(text.clone()));
        }
        gesture == Some(Gesture::Interrupt)
    }

    fn enqueue(&mut self, line: &Line) {
        for word in self.scene.vocabulary.parse(line) {
            match (self.source, word) {
                (Source::Script, word) => self.queue.push_scripted(word),
                (Source::Bot, Word::Move { typed, .. }) => {
                    self.reject(typed, "the computer plays this side");
                }
                (_, word) => self.queue.push_at_once(word),
            }
        }
    }

    pub fn handle_event(&mut self, now: Time, event: Event) {
        self.scene.apply(now, &event);
        match event {
            Event::Rejected { input, reason } => {
                let pending = self.pending.take();
                self.scene.our_turn |= pending.is_some();
                return self.reject(pending.unwrap_or(input), &reason);
            }
            Event::Moved { by, .. } if by == self.scene.side => {
                (self.pending, self.rejections) = (None, 0);
            }
            Event::Turn | Event::Ended(_) => self.pending = None,
            _ => {}
        }
        self.show(Report::Event(event));
    }

    fn reject(&mut self, input: String, reason: &str) {
        self.show(Report::Event(Event::Rejected { input, reason: reason.into() }));
        self.rejections += 1;
        if self.source != Source::Terminal && self.rejections == MAX_REJECTIONS_IN_A_ROW {
            self.note(format!("Quitting after {MAX_REJECTIONS_IN_A_ROW} rejections in a row."));
            self.input_ended = true;
            self.queue.give_up();
        }
    }

    /// The command for a move, whether typed or the bot's.
    pub fn offer_move(&mut self, typed: String, text: String) -> Command {
        if std::mem::take(&mut self.scene.our_turn) {
            self.pending = Some(typed);
        }
        Command::Move(text)
    }

    /// Stops taking input, as the program is on its way out.
    pub fn leave(&mut self) -> Command {
        (self.leaving, self.input_ended, self.scene.our_turn) = (true, true, false);
        self.queue = Queue::default();
        Command::Quit
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        while let Some(word) = self.queue.pop(&self.scene) {
            if let Some(command) = self.act_on(word) {
                return Some(command);
            }
        }
        let has_run_out = self.input_ended && self.queue.is_empty() && self.scene.our_turn;
        (has_run_out && !self.leaving).then(|| {
            self.note("The input has ended and a move is due, so this side quits.");
            self.leave()
        })
    }

    fn act_on(&mut self, word: Word) -> Option<Command> {
        let (playing, relayed) =
            (self.scene.stage == Stage::Playing, self.scene.vocabulary.relayed);
        match word {
            Word::Move { typed, text } if self.scene.our_turn || relayed => {
                return Some(self.offer_move(typed, text));
            }
            Word::Move { typed, .. } => self.reject(typed, NOT_YOUR_TURN),
            Word::Resign if playing || relayed => {
                (self.scene.our_turn, self.scene.is_resigning) = (false, playing);
                return Some(Command::Resign);
            }
            Word::Resign => {
                self.reject("resign".into(), "no game is under way: type quit to leave")
            }
            Word::Quit => return Some(self.leave()),
            Word::Special(special) => {
                // After these two, the referee says who moves next.
                self.scene.our_turn &= !matches!(special, Special::Autoplay | Special::Restart);
                return Some(Command::Special(special));
            }
            Word::Verbatim(text) => return Some(Command::Verbatim(text)),
            Word::Help => self.show(Report::Help(wording::help(&self.scene.vocabulary))),
            Word::Board => self.show(Report::Board),
            Word::Stats => self.show(Report::Stats),
            Word::Bad { typed, reason } => self.reject(typed, &reason),
        }
        None
    }
}
