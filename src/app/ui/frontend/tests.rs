//! Files of moves without a network: what each side plays from them, and what it rejects.

use crate::Time;
use crate::app::session::{Command, PlayerState, Special};
use crate::app::ui::json::JsonView;
use crate::app::ui::parse::Vocabulary;
use crate::app::ui::{Frontend, Source, ViewModel};
use crate::game::{Kind, Side};

/// What `side` does with `script`, while the other side plays `replies`.
fn run(kind: Kind, side: Side, script: &str, replies: &str) -> Vec<String> {
    let specials = &[Special::Draw, Special::Decline];
    let vocabulary = Vocabulary { specials, has_chat: true, ..Vocabulary::of(kind) };
    let model = ViewModel::new(vocabulary, None);
    let mut frontend = Frontend::new(model, Box::new(JsonView), Source::Script);
    let (mut state, mut replies) = (PlayerState::new(kind, 1, String::new()), replies.split(' '));
    let mut done = Vec::new();
    state.start(side);
    frontend.handle_input(script.as_bytes());
    frontend.handle_end_of_input();
    loop {
        state.events.drain(..).for_each(|event| frontend.handle_event(Time::ZERO, event));
        let command = frontend.poll_command();
        let lines = frontend.output.0.drain(..).map(|(_, line)| serde_json::from_str(&line));
        let events = lines.flatten().filter(|event: &serde_json::Value| event["input"].is_string());
        done.extend(events.map(|event| format!("bad {}", event["input"].as_str().unwrap())));
        match command {
            Some(Command::Move(text)) => done.extend(state.play_own_move(&text)),
            Some(Command::Quit) => return done,
            Some(other) => done.push(format!("{other:?}")),
            None => match replies.next().map(|reply| state.play(side.other(), reply)) {
                Some(Ok(())) => state.announce_turn(),
                _ => return done,
            },
        }
    }
}

fn as_x(script: &str) -> Vec<String> {
    run(Kind::TicTacToe, Side::First, script, "C1 C2")
}

fn as_white(script: &str) -> Vec<String> {
    run(Kind::Chess, Side::First, script, "e7:e5 b8:c6 a7:a6")
}

#[test]
fn every_spelling_of_a_square_means_the_same() {
    let spellings = ["A1", "a1", " A1 ", "A 1", "1a", "MA1", "\"A1\"", "A1 # B2", "a1;"];
    for text in
        spellings.into_iter().chain(["1", "１", "Ａ１", "“A1”", "A\u{a0}1\u{200b}", "1. A1"])
    {
        assert_eq!(as_x(text), ["A1"], "{text}");
    }
    assert_eq!(as_x("5, 0 9"), ["B2", "bad 0", "C3"]);
}

#[test]
fn a_malformed_square_or_a_label_is_rejected_alone() {
    assert_eq!(as_x("A1,b 2; Z 9 3c"), ["A1", "B2", "bad Z 9", "C3"]);
    assert_eq!(
        as_x("Game 1: A1\n2 B2\nx -> A2"),
        ["bad Game 1:", "A1", "bad 2", "B2", "bad x ->", "A2"]
    );
}

#[test]
fn a_remark_that_is_set_apart_is_skipped() {
    assert_eq!(as_x("A1 (a corner) AA B2 // not C3\nA2 -- last"), ["A1", "bad AA", "B2", "A2"]);
    assert_eq!(as_white("1. e2e4 :(\n2. g1f3 // or d4"), ["e2:e4", "bad :(", "g1:f3"]);
}

#[test]
fn a_sentence_is_one_rejection_and_does_nothing() {
    let sentences = ["do not play b2", "b2 is bad", "how do I resign", "r u there", "no b2"];
    for text in
        sentences.into_iter().chain(["no draw", "I have 2 cats", "別下 b2", "2 + 2", "Z9 draw"])
    {
        assert_eq!(as_x(text), [format!("bad {text}")]);
    }
    assert_eq!(as_white("e4 is best by test"), ["bad e4 is best by test"]);
}

#[test]
fn chat_and_offers_keep_their_place_among_the_moves() {
    let done = as_x("say hi # all\nA1 draw\nA2 SAY ｂ２, resign\nsay");
    let (hi, b2) = ("Chat(\"hi # all\")", "Chat(\"ｂ２, resign\")");
    assert_eq!(done, [hi, "A1", "Special(Draw)", "A2", b2, "bad say"]);
}

