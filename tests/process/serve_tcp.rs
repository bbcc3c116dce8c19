//! The TCP referees, byte for byte.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::harness::{BINARY, DRAW, Signal, T3, next_record, serve, text};
use crate::wire::{Wire, ints, tttp_error};

const WAITING: &str = "You are player X. Waiting on player O to connect\n";

fn board(rows: [&str; 3]) -> String {
    format!(
        "  board\n  1 2 3\n +-+-+-\nA|{}\n +-+-+-\nB|{}\n +-+-+-\nC|{}\n",
        rows[0], rows[1], rows[2]
    )
}

fn text_pair(port: u16) -> [Wire; 2] {
    let (mut x, empty) = (Wire::connect(port), board([" | | "; 3]));
    x.expect(WAITING);
    let mut o = Wire::connect(port);
    o.expect("You are player O\n").expect(&empty);
    x.expect(&empty).expect("Your turn\n");
    [x, o]
}

#[test]
fn text_plays_a_win_with_every_framing() {
    let (mut server, port) = serve("--text 0");
    let [mut x, mut o] = text_pair(port);
    x.send("MA1").expect(board(["X| | ", " | | ", " | | "]));
    o.expect(board(["X| | ", " | | ", " | | "])).expect("Your turn\n").send("MB1\r\n");
    x.skip_to("Your turn\n").dribble("MA2\0");
    o.skip_to("Your turn\n").dribble("MB2\n");
    x.skip_to("Your turn\n").send("MA3\n");
    let last = board(["X|X|X", "O|O| ", " | | "]);
    x.expect(&last).expect("You win\n").expect_close();
    o.skip_to(&last).expect("You lose\n").expect_close();
    assert_eq!(next_record(&mut server), "win, three in a row, A1 B1 A2 B2 A3");
}

#[test]
fn text_plays_a_tie() {
    let (_server, port) = serve("--text 0");
    let mut players = text_pair(port);
    for (number, square) in DRAW.iter().enumerate() {
        let player = &mut players[number % 2];
        if number > 0 { player.skip_to("Your turn\n") } else { player }
            .send(format!("M{square}\n"));
    }
    players
        .iter_mut()
        .for_each(|player| player.skip_to("C|O|O|X\n").expect("Tie game\n").expect_close());
}

#[test]
fn text_draws_every_error_and_a_resignation() {
    let (mut server, port) = serve("--text 0");
    let [mut x, mut o] = text_pair(port);
    let invalid = "Invalid Move\nMove should be M<R><C> with no spaces\nExample: MA1 or MB3\n";
    let help = "?-Display this help\nR-Resign\nMove<R><C>-Move where <R> is a row A, B or C and <C> is a column 1,2 or 3\nExample Moves: MA1 MC3 MB1\n";
    o.send("MA1\nMove\n").expect("It's not your turn\n".repeat(2));
    x.send("MD1M A1\nM\nMA12\n").expect(invalid.repeat(4));
    x.send("Resign\n\0?\n\u{1b}")
        .expect("Invalid command\n")
        .expect(help)
        .expect("Invalid command\n");
    x.send("MB2");
    o.skip_to("Your turn\n")
        .send("MB2")
        .expect("That spot is already taken\n")
        .send("R")
        .expect_close();
    x.skip_to("C| | | \n").expect("You win, O resigned\n").expect_close();
    assert_eq!(next_record(&mut server), "win, resignation, B2");
}

#[test]
fn the_console_traces_a_text_game() {
    let mut server = T3::start("serve --bind 127.0.0.1 --text 0");
    let line = server.stdout.wait_for("Listening on");
    let [mut x, mut o] = text_pair(line.split([':', ' ']).nth(3).unwrap().parse().unwrap());
    x.send("MA1\n");
    o.skip_to("Your turn\n").send("\x1b[2J\nR\n");
    let trace = ["Waiting on Clients", "X< MA1", "O>Your turn", r"O< \u{1b}[2J", "Game Ended"];
    trace.iter().for_each(|&words| assert_eq!(server.stdout.wait_for(words), words));
    assert_eq!(server.stdout.seen[0], "Network Server Starting");
    assert!(server.stdout.wait_for("text: x 127.0.0.1:").ends_with("x wins (resignation) [A1]"));
}

