//! Paths that are long, narrow, or closed to large datagrams.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use t3::app::faults::Faults;

use crate::pair::{MILLISECOND, Pair, SECOND, delay, message};
use crate::stepping::Simulation;

fn mean(times: &[Duration]) -> Duration {
    times.iter().sum::<Duration>() / times.len() as u32
}

#[test]
fn a_round_trip_of_up_to_ten_seconds_is_measured_with_no_silence_and_no_flood() {
    for (milliseconds, bulk, listens) in [1200, 2000, 5000]
        .into_iter()
        .flat_map(|delay| [(delay, false, false), (delay, false, true), (delay, true, false)])
    {
        let one_way = MILLISECOND * milliseconds;
        let mut pair = Pair::new(1, delay(one_way), |side, config| {
            config.bulk = bulk;
            config.peer.retain(|_| side == 0 || !listens);
        })
        .connected();
        for turn in 0..9 {
            pair.ends[turn % 2].to_send.push_back(b"B2".into());
            pair.run_until(|pair| pair.ends[1 - turn % 2].received.len() > turn / 2);
            pair.run_for(SECOND);
        }
        for end in &pair.ends {
            let stats = end.link.stats();
            let error = stats.round_trip.expect("it is measured").abs_diff(one_way * 2);
            assert!(error < one_way / 10 && !end.was_silent(), "{one_way:?}: {:?}", end.events);
            assert!(stats.sent < 250, "{one_way:?}: {stats:?}");
        }
    }
}

#[test]
fn a_peer_that_dies_on_a_long_path_is_still_reported() {
    let mut pair = Pair::new(1, delay(2 * SECOND), |_, _| ()).connected();
    pair.run_for(20 * SECOND);
    pair.ends[1].is_muted = true;
    pair.run_for(20 * SECOND);
    assert!(pair.ends[0].was_silent());
}

#[test]
fn without_bulk_no_packing_of_messages_passes_576_bytes_over_ipv6() {
    for secret in [None, Some(t3::link::Secret::new("tea"))] {
        let faults = Faults { loss: 0.2, ..delay(25 * MILLISECOND) };
        let mut pair = Pair::new(1, faults, |_, config| {
            config.bulk = false;
            config.secret = secret.clone();
        })
        .connected();
        pair.deliver((0..200).map(|index| message(index, index * 37 % 401)));
        assert!(pair.ends[0].sent.iter().all(|datagram| 40 + 8 + datagram.len() <= 576));
    }
}

#[test]
fn a_path_that_drops_large_datagrams_is_found_out_and_so_is_its_mending() {
    let mut pair = Pair::clean(true);
    pair.longest = 528;
    assert!(pair.deliver([message(0, 1000)]) < SECOND);
    assert!(pair.deliver([message(1, 300_000)]) < 2 * SECOND);
    pair.longest = 1200;
    pair.rate = Some(1_000_000);
    let before = pair.ends[0].sent.len();
    pair.deliver([message(2, 1_000_000), message(3, 1_000_000)]);
    assert!(pair.ends[0].sent.len() - before < 2_000_000 / 700);
}

#[test]
fn small_messages_reach_a_core_peer_over_a_path_that_drops_large_datagrams() {
    let faults = delay(25 * MILLISECOND);
    let mut pair = Pair::new(1, faults, |side, config| config.bulk = side == 0).connected();
    pair.longest = 528;
    pair.deliver((0..50).map(|index| message(index, 100)));
}

#[test]
fn a_transfer_fills_the_path_but_not_its_queue_even_with_random_loss() {
    for (rate, loss) in [(1_250_000, 0.0), (1_250_000, 0.05), (100_000, 0.0)] {
        let faults = Faults { loss, ..delay(25 * MILLISECOND) };
        let mut pair = Pair::new(1, faults, |_, _| ()).connected();
        pair.rate = Some(rate);
        let took = pair.deliver((0..rate as usize * 3 / 1000).map(|index| message(index, 1000)));
        assert!(took < 4 * SECOND, "{rate} {loss}: {took:?}");
        assert!(mean(&pair.waits) < 50 * MILLISECOND, "{rate} {loss}: {:?}", mean(&pair.waits));
    }
}

#[test]
fn a_transfer_gets_its_rate_back_when_a_short_path_begins_to_lose() {
    for (seed, microseconds) in [100, 500, 2000, 8000].into_iter().enumerate() {
        for loss in [0.05, 0.2] {
            let faults = delay(Duration::from_micros(microseconds));
            let mut pair = Pair::new(seed as u64, faults, |_, _| ()).connected();
            pair.rate = Some(2_000_000);
            pair.deliver((0..1000).map(|index| message(index, 1000)));
            pair.ends.iter_mut().for_each(|end| end.path.faults.loss = loss);
            let took = pair.deliver((0..4000).map(|index| message(index, 1000)));
            // The path itself needs up to 2.7 s.
            assert!(took < 4 * SECOND, "{microseconds} us, {loss}: {took:?}");
        }
    }
}

