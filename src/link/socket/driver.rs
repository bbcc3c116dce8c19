//! The thread that keeps a port's links going. It sleeps in mio until a datagram or a deadline.
//!
//! One lock guards the port. A user's call takes it too, and sends what it can at once. So a
//! message leaves without waiting for this thread.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::{Events, Poll, Registry, Token, Waker};

use super::Notice;
use super::peers::Peers;
use super::udp::{BATCH, Batch, Buffers, RECEIVE_BUFFER, Udp};
use crate::Time;
use crate::link::PeerId;
use crate::link::wire::BASE_DATAGRAM;

const PORT: Token = Token(0);
const WAKER: Token = Token(1);
/// So many datagrams are answered before more are read.
const READ_AT_ONCE: usize = 64;
/// So many datagrams go to the system in one call, as with quinn. A router that shapes traffic
/// splits a larger batch, and the peer then wakes for each datagram.
const USUAL_SEGMENTS: usize = 10;
/// Above 1 Gbit/s, one call may take what the path carries in this time.
const BATCH_TIME: Duration = Duration::from_micros(100);

/// The running thread. Dropping it waits until the links have ended.
pub(super) struct Driver {
    pub shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

pub(super) struct Shared {
    pub address: SocketAddr,
    port: Mutex<Port>,
    waker: Arc<Waker>,
    started: Instant,
}

pub(super) struct Port {
    pub udp: Udp,
    pub peers: Peers,
    batch: Batch,
    /// The peers that have had an input since they last sent.
    changed: BTreeSet<PeerId>,
    /// For the threads whose waits are over. They are woken once the lock is free.
    signals: Vec<Arc<Condvar>>,
    /// When the thread will next look at the port, if nothing wakes it.
    wakes_at: Time,
}

impl Driver {
    /// The clock starts at zero. `make_peers` may register sockets of its own.
    pub fn start(
        mut udp: Udp,
        make_peers: impl FnOnce(&Registry, Arc<Waker>) -> io::Result<Peers>,
    ) -> io::Result<Arc<Self>> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
        udp.register(poll.registry(), PORT)?;
        udp.deepen_queue();
        let address = udp.address;
        let port = Mutex::new(Port {
            udp,
            peers: make_peers(poll.registry(), waker.clone())?,
            batch: Batch::default(),
            changed: BTreeSet::new(),
            signals: Vec::new(),
            wakes_at: Time::ZERO,
        });
        let shared = Arc::new(Shared { address, port, waker, started: Instant::now() });
        let running = Running(shared.clone());
        let thread = thread::Builder::new().name("t3 link".into()).spawn(move || {
            if let Err(error) = running.0.run(poll) {
                log::error!("cannot wait for datagrams: {error}");
            }
            drop(running);
        })?;
        Ok(Arc::new(Self { shared, thread: Some(thread) }))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.waker.wake().ok();
        // Once the thread has gone, the port is free as soon as this returns.
        self.thread.take().map(JoinHandle::join);
    }
}

/// However the thread ends, no call is left waiting for it.
struct Running(Arc<Shared>);

impl Drop for Running {
    fn drop(&mut self) {
        let mut port = self.0.lock();
        let now = self.0.now();
        for id in port.peers.ids() {
            if let Some(peer) = port.peers.get(id) {
                peer.session.abort(now);
            }
            port.settle(now, id);
        }
        if let Peers::Many(callers) = &mut port.peers {
            callers.is_open = false;
            callers.arrived.notify_all();
        }
        self.0.unlock(port);
    }
}

impl Shared {
    pub fn now(&self) -> Time {
        self.started.elapsed()
    }

    pub fn lock(&self) -> MutexGuard<'_, Port> {
        self.port.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Frees the port after a change, and wakes the threads that the change concerns.
    pub fn unlock(&self, mut port: MutexGuard<Port>) {
        let signals = std::mem::take(&mut port.signals);
        let deadline = port.deadline();
        let must_wake = deadline < port.wakes_at;
        port.wakes_at = port.wakes_at.min(deadline);
        drop(port);
        signals.iter().for_each(|signal| signal.notify_all());
        if must_wake {
            self.waker.wake().ok();
        }
    }

