//! `t3 pipe`.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;

use rand::{Rng, SeedableRng};
use rustix::process::Signal;

use crate::harness::{
    BINARY, PATIENCE, T3, command, exclusively, free_port, scratch_file, udp_socket,
};

/// The arguments of a listener and of its caller.
fn by_address(flags: &str) -> [String; 2] {
    without_secret(&format!("--secret tea {flags}"))
}

fn without_secret(flags: &str) -> [String; 2] {
    let port = free_port();
    [format!("--listen --port {port}"), format!("--peer 127.0.0.1:{port}")]
        .map(|role| format!("pipe {role} --bind 127.0.0.1 {flags}"))
}

/// Two pipes that have carried a line.
fn talking() -> [T3; 2] {
    let [mut first, mut second] = by_address("").map(|arguments| T3::start(&arguments));
    first.type_line("hello");
    second.stdout.wait_for("hello");
    [first, second]
}

/// A pipe between two files.
struct Transfer {
    t3: T3,
    input: Vec<u8>,
    output: PathBuf,
}

impl Transfer {
    fn start(arguments: &str, length: usize) -> Self {
        let mut input = vec![0; length];
        rand_chacha::ChaCha8Rng::seed_from_u64(length as u64).fill_bytes(&mut input);
        let output = scratch_file("");
        let mut command = command(arguments);
        command.stdin(File::open(scratch_file(&input)).unwrap());
        Self { t3: T3::spawn(command.stdout(File::create(&output).unwrap())), input, output }
    }
}

fn assert_exchanged(first: Transfer, second: Transfer) {
    first.t3.finish().expect(0, "");
    second.t3.finish().expect(0, "");
    assert!(fs::read(first.output).unwrap() == second.input);
    assert!(fs::read(second.output).unwrap() == first.input);
}

#[test]
fn bytes_cross_both_ways_at_once_under_faults() {
    let [listener, caller] = by_address("--loss 5% --duplicate 2% --corrupt 1% --seed 1");
    assert_exchanged(Transfer::start(&listener, 900_000), Transfer::start(&caller, 700_001));
}

#[test]
fn the_printed_command_works_and_ends_with_the_code() {
    let mut maker = Transfer::start("pipe --bind 127.0.0.1", 100_000);
    let line = maker.t3.stderr.wait_for("types: t3 ");
    let arguments = line.split_once("types: t3 ").unwrap().1;
    assert!(arguments.rsplit(' ').next().unwrap().parse::<t3::meet::Code>().is_ok());
    assert_exchanged(maker, Transfer::start(&format!("{arguments} --bind 127.0.0.1"), 0));

    let mut listener = Transfer::start("pipe --listen --open --port 0 --bind 127.0.0.1", 0);
    let line = listener.t3.stderr.wait_for("types: t3 ");
    assert_exchanged(listener, Transfer::start(line.split_once("types: t3 ").unwrap().1, 10));
}

#[test]
fn the_end_of_stdin_closes_that_direction_alone() {
    let [listener, caller] = by_address("");
    let asker = T3::fed(&caller, "question");
    let mut answerer = T3::start(&listener);
    // With no newline, this line is read only once stdout is closed.
    answerer.stdout.wait_for("question");
    answerer.type_line("answer");
    answerer.child.stdin.take();
    assert_eq!(asker.finish().expect(0, "").stdout, "answer\n");
    answerer.finish().expect(0, "");
}

#[cfg(target_os = "linux")]
#[test]
fn bytes_that_cannot_be_written_fail_both_sides() {
    let [listener, caller] = by_address("");
    let full = File::options().write(true).open("/dev/full").unwrap();
    let receiver = T3::spawn(command(&listener).stdin(std::process::Stdio::null()).stdout(full));
    T3::fed(&caller, "a few bytes").finish().expect(3, "may be incomplete");
    receiver.finish().expect(1, "No space left");
}

#[test]
fn a_side_that_is_stopped_or_restarted_fails_the_other() {
    let [first, second] = talking();
    first.signal(Signal::INT);
    first.finish().expect(130, "");
    second.finish().expect(3, "failed or was stopped");

    let [listener, caller] = by_address("");
    let (mut first, mut second) = (T3::start(&listener), T3::start(&caller));
    first.type_line("hello");
    second.stdout.wait_for("hello");
    drop(first);
    let _again = T3::start(&listener);
    second.finish().expect(3, "was restarted");
}

