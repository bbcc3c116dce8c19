//! The text referee's client. It shows all that arrives, and follows the game by its phrases.

use super::framing::Framing;
use crate::Time;
use crate::app::protocol::client::{ClientCodec, ClientState};
use crate::app::session::{Command, GameEvent, GameResult, PlayerState, reason};
use crate::app::text::escape;
use crate::game::{Game, Kind, Side};

/// A phrase can be split by a pause, so this much of the text before it is kept.
const LONGEST_PHRASE: usize = 32;

pub(super) struct TextClient {
    framing: Framing,
    recent: String,
    last_sent: String,
    /// Some servers follow an error with another prompt, though the turn has never left us.
    follows_error: bool,
}

impl TextClient {
    pub fn new(client: &mut ClientState) -> Self {
        client.state.say("Connecting to Server");
        Self {
            framing: Framing::new(),
            recent: String::new(),
            last_sent: String::new(),
            follows_error: false,
        }
    }

    fn show_lines(&mut self, state: &mut PlayerState) {
        for line in std::mem::take(&mut self.framing.lines) {
            state.say(escape(&line.replace('\t', "    ")));
            let is_part_of_error =
                ["Move should", "Example"].iter().any(|start| line.starts_with(start));
            self.follows_error &= is_part_of_error || ["", "Your turn"].contains(&line.trim());
            for letter in line.chars().take_while(|_| state.exit.is_none()).collect::<Vec<_>>() {
                if self.recent.len() >= LONGEST_PHRASE {
                    self.recent.remove(0);
                }
                self.recent.push(letter);
                self.on_phrase(&line, state);
            }
            follow_board(&line, state);
        }
    }

    fn on_phrase(&mut self, line: &str, state: &mut PlayerState) {
        let heard = |phrase| self.recent.ends_with(phrase) && state.exit.is_none();
        let outcome = [
            ("You win", GameResult::Won(state.side)),
            ("You lose", GameResult::Won(state.side.other())),
        ];
        let outcome =
            outcome.into_iter().chain([("Tie game", GameResult::Draw)]).find(|end| heard(end.0));
        if let Some((_, result)) =
            outcome.filter(|end| state.is_playing() || line.starts_with(end.0))
        {
            state.finish(result, reason_for(line, &state.game));
        } else if heard("You are player O") {
            state.begin(Game::new(Kind::TicTacToe), Side::Second);
        } else if heard("Your turn") && !self.follows_error {
            if !state.is_playing() {
                state.begin(Game::new(Kind::TicTacToe), Side::First);
            }
            state.events.push_back(GameEvent::Turn);
        } else if heard("Invalid Move") || heard("already taken") {
            self.follows_error = true;
            state.reject(&self.last_sent, escape(line));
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
fn follow_board(line: &str, state: &mut PlayerState) {
    let mut fields = line.trim_start().split('|');
    let row = fields.next().unwrap_or_default();
    for (column, field) in (1..=3).zip(fields) {
        let by = state.game.turn();
        if state.is_playing()
            && field.trim().eq_ignore_ascii_case(Kind::TicTacToe.mark(by))
            && let Ok(text) = state.game.play(&format!("{}{column}", row.trim_end()))
        {
            state.events.push_back(GameEvent::Moved { by, text, number: state.game.moves().len() });
        }
    }
}

impl ClientCodec for TextClient {
    fn on_bytes(&mut self, now: Time, bytes: &[u8], is_last: bool, client: &mut ClientState) {
        self.framing.feed(now, bytes);
        if is_last {
            self.framing.flush();
        }
        self.show_lines(&mut client.state);
    }

    fn on_command(&mut self, command: Command, client: &mut ClientState) {
        self.last_sent = match command {
            Command::Move(text) => format!("M{text}"),
            Command::Verbatim(text) => text,
            Command::Resign => {
                client.state.resign_and_leave();
                "R".into()
            }
            Command::Quit | Command::Special(_) | Command::Chat(_) => return,
        };
        client.outgoing.push_back(format!("{}\n", self.last_sent).into());
    }

    fn on_timeout(&mut self, now: Time, client: &mut ClientState) {
        if self.framing.flush_at.is_some_and(|at| now >= at) {
            self.framing.flush();
            self.show_lines(&mut client.state);
        }
    }

    fn poll_timeout(&self) -> Option<Time> {
        self.framing.flush_at
    }
}
