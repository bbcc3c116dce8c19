//! Why the program cannot go on.

use super::session::Exit;

/// The message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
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
