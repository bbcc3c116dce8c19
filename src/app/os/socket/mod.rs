//! Sockets that speak IPv4 and IPv6 alike, where the machine has both.

#[cfg_attr(any(target_os = "linux", target_os = "macos"), path = "addressing_unix.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "addressing_other.rs")]
mod addressing;
mod called;
mod udp;

use std::io;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use socket2::{Domain, Socket, Type};
pub use udp::Udp;

use crate::app::failure::Failure;

/// Holds any datagram whole, so that a long one is never cut down to a valid one.
pub const RECEIVE_BUFFER: usize = 1 << 16;
/// So many datagrams are read before timers and input get their turn.
pub const BATCH: usize = 256;

/// With no `ip`, all addresses: both families, or IPv4 alone on a machine without IPv6.
pub(super) fn bind(kind: Type, ip: Option<IpAddr>, port: u16) -> io::Result<Socket> {
    let open = |ip: IpAddr| {
        let address = super::address::to_bind(ip, port);
        let socket = Socket::new(Domain::for_address(address), kind, None)?;
        if ip.is_ipv6() && ip.is_unspecified() {
            socket.set_only_v6(false)?;
        }
        // On UDP it would let two programs share a port, and on Windows on TCP too.
        socket.set_reuse_address(kind == Type::STREAM && cfg!(unix))?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into()).map(|()| socket)
    };
    match open(ip.unwrap_or(Ipv6Addr::UNSPECIFIED.into())) {
        Err(error) if ip.is_none() && error.kind() != ErrorKind::AddrInUse => {
            open(Ipv4Addr::UNSPECIFIED.into())
        }
        opened => opened,
    }
}

pub(super) fn bind_failure(protocol: &str, port: u16, error: &io::Error) -> Failure {
    let next_step = match error.kind() {
        ErrorKind::AddrInUse => {
            return Failure::local(format!(
                "{protocol} port {port} is in use: stop the program that has it, or choose another port"
            ));
        }
        ErrorKind::PermissionDenied => "choose a port from 1024 up",
        _ => "--bind needs an address of this machine",
    };
    Failure::local(format!("cannot open {protocol} port {port}: {error}; {next_step}"))
}

/// A daemon needs a descriptor for each client, and the usual soft limit is only 1,024.
pub fn raise_descriptor_limit() {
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

/// How many descriptors the process may have open, where the system sets a limit.
pub fn descriptor_limit() -> Option<usize> {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let limit = None::<u64>;
    usize::try_from(limit?).ok()
}
