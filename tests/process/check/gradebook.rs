//! `t3 grade` changes only the cells that it has earned, and a second run loses nothing.
//!
//! These uploads do not build, which is quick. An adjustment then gives each its score.

use super::grade::Course;

const FLAGS: &str = "in --rubric rubric.toml --adjust adjust.csv";
const BROKEN: &[u8] = b"if (";

/// Students 1 to 3 hand in, and each earns 96 of 100.
fn course(roster: impl AsRef<[u8]>) -> Course {
    let course = Course::new(&[("roster.csv", roster.as_ref())]);
    for id in 1..=3 {
        course.write(&format!("in/s_{id}_{id}_lab7.zip"), super::grade::zip(&[("t3.sh", BROKEN)]));
    }
    course.write("adjust.csv", "ID,Points,Comment\n1,96,\n2,96,\n3,90,\"Good, but late\"\n3,6,");
    course
}

/// A roster of 20 points, with these cells for students 1, 2 and so on.
fn roster(title: &str, cells: &[&str]) -> String {
    let rows = cells.iter().zip(1..).map(|(cell, id)| format!("S{id},{id},{cell}\n"));
    format!("Student,ID,{title} (5)\nPoints Possible,,20.00\n{}", String::from_iter(rows))
}

/// The last cell of each row, from the heading down.
fn column(course: &Course) -> String {
    let grades = course.read("out/grades.csv");
    Vec::from_iter(grades.lines().filter_map(|row| row.rsplit(',').next())).join("|")
}

#[test]
fn scores_are_scaled_and_the_teachers_own_are_kept() {
    let course = course(roster("Lab 7", &["", "EX", "12.50", "EX", "17.00", ""]));
    let shown = course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "").stdout;
    assert_eq!(column(&course), "Lab 7 (5)|20.00|19.2|EX|12.50|EX|17.00|");
    assert!(shown.ends_with("\"Lab 7 (5)\", out of 20: 1 filled, 4 kept, 1 left for a person.\n"));
    assert!(shown.contains("s_3: 12.50 is kept from the roster. This run gives 19.2"), "{shown}");
    course.feedback_has("s_1", &["96 of 100", "19.2 of 20"]);
    course.feedback_has("s_3", &["+90 points\nGood, but late\n", "12.5 of 20"]);

    course.grade(&format!("{FLAGS} --roster roster.csv --regrade")).expect(0, "");
    assert_eq!(column(&course), "Lab 7 (5)|20.00|19.2|EX|19.2|EX|17.00|");
}

#[test]
fn another_assignments_column_is_never_filled() {
    let course = course(roster("Lab 6", &["15", "", ""]));
    course.grade(&format!("{FLAGS} --roster roster.csv --regrade")).expect(0, "add --assignment");
    assert_eq!(column(&course), "t3|100|96|96|96");
}

#[test]
fn a_doubtful_match_gets_no_score() {
    let course = Course::new(&[("in/li_an_lab7/t3.sh", BROKEN), ("in/ng_an1_lab7/t3.sh", BROKEN)]);
    course.write(
        "roster.csv",
        "Student,ID,SIS Login ID,Lab 7 (5)\n\"Li, Bo\",1,li,\n\"Ng, Al\",2,an1,",
    );
    let shown = course.grade("in --rubric rubric.toml --roster roster.csv").stdout;
    assert_eq!(column(&course), "Lab 7 (5)||0");
    assert!(shown.contains("li_an_lab7: No one row of the roster fits"), "{shown}");
}

#[test]
fn a_wide_roster_from_a_windows_spreadsheet_keeps_its_bytes() {
    let others = String::from_iter((0..10_000).map(|number| format!(";Quiz {number} ({number})")));
    let header = format!("sep=;\r\nNetworks\r\nLastName;FirstName;ID;Lab 7 (5){others}\r\n");
    let rows = b"Points Possible;;;20,00\r\nBront\xeb;Zo\xeb;1\r\nLi;Bo;2;7,5\r\n";
    let course = course([header.as_bytes(), rows].concat());
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    let wanted = b"LastName,FirstName,ID,Lab 7 (5)\r\nPoints Possible,,,\"20,00\"\r\n\
        Bront\xeb,Zo\xeb,1,19.2\r\nLi,Bo,2,\"7,5\"\r\n";
    assert_eq!(std::fs::read(course.path("out/grades.csv")).unwrap(), wanted);
    course.feedback_has("s_1", &["Student: s\n"]);
}

