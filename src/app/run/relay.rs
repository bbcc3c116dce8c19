//! The loop of `t3 relay`.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::time::Duration;

use mio::Token;

use super::tracer::Tracer;
use crate::app::failure::Failure;
use crate::app::faults::proxy::{Direction, Proxy, ProxyConfig};
use crate::app::faults::{Drops, Fate};
use crate::app::os::record_log::RecordLog;
use crate::app::os::socket::{BATCH, RECEIVE_BUFFER, raise_descriptor_limit};
use crate::app::os::{Reactor, Udp, address};
use crate::app::ui::json;
use crate::app::ui::trace::{Arrow, Entry, Meaning, Timeline};
use crate::util::limits::Bucket;
use crate::{Time, earliest, meet};

const FRONT: Token = Token(0);
const WARNING_GAP: Duration = Duration::from_secs(60);

/// `--trace` and `--drop`, for which the relay reads the datagrams that it passes on.
pub struct Watch {
    tracer: Option<Tracer>,
    drops: Drops,
    drops_in: Direction,
    /// The left timeline stands for it. The arrows of any other caller have its address.
    first_caller: Option<SocketAddr>,
    /// A sealed packet has no checksum, so another program's datagram could pass for one. Packets
    /// are read only once a sync has shown that this is `t3`.
    has_seen_sync: bool,
    /// Whether each side has sent a packet yet.
    is_connected: [bool; 2],
}

impl Watch {
    pub fn new(tracer: Option<Tracer>, drops: Drops, only: Option<Direction>) -> Self {
        Self {
            tracer,
            drops,
            drops_in: only.unwrap_or(Direction::ToTarget),
            first_caller: None,
            has_seen_sync: false,
            is_connected: [false; 2],
        }
    }

    fn read(&mut self, bytes: &[u8]) -> Option<Meaning> {
        if self.tracer.is_none() && self.drops.is_empty() {
            return None;
        }
        let meaning = Meaning::of(bytes, None, meet::wire::describe);
        self.has_seen_sync |= meaning.is("sync-1") || meaning.is("sync-2");
        let is_ours = self.has_seen_sync || meaning.is_of_meeting;
        Some(if is_ours { meaning } else { Meaning::of_foreign(bytes) })
    }

    fn draw(&mut self, at: Time, way: Direction, caller: SocketAddr, meaning: Meaning, fate: Fate) {
        let Some(tracer) = &mut self.tracer else { return };
        let from = if way == Direction::ToTarget { Timeline::Left } else { Timeline::Right };
        let third_party = Some(caller).filter(|&it| it != *self.first_caller.get_or_insert(it));
        if let (Some(is_first), None) = (meaning.from_first, third_party)
            && !std::mem::replace(&mut self.is_connected[from as usize], true)
        {
            // The hellos may choose other sides, and with a secret the relay cannot read them.
            let text =
                if is_first { "connected, first (X by default)" } else { "connected, second" };
            tracer.push(Entry::Mark { at, on: from, text: text.into() });
        }
        tracer.push(Entry::Arrow(Arrow { third_party, ..Arrow::new(at, from, meaning, fate) }));
    }
}

struct RelayLoop {
    reactor: Reactor,
    relay: Proxy,
    front: Udp,
    target: SocketAddr,
    max_callers: usize,
    /// Each caller's own socket towards the target.
    upstreams: HashMap<SocketAddr, (Token, Udp)>,
    callers: HashMap<Token, SocketAddr>,
    last_token: Token,
    turned_away: u64,
    warnings: Bucket,
    output: RecordLog,
    watch: Watch,
}

pub fn run(
    mut front: Udp,
    target: SocketAddr,
    config: &ProxyConfig,
    watch: Watch,
    as_json: bool,
    seed_note: Option<String>,
) -> Result<(), Failure> {
    raise_descriptor_limit();
    let reactor = Reactor::new()?;
    let mut output = RecordLog::start(&reactor)?;
    if as_json {
        output.print(json::line(&json::listening(front.address)));
    } else {
        output.print(format!("Relaying {} to {target}", front.address));
    }
    seed_note.into_iter().for_each(|note| output.warn(note));
    front.register(&reactor, FRONT)?;
    front.deepen_queue();
    let mut proxy = RelayLoop {
        reactor,
        relay: Proxy::new(config),
        front,
        target,
        max_callers: config.max_callers,
        upstreams: HashMap::new(),
        callers: HashMap::new(),
        last_token: FRONT,
        turned_away: 0,
        warnings: Bucket::default(),
        output,
        watch,
    };
    let (mut readable, mut buffer) = (BTreeSet::new(), vec![0; RECEIVE_BUFFER]);
    while proxy.reactor.poll_signal().is_none() {
        let now = proxy.reactor.now();
        readable
            .retain(|&token| (0..BATCH).all(|_| proxy.receive(now, token, &mut buffer).is_some()));
        proxy.forward(now);
        let mut next_row = None;
        if let Some(tracer) = &mut proxy.watch.tracer {
            tracer.advance(now).into_iter().for_each(|line| proxy.output.warn(line));
            next_row = tracer.poll_timeout();
        }
        proxy.output.check();
        let at_once = (!readable.is_empty()).then_some(now);
        let deadline = earliest([at_once, proxy.relay.poll_timeout(), next_row]);
        readable.extend(proxy.reactor.wait(deadline)?);
    }
    let (lines, traced) = proxy.watch.tracer.take().map_or((Vec::new(), Ok(())), Tracer::finish);
    lines.into_iter().for_each(|line| proxy.output.warn(line));
    proxy.summarise(as_json);
    proxy.output.finish(&mut proxy.reactor).and(traced)
}

