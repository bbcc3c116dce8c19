//! One player's meeting: the layer between its link and its socket.

use std::collections::VecDeque;
use std::net::SocketAddr;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;

use super::internet::Internet;
use super::membership::Membership;
use super::partner::Partner;
use super::partners::Partners;
use super::reporter::Reporter;
use super::route::Via;
use super::waiting::{GiveUp, Waiting};
use super::wire::{MAX_LISTED, MeetMessage, PlayerId, RouteProbe, is_unicast};
use super::{MeetConfig, MeetEvent, News, Party, Request, advice};
use crate::link::wire::{Datagram, Decoded, Malformed};
use crate::link::{Link, Reason, Receipt, Transmit};
use crate::{Time, earliest};

/// The most datagrams that wait to be sent. Any more are dropped, as a network might drop them.
const MAX_QUEUED: usize = 1024;

#[derive(Debug, Clone)]
enum State {
    /// The link has no peer.
    Waiting(Waiting),
    Connected,
    /// The peer has proved that another player has our place. The user is yet to be told.
    Replaced,
    Over,
}

/// Finds the other player, and carries a link's datagrams to it.
///
/// The link must be made with `Config::listening`, which no refusal ends.
#[derive(Debug, Clone)]
pub struct Meeting {
    pub id: PlayerId,
    pub config: MeetConfig,
    state: State,
    /// Where our socket may be reached. They are offered only to the player that we connect to.
    own_addresses: Vec<SocketAddr>,
    token: u64,
    rng: ChaCha20Rng,
    seat: Option<Membership>,
    internet: Option<Internet>,
    partners: Partners,
    reporter: Reporter,
    outgoing: VecDeque<Transmit>,
    now: Time,
}

impl Meeting {
    pub fn new(now: Time, config: MeetConfig, seed: [u8; 32]) -> Self {
        let mut rng = ChaCha20Rng::from_seed(seed);
        let token = rng.random();
        let id = PlayerId::of(token);
        Self {
            id,
            state: State::Waiting(Waiting::new(now, &config)),
            own_addresses: Vec::new(),
            token,
            rng,
            seat: None,
            internet: config.uses_internet.then(|| Internet::new(now, config.room)),
            partners: Partners::new(now, &config, id),
            reporter: Reporter::default(),
            outgoing: VecDeque::new(),
            config,
            now,
        }
    }

    /// Takes addresses at which a player in our room may be.
    pub fn add_addresses(&mut self, now: Time, id: PlayerId, addresses: &[SocketAddr]) {
        let Some(partner) = self.partners.mention(now, id) else { return };
        let is_allowed = |address: &&SocketAddr| {
            is_unicast(**address) && (address.ip().is_loopback() || !self.config.stays_on_machine)
        };
        for &address in addresses.iter().filter(is_allowed).take(MAX_LISTED) {
            partner.add_route(now, Via::Direct(address));
        }
    }

    pub fn set_own_addresses(&mut self, now: Time, addresses: impl Iterator<Item = SocketAddr>) {
        let forwarded = self.internet.as_ref().and_then(Internet::forwarded);
        let addresses = Vec::from_iter(forwarded.into_iter().chain(addresses).take(MAX_LISTED));
        if self.own_addresses != addresses {
            self.own_addresses = addresses;
            if let Some(peer) = self.partners.connected_mut() {
                peer.offer_addresses(now);
            }
        }
    }

    /// Takes the outcome of a [`Request`], or of a step that needed none.
    pub fn handle_news(&mut self, now: Time, news: News) {
        if matches!(self.state, State::Over) {
            return;
        }
        match news {
            News::Servers(servers) => {
                self.seat = Membership::new(now, self.config.room, self.token, servers);
            }
            News::Obstacle(Party::Server, obstacle) => {
                if let Some(seat) = &mut self.seat {
                    seat.obstacle = obstacle;
                }
            }
            News::Warning(text) => self.reporter.note(text),
            news => {
                if let Some(internet) = &mut self.internet {
                    internet.handle_news(now, news);
                }
            }
        }
    }

    /// Call this after every input. It tells the link whom to call, and learns whom it has met.
    pub fn update(&mut self, now: Time, link: &mut Link) -> Option<GiveUp> {
        self.now = now;
        match self.state {
            State::Waiting(_) | State::Connected => {}
            State::Replaced => {
                self.state = State::Over;
                return Some(GiveUp {
                    refusal: Some(Reason::Busy),
                    detail: advice::REPLACED.into(),
                });
            }
            State::Over => return None,
        }
        self.follow(now, link);
        self.partners.forget_stale(now);
        if let Some(peer) = self.partners.connected() {
            self.reporter.watch_path(now, peer);
        }
        if let Some(seat) = self.seat.as_ref().filter(|_| self.is_looking(now)) {
            self.reporter.watch_server(now, seat);
        }
        self.update_internet(now);
        let give_up = self.wait(now, link)?;
        self.state = State::Over;
        Some(give_up)
    }

