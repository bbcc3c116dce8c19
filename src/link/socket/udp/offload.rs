//! Many datagrams in one system call, with `quinn-udp`: segmentation offload (GSO) on the way out,
//! and its counterpart (GRO) on the way in.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};

use mio::net::UdpSocket;
use quinn_udp::{RecvMeta, UdpSocketState};

use super::DatagramInfo;

/// The system takes a batch as one long datagram, so it has to fit one.
const MAX_BATCH_BYTES: usize = 65_000;

pub(super) struct Offload(UdpSocketState);

impl Offload {
    pub fn enable(socket: &UdpSocket) -> io::Result<Self> {
        UdpSocketState::new(socket.into()).map(Self)
    }

    pub fn max_segments(&self) -> usize {
        self.0.max_gso_segments()
    }

    pub fn may_fragment(&self) -> bool {
        self.0.may_fragment()
    }

    /// Fills as many of the `buffers` as the system has datagrams for.
    pub fn receive<const N: usize>(
        &self,
        socket: &UdpSocket,
        buffers: [&mut [u8]; N],
    ) -> io::Result<impl ExactSizeIterator<Item = DatagramInfo> + use<N>> {
        let mut meta = [RecvMeta::default(); N];
        let count = self.0.recv(socket.into(), &mut buffers.map(IoSliceMut::new), &mut meta)?;
        Ok(meta.into_iter().take(count).map(|RecvMeta { addr, len, stride, dst_ip, .. }| {
            DatagramInfo { length: len, segment: stride, from: addr, called: dst_ip }
        }))
    }

    pub fn send(
        &self,
        socket: &UdpSocket,
        src_ip: Option<IpAddr>,
        destination: SocketAddr,
        contents: &[u8],
        segment: usize,
    ) -> io::Result<()> {
        let segment_size = Some(segment);
        let transmit =
            quinn_udp::Transmit { destination, ecn: None, contents, segment_size, src_ip };
        self.0.try_send(socket.into(), &transmit)
    }
}

/// Datagrams that can leave in one call. They have one destination, and all but the last have one
/// length. Each is written straight into `bytes`, and sealed there.
#[derive(Debug, Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    pub max_segments: usize,
    /// While it is, the way to the peer is not in doubt, however much leaves between two answers.
    pub is_peer_answering: bool,
    pub(super) to: Option<SocketAddr>,
    /// The datagrams in the batch fill this much of `bytes`.
    pub(super) length: usize,
    pub(super) segment: usize,
}

impl Batch {
    /// Takes in the datagram that was just appended to `bytes`. Returns false if the batch must be
    /// sent first.
    pub(super) fn take_last(&mut self, to: SocketAddr) -> bool {
        let size = self.bytes.len() - self.length;
        // A long datagram before a short one may be a probe. If the system refused such a batch
        // for its size, `quinn-udp` would conclude that it can send no batches at all.
        let is_tail = size < self.segment && self.length > self.segment;
        if self.to.is_none() {
            self.to = Some(to);
            self.segment = size;
        } else if self.to != Some(to) || size == 0 || (size != self.segment && !is_tail) {
            return false;
        }
        self.length = self.bytes.len();
        true
    }

    pub(super) fn is_full(&self) -> bool {
        let most = MAX_BATCH_BYTES.min(self.max_segments * self.segment);
        !self.length.is_multiple_of(self.segment) || self.length + self.segment > most
    }

    /// Forgets the datagrams that were taken in.
    pub(super) fn clear(&mut self) {
        self.bytes.drain(..self.length);
        self.length = 0;
        self.to = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of the datagrams, given as a port and a length, go into one batch.
    fn taken(datagrams: &[(u16, usize)], max_segments: usize) -> usize {
        let mut batch = Batch { max_segments, ..Batch::default() };
        let fits = |&&(port, length): &&(u16, usize)| {
            let has_room = batch.to.is_none() || !batch.is_full();
            batch.bytes.extend(vec![0; length]);
            has_room && batch.take_last(([127, 0, 0, 1], port).into())
        };
        datagrams.iter().take_while(fits).count()
    }

    #[test]
    fn a_batch_holds_only_what_the_system_can_cut_apart_again() {
        assert_eq!(taken(&[(1, 100), (1, 100), (1, 50), (1, 50)], 64), 3);
        assert_eq!(taken(&[(1, 100), (1, 101)], 64), 1);
        assert_eq!(taken(&[(1, 100), (2, 100)], 64), 1);
        assert_eq!(taken(&[(1, 100); 99], 64), 64);
        assert_eq!(taken(&[(1, 1200); 99], 64), 54);
        assert_eq!(taken(&[(1, 100), (1, 10)], 1), 1);
    }
}
