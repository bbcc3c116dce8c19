//! The clients of `t3 join`, against referees that are not ours.

use t3::Time;
use t3::app::protocol::client::{ClientRules, RefereeClient};
use t3::app::protocol::{chess, text, tttp};
use t3::app::session::{Command, Protocol};

use super::rig::{events, ints, ms, new_client};

struct Script {
    client: RefereeClient,
    now: Time,
}

impl Script {
    /// A game in which our first move is due.
    fn begun(rules: &'static ClientRules, opening: impl AsRef<[u8]>) -> Self {
        let mut script = Self { client: new_client(rules, Some(ms(60_000))), now: Time::ZERO };
        assert_eq!(script.hear(opening).pop().unwrap(), "turn");
        script
    }

    fn text() -> Self {
        Self::begun(&text::CLIENT, "You are player X\nYour turn\n")
    }

    fn tttp() -> Self {
        Self::begun(&tttp::CLIENT, [ints(&[101, 103]), vec![1]].concat())
    }

    fn hear(&mut self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        self.client.handle_bytes(self.now, bytes.as_ref(), false);
        self.wait(200)
    }

    fn wait(&mut self, milliseconds: u64) -> Vec<String> {
        self.now += ms(milliseconds);
        self.client.handle_timeout(self.now);
        events(&mut self.client)
    }

    fn command(&mut self, command: Command) -> &mut Self {
        self.client.command(self.now, command);
        self
    }

    fn play(&mut self, text: &str) -> &mut Self {
        self.command(Command::Move(text.into()))
    }

    fn close(&mut self, last_words: &str) -> Vec<String> {
        self.client.handle_bytes(self.now, last_words.as_bytes(), true);
        assert!(self.client.exit().is_some());
        events(&mut self.client)
    }
}

fn tttp_error(text: &[u8]) -> Vec<u8> {
    [&ints(&[901]), &[0, text.len() as u8][..], text].concat()
}

#[test]
fn text_knows_a_result_in_other_words() {
    let cases = [
        ("Tie Game", "draw"),
        ("TIE GAME!", "draw"),
        ("It's a draw.\nGoodbye", "draw"),
        ("Draw", "draw"),
        ("The game ended in a tie", "draw"),
        ("Congratulations, you  won!", "win"),
        ("YOU WIN", "win"),
        ("Player X wins", "win"),
        ("Sorry you lost", "loss"),
        ("Game over: O wins!", "loss"),
        ("You won't be able to go on", "abandoned"),
        ("Three in a row and you win; a full board is a draw\nA\nB\nC", "abandoned"),
        ("No winner", "abandoned"),
    ];
    for (words, verdict) in cases {
        let end = Script::text().close(&format!("{words}\n"));
        assert!(end.len() == 1 && end[0].starts_with(verdict), "{words}: {end:?}");
    }
    assert_eq!(Script::text().hear("Tie Game\n"), ["draw (referee's word)"]);
}

#[test]
fn text_takes_the_last_board_when_it_knows_none_of_the_words() {
    let rows = "A|X| | \nB|O| | \nA|X|X| \nB|O|O| \nA|X|X|X\nGewonnen\n";
    assert_eq!(Script::text().close(rows), ["win (three in a row)"]);
}

#[test]
fn text_knows_a_prompt_and_an_error_in_other_words() {
    let mut script = Script::text();
    assert_eq!(
        script.play("A1").hear("INVALID MOVE: already taken\nYour Turn!\n"),
        ["rejected MA1"]
    );
    let waiting = "Please wait for your turn\nIt's not your turn\nNot Your Turn\n";
    assert!(script.play("A2").hear(waiting).is_empty());
    assert_eq!(script.hear(b"\xff\xfb\x01It is your turn.\n"), ["turn"]);
}

#[test]
fn a_resignation_is_no_result_until_the_referee_takes_it() {
    let resigned = || {
        let mut script = Script::text();
        assert!(script.command(Command::Resign).wait(100).is_empty());
        script
    };
    assert_eq!(resigned().close(""), ["loss (resignation)"]);
    assert_eq!(resigned().close("Server is shutting down\n"), ["abandoned (peer left)"]);
    assert_eq!(resigned().wait(10_000), ["rejected resign", "turn"]);
    for refusal in ["Invalid command\n", "Invalid Move\nYour turn\n", "You cannot resign\n"] {
        let mut script = resigned();
        assert_eq!(script.hear(refusal), ["rejected resign", "turn"], "{refusal}");
        assert_eq!(script.close(""), ["abandoned (peer left)"]);
    }
}

#[test]
fn a_tttp_error_is_shown_and_the_game_goes_on() {
    let mut script = Script::tttp();
    assert_eq!(script.play("A1").hear(tttp_error(b"Slow down")), ["The server says: Slow down"]);
    assert_eq!(script.hear(ints(&[104, 0, 0, 105, 1, 1])), ["turn"]);
    assert!(script.wait(5000).is_empty());
    assert_eq!(script.play("A2").hear(tttp_error(b"It is your opponent's turn")).len(), 1);
    assert_eq!(script.wait(1000), ["rejected A2"]);
    assert_eq!(script.hear(tttp_error(b"Opponent disconnected")), ["abandoned (peer left)"]);
}

#[test]
fn tttp_text_is_java_s_modified_utf_8() {
    let cases: [(&[u8], &str); 4] = [
        (b"\xed\xa0\xbd\xed\xb8\x80 Zo\xc3\xab", "\u{1f600} Zo\u{eb}"),
        (b"a\xc0\x80b", r"a\u{0}b"),
        (b"\xf0\x9f\x98\x80", "\u{1f600}"),
        (b"\xed\xa0\xbd.\xff", "\u{fffd}.\u{fffd}"),
    ];
    for (bytes, text) in cases {
        assert_eq!(Script::tttp().hear(tttp_error(bytes)), [format!("The server says: {text}")]);
    }
}

#[test]
fn a_chess_referee_that_dies_has_named_no_winner() {
    let mut script = Script::begun(&chess::CLIENT, "0\n0\n");
    script.wait(5000);
    assert_eq!(script.close(""), ["abandoned (peer left)"]);
}

#[test]
fn the_timeout_covers_a_move_that_is_never_answered() {
    let scripts = [Script::text(), Script::tttp(), Script::begun(&chess::CLIENT, "0\n0\n")];
    for (mut script, text) in scripts.into_iter().zip(["A1", "A1", "e2:e4"]) {
        assert!(script.wait(100_000).is_empty());
        assert_eq!(script.play(text).wait(60_000), ["abandoned (timeout)"]);
    }
}