#[test]
fn leaving_the_lobby_pairs_nobody_and_leaving_a_game_forfeits() {
    let (mut server, port) = serve("--text 0");
    let mut early = Wire::connect(port);
    early.expect(WAITING).0.shutdown(std::net::Shutdown::Write).unwrap();
    early.expect_close();
    let [x, mut o] = text_pair(port);
    drop(x);
    o.expect("You win, X disconnected\n").expect_close();
    assert_eq!(next_record(&mut server), "loss, forfeit, ");
}

#[test]
fn a_client_that_rambles_or_never_reads_is_dropped_and_other_games_go_on() {
    let (mut server, port) = serve("--text 0");
    let mut bystanders = text_pair(port);
    for (flood, why) in [("x".repeat(300), "over 256 bytes"), ("?\n".repeat(200_000), "unread")] {
        let [mut x, mut o] = text_pair(port);
        // The server may hang up before all is written.
        x.0.write_all(flood.as_bytes()).ok();
        o.expect("You win, X disconnected\n");
        server.stderr.wait_for(why);
    }
    bystanders[0].send("MA1");
    bystanders[1].skip_to("Your turn\n");
}

#[test]
fn a_client_that_never_speaks_is_dropped() {
    let (_server, port) = serve("--tttp 0 --timeout 0.1");
    Wire::connect(port).expect(tttp_error("Idle for too long")).expect_close();
    let (_server, port) = serve("--text 0 --timeout 0.1");
    text_pair(port)[1].expect("You win, X ran out of time\n");
}

#[test]
fn a_full_server_refuses_at_once_and_sigterm_tells_the_players() {
    let (mut server, port) = serve("--text 0 --max-games 1");
    let players = text_pair(port);
    Wire::connect(port).expect("Server is full, try again later\n").expect_close();
    server.signal(Signal::TERM);
    players
        .into_iter()
        .for_each(|mut player| player.expect("Server is shutting down\n").expect_close());
    assert_eq!(next_record(&mut server), "abandoned, shutdown, ");
    server.finish().expect(0, "");
}

