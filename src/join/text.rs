//! The text referee's client. It shows all that arrives, and follows the game by its phrases.

use super::framing::Framing;
use super::{Dialect, Session};
use crate::Time;
use crate::game::{Game, Kind, Side};
use crate::play::{Command, Event, Table, reason};
use crate::text::escape;

/// A phrase can be split by a pause, so this much of the text before it is kept.
const LONGEST_PHRASE: usize = 32;

pub(super) struct Text {
    framing: Framing,
    recent: String,
    last_sent: String,
    /// Some servers follow an error with another prompt, though the turn has never left us.
    follows_error: bool,
}

impl Text {
    pub fn new(session: &mut Session) -> Self {
        session.table.say("Connecting to Server");
        Self {
            framing: Framing::new(),
            recent: String::new(),
            last_sent: String::new(),
            follows_error: false,
        }
    }

    fn show_lines(&mut self, table: &mut Table) {
        for line in std::mem::take(&mut self.framing.lines) {
            table.say(escape(&line.replace('\t', "    ")));
            let is_part_of_error =
                ["Move should", "Example"].iter().any(|start| line.starts_with(start));
            self.follows_error &= is_part_of_error || ["", "Your turn"].contains(&line.trim());
            for letter in line.chars().take_while(|_| table.exit.is_none()).collect::<Vec<_>>() {
                if self.recent.len() >= LONGEST_PHRASE {
                    self.recent.remove(0);
                }
                self.recent.push(letter);
                self.on_phrase(&line, table);
            }
            follow_board(&line, table);
        }
    }

    fn on_phrase(&mut self, line: &str, table: &mut Table) {
        let heard = |phrase| self.recent.ends_with(phrase) && table.exit.is_none();
        let outcome = [("You win", Some(table.side)), ("You lose", Some(table.side.other()))];
        let outcome = outcome.into_iter().chain([("Tie game", None)]).find(|end| heard(end.0));
        if let Some((_, winner)) =
            outcome.filter(|end| table.is_playing() || line.starts_with(end.0))
        {
            table.finish(winner, reason_for(line, &table.game));
        } else if heard("You are player O") {
            table.seat(Game::new(Kind::TicTacToe), Side::Second);
        } else if heard("Your turn") && !self.follows_error {
            if !table.is_playing() {
                table.seat(Game::new(Kind::TicTacToe), Side::First);
            }
            table.events.push_back(Event::Turn);
        } else if heard("Invalid Move") || heard("already taken") {
            self.follows_error = true;
            table.reject(&self.last_sent, escape(line));
        }
    }
}

fn reason_for(line: &str, game: &Game) -> &'static str {
    let said = [
        ("resigned", reason::RESIGNATION),
        ("disconnected", reason::FORFEIT),
        ("out of time", reason::OUT_OF_TIME),
    ];
    let said = said.into_iter().find(|(word, _)| line.contains(word)).map(|(_, reason)| reason);
    said.or(game.outcome().map(|outcome| outcome.reason)).unwrap_or("referee's word")
}

/// The referee never names a move, but a row such as `A|X| |O` shows it.
fn follow_board(line: &str, table: &mut Table) {
    let mut fields = line.trim_start().split('|');
    let row = fields.next().unwrap_or_default();
    for (column, field) in (1..=3).zip(fields) {
        let by = table.game.turn();
        if table.is_playing()
            && field.trim().eq_ignore_ascii_case(Kind::TicTacToe.mark(by))
            && let Ok(text) = table.game.play(&format!("{}{column}", row.trim_end()))
        {
            table.events.push_back(Event::Moved { by, text, number: table.game.moves().len() });
        }
    }
}

impl Dialect for Text {
    fn on_bytes(&mut self, now: Time, bytes: &[u8], is_last: bool, session: &mut Session) {
        self.framing.feed(now, bytes);
        if is_last {
            self.framing.flush();
        }
        self.show_lines(&mut session.table);
    }

    fn on_command(&mut self, command: Command, session: &mut Session) {
        self.last_sent = match command {
            Command::Move(text) => format!("M{text}"),
            Command::Verbatim(text) => text,
            Command::Resign => {
                session.table.resign_and_leave();
                "R".into()
            }
            Command::Quit | Command::Special(_) => return,
        };
        session.outgoing.push_back(format!("{}\n", self.last_sent).into());
    }

    fn on_timeout(&mut self, now: Time, session: &mut Session) {
        if self.framing.flush_at.is_some_and(|at| now >= at) {
            self.framing.flush();
            self.show_lines(&mut session.table);
        }
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.framing.flush_at
    }
}
