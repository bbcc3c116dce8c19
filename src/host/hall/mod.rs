//! Every client of the referee. This file passes bytes and requests; `lobby` seats the clients
//! and `rooms` runs their games.

mod lobby;
mod rooms;

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::dialect::{self, Dialect, Notice, Replies, Request};
use super::{ClientId, Config, Output, Player, Service};
use crate::game::Side;
use crate::play::reason;
use crate::timers::Timers;
use crate::{Time, earliest};
use rooms::Room;

const FULL: &str = "Server is full, try again later";
const IDLE: &str = "Idle for too long";
const SHUTTING_DOWN: &str = "Server is shutting down";

type RoomId = u64;

struct Client {
    dialect: Box<dyn Dialect>,
    service: Service,
    player: Player,
    seat: Option<(RoomId, Side)>,
    /// When it came, or last lost its seat.
    standing_since: Time,
    /// It is told nothing more, and is removed as soon as its room is not in use.
    closing: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Timer {
    Client(ClientId),
    Room(RoomId),
}

pub(super) struct Hall {
    pub outputs: VecDeque<Output>,
    pub other_games: usize,
    config: Config,
    rng: ChaCha8Rng,
    clients: HashMap<ClientId, Client>,
    rooms: HashMap<RoomId, Room>,
    last_room: RoomId,
    /// For each service, the room whose first player waits for a second.
    lobby: HashMap<Service, RoomId>,
    timers: Timers<Timer>,
    /// The rooms that wait for the bot to think, oldest first.
    questions: Timers<RoomId>,
    /// Clients that have sent or been told something, and so may have a request.
    stirred: VecDeque<ClientId>,
    shutting_down: bool,
}

impl Hall {
    pub fn new(config: Config, seed: u64) -> Self {
        Self {
            outputs: VecDeque::new(),
            other_games: 0,
            config,
            rng: ChaCha8Rng::seed_from_u64(seed),
            clients: HashMap::new(),
            rooms: HashMap::new(),
            last_room: 0,
            lobby: HashMap::new(),
            timers: Timers::default(),
            questions: Timers::default(),
            stirred: VecDeque::new(),
            shutting_down: false,
        }
    }

    pub fn games(&self) -> usize {
        self.rooms.len()
    }

    pub fn admit(&mut self, now: Time, id: ClientId, service: Service, address: SocketAddr) {
        let dialect = dialect::for_service(service, address.to_string(), self.config.strict);
        let player = Player { address: Some(address), name: None };
        let client =
            Client { dialect, service, player, seat: None, standing_since: now, closing: false };
        self.clients.insert(id, client);
        if let Some(why) = self.why_no_entry(service) {
            self.dismiss(id, why);
        }
        self.stirred.push_back(id);
        self.settle(now);
    }

    pub fn receive(&mut self, now: Time, id: ClientId, bytes: &[u8]) {
        if let Some(client) = self.clients.get_mut(&id) {
            client.dialect.receive(now, bytes);
            self.stirred.push_back(id);
            self.settle(now);
        }
    }

    /// A lab program has no connection: it is a client for just as long as it has a game.
    pub fn receive_lab(&mut self, now: Time, address: SocketAddr, bytes: &[u8]) {
        let id = ClientId::Lab(address);
        if !self.clients.contains_key(&id) {
            self.admit(now, id, Service::Lab, address);
        }
        self.receive(now, id, bytes);
        if self.clients.get(&id).is_some_and(|client| client.seat.is_none()) {
            self.remove(now, id, None);
        }
    }

    pub fn disconnect(&mut self, now: Time, id: ClientId, why: Option<&'static str>) {
        if let Some(client) = self.clients.get_mut(&id) {
            client.dialect.end_of_input();
            self.serve(now, id);
            self.remove(now, id, why);
            self.settle(now);
        }
    }

    pub fn handle_timeout(&mut self, now: Time) {
        while let Some(timer) = self.timers.pop_due(now) {
            match timer {
                Timer::Room(room) => self.on_room_timeout(now, room),
                Timer::Client(id) if self.idle_at(id).is_some_and(|at| now >= at) => {
                    self.dismiss(id, IDLE);
                }
                Timer::Client(id) => self.stirred.push_back(id),
            }
            self.settle(now);
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.timers.next()
    }

    pub fn shut_down(&mut self, now: Time) {
        self.shutting_down = true;
        for room in Vec::from_iter(self.rooms.keys().copied()) {
            self.referee(now, room, |referee| referee.rule(None, reason::SHUTDOWN, None));
        }
        for id in Vec::from_iter(self.clients.keys().copied()) {
            self.dismiss(id, SHUTTING_DOWN);
        }
        self.settle(now);
    }

    fn idle_at(&self, id: ClientId) -> Option<Time> {
        let client = self.clients.get(&id).filter(|client| client.seat.is_none())?;
        Some(client.standing_since + self.config.timeout?)
    }

    fn settle(&mut self, now: Time) {
        while let Some(id) = self.stirred.pop_front() {
            self.serve(now, id);
        }
    }

    /// Acts on all that one client has asked for.
    fn serve(&mut self, now: Time, id: ClientId) {
        while let Some(request) = self.speak(id, |dialect, out| dialect.poll_request(now, out)) {
            let Some(request) = request else { break };
            self.on_request(now, id, request);
        }
        match self.clients.get(&id) {
            Some(client) if client.closing => self.remove(now, id, None),
            Some(client) => {
                let deadline = earliest([client.dialect.poll_timeout(), self.idle_at(id)]);
                self.timers.set(Timer::Client(id), deadline);
            }
            None => {}
        }
    }

    fn on_request(&mut self, now: Time, id: ClientId, request: Request) {
        let seat = self.clients.get(&id).and_then(|client| client.seat);
        match (request, seat.filter(|&(room, _)| self.has_begun(room))) {
            (Request::Join { name }, _) => self.seat(now, id, name),
            (Request::Leave(why), _) => self.remove(now, id, why),
            (request, Some((room, side))) => self.on_request_in_game(now, id, room, side, request),
            (request, None) => self.on_request_before_game(now, id, request),
        }
    }

    /// Lets a client's dialect speak, unless the client is closing, and passes on what it says.
    fn speak<T>(
        &mut self,
        id: ClientId,
        speech: impl FnOnce(&mut dyn Dialect, &mut Replies) -> T,
    ) -> Option<T> {
        let client = self.clients.get_mut(&id).filter(|client| !client.closing)?;
        let mut replies = Replies::default();
        let result = speech(client.dialect.as_mut(), &mut replies);
        client.closing = replies.close;
        self.outputs.extend(replies.trace.into_iter().map(Output::Trace));
        self.outputs.extend(replies.warnings.iter().map(|text| client.warning(text)));
        if !replies.bytes.is_empty() {
            self.outputs.push_back(Output::Send(id, replies.bytes));
        }
        Some(result)
    }

    fn tell(&mut self, id: ClientId, notice: &Notice) {
        self.speak(id, |dialect, replies| dialect.tell(notice, replies));
        if !self.stirred.iter().rev().take(2).any(|&other| other == id) {
            self.stirred.push_back(id);
        }
    }

    fn dismiss(&mut self, id: ClientId, why: &'static str) {
        self.tell(id, &Notice::Dismissed(why));
        self.speak(id, |_, replies| replies.close = true);
    }
}

impl Client {
    fn warning(&self, text: &str) -> Output {
        Output::Warning(format!("{}: {}: {text}", self.service.name(), self.player.title()))
    }
}
