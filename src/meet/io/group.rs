//! One socket on which players announce themselves to their neighbours.
//!
//! A socket joins the group on its own interface alone, so `--bind` keeps all others silent. The
//! `mdns-sd` crate cannot promise that: it joins on every interface before it can be told not to.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use mio::net::UdpSocket;
use socket2::{Domain, Socket, Type};

use crate::Time;
use crate::link::socket::address::{self, OwnAddress, Reach};
use crate::link::socket::udp::BATCH;
use crate::meet::LanSearch;
use crate::meet::wire::PlayerId;

const MDNS_PORT: u16 = 5353;
const GROUP_V4: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 251);
const GROUP_V6: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0xfb);
/// For a network that drops multicast, the same packets are broadcast to a port of our own.
pub(super) const BROADCAST_PORT: u16 = 4101;

/// What one socket is for. When any of this changes, the socket is opened anew.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Attachment {
    /// An address of the interface, in the socket's family.
    pub source: OwnAddress,
    /// Where its packets go.
    pub group: SocketAddr,
    /// The game's addresses on that interface.
    pub served: Vec<OwnAddress>,
}

impl Attachment {
    /// Returns true if we may probe an `ip` that `sender` has listed. A listing could otherwise
    /// aim our probes at a stranger far away.
    fn may_probe(&self, ip: IpAddr, sender: IpAddr) -> bool {
        match Reach::of(ip) {
            // Another machine's loopback address would lead back to ours.
            Reach::Machine => self.source.ip.is_loopback(),
            Reach::Link | Reach::PrivateNetwork => true,
            Reach::Internet => ip == sender || self.is_near(ip),
        }
    }

    fn is_near(&self, ip: IpAddr) -> bool {
        self.served.iter().chain([&self.source]).any(|own| own.shares_network_with(ip))
    }
}

pub(super) fn multicast_group(source: &OwnAddress) -> SocketAddr {
    match source.ip {
        IpAddr::V4(_) => (GROUP_V4, MDNS_PORT).into(),
        IpAddr::V6(_) => SocketAddrV6::new(GROUP_V6, MDNS_PORT, 0, source.index).into(),
    }
}

/// The network's IPv4 broadcast address. A network of one or two addresses has none.
pub(super) fn broadcast_group(source: &OwnAddress) -> Option<SocketAddr> {
    let IpAddr::V4(ip) = source.ip else { return None };
    let hosts = u32::MAX.checked_shr(source.prefix.into()).filter(|&hosts| hosts > 1)?;
    (!ip.is_loopback()).then(|| (ip | Ipv4Addr::from_bits(hosts), BROADCAST_PORT).into())
}

pub(super) struct GroupSocket {
    pub attachment: Attachment,
    pub socket: UdpSocket,
    pub search: LanSearch,
}

impl GroupSocket {
    pub fn open(attachment: Attachment, search: LanSearch) -> io::Result<Self> {
        let socket = UdpSocket::from_std(join(&attachment.source, attachment.group)?.into());
        Ok(Self { attachment, socket, search })
    }

    /// Reads a bounded amount, and returns true if there may be more.
    pub fn receive(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        on_found: &mut impl FnMut(PlayerId, &[SocketAddr]),
    ) -> bool {
        let attachment = &self.attachment;
        let mut has_read = false;
        for _ in 0..BATCH {
            let (packet, from) = match self.socket.recv_from(buffer) {
                Ok((length, from)) => (&buffer[..length], from),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return false,
                Err(_) => continue,
            };
            has_read = true;
            if from.port() == attachment.group.port() {
                for listing in self.search.handle_packet(now, packet) {
                    let ips = listing
                        .addresses
                        .into_iter()
                        .filter(|&ip| attachment.may_probe(ip, from.ip()));
                    let addresses = ips.map(|ip| attachment.source.neighbour(ip, listing.port));
                    on_found(listing.id, &Vec::from_iter(addresses));
                }
            } else if attachment.is_near(from.ip())
                && let Some(answer) = self.search.handle_one_shot(now, packet)
            {
                self.socket.send_to(&answer, from).ok();
            }
        }
        // A socket that gives nothing but errors must not keep the loop awake.
        has_read
    }

    pub fn transmit(&mut self, now: Time) -> io::Result<()> {
        let mut outcome = Ok(());
        while let Some(packet) = self.search.poll_transmit(now) {
            outcome = self.socket.send_to(&packet, self.attachment.group).and(outcome);
        }
        outcome
    }

    /// Withdraws our records. If that is lost, they expire by themselves.
    pub fn say_goodbye(&self) {
        if let Some(packet) = self.search.goodbye() {
            self.socket.send_to(&packet, self.attachment.group).ok();
        }
    }
}

fn join(source: &OwnAddress, group: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(group), Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    // Every player on the machine shares the port, and so does the system's own responder.
    socket.set_reuse_address(true)?;
    #[cfg(all(unix, not(target_os = "linux")))]
    socket.set_reuse_port(true)?;
    if group.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    // Bound to the group, a socket takes no unicast from that responder. Only Linux allows it.
    let any = SocketAddr::new(address::any_like(group), group.port());
    socket.bind(&if cfg!(target_os = "linux") { group } else { any }.into())?;
    match source.ip {
        _ if !group.ip().is_multicast() => socket.set_broadcast(true)?,
        IpAddr::V4(ip) => {
            #[cfg(target_os = "linux")]
            socket.set_multicast_all_v4(false)?;
            socket.set_multicast_if_v4(&ip)?;
            socket.set_multicast_ttl_v4(255)?;
            socket.join_multicast_v4(&GROUP_V4, &ip)?;
        }
        IpAddr::V6(_) => {
            socket.set_multicast_if_v6(source.index)?;
            socket.set_multicast_hops_v6(255)?;
            socket.join_multicast_v6(&GROUP_V6, source.index)?;
        }
    }
    Ok(socket)
}