    fn follow(&mut self, now: Time, link: &Link) {
        let earlier = self.partners.connection;
        if !self.partners.follow(now, link) {
            return;
        }
        self.reporter.path = None;
        let Some(latest) = self.partners.connection else {
            self.state = State::Waiting(Waiting::again(now, &self.config));
            return;
        };
        self.state = State::Connected;
        if let Some(earlier) = earlier.filter(|it| it.player != latest.player && it.id != latest.id)
            && earlier.address != latest.address
        {
            self.reporter.note(advice::takes_the_place(latest.address, earlier.address));
        }
    }

    fn update_internet(&mut self, now: Time) {
        let Some(internet) = &mut self.internet else { return };
        let is_needed = self.partners.connected().is_none_or(|peer| !peer.has_any_live_route(now));
        internet.set_searching(now, is_needed);
        if internet.take_move() {
            self.partners.all_mut().iter_mut().for_each(Partner::forget_public_routes);
        }
        let is_answered = self.partners.all().iter().any(|p| p.has_any_live_route(now));
        while let Some(step) = internet.poll_step(now, is_answered) {
            self.reporter.note(internet.text(step, &self.config));
        }
    }

    fn wait(&mut self, now: Time, link: &mut Link) -> Option<GiveUp> {
        let State::Waiting(waiting) = &mut self.state else { return None };
        let partners = self.partners.all();
        let hopeful = partners.iter().filter(|partner| partner.refusal.is_none());
        for address in hopeful.filter_map(|partner| partner.link_address) {
            link.add_address(now, address);
        }
        let silent_server = self.seat.as_ref().filter(|_| self.reporter.is_server_silent());
        // A silent server has a message of its own, and so has a player who has answered.
        if waiting.is_advice_due(now)
            && silent_server.is_none()
            && partners.iter().all(|partner| partner.found_at().is_none())
        {
            let has_server = self.seat.is_some();
            if !partners.is_empty() {
                self.reporter.note(advice::no_answer(&self.config, has_server));
            } else if self.internet.is_none() {
                self.reporter.note(advice::nobody_yet(&self.config, has_server));
            }
        }
        if let Some(why) = waiting.poll_refusal(now, partners) {
            return Some(GiveUp { refusal: Some(why), detail: advice::refused(&self.config, why) });
        }
        waiting.has_timed_out(now).then(|| {
            let internet = self.internet.as_ref();
            let trouble = internet.and_then(|it| Some(it.text(it.trouble()?, &self.config)));
            GiveUp { refusal: None, detail: advice::timed_out(silent_server, trouble) }
        })
    }

    /// True until there is a direct path to the peer, and again if that dies.
    pub fn is_looking(&self, now: Time) -> bool {
        self.partners.connected().is_none_or(|peer| peer.direct_address(now).is_none())
    }

    /// True until there is any path to the peer, and again if none is left.
    pub fn needs_the_dht(&self) -> bool {
        self.internet.as_ref().is_some_and(Internet::is_searching)
    }

    pub fn has_found_anyone(&self) -> bool {
        self.partners.all().iter().any(|partner| partner.found_at().is_some())
    }

    /// Returns true if we came later than the player whose datagram the link was given last.
    pub fn is_newcomer(&self) -> bool {
        let sender = self.partners.last_sender.and_then(|(id, _)| self.partners.get(id));
        sender.is_some_and(Partner::came_first)
    }

    /// Gives up the seat at the server. Nothing is probed after this.
    pub fn leave(&mut self) {
        self.outgoing.extend(self.seat.take().map(Membership::leave));
        self.partners = Partners::new(self.now, &self.config, self.id);
        self.internet = None;
        self.state = State::Over;
    }

    pub fn poll_event(&mut self) -> Option<MeetEvent> {
        self.reporter.events.pop_front()
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let partners = self.partners.all();
        let waiting = match &self.state {
            State::Waiting(waiting) => waiting.poll_timeout(partners),
            State::Replaced => Some(self.now),
            State::Connected | State::Over => None,
        };
        let seat = self.seat.as_ref().map(|seat| seat.join_at);
        let internet = self.internet.as_ref().and_then(Internet::poll_timeout);
        let wanted = partners.iter().filter(|partner| !partner.is_dismissed(self.now));
        let probes = wanted.map(|partner| partner.poll_timeout(self.now));
        earliest(probes.chain([waiting, seat, internet]))
    }
}

