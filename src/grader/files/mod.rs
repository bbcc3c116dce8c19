//! The files that the grader reads and writes: uploads, the course's own, and reports.

pub mod download;
mod report_file;
pub mod reports;
pub mod submission;
mod unpack;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub use report_file::ReportFile;
use tempfile::TempDir;

use crate::app::failure::Failure;
use crate::app::os::files::read_past;
use crate::util::text::escape;

pub const MAX_RUBRIC_BYTES: u64 = 1 << 20;
/// For a roster or a file of adjustments.
pub const MAX_SHEET_BYTES: u64 = 16 << 20;
pub const MAX_COURSE_FILE_BYTES: u64 = 64 << 20;

/// Safe to show.
pub fn shown(path: &Path) -> String {
    escape(&path.to_string_lossy())
}

/// Reads the file that this option names.
pub fn read(path: &Path, option: &str, limit: u64) -> Result<Vec<u8>, Failure> {
    let why = match read_past(path, limit) {
        Ok(bytes) if bytes.len() as u64 <= limit => return Ok(bytes),
        Ok(_) => format!("it is over {} MiB", limit >> 20),
        Err(error) => error.to_string(),
    };
    Err(Failure::local(format!("cannot read {}: {why}; check {option}", shown(path))))
}

/// A temporary folder for the submissions. It goes when it is dropped.
pub fn scratch_folder() -> Result<TempDir, Failure> {
    let make = || -> io::Result<TempDir> {
        let place = std::env::temp_dir().canonicalize()?;
        let folder = tempfile::Builder::new().prefix("t3-grade-").tempdir_in(place)?;
        // On a file system that runs no programs, every student would get the blame.
        let probe = folder.path().join("probe");
        create_runnable(&probe)?;
        rustix::fs::access(&probe, rustix::fs::Access::EXEC_OK)?;
        Ok(folder)
    };
    make().map_err(|why| {
        let place = shown(&std::env::temp_dir());
        Failure::local(format!(
            "cannot build and run in {place}: {why}; set TMPDIR to another folder"
        ))
    })
}

/// An archive from Windows cannot say which files are scripts, so each of a submission's can be run.
fn create_runnable(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().write(true).create(true).truncate(true).mode(0o755).open(path)
}

/// Removes whatever has this name. It follows no link.
fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
