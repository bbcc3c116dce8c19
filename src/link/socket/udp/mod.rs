//! A UDP socket that answers each sender from the address that the sender called.
//!
//! A machine may have many addresses, and the system would pick one by its routes alone. A
//! firewall or NAT at the caller drops an answer from any other address (RFC 1122, 4.1.3.5).

mod called;
mod offload;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod pktinfo;

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use called::CalledAddresses;
use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};
pub(super) use offload::Batch;
use offload::Offload;
use socket2::SockRef;

use crate::link::canonical;
use crate::link::wire::{BASE_DATAGRAM, MAX_DATAGRAM, SMALL_DATAGRAM};

/// Holds any datagram whole, so that a long one is never cut down to a valid one.
pub const RECEIVE_BUFFER: usize = 1 << 16;
/// So many datagrams are read before timers and input get their turn.
pub const BATCH: usize = 256;
/// As much as a link may have in flight. With Linux's default, a burst on loopback overflows.
const DEEP_QUEUE: usize = 4 << 20;
/// After this many errors in a row, the rest of the loop gets its turn.
const MAX_RECEIVE_ERRORS: usize = 256;
/// A name may have up to eight addresses, and a call needs only one of them to work.
const FAILURES_TO_WARN_OF: u32 = 8;
/// How much longer IPv6's header is than IPv4's.
const IPV6_EXTRA: usize = 20;

/// Room for what one system call can bring. Memory that no datagram reaches is never touched.
pub(super) type Buffers = [Vec<u8>; 16];

struct DatagramInfo {
    pub length: usize,
    /// The system may join datagrams of one sender. All but the last then have this length.
    pub segment: usize,
    pub from: SocketAddr,
    /// The address of ours that it was sent to.
    pub called: Option<IpAddr>,
}

/// The system calls that a socket uses.
enum Calls {
    /// The socket has only one address, or the system cannot tell them apart.
    Plain,
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    PacketInfo(pktinfo::PacketInfo),
    Offload(Offload),
}

impl Calls {
    /// Those that tell which address was called.
    fn with_addresses(socket: &UdpSocket) -> io::Result<Self> {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        let calls = pktinfo::PacketInfo::enable(socket).map(Self::PacketInfo);
        #[cfg(not(any(target_os = "linux", target_os = "macos")))]
        let calls = Offload::enable(socket).map(Self::Offload);
        calls
    }
}

pub struct Udp {
    socket: UdpSocket,
    pub address: SocketAddr,
    calls: Calls,
    called: RefCell<CalledAddresses>,
    last_failure: Option<ErrorKind>,
    failures_in_a_row: u32,
    /// Taken by the loop.
    pub warning: Option<String>,
}

impl Udp {
    /// Opens `port` as [`address::bind`](super::address::bind) does.
    #[cfg(feature = "meet")]
    pub fn bind(ip: Option<IpAddr>, port: u16) -> io::Result<Self> {
        Self::new(super::address::bind(socket2::Type::DGRAM, ip, port)?.into())
    }

