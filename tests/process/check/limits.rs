//! A program that hangs, crashes, floods or forks is stopped, and leaves nothing behind.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};

use super::{check, lab_ports, program, start};
use crate::harness::{PATIENCE, Signal, scratch_file};

fn got(variant: &str, flags: &str) -> String {
    let finished = check(&format!("--json {flags}"), &[program("unruly", variant)]).expect(4, "");
    finished.field("check", "got").concat()
}

fn recorded_processes(file: &Path) -> Vec<Pid> {
    let text = std::fs::read_to_string(file).unwrap();
    text.lines().filter_map(|line| Pid::from_raw(line.parse().ok()?)).collect()
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_crash_a_hang_and_a_flood_each_fail_by_name() {
    assert_eq!(got("crashes", "--only arguments"), "a crash (abort)");
    assert_eq!(got("sleeps", "--only arguments --timeout 0.1"), "a program that keeps running");
    assert_eq!(got("prints", "--only arguments"), "over 1 MiB of output");
    assert_eq!(got("sends", "--dialect peer --only handshake"), "a flood of messages");
}

#[cfg(target_os = "linux")]
#[test]
fn too_much_memory_and_too_many_processes_fail_and_none_survives() {
    assert_eq!(got("grows", "--only arguments --timeout 60"), "over 512 MiB of memory");
    let file = scratch_file("");
    let variant = format!("forks '{}'", file.display());
    assert_eq!(got(&variant, "--only arguments --timeout 60"), "over 64 processes");
    let children = recorded_processes(&file);
    assert!(children.len() > 50 && children.iter().all(|&pid| test_kill_process(pid).is_err()));
}

#[test]
fn the_program_ends_when_t3_is_interrupted_or_killed() {
    for (signal, status) in [(Signal::INT, 130), (Signal::KILL, -1)] {
        let (file, _ports) = (scratch_file(""), lab_ports());
        let hangs = program("unruly", &format!("hangs '{}'", file.display()));
        let t3 = start("--only arguments --timeout 100", &[hangs]);
        wait_until(|| !recorded_processes(&file).is_empty());
        t3.signal(signal);
        t3.finish().expect(status, "");
        wait_until(|| test_kill_process(recorded_processes(&file)[0]).is_err());
    }
}
