//! Kills, stops, new addresses, blackouts, secrets and floods.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use t3::link::wire::Sync;

use crate::harness::{
    DRAW, Signal, T3, assert_agree, begun, command, free_port, pair, scratch_file, text, udp_socket,
};

#[test]
fn either_side_is_killed_and_resumes_whether_it_calls_or_listens() {
    for (victim, listener) in [(0, None), (1, None), (0, Some(0)), (1, Some(0))] {
        let mut arguments = pair().map(|side| format!("{side} --json"));
        if let Some(index) = listener {
            arguments[index] = format!("--listen {}", arguments[index].split_once(' ').unwrap().1);
        }
        let mut peers = arguments.each_ref().map(|side| T3::start(side));
        (0..3).for_each(|number| peers[number % 2].play(DRAW[number]));
        peers[1].stdout.wait_for(r#""number":3"#);
        peers[victim].child.kill().unwrap();
        peers[victim].child.wait().unwrap();
        peers[victim] = T3::start(&arguments[victim]);
        let start = peers[victim].event("start");
        assert_eq!([text(&start["mark"]), text(&start["moves"])], [["x", "o"][victim], "B2 A1 A3"]);
        (3..9).for_each(|number| peers[number % 2].play(DRAW[number]));
        let [x, o] = peers;
        assert_eq!(assert_agree(x, o)[0].outcome(), format!("draw {}", DRAW.join(" ")));
    }
}

fn address_in(arguments: &str) -> SocketAddr {
    arguments.split(' ').next().unwrap().parse().unwrap()
}

fn win_for_x([mut x, mut o]: [T3; 2]) -> [crate::harness::Finished; 2] {
    x.type_line("A1 A2 A3");
    o.type_line("B1 B2");
    let both = assert_agree(x, o);
    assert_eq!(both[0].outcome(), "win A1 B1 A2 B2 A3");
    both
}

#[test]
fn a_second_caller_is_told_that_the_peer_is_busy() {
    let (peers, arguments) = begun("");
    T3::start(&format!("{} -p 0", address_in(&arguments[1]))).finish().expect(3, "busy");
    win_for_x(peers);
}

#[test]
fn a_stopped_process_reads_all_that_queued_and_plays_on() {
    let ([mut x, mut o], arguments) = begun("");
    o.signal(Signal::STOP);
    let junk = udp_socket("127.0.0.1", 0);
    (0..100).for_each(|_| assert_eq!(junk.send_to(b"junk", address_in(&arguments[0])).unwrap(), 4));
    assert_eq!(x.event("link")["state"], "silent");
    o.signal(Signal::CONT);
    assert_eq!(x.event("link")["state"], "restored");
    o.type_line("stats");
    assert!(o.event("stats")["dropped"].as_u64() >= Some(100));
    win_for_x([x, o]);
}

/// A NAT in front of a listener's one caller. It can change its outer port, or go dark.
#[derive(Default)]
struct Nat {
    outer: AtomicUsize,
    is_dark: AtomicBool,
}

impl Nat {
    /// Returns the two peers. The outer ports are the kernel's and so the higher: the caller is x.
    fn between_two_peers() -> (Arc<Self>, [T3; 2]) {
        let (nat, [listener, caller]) = (Arc::<Self>::default(), [free_port(), free_port()]);
        let [inner, first, second] = [free_port(), 0, 0].map(|port| udp_socket("127.0.0.1", port));
        let flags = "--json --bind 127.0.0.1 --port";
        let calls = format!("{} {flags} {caller}", inner.local_addr().unwrap());
        let (outers, shared) = ([first, second], Arc::downgrade(&nat));
        outers.iter().chain([&inner]).for_each(|socket| socket.set_nonblocking(true).unwrap());
        std::thread::spawn(move || {
            while let Some(nat) = shared.upgrade() {
                let outer = &outers[nat.outer.load(SeqCst)];
                nat.forward(&inner, outer, listener);
                nat.forward(outer, &inner, caller);
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        let mut peers = [T3::start(&calls), T3::start(&format!("--listen {flags} {listener}"))];
        peers.iter_mut().for_each(|peer| drop(peer.event("start")));
        (nat, peers)
    }

    fn forward(&self, from: &UdpSocket, through: &UdpSocket, port: u16) {
        let mut buffer = [0; 2048];
        while let Ok(length) = from.recv(&mut buffer) {
            if !self.is_dark.load(SeqCst) {
                through.send_to(&buffer[..length], ("127.0.0.1", port)).unwrap();
            }
        }
    }
}

#[test]
fn the_game_follows_a_nat_that_rebinds() {
    let (nat, peers) = Nat::between_two_peers();
    nat.outer.store(1, SeqCst);
    assert!(win_for_x(peers)[1].stderr.contains("The peer has moved to"));
}

#[test]
fn both_sides_show_a_blackout_and_the_recovery() {
    let (nat, mut peers) = Nat::between_two_peers();
    for (is_dark, state) in [(true, "silent"), (false, "restored")] {
        nat.is_dark.store(is_dark, SeqCst);
        peers.iter_mut().for_each(|peer| assert_eq!(peer.event("link")["state"], state));
    }
    win_for_x(peers);
}

#[test]
fn a_listener_turns_away_wrong_secrets_and_then_admits_the_right_one() {
    let file = scratch_file("green tea\r\n");
    let mut listener = T3::spawn(command("--listen -p 0 --json --bot --secret-file").arg(file));
    let caller = format!("127.0.0.1:{} -p 0 --json --bot", listener.port());
    for wrong in ["", "--secret coffee"] {
        T3::start(&format!("{caller} {wrong}")).finish().expect(4, "the secrets differ");
    }
    assert_agree(listener, T3::spawn(command(&caller).env("T3_SECRET", "green tea")));
}

/// In KiB, where the system tells.
fn resident(t3: &T3) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", t3.child.id())).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

#[test]
fn a_flood_of_junk_and_forged_syncs_leaves_the_game_going_and_memory_flat() {
    let ([mut x, o], arguments) = begun("");
    let (target, flooder) = (address_in(&arguments[1]), udp_socket("127.0.0.1", 0));
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    // In waves that fit the socket's queue, so that every datagram reaches the program.
    let mut flood = |x: &mut T3, waves| {
        for _ in 0..waves {
            for _ in 0..50 {
                let forged = Sync::new(rng.random());
                flooder.send_to(&forged.encode(), target).unwrap();
                flooder.send_to(&rng.random::<[u8; 32]>(), target).unwrap();
            }
            x.type_line("stats");
            x.event("stats");
        }
    };
    flood(&mut x, 50);
    let before = resident(&x);
    flood(&mut x, 1000);
    assert!(resident(&x) <= before.map(|before| before + 1024));
    assert!(
        win_for_x([x, o])[0].events("stats").pop().unwrap()["dropped"].as_u64() > Some(100_000)
    );
}

/// Sending to loopback's broadcast address needs a permission that `t3` never asks for.
#[cfg(target_os = "linux")]
#[test]
fn sends_that_fail_draw_one_warning_and_are_tried_again() {
    let run =
        T3::start("127.255.255.255:9 -p 0 --bind 127.0.0.1 --timeout 0.5 --json --bot").finish();
    assert_eq!(run.stderr.matches("Cannot send").count(), 1);
    assert!(run.expect(3, "").events("stats")[0]["sent"].as_u64() > Some(1));
}
