//! The library, with a secret.

use std::net::SocketAddr;
use std::time::Instant;

use t3::link::{Config, Event, Link, Listener, Secret, Socket};

use crate::{Job, Outcome, both_sides, on_threads, udp_socket};

fn with_secret(mut config: Config) -> Config {
    config.secret = Some(Secret::new("tea"));
    config
}

/// A `Listener`, and a `Socket` with a thread at each end of each link.
pub fn sockets(job: Job) -> Outcome<usize> {
    let listener = Listener::with_config(udp_socket()?, with_secret(Config::listening()))?;
    let send = || {
        let config = with_secret(Config::calling([listener.local_addr()]));
        let mut socket = Socket::with_config(udp_socket()?, config)?;
        (0..job.messages).try_for_each(|_| socket.send(job.message()))?;
        Ok(socket.close().map(|()| 0)?)
    };
    let receive = || {
        let mut socket = listener.accept()?;
        let mut bytes = 0;
        while let Some(message) = socket.recv()? {
            bytes += message.len();
        }
        Ok(bytes)
    };
    both_sides(|| on_threads(job.peers, send), || on_threads(job.peers, receive))
}

/// Two links that hand their datagrams to each other. It shows the cost of the protocol alone.
pub fn links(job: Job) -> Outcome<usize> {
    let addresses: [SocketAddr; 2] = [1, 2].map(|port| ([127, 0, 0, 1], port).into());
    let started = Instant::now();
    let mut bytes = 0;
    for peer in 1..=job.peers {
        let mut links = [Config::calling([addresses[1]]), Config::listening()]
            .map(|config| Link::new(started.elapsed(), with_secret(config), rand::random()));
        let mut sent = 0;
        while bytes < peer * job.messages * job.size {
            let now = started.elapsed();
            while sent < job.messages && links[0].send(now, job.message()).is_ok() {
                sent += 1;
            }
            for from in 0..2 {
                links[from].handle_timeout(now);
                while let Some(event) = links[from].poll_event() {
                    bytes += if let Event::Message(message) = event { message.len() } else { 0 };
                }
                while let Some(transmit) = links[from].poll_transmit(now) {
                    links[1 - from].handle_datagram(now, addresses[from], &transmit.bytes);
                }
            }
        }
    }
    Ok(bytes)
}
