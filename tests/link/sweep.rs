//! Messages of all sizes on several channels, both ways, under every fault at once. Each run is made
//! from one seed. Keys are updated, packets come very late, and the path changes its datagram size.
//!
//! `T3_SEEDS=100000` runs more of them, and `T3_SEED=N` runs just that one.

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::app::faults::{Faults, Outage};
use t3::link::{Event, PATIENCE, Secret, SendError};

use crate::pair::{End, MEBIBYTE, MILLISECOND, Pair, SECOND, address, delay, message};
use crate::stepping::Simulation;

fn faults(rng: &mut ChaCha8Rng) -> Faults {
    let mut rate = |most| if rng.random_bool(0.5) { rng.random_range(0.0..most) } else { 0.0 };
    let [loss, duplicate, reorder, corrupt] = [0.5, 0.3, 0.3, 0.1].map(&mut rate);
    let delay = *[0, 1, 25, 25, 100, 600].map(|n| MILLISECOND * n).choose(rng).unwrap();
    let outage = Outage { down: MILLISECOND * rng.random_range(1..500), up: SECOND };
    let (jitter, outage) =
        (delay.mul_f64(rng.random::<f64>().powi(2)), rng.random_bool(0.2).then_some(outage));
    Faults { loss, duplicate, reorder, corrupt, delay, jitter, outage }
}

/// What one side has sent on one channel, either reliably or latest-only.
type Lanes = BTreeMap<(u8, bool), Vec<Vec<u8>>>;

/// Latest-only messages begin with this byte, and no others do.
const STATE: u8 = 255;

fn connect(seed: u64, rng: &mut ChaCha8Rng) -> Pair {
    let offers = [(); 2].map(|()| rng.random_bool(0.85));
    let key_lifetime = *[3, 50, 1 << 22].choose(rng).unwrap();
    let secret = Secret::new("tea").updating_keys_every(key_lifetime.try_into().unwrap());
    let secret = rng.random_bool(0.1).then_some(secret);
    let listener = rng.random_range(0..4);
    let mut pair = Pair::new(seed, faults(rng), |side, config| {
        config.bulk = offers[side];
        config.secret = secret.clone();
        config.peer.retain(|_| side != listener);
    })
    .connected();
    pair.rate = *[None, None, Some(30_000), Some(1_000_000)].choose(rng).unwrap();
    if rng.random_bool(0.5) {
        pair.allow_datagrams_up_to(1472);
    }
    pair
}

/// Sends one spell of traffic from `side`.
fn send_some(pair: &mut Pair, side: usize, sent: &mut Lanes, rng: &mut ChaCha8Rng) {
    let limit = pair.ends[side].link.max_message();
    let (count, longest, gap) = match rng.random_range(0..100) {
        0 => (1, MEBIBYTE, 0),
        1..20 => (2, 40_000, 10),
        20..40 => (300, 60, 0),
        40..60 => (20, 2000, 2),
        60..80 => (30, 60, 16),
        _ => (1, 10, 500),
    };
    let has_lanes = limit == MEBIBYTE && rng.random_bool(0.5);
    for _ in 0..count {
        let channel = if has_lanes { *[0, 1, 200].choose(rng).unwrap() } else { 0 };
        let is_latest = has_lanes && rng.random_bool(0.4);
        let lane = sent.entry((channel, is_latest)).or_default();
        let mut message = message(lane.len(), rng.random_range(0..=longest.min(limit)));
        if is_latest {
            message
                .splice(..message.len().min(3), [STATE, (lane.len() >> 8) as u8, lane.len() as u8]);
        } else if message.first() == Some(&STATE) {
            message[0] = 0;
        }
        lane.push(message.clone());
        let end = &mut pair.ends[side];
        if is_latest {
            end.link.send_latest_on(pair.now, channel, &message).unwrap();
        } else if channel == 0 {
            end.to_send.push_back(message);
        } else if end.link.send_on(pair.now, channel, &message) == Err(SendError::Full) {
            lane.pop();
        }
        if gap > 0 {
            pair.run_for(MILLISECOND * gap);
        }
    }
}

/// Hands some datagrams of the past to their receiver again, or at last if they were lost.
fn deliver_very_late(pair: &mut Pair, rng: &mut ChaCha8Rng) {
    for side in 0..2 {
        let packets = pair.ends[side].sent.iter().filter(|bytes| bytes[0] & 0x80 != 0);
        for bytes in Vec::from_iter(packets.cloned().sample(rng, 5)) {
            pair.ends[1 - side].link.handle_datagram(pair.now, address(side), &bytes);
        }
    }
}

