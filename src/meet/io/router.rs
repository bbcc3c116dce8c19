//! Asks the home's router to forward a port to our socket (UPnP-IGD), and gives it back.

use std::io;
use std::iter::once;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use igd_next::PortMappingProtocol::UDP;
use igd_next::{Gateway, SearchOptions};
use mio::Waker;

use super::worker::{Channels, Worker};
use crate::link::socket::address::own_towards;
use crate::meet::internet::is_public;
use crate::meet::{News, Request};

/// If the program is killed, the router drops the port after this long.
const LEASE_SECONDS: u32 = 120;
const RENEW_GAP: Duration = Duration::from_secs(45);
/// A search is one multicast, which may be lost. The second leaves a slow router more time.
const FIRST_SEARCHES: &[Duration] = &[Duration::from_secs(1), Duration::from_secs(3)];
/// Nothing waits for these, so they have time for the slowest router.
const LATER_SEARCHES: &[Duration] = &[Duration::from_secs(10)];
const GIVE_BACK_WITHIN: Duration = Duration::from_secs(5);
const DESCRIPTION: &str = "t3";

pub(super) struct Router {
    pub worker: Worker,
    /// Set before the router is asked, so that an exit waits only if there may be a port to return.
    may_hold_a_port: Arc<AtomicBool>,
}

impl Router {
    pub fn start(waker: &Arc<Waker>, ip: Ipv4Addr, port: u16) -> io::Result<Self> {
        let may_hold_a_port = Arc::new(AtomicBool::new(false));
        let flag = may_hold_a_port.clone();
        let worker = Worker::start("router", waker, move |channels| {
            for times in
                once(FIRST_SEARCHES).chain(channels.requests.iter().map(|_| LATER_SEARCHES))
            {
                let gateway = find_gateway(ip, times);
                flag.store(gateway.is_some(), Ordering::SeqCst);
                match gateway.filter(|_| channels.sleep(Duration::ZERO)) {
                    Some(gateway) => hold_port(&channels, &gateway, ip, port),
                    None => channels.report(News::Forwarded(None)),
                }
                flag.store(false, Ordering::SeqCst);
            }
        })?;
        Ok(Self { worker, may_hold_a_port })
    }

    pub fn ask_again(&self) {
        self.worker.requests.try_send(Request::AskRouter).ok();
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

fn find_gateway(ip: Ipv4Addr, times: &[Duration]) -> Option<Gateway> {
    times.iter().find_map(|&time| {
        let mut options = SearchOptions::default();
        options.bind_addr = (ip, 0).into();
        options.timeout = Some(time);
        igd_next::search_gateway(options)
            .inspect_err(|why| log::info!("no UPnP router: {why}"))
            .ok()
    })
}

fn hold_port(channels: &Channels, gateway: &Gateway, ip: Ipv4Addr, port: u16) {
    let own = if ip.is_unspecified() { own_towards(gateway.addr) } else { Some(ip.into()) };
    let Some(local) = own.map(|ip| SocketAddr::new(ip, port)) else {
        return channels.report(News::Forwarded(None));
    };
    // Our own port comes first. Most routers send from it too, so the other side sees one address.
    let mut held = None;
    loop {
        let forwarded = forward(gateway, local, held.unwrap_or(port));
        held = forwarded.map(|outer| outer.port()).or(held);
        channels.report(News::Forwarded(forwarded));
        if held.is_none() || !channels.sleep(RENEW_GAP) {
            break;
        }
    }
    if let Some(Err(why)) = held.map(|port| gateway.remove_port(UDP, port)) {
        log::info!("the router keeps the port until its lease ends: {why}");
    }
}

/// A router whose outer address is private stands behind another, so its ports are of no use.
fn forward(gateway: &Gateway, local: SocketAddr, wanted: u16) -> Option<SocketAddr> {
    let outer = gateway.get_external_ip().ok().filter(|&ip| is_public((ip, wanted).into()))?;
    let port = match gateway.add_port(UDP, wanted, local, LEASE_SECONDS, DESCRIPTION) {
        Ok(()) => Ok(wanted),
        Err(_) => gateway.add_any_port(UDP, local, LEASE_SECONDS, DESCRIPTION),
    };
    let port = port.inspect_err(|why| log::info!("the router forwards no port: {why}")).ok()?;
    Some(SocketAddr::new(outer, port))
}
