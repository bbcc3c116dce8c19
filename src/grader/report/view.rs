//! What `t3 check` prints as it goes: lines, or JSON events.

use serde::Serialize;

use super::{
    Graded, INDENT, NOT_STARTED, explain_early_end, explain_result, heading, label, table,
};
use crate::app::ui::{Output, Stream, json};
use crate::grader::judge::CheckResult;
use crate::grader::rubric::Criterion;
use crate::util::text::escape;

const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event<'a> {
    Requirement {
        id: &'a str,
        text: &'a str,
    },
    Check {
        program: &'a str,
        id: &'a str,
        result: &'a str,
        expected: &'a str,
        got: Option<String>,
        did: Option<String>,
        cause: Option<&'a str>,
    },
    Summary {
        program: &'a str,
        passed: usize,
        failed: usize,
        skipped: usize,
    },
}

/// The lines of `--list`.
pub fn list(checks: &[Criterion], as_json: bool) -> String {
    let line = |check: &Criterion| {
        if as_json {
            json::line(&Event::Requirement { id: check.id, text: &check.requirement })
        } else {
            heading(check)
        }
    };
    checks.iter().map(|check| line(check) + "\n").collect()
}

/// A line on stderr that is written again and again.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    /// Stderr is a terminal that can do that.
    pub is_shown: bool,
}

impl Progress {
    pub fn show(self, text: &str, output: &mut Output) {
        if self.is_shown {
            output.0.push((Stream::Stderr, format!("{CLEAR_LINE}{text}")));
        }
    }

    pub fn clear(self, output: &mut Output) {
        self.show("", output);
    }
}

pub struct CheckView {
    pub as_json: bool,
    pub is_verbose: bool,
    pub progress: Progress,
    pub programs: usize,
    /// The options that repeat a check, each after a space.
    pub options: String,
}

impl CheckView {
    pub fn program(&self, index: usize, graded: &Graded, out: &mut Output) {
        self.progress.clear(out);
        if self.as_json {
            events(graded, out);
        } else {
            self.lines(index, graded, out);
        }
        graded.error.iter().for_each(|error| out.warn(format!("t3: {error}")));
    }

    fn lines(&self, index: usize, graded: &Graded, out: &mut Output) {
        let (name, is_class) = (escape(&graded.name), self.programs > 1);
        if is_class {
            out.line(format!("[{}/{}] {name}: {}", index + 1, self.programs, graded.totals()));
        }
        let was_run = |result: &CheckResult| !matches!(result, CheckResult::NotRun(_));
        if let Some(end) = graded.early_end() {
            out.line(format!("FAIL  {}", explain_early_end(end).join(&format!("\n{INDENT}"))));
        } else {
            for ((check, result), transcript) in graded.results.iter().zip(&graded.transcripts) {
                if was_run(result) && (!is_class || self.is_verbose || result.word() == "fail") {
                    self.result(graded, check, result, out);
                    transcript.iter().for_each(|line| out.line(format!("{INDENT}{line}")));
                }
            }
        }
        if !is_class && graded.results.iter().any(|(_, result)| was_run(result)) {
            out.line(format!("\n{}", graded.totals()));
        }
    }

    fn result(&self, graded: &Graded, check: &Criterion, result: &CheckResult, out: &mut Output) {
        out.line(format!("{}  {}", label(result), heading(check)));
        explain_result(result).iter().for_each(|line| out.line(format!("{INDENT}{line}")));
        if (result.word() == "fail" || result.is_unclear()) && !self.is_verbose {
            let (name, options, id) = (shell_words::quote(&graded.name), &self.options, check.id);
            let name = escape(&name);
            out.line(format!("{INDENT}to see it again: t3 check {name}{options} --only {id} -v"));
        }
    }

    pub fn finish(&self, checks: &[Criterion], class: &[Graded], output: &mut Output) {
        if !self.as_json && self.programs > 1 {
            table::lines(checks, class).into_iter().for_each(|line| output.line(line));
        }
    }
}

fn check_event<'a>(program: &'a str, check: &'a Criterion, result: &'a CheckResult) -> Event<'a> {
    let (expected, got, did, cause) = match result {
        CheckResult::Fail(breach) => {
            let did = format!("{}: {}", breach.run, breach.did);
            (&*breach.expected, Some(breach.got.clone()), Some(did), breach.cause.as_deref())
        }
        CheckResult::NotStarted(end) => {
            let got = [std::slice::from_ref(&end.how), &end.output].concat().join("\n");
            ("it to start", Some(got), Some("started it".into()), Some(NOT_STARTED))
        }
        _ => (&*check.requirement, explain_result(result).pop(), None, None),
    };
    Event::Check { program, id: check.id, result: result.word(), expected, got, did, cause }
}

fn events(graded: &Graded, output: &mut Output) {
    let program = &*graded.name;
    for ((check, result), transcript) in graded.results.iter().zip(&graded.transcripts) {
        output.line(json::line(&check_event(program, check, result)));
        transcript.iter().for_each(|line| output.warn(format!("{}: {line}", check.id)));
    }
    let [passed, failed, skipped] = ["pass", "fail", "skip"].map(|word| graded.count(word));
    output.line(json::line(&Event::Summary { program, passed, failed, skipped }));
}
