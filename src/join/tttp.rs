//! The TTTP client. A move goes on the board only when the server reports it.

use super::{Dialect, Session, blame_server};
use crate::Time;
use crate::game::Side;
use crate::play::{Command, Special, Table, Verdict, reason};
use crate::text::{escape, shorten};
use crate::tttp::{Reply, Request, Square, take};

const MAX_ERROR_CHARS: usize = 200;

#[derive(Default)]
pub(super) struct Tttp {
    buffer: Vec<u8>,
    /// The server is playing for us, so no move is due.
    autoplaying: bool,
    statuses_asked: usize,
}

impl Tttp {
    pub fn new(session: &mut Session) -> Self {
        session.outgoing.push_back(Request::Connect.encode());
        Self::default()
    }

    fn on_reply(&mut self, reply: Reply, table: &mut Table) -> Result<(), String> {
        match reply {
            Reply::Status(status) => self.on_status(status, table),
            _ if table.exit.is_some() => {}
            Reply::Connected => table.note("Connected. Waiting for an opponent."),
            Reply::Start(side) => self.start(side, table),
            Reply::ClearBoard => self.start(table.side, table),
            Reply::Moved(side, square) => {
                table.play(side, &square.name())?;
                if !self.autoplaying {
                    table.announce_turn();
                }
            }
            Reply::Disconnected => table.peer_left("the server ended the session".into()),
            Reply::Error(text) => {
                let text = escape(&shorten(&text, MAX_ERROR_CHARS));
                // TTTP cannot agree on a length, so an opponent may leave after any game.
                if table.series.played() > 0 && text.to_lowercase().contains("opponent") {
                    table.series.length = 0;
                }
                table.peer_left(format!("the server says: {text}"));
            }
            Reply::Unknown(code) => return Err(format!("a reply {code} that TTTP does not have")),
        }
        Ok(())
    }

    fn start(&mut self, side: Side, table: &mut Table) {
        if table.is_playing() {
            table.end_game(Verdict::Abandoned, reason::RESTARTED, None);
        }
        self.autoplaying = false;
        table.start(side);
    }

    fn on_status(&mut self, status: Option<Option<Side>>, table: &mut Table) {
        if self.statuses_asked > 0 {
            self.statuses_asked -= 1;
            table.say(match status {
                None => "Status: in progress".into(),
                Some(None) => "Status: stalemate".into(),
                Some(Some(side)) => format!("Status: {} has won", table.game.kind().mark(side)),
            });
        }
        if let Some(winner) = status.filter(|_| table.is_playing()) {
            table.finish(winner, reason::FORFEIT);
        }
    }
}

impl Dialect for Tttp {
    fn on_bytes(&mut self, _now: Time, bytes: &[u8], _is_last: bool, session: &mut Session) {
        let table = &mut session.table;
        self.buffer.extend(bytes);
        while let Some(reply) = take(&mut self.buffer, Reply::decode) {
            let played = table.series.played();
            if let Err(what) = self.on_reply(reply, table) {
                blame_server(table, &what);
            }
            // Only one side asks for the next game, or its board would be cleared twice.
            if table.series.played() > played && table.exit.is_none() && table.side == Side::First {
                session.outgoing.push_back(Request::Restart.encode());
            }
        }
    }

    fn on_command(&mut self, command: Command, session: &mut Session) {
        let table = &mut session.table;
        let request = match command {
            Command::Move(text) => {
                let Some(text) = table.check_own_move(&text) else { return };
                Request::Move(table.side, Square::named(&text))
            }
            Command::Resign => return table.resign_and_leave(),
            Command::Special(Special::Status) => {
                self.statuses_asked += 1;
                Request::GetStatus
            }
            Command::Special(special) if table.series.played() == 0 && !table.is_playing() => {
                return table.reject(special.word(), "there is no game yet");
            }
            Command::Special(Special::Autoplay) => {
                self.autoplaying = true;
                Request::Autoplay
            }
            Command::Special(Special::Restart) => Request::Restart,
            Command::Special(_) | Command::Verbatim(_) | Command::Quit => return,
        };
        session.outgoing.push_back(request.encode());
    }

    fn farewell(&self) -> Option<Vec<u8>> {
        Some(Request::Disconnect.encode())
    }
}
