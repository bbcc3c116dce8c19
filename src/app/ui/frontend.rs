//! Stands between the user and a protocol: decides what is sent when, and keeps the view current.

use super::decode::{Line, LineDecoder};
use super::movetext::Movetext;
use super::numbering::{Numbering, Placement};
use super::parse::{Entry, WrittenMove};
use super::queue::InputQueue;
use super::{KeyAction, Output, Report, Stage, View, ViewModel, messages};
use crate::Time;
use crate::app::session::{Command, GameEvent, NOT_YOUR_TURN, Special};
use crate::game::Game;

const MAX_REJECTIONS_IN_A_ROW: usize = 100;

/// Where this side's moves come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Terminal,
    /// A pipe or a file.
    Script,
    Bot,
}

pub struct Frontend {
    pub model: ViewModel,
    pub output: Output,
    view: Box<dyn View>,
    source: Source,
    lines: LineDecoder,
    movetext: Movetext,
    numbering: Numbering,
    queue: InputQueue,
    input_ended: bool,
    /// The move that the protocol has neither played nor rejected yet, as it was typed.
    pending: Option<String>,
    rejections: usize,
    leaving: bool,
}

impl Frontend {
    pub fn new(model: ViewModel, view: Box<dyn View>, source: Source) -> Self {
        Self {
            model,
            output: Output::default(),
            view,
            source,
            lines: LineDecoder::default(),
            movetext: Movetext::default(),
            numbering: Numbering::default(),
            queue: InputQueue::default(),
            input_ended: false,
            pending: None,
            rejections: 0,
            leaving: false,
        }
    }

    pub fn show(&mut self, report: Report) {
        self.view.show(&self.model, report, &mut self.output);
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.show(Report::Event(GameEvent::Note(text.into())));
    }

    pub fn refresh(&mut self, now: Time) -> Option<Time> {
        self.view.refresh(now, &self.model, &mut self.output)
    }

    pub fn holds_exit(&self) -> bool {
        !self.leaving && self.view.holds_exit()
    }

    pub fn wants_input(&self) -> bool {
        !self.input_ended && self.queue.has_room()
    }

    pub fn handle_input(&mut self, bytes: &[u8]) {
        // The decoder drops empty lines, but Enter alone ends the wait for a rematch.
        if self.source == Source::Terminal && bytes.trim_ascii().is_empty() {
            self.enqueue(&Line::Text(String::new()));
        }
        self.lines.feed(bytes).iter().for_each(|line| self.enqueue(line));
    }

    pub fn handle_end_of_input(&mut self) {
        if let Some(line) = self.lines.finish() {
            self.enqueue(&line);
        }
        if self.movetext.is_inside_brackets() {
            self.note("The input ends inside a comment or a variation: a } or a ) is missing.");
        }
        self.input_ended = true;
    }

    pub fn handle_terminal(&mut self, event: crossterm::event::Event) {
        let action = self.view.handle_terminal(&self.model, event, &mut self.output);
        self.handle_action(action);
    }

    pub fn handle_pause(&mut self) {
        let action = self.view.handle_pause(&self.model);
        self.handle_action(action);
    }

    fn handle_action(&mut self, action: Option<KeyAction>) {
        match action {
            Some(KeyAction::Line(text)) => self.enqueue(&Line::new(text)),
            Some(KeyAction::EndOfInput) => self.handle_end_of_input(),
            None => {}
        }
    }

    /// No more games will be played.
    pub fn finish(&mut self) {
        self.model.rematch_until = None;
        self.show(Report::Finished);
    }

    fn enqueue(&mut self, line: &Line) {
        let mut entries = self.model.vocabulary.parse_next(&mut self.movetext, line);
        if self.source != Source::Script {
            // What is typed by hand stands alone.
            (self.movetext, self.numbering) = Default::default();
            let is_blank = matches!(line, Line::Text(text) if text.trim().is_empty());
            entries.extend((is_blank && self.model.rematch_until.is_some()).then_some(Entry::Quit));
        }
        for entry in entries {
            match (self.source, entry) {
                (Source::Script, entry) => self.queue.push_scripted(entry),
                (Source::Bot, Entry::Move(written)) => {
                    self.reject(written.typed, "the computer plays this side");
                }
                (_, entry) => self.queue.push_at_once(entry),
            }
        }
    }

    pub fn handle_event(&mut self, now: Time, event: GameEvent) {
        self.model.apply(now, &event);
        match event {
            GameEvent::Rejected { input, reason } => {
                let pending = self.pending.take();
                self.model.is_resigning &= input != "resign";
                self.model.our_turn |= pending.is_some();
                return self.reject(pending.unwrap_or(input), &reason);
            }
            GameEvent::Moved { by, .. } if by == self.model.side => {
                (self.pending, self.rejections) = (None, 0);
            }
            GameEvent::Started(_) => self.numbering.on_new_game(),
            GameEvent::Turn | GameEvent::Ended(_) => self.pending = None,
            _ => {}
        }
        self.show(Report::Event(event));
    }