#[test]
fn a_second_run_keeps_what_a_person_wrote_and_leaves_nothing_stale() {
    let course = course(roster("Lab 7", &[""; 4]));
    let grade = || course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    grade();
    course.write("out/grades.csv", course.read("out/grades.csv").replace("1,19.2", "1,18"));
    for name in ["s_1", "s_2", "notes"] {
        course.write(&format!("out/feedback/{name}.txt"), "See me");
    }
    course.write("adjust.csv", "ID,Points\n1,96\n2,50");
    std::fs::rename(course.path("in/s_3_3_lab7.zip"), course.path("in/s_4_4_lab7.zip")).unwrap();
    for _ in 0..2 {
        grade();
        assert_eq!(column(&course), "Lab 7 (5)|20.00|18|10|19.2|0");
    }
    assert_eq!(course.read("out/feedback/notes.txt"), "See me");
    course.feedback_has("s_2", &["50 of 100"]);
    assert_eq!(course.read("out/earlier/1/feedback/s_2.txt"), "See me");
    assert!(course.read("out/earlier/1/feedback/s_3.txt").contains("Good, but late"));
    assert!(!course.path("out/feedback/s_3.txt").exists());
    assert!(!course.path("out/earlier/2").exists());

    course.write("out/feedback/s_2.txt", "Well done");
    grade();
    assert_eq!(course.read("out/feedback/s_2.txt"), "Well done");
}

#[test]
fn the_roster_may_be_the_file_that_the_run_writes() {
    let export = "Student,ID,Lab 6 (4),Lab 7 (5)\nPoints Possible,,9,20\nA,1,8,\nB,2,7,3\nC,3,6,\n";
    let course = course("");
    course.write("out/grades.csv", export);
    for _ in 0..2 {
        course.grade(&format!("{FLAGS} --roster out/grades.csv")).expect(0, "");
        assert_eq!(column(&course), "Lab 7 (5)|20|19.2|3|19.2");
    }
    assert_eq!(course.read("out/earlier/1/grades.csv"), export);
}

fn edit(course: &Course, from: &str, to: &str) {
    let grades = course.read("out/grades.csv");
    assert!(grades.contains(from), "{grades}");
    course.write("out/grades.csv", grades.replace(from, to));
}

#[test]
fn with_its_own_file_as_the_roster_a_run_still_knows_its_own_cells() {
    let course = course(roster("Lab 7", &["", "", "3"]));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    edit(&course, "2,19.2", "2,15");
    course.write("adjust.csv", "ID,Points\n1,50\n2,50\n3,50");
    for _ in 0..2 {
        course.grade(&format!("{FLAGS} --roster out/grades.csv")).expect(0, "");
        assert_eq!(column(&course), "Lab 7 (5)|20.00|10|15|3");
    }
}

#[test]
fn the_same_old_roster_undoes_neither_a_regrade_nor_an_edit() {
    let course = course(roster("Lab 7", &["17.00"; 3]));
    let grade = |more| course.grade(&format!("{FLAGS} --roster roster.csv {more}")).expect(0, "");
    grade("--regrade");
    edit(&course, "2,19.2", "2,EX");
    edit(&course, "3,19.2", "3,18");
    grade("");
    assert_eq!(column(&course), "Lab 7 (5)|20.00|19.2|EX|18");
    grade("--regrade");
    assert_eq!(column(&course), "Lab 7 (5)|20.00|19.2|EX|19.2");
}

