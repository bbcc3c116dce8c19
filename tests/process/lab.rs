//! `--compat` against a strict lab program.

use std::net::UdpSocket;

use crate::harness::{
    DRAW, Finished, T3, assert_agree, exclusively, free_port, own_loopback_ip, udp_socket,
};

/// As the lab's library does it: a fixed port to receive, and a fresh one for each datagram sent.
pub struct LabProgram {
    socket: UdpSocket,
    remote_port: u16,
}

impl LabProgram {
    pub fn new(ip: &str, port: u16, remote_port: u16) -> Self {
        Self { socket: udp_socket(ip, port), remote_port }
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        let fresh = UdpSocket::bind((self.socket.local_addr().unwrap().ip(), 0)).unwrap();
        fresh.send_to(bytes.as_ref(), ("127.0.0.1", self.remote_port)).unwrap();
    }

    pub fn receive(&self) -> String {
        let mut buffer = [0; 2048];
        let length = self.socket.recv(&mut buffer).unwrap();
        String::from_utf8(buffer[..length].into()).unwrap()
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        assert_eq!(self.receive(), format!("{text}\0"));
    }

    #[track_caller]
    pub fn expect_nothing_more(&self) {
        self.socket.set_nonblocking(true).unwrap();
        assert!(self.socket.recv(&mut [0; 64]).is_err());
    }

    /// Sends the moves at even places if it is x, and demands the others.
    fn play(&self, is_x: bool, moves: &[&str]) {
        for (number, text) in moves.iter().enumerate() {
            if (number % 2 == 0) == is_x {
                self.send(format!("{text}\0"))
            } else {
                self.expect(text)
            }
        }
    }
}

fn start(flags: &str, ports: [u16; 2]) -> T3 {
    let mut t3 = T3::start(&format!("127.0.0.1:{} {flags} --port {} --json", ports[1], ports[0]));
    t3.event("listening");
    t3
}

fn against_program(flags: &str) -> (T3, LabProgram) {
    let ports = [free_port(), free_port()];
    let program = LabProgram::new("127.0.0.1", ports[1], ports[0]);
    (start(flags, ports), program)
}

#[test]
fn a_win_a_loss_and_a_draw_in_both_roles_and_both_start_orders() {
    let games: [(&[&str], _); 3] = [
        (&["A1", "B1", "A2", "B2", "A3"], ["win", "loss"]),
        (&["A1", "B1", "A2", "B2", "C1", "B3"], ["loss", "win"]),
        (&DRAW, ["draw", "draw"]),
    ];
    for ((moves, results), side, t3_is_first) in
        games.into_iter().flat_map(|g| [(g, 0, true), (g, 0, false), (g, 1, true), (g, 1, false)])
    {
        let ports = [free_port(), free_port()];
        let open = || LabProgram::new("127.0.0.1", ports[1], ports[0]);
        let early = (!t3_is_first).then(open);
        if let (Some(inviter), 0) = (&early, side) {
            inviter.send("invite\0");
        }
        let mut t3 = start(["accept --compat", "invite"][side], ports);
        match (side, t3_is_first) {
            (0, false) => t3.type_line("start"),
            (1, true) => drop(t3.stderr.wait_for("Nothing listens")),
            _ => {}
        }
        let program = early.unwrap_or_else(open);
        match (side, t3_is_first) {
            (0, true) => program.send("invite\0"),
            (1, _) => program.expect("invite"),
            _ => {}
        }
        moves.iter().skip(side).step_by(2).for_each(|text| t3.type_line(text));
        program.play(side == 1, moves);
        assert_eq!(
            t3.finish().expect(0, "").outcome(),
            format!("{} {}", results[side], moves.join(" "))
        );
        program.expect_nothing_more();
    }
}

#[test]
fn two_t3_play_on_the_labs_own_ports_in_either_order() {
    let (ip, _ports) = (own_loopback_ip(), crate::check::lab_ports());
    for (first, second, port) in [("accept", "invite", 4097), ("invite", "accept", 4096)] {
        let mut a = T3::start(&format!("--compat {ip} {first} --bind {ip} --bot --json --games 2"));
        assert_eq!(a.port(), port);
        let b = T3::start(&format!("{ip} {second} --bind {ip} --bot --json --games 2"));
        let mut said = assert_agree(a, b).map(|side| side.field("message", "text"));
        said.sort();
        assert_eq!(said, [["Invitation received"; 2], ["Invitation sent"; 2]]);
    }
}

/// An acceptor that plays A1, A2, A3 gets these after `invite` and its first move.
fn acceptor_hears(flags: &str, datagrams: &[&[u8]]) -> Finished {
    let (mut t3, program) = against_program(&format!("accept {flags}"));
    t3.type_line("A1 A2 A3");
    program.send("invite\0");
    program.expect("A1");
    program.send(datagrams[0]);
    if datagrams.len() > 1 {
        program.expect("A2");
        datagrams[1..].iter().for_each(|bytes| program.send(bytes));
    }
    t3.finish()
}

