//! Two peers: start orders, addresses, events and exit statuses.

use std::net::UdpSocket;

use crate::harness::{
    Signal, T3, assert_agree, begun, free_port, own_loopback_ip, pair, udp_socket,
};

#[test]
fn any_start_order_gives_a_game_with_the_higher_port_as_x() {
    for early in [Some(0), Some(1), None] {
        let (arguments, first) = (pair(), early.unwrap_or(0));
        let mut a = T3::start(&format!("{} --json --bot=random", arguments[first]));
        if early.is_some() {
            a.event("listening");
        }
        let b = T3::start(&format!("{} --json --bot", arguments[1 - first]));
        assert_eq!(assert_agree(a, b)[first].field("start", "mark"), ["x"]);
    }
}

#[test]
fn a_peer_that_starts_seconds_late_is_still_found() {
    let [x, o] = pair().map(|side| format!("{side} --json --bot"));
    let mut early = T3::start(&x);
    let invitation = early.stderr.wait_for("The other player types: t3 ");
    assert!(o.starts_with(invitation.split("t3 ").last().unwrap()), "{invitation}");
    early.stderr.wait_for("firewall");
    assert_agree(early, T3::start(&o));
}

#[test]
fn half_the_datagrams_may_be_lost_and_the_rest_mangled() {
    let faults = "--loss 50% --duplicate 0.2 --reorder 20% --corrupt 5% --delay 2ms --jitter 1ms";
    let [x, o] =
        pair().map(|side| T3::start(&format!("{side} --json --bot --games 3 {faults} --seed 1")));
    let [x, _] = assert_agree(x, o);
    assert_eq!(x.field("start", "mark"), ["x", "o", "x"]);
    assert!(x.events("stats")[0]["injected_losses"].as_u64() > Some(0));
}

#[test]
fn a_loss_of_100_percent_sends_nothing() {
    let socket = udp_socket("127.0.0.1", 0);
    let to = socket.local_addr().unwrap();
    T3::start(&format!("{to} -p 0 --bot --loss 100% --timeout 0.3")).finish().expect(3, "--seed");
    socket.set_nonblocking(true).unwrap();
    assert!(socket.recv(&mut [0; 64]).is_err());
}

#[test]
fn a_listener_on_all_addresses_is_reached_by_name_by_ipv4_and_by_ipv6() {
    let has_ipv6 = UdpSocket::bind("[::1]:0").is_ok();
    for host in ["localhost", "127.0.0.1"].into_iter().chain(has_ipv6.then_some("[::1]")) {
        let mut listener = T3::start("--listen --port 0 --json --bot");
        let caller = T3::start(&format!("{host}:{} --port 0 --json --bot", listener.port()));
        let [listener, _] = assert_agree(listener, caller);
        assert!(!listener.field("start", "peer")[0].contains("ffff"));
    }
}

#[test]
fn a_peer_of_the_other_address_family_is_named_as_the_problem() {
    T3::start("[::1]:9 --bind 127.0.0.1 -p 0")
        .finish()
        .expect(1, "only IPv4 and the other only IPv6");
}

#[test]
fn two_on_one_machine_need_no_ports_in_any_order() {
    let ip = own_loopback_ip();
    for [first, second] in [[&*ip, &ip], [&ip, "--listen"], ["--listen", &ip]] {
        let mut a = T3::start(&format!("{first} --bind {ip} --json --bot"));
        assert!([4098, 4099].contains(&a.port()));
        assert_agree(a, T3::start(&format!("{second} --bind {ip} --json --bot")));
    }
    let call = || T3::start(&format!("{ip} --bind {ip} --json"));
    let mut playing = [call(), call()];
    playing.iter_mut().for_each(|peer| drop(peer.event("start")));
    call().finish().expect(3, "busy");
}

