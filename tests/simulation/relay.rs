//! The relay's faults that take time, or many datagrams, to measure.

use t3::Time;
use t3::app::faults::proxy::{Direction, Proxy, ProxyConfig};
use t3::app::faults::{Faults, Outage};

#[test]
fn outages_delay_reordering_and_corruption_match_their_flags() {
    let ms = Time::from_millis;
    let outage = Some(Outage { down: ms(100), up: ms(400) });
    let faults = Faults {
        reorder: 0.1,
        corrupt: 0.05,
        delay: ms(25),
        jitter: ms(5),
        outage,
        ..Faults::default()
    };
    let mut relay =
        Proxy::new(&ProxyConfig { faults, seed: 1, only: None, idle: ms(1000), max_callers: 1 });
    let (caller, way) = ("127.0.0.1:1".parse().unwrap(), Direction::ToTarget);
    let (mut prompt, mut late, mut corrupted) = (0.0, 0.0, 0.0);
    for number in 0..50_000 {
        let now = ms(number * 100);
        relay.handle_datagram(now, way, caller, b"move");
        assert!(relay.poll_arrival(now + ms(19), way).is_none());
        for (by, count) in [(30, &mut prompt), (70, &mut late)] {
            if let Some((_, bytes)) = relay.poll_arrival(now + ms(by), way) {
                *count += 1.0;
                corrupted += f64::from(bytes != b"move");
            }
        }
    }
    let arrived: f64 = prompt + late;
    for (measured, wanted) in
        [(arrived / 50_000.0, 0.8), (late / arrived, 0.1), (corrupted / arrived, 0.05)]
    {
        assert!((measured - wanted).abs() < 0.01, "{measured} for {wanted}");
    }
}

#[test]
fn a_full_relay_makes_room_for_another_address_but_not_for_the_same() {
    let (faults, second) = (Faults::default(), Time::from_secs(1));
    let config = ProxyConfig { faults, seed: 1, only: None, idle: 60 * second, max_callers: 3 };
    let (mut relay, caller) = (Proxy::new(&config), |host, port| ([10, 0, 0, host], port).into());
    for (time, port) in (0..).zip([1, 2, 3, 1]) {
        relay.handle_datagram(time * second, Direction::ToTarget, caller(1, port), b"move");
    }
    assert_eq!(relay.make_room_for(caller(1, 4)), None);
    assert_eq!(relay.make_room_for(caller(2, 1)), Some(caller(1, 2)));
}
