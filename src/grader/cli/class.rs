//! Sets up `t3 grade`, and writes what it found.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{GradeArgs, print, settings};
use crate::app::failure::Failure;
use crate::app::session::Exit;
use crate::app::ui::Output;
use crate::app::ui::decode::whole_text;
use crate::grader::class::recipe::{Recipe, file_name};
use crate::grader::class::roster::Roster;
use crate::grader::class::uploads::Student;
use crate::grader::files::{self, ReportFile, download, shown};
use crate::grader::program::namespace::Isolation;
use crate::grader::program::{confinement, readable};
use crate::grader::report::feedback;
use crate::grader::report::gradebook::{self, Enrolment, Gradebook};
use crate::grader::rubric::{self, Rubric};
use crate::grader::run::grade::{self, GradePlan};
use crate::grader::run::{CheckPlan, Pool};
use crate::util::text::escape;

const DEFAULT_BUILD_TIMEOUT: Duration = Duration::from_secs(60);

pub fn grade(args: &GradeArgs) -> Result<Exit, Failure> {
    let (mut rubric, dialect) = args.judging.read()?;
    let (Some(submissions), Some(out), false) = (&args.submissions, &args.out, args.print_rubric)
    else {
        return print(rubric::default_text(dialect));
    };
    args.override_in(&mut rubric);
    let recipe = recipe(&rubric, dialect.name == "lab")?;
    let checks = rubric.criteria(dialect).map_err(Failure::usage)?;
    let checking = args.judging.plan(&rubric, dialect, checks)?;
    let build_timeout = settings::seconds(rubric.build_timeout)?.unwrap_or(DEFAULT_BUILD_TIMEOUT);

    let mut pool = Pool::new()?;
    let scratch = files::scratch_folder()?;
    let course = [out].into_iter().chain(&args.judging.rubric).chain(&rubric.roster);
    let course = Vec::from_iter(course.chain(&rubric.with).cloned());
    let unpacked = scratch.path().join("download");
    let students = download::students(submissions, &unpacked, &real(&course), &mut pool.output)?;
    let enrolment = enrolment(&rubric, &students)?;
    make_folders(out, submissions)?;

    let uploads = students.iter().flat_map(|s| &s.uploads).map(|upload| upload.path.clone());
    let own = [submissions.clone(), scratch.path().into(), ".".into()];
    let private = course.into_iter().chain(own).chain(std::env::home_dir()).chain(uploads);
    let private = real(&Vec::from_iter(private));
    let plan = GradePlan {
        checking: &checking,
        recipe: &recipe,
        rubric: &rubric,
        build_timeout,
        scratch: scratch.path(),
        readable: readable::paths(&recipe.words().concat(), &rubric.allow, &private),
        progress: settings::progress(),
    };
    warnings(&checking, &recipe, enrolment.as_ref()).iter().for_each(|line| pool.output.warn(line));
    let status = match grade::run(&mut pool, &plan, &students)? {
        Some(class) => {
            let enrolment = enrolment.as_ref();
            write(
                &Gradebook { checks: &checking.checks, class: &class, enrolment },
                out,
                &mut pool.output,
            )
        }
        None => {
            pool.output.warn("t3 grade was interrupted, and wrote no grades.");
            Ok(Exit::Interrupted)
        }
    };
    pool.finish(status)
}

impl GradeArgs {
    fn override_in(&self, rubric: &mut Rubric) {
        rubric.with.extend(self.with.iter().cloned());
        rubric.allow.extend(self.allow.iter().cloned());
        rubric.build = self.build.clone().or(rubric.build.take());
        rubric.run = self.run.clone().or(rubric.run.take());
        rubric.roster = self.roster.clone().or(rubric.roster.take());
        rubric.assignment = self.assignment.clone().or(rubric.assignment.take());
    }
}

/// Those that exist, with every link followed.
fn real(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}

