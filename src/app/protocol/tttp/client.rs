//! The TTTP client. A move goes on the board only when the server reports it.

use super::wire::{Square, TttpReply, TttpRequest, take};
use crate::Time;
use crate::app::protocol::client::{ClientCodec, ClientState, blame_server};
use crate::app::session::{Command, GameResult, PlayerState, Special, Verdict, reason};
use crate::app::text::{escape, shorten};
use crate::game::Side;

const MAX_ERROR_CHARS: usize = 200;

#[derive(Default)]
pub(super) struct TttpClient {
    buffer: Vec<u8>,
    /// The server is playing for us, so no move is due.
    autoplaying: bool,
    statuses_asked: usize,
}

impl TttpClient {
    pub fn new(client: &mut ClientState) -> Self {
        client.outgoing.push_back(TttpRequest::Connect.encode());
        Self::default()
    }

    fn on_reply(&mut self, reply: TttpReply, state: &mut PlayerState) -> Result<(), String> {
        match reply {
            TttpReply::Status(status) => self.on_status(status, state),
            _ if state.exit.is_some() => {}
            TttpReply::Connected => state.note("Connected. Waiting for an opponent."),
            TttpReply::Start(side) => self.start(side, state),
            TttpReply::ClearBoard => self.start(state.side, state),
            TttpReply::Moved(side, square) => {
                state.play(side, &square.name())?;
                if !self.autoplaying {
                    state.announce_turn();
                }
            }
            TttpReply::Disconnected => state.peer_left("the server ended the session".into()),
            TttpReply::Error(text) => {
                let text = escape(&shorten(&text, MAX_ERROR_CHARS));
                // TTTP cannot agree on a length, so an opponent may leave after any game.
                if state.series.played() > 0 && text.to_lowercase().contains("opponent") {
                    state.series.length = 0;
                }
                state.peer_left(format!("the server says: {text}"));
            }
            TttpReply::Unknown(code) => {
                return Err(format!("a reply {code} that TTTP does not have"));
            }
        }
        Ok(())
    }

    fn start(&mut self, side: Side, state: &mut PlayerState) {
        if state.is_playing() {
            state.end_game(Verdict::Abandoned, reason::RESTARTED, None);
        }
        self.autoplaying = false;
        state.start(side);
    }

    fn on_status(&mut self, status: GameResult, state: &mut PlayerState) {
        if self.statuses_asked > 0 {
            self.statuses_asked -= 1;
            state.say(match status {
                GameResult::Unfinished => "Status: in progress".into(),
                GameResult::Draw => "Status: stalemate".into(),
                GameResult::Won(side) => {
                    format!("Status: {} has won", state.game.kind().mark(side))
                }
            });
        }
        if status.is_finished() && state.is_playing() {
            state.finish(status, reason::FORFEIT);
        }
    }
}

impl ClientCodec for TttpClient {
    fn on_bytes(&mut self, _now: Time, bytes: &[u8], _is_last: bool, client: &mut ClientState) {
        let state = &mut client.state;
        self.buffer.extend(bytes);
        while let Some(reply) = take(&mut self.buffer, TttpReply::decode) {
            let played = state.series.played();
            if let Err(what) = self.on_reply(reply, state) {
                blame_server(state, &what);
            }
            // Only one side asks for the next game, or its board would be cleared twice.
            if state.series.played() > played && state.exit.is_none() && state.side == Side::First {
                client.outgoing.push_back(TttpRequest::Restart.encode());
            }
        }
    }

    fn on_command(&mut self, command: Command, client: &mut ClientState) {
        let state = &mut client.state;
        let request = match command {
            Command::Move(text) => {
                let Some(text) = state.check_own_move(&text) else { return };
                TttpRequest::Move(state.side, Square::named(&text))
            }
            Command::Resign => return state.resign_and_leave(),
            Command::Special(Special::Status) => {
                self.statuses_asked += 1;
                TttpRequest::GetStatus
            }
            Command::Special(special) if state.series.played() == 0 && !state.is_playing() => {
                return state.reject(special.word(), "there is no game yet");
            }
            Command::Special(Special::Autoplay) => {
                self.autoplaying = true;
                TttpRequest::Autoplay
            }
            Command::Special(Special::Restart) => TttpRequest::Restart,
            Command::Special(_) | Command::Chat(_) | Command::Verbatim(_) | Command::Quit => return,
        };
        client.outgoing.push_back(request.encode());
    }

    fn farewell(&self) -> Option<Vec<u8>> {
        Some(TttpRequest::Disconnect.encode())
    }
}
