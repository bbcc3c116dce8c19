//! What stdin may be, and what may happen to stdout.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use crate::harness::{
    Finished, T3, assert_agree, begun, command, exclusively, pair, scratch_file, wait,
};

/// Plays x from `input` against B1, B2.
fn x_from(input: impl AsRef<[u8]>) -> Finished {
    let [x, o] = pair().map(|side| format!("{side} --json"));
    let _o = T3::fed(&o, "B1 B2");
    T3::fed(&x, input).finish()
}

#[test]
fn a_file_is_played_in_utf_16_too() {
    let text = "\u{feff}# my moves\r\n a 1\r\n\r\n2a;MA3".encode_utf16().flat_map(u16::to_le_bytes);
    let file = File::open(scratch_file(Vec::from_iter(text))).unwrap();
    let [x, o] = pair().map(|side| format!("{side} --json"));
    let [x, _] = assert_agree(T3::spawn(command(&x).stdin(file)), T3::fed(&o, "B1,B2"));
    assert_eq!(x.outcome(), "win A1 B1 A2 B2 A3");
}

#[test]
fn the_end_of_input_quits_only_when_a_move_is_due() {
    let [x, o] = pair().map(|side| format!("{side} --json"));
    let (x, o) = (T3::fed(&x, "A1"), T3::spawn(command(&o).stdin(Stdio::null())));
    assert_eq!(o.finish().expect(5, "input has ended").outcome(), "abandoned A1");
    x.finish().expect(3, "the peer left");
}

#[test]
fn bad_input_is_explained_and_the_turn_is_kept() {
    let long_line = "x".repeat(1 << 20);
    let x = x_from(
        [b"D1\nA4\n\xff\x1b[H\n", long_line.as_bytes(), b"\nstart\nA1\nb1\nA2\nA3"].concat(),
    );
    assert_eq!(x.outcome(), "win A1 B1 A2 B2 A3");
    let causes = [
        "no row D",
        "no column 4",
        "not a move",
        "at most 4096",
        "no such command",
        "B1 is already taken",
    ];
    let reasons = x.field("rejected", "reason");
    assert_eq!(reasons.len(), causes.len());
    assert!(
        reasons.iter().zip(causes).all(|(reason, cause)| reason.contains(cause)),
        "{reasons:?}"
    );
    assert_eq!(x.field("rejected", "input").last().unwrap(), "b1");
}

#[test]
fn the_hundredth_rejection_in_a_row_quits() {
    let junk = "junk\n".repeat(99);
    x_from(format!("{junk}A1\n{junk}A2 A3")).expect(0, "");
    let x = x_from("junk\n".repeat(5000)).expect(5, "100 rejections");
    assert_eq!(x.events("rejected").len(), 100);
}

#[test]
fn a_resignation_behind_a_move_waits_for_the_next_turn() {
    assert_eq!(x_from("A1\nR\n").expect(0, "").outcome(), "loss A1 B1");
    assert_eq!(x_from("A1\nquit\n").expect(5, "").outcome(), "abandoned A1 B1");
}

#[test]
fn each_piped_resignation_is_for_a_game_of_its_own() {
    let run = T3::fed("solo --games 3 --json", "resign\nresign\nresign\n").finish();
    assert_eq!(run.expect(0, "").field("end", "result"), ["loss"; 3]);
}

#[test]
fn commands_act_at_once_out_of_turn() {
    let ([x, mut o], _) = begun("");
    o.type_line("board stats help");
    assert_eq!(o.event("board")["rows"][0], "...");
    assert!(o.event("stats")["sent"].as_u64() > Some(0));
    o.stderr.wait_for("resign, R");
    o.type_line("resign");
    assert_eq!(assert_agree(x, o)[0].outcome(), "win");
}

#[test]
fn input_beyond_the_read_ahead_is_all_played() {
    let [x, o] = pair().map(|side| format!("{side} --json --games 2000"));
    let (x, o) = (
        T3::fed(&x, "A1 A2 A3 B1 B2\n".repeat(1000)),
        T3::fed(&o, "B1 B2 A1 A2 A3\n".repeat(1000)),
    );
    assert_eq!(assert_agree(x, o)[0].events("end").len(), 2000);
}

#[test]
fn a_closed_stdout_is_status_5_and_the_peer_is_told() {
    let [x, o] = pair();
    let (mut x, o) = (exclusively(|| command(&x).spawn().unwrap()), T3::start(&o));
    BufReader::new(x.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    // Only a write can find the pipe closed.
    let mut stdin = x.stdin.take().unwrap();
    std::thread::spawn(move || while stdin.write_all(b"board\n").is_ok() {});
    assert_eq!(wait(&mut x), 5);
    o.finish().expect(3, "the peer left");
}

#[test]
fn a_reader_that_stalls_does_not_stall_the_link_or_lose_a_line() {
    let [x, o] = pair().map(|side| format!("{side} --json --bot --games 3000 --timeout 2"));
    let (mut x, o) = (exclusively(|| command(&x).spawn().unwrap()), T3::start(&o));
    // Longer than the timeout, so a loop that was blocked on its write would be given up on.
    std::thread::sleep(std::time::Duration::from_secs(4));
    let mut events = String::new();
    x.stdout.take().unwrap().read_to_string(&mut events).unwrap();
    assert_eq!((wait(&mut x), events.matches(r#""event":"end""#).count()), (0, 3000));
    o.finish().expect(0, "");
}
