//! A text referee. Its correct styles are `plain`, `records`, `exact-bytes` and `strict`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::channel;

use super::{Moves, parse_square};

const PICTURE: &str = "  board\n  1 2 3\n +-+-+-\nA|?|?|?\n +-+-+-\nB|?|?|?\n +-+-+-\nC|?|?|?";
const HELP: &str = "?-Display this help\nR-Resign\nMove<R><C>-Move\nExample Moves: MA1 MC3 MB1";
const MALFORMED: &str = "Invalid Move\nMove should be M<R><C> with no spaces\nExample: MA1 or MB3";

struct Clients {
    streams: Vec<TcpStream>,
    /// In the style `records`, each message is written over the last one.
    record: Option<[u8; 1024]>,
}

impl Clients {
    fn tell(&mut self, side: usize, text: &str) {
        let mut bytes = format!("{text}\n").into_bytes();
        if let Some(record) = &mut self.record {
            record[..=text.len()].copy_from_slice((text.to_uppercase() + "\0").as_bytes());
            bytes = record.to_vec();
        }
        self.streams[side].write_all(&bytes).ok();
    }
}

pub fn run(variant: &str, arguments: &[String]) {
    let is = |name: &str| variant == name;
    let listener = TcpListener::bind(format!("127.0.0.1:{}", arguments[0])).unwrap();
    let mut clients = Clients { streams: Vec::new(), record: is("records").then_some([0; 1024]) };
    let (sender, commands) = channel();
    let greetings = ["You are player X. Waiting on player O to connect", "You are player O"];
    for (side, greeting) in greetings.into_iter().enumerate() {
        let (stream, sender) = (listener.accept().unwrap().0, sender.clone());
        stream.set_nodelay(true).unwrap();
        let (mut reader, strips_line_end) = (stream.try_clone().unwrap(), !is("exact-bytes"));
        std::thread::spawn(move || {
            let mut buffer = [0; 100];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let line = String::from_utf8_lossy(&buffer[..length]);
                let line = if strips_line_end { line.strip_suffix('\n') } else { Some(&*line) };
                line.map(|line| sender.send((side, line.to_owned())));
            }
        });
        clients.streams.push(stream);
        clients.tell(side, if is(["greets-x", "greets-o"][side]) { "Hello" } else { greeting });
    }

    let mut moves = Moves::default();
    'game: loop {
        let (turn, board) = (moves.turn(), moves.draw(PICTURE, ["X", "O", " "]));
        let has_winner = moves.has_winner(if is("win") { 7 } else { 8 });
        if !(is("board") && has_winner) {
            (0..2).for_each(|side| clients.tell(side, &board));
        }
        if has_winner {
            clients.tell(1 - turn, "You win");
            clients.tell(turn, "You lose");
            if is("wins-and-ties") && moves.0.len() == 9 {
                (0..2).for_each(|side| clients.tell(side, "Tie game"));
            }
            if !is("close") {
                break;
            }
        } else if moves.0.len() == 9 {
            (usize::from(is("tie"))..2).for_each(|side| clients.tell(side, "Tie game"));
            break;
        }
        clients.tell(if is("turns") { 0 } else { turn }, "Your turn");
        for (side, line) in &commands {
            if (is("parses-the-column") && line == "MAB")
                || (is("trusts-the-length") && line == "M")
            {
                std::process::abort();
            }
            let square = line.get(1..).and_then(|s| parse_square(s.as_bytes(), is("malformed")));
            let reply = match (line.as_str(), square) {
                _ if is("strict") && side != turn => "It's not your turn",
                _ if is("strict") && line.contains(' ') => "Invalid command",
                ("?", _) if side == turn || !is("help") => HELP,
                ("R", _) if side == 0 || !is("resign") => {
                    clients.tell(1 - side, &format!("You win, {} resigned", ["X", "O"][side]));
                    break 'game;
                }
                _ if !line.starts_with('M') && is("unknown-command") => continue,
                _ if !line.starts_with('M') => "Invalid command",
                _ if side != turn && !is("out-of-turn") => "It's not your turn",
                (_, None) => MALFORMED,
                (_, Some(square)) if moves.owner(square).is_some() && !is("taken") => {
                    "That spot is already taken"
                }
                (_, Some(square)) => {
                    moves.0.push(square);
                    break;
                }
            };
            clients.tell(side, reply);
        }
    }
    for stream in clients.streams.iter().filter(|_| !is("strict")) {
        stream.shutdown(Shutdown::Both).ok();
    }
    // Many servers stay for another game.
    listener.accept().ok();
}
