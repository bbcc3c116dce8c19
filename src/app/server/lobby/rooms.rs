//! Runs each room's game: requests to the referee, its events to the players, and the bot's moves.

use std::net::IpAddr;

use rand::RngExt;

use super::{IDLE, Lobby, RoomId, Timer};
use crate::Time;
use crate::app::protocol::server_codec::{Notice, RefereeEvent, Request, Ruling, ServiceRules};
use crate::app::server::fairness::GameId;
use crate::app::server::referee::Referee;
use crate::app::server::{ClientId, GameRecord, Participant, ServerOutput, Service};
use crate::app::session::{GameResult, reason};
use crate::game::{Game, Level, Side};

pub(super) struct Room {
    pub service: &'static ServiceRules,
    /// Once the game has begun, an empty seat is the bot's.
    pub clients: [Option<ClientId>; 2],
    pub players: [Participant; 2],
    pub referee: Option<Referee>,
}

impl Room {
    pub fn new(service: &'static ServiceRules) -> Self {
        Self { service, clients: [None; 2], players: Default::default(), referee: None }
    }

    pub fn addresses(&self) -> [Option<IpAddr>; 2] {
        self.players.each_ref().map(|player| Some(player.address?.ip()))
    }

    /// The address of a player who lost by leaving, by silence, or before its first move.
    fn who_walked_out(&self, game: &Game, ruling: &Ruling) -> Option<IpAddr> {
        let loser = ruling.result.winner()?.other() as usize;
        let has_left = matches!(ruling.reason, reason::FORFEIT | reason::TIMEOUT);
        self.addresses()[loser].filter(|_| has_left || game.moves().len() <= loser)
    }

    fn record(&self, game: &Game, ruling: Ruling) -> ServerOutput {
        ServerOutput::Finished(GameRecord {
            service: Service::Refereed(self.service),
            kind: game.kind(),
            players: self.players.clone(),
            result: ruling.result,
            reason: ruling.reason,
            detail: ruling.detail,
            moves: game.moves().to_vec(),
        })
    }
}

/// Makes the bot's move for the side to move, and tells whether there was one.
fn play_for(referee: &mut Referee, now: Time, level: Level, seed: u64) -> bool {
    let choice = referee.turn().zip(referee.game.suggest(level, seed));
    choice.is_some_and(|(side, text)| referee.play(now, side, &text).is_ok())
}

impl Lobby {
    pub(super) fn has_begun(&self, room: RoomId) -> bool {
        self.rooms.get(&room).is_some_and(|room| room.referee.is_some())
    }

    /// Puts something to a room's referee, lets the bot reply, and announces all that came of it.
    pub(super) fn referee<T>(
        &mut self,
        now: Time,
        id: RoomId,
        act: impl FnOnce(&mut Referee) -> T,
    ) -> Option<T> {
        let room = self.rooms.get_mut(&id)?;
        let (clients, referee) = (room.clients, room.referee.as_mut()?);
        let result = act(referee);
        let is_bots_turn = |r: &Referee| r.turn().is_some_and(|s| clients[s as usize].is_none());
        if is_bots_turn(referee) && referee.game.kind().info().bot_is_instant {
            play_for(referee, now, self.config.level, self.rng.random());
        }
        // The bot has no clock: a busy server would make it lose on time.
        let must_think = is_bots_turn(referee);
        self.timers.set(Timer::Room(id), referee.poll_timeout().filter(|_| !must_think));
        let events = std::mem::take(&mut referee.events);
        let asker = room.addresses().into_iter().flatten().next().filter(|_| must_think);
        match asker {
            Some(address) => self.shared.borrow_mut().bot_queue.add(GameId::Room(id), address),
            None => self.shared.borrow_mut().bot_queue.remove(GameId::Room(id)),
        }
        let record = match (events.back(), &room.referee) {
            (Some(RefereeEvent::Ended(ruling)), Some(r)) => {
                if let Some(address) = room.who_walked_out(&r.game, ruling) {
                    self.walkouts.take(now, address);
                }
                Some(room.record(&r.game, ruling.clone()))
            }
            _ => None,
        };
        for notice in events.into_iter().map(Notice::Referee) {
            clients.into_iter().flatten().for_each(|client| self.tell(client, &notice));
        }
        self.outputs.extend(record);
        Some(result)
    }

    pub(super) fn on_request_in_game(
        &mut self,
        now: Time,
        client: ClientId,
        room: RoomId,
        side: Side,
        request: Request,
    ) {
        let (level, seed) = (self.config.level, self.rng.random());
        if let Request::Restart { fault } = &request {
            self.record_restart(room, fault.clone());
        }
        let is_a_move = matches!(request, Request::Move(_) | Request::Autoplay);
        let reply = self.referee(now, room, |referee| {
            let status = Notice::Status(
                referee.ruling.as_ref().map_or(GameResult::Unfinished, |ruling| ruling.result),
            );
            match request {
                Request::Move(text) => {
                    return referee.play(now, side, &text).err().map(Notice::Refused);
                }
                Request::Autoplay if referee.turn().is_some() => {
                    while play_for(referee, now, level, seed) {}
                }
                Request::Status | Request::Autoplay => return Some(status),
                Request::Resign => referee.forfeit(side, reason::RESIGNATION, None),
                Request::Restart { .. } => referee.restart(now),
                Request::Fault(fault) => {
                    referee.rule(GameResult::Unfinished, reason::PROTOCOL_ERROR, Some(fault))
                }
                Request::Join { .. } | Request::Leave(_) => {}
            }
            None
        });
        match reply.flatten() {
            Some(notice) => self.tell(client, &notice),
            None if is_a_move => self.note_move(now, client, room),
            None => {}
        }
    }

    fn note_move(&mut self, now: Time, id: ClientId, room: RoomId) {
        self.shared.borrow_mut().seats.note_move(now, GameId::Room(room));
        if self.clients.get_mut(&id).is_some_and(|c| !std::mem::replace(&mut c.has_moved, true)) {
            self.update_shares(id);
        }
    }

    /// The players see only a clear board, but the log shows the game that was cut short.
    fn record_restart(&mut self, room: RoomId, fault: Option<String>) {
        if let Some(room @ Room { referee: Some(referee), .. }) = self.rooms.get(&room)
            && referee.ruling.is_none()
        {
            let reason = if fault.is_some() { reason::PROTOCOL_ERROR } else { reason::RESTARTED };
            let ruling = Ruling::new(&referee.game, GameResult::Unfinished, reason, fault);
            self.outputs.push_back(room.record(&referee.game, ruling));
        }
    }

    pub(super) fn on_room_timeout(&mut self, now: Time, id: RoomId) {
        let Some(room) = self.rooms.get(&id) else { return };
        match room.referee.as_ref().map(Referee::turn) {
            None => self.begin(now, id),
            Some(Some(_)) => drop(self.referee(now, id, |referee| referee.handle_timeout(now))),
            Some(None) => room.clients.into_iter().flatten().for_each(|c| self.dismiss(c, IDLE)),
        }
    }

    pub(in crate::app::server) fn position(&self, id: RoomId) -> Option<Game> {
        Some(self.rooms.get(&id)?.referee.as_ref()?.game.clone())
    }

    pub(in crate::app::server) fn answer(
        &mut self,
        now: Time,
        id: RoomId,
        position: &Game,
        text: &str,
    ) {
        self.referee(now, id, |referee| {
            let is_current = referee.game.moves() == position.moves();
            is_current && referee.play(now, position.turn(), text).is_ok()
        });
        self.settle(now);
    }
}
