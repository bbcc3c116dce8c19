//! The output folder of `t3 grade`. A run loses nothing that a person wrote there, and leaves
//! nothing stale among its own files: both go to `earlier/`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{MAX_SHEET_BYTES, ReportFile, shown};
use crate::app::failure::Failure;
use crate::app::os::files::read_past;
use crate::grader::class::gradebook::Gradebook;
use crate::grader::class::ledger::{Earlier, Ledger};
use crate::grader::report::feedback;

pub const GRADES: &str = "grades.csv";
pub const FEEDBACK: &str = "feedback";
const EARLIER: &str = "earlier";
const RECORD: &str = ".t3-grade.json";

/// What a run wrote. Without it, the next run takes every file and every cell for a person's.
#[derive(Default, Serialize, Deserialize)]
struct Record<L> {
    ledger: L,
    /// The CRC-32 of each feedback file.
    feedback: BTreeMap<String, u32>,
}

fn contents(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| read_past(path, MAX_SHEET_BYTES).ok())?
}

fn record(out: &Path) -> Record<Ledger> {
    contents(&out.join(RECORD))
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

pub fn earlier(out: &Path) -> Earlier {
    Earlier { ledger: record(out).ledger, grades: contents(&out.join(GRADES)).unwrap_or_default() }
}

/// Called before the checks run, so that a wrong path wastes no time.
pub fn make_folder(out: &Path, submissions: &Path) -> Result<(), Failure> {
    if out.canonicalize().is_ok_and(|out| submissions.canonicalize().is_ok_and(|own| own == out)) {
        return Err(Failure::usage(
            "the reports would lie among the submissions: choose another --out",
        ));
    }
    let feedback = out.join(FEEDBACK);
    let made = fs::create_dir_all(&feedback).and_then(|()| tempfile::tempfile_in(&feedback));
    let refuse = |why| format!("cannot write in {}: {why}; choose another --out", shown(out));
    made.map(drop).map_err(|why| Failure::local(refuse(why)))
}

/// Moves files into a folder of this run's own, which is made when the first one comes.
struct Attic<'a> {
    out: &'a Path,
    folder: PathBuf,
}

impl<'a> Attic<'a> {
    fn new(out: &'a Path) -> Self {
        let mut folders = (1u32..).map(|run| out.join(EARLIER).join(run.to_string()));
        Self { out, folder: folders.find(|it| !it.exists()).unwrap_or_default() }
    }

    /// `name` counts from the output folder. Returns the file's new path, safe to show.
    fn take(&self, name: &Path) -> Result<String, Failure> {
        let from = self.out.join(name);
        let to = self.folder.join(name);
        let moved =
            fs::create_dir_all(to.parent().unwrap_or(&to)).and_then(|()| fs::rename(&from, &to));
        moved.map_err(|why| {
            Failure::local(format!(
                "cannot move {} to {}: {why}; choose another --out",
                shown(&from),
                shown(&to)
            ))
        })?;
        Ok(shown(&to))
    }
}

/// Writes the gradebook, and the feedback by its file names. `notes` gets a line for each file that
/// was moved or spared.
pub fn write(
    out: &Path,
    book: &Gradebook,
    texts: &BTreeMap<String, String>,
    notes: &mut Vec<String>,
) -> Result<(), Failure> {
    let attic = Attic::new(out);
    let old = record(out).feedback;
    let mut new = BTreeMap::new();
    // One file that cannot be written must not cost the others.
    let mut outcomes = Vec::new();

    let grades = out.join(GRADES);
    if grades.is_file() && contents(&grades).is_none_or(|old| old != book.csv) {
        notes.push(format!("The last grades.csv is now {}.", attic.take(GRADES.as_ref())?));
    }
    outcomes.push(ReportFile::open(&grades).and_then(|file| file.write(&book.csv)));

    for (name, text) in texts {
        let checksum = crc32fast::hash(text.as_bytes());
        let place = Path::new(FEEDBACK).join(name);
        let path = out.join(&place);
        let now = contents(&path).map(|bytes| crc32fast::hash(&bytes));
        let is_edited = path.is_file()
            && now != Some(checksum)
            && (now.is_none() || now != old.get(name).copied());
        new.insert(name.clone(), checksum);
        if is_edited && old.get(name) == Some(&checksum) {
            notes.push(format!("{} was edited, and is left as it is.", shown(&path)));
            continue;
        } else if is_edited {
            notes.push(format!(
                "{} is written anew. The edited one is now {}.",
                shown(&path),
                attic.take(&place)?
            ));
        }
        outcomes.push(ReportFile::open(&path).and_then(|file| file.write(text.as_bytes())));
    }

    for entry in out.join(FEEDBACK).read_dir()?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let looks_ours = || {
            name.ends_with(".txt")
                && contents(&entry.path())
                    .is_some_and(|it| it.starts_with(feedback::FIRST_WORD.as_bytes()))
        };
        if !texts.contains_key(&name) && (old.contains_key(&name) || looks_ours()) {
            let moved = attic.take(&Path::new(FEEDBACK).join(entry.file_name()))?;
            notes.push(format!("Feedback on an upload that is gone is now {moved}."));
        }
    }

    let record =
        serde_json::to_vec(&Record { ledger: &book.ledger, feedback: new }).unwrap_or_default();
    let record_path = out.join(RECORD);
    outcomes.push(
        fs::write(&record_path, record)
            .map_err(|why| super::report_file::cannot_write(&record_path, &why)),
    );
    outcomes.into_iter().collect()
}
