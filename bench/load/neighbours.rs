//! Honest games beside one bad client of each kind, compared with the same games alone.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use t3::Time;
use t3::app::protocol::peer::{Peer, Settings};
use t3::app::session::{Command, Protocol};
use t3::game::Kind;
use t3::link::wire::{Datagram, Sync};
use t3::link::{Config, Link, Secret};

use crate::driver::{Addresses, Crowd, Driver, Mischief};
use crate::server::Server;
use crate::tcp::{self, ints};
use crate::udp;

pub const ADDRESS: &str = "127.66.0.1";
const MOST_SLOWDOWN: f64 = 2.0;
/// Each figure is the median of this many runs.
const RUNS: usize = 5;
const MAX_GAMES: usize = 1000;
/// The honest clients hold this many games at first, and open the rest while they are timed.
const FIRST_GAMES: usize = 100;
const ALL_GAMES: usize = 900;
/// One wait in this many is for a new game, so that slow starts show in the p99.
const NEW_GAME_EVERY: usize = 40;
const SECRET: &str = "tea";

#[derive(Clone, Copy)]
enum Honest {
    TttpPairs,
    ChessCallers,
    CallersWithSecret,
}

type Neighbour = fn(SocketAddr) -> io::Result<Mischief>;

const CASES: [(&str, Honest, Neighbour); 7] = [
    ("fills every seat and never moves", Honest::TttpPairs, fills_the_seats),
    ("takes every connection and never speaks", Honest::TttpPairs, takes_the_connections),
    ("asks for a game and closes, every 10 ms", Honest::TttpPairs, connects_and_closes),
    ("floods the server with requests", Honest::TttpPairs, |server| floods(server, 6)),
    ("floods the log with results", Honest::TttpPairs, |server| floods(server, 7)),
    ("opens 500 chess games and vanishes", Honest::ChessCallers, abandons_chess_games),
    ("calls with a wrong secret, every 10 ms", Honest::CallersWithSecret, guesses_the_secret),
];

fn connect(server: SocketAddr) -> io::Result<TcpStream> {
    tcp::connect(ADDRESS.parse().expect("an address"), server)
}

fn ask_for_a_game(server: SocketAddr) -> io::Result<TcpStream> {
    let mut stream = connect(server)?;
    stream.write_all(&ints(&[1])).map(|()| stream)
}

fn every_10_ms(mut deed: impl FnMut() -> io::Result<()> + 'static) -> io::Result<Mischief> {
    let mut next = Instant::now();
    Ok(Box::new(move || {
        if Instant::now() < next {
            return Ok(());
        }
        next = Instant::now() + Duration::from_millis(10);
        deed()
    }))
}

/// Holds `count` connections, and goes on opening more.
fn hoards(
    count: usize,
    open: impl Fn() -> io::Result<TcpStream> + 'static,
) -> io::Result<Mischief> {
    let mut held = (0..count).map(|_| open()).collect::<io::Result<Vec<_>>>()?;
    // The last one is refused, which shows that the server is full.
    held[count - 1].read_to_end(&mut Vec::new()).ok();
    every_10_ms(move || open().map(|stream| held.push(stream)))
}

fn fills_the_seats(server: SocketAddr) -> io::Result<Mischief> {
    hoards(2 * MAX_GAMES, move || ask_for_a_game(server))
}

fn takes_the_connections(server: SocketAddr) -> io::Result<Mischief> {
    hoards(2 * MAX_GAMES + 1024, move || connect(server))
}

fn connects_and_closes(server: SocketAddr) -> io::Result<Mischief> {
    // The server cannot know the habit before it has seen it a few times.
    for _ in 0..5 {
        ask_for_a_game(server)?.read_exact(&mut [0; 4])?;
    }
    every_10_ms(move || ask_for_a_game(server).map(drop))
}

/// Sends one TTTP request as fast as the server takes it, on 20 connections.
fn floods(server: SocketAddr, request: i32) -> io::Result<Mischief> {
    let mut streams = Vec::new();
    for _ in 0..20 {
        let mut stream = ask_for_a_game(server)?;
        stream.read_exact(&mut [0; 4])?;
        stream.set_nonblocking(true)?;
        streams.push((stream, 0));
    }
    let (requests, mut replies, mut turn) = (ints(&[request; 1024]), vec![0; 1 << 16], 0);
    Ok(Box::new(move || {
        turn = (turn + 1) % streams.len();
        // A write may end within a request.
        let (stream, sent) = &mut streams[turn];
        *sent += stream.write(&requests[*sent % 4..]).unwrap_or(0);
        match stream.read(&mut replies) {
            Ok(0) => Err(io::Error::other("the flood has been cut off, so it tests nothing")),
            _ => Ok(()),
        }
    }))
}