/// A shell with job control, in a terminal of its own. `t3` in its script is our binary.
struct Terminal {
    screen: pty_process::blocking::Pty,
    shell: std::process::Child,
    shown: String,
}

impl Terminal {
    fn run(script: &str) -> Self {
        let script = script.replace("t3 ", &format!("'{BINARY}' "));
        let (screen, shell) = exclusively(|| {
            let (screen, terminal) = pty_process::blocking::open().unwrap();
            screen.resize(pty_process::Size::new(24, 80)).unwrap();
            let shell = pty_process::blocking::Command::new("/bin/sh").args(["-m", "-c", &script]);
            (screen, shell.env("TERM", "xterm").spawn(terminal).unwrap())
        });
        Self { screen, shell, shown: String::new() }
    }

    #[track_caller]
    fn wait_for(&mut self, words: &str) {
        let mut piece = [0; 256];
        while !self.shown.contains(words) {
            let length = self.screen.read(&mut piece).unwrap_or(0);
            assert!(length > 0, "no {words:?} in {:?}", self.shown);
            self.shown += &String::from_utf8_lossy(&piece[..length]);
        }
    }

    fn close(mut self) {
        drop(self.screen);
        crate::harness::wait(&mut self.shell);
    }
}

#[test]
fn keys_that_are_meant_for_another_program_stay_on_this_machine() {
    let [listener, caller] = by_address("");
    let mut terminal = Terminal::run(&format!(
        "t3 {caller} | {{ read greeting; echo $greeting; read word </dev/tty; echo got $word; cat; }}"
    ));
    let mut sender = T3::start(&listener);
    sender.type_line("Passphrase?");
    terminal.wait_for("Passphrase?");
    terminal.screen.write_all(b"hunter2\n").unwrap();
    terminal.wait_for("got hunter2");
    sender.child.stdin.take();
    assert_eq!(sender.finish().expect(0, "").stdout, "");
    terminal.wait_for("Sent 0 bytes, and received 12.");
    terminal.close();
}

#[test]
fn a_pipe_in_the_background_is_not_stopped() {
    for redirection in ["> /dev/null", ""] {
        let [listener, caller] = by_address("");
        let mut terminal =
            Terminal::run(&format!("t3 {listener} {redirection} & wait $!; echo status $?"));
        terminal.screen.write_all(b"for the shell\n").unwrap();
        assert_eq!(T3::fed(&caller, "a file").finish().expect(0, "").stdout, "");
        terminal.wait_for("status 0");
        terminal.close();
    }
}

#[test]
fn receive_never_reads_stdin() {
    let [listener, caller] = by_address("");
    let receiver = T3::fed(&format!("{listener} --receive"), "private");
    assert_eq!(T3::fed(&caller, "a file").finish().expect(0, "").stdout, "");
    assert_eq!(receiver.finish().expect(0, "").stdout, "a file\n");
}

