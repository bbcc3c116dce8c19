//! The worked example in PROTOCOL.md is what the code sends, and the capture for the dissector.

use std::net::SocketAddr;

use t3::Time;
use t3::app::protocol::peer::{Features, Peer, Settings};
use t3::app::session::{Command, Protocol};
use t3::game::Kind;
use t3::link::{Config, Link, Secret};

/// Two peers on a perfect network, and every datagram between them: from, to and bytes.
struct Exchange {
    now: Time,
    peers: [Peer; 2],
    addresses: [SocketAddr; 2],
    log: Vec<(SocketAddr, SocketAddr, Vec<u8>)>,
}

fn peer(now: Time, calls: Option<SocketAddr>, name: &str, secret: Option<&str>, seed: u8) -> Peer {
    let mut config = Config::calling(calls);
    config.secret = secret.map(Secret::new);
    let name = Some(name.into()).filter(|_| !name.is_empty());
    Peer::new(
        now,
        config,
        Settings { name, features: Features::NONE, ..Settings::new(Some(Kind::TicTacToe), 1) },
        [seed; 32],
    )
}

impl Exchange {
    /// Side 0 calls and is x, and side 1 listens.
    fn connect(port: u16, secret: Option<&str>) -> Self {
        let (now, addresses) = (Time::ZERO, [7, 5].map(|host| ([192, 0, 2, host], port).into()));
        let peers =
            [peer(now, Some(addresses[1]), "Ada", secret, 1), peer(now, None, "", secret, 2)];
        let mut exchange = Self { now, peers, addresses, log: Vec::new() };
        exchange.settle();
        exchange
    }

    fn settle(&mut self) {
        for side in [0, 1].repeat(8) {
            while let Some(transmit) = self.peers[side].poll_transmit(self.now) {
                if transmit.to == self.addresses[1 - side] {
                    self.peers[1 - side].handle_datagram(
                        self.now,
                        self.addresses[side],
                        &transmit.bytes,
                    );
                    self.log.push((self.addresses[side], transmit.to, transmit.bytes));
                }
            }
        }
    }

    fn command(&mut self, side: usize, command: Command) {
        self.peers[side].command(self.now, command);
        self.settle();
    }
}

#[test]
fn the_worked_example_has_the_real_bytes() {
    let mut exchange = Exchange::connect(4098, None);
    exchange.command(0, Command::Move("B2".into()));
    exchange.command(1, Command::Resign);
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let sender = |from| if from == exchange.addresses[0] { 'A' } else { 'B' };
    let sent =
        exchange.log.iter().map(|(from, _, bytes)| format!("{}>{}", sender(*from), hex(bytes)));

    let lines = include_str!("../PROTOCOL.md").lines();
    let shown = lines.filter(|line| line.starts_with("A> ") || line.starts_with("B> "));
    assert_eq!(Vec::from_iter(shown.map(|line| line.replace(' ', ""))), Vec::from_iter(sent));
}

/// A pcap file of raw IPv4. The IP and UDP checksums are left at zero, which Wireshark accepts.
fn pcap(datagrams: &[(SocketAddr, SocketAddr, Vec<u8>)]) -> Vec<u8> {
    let mut file = [0xa1b2_c3d4, 0x0002_0004, 0, 0, 65_535, 101u32].map(u32::to_be_bytes).concat();
    for (second, (from, to, bytes)) in (0..).zip(datagrams) {
        let (SocketAddr::V4(from), SocketAddr::V4(to)) = (from, to) else { panic!("not IPv4") };
        let length = 28 + bytes.len() as u16;
        file.extend([second, 0, length.into(), length.into()].map(u32::to_be_bytes).concat());
        file.extend([0x4500, length, 0, 0, 0x4011, 0].map(u16::to_be_bytes).concat());
        file.extend([from.ip().octets(), to.ip().octets()].concat());
        file.extend([from.port(), to.port(), length - 20, 0].map(u16::to_be_bytes).concat());
        file.extend(bytes);
    }
    file
}

/// Two bare links with the window: eight moves in quick succession, and then a long message.
fn stream() -> Vec<(SocketAddr, SocketAddr, Vec<u8>)> {
    let addresses: [SocketAddr; 2] = [7, 5].map(|host| ([192, 0, 2, host], 41001).into());
    let mut links = [0, 1]
        .map(|i| Link::new(Time::ZERO, Config::calling([addresses[1 - i]]), [i as u8 + 8; 32]));
    let mut log = Vec::new();
    for step in 0..20 {
        let now = Time::from_millis(30) * step;
        match step {
            1..=8 => links[0].send(now, b"B2").unwrap(),
            9 => links[0].send(now, &[7; 30_000]).unwrap(),
            10 => {
                links[0].allow_datagrams_up_to(1472);
                links[0].send(now, &[7; 300_000]).unwrap();
            }
            16 => links[0].send(now, &[7; 2000]).unwrap(),
            17 => links[0].send_latest_on(now, 200, b"state").unwrap(),
            19 => links[0].abort(now),
            _ => {}
        }
        for from in [0, 1, 0, 1] {
            while let Some(transmit) = links[from].poll_transmit(now) {
                links[1 - from].handle_datagram(now, addresses[from], &transmit.bytes);
                log.push((addresses[from], transmit.to, transmit.bytes));
            }
        }
    }
    log
}

/// `.ci/checks/dissector.sh` sets `T3_CAPTURE` to have the file written.
#[test]
fn the_capture_has_every_kind_of_datagram() {
    let mut open = Exchange::connect(4098, None);
    open.command(0, Command::Move("B2".into()));
    open.addresses[1].set_port(4099);
    open.command(1, Command::Move("A1".into()));
    open.peers[1] = peer(open.now, None, "", None, 3);
    for _ in 0..2 {
        open.now += Time::from_secs(3);
        open.settle();
    }
    open.command(1, Command::Resign);
    let mut sealed = Exchange::connect(41000, Some("tea"));
    sealed.command(0, Command::Quit);
    let mut plain = Exchange::connect(4098, None);
    plain.command(0, Command::Quit);
    let (from, to, sync) = open.log[0].clone();
    let damaged = [(from, to, sync[..7].to_vec()), (from, to, [&sync[..13], b"oops"].concat())];
    let all = [open.log, sealed.log, plain.log, stream(), damaged.into()].concat();

    let described =
        Vec::from_iter(all.iter().map(|datagram| t3::link::wire::describe(&datagram.2))).join("\n");
    for kind in [
        "sync-1",
        "sync-2",
        "refusal",
        "ack #",
        "ping",
        "data",
        "close",
        "challenge",
        "response",
        "lone",
        "trickle",
        "backlog",
        "sack",
        "repair",
        "probe",
        "reset",
        "sealed",
        "checksum",
    ] {
        assert!(described.contains(kind), "{kind}");
    }
    if let Some(path) = std::env::var_os("T3_CAPTURE") {
        std::fs::write(path, pcap(&all)).unwrap();
    }
}
