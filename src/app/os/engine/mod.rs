//! Talks UCI to a chess engine. Its calls block, so only the bot's thread makes them.

mod process;

use std::path::PathBuf;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use process::EnginePipes;
pub use process::EngineProcess;

use crate::app::failure::Failure;
use crate::app::session::ClockReading;
use crate::game::Game;
use crate::util::text::{escape, quote_bytes, shorten};

/// An engine may have to load a neural network or endgame tables first.
const TIME_TO_LOAD: Duration = Duration::from_secs(90);
/// On top of its time to think.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
/// How engines answer `uci` when they are set to speak another protocol.
const COMPLAINTS: [&str; 3] = ["invalid move", "illegal move", "unknown command"];

pub struct EngineConfig {
    /// A path or a command line.
    pub command: PathBuf,
    /// Where the engine starts, if not in our own folder.
    pub folder: Option<PathBuf>,
    pub move_time: Duration,
}

pub struct Engine {
    name: String,
    move_time: Duration,
    pipes: EnginePipes,
    /// The moves of the last position that it was given.
    last_position: Option<Vec<String>>,
}

impl Engine {
    pub fn start(config: &EngineConfig) -> Result<(Self, EngineProcess), Failure> {
        let name = escape(&config.command.to_string_lossy());
        let (pipes, process) = process::start(config.command.as_os_str(), config.folder.as_deref())
            .map_err(|why| {
                Failure::local(format!("cannot run the engine {name}: {why}; check --engine"))
            })?;
        Ok((Self { name, move_time: config.move_time, pipes, last_position: None }, process))
    }

    /// Waits until the engine has loaded.
    pub fn load(&mut self) -> Result<(), Failure> {
        self.request("uci", "uciok", TIME_TO_LOAD)
            .and_then(|_| self.request("isready", "readyok", TIME_TO_LOAD))
            .map(drop)
            .map_err(|what| self.failure(&what))
    }

    pub fn choose(
        &mut self,
        position: &Game,
        clock: Option<ClockReading>,
    ) -> Result<String, Failure> {
        self.best_move(position, clock).map_err(|what| self.failure(&what))
    }

    fn failure(&self, what: &str) -> Failure {
        let example = "such as \"stockfish\" or \"gnuchess --uci\"";
        let name = &self.name;
        Failure::local(format!("the engine {name} {what}; --engine needs a UCI program, {example}"))
    }

    fn best_move(
        &mut self,
        position: &Game,
        clock: Option<ClockReading>,
    ) -> Result<String, String> {
        let moves = position.moves();
        let last = self.last_position.replace(moves.to_vec());
        if !last.is_some_and(|last| moves.len() > last.len() && moves.starts_with(&last)) {
            self.request("ucinewgame\nisready", "readyok", TIME_TO_LOAD)?;
        }
        let moves: String =
            moves.iter().map(|text| format!(" {}", text.replace(':', ""))).collect();
        let history = if moves.is_empty() { moves } else { format!(" moves{moves}") };
        let limit = match clock {
            // Some engines ignore the clocks beside `movetime`, so `stop` enforces that limit.
            Some((control, left)) => {
                let [white, black] = left.map(|left| left.as_millis().max(1));
                let increment = control.increment.as_millis();
                format!("wtime {white} btime {black} winc {increment} binc {increment}")
            }
            None => format!("movetime {}", self.move_time.as_millis()),
        };
        let go = format!("position startpos{history}\ngo {limit}");
        let answer = match self.ask(&go, "bestmove", self.move_time)? {
            Some(answer) => answer,
            None => self.request("stop", "bestmove", TIME_TO_ANSWER)?,
        };
        let text =
            position.kind().parse_move(&answer).and_then(|text| position.clone().play(&text));
        text.map_err(|why| format!("answered {} ({why})", quote_bytes(answer.as_bytes())))
    }

    fn request(&self, request: &str, keyword: &str, patience: Duration) -> Result<String, String> {
        self.ask(request, keyword, patience)?
            .ok_or_else(|| format!("did not say \"{keyword}\" in time"))
    }

    /// Returns the word after `keyword` in the first line that starts with it, if one comes in time.
    fn ask(
        &self,
        request: &str,
        keyword: &str,
        patience: Duration,
    ) -> Result<Option<String>, String> {
        self.pipes.send(request);
        let deadline = Instant::now() + patience;
        loop {
            let left =
                deadline.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout);
            let line = match left.and_then(|left| self.pipes.lines.recv_timeout(left)) {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => return Err(self.describe_exit(keyword)),
            };
            let mut words = line.split_whitespace();
            if words.next() == Some(keyword) {
                return Ok(Some(words.next().unwrap_or_default().into()));
            }
            if request == "uci" && is_complaint_about_uci(&line) {
                return Err(format!(
                    "answered \"uci\" with {}",
                    quote_bytes(line.trim().as_bytes())
                ));
            }
        }
    }

    fn describe_exit(&self, keyword: &str) -> String {
        let error = self.pipes.last_error().map(|line| escape(&shorten(&line, 200)));
        let error = error.map_or(String::new(), |line| format!(" ({line})"));
        format!("exited before it said \"{keyword}\"{error}")
    }
}

fn is_complaint_about_uci(line: &str) -> bool {
    let line = line.trim().to_lowercase();
    line.ends_with("uci") && COMPLAINTS.iter().any(|words| line.contains(words))
}