#[test]
fn adjustments_are_not_dropped_by_leaving_the_option_out() {
    let course = course("");
    course.grade(FLAGS).expect(0, "");
    course.grade("in --rubric rubric.toml").expect(2, "adjust.csv: give that file with --adjust");
    assert_eq!(column(&course), "Score|96|96|96");
    course.write("adjust.csv", "ID,Points,Comment\n");
    for flags in [FLAGS, "in --rubric rubric.toml"] {
        course.grade(flags).expect(0, "");
        assert_eq!(column(&course), "Score|0|0|0");
    }
}

#[test]
fn cells_move_to_the_assignment_that_is_named_later_and_take_its_scale() {
    let course = course(roster("Midterm", &[""; 3]));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "add --assignment");
    edit(&course, "1,96", "1,85");
    edit(&course, "2,96", "2,EX");
    std::fs::remove_file(course.path("in/s_3_3_lab7.zip")).unwrap();
    course.grade(&format!("{FLAGS} --roster roster.csv --assignment Midterm")).expect(0, "");
    assert_eq!(column(&course), "Midterm (5)|20.00|17|EX|19.2");
}

#[test]
fn an_edit_that_has_no_place_any_more_is_listed() {
    let course = course("");
    course.grade(FLAGS).expect(0, "");
    edit(&course, "3,96", "3,77");
    std::fs::remove_file(course.path("in/s_3_3_lab7.zip")).unwrap();
    course.write("adjust.csv", "ID,Points\n1,96");
    course.write("out/grades.csv", course.read("out/grades.csv") + "Roe,9,85\n");
    let shown = course.grade(FLAGS).expect(0, "").stdout;
    assert!(shown.contains("3: Your 77 in the last") && shown.contains("9: Your 85"), "{shown}");
}

#[test]
fn a_score_that_an_older_export_lacks_is_listed() {
    let course = course(roster("Lab 7", &["", "EX", ""]));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    course.write("roster.csv", roster("Lab 7", &[""; 3]));
    let shown = course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "").stdout;
    assert!(shown.contains("S2: Your EX in the last grades.csv"), "{shown}");
}

#[test]
fn an_assignment_that_was_renamed_among_others_keeps_its_column_and_its_edits() {
    let course = course(roster("Lab 7", &[""; 3]));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    edit(&course, "2,19.2", "2,15");
    course.write("roster.csv", roster("Lab 7: UDP", &[""; 3]).replace("(5)", "(5),Lab 8 (6)"));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    assert_eq!(column(&course), "Lab 7: UDP (5)|20.00|19.2|15|19.2");
}

#[test]
fn other_points_possible_change_no_score_of_the_teachers() {
    let cells = ["17", "", "", "15"];
    let course = course(roster("Lab 7", &cells));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    edit(&course, "2,19.2", "2,18");
    course.write("roster.csv", roster("Lab 7", &cells).replace("20.00", "25"));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    assert_eq!(column(&course), "Lab 7 (5)|25|17|18|24|15");
}

#[test]
fn a_score_that_was_put_back_in_canvas_after_a_regrade_is_kept() {
    let course = course(roster("Lab 7", &["17", "", ""]));
    course.grade(&format!("{FLAGS} --roster roster.csv --regrade")).expect(0, "");
    course.write("roster.csv", roster("Lab 7", &["17", "19.20", "19.20"]));
    course.grade(&format!("{FLAGS} --roster roster.csv")).expect(0, "");
    assert_eq!(column(&course), "Lab 7 (5)|20.00|17|19.20|19.20");
}

#[test]
fn a_file_whose_edits_cannot_be_found_is_not_replaced() {
    let course = course("");
    course.grade(FLAGS).expect(0, "");
    edit(&course, "Score", "Lab 7");
    edit(&course, "2,96", "2,EX");
    course.grade(FLAGS).expect(2, "give it the headings ID and Score again");
    edit(&course, "Lab 7", "Score");
    course.grade(FLAGS).expect(0, "");
    assert_eq!(column(&course), "Score|96|EX|96");
}
