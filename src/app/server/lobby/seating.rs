//! Seats clients as they arrive, and clears up when they go.

use super::rooms::Room;
use super::{FULL, Lobby, RoomId, SHUTTING_DOWN, Timer};
use crate::Time;
use crate::app::protocol::server_codec::{MoveError, Notice, Request, ServiceRules};
use crate::app::server::referee::{Limits, Referee};
use crate::app::server::{ClientId, ServerOutput};
use crate::app::session::{GameResult, reason};
use crate::game::Side;

/// How many clients may be connected beyond those that the games can seat.
const EXTRA_CLIENTS: usize = 1024;

impl Lobby {
    pub(super) fn why_no_entry(&self, service: &ServiceRules) -> Option<&'static str> {
        let most = self.config.max_games;
        let has_seat =
            self.waiting.contains_key(service.name) || self.games() + self.other_games < most;
        let has_room = self.clients.len() <= most.saturating_mul(2).saturating_add(EXTRA_CLIENTS);
        self.shutting_down.then_some(SHUTTING_DOWN).or((!has_seat || !has_room).then_some(FULL))
    }

    pub(super) fn seat(&mut self, now: Time, id: ClientId, name: Option<String>) {
        let Some(service) = self.clients.get(&id).map(|client| client.service) else { return };
        if let Some(why) = self.why_no_entry(service) {
            return self.dismiss(id, why);
        }
        let waiting = self.waiting.get(service.name).copied();
        let is_second = waiting.is_some() || service.bot_moves_first;
        let side = if is_second { Side::Second } else { Side::First };
        let room_id = waiting.unwrap_or_else(|| {
            self.last_room += 1;
            self.last_room
        });
        let room = self.rooms.entry(room_id).or_insert_with(|| Room::new(service));
        if let Some(client) = self.clients.get_mut(&id) {
            (client.seat, client.player.name) = (Some((room_id, side)), name);
            room.clients[side as usize] = Some(id);
            room.players[side as usize] = client.player.clone();
        }
        self.tell(id, &Notice::Seated(side));
        if is_second {
            self.begin(now, room_id);
        } else {
            self.waiting.insert(service.name, room_id);
            self.timers.set(Timer::Room(room_id), self.config.bot_after.map(|wait| now + wait));
        }
    }

    /// The bot takes a seat that is still empty.
    pub(super) fn begin(&mut self, now: Time, room_id: RoomId) {
        let Some(room) = self.rooms.get_mut(&room_id) else { return };
        self.waiting.remove(room.service.name);
        let limits = Limits { clock: self.config.clock, per_move: self.config.timeout };
        room.referee = Some(Referee::new(now, room.service.kind, limits));
        self.referee(now, room_id, |_| ());
    }

    pub(super) fn on_request_before_game(&mut self, now: Time, id: ClientId, request: Request) {
        match request {
            Request::Move(_) => self.tell(id, &Notice::Refused(MoveError::NotYourTurn)),
            Request::Status => self.tell(id, &Notice::Status(GameResult::Unfinished)),
            Request::Resign => self.remove(now, id, None),
            Request::Fault(fault) => {
                self.with_codec(id, |_, replies| replies.warnings.push(fault));
            }
            _ => self.tell(id, &Notice::NoGame),
        }
    }

    /// A client that goes in mid-game forfeits. Its room goes with it.
    pub(super) fn remove(&mut self, now: Time, id: ClientId, why: Option<&'static str>) {
        let Some(client) = self.clients.remove(&id) else { return };
        self.outputs.extend(why.map(|why| client.warning(&format!("dropped, as {why}"))));
        self.outputs.push_back(ServerOutput::Close(id));
        self.timers.set(Timer::Client(id), None);
        let Some((room_id, side)) = client.seat else { return };
        self.referee(now, room_id, |r| r.forfeit(side, reason::FORFEIT, why.map(String::from)));
        let Some(room) = self.rooms.remove(&room_id) else { return };
        self.timers.set(Timer::Room(room_id), None);
        self.questions.set(room_id, None);
        if room.referee.is_none() {
            self.waiting.remove(room.service.name);
        }
        if let Some(other) = room.clients[side.other() as usize]
            && let Some(opponent) = self.clients.get_mut(&other)
        {
            (opponent.seat, opponent.unseated_since) = (None, now);
            self.tell(other, &Notice::OpponentLeft);
        }
    }
}
