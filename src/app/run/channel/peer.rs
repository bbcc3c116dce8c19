//! A peer on a UDP socket, perhaps above a meeting. `solo` has two of them.

use std::net::SocketAddr;
use std::sync::mpsc::{Receiver, sync_channel};

use super::{Channel, SOCKET, Tap, TapConfig};
use crate::app::failure::Failure;
use crate::app::os::lookup::Lookup;
use crate::app::os::socket::{BATCH, RECEIVE_BUFFER};
use crate::app::os::{BotWorker, Reactor, Udp, address};
use crate::app::protocol::lab;
use crate::app::protocol::peer::Peer;
use crate::app::run::tap::Tapped;
use crate::app::session::{Command, Exit, GameEvent, Protocol, reason};
use crate::app::ui::Report;
use crate::link::layer::{Direct, Endpoint, Layer};
use crate::link::wire::Decoded;
use crate::link::{Link, Reason, Receipt, SocketError, Stats, Transmit};
use crate::meet::io::{Hosts, MeetIo};
use crate::meet::{self, MeetEvent, MeetLayer, Meeting};
use crate::{Time, earliest};

/// The loop takes a meeting's events on every turn, so there are never nearly this many.
const MAX_MEETING_EVENTS: usize = 256;

impl Endpoint for Peer {
    fn link_mut(&mut self) -> &mut Link {
        Peer::link_mut(self)
    }

    fn receive(
        &mut self,
        now: Time,
        from: SocketAddr,
        it: &Decoded,
        is_newcomer: Option<bool>,
    ) -> Receipt {
        if let Some(is_newcomer) = is_newcomer {
            self.set_newcomer(is_newcomer);
        }
        self.handle_decoded(now, from, it)
    }
}

/// A game on top of its layers. It has no socket and no clock, so the simulator runs it too.
pub struct LayeredPeer<L> {
    pub peer: Peer,
    pub layer: L,
    meeting_events: Option<Receiver<GameEvent>>,
}

impl LayeredPeer<MeetLayer> {
    pub fn above_meeting(now: Time, mut peer: Peer, meeting: Meeting) -> Self {
        peer.leave_advice_to_caller();
        let (sender, events) = sync_channel(MAX_MEETING_EVENTS);
        let listener = Box::new(move |event| {
            let event = match event {
                MeetEvent::Path { kind, peer } => GameEvent::Path { kind, peer },
                MeetEvent::Note(text) => GameEvent::Note(text),
            };
            sender.try_send(event).ok();
        });
        let layer = MeetLayer::new(meeting, listener);
        let mut layered = Self { peer, layer, meeting_events: Some(events) };
        layered.update_layer(now);
        layered
    }
}

impl<L: Layer> LayeredPeer<L> {
    pub fn new(peer: Peer, layer: L) -> Self {
        Self { peer, layer, meeting_events: None }
    }

    pub fn handle_datagram(&mut self, now: Time, from: SocketAddr, bytes: &[u8]) {
        self.layer.handle_datagram(now, from, bytes, &mut self.peer);
        self.update_layer(now);
    }

    pub fn poll_transmit(&mut self, now: Time) -> Option<Transmit> {
        let mut bytes = Vec::new();
        let to =
            self.layer.write_datagram(now, self.peer.link_mut(), &mut bytes).or_else(|| {
                // Sending can be the last step of a close, after which a meeting says goodbye.
                self.meeting_events.as_ref()?;
                self.handle_timeout(now);
                self.layer.write_datagram(now, self.peer.link_mut(), &mut bytes)
            })?;
        Some(Transmit { to, bytes })
    }

    fn update_layer(&mut self, now: Time) {
        if self.peer.exit().is_none()
            && let Err(SocketError::NotMet { refusal, advice }) =
                self.layer.handle_timeout(now, self.peer.link_mut())
        {
            let (exit, reason) = match refusal {
                None => (Exit::PeerGone, reason::TIMEOUT),
                Some(Reason::Busy) => (Exit::PeerGone, "busy"),
                Some(_) => (Exit::PeerAtFault, reason::MISMATCH),
            };
            self.peer.give_up(now, exit, reason, advice);
        }
    }
}

impl<L: Layer> Protocol for LayeredPeer<L> {
    fn command(&mut self, now: Time, command: Command) {
        self.peer.command(now, command);
    }

    fn handle_timeout(&mut self, now: Time) {
        self.update_layer(now);
        self.peer.handle_timeout(now);
    }

    fn poll_timeout(&self) -> Option<Time> {
        earliest([self.peer.poll_timeout(), self.layer.poll_timeout()])
    }

    fn poll_event(&mut self) -> Option<GameEvent> {
        let of_meeting = self.meeting_events.as_ref().and_then(|events| events.try_recv().ok());
        of_meeting.or_else(|| self.peer.poll_event())
    }

    fn stats(&self) -> Stats {
        self.peer.stats()
    }

    fn stop_waiting(&mut self) {
        self.peer.stop_waiting();
    }

    fn exit(&self) -> Option<Exit> {
        self.peer.exit()
    }
}

pub struct PeerChannel {
    game: LayeredPeer<Tapped>,
    /// For a peer that was named by its host name.
    pub lookup: Option<Lookup>,
    socket: Udp,
    buffer: Vec<u8>,
}

