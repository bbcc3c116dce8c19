//! The lowest layer. All that the program sends passes here, to meet the fault flags and be shown.

use std::net::SocketAddr;

use crate::app::faults::{Drops, Fate, Faults, Path};
use crate::app::session::GameEvent;
use crate::app::ui::Report;
use crate::app::ui::trace::{Arrow, Entry, Meaning, Timeline, Viewpoint, cause};
use crate::link::layer::{Endpoint, Layer};
use crate::link::observe::Observation;
use crate::link::socket::udp::Udp;
use crate::link::{Link, SocketError, canonical};
use crate::{Time, earliest};

#[derive(Debug, Clone, Copy, Default)]
pub struct TapConfig {
    pub faults: Faults,
    pub seed: u64,
    /// Of the diagram, if `--trace` or the full screen draws one.
    pub viewpoint: Option<Viewpoint>,
}

pub struct Tap {
    /// Emptied by the loop on every turn.
    pub reports: Vec<Report>,
    pub drops: Drops,
    pub(super) losses: u64,
    path: Path<SocketAddr>,
    viewpoint: Option<Viewpoint>,
    timeline: Timeline,
    /// The link's state, as it was last marked.
    state: &'static str,
    /// Names the datagrams of the layers between this one and the link.
    name_other: fn(&[u8]) -> String,
}

impl Tap {
    /// `direction` is 1 for the computer in `solo`. It keeps apart the luck of two taps that have
    /// one seed.
    pub fn new(config: TapConfig, direction: u8, name_other: fn(&[u8]) -> String) -> Self {
        Self {
            reports: Vec::new(),
            drops: Drops::default(),
            losses: 0,
            path: Path::new(config.faults, config.seed, direction),
            viewpoint: config.viewpoint,
            timeline: if direction == 0 { Timeline::Left } else { Timeline::Right },
            state: "",
            name_other,
        }
    }

    pub fn warn(&mut self, text: String) {
        self.reports.push(Report::Event(GameEvent::Note(text)));
    }

    /// Puts a change of state on this side's timeline.
    pub fn mark(&mut self, at: Time, text: &str) {
        if self.viewpoint.is_some() {
            let mark = Entry::Mark { at, on: self.timeline, text: text.into() };
            self.reports.push(Report::Traced(mark));
        }
    }

    /// Marks the link's state, if that has changed.
    pub fn follow(&mut self, now: Time, link: &Link) {
        let state = link.state_name();
        if std::mem::replace(&mut self.state, state) != state {
            self.mark(now, state);
        }
    }

    /// Does anything need to know what each datagram means?
    fn is_watching(&self) -> bool {
        self.viewpoint.is_some() || !self.drops.is_empty() || log::log_enabled!(log::Level::Debug)
    }

    /// For a protocol that has no link.
    pub fn on_received(&mut self, at: Time, from: SocketAddr, bytes: &[u8]) {
        if self.is_watching() {
            let meaning = Meaning::of_foreign(bytes);
            self.show_received(from, Arrow::new(at, Timeline::Right, meaning, Fate::UNTOUCHED));
        }
    }

    /// For a protocol that has no link. [`poll_departure`](Self::poll_departure) gives the datagram
    /// back, unless it is lost.
    pub fn send(&mut self, at: Time, to: SocketAddr, bytes: Vec<u8>) -> Fate {
        let meaning = Meaning::of_foreign(&bytes);
        self.send_and_show(to, bytes, Arrow::new(at, self.timeline, meaning, Fate::UNTOUCHED))
    }

    /// The arrow for a datagram to or from `address`, which the link has just dealt with.
    fn arrow(
        &self,
        at: Time,
        address: SocketAddr,
        bytes: &[u8],
        peer: Option<SocketAddr>,
        observation: Option<&Observation>,
    ) -> Arrow {
        let opened = observation.and_then(|it| it.body.as_ref());
        let meaning = Meaning::of(bytes, opened, self.name_other);
        let observation = observation.filter(|_| !meaning.is_of_meeting);
        let is_third_party = !meaning.is_relayed
            && peer.map_or(meaning.is_of_meeting, |peer| peer != canonical(address));
        Arrow {
            repeat: observation.and_then(|it| it.repeat),
            was_dropped: observation.is_some_and(|it| it.was_dropped),
            third_party: is_third_party.then_some(canonical(address)),
            ..Arrow::new(at, self.timeline, meaning, Fate::UNTOUCHED)
        }
    }

