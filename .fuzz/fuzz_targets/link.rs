//! Two peers, on a network that delivers, alters, invents and delays at will.
#![no_main]

use std::net::SocketAddr;

use arbitrary::Arbitrary;
use t3::Time;
use t3::app::protocol::peer::{Peer, Settings};
use t3::app::session::{Command, Protocol};
use t3::game::{Kind, Level};
use t3::link::Config;
use t3::link::wire::with_checksum;

#[derive(Debug, Arbitrary)]
enum Step {
    Settle,
    Deliver {
        age: u8,
        from: u8,
    },
    /// Keeps the start of a real datagram, and so its nonce or id, and mends the checksum.
    Alter {
        age: u8,
        at: u8,
        patch: Vec<u8>,
        keeps_rest: bool,
    },
    Wait {
        milliseconds: u16,
    },
    Move(u8),
    Resign,
    Quit,
    Restart(u8),
}

fn address(host: u8) -> SocketAddr {
    SocketAddr::from(([10, 0, 0, host % 3], u16::from(host / 3 % 2)))
}

fn start(now: Time, side: usize, seed: u8) -> Peer {
    let calls = Some(address(1 - side as u8)).filter(|_| seed & 1 == 0);
    let game = Some(if seed & 2 == 0 { Kind::TicTacToe } else { Kind::Chess });
    let mut key = [seed; 32];
    key[0] = side as u8;
    Peer::new(now, Config::calling(calls), Settings::new(game, 2), key)
}

/// Takes all that the peer has to send, which must run dry.
fn drain(peer: &mut Peer, now: Time) -> Vec<Vec<u8>> {
    peer.handle_timeout(now);
    let sent = Vec::from_iter(std::iter::from_fn(|| peer.poll_transmit(now)).take(100));
    assert!(sent.len() < 100 && sent.iter().all(|transmit| transmit.bytes.len() <= 1200));
    peer.handle_timeout(now);
    while peer.poll_event().is_some() {}
    sent.into_iter().map(|transmit| transmit.bytes).collect()
}

libfuzzer_sys::fuzz_target!(|steps: Vec<(bool, Step)>| {
    let mut now = Time::ZERO;
    let mut peers = [0, 1].map(|side| start(now, side, 0));
    let mut sent = [0, 1].map(|side| drain(&mut peers[side], now));
    for (side, step) in steps {
        let side = usize::from(side);
        let (peer, other) = (&mut peers[side], address(1 - side as u8));
        let earlier = |age: u8| sent[1 - side].iter().rev().nth(age.into());
        match step {
            Step::Settle => {
                (0..4).rev().filter_map(earlier).for_each(|b| peer.handle_datagram(now, other, b))
            }
            Step::Deliver { age, from } => {
                earlier(age).into_iter().for_each(|b| peer.handle_datagram(now, address(from), b))
            }
            Step::Alter { age, at, patch, keeps_rest } => {
                let real = earlier(age).map_or(&[][..], |bytes| &bytes[..bytes.len() - 4]);
                let (front, back) = real.split_at(real.len().min(at.into()));
                let rest = back.get(patch.len()..).filter(|_| keeps_rest).unwrap_or_default();
                peer.handle_datagram(now, other, &with_checksum([front, &patch, rest].concat()));
            }
            Step::Wait { milliseconds } => now += Time::from_millis(milliseconds.into()),
            Step::Move(seed) => {
                let text = peer.state().game.suggest(Level::Random, seed.into());
                peer.command(now, Command::Move(text.unwrap_or_default()));
            }
            Step::Resign => peer.command(now, Command::Resign),
            Step::Quit => peer.command(now, Command::Quit),
            Step::Restart(seed) => *peer = start(now, side, seed),
        }
        (0..2).for_each(|_| sent[side].extend(drain(peer, now)));
        assert!(peer.poll_timeout().is_none_or(|deadline| deadline > now), "the loop would spin");
    }
});