#[test]
fn the_events_of_a_game_come_in_order() {
    let [x, o] = pair().map(|side| format!("{side} --json --name Ada"));
    let [x, _] = assert_agree(T3::fed(&x, "A1 A1 A2 A3"), T3::fed(&o, "B1 B2"));
    let names = Vec::from_iter(x.stdout.lines().map(|line| line.split('"').nth(3).unwrap()));
    let expected = "listening start turn move move turn rejected move move turn move end stats";
    assert_eq!(names.join(" "), expected);
    assert_eq!(x.outcome(), "win A1 B1 A2 B2 A3");
    assert_eq!(x.field("move", "by"), ["x", "o", "x", "o", "x"]);
    assert_eq!(x.field("move", "number"), ["1", "2", "3", "4", "5"]);
    assert_eq!([x.field("start", "peer_name"), x.field("stats", "confirmed")], [["Ada"], ["true"]]);
}

#[test]
fn piped_text_is_plain_and_ends_with_the_result() {
    let [x, o] = pair();
    let (x, o) = (T3::fed(&x, "B2\nresign\n"), T3::fed(&format!("{o} --name \x1b[2J"), "A1"));
    let expected = "Your opponent is \\u{1b}[2J\nYou are x\nYour turn\n\
        x plays B2\n  1 2 3\nA . . .\nB . x .\nC . . .\n\
        o plays A1\n  1 2 3\nA o . .\nB . x .\nC . . .\nYour turn\nYou lose (resignation)\n";
    assert_eq!(x.finish().expect(0, "").stdout, expected);
    assert!(o.finish().expect(0, "").stdout.ends_with("\nYou win (resignation)\n"));
}

#[test]
fn a_port_in_use_or_an_unknown_name_is_status_1() {
    let mut first = T3::start("--listen -p 0 --json");
    T3::start(&format!("--listen -p {}", first.port())).finish().expect(1, "is in use");
    // An empty label fails without a query, so nothing leaves this machine.
    T3::start("no..such -p 0").finish().expect(1, "cannot resolve \"no..such\"");
}

#[test]
fn calling_oneself_is_status_2() {
    let port = free_port();
    T3::start(&format!("127.0.0.1:{port} -p {port}")).finish().expect(2, "this program itself");
}

#[test]
fn a_peer_that_dies_is_status_3() {
    let ([x, o], _) = begun("--timeout 4");
    drop(o);
    let x = x.finish().expect(3, "went silent");
    assert_eq!([x.field("link", "state"), x.field("end", "result")], [["silent"], ["abandoned"]]);
}

#[test]
fn another_game_is_status_4_on_both_sides() {
    let [x, o] = pair();
    for side in [T3::start(&format!("{x} --game chess")), T3::start(&o)] {
        side.finish().expect(4, "the same --game");
    }
}

#[test]
fn quitting_or_a_signal_tells_the_peer() {
    for (signal, status) in [(None, 5), (Some(Signal::INT), 130), (Some(Signal::TERM), 143)] {
        let ([x, mut o], _) = begun("");
        match signal {
            Some(signal) => o.signal(signal),
            None => o.type_line("quit"),
        }
        assert_eq!(o.finish().expect(status, "").outcome(), "abandoned");
        x.finish().expect(3, "the peer left");
    }
}

#[test]
fn an_endless_series_ends_well_when_someone_quits() {
    let [x, o] = pair().map(|side| format!("{side} --json --games 0"));
    let (x, o) = (T3::fed(&x, "A1 A2 A3 quit"), T3::fed(&o, "B1 B2 C3"));
    assert_eq!(x.finish().expect(0, "").field("end", "result"), ["win", "abandoned"]);
    o.finish().expect(0, "");
}

#[test]
fn a_seed_repeats_the_bots_choices() {
    let moves = |seed| {
        T3::start(&format!("solo --bot=random --games 5 --json --seed {seed}"))
            .finish()
            .field("end", "moves")
    };
    assert!(moves(1) == moves(1) && moves(1) != moves(2));
}

#[test]
fn logs_go_to_stderr_and_show_each_datagram_but_no_secret() {
    let run =
        T3::start("solo --bot --json -vv --secret oolong").finish().expect(0, "sync-1 [#0, nonce");
    assert!(run.outcome().starts_with("draw") && run.stderr.contains("connected to"));
    assert!(run.stderr.contains("hello (seq 0, ack 0) [data #1, sealed]"));
    assert!(!(run.stderr + &run.stdout).contains("oolong"));
}
