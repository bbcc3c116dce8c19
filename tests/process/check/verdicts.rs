//! Programs that are easy to misjudge.

use super::{PROGRAMS, check, ids, lab_ports, program};
use crate::harness::{T3, command, exclusively};

#[test]
fn a_missing_result_fails_and_a_foreign_one_is_skipped() {
    let programs = [program("lab", "no-result"), program("lab", "foreign")];
    let finished = check("--json --only result", &programs).expect(4, "");
    assert_eq!(finished.field("check", "result"), ["fail", "skip"]);
}

#[test]
fn a_draw_may_be_called_early_but_not_while_x_can_win() {
    let programs = [program("lab", "early-draw"), program("lab", "draw-too-early")];
    let finished = check("--json --only draw,board,marks,result", &programs).expect(4, "");
    assert_eq!(ids(&finished, &programs[0], "pass"), ["draw", "board", "marks", "result"]);
    assert_eq!(ids(&finished, &programs[1], "fail"), ["draw"]);
}

#[test]
fn a_broken_acceptor_does_not_hide_a_working_inviter() {
    let deaf = [program("lab", "deaf-acceptor")];
    let finished = check("--json", &deaf).expect(4, "");
    assert_eq!(ids(&finished, &deaf[0], "fail"), ["accepts"]);
    assert_eq!(ids(&finished, &deaf[0], "skip"), ["wrong-invitation"]);
    assert!(finished.stdout.contains("only as the client"));
}

#[test]
fn a_peer_must_see_a_draw_and_a_diagonal() {
    let programs = [program("peer", "no-draw"), program("peer", "no-diagonals")];
    let finished = check("--json --dialect peer --only close --timeout 2", &programs).expect(4, "");
    let games = finished.field("check", "did");
    assert!(games[0].ends_with("C3 C2 B3") && games[1].ends_with("A1 A2 B2 B3 C3"), "{games:?}");
}

#[test]
fn a_program_finds_the_file_beside_it_from_anywhere() {
    let top = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = top.path().join("ann");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("words.txt"), "").unwrap();
    let script = format!("#!/bin/sh\nexec '{}' lab needs-file \"$@\"\n", PROGRAMS.display());
    exclusively(|| std::fs::write(folder.join("t3"), script).unwrap());
    let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(folder.join("t3"), runnable).unwrap();
    let (mut command, _ports) = (command("check --only first-move ann/t3"), lab_ports());
    T3::spawn(command.arg("sh ann/t3").current_dir(top.path())).finish().expect(0, "");
}

#[test]
fn a_program_that_dies_at_the_start_is_told_so_with_its_own_error() {
    let dies = [program("unruly", "dies")];
    for flags in ["", "--only arguments", "--dialect text", "--dialect peer --only handshake"] {
        let lines = check(flags, &dies).expect(4, "").stdout;
        let wanted = "FAIL  It did not start: an exit with status 1\n        | ImportError";
        assert!(lines.starts_with(wanted) && lines.contains("\n0 passed"), "{lines}");
    }
}

#[test]
fn a_program_that_prints_a_lot_passes_with_a_short_timeout() {
    let flags = "--json --only invites,accepts,draw,board,result --timeout 1";
    let finished = check(flags, &[program("lab", "chatty")]).expect(0, "");
    assert_eq!(finished.field("summary", "passed"), ["5"]);
}

#[test]
fn a_program_that_asks_extra_questions_passes() {
    check("", &[program("lab", "asking")]).expect(0, "");
}
