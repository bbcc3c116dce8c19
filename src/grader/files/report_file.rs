//! A file that the grader writes its results to.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{remove, shown};
use crate::app::failure::Failure;

pub struct ReportFile {
    path: PathBuf,
    file: File,
    opened_as: Metadata,
}

impl ReportFile {
    /// Called before the checks run, so that a wrong path wastes no time. The old contents stay
    /// until there are new ones.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        if is_program(path) {
            return Err(Failure::usage(format!(
                "{} is a program, which the report would overwrite: give the option a file name",
                shown(path)
            )));
        }
        let open = || {
            let file = File::options().write(true).create(true).truncate(false).open(path)?;
            Ok(Self { path: path.into(), opened_as: file.metadata()?, file })
        };
        open().map_err(|error| cannot_write(path, &error))
    }

    /// Called when the programs are gone. One may have deleted the file, or put another there.
    pub fn write(mut self, bytes: &[u8]) -> Result<(), Failure> {
        let written = self.restore().and_then(|()| self.file.write_all(bytes));
        written.map_err(|error| cannot_write(&self.path, &error))
    }

    fn restore(&mut self) -> io::Result<()> {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        let now = self.path.metadata().ok();
        if !self.opened_as.is_file() {
            // A pipe or a device has no length.
            return Ok(());
        } else if now.as_ref().map(identity) != Some(identity(&self.opened_as)) {
            remove(&self.path)?;
            std::fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            self.file = File::create_new(&self.path)?;
        } else if now.is_some_and(|now| now.mode() != self.opened_as.mode()) {
            self.file.set_permissions(self.opened_as.permissions())?;
        }
        self.file.set_len(0)
    }
}

/// Some file systems mark every file as executable, so a report's usual endings are let through.
fn is_program(path: &Path) -> bool {
    let is_report =
        ["csv", "xml", "json", "txt"].iter().any(|e| path.extension() == Some(e.as_ref()));
    !is_report && path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0)
}

pub(super) fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    let name = shown(path);
    Failure::local(format!("cannot write {name}: {error}; choose another place for the report"))
}