fn recipe(rubric: &Rubric, is_lab: bool) -> Result<Recipe, Failure> {
    let read = |path: &PathBuf| Ok((file_name(path).into(), files::read(path, "--with")?));
    let course_files = rubric.with.iter().map(read).collect::<Result<_, Failure>>()?;
    let commands = [&rubric.build, &rubric.run, &rubric.source].map(Option::clone);
    let recipe = Recipe::new(is_lab, commands, course_files).map_err(Failure::usage)?;
    // A tool that this machine lacks must not cost every student their points.
    for (words, option) in recipe.words().iter().zip(["--build", "--run"]) {
        let is_tool =
            |word: &&String| word.starts_with('/') || !word.contains(['/', '=', '(', '$']);
        if let Some(tool) = words.first().filter(is_tool).filter(|t| !readable::is_command(t)) {
            return Err(Failure::local(format!(
                "there is no command {0}: install it or change {option}. For a file of the \
                 submission, write ./{0}",
                escape(tool)
            )));
        }
    }
    match rubric.allow.iter().find(|folder| !folder.exists()) {
        Some(folder) => {
            Err(Failure::local(format!("there is no {}: check --allow", shown(folder))))
        }
        None => Ok(recipe),
    }
}

fn enrolment(rubric: &Rubric, students: &[Student]) -> Result<Option<Enrolment>, Failure> {
    let Some(path) = &rubric.roster else { return Ok(None) };
    Roster::parse(&whole_text(&files::read(path, "--roster")?))
        .and_then(|roster| Enrolment::new(roster, rubric.assignment.as_deref(), students))
        .map(Some)
        .map_err(|why| Failure::usage(format!("cannot use the roster {}: {why}", shown(path))))
}

/// Before the checks run, so that a wrong path wastes no time.
fn make_folders(out: &Path, submissions: &Path) -> Result<(), Failure> {
    if out.canonicalize().is_ok_and(|out| submissions.canonicalize().is_ok_and(|own| own == out)) {
        return Err(Failure::usage(
            "the reports would lie among the submissions: choose another --out",
        ));
    }
    let feedback = out.join("feedback");
    let made = std::fs::create_dir_all(&feedback).and_then(|()| tempfile::tempfile_in(&feedback));
    let refuse = |why| format!("cannot write in {}: {why}; choose another --out", shown(out));
    made.map(drop).map_err(|why| Failure::local(refuse(why)))
}

/// What is better known before a class is graded than after.
fn warnings(checking: &CheckPlan, recipe: &Recipe, enrolment: Option<&Enrolment>) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    if !confinement::is_enforced() {
        lines.push(
            "This system cannot confine the submissions: that needs Landlock, from Linux 6.2. They \
             can read and change your files, and each other's."
                .into(),
        );
    } else if checking.isolation != Isolation::Full {
        lines.push(
            "This system refuses namespaces, so it cannot confine the submissions in full. They \
             cannot open your files or each other's, but can change a file's mode and times."
                .into(),
        );
    }
    if checking.isolation == Isolation::None {
        lines.push("There is no private network, so submissions can use this machine's.".into());
    }
    if recipe.named_files().iter().any(|name| name == "udp.c") {
        lines.push(
            "The build needs udp.c, so it fails for a student who did not hand that in. To supply \
             it, add --with udp.c --with udp.h."
                .into(),
        );
    }
    lines.extend(enrolment.and_then(|e| e.warning(gradebook::total(&checking.checks))));
    lines
}

fn write(book: &Gradebook, out: &Path, output: &mut Output) -> Result<Exit, Failure> {
    book.table().iter().for_each(|line| output.line(line));
    let doubts = book.doubts();
    output.line(if doubts.is_empty() {
        "\nNothing needs a second look."
    } else {
        "\nA person should look at:"
    });
    doubts.iter().for_each(|line| output.line(format!("  {line}")));

    let (grades, folder) = (out.join("grades.csv"), out.join("feedback"));
    let mut reports = vec![(grades.clone(), book.csv())];
    for (index, name) in feedback::file_names(book.class).iter().enumerate() {
        let text =
            feedback::text(&book.class[index], book.name(index), gradebook::total(book.checks));
        reports.push((folder.join(name), text));
    }
    // One file that cannot be written must not cost the others.
    let written = reports.iter().map(|(path, text)| ReportFile::open(path)?.write(text));
    Vec::from_iter(written).into_iter().collect::<Result<(), _>>()?;
    output.line(format!(
        "\nThe grades are in {}, and the feedback is in {}.",
        shown(&grades),
        shown(&folder)
    ));
    match book.class.iter().filter(|grade| grade.score().is_none()).count() {
        0 => Ok(Exit::Result),
        count => Err(Failure::local(format!(
            "submissions with no grade: {count}. Mend what the list says, and run it again"
        ))),
    }
}
