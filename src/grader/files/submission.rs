//! Turns a student's uploads into a folder that is ready to build.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::unpack::{Limits, UnpackError, Unpacker};
use super::{create_runnable, remove};
use crate::app::ui::decode::whole_text;
use crate::grader::class::recipe::{Recipe, Source, file_name, is_source};
use crate::grader::class::score::Remark;
use crate::grader::class::uploads::{Student, is_archive};

/// Room for a video of the game.
const LIMITS: Limits = Limits { mebibytes: 256, files: 5000 };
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
    Upload(String),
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
    unpack(student, top, contents)?;
    let Contents { files, remarks } = contents;
    let source = recipe.find_source(files).ok_or_else(|| {
        let wanted = recipe.source.as_deref().map_or("source file".into(), Path::to_string_lossy);
        Obstacle::Upload(format!("there is no {wanted}; the upload holds {}", listed(files)))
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
        if fs::read(&path)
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

fn unpack(student: &Student, top: &Path, contents: &mut Contents) -> Result<(), Obstacle> {
    let mut unpacker = Unpacker::new(top, LIMITS);
    let uploads = student.latest();
    let has_bundle = uploads.iter().any(|upload| upload.is_bundle());
    for upload in uploads {
        // The one who collected the uploads may have linked to them.
        let path = upload.path.canonicalize()?;
        let unpacked = match upload.is_bundle() {
            true if upload.is_folder => unpacker.copy(&path, ""),
            true => unpacker.unpack(&path, Path::new("")),
            false => {
                // A source file that came after an archive is a correction to it.
                let old = unpacker.files.iter().find(|file| file_name(file) == upload.name);
                let name = old.filter(|_| has_bundle).map(|old| old.to_string_lossy().into_owned());
                unpacker.copy(&path, name.as_ref().unwrap_or(&upload.name))
            }
        };
        unpacked.map_err(|error| match error {
            UnpackError::Upload(why) => Obstacle::Upload(format!("{}: {why}", upload.name)),
            UnpackError::System(error) => Obstacle::System(error),
        })?;
    }
    unpack_nested(&mut unpacker, top, &mut contents.remarks)?;
    if !unpacker.left_out.is_empty() {
        let names = listed(&unpacker.left_out);
        let remark = format!("Links and files with unusable names were left out: {names}.");
        contents.remarks.push(Remark::Doubt(remark));
    }
    // A later file may have replaced an earlier one.
    contents.files = Vec::from_iter(BTreeSet::from_iter(unpacker.files));
    Ok(())
}

/// The source may well be outside these, so one that cannot be opened is only remarked on.
fn unpack_nested(unpacker: &mut Unpacker, top: &Path, remarks: &mut Vec<Remark>) -> io::Result<()> {
    let mut seen = 0;
    for depth in 1..=MAX_NESTING {
        let new_files = unpacker.files.get(seen..).unwrap_or_default().to_vec();
        seen = unpacker.files.len();
        for archive in new_files.into_iter().filter(|file| is_archive(file_name(file))) {
            let target = archive.with_file_name(format!("{}.d", file_name(&archive)));
            let unpacked = match depth < MAX_NESTING {
                true => unpacker.unpack(&top.join(&archive), &target),
                false => {
                    Err(UnpackError::Upload(format!("over {MAX_NESTING} archives are nested")))
                }
            };
            match unpacked {
                Ok(()) => {}
                Err(UnpackError::System(error)) => return Err(error),
                Err(UnpackError::Upload(why)) => {
                    unpacker.files.retain(|file| !file.starts_with(&target));
                    remarks
                        .push(Remark::Doubt(format!("{} was left out: {why}.", archive.display())));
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
    if !source.rivals.is_empty() {
        let rivals = listed(&source.rivals);
        remarks.push(Remark::Doubt(format!("{file} was graded, and not {rivals}.")));
    }
    if let Some(name) = &source.needs_name {
        let remark = format!("{file} was graded as {}.", file_name(name));
        remarks.push(if is_loose { Remark::Plain(remark) } else { Remark::Doubt(remark) });
        let (bytes, path) = (fs::read(top.join(&source.file))?, top.join(name));
        remove(&top.join(&source.file))?;
        remove(&path)?;
        create_runnable(&path)?.write_all(&bytes)?;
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

/// Mends a source file or a script, and removes what an earlier build left.
fn tidy(path: &Path, will_build: bool) -> io::Result<()> {
    let ending = path.extension().unwrap_or_default();
    if will_build && (ending == "o" || ending == "class") {
        return fs::remove_file(path);
    } else if is_source(file_name(path)) || (ending.is_empty() && is_script(path)) {
        fs::write(path, with_unix_line_ends(&fs::read(path)?))?;
    }
    Ok(())
}

fn is_script(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"#!"))
}

/// Otherwise `make` could take the uploaded program for a fresh one.
fn remove_stale_program(recipe: &Recipe, folder: &Path, source: &Path) -> io::Result<()> {
    let name = &recipe.run[0];
    let program = folder.join(name);
    let is_in_folder = name.contains('/') && !name.starts_with('/') && !name.contains("..");
    let is_handed_in = is_source(name) || source.starts_with(&program) || is_script(&program);
    if recipe.build.is_some() && is_in_folder && !is_handed_in { remove(&program) } else { Ok(()) }
}
