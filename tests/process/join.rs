//! `t3 join`, against our own referee and against the habits of others.

use std::net::TcpListener;

use crate::harness::{T3, assert_agree, free_port, serve};
use crate::wire::{Wire, ints, tttp_error};

fn against_mock(flags: &str, input: &str) -> (T3, Wire) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (T3::fed(&format!("join 127.0.0.1 {port} {flags}"), input), Wire::accept(&listener))
}

#[test]
fn text_copes_with_every_framing_and_never_shows_stale_memory() {
    let framings: [fn(&str) -> String; 4] = [
        |text| format!("{text}\n"),
        |text| text.into(),
        |text| format!("{text}\0"),
        |text| format!("{text}\0{}", "You lose STALE\n".repeat(100))[..1024].into(),
    ];
    for frame in framings {
        let (mut client, mut server) = against_mock("", "a1\nB 2\n");
        let mut say = |server: &mut Wire, text| {
            server.send(frame(text));
            assert_eq!(client.stdout.wait_for(text), text);
        };
        say(&mut server, "You are player O");
        say(&mut server, "Your turn");
        server.expect("MA1\n");
        say(&mut server, "That spot is already taken");
        server.expect("MB2\n");
        say(&mut server, "You win, X resigned");
        server.expect_close();
        drop(server);
        let shown = client.finish().expect(0, "").stdout;
        assert!(
            shown.starts_with("Connecting to Server\n") && shown.lines().count() == 5,
            "{shown}"
        );
    }
}

#[test]
fn text_passes_other_commands_on_and_escapes_what_it_shows() {
    let (client, mut server) = against_mock("", "help\nhello there\n");
    server.expect("?\nhello there\n").send("\x1b[2Jbye\r\n");
    drop(server);
    assert!(
        client.finish().expect(3, "closed the connection").stdout.contains("\n\\u{1b}[2Jbye\n")
    );
}

#[test]
fn two_text_clients_play_through_the_referee() {
    let (_server, port) = serve("--text 0");
    let arguments = format!("join 127.0.0.1 {port} --json");
    let mut x = T3::fed(&arguments, "A1 MZ9 A2 A3");
    x.stdout.wait_for("Waiting on player O");
    let [x, _] = assert_agree(x, T3::fed(&arguments, "A1 B1 B2"));
    assert_eq!(x.outcome(), "win A1 B1 A2 B2 A3");
}

#[test]
fn two_bots_play_a_series_of_tttp_and_a_game_of_chess() {
    for (dialect, flags, games) in
        [("tttp", "--bot=random --games 3", 3), ("chess", "--bot=easy", 1)]
    {
        let (_server, port) = serve(&format!("--{dialect} 0"));
        let [a, b] = [(); 2].map(|()| {
            T3::start(&format!("join 127.0.0.1 {port} --dialect {dialect} --json {flags}"))
        });
        assert!(assert_agree(a, b).iter().all(|side| side.events("end").len() == games));
    }
}

#[test]
fn tttp_has_status_restart_and_autoplay() {
    let (_server, port) = serve("--tttp 0 --bot-after 0");
    let mut client = T3::start(&format!("join 127.0.0.1:{port} --dialect tttp --json"));
    client.play("B2");
    client.play("status restart");
    assert_eq!(client.event("message")["text"], "Status: in progress");
    client.play("autoplay");
    assert_eq!(client.finish().expect(0, "").field("end", "reason"), ["restarted", "full board"]);
}

#[test]
fn a_tttp_series_may_be_cut_short_by_the_opponent_but_not_by_the_server() {
    for (words, status) in [("Your opponent left", 0), ("Server is shutting down", 3)] {
        let (client, mut server) = against_mock("--dialect tttp --games 3", "");
        server.send([ints(&[101, 103]), vec![0], ints(&[106, 1, 107]), tttp_error(words)].concat());
        if status != 0 {
            server.0.shutdown(std::net::Shutdown::Write).unwrap();
        }
        client.finish().expect(status, if status == 0 { "" } else { words });
    }
}

#[test]
fn text_is_misled_neither_by_a_greeting_nor_by_a_second_prompt() {
    let (mut client, mut server) = against_mock("", "A1 A2 resign");
    server.send("Welcome! You win with three in a row.\nYour turn\n").expect("MA1\n");
    server.send("Invalid Move\nExample: MA1 or MB3\n").expect("MA2\n").send("Your turn\n");
    client.stdout.wait_for("Example");
    client.stdout.wait_for("Your turn");
    server.send("A| |X| \nYour turn\n").expect("R\n");
    drop(server);
    assert!(
        client.finish().expect(0, "").stdout.ends_with("|X| \nYour turn\nYou lose (resignation)\n")
    );
}

#[test]
fn a_server_that_breaks_the_rules_is_status_4() {
    let (client, mut server) = against_mock("--dialect tttp", "");
    server.expect(ints(&[1])).dribble([ints(&[101, 103]), vec![0], ints(&[104, 7, 0])].concat());
    client.finish().expect(4, "row 7, column 0");
    let (client, mut server) = against_mock("--dialect chess --name Ada", "");
    server.expect("Ada\n").send("1\n0\ne2:e5\n");
    client.finish().expect(4, "cannot reach e5");
}

#[test]
fn in_chess_a_number_before_the_close_is_the_winner() {
    for (last_words, outcome) in [("0\n", "win"), ("1\n", "loss"), ("0\n1\n0\n", "win e2:e4")] {
        let (client, mut server) = against_mock("--dialect chess --json", "E2-E4");
        server.expect("t3\n").send("0\n0\n").expect("e2:e4\n").send(last_words);
        drop(server);
        assert_eq!(client.finish().expect(0, "").outcome(), outcome);
    }
}

#[test]
fn no_server_is_status_3() {
    T3::start(&format!("join 127.0.0.1 {}", free_port())).finish().expect(3, "cannot connect");
}