fn assert_delivered(sent: &Lanes, receiver: &End) {
    let mut received = Lanes::new();
    let on_channel_0 = receiver.received.iter().map(|message| (0, message));
    for (channel, message) in
        on_channel_0.chain(receiver.on_channels.iter().map(|it| (it.0, &it.1)))
    {
        let is_latest = message.first() == Some(&STATE);
        received.entry((channel, is_latest)).or_default().push(message.clone());
    }
    assert!(received.keys().all(|lane| sent.contains_key(lane)));
    for (lane @ (_, is_latest), sent) in sent {
        let received = received.remove(lane).unwrap_or_default();
        if *is_latest {
            let mut later = sent.iter();
            assert!(
                received.iter().all(|state| later.any(|it| it == state)),
                "{lane:?} is out of order"
            );
            assert!(received.last() == sent.last(), "{lane:?} lacks its last state");
        } else {
            assert!(received == *sent, "{lane:?} has other messages");
        }
    }
}

fn run(seed: u64) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut pair = connect(seed, rng);
    let has_stream = pair.ends[0].link.max_message() == MEBIBYTE;
    let mut sent = [Lanes::new(), Lanes::new()];
    for _ in 0..rng.random_range(1..8) {
        if has_stream && rng.random_bool(0.2) {
            pair.longest = *[528, 1172, 1200, 1392, 1472].choose(rng).unwrap();
        }
        let side = rng.random_range(0..2);
        pair.ends[1 - side].is_reading = rng.random_bool(0.9);
        send_some(&mut pair, side, &mut sent[side], rng);
        if rng.random_bool(0.3) {
            deliver_very_late(&mut pair, rng);
        }
    }
    pair.ends.iter_mut().for_each(|end| end.is_reading = true);
    pair.run_until(|pair| pair.ends.iter().all(|end| end.to_send.is_empty()));
    let finishes = has_stream && rng.random_bool(0.3);
    if finishes {
        pair.ends[0].link.finish(pair.now).unwrap();
    }
    pair.run_until(|pair| pair.ends.iter().all(|end| end.link.stats().confirmed));
    pair.ends[rng.random_range(0..2)].link.close(pair.now, PATIENCE);
    pair.run_until(|pair| pair.ends.iter().all(End::has_ended));
    assert_eq!(pair.ends[1].events.contains(&Event::Finished), finishes);
    for (side, end) in pair.ends.iter().enumerate() {
        assert_delivered(&sent[1 - side], end);
        let connections =
            end.events.iter().filter(|event| matches!(event, Event::Connected { .. }));
        assert_eq!(connections.count(), 1);
    }
}

/// A side that has had no answer for long sends one datagram a second, whatever it has to say.
/// Those few must be enough to get both directions going again.
fn recover(seed: u64) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let one_way = MILLISECOND * rng.random_range(1..100);
    let has_stream = rng.random_bool(0.9);
    let mut pair = Pair::new(seed, delay(one_way), |_, it| it.bulk = has_stream).connected();
    pair.rate = Some(300_000);
    pair.longest = 1472;
    pair.allow_datagrams_up_to(1472);
    for side in 0..2 {
        let length = pair.ends[side].link.max_message().min(30_000);
        let count = *[0, 1, 40, 40].choose(rng).unwrap();
        pair.ends[side].to_send.extend((0..count).map(|index| message(index, length)));
    }
    pair.run_for(MILLISECOND * rng.random_range(0..2000));
    let blocked = [0..1, 1..2, 0..2].choose(rng).unwrap().clone();
    pair.ends[blocked].iter_mut().for_each(|end| end.is_muted = true);
    pair.run_for(MILLISECOND * rng.random_range(2000..20_000));
    pair.ends.iter_mut().for_each(|end| end.is_muted = false);
    if has_stream {
        pair.longest = *[1472, 1452, 1172].choose(rng).unwrap();
    }
    let ended_at = pair.now;
    pair.run_until(|pair| pair.ends.iter().all(|end| end.link.silence().is_none()));
    assert!(pair.now - ended_at < 6 * SECOND, "silent for {:?} more", pair.now - ended_at);
    pair.run_until(|pair| pair.ends.iter().all(|end| end.link.stats().confirmed));
    assert!(pair.now - ended_at < 20 * SECOND, "busy for {:?} more", pair.now - ended_at);
}

#[test]
fn every_seed_delivers_each_message_once_and_in_order() {
    for_each_seed(300, run);
}

#[test]
fn every_seed_goes_on_soon_after_a_long_outage() {
    for_each_seed(100, recover);
}

fn for_each_seed(usual_count: u64, run: fn(u64)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let count = number("T3_SEEDS").unwrap_or(usual_count);
    let seeds = number("T3_SEED").map_or(0..count, |one| one..one + 1);
    for seed in seeds {
        assert!(catch_unwind(|| run(seed)).is_ok(), "T3_SEED={seed} fails");
    }
}

/// This seed has no delay, heavy loss and reordering.
#[test]
fn a_path_with_no_delay_does_not_get_its_repeats_without_a_pause() {
    run(1285);
}
