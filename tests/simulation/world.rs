//! Two hosts, the network between them, and a player at each. Time jumps to the next deadline.

use std::net::SocketAddr;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::Time;
use t3::app::faults::{Faults, Path};
use t3::app::protocol::peer::hello::Progress;
use t3::app::protocol::peer::{Peer, SavedGame, Settings, Sheet};
use t3::app::run::player::journal::Journal;
use t3::app::session::{Command, End, Exit, GameEvent, Protocol, Start};
use t3::app::ui::Report;
use t3::game::{Kind, Level};
use t3::link::{Config, Secret, Transmit};

use crate::disk::{FakeDisk, Health};
use crate::stepping::Simulation;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);

pub fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

pub fn stranger() -> SocketAddr {
    address("203.0.113.9:999")
}

pub struct Host {
    /// Where its datagrams seem to come from.
    pub source: SocketAddr,
    /// What the other side's user typed. Datagrams sent there arrive too, unless it has moved.
    pub named_as: SocketAddr,
    pub has_moved: bool,
    pub listens: bool,
    pub secret: Option<&'static str>,
    pub timeout: Option<Duration>,
    pub settings: Settings,
    /// Its player takes up to this long over a move. With `None`, the test makes the moves.
    pub thinks: Option<Duration>,
    /// Nothing that it sends arrives.
    pub is_muted: bool,
    pub peer: Option<Peer>,
    /// Of the present run.
    pub events: Vec<GameEvent>,
    /// Of the runs that were killed.
    pub earlier_events: Vec<Vec<GameEvent>>,
    pub started_at: Time,
    /// Used only if its settings say that it saves.
    pub disk: FakeDisk,
    /// Its saved game has been out of date or another's, so a restart may have made it forget.
    pub has_had_a_bad_file: bool,
    /// The rounds whose results were shown only by a later run.
    pub shown_late: Vec<u32>,
    /// What its player did, in all runs, and at which point.
    pub typed: Vec<(Progress, Command)>,
    /// The furthest that it has been with all its moves acknowledged, and those moves.
    pub acknowledged: Option<(Progress, Vec<String>)>,
    journal: Journal,
    pub sent: Vec<(Time, Transmit)>,
    moves_at: Option<Time>,
    /// The peer's next deadline, or its player's. Every input renews it.
    wakes_at: Option<Time>,
    path: Path<(SocketAddr, SocketAddr)>,
}

impl Host {
    pub fn peer(&self) -> &Peer {
        self.peer.as_ref().expect("the host is running")
    }

    pub fn starts(&self) -> Vec<&Start> {
        self.events
            .iter()
            .filter_map(|e| if let GameEvent::Started(s) = e { Some(s) } else { None })
            .collect()
    }

    pub fn ends(&self) -> Vec<&End> {
        self.events
            .iter()
            .filter_map(|e| if let GameEvent::Ended(e) = e { Some(e) } else { None })
            .collect()
    }

    pub fn moves(&self) -> &[String] {
        self.peer().state().game.moves()
    }

    pub fn is_playing(&self) -> bool {
        self.peer.as_ref().is_some_and(|peer| peer.state().is_playing())
    }

    pub fn exit(&self) -> Option<Exit> {
        self.peer.as_ref()?.exit()
    }

    /// Has any of its runs shown the result of a last game?
    pub fn has_shown_the_end(&self) -> bool {
        let mut events = self.earlier_events.iter().flatten().chain(&self.events);
        events.any(|event| matches!(event, GameEvent::Ended(end) if end.series.is_over()))
            || self.shown_late.iter().any(|&round| round >= self.settings.games)
    }

    pub fn was_told(&self, words: &str) -> bool {
        self.events.iter().any(|event| format!("{event:?}").contains(words))
    }
}

pub struct World {
    pub now: Time,
    pub hosts: [Host; 2],
    pub rng: ChaCha8Rng,
}

