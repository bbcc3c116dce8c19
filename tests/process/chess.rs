//! Chess between processes, with engines and with PGN.

use std::os::unix::fs::PermissionsExt;

use crate::harness::{T3, assert_agree, command, exclusively, pair, scratch_file, text};

#[test]
fn two_bots_finish_at_30_percent_loss() {
    let [white, black] = pair().map(|side| format!("{side} --json --game chess --loss 30%"));
    let [white, _] = assert_agree(
        T3::start(&format!("{white} --bot=easy")),
        T3::start(&format!("{black} --bot=random")),
    );
    assert_eq!(white.field("start", "mark"), ["white"]);
}

#[test]
fn two_bots_finish_at_30_percent_loss_across_a_kill() {
    let [white, black] = pair().map(|side| format!("{side} --json --game chess --loss 30%"));
    let survivor = T3::start(&format!("{white} --bot=easy"));
    // Played by hand at first, so that the game cannot be over before the kill.
    let mut victim = T3::start(&black);
    victim.type_line("a7a6 h7h6");
    victim.stdout.wait_for(r#""number":5"#);
    drop(victim);
    let mut restarted = T3::start(&format!("{black} --bot=random"));
    assert_eq!(text(&restarted.event("start")["moves"]).split(' ').count(), 5);
    assert_agree(survivor, restarted);
}

#[test]
fn the_board_is_seen_from_the_players_side_and_pgn_is_appended_with_names_escaped() {
    let (file, [white, black]) =
        (scratch_file("% earlier\n"), pair().map(|side| format!("{side} --game chess")));
    let _white = T3::fed(&format!(r#"{white} --name "]\"#), "f2f3 g2g4");
    let mut black = T3::spawn(command(&black).arg("--pgn").arg(&file));
    black.type_line("e7 e5, D8-H4");
    let shown = black.finish().expect(0, "").stdout;
    assert!(
        shown.contains("white plays f2:f3\n  h g f e d c b a\n1 R N B K Q B N R\n2 P P . P"),
        "{shown}"
    );
    let pgn = std::fs::read_to_string(file).unwrap();
    assert!(pgn.starts_with("% earlier\n\n[Event") && pgn.contains(r#"[White "\"]\\"]"#), "{pgn}");
    assert!(
        pgn.ends_with("[Termination \"normal\"]\n\n1. f3 e5 2. g4 Qh4# {checkmate} 0-1\n\n"),
        "{pgn}"
    );
}

/// An engine that gives `answers` to `go`, in order, and then exits.
fn against_engine(answers: &str) -> T3 {
    let script = format!(
        "#!/bin/sh\nset -- {answers}\nwhile read -r word rest; do case $word in\n\
         uci) echo uciok;; isready) echo readyok;;\n\
         go) [ $# = 0 ] && exit; echo info depth 1; echo bestmove $1; shift;; esac; done\n"
    );
    let engine = exclusively(|| scratch_file(script));
    std::fs::set_permissions(&engine, PermissionsExt::from_mode(0o755)).unwrap();
    let mut t3 = T3::spawn(command("solo --game chess --json --engine").arg(engine));
    t3.type_line("f2f3 g2g4");
    t3
}

#[test]
fn a_uci_engine_plays_and_its_failures_are_explained() {
    assert_eq!(
        against_engine("e7e5 d8h4").finish().expect(0, "").outcome(),
        "loss f2:f3 e7:e5 g2:g4 d8:h4"
    );
    against_engine("e7e5").finish().expect(1, "exited before it said \"bestmove\"");
    against_engine("e7e4").finish().expect(1, "answered \"e7e4\" (the pawn on e7 cannot reach e4");
    against_engine("banana").finish().expect(1, "answered \"banana\"");
    T3::start("solo --game chess --engine ./no-such-engine")
        .finish()
        .expect(1, "cannot run the engine");
}

#[test]
fn an_engine_is_a_command_line_whose_whole_life_is_followed() {
    let log = scratch_file("");
    // Like a wrapper that leaves a helper behind. The first line of the log is that helper's id.
    let script = scratch_file(
        "sleep 60 >/dev/null 2>&1 & echo $! >>\"$1\"; log=$1; shift\n\
         while read -r word rest; do echo $word >>\"$log\"; case $word in\n\
         uci) echo uciok;; isready) echo readyok;; go) echo bestmove $1; shift;; esac; done\n",
    );
    let engine = format!("sh '{}' '{}' e7e5 d8h4", script.display(), log.display());
    let mut t3 = T3::spawn(command("solo --game chess --json --engine").arg(engine));
    t3.type_line("f2f3 g2g4");
    t3.finish().expect(0, "");
    let log = std::fs::read_to_string(log).unwrap().replace('\n', " ");
    let (helper, commands) = log.split_once(' ').unwrap();
    assert_eq!(commands, "uci isready ucinewgame isready position go position go stop quit ");
    if cfg!(target_os = "linux") {
        assert!(!std::path::Path::new("/proc").join(helper).exists());
    }
}

#[test]
fn a_program_that_is_no_engine_is_quoted() {
    for (script, words) in [
        ("echo no such network >&2", "exited before it said \"uciok\" (no such network)"),
        ("read word; echo Invalid move: $word; cat", "answered \"uci\" with \"Invalid move: uci\""),
    ] {
        let engine = format!("sh -c '{script}'");
        let mut t3 = T3::spawn(command("solo --game chess --engine").arg(engine));
        t3.type_line("e2e4");
        t3.finish().expect(1, words);
    }
}

#[test]
fn an_engine_is_told_the_clocks_and_is_stopped_at_its_limit() {
    let script = "#!/bin/sh\nwhile read -r word rest; do case $word in\n\
        uci) echo uciok;; isready) echo readyok;; go) asked=$rest;;\n\
        stop) case $asked in 'wtime '*' btime '*' winc 3000 binc 3000') echo bestmove e7e5;;\n\
        *) exit;; esac;; esac; done\n";
    let engine = exclusively(|| scratch_file(script));
    std::fs::set_permissions(&engine, PermissionsExt::from_mode(0o755)).unwrap();
    let flags = "solo --game chess --json --clock 5m+3s --engine-time 10ms --engine";
    let mut solo = T3::spawn(command(flags).arg(engine));
    solo.type_line("e4 resign");
    assert_eq!(solo.finish().expect(0, "").outcome(), "loss e2:e4 e7:e5");
}

#[test]
fn a_resumed_engine_starts_in_its_own_folder() {
    let folder = crate::harness::scratch_folder();
    let script = "while read -r word _; do case $word in uci) echo uciok;; isready) echo readyok;; \
                  go) echo bestmove $(cat next);; esac; done";
    std::fs::write(folder.join("engine.sh"), script).unwrap();
    std::fs::write(folder.join("next"), "e7e5").unwrap();
    let mut first = command("solo --game chess --json --save game --engine");
    let mut first = T3::spawn(first.arg("sh engine.sh").current_dir(&folder));
    first.type_line("f3 adjourn");
    let advice = first.finish().expect(5, "To go on").stderr;

    std::fs::write(folder.join("next"), "d8h4").unwrap();
    let words = shell_words::split(advice.rsplit_once("t3 resume").unwrap().1).unwrap();
    let mut again = T3::spawn(command("resume").args(words).current_dir("/"));
    again.type_line("g4");
    assert_eq!(again.finish().expect(0, "").field("end", "reason"), ["checkmate"]);
}
