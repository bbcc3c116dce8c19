//! A UCI chess engine in a child process. Its calls block, so only the thinker's thread makes them.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use super::reactor::spawn;
use crate::app::failure::Failure;
use crate::app::text::{escape, quote_bytes};
use crate::game::Game;

const MAX_LINE: u64 = 4096;
/// On top of its time to think.
const PATIENCE: Duration = Duration::from_secs(10);

/// Ends the engine when it is dropped, even one that hangs.
pub struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub struct Engine {
    name: String,
    move_time: Duration,
    stdin: ChildStdin,
    lines: Receiver<String>,
    is_ready: bool,
}

impl Engine {
    pub fn start(path: &Path, move_time: Duration) -> Result<(Self, Process), Failure> {
        let name = escape(&path.to_string_lossy());
        let cannot_run = |why: String| {
            Failure::local(format!(
                "cannot run the engine {name}: {why}; check the path of --engine"
            ))
        };
        let mut command = Command::new(path);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Process(command.spawn().map_err(|error| cannot_run(error.to_string()))?);
        let pipes = process.0.stdin.take().zip(process.0.stdout.take());
        let (stdin, stdout) = pipes.ok_or_else(|| cannot_run("it has no pipes".into()))?;
        let (sender, lines) = sync_channel(16);
        spawn("engine", move || {
            let (mut reader, mut line) = (BufReader::new(stdout), Vec::new());
            while reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|n| n > 0)
                && sender.send(String::from_utf8_lossy(&line).into()).is_ok()
            {
                line.clear();
            }
        })?;
        Ok((Self { name, move_time, stdin, lines, is_ready: false }, process))
    }

    pub fn choose(&mut self, position: &Game) -> Result<String, Failure> {
        self.best_move(position).map_err(|what| {
            Failure::local(format!("the engine {} {what}; --engine needs a UCI program", self.name))
        })
    }

    fn best_move(&mut self, position: &Game) -> Result<String, String> {
        if !std::mem::replace(&mut self.is_ready, true) {
            self.request("uci", "uciok")?;
            self.request("isready", "readyok")?;
        }
        let moves: String =
            position.moves().iter().map(|m| format!(" {}", m.replace(':', ""))).collect();
        let history = if moves.is_empty() { moves } else { format!(" moves{moves}") };
        let go = format!("position startpos{history}\ngo movetime {}", self.move_time.as_millis());
        let answer = self.request(&go, "bestmove")?;
        let text =
            position.kind().parse_move(&answer).and_then(|text| position.clone().play(&text));
        text.map_err(|why| format!("answered {} ({why})", quote_bytes(answer.as_bytes())))
    }

    /// Returns the word after `keyword` in the first line that starts with it.
    fn request(&mut self, request: &str, keyword: &str) -> Result<String, String> {
        let exited = || format!("exited before it said \"{keyword}\"");
        self.stdin.write_all(format!("{request}\n").as_bytes()).map_err(|_| exited())?;
        let deadline = Instant::now() + self.move_time + PATIENCE;
        loop {
            let left =
                deadline.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout);
            let line =
                left.and_then(|left| self.lines.recv_timeout(left)).map_err(|why| match why {
                    RecvTimeoutError::Timeout => format!("did not say \"{keyword}\" in time"),
                    RecvTimeoutError::Disconnected => exited(),
                })?;
            let mut words = line.split_whitespace();
            if words.next() == Some(keyword) {
                return Ok(words.next().unwrap_or_default().into());
            }
        }
    }
}
