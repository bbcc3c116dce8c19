//! What passes between a script and the program under test.

use std::collections::VecDeque;
use std::fmt;
use std::net::Ipv4Addr;

use crate::Time;

const MAX_TRANSCRIPT_LINES: usize = 400;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ports {
    pub program: u16,
    pub opponent: u16,
}

/// One of the checker's sockets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SocketId {
    /// UDP, on the opponent's port.
    Opponent,
    /// UDP, on the opponent's port of [`SocketId::OTHER_HOST`].
    OtherHost,
    /// UDP, on any free port. The one that was opened last sends.
    Temporary,
    /// UDP, on the program's own port, so that the program cannot have it.
    Obstacle,
    /// TCP, connected to the program's port.
    Client(usize),
}

impl SocketId {
    /// On Linux, all of 127/8 is loopback.
    pub const OTHER_HOST: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
}

/// What a script asks the event loop to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation {
    /// Start the program with these arguments.
    Start(Vec<String>),
    Type(String),
    Open(SocketId),
    /// To the program's port.
    Send(SocketId, Vec<u8>),
}

/// What the event loop tells a script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Observation {
    Printed(Vec<u8>),
    Connected(SocketId),
    Received(SocketId, Vec<u8>),
    Closed(SocketId),
    Ended(Termination),
    /// The program went over a limit, which the text names.
    Excess(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Termination {
    Status(i32),
    Signal(i32),
}

impl Termination {
    const ABORT: i32 = 6;
    const SEGMENTATION_FAULT: i32 = 11;
    /// A wrapper script reports its program's signal as this plus the signal's number.
    const SHELL_SIGNAL_BASE: i32 = 128;

    pub fn is_memory_fault(self) -> bool {
        self.crash() == Some(Self::SEGMENTATION_FAULT)
    }

    /// The signal that killed the program. A status says nothing, as every student picks their own.
    pub fn crash(self) -> Option<i32> {
        match self {
            Self::Signal(signal) => Some(signal),
            Self::Status(status) => Some(status - Self::SHELL_SIGNAL_BASE)
                .filter(|signal| [Self::ABORT, Self::SEGMENTATION_FAULT].contains(signal)),
        }
    }
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.crash(), self) {
            (Some(Self::SEGMENTATION_FAULT), _) => write!(f, "a crash (segmentation fault)"),
            (Some(Self::ABORT), _) => write!(f, "a crash (abort)"),
            (_, Self::Signal(signal)) => write!(f, "a crash (signal {signal})"),
            (_, Self::Status(status)) => write!(f, "an exit with status {status}"),
        }
    }
}

/// The side of a run that an opponent sees: it sends through this, and records what it did.
#[derive(Debug, Default)]
pub struct Traffic {
    pub now: Time,
    pub ports: Ports,
    /// Which of the dialect's manners the opponent has in this run.
    pub manner: usize,
    /// The latest thing that the script did, as in "typed A4".
    pub did: String,
    pub(super) operations: VecDeque<Operation>,
    pub(super) transcript: Vec<String>,
}

impl Traffic {
    pub fn open(&mut self, socket: SocketId) {
        self.operations.push_back(Operation::Open(socket));
    }

    pub fn send(&mut self, socket: SocketId, bytes: Vec<u8>, description: &str) {
        self.record("t3 sent", description);
        self.operations.push_back(Operation::Send(socket, bytes));
    }

    /// Adds a line to what `-v` shows. The text must be escaped already.
    pub fn record(&mut self, label: &str, text: &str) {
        let seconds = self.now.as_secs_f64();
        match self.transcript.len() {
            ..MAX_TRANSCRIPT_LINES => {
                self.transcript.push(format!("{seconds:6.3}  {label:<10}  {text}"));
            }
            MAX_TRANSCRIPT_LINES => self.transcript.push("   ...  the rest is left out".into()),
            _ => {}
        }
    }
}
