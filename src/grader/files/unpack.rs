//! Unpacks archives and copies folders, within limits.
//!
//! It makes only plain files and folders, and never a link. So no name can lead out of the target.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::create_runnable;
use crate::grader::class::uploads::is_litter;

/// Deeper than any project, and short of the system's limit on a path.
const MAX_FOLDER_DEPTH: usize = 32;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub mebibytes: u64,
    pub files: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    /// The fault is the upload's.
    #[error("{0}")]
    Upload(String),
    #[error("{0}")]
    System(#[from] io::Error),
}

fn damaged(why: impl std::fmt::Display) -> UnpackError {
    UnpackError::Upload(format!("it cannot be unpacked ({why})"))
}

pub struct Unpacker {
    top: PathBuf,
    limits: Limits,
    bytes: u64,
    entries: usize,
    /// What it has written. These paths, and the targets that it is given, count from `top`.
    pub files: Vec<PathBuf>,
    /// The names of links, and of files that have no place in the target.
    pub left_out: Vec<String>,
}

impl Unpacker {
    pub fn new(top: &Path, limits: Limits) -> Self {
        let top = top.into();
        Self { top, limits, bytes: 0, entries: 0, files: Vec::new(), left_out: Vec::new() }
    }

    /// Goes by the contents, as a name can be wrong.
    pub fn unpack(&mut self, archive: &Path, target: &Path) -> Result<(), UnpackError> {
        const TAR_MAGIC_AT: usize = 257;
        let (mut file, mut start) = (File::open(archive)?, Vec::new());
        file.by_ref().take(512).read_to_end(&mut start)?;
        file.rewind()?;
        match start[..] {
            [b'P', b'K', ..] => self.unzip(file, target),
            [0x1f, 0x8b, ..] => self.untar(MultiGzDecoder::new(file), target),
            _ if start.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar")) => {
                self.untar(file, target)
            }
            _ => Err(UnpackError::Upload("it is not a zip, tar or tar.gz archive".into())),
        }
    }

    fn unzip(&mut self, file: File, target: &Path) -> Result<(), UnpackError> {
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(damaged)?;
            // Many tools write UTF-8 and do not say so.
            let name = match str::from_utf8(entry.name_raw()) {
                Ok(name) => name.to_owned(),
                Err(_) => entry.name().map_err(damaged)?.into_owned(),
            };
            if !entry.is_dir() {
                self.add(target, &name, (!entry.is_symlink()).then_some(entry))?;
            }
        }
        Ok(())
    }

    fn untar(&mut self, file: impl Read, target: &Path) -> Result<(), UnpackError> {
        // Headers and entries that are left out must have a bound too.
        let mut archive = tar::Archive::new(file.take(2 * (self.limits.mebibytes << 20)));
        for entry in archive.entries().map_err(damaged)? {
            let entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let kind = entry.header().entry_type();
            if !kind.is_dir() && !kind.is_pax_global_extensions() {
                self.add(target, &name, kind.is_file().then_some(entry))?;
            }
        }
        Ok(())
    }

    /// Copies a file, or a folder with all that it holds, to this name.
    pub fn copy(&mut self, from: &Path, name: &str) -> Result<(), UnpackError> {
        let kind = from.symlink_metadata()?.file_type();
        if !kind.is_dir() || name.split('/').count() > MAX_FOLDER_DEPTH {
            let file = kind.is_file().then(|| File::open(from)).transpose()?;
            return self.add(Path::new(""), name, file);
        }
        let mut entries = fs::read_dir(from)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let own_name = entry.file_name().to_string_lossy().into_owned();
            if !is_litter(&own_name) {
                self.copy(&entry.path(), &format!("{name}/{own_name}"))?;
            }
        }
        Ok(())
    }

    /// What is not a plain file has no `contents`.
    fn add(
        &mut self,
        target: &Path,
        name: &str,
        contents: Option<impl Read>,
    ) -> Result<(), UnpackError> {
        // Some Windows tools part folders with a backslash.
        let parts =
            Vec::from_iter(name.split(['/', '\\']).filter(|part| !["", "."].contains(part)));
        if name.ends_with('\\') || parts.iter().any(|part| is_litter(part)) {
            return Ok(());
        }
        self.entries += 1;
        if self.entries > self.limits.files {
            return Err(UnpackError::Upload(format!("it has over {} files", self.limits.files)));
        }
        let has_place = (1..=MAX_FOLDER_DEPTH).contains(&parts.len()) && !parts.contains(&"..");
        let path = target.join(PathBuf::from_iter(parts));
        match contents
            .filter(|_| has_place)
            .map(|contents| (contents, create_runnable(&self.top.join(&path))))
        {
            Some((contents, Ok(file))) => {
                self.write(contents, file)?;
                self.files.push(path);
            }
            Some((_, Err(error))) if !is_about_the_name(&error) => return Err(error.into()),
            _ => self.left_out.push(name.trim_start_matches('/').into()),
        }
        Ok(())
    }

    /// It counts the bytes that come out, whatever sizes the archive claims.
    fn write(&mut self, contents: impl Read, mut file: File) -> Result<(), UnpackError> {
        let Limits { mebibytes, .. } = self.limits;
        let room = (mebibytes << 20).saturating_sub(self.bytes);
        let mut contents = contents.take(room + 1);
        let copied = io::copy(&mut contents, &mut file);
        self.bytes += room + 1 - contents.limit();
        match copied {
            Ok(length) if length <= room => Ok(()),
            Ok(_) => Err(UnpackError::Upload(format!("it holds over {mebibytes} MiB"))),
            // A decoder's errors do not come from the system.
            Err(error) if error.raw_os_error().is_none() => Err(damaged(error)),
            Err(error) => Err(error.into()),
        }
    }
}

fn is_about_the_name(error: &io::Error) -> bool {
    use ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory};
    [AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory]
        .contains(&error.kind())
}
