//! Large messages, full queues, and peers that lie.

use t3::link::wire::stream::{Ack, LaneId, Sack};
use t3::link::wire::{PacketKind, Traffic};
use t3::link::{Ending, Event, SendError};

use crate::pair::{MEBIBYTE, MILLISECOND, Pair, SECOND, address, delay, forged, message, segment};
use crate::stepping::Simulation;

#[test]
fn messages_of_every_awkward_length_arrive_whole() {
    let lengths = [0, 1, 127, 128, 1165, 1166, 16_383, 16_384, 0].into_iter().chain([MEBIBYTE; 17]);
    Pair::clean(true).deliver(lengths.enumerate().map(|(index, length)| message(index, length)));
}

#[test]
fn an_ack_for_messages_that_were_never_sent_is_ignored() {
    for bulk in [false, true] {
        let mut pair = Pair::clean(bulk);
        let last = pair.ends[1].sent.last().unwrap();
        let lie = if bulk {
            let mut body = Vec::new();
            Ack { loss: 0, delay: None, largest: 1, bitmap: 0xff }.write(&mut body);
            Sack { limit: 0, received: vec![(LaneId::default(), 200 * 11)], bitmap: &[0xff; 9] }
                .write(&mut body);
            forged(last, PacketKind::Sack, &body)
        } else {
            forged(last, PacketKind::Ack, &[0, 50, 0, 200, 0])
        };
        let (messages, link) =
            (Vec::from_iter((0..200).map(|i| message(i, 10))), &mut pair.ends[0].link);
        messages.iter().for_each(|message| link.send(pair.now, message).unwrap());
        let dropped = link.stats().dropped;
        link.handle_datagram(pair.now, address(1), &lie);
        assert_eq!((link.stats().dropped, link.stats().confirmed), (dropped, false));
        pair.run_for(SECOND);
        assert_eq!(pair.ends[1].received, messages);
    }
}

#[test]
fn a_full_queue_says_when_it_has_room_though_it_never_runs_empty() {
    for (bulk, length) in [(false, 10), (true, 0), (true, MEBIBYTE)] {
        let mut pair = Pair::clean(bulk);
        let (link, message) = (&mut pair.ends[0].link, vec![7; length]);
        let count = (0..).take_while(|_| link.send(pair.now, &message).is_ok()).count();
        assert_eq!(link.send(pair.now, &message), Err(SendError::Full));
        assert_eq!(link.stats().queued, count);
        assert!((count * length..=4 * MEBIBYTE + 12).contains(&link.stats().queued_bytes));
        pair.run_until(|pair| pair.ends[0].events.len() > 1);
        assert_eq!(pair.ends[0].events[1..], [Event::Writable]);
        assert_eq!(pair.ends[0].link.send(pair.now, &message), Ok(()));
    }
}

#[test]
fn a_reader_that_pauses_holds_six_mebibytes_and_is_not_taken_for_dead() {
    let mut pair = Pair::clean(true);
    let messages = Vec::from_iter((0..80).map(|index| message(index, 100_000)));
    pair.ends[1].is_reading = false;
    pair.ends[0].to_send.extend(messages.clone());
    pair.run_for(400 * SECOND);
    let held = messages.len() - pair.ends[0].to_send.len() - pair.ends[0].link.stats().queued;
    assert_eq!(held, 6 * MEBIBYTE / 100_003);

    // The word that there is room again is lost, so the sender has to ask.
    pair.ends[1].is_reading = true;
    pair.ends[1].is_muted = true;
    pair.run_for(SECOND / 10);
    pair.ends[1].is_muted = false;
    pair.run_for(5 * SECOND);
    assert!(pair.ends[1].received == messages && !pair.ends[0].was_silent());
}

