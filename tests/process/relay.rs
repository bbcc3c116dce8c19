//! `t3 relay`: its rates, its seed and its limits.

use std::net::UdpSocket;

use crate::harness::{Signal, T3, assert_agree, udp_socket};

fn relay_to(target: &UdpSocket, flags: &str) -> (T3, u16) {
    let mut relay = T3::start(&format!(
        "relay {} -p 0 --bind 127.0.0.1 --json {flags}",
        target.local_addr().unwrap()
    ));
    let port = relay.port();
    (relay, port)
}

/// The numbers, of 2,000 that the target sends back, that reach the caller.
fn survivors(flags: &str) -> (Vec<u32>, serde_json::Value) {
    let [target, caller] = [(); 2].map(|()| udp_socket("127.0.0.1", 0));
    let (mut relay, port) = relay_to(&target, &format!("--only to-caller -v {flags}"));
    caller.send_to(b"open", ("127.0.0.1", port)).unwrap();
    let upstream = target.recv_from(&mut [0; 4]).unwrap().1;
    let (mut arrived, mut bytes) = (Vec::new(), [0; 4]);
    for number in 0..2000u32 {
        target.send_to(&number.to_be_bytes(), upstream).unwrap();
        let fate = relay.stderr.wait_for("to-caller");
        for _ in fate.matches("passed").chain(fate.matches("duplicated")) {
            caller.recv(&mut bytes).unwrap();
            arrived.push(u32::from_be_bytes(bytes));
        }
    }
    relay.signal(Signal::INT);
    (arrived, relay.finish().expect(0, "").events("summary").remove(0))
}

#[test]
fn what_arrives_matches_the_flags_and_the_summary_and_a_seed_repeats() {
    let (mut arrived, summary) = survivors("--loss 30% --duplicate 10% --seed 7");
    assert_eq!(arrived, survivors("--loss 30% --duplicate 10% --seed 7").0);
    assert_ne!(arrived, survivors("--loss 30% --duplicate 10% --seed 8").0);
    let with_copies = arrived.len();
    arrived.dedup();
    let (lost, copies) = (2000 - arrived.len(), with_copies - arrived.len());
    assert!((540..660).contains(&lost) && (105..175).contains(&copies), "{lost} {copies}");
    assert_eq!(
        [&summary["to_caller"]["lost"], &summary["to_caller"]["duplicated"]],
        [lost, copies]
    );
    assert_eq!(summary["to_target"]["lost"], 0);
}

#[test]
fn each_caller_has_its_own_socket_and_callers_are_bounded_and_expire() {
    let [target, a, b, c] = [(); 4].map(|()| udp_socket("127.0.0.1", 0));
    let (mut relay, port) = relay_to(&target, "--max-callers 2 --idle 2 -v");
    let call =
        |caller: &UdpSocket| assert_eq!(caller.send_to(b"hi", ("127.0.0.1", port)).unwrap(), 2);
    [&a, &b, &c].into_iter().for_each(call);
    let sources = [(); 2].map(|()| target.recv_from(&mut [0; 2]).unwrap().1);
    assert_ne!(sources[0], sources[1]);
    relay.stderr.wait_for("is turned away");
    relay.stderr.wait_for("is idle");
    call(&c);
    relay.stderr.wait_for(&format!("{} is relayed", c.local_addr().unwrap()));
}

#[test]
fn two_peers_play_through_it() {
    let mut listener = T3::start("--listen -p 0 --json --bot");
    let mut relay =
        T3::start(&format!("relay 127.0.0.1:{} -p 0 --json --loss 30%", listener.port()));
    assert_agree(listener, T3::start(&format!("127.0.0.1:{} -p 0 --json --bot", relay.port())));
}
