//! Programs that never play, and go over one of the checker's limits.

use std::io::Write;
use std::net::UdpSocket;
use std::process::{Command, Stdio};
use std::time::Duration;

/// In case the checker fails to end them.
const LIFETIME: Duration = Duration::from_secs(120);

pub fn run(variant: &str, arguments: &[String]) {
    let mut memory = Vec::new();
    match variant {
        "crashes" => std::process::abort(),
        "prints" => {
            (0..100_000).for_each(|_| println!("]]>\x1b]0;title\x07<&\"\u{ffff} Enter a move:"))
        }
        "sends" => {
            let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
            for _ in 0..1_000_000 {
                socket.send_to(b"hello", &arguments[0]).ok();
            }
        }
        "grows" => memory = vec![1u8; 600 << 20],
        "forks" => {
            // A shell with job control puts each child in a process group of its own.
            let script = "set -m; for n in $(seq 80); do sleep 120 & echo $! >>\"$0\"; done; wait";
            let mut shell = Command::new("sh");
            shell.args(["-c", script, &arguments[0]]).stdout(Stdio::null()).status().ok();
        }
        "hangs" => {
            let mut file = std::fs::File::options().append(true).open(&arguments[0]).unwrap();
            file.write_all(format!("{}\n", std::process::id()).as_bytes()).unwrap();
        }
        _ => {}
    }
    std::thread::sleep(LIFETIME);
    std::hint::black_box(memory);
}
