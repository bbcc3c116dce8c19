//! What `t3 check` prints and writes, and how it takes a mistake.

use serde_json::Value;

use super::{check, program};
use crate::harness::{BINARY, T3, scratch_file};

#[test]
fn a_failure_says_what_was_done_what_was_expected_and_what_came() {
    let loose = [program("lab", "typed-malformed")];
    let lines = check("--only typed-malformed", &loose).expect(4, "").stdout;
    for part in [
        "FAIL  typed-malformed      asks again when its user types something that is no square\n",
        "as the server: typed A4, and expected no datagram\n",
        "got \"A4\\0\" on port 4096\n",
        "likely cause: ",
        " --only typed-malformed -v\n",
        "0 passed, 1 failed, 0 skipped\n",
    ] {
        assert!(lines.contains(part), "{part:?} in {lines}");
    }
    let verbose = check("--only typed-malformed -v", &loose).stdout;
    let order =
        ["t3 sent     \"invite", "printed  Enter your", "t3 typed    A4", "it sent     \"A4"];
    assert!(order.map(|part| verbose.find(part).expect(&verbose)).is_sorted(), "{verbose}");
}

#[test]
fn a_class_has_a_table_and_three_files_in_which_text_stays_text() {
    let files = [(); 3].map(|()| scratch_file("old contents ".repeat(1000)));
    let [csv, junit, gradescope] = files.each_ref().map(|file| file.display());
    let class = [program("lab", "plain"), program("unruly", "prints"), "=1+1,<missing>".into()];
    let mut arguments = vec![format!("--csv={csv}"), format!("--junit={junit}")];
    arguments.extend([format!("--gradescope={gradescope}")].into_iter().chain(class.clone()));
    let finished = check("--only arguments", &arguments).expect(1, "cannot run =1+1,<missing>");
    assert!(finished.stdout.contains(&format!("  .  {}\n  F  {}\n  s  =1+1", class[0], class[1])));
    assert!(!finished.stdout.contains(['\x1b', '\x07']));

    let [csv, junit, gradescope] = files.map(|file| std::fs::read_to_string(file).unwrap());
    assert!(csv.starts_with("program,arguments,passed,failed,skipped\r\n"));
    assert!(csv.ends_with(",fail,0,1,0\r\n\"'=1+1,<missing>\",skip,0,0,1\r\n"), "{csv}");
    assert!(
        junit.contains(
            r#"<testsuites name="t3 check" tests="3" skipped="0" failures="1" errors="1">"#
        )
    );
    assert!(junit.contains("=1+1,&lt;missing&gt;") && !junit.contains("]]>"), "{junit}");
    let tests = serde_json::from_str::<Value>(&gradescope).unwrap()["tests"].take();
    assert_eq!([0, 1, 2].map(|index| tests[index]["score"].as_u64()), [1, 0, 0].map(Some));
}

#[test]
fn a_mistake_names_the_next_step() {
    T3::start("check").finish().expect(2, "PROGRAM");
    T3::start("check x --only wins").finish().expect(2, "win, loss, draw");
    T3::start("check x --timeout 0").finish().expect(2, "0.1 or more");
    T3::start("check x --csv /no/such/folder").finish().expect(1, "choose another place");
    check("", &["./no-such-program".into()]).expect(1, "check the path");
    check("", &[scratch_file("int main;").display().to_string()]).expect(1, "compile it");
    check("--csv", &[BINARY.into(), "x".into()]).expect(2, "would overwrite");
}

/// What this option writes for these programs.
fn report(option: &str, flags: &str, programs: &[String]) -> String {
    let file = scratch_file("");
    check(flags, &[&[format!("--{option}={}", file.display())], programs].concat());
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn a_program_that_does_not_start_is_an_error_in_junit() {
    let junit = report("junit", "--only arguments,win", &[program("unruly", "dies")]);
    assert!(junit.contains(r#"tests="2" skipped="0" failures="0" errors="2""#), "{junit}");
    assert!(junit.contains("status 1\n| ImportError: no module named &lt;udp&gt;</error>"));
}

#[test]
fn unclear_words_cost_no_point_in_gradescope() {
    let results = report("gradescope", "--only invites", &[program("lab", "foreign")]);
    let test = serde_json::from_str::<Value>(&results).unwrap()["tests"][0].take();
    assert_eq!([&test["score"], &test["max_score"]], [1, 1]);
}

#[test]
fn a_csv_with_accents_has_excels_mark_and_still_a_column_named_program() {
    assert_eq!(
        report("csv", "--only win", &["./zoë".into()]),
        "\u{feff}program,win,program,passed,failed,skipped\r\n./zoë,skip,./zoë,0,0,1\r\n"
    );
}

#[test]
fn a_report_that_a_program_replaced_is_written_anew() {
    let (file, other) = (scratch_file(""), scratch_file("forged"));
    let variant = format!("replaces '{}' '{}'", file.display(), other.display());
    check("--only arguments", &[format!("--csv={}", file.display()), program("unruly", &variant)]);
    assert!(std::fs::read_to_string(file).unwrap().starts_with("program,arguments,"));
    assert_eq!(std::fs::read_to_string(other).unwrap(), "forged");
}

#[test]
fn a_rubric_sets_the_points_the_waivers_and_the_ports() {
    let text = "\u{feff}waived = ['format']\r\n[points]\r\ninvites = 2.5\r\n\
                [ports]\r\nacceptor = 4096\r\ninviter = 4097\r\n";
    let rubric = format!("--rubric={}", scratch_file(text).display());
    let arguments = [rubric, program("lab", "swapped-ports")];
    let results = report("gradescope", "--only invites,format", &arguments);
    let tests = serde_json::from_str::<Value>(&results).unwrap()["tests"].take();
    assert_eq!([&tests[0]["score"], &tests[1]["score"]], [2.5, 8.0]);
    assert!(results.contains("to port 4096") && results.contains("waives"), "{results}");
}
