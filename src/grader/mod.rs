//! The grader: `t3 check` and `t3 grade`. It is behind the default feature `grader`, and only the
//! program's command line refers to it.
//!
//! | folder | its job |
//! |---|---|
//! | `judge` | Plays a script against a program, and turns what it found into a result. |
//! | `dialects` | The scripts: what each handout requires. |
//! | `class` | Whose upload is whose, which file is the source, the score and the gradebook's cells. |
//! | `report` | The text of every report. |
//! | `files` | Reads uploads, and writes reports. |
//! | `program` | Starts a program, confines it and watches it. |
//! | `run` | The loops that join them. |
//! | `cli` | The flags of both commands. |
//!
//! Only the last four do I/O.

pub mod class;
pub mod cli;
pub mod dialects;
#[cfg(unix)]
pub mod files;
pub mod judge;
#[cfg(unix)]
pub mod program;
pub mod report;
pub mod rubric;
#[cfg(unix)]
pub mod run;
