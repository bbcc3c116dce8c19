//! Namespaces of its own for one check or build. Only Linux has these.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::own_command;

/// `t3` with this argument tries to enter namespaces, and its status tells whether it could.
pub const PROBE_ARGUMENT: &str = "--internal-check-probe";
const PROBE_FULL: &str = "full";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    None,
    /// A network with nothing but loopback. Some containers allow no more.
    Network,
    /// Also mounts and process ids. The worker is process 1, and when that ends, however it ends,
    /// the kernel kills the rest.
    Full,
}

/// A system may refuse at any step, and there is no way back, so another process tries it.
pub fn available() -> Isolation {
    let works = |arguments: &[&str]| {
        let mut probe = own_command(PROBE_ARGUMENT);
        let status = probe.args(arguments).stdin(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    };
    if works(&[PROBE_FULL]) {
        Isolation::Full
    } else if works(&[]) {
        Isolation::Network
    } else {
        Isolation::None
    }
}

pub fn probe(arguments: &[OsString]) -> io::Result<()> {
    let is_full = arguments == [PROBE_FULL];
    enter(if is_full { Isolation::Full } else { Isolation::Network }, || Ok(()), || Ok(()))
}

/// Does `work` in new namespaces. With [`Isolation::Full`], `mount` may first change the mounts.
#[cfg(not(target_os = "linux"))]
pub fn enter(
    isolation: Isolation,
    _mount: impl FnOnce() -> io::Result<()>,
    work: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    if isolation == Isolation::None { work() } else { Err(io::ErrorKind::Unsupported.into()) }
}

/// Does `work` in new namespaces. With [`Isolation::Full`], `mount` may first change the mounts.
///
/// This process must have one thread. Only a child can have a new process id, so for
/// [`Isolation::Full`] it starts `t3` again with the same arguments, and that one does the work.
#[cfg(target_os = "linux")]
pub fn enter(
    isolation: Isolation,
    mount: impl FnOnce() -> io::Result<()>,
    work: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    use nix::sched::CloneFlags;

    match isolation {
        Isolation::None => {}
        Isolation::Network => linux::unshare(CloneFlags::empty())?,
        Isolation::Full if rustix::process::getpid().is_init() => linux::settle_in(mount)?,
        Isolation::Full => {
            linux::unshare(CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWNS)?;
            return linux::start_again();
        }
    }
    work()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io;

    use nix::sched::{self, CloneFlags};
    use rustix::mount::{self, MountFlags, MountPropagationFlags};
    use rustix::process::{self, Signal};
    use rustix::thread::{self, CapabilitySet, CapabilitySets};

    use crate::grader::program::{loopback, own_command};

    /// Gives this process a new network, and `more`.
    pub fn unshare(more: CloneFlags) -> io::Result<()> {
        let namespaces = CloneFlags::CLONE_NEWNET | more;
        if sched::unshare(namespaces).is_err() {
            // An ordinary user needs a user namespace too, and keeps the same ids inside it.
            let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
            sched::unshare(CloneFlags::CLONE_NEWUSER | namespaces)?;
            std::fs::write("/proc/self/setgroups", "deny")?;
            std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        }
        loopback::bring_up()
    }

    pub fn start_again() -> io::Result<()> {
        // An ordinary user's rights in the namespaces would not outlive `exec`.
        let held = thread::capabilities(None)?;
        thread::set_capabilities(None, CapabilitySets { inheritable: held.permitted, ..held })?;
        for right in [CapabilitySet::SYS_ADMIN, CapabilitySet::DAC_OVERRIDE] {
            thread::configure_capability_in_ambient_set(right, true)?;
        }
        let mut arguments = std::env::args_os().skip(1);
        let first = arguments.next().unwrap_or_default();
        let status = own_command(&first.to_string_lossy()).args(arguments).status()?;
        // It has said all that there is to say.
        std::process::exit(status.code().unwrap_or(1))
    }

    pub fn settle_in(more_mounts: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        thread::clear_ambient_capability_set()?;
        // From here on, no mount shows outside.
        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        mount::mount("proc", "/proc", "proc", flags, None)?;
        more_mounts()
    }
}
