//! What to start, and the last step before it runs: it gets its terminal and its limits.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::confinement::Confinement;
use super::processes;
use crate::grader::judge::RunError;
use crate::util::text::escape;

pub const ARGUMENT: &str = "--internal-check-launcher";

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Far above the limit that the worker watches, for a program that forks faster than it looks.
const SPARE_THREADS: u64 = 2000;
/// The worker must get to run, however many processes the program makes.
const NICENESS: i32 = 5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<OsString>,
    /// `None` for the grader's own.
    pub folder: Option<OsString>,
    pub confinement: Option<Confinement>,
}

impl Launch {
    /// Runs a command that the user typed in the folder of its program, as its author did. For
    /// `python3 ann/t3.py`, that is `ann`.
    pub fn beside_its_file(words: Vec<OsString>) -> Self {
        let has_slash = |word: &OsString| word.as_encoded_bytes().contains(&b'/');
        let is_file = |word: &&OsString| Path::new(word).is_file();
        let program = words.first().filter(|word| has_slash(word)).filter(is_file);
        let is_tool = program.is_none_or(|program| tool_folder(Path::new(program)).is_some());
        let file = words.iter().skip(1).find(is_file).filter(|_| is_tool).or(program);
        let folder = file.and_then(|file| Some(path::absolute(file).ok()?.parent()?.into()));

        // The paths must mean the same from there. A first word with no slash is found in PATH.
        let anchor = |(index, word): (usize, &OsString)| {
            let is_path = (index > 0 || has_slash(word)) && Path::new(word).exists();
            let path = path::absolute(word).ok().filter(|_| is_path && folder.is_some());
            path.map_or(word.clone(), OsString::from)
        };
        Self { command: words.iter().enumerate().map(anchor).collect(), folder, confinement: None }
    }
}

/// The folder of this program, if it is one in which tools are installed.
pub(super) fn tool_folder(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin") || folder.ends_with("shims"))
}

/// Becomes the program. The first argument is a [`Launch`], and stdin is the terminal. It returns
/// only after writing a [`RunError`] to stderr.
pub fn run(arguments: &[OsString]) -> io::Result<()> {
    // This copy closes when the program starts, which tells the worker that it did.
    let errors = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let (launch, arguments) = arguments.split_first().ok_or(ErrorKind::InvalidInput)?;
    let launch: Launch = serde_json::from_slice(launch.as_encoded_bytes())?;
    let (name, first_arguments) = launch.command.split_first().ok_or(ErrorKind::InvalidInput)?;
    let terminal = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(&terminal)?;
    restrict();
    let mut command = Command::new(name);
    if let Some(confinement) = &launch.confinement {
        confinement.enforce(&terminal)?;
        command.env_clear().envs(confinement.environment());
    }
    if let Some(folder) = &launch.folder {
        command.current_dir(folder).env("PWD", folder);
    }
    let error = command
        .args(first_arguments)
        .args(arguments)
        .env("TERM", "dumb")
        .env_remove("T3_SECRET")
        // At a terminal t3 keeps its games. A check's games must not push out the user's own.
        .env("XDG_STATE_HOME", "/dev/null")
        .stdout(terminal.try_clone()?)
        .stderr(terminal)
        .exec();
    let next_step = match error.kind() {
        _ if Path::new(name).is_dir() => {
            "that is a folder: name the programs in it, or use t3 grade"
        }
        ErrorKind::NotFound => "check the path, and the #! line if it is a script",
        _ => "compile it, make it executable, or name its interpreter, as in \"python3 t3.py\"",
    };
    let why = format!("cannot run {}: {error}; {next_step}", escape(&name.to_string_lossy()));
    Ok(serde_json::to_writer(errors, &RunError::Command(why))?)
}

/// A system that refuses one of these still runs the checks.
fn restrict() {
    let lower = |resource, limit: u64| {
        let limit = Some(getrlimit(resource).current.map_or(limit, |now| now.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit }).ok()
    };
    lower(Resource::Core, 0);
    lower(Resource::Fsize, MAX_FILE_BYTES);
    processes::threads_on_machine().and_then(|now| lower(Resource::Nproc, now + SPARE_THREADS));
    rustix::process::nice(NICENESS).ok();
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL)).ok();
}
