//! `t3 check`, against programs whose bugs are known.

// The tests run these as a binary of their own. As a module, they are formatted and linted.
#[allow(dead_code)]
#[path = "programs/main.rs"]
mod programs;

mod bugs;
mod grade;
mod gradebook;
mod limits;
mod reports;
mod verdicts;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::harness::{Finished, T3, command, exclusively, text};

static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/process/check/programs");
    let mut hasher = DefaultHasher::new();
    for name in ["main", "lab", "text", "peer", "unruly"] {
        std::fs::read(folder.join(name).with_extension("rs")).unwrap().hash(&mut hasher);
    }
    let binary =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("programs-{:x}", hasher.finish()));
    if !binary.exists() {
        let unfinished = binary.with_extension(std::process::id().to_string());
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args(["--edition", "2024", "-o"]).arg(&unfinished).arg(folder.join("main.rs"));
        assert!(exclusively(|| rustc.spawn().unwrap()).wait().unwrap().success());
        std::fs::rename(unfinished, &binary).unwrap();
    }
    binary
});

fn program(dialect: &str, variant: &str) -> String {
    format!("'{}' {dialect} {variant}", PROGRAMS.display())
}

/// Where the system refuses namespaces, only one test at a time can have the lab's ports.
pub fn lab_ports() -> Option<MutexGuard<'static, ()>> {
    static LOCK: Mutex<()> = Mutex::new(());
    static HAS_NAMESPACES: LazyLock<bool> =
        LazyLock::new(|| T3::start("--internal-check-probe").finish().status == 0);
    (!*HAS_NAMESPACES).then(|| LOCK.lock().unwrap_or_else(PoisonError::into_inner))
}

fn start(flags: &str, programs: &[String]) -> T3 {
    T3::spawn(command(&format!("check {flags}")).args(programs))
}

fn check(flags: &str, programs: &[String]) -> Finished {
    let _ports =
        (!flags.contains("--dialect text") && !flags.contains("--dialect peer")).then(lab_ports);
    start(flags, programs).finish()
}

/// The checks that had this result for this program.
fn ids(finished: &Finished, program: &str, result: &str) -> Vec<String> {
    let events = finished.events("check").into_iter();
    events
        .filter(|e| e["program"] == program && e["result"] == result)
        .map(|e| text(&e["id"]))
        .collect()
}
