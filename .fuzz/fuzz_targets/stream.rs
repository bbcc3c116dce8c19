//! Two bare links, with or without the stream, on a network that loses, repeats and reorders.
//! Until a packet is forged, each message must arrive exactly once and in order. After that,
//! nothing may panic or spin, and no peer may make a link hold more than its bound.
#![no_main]

use std::collections::VecDeque;
use std::net::SocketAddr;

use arbitrary::Arbitrary;
use t3::Time;
use t3::link::wire::stream::{Ack, LaneId, Sack, SegmentHeader};
use t3::link::wire::{Datagram, PacketKind, Traffic, with_checksum};
use t3::link::{Config, Event, Link};

/// The largest buffer, and the message that fills it.
const BOUND: usize = 34 << 20;
const CHANNELS: usize = 3;

#[derive(Debug, Arbitrary)]
enum Step {
    Send {
        channel: u8,
        length: u16,
        shift: u8,
    },
    /// Delivers the peer's new datagrams, but for those whose bit is set.
    Deliver {
        lost: u16,
    },
    Replay {
        age: u8,
    },
    Read,
    /// After this, the reader may miss messages.
    SendLatest {
        channel: u8,
        length: u16,
    },
    Finish,
    Wait {
        milliseconds: u8,
    },
    Forge {
        skip: u16,
        largest: u32,
        bitmap: u8,
        content: Forged,
    },
}

#[derive(Debug, Arbitrary)]
enum Forged {
    Segment { lane: (u8, bool), is_repairable: bool, offset: u64, position: u32, bytes: Vec<u8> },
    Sack { limit: u64, received: Vec<((u8, bool), u64)>, bitmap: Vec<u8> },
    Repair { covers: u128, sum: Vec<u8> },
    Probe(Vec<u8>),
}

struct End {
    link: Link,
    sent: Vec<Vec<u8>>,
    /// How many of `sent` have had their chance to arrive.
    delivered: usize,
    /// For each channel, the peer's messages that have not been read here yet.
    expected: [VecDeque<Vec<u8>>; CHANNELS],
}

fn address(side: usize) -> SocketAddr {
    SocketAddr::from(([10, 0, 0, side as u8], 1))
}

impl End {
    fn drain(&mut self, now: Time) {
        self.link.handle_timeout(now);
        let before = self.sent.len();
        while let Some(transmit) = self.link.poll_transmit(now) {
            assert!(transmit.bytes.len() <= 1472 && self.sent.len() < before + 10_000);
            self.sent.push(transmit.bytes);
        }
        self.link.handle_timeout(now);
        assert!(self.link.poll_timeout().is_none_or(|at| at > now), "the loop would spin");
        assert!(self.link.stats().queued_bytes <= BOUND);
    }

    fn deliver_from(&mut self, now: Time, side: usize, other: &mut End, lost: u16) {
        for (index, bytes) in other.sent[other.delivered..].iter().enumerate() {
            if lost >> (index % 16) & 1 == 0 {
                self.link.handle_datagram(now, address(1 - side), bytes);
            }
        }
        other.delivered = other.sent.len();
        self.drain(now);
    }

    fn read(&mut self, is_honest: bool) {
        let mut held = 0;
        while let Some(event) = self.link.poll_event() {
            let (channel, message) = match event {
                Event::Message(message) => (0, message),
                Event::ChannelMessage { channel, message } => (usize::from(channel), message),
                _ => continue,
            };
            held += message.len();
            assert!(!is_honest || self.expected[channel].pop_front() == Some(message));
        }
        assert!(held <= BOUND);
    }
}

fn lane((channel, is_latest): (u8, bool)) -> LaneId {
    LaneId { channel, is_latest }
}

/// A packet with the connection id of `model`, and a later number.
fn forge(model: &[u8], skip: u16, ack: Ack, content: Forged) -> Option<Vec<u8>> {
    let Ok(Datagram::Packet(mut packet)) = Datagram::decode(model) else { return None };
    let mut body = Vec::new();
    ack.write(&mut body);
    packet.header.number += u32::from(skip);
    packet.header.kind = match content {
        Forged::Segment { lane: id, is_repairable, offset, position, bytes } => {
            SegmentHeader { lane: lane(id), is_repairable, offset, position }.write(&mut body);
            body.extend(bytes);
            PacketKind::Segment(Traffic::Backlog)
        }
        Forged::Sack { limit, received, bitmap } => {
            let received = received.into_iter().map(|(id, offset)| (lane(id), offset)).collect();
            Sack { limit, received, bitmap: &bitmap }.write(&mut body);
            PacketKind::Sack
        }
        Forged::Repair { covers, sum } => {
            body.push(size_of::<u128>() as u8);
            body.extend(covers.to_le_bytes());
            body.extend(sum);
            PacketKind::Repair
        }
        Forged::Probe(padding) => {
            body.extend(padding);
            PacketKind::Probe
        }
    };
    Some(with_checksum([&packet.header.encode()[..], &body].concat()))
}

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<(bool, Step)>)| {
    let (mut now, mut is_honest, (peer_has_stream, steps)) = (Time::ZERO, true, input);
    let [mut one, mut two] = [0, 1].map(|side| {
        let mut config = Config::calling([address(1 - side)]);
        config.bulk = side == 0 || peer_has_stream;
        config.timeout = None;
        let link = Link::new(now, config, [side as u8; 32]);
        End { link, sent: Vec::new(), delivered: 0, expected: Default::default() }
    });
    for _ in 0..3 {
        one.deliver_from(now, 0, &mut two, 0);
        two.deliver_from(now, 1, &mut one, 0);
    }
    for (count, (side, step)) in steps.into_iter().take(300).enumerate() {
        let (end, other) = if side { (&mut two, &mut one) } else { (&mut one, &mut two) };
        let side = usize::from(side);
        match step {
            Step::Send { channel, length, shift } => {
                let channel = channel % CHANNELS as u8;
                let message = vec![count as u8; usize::from(length) << 4 >> (shift % 20)];
                if end.link.send_on(now, channel, &message).is_ok() {
                    other.expected[usize::from(channel)].push_back(message);
                }
            }
            Step::Deliver { lost } => end.deliver_from(now, side, other, lost),
            Step::Replay { age } => {
                let old = other.sent.iter().rev().nth(age.into());
                old.inspect(|bytes| end.link.handle_datagram(now, address(1 - side), bytes));
            }
            Step::SendLatest { channel, length } => {
                let message = vec![0; length.into()];
                is_honest &= end.link.send_latest_on(now, channel, &message).is_err();
            }
            Step::Finish => _ = end.link.finish(now),
            Step::Read => end.read(is_honest),
            Step::Wait { milliseconds } => now += Time::from_millis(milliseconds.into()),
            Step::Forge { skip, largest, bitmap, content } => {
                let ack = Ack { loss: 0, delay: None, largest: largest.into(), bitmap };
                let bytes = other.sent.last().and_then(|last| forge(last, skip, ack, content));
                bytes.inspect(|bytes| end.link.handle_datagram(now, address(1 - side), bytes));
                is_honest = false;
            }
        }
        end.drain(now);
    }
    // A network that heals must deliver all the rest.
    for _ in 0..5000 {
        if !is_honest || one.expected.iter().chain(&two.expected).all(VecDeque::is_empty) {
            return;
        }
        now += Time::from_millis(50);
        one.deliver_from(now, 0, &mut two, 0);
        two.deliver_from(now, 1, &mut one, 0);
        [&mut one, &mut two].into_iter().for_each(|end| end.read(true));
    }
    panic!("the links have stalled");
});