#[test]
fn two_readers_that_pause_hear_each_other_again_after_an_outage() {
    let mut pair = Pair::clean(true);
    for end in &mut pair.ends {
        end.is_reading = false;
        end.to_send.extend((0..4).map(|index| message(index, MEBIBYTE)));
    }
    pair.run_for(10 * SECOND);
    for end in &mut pair.ends {
        (0..4).for_each(|index| end.link.send(pair.now, &message(index, MEBIBYTE)).unwrap());
    }
    pair.run_for(10 * SECOND);
    pair.ends.iter_mut().for_each(|end| end.is_muted = true);
    pair.run_for(15 * SECOND);
    assert!(pair.ends.iter().all(|end| end.link.silence().is_some()));
    pair.ends.iter_mut().for_each(|end| end.is_muted = false);
    pair.run_for(3 * SECOND);
    assert!(
        pair.ends.iter().all(|end| end.link.silence().is_none() && end.link.stats().queued > 0)
    );
}

#[test]
fn a_segment_is_dropped_beyond_the_limit_or_without_the_stream() {
    let limit = 6 * MEBIBYTE as u64;
    for (bulk, offset, is_taken) in
        [(true, limit - 2, true), (true, limit - 1, false), (false, 0, false)]
    {
        let mut pair = Pair::clean(bulk);
        let last = pair.ends[0].sent.last().unwrap();
        let segment = forged(last, PacketKind::Segment(Traffic::Lone), &segment(offset, &[1, 7]));
        let link = &mut pair.ends[1].link;
        let dropped = link.stats().dropped;
        link.handle_datagram(pair.now, address(0), &segment);
        assert_eq!((link.stats().dropped == dropped, link.poll_event()), (is_taken, None));
    }
}

#[test]
fn a_length_that_no_message_can_have_ends_both_sides_with_an_error() {
    let end = [0x81, 0x80, 0x40, 2];
    for bad in [&[0xff, 0xff, 0x7f][..], &[0x80; 8], &[0x81, 0x80, 0x40, 1], &[end, end].concat()] {
        let mut pair = Pair::clean(true);
        let last = pair.ends[0].sent.last().unwrap();
        let body = segment(0, &[&[1, 7], bad].concat());
        let segment = forged(last, PacketKind::Segment(Traffic::Lone), &body);
        pair.ends[1].link.handle_datagram(pair.now, address(0), &segment);
        pair.run_for(3 * SECOND);
        assert_eq!(pair.ends[1].received, [[7]]);
        let endings = pair.ends.each_ref().map(|end| end.link.ending());
        assert_eq!(endings, [Some(Ending::Reset), Some(Ending::Garbled)]);
    }
}

#[test]
fn latest_only_state_stays_fresh_on_a_path_that_is_too_narrow_for_it() {
    let mut pair = Pair::clean(true);
    pair.rate = Some(150_000);
    let mut ages = Vec::new();
    for frame in 0..1200u32 {
        let state = frame.to_be_bytes().repeat(755);
        pair.ends[0].link.send_latest(pair.now, &state).unwrap();
        pair.ends[0].link.send(pair.now, &[frame as u8]).unwrap();
        pair.run_for(SECOND / 60);
        let newest = pair.ends[1].received.iter().rev().find_map(|message| message.first_chunk());
        ages.push(SECOND / 60 * (frame + 1 - newest.map_or(0, |&it| u32::from_be_bytes(it))));
    }
    ages.sort();
    assert!(ages[1188] < SECOND * 3 / 10, "{:?}", ages[1188]);
    pair.run_for(SECOND);
    let (plain, states): (Vec<_>, Vec<_>) =
        pair.ends[1].received.iter().partition(|m| m.len() == 1);
    assert!(plain.iter().map(|message| message[0]).eq((0..1200).map(|frame| frame as u8)));
    assert!(states.is_sorted() && states.last().unwrap().starts_with(&1199u32.to_be_bytes()));
}

#[test]
fn a_reader_that_pauses_gets_only_the_newest_state_and_every_other_message() {
    let mut pair = Pair::clean(true);
    pair.ends[1].is_reading = false;
    for round in 0..3 {
        pair.ends[0].link.send(pair.now, &[round]).unwrap();
        pair.ends[0].link.send_latest(pair.now, &[10 + round]).unwrap();
        pair.run_for(SECOND);
    }
    pair.ends[1].is_reading = true;
    pair.run_for(SECOND);
    assert_eq!(pair.ends[1].received, [[0], [12], [1], [2]]);
}

