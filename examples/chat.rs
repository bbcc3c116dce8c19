//! Sends each line of stdin to a peer and prints the peer's lines, with `t3::link` on a plain socket.
//!
//! ```text
//! cargo run --example chat -- 127.0.0.1:7001 127.0.0.1:7002
//! cargo run --example chat -- 127.0.0.1:7002 127.0.0.1:7001
//! ```

use std::error::Error;
use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc::{TryRecvError, sync_channel};
use std::time::{Duration, Instant};

use t3::link::{Config, Event, Link, PATIENCE, SendError};

/// A blocking socket cannot wait for stdin as well, so the loop looks this often.
const GLANCE: Duration = Duration::from_millis(20);

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |n| std::env::args().nth(n).ok_or("usage: chat LOCAL_IP:PORT PEER_IP:PORT");
    let (socket, peer): (_, SocketAddr) = (UdpSocket::bind(argument(1)?)?, argument(2)?.parse()?);
    let (sender, typed) = sync_channel(1);
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });

    let started = Instant::now();
    let mut link = Link::new(started.elapsed(), Config::calling([peer]), rand::random());
    let (mut buffer, mut unsent) = ([0; 2048], None);
    loop {
        let now = started.elapsed();
        link.handle_timeout(now);
        match unsent.take().map_or_else(|| typed.try_recv(), Ok) {
            Ok(line) => match link.send(now, line.as_bytes()) {
                Err(SendError::NotConnected | SendError::Full) => unsent = Some(line),
                Err(why) => eprintln!("not sent: {why}"),
                Ok(()) => {}
            },
            Err(TryRecvError::Disconnected) => link.close(now, PATIENCE),
            Err(TryRecvError::Empty) => {}
        }
        while let Some(event) = link.poll_event() {
            match event {
                Event::Message(line) => {
                    println!("{}", String::from_utf8_lossy(&line).escape_debug())
                }
                Event::Ended(_) => return Ok(()),
                Event::Acknowledged => {}
                other => eprintln!("{other:?}"),
            }
        }
        while let Some(transmit) = link.poll_transmit(now) {
            // A datagram that cannot be sent is just one more that the link will repeat.
            socket.send_to(&transmit.bytes, transmit.to).ok();
        }
        let wait = link.poll_timeout().map_or(GLANCE, |deadline| deadline.saturating_sub(now));
        socket.set_read_timeout(Some(wait.clamp(Duration::from_micros(1), GLANCE)))?;
        if let Ok((length, from)) = socket.recv_from(&mut buffer) {
            link.handle_datagram(started.elapsed(), from, &buffer[..length]);
        }
    }
}
