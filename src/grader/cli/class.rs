//! Sets up `t3 grade`, and writes what it found.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{GradeArgs, print, settings};
use crate::app::failure::Failure;
use crate::app::session::Exit;
use crate::app::ui::Output;
use crate::grader::class::adjustments::{self, Adjustment};
use crate::grader::class::gradebook::{Enrolment, Gradebook};
use crate::grader::class::ledger::Earlier;
use crate::grader::class::recipe::{Recipe, file_name};
use crate::grader::class::roster::Roster;
use crate::grader::class::score::Grade;
use crate::grader::class::sheet;
use crate::grader::class::uploads::Student;
use crate::grader::files::{self, download, reports, shown};
use crate::grader::program::namespace::Isolation;
use crate::grader::program::{confinement, readable};
use crate::grader::report::{class as view, feedback};
use crate::grader::rubric::{self, Criterion, Rubric};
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
    let earlier = reports::earlier(out);

    let mut pool = Pool::new()?;
    let scratch = files::scratch_folder()?;
    let course =
        [out].into_iter().chain(&args.judging.rubric).chain(&rubric.roster).chain(&args.adjust);
    let course = Vec::from_iter(course.chain(&rubric.with).cloned());
    let unpacked = scratch.path().join("download");
    let students = download::students(submissions, &unpacked, &real(&course), &mut pool.output)?;
    let enrolment = enrolment(&rubric, &students, &earlier)?;
    refuse_to_lose(&earlier, out, args, enrolment.as_ref()).map_err(Failure::usage)?;
    let total = rubric::total(&checking.checks);
    let (adjustments, unused) =
        adjustments(args.adjust.as_deref(), &students, enrolment.as_ref(), total)?;
    reports::make_folder(out, submissions)?;
    let mut doubts =
        Vec::from_iter(enrolment.as_ref().and_then(Enrolment::warning).map(String::from));
    doubts.extend(unused.iter().map(|it| {
        format!("ID {} has an adjustment, and no upload with a score to add it to.", escape(&it.id))
    }));

    let uploads = students.iter().flat_map(|s| &s.uploads).map(|upload| upload.path.clone());
    let own = [submissions.clone(), scratch.path().into(), ".".into()];
    let private = course.into_iter().chain(own).chain(std::env::home_dir()).chain(uploads);
    let private = real(&Vec::from_iter(private));
    let can_mount = checking.isolation == Isolation::Full;
    let access =
        readable::access(&recipe.words().concat(), &real(&rubric.allow), &private, can_mount);
    let hidden_list = scratch.path().join("hidden");
    confinement::write_hidden_list(&hidden_list, &access.hidden)?;
    let plan = GradePlan {
        checking: &checking,
        recipe: &recipe,
        rubric: &rubric,
        build_timeout,
        scratch: scratch.path(),
        adjustments: &adjustments,
        readable: access.readable,
        hidden_list: &hidden_list,
        progress: settings::progress(),
    };
    warnings(&checking, &recipe).iter().chain(&doubts).for_each(|line| pool.output.warn(line));
    let status = match grade::run(&mut pool, &plan, &students)? {
        Some(class) => report(
            args,
            out,
            &checking.checks,
            &class,
            enrolment.as_ref(),
            doubts,
            &mut pool.output,
        ),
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
    let read = |path: &PathBuf| {
        Ok((file_name(path).into(), files::read(path, "--with", files::MAX_COURSE_FILE_BYTES)?))
    };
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

fn enrolment(
    rubric: &Rubric,
    students: &[Student],
    earlier: &Earlier,
) -> Result<Option<Enrolment>, Failure> {
    let Some(path) = &rubric.roster else { return Ok(None) };
    let bytes = files::read(path, "--roster", files::MAX_SHEET_BYTES)?;
    let assignment = rubric.assignment.as_deref();
    let mut enrolment = Roster::parse(&bytes)
        .and_then(|roster| Enrolment::new(roster, assignment, students, &earlier.ledger))
        .map_err(|why| Failure::usage(format!("cannot use the roster {}: {why}", shown(path))))?;
    enrolment.is_last_output = bytes == earlier.grades;
    Ok(Some(enrolment))
}

/// Refuses a run that would drop a person's work in the output folder without a word.
fn refuse_to_lose(
    earlier: &Earlier,
    out: &Path,
    args: &GradeArgs,
    enrolment: Option<&Enrolment>,
) -> Result<(), String> {
    if let (None, Some(file)) = (&args.adjust, &earlier.ledger.adjustments) {
        return Err(format!(
            "the grades in {} have the adjustments of {}: give that file with --adjust again. To \
             drop them, leave only its first line",
            shown(out),
            escape(file)
        ));
    }
    if earlier.has_lost_its_headings() && !enrolment.is_some_and(|it| it.is_last_output) {
        return Err(format!(
            "cannot find your edits in {}: give it the headings ID and {} again, or move it away",
            shown(&out.join(reports::GRADES)),
            escape(&earlier.ledger.heading)
        ));
    }
    Ok(())
}

/// Each student's adjustments, and then those of the students who handed nothing in.
fn adjustments(
    path: Option<&Path>,
    students: &[Student],
    enrolment: Option<&Enrolment>,
    total: f64,
) -> Result<(Vec<Vec<Adjustment>>, Vec<Adjustment>), Failure> {
    let mut own = vec![Vec::new(); students.len()];
    let mut unused = Vec::new();
    let Some(path) = path else { return Ok((own, unused)) };
    let mut owners = BTreeMap::new();
    for (index, student) in students.iter().enumerate() {
        let id = student.canvas_id().map_or(student.name.clone(), |id| id.to_string());
        owners.entry(sheet::id(id.as_bytes())).or_insert(index);
        owners.extend(enrolment.and_then(|it| it.id_of(index)).map(|id| (id.into(), index)));
    }
    let is_known = |id: &str| owners.contains_key(id) || enrolment.is_some_and(|it| it.has_id(id));
    let all = adjustments::parse(
        &files::read(path, "--adjust", files::MAX_SHEET_BYTES)?,
        total,
        is_known,
    );
    let refuse = |why| Failure::usage(format!("cannot use the adjustments {}: {why}", shown(path)));
    for adjustment in all.map_err(refuse)? {
        match owners.get(&adjustment.id) {
            Some(&index) => own[index].push(adjustment),
            None => unused.push(adjustment),
        }
    }
    Ok((own, unused))
}

/// What is better known before a class is graded than after.
fn warnings(checking: &CheckPlan, recipe: &Recipe) -> Vec<String> {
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
            "The build needs udp.c, so a student who did not hand that in gets no score. To supply \
             it, add --with udp.c --with udp.h."
                .into(),
        );
    }
    lines
}

