//! Asks the home's router to forward a port to our socket (UPnP-IGD), and gives it back.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use mio::Waker;

use super::upnp::{CallError, Connection, SEARCH_TARGETS, Search};
use super::worker::{Channels, Worker};
use crate::link::socket::address::own_towards;
use crate::meet::internet::is_public;
use crate::meet::{News, Outside, Request};

/// If the program is killed, the router drops the port after this long.
const LEASE_SECONDS: u32 = 120;
/// The lease that never ends. Some routers give no other.
const PERMANENT: u32 = 0;
const RENEW_GAP: Duration = Duration::from_secs(45);
/// A search is a multicast, which may be lost. The second leaves a slow router more time.
const FIRST_SEARCHES: &[Duration] = &[Duration::from_secs(1), Duration::from_secs(3)];
/// Nothing waits for these, so they have time for the slowest router.
const LATER_SEARCHES: &[Duration] = &[Duration::from_secs(10)];
const GIVE_BACK_WITHIN: Duration = Duration::from_secs(5);
const DESCRIPTION: &str = "t3";
/// How many outer ports are tried at random, if the socket's own is refused.
const OTHER_PORTS: usize = 3;
/// How many of the router's mappings are read, to find those that a killed run has left.
const MAX_MAPPINGS: usize = 128;
/// UPnP's error `ConflictInMappingEntry`: another machine has the port.
const PORT_IS_TAKEN: CallError = CallError::Refused(Some(718));

/// The event loop's handle to the thread that talks to the router.
pub(super) struct Router {
    pub worker: Worker,
    /// Set before the router is asked, so that an exit waits only if there may be a port to return.
    may_hold_a_port: Arc<AtomicBool>,
}

impl Router {
    pub fn start(waker: &Arc<Waker>, ip: Ipv4Addr, port: u16) -> io::Result<Self> {
        let flag = Arc::new(AtomicBool::new(false));
        let may_hold_a_port = flag.clone();
        let worker = Worker::start("router", waker, move |channels| {
            PortMapper { channels, ip, port, outside: None, may_hold_a_port }.run();
        })?;
        Ok(Self { worker, may_hold_a_port: flag })
    }

    /// Waits a moment for the port to be given back. A mere drop does not wait.
    pub fn finish(self) {
        let Worker { requests, news } = self.worker;
        drop(requests);
        if self.may_hold_a_port.load(Ordering::SeqCst) {
            while news.recv_timeout(GIVE_BACK_WITHIN).is_ok() {}
        }
    }
}

/// The event loop has gone, so the thread must end.
struct Stopped;

/// The thread's state.
struct PortMapper {
    channels: Channels,
    ip: Ipv4Addr,
    port: u16,
    outside: Option<Outside>,
    may_hold_a_port: Arc<AtomicBool>,
}

impl PortMapper {
    fn run(&mut self) {
        let mut searches = FIRST_SEARCHES;
        while self.get_and_hold_a_port(searches).is_ok() {
            searches = LATER_SEARCHES;
        }
    }

    /// Returns when it is time to search again.
    fn get_and_hold_a_port(&mut self, searches: &[Duration]) -> Result<(), Stopped> {
        let Some(mapping) = self.search(searches)? else {
            self.channels.report(News::Forwarded(None));
            return self.wait(Duration::MAX);
        };
        let outcome = self.hold(&mapping);
        mapping.delete();
        self.may_hold_a_port.store(false, Ordering::SeqCst);
        outcome?;
        self.wait(Duration::ZERO)
    }

    /// Sleeps until the time is over or the router is asked for again.
    fn wait(&mut self, time: Duration) -> Result<(), Stopped> {
        match self.channels.requests.recv_timeout(time) {
            Ok(Request::AskRouter(outside)) => self.outside = outside,
            Err(RecvTimeoutError::Disconnected) => return Err(Stopped),
            Ok(_) | Err(RecvTimeoutError::Timeout) => {}
        }
        Ok(())
    }

