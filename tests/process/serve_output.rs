//! What becomes of results when stdout or the PGN file fails.

use std::process::{Command, Stdio};

use crate::harness::{BINARY, Signal, T3, command, free_port, scratch_file, serve};
use crate::wire::{Wire, ints};

/// For a server whose stdout cannot tell its port, or that it is ready.
fn connect_when_ready(port: u16) -> Wire {
    let started = std::time::Instant::now();
    while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(started.elapsed() < crate::harness::PATIENCE, "the server never listened");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    Wire::connect(port)
}

fn play_fools_mate(mut white: Wire, port: u16) {
    white.send("Ada\nf2:f3\ng2:g4\n").expect("0\n");
    let mut black = Wire::connect(port);
    black.send("Bob\ne7:e5\nd8:h4\n");
    white.skip_to("d8:h4\n1\n");
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_full_disk_results_go_to_stderr_and_the_status_is_1() {
    let full = || std::fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
    let port = free_port();
    let arguments = format!("serve --bind 127.0.0.1 --json --chess {port}");
    let mut server = T3::spawn(command(&arguments).stdout(full()));
    server.stderr.wait_for("cannot write to stdout");
    play_fools_mate(Wire::connect(port), port);
    server.stderr.wait_for(r#""reason":"checkmate""#);
    server.signal(Signal::TERM);
    server.finish().expect(1, "results on stderr: 1");

    let mut relay = T3::spawn(command("relay 127.0.0.1:9 -p 0 --bind 127.0.0.1").stdout(full()));
    relay.stderr.wait_for("cannot write to stdout");
    relay.signal(Signal::TERM);
    relay.finish().expect(1, "callers: 0 served");
}

#[test]
fn the_result_that_first_meets_a_closed_pipe_is_not_lost() {
    let (port, (reader, writer)) = (free_port(), std::io::pipe().unwrap());
    let arguments = format!("serve --bind 127.0.0.1 --json --chess {port}");
    let mut server = T3::spawn(command(&arguments).stdout(writer));
    let white = connect_when_ready(port);
    crate::harness::exclusively(|| drop(reader));
    play_fools_mate(white, port);
    server.stderr.wait_for(r#""reason":"checkmate""#);
    server.signal(Signal::TERM);
    server.finish().expect(1, "stdout is incomplete");
}

#[test]
fn a_reader_that_stalls_gets_every_result_on_stdout_or_on_stderr() {
    let (port, (unread, writer)) = (free_port(), std::io::pipe().unwrap());
    let arguments = format!("serve --bind 127.0.0.1 --json --tttp {port} --bot-after 0");
    let server = T3::spawn(command(&arguments).stdout(writer));
    let mut client = connect_when_ready(port);
    client.send(ints(&[1])).expect(ints(&[101, 103])).expect([1]);
    client.send(ints(&[7; 600])).expect(ints(&[107; 600]));
    server.signal(Signal::TERM);
    let stderr = server.finish().expect(1, "stdout is incomplete (it was not read)").stderr;
    let written = std::io::read_to_string(unread).unwrap() + &stderr;
    assert!(written.matches("restarted").count() >= 600 && stderr.contains("shutdown"));
}

#[test]
fn a_game_that_does_not_fit_the_pgn_file_goes_to_stderr_and_leaves_no_half() {
    let (earlier, mut shell) = (";".repeat(500), Command::new("sh"));
    let file = scratch_file(&earlier);
    let script = r#"ulimit -f 1; exec "$0" serve --bind 127.0.0.1 --json --chess 0 --pgn "$1""#;
    shell.args(["-c", script, BINARY]).arg(&file).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut server = T3::spawn(&mut shell);
    let port = server.port();
    // A block is 512 or 1,024 bytes, as the shell chooses.
    (0..5).for_each(|_| play_fools_mate(Wire::connect(port), port));
    server.stderr.wait_for("2. g4 Qh4#");
    server.signal(Signal::TERM);
    server.finish().expect(1, "the PGN file is incomplete");
    let kept = std::fs::read_to_string(file).unwrap();
    assert!(kept == earlier || kept.ends_with("0-1\n\n"), "{kept}");
}

#[test]
fn each_game_follows_a_blank_line_whatever_became_of_the_file() {
    let file = scratch_file("");
    let (mut server, port) = serve(&format!("--chess 0 --pgn {}", file.display()));
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let cases: [(Vec<u8>, Vec<u8>); 5] = [
        ("1-0".into(), "1-0\n\n[Event".into()),
        ("1-0\r\n".into(), "1-0\r\n\n[Event".into()),
        ("1-0\r\n\r\n".into(), "1-0\r\n\r\n[Event".into()),
        ("".into(), "[Event".into()),
        (utf16("\u{feff}1-0\r\n"), utf16("\u{feff}1-0\r\n\n[Event")),
    ];
    for (before, after) in cases {
        std::fs::rename(scratch_file(before), &file).unwrap();
        play_fools_mate(Wire::connect(port), port);
        server.event("end");
        // The server writes the file before it reads another client.
        Wire::connect(port).send("x".repeat(300)).expect_close();
        assert!(std::fs::read(&file).unwrap().starts_with(&after), "{}", after.escape_ascii());
    }
}

#[test]
fn the_pgn_date_is_the_local_one() {
    // These two zones are 26 hours apart, so they never share a date.
    let [east, west] = ["EAST-14", "WEST+12"].map(|zone| {
        let file = scratch_file("");
        let mut serve = command("serve --bind 127.0.0.1 --json --chess 0 --pgn");
        let mut server = T3::spawn(serve.arg(&file).env("TZ", zone));
        let port = server.port();
        play_fools_mate(Wire::connect(port), port);
        server.signal(Signal::TERM);
        server.finish().expect(0, "");
        std::fs::read_to_string(file).unwrap().lines().nth(2).unwrap().to_owned()
    });
    assert!(east.starts_with("[Date \"2") && east > west, "{east} {west}");
}