fn abandons_chess_games(server: SocketAddr) -> io::Result<Mischief> {
    let (started, mut buffer) = (Instant::now(), [0; 1500]);
    for port in 10_000..10_500_u16 {
        let (socket, mut seed) = (UdpSocket::bind((ADDRESS, port))?, [1; 32]);
        socket.set_read_timeout(Some(Duration::from_secs(20)))?;
        seed[..2].copy_from_slice(&port.to_be_bytes());
        let settings = Settings::new(Some(Kind::Chess), 1);
        let mut peer = Peer::new(started.elapsed(), Config::calling([server]), settings, seed);
        // The higher address is white, so the bot thinks once it has our move.
        loop {
            if peer.state().is_our_turn() {
                peer.command(started.elapsed(), Command::Move("e2:e4".into()));
            }
            while let Some(transmit) = peer.poll_transmit(started.elapsed()) {
                socket.send_to(&transmit.bytes, server)?;
            }
            if !peer.state().game.moves().is_empty() && peer.stats().confirmed {
                break;
            }
            let length = socket.recv(&mut buffer)?;
            peer.handle_datagram(started.elapsed(), server, &buffer[..length]);
        }
    }
    Ok(Box::new(|| Ok(())))
}

fn guesses_the_secret(server: SocketAddr) -> io::Result<Mischief> {
    let mut config = Config::calling([server]);
    config.secret = Some(Secret::new("coffee"));
    let call = Link::new(Time::ZERO, config, [2; 32]).poll_transmit(Time::ZERO);
    let call = call.expect("a call starts at once").bytes;
    let Ok(Datagram::Sync(mut sync)) = Datagram::decode(&call) else { panic!("no sync") };
    let socket = UdpSocket::bind((ADDRESS, 0))?;
    let mut guess = move || {
        sync.nonce = sync.nonce.wrapping_add(1);
        socket.send_to(&Sync::encode(&sync), server).map(drop)
    };
    (0..20).try_for_each(|_| guess())?;
    every_10_ms(guess)
}

/// Returns the honest clients' p99, and how many of their results were found in the log.
fn run(
    t3: &str,
    honest: Honest,
    neighbour: Option<Neighbour>,
    moves: usize,
) -> Result<(f64, usize), Box<dyn Error>> {
    let (apart, max_games) = (Addresses::OneForEachGame, MAX_GAMES.to_string());
    let waits = (moves / 10).min((ALL_GAMES - FIRST_GAMES) * NEW_GAME_EVERY);
    let callers = |kind, secret| Box::new(udp::Callers::new(apart, kind, secret));
    let (listener, flags, crowd, waits): (_, &[&str], Box<dyn Crowd>, _) = match honest {
        Honest::TttpPairs => {
            ("tttp", &["--max-games", &max_games], Box::new(tcp::Pairs::new(apart)), waits)
        }
        // The bot takes a thousand times as long over a move of chess.
        Honest::ChessCallers => ("peers", &[], callers(Kind::Chess, None), waits / 300 + 20),
        Honest::CallersWithSecret => {
            ("peers", &["--secret", SECRET], callers(Kind::TicTacToe, Some(SECRET)), waits)
        }
    };
    let server = Server::start(t3, listener, flags)?;
    let mut driver = Driver::new(crowd, server.address)?;
    driver.pipeline(FIRST_GAMES, |driver, _| driver.open_game())?;
    driver.neighbour = neighbour.map(|start| start(server.address)).transpose()?;
    let p99 = driver.pipeline(waits, |driver, number| match number % NEW_GAME_EVERY {
        0 => driver.open_game(),
        _ => driver.make_move(),
    })?;
    Ok((p99, server.check_results(driver.crowd.results())?))
}

pub fn compare(t3: &str, moves: usize) -> Result<(), Box<dyn Error>> {
    println!("| the neighbour | p99 ms without it | p99 ms with it | ratio | results checked |");
    println!("|---|--:|--:|--:|--:|");
    let mut too_slow = Vec::new();
    for (name, honest, neighbour) in CASES {
        let (mut figures, mut results) = ([Vec::new(), Vec::new()], 0);
        for (index, neighbour) in [(0, None), (1, Some(neighbour))].repeat(RUNS) {
            let (p99, checked) = run(t3, honest, neighbour, moves)
                .map_err(|error| format!("beside a neighbour that {name}: {error}"))?;
            figures[index].push(p99);
            results += checked * index;
        }
        let [alone, beside] = figures.map(|mut runs| {
            runs.sort_by(f64::total_cmp);
            runs[RUNS / 2]
        });
        println!("| {name} | {alone:.1} | {beside:.1} | {:.2} | {results} |", beside / alone);
        too_slow.extend((beside > alone * MOST_SLOWDOWN).then_some(name));
    }
    match too_slow.is_empty() {
        true => Ok(()),
        false => {
            Err(format!("the p99 grows over {MOST_SLOWDOWN} times beside: {too_slow:?}").into())
        }
    }
}
