//! Sends each line of stdin to a peer, and prints the peer's lines.
//!
//! ```text
//! cargo run --example chat -- 127.0.0.1:7001 127.0.0.1:7002
//! cargo run --example chat -- 127.0.0.1:7002 127.0.0.1:7001
//! ```

use std::error::Error;
use std::io::ErrorKind;
use std::sync::mpsc::{TryRecvError, sync_channel};
use std::time::Duration;

use t3::link::Socket;

/// One call cannot wait for both the peer and stdin, so the loop looks at stdin this often.
const GLANCE: Duration = Duration::from_millis(20);

fn main() -> Result<(), Box<dyn Error>> {
    let argument = |n| std::env::args().nth(n).ok_or("usage: chat LOCAL_IP:PORT PEER_IP:PORT");
    let mut socket = Socket::connect(argument(1)?, argument(2)?)?;
    let (sender, typed) = sync_channel(64);
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    loop {
        match socket.recv_timeout(GLANCE) {
            Ok(Some(line)) => println!("{}", String::from_utf8_lossy(&line).escape_debug()),
            Ok(None) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        loop {
            match typed.try_recv() {
                Ok(line) => socket.send(line.as_bytes())?,
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return Ok(socket.close()?),
            }
        }
    }
}