    fn reject(&mut self, input: String, reason: &str) {
        self.show(Report::Event(GameEvent::Rejected { input, reason: reason.into() }));
        self.rejections += 1;
        if self.source != Source::Terminal && self.rejections == MAX_REJECTIONS_IN_A_ROW {
            self.note(format!("Quitting after {MAX_REJECTIONS_IN_A_ROW} rejections in a row."));
            self.input_ended = true;
            self.queue.give_up();
        }
    }

    /// The command for a move, whether typed or the bot's.
    pub fn offer_move(&mut self, typed: String, text: String) -> Command {
        if std::mem::take(&mut self.model.our_turn) {
            self.pending = Some(typed);
        }
        Command::Move(text)
    }

    /// Stops taking input, as the program is on its way out.
    pub fn leave(&mut self) -> Command {
        (self.leaving, self.input_ended, self.model.our_turn) = (true, true, false);
        (self.queue, self.model.rematch_until) = (InputQueue::default(), None);
        Command::Quit
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        while let Some(entry) = self.queue.pop(&self.model) {
            if let Some(command) = self.act_on(entry) {
                return Some(command);
            }
        }
        let is_awaited = self.model.our_turn || self.model.rematch_until.is_some();
        (is_awaited && self.input_ended && self.queue.is_empty() && !self.leaving).then(|| {
            if self.model.our_turn {
                self.note("The input has ended and a move is due, so this side quits.");
            }
            self.leave()
        })
    }

    fn act_on(&mut self, entry: Entry) -> Option<Command> {
        let (playing, passes_text_on) =
            (self.model.stage == Stage::Playing, self.model.vocabulary.passes_text_on);
        match entry {
            Entry::Move(written) if self.model.our_turn || passes_text_on => {
                return self.play(written);
            }
            Entry::Move(written) if written.may_continue => {}
            Entry::Move(written) => self.reject(written.typed, NOT_YOUR_TURN),
            Entry::Number(moves_before) => self.numbering.on_number(moves_before),
            Entry::EndOfGame if self.numbering.on_result() && self.source == Source::Script => {
                self.note("The game in the input stops here, so this side quits.");
                return Some(self.leave());
            }
            Entry::EndOfGame | Entry::Annotation => {}
            Entry::Chat(text) => return Some(Command::Chat(text)),
            Entry::Resign if playing || passes_text_on => {
                (self.model.our_turn, self.model.is_resigning) = (false, playing);
                return Some(Command::Resign);
            }
            Entry::Resign => {
                self.reject("resign".into(), "no game is under way: type quit to leave")
            }
            Entry::Quit => return Some(self.leave()),
            Entry::Special(special) => {
                // After these two, the referee says who moves next.
                self.model.our_turn &= !matches!(special, Special::Autoplay | Special::Restart);
                return Some(Command::Special(special));
            }
            Entry::Verbatim(text) => return Some(Command::Verbatim(text)),
            Entry::Help => self.show(Report::Help(messages::help(&self.model.vocabulary))),
            Entry::Board => self.show(Report::Board),
            Entry::Stats => self.show(Report::Stats),
            Entry::Bad { typed, reason } => self.reject(typed, &reason),
        }
        None
    }

    /// Reads a move in the position that it is meant for.
    fn play(&mut self, first: WrittenMove) -> Option<Command> {
        let second = self.queue.next_move().filter(|_| first.may_continue);
        let pair = second.map(|second| format!("{} {}", first.typed, second.typed));
        // Nobody types two moves in one turn, so there `e3 e4` is a slip and must not play e3.
        let may_split = self.source == Source::Script || self.numbering.is_numbered();
        let read = |game: &Game| match (game.read(&first.text), &pair) {
            (alone, Some(pair)) if alone.is_err() || !may_split => (game.read(pair), Some(pair)),
            (alone, _) => (alone, None),
        };
        let earlier = match self.numbering.place(&self.model.game, |game| read(game).0.ok()) {
            Placement::Play => None,
            Placement::Compare(earlier) => Some(earlier),
            Placement::Skip => return None,
        };
        let (meaning, pair) = read(earlier.as_ref().unwrap_or(&self.model.game));
        let typed = pair.inspect(|_| self.queue.drop_next()).unwrap_or(&first.typed).clone();
        match (earlier.map(|earlier| earlier.moves().len()), meaning) {
            (None, Ok(text)) => return Some(self.offer_move(typed, text)),
            (None, Err(why)) => self.reject(typed, &why.to_string()),
            (Some(index), Ok(text)) if text == self.model.game.moves()[index] => {}
            (Some(index), _) => {
                let played = messages::written_move(&self.model, index);
                self.reject(typed, &format!("the game went {played} instead"));
            }
        }
        None
    }
}
