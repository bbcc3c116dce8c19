//! Finds the students in Canvas's download, or in a folder.

use std::io;
use std::path::{Path, PathBuf};

use super::shown;
use super::unpack::{Limits, Unpacker};
use crate::app::failure::Failure;
use crate::app::ui::Output;
use crate::grader::class::recipe::{file_name, is_source};
use crate::grader::class::uploads::{self, Student, is_from_canvas, is_litter};
use crate::util::text::escape;

/// A thousand students, with some photos each.
const LIMITS: Limits = Limits { mebibytes: 8192, files: 50_000 };

/// An archive is unpacked into `scratch`. The `course`'s paths are no submissions, even if they
/// lie among them.
pub fn students(
    download: &Path,
    scratch: &Path,
    course: &[PathBuf],
    output: &mut Output,
) -> Result<Vec<Student>, Failure> {
    let refuse = |why: &dyn std::fmt::Display| {
        Failure::local(format!(
            "cannot use {}: {why}; give Canvas's download, or a folder with an entry for each student",
            shown(download)
        ))
    };
    let is_folder = download.metadata().map_err(|why| refuse(&why))?.is_dir();
    let mut refused = Vec::new();
    if !is_folder {
        std::fs::create_dir_all(scratch)?;
        let mut unpacker = Unpacker::new(scratch, LIMITS);
        unpacker.unpack(download, Path::new("")).map_err(|why| refuse(&why))?;
        refused = unpacker.refused;
        for name in unpacker.left_out {
            output.warn(format!(
                "Left out, as it is a link or has an unusable name: {}",
                escape(&name)
            ));
        }
    }
    let list = |folder: &Path| entries(folder, course).map_err(|why| refuse(&why));
    let mut found = list(if is_folder { download } else { scratch })?;
    // Zipping a folder of submissions, or unzipping a download, adds a folder around them.
    if let [(only, true)] = &found[..] {
        let inside = list(only)?;
        let has = |test: fn(&str) -> bool| inside.iter().any(|(path, _)| test(file_name(path)));
        if has(is_from_canvas) || (!is_folder && !has(is_source)) {
            found = inside;
        }
    }
    if found.is_empty() {
        return Err(refuse(&"it holds no submission"));
    }
    let mut students = uploads::students(found);
    // One file that cannot be unpacked costs only its own upload.
    for upload in students.iter_mut().flat_map(|student| &mut student.uploads) {
        let own = refused.iter().find(|(path, _)| scratch.join(path).starts_with(&upload.path));
        upload.refusal = own.map(|(_, why)| why.clone());
    }
    Ok(students)
}

/// Each entry's real path, and whether it is a folder.
fn entries(folder: &Path, course: &[PathBuf]) -> io::Result<Vec<(PathBuf, bool)>> {
    let mut found = Vec::new();
    for entry in folder.canonicalize()?.read_dir()? {
        let path = entry?.path();
        let name = file_name(&path);
        if !name.starts_with('.') && !is_litter(name) && !course.contains(&path) {
            found.push((path.clone(), path.is_dir()));
        }
    }
    Ok(found)
}