    /// Tries every connection of every device that answers, until one forwards a port.
    fn search(&mut self, searches: &[Duration]) -> Result<Option<Mapping>, Stopped> {
        let mut has_found_a_router = false;
        for &time in searches {
            // The first search leaves out the target that every television answers to.
            let count = SEARCH_TARGETS.len() - usize::from(time == FIRST_SEARCHES[0]);
            let Ok(search) = Search::start(self.ip, &SEARCH_TARGETS[..count], time) else { break };
            for mut connections in search {
                has_found_a_router |= !connections.is_empty();
                connections.sort_by_cached_key(is_down);
                for connection in connections {
                    if let Some(mapping) = self.try_connection(connection)? {
                        return Ok(Some(mapping));
                    }
                }
            }
        }
        if has_found_a_router {
            self.channels.report(News::RouterGivesNoPort);
        }
        Ok(None)
    }

    fn try_connection(&mut self, connection: Connection) -> Result<Option<Mapping>, Stopped> {
        let bound = Some(IpAddr::V4(self.ip)).filter(|ip| !ip.is_unspecified());
        let own_ip = bound.or_else(|| own_towards((connection.device, 1900).into()));
        let Some((own_ip, outer_ip)) = own_ip.zip(self.outer_ip(&connection)) else {
            return Ok(None);
        };
        let mut mapping = Mapping {
            connection,
            inner: SocketAddr::new(own_ip, self.port),
            outer: SocketAddr::new(outer_ip, self.port),
            lease: LEASE_SECONDS,
        };
        self.may_hold_a_port.store(true, Ordering::SeqCst);
        self.wait(Duration::ZERO)?;
        if mapping.create() {
            return Ok(Some(mapping));
        }
        self.may_hold_a_port.store(false, Ordering::SeqCst);
        self.wait(Duration::ZERO)?;
        Ok(None)
    }

    /// The connection's public address, if a port on it is of use. A router whose outer address is
    /// private stands behind another, and one that the DHT does not see is not on our path.
    fn outer_ip(&self, connection: &Connection) -> Option<IpAddr> {
        let answer = connection.call("GetExternalIPAddress", "").unwrap_or_default();
        let told = answer.get("NewExternalIPAddress").and_then(|ip| ip.parse::<IpAddr>().ok());
        match (told.filter(|ip| !ip.is_unspecified()), self.outside) {
            (Some(ip), None) => Some(ip).filter(|&ip| is_public((ip, self.port).into())),
            (Some(ip), Some(outside)) => Some(ip).filter(|&ip| ip == outside.ip),
            // Some routers forward ports, but do not tell their address.
            (None, Some(outside)) if outside.is_next_hop && !is_down(connection) => {
                Some(outside.ip)
            }
            (None, _) => None,
        }
    }

    /// Renews the mapping until it is of no more use. A permanent one is renewed too, as a router
    /// forgets it in a restart.
    fn hold(&mut self, mapping: &Mapping) -> Result<(), Stopped> {
        self.channels.report(News::Forwarded(Some(mapping.outer)));
        if mapping.lease == PERMANENT {
            self.delete_leftovers(mapping)?;
        }
        loop {
            self.wait(RENEW_GAP)?;
            let outer_ip = self.outer_ip(&mapping.connection);
            // Some routers refuse to renew, and give the port again only once it is deleted.
            if outer_ip != Some(mapping.outer.ip()) || mapping.add().is_err() {
                return Ok(());
            }
            self.channels.report(News::Forwarded(Some(mapping.outer)));
        }
    }