impl PeerChannel {
    /// `direction` keeps apart the luck of two channels that have one seed.
    pub fn new(
        reactor: &Reactor,
        socket: Udp,
        peer: Peer,
        tap: TapConfig,
        direction: u8,
    ) -> Result<Self, Failure> {
        let game = LayeredPeer::new(peer, Direct);
        Self::with_tap(reactor, socket, game, Tap::new(tap, direction, meet::wire::describe))
    }

    pub fn above_meeting(
        reactor: &Reactor,
        socket: Udp,
        mut game: LayeredPeer<MeetLayer>,
        hosts: Hosts,
        tap: TapConfig,
    ) -> Result<Self, Failure> {
        let (registry, meeting) = (reactor.registry(), &game.layer.meeting);
        let io = MeetIo::new(registry, SOCKET, reactor.waker(), socket.address, meeting, hosts)?;
        game.layer.io = Some(io);
        Self::with_tap(reactor, socket, game, Tap::new(tap, 0, meet::wire::describe))
    }

    fn with_tap(
        reactor: &Reactor,
        mut socket: Udp,
        LayeredPeer { peer, layer, meeting_events }: LayeredPeer<impl Layer + 'static>,
        tap: Tap,
    ) -> Result<Self, Failure> {
        socket.register(reactor, SOCKET)?;
        let game =
            LayeredPeer { peer, layer: Tapped { tap, above: Box::new(layer) }, meeting_events };
        Ok(Self { game, lookup: None, socket, buffer: vec![0; RECEIVE_BUFFER] })
    }

    pub fn report(&mut self, event: GameEvent) {
        self.tap().reports.push(Report::Event(event));
    }

    /// A name may have come to stand for other addresses while its peer does not answer.
    fn look_up_again(&mut self, now: Time) {
        if self.game.peer.is_unanswered()
            && let Some(found) = self.lookup.as_mut().and_then(|lookup| lookup.poll(now))
            && let Ok(found) = address::reachable(&self.socket, &found)
        {
            self.game.peer.add_addresses(now, &found);
        }
    }
}

impl Channel for PeerChannel {
    fn protocol(&mut self) -> &mut dyn Protocol {
        &mut self.game
    }

    fn tap(&mut self) -> &mut Tap {
        &mut self.game.layer.tap
    }

    fn peer(&self) -> Option<&Peer> {
        Some(&self.game.peer)
    }

    fn follow_link(&mut self, now: Time) {
        self.game.layer.tap.follow(now, self.game.peer.link());
    }

    fn receive(&mut self, now: Time, _is_backed_up: bool) -> bool {
        let has_more = (0..BATCH).all(|_| {
            let Some((from, bytes)) = self.socket.receive(&mut self.buffer) else { return false };
            if self.game.peer.link().peer().is_none()
                && let Some(advice) = lab::advice::use_compat(from, bytes)
            {
                self.game.peer.warn(now, advice);
            }
            self.game.handle_datagram(now, from, bytes);
            true
        });
        self.game.layer.read(now) | has_more
    }

    fn transmit(&mut self, now: Time) -> Result<(), Failure> {
        self.look_up_again(now);
        self.game.layer.write(now, &mut self.socket);
        while let Some(transmit) = self.game.poll_transmit(now) {
            self.socket.send(transmit.to, &transmit.bytes);
        }
        // A meeting probes many addresses that cannot be reached, and the user need not know.
        if let Some(text) = self.socket.warning.take()
            && self.game.meeting_events.is_none()
        {
            self.tap().warn(text);
        }
        Ok(())
    }
}

pub struct SoloChannel {
    pub ours: PeerChannel,
    pub theirs: PeerChannel,
    pub opponent: BotWorker,
}

impl SoloChannel {
    /// One diagram shows both sides. The computer's other reports are for nobody.
    fn take_their_entries(&mut self) {
        let reports = self.theirs.tap().reports.drain(..);
        let entries = reports.filter(|report| matches!(report, Report::Traced(_)));
        self.ours.tap().reports.extend(entries);
    }
}

impl Channel for SoloChannel {
    fn protocol(&mut self) -> &mut dyn Protocol {
        self.ours.protocol()
    }

    fn tap(&mut self) -> &mut Tap {
        self.ours.tap()
    }

    fn peer(&self) -> Option<&Peer> {
        self.ours.peer()
    }

    fn follow_link(&mut self, now: Time) {
        self.ours.follow_link(now);
        self.theirs.follow_link(now);
        self.take_their_entries();
    }

    fn receive(&mut self, now: Time, is_backed_up: bool) -> bool {
        let they_have_more = self.theirs.receive(now, is_backed_up);
        self.take_their_entries();
        self.ours.receive(now, is_backed_up) || they_have_more
    }

    fn transmit(&mut self, now: Time) -> Result<(), Failure> {
        let peer = &mut self.theirs.game.peer;
        peer.handle_timeout(now);
        while peer.state().is_our_turn()
            && self.ours.game.peer.state().exit.is_none()
            && let Some(text) =
                self.opponent.poll_move(&peer.state().game, peer.clock_reading(now))?
        {
            peer.command(now, Command::Move(text));
        }
        while peer.poll_event().is_some() {}
        self.follow_link(now);
        self.ours.transmit(now)?;
        self.theirs.transmit(now)?;
        self.theirs.game.peer.handle_timeout(now);
        self.take_their_entries();
        Ok(())
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        earliest([self.theirs.poll_timeout(), self.ours.poll_timeout()])
    }
}
