//! The server's bot, against many `t3` and against lab programs.

use t3::link::wire::Sync;

use crate::harness::{Signal, T3, free_port, next_record, serve, text, udp_socket};
use crate::lab::LabProgram;

#[test]
fn many_callers_play_at_once_each_its_own_game() {
    let (mut server, port) = serve("--peers 0 --bot=random --secret tea");
    let call =
        |flags| T3::start(&format!("127.0.0.1:{port} -p 0 --json --secret tea --loss 20% {flags}"));
    let callers = ["--bot", "--bot=easy", "--bot=random", "--bot=easy --game chess"].map(call);
    let mut theirs =
        callers.map(|caller| caller.finish().expect(0, "").field("end", "moves").remove(0));
    let mut ours = [(); 4].map(|()| text(&server.event("end")["moves"]));
    theirs.sort();
    ours.sort();
    assert_eq!(ours, theirs);
    T3::start(&format!("127.0.0.1:{port} -p 0 --secret coffee"))
        .finish()
        .expect(4, "secrets differ");
}

#[test]
fn a_caller_resumes_from_its_own_port_and_can_then_play_again() {
    // The caller's port is below the kernel's range, so the server is x.
    let (mut server, port) = serve("--peers 0 --max-games 1");
    let arguments = format!("127.0.0.1:{port} -p {} --json", free_port());
    let opening = text(&T3::start(&arguments).event("move")["move"]);
    T3::start(&format!("127.0.0.1:{port} -p 0")).finish().expect(3, "busy");
    for resumed in [opening, String::new()] {
        let run = T3::start(&format!("{arguments} --bot")).finish().expect(0, "");
        assert_eq!(run.field("start", "moves"), [resumed]);
        assert!(next_record(&mut server).starts_with("draw"));
    }
}

#[test]
fn a_caller_is_told_of_a_fallen_flag_and_of_a_shutdown() {
    let (mut server, port) = serve("--peers 0 --clock 0.1");
    let mut caller = T3::start(&format!("127.0.0.1:{port} -p 0 --side x"));
    caller.type_line("A1");
    caller.finish().expect(3, "ran out of time");
    assert!(next_record(&mut server).contains("out of time"));

    let (server, port) = serve("--peers 0");
    let mut caller = T3::start(&format!("127.0.0.1:{port} -p 0 --json"));
    caller.event("turn");
    server.signal(Signal::TERM);
    caller.finish().expect(3, "shutting down");
    server.finish().expect(0, "");
}

#[test]
fn unproven_callers_get_one_reply_each_and_take_no_seat() {
    let (_server, port) = serve("--peers 0 --max-games 1");
    for nonce in 0..3000 {
        let socket = udp_socket("127.0.0.1", 0);
        let sync = Sync::new(nonce).encode();
        socket.send_to(&sync, ("127.0.0.1", port)).unwrap();
        let mut reply = [0; 128];
        assert!(
            socket.recv(&mut reply).unwrap() <= 3 * sync.len() && reply.starts_with(b"T3\x01\x02")
        );
    }
    T3::start(&format!("127.0.0.1:{port} -p 0 --bot")).finish().expect(0, "");
}

/// On Linux all of 127/8 is loopback, and the system would answer from 127.0.0.1.
#[test]
#[cfg(target_os = "linux")]
fn every_udp_socket_answers_from_the_address_that_was_called() {
    let (_target, target_port) = serve("--peers 0");
    let (sync, relay) = (Sync::new(1).encode(), format!("relay 127.0.0.1:{target_port} -p 0"));
    for bind in ["", "--bind 0.0.0.0"] {
        let caller = udp_socket("127.0.0.1", 0);
        let lab = format!("serve --lab 0 --lab-reply-port {}", caller.local_addr().unwrap().port());
        let cases: [(&str, &[u8], &str); 4] = [
            ("--listen -p 0", &sync, "127.0.0.2"),
            ("serve --peers 0", &sync, "127.0.0.3"),
            (&relay, &sync, "127.0.0.4"),
            (&lab, b"invite\0", "127.0.0.5"),
        ];
        for (arguments, call, called) in cases {
            let mut t3 = T3::start(&format!("{arguments} --json {bind}"));
            let port = t3.port();
            caller.send_to(call, (called, port)).unwrap();
            let mut sources = std::iter::repeat_with(|| caller.recv_from(&mut [0; 99]).unwrap().1);
            let source = sources.find(|source| source.port() == port).unwrap();
            assert_eq!(source.ip().to_string(), called, "{arguments} {bind}");
        }
    }
}

fn serve_lab(flags: &str) -> (T3, LabProgram) {
    let reply_port = free_port();
    let (server, port) = serve(&format!("--lab 0 --lab-reply-port {reply_port} {flags}"));
    (server, LabProgram::new("127.0.0.1", reply_port, port))
}

fn next_square(program: &LabProgram) -> String {
    let datagram = program.receive();
    assert!(matches!(datagram.as_bytes(), [b'A'..=b'C', b'1'..=b'3', 0]), "{datagram:?}");
    datagram[..2].into()
}

#[test]
fn a_lab_program_can_start_again_and_play_to_the_end() {
    let (mut server, program) = serve_lab("");
    program.send("invite\0");
    program.send(if next_square(&program) == "A1" { "C3\0" } else { "A1\0" });
    next_square(&program);
    program.send("invite\0");
    assert!(next_record(&mut server).starts_with("abandoned, restarted"));
    let mut moves = vec![next_square(&program)];
    let lines = ["A1A2A3", "B1B2B3", "C1C2C3", "A1B1C1", "A2B2C2", "A3B3C3", "A1B2C3", "A3B2C1"];
    let x_has = |moves: &[String], line: &str| {
        moves.iter().step_by(2).filter(|m| line.contains(*m)).count() == 3
    };
    while moves.len() < 9 && !lines.iter().any(|line| x_has(&moves, line)) {
        let free = crate::harness::DRAW
            .iter()
            .rev()
            .find(|square| !moves.iter().any(|m| m == *square))
            .unwrap();
        program.send(format!("{free}\0"));
        moves.extend([free.to_string(), next_square(&program)]);
    }
    assert!(next_record(&mut server).ends_with(&moves.join(" ")));
    program.expect_nothing_more();
}

#[test]
fn the_log_says_what_a_lab_program_did_wrong() {
    let (mut server, program) = serve_lab("--strict");
    program.send("B2\0");
    server.stderr.wait_for("must be \"invite\"");
    for (reply, rule) in
        [(Some("A9\0"), "A1 to C3"), (Some("C2"), "end with a NUL"), (None, "already taken")]
    {
        program.send("invite\0");
        let taken = format!("{}\0", next_square(&program));
        program.send(reply.unwrap_or(&taken));
        assert!(text(&server.event("end")["detail"]).contains(rule));
    }
    program.expect_nothing_more();
}

#[test]
fn an_idle_lab_game_expires() {
    let (mut server, program) = serve_lab("--timeout 0.1");
    program.send("invite\0");
    assert!(next_record(&mut server).contains("timeout"));
}
