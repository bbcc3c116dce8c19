//! `--save`, `--clock`, chat and offers, through the real binary.

use std::fs;

use t3::app::protocol::peer::SavedGame;

use crate::harness::{
    Signal, T3, assert_agree, begun, next_record, own_loopback_ip, pair, scratch_file,
    scratch_folder, serve, text,
};

/// Version 1 of the format. Every later release must read it.
const VERSION_1: &str = r#"{"format":"t3 saved game","version":1,"game":"chess","side":"black","games":3,"score":{"wins":0,"losses":1,"draws":0},"moves":["e2:e4"],"clock":{"time_ms":300000,"increment_ms":3000,"left_ms":[301500,300000]},"solo":true,"resigning":false,"offers_draw":false,"unconfirmed":[],"checksum":"9bb0ec8e"}"#;

/// Version 2, which every later release must read too.
const VERSION_2: &str = r#"{"format":"t3 saved game","version":2,"game":"chess","side":"white","games":3,"score":{"wins":0,"losses":0,"draws":0},"moves":["d2:d4","f7:f6"],"clock":{"time_ms":300000,"increment_ms":3000,"left_ms":[305996,305998]},"solo":true,"resigning":false,"offers_draw":false,"unconfirmed":[],"identity":"db76797bd4d10856","takebacks":1,"takeback_to":null,"peer":"127.0.0.1:37469","peer_name":"the computer","arguments":["solo","--opponent=random","--game=chess","--name=Ada","--json"],"secret":[116,101,97],"began":"2026.12.29","times_ms":[305996,305998],"unfinished_pgn":null,"unreported":[],"checksum":"bf53448f"}"#;

fn saving(sides: &[String; 2], files: &[std::path::PathBuf; 2]) -> [T3; 2] {
    [0, 1].map(|us| T3::start(&format!("{} --json --save {}", sides[us], files[us].display())))
}

#[test]
fn a_game_survives_an_adjournment_and_a_crash_of_both_with_its_colours() {
    let (mut sides, files) = (pair(), [""; 2].map(scratch_file));
    let [mut x, mut o] = saving(&sides, &files);
    x.play("A1");
    o.play("B1");
    x.play("adjourn");
    assert_eq!(x.finish().expect(5, "").field("end", "reason"), ["adjourned"]);
    assert_eq!(o.finish().expect(3, "").field("end", "reason"), ["adjourned"]);

    let alone = format!("solo --save {}", files[0].display());
    T3::start(&alone).finish().expect(2, "against another player");

    sides.reverse();
    let [mut x, mut o] = saving(&sides, &files);
    x.play("A2");
    o.event("turn");
    for peer in [x, o] {
        peer.signal(Signal::KILL);
        peer.finish();
    }

    let [mut x, mut o] = saving(&pair(), &files);
    o.play("B2");
    x.play("A3");
    assert_eq!(assert_agree(x, o)[0].outcome(), "win A1 B1 A2 B2 A3");
}

#[test]
fn the_first_version_of_the_format_opens_whole() {
    for content in
        [VERSION_1.to_string(), format!("\u{feff}{}\r\n", VERSION_1.replace(",\"", ",\r\n \""))]
    {
        let file = scratch_file(content);
        let mut solo = T3::start(&format!("solo --game chess --json --save {}", file.display()));
        let start = solo.event("start");
        assert_eq!(
            [&start["mark"], &start["moves"], &start["round"]].map(text),
            ["black", "e2:e4", "2"]
        );
        assert_eq!(start["score"]["losses"], 1);
        solo.play("e7:e5");
        let left = solo.event("move")["clock_ms"].as_u64().unwrap();
        assert!(left == 303_000, "{left}");
    }
}

#[test]
fn the_second_version_opens_whole_and_only_it_names_the_opponent() {
    let saved = SavedGame::decode(VERSION_2).unwrap();
    assert_eq!(saved.encode().trim_end(), VERSION_2);
    let mut solo = T3::start(&format!("resume {}", scratch_file(VERSION_2).display()));
    let start = solo.event("start");
    assert_eq!([&start["mark"], &start["moves"]].map(text), ["white", "d2:d4 f7:f6"]);

    let refused = T3::start(&format!("resume {}", scratch_file(VERSION_1).display())).finish();
    let advice = refused.expect(1, "does not say whom").stderr;
    let mut solo = T3::start(&format!("{} --json", advice.rsplit_once("t3 ").unwrap().1));
    assert_eq!(text(&solo.event("start")["moves"]), "e2:e4");
}

