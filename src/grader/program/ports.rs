//! Chooses the ports of a run, and sees when the program has opened its own.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;
use std::sync::LazyLock;

use socket2::{Domain, SockAddr, Socket, Type};

use crate::grader::judge::{PortPlan, Ports};
use crate::grader::rubric::LabPorts;

/// Below the ports that the kernel hands out, so that nothing takes one before it is used.
const FREE_RANGE: Range<u16> = 10_000..30_000;
/// From here up, Linux picks a port for a socket that only sends.
pub const FIRST_EPHEMERAL: u16 = 32_768;
const MAX_TRIES: usize = 1000;

/// Without SO_REUSEADDR, so that a port is free only if the plainest program could have it.
fn is_free(kind: Type, port: u16) -> bool {
    let address = SocketAddr::from((Ipv4Addr::UNSPECIFIED, port));
    Socket::new(Domain::IPV4, kind, None).and_then(|socket| socket.bind(&address.into())).is_ok()
}

pub fn taken(port: u16) -> String {
    format!(
        "UDP port {port} is in use, and this system gives t3 no private network: stop the program \
         that has the port, or try again when its user has finished"
    )
}

pub fn choose(plan: PortPlan, lab: LabPorts) -> Result<Ports, String> {
    match plan {
        PortPlan::Fixed { program_accepts } => {
            let ports = if program_accepts {
                Ports { program: lab.acceptor, opponent: lab.inviter }
            } else {
                Ports { program: lab.inviter, opponent: lab.acceptor }
            };
            let busy =
                [ports.program, ports.opponent].into_iter().find(|&p| !is_free(Type::DGRAM, p));
            busy.map_or(Ok(ports), |port| Err(taken(port)))
        }
        PortPlan::Free { program_is_higher } => {
            let is_usable = |port| is_free(Type::DGRAM, port) && is_free(Type::STREAM, port);
            let low = std::iter::repeat_with(|| rand::random_range(FREE_RANGE))
                .take(MAX_TRIES)
                .find(|&low| is_usable(low) && is_usable(low + 1))
                .ok_or("cannot find a free port: check that this machine allows sockets")?;
            let step = u16::from(program_is_higher);
            Ok(Ports { program: low + step, opponent: low + 1 - step })
        }
    }
}

/// The UDP ports that are open on this network, or `None` if the system has no list of them.
/// Trying a port would risk taking it. The lists are slow to read, so it stops at one with `wanted`.
pub fn open_udp_ports(wanted: u16) -> Option<Vec<u16>> {
    // Some systems that imitate Linux have the list, and leave it empty.
    static LIST_WORKS: LazyLock<bool> = LazyLock::new(|| {
        let probe = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0));
        let address = probe.as_ref().ok().and_then(|socket| socket.local_addr().ok());
        address.is_some_and(|address| listed_ports("/proc/net/udp").contains(&address.port()))
    });
    let mut open = LIST_WORKS.then(|| listed_ports("/proc/net/udp"))?;
    if !open.contains(&wanted) {
        open.extend(listed_ports("/proc/net/udp6"));
    }
    Some(open)
}

fn listed_ports(file: &str) -> Vec<u16> {
    let table = super::processes::read_to_string(file).unwrap_or_default();
    let port = |line: &str| {
        let (_, port) = line.split_whitespace().nth(1)?.rsplit_once(':')?;
        u16::from_str_radix(port, 16).ok()
    };
    table.lines().filter_map(port).collect()
}

/// Keeps every other `t3 check` on this network away from the fixed ports while the socket lives.
/// The ports are free between two runs, and two checks that met there would fail each other.
pub fn reserve_fixed() -> Result<Option<Socket>, String> {
    let reserve = || {
        let socket = Socket::new(Domain::UNIX, Type::DGRAM, None)?;
        // On Linux, a name that begins with a NUL needs no file, and is freed with its process.
        socket.bind(&SockAddr::unix("\0t3-check-fixed-ports")?).map(|()| socket)
    };
    match reserve() {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse && cfg!(target_os = "linux") => Err(
            "the lab's ports are in use by another t3 check, and this system gives t3 no private \
                 network: try again when it has finished"
                .into(),
        ),
        reserved => Ok(reserved.ok()),
    }
}