#[test]
fn a_transfer_gets_its_rate_back_after_a_short_path_has_lost_nearly_all() {
    for (seed, loss_afterwards) in (0..2).flat_map(|seed| [(seed, 0.0), (seed, 0.1)]) {
        let mut pair = Pair::new(seed, delay(MILLISECOND / 2), |_, _| ()).connected();
        pair.rate = Some(2_000_000);
        pair.ends[0].to_send.extend((0..2000).map(|index| message(index, 10_000)));
        for (loss, seconds) in [(0.0, 1), (0.75, 1), (loss_afterwards, 6)] {
            pair.ends[0].path.faults.loss = loss;
            pair.run_for(seconds * SECOND);
        }
        let before = pair.ends[1].received.len();
        pair.run_for(SECOND / 2);
        // The path carries 95 of these messages in that time, or 85 with the loss.
        let count = pair.ends[1].received.len() - before;
        assert!(count > 60, "{seed}, {loss_afterwards}: {count}");
    }
}

#[test]
fn copies_stop_when_they_are_what_fills_the_queue() {
    let faults = Faults { loss: 0.1, ..delay(25 * MILLISECOND) };
    let mut pair = Pair::new(1, faults, |_, _| ()).connected();
    // The messages alone take 60% of this, and with their usual copies 300%.
    pair.rate = Some(8000);
    for index in 0..600 {
        pair.ends[0].to_send.push_back(message(index, 32));
        pair.run_for(SECOND / 60);
    }
    assert!(pair.ends[1].received.len() > 580);
    assert!(mean(&pair.waits[pair.waits.len() / 2..]) < 30 * MILLISECOND);
}

/// Sends 60 messages a second for 5 s. Returns how many were still missing a frame after they
/// could have arrived, and the bytes sent for each byte of message.
fn stream(pair: &mut Pair, size: usize) -> (usize, f64) {
    let mut late = 0;
    for index in 0..300 {
        pair.ends[0].to_send.push_back(message(index, size));
        pair.run_for(SECOND / 60);
        late += usize::from(pair.ends[1].received.len() + 2 < index + 1);
    }
    pair.run_for(SECOND);
    assert!(pair.ends[1].received == Vec::from_iter((0..300).map(|index| message(index, size))));
    (late, pair.ends[0].link.stats().bytes_sent as f64 / (300 * size) as f64)
}

#[test]
fn messages_of_every_size_are_mended_without_a_round_trip_and_only_where_there_is_loss() {
    for (size, most_bytes) in [(300, 3.5), (2500, 2.5), (8000, 2.0)] {
        let faults = Faults { loss: 0.1, ..delay(25 * MILLISECOND) };
        let (late, bytes) = stream(&mut Pair::new(1, faults, |_, _| ()).connected(), size);
        assert!(late <= 3 && bytes < most_bytes, "{size}: {late}, {bytes}");
        let (late, bytes) = stream(&mut Pair::clean(true), size);
        assert!(late == 0 && bytes < 1.3, "{size}: {late}, {bytes}");
    }
}

#[test]
fn repairs_take_only_what_the_path_has_spare() {
    let faults = Faults { loss: 0.1, ..delay(25 * MILLISECOND) };
    let mut pair = Pair::new(1, faults, |_, _| ()).connected();
    // The messages alone take half of this, and with all their repairs one and a half times.
    pair.rate = Some(125_000);
    stream(&mut pair, 1000);
    assert!(mean(&pair.waits[pair.waits.len() / 2..]) < 20 * MILLISECOND);
}

#[test]
fn a_route_that_grows_longer_is_not_taken_for_a_queue_for_long() {
    let mut pair = Pair::clean(true);
    pair.rate = Some(500_000);
    let transfer = |pair: &mut Pair| pair.deliver((0..5000).map(|index| message(index, 1000)));
    transfer(&mut pair);
    pair.ends.iter_mut().for_each(|end| end.path.faults.delay *= 2);
    transfer(&mut pair);
    pair.waits.clear();
    assert!(transfer(&mut pair) < 12 * SECOND);
    assert!(mean(&pair.waits) < 50 * MILLISECOND, "{:?}", mean(&pair.waits));
}

#[test]
fn typing_stays_protected_when_heavy_loss_begins_on_a_path_with_spikes_of_delay() {
    let mut late = 0;
    for seed in 0..32 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut pair = Pair::new(seed, delay(50 * MILLISECOND), |_, _| ()).connected();
        for key in 0..320 {
            let spike = if rng.random_bool(0.05) { 20 } else { rng.random_range(0..3) };
            for end in &mut pair.ends {
                end.path.faults = delay(MILLISECOND * (50 + spike));
                end.path.faults.loss = if key < 20 { 0.0 } else { 0.3 };
            }
            pair.ends[0].to_send.push_back(message(key, 37));
            pair.run_for(MILLISECOND * 85);
            late += usize::from(pair.ends[1].received.len() <= key);
            pair.run_for(MILLISECOND * rng.random_range(0..50));
        }
    }
    assert!(late * 100 <= 32 * 320, "{late} keys were late");
}
