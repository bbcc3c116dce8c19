//! Bulk throughput on real loopback sockets, with a thread for each side.

use std::io;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use rusty_enet::{Event, Host, HostSettings, Packet};
use t3::link::{Config, Socket};

use crate::targets::Verdict;

const MESSAGE: [u8; 1000] = [7; 1000];
const ROUNDS: usize = 5;
/// ENet's queue has no bound, and a long one slows it. So its sender stays this many messages
/// ahead.
const ENET_AHEAD: usize = 96;

fn sockets() -> io::Result<[UdpSocket; 2]> {
    Ok([UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?])
}

/// The time from connecting until `count` messages have arrived.
fn t3(count: usize) -> io::Result<Duration> {
    let [ours, theirs] = sockets()?;
    let config = Config::calling([ours.local_addr()?]);
    let sender = thread::spawn(move || {
        let mut socket = Socket::with_config(theirs, config)?;
        (0..count).try_for_each(|_| socket.send(&MESSAGE))?;
        socket.close()
    });
    let (mut socket, started) = (Socket::with_config(ours, Config::listening())?, Instant::now());
    for _ in 0..count {
        assert_eq!(socket.recv()?.as_deref(), Some(&MESSAGE[..]));
    }
    let elapsed = started.elapsed();
    socket.close()?;
    sender.join().expect("the sender does not panic").map(|()| elapsed)
}

/// Both of ENet's sides are serviced without a pause.
fn enet(count: usize) -> io::Result<Duration> {
    let [ours, theirs] = sockets()?;
    let (address, received) = (ours.local_addr()?, &AtomicUsize::new(0));
    let host = |socket| Host::new(socket, HostSettings::default()).expect("valid settings");
    thread::scope(|scope| {
        scope.spawn(move || {
            let (mut host, mut sent) = (host(theirs), 0);
            host.connect(address, 1, 0).expect("a peer is free");
            while received.load(Relaxed) < count {
                host.service().expect("the socket works");
                for peer in host.connected_peers_mut() {
                    while sent < count.min(received.load(Relaxed) + ENET_AHEAD) {
                        peer.send(0, &Packet::reliable(&MESSAGE[..])).expect("it is connected");
                        sent += 1;
                    }
                }
                thread::yield_now();
            }
        });
        let (mut host, mut started) = (host(ours), Instant::now());
        while received.load(Relaxed) < count {
            match host.service()? {
                Some(Event::Connect { .. }) => started = Instant::now(),
                Some(Event::Receive { packet, .. }) => {
                    assert_eq!(packet.data(), MESSAGE);
                    received.fetch_add(1, Relaxed);
                }
                _ => thread::yield_now(),
            }
        }
        Ok(started.elapsed())
    })
}

/// Takes turns between the two, and compares the median rounds.
pub fn compare(megabytes: usize) -> io::Result<Vec<Verdict>> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(t3(megabytes * 1000)?);
        times[1].push(enet(megabytes * 1000)?);
    }
    let [ours, theirs] = times.map(|mut times| {
        times.sort();
        megabytes as f64 / times[ROUNDS / 2].as_secs_f64()
    });
    Ok(vec![(ours >= theirs, format!("loopback: t3 {ours:.0} MB/s, ENet {theirs:.0} MB/s"))])
}
