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
use crate::grader::class::adjustments::Adjustment;
use crate::grader::class::recipe::{Recipe, file_name};
use crate::grader::class::score::{self, Grade, Remark, Stage};
use crate::grader::class::uploads::Student;
use crate::grader::files::submission::{self, Contents, Obstacle};
use crate::grader::judge::{EarlyEnd, Findings, RunError, Startup};
use crate::grader::program::Launch;
use crate::grader::program::confinement::Confinement;
use crate::grader::program::namespace::Isolation;
use crate::grader::report::class::progress_line;
use crate::grader::report::{Graded, Progress};
use crate::grader::rubric::{self, Rubric};

pub struct GradePlan<'a> {
    pub checking: &'a CheckPlan,
    pub recipe: &'a Recipe,
    pub rubric: &'a Rubric,
    pub build_timeout: Duration,
    /// Each submission gets a folder in this one.
    pub scratch: &'a Path,
    /// For each student.
    pub adjustments: &'a [Vec<Adjustment>],
    pub readable: Vec<PathBuf>,
    pub hidden_list: &'a Path,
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
    let mut grading = Grading {
        plan,
        students,
        opened: 0,
        open: BTreeMap::new(),
        queue: VecDeque::new(),
        grades: BTreeMap::new(),
        news: Vec::new(),
    };
    let is_whole = pool.run(plan.checking, &mut grading)?;
    plan.progress.clear(&mut pool.output);
    Ok(is_whole.then(|| grading.grades.into_values().collect()))
}

impl Grading<'_> {
    fn top(&self, student: usize) -> PathBuf {
        self.plan.scratch.join(student.to_string())
    }

    fn confinement(&self, student: usize, keeps_changes: bool) -> Confinement {
        Confinement {
            files: self.top(student).join("files"),
            home: self.top(student).join("home"),
            readable: self.plan.readable.clone(),
            hidden_list: self.plan.hidden_list.into(),
            keeps_changes,
            has_own_mounts: self.plan.checking.isolation == Isolation::Full,
        }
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
            Err(Obstacle::NoSource(why)) => {
                let left_out =
                    contents.remarks.iter().position(|it| matches!(it, Remark::LeftOut(_)));
                // The source may be in what was left out, so it would be untrue that there is none.
                let stage = match left_out.map(|at| contents.remarks.remove(at)) {
                    Some(Remark::LeftOut(why)) => {
                        Stage::NotGraded(why.trim_end_matches('.').into())
                    }
                    _ => Stage::Unusable(why),
                };
                self.record(student, contents, stage);
            }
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
            BuildReport::Failed { why, output, was_stopped } => {
                let command = self.plan.recipe.build.as_deref().unwrap_or_default();
                let why = format!("\"{command}\" {why}");
                // The scratch folder means nothing to the student, and differs from run to run.
                let Confinement { files, home, .. } = self.confinement(student, true);
                let [files, home] = [files, home].map(|folder| format!("{}/", folder.display()));
                let output =
                    output.iter().map(|it| it.replace(&files, "").replace(&home, "")).collect();
                if was_stopped { Stage::NotGraded(why) } else { Stage::NotBuilt { why, output } }
            }
        };
        if let Some(open) = self.open.remove(&student) {
            self.record(student, open.contents, stage);
        }
    }

    fn on_check(&mut self, student: usize, check: usize, mut findings: Findings) {
        // A program such as `./t3` is the submission's to supply. One such as `python3` is not.
        let program = &self.plan.recipe.run[0];
        let is_its_own = program.contains('/') && !program.starts_with('/');
        if let Some(error) =
            findings.error.take_if(|it| is_its_own && matches!(it, RunError::Command(_)))
        {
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
        let rubric = self.plan.rubric;
        let Contents { files, remarks } = contents;
        let grade = Grade {
            student: self.students[index].clone(),
            remarks,
            missing: score::missing(&rubric.required, &files),
            late_penalty: rubric.late_penalty,
            adjustments: self.plan.adjustments[index].clone(),
            excuse: excuse(&stage, &files, self.plan.recipe),
            stage,
        };
        let line = progress_line(&grade, rubric::total(&self.plan.checking.checks));
        self.grades.insert(index, grade);
        self.news.push(format!("[{}/{}] {line}", self.grades.len(), self.students.len()));
    }
}

/// Why a submission that did not get as far as the checks may not be at fault.
fn excuse(stage: &Stage, files: &[PathBuf], recipe: &Recipe) -> Option<String> {
    let output = match stage {
        Stage::Unusable(_) => {
            let file = files.iter().find(|file| recipe.may_hold_source(file))?;
            return Some(format!("{} may hold the program", file.display()));
        }
        Stage::NotBuilt { output, .. } => output,
        Stage::Checked(graded) => &graded.early_end()?.output,
        Stage::NotGraded(_) => return None,
    };
    // A compiler indents the source that it quotes.
    let says = |words: &str| output.iter().any(|it| !it.starts_with(' ') && it.contains(words));
    let is_missing = |name: &str| {
        says(&format!("{name}: No such file")) && !files.iter().any(|it| file_name(it) == name)
    };
    if says("Permission denied") {
        Some("it was denied a file, which --allow may give it".into())
    } else if [": not found", "command not found", "Error 127", "No module named"]
        .into_iter()
        .any(says)
    {
        Some("this machine may lack a tool that it uses".into())
    } else if says("No space left on device") {
        Some("the disk was full".into())
    } else {
        let name = ["udp.c", "udp.h"].into_iter().find(|name| is_missing(name))?;
        Some(format!("it needs the course's {name}, which --with supplies"))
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