// What a meeting does with each datagram that arrives. PROTOCOL.md says what proves each.
impl Meeting {
    /// Returns the datagram for the link, if this is or holds one, and the address to give with it.
    /// What the link made of it then goes to `handle_receipt`.
    pub fn handle_datagram<'a>(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &'a [u8],
    ) -> Option<(SocketAddr, Decoded<'a>)> {
        if self.internet.as_mut().is_some_and(|internet| internet.handle_pong(now, from, bytes)) {
            return None;
        }
        let Some(seat) = self.seat.as_mut().filter(|seat| seat.is_server(from)) else {
            return self.handle_from_player(now, Via::Direct(from), None, bytes);
        };
        match MeetMessage::decode(bytes).ok()? {
            MeetMessage::Relayed { from: id, payload } => {
                if self.partners.get(id).is_none_or(|known| known.public_address.is_none()) {
                    // The roster that listed this player was lost.
                    seat.refresh(now);
                    return None;
                }
                self.handle_from_player(now, Via::Server, Some(id), payload)
            }
            MeetMessage::Limited { token, sender, rate } if token == self.token => {
                // Others in the room may flood the relay too, and that does not slow us.
                let peer = self.partners.connected()?;
                if [self.id, peer.id].contains(&sender) {
                    self.reporter.on_rate_limit(&self.config, rate);
                }
                None
            }
            message => {
                for (id, address) in seat.handle(now, from, message) {
                    self.partners.seen_by_server(now, id, address);
                    self.add_addresses(now, id, &[address]);
                }
                None
            }
        }
    }

    /// Takes a datagram from another player. `sender` is known only if the server relayed it.
    fn handle_from_player<'a>(
        &mut self,
        now: Time,
        via: Via,
        sender: Option<PlayerId>,
        bytes: &'a [u8],
    ) -> Option<(SocketAddr, Decoded<'a>)> {
        match (MeetMessage::decode(bytes), via) {
            (Err(Malformed::Foreign), _) => return self.pass_to_link(now, via, sender, bytes),
            (Ok(MeetMessage::Probe(probe)), _)
                if (probe.room, probe.to) == (self.config.room, self.id)
                    && sender.is_none_or(|id| id == probe.from) =>
            {
                self.handle_probe(now, via, &probe);
            }
            (Ok(MeetMessage::Knock { room, challenge }), Via::Direct(_))
                if room == self.config.room && self.internet.is_some() =>
            {
                let answer = MeetMessage::Here { id: self.id, echo: challenge };
                self.queue(via, self.id, answer.encode());
            }
            (Ok(MeetMessage::Here { id, echo }), Via::Direct(from))
                if self.internet.as_mut().is_some_and(|it| it.handle_answer(from, echo)) =>
            {
                self.add_addresses(now, id, &[from]);
                self.partners.get_mut(id)?.hurry(now, via);
            }
            (Ok(notice @ MeetMessage::Replaced { .. }), _) => {
                let key = self.partners.connection?.key?;
                if notice == MeetMessage::replaced(&key, self.id)
                    && matches!(self.state, State::Connected)
                {
                    self.state = State::Replaced;
                }
            }
            _ => {}
        }
        None
    }

    fn handle_probe(&mut self, now: Time, via: Via, probe: &RouteProbe) {
        if let Some(notice) = self.partners.notice_for(probe) {
            self.queue(via, probe.from, notice.encode());
            return;
        }
        let Some(partner) = self.partners.mention_by_probe(now, probe.from) else { return };
        let was_found = partner.found_at().is_some();
        let answer = partner.on_probe(now, via, probe, &mut self.rng);
        if let Some(address) = partner.direct_address(now) {
            partner.link_address.get_or_insert(address);
        }
        let is_waiting = matches!(self.state, State::Waiting(_));
        if let Some(address) = partner.found_at().filter(|_| !was_found && is_waiting) {
            self.reporter.note_about_stranger(now, advice::found(address));
        }
        if !probe.addresses.is_empty() && partner.has_tagged(probe) {
            self.add_addresses(now, probe.from, &probe.addresses);
        }
        if let Some(answer) = answer {
            self.queue(via, probe.from, MeetMessage::Probe(answer).encode());
        }
    }

    fn pass_to_link<'a>(
        &mut self,
        now: Time,
        via: Via,
        sender: Option<PlayerId>,
        bytes: &'a [u8],
    ) -> Option<(SocketAddr, Decoded<'a>)> {
        let datagram = Datagram::decode(bytes);
        let sender = match (via, &datagram) {
            (Via::Server, _) => sender,
            (Via::Direct(from), Ok(Datagram::Packet(packet))) => {
                self.partners.sender_at(from, Some(packet.header.id))
            }
            (Via::Direct(from), _) => self.partners.sender_at(from, None),
        }?;
        let partner = self.partners.get_mut(sender)?;
        // Until its probe has come we cannot tell who came first, so the link has to wait.
        let address = partner.found_at();
        if let Some(probe) = partner.probe_back(now, via, &mut self.rng) {
            self.queue(via, sender, MeetMessage::Probe(probe).encode());
        }
        let address = address?;
        self.partners.last_sender = Some((sender, via));
        Some((address, datagram))
    }

    /// Takes the link's verdict on the datagram that `handle_datagram` has just returned.
    pub(crate) fn handle_receipt(&mut self, now: Time, receipt: Receipt, link: &Link) {
        if matches!(self.state, State::Waiting(_) | State::Connected) {
            self.follow(now, link);
        }
        let Some((id, via)) = self.partners.last_sender else { return };
        let Some(partner) = self.partners.get_mut(id) else { return };
        match (receipt, &self.state) {
            (Receipt::Packet, _) => partner.on_packet(now, via, link),
            (Receipt::Refused(why), State::Waiting(waiting))
                if partner.refusal.is_none() && why != Reason::UnknownConnection =>
            {
                partner.refusal = Some((why, now));
                if let Some(address) = partner.link_address.filter(|_| !waiting.yields_to(partner))
                {
                    self.reporter.note_about_stranger(now, advice::passed_over(address, why));
                }
            }
            _ => {}
        }
    }
}

