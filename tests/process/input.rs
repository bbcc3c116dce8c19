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

#[test]
fn prose_plays_nothing_and_digits_and_full_width_letters_name_squares() {
    let x = x_from("do not play b2\nno draw\nZ9 ａ１\n2\n3 A3\n");
    assert_eq!(x.outcome(), "win A1 B1 A2 B2 A3");
    assert_eq!(x.field("rejected", "input"), ["do not play b2", "no draw", "Z9", "3"]);
}

#[test]
fn a_pgn_file_replays_its_games_when_both_sides_read_it() {
    let (file, flags) = (scratch_file(""), "--json --game chess --games 2");
    let [a, b] = pair().map(|side| format!("{side} {flags}"));
    let first = T3::fed(&format!("{a} --pgn {}", file.display()), "f3 g4\n1. e5 2. Nc6 3. Nf6");
    let [first, _] = assert_agree(first, T3::fed(&b, "e5 Qh4#\ne4 Bc4 Qh5 Qxf7#"));
    assert_eq!(first.field("move", "san").join(" "), "f3 e5 g4 Qh4# e4 e5 Bc4 Nc6 Qh5 Nf6 Qxf7#");
    let pgn = std::fs::read(file).unwrap();
    for again in assert_agree(T3::fed(&a, &pgn), T3::fed(&b, &pgn)) {
        assert_eq!(again.field("end", "moves"), first.field("end", "moves"));
        assert_eq!(again.events("rejected").len(), 0);
    }
}

#[test]
fn a_secret_file_may_be_utf_16_and_any_other_is_taken_byte_for_byte() {
    use std::os::unix::ffi::OsStrExt;
    let utf_16 = Vec::from_iter("\u{feff}thé\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    let [latin_1, wide, key]: [&[u8]; 3] = [b"th\xe9 ", "ｔｅａ".as_bytes(), b"\xff\xfea\xd8"];
    let unchanged = [latin_1, wide, key].map(|bytes| (bytes, bytes));
    for (file, phrase) in unchanged.into_iter().chain([(&utf_16[..], "thé".as_bytes())]) {
        let [x, o] = pair().map(|side| format!("{side} --json --bot"));
        assert_agree(
            T3::spawn(command(&x).arg("--secret-file").arg(scratch_file(file))),
            T3::spawn(command(&o).env("T3_SECRET", std::ffi::OsStr::from_bytes(phrase))),
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_gets_a_warning_the_result_on_stderr_and_a_failing_status() {
    let full = File::create("/dev/full").unwrap();
    let run = T3::spawn(command("solo --bot --json").stdout(full)).finish();
    let stderr = run.expect(5, "cannot write to stdout").stderr;
    assert!(
        ["Draw (", "abandoned (", "No game ("].iter().any(|it| stderr.contains(it)),
        "{stderr}"
    );
    T3::fed("solo --game chess --pgn /dev/full", "resign").finish().expect(1, "{resignation} 0-1");
}

#[test]
fn scripts_that_end_with_a_draw_offer_wait_for_the_answer() {
    let [x, o] = pair().map(|side| format!("{side} --json"));
    let (x, mut o) = (T3::fed(&x, "say # one\ndraw"), T3::start(&o));
    assert_eq!(o.event("chat"), serde_json::json!({"event": "chat", "by": "x", "text": "# one"}));
    o.event("offer");
    o.type_line("draw");
    let [x, _] = assert_agree(x, o);
    assert_eq!(
        (x.outcome(), x.field("offer", "state").join(" ")),
        ("draw".into(), "made accepted".into())
    );
}