impl World {
    /// Host 0 has the higher address. Neither is running yet.
    pub fn new(seed: u64, faults: Faults) -> Self {
        let host = |index: u8| {
            let at = address(["192.0.2.20:4098", "192.0.2.3:4098"][usize::from(index)]);
            Host {
                source: at,
                named_as: at,
                has_moved: false,
                listens: false,
                secret: None,
                timeout: Some(300 * SECOND),
                settings: Settings::new(Some(Kind::TicTacToe), 1),
                thinks: None,
                is_muted: false,
                peer: None,
                events: Vec::new(),
                earlier_events: Vec::new(),
                started_at: Time::ZERO,
                disk: FakeDisk::default(),
                has_had_a_bad_file: false,
                shown_late: Vec::new(),
                typed: Vec::new(),
                acknowledged: None,
                journal: Journal::default(),
                sent: Vec::new(),
                moves_at: None,
                wakes_at: None,
                path: Path::new(faults, seed, index),
            }
        };
        Self { now: Time::ZERO, hosts: [0, 1].map(host), rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    pub fn clean() -> Self {
        Self::new(1, Faults { delay: 25 * MILLISECOND, ..Faults::default() })
    }

    /// Starts both, and waits until they are playing and the line is quiet.
    pub fn begun(mut self) -> Self {
        (0..2).for_each(|index| self.start(index));
        self.run_until(|world| world.hosts.iter().all(Host::is_playing));
        self.run_for(SECOND);
        self
    }

    pub fn start(&mut self, index: usize) {
        let other = self.hosts[1 - index].named_as;
        let host = &mut self.hosts[index];
        let mut config = Config::calling(Some(other).filter(|_| !host.listens));
        config.secret = host.secret.map(Secret::new);
        config.timeout = host.timeout;
        let mut peer = Peer::new(self.now, config, host.settings.clone(), self.rng.random());
        if host.settings.saves {
            let saved = host.disk.saved.as_ref().map(|it| SavedGame::decode(&it.encode()).unwrap());
            saved.iter().for_each(|saved| peer.restore(saved.clone()));
            if host.settings.starts_no_new_series {
                peer.allow_peer_to_have_moved(self.now);
            }
            host.journal = Journal::new(None, Sheet::default(), saved);
            host.journal.recover(&mut host.disk);
            for report in host.journal.reports.drain(..) {
                let Report::EarlierResult(end) = report else { continue };
                host.shown_late.push(end.series.played());
            }
        }
        host.peer = Some(peer);
        host.started_at = self.now;
        self.settle(index);
    }

    pub fn kill(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        host.peer = None;
        host.moves_at = None;
        host.wakes_at = None;
        host.earlier_events.push(std::mem::take(&mut host.events));
    }

    pub fn command(&mut self, index: usize, command: Command) {
        let host = &mut self.hosts[index];
        if let Some(peer) = &mut host.peer {
            host.typed.push((Progress::of(peer.state()), command.clone()));
            peer.command(self.now, command);
            self.settle(index);
        }
    }

    /// Starts a host as `t3 resume` does. Without a saved game, it runs its first command again.
    pub fn resume(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        host.settings.starts_no_new_series = host.disk.saved.is_some();
        self.start(index);
    }

    /// Kills a host, starts it again a second later, and waits until it plays.
    pub fn restart(&mut self, index: usize) {
        self.kill(index);
        self.run_for(SECOND);
        self.start(index);
        self.run_until(|world| world.hosts[index].is_playing());
    }

    pub fn with_settings(mut self, change: impl Fn(&mut Settings)) -> Self {
        self.hosts.iter_mut().for_each(|host| change(&mut host.settings));
        self
    }

    /// Each move is made by whoever has the turn, and has arrived before the next.
    pub fn play(&mut self, moves: &str) {
        for text in moves.split(' ') {
            let mover = usize::from(!self.hosts[0].peer().state().is_our_turn());
            self.command(mover, Command::Move(text.into()));
            self.run_for(SECOND / 4);
        }
    }

    pub fn inject(&mut self, index: usize, from: SocketAddr, bytes: &[u8]) {
        if let Some(peer) = &mut self.hosts[index].peer {
            peer.handle_datagram(self.now, from, bytes);
            self.settle(index);
        }
    }

    #[track_caller]
    pub fn finish(&mut self) -> [Exit; 2] {
        self.run_until(|world| world.hosts.iter().all(|host| host.exit().is_some()));
        self.hosts.each_ref().map(|host| host.exit().unwrap())
    }

    fn wake(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        let Some(peer) = &mut host.peer else { return };
        peer.handle_timeout(self.now);
        if host.moves_at.take_if(|at| *at <= self.now).is_some() && peer.state().is_our_turn() {
            let text = peer.state().game.suggest(Level::Random, self.rng.random()).unwrap();
            return self.command(index, Command::Move(text));
        }
        self.settle(index);
    }

    fn settle(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        let Some(peer) = &mut host.peer else { return };
        let events = Vec::from_iter(std::iter::from_fn(|| peer.poll_event()));
        if host.settings.saves {
            // As in the program's loop: the files first, then the network and the user.
            host.journal.on_shown();
            host.journal.record(self.now, &events, Some(peer), &mut host.disk);
            host.journal.save(Some(peer), &mut host.disk);
            host.journal.reports.clear();
            if host.disk.health == Health::Killed {
                return self.kill(index);
            }
        }
        let (state, progress) = (peer.state(), Progress::of(peer.state()));
        let is_further = host.acknowledged.as_ref().is_none_or(|(at, _)| *at < progress);
        if is_further && state.is_playing() && peer.stats().confirmed {
            host.acknowledged = Some((progress, state.game.moves().to_vec()));
        }
        for event in events {
            if let (GameEvent::Turn, Some(most)) = (&event, host.thinks) {
                host.moves_at = Some(self.now + most.mul_f64(self.rng.random()));
            }
            host.events.push(event);
        }
        while let Some(transmit) = peer.poll_transmit(self.now) {
            assert!(transmit.bytes.len() <= 1200);
            if !host.is_muted {
                host.path.send(self.now, (host.source, transmit.to), transmit.bytes.clone());
            }
            host.sent.push((self.now, transmit));
        }
        host.wakes_at = peer.poll_timeout().into_iter().chain(host.moves_at).min();
    }
}

impl Simulation for World {
    fn clock(&mut self) -> &mut Time {
        &mut self.now
    }

    fn next_deadline(&self) -> Option<Time> {
        let [a, b] = &self.hosts;
        let deadlines = [a.wakes_at, b.wakes_at, a.path.poll_timeout(), b.path.poll_timeout()];
        deadlines.into_iter().flatten().min()
    }

    fn handle_deadlines(&mut self) {
        for index in 0..2 {
            while let Some(((from, to), bytes)) = self.hosts[index].path.poll_arrival(self.now) {
                let target = &self.hosts[1 - index];
                if to == target.source || (to == target.named_as && !target.has_moved) {
                    self.inject(1 - index, from, &bytes);
                }
            }
            // A host sleeps until it is due, so a deadline that its peer forgets is missed.
            if self.hosts[index].wakes_at.is_some_and(|at| at <= self.now) {
                self.wake(index);
            }
        }
    }
}
