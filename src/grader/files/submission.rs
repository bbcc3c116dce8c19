//! Turns a student's uploads into a folder that is ready to build.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::unpack::{Limits, MAX_FILE_MEBIBYTES, UnpackError, Unpacker};
use super::{create_runnable, remove};
use crate::app::os::files::read_past;
use crate::app::ui::decode::whole_text;
use crate::grader::class::recipe::{Recipe, Source, file_name, is_set_aside, is_source};
use crate::grader::class::score::Remark;
use crate::grader::class::uploads::{Student, Upload, is_archive};

const LIMITS: Limits = Limits { mebibytes: MAX_FILE_MEBIBYTES, files: 5000 };
const MAX_UPLOADS: usize = 100;
/// A longer file is not read into memory, so its line ends stay as they are.
const MAX_SOURCE_BYTES: u64 = 16 << 20;
/// Archives inside archives, counting the upload itself.
const MAX_NESTING: usize = 3;
const MAX_LISTED: usize = 10;

#[derive(Debug, Default)]
pub struct Contents {
    /// What the student handed in. The paths count from the top of the submission.
    pub files: Vec<PathBuf>,
    pub remarks: Vec<Remark>,
}

/// Why there is nothing to build.
pub enum Obstacle {
    NoSource(String),
    System(io::Error),
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

/// Fills the empty folder `top`, and returns the folder in which the commands run.
pub fn prepare(
    student: &Student,
    recipe: &Recipe,
    top: &Path,
    contents: &mut Contents,
) -> Result<PathBuf, Obstacle> {
    unpack(student, recipe, top, contents)?;
    let Contents { files, remarks } = contents;
    let source = recipe.find_source(files).ok_or_else(|| {
        let wanted = recipe.source.as_deref().map_or("source file".into(), Path::to_string_lossy);
        Obstacle::NoSource(format!("there is no {wanted}; the upload holds {}", listed(files)))
    })?;
    for file in files.iter().filter(|file| file.starts_with(&source.folder)) {
        tidy(&top.join(file), recipe.build.is_some())?;
    }
    let is_loose = student.latest().iter().all(|upload| !upload.is_bundle());
    name_source(&source, top, is_loose, remarks)?;
    let folder = top.join(&source.folder);
    remove_stale_program(recipe, &folder, &top.join(&source.file))?;
    for (name, bytes) in &recipe.course_files {
        let path = folder.join(name);
        if read_past(&path, MAX_SOURCE_BYTES)
            .is_ok_and(|own| own.trim_ascii() != with_unix_line_ends(bytes).trim_ascii())
        {
            remarks.push(Remark::Plain(format!(
                "The course's {name} replaced the one in the upload."
            )));
        }
        remove(&path)?;
        create_runnable(&path)?.write_all(bytes)?;
    }
    Ok(folder)
}

fn listed(paths: &[impl AsRef<Path>]) -> String {
    let names = paths.iter().take(MAX_LISTED).map(|path| path.as_ref().to_string_lossy());
    match (Vec::from_iter(names).join(", "), paths.len()) {
        (_, 0) => "nothing".into(),
        (names, ..=MAX_LISTED) => names,
        (names, count) => format!("{names} and {} more", count - MAX_LISTED),
    }
}

fn unpack(
    student: &Student,
    recipe: &Recipe,
    top: &Path,
    contents: &mut Contents,
) -> io::Result<()> {
    let mut unpacker = Unpacker::new(top, LIMITS);
    let remarks = &mut contents.remarks;
    let latest = student.latest();
    if student.uploads.len() > MAX_UPLOADS {
        return Err(io::Error::other(format!("the student has over {MAX_UPLOADS} uploads")));
    }
    unpack_uploads(&latest, recipe, &mut unpacker, top, remarks)?;
    let older = Vec::from_iter(student.uploads.iter().filter(|upload| !latest.contains(upload)));
    let is_whole =
        remarks.is_empty() && unpacker.left_out.is_empty() && unpacker.refused.is_empty();
    if is_whole && recipe.find_source(&unpacker.files).is_none() {
        // `part-1.zip` and `part-2.zip` look like two copies of one file.
        unpack_uploads(&older, recipe, &mut unpacker, top, remarks)?;
    } else if !older.is_empty() {
        let count = older.len();
        remarks.push(Remark::Plain(format!(
            "The latest upload was graded. Earlier ones left out: {count}."
        )));
    }
    if !unpacker.left_out.is_empty() {
        let names = listed(&unpacker.left_out);
        remarks.push(Remark::LeftOut(format!(
            "Links and files with unusable names were left out: {names}."
        )));
    }
    if let Some((_, why)) = unpacker.refused.first() {
        let names = listed(&Vec::from_iter(unpacker.refused.iter().map(|(path, _)| path)));
        remarks.push(Remark::LeftOut(format!("{names} was left out: {why}.")));
    }
    // A later file may have replaced an earlier one.
    let mut files = BTreeSet::from_iter(unpacker.files);
    for (path, _) in &unpacker.refused {
        files.remove(path);
        remove(&top.join(path))?;
    }
    contents.files = Vec::from_iter(files);
    Ok(())
}

/// The source may be in any of the uploads, so one that cannot be opened is only remarked on.
fn unpack_uploads(
    uploads: &[&Upload],
    recipe: &Recipe,
    unpacker: &mut Unpacker,
    top: &Path,
    remarks: &mut Vec<Remark>,
) -> io::Result<()> {
    let source_of = |unpacker: &Unpacker| {
        let file = recipe.find_source(&unpacker.files)?.file;
        let text = read_past(&top.join(&file), MAX_SOURCE_BYTES).ok()?;
        Some((file, with_unix_line_ends(&text)))
    };
    let first = unpacker.files.len();
    for upload in uploads {
        let before = source_of(unpacker);
        let count = unpacker.files.len();
        // The one who collected the uploads may have linked to them.
        let path = upload.path.canonicalize()?;
        let unpacked = if let Some(why) = &upload.refusal {
            Err(UnpackError::Upload(why.clone()))
        } else if upload.is_folder {
            unpacker.copy(&path, "")
        } else if upload.is_bundle() {
            unpacker.unpack(&path, Path::new(""))
        } else {
            // A source file that came after an archive is a correction to it.
            let old = unpacker.files.iter().find(|file| file_name(file) == upload.name);
            let name = old.map_or(upload.name.clone(), |old| old.to_string_lossy().into_owned());
            unpacker.copy(&path, &name)
        };
        match unpacked {
            Err(UnpackError::System(error)) => return Err(error),
            Err(UnpackError::Upload(why)) => {
                let dropped = BTreeSet::from_iter(unpacker.files.split_off(count));
                dropped.iter().try_for_each(|file| remove(&top.join(file)))?;
                unpacker.files.retain(|file| !dropped.contains(file));
                unpacker.refused.retain(|(file, _)| !dropped.contains(file));
                unpacker.reset_limits();
                remarks.push(Remark::LeftOut(format!("{} was left out: {why}.", upload.name)));
            }
            Ok(()) => {
                if let Some(((old_file, old), (file, new))) = before.zip(source_of(unpacker))
                    && old_file == file
                    && old != new
                {
                    let (file, name) = (file.display(), &upload.name);
                    remarks.push(Remark::Guess(format!("Two uploads have different versions of {file}. The one in {name} was graded.")));
                }
            }
        }
    }
    unpack_nested(unpacker, first, top, remarks)
}

/// Unpacks the archives among the files from this index on.
fn unpack_nested(
    unpacker: &mut Unpacker,
    mut seen: usize,
    top: &Path,
    remarks: &mut Vec<Remark>,
) -> io::Result<()> {
    for depth in 1..=MAX_NESTING {
        let new_files = unpacker.files.get(seen..).unwrap_or_default().to_vec();
        seen = unpacker.files.len();
        for archive in new_files.into_iter().filter(|file| is_archive(file_name(file))) {
            let target = archive.with_file_name(format!("{}.d", file_name(&archive)));
            let unpacked = if unpacker.is_full() {
                Err(UnpackError::Upload("the submission is over its limits".into()))
            } else if depth < MAX_NESTING {
                unpacker.unpack(&top.join(&archive), &target)
            } else {
                Err(UnpackError::Upload(format!("over {MAX_NESTING} archives are nested")))
            };
            match unpacked {
                Ok(()) => {}
                Err(UnpackError::System(error)) => return Err(error),
                Err(UnpackError::Upload(why)) => {
                    unpacker.files.retain(|file| !file.starts_with(&target));
                    remarks.push(Remark::LeftOut(format!(
                        "{} was left out: {why}.",
                        archive.display()
                    )));
                }
            }
        }
    }
    Ok(())
}

/// A loose file has its student's name in a folder of submissions, so that is no reason to look.
fn name_source(
    source: &Source,
    top: &Path,
    is_loose: bool,
    remarks: &mut Vec<Remark>,
) -> io::Result<()> {
    let file = source.file.display();
    let text = |file: &Path| {
        read_past(&top.join(file), MAX_SOURCE_BYTES).map(|it| with_unix_line_ends(&it)).ok()
    };
    if !source.rivals.is_empty() {
        let remark = format!("{file} was graded, and not {}.", listed(&source.rivals));
        let own = text(&source.file);
        let is_settled = |rival: &PathBuf| {
            (is_set_aside(rival) && !is_set_aside(&source.file)) || text(rival) == own
        };
        remarks.push(if source.rivals.iter().all(is_settled) {
            Remark::Plain(remark)
        } else {
            Remark::Guess(remark)
        });
    }
    if let Some(name) = &source.needs_name {
        let remark = format!("{file} was graded as {}.", file_name(name));
        remarks.push(if is_loose { Remark::Plain(remark) } else { Remark::Doubt(remark) });
        let path = top.join(name);
        remove(&path)?;
        fs::create_dir_all(path.parent().unwrap_or(top))?;
        fs::rename(top.join(&source.file), path)?;
    }
    Ok(())
}

/// A CR breaks a `#!` line and a Makefile, and few compilers read UTF-16.
fn with_unix_line_ends(bytes: &[u8]) -> Vec<u8> {
    let bytes = match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => whole_text(bytes).into_bytes(),
        _ => bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).into(),
    };
    let is_kept = |&(at, &byte): &(usize, &u8)| byte != b'\r' || bytes.get(at + 1) != Some(&b'\n');
    bytes.iter().enumerate().filter(is_kept).map(|(_, &byte)| byte).collect()
}

