//! The work of `t3 grade`: each submission is unpacked, built and then checked.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::build::BuildReport;
use super::job::{Job, Task};
use super::pool::{Answer, Work};
use super::{CheckPlan, Pool};
use crate::app::failure::Failure;
use crate::app::ui::Output;
use crate::grader::class::recipe::Recipe;
use crate::grader::class::score::{self, Grade, Remark, Stage};
use crate::grader::class::uploads::Student;
use crate::grader::files::submission::{self, Contents, Obstacle};
use crate::grader::judge::{EarlyEnd, Findings, RunError, Startup};
use crate::grader::program::Launch;
use crate::grader::program::confinement::Confinement;
use crate::grader::program::namespace::Isolation;
use crate::grader::report::{Graded, Progress, gradebook};
use crate::grader::rubric::Rubric;

pub struct GradePlan<'a> {
    pub checking: &'a CheckPlan,
    pub recipe: &'a Recipe,
    pub rubric: &'a Rubric,
    pub build_timeout: Duration,
    /// Each submission gets a folder in this one.
    pub scratch: &'a Path,
    pub readable: Vec<PathBuf>,
    pub progress: Progress,
}

/// A submission that has been unpacked, and has no grade yet.
struct Open {
    contents: Contents,
    folder: PathBuf,
    findings: Vec<Option<Findings>>,
}

enum Key {
    Build { student: usize },
    Check { student: usize, check: usize },
}

struct Grading<'a> {
    plan: &'a GradePlan<'a>,
    students: &'a [Student],
    opened: usize,
    open: BTreeMap<usize, Open>,
    queue: VecDeque<Key>,
    grades: BTreeMap<usize, Grade>,
    /// Lines that have yet to be printed.
    news: Vec<String>,
}

/// Returns each student's grade, in the same order. After a signal there are none.
pub fn run(
    pool: &mut Pool,
    plan: &GradePlan,
    students: &[Student],
) -> Result<Option<Vec<Grade>>, Failure> {
    let (open, queue, grades, news) = Default::default();
    let mut grading = Grading { plan, students, opened: 0, open, queue, grades, news };
    let is_whole = pool.run(plan.checking, &mut grading)?;
    plan.progress.clear(&mut pool.output);
    Ok(is_whole.then(|| grading.grades.into_values().collect()))
}

