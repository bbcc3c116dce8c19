//! Two links, and the network between them.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use t3::Time;
use t3::app::faults::{Faults, Path};
use t3::link::wire::stream::SegmentHeader;
use t3::link::wire::{Datagram, Header, PacketKind, with_checksum};
use t3::link::{Config, Event, Link, SendError};

use crate::stepping::Simulation;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const MEBIBYTE: usize = 1 << 20;

pub fn address(side: usize) -> SocketAddr {
    SocketAddr::from(([192, 0, 2, 1 + side as u8], 4098))
}

pub fn delay(one_way: Duration) -> Faults {
    Faults { delay: one_way, ..Faults::default() }
}

/// A message that shows if any part of it is out of place.
pub fn message(index: usize, length: usize) -> Vec<u8> {
    let pattern = Vec::from_iter((0..251.min(length)).map(|at| (at + index * 7) as u8));
    let mut message = pattern.repeat(length.div_ceil(251));
    message.truncate(length);
    message
}

/// An unsealed packet that could follow `datagram`, with this kind and body.
pub fn forged(datagram: &[u8], kind: PacketKind, body: &[u8]) -> Vec<u8> {
    let Ok(Datagram::Packet(packet)) = Datagram::decode(datagram) else { panic!("no packet") };
    let header = Header { kind, number: packet.header.number + 1, ..packet.header };
    with_checksum([&header.encode(), body].concat())
}

/// The body of a segment for channel 0, with an ack that says nothing.
pub fn segment(offset: u64, bytes: &[u8]) -> Vec<u8> {
    let mut body = vec![0; 4];
    SegmentHeader { offset, ..SegmentHeader::default() }.write(&mut body);
    [&body, bytes].concat()
}

pub struct End {
    pub link: Link,
    /// Offered to the link in order, whenever it says that it has room.
    pub to_send: VecDeque<Vec<u8>>,
    is_full: bool,
    pub is_reading: bool,
    pub is_muted: bool,
    pub received: Vec<Vec<u8>>,
    /// The messages on other channels than 0.
    pub on_channels: Vec<(u8, Vec<u8>)>,
    /// All but the messages.
    pub events: Vec<Event>,
    pub sent: Vec<Vec<u8>>,
    pub path: Path<()>,
    busy_until: Time,
}

impl End {
    pub fn has_ended(&self) -> bool {
        matches!(self.events.last(), Some(Event::Ended(_)))
    }

    pub fn was_silent(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Silent(_)))
    }

    fn use_link(&mut self, now: Time) {
        while let Some(event) = self.is_reading.then(|| self.link.poll_event()).flatten() {
            match event {
                Event::Message(message) => self.received.push(message),
                Event::ChannelMessage { channel, message } => {
                    self.on_channels.push((channel, message))
                }
                event => {
                    self.is_full &= event != Event::Writable;
                    self.events.push(event);
                }
            }
        }
        while let Some(message) = self.to_send.front().filter(|_| !self.is_full) {
            match self.link.send(now, message) {
                Err(SendError::Full) => self.is_full = true,
                result => result.map(|()| drop(self.to_send.pop_front())).unwrap(),
            }
        }
    }
}

pub struct Pair {
    pub now: Time,
    pub ends: [End; 2],
    /// Longer datagrams are dropped.
    pub longest: usize,
    /// The longest datagram that the links may send.
    allowed: usize,
    /// Bytes a second, behind a queue with no end.
    pub rate: Option<u32>,
    /// How long each datagram of side 0 waited in that queue.
    pub waits: Vec<Duration>,
}

impl Pair {
    /// Both sides call, and `adjust` may change each one's settings.
    pub fn new(seed: u64, faults: Faults, adjust: impl Fn(usize, &mut Config)) -> Self {
        let end = |side: usize| {
            let (mut config, mut key) = (Config::calling([address(1 - side)]), [side as u8; 32]);
            adjust(side, &mut config);
            key[..8].copy_from_slice(&seed.to_be_bytes());
            End {
                link: Link::new(Time::ZERO, config, key),
                to_send: VecDeque::new(),
                is_full: false,
                is_reading: true,
                is_muted: false,
                received: Vec::new(),
                on_channels: Vec::new(),
                events: Vec::new(),
                sent: Vec::new(),
                path: Path::new(faults, seed, side as u8),
                busy_until: Time::ZERO,
            }
        };
        Self {
            now: Time::ZERO,
            ends: [0, 1].map(end),
            longest: 1200,
            allowed: 1200,
            rate: None,
            waits: Vec::new(),
        }
    }

    /// Connected over 25 ms each way, and quiet.
    pub fn clean(bulk: bool) -> Self {
        let mut pair = Self::new(1, delay(25 * MILLISECOND), |_, config| config.bulk = bulk);
        pair.run_for(SECOND);
        pair
    }

    #[track_caller]
    pub fn connected(mut self) -> Self {
        self.run_until(|pair| pair.ends.iter().all(|end| end.link.peer().is_some()));
        self
    }

    /// Lets both links look for a larger datagram size. They must be connected.
    pub fn allow_datagrams_up_to(&mut self, bytes: usize) {
        self.allowed = bytes;
        self.ends.iter_mut().for_each(|end| end.link.allow_datagrams_up_to(bytes));
    }

    /// Sends these from side 0, and checks that just they arrive. Returns the time that it took.
    #[track_caller]
    pub fn deliver(&mut self, messages: impl IntoIterator<Item = Vec<u8>>) -> Duration {
        let (messages, started) = (Vec::from_iter(messages), self.now);
        self.ends[0].to_send.extend(messages.clone());
        self.run_until(|pair| pair.ends[1].received.len() >= messages.len());
        assert!(std::mem::take(&mut self.ends[1].received) == messages, "other messages arrived");
        self.now - started
    }
}

impl Simulation for Pair {
    fn clock(&mut self) -> &mut Time {
        &mut self.now
    }

    fn next_deadline(&self) -> Option<Time> {
        let deadlines =
            self.ends.iter().flat_map(|end| [end.link.poll_timeout(), end.path.poll_timeout()]);
        deadlines.flatten().min()
    }

    fn begin_run(&mut self) {
        self.handle_deadlines();
    }

    fn handle_deadlines(&mut self) {
        let now = self.now;
        for side in 0..2 {
            while let Some(((), bytes)) = self.ends[1 - side].path.poll_arrival(now) {
                self.ends[side].link.handle_datagram(now, address(1 - side), &bytes);
            }
            let end = &mut self.ends[side];
            end.link.handle_timeout(now);
            end.use_link(now);
            while let Some(transmit) = end.link.poll_transmit(now) {
                let bytes = transmit.bytes;
                assert!(bytes.len() <= self.allowed);
                end.busy_until = end.busy_until.max(now);
                self.waits.extend((side == 0).then_some(end.busy_until - now));
                if let Some(rate) = self.rate {
                    end.busy_until += SECOND * (bytes.len() as u32 + 28) / rate;
                }
                if !end.is_muted && bytes.len() <= self.longest {
                    end.path.send(end.busy_until, (), bytes.clone());
                }
                end.sent.push(bytes);
            }
            end.link.handle_timeout(now);
            end.use_link(now);
        }
    }
}
