//! Many peers on one port.

use std::collections::VecDeque;
use std::fmt;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use super::driver::{Driver, Port};
use super::peers::{Callers, Equip, Peers};
use super::udp::Udp;
use super::{Pending, Socket, SocketError};
use crate::link::layer::Direct;
use crate::link::{Config, Ending, Table};

/// A port that many peers can call. Each gets its own [`Socket`], and may change its address.
///
/// ```
/// use t3::link::{Listener, Socket};
///
/// let listener = Listener::bind("127.0.0.1:0")?;
/// let mut client = Socket::connect("127.0.0.1:0", listener.local_addr())?;
/// let mut served = listener.accept()?;
/// client.send(b"hello")?;
/// assert_eq!(served.recv()?.as_deref(), Some(&b"hello"[..]));
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// One thread serves the port and all its sockets. They go on working when the listener is
/// dropped. A program that is restarted calls as a new peer. If it has the same address as before,
/// its old socket fails with `ConnectionReset`.
pub struct Listener {
    driver: Arc<Driver>,
}

impl Listener {
    /// Binds `local`, and answers callers from now on.
    ///
    /// # Errors
    /// The system's, if the address cannot be bound.
    pub fn bind(local: impl ToSocketAddrs) -> io::Result<Self> {
        Self::with_config(UdpSocket::bind(local)?, Config::listening())
    }

    /// Answers callers on the terms of `config`, whose `peer` is ignored.
    ///
    /// # Errors
    /// The system's, if it has no thread or descriptor to spare.
    pub fn with_config(socket: UdpSocket, config: Config) -> io::Result<Self> {
        Self::with_layers(
            Udp::new(socket)?,
            config,
            Box::new(|| (Box::new(Direct), Box::new(|_| ()))),
        )
    }

    pub(crate) fn with_layers(udp: Udp, config: Config, equip: Equip) -> io::Result<Self> {
        let callers = Callers {
            equip,
            table: Table::of_members(config, rand::random()),
            waiting: VecDeque::new(),
            arrived: Arc::default(),
            is_open: true,
        };
        let driver = Driver::start(udp, |_, _| Ok(Peers::Many(Box::new(callers))))?;
        Ok(Self { driver })
    }

    /// The address that was bound.
    pub fn local_addr(&self) -> SocketAddr {
        self.driver.shared.address
    }

    /// With this many peers, accepted or not, further callers are refused as busy. It is 1,024,
    /// unless changed.
    pub fn set_max_peers(&self, most: usize) {
        callers(&mut self.driver.shared.lock()).table.limit_peers(most);
    }

    /// Waits for the next peer. Callers with a wrong secret never get this far.
    ///
    /// # Errors
    /// `ConnectionAborted`, if the system has stopped the port's thread.
    pub fn accept(&self) -> io::Result<Socket> {
        self.accept_timeout(Duration::MAX)
    }

    /// Like [`accept`](Self::accept), but waits no longer than `timeout`.
    ///
    /// # Errors
    /// `WouldBlock`, if nobody has called by then.
    pub fn accept_timeout(&self, timeout: Duration) -> io::Result<Socket> {
        let shared = &self.driver.shared;
        let deadline = shared.deadline(Some(timeout));
        let mut port = shared.lock();
        loop {
            let Callers { waiting, arrived, is_open, .. } = callers(&mut port);
            if let Some(id) = waiting.pop_front() {
                drop(port);
                return Pending::of(&self.driver, id).wait();
            } else if !*is_open {
                return Err(SocketError::Ended(Ending::Aborted).into());
            } else if shared.now() >= deadline {
                return Err(SocketError::NoCaller.into());
            }
            let arrived = arrived.clone();
            port = shared.wait(port, &arrived, deadline);
        }
    }
}

fn callers(port: &mut Port) -> &mut Callers {
    let Peers::Many(callers) = &mut port.peers else { unreachable!("a listener has a table") };
    callers
}

impl Drop for Listener {
    /// Peers that were never accepted get a reset.
    fn drop(&mut self) {
        let shared = &self.driver.shared;
        let mut port = shared.lock();
        let now = shared.now();
        callers(&mut port).is_open = false;
        for id in std::mem::take(&mut callers(&mut port).waiting) {
            if let Some(peer) = port.peers.get(id) {
                peer.halves = 0;
                peer.session.abort(now);
            }
            port.settle(now, id);
        }
        shared.unlock(port);
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Listener").field("local", &self.local_addr()).finish()
    }
}
