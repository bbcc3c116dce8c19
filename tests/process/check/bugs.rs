//! Each bug fails its own check, and a correct program fails none.

use super::{check, ids, program};
use crate::harness::{BINARY, T3};

/// It takes 13 s, so only the ignored tests run it.
const SLOW: &str = "long-silence";

fn listed(dialect: &str) -> Vec<String> {
    T3::start(&format!("check --list --json --dialect {dialect}"))
        .finish()
        .field("requirement", "id")
}

fn quick(dialect: &str) -> Vec<String> {
    listed(dialect).into_iter().filter(|id| id != SLOW).collect()
}

fn each_bug_fails_its_own_check(dialect: &str) {
    // A failure is a timeout at worst, so a short one cannot make this test fail.
    let fails = |id: &str| {
        let flags = format!("--json --dialect {dialect} --only {id} --timeout 1");
        assert_eq!(check(&flags, &[program(dialect, id)]).expect(4, "").field("check", "id"), [id]);
    };
    let checks = quick(dialect);
    std::thread::scope(|scope| checks.iter().for_each(|id| drop(scope.spawn(|| fails(id)))));
}

#[track_caller]
fn passes_everything(dialect: &str, programs: &[String]) {
    let checks = quick(dialect);
    let flags = format!("--json --dialect {dialect} --only {} --jobs 16", checks.join(","));
    let finished = check(&flags, programs).expect(0, "");
    programs.iter().for_each(|program| assert_eq!(ids(&finished, program, "pass"), checks));
}

#[test]
fn each_lab_bug_fails_its_own_check() {
    each_bug_fails_its_own_check("lab");
}

#[test]
fn each_text_bug_fails_its_own_check() {
    each_bug_fails_its_own_check("text");
}

#[test]
fn each_peer_bug_fails_its_own_check() {
    each_bug_fails_its_own_check("peer");
}

#[test]
fn a_correct_lab_program_passes_with_its_own_words_and_board() {
    passes_everything("lab", &[program("lab", "fancy")]);
}

#[test]
fn a_correct_referee_passes_even_with_stale_memory_in_its_messages() {
    passes_everything("text", &[program("text", "records")]);
}

#[test]
fn a_referee_may_read_the_handout_another_way() {
    passes_everything("text", &[program("text", "exact-bytes"), program("text", "strict")]);
}

#[test]
fn a_correct_peer_passes() {
    passes_everything("peer", &[program("peer", "plain")]);
}

#[test]
fn words_and_marks_that_are_unknown_skip_a_check_and_missing_words_fail_it() {
    let programs = [program("lab", "foreign"), program("lab", "silent")];
    let finished = check("--json --only invites,accepts,board,marks", &programs).expect(4, "");
    assert_eq!(ids(&finished, &programs[0], "skip"), ["invites", "accepts", "board", "marks"]);
    assert_eq!(ids(&finished, &programs[1], "fail"), ["invites", "accepts"]);
}

#[test]
fn a_check_that_cannot_get_started_is_skipped_if_another_says_why() {
    let backwards = [program("lab", "first-move")];
    let finished = check("--json --only first-move,draw", &backwards).expect(4, "");
    assert_eq!(finished.field("check", "result"), ["fail", "skip"]);
    assert_eq!(check("--json --only draw", &backwards).field("check", "result"), ["fail"]);
}

/// Each program has the bugs of these checks, and must fail exactly those.
#[track_caller]
fn fails_exactly(flags: &str, dialect: &str, cases: &[(&str, &[&str])]) {
    let programs = Vec::from_iter(cases.iter().map(|(variant, _)| program(dialect, variant)));
    let finished = check(&format!("--json --dialect {dialect} {flags}"), &programs);
    for (program, (variant, wanted)) in programs.iter().zip(cases) {
        assert_eq!(ids(&finished, program, "fail"), *wanted, "{variant}");
    }
}

#[test]
fn a_bug_in_one_role_hides_no_bug_in_the_other() {
    let cases: [(&str, &[&str]); 2] = [
        (
            "deaf-acceptor+typed-malformed+received-taken",
            &["accepts", "typed-malformed", "received-taken"],
        ),
        ("accepts+typed-taken+marks", &["accepts", "typed-taken", "marks"]),
    ];
    fails_exactly("", "lab", &cases);
}