/// The ack is held until its packet number has the low 16 bits of one that is in flight.
#[test]
fn an_ack_that_comes_65536_packets_late_acknowledges_nothing_new() {
    let mut pair = Pair::new(1, delay(MILLISECOND), |_, _| ()).connected();
    pair.rate = Some(100_000_000);
    pair.deliver([message(0, 200_000)]);
    let late = pair.ends[1].sent.last().unwrap().clone();
    let first = pair.ends[0].sent.len();
    pair.ends[0].to_send.extend((0..80).map(|index| message(index, 1_000_000)));
    pair.run_until(|pair| pair.ends[0].sent.len() > first + 65_536 - 400);
    pair.ends[0].is_muted = true;
    pair.run_until(|pair| pair.ends[0].sent.len() > first + 65_536 || pair.ends[0].was_silent());
    // A new packet number takes it past the replay filter, as if it had been held all along.
    let late =
        forged(pair.ends[1].sent.last().unwrap(), PacketKind::Sack, &late[9..late.len() - 4]);
    pair.ends[0].link.handle_datagram(pair.now, address(1), &late);
    pair.ends[0].is_muted = false;
    pair.run_until(|pair| pair.ends[1].received.len() == 80);
    assert!(pair.ends[1].received.iter().enumerate().all(|(i, it)| *it == message(i, 1_000_000)));
}

#[test]
fn a_path_that_passes_acks_and_no_data_ends_the_link_with_an_error() {
    for bulk in [false, true] {
        let mut pair = Pair::clean(bulk);
        pair.longest = 100;
        pair.ends[0].to_send.push_back(message(0, 1000));
        pair.run_for(310 * SECOND);
        assert!(pair.ends[0].was_silent());
        assert_eq!(pair.ends[0].link.ending(), Some(Ending::TimedOut));
    }
}

#[test]
fn a_side_whose_data_is_dropped_still_acknowledges_the_other_sides() {
    let mut pair = Pair::clean(true);
    pair.longest = 100;
    pair.ends[0].to_send.push_back(message(0, 1000));
    pair.run_for(20 * SECOND);
    pair.ends[1].to_send.push_back(message(0, 10));
    pair.run_for(3 * SECOND);
    assert!(pair.ends[0].link.silence().is_some() && pair.ends[1].link.stats().confirmed);
}

#[test]
fn the_buffers_grow_to_fill_a_long_fast_path() {
    let mut pair = Pair::new(1, delay(150 * MILLISECOND), |_, _| ()).connected();
    pair.rate = Some(40_000_000);
    pair.ends[0].path.capacity = 64 * MEBIBYTE;
    pair.deliver((0..60).map(|index| message(index, MEBIBYTE)));
    // Four mebibytes in each round trip would take 4.5 s.
    let took = pair.deliver((0..60).map(|index| message(index, MEBIBYTE)));
    assert!(took < 5 * SECOND / 2, "{took:?}");
}

#[test]
fn a_transfer_finds_the_datagram_size_of_its_path() {
    for longest in [1472, 1392, 1172] {
        let mut pair = Pair::clean(true);
        pair.rate = Some(1_000_000);
        pair.allow_datagrams_up_to(1472);
        pair.longest = longest;
        pair.deliver((0..3).map(|index| message(index, MEBIBYTE)));
        let last = &pair.ends[0].sent[pair.ends[0].sent.len() - 500..];
        let full = last.iter().filter(|it| (longest - 40..=longest).contains(&it.len())).count();
        assert!(full > 450, "{longest}: {full}");
    }
}

#[test]
fn a_sender_that_was_stopped_goes_on_at_once() {
    let mut pair = Pair::new(1, delay(50 * MILLISECOND), |_, _| ()).connected();
    pair.rate = Some(1_000_000);
    pair.ends[0].to_send.extend((0..600).map(|index| message(index, 10_000)));
    pair.run_for(2 * SECOND);
    // The acks wait in the socket while nothing runs.
    pair.now += 10 * SECOND;
    let before = pair.ends[1].received.len();
    pair.run_for(SECOND);
    assert!(pair.ends[1].received.len() - before > 60, "{}", pair.ends[1].received.len() - before);
}
