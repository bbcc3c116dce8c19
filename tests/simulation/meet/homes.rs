//! Any number of homes and one server. Each home has a router, and a player who moves at random.

use std::net::SocketAddr;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::Time;
use t3::app::faults::{Faults, Path};
use t3::app::protocol::peer::{Peer, Settings};
use t3::app::run::channel::LayeredPeer;
use t3::app::session::{Command, Exit, GameEvent, PathKind, Protocol};
use t3::game::{Kind, Level};
use t3::link::{Config, Secret, Transmit};
use t3::meet::wire::PlayerId;
use t3::meet::{MeetConfig, MeetLimits, MeetServer, Meeting, News, Origin};

use super::stranger::Stranger;
use crate::stepping::Simulation;
use crate::world::{MILLISECOND, SECOND, address};

pub const ROOM: u32 = 4711;
pub const DELAY: Duration = Duration::from_millis(25);

pub fn server_address() -> SocketAddr {
    address("198.51.100.1:4100")
}

/// Both kinds let in only what answers a datagram that went out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Router {
    KeepsPorts,
    RandomisesPorts,
}

pub struct Home {
    pub router: Router,
    pub public: SocketAddr,
    pub words: &'static str,
    pub made_the_code: bool,
    pub game: Kind,
    pub player: Option<LayeredPeer<t3::meet::MeetLayer>>,
    pub events: Vec<GameEvent>,
    pub sent: Vec<Transmit>,
    /// The addresses that the router has let datagrams out to.
    opened: Vec<SocketAddr>,
}

impl Home {
    fn source_towards(&self, to: SocketAddr) -> Option<SocketAddr> {
        let mapping = self.opened.iter().position(|&open| open == to)? as u16;
        let offset = if self.router == Router::KeepsPorts { 0 } else { mapping };
        Some(SocketAddr::new(self.public.ip(), self.public.port() + offset))
    }

    pub fn is_playing(&self) -> bool {
        self.player.as_ref().is_some_and(|player| player.peer.state().is_playing())
    }

    pub fn exit(&self) -> Option<Exit> {
        self.player.as_ref()?.exit()
    }

    pub fn paths(&self) -> Vec<PathKind> {
        let kind =
            |e: &GameEvent| if let GameEvent::Path { kind, .. } = e { Some(*kind) } else { None };
        self.events.iter().filter_map(kind).collect()
    }

    pub fn was_told(&self, words: &str) -> bool {
        self.events.iter().any(|event| format!("{event:?}").contains(words))
    }
}

pub struct Homes {
    pub now: Time,
    pub homes: Vec<Home>,
    pub server: Option<MeetServer>,
    /// Datagrams that neither come from the server nor go to it are lost.
    pub blocks_direct: bool,
    /// Meddles with the first two homes.
    pub stranger: Option<Stranger>,
    are_moving: bool,
    wire: Path<(SocketAddr, SocketAddr)>,
    rng: ChaCha8Rng,
}

impl Homes {
    /// The server is running, and no player is yet.
    pub fn new(seed: u64, faults: Faults, routers: &[Router]) -> Self {
        let home = |(&router, number)| Home {
            router,
            public: address(&format!("203.0.113.{number}:5000")),
            words: "4711-plum-river-oak",
            made_the_code: false,
            game: Kind::TicTacToe,
            player: None,
            events: Vec::new(),
            sent: Vec::new(),
            opened: Vec::new(),
        };
        let mut this = Self {
            now: Time::ZERO,
            homes: routers.iter().zip(1..).map(home).collect(),
            server: None,
            blocks_direct: false,
            stranger: None,
            are_moving: false,
            wire: Path::new(Faults { delay: DELAY, ..faults }, seed, 0),
            rng: ChaCha8Rng::seed_from_u64(seed),
        };
        this.start_server();
        this
    }

    pub fn clean(routers: &[Router]) -> Self {
        Self::new(1, Faults::default(), routers)
    }

    /// Starts the first two, and waits until they are playing and the path has settled.
    pub fn begun(mut self) -> Self {
        (0..2).for_each(|index| self.start(index));
        self.run_until(|this| this.homes[..2].iter().all(Home::is_playing));
        self.run_for(SECOND);
        self
    }

    pub fn start_server(&mut self) {
        self.server = Some(MeetServer::new(MeetLimits::default(), self.rng.random()));
    }

    pub fn start(&mut self, index: usize) {
        let home = &mut self.homes[index];
        let mut link = Config::listening();
        link.secret = Some(Secret::new(home.words));
        let config = MeetConfig {
            room: ROOM,
            origin: if home.made_the_code { Origin::Made } else { Origin::Typed },
            uses_internet: false,
            command: "t3 meet",
            stays_on_machine: false,
            timeout: link.timeout,
        };
        let peer = Peer::new(self.now, link, Settings::new(Some(home.game), 1), self.rng.random());
        let mut meeting = Meeting::new(self.now, config, self.rng.random());
        meeting.set_own_addresses(self.now, [address("192.168.1.2:5000")].into_iter());
        meeting.handle_news(self.now, News::Servers(vec![server_address()]));
        home.player = Some(LayeredPeer::above_meeting(self.now, peer, meeting));
        home.events = Vec::new();
        self.settle(index);
    }