    /// Deletes the permanent mappings that killed runs of `t3` on this machine have left.
    fn delete_leftovers(&mut self, ours: &Mapping) -> Result<(), Stopped> {
        let mut leftovers = Vec::new();
        for index in 0..MAX_MAPPINGS {
            self.wait(Duration::ZERO)?;
            let arguments = format!("<NewPortMappingIndex>{index}</NewPortMappingIndex>");
            let Ok(entry) = ours.connection.call("GetGenericPortMappingEntry", &arguments) else {
                break;
            };
            let port = |name| entry.get(name).and_then(|port| port.parse::<u16>().ok());
            if entry.get("NewPortMappingDescription") == Some(DESCRIPTION)
                && entry.get("NewProtocol") == Some("UDP")
                && entry.get("NewInternalClient") == Some(&ours.inner.ip().to_string())
                && port("NewInternalPort").is_some_and(|port| !is_in_use(ours.inner.ip(), port))
            {
                leftovers.extend(port("NewExternalPort"));
            }
        }
        for port in leftovers {
            ours.connection.call("DeletePortMapping", &mapping_key(port)).ok();
        }
        Ok(())
    }
}

/// Returns true if the connection says that it is not connected. Not all can say.
fn is_down(connection: &Connection) -> bool {
    let answer = connection.call("GetStatusInfo", "").unwrap_or_default();
    answer.get("NewConnectionStatus").is_some_and(|status| !["Connected", "Up"].contains(&status))
}

/// Windows lets a socket on one address share its port with a socket on all, so both are tried.
fn is_in_use(ip: IpAddr, port: u16) -> bool {
    [ip, Ipv4Addr::UNSPECIFIED.into()]
        .into_iter()
        .any(|ip| UdpSocket::bind((ip, port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse))
}

/// The arguments that name a mapping.
fn mapping_key(outer_port: u16) -> String {
    format!(
        "<NewRemoteHost></NewRemoteHost><NewExternalPort>{outer_port}</NewExternalPort>\
         <NewProtocol>UDP</NewProtocol>"
    )
}

/// A port that a router forwards from `outer` to `inner`.
struct Mapping {
    connection: Connection,
    inner: SocketAddr,
    outer: SocketAddr,
    lease: u32,
}

impl Mapping {
    /// Finds an outer port and a lease that the router accepts. Returns false if there are none.
    ///
    /// Our own port comes first: most routers send from it too, and some forward no other. The
    /// error for a timed lease should be 725, and for a taken port 718, but routers also give 402,
    /// 501 and codes of their own. So each refusal is followed by the next thing to try.
    fn create(&mut self) -> bool {
        let others = [(); OTHER_PORTS].map(|()| rand::random_range(10_000..60_000));
        for port in [self.inner.port()].into_iter().chain(others) {
            self.outer.set_port(port);
            for lease in [LEASE_SECONDS, PERMANENT] {
                self.lease = lease;
                match self.add() {
                    Ok(()) => return true,
                    Err(PORT_IS_TAKEN) => break,
                    Err(CallError::Refused(_)) => {}
                    Err(CallError::NoAnswer) => {
                        // It may have made the mapping all the same.
                        self.delete();
                        return false;
                    }
                }
            }
        }
        false
    }

    fn add(&self) -> Result<(), CallError> {
        let arguments = format!(
            "{}<NewInternalPort>{}</NewInternalPort><NewInternalClient>{}</NewInternalClient>\
             <NewEnabled>1</NewEnabled>\
             <NewPortMappingDescription>{DESCRIPTION}</NewPortMappingDescription>\
             <NewLeaseDuration>{}</NewLeaseDuration>",
            mapping_key(self.outer.port()),
            self.inner.port(),
            self.inner.ip(),
            self.lease
        );
        self.connection.call("AddPortMapping", &arguments).map(drop)
    }

    /// Gives the port back, unless the router has given it to another machine by now.
    fn delete(&self) {
        let key = mapping_key(self.outer.port());
        let entry = self.connection.call("GetSpecificPortMappingEntry", &key).unwrap_or_default();
        let holder = entry.get("NewInternalClient").and_then(|ip| ip.parse::<IpAddr>().ok());
        if holder.is_none_or(|ip| ip == self.inner.ip()) {
            self.connection.call("DeletePortMapping", &key).ok();
        }
    }
}