    fn show_received(&mut self, from: SocketAddr, arrow: Arrow) {
        log::debug!("from {from}: {}", arrow.meaning.description);
        // In `solo`, the sender's tap has drawn it.
        if self.viewpoint == Some(Viewpoint::OneSide) {
            self.reports.push(Report::Traced(Entry::Arrow(arrow)));
        }
    }

    fn send_and_show(&mut self, to: SocketAddr, bytes: Vec<u8>, mut arrow: Arrow) -> Fate {
        if self.drops.is_next(&arrow.meaning.kinds) {
            self.path.lose_next();
        }
        let fate = self.pass(arrow.at, to, bytes);
        arrow.fate = fate;
        log::debug!("to {to}: {}{}", arrow.meaning.description, logged_remarks(&arrow));
        if self.viewpoint.is_some() {
            self.reports.push(Report::Traced(Entry::Arrow(arrow)));
        }
        fate
    }

    fn pass(&mut self, at: Time, to: SocketAddr, bytes: Vec<u8>) -> Fate {
        let fate = self.path.send(at, to, bytes);
        self.losses += u64::from(fate.is_lost());
        fate
    }

    pub fn poll_departure(&mut self, now: Time) -> Option<(SocketAddr, Vec<u8>)> {
        self.path.poll_arrival(now)
    }

    /// When the next delayed datagram is due to leave.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.path.poll_timeout()
    }
}

fn logged_remarks(arrow: &Arrow) -> String {
    let mut remarks = String::new();
    if let Some(repeat) = arrow.repeat {
        remarks += &format!(", {}", cause(repeat));
    }
    if arrow.meaning.is_relayed {
        remarks += ", relayed";
    }
    if arrow.fate != Fate::UNTOUCHED {
        remarks += &format!(", {}", arrow.fate);
    }
    remarks
}

/// A tap beneath other layers.
pub struct Tapped {
    pub tap: Tap,
    pub above: Box<dyn Layer>,
}

impl Layer for Tapped {
    fn handle_datagram(
        &mut self,
        now: Time,
        from: SocketAddr,
        bytes: &[u8],
        top: &mut dyn Endpoint,
    ) {
        if !self.tap.is_watching() {
            return self.above.handle_datagram(now, from, bytes, top);
        }
        self.tap.follow(now, top.link_mut());
        top.link_mut().observe_afresh();
        self.above.handle_datagram(now, from, bytes, top);
        let link = top.link_mut();
        let arrow = self.tap.arrow(now, from, bytes, self.above.peer(link), link.observation());
        self.tap.show_received(from, Arrow { from: Timeline::Right, ..arrow });
        self.tap.follow(now, link);
    }

    fn write_datagram(
        &mut self,
        now: Time,
        link: &mut Link,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        let is_watching = self.tap.is_watching();
        if is_watching {
            self.tap.follow(now, link);
            link.observe();
        } else if !self.tap.path.faults.any() {
            return self.above.write_datagram(now, link, buffer);
        }
        loop {
            if let Some((to, bytes)) = self.tap.poll_departure(now) {
                buffer.extend(bytes);
                return Some(to);
            }
            let mut bytes = Vec::new();
            let to = self.above.write_datagram(now, link, &mut bytes)?;
            if is_watching {
                let arrow =
                    self.tap.arrow(now, to, &bytes, self.above.peer(link), link.observation());
                self.tap.send_and_show(to, bytes, arrow);
            } else {
                self.tap.pass(now, to, bytes);
            }
        }
    }

    fn handle_timeout(&mut self, now: Time, link: &mut Link) -> Result<(), SocketError> {
        self.above.handle_timeout(now, link)
    }

    fn poll_timeout(&self) -> Option<Time> {
        earliest([self.above.poll_timeout(), self.tap.poll_timeout()])
    }

    fn read(&mut self, now: Time) -> bool {
        self.above.read(now)
    }

    fn write(&mut self, now: Time, udp: &mut Udp) {
        self.above.write(now, udp);
    }

    fn peer(&self, link: &Link) -> Option<SocketAddr> {
        self.above.peer(link)
    }

    fn is_holding(&self) -> bool {
        self.above.is_holding() || self.tap.poll_timeout().is_some()
    }
}