#[test]
fn the_ports_cost_one_check_at_most_and_hide_no_bug() {
    let programs = [program("lab", "swapped-ports")];
    assert_eq!(check("--json", &programs).field("summary", "passed"), ["17"]);
    // Without namespaces, a port of the program's own cannot be told from another program's.
    if super::lab_ports().is_none() {
        let finished = check("--json", &[program("lab", "own-ports+typed-taken")]);
        assert_eq!(finished.field("summary", "passed"), ["15"]);
        assert!(finished.stdout.contains("a program that listens on port 4997"));
    }
}

#[test]
fn output_that_tells_nothing_apart_earns_no_pass() {
    let cases: [(&str, &[&str]); 4] = [
        ("same-words", &["result"]),
        ("wins-and-draws", &["result"]),
        ("one-mark", &["marks"]),
        ("mute-on-error", &["port-in-use"]),
    ];
    fails_exactly("--only port-in-use,marks,result", "lab", &cases);
}

#[test]
fn a_referee_must_give_one_result_and_survive_any_move() {
    let cases: [(&str, &[&str]); 3] = [
        ("wins-and-ties", &["win"]),
        ("parses-the-column", &["malformed"]),
        ("trusts-the-length", &["malformed"]),
    ];
    fails_exactly("--only malformed,win --timeout 1", "text", &cases);
}

#[test]
#[ignore = "slow; CI runs it"]
fn of_two_independent_lab_bugs_both_are_found() {
    // A program that moves out of turn can show nothing else.
    let bugs = Vec::from_iter(listed("lab").into_iter().filter(|id| id != "first-move"));
    // Without a right invitation there is no wrong one.
    let is_independent = |pair: &[&str; 2]| *pair != ["accepts", "wrong-invitation"];
    let later = |at: usize| bugs[at + 1..].iter().map(String::as_str);
    let pairs = bugs.iter().enumerate().flat_map(|(at, a)| later(at).map(move |b| [&**a, b]));
    let pairs = Vec::from_iter(pairs.filter(is_independent));
    let programs = Vec::from_iter(pairs.iter().map(|pair| program("lab", &pair.join("+"))));
    let mut missed = Vec::new();
    for (pairs, programs) in pairs.chunks(4).zip(programs.chunks(4)) {
        let finished = check("--json --jobs 48", programs);
        for (pair, program) in pairs.iter().zip(programs) {
            let failed = ids(&finished, program, "fail");
            if !pair.iter().all(|id| failed.iter().any(|it| it == id)) {
                missed.push((pair, failed));
            }
        }
    }
    assert!(missed.is_empty(), "{missed:?}");
}

/// Runs every check on every variant. Each of `more` is another bug, and the check it must fail.
fn full_table(dialect: &str, correct: &[String], more: &[(&str, &str)]) {
    let checks = listed(dialect);
    let bugs = checks.iter().map(|id| (id.as_str(), id.as_str())).chain(more.iter().copied());
    for bugs in Vec::from_iter(bugs).chunks(3) {
        let programs = Vec::from_iter(bugs.iter().map(|bug| program(dialect, bug.0)));
        let finished = check(&format!("--json --dialect {dialect} --jobs 48"), &programs);
        for (program, (bug, id)) in programs.iter().zip(bugs) {
            let failed = ids(&finished, program, "fail");
            println!("{dialect} {bug}: fails {failed:?}");
            assert!(failed.iter().any(|f| f == id) && failed.len() <= 2, "{bug} fails {failed:?}");
        }
    }
    check(&format!("--dialect {dialect} --jobs 48"), correct).expect(0, "");
}

#[test]
#[ignore = "slow; CI runs it"]
fn a_lab_bug_fails_at_most_one_other_check() {
    let correct = ["plain", "fancy", "foreign", "early-draw", "chatty", "swapped-ports"]
        .map(|style| program("lab", style));
    let more = [
        ("own-ports", "accepts"),
        ("silent", "invites"),
        ("exits-on-typo", "typed-taken"),
        ("ends-early", "win"),
        ("no-result", "result"),
        ("draw-too-early", "draw"),
        ("deaf-acceptor", "accepts"),
    ];
    full_table("lab", &correct, &more);
}

#[test]
#[ignore = "slow; CI runs it"]
fn a_text_bug_fails_at_most_one_other_check() {
    let ours = format!("'{BINARY}' serve --bind 127.0.0.1 --text");
    full_table("text", &[program("text", "plain"), program("text", "records"), ours], &[]);
}

#[test]
#[ignore = "slow; CI runs it"]
fn a_peer_bug_fails_at_most_one_other_check() {
    full_table("peer", &[program("peer", "plain"), program("peer", "slow"), BINARY.into()], &[]);
}
