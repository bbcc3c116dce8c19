//! `--trace`, `--textbook` and `--drop`, in each command that has them.

use std::fs;

use quick_xml::events::Event;
use unicode_width::UnicodeWidthStr;

use crate::harness::{
    Signal, T3, assert_agree, free_port, pair, scratch_file, scratch_folder, udp_socket,
};

/// All the text in a picture. It must be well formed, and have only the elements that we draw.
fn words_in(svg: &str) -> String {
    let mut reader = quick_xml::Reader::from_str(svg);
    let mut words = String::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => {
                let name = format!("{:?}", tag.name());
                let ours = ["svg", "title", "style", "rect", "path", "text"];
                assert!(ours.iter().any(|it| name.contains(&format!("\"{it}\""))), "{name}");
            }
            Event::Text(text) => words += &text.decode().unwrap(),
            Event::Eof => return words,
            _ => {}
        }
    }
}

fn has_line(text: &str, parts: &[&str]) -> bool {
    text.lines().any(|line| parts.iter().all(|part| line.contains(part)))
}

#[test]
fn drop_loses_the_chosen_datagrams_of_the_player_and_no_others() {
    let run = T3::fed("solo --textbook --drop 1,move,move:2 --trace", "B2").finish();
    let lost = Vec::from_iter(run.stderr.lines().filter(|line| line.contains("lost")));
    assert_eq!(lost.len(), 3, "{run:#?}");
    assert!(lost[0].contains("|-- sync-1") && lost[1].contains("|-- move B2"));
    assert!(lost[2].contains("|-- move B2") && lost[2].ends_with("timeout, lost"));
    assert!(has_line(&run.stderr, &["move B2", "->|", "timeout"]));
}

#[test]
fn a_textbook_peer_plays_a_default_one_under_loss_and_sends_no_early_copy() {
    let [x, o] = pair();
    let x = T3::start(&format!("{x} --bot --json --textbook --trace --drop move,ack,close"));
    let o = T3::start(&format!("{o} --bot --json --trace --loss 30% --seed 4"));
    let [x, o] = assert_agree(x, o);
    assert!(has_line(&x.stderr, &["|-- move", "timeout"]) && !x.stderr.contains("early"));
    assert!(has_line(&o.stderr, &["plays O"]) && o.stderr.contains("early cop"));
}

#[test]
fn a_picture_is_written_on_a_signal_and_a_peers_text_stays_text() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let folder = scratch_folder();
        let (picture, text) = (folder.join("game.SVG"), folder.join("game.txt"));
        let [x, o] = pair().map(|side| format!("{side} --json --secret oolong"));
        let mut x = T3::start(&format!("{x} --trace={}", picture.display()));
        let mut o = T3::start(&format!("{o} --trace={}", text.display()));
        x.play("B2");
        o.event("turn");
        o.type_line("say </text><script>&\u{ffff}日本語日本語日本語");
        x.event("chat");
        x.signal(signal);
        x.finish().expect(status, "");
        o.finish();
        let (svg, text) = (fs::read_to_string(picture).unwrap(), fs::read_to_string(text).unwrap());
        let words = words_in(&svg);
        assert!(words.contains("move B2 (seq 1, ack 1)") && words.contains("plays X"), "{words}");
        assert!(svg.contains("&lt;/text&gt;&lt;script&gt;&amp;\\u{ffff}"), "{svg}");
        assert!(text.contains("chat \"</text>") && text.lines().all(|line| line.width() <= 80));
        assert!(!(svg + &text).contains("oolong"));
    }
}

#[test]
fn the_relay_draws_both_sides_of_a_game() {
    let (port, target) = (free_port(), free_port());
    let flags = "--bind 127.0.0.1 --json";
    let mut relay =
        T3::start(&format!("relay 127.0.0.1:{target} --port {port} {flags} --trace --drop move"));
    relay.port();
    let mut listener = T3::start(&format!("--listen --port {target} {flags} --bot"));
    listener.port();
    assert_agree(T3::start(&format!("127.0.0.1:{port} --port 0 {flags} --bot")), listener);
    relay.signal(Signal::INT);
    let diagram = relay.finish().expect(0, "the caller").stderr;
    assert!(has_line(&diagram, &["|-- ", "move", "X", "lost"]), "{diagram}");
    assert!(
        has_line(&diagram, &["|<-", "sync-2"]) && diagram.contains("first (X by default)"),
        "{diagram}"
    );
}

#[test]
fn the_relay_shows_another_programs_datagrams_as_text_or_a_length() {
    let (target, caller) = (udp_socket("127.0.0.1", 0), udp_socket("127.0.0.1", 0));
    let address = target.local_addr().unwrap();
    let mut relay = T3::start(&format!("relay {address} --port 0 --bind 127.0.0.1 --json --trace"));
    let port = relay.port();
    // The last one has the first byte of a sealed packet.
    for bytes in [&b"GET /\n"[..], b"\x1b[2J", b"", b"B2\0", &[0xa2; 40]] {
        caller.send_to(bytes, ("127.0.0.1", port)).unwrap();
        target.recv(&mut [0; 64]).unwrap();
    }
    relay.signal(Signal::INT);
    let diagram = relay.finish().stderr;
    for label in [r#""GET /\n""#, "4 bytes", "0 bytes", r#"move B2 ("B2\0")"#, "40 bytes"] {
        assert!(diagram.contains(&format!("|-- {label} -")), "{label} in\n{diagram}");
    }
}

#[test]
fn mistakes_are_refused_and_cost_no_file() {
    let kept = scratch_file("oolong");
    let kept = kept.display();
    for (arguments, status, advice) in [
        ("solo --trace game.svg".into(), 2, "write --trace=game.svg"),
        ("solo --drop mvoe".into(), 2, "one of sync-1, sync-2"),
        ("solo --drop move:0".into(), 2, "count from 1"),
        ("solo --drop invite".into(), 2, "has no invite"),
        ("127.0.0.1 accept --drop ack".into(), 2, "has no ack"),
        ("127.0.0.1 accept --textbook".into(), 2, "drop --textbook"),
        (format!("solo --secret-file {kept} --trace={kept}"), 2, "name the same file"),
        (format!("solo --trace={kept}/game.svg"), 1, "give --trace another file"),
    ] {
        T3::fed(&arguments, "").finish().expect(status, advice);
    }
    assert_eq!(fs::read_to_string(kept.to_string()).unwrap(), "oolong");
    if cfg!(target_os = "linux") {
        T3::start("solo --bot --trace=/dev/full").finish().expect(1, "/dev/full is incomplete");
    }
}
