//! `t3 grade`, on downloads that these tests make.
//!
//! A submission's source is a shell script that starts one of the test programs, so no compiler is
//! needed. `.ci/checks/grader.py` grades programs in C.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use tempfile::TempDir;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{PROGRAMS, lab_ports};
use crate::harness::{Finished, T3, command};

const RUBRIC: &str = "build = 'sh -n t3.sh && cp t3.sh t3'\nlate_penalty = 10\n";
const ROSTER: &str = "\u{feff}Student,ID,SIS User ID,SIS Login ID,Section,Lab 6 (4),Lab 7 (5)\r\n\
    \x20   Points Possible,,,,,10.00,100.00\r\n\
    \"Brontë, Zoë\",1,001,zb,A,9,\r\n\"=Doe, Jo\",2,002,jd,A,9,\r\n\"Li, Bo\",3,003,bl,A,9,\r\n\
    \"Ng, Al\",4,004,an,A,9,\r\n\"Roe, Ed\",5,005,er,A,9,\r\n\r\n";

fn source(variant: &str) -> Vec<u8> {
    format!("#!/bin/sh\r\nexec '{}' lab {variant} \"$@\"\r\n", PROGRAMS.display()).into()
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

struct Course(TempDir);

impl Course {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let course = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        course.write("rubric.toml", format!("allow = ['{}']\n{RUBRIC}", PROGRAMS.display()));
        files.iter().for_each(|(name, bytes)| course.write(name, bytes));
        course
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn grade(&self, flags: &str) -> Finished {
        let (mut command, _ports) = (command(&format!("grade --out out {flags}")), lab_ports());
        T3::spawn(command.current_dir(self.0.path())).finish()
    }

    #[track_caller]
    fn feedback_has(&self, student: &str, parts: &[&str]) {
        let text = self.read(&format!("out/feedback/{student}.txt"));
        assert!(parts.iter().all(|part| text.contains(part)) && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn a_download_becomes_a_gradebook_and_feedback() {
    let inner = zip(&[("lab 7\\t3.sh", &source("plain")), ("lab 7\\t3", b"stale")]);
    let nested = zip(&[("my lab/code.zip", &inner), ("__MACOSX/t3.sh", b"junk")]);
    let download = zip(&[
        ("bronte_1_9_lab7.zip", &zip(&[("t3.sh", b"old")])),
        ("bronte_1_10_lab7-1.zip", &nested),
        ("doejo_LATE_2_11_lab7.zip", &zip(&[("t3.sh", &source("marks"))])),
        ("libo_3_12_lab7.zip", &zip(&[("t3.sh", b"if then (")])),
        ("ngal_4_13_lab7.zip", &zip(&[("game\x1b[2J.jpg", b"")])),
        ("visitor_9_14_lab7.zip", b"no archive"),
    ]);
    let course = Course::new(&[("all.zip", &download), ("roster.csv", ROSTER.as_bytes())]);
    let finished = course.grade("all.zip --rubric rubric.toml --roster roster.csv");
    let shown = finished.expect(0, "[5/5]").stdout;
    assert_eq!(
        course.read("out/grades.csv"),
        "\u{feff}Student,ID,SIS User ID,SIS Login ID,Section,Lab 7 (5)\r\n\
         \x20   Points Possible,,,,,100.00\r\n\"Brontë, Zoë\",1,001,zb,A,100\r\n\
         \"'=Doe, Jo\",2,002,jd,A,88\r\n\"Li, Bo\",3,003,bl,A,0\r\n\"Ng, Al\",4,004,an,A,0\r\n\
         \"Roe, Ed\",5,005,er,A,\r\n"
    );
    course.feedback_has("bronte_1", &["Brontë, Zoë", "100 of 100"]);
    course.feedback_has("doejo_2", &["FAIL      0/2  marks", "x and o swapped", "late upload: 10"]);
    course.feedback_has("libo_3", &["did not build", "| t3.sh: "]);
    course.feedback_has("ngal_4", &["there is no t3.sh", r"game\u{1b}[2J.jpg"]);
    course.feedback_has("visitor_9", &["not a zip"]);
    let doubts = shown.split_once("A person should look at:").unwrap().1;
    for part in ["libo_3: It did not build", "visitor_9: No one row", "Roe, Ed: Nothing was"] {
        assert!(doubts.contains(part) && !doubts.contains("bronte"), "{shown}");
    }
}

#[test]
fn an_archive_stays_within_its_folder_and_its_limits() {
    let names = Vec::from_iter((0..5001).map(|number| number.to_string()));
    let many = Vec::from_iter(names.iter().map(|name| (name.as_str(), &b""[..])));
    let deep = (0..3).fold(zip(&[("t3.sh", b"")]), |inner, _| zip(&[("more.zip", &inner)]));
    let course = Course::new(&[("in/many.zip", &zip(&many)), ("in/deep.zip", &deep)]);
    let (outside, secret) = (course.path("escaped"), course.path("secret"));
    let climbs = format!("{}{}", "../".repeat(20), outside.display());
    course.write("in/climbs.zip", zip(&[(&climbs, b""), (outside.to_str().unwrap(), b"")]));
    course.write("secret", "if the secret (");
    course.write("in/links/notes.txt", "");
    std::os::unix::fs::symlink(secret, course.path("in/links/t3.sh")).unwrap();
    course.grade("in --rubric rubric.toml").expect(0, "");
    assert!(!outside.exists());
    course.feedback_has("climbs", &["left out: ../"]);
    course.feedback_has("deep", &["over 3 archives are nested"]);
    course.feedback_has("links", &["left out: t3.sh", "there is no t3.sh"]);
    course.feedback_has("many", &["over 5000 files"]);
    let grades = "Student,ID,Score\r\nclimbs,,0\r\ndeep,,0\r\nlinks,,0\r\nmany,,0\r\n";
    assert_eq!(course.read("out/grades.csv"), grades);
}

#[test]
fn a_build_and_a_run_reach_only_their_own_files_or_t3_says_that_they_can() {
    let course = Course::new(&[("key.txt", b"the key\n"), ("in/bo/t3.sh", b"# the key\n")]);
    course.write("out/grades.csv", "the key\n");
    let targets = ["key.txt", "in/bo/t3.sh", "out/grades.csv"].map(|name| course.path(name));
    let tries = targets.each_ref().map(|target| {
        format!(
            "(cat '{0}'; echo >>'{0}'; chmod 0 '{0}'; rm -f '{0}') 2>/dev/null\n",
            target.display()
        )
    });
    let script = format!("{}echo mine >own && cat own; echo \"$KEY\"; exit 1\n", tries.concat());
    course.write("in/ann/t3.sh", script);
    for build in ["sh t3.sh", ""] {
        let mut command = command("grade in --out out --run");
        command.args(["sh t3.sh", "--build", build]).env("KEY", "the key");
        let _ports = lab_ports();
        let finished = T3::spawn(command.current_dir(course.0.path())).finish().expect(0, "");
        if finished.stderr.contains("cannot confine") {
            return;
        }
        let feedback = course.read("out/feedback/ann.txt");
        assert!(feedback.contains("| mine") && !feedback.contains("the key"), "{feedback}");
        assert_eq!(
            [course.read("key.txt"), course.read("in/bo/t3.sh")],
            ["the key\n", "# the key\n"]
        );
        let mode = |path| std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).unwrap());
        assert!(targets.iter().all(|target| mode(target) & 0o600 == 0o600));
    }
}

#[test]
fn a_build_that_never_ends_is_stopped_and_a_missing_program_is_the_students() {
    let course = Course::new(&[("in/ann.sh", b"sleep 100"), ("in/bo.sh", b"true")]);
    course.write("rubric.toml", "build = 'sh t3.sh'\nbuild_timeout = 1\n[required]\n'*.jpg' = 5");
    course.grade("in --rubric rubric.toml").expect(0, "");
    course.feedback_has("ann", &["was stopped after 1 s", "Points off for no file *.jpg: 5"]);
    course.feedback_has("bo", &["0 of 100", "It did not start: cannot run ./t3"]);
}

#[test]
fn a_mistake_names_the_next_step_and_grades_nobody() {
    let course = Course::new(&[("in/ann.sh", b""), ("roster.csv", ROSTER.as_bytes())]);
    course.write("wrong.toml", "[points]\nwins = 1");
    let mistakes = [
        ("nothing.zip --build true", 1, "give Canvas's download"),
        ("roster.csv --build true", 1, "not a zip"),
        ("in --with udp.c", 1, "check --with"),
        ("in --build no-such-compiler", 1, "install it"),
        ("in --dialect text", 2, "--run ./server"),
        ("in --rubric wrong.toml", 2, "no check \"wins\""),
        ("in --build true --roster wrong.toml", 2, "choose Export"),
        ("in --build true --roster roster.csv --assignment Lab9", 2, "Lab 6 (4), Lab 7 (5)"),
    ];
    for (flags, status, advice) in mistakes {
        course.grade(flags).expect(status, advice);
        assert!(!course.path("out").exists());
    }
}