    pub fn move_to(&mut self, index: usize, public: &str) {
        self.homes[index].public = address(public);
        self.homes[index].opened = Vec::new();
    }

    pub fn inject(&mut self, index: usize, from: SocketAddr, bytes: &[u8]) {
        if let Some(player) = &mut self.homes[index].player {
            player.handle_datagram(self.now, from, bytes);
            self.settle(index);
        }
    }

    /// Plays the game out, and checks that the two agree on it and that one of them was X.
    #[track_caller]
    pub fn finish(&mut self, pair: [usize; 2]) {
        self.are_moving = true;
        pair.into_iter().for_each(|index| self.settle(index));
        self.run_until(|this| pair.iter().all(|&index| this.homes[index].exit().is_some()));
        let [a, b] = pair.map(|index| self.homes[index].player.as_ref().unwrap().peer.state());
        assert_eq!([a.exit, b.exit], [Some(Exit::Result); 2]);
        assert_eq!((a.game.moves(), a.side), (b.game.moves(), b.side.other()));
    }

    fn deliver(&mut self, from: SocketAddr, to: SocketAddr, bytes: &[u8]) {
        if let Some(server) = self.server.as_mut().filter(|_| to == server_address()) {
            for transmit in server.handle_datagram(self.now, from, bytes) {
                self.wire.send(self.now, (to, transmit.to), transmit.bytes);
            }
        }
        let lets_it_in =
            |home: &Home| home.source_towards(from) == Some(to) && home.exit().is_none();
        if let Some(index) = self.homes.iter().position(lets_it_in)
            && (from == server_address() || !self.blocks_direct)
        {
            self.inject(index, from, bytes);
        }
    }

    fn settle(&mut self, index: usize) {
        let id = |index: usize| Some(self.homes.get(index)?.player.as_ref()?.layer.meeting.id);
        let ids = [0, 1].map(|index| id(index).unwrap_or(PlayerId(0)));
        let home = &mut self.homes[index];
        let Some(player) = &mut home.player else { return };
        player.handle_timeout(self.now);
        if self.are_moving && player.peer.state().is_our_turn() {
            let text = player.peer.state().game.suggest(Level::Random, self.rng.random());
            player.command(self.now, Command::Move(text.unwrap()));
        }
        let transmits = Vec::from_iter(std::iter::from_fn(|| player.poll_transmit(self.now)));
        home.events.extend(std::iter::from_fn(|| player.poll_event()));
        let is_spinning = player.poll_timeout().is_some_and(|at| at + MILLISECOND < self.now);
        assert!(!is_spinning || player.exit().is_some(), "a deadline has passed with no effect");
        for transmit in transmits {
            if !home.opened.contains(&transmit.to) {
                home.opened.push(transmit.to);
            }
            let from = home.source_towards(transmit.to).unwrap();
            self.wire.send(self.now, (from, transmit.to), transmit.bytes.clone());
            if let Some(stranger) = &mut self.stranger {
                stranger.see(self.now, index, (from, transmit.to), &transmit.bytes, ids);
            }
            home.sent.push(transmit);
        }
    }
}

impl Simulation for Homes {
    fn clock(&mut self) -> &mut Time {
        &mut self.now
    }

    fn next_deadline(&self) -> Option<Time> {
        let running = self.homes.iter().filter(|home| home.exit().is_none());
        let players = running.filter_map(|home| home.player.as_ref()?.poll_timeout());
        let server = self.server.as_ref().and_then(MeetServer::poll_timeout);
        let forgeries = self.stranger.iter().flat_map(|it| &it.forgeries).map(|it| it.at);
        players.chain(server).chain(forgeries).chain(self.wire.poll_timeout()).min()
    }

    fn handle_deadlines(&mut self) {
        while let Some(((from, to), bytes)) = self.wire.poll_arrival(self.now) {
            self.deliver(from, to, &bytes);
        }
        let (now, stranger) = (self.now, self.stranger.iter_mut());
        let due = stranger.flat_map(|it| it.forgeries.extract_if(.., |forgery| forgery.at <= now));
        for forgery in Vec::from_iter(due) {
            if self.homes[forgery.home].exit().is_none() {
                self.inject(forgery.home, forgery.from, &forgery.bytes);
            }
        }
        self.server.iter_mut().for_each(|server| server.handle_timeout(self.now));
        (0..self.homes.len()).for_each(|index| self.settle(index));
    }
}
