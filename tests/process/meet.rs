//! `t3 meet`. Every run binds to loopback, so that no multicast leaves the machine.

use crate::harness::{T3, assert_agree, command, free_port, scratch_file, serve, text};

const MEET: &str = "meet --bind 127.0.0.1 --json";

/// Its number is longer than any that `t3` makes, and no other test run has it.
fn own_code() -> String {
    format!("{}{}-plum-river-oak", 100 + std::process::id() % 10_000, free_port())
}

#[test]
fn the_printed_command_joins_the_game() {
    let (_server, port) = serve("--meet 0");
    let flags = "--games 2 --clock 5m";
    let mut first = T3::spawn(
        command(&format!("{MEET} --bot {flags}")).env("T3_VIA", format!("127.0.0.1:{port}")),
    );
    let event = first.event("code");
    let printed = format!("t3 meet {} --via 127.0.0.1:{port} --games 2", text(&event["code"]));
    assert!(text(&event["command"]).starts_with(&printed), "{event}");
    first.stderr.wait_for(&format!("The other player types: {}", text(&event["command"])));
    let typed = text(&event["command"]).replacen("t3 ", "", 1);
    let second = T3::start(&format!("{typed} --bind 127.0.0.1 --json --bot"));
    for side in assert_agree(first, second) {
        assert_eq!(side.field("end", "result"), ["draw", "draw"]);
        assert!(side.field("path", "peer")[0].starts_with("127.0.0.1:"));
    }
}

#[test]
fn the_diagram_shows_the_meeting_and_the_sealed_moves_but_not_the_code() {
    let code = own_code();
    let start = || T3::start(&format!("{MEET} {code} --bot --trace --textbook --drop move"));
    for side in assert_agree(start(), start()) {
        let lines = side.stderr.lines().filter(|line| line.contains(" |"));
        let diagram = Vec::from_iter(lines).join("\n");
        for part in ["-- probe", "sync-2", "|-- move", "lost", "timeout"] {
            assert!(diagram.contains(part), "{part} in\n{diagram}");
        }
        assert!(!diagram.contains("plum") && !diagram.contains("sealed"), "{diagram}");
    }
}

#[test]
fn wrong_words_or_another_secret_end_only_the_newcomer() {
    let code = own_code();
    let mut first = T3::start(&format!("{MEET} {code} --bot"));
    first.event("code");
    let wrong = [code.replace("oak", "elm"), format!("{code} --secret more")];
    for newcomer in wrong.map(|wrong| T3::start(&format!("{MEET} {wrong} --bot"))) {
        assert_eq!(newcomer.finish().expect(4, "wrong code").field("end", "reason"), ["mismatch"]);
    }
    first.stderr.wait_for("the right number but the wrong words");
    let as_dictated = code.to_uppercase().replace('-', " ");
    let [first, _] = assert_agree(first, T3::start(&format!("{MEET} {as_dictated} --bot")));
    assert_eq!(first.field("path", "kind"), ["direct"]);
}

#[test]
fn a_saved_game_goes_on_after_both_sides_are_killed() {
    let (code, files) = (own_code(), [(); 2].map(|()| scratch_file("")));
    let start = |flags| {
        files
            .each_ref()
            .map(|f| T3::start(&format!("{MEET} {code} {flags} --save {}", f.display())))
    };
    let mut sides = start("");
    let marks = sides.each_mut().map(|side| text(&side.event("start")["mark"]));
    sides[usize::from(marks[1] == "x")].play("C2");
    sides.iter_mut().for_each(|side| drop(side.event("move")));
    drop(sides);
    let [a, b] = start("--bot");
    assert_eq!(assert_agree(a, b)[0].field("start", "moves"), ["C2"]);
}

#[test]
fn a_mistake_is_refused_before_anything_is_sent() {
    for (arguments, words) in [
        ("4711-plum-rivr-oak", "did you mean \"river\"?"),
        ("4711-plum-river", "a number and three words"),
        ("--via 192.0.2.1", "cannot reach that server"),
    ] {
        let refused = T3::start(&format!("{MEET} {arguments}")).finish().expect(2, words);
        assert_eq!(refused.stdout, "");
    }
    T3::start("4711-plum-rivr-oak").finish().expect(2, "run t3 meet 4711-plum-rivr-oak");
    T3::spawn(command(MEET).env("T3_VIA", "a b")).finish().expect(2, "T3_VIA");
}

#[test]
fn a_link_local_address_needs_a_zone_of_this_machine() {
    T3::start("fe80::1 --bind ::1").finish().expect(2, "write fe80::1%");
    T3::start("--listen --bind fe80::1%nowhere0").finish().expect(2, "nowhere0 has no address");
}

#[cfg(target_os = "linux")]
#[test]
fn other_users_cannot_read_a_typed_code_in_the_list_of_processes() {
    for typed in [own_code(), own_code().replace('-', " ")] {
        let mut side = T3::start(&format!("{MEET} {typed} --bot"));
        assert_eq!(text(&side.event("code")["code"]), typed.replace(' ', "-"));
        let arguments =
            std::fs::read_to_string(format!("/proc/{}/cmdline", side.child.id())).unwrap();
        assert!(arguments.ends_with("--json\0<code>\0--bot\0"), "{arguments:?}");
    }
}
