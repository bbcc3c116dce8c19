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

pub fn source(variant: &str) -> Vec<u8> {
    format!("#!/bin/sh\r\nexec '{}' lab {variant} \"$@\"\r\n", PROGRAMS.display()).into()
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

pub struct Course(TempDir);

impl Course {
    pub fn new(files: &[(&str, &[u8])]) -> Self {
        let course = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        course.write("rubric.toml", format!("allow = ['{}']\n{RUBRIC}", PROGRAMS.display()));
        files.iter().for_each(|(name, bytes)| course.write(name, bytes));
        course
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn grade(&self, flags: &str) -> Finished {
        let (mut command, _ports) = (command(&format!("grade --out out {flags}")), lab_ports());
        T3::spawn(command.current_dir(self.0.path())).finish()
    }

    #[track_caller]
    pub fn feedback_has(&self, student: &str, parts: &[&str]) {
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
    let shown = finished.expect(1, "submissions with no score: 1").stdout;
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
    course.feedback_has("visitor_9", &["not a zip", "none yet"]);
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
    course.grade("in --rubric rubric.toml").expect(1, "submissions with no score: 4");
    assert!(!outside.exists());
    course.feedback_has("climbs", &["left out: ../"]);
    course.feedback_has("deep", &["over 3 archives are nested"]);
    course.feedback_has("links", &["left out: t3.sh", "none yet"]);
    course.feedback_has("many", &["over 5000 files"]);
    let grades = "Student,ID,Score\r\nclimbs,,\r\ndeep,,\r\nlinks,,\r\nmany,,\r\n";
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
    course.grade("in --rubric rubric.toml").expect(1, "submissions with no score: 1");
    course.feedback_has("ann", &["was stopped after 1 s", "none yet"]);
    course.feedback_has(
        "bo",
        &["0 of 100", "Points off for no file *.jpg: 5", "It did not start: cannot run ./t3"],
    );
}

#[test]
fn a_mistake_names_the_next_step_and_grades_nobody() {
    let course = Course::new(&[("in/ann.sh", b""), ("roster.csv", ROSTER.as_bytes())]);
    course.write("wrong.toml", "[points]\nwins = 1");
    course.write("long.toml", "#\n".repeat(1 << 20));
    course
        .write("long.csv", format!("Student,ID{}\n{}", ",".repeat(10_000), "a\n".repeat(100_000)));
    course.write("adjust.csv", "ID,Points\nann,1\nbo,1");
    let mistakes = [
        ("nothing.zip --build true", 1, "give Canvas's download"),
        ("roster.csv --build true", 1, "not a zip"),
        ("in --with udp.c", 1, "check --with"),
        ("in --build no-such-compiler", 1, "install it"),
        ("in --dialect text", 2, "--run ./server"),
        ("in --rubric wrong.toml", 2, "no check \"wins\""),
        ("in --rubric long.toml", 1, "it is over 1 MiB"),
        ("in --build true --roster long.csv", 2, "over 50000 rows"),
        ("in --build true --adjust roster.csv", 2, "ID, Points and Comment"),
        ("in --build true --adjust adjust.csv", 2, "line 3: \"bo\" is no student's ID"),
        ("in --build true --roster wrong.toml", 2, "choose Export"),
        ("in --build true --roster roster.csv --assignment Lab9", 2, "Lab 6 (4), Lab 7 (5)"),
    ];
    for (flags, status, advice) in mistakes {
        course.grade(flags).expect(status, advice);
        assert!(!course.path("out").exists());
    }
}

#[test]
fn a_students_files_belong_together_however_they_are_packed() {
    let good = source("plain");
    let shots = zip(&[("game.jpg", b"")]);
    let mut bzip2 = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Bzip2);
    bzip2.start_file("t3.sh", options).unwrap();
    bzip2.write_all(&good).unwrap();
    let course = Course::new(&[
        ("in/LATE_anon_aB3xZ_1_t3.sh", &good),
        ("in/LATE_anon_aB3xZ_2_screenshots.zip", &shots),
        ("in/bzip_2_3_lab7.zip", &bzip2.finish().unwrap().into_inner()),
        ("in/parts_3_4_part-1.zip", &zip(&[("t3.sh", &good)])),
        ("in/parts_3_5_part-2.zip", &shots),
        ("in/pk_4_6_lab7.tar", &tar(&[("PKnotes/t3.sh", &good)])),
        ("in/pk_4_7_video.rar", b"Rar!"),
    ]);
    course.grade("in --rubric rubric.toml").expect(0, "");
    let grades = "Student,ID,Score\r\nanon_aB3xZ,,90\r\nbzip,2,100\r\nparts,3,100\r\npk,4,100\r\n";
    assert_eq!(course.read("out/grades.csv"), grades);
}

#[test]
fn a_limit_or_a_guess_of_ours_leaves_no_score_and_costs_nobody_else() {
    let good = source("plain");
    let mut download = zip(&[
        ("damaged_1_1_lab7.zip", &Vec::from_iter((0..=255).cycle().take(999))),
        ("good_2_2_t3.sh", &good),
        (&format!("good_2_3_{}.jpg", "é".repeat(125)), b""),
        ("link_3_link.html", b"<a>"),
        ("name_4_4_lab7.tar", &tar(&[(&"n".repeat(2 << 20), b""), ("t3.sh", &good)])),
        ("photo_5_5_game.jpg", b""),
        ("rar_6_6_t3.sh", &good),
        ("rar_6_7_photos.rar", b"Rar!"),
        ("twice_7_8_lab7.zip", &zip(&[("a/t3.sh", b"if ("), ("b/t3.sh", &good)])),
        ("twice_8_9_final.zip", &zip(&[("t3.sh", &good)])),
        ("twice_8_10_draft.zip", &zip(&[("t3.sh", b"if (")])),
    ]);
    download[100] ^= 1;
    let course = Course::new(&[("all.zip", &download)]);
    course.write("rubric.toml", course.read("rubric.toml") + "[required]\n'*.jpg' = 5");
    course.grade("all.zip --rubric rubric.toml").expect(1, "submissions with no score: 6");
    let grades = "Student,ID,Score damaged,1, good,2,100 link,3, name,4, photo,5,0 rar,6, twice,7, twice,8, ";
    assert_eq!(course.read("out/grades.csv").replace("\r\n", " "), grades);
    course.feedback_has("name_4", &["list of names is too long"]);
}

#[test]
fn a_zip_of_millions_of_entries_is_refused_by_its_end_record() {
    let counts = [5_000_000u64; 2].map(u64::to_le_bytes).concat();
    let archive = [&b"PK\x03\x04PK\x06\x06"[..], &44u64.to_le_bytes(), &[0; 12], &counts, &[0; 16]];
    let course = Course::new(&[("in/ann.zip", &archive.concat())]);
    course.grade("in --rubric rubric.toml").expect(1, "submissions with no score: 1");
    course.feedback_has("ann", &["over 5000 files"]);
}

#[test]
fn a_submission_reads_only_what_any_user_may() {
    use std::os::unix::fs::PermissionsExt;

    // The folder around a tool's `bin` is readable, as `/usr` and `/opt` are.
    let tools = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let files = [("bin/cc", 0o755), ("open", 0o644), ("key", 0o600), ("closed/key", 0o644)];
    for (name, mode) in files {
        let path = tools.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("text of {name}\n")).unwrap();
        fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    }
    fs::set_permissions(tools.path().join("closed"), PermissionsExt::from_mode(0o700)).unwrap();
    let top = tools.path().display();
    let course =
        Course::new(&[("in/ann.sh", format!("cd '{top}'; cat open key closed/key").as_bytes())]);
    course.write("rubric.toml", format!("build = 'sh t3.sh \"{top}/bin/cc\"; false'"));
    if !course.grade("in --rubric rubric.toml").stderr.contains("needs Landlock") {
        let feedback = course.read("out/feedback/ann.txt");
        assert_eq!(feedback.matches("text of").count(), 1, "{feedback}");
        assert!(feedback.contains("text of open"), "{feedback}");
    }
}

#[test]
fn feedback_gives_each_cause_once_in_the_handouts_words() {
    let course = Course::new(&[("in/ann.sh", &source("deaf-acceptor"))]);
    course.grade("in --rubric rubric.toml").expect(0, "");
    let feedback = course.read("out/feedback/ann.txt");
    assert_eq!(feedback.matches("only as the client").count(), 1, "{feedback}");
    assert!(!feedback.contains("acceptor") && !feedback.contains("inviter"), "{feedback}");
}