#[test]
fn with_few_descriptors_a_crowd_is_refused_until_some_leave() {
    let script = r#"ulimit -n 48; exec "$0" serve --bind 127.0.0.1 --json --tttp 0"#;
    let mut shell = Command::new("sh");
    let mut server =
        T3::spawn(shell.args(["-c", script, BINARY]).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let port = server.port();
    let mut crowd = Vec::from_iter((0..80).map(|_| Wire::connect(port)));
    crowd[79].expect(tttp_error("Server is full, try again later"));
    server.stderr.wait_for("turned away, as the server is full");
    crowd[0].send(ints(&[2])).expect(ints(&[102]));
    Wire::connect(port).send(ints(&[1])).expect(ints(&[101]));
}

fn tttp_pair(port: u16) -> [Wire; 2] {
    let mut pair = [(); 2].map(|()| Wire::connect(port));
    for player in pair.iter_mut() {
        player.dribble(ints(&[1])).expect(ints(&[101]));
    }
    pair[0].expect(ints(&[103])).expect([1]);
    pair[1].expect(ints(&[103])).expect([0]);
    pair
}

fn tttp_play(pair: &mut [Wire; 2], squares: &[&str]) {
    for (number, square) in (0..).zip(squares) {
        let [row, column] =
            [square.as_bytes()[0] - b'A', square.as_bytes()[1] - b'1'].map(i32::from);
        pair[number as usize % 2].dribble(ints(&[4 + number % 2, row, column]));
        for player in pair.iter_mut() {
            player.expect(ints(&[104 + number % 2, row, column]));
        }
    }
}

fn both_get(pair: &mut [Wire; 2], values: &[i32]) {
    for player in pair.iter_mut() {
        player.expect(ints(values));
    }
}

#[test]
fn tttp_plays_each_result_with_restarts_between() {
    let (mut server, port) = serve("--tttp 0");
    let mut pair = tttp_pair(port);
    let games: [&[&str]; 3] =
        [&["A1", "B1", "A2", "B2", "A3"], &["A1", "B1", "A2", "B2", "C1", "B3"], &DRAW];
    for (status, squares) in (1..).zip(games) {
        tttp_play(&mut pair, squares);
        both_get(&mut pair, &[106, status]);
        pair[1].send(ints(&[6, 7])).expect(ints(&[106, status]));
        both_get(&mut pair, &[107]);
        assert!(next_record(&mut server).ends_with(&squares.join(" ")));
    }
}

#[test]
fn tttp_ignores_invalid_moves_answers_junk_and_reports_a_leaver() {
    let (mut server, port) = serve("--tttp 0");
    Wire::connect(port)
        .send(ints(&[3, 6]))
        .expect(tttp_error("No game is under way"))
        .expect(ints(&[106, 0]));
    let mut pair = tttp_pair(port);
    tttp_play(&mut pair, &["B2"]);
    let [x, o] = &mut pair;
    x.send(ints(&[4, 0, 0, 5, 0, 0, 6])).expect(ints(&[106, 0]));
    o.send(ints(&[5, 1, 1, 5, 3, 0, 5, -1, i32::MAX, 4, 0, 0, 99, 1]));
    o.expect(tttp_error("Unknown request 99")).expect(tttp_error("Already connected"));
    o.send(ints(&[2])).expect(ints(&[102])).expect_close();
    x.expect(tttp_error("Your opponent left")).send(ints(&[1])).expect(ints(&[101]));
    assert_eq!(next_record(&mut server), "win, forfeit, B2");
}

#[test]
fn tttp_autoplay_finishes_the_game_for_both() {
    let (_server, port) = serve("--tttp 0");
    let mut pair = tttp_pair(port);
    tttp_play(&mut pair, &["B2"]);
    pair[0].send(ints(&[3]));
    let [for_x, for_o] = pair.each_mut().map(|player| player.read(8 * 12));
    assert_eq!(for_x, for_o);
    assert!(for_x.chunks(12).map(|reply| reply[3]).eq([105, 104].repeat(4)));
    both_get(&mut pair, &[106, 3]);
}

fn chess_pair(port: u16) -> [Wire; 2] {
    let mut pair = [(); 2].map(|()| Wire::connect(port));
    pair[0].dribble("Ada\r\n").expect("0\n");
    pair[1].send("Bob\x1b\n").expect("1\n");
    for player in pair.iter_mut() {
        player.expect("0\n");
    }
    pair
}

#[test]
fn chess_refuses_illegal_moves_and_plays_to_mate() {
    let (mut server, port) = serve("--chess 0");
    let [mut white, mut black] = chess_pair(port);
    black.send("e7:e5\nd8:h4\n");
    white.send("e2:e5\njunk\n").expect("1\n0\n1\n0\n");
    white.dribble("f2:f3\n").expect("0\n1\ne7:e5\n0\n");
    white.send("g2:g4\n").expect("0\n1\nd8:h4\n1\n").expect_close();
    black.expect("f2:f3\n1\n0\n0\ng2:g4\n1\n0\n1\n").expect_close();
    let end = server.event("end");
    assert_eq!(
        ["winner", "reason", "names"].map(|field| text(&end[field])),
        ["black", "checkmate", r"Ada Bob\u{1b}"]
    );
}

#[test]
fn chess_calls_a_draw_a_forfeit_and_a_fallen_flag() {
    let (_server, port) = serve("--chess 0");
    let [mut white, mut black] = chess_pair(port);
    white.send("g1:f3\nf3:g1\n".repeat(2));
    black.send("g8:f6\nf6:g8\n".repeat(2));
    white.skip_to("f6:g8\n2\n").expect_close();
    let [mut white, black] = chess_pair(port);
    drop(black);
    white.expect("0\n").expect_close();

    let (mut server, port) = serve("--chess 0 --clock 0.1");
    let [mut white, mut black] = chess_pair(port);
    white.send("e2:e4\n");
    black.send("e7:e5\n");
    assert_eq!(next_record(&mut server), "loss, out of time, e2:e4 e7:e5");
}