#[test]
fn a_damaged_foreign_or_newer_file_is_refused_with_its_reason_and_kept() {
    for (content, status, why) in [
        (VERSION_1[..90].into(), 1, "is damaged"),
        (VERSION_1.replace("e2:e4", "d2:d4"), 1, "checksum"),
        (VERSION_1.replace(r#""version":1"#, r#""version":3"#), 1, "newer t3"),
        ("[Event \"?\"]\n".into(), 1, "is not a game that t3 saved"),
        ("[1]".into(), 1, "is not a game that t3 saved"),
        (VERSION_1.into(), 2, "add --game chess"),
    ] {
        let file = scratch_file(&content);
        T3::fed(&format!("solo --save {}", file.display()), "A1").finish().expect(status, why);
        assert_eq!(fs::read_to_string(file).unwrap(), content);
    }
    let both = format!("solo --game chess --save {0} --pgn {0}", scratch_file("").display());
    T3::start(&both).finish().expect(2, "the same file");
    T3::start("solo --save /dev/null").finish().expect(1, "not a plain file");
    T3::start("solo --save /no/such/folder/game").finish().expect(1, "cannot save to");
}

#[test]
fn two_players_cannot_share_one_file() {
    let arguments = format!("solo --json --save {}", scratch_file("").display());
    let mut first = T3::start(&arguments);
    first.event("turn");
    T3::start(&arguments).finish().expect(1, "another t3 is saving to it");
}

#[test]
fn a_file_that_cannot_be_written_costs_neither_the_game_nor_its_record() {
    let folder = scratch_folder();
    let mut solo = T3::start(&format!("solo --json --save {}/game", folder.display()));
    solo.event("turn");
    fs::remove_dir_all(&folder).unwrap();
    solo.type_line("B2");
    solo.stderr.wait_for("The game goes on");
    solo.play("adjourn");
    assert!(text(&solo.event("rejected")["reason"]).starts_with("cannot save to"));
    solo.type_line("quit");
    solo.finish().expect(1, r#""moves":["B2","#);
}

#[test]
fn chat_a_draw_and_a_clock_reach_both_sides_as_events() {
    let ([mut x, mut o], _) = begun("--clock 5m+3s");
    x.play("B2");
    o.play("say well # played");
    let chat = x.event("chat");
    assert_eq!([&chat["by"], &chat["text"]].map(text), ["o", "well # played"]);
    o.type_line("draw");
    x.event("offer");
    x.type_line("draw");
    for side in assert_agree(x, o) {
        assert_eq!(side.field("offer", "state"), ["made", "accepted"]);
        assert_eq!(side.field("end", "reason"), ["agreement"]);
        assert!(side.events("move")[0]["clock_ms"].as_u64().unwrap() <= 303_000);
    }
    let ([mut x, mut o], _) = begun("--clock 0.05");
    x.type_line("A1");
    o.type_line("B1");
    assert_eq!(assert_agree(x, o)[1].outcome(), "win A1 B1");
}

#[test]
fn a_caller_with_a_clock_takes_a_servers_shorter_one_and_both_have_one_result() {
    let (mut server, port) = serve("--peers 0 --clock 0.1");
    let mut caller = T3::start(&format!("127.0.0.1:{port} -p 0 --json --clock 60 --side x"));
    caller.type_line("A1");
    let caller = caller.finish().expect(0, "The shorter counts: 100ms");
    assert_eq!(
        [caller.field("end", "result"), caller.field("end", "reason")],
        [["loss"], ["out of time"]]
    );
    assert!(next_record(&mut server).contains("out of time"));
}

#[test]
fn a_clock_with_no_unit_says_how_it_was_read() {
    let read = |clock| T3::fed(&format!("solo --clock {clock}"), "quit").finish().stderr;
    assert!(read("90+30").contains("gives 1m30s+30s. For minutes, write --clock 90m+30s\n"));
    assert!(read("5").contains("gives 5s. For minutes, write --clock 5m\n"));
    assert!(!read("90s+30").contains("is read as"));
}

#[test]
fn a_listener_goes_on_at_the_port_that_the_system_chose_and_lets_in_no_stranger() {
    let files = [""; 2].map(scratch_file);
    let [ada, bob] = files.each_ref().map(|file| file.display());
    let mut x = T3::start(&format!("--listen -p 0 --bind 127.0.0.1 --side x --json --save {ada}"));
    let call = format!("127.0.0.1:{} -p 0 --json", x.port());
    let o = T3::fed(&format!("{call} --name Bob --save {bob}"), "B1 adjourn");
    x.type_line("A1 A2");
    drop((x.finish(), o.finish()));

    let mut x = T3::start(&format!("resume {ada}"));
    x.event("listening");
    for bind in [own_loopback_ip(), "127.0.0.1".into()] {
        let stranger = T3::fed(&format!("{call} --bind {bind}"), "resign").finish();
        assert!(stranger.expect(3, "who began it").events("start").is_empty());
    }
    let hint = x.stderr.wait_for("with no saved game");
    let o = T3::fed(&format!("{} -p 0 --json", hint.rsplit_once("t3 ").unwrap().1), "B2");
    x.type_line("A3");
    assert_eq!(assert_agree(x, o)[0].outcome(), "win A1 B1 A2 B2 A3");
}

#[test]
fn a_script_that_was_killed_before_the_last_move_is_told_it() {
    let (sides, files) = (pair(), [""; 2].map(scratch_file));
    let [mut x, mut o] = saving(&sides, &files);
    x.type_line("A1 A2");
    o.type_line("B1 B2");
    x.stdout.wait_for(r#""number":4"#);
    drop(o);
    x.type_line("A3");
    x.stdout.wait_for(r#""number":5"#);
    let o = T3::start(&format!("resume {}", files[1].display()));
    assert_eq!(assert_agree(x, o)[1].outcome(), "loss A1 B1 A2 B2 A3");
}

#[test]
fn a_finished_game_is_shown_before_a_new_one_takes_its_file() {
    let arguments = format!("solo --save {}", scratch_file("").display());
    T3::fed(&arguments, "B2 resign").finish();
    T3::fed(&arguments, "A1 quit").finish().expect(5, "(0 won, 1 lost, 0 drawn): B2 ");
}