#[test]
fn a_writer_that_dies_of_a_signal_is_not_the_end_of_input() {
    for round in 0..12 {
        let [listener, caller] = by_address("");
        let mut receiver = T3::fed(&listener, "");
        // The second writer reads the terminal, and so learns of a hang-up before any signal.
        let writer = ["sleep 100", "cat"][round % 2];
        let mut terminal =
            Terminal::run(&format!("{{ echo half; exec {writer}; }} | t3 {caller}; :"));
        receiver.stdout.wait_for("half");
        match round / 2 % 3 {
            0 => terminal.close(),
            key => terminal.screen.write_all([b"\x03", b"\x1c"][key - 1]).unwrap(),
        }
        receiver.finish().expect(3, "may be incomplete");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_descriptor_that_cannot_be_used_is_an_error() {
    let [listener, _] = by_address("");
    for (redirection, words) in [
        ("</dev/null >&-", "stdout is not open for writing"),
        ("</dev/null 1</dev/null", "stdout is not open for writing"),
        ("<&- >/dev/null", "stdin is not open for reading"),
        ("0>/dev/null", "stdin is not open for reading"),
    ] {
        let mut terminal = Terminal::run(&format!("t3 {listener} {redirection}; echo status $?"));
        terminal.wait_for(words);
        terminal.wait_for("status 1");
        terminal.close();
    }
    let mut terminal =
        Terminal::run(&format!("timeout 600 t3 {listener} </dev/null >&-; echo end"));
    terminal.wait_for("stdout is not open for writing");
    terminal.close();
    // Python and Node throw output away like this.
    let null = || File::options().read(true).write(true).open("/dev/null").unwrap();
    let [listener, caller] = by_address("");
    let receiver = T3::spawn(command(&listener).stdin(null()).stdout(null()));
    T3::fed(&caller, "unwanted").finish().expect(0, "");
    receiver.finish().expect(0, "");
}

#[test]
fn by_address_it_needs_a_secret_and_the_advice_works() {
    let [listener, caller] = without_secret("");
    T3::spawn(command(&caller).env("T3_SECRET", "")).finish().expect(2, "needs a secret");
    let refused = T3::start(&listener).finish().expect(2, "--open");
    let advised = refused.stderr.lines().find_map(|line| line.strip_prefix("  t3 ")).unwrap();
    let listening = T3::fed(advised, "private");
    T3::fed(&format!("{caller} --open"), "").finish().expect(4, "only one side has --open");
    let secret = advised.rsplit(' ').next().unwrap();
    let caller = T3::fed(&format!("{caller} --secret {secret}"), "");
    assert_eq!(caller.finish().expect(0, "").stdout, "private\n");
    listening.finish().expect(0, "");
}

#[test]
fn a_silent_peer_keeps_its_place() {
    let [listener, caller] = by_address("");
    let (mut first, mut second) = (T3::start(&listener), T3::start(&caller));
    first.type_line("hello");
    second.stdout.wait_for("hello");
    second.signal(Signal::STOP);
    first.stderr.wait_for("does not answer");
    T3::start(&caller).finish().expect(3, "busy");
    second.signal(Signal::CONT);
    first.type_line("still here");
    second.stdout.wait_for("still here");
}

#[test]
fn a_terminal_shows_progress_and_the_totals() {
    let [listener, caller] = by_address("");
    let mut terminal = Terminal::run(&format!("t3 {listener} > /dev/null; echo status $?"));
    let mut sender = T3::start(&caller);
    sender.type_line(&"x".repeat(200_000));
    terminal.wait_for("0 B sent, 200.00 kB received, ");
    sender.child.stdin.take();
    assert_eq!(sender.finish().expect(0, "").stderr, "");
    terminal.wait_for("Sent 0 bytes, and received 200,001.");
    terminal.wait_for("status 0");
    terminal.close();
}

#[cfg(target_os = "linux")]
#[test]
fn a_caller_is_told_that_nobody_listens_and_goes_on_trying() {
    let [listener, caller] = by_address("--quiet");
    let mut early = T3::fed(&caller, "patience");
    early.stderr.wait_for("Nobody listens on UDP port");
    assert_eq!(T3::fed(&listener, "").finish().expect(0, "").stdout, "patience\n");
    early.finish().expect(0, "");
    T3::fed(&format!("{caller} --timeout 0.2"), "").finish().expect(3, "nobody listens");
}

/// A service in front of a TCP server, and the arguments of its callers.
fn service(flags: &str) -> (TcpListener, T3, String) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let [listener, caller] = by_address("");
    let mut service =
        T3::start(&format!("{listener} --to {} {flags}", server.local_addr().unwrap()));
    service.stderr.wait_for("Listening");
    (server, service, caller)
}

/// A caller that has said a word, and its connection at the server.
fn call(server: &TcpListener, caller: &str) -> (T3, TcpStream) {
    let mut t3 = T3::start(caller);
    t3.type_line("hi");
    let (mut stream, _) = server.accept().unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.read_exact(&mut [0; 3]).unwrap();
    (t3, stream)
}

#[test]
fn a_service_has_many_callers_and_logs_where_each_is_from() {
    let (server, mut service, caller) = service("");
    let mut calls = Vec::from_iter((0..5).map(|_| call(&server, &caller)));
    for (index, (t3, stream)) in calls.iter_mut().enumerate() {
        let line = service.stderr.wait_for("connected to the server");
        assert!(
            line.starts_with("127.0.0.1:")
                && line.ends_with(&stream.peer_addr().unwrap().to_string())
        );
        writeln!(stream, "for caller {index}").unwrap();
        t3.stdout.wait_for(&format!("for caller {index}"));
    }
    service.signal(Signal::TERM);
    for (t3, mut stream) in calls {
        t3.finish().expect(3, "was stopped");
        assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
}

#[test]
fn a_caller_that_stays_after_the_server_has_hung_up_is_dropped() {
    let (server, _service, caller) = service("");
    let (idle, stream) = call(&server, &caller);
    drop(stream);
    // This server has only ended its own direction, and its caller still has things to say.
    let (mut slow, mut half_open) = call(&server, &caller);
    half_open.shutdown(Shutdown::Write).unwrap();
    slow.stdout.all();
    slow.type_line("more");
    idle.finish().expect(3, "the TCP server has closed");
    slow.child.stdin.take();
    let mut rest = String::new();
    half_open.read_to_string(&mut rest).unwrap();
    assert_eq!(rest, "more\n");
    slow.finish().expect(0, "");
}

#[test]
fn in_a_full_service_only_a_silent_caller_gives_way() {
    let (server, mut service, caller) = service("--max-callers 2");
    let (sleeper, mut sleepers_stream) = call(&server, &caller);
    let (mut awake, mut stream) = call(&server, &caller);
    T3::fed(&caller, "").finish().expect(3, "all 2 places are in use");
    sleeper.signal(Signal::STOP);
    let newcomer = std::iter::repeat_with(|| {
        let mut newcomer = T3::start(&caller);
        newcomer.type_line("hi");
        (newcomer, service.stderr.wait_for("127.0.0.1:"))
    });
    let _newcomer = { newcomer }.find(|(_, line)| line.contains("given way")).unwrap();
    assert_eq!(sleepers_stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
    writeln!(stream, "still served").unwrap();
    awake.stdout.wait_for("still served");
}

#[test]
fn a_caller_is_told_that_the_server_is_not_there() {
    let (server, _service, caller) = service("");
    drop(server);
    T3::fed(&caller, "").finish().expect(3, "Connection refused");
}

#[test]
fn a_server_that_still_reads_does_not_take_a_hang_up_for_the_end_of_its_input() {
    let (server, _service, caller) = service("--once");
    let (mut t3, mut stream) = call(&server, &caller);
    stream.shutdown(Shutdown::Write).unwrap();
    t3.stdout.all();
    t3.signal(Signal::HUP);
    t3.child.stdin.take();
    assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

/// ssh closes the stdin of its ProxyCommand, and sends SIGHUP at once.
#[test]
fn a_hang_up_is_a_proper_end_only_if_the_server_then_closes() {
    for server_closes in [true, false] {
        let (server, service, caller) = service("--once");
        let (mut t3, mut stream) = call(&server, &caller);
        t3.type_line("bye");
        t3.signal(Signal::HUP);
        t3.child.stdin.take();
        stream.read_exact(&mut [0; 4]).unwrap();
        if server_closes {
            drop(stream);
            service.finish().expect(0, "");
        } else {
            assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
            service.finish().expect(3, "hung up");
        }
        assert_eq!(t3.finish().stderr, "");
    }
}

#[test]
fn from_gives_each_connection_a_link_and_passes_on_a_failure_as_a_reset() {
    let (server, _service, caller) = service("");
    let mut near = T3::start(&format!("{caller} --from 0"));
    let address = near.stderr.wait_for("Connect by TCP").rsplit(' ').next().unwrap().to_owned();
    assert!(address.starts_with("127.0.0.1:"));
    let connect = || (TcpStream::connect(&address).unwrap(), server.accept().unwrap().0);
    let ((mut first, mut first_served), (mut second, second_served)) = (connect(), connect());

    let request = vec![7; 3_000_000];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (&first).write_all(&request).and_then(|()| first.shutdown(Shutdown::Write)).unwrap()
        });
        let mut received = Vec::new();
        first_served.read_to_end(&mut received).unwrap();
        assert!(received == request);
    });
    write!(first_served, "reply").map(|()| drop(first_served)).unwrap();
    let mut reply = String::new();
    first.read_to_string(&mut reply).unwrap();
    assert_eq!(reply, "reply");

    socket2::SockRef::from(&second_served).set_linger(Some(std::time::Duration::ZERO)).unwrap();
    drop(second_served);
    assert_eq!(second.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[test]
fn a_pipe_and_a_game_refuse_each_other() {
    let mut game = T3::start("meet --bind 127.0.0.1 --json");
    let code = game.event("code")["code"].as_str().unwrap().to_owned();
    let pipe = T3::start(&format!("pipe {code} --bind 127.0.0.1")).finish();
    assert_eq!(pipe.expect(4, "runs a game").stdout, "");
    game.stderr.wait_for("runs t3 pipe");

    let [listener, caller] = by_address("");
    let _game = T3::start(&listener.replace("pipe ", "").replace("--secret tea", ""));
    T3::start(&caller).finish().expect(4, "runs a game");

    let [listener, caller] = by_address("");
    let mut pipe = T3::start(&listener);
    let game =
        T3::start(&(caller.replace("pipe --peer", "").replace("--secret tea", "") + " --port 0"));
    pipe.stderr.wait_for("runs a game");
    game.finish().expect(4, "t3 pipe");
}

#[test]
fn the_bytes_are_encrypted_even_with_no_secret() {
    let [listener, _] = without_secret("--open");
    let target = format!("127.0.0.1:{}", listener.split(' ').nth(3).unwrap()).parse().unwrap();
    let middle = udp_socket("127.0.0.1", 0);
    let caller = format!("pipe --open --peer {} --bind 127.0.0.1", middle.local_addr().unwrap());
    let (seen, wire) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let (mut buffer, mut caller) = ([0; 2048], None);
        while let Ok((length, from)) = middle.recv_from(&mut buffer) {
            seen.send(buffer[..length].to_vec()).ok();
            let to = if from == target { caller } else { caller.replace(from).and(Some(target)) };
            to.map(|to| middle.send_to(&buffer[..length], to));
        }
    });
    let [receiver, sender] = [T3::fed(&listener, ""), T3::fed(&caller, "plain words")];
    sender.finish().expect(0, "");
    assert_eq!(receiver.finish().stdout, "plain words\n");
    assert!(wire.try_iter().all(|bytes| !String::from_utf8_lossy(&bytes).contains("plain")));
}