    /// Waits for `signal` or `deadline`. It may return early.
    pub fn wait<'a>(
        &self,
        port: MutexGuard<'a, Port>,
        signal: &Condvar,
        deadline: Time,
    ) -> MutexGuard<'a, Port> {
        let left = deadline.saturating_sub(self.now());
        signal.wait_timeout(port, left).unwrap_or_else(PoisonError::into_inner).0
    }

    /// The time at which a wait of `timeout` is over. `None` waits for ever.
    pub fn deadline(&self, timeout: Option<Duration>) -> Time {
        timeout.map_or(Time::MAX, |timeout| self.now().saturating_add(timeout))
    }

    fn run(&self, mut poll: Poll) -> io::Result<()> {
        let mut events = Events::with_capacity(8);
        let mut buffers = std::array::from_fn(|_| vec![0; RECEIVE_BUFFER]);
        let mut port_has_more = true;
        let mut layer_has_more = true;
        loop {
            let mut port = self.lock();
            port_has_more = port_has_more && port.read(self.now(), &mut buffers);
            layer_has_more = port.turn(self.now(), layer_has_more);
            let is_done = port.peers.are_done();
            let wakes_at =
                if port_has_more || layer_has_more { Time::ZERO } else { port.deadline() };
            port.wakes_at = if is_done { Time::ZERO } else { wakes_at };
            self.unlock(port);
            if is_done {
                return Ok(());
            }
            let timeout = (wakes_at < Time::MAX).then(|| wakes_at.saturating_sub(self.now()));
            match poll.poll(&mut events, timeout) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
            port_has_more |= events.iter().any(|event| event.token() == PORT);
            layer_has_more |= events.iter().any(|event| event.token() != PORT);
        }
    }
}

impl Port {
    fn deadline(&self) -> Time {
        if !self.changed.is_empty() || self.peers.are_done() {
            return Time::ZERO;
        }
        self.peers.deadline().unwrap_or(Time::MAX)
    }

    /// Tells whether there may be more.
    fn read(&mut self, now: Time, buffers: &mut Buffers) -> bool {
        let mut count = 0;
        for _ in 0..READ_AT_ONCE {
            let has_more = self.udp.receive_many(buffers, |from, bytes| {
                count += 1;
                self.peers.handle_datagram(now, from, bytes, &mut self.changed);
            });
            if !has_more || count >= READ_AT_ONCE {
                return has_more;
            }
        }
        true
    }

    /// Lets time pass, and sends what is due. Tells whether the layer may have more to read.
    fn turn(&mut self, now: Time, reads_layer: bool) -> bool {
        let mut layer_has_more = false;
        match &mut self.peers {
            Peers::One(peer) => {
                layer_has_more = reads_layer && peer.layer.read(now);
                if let Err(why) = peer.layer.handle_timeout(now, &mut peer.session.link) {
                    peer.session.fail(now, why);
                }
                peer.layer.write(now, &mut self.udp);
                self.changed.insert(PeerId::ONLY);
            }
            Peers::Many(callers) => {
                self.changed.extend(callers.table.take_due(now));
                while let Some(refusal) = callers.table.poll_refusal() {
                    self.udp.try_send(refusal.to, &refusal.bytes).ok();
                }
            }
        }
        for id in std::mem::take(&mut self.changed) {
            if let Some(peer) = self.peers.get(id) {
                peer.session.link.handle_timeout(now);
            }
            self.settle(now, id);
        }
        layer_has_more
    }

    /// Leaves a peer's sending to the thread, which then finds more to put in each packet.
    pub fn settle_later(&mut self, id: PeerId) {
        self.changed.insert(id);
    }

    /// Acts on a peer's input: sends what it has, and notes whom to wake.
    pub fn settle(&mut self, now: Time, id: PeerId) {
        let Some(peer) = self.peers.get(id) else { return };
        peer.advance(now);
        let link = &mut peer.session.link;
        if let Some(address) = peer.layer.peer(link) {
            link.allow_datagrams_up_to(self.udp.max_datagram(address));
        }
        self.batch.is_peer_answering = link.silence().is_none();
        let in_time = (link.rate() * BATCH_TIME.as_secs_f64()) as usize / BASE_DATAGRAM;
        self.batch.max_segments = in_time.max(USUAL_SEGMENTS).min(self.udp.max_segments());
        let mut count = 0;
        while count < BATCH
            && let Some(to) = peer.layer.write_datagram(now, link, &mut self.batch.bytes)
        {
            count += 1;
            self.udp.add_to_batch(&mut self.batch, to);
        }
        self.udp.send_batch(&mut self.batch);
        if let Some(text) = self.udp.warning.take() {
            (peer.on_notice)(Notice::SendsFail(text));
        }
        if count == BATCH {
            self.changed.insert(id);
        }
        self.signals.extend(peer.take_signals());
        let is_over = peer.halves == 0 && peer.is_spent() && count < BATCH;
        if let Peers::Many(callers) = &mut self.peers {
            if is_over {
                callers.table.remove(id);
            } else {
                callers.table.update(now, id);
            }
        }
    }
}