    pub fn new(socket: std::net::UdpSocket) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let socket = UdpSocket::from_std(socket);
        let address = socket.local_addr()?;
        let mut calls = Calls::Plain;
        if address.ip().is_unspecified() {
            match Calls::with_addresses(&socket) {
                Ok(with_addresses) => calls = with_addresses,
                Err(error) => log::info!("the system will pick the source of each answer: {error}"),
            }
        }
        let called = RefCell::default();
        Ok(Self {
            socket,
            address,
            calls,
            called,
            last_failure: None,
            failures_in_a_row: 0,
            warning: None,
        })
    }

    pub fn register(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        registry.register(&mut self.socket, token, Interest::READABLE)
    }

    /// For a socket with many senders, or with bursts. The system may grant less.
    pub fn deepen_queue(&self) {
        let socket = SockRef::from(&self.socket);
        socket.set_recv_buffer_size(DEEP_QUEUE).ok();
        socket.set_send_buffer_size(DEEP_QUEUE).ok();
    }

    /// From now on datagrams travel in batches, and are never fragmented. Read them with
    /// [`receive_many`](Self::receive_many).
    pub(super) fn enable_batches(&mut self) {
        if !matches!(self.calls, Calls::Offload(_)) {
            match Offload::enable(&self.socket) {
                Ok(offload) => self.calls = Calls::Offload(offload),
                Err(error) => log::info!("datagrams will travel one by one: {error}"),
            }
        }
    }

    pub(super) fn max_segments(&self) -> usize {
        if let Calls::Offload(offload) = &self.calls { offload.max_segments() } else { 1 }
    }

    /// The largest datagram that is worth a probe. With fragments, every probe would arrive.
    pub(super) fn max_datagram(&self, to: SocketAddr) -> usize {
        match &self.calls {
            Calls::Offload(offload) if !offload.may_fragment() => {
                MAX_DATAGRAM - if to.is_ipv6() { IPV6_EXTRA } else { 0 }
            }
            _ => BASE_DATAGRAM,
        }
    }

    pub fn can_reach(&self, to: SocketAddr) -> bool {
        self.address.is_ipv6() == to.is_ipv6() || self.address.ip() == Ipv6Addr::UNSPECIFIED
    }

    /// Which of our addresses `sender` called last, or failing that any port of its machine did.
    pub fn called_address(&self, sender: SocketAddr) -> Option<IpAddr> {
        self.called.borrow_mut().get(canonical(sender)).map(|ip| ip.to_canonical())
    }

    /// `None` once the queue is empty.
    pub fn receive<'a>(&self, buffer: &'a mut [u8]) -> Option<(SocketAddr, &'a [u8])> {
        let read = || match &self.calls {
            Calls::Plain => {
                let (length, from) = self.socket.recv_from(buffer)?;
                Ok(DatagramInfo { length, segment: length, from, called: None })
            }
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            Calls::PacketInfo(calls) => calls.receive(&self.socket, buffer),
            Calls::Offload(calls) => {
                calls.receive(&self.socket, [buffer])?.next().ok_or(ErrorKind::WouldBlock.into())
            }
        };
        let info = self.socket.try_io(|| read_past_errors(read)).ok()?;
        // Where the system has joined datagrams unasked, all but the first count as lost.
        Some((self.note_sender(&info), &buffer[..info.length.min(info.segment)]))
    }

    /// Gives `handle` each datagram that one system call brings, and tells whether there may be
    /// more.
    pub(super) fn receive_many(
        &self,
        buffers: &mut Buffers,
        mut handle: impl FnMut(SocketAddr, &[u8]),
    ) -> bool {
        let Calls::Offload(calls) = &self.calls else {
            return self
                .receive(&mut buffers[0])
                .map(|(from, bytes)| handle(from, bytes))
                .is_some();
        };
        let read = || calls.receive(&self.socket, buffers.each_mut().map(|buffer| &mut buffer[..]));
        let Ok(filled) = self.socket.try_io(|| read_past_errors(read)) else { return false };
        // Linux fills every buffer that it can, which saves asking again.
        let is_empty = cfg!(target_os = "linux") && filled.len() < buffers.len();
        for (info, buffer) in filled.zip(buffers) {
            let from = self.note_sender(&info);
            buffer[..info.length].chunks(info.segment.max(1)).for_each(|bytes| handle(from, bytes));
        }
        !is_empty
    }

    fn note_sender(&self, info: &DatagramInfo) -> SocketAddr {
        let from = canonical(info.from);
        if let Some(ip) = info.called.filter(|ip| !ip.to_canonical().is_multicast())
            && self.address.ip().is_unspecified()
        {
            self.called.borrow_mut().record(from, ip);
        }
        from
    }

    /// A datagram that cannot be sent is one more lost datagram.
    pub fn send(&mut self, to: SocketAddr, bytes: &[u8]) {
        let sent = self.try_send(to, bytes);
        self.warn_of_failure(to, sent);
    }

    fn warn_of_failure(&mut self, to: SocketAddr, sent: io::Result<()>) {
        use ErrorKind::{ConnectionRefused, Interrupted, WouldBlock};
        let error = match sent {
            Ok(()) => {
                self.failures_in_a_row = 0;
                return;
            }
            Err(error) if matches!(error.kind(), WouldBlock | Interrupted | ConnectionRefused) => {
                return;
            }
            Err(error) => error,
        };
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        if self.failures_in_a_row >= FAILURES_TO_WARN_OF
            && self.last_failure.replace(error.kind()) != Some(error.kind())
        {
            let next_step = "Check the network and the firewall. Still trying";
            self.warning = Some(format!("Cannot send to {to}: {error}. {next_step}."));
        }
    }

    /// Sends an IPv4 datagram that goes no further than `hops` routers.
    pub fn send_with_ttl(&mut self, to: SocketAddr, bytes: &[u8], hops: u32) -> io::Result<()> {
        let usual = self.replace_ttl(hops)?;
        let sent = self.try_send(to, bytes);
        self.replace_ttl(usual).and(sent)
    }

    fn replace_ttl(&self, hops: u32) -> io::Result<u32> {
        let socket = SockRef::from(&self.socket);
        // On a socket for both families, macOS gives IPv4 datagrams the limit of IPv6.
        if cfg!(target_os = "macos") && self.address.is_ipv6() {
            socket.unicast_hops_v6().and_then(|old| socket.set_unicast_hops_v6(hops).map(|()| old))
        } else {
            socket.ttl_v4().and_then(|old| socket.set_ttl_v4(hops).map(|()| old))
        }
    }

    pub fn try_send(&mut self, to: SocketAddr, bytes: &[u8]) -> io::Result<()> {
        let source = self.called.get_mut().next_source(canonical(to));
        self.send_from(source, to, bytes, bytes.len())
    }

    /// Adds the datagram that was just appended to the batch's bytes, and sends what must leave.
    pub(super) fn add_to_batch(&mut self, batch: &mut Batch, to: SocketAddr) {
        while !batch.take_last(to) {
            self.send_batch(batch);
        }
        if batch.is_full() {
            self.send_batch(batch);
        }
    }

    pub(super) fn send_batch(&mut self, batch: &mut Batch) {
        let Some(to) = batch.to else { return };
        let called = self.called.get_mut();
        let source = if batch.is_peer_answering { called.get(to) } else { called.next_source(to) };
        let sent = self.send_from(source, to, &batch.bytes[..batch.length], batch.segment);
        // The link finds out by itself that a path needs smaller datagrams.
        if sent.is_ok() || batch.segment <= SMALL_DATAGRAM {
            self.warn_of_failure(to, sent);
        }
        batch.clear();
    }

    fn send_from(
        &self,
        source: Option<IpAddr>,
        to: SocketAddr,
        bytes: &[u8],
        segment: usize,
    ) -> io::Result<()> {
        use ErrorKind::{PermissionDenied, WouldBlock};
        let to = match (self.address, to) {
            (SocketAddr::V6(_), SocketAddr::V4(v4)) => (v4.ip().to_ipv6_mapped(), to.port()).into(),
            _ => to,
        };
        let send = |source| match (&self.calls, source) {
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            (Calls::PacketInfo(calls), Some(ip)) => calls.send(&self.socket, ip, to, bytes),
            (Calls::Offload(calls), _) => calls.send(&self.socket, source, to, bytes, segment),
            _ => self.socket.send_to(bytes, to).map(drop),
        };
        match send(source) {
            // The machine has lost that address, or it was a broadcast address.
            Err(error)
                if source.is_some() && !matches!(error.kind(), WouldBlock | PermissionDenied) =>
            {
                send(None)
            }
            sent => sent,
        }
    }
}

/// The only error that this returns is `WouldBlock`.
///
/// Windows reports here what became of earlier datagrams, such as WSAECONNRESET and WSAENETRESET.
/// There mio watches a socket again only after `WouldBlock`, so any other ending leaves it deaf.
fn read_past_errors<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..MAX_RECEIVE_ERRORS {
        match read() {
            Err(error) if error.kind() != ErrorKind::WouldBlock => {
                log::debug!("reading on after an error: {error}");
            }
            outcome => return outcome,
        }
    }
    Err(ErrorKind::WouldBlock.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const WSAENETRESET: i32 = 10052;

    #[test]
    fn a_datagram_behind_unexpected_errors_is_still_read() {
        let error = || Err(io::Error::from_raw_os_error(WSAENETRESET));
        let mut queue = [error(), Err(ErrorKind::HostUnreachable.into()), Ok("move")].into_iter();
        assert_eq!(read_past_errors(|| queue.next().unwrap()).unwrap(), "move");
    }

    #[test]
    fn endless_errors_end_as_an_empty_queue_does() {
        let outcome = read_past_errors::<()>(|| Err(io::Error::from_raw_os_error(WSAENETRESET)));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}
