//! A small game on tokio: a host and four players, at 60 Hz for two seconds.
//!
//! Each player sends its steps, and every one counts. The host sends back where everybody is. Only
//! the newest of those matters, so they are latest-only messages. Halfway through, the host sends
//! each player a file on a channel of its own, and the game goes on while that travels.
//!
//! ```text
//! cargo run --example host
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use t3::Time;
use t3::link::{Config, Event, Link, PATIENCE, PeerId, Table};
use tokio::net::UdpSocket;
use tokio::time::{Instant, interval, sleep_until};

const FRAME: Duration = Duration::from_micros(1_000_000 / 60);
const PLAYERS: usize = 4;
const STEPS: u8 = 120;
const FILE_CHANNEL: u8 = 1;
/// The next level, in pieces no longer than a message may be.
const FILE_PIECES: usize = 16;
const PIECE_BYTES: usize = 64 << 10;

type Outcome = Result<(), Box<dyn Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let socket = UdpSocket::bind("127.0.0.1:0").await?;
    let address = socket.local_addr()?;
    let player = || play(address);
    tokio::try_join!(host(socket), player(), player(), player(), player())?;
    Ok(())
}

/// A link's deadline is a time since `start`, the moment that we chose as its zero.
async fn wait_for(start: Instant, deadline: Option<Time>) {
    match deadline {
        Some(deadline) => sleep_until(start + deadline).await,
        None => std::future::pending().await,
    }
}

async fn host(socket: UdpSocket) -> Outcome {
    let start = Instant::now();
    let mut table = Table::new(Config::listening(), rand::random());
    let mut positions = BTreeMap::<PeerId, u8>::new();
    let mut frames = interval(FRAME);
    let mut buffer = [0; 2048];
    let mut players_gone = 0;
    let file = vec![7; FILE_PIECES * PIECE_BYTES];
    while players_gone < PLAYERS {
        tokio::select! {
            Ok((length, from)) = socket.recv_from(&mut buffer) => {
                table.handle_datagram(start.elapsed(), from, &buffer[..length]);
            }
            () = wait_for(start, table.poll_timeout()) => table.handle_timeout(start.elapsed()),
            _ = frames.tick() => {
                let world = Vec::from_iter(positions.values().copied());
                for &player in positions.keys() {
                    // This fails for a player who is leaving, and who needs no more.
                    table.link_mut(player).map(|link| link.send_latest(start.elapsed(), &world));
                }
            }
        }
        while let Some((player, event)) = table.poll_event() {
            match event {
                Event::Connected { peer, .. } => {
                    println!("player {player} joins from {peer}");
                    positions.insert(player, 0);
                }
                Event::Message(_) => {
                    let position = positions.entry(player).or_default();
                    *position = position.saturating_add(1);
                    if *position == STEPS / 2
                        && let Some(link) = table.link_mut(player)
                    {
                        for piece in file.chunks(PIECE_BYTES) {
                            link.send_on(start.elapsed(), FILE_CHANNEL, piece)?;
                        }
                    }
                }
                Event::Ended(ending) => {
                    println!("player {player} leaves after {} steps: {ending}", positions[&player]);
                    players_gone += 1;
                }
                _ => {}
            }
        }
        while let Some(transmit) = table.poll_transmit(start.elapsed()) {
            // A datagram that cannot be sent is one more that the link will repeat.
            socket.send_to(&transmit.bytes, transmit.to).await.ok();
        }
    }
    Ok(())
}

async fn play(host: SocketAddr) -> Outcome {
    let socket = UdpSocket::bind("127.0.0.1:0").await?;
    let start = Instant::now();
    let mut link = Link::new(Time::ZERO, Config::calling([host]), rand::random());
    let mut frames = interval(FRAME);
    let mut buffer = [0; 2048];
    let mut steps = 0;
    let mut world = Vec::new();
    let mut file = Vec::new();
    while link.ending().is_none() {
        tokio::select! {
            Ok((length, from)) = socket.recv_from(&mut buffer) => {
                link.handle_datagram(start.elapsed(), from, &buffer[..length]);
            }
            () = wait_for(start, link.poll_timeout()) => link.handle_timeout(start.elapsed()),
            _ = frames.tick(), if link.peer().is_some() && steps < STEPS => {
                link.send(start.elapsed(), b"step")?;
                steps += 1;
                if steps == STEPS {
                    link.close(start.elapsed(), PATIENCE);
                }
            }
        }
        while let Some(event) = link.poll_event() {
            match event {
                Event::Message(newest) => world = newest,
                Event::ChannelMessage { channel: FILE_CHANNEL, message } => file.extend(message),
                _ => {}
            }
        }
        while let Some(transmit) = link.poll_transmit(start.elapsed()) {
            socket.send_to(&transmit.bytes, transmit.to).await.ok();
        }
    }
    println!("a player got a file of {} bytes, and last saw everybody at {world:?}", file.len());
    Ok(())
}
