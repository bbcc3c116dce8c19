//! A lab program. Its correct styles are `plain`, `fancy`, `foreign`, `early-draw`, `chatty` and
//! `asking`. A `+` joins several variants.

use std::io::Write;
use std::net::UdpSocket;
use std::time::Duration;

use super::{Moves, parse_square, read_line};

struct Style {
    sent: &'static str,
    received: &'static str,
    prompt: &'static str,
    picture: &'static str,
    cells: [&'static str; 3],
    /// For a win, a loss and a draw.
    results: [&'static str; 3],
}

const PLAIN: Style = Style {
    sent: "Invitation sent",
    received: "Invitation received",
    prompt: "Enter your move (x or o): ",
    picture: "? ? ?\n? ? ?\n? ? ?",
    cells: ["x", "o", "."],
    results: ["You won", "You lost", "The game was a draw"],
};
const FANCY: Style = Style {
    sent: "\x1b[1mChallenge away!\x1b[0m",
    received: "A challenger appears",
    prompt: "X/O> ",
    picture: "\x1b[2J\x1b[H    1   2   3\nA │ ? │ ? │ ? │\n──┼──\nB │ ? │ ? │ ? │\nC │ ? │ ? │ ? │",
    cells: ["\x1b[31mX\x1b[0m", "\x1b[34mO\x1b[0m", " "],
    results: ["*** VICTORY ***", "Your opponent is the winner.", "Cat's game!"],
};
const FOREIGN: Style = Style {
    sent: "Einladung verschickt",
    received: "Einladung erhalten",
    prompt: "",
    picture: "???/???/???",
    cells: ["#", "@", "-"],
    results: ["Gewonnen", "Verloren", "Unentschieden"],
};

fn fail(why: &str) -> ! {
    println!("{why}");
    // Some programs exit 0 on an error.
    std::process::exit(0)
}

pub fn run(variant: &str, arguments: &[String]) {
    let is = |name: &str| variant.split('+').any(|part| part == name);
    let style = if is("fancy") {
        FANCY
    } else if is("foreign") {
        FOREIGN
    } else {
        PLAIN
    };
    if is("needs-file") && std::fs::read("words.txt").is_err() {
        fail("cannot open words.txt");
    }
    if arguments.len() != 2 && !is("arguments") {
        fail("usage: t3 REMOTE_IP accept|invite");
    }
    let (side, ours, theirs) = match arguments[1].as_str() {
        "accept" => (0, 4097, 4096),
        "invite" => (1, 4096, 4097),
        _ => fail("unknown role"),
    };
    let (ours, theirs) = if is("swapped-ports") { (theirs, ours) } else { (ours, theirs) };
    let (ours, theirs) = if is("own-ports") { (ours + 900, theirs + 900) } else { (ours, theirs) };
    if is("mute-on-error") {
        println!("Opening port {ours}");
    }
    let ask = |question: &str, wanted: &str| {
        if is("asking") {
            println!("{question}");
            while read_line() != wanted {}
        }
    };
    ask("What is your name?", "Ada");
    let unbound = || UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |text: &str| {
        let ending = if is("format") && text != "invite" { "\n" } else { "\0" };
        unbound().send_to((text.to_owned() + ending).as_bytes(), (&*arguments[0], theirs)).unwrap();
    };
    // Nothing says that the port must be open before the invitation leaves.
    if side == 1 && is("fancy") {
        send("invite");
        std::thread::sleep(Duration::from_millis(20));
    }
    let listener = match UdpSocket::bind(("0.0.0.0", ours)) {
        Ok(listener) => listener,
        Err(_) if is("port-in-use") => unbound(),
        Err(_) if is("mute-on-error") => fail(""),
        Err(error) => fail(&error.to_string()),
    };
    let receive = || {
        let mut buffer = [0; 100];
        let length = listener.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).trim_end_matches('\0').to_owned()
    };

    if side == 1 {
        let copies = if is("invites") { 2 } else { usize::from(!is("fancy")) };
        (0..copies).for_each(|_| send("invite"));
        println!("{}", if is("silent") { "Waiting for your opponent" } else { style.sent });
    } else if is("deaf-acceptor") {
        loop {
            println!("Received {}", receive());
        }
    } else if !is("accepts") {
        if receive() != "invite" && !is("wrong-invitation") {
            fail("that was no invitation");
        }
        println!("{}", if is("silent") { "" } else { style.received });
        ask("Accept? (y/n)", "y");
    }

    let side = if is("first-move") { 1 - side } else { side };
    let mut moves = Moves::default();
    let mut result = 2;
    while moves.0.len() < 9 || is("draw") {
        if is("chatty") {
            (0..1500).for_each(|line| println!("debug {line:#x}: the socket is fine"));
        }
        let is_ours = moves.turn() == side;
        let whose = if is_ours { "typed" } else { "received" };
        if is_ours {
            print!("{}", style.prompt);
            std::io::stdout().flush().unwrap();
        }
        let text = if is_ours { read_line() } else { receive() };
        let square = parse_square(text.as_bytes(), is(&format!("{whose}-malformed")))
            .filter(|&square| moves.owner(square).is_none() || is(&format!("{whose}-taken")));
        match square {
            Some(square) => moves.0.push(square),
            None if is_ours && !is("exits-on-typo") => continue,
            None => fail("illegal move"),
        }
        if is_ours {
            send(&text);
        }
        let [x, o, empty] = style.cells;
        if moves.0.len() < 9 || !is("board") {
            let cells = if is("marks") {
                [o, x, empty]
            } else if is("one-mark") {
                [x, x, empty]
            } else {
                style.cells
            };
            println!("{}", moves.draw(style.picture, cells));
        }
        let lines = if is(if is_ours { "win" } else { "loss" }) { 7 } else { 8 };
        if moves.has_winner(lines) || (is("ends-early") && moves.0.len() == 5) {
            result = usize::from(!is_ours && !is("result"));
            break;
        } else if moves.0.len() == 8
            && (is("draw-too-early") || (is("early-draw") && moves.is_dead()))
        {
            break;
        }
    }
    if is("same-words") {
        println!("What a match that was!");
    } else if !is("no-result") {
        println!("{}", style.results[result]);
    }
    if is("wins-and-draws") && result != 2 && moves.0.len() == 9 {
        println!("{}", style.results[2]);
    }
    ask("1) New game  2) Quit", "2");
    if is("fancy") {
        println!("Play again? (y/n)");
        while read_line() != "n" {}
    }
}
