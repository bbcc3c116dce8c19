//! The lowest layer. All that the program sends passes here, to meet the fault flags and be shown.

use std::net::SocketAddr;

use crate::app::faults::{Fate, Faults, Path};
use crate::app::session::GameEvent;
use crate::app::ui::{Report, Traced};
use crate::link::layer::{Endpoint, Layer};
use crate::link::socket::udp::Udp;
use crate::link::{Link, SocketError};
use crate::{Time, earliest};

#[derive(Debug, Clone, Copy, Default)]
pub struct TapConfig {
    pub faults: Faults,
    pub seed: u64,
    /// The full screen shows every datagram.
    pub traces: bool,
}

pub struct Tap {
    /// Emptied by the loop on every turn.
    pub(super) reports: Vec<Report>,
    pub(super) losses: u64,
    path: Path<SocketAddr>,
    traces: bool,
    describe: fn(&[u8]) -> String,
}

impl Tap {
    /// `direction` keeps apart the luck of two taps that have one seed.
    pub fn new(config: TapConfig, direction: u8, describe: fn(&[u8]) -> String) -> Self {
        let path = Path::new(config.faults, config.seed, direction);
        Self { reports: Vec::new(), losses: 0, path, traces: config.traces, describe }
    }

    pub fn warn(&mut self, text: String) {
        self.reports.push(Report::Event(GameEvent::Note(text)));
    }

    fn is_watched(&self) -> bool {
        self.traces || log::log_enabled!(log::Level::Debug)
    }

    pub fn on_received(&mut self, at: Time, from: SocketAddr, bytes: &[u8]) {
        log::debug!("from {from}: {}", (self.describe)(bytes));
        if self.traces {
            let text = (self.describe)(bytes);
            self.reports.push(Report::Datagram(Traced { at, outgoing: false, lost: false, text }));
        }
    }

    /// Takes a datagram, which [`poll_departure`](Self::poll_departure) gives back unless it is lost.
    pub fn send(&mut self, at: Time, to: SocketAddr, bytes: Vec<u8>) -> Fate {
        let text = if self.is_watched() { (self.describe)(&bytes) } else { String::new() };
        let fate = self.path.send(at, to, bytes);
        self.losses += u64::from(fate.is_lost());
        if self.path.faults.any() {
            log::debug!("to {to}: {text} ({fate})");
        } else {
            log::debug!("to {to}: {text}");
        }
        if self.traces {
            self.reports.push(Report::Datagram(Traced {
                at,
                outgoing: true,
                lost: fate.is_lost(),
                text,
            }));
        }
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
        self.tap.on_received(now, from, bytes);
        self.above.handle_datagram(now, from, bytes, top);
    }

    fn write_datagram(
        &mut self,
        now: Time,
        link: &mut Link,
        buffer: &mut Vec<u8>,
    ) -> Option<SocketAddr> {
        if !self.tap.path.faults.any() && !self.tap.is_watched() {
            return self.above.write_datagram(now, link, buffer);
        }
        loop {
            if let Some((to, bytes)) = self.tap.poll_departure(now) {
                buffer.extend(bytes);
                return Some(to);
            }
            let mut bytes = Vec::new();
            let to = self.above.write_datagram(now, link, &mut bytes)?;
            self.tap.send(now, to, bytes);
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
