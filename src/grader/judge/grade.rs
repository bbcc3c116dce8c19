//! From what the scripts found to a result for each check. One bug should fail one check, so a
//! check that stumbled on another check's subject is skipped.

use super::{Breach, EarlyEnd, Findings, Startup};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CheckResult {
    Pass,
    /// Nothing was wrong in one role, and the other role did not get far enough.
    OneRole {
        why: String,
        is_unclear: bool,
    },
    Fail(Breach),
    /// Failed, as the program ends before it does anything.
    NotStarted(EarlyEnd),
    /// Skipped, as the program did not get far enough.
    Untested(String),
    /// Skipped, as `t3` could not run the check.
    NotRun(String),
    /// Skipped, as only a person can judge the program's words.
    Unclear(String),
    /// Skipped, as the rubric says so.
    Waived,
}

impl CheckResult {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Pass | Self::OneRole { is_unclear: false, .. } => "pass",
            Self::Fail(_) | Self::NotStarted(_) => "fail",
            _ => "skip",
        }
    }

    /// The share of the check's points that it earns. Doubt goes to the student.
    pub fn credit(&self) -> f64 {
        match self {
            Self::Pass | Self::Unclear(_) | Self::Waived => 1.0,
            Self::OneRole { .. } => 0.5,
            Self::Fail(_) | Self::NotStarted(_) | Self::Untested(_) | Self::NotRun(_) => 0.0,
        }
    }

    pub fn is_unclear(&self) -> bool {
        matches!(self, Self::Unclear(_) | Self::OneRole { is_unclear: true, .. })
    }
}

/// A check's id, and what it found.
type Checked<'a> = (&'static str, &'a Findings);

/// The check whose failure explains this breach. `path` holds the checks that led here.
fn culprit(breach: &Breach, all: &[Checked], path: &[&str]) -> Option<&'static str> {
    all.iter().filter(|(id, _)| !path.contains(id)).find_map(|&(id, findings)| {
        let is_in = |ids: &[String]| ids.iter().any(|listed| listed == id);
        let explains = |earlier: &&Breach| {
            let is_excuse = is_in(&breach.excuses) && !earlier.is_detail;
            (is_excuse || is_in(&breach.follows_from)) && !breach.is_in_other_role(earlier)
        };
        let earlier = findings.breaches.iter().find(explains)?;
        Some(culprit(earlier, all, &[path, &[id]].concat()).unwrap_or(id))
    })
}

/// The results of one program's checks, in the same order.
pub fn grade(all: &[Checked]) -> Vec<CheckResult> {
    if let Some(Startup::Ended(end)) = all.iter().map(|(_, findings)| &findings.startup).max() {
        return vec![CheckResult::NotStarted(end.clone()); all.len()];
    }
    let fails_outright = |id| {
        let mut breaches = all.iter().filter(|(other, _)| *other == id).flat_map(|c| &c.1.breaches);
        breaches.any(|breach| culprit(breach, all, &[id]).is_none())
    };
    let result = |&(own, findings): &Checked| {
        // Two checks that excuse each other must not both be skipped.
        let excuse = |breach| culprit(breach, all, &[own]).filter(|id| fails_outright(id));
        if let Some(breach) = findings.breaches.iter().find(|breach| excuse(breach).is_none()) {
            CheckResult::Fail(breach.clone())
        } else if let Some(error) = &findings.error {
            CheckResult::NotRun(error.to_string())
        } else if let Some(id) = findings.breaches.iter().find_map(excuse) {
            let advice = format!("does not get this far: fix {id} first");
            let Some(role) = findings.role_without_breach() else {
                return CheckResult::Untested(format!("the program {advice}"));
            };
            let doubt = findings.unclear.as_ref().map_or(String::new(), |why| format!(" ({why})"));
            let why = format!("only {role}{doubt}; the other role {advice}");
            CheckResult::OneRole { why, is_unclear: findings.unclear.is_some() }
        } else {
            findings.unclear.clone().map_or(CheckResult::Pass, CheckResult::Unclear)
        }
    };
    all.iter().map(result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each check passes (`None`), or has a breach with these excuses. `!` marks a detail.
    fn words(breaches: [Option<&str>; 3]) -> String {
        let breach = |excuses: &str| Breach {
            excuses: excuses.chars().map(String::from).collect(),
            is_detail: excuses == "!",
            ..Breach::default()
        };
        let findings = breaches
            .map(|b| Findings { breaches: Vec::from_iter(b.map(breach)), ..Findings::default() });
        let results = grade(&Vec::from_iter(["a", "b", "c"].into_iter().zip(&findings)));
        Vec::from_iter(results.iter().map(CheckResult::word)).join(" ")
    }

    #[test]
    fn a_check_is_skipped_only_if_another_fails_in_its_place() {
        assert_eq!(words([Some(""), Some("a"), Some("b")]), "fail skip skip");
        assert_eq!(words([Some("c"), None, Some("")]), "skip pass fail");
        assert_eq!(words([None, Some("a"), Some("ab")]), "pass fail skip");
        assert_eq!(words([Some("!"), Some("a"), None]), "fail fail pass");
        assert_eq!(words([Some("b"), Some("a"), None]), "fail fail pass");
    }

    #[test]
    fn a_failure_in_one_role_excuses_nothing_in_the_other() {
        let failed = |role: &str, excuses: &[&str]| Findings {
            breaches: vec![Breach {
                run: role.into(),
                is_role: true,
                excuses: excuses.iter().map(|&id| id.into()).collect(),
                ..Breach::default()
            }],
            ..Findings::default()
        };
        let found =
            [failed("server", &[]), failed("server", &["a"]), failed("client", &["a", "b"])];
        let results = grade(&Vec::from_iter(["a", "b", "c"].into_iter().zip(&found)));
        assert_eq!(Vec::from_iter(results.iter().map(CheckResult::word)), ["fail", "skip", "fail"]);
    }
}
