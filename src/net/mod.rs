//! The event loops: the only code with sockets, the clock, signals and threads.

pub mod address;
pub mod channel;
mod console;
mod engine;
mod input;
mod logger;
pub mod pgn;
pub mod play;
mod reactor;
pub mod relay;
pub mod serve;
mod socket;
pub mod terminal;
mod thinker;

pub use console::Console;
pub use input::Input;
pub use logger::init as init_logging;
pub use reactor::Reactor;
pub use socket::Udp;
pub use thinker::Thinker;

use crate::play::Exit;

/// Why the program cannot go on. The message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub exit: Exit,
    message: String,
}

impl Failure {
    pub fn local(message: impl Into<String>) -> Self {
        Self { exit: Exit::LocalFailure, message: message.into() }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self { exit: Exit::Usage, message: message.into() }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::local(format!("the system refused a request: {error}"))
    }
}

/// A daemon needs a descriptor for each client, and the usual soft limit is only 1,024.
fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        /// macOS reports no hard limit, and refuses more than this.
        const FALLBACK: u64 = 10_240;
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = maximum.or(current.max(Some(FALLBACK)));
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum }) {
            log::info!("cannot raise the limit on open files: {error}");
        }
    }
}