#[test]
fn whites_moves_are_found_however_the_game_is_written() {
    for script in [
        "e4 Nf3 Bb5",
        "e2 e4 g1 f3 f1 b5",
        "E2-E4# mine\ng1 f3# g1h3\nf1:b5",
        "e4 g1 f3 B b5",
        &format!("1. e4 {{{}}} e5 2. Nf3 Nc6 3. Bb5", "a long comment ".repeat(1000)),
        "1. e4 2. Nf3 3. Bb5",
        "1.e4 e5 2.♘f3 ♞c6 3.♗b5!? a6 1/2-1/2",
        "1 e4 e5 2 Nf3 Nc6 3 Bb5 +=",
        "1. e2 e4 e7 e5 2. Ng1–f3 2… Nb8–c6 3. Bf1–b5",
        "[White \"a ] ( b\"]\n\n1. e4 {a comment (\nsay d4 #} 1. ... e5 $1 ; d4 is as good\n\
         2. Nf3 (2. Qh5 {)} (2. f4) Ke7\n3. Qxe5#) Nc6 3.\nBb5 *",
    ] {
        assert_eq!(as_white(script), ["e2:e4", "g1:f3", "f1:b5"], "{script}");
    }
}

#[test]
fn blacks_moves_are_found_even_where_both_sides_write_the_same() {
    for script in ["1. e4 e6 2. d4 d5 3. exd5 exd5", "1. e6 2. d5 3. exd5", "1... e6 d5 exd5"] {
        let done = run(Kind::Chess, Side::Second, script, "e2:e4 d2:d4 e4:d5");
        assert_eq!(done, ["e7:e6", "d7:d5", "e6:d5"], "{script}");
    }
}

#[test]
fn the_other_sides_move_is_never_played_as_ours_and_a_stray_bracket_hides_nothing() {
    assert_eq!(as_white("1. e4 d5 2. Nf3"), ["e2:e4", "bad d5", "g1:f3"]);
    assert_eq!(as_white("1. d4 e5 2. Nf6 d5 3. c4"), ["d2:d4", "bad Nf6", "c2:c4"]);
    assert_eq!(as_white("('e2e4', 'g1f3')"), ["bad (", "e2:e4", "g1:f3", "bad )"]);
    assert_eq!(as_white(":(\n{\ne5 e6\ne4"), ["bad :(", "bad {", "bad e5 e6", "e2:e4"]);
}

#[test]
fn any_jumble_plays_the_same_in_full_width_letters() {
    use rand::SeedableRng;
    use rand::seq::IndexedRandom;
    let fragments = [
        " ", " ", " ", "\n", "e2", "e4", "Nf3", "B", "b2", "x", "q", "1.", "2...", "5", "O-O", "♘",
        "é", "(", ")", "{", "}", "#", ";", "-", "=", "[a \"", "\"]", "1-0", "$1", "//", "no",
        "draw",
    ];
    let wide =
        |c: char| char::from_u32(c as u32 + 0xfee0).filter(|_| c.is_ascii_graphic()).unwrap_or(c);
    let (mut rng, mut moves) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), 0);
    for run in [as_x, as_white].into_iter().cycle().take(1000) {
        let script: String = (0..12).map(|_| *fragments.choose(&mut rng).unwrap()).collect();
        let done = run(&script);
        assert_eq!(done, run(&script.chars().map(wide).collect::<String>()), "{script}");
        moves += done.iter().filter(|it| !it.starts_with("bad")).count();
    }
    assert!(moves > 10, "{moves}");
}

#[test]
fn a_game_from_another_position_or_with_other_rules_is_refused_whole() {
    let usual = "[FEN \"rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1\"]";
    let odds = usual.replace("RNBQ", "R1BQ");
    for (tags, refused) in [
        (odds.as_str(), "bad FEN rnbqkbnr"),
        ("[Event \"a\"]\r\n[Variant \"Atomic\"]\r\n", "bad Variant Atomic"),
        ("[Event \"a\"][variant \"Chess960\"] 1. e4", "bad variant Chess960"),
    ] {
        let done = as_white(&format!("{tags}\n1. e4 e5 2. Nf3 *"));
        assert!(done.len() == 1 && done[0].starts_with(refused), "{done:?}");
    }
    for tags in [usual, "[Variant \"Standard\"]", "[Event \"FEN\"]"] {
        assert_eq!(as_white(&format!("{tags}\n1. e4 e5 2. Nf3 *")), ["e2:e4", "g1:f3"], "{tags}");
    }
}

#[test]
fn a_refused_game_that_is_pasted_at_a_terminal_plays_no_move() {
    for (rest, played) in [("2. Nf3 *\n1. d4", "d2:d4"), ("c4", "c2:c4")] {
        let model = ViewModel::new(Vocabulary::of(Kind::Chess), None);
        let mut frontend = Frontend::new(model, Box::new(JsonView), Source::Terminal);
        let mut state = PlayerState::new(Kind::Chess, 1, String::new());
        state.start(Side::First);
        state.events.drain(..).for_each(|event| frontend.handle_event(Time::ZERO, event));
        frontend.handle_input(format!("[Variant \"Atomic\"]\n\n1. e4 e5\n{rest}\n").as_bytes());
        let command = frontend.poll_command();
        assert!(matches!(&command, Some(Command::Move(text)) if text == played), "{command:?}");
    }
}
