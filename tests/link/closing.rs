//! A good close, and the ways in which one can go wrong.

use t3::app::faults::Faults;
use t3::link::{Ending, Event, PATIENCE, SendError};

use crate::pair::{End, MILLISECOND, Pair, SECOND, delay, message};
use crate::stepping::Simulation;

const ENDED: Event = Event::Ended(Ending::Closed);

fn close(pair: &mut Pair, messages: usize) -> Vec<Event> {
    let end = &mut pair.ends[0];
    (0..messages).for_each(|index| end.link.send(pair.now, &message(index, 900)).unwrap());
    end.events.clear();
    end.link.close(pair.now, PATIENCE);
    pair.run_until(|pair| pair.ends[0].has_ended());
    pair.ends[0].events.clone()
}

#[test]
fn a_good_close_delivers_what_is_queued_and_has_no_other_event() {
    for bulk in [false, true] {
        let mut pair = Pair::clean(bulk);
        assert_eq!(close(&mut pair, 100), [Event::Acknowledged, ENDED]);
        pair.run_until(|pair| pair.ends[1].has_ended());
        assert_eq!((pair.ends[1].received.len(), &pair.ends[1].events[1..]), (100, &[ENDED][..]));
    }
}

#[test]
fn a_close_over_a_dead_network_says_so_and_counts_what_may_be_lost() {
    for (bulk, unacknowledged) in [(false, 0), (false, 3), (true, 0), (true, 3)] {
        let mut pair = Pair::clean(bulk);
        pair.ends[0].is_muted = true;
        let events = close(&mut pair, unacknowledged);
        assert!(
            events.ends_with(&[Event::CloseUnanswered { unacknowledged }, ENDED]),
            "{events:?}"
        );
    }
}

#[test]
fn a_close_that_is_lost_is_sent_again() {
    let mut pair = Pair::clean(false);
    pair.ends[0].is_muted = true;
    pair.ends[0].link.close(pair.now, PATIENCE);
    pair.run_for(100 * MILLISECOND);
    pair.ends[0].is_muted = false;
    pair.run_for(200 * MILLISECOND);
    assert!(pair.ends.iter().all(End::has_ended));
}

#[test]
fn an_abort_reaches_the_peer_promptly_under_loss_and_ends_even_a_close() {
    for seed in 0..40 {
        let faults = Faults { loss: 0.3, ..delay(25 * MILLISECOND) };
        let mut pair = Pair::new(seed, faults, |_, config| config.bulk = seed % 2 == 0).connected();
        pair.run_for(SECOND);
        for end in &mut pair.ends {
            (0..200).for_each(|index| end.link.send(pair.now, &message(index, 900)).unwrap());
        }
        if seed % 4 < 2 {
            pair.ends[1].link.close(pair.now, PATIENCE);
        }
        pair.ends[0].link.abort(pair.now);
        pair.run_for(200 * MILLISECOND);
        assert_eq!(pair.ends[1].link.ending(), Some(Ending::Reset));
        pair.run_for(2 * SECOND);
        assert_eq!(pair.ends[0].events.last(), Some(&Event::Ended(Ending::Aborted)));
        assert!(pair.ends[1].received.is_empty());
    }
}

#[test]
fn one_direction_ends_after_its_last_message_and_the_other_goes_on() {
    let mut pair = Pair::clean(true);
    let link = &mut pair.ends[1].link;
    link.send(pair.now, &message(0, 50_000)).unwrap();
    link.send_latest(pair.now, b"last").unwrap();
    assert_eq!([link.finish(pair.now), link.finish(pair.now)], [Ok(()); 2]);
    assert_eq!(link.send(pair.now, b"more"), Err(SendError::Closed));
    pair.run_until(|pair| pair.ends[0].events.contains(&Event::Finished));
    assert_eq!(pair.ends[0].received, [b"last".into(), message(0, 50_000)]);
    pair.deliver([message(1, 50_000)]);

    let mut core = Pair::clean(false);
    assert_eq!(core.ends[0].link.finish(core.now), Err(SendError::Unsupported));
}

#[test]
fn a_side_that_is_closing_delays_no_ack() {
    let mut pair = Pair::new(1, delay(MILLISECOND), |_, _| {}).connected();
    // These make a trickle, whose acks would wait for 25 ms.
    for index in 0..10 {
        pair.ends[0].link.send(pair.now, &message(index, 10)).unwrap();
        pair.run_for(10 * MILLISECOND);
    }
    pair.ends[1].link.close(pair.now, PATIENCE);
    pair.ends[0].link.send(pair.now, b"last").unwrap();
    pair.run_for(10 * MILLISECOND);
    assert!(pair.ends.iter().all(End::has_ended));
}
