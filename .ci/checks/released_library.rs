//! A program written against the library of a release. `library.sh` builds it with the last
//! release and with the present code. Do not bring it up to date.

#![deny(warnings)]

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use t3::link::{
    Config, Ending, Event, Link, MAX_MESSAGE, PATIENCE, Reason, Secret, SendError, Silence, Socket,
    Stats, Transmit,
};

const LENGTHS: [usize; 5] = [0, 2, MAX_MESSAGE, 100_000, 1 << 20];

fn main() -> io::Result<()> {
    use_the_state_machine();
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    let peer = std::env::args().nth(1).map(|peer| peer.parse::<SocketAddr>().unwrap());
    let mut config = peer.map_or_else(Config::listening, |peer| Config::calling([peer]));
    config.timeout = Some(PATIENCE);
    config.secret = Some(Secret::new("tea"));
    println!("{}", socket.local_addr()?);
    let mut socket = Socket::with_config(socket, config)?;
    let longest: usize = std::env::var("LONGEST").unwrap().parse().unwrap();
    assert!(socket.peer().is_some() && socket.max_message() == longest);
    if peer.is_none() {
        while let Some(message) = socket.recv()? {
            socket.send(&message)?;
        }
        return Ok(());
    }
    assert_eq!(socket.recv_timeout(Duration::ZERO).unwrap_err().kind(), ErrorKind::WouldBlock);
    for length in LENGTHS.repeat(5).into_iter().filter(|&length| length <= longest) {
        let message = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
        socket.send(&message)?;
        assert!(socket.recv()? == Some(message));
    }
    let Stats { queued, round_trip, .. } = socket.stats();
    assert!(queued == 0 && round_trip.is_some());
    socket.close()
}

fn use_the_state_machine() {
    fn has_traits<T: Send + Sync + Unpin + std::fmt::Debug>() {}
    has_traits::<Socket>();
    has_traits::<Link>();
    let _: fn(&Socket) -> bool = Socket::is_first;
    let _ = [Socket::listen("no address"), Socket::connect("no address", "nor this")];
    let _ = |silence| match silence {
        Silence::NothingArrives | Silence::PeerCannotHearUs => Ending::Refused(Reason::Busy),
    };

    let (now, peer): (t3::Time, SocketAddr) = (Duration::ZERO, ([127, 0, 0, 1], 1).into());
    let mut link = Link::new(now, Config::listening(), [0; 32]).clone();
    link.add_address(now, peer);
    let Transmit { to, bytes } = link.poll_transmit(now).unwrap();
    assert!(to == peer && link.poll_timeout().is_some());
    link.handle_datagram(now, peer, &bytes[1..]);
    link.handle_timeout(now);
    assert_eq!(link.send(now, b"early"), Err(SendError::NotConnected));
    link.close(now, PATIENCE);
    assert_eq!(link.poll_event(), Some(Event::Ended(Ending::Closed)));
}
