//! Starts a chess engine, and in the end stops it with all that it has started.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use crate::app::os::command;
use crate::app::os::reactor::spawn;
use crate::util::text::escape;

const MAX_LINE: u64 = 4096;
/// An engine may have something to save.
const TIME_TO_QUIT: Duration = Duration::from_secs(1);
const TIME_FOR_LAST_ERROR: Duration = Duration::from_millis(200);

/// A thread serves each pipe, so an engine that hangs can block nothing else.
pub struct EnginePipes {
    pub lines: Receiver<String>,
    input: SyncSender<Option<String>>,
    last_error: Receiver<String>,
}

impl EnginePipes {
    /// A failure shows itself in the answer that never comes.
    pub fn send(&self, lines: &str) {
        self.input.try_send(Some(format!("{lines}\n"))).ok();
    }

    /// The last line on the stderr of an engine that has exited.
    pub fn last_error(&self) -> Option<String> {
        self.last_error.recv_timeout(TIME_FOR_LAST_ERROR).ok()
    }
}

/// Ends the engine when it is dropped.
pub struct EngineProcess {
    child: Child,
    time_to_quit: Duration,
    /// `None` closes the engine's input.
    input: SyncSender<Option<String>>,
    /// Disconnected once every process that had the engine's output has closed it.
    output_is_open: Receiver<()>,
}

pub fn start(
    command: &OsStr,
    folder: Option<&Path>,
) -> Result<(EnginePipes, EngineProcess), String> {
    let file = folder.map(|folder| folder.join(command)).filter(|path| path.is_file());
    let file = file.and_then(|path| std::path::absolute(path).ok());
    let words = command::split(file.as_ref().map_or(command, |path| path.as_os_str()))?;
    let (program, arguments) = words.split_first().ok_or("the command is empty")?;
    // Systems differ on whether a relative path to the program counts from the child's folder.
    let mut command = match folder {
        Some(folder) if Path::new(program).components().count() > 1 => {
            let path = std::path::absolute(folder.join(program));
            Command::new(path.map_err(|error| error.to_string())?)
        }
        _ => Command::new(program),
    };
    if let Some(folder) = folder {
        if !folder.is_dir() {
            return Err(format!("{} is not a folder", escape(&folder.to_string_lossy())));
        }
        command.current_dir(folder);
    }
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    group::prepare(&mut command);
    command.spawn().and_then(connect).map_err(|error| error.to_string())
}

fn connect(mut child: Child) -> io::Result<(EnginePipes, EngineProcess)> {
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((input, to_write), (line_sender, lines)) = (sync_channel(16), sync_channel(16));
    let ((error_sender, last_error), (keeps_open, output_is_open)) =
        (sync_channel(1), sync_channel(0));
    let process =
        EngineProcess { child, time_to_quit: TIME_TO_QUIT, input: input.clone(), output_is_open };
    let ((mut stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    spawn("engine input", move || {
        let mut texts = to_write.iter().map_while(|text: Option<String>| text);
        texts.try_for_each(|text| stdin.write_all(text.as_bytes())).ok();
    })?;
    spawn("engine output", move || {
        // Reports of its search can be many, and may come when nobody waits for an answer.
        let wanted = read_lines(stdout).filter(|line| !line.starts_with("info "));
        wanted.for_each(|line| _ = line_sender.send(line));
        drop(keeps_open);
    })?;
    spawn("engine errors", move || {
        read_lines(stderr).last().map(|line| error_sender.send(line));
    })?;
    Ok((EnginePipes { lines, input, last_error }, process))
}

/// Trimmed, and without the blank ones. A long line comes in pieces.
fn read_lines(stream: impl Read) -> impl Iterator<Item = String> {
    let mut reader = BufReader::new(stream);
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).ok().filter(|&n| n > 0)?;
        Some(String::from_utf8_lossy(&line).trim().to_owned())
    });
    lines.filter(|line| !line.is_empty())
}

impl EngineProcess {
    /// For an engine that has failed. It gets no time to quit, as that would stall the loop.
    pub fn kill(mut self) {
        self.time_to_quit = Duration::ZERO;
    }
}

impl Drop for EngineProcess {
    fn drop(&mut self) {
        for text in [Some("stop\nquit\n".into()), None] {
            self.input.try_send(text).ok();
        }
        if self.output_is_open.recv_timeout(self.time_to_quit) == Err(RecvTimeoutError::Timeout) {
            log::info!("the engine has not quit, so it is killed");
        }
        group::end(&mut self.child);
    }
}

/// The engine gets a process group of its own, which also holds what a wrapper script starts.
#[cfg(unix)]
mod group {
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};

    pub fn prepare(command: &mut Command) {
        command.process_group(0);
        // Orphans then become our children. In a container, nobody else may reap them.
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
    }

    pub fn end(child: &mut Child) {
        let group = Pid::from_child(child);
        let was_killed = kill_process_group(group, Signal::KILL).is_ok();
        child.kill().and_then(|()| child.wait()).ok();
        while was_killed && waitpgid(group, WaitOptions::empty()).is_ok() {}
    }
}

#[cfg(not(unix))]
mod group {
    use std::process::{Child, Command};

    pub fn prepare(_: &mut Command) {}

    pub fn end(child: &mut Child) {
        // `/T` ends the whole tree, such as the engine behind a batch file.
        Command::new("taskkill").args(["/T", "/F", "/PID", &child.id().to_string()]).output().ok();
        child.kill().and_then(|()| child.wait()).ok();
    }
}
