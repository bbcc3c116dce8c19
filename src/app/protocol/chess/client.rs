//! The chess referee's client.

use crate::Time;
use crate::app::protocol::client::{ClientCodec, ClientState, blame_server};
use crate::app::session::{Command, GameResult, PlayerState, reason};
use crate::app::text::quote_bytes;
use crate::game::{Game, Kind, Side};

const MAX_LINE: usize = 256;

/// The item that the referee sends next, unless it is the winner.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Expect {
    Colour,
    Turn,
    /// Our move is due.
    Nothing,
    Verdict(String),
    TheirMove,
}

pub(super) struct ChessClient {
    expect: Expect,
    line: Vec<u8>,
    /// A digit that is the winner if the close comes next.
    last_digit: Option<usize>,
    /// Our move, whose "ok" may yet turn out to have been the winner.
    accepted: Option<String>,
    colour: Side,
}

impl ChessClient {
    pub fn new(name: Option<String>, client: &mut ClientState) -> Self {
        client.outgoing.push_back(format!("{}\n", name.as_deref().unwrap_or("t3")).into());
        let (line, colour) = (Vec::new(), Side::First);
        Self { expect: Expect::Colour, line, last_digit: None, accepted: None, colour }
    }

    /// `is_winner` is set where the close is already known to follow.
    fn on_line(
        &mut self,
        line: &str,
        is_winner: bool,
        state: &mut PlayerState,
    ) -> Result<(), String> {
        if let Some(text) = self.accepted.take() {
            state.play(state.side, &text)?;
        }
        let digit = ["0", "1", "2"].iter().position(|&digit| digit == line);
        let is_colour = self.expect == Expect::Colour;
        self.last_digit = digit.filter(|_| !is_colour);
        if state.exit.is_some() || (is_winner && self.last_digit.is_some()) {
            return Ok(());
        }
        match (std::mem::replace(&mut self.expect, Expect::Turn), digit) {
            (Expect::Colour, Some(colour @ 0..2)) => self.colour = Side::BOTH[colour],
            (Expect::Turn, Some(turn)) if turn == state.game.turn() as usize => {
                if !state.is_playing() {
                    state.begin(Game::new(Kind::Chess), self.colour);
                }
                self.expect = if state.is_our_turn() { Expect::Nothing } else { Expect::TheirMove };
                state.announce_turn();
            }
            (Expect::Verdict(text), Some(0)) => self.accepted = Some(text),
            (Expect::Verdict(text), Some(1)) => state.note(format!("The referee refused {text}.")),
            (Expect::TheirMove, None) => state.play(state.side.other(), line)?,
            (Expect::Colour, _) | (_, None) => {
                return Err(format!("{} where a number was due", quote_bytes(line.as_bytes())));
            }
            (_, Some(_)) => self.expect = Expect::Nothing,
        }
        Ok(())
    }
}

impl ClientCodec for ChessClient {
    fn on_bytes(&mut self, _now: Time, bytes: &[u8], is_last: bool, client: &mut ClientState) {
        let state = &mut client.state;
        for (index, &byte) in bytes.iter().enumerate() {
            if byte != b'\n' && self.line.len() < MAX_LINE {
                self.line.push(byte);
                continue;
            }
            let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
            if let Err(what) = self.on_line(line.trim(), is_last && index + 1 == bytes.len(), state)
            {
                blame_server(state, &what);
            }
        }
        // A draw that our own board does not show is the server breaking the game off.
        if is_last
            && state.is_playing()
            && let Some(&winner) = self.last_digit.and_then(|digit| Side::BOTH.get(digit))
        {
            state.finish(GameResult::Won(winner), reason::FORFEIT);
        }
    }

    fn on_command(&mut self, command: Command, client: &mut ClientState) {
        match command {
            Command::Move(text) => {
                if let Some(text) = client.state.check_own_move(&text) {
                    client.outgoing.push_back(format!("{text}\n").into());
                    self.expect = Expect::Verdict(text);
                }
            }
            Command::Resign => client.state.resign_and_leave(),
            Command::Quit | Command::Special(_) | Command::Chat(_) | Command::Verbatim(_) => {}
        }
    }
}