impl Grading<'_> {
    fn top(&self, student: usize) -> PathBuf {
        self.plan.scratch.join(student.to_string())
    }

    fn confinement(&self, student: usize, keeps_changes: bool) -> Confinement {
        let (top, readable) = (self.top(student), self.plan.readable.clone());
        let (files, home) = (top.join("files"), top.join("home"));
        let has_own_mounts = self.plan.checking.isolation == Isolation::Full;
        Confinement { files, home, readable, keeps_changes, has_own_mounts }
    }

    fn launch(&self, student: usize, command: &[impl AsRef<str>], is_build: bool) -> Launch {
        Launch {
            command: command.iter().map(|word| OsString::from(word.as_ref())).collect(),
            folder: self.open.get(&student).map(|open| open.folder.clone().into()),
            confinement: Some(self.confinement(student, is_build)),
        }
    }

    fn unpack(&mut self, student: usize) {
        let Confinement { files, home, .. } = self.confinement(student, true);
        let mut contents = Contents::default();
        let made: io::Result<()> = [&files, &home].into_iter().try_for_each(fs::create_dir_all);
        let prepared = made.map_err(Obstacle::System).and_then(|()| {
            submission::prepare(&self.students[student], self.plan.recipe, &files, &mut contents)
        });
        match prepared {
            Ok(folder) => {
                let findings = vec![None; self.plan.checking.checks.len()];
                self.open.insert(student, Open { contents, folder, findings });
                match self.plan.recipe.build {
                    Some(_) => self.queue.push_back(Key::Build { student }),
                    None => self.queue_checks(student),
                }
            }
            Err(Obstacle::Upload(why)) => self.record(student, contents, Stage::Unusable(why)),
            Err(Obstacle::System(error)) => {
                let why = format!("cannot unpack it: {error}");
                self.record(student, contents, Stage::NotGraded(why));
            }
        }
    }

    fn queue_checks(&mut self, student: usize) {
        let checks = 0..self.plan.checking.checks.len();
        self.queue.extend(checks.map(|check| Key::Check { student, check }));
    }

    fn on_build(&mut self, student: usize, report: BuildReport) {
        let stage = match report {
            BuildReport::Built => return self.queue_checks(student),
            BuildReport::NotRun(why) => Stage::NotGraded(why),
            BuildReport::Failed { why, output } => {
                let command = self.plan.recipe.build.as_deref().unwrap_or_default();
                Stage::NotBuilt { why: format!("\"{command}\" {why}"), output }
            }
        };
        if let Some(open) = self.open.remove(&student) {
            self.record(student, open.contents, stage);
        }
    }

    fn on_check(&mut self, student: usize, check: usize, mut findings: Findings) {
        // The command is the course's, so it is the submission that lacks the program.
        if let Some(error) = findings.error.take_if(|error| matches!(error, RunError::Command(_))) {
            findings.startup =
                Startup::Ended(EarlyEnd { how: error.to_string(), output: Vec::new() });
        }
        if findings.unclear.is_none() {
            findings.transcript = Vec::new();
        }
        let Some(open) = self.open.get_mut(&student) else { return };
        open.findings[check] = Some(findings);
        if open.findings.iter().all(Option::is_some)
            && let Some(open) = self.open.remove(&student)
        {
            let findings = open.findings.into_iter().flatten().collect();
            let graded = Graded::new("", &self.plan.checking.checks, findings);
            let stage = graded.error.clone().map_or(Stage::Checked(graded), Stage::NotGraded);
            self.record(student, open.contents, stage);
        }
    }

    fn record(&mut self, index: usize, contents: Contents, stage: Stage) {
        // What cannot be removed now goes with the scratch folder.
        fs::remove_dir_all(self.top(index)).ok();
        let (student, rubric) = (self.students[index].clone(), self.plan.rubric);
        let Contents { files, mut remarks } = contents;
        if let older @ 1.. = student.uploads.len() - student.latest().len() {
            let remark = format!("The latest upload was graded. Earlier ones left out: {older}.");
            // Only Canvas's names tell which is the latest.
            remarks.push(if student.id.is_some() {
                Remark::Plain(remark)
            } else {
                Remark::Doubt(remark)
            });
        }
        let mut penalties = score::missing(&rubric.required, &files);
        if student.is_late() && rubric.late_penalty > 0.0 {
            penalties.push(("a late upload".into(), rubric.late_penalty));
        }
        let grade = Grade { student, remarks, penalties, stage };
        let line = gradebook::progress_line(&grade, gradebook::total(&self.plan.checking.checks));
        self.grades.insert(index, grade);
        self.news.push(format!("[{}/{}] {line}", self.grades.len(), self.students.len()));
    }
}

impl Work for Grading<'_> {
    type Key = Key;

    /// A submission is unpacked only when the others have no job, so few are on the disk at once.
    fn next_job(&mut self) -> Option<(Key, Job)> {
        while self.queue.is_empty() && self.opened < self.students.len() {
            self.opened += 1;
            self.unpack(self.opened - 1);
        }
        let GradePlan { checking, recipe, build_timeout, .. } = *self.plan;
        let key = self.queue.pop_front()?;
        let job = match key {
            Key::Build { student } => Job {
                task: Task::Build,
                launch: self.launch(student, &["/bin/sh", "-c", recipe.build.as_deref()?], true),
                timeout: build_timeout,
                isolation: checking.isolation,
            },
            Key::Check { student, check } => {
                checking.job(check, self.launch(student, &recipe.run, false))
            }
        };
        Some((key, job))
    }

    fn on_answer(&mut self, key: Key, answer: Answer) {
        match key {
            Key::Build { student } => {
                self.on_build(student, answer.read().unwrap_or_else(BuildReport::NotRun));
            }
            Key::Check { student, check } => {
                self.on_check(student, check, answer.read().unwrap_or_else(Findings::not_run));
            }
        }
    }

    fn report(&mut self, output: &mut Output) {
        self.plan.progress.clear(output);
        self.news.drain(..).for_each(|line| output.warn(line));
        let (done, total) = (self.grades.len(), self.students.len());
        self.plan.progress.show(&format!("Grading: {done} of {total}"), output);
    }
}