/// Converts a source file or a script, and removes what an earlier build left.
fn tidy(path: &Path, will_build: bool) -> io::Result<()> {
    let ending = path.extension().unwrap_or_default();
    if will_build && (ending == "o" || ending == "class") {
        return fs::remove_file(path);
    } else if is_source(file_name(path)) || (ending.is_empty() && is_script(path)) {
        let bytes = read_past(path, MAX_SOURCE_BYTES)?;
        if bytes.len() as u64 <= MAX_SOURCE_BYTES {
            fs::write(path, with_unix_line_ends(&bytes))?;
        }
    }
    Ok(())
}

fn is_script(path: &Path) -> bool {
    path.is_file() && read_past(path, 2).is_ok_and(|bytes| bytes.starts_with(b"#!"))
}

/// Otherwise `make` could take the uploaded program for a fresh one.
fn remove_stale_program(recipe: &Recipe, folder: &Path, source: &Path) -> io::Result<()> {
    let name = &recipe.run[0];
    let program = folder.join(name);
    let is_in_folder = name.contains('/') && !name.starts_with('/') && !name.contains("..");
    let is_handed_in = is_source(name) || source.starts_with(&program) || is_script(&program);
    if recipe.build.is_some() && is_in_folder && !is_handed_in { remove(&program) } else { Ok(()) }
}