impl RelayLoop {
    /// `None` once the socket is empty.
    fn receive(&mut self, now: Time, token: Token, buffer: &mut [u8]) -> Option<()> {
        if token == FRONT {
            let (caller, bytes) = self.front.receive(buffer)?;
            if self.upstreams.contains_key(&caller) || self.admit(now, caller) {
                self.pass(now, Direction::ToTarget, caller, bytes);
            }
        } else {
            let caller = *self.callers.get(&token)?;
            let (from, bytes) = self.upstreams.get(&caller)?.1.receive(buffer)?;
            // Some programs answer from another port, and loopback from another address.
            let target = self.target.ip();
            if from.ip() == target || (from.ip().is_loopback() && target.is_loopback()) {
                self.pass(now, Direction::ToCaller, caller, bytes);
            }
        }
        self.forward(now);
        Some(())
    }

    fn pass(&mut self, now: Time, way: Direction, caller: SocketAddr, bytes: &[u8]) {
        let meaning = self.watch.read(bytes);
        if let Some(meaning) = &meaning
            && way == self.watch.drops_in
            && self.watch.drops.is_next(&meaning.kinds)
        {
            self.relay.lose_next(way);
        }
        let fate = self.relay.handle_datagram(now, way, caller, bytes);
        if let Some(meaning) = meaning {
            self.watch.draw(now, way, caller, meaning, fate);
        }
    }

    fn admit(&mut self, now: Time, caller: SocketAddr) -> bool {
        if self.upstreams.len() >= self.max_callers
            && let Some(other) = self.relay.make_room_for(caller)
        {
            log::info!("{other} is forgotten, to make room for {caller}");
            self.forget(other);
        }
        let Err(why) = self.open_upstream(caller) else { return true };
        log::info!("{caller} is turned away: {why}");
        self.turned_away += 1;
        if self.warnings.take_one(now, WARNING_GAP) {
            self.output.warn(format!("Turning new callers away: {why}."));
        }
        false
    }

    fn open_upstream(&mut self, caller: SocketAddr) -> Result<(), Failure> {
        if self.upstreams.len() >= self.max_callers {
            return Err(Failure::local("--max-callers has been reached"));
        }
        let mut socket = Udp::bind(Some(address::any_like(self.target)), 0)?;
        self.last_token.0 += 1;
        socket.register(&self.reactor, self.last_token)?;
        log::info!("{caller} is relayed from port {}", socket.address.port());
        self.upstreams.insert(caller, (self.last_token, socket));
        self.callers.insert(self.last_token, caller);
        Ok(())
    }

    fn forward(&mut self, now: Time) {
        while let Some((caller, bytes)) = self.relay.poll_arrival(now, Direction::ToTarget) {
            if let Some((_, socket)) = self.upstreams.get_mut(&caller) {
                socket.send(self.target, &bytes);
                if let Some(warning) = socket.warning.take() {
                    self.output.warn(warning);
                }
            }
        }
        while let Some((caller, bytes)) = self.relay.poll_arrival(now, Direction::ToCaller) {
            self.front.send(caller, &bytes);
            if let Some(warning) = self.front.warning.take() {
                self.output.warn(warning);
            }
        }
        while let Some(caller) = self.relay.poll_expired(now) {
            log::info!("{caller} is idle, and forgotten");
            self.forget(caller);
        }
    }

    fn forget(&mut self, caller: SocketAddr) {
        self.upstreams.remove(&caller).and_then(|(token, _)| self.callers.remove(&token));
    }

    fn summarise(&mut self, as_json: bool) {
        let (callers, turned_away) = (self.last_token.0, self.turned_away);
        if as_json {
            let summary = json::relay::summary(callers, turned_away, self.relay.tallies);
            return self.output.record(json::line(&summary));
        }
        self.output
            .record(format!("callers: {callers} served, {turned_away} datagrams turned away"));
        for (direction, tally) in Direction::BOTH.iter().zip(&self.relay.tallies) {
            self.output.record(format!("{}: {tally}", direction.name()));
        }
    }
}
