//! Sets up `t3 check`.

use std::ffi::OsString;

use super::{CheckArgs, Judging, print, settings};
use crate::app::failure::Failure;
use crate::app::os::command;
use crate::app::session::Exit;
use crate::grader::dialects::DIALECTS;
use crate::grader::files::{ReportFile, shown};
use crate::grader::program::Launch;
use crate::grader::report::{self, CheckView, Graded, formats};
use crate::grader::run::Pool;
use crate::grader::run::check::{self, Program};
use crate::util::text::escape;

type ReportFormat = fn(&[Graded]) -> Vec<u8>;

pub fn check(args: &CheckArgs, is_verbose: bool) -> Result<Exit, Failure> {
    let (rubric, dialect) = args.judging.read()?;
    let mut checks = args.choose(dialect, &rubric)?;
    if args.list {
        return print(report::list(&checks, args.json));
    } else if args.judging.rubric.is_none() {
        checks.iter_mut().for_each(|check| check.points = 1.0);
    }
    let plan = args.judging.plan(&rubric, dialect, checks)?;
    let programs = args.programs.iter().map(program).collect::<Result<Vec<_>, _>>()?;
    let formats: [(_, ReportFormat); 3] = [
        (&args.csv, formats::csv),
        (&args.junit, formats::junit),
        (&args.gradescope, formats::gradescope),
    ];
    let mut reports = Vec::new();
    for (path, format) in formats {
        reports.extend(path.as_deref().map(ReportFile::open).transpose()?.zip(Some(format)));
    }
    let view = CheckView {
        as_json: args.json,
        is_verbose,
        progress: settings::progress(),
        programs: programs.len(),
        options: options(&args.judging),
    };
    let mut pool = Pool::new()?;
    let class = check::run(&mut pool, &plan, &programs, &view)?;
    // A report may go to stdout, where it must not cut into the other lines.
    let status = pool.finish(Ok(check::status(&class)));
    // One file that cannot be written must not cost the others.
    let written = Vec::from_iter(reports.into_iter().map(|(file, to)| file.write(&to(&class))));
    written.into_iter().collect::<Result<(), _>>().and(status)
}

fn program(text: &OsString) -> Result<Program, Failure> {
    let name = text.to_string_lossy().into_owned();
    let wrong = |why| Failure::usage(format!("cannot run \"{}\": {why}", escape(&name)));
    Ok(Program { launch: Launch::beside_its_file(command::split(text).map_err(wrong)?), name })
}

/// The options that repeat a check, each after a space.
fn options(judging: &Judging) -> String {
    let mut options = String::new();
    if let Some(dialect) = judging.dialect.filter(|dialect| dialect.name != DIALECTS[0].name) {
        options += &format!(" --dialect {}", dialect.name);
    }
    if let Some(rubric) = &judging.rubric {
        options += &format!(" --rubric {}", shell_words::quote(&shown(rubric)));
    }
    if let Some(timeout) = judging.timeout {
        options += &format!(" --timeout {}", timeout.as_secs_f64());
    }
    options
}
