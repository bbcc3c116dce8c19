//! Natural guesses, and advice that must work when it is followed to the letter.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{
    T3, assert_agree, begun, command, exclusively, pair, scratch_file, scratch_folder, udp_socket,
};

/// The command at the end of a message, without the `t3`.
pub fn advised(stderr: &str) -> String {
    stderr.lines().last().unwrap().rsplit_once("t3 ").unwrap().1.into()
}

#[test]
fn a_code_behind_any_word_leads_to_meet() {
    for guess in ["join", "solo", "connect", ""] {
        for code in ["4711-plum-river-oak", "4711 plum river oak"] {
            let refused = T3::start(&format!("{guess} {code}")).finish().expect(2, "is a code");
            assert_eq!(advised(&refused.stderr), "meet 4711-plum-river-oak");
        }
    }
}

#[test]
fn the_usual_words_for_a_level_work() {
    for level in ["hard", "medium"] {
        T3::start(&format!("solo --opponent {level} --bot={level}")).finish().expect(0, "");
    }
}

#[test]
fn adjourn_with_no_file_is_refused_and_the_game_goes_on() {
    let ([mut x, mut o], _) = begun("");
    x.play("adjourn");
    assert!(x.event("rejected")["reason"].to_string().contains("play on"));
    x.type_line("A1 A2 A3");
    o.type_line("B1 B2");
    assert_agree(x, o);
}

#[test]
fn after_an_adjournment_each_sides_last_line_goes_on_though_only_one_has_a_file() {
    let [x, o] = pair().map(|side| format!("{side} --json"));
    let x = T3::fed(&format!("{x} --save {}", scratch_file("").display()), "A1 adjourn");
    let o = T3::fed(&o, "B1 B2");
    let [x, o] = [x.finish().expect(5, "To go on"), o.finish().expect(3, "To go on")];
    let (x, o) = (T3::fed(&advised(&x.stderr), "A2 A3"), T3::fed(&advised(&o.stderr), "B2"));
    assert_eq!(assert_agree(x, o)[0].outcome(), "win A1 B1 A2 B2 A3");
}

#[test]
fn an_echo_service_is_named_as_one_and_ends_nothing() {
    for secret in ["", "--secret tea"] {
        let echo = udp_socket("127.0.0.1", 0);
        let mut caller = T3::start(&format!("{} -p 0 {secret}", echo.local_addr().unwrap()));
        let mut buffer = [0; 1200];
        let (length, from) = echo.recv_from(&mut buffer).unwrap();
        echo.send_to(&buffer[..length], from).unwrap();
        caller.stderr.wait_for("sends our own datagrams back");
        caller.type_line("quit");
        caller.finish().expect(5, "");
    }
}

#[test]
fn every_line_that_is_shown_as_said_arrives() {
    let [x, o] = pair().map(|side| format!("{side} --json --delay 2ms"));
    let lines: String = (0..3000).map(|number| format!("say {number}\n")).collect();
    let (x, o) = (T3::fed(&x, lines + "A1 A2 A3"), T3::fed(&o, "B1 B2"));
    for side in assert_agree(x, o) {
        assert_eq!(side.field("chat", "text"), Vec::from_iter((0..3000).map(|it| it.to_string())));
    }
}

fn fifo() -> PathBuf {
    let fifo = scratch_file("").with_extension("fifo");
    std::fs::remove_file(&fifo).ok();
    assert!(exclusively(|| Command::new("mkfifo").arg(&fifo).status().unwrap().success()));
    fifo
}

#[test]
fn a_fifo_that_nobody_writes_is_waited_for_aloud() {
    let (fifo, [x, o]) = (fifo(), pair().map(|side| format!("{side} --json --bot")));
    let mut x = T3::spawn(command(&x).arg("--secret-file").arg(&fifo));
    x.stderr.wait_for("Waiting for a program to write");
    exclusively(|| std::fs::write(fifo, "tea\n")).unwrap();
    assert_agree(x, T3::start(&format!("{o} --secret tea")));
}

#[test]
fn a_fifo_that_nobody_reads_is_waited_for_aloud() {
    let fifo = fifo();
    let mut solo = T3::fed(&format!("solo --game chess --pgn {}", fifo.display()), "resign");
    solo.stderr.wait_for("Waiting for a program to read");
    let mut pgn = String::new();
    std::fs::File::open(fifo).unwrap().read_to_string(&mut pgn).unwrap();
    assert!(pgn.ends_with("{resignation} 0-1\n\n"), "{pgn}");
    solo.finish().expect(0, "");
}

#[test]
fn a_file_or_a_folder_in_place_of_a_code_is_told_how_to_be_sent() {
    let (file, folder) = (scratch_file(""), scratch_folder());
    let pipe = |word: &Path| T3::start(&format!("pipe {}", word.display())).finish();
    pipe(&file).expect(2, &format!("t3 pipe < {}", file.display()));
    pipe(&folder).expect(2, &format!("tar c {} | t3 pipe", folder.display()));
    let mut fed = command("pipe --bind 127.0.0.1");
    T3::spawn(fed.stdin(std::fs::File::open(folder).unwrap())).finish().expect(2, "is a folder");
}

#[test]
fn other_spellings_of_takeback_lead_to_it() {
    for line in ["take back", "takeback 2", "Take-back"] {
        let mut solo = T3::start("solo --json --game chess");
        solo.play(line);
        assert!(solo.event("rejected")["reason"].to_string().contains("type only takeback"));
    }
}

#[test]
fn a_quit_behind_chat_does_not_wait_for_a_peer_that_is_gone() {
    let ([mut x, mut o], _) = begun("--timeout 0");
    o.child.kill().unwrap();
    o.child.wait().unwrap();
    x.type_line("say hello\nquit");
    x.finish().expect(5, "gone silent");
}

#[test]
#[cfg(target_os = "linux")]
fn a_pipe_that_cannot_send_says_so() {
    // The system refuses to send to loopback's broadcast address.
    T3::start("pipe --open --bind 127.0.0.1 --peer 127.255.255.255")
        .stderr
        .wait_for("Cannot send to");
}
