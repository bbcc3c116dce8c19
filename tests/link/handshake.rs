//! Key exchanges, addresses that are learned late, and agreeing on the window.

use std::collections::HashMap;

use t3::Time;
use t3::app::faults::Faults;
use t3::link::wire::{Answer, Datagram, Sync};
use t3::link::{Config, Event, Link, MAX_MESSAGE, Secret, SendError};

use crate::pair::{MEBIBYTE, MILLISECOND, Pair, SECOND, address, delay, message};
use crate::stepping::Simulation;

fn sync(datagram: &[u8]) -> Option<Sync> {
    if let Ok(Datagram::Sync(sync)) = Datagram::decode(datagram) { Some(sync) } else { None }
}

/// The sync-1 of another run of the program on `side`.
fn other_run(side: usize, seed: u8) -> Vec<u8> {
    let mut config = Config::calling([address(1 - side)]);
    config.secret = Some(Secret::new("tea"));
    Link::new(Time::ZERO, config, [seed; 32]).poll_transmit(Time::ZERO).unwrap().bytes
}

#[test]
fn a_spake2_message_serves_one_exchange_and_stale_syncs_do_not_stop_the_call() {
    for seed in 0..12 {
        let faults = Faults { loss: (seed % 3) as f64 * 0.2, ..delay(25 * MILLISECOND) };
        let mut pair =
            Pair::new(seed, faults, |_, config| config.secret = Some(Secret::new("tea")));
        for side in 0..=seed as usize % 2 {
            for run in 10..13 {
                let stale = other_run(1 - side, run + 10 * side as u8);
                pair.ends[side].link.handle_datagram(Time::ZERO, address(1 - side), &stale);
            }
        }
        pair = pair.connected();
        pair.run_for(3 * SECOND);
        pair.deliver([b"hello".into()]);
        for end in &pair.ends {
            let mut answered = HashMap::new();
            for sync in end.sent.iter().filter_map(|datagram| sync(datagram)) {
                let Some(answer) = sync.answer else { continue };
                assert_eq!(*answered.entry(sync.pake).or_insert(answer.echo), answer.echo);
            }
        }
    }
}

#[test]
fn two_listeners_meet_once_either_learns_an_address_among_many() {
    let mut pair = Pair::new(1, delay(25 * MILLISECOND), |_, config| config.peer.clear());
    pair.run_for(10 * SECOND);
    pair.ends[0].link.add_address(pair.now, address(1));
    let learned_at = pair.now;
    assert_eq!(pair.connected().now - learned_at, 75 * MILLISECOND);

    let mut link = Link::new(Time::ZERO, Config::listening(), [1; 32]);
    (0..100).for_each(|side| link.add_address(Time::ZERO, address(side)));
    let mut called = Vec::from_iter((0..64).map(|_| {
        let now = link.poll_timeout().unwrap();
        link.poll_transmit(now).unwrap().to
    }));
    assert_eq!(called[0], address(99));
    called.sort();
    called.dedup();
    assert_eq!(called, Vec::from_iter((84..100).map(address)));
}

#[test]
fn the_window_is_used_only_if_both_sides_offer_it() {
    for (offers, listener) in (0..12).map(|case| ([case & 1 == 1, case & 2 == 2], case / 4)) {
        let mut pair = Pair::new(1, delay(25 * MILLISECOND), |side, config| {
            config.bulk = offers[side];
            config.secret = Some(Secret::new("tea"));
            config.peer.retain(|_| side != listener);
        })
        .connected();
        let limit = if offers == [true; 2] { MEBIBYTE } else { MAX_MESSAGE };
        for end in &mut pair.ends {
            assert_eq!(end.link.max_message(), limit);
            assert_eq!(end.link.send(pair.now, &vec![0; limit + 1]), Err(SendError::TooLong));
        }
        pair.deliver([message(0, MAX_MESSAGE)]);
        let is_core = |datagram: &Vec<u8>| datagram[0] < 0x80 || datagram[0] & 0x0f <= 5;
        assert_eq!(pair.ends[0].sent.iter().all(is_core), offers != [true; 2]);
    }
}

#[test]
fn with_a_secret_an_offer_that_is_removed_on_the_way_makes_no_connection() {
    let mut config = Config::listening();
    config.secret = Some(Secret::new("tea"));
    let mut listener = Link::new(Time::ZERO, config.clone(), [1; 32]);
    config.peer.push(address(1));
    let mut caller = Link::new(Time::ZERO, config, [2; 32]);
    let call = sync(&caller.poll_transmit(Time::ZERO).unwrap().bytes).unwrap();
    listener.handle_datagram(Time::ZERO, address(0), &Sync { stream: false, ..call }.encode());
    caller.handle_datagram(
        Time::ZERO,
        address(1),
        &listener.poll_transmit(Time::ZERO).unwrap().bytes,
    );
    assert!(matches!(caller.poll_event(), Some(Event::TurnedAway { .. })));
    assert_eq!(caller.peer(), None);
}

fn with_secret(mut config: Config, secret: &Secret) -> Config {
    config.secret = Some(secret.clone());
    config
}