#[test]
fn to_joins_the_pipe_to_a_tcp_server() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let [listener, caller] = by_address("");
    let near = T3::start(&format!("{listener} --once --to {}", server.local_addr().unwrap()));
    let far = T3::fed(&caller, "request");
    let (mut stream, mut request) = (server.accept().unwrap().0, String::new());
    stream.read_to_string(&mut request).unwrap();
    write!(stream, "got the {request}").and_then(|()| stream.shutdown(Shutdown::Write)).unwrap();
    assert_eq!(far.finish().expect(0, "").stdout, "got the request\n");
    near.finish().expect(0, "");
}

#[test]
fn mistakes_get_the_next_step() {
    for (arguments, status, words) in [
        ("pipe localhost", 2, "put --peer before it"),
        ("pipe --peer 4711-plum-river-oak", 2, "drop --peer"),
        ("pipe --listen --via localhost", 2, "cannot be used with"),
        ("pipe --listen --to localhost", 2, "needs a port"),
        ("pipe --open", 2, "a code is a secret already"),
        ("pipe --listen --from 2222", 2, "cannot be used with"),
        ("pipe --peer localhost --open --from nowhere:22", 2, "IP address of this machine"),
        ("pipe --listen --open --port 0 --bind 127.0.0.1 --timeout 0.05", 3, "does not answer"),
    ] {
        T3::start(arguments).finish().expect(status, words);
    }
}

#[test]
fn the_library_meets_by_a_code() {
    use t3::meet::{Code, Options, Scope};
    let code = Code::new(Scope::Lan);
    let options = || Options::new().bind(([127, 0, 0, 1], 0).into());
    std::thread::scope(|scope| {
        scope.spawn(|| options().invite(&code).unwrap().send(b"welcome").unwrap());
        let mut socket = options().join(&code.to_string().parse().unwrap()).unwrap();
        assert_eq!(socket.recv().unwrap().unwrap(), b"welcome");
        assert!(socket.peer().unwrap().ip().is_loopback());
        assert_eq!(socket.recv().unwrap(), None);
    });
}

#[test]
fn the_log_is_shown_while_the_pipe_waits() {
    let [listener, caller] = by_address("-v");
    let (mut listener, _caller) = (T3::start(&listener), T3::start(&caller));
    listener.stderr.wait_for("this side is");
}