// What leaves a meeting: the link's datagrams, its own, and its requests to the system.
impl Meeting {
    /// Takes a datagram from the link.
    pub fn send(&mut self, now: Time, Transmit { to, bytes }: Transmit) {
        let datagram = Datagram::decode(&bytes);
        let is_packet = matches!(datagram, Ok(Datagram::Packet(_)));
        let is_call = matches!(datagram, Ok(Datagram::Sync(sync)) if sync.answer.is_none());
        let mut routes = Vec::new();
        for partner in self.partners.receivers(now, to, is_packet) {
            if is_call && partner.is_dismissed(now) {
                continue;
            }
            for via in partner.routes_in_use(now) {
                if via == Via::Server || routes.iter().all(|&(taken, _)| taken != via) {
                    routes.push((via, partner.id));
                }
            }
        }
        if let Some((last, id)) = routes.pop() {
            for (via, id) in routes {
                self.queue(via, id, bytes.clone());
            }
            self.queue(last, id, bytes);
        }
    }

    fn queue(&mut self, via: Via, to: PlayerId, bytes: Vec<u8>) {
        let transmit = match via {
            Via::Direct(to) => Some(Transmit { to, bytes }),
            Via::Server => self.seat.as_ref().map(|seat| seat.relay(to, &bytes)),
        };
        if self.outgoing.len() < MAX_QUEUED {
            self.outgoing.extend(transmit);
        }
    }

    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        self.outgoing.extend(self.seat.as_mut().and_then(|seat| seat.poll_join(now)));
        while let Some((via, probe)) = self.poll_probe(now) {
            self.queue(via, probe.to, MeetMessage::Probe(probe).encode());
        }
        let queued = self.outgoing.pop_front();
        queued.or_else(|| self.internet.as_mut()?.poll_transmit(now, &mut self.rng))
    }

    fn poll_probe(&mut self, now: Time) -> Option<(Via, RouteProbe)> {
        let mut wanted = self.partners.all_mut().iter_mut().filter(|p| !p.is_dismissed(now));
        wanted.find_map(|partner| partner.poll_probe(now, &self.own_addresses, &mut self.rng))
    }

    /// Drain this before [`poll_transmit`](Self::poll_transmit), and carry the requests out in order.
    pub fn poll_request(&mut self, now: Time) -> Option<Request> {
        let for_server = self.seat.as_mut().and_then(|seat| seat.poll_request(now));
        for_server.or_else(|| self.internet.as_mut()?.poll_request(now, &mut self.rng))
    }
}