/// Passes datagrams between a caller and a listener for a handshake, and returns them all.
fn talk(now: Time, mut links: [&mut Link; 2]) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    for side in [0, 1, 0, 1, 0] {
        for sent in Vec::from_iter(std::iter::from_fn(|| links[side].poll_transmit(now))) {
            links[1 - side].handle_datagram(now, address(side), &sent.bytes);
            all.push(sent.bytes);
        }
    }
    all
}

#[test]
fn links_that_share_a_secret_share_its_guesses_but_need_not_share_a_clock() {
    let shared = Secret::new("tea");
    let is_answered = |now: Time, phrase: &str| {
        let calling = with_secret(Config::calling([address(1)]), &Secret::new(phrase));
        let mut caller = Link::new(now, calling, [1; 32]);
        let mut listener = Link::new(now, with_secret(Config::listening(), &shared), [2; 32]);
        talk(now, [&mut caller, &mut listener]).len() > 1
    };
    assert!(is_answered(30 * SECOND, "tea") && is_answered(Time::ZERO, "tea"));
    let clocks = [Time::ZERO, 30 * SECOND].into_iter().cycle().take(20);
    assert_eq!(clocks.filter(|&now| is_answered(now, "coffee")).count(), 8);
    assert!(is_answered(31 * SECOND, "tea"));
}

#[test]
fn clones_never_seal_with_one_key_and_one_nonce_whenever_they_were_made() {
    let (now, secret) = (Time::ZERO, Secret::new("tea"));
    for (cloned, is_connected) in [(0, true), (0, false), (1, true), (1, false)] {
        let new = |side: usize| {
            let config = Config::calling((side == 0).then(|| address(1)));
            Link::new(now, with_secret(config, &secret), [side as u8; 32])
        };
        let mut links = [0, 1].map(new);
        if is_connected {
            talk(now, links.each_mut());
        }
        let mut clones = links.clone();
        if !is_connected {
            // The same seed makes the very same peer.
            clones[1 - cloned] = new(1 - cloned);
        }
        let [one, other] = [(links, 0x0f), (clones, 0xf0)].map(|(mut links, byte)| {
            talk(now, links.each_mut());
            links[cloned].send(now, &[byte; 64]).unwrap();
            let sent = std::iter::from_fn(|| links[cloned].poll_transmit(now));
            sent.map(|sent| sent.bytes).max_by_key(Vec::len).unwrap()
        });
        // With one key stream, the XOR of the two packets would be that of the two texts.
        let revealed = one.iter().zip(other).filter(|(one, other)| *one ^ other == 0xff).count();
        assert!(revealed < 8, "side {cloned}, {is_connected}");
    }
}

#[test]
fn debug_output_has_no_message() {
    let mut pair = Pair::clean(true);
    pair.ends[1].is_reading = false;
    pair.ends[0].link.send(pair.now, &[222; 9]).unwrap();
    pair.run_for(30 * MILLISECOND);
    for end in &pair.ends {
        let shown = format!("{:?}", end.link);
        assert!(shown.contains("connected") && !shown.contains("222, 222"), "{shown}");
    }
}

#[test]
fn calling_an_address_that_was_just_answered_makes_one_connection() {
    for seed in 0..60 {
        let faults = Faults { loss: 0.3, ..delay(25 * MILLISECOND) };
        let mut pair = Pair::new(seed, faults, |side, config| config.peer.retain(|_| side == 0));
        pair.run_until(|pair| !pair.ends[1].sent.is_empty());
        if seed % 2 == 0 {
            pair.ends[1].link.add_address(pair.now, address(9));
        }
        pair.ends[1].link.add_address(pair.now, address(0));
        pair.run_for(3 * SECOND);
        for end in &pair.ends {
            assert!(
                matches!(end.events[..], [Event::Connected { .. }]),
                "{seed}: {:?}",
                end.events
            );
        }
    }
}

/// An earlier release offers extensions 4 and 5, which this one does not know.
#[test]
fn a_peer_that_offers_other_extensions_gets_the_core() {
    let (now, config) = (SECOND, Config::calling([address(1)]));
    let mut link = Link::new(now, config, [1; 32]);
    let echo = sync(&link.poll_transmit(now).unwrap().bytes).unwrap().nonce;
    let answer = Sync { answer: Some(Answer { echo, claim: address(0) }), ..Sync::new(7) }.encode();
    let answer = [&answer[..answer.len() - 4], &[4, 0, 5, 0]].concat();
    link.handle_datagram(now, address(1), &t3::link::wire::with_checksum(answer));
    let refused = [link.finish(now), link.send_latest(now, b"x"), link.send_on(now, 1, b"x")];
    assert_eq!(refused, [Err(SendError::Unsupported); 3]);
    assert_eq!(link.send(now, &[0; 3000]), Err(SendError::TooLong));
    link.send_on(now, 0, b"B2").unwrap();
    let sent = Vec::from_iter(std::iter::from_fn(|| link.poll_transmit(now)));
    assert_eq!(sent[1].bytes[0] & 0x0f, 2);
}
