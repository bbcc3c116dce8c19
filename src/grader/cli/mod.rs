//! The grader's two commands, `t3 check` and `t3 grade`.

// Elsewhere the options are parsed, and nothing reads them.
#![cfg_attr(not(unix), allow(dead_code))]

#[cfg(unix)]
mod class;
#[cfg(unix)]
mod programs;
#[cfg(unix)]
mod settings;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::{Args, Subcommand};

use crate::app::failure::Failure;
use crate::app::session::Exit;
use crate::app::values;
use crate::grader::dialects::DIALECTS;
use crate::grader::judge::Dialect;
use crate::grader::rubric::{Criterion, Rubric};

const CHECK_NOTES: &str = "Examples:
  t3 check ./my-t3                       Check a lab program
  t3 check ./my-t3 --only win -v         Show the typing, the output and the datagrams
  t3 check class/*/t3 --csv grades.csv   Check programs that are built already

The programs run as you: this is not a sandbox. For a class's uploads, use t3 grade.

Exit status:
  0 no check failed  1 t3 could not run a check  2 wrong usage  4 a check failed";

const GRADE_NOTES: &str = "Examples:
  t3 grade submissions.zip --with udp.c --with udp.h --roster gradebook.csv --out graded
  t3 grade submissions.zip --roster gradebook.csv --adjust adjust.csv --out graded
  t3 grade --print-rubric > rubric.toml
  t3 grade submissions.zip --rubric rubric.toml --out graded

Exit status:
  0 every submission has a score  1 one has none, or a file cannot be used  2 wrong usage";

#[derive(Debug, Subcommand)]
pub enum GraderMode {
    /// Test a student's program
    Check(CheckArgs),
    /// Build, test and score a class's submissions
    Grade(GradeArgs),
}

/// The options of both commands.
#[derive(Debug, Args)]
struct Judging {
    /// The protocol that the programs speak [default: lab]
    #[arg(long, value_parser = dialect())]
    dialect: Option<&'static Dialect>,

    /// The points, the waived checks, the ports and other options, in TOML
    #[arg(long, value_name = "FILE")]
    rubric: Option<PathBuf>,

    /// Checks to run at once [default: 8 for each processor]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// The longest wait for any one thing that a program must do [default: 5]
    #[arg(long, value_name = "SECS", value_parser = values::seconds)]
    timeout: Option<Duration>,
}

fn dialect() -> impl TypedValueParser<Value = &'static Dialect> {
    values::one_of(DIALECTS.map(|dialect| (dialect.name, dialect)))
}

#[derive(Debug, Args)]
#[command(after_help = CHECK_NOTES)]
pub struct CheckArgs {
    /// A file to run, or a command line such as "python3 t3.py"
    #[arg(value_name = "PROGRAM", required_unless_present = "list")]
    programs: Vec<OsString>,

    /// Print the checks, and run nothing
    #[arg(long)]
    list: bool,

    /// Run this check alone; repeat it, or use commas, for several
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    only: Vec<String>,

    #[command(flatten)]
    judging: Judging,

    /// Print the results as JSON events
    #[arg(long, help_heading = "Output")]
    json: bool,

    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    junit: Option<PathBuf>,

    /// Also write the results as Gradescope's results.json
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    gradescope: Option<PathBuf>,

    /// Also write the table of programs against checks as CSV
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    csv: Option<PathBuf>,
}

#[derive(Debug, Args)]
#[command(after_help = GRADE_NOTES)]
pub struct GradeArgs {
    /// Canvas's download, or a folder with an archive, folder or source file for each student
    #[arg(value_name = "SUBMISSIONS", required_unless_present = "print_rubric")]
    submissions: Option<PathBuf>,

    /// Write grades.csv and feedback/ in this folder
    #[arg(long, value_name = "DIR", required_unless_present = "print_rubric")]
    out: Option<PathBuf>,

    /// Put this file of the course beside each student's source; repeat it for several
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,

    /// Build with this shell command [default for the lab: gcc -o t3 t3.c udp.c]
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,

    /// Start a submission with this command [default for the lab: ./t3]
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,

    /// Let submissions read this folder too; repeat it for several
    #[arg(long, value_name = "DIR")]
    allow: Vec<PathBuf>,

    /// Canvas's export of the gradebook, so that grades.csv can be imported
    #[arg(long, value_name = "FILE")]
    roster: Option<PathBuf>,

    /// The roster's column for these grades, such as "Lab 7"
    #[arg(long, value_name = "NAME")]
    assignment: Option<String>,

    /// Add these points and comments: a CSV with the columns ID, Points and Comment
    #[arg(long, value_name = "FILE")]
    adjust: Option<PathBuf>,

    /// Replace the scores that the gradebook has already; EX is always kept
    #[arg(long)]
    regrade: bool,

    /// Print the default rubric, and grade nothing
    #[arg(long, conflicts_with = "rubric")]
    print_rubric: bool,

    #[command(flatten)]
    judging: Judging,
}

#[cfg(unix)]
pub fn run(mode: &GraderMode, is_verbose: bool) -> Result<Exit, Failure> {
    match mode {
        GraderMode::Check(args) => programs::check(args, is_verbose),
        GraderMode::Grade(args) => class::grade(args),
    }
}

/// Plays the part of a worker or a launcher, if the first argument asks for that.
#[cfg(unix)]
pub fn run_hidden(arguments: &[OsString]) -> Option<Result<Exit, Failure>> {
    use crate::grader::program::{Worker, launcher, namespace};

    let (first, rest) = arguments.get(1..)?.split_first()?;
    let outcome = match first.to_str()? {
        Worker::ARGUMENT => crate::grader::run::worker::run(rest),
        launcher::ARGUMENT => launcher::run(rest),
        namespace::PROBE_ARGUMENT => namespace::probe(rest),
        _ => return None,
    };
    Some(outcome.map(|()| Exit::Result).map_err(Failure::from))
}

#[cfg(not(unix))]
pub fn run(mode: &GraderMode, _is_verbose: bool) -> Result<Exit, Failure> {
    use crate::grader::report;

    let name = match mode {
        GraderMode::Check(args) if args.list => {
            let dialect = args.judging.dialect.unwrap_or(DIALECTS[0]);
            let checks = args.choose(dialect, &Rubric::default())?;
            return print(report::list(&checks, args.json));
        }
        GraderMode::Check(_) => "check",
        GraderMode::Grade(_) => "grade",
    };
    Err(Failure::local(format!(
        "t3 {name} needs Unix pseudo-terminals, which this system lacks: run it under WSL"
    )))
}

#[cfg(not(unix))]
pub fn run_hidden(_arguments: &[OsString]) -> Option<Result<Exit, Failure>> {
    None
}

impl CheckArgs {
    /// The checks that `--only` leaves.
    fn choose(&self, dialect: &Dialect, rubric: &Rubric) -> Result<Vec<Criterion>, Failure> {
        dialect.knows(&self.only).map_err(Failure::usage)?;
        let mut checks = rubric.criteria(dialect).map_err(Failure::usage)?;
        checks.retain(|check| self.only.is_empty() || self.only.iter().any(|id| id == check.id));
        Ok(checks)
    }
}

fn print(text: String) -> Result<Exit, Failure> {
    Ok(Exit::after_printing(io::stdout().write_all(text.as_bytes())))
}
