//! Starts `t3`, and waits for what it says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_t3");
/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
pub const DRAW: [&str; 9] = ["B2", "A1", "A3", "C1", "B1", "B3", "A2", "C2", "C3"];

fn unique() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    std::process::id().wrapping_mul(397).wrapping_add(COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A child holds copies of all our descriptors until it has started, so a port that another test
/// probes meanwhile would stay taken. Starting and probing both take this lock.
pub fn exclusively<T>(work: impl FnOnce() -> T) -> T {
    static LOCK: Mutex<()> = Mutex::new(());
    let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    work()
}

/// Below the ports that the kernel hands out, so that nothing takes it before it is used.
pub fn free_port() -> u16 {
    let is_free = |&port: &u16| {
        UdpSocket::bind(("127.0.0.1", port)).is_ok()
            && TcpListener::bind(("127.0.0.1", port)).is_ok()
    };
    exclusively(|| {
        std::iter::repeat_with(|| 10_000 + (unique() % 20_000) as u16).find(is_free).unwrap()
    })
}

/// On Linux all of 127/8 is loopback, so a test can have the fixed ports to itself.
pub fn own_loopback_ip() -> String {
    let [_, _, high, low] = unique().to_be_bytes();
    if cfg!(target_os = "linux") {
        format!("127.77.{high}.{}", low % 250 + 1)
    } else {
        "127.0.0.1".into()
    }
}

pub fn scratch_file(contents: impl AsRef<[u8]>) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("scratch-{}", unique()));
    std::fs::write(&path, contents).unwrap();
    path
}

pub fn scratch_folder() -> PathBuf {
    let folder = scratch_file("").with_extension("folder");
    // An earlier run may have had the same process id.
    std::fs::remove_dir_all(&folder).ok();
    std::fs::create_dir(&folder).unwrap();
    folder
}

pub fn udp_socket(ip: &str, port: u16) -> UdpSocket {
    let socket = UdpSocket::bind((ip, port)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command
        .args(arguments.split_whitespace())
        .env("XDG_STATE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/state"))
        .env_remove("T3_SECRET")
        .env_remove("T3_VIA")
        .env_remove("RUST_LOG");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The arguments for two peers that call each other. The first is x.
pub fn pair() -> [String; 2] {
    let mut ports = [free_port(), free_port()];
    ports.sort();
    [1, 0].map(|us| format!("127.0.0.1:{} --port {} --bind 127.0.0.1", ports[1 - us], ports[us]))
}

pub struct Lines {
    incoming: Receiver<String>,
    pub seen: Vec<String>,
}

impl Lines {
    fn of(stream: Option<impl Read + Send + 'static>) -> Self {
        let (sender, incoming) = channel();
        let lines = stream.into_iter().flat_map(|stream| BufReader::new(stream).lines());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { incoming, seen: Vec::new() }
    }

    /// The next line that holds `words`.
    #[track_caller]
    pub fn wait_for(&mut self, words: &str) -> String {
        loop {
            let Ok(line) = self.incoming.recv_timeout(PATIENCE) else {
                panic!("no {words:?} after {:#?}", self.seen);
            };
            self.seen.push(line.clone());
            if line.contains(words) {
                return line;
            }
        }
    }

    /// Waits for the end of the stream.
    pub fn all(&mut self) -> String {
        self.seen.extend(self.incoming.iter());
        self.seen.iter().map(|line| format!("{line}\n")).collect()
    }
}

pub struct T3 {
    pub child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

impl T3 {
    pub fn start(arguments: &str) -> Self {
        Self::spawn(&mut command(arguments))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = exclusively(|| command.spawn().unwrap());
        Self {
            stdout: Lines::of(child.stdout.take()),
            stderr: Lines::of(child.stderr.take()),
            child,
        }
    }

    /// With all of its input written and closed.
    pub fn fed(arguments: &str, input: impl AsRef<[u8]>) -> Self {
        let mut t3 = Self::start(arguments);
        let (mut stdin, input) = (t3.child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        t3
    }

    pub fn type_line(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn event(&mut self, name: &str) -> Value {
        serde_json::from_str(&self.stdout.wait_for(&format!(r#""event":"{name}""#))).unwrap()
    }

    /// From its next `listening` event.
    #[track_caller]
    pub fn port(&mut self) -> u16 {
        self.event("listening")["address"]
            .as_str()
            .unwrap()
            .rsplit(':')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    }

    #[track_caller]
    pub fn play(&mut self, text: &str) {
        self.event("turn");
        self.type_line(text);
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal)
            .unwrap();
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let status = wait(&mut self.child);
        Finished { status, stdout: self.stdout.all(), stderr: self.stderr.all() }
    }
}

#[track_caller]
pub fn wait(child: &mut Child) -> i32 {
    let started = Instant::now();
    while started.elapsed() < PATIENCE {
        match child.try_wait().unwrap() {
            Some(status) => return status.code().unwrap_or(-1),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    child.kill().unwrap();
    panic!("t3 did not exit");
}

impl Drop for T3 {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Checks the status, and that stderr holds `words`.
    #[track_caller]
    pub fn expect(self, status: i32, words: &str) -> Self {
        assert!(
            self.status == status && self.stderr.contains(words),
            "{status} {words:?}: {self:#?}"
        );
        self
    }

    /// Every line must be an event.
    pub fn events(&self, name: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"].as_str().unwrap() == name).collect()
    }

    pub fn field(&self, event: &str, field: &str) -> Vec<String> {
        self.events(event).iter().map(|event| text(&event[field])).collect()
    }

    /// The last game's result and moves, as in `win A1 B1 A2 B2 A3`.
    #[track_caller]
    pub fn outcome(&self) -> String {
        let end = self.events("end").pop().unwrap_or_else(|| panic!("no end in {self:#?}"));
        format!("{} {}", text(&end["result"]), text(&end["moves"])).trim_end().into()
    }
}

/// A string without its quotes, and an array as its items with spaces between.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(text)).join(" "),
        other => other.to_string(),
    }
}

/// Both exit 0, one of them moved first, and they have the same moves and opposite results.
#[track_caller]
pub fn assert_agree(a: T3, b: T3) -> [Finished; 2] {
    let [a, b] = [a.finish().expect(0, ""), b.finish().expect(0, "")];
    assert_ne!(a.field("start", "mark").pop(), b.field("start", "mark").pop());
    let mirrored = b.outcome().replace("win", "WIN").replace("loss", "win").replace("WIN", "loss");
    assert_eq!(a.outcome(), mirrored);
    [a, b]
}

/// Two peers on JSON that wait for the test's moves, and their arguments. The first is x.
pub fn begun(flags: &str) -> ([T3; 2], [String; 2]) {
    let arguments = pair().map(|side| format!("{side} --json {flags}"));
    let mut peers = arguments.each_ref().map(|side| T3::start(side));
    peers.iter_mut().for_each(|peer| drop(peer.event("start")));
    (peers, arguments)
}

pub fn serve(flags: &str) -> (T3, u16) {
    let mut server = T3::start(&format!("serve --bind 127.0.0.1 --json {flags}"));
    let port = server.port();
    (server, port)
}

pub fn next_record(server: &mut T3) -> String {
    let end = server.event("end");
    ["result", "reason", "moves"].map(|field| text(&end[field])).join(", ")
}
