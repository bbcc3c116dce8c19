//! Plays the other lab program in a check.

use std::collections::VecDeque;

use crate::app::protocol::lab::wire;
use crate::grader::judge::{Mismatch, Opponent, SocketId, StepOutcome, Traffic};
use crate::util::text::quote_bytes;

pub enum LabStep {
    Send(&'static str),
    /// The next datagram must begin with this text. A wrong ending or a wrong port is overlooked,
    /// so that it fails only the check that is about it.
    Sends(&'static str),
    /// The datagram that `Sends` took must be exactly this text and a NUL, at the fixed port.
    WasExactly(&'static str),
    /// From here on, a second copy of a datagram is not overlooked.
    ForbidCopies,
    /// From here on, the program may send an invitation or not, as it likes.
    AllowInvitation,
    /// From here on, the program may send whatever it likes.
    AllowAnything,
}

#[derive(Debug, Clone)]
struct LabDatagram {
    socket: SocketId,
    bytes: Vec<u8>,
    is_copy: bool,
}

impl LabDatagram {
    fn describe(&self, traffic: &Traffic) -> String {
        let bytes = quote_bytes(&self.bytes);
        let again = if self.is_copy { " again" } else { "" };
        match self.socket {
            SocketId::Opponent | SocketId::OtherHost => {
                format!("{bytes}{again} on port {}", traffic.ports.opponent)
            }
            _ => format!("{bytes}{again} on the port that t3 had sent from"),
        }
    }
}

#[derive(Default)]
pub struct LabOpponent {
    /// The event loop bounds how many arrive.
    arrived: VecDeque<LabDatagram>,
    accepted: Option<LabDatagram>,
    /// The latest datagram, until the user types something that could make it anew.
    repeatable: Vec<u8>,
    forbids_copies: bool,
    /// A datagram that begins with this is overlooked.
    allowed: Option<&'static str>,
}

impl LabOpponent {
    fn next_datagram(&self) -> Option<usize> {
        self.arrived.iter().position(|datagram| !datagram.is_copy || self.forbids_copies)
    }

    fn take(&mut self, text: &str, traffic: &Traffic) -> StepOutcome {
        let expected = expectation(text, traffic);
        let Some(datagram) =
            self.next_datagram().and_then(|at| self.arrived.drain(..=at).next_back())
        else {
            return StepOutcome::Waiting(Mismatch::new(expected, "no datagram"));
        };
        let start = datagram.bytes.get(..text.len()).unwrap_or_default();
        if !start.eq_ignore_ascii_case(text.as_bytes()) {
            return StepOutcome::Failed(Mismatch::new(expected, datagram.describe(traffic)));
        }
        self.accepted = Some(datagram);
        StepOutcome::Done
    }

    fn inspect(&self, text: &str, traffic: &Traffic) -> StepOutcome {
        let is_wrong =
            |d: &&LabDatagram| d.socket != SocketId::Opponent || d.bytes != wire::encode(text);
        let Some(datagram) = self.accepted.as_ref().filter(is_wrong) else {
            return StepOutcome::Done;
        };
        let cause = match wire::parse(&datagram.bytes) {
            Ok(parsed) => parsed.lapses.first().copied().unwrap_or(
                "it answers the port that a datagram came from, and must send to the fixed port",
            ),
            Err(rule) => rule,
        };
        let mismatch = Mismatch::new(expectation(text, traffic), datagram.describe(traffic));
        StepOutcome::Failed(Mismatch { cause: Some(cause), ..mismatch })
    }
}

fn expectation(text: &str, traffic: &Traffic) -> String {
    format!("{} on port {}", quote_bytes(&wire::encode(text)), traffic.ports.opponent)
}

impl Opponent for LabOpponent {
    type WireStep = LabStep;
    const PROGRAM_HAS_TIMERS: bool = false;

    fn perform(&mut self, step: &LabStep, traffic: &mut Traffic) -> StepOutcome {
        match *step {
            LabStep::Send(text) => {
                let (bytes, port) = (wire::encode(text), traffic.ports.program);
                let description = format!("{} to port {port}", quote_bytes(&bytes));
                traffic.did = format!("sent {description}");
                // As the course's library does, each datagram comes from a new port.
                traffic.open(SocketId::Temporary);
                traffic.send(SocketId::Temporary, bytes, &description);
            }
            LabStep::Sends(text) => return self.take(text, traffic),
            LabStep::WasExactly(text) => return self.inspect(text, traffic),
            LabStep::ForbidCopies => self.forbids_copies = true,
            LabStep::AllowInvitation => self.allowed = Some(wire::INVITE),
            LabStep::AllowAnything => self.allowed = Some(""),
        }
        StepOutcome::Done
    }

    fn on_received(&mut self, socket: SocketId, bytes: &[u8], traffic: &mut Traffic) {
        let is_copy = !bytes.is_empty() && bytes == self.repeatable;
        let datagram = LabDatagram { socket, bytes: bytes.into(), is_copy };
        traffic.record("it sent", &datagram.describe(traffic));
        self.repeatable = bytes.into();
        let is_allowed = self.allowed.is_some_and(|start| bytes.starts_with(start.as_bytes()));
        self.arrived.extend((!is_allowed).then_some(datagram));
    }

    fn on_typed(&mut self, line: &str) {
        if self.repeatable.starts_with(line.as_bytes()) {
            self.repeatable.clear();
        }
    }

    fn objection(&self, traffic: &Traffic) -> Option<Mismatch> {
        let datagram = self.arrived.get(self.next_datagram()?)?;
        let is_own_word = !datagram.bytes.iter().any(u8::is_ascii_digit)
            && !datagram.bytes.starts_with(wire::INVITE.as_bytes());
        let cause = is_own_word.then_some("it must send only the invitation and its moves");
        Some(Mismatch { cause, ..Mismatch::new("no datagram", datagram.describe(traffic)) })
    }
}
