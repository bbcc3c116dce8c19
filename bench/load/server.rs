//! The server under test, seen from outside.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::Value;

use crate::neighbours;

pub struct Server {
    pub address: SocketAddr,
    child: Child,
    lines: Receiver<String>,
}

/// How both sides write a finished game down.
pub fn result(moves: &[String], winner: Option<&str>) -> String {
    format!("{} {}", moves.concat(), winner.unwrap_or("draw"))
}

impl Server {
    pub fn start(t3: &str, listener: &str, flags: &[&str]) -> Result<Self, Box<dyn Error>> {
        let arguments = ["serve", "--json", "--bind", "127.0.0.1", &format!("--{listener}"), "0"];
        let mut child = Command::new(t3)
            .args(arguments)
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut output = BufReader::new(child.stdout.take().ok_or("no stdout")?).lines();
        let listening: Value = serde_json::from_str(&output.next().ok_or("the server exited")??)?;
        let address = listening["address"].as_str().ok_or("no address")?.parse()?;
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            let is_honest = |line: &String| !line.contains(neighbours::ADDRESS);
            output.map_while(Result::ok).filter(is_honest).try_for_each(|line| sender.send(line))
        });
        Ok(Self { address, child, lines })
    }

    /// Of all its threads, in the kernel too.
    pub fn cpu_time(&self) -> Result<Duration, Box<dyn Error>> {
        let mut nanoseconds = 0;
        for task in std::fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let counters = std::fs::read_to_string(task?.path().join("schedstat"))?;
            nanoseconds += counters.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanoseconds))
    }

    pub fn peak_megabytes(&self) -> Result<f64, Box<dyn Error>> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
        Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0 / 1e6)
    }

    /// Returns how many results there are, if the log holds just those that the clients saw.
    pub fn check_results(&self, mut expected: Vec<String>) -> Result<usize, Box<dyn Error>> {
        let mut recorded = Vec::new();
        while recorded.len() < expected.len() {
            let end: Value =
                serde_json::from_str(&self.lines.recv_timeout(Duration::from_secs(10))?)?;
            let moves: Vec<String> = serde_json::from_value(end["moves"].clone())?;
            recorded.push(result(&moves, end["winner"].as_str()));
        }
        expected.sort();
        recorded.sort();
        if recorded == expected {
            Ok(recorded.len())
        } else {
            Err("the server recorded other results".into())
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
