//! Runs another program for the grader: in a terminal of its own and, where the system allows it,
//! in namespaces of its own.
//!
//! Safe Rust cannot run code between `fork` and `exec`, so `t3` starts itself again with a hidden
//! first argument. A *worker* runs one check or one build, and a *launcher* turns into the program under test.

mod child;
pub mod confinement;
pub mod launcher;
#[cfg(target_os = "linux")]
mod loopback;
pub mod namespace;
pub mod ports;
mod processes;
pub mod readable;
mod sockets;
mod worker;

use std::path::PathBuf;
use std::process::Command;

pub use child::Program;
pub use launcher::Launch;
pub use processes::Strays;
pub use sockets::Sockets;
pub use worker::{Worker, wait_for_input};

/// A command that starts this `t3` again.
fn own_command(hidden_argument: &str) -> Command {
    let path = std::env::current_exe().ok().filter(|path| path.exists());
    let name = || std::env::args_os().next().map_or_else(|| "t3".into(), PathBuf::from);
    let mut command = Command::new(path.unwrap_or_else(name));
    command.arg(hidden_argument);
    command
}
