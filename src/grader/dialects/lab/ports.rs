//! The ports that a program really uses. A wrong port fails one check, and the others play the
//! program on the ports that it chose.

use super::startup::alone;
use crate::app::protocol::lab::Role;
use crate::grader::judge::{Breach, Run};
use crate::grader::rubric::LabPorts;

/// The checks that a wrong port can fail: the server's, and else the client's.
pub const CHECKS: [&str; 2] = ["accepts", "invites"];

/// Where the program listens in each role, if it listens at all.
#[derive(Debug, Clone, Copy)]
pub struct Listening {
    pub server: Option<u16>,
    pub client: Option<u16>,
}

/// The runs that find the server's port and the client's.
pub fn probes() -> [Box<dyn Run>; 2] {
    [Role::Accept, Role::Invite].map(|role| alone(role).build())
}

impl Listening {
    /// The ports on which to play the program. The two always differ, as both sides share a host.
    pub fn ports(self, course: LabPorts) -> LabPorts {
        let other_than = |port, usual, spare| if port == Some(usual) { spare } else { usual };
        let acceptor =
            self.server.unwrap_or(other_than(self.client, course.acceptor, course.inviter));
        let inviter = self.client.filter(|&port| port != acceptor);
        let inviter =
            inviter.unwrap_or(other_than(Some(acceptor), course.inviter, course.acceptor));
        LabPorts { acceptor, inviter }
    }

    /// The fault that this check must report. The handout gives the two ports both ways round, so
    /// either way is right.
    pub fn breach(self, course: LabPorts, check: &str) -> Option<Breach> {
        let is = |port: Option<u16>, wanted| port.is_none_or(|port| port == wanted);
        if is(self.server, course.inviter) && is(self.client, course.acceptor) {
            return None;
        }
        let (owner, role, port, wanted) = if is(self.server, course.acceptor) {
            (CHECKS[1], Role::Invite, self.client?, course.inviter)
        } else {
            (CHECKS[0], Role::Accept, self.server?, course.acceptor)
        };
        (owner == check && port != wanted).then(|| Breach {
            run: super::moves::title(role).into(),
            is_role: true,
            did: format!("started it with \"127.0.0.1 {}\"", role.word()),
            expected: format!("it to listen on port {wanted}"),
            got: format!("a program that listens on port {port}"),
            is_detail: true,
            ..Breach::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ports to play on, and the checks that fail.
    fn judged(server: u16, client: u16) -> ([u16; 2], String) {
        let listening = Listening { server: Some(server), client: Some(client) };
        let course = LabPorts::default();
        let failed = CHECKS.into_iter().filter(|id| listening.breach(course, id).is_some());
        let ports = listening.ports(course);
        ([ports.acceptor, ports.inviter], failed.collect())
    }

    #[test]
    fn either_reading_of_the_handout_passes_and_any_other_choice_fails_one_check() {
        assert_eq!(judged(4097, 4096), ([4097, 4096], "".into()));
        assert_eq!(judged(4096, 4097), ([4096, 4097], "".into()));
        assert_eq!(judged(1112, 1111), ([1112, 1111], "accepts".into()));
        assert_eq!(judged(4097, 4098), ([4097, 4098], "invites".into()));
        assert_eq!(judged(4096, 4096), ([4096, 4097], "accepts".into()));
        assert_eq!(judged(4097, 4097), ([4097, 4096], "invites".into()));
    }
}
