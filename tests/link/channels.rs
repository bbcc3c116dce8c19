//! Channels, and latest-only messages beside others.

use std::time::Duration;

use t3::app::faults::Faults;
use t3::link::{Event, SendError};

use crate::pair::{MEBIBYTE, MILLISECOND, Pair, SECOND, delay, message};
use crate::stepping::Simulation;

const FRAME: Duration = Duration::from_micros(16_667);

/// 10 Mbit/s, with a round trip of 100 ms.
fn narrow(loss: f64) -> Pair {
    let mut pair = Pair::new(1, Faults { loss, ..delay(50 * MILLISECOND) }, |_, _| ()).connected();
    pair.rate = Some(1_250_000);
    pair
}

fn numbered(frame: u32, length: usize) -> Vec<u8> {
    frame.to_be_bytes().repeat(length / 4)
}

fn number(message: &[u8]) -> u32 {
    u32::from_be_bytes(*message.first_chunk().unwrap())
}

#[test]
fn each_channel_keeps_its_order_and_the_lower_one_leaves_first() {
    let mut pair = narrow(0.0);
    for channel in [255, 7, 1] {
        for index in 0..3 {
            pair.ends[0].link.send_on(pair.now, channel, &message(index, 30_000)).unwrap();
        }
    }
    pair.run_for(2 * SECOND);
    let expected = [1, 7, 255].map(|channel| (0..3).map(move |it| (channel, message(it, 30_000))));
    assert!(pair.ends[1].on_channels.iter().cloned().eq(expected.into_iter().flatten()));
}

#[test]
fn a_loss_in_one_channel_does_not_delay_another() {
    let mut pair = narrow(0.0);
    pair.longest = 200;
    pair.ends[0].link.send(pair.now, &message(0, 400)).unwrap();
    pair.ends[0].link.send_on(pair.now, 1, b"small").unwrap();
    pair.run_for(60 * MILLISECOND);
    assert_eq!((pair.ends[1].received.len(), pair.ends[1].on_channels.len()), (0, 1));
}

#[test]
fn state_and_small_messages_pass_a_transfer_that_has_filled_the_queue() {
    for (loss, most_frames) in [(0.0, 12), (0.02, 20)] {
        let mut pair = narrow(loss);
        while pair.ends[0].link.send_on(pair.now, 2, &message(0, MEBIBYTE)).is_ok() {}
        for frame in 0..200 {
            let link = &mut pair.ends[0].link;
            link.send_latest_on(pair.now, 2, &numbered(frame, 200)).unwrap();
            link.send(pair.now, &numbered(frame, 20)).unwrap();
            pair.run_for(FRAME);
            let end = &pair.ends[1];
            let state = end.on_channels.iter().rfind(|(_, it)| it.len() == 200);
            let behind = frame - state.map_or(0, |(_, it)| number(it));
            assert!(behind <= most_frames, "{loss}: state {frame} is {behind} behind");
            let behind = frame + 1 - end.received.len() as u32;
            assert!(behind <= most_frames, "{loss}: message {frame} is {behind} behind");
        }
        assert!(!pair.ends[0].link.stats().confirmed, "the transfer is still going on");
    }
}

#[test]
fn after_an_outage_no_stale_state_is_replayed() {
    for length in [40, 200, 3000] {
        let mut pair = narrow(0.0);
        let mut stale = 0;
        for frame in 0..360 {
            pair.ends.iter_mut().for_each(|end| end.is_muted = (120..240).contains(&frame));
            pair.ends[0].link.send_latest(pair.now, &numbered(frame, length)).unwrap();
            pair.run_for(FRAME);
            let received = std::mem::take(&mut pair.ends[1].received);
            stale += received.iter().filter(|state| frame - number(state) > 30).count();
            assert!(frame < 290 || !received.is_empty(), "{length}: nothing in frame {frame}");
        }
        assert!(stale <= 1, "{length}: {stale}");
    }
}

#[test]
fn large_states_still_arrive_when_each_loses_a_packet() {
    let mut pair = narrow(0.1);
    for frame in 0..600 {
        pair.ends[0].link.send_latest(pair.now, &numbered(frame, 300_000)).unwrap();
        pair.run_for(FRAME);
    }
    assert!(pair.ends[1].received.len() >= 10, "{}", pair.ends[1].received.len());
    pair.run_for(5 * SECOND);
    assert_eq!(pair.ends[1].received.last(), Some(&numbered(599, 300_000)));
}

#[test]
fn the_end_comes_after_the_last_message_of_every_channel() {
    let mut pair = narrow(0.1);
    let link = &mut pair.ends[0].link;
    link.send_on(pair.now, 9, &message(0, 100_000)).unwrap();
    link.send_latest_on(pair.now, 200, &message(1, 5000)).unwrap();
    link.finish(pair.now).unwrap();
    assert_eq!(link.send_on(pair.now, 9, b"late"), Err(SendError::Closed));
    pair.run_until(|pair| pair.ends[1].events.contains(&Event::Finished));
    assert_eq!(pair.ends[1].on_channels.len(), 2);
}

/// Each message is begun before the one on the next higher channel is whole.
#[test]
fn many_half_sent_messages_cannot_use_up_the_flow_limit() {
    let mut pair = Pair::clean(true);
    pair.rate = Some(10_000_000);
    for channel in (1..=12).rev() {
        while pair.ends[0].link.send_on(pair.now, channel, &message(0, MEBIBYTE)).is_err() {
            pair.run_for(MILLISECOND);
        }
        pair.run_for(5 * MILLISECOND);
    }
    pair.run_until(|pair| pair.ends[1].on_channels.len() == 12);
    assert!(pair.ends[1].on_channels.iter().all(|(_, it)| *it == message(0, MEBIBYTE)));
}
