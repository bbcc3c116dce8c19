//! Stands between the user and a protocol: decides what is sent when, and keeps the view current.

mod bell;
mod numbering;
mod queue;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bell::Bell;
use numbering::{Numbering, Placement};
use queue::InputQueue;

use super::decode::{Line, LineDecoder, MAX_CHESS_LINE_BYTES, MAX_LINE_BYTES};
use super::parse::{Entry, Movetext, WrittenMove};
use super::{KeyAction, Output, Report, Stage, View, ViewModel, messages};
use crate::app::session::{Command, GameEvent, NOT_YOUR_TURN, OfferKind, Special};
use crate::game::{Game, Kind};
use crate::{Time, earliest};

/// How long a script waits for the answer to a takeback, or to a draw offer at its end.
const ANSWER_PATIENCE: Duration = Duration::from_secs(20);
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
    /// At a terminal, a tag of a pasted game was refused, and its result has not come yet.
    is_in_refused_game: bool,
    queue: InputQueue,
    /// A script's lines, while it is not known which game they are for.
    unparsed: Option<Vec<Line>>,
    /// What `yes` would do, if the user has just been asked.
    unconfirmed: Option<Entry>,
    /// The player has shown a sign of life during the wait for a rematch.
    is_typing: bool,
    bell: Option<Bell>,
    input_ended: bool,
    /// The move that the protocol has neither played nor rejected yet, as it was typed.
    pending: Option<String>,
    /// Until when a script waits for the answer to its offer.
    answer_due: Option<Time>,
    rejections: usize,
    leaving: bool,
}

impl Frontend {
    pub fn new(model: ViewModel, view: Box<dyn View>, source: Source) -> Self {
        let is_chess = model.vocabulary.kind == Kind::Chess;
        Self {
            model,
            output: Output::default(),
            view,
            source,
            lines: LineDecoder::new(if is_chess { MAX_CHESS_LINE_BYTES } else { MAX_LINE_BYTES }),
            movetext: Movetext::default(),
            numbering: Numbering::default(),
            is_in_refused_game: false,
            queue: InputQueue::default(),
            unparsed: None,
            unconfirmed: None,
            is_typing: false,
            bell: None,
            input_ended: false,
            pending: None,
            answer_due: None,
            rejections: 0,
            leaving: false,
        }
    }

    /// For a side that plays whichever game the peer names.
    pub fn wait_for_the_game(&mut self) {
        self.lines = LineDecoder::new(MAX_CHESS_LINE_BYTES);
        self.unparsed = (self.source == Source::Script).then(Vec::new);
    }

    pub fn use_the_bell(&mut self) {
        self.bell = Some(Bell::default());
    }

    pub fn is_typed(&self) -> bool {
        self.source == Source::Terminal
    }

    pub fn show(&mut self, report: Report) {
        self.view.show(&self.model, report, &mut self.output);
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.show(Report::Event(GameEvent::Note(text.into())));
    }

    pub fn refresh(&mut self, now: Time) -> Option<Time> {
        self.is_typing |= self.model.rematch_until.is_some() && self.view.is_being_read();
        let answer_due = self.answer_due;
        self.answer_due.take_if(|due| now >= *due);
        if self.bell.as_mut().is_some_and(|bell| bell.rings(now, &self.model)) {
            self.output.raw("\x07");
        }
        let rings_at = self.bell.as_ref().and_then(|bell| bell.poll_timeout(&self.model));
        earliest([answer_due, rings_at, self.view.refresh(now, &self.model, &mut self.output)])
    }

    pub fn holds_exit(&self) -> bool {
        !self.leaving && self.view.holds_exit()
    }

    pub fn wants_input(&self) -> bool {
        !self.input_ended
            && self.queue.has_room()
            && self.unparsed.as_ref().is_none_or(Vec::is_empty)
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
        self.is_typing |=
            self.model.rematch_until.is_some() && (event.is_key() || event.is_mouse());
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
        if let Some(unparsed) = &mut self.unparsed
            && (!unparsed.is_empty() || self.model.vocabulary.parse(line) != [Entry::Quit])
        {
            return unparsed.push(line.clone());
        }
        let mut entries = self.model.vocabulary.parse_next(&mut self.movetext, line);
        if self.source != Source::Script {
            // What is typed by hand stands alone.
            self.movetext = Movetext::default();
            self.numbering = Numbering::default();
            let is_blank = matches!(line, Line::Text(text) if text.trim().is_empty());
            self.drop_moves_of_refused_game(&mut entries);
            entries.extend((is_blank && self.model.rematch_until.is_some()).then_some(Entry::Quit));
        }
        for entry in entries {
            match (self.source, entry) {
                (Source::Script, Entry::Unconfirmed(entry)) => self.queue.push_scripted(*entry),
                (Source::Script, entry) => self.queue.push_scripted(entry),
                (Source::Bot, Entry::Move(written)) => {
                    self.reject(written.typed, "the computer plays this side");
                }
                (_, entry) => self.queue.push_at_once(entry),
            }
        }
    }