/// Prints the class, and writes its files. `doubts` are those that were known before the run.
fn report(
    args: &GradeArgs,
    out: &Path,
    checks: &[Criterion],
    class: &[Grade],
    enrolment: Option<&Enrolment>,
    mut doubts: Vec<String>,
    output: &mut Output,
) -> Result<Exit, Failure> {
    let total = rubric::total(checks);
    // Read only now, as a person may have edited the files during the run.
    let mut book = Gradebook::new(class, total, enrolment, &reports::earlier(out), args.regrade);
    if class.iter().any(|grade| !grade.adjustments.is_empty()) {
        book.ledger.adjustments = args.adjust.as_deref().map(|it| it.display().to_string());
    }
    view::table(checks, class, &book).iter().for_each(|line| output.line(line));
    doubts.extend(view::doubts(class, total, &book));
    output.line(if doubts.is_empty() {
        "\nNothing needs a second look."
    } else {
        "\nA person should look at:"
    });
    doubts.iter().for_each(|line| output.line(format!("  {line}")));

    let texts = (0..class.len()).map(|index| {
        feedback::text(&class[index], total, book.entry_of(index), book.points_possible)
    });
    let texts = feedback::file_names(class).into_iter().zip(texts).collect();
    let mut notes = vec![String::new()];
    let written = reports::write(out, &book, &texts, &mut notes);
    notes.iter().for_each(|line| output.line(line));
    written?;
    let [grades, folder] = [reports::GRADES, reports::FEEDBACK].map(|name| shown(&out.join(name)));
    output.line(format!("The grades are in {grades}, and the feedback is in {folder}."));
    output.line(view::summary(&book));
    match class.iter().filter(|grade| grade.score().is_none()).count() {
        0 => Ok(Exit::Result),
        count => Err(Failure::local(format!(
            "submissions with no score: {count}. The list says why: fix that and run it again, or grade them by hand"
        ))),
    }
}
