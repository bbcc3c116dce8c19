//! Looks for players on every network that the game's socket is on, as interfaces come and go.

use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use mio::{Interest, Registry, Token};

use super::group::{Attachment, BROADCAST_PORT, GroupSocket, broadcast_group, multicast_group};
use crate::link::socket::address::{self, OwnAddress};
use crate::meet::wire::PlayerId;
use crate::meet::{LanSearch, Listing};
use crate::{Time, earliest};

/// The longest packet that RFC 6762 allows.
const MAX_PACKET: usize = 9000;
const MAX_SOCKETS: usize = 48;
/// While we are looking, the machine's addresses are read again this often.
const SCAN_EVERY: Duration = Duration::from_secs(1);
/// Multicast counts as blocked if none of our first three announcements is back after this long.
const CHECK_AFTER: Duration = Duration::from_millis(3500);

#[derive(Debug, Clone, Copy)]
enum Check {
    NotBegun,
    At(Time),
    Done,
}

pub(super) struct Lan {
    registry: Registry,
    token: Token,
    /// The game's own socket.
    local: SocketAddr,
    room: u32,
    id: PlayerId,
    sockets: Vec<GroupSocket>,
    buffer: Vec<u8>,
    scan_at: Option<Time>,
    check: Check,
    /// The addresses at which the game's socket may be reached, as of the last scan.
    pub reachable_at: Vec<OwnAddress>,
    multicast_error: Option<io::Error>,
}

impl Lan {
    pub fn new(
        registry: Registry,
        token: Token,
        local: SocketAddr,
        room: u32,
        id: PlayerId,
    ) -> Self {
        Self {
            registry,
            token,
            local,
            room,
            id,
            sockets: Vec::new(),
            buffer: vec![0; MAX_PACKET],
            scan_at: Some(Time::ZERO),
            check: Check::NotBegun,
            reachable_at: Vec::new(),
            multicast_error: None,
        }
    }

    /// Reads a bounded amount, and returns true if there may be more.
    pub fn receive(
        &mut self,
        now: Time,
        mut on_found: impl FnMut(PlayerId, &[SocketAddr]),
    ) -> bool {
        let mut has_more = false;
        for socket in &mut self.sockets {
            has_more |= socket.receive(now, &mut self.buffer, &mut on_found);
        }
        has_more
    }

    pub fn transmit(&mut self, now: Time, is_looking: bool) {
        if is_looking && self.scan_at.is_none_or(|at| now >= at) {
            self.scan(now);
            self.scan_at = Some(now + SCAN_EVERY);
        }
        self.scan_at = self.scan_at.filter(|_| is_looking);
        for socket in &mut self.sockets {
            socket.search.set_looking(now, is_looking);
            if let Err(error) = socket.transmit(now) {
                note_error(&mut self.multicast_error, socket.attachment.group, error);
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let check_at = if let Check::At(at) = self.check { Some(at) } else { None };
        let searches = self.sockets.iter().map(|open| open.search.poll_timeout());
        earliest(searches.chain([self.scan_at, check_at]))
    }

    /// Returns, once, why players on this network may not be found, if there is a reason.
    pub fn poll_trouble(&mut self, now: Time) -> Option<String> {
        match self.check {
            Check::NotBegun => self.check = Check::At(now + CHECK_AFTER),
            Check::At(at) if now >= at => {
                self.check = Check::Done;
                return self.trouble();
            }
            Check::At(_) | Check::Done => {}
        }
        None
    }

    fn trouble(&self) -> Option<String> {
        // A packet of ours has gone out and come back, on an interface that leads to the players.
        let working = self.sockets.iter().filter(|open| {
            let leads_out = !open.attachment.source.ip.is_loopback();
            open.search.hears_itself && (leads_out || self.local.ip().is_loopback())
        });
        let groups = Vec::from_iter(working.map(|open| open.attachment.group.ip()));
        if groups.iter().any(|group| group.is_multicast()) {
            return None;
        }
        let own = &self.reachable_at;
        if !self.local.ip().is_loopback() && own.iter().all(|own| own.ip.is_loopback()) {
            return Some(
                "This machine has no network, so only peers on this machine can be found.".into(),
            );
        }
        let error = self.multicast_error.as_ref().map(io::Error::to_string);
        let cause = error.unwrap_or("our own announcement does not come back".into());
        Some(if !groups.is_empty() {
            format!("Multicast is blocked here ({cause}), so t3 looks by broadcast alone.")
        } else {
            format!(
                "Multicast is blocked here ({cause}), so peers on this network may not be found.\n\
                 Let UDP port 5353 or {BROADCAST_PORT} through the firewall, or use --via SERVER on \
                 both sides."
            )
        })
    }

    fn scan(&mut self, now: Time) {
        let all = address::of_interfaces();
        self.reachable_at = address::served_by(self.local, &all);
        let wanted = attachments(&all, &self.reachable_at);
        self.sockets.retain(|open| wanted.contains(&open.attachment));
        for attachment in wanted {
            if self.sockets.iter().all(|open| open.attachment != attachment) {
                let group = attachment.group;
                match self.open(now, attachment) {
                    Ok(socket) => self.sockets.push(socket),
                    Err(error) => note_error(&mut self.multicast_error, group, error),
                }
            }
        }
    }

    fn open(&self, now: Time, attachment: Attachment) -> io::Result<GroupSocket> {
        let addresses = Vec::from_iter(attachment.served.iter().map(|own| own.ip));
        log::info!(
            "announcing {addresses:?} to {} on {}",
            attachment.group,
            attachment.source.interface
        );
        let listing = Listing { room: self.room, id: self.id, port: self.local.port(), addresses };
        let mut open = GroupSocket::open(attachment, LanSearch::new(now, listing))?;
        self.registry.register(&mut open.socket, self.token, Interest::READABLE)?;
        Ok(open)
    }
}

impl Drop for Lan {
    fn drop(&mut self) {
        self.sockets.iter().for_each(GroupSocket::say_goodbye);
    }
}

fn note_error(last: &mut Option<io::Error>, group: SocketAddr, error: io::Error) {
    log::debug!("cannot announce to {group}: {error}");
    if group.ip().is_multicast() {
        *last = Some(error);
    }
}

/// One attachment for each group on each interface that has an address of the game's socket.
fn attachments(all: &[OwnAddress], served: &[OwnAddress]) -> Vec<Attachment> {
    let mut attachments: Vec<Attachment> = Vec::new();
    // The loopback interface has no IPv6 multicast. It may have other addresses than 127.0.0.1,
    // as under WSL, but that one must stand for it.
    let mut sources = Vec::from_iter(all.iter().filter(|own| own.ip != Ipv6Addr::LOCALHOST));
    sources.sort_by_key(|own| !own.ip.is_loopback());
    for source in sources {
        let served = Vec::from_iter(served.iter().filter(|own| own.index == source.index).cloned());
        let broadcast = broadcast_group(source).filter(|_| served.contains(source));
        for group in [multicast_group(source)].into_iter().chain(broadcast) {
            let is_it =
                |made: &Attachment| (made.source.index, made.group) == (source.index, group);
            if !served.is_empty() && !attachments.iter().any(is_it) {
                attachments.push(Attachment {
                    source: source.clone(),
                    group,
                    served: served.clone(),
                });
            }
        }
    }
    attachments.truncate(MAX_SOCKETS);
    attachments
}