    /// A game that is pasted comes line by line, so its moves follow the tag that was refused. They
    /// end with its result, or with a move that has no number and so was typed.
    fn drop_moves_of_refused_game(&mut self, entries: &mut Vec<Entry>) {
        let is_numbered =
            entries.iter().any(|it| matches!(it, Entry::Number(_) | Entry::EndOfGame));
        entries.retain(|entry| {
            match entry {
                Entry::OtherChess { .. } => self.is_in_refused_game = true,
                Entry::EndOfGame => self.is_in_refused_game = false,
                Entry::Move(_) if is_numbered => return !self.is_in_refused_game,
                Entry::Move(_) => self.is_in_refused_game = false,
                _ => {}
            }
            true
        });
    }

    pub fn handle_event(&mut self, now: Time, event: GameEvent) {
        self.model.apply(now, &event);
        self.bell.iter_mut().for_each(|bell| bell.on_event(now, &self.model, &event));
        if ![OfferKind::Draw, OfferKind::Takeback].iter().any(|&it| self.model.has_asked_for(it)) {
            self.answer_due = None;
        } else if matches!(event, GameEvent::Offer { .. }) {
            self.answer_due = Some(now + ANSWER_PATIENCE);
        }
        match event {
            GameEvent::Rejected { input, reason } => {
                let pending = self.pending.take();
                self.model.is_resigning &= input != "resign";
                self.model.our_turn |= pending.is_some();
                return self.reject(pending.unwrap_or(input), &reason);
            }
            GameEvent::Moved { by, .. } if by == self.model.side => {
                self.pending = None;
                self.rejections = 0;
            }
            GameEvent::Started(_) => {
                self.numbering.on_new_game();
                self.unparsed.take().iter().flatten().for_each(|line| self.enqueue(line));
            }
            GameEvent::TakenBack { .. } => self.numbering = Numbering::default(),
            // A `yes` from now on is not for what was asked before.
            GameEvent::Offer { .. } => self.unconfirmed = None,
            GameEvent::Ended(_) => {
                self.unconfirmed = None;
                self.pending = None;
            }
            GameEvent::Turn => self.pending = None,
            _ => {}
        }
        self.show(Report::Event(event));
    }

    pub fn reject(&mut self, input: String, reason: &str) {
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
        self.leaving = true;
        self.input_ended = true;
        self.model.our_turn = false;
        self.queue = InputQueue::default();
        self.model.rematch_until = None;
        Command::Quit
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        let awaits_answer =
            self.answer_due.is_some() && self.model.has_asked_for(OfferKind::Takeback);
        while let Some(entry) = self.queue.pop(&self.model, awaits_answer) {
            if let Some(command) = self.act_on(entry) {
                return Some(command);
            }
        }
        if std::mem::take(&mut self.is_typing) && self.model.rematch_until.is_some() {
            return Some(Command::Typing);
        }
        let is_move_due =
            self.model.our_turn && self.answer_due.is_none() && !self.model.waits_for_chat();
        let is_awaited = is_move_due || self.model.rematch_until.is_some();
        (is_awaited && self.input_ended && self.queue.is_empty() && !self.leaving).then(|| {
            if self.model.our_turn {
                self.note("The input has ended and a move is due, so this side quits.");
            }
            self.leave()
        })
    }

    /// Does what `entry` stands for, now that its moment has come.
    fn act_on(&mut self, entry: Entry) -> Option<Command> {
        let playing = self.model.stage == Stage::Playing;
        let passes_text_on = self.model.vocabulary.passes_text_on;
        let unconfirmed = self.unconfirmed.take();
        match entry {
            Entry::Unconfirmed(entry) if self.source == Source::Terminal && playing => {
                let what = if *entry == Entry::Resign { "resign" } else { "quit" };
                self.note(format!("Do you want to {what}? Type yes, or play on."));
                self.unconfirmed = Some(*entry);
            }
            Entry::Unconfirmed(entry) => return self.act_on(*entry),
            Entry::Yes => match (unconfirmed, self.model.offer_to_answer()) {
                (Some(entry), _) => return self.act_on(entry),
                _ if self.model.has_two_offers_to_answer() => {
                    self.reject("yes".into(), messages::TWO_OFFERS)
                }
                (_, Some(OfferKind::Draw)) => return Some(Command::Special(Special::Draw)),
                (_, Some(OfferKind::Takeback)) => return Some(Command::Special(Special::Takeback)),
                (_, Some(OfferKind::Rematch)) => return Some(Command::Special(Special::Rematch)),
                (_, None) => self.reject("yes".into(), "there is no offer to accept"),
            },
            Entry::Special(Special::Decline) if unconfirmed.is_some() => {
                self.note("The game goes on.")
            }
            Entry::Flip => {
                self.model.is_flipped = !self.model.is_flipped;
                self.show(Report::Board);
            }
            Entry::Fen => self.show(Report::Fen(self.model.game.fen().unwrap_or_default())),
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
                self.model.our_turn = false;
                self.model.is_resigning = playing;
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
            Entry::OtherChess { tag, reason } => {
                self.reject(tag, &reason);
                if self.source == Source::Script {
                    self.note("The game in the input cannot be played, so this side quits.");
                    self.input_ended = true;
                    self.queue.give_up();
                }
            }
            Entry::Bad { typed, .. } if self.model.rematch_until.is_some() => {
                self.reject(typed, "the game is over: type rematch, or say and then a message")
            }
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
        let (meaning, pair) = read(earlier.unwrap_or(&self.model.game));
        if pair.is_some() {
            self.queue.drop_next();
        }
        let typed = pair.unwrap_or(&first.typed).clone();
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