#[test]
fn what_lab_programs_really_send_draws_one_warning_and_fails_if_strict() {
    let lapses: [([&[u8]; 2], _); 5] = [
        ([b"B1", b"B2"], "must end with a NUL"),
        ([b"B1\0\0\xee", b"B2\0junk"], "nothing may follow the NUL"),
        ([b"B1\n\0", b"B2\n\0"], "no newline"),
        ([b"B1\r\n\0", b"B2\r\n\0"], "no newline"),
        ([b"b1\0", b"b2\0"], "case matters"),
    ];
    for (datagrams, rule) in lapses {
        assert_eq!(acceptor_hears("", &datagrams).expect(0, "").stderr.matches(rule).count(), 1);
        acceptor_hears("--strict", &datagrams[..1]).expect(4, rule);
    }
}

#[test]
fn a_repeated_move_and_an_empty_datagram_are_ignored() {
    acceptor_hears("", &[b"B1\0", b"B1\0", b"", b"B2\0"]).expect(0, "only once");
    acceptor_hears("--strict", &[b"B1\0", b"", b"B1\0"]).expect(4, "B1 is already taken");
}

#[test]
fn a_port_in_use_and_a_loss_of_our_own_name_their_likely_causes() {
    let port = free_port();
    let _holder = udp_socket("127.0.0.1", port);
    let second = T3::start(&format!("127.0.0.1 accept --bind 127.0.0.1 --port {port}"));
    second.finish().expect(1, "the same role").expect(1, "ports swapped");

    let (t3, _program) = against_program("invite --loss 100% --timeout 0.1");
    let finished = t3.finish().expect(3, "own fault flags dropped \"invite");
    assert!(!finished.stderr.contains("sent nothing"), "{finished:?}");
}

#[test]
fn anything_illegal_is_status_4_with_the_bytes_and_the_rule() {
    acceptor_hears("", &[b"A9\0"]).expect(4, r#""A9\0" (3 bytes), but a datagram must be"#);
    acceptor_hears("", &[b"\x1b[2J\xff"]).expect(4, r#""\x1b[2J\xff""#);
    acceptor_hears("", &[b"A1\0"]).expect(4, "A1 is already taken");
    let cases: [(_, &[&str], _); 3] = [
        ("accept", &["B2\0"], "must be \"invite\""),
        ("accept", &["invite\0", "B2\0"], "not that side's turn"),
        ("invite", &["invite\0"], "the other must accept"),
    ];
    for (role, datagrams, rule) in cases {
        let (t3, program) = against_program(role);
        datagrams.iter().for_each(|bytes| program.send(bytes));
        t3.finish().expect(4, rule);
    }
}

#[test]
fn an_invitation_in_mid_game_means_a_restart() {
    acceptor_hears("", &[b"B1\0", b"invite\0"]).expect(3, "was restarted");
}

#[test]
fn an_early_repeat_of_the_invitation_only_hints_at_resend() {
    let (mut t3, program) = against_program("accept --no-wait");
    t3.type_line("A1");
    program.expect("A1");
    program.send("invite\0");
    t3.stderr.wait_for("type: resend");
    t3.type_line("resend");
    program.expect("A1");
    t3.type_line("resign");
    assert_eq!(t3.finish().expect(0, "cannot be told").outcome(), "loss A1");
    program.expect_nothing_more();
}

#[test]
fn a_refusal_after_the_program_was_heard_means_that_it_has_exited() {
    let (mut t3, program) = against_program("accept");
    program.send("invite\0");
    let address = program.socket.local_addr().unwrap();
    drop(program);
    // A child of another test may hold a copy of the socket for a moment.
    while exclusively(|| UdpSocket::bind(address).is_err()) {}
    t3.play("A1");
    t3.finish().expect(3, "has exited");
}

#[cfg(target_os = "linux")]
#[test]
fn another_host_is_ignored_and_named_once() {
    let (mut t3, program) = against_program("accept");
    let other = LabProgram::new("127.0.0.2", 0, program.remote_port);
    (0..3).for_each(|_| other.send("A9\0"));
    program.send("invite\0");
    t3.play("quit");
    assert_eq!(t3.finish().expect(5, "").stderr.matches("Ignoring 127.0.0.2").count(), 1);
}

#[test]
fn mixed_up_modes_explain_themselves_and_keep_waiting() {
    let ports = [free_port(), free_port()];
    let (mut lab, mut peer) = (start("accept", ports), start("", [ports[1], ports[0]]));
    lab.stderr.wait_for("a t3 without --compat");
    LabProgram::new("127.0.0.1", 0, ports[1]).send("invite\0");
    peer.stderr.wait_for("run: t3 --compat 127.0.0.1 accept");
    lab.stderr.wait_for("the same role");
    lab.stderr.wait_for("swapped: t3 --compat 127.0.0.1:4097 accept --port 4096");
}
