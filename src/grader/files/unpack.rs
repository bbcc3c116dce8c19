//! Unpacks archives and copies folders, within limits.
//!
//! It makes only plain files and folders, and never a link. So no name can lead out of the target.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::create_runnable;
use crate::grader::class::uploads::is_litter;
use crate::util::text::shorten;

/// Deeper than any project, and short of the system's limit on a path.
const MAX_FOLDER_DEPTH: usize = 32;
/// What an archive's library may read to learn one name, which it then holds in memory.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;
const ZIP_DIRECTORY_BYTES_PER_FILE: u64 = 1 << 10;
/// Folders and litter are entries too.
const ZIP_ENTRIES_PER_FILE: u64 = 20;
const MAX_SHOWN_NAME_CHARS: usize = 200;
/// Room for a video of the game.
pub const MAX_FILE_MEBIBYTES: u64 = 256;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub mebibytes: u64,
    pub files: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum UnpackError {
    /// The upload is damaged, of an unknown kind or over a limit.
    #[error("{0}")]
    Upload(String),
    #[error("{0}")]
    System(#[from] io::Error),
}

fn damaged(why: impl std::fmt::Display) -> UnpackError {
    UnpackError::Upload(format!("it cannot be unpacked ({why})"))
}

/// Fails once it has read its allowance, which can be changed while an archive owns the reader.
struct Metered<'a, R> {
    reader: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance.get() == 0 {
            return Err(io::Error::other("its list of names is too long or is missing"));
        }
        let length = self.reader.read(buffer)?;
        self.allowance.set(self.allowance.get().saturating_sub(length as u64));
        Ok(length)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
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
    /// The files that are damaged or too large, and why. Each was left empty.
    pub refused: Vec<(PathBuf, String)>,
}

impl Unpacker {
    pub fn new(top: &Path, limits: Limits) -> Self {
        Self {
            top: top.into(),
            limits,
            bytes: 0,
            entries: 0,
            files: Vec::new(),
            left_out: Vec::new(),
            refused: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > self.limits.mebibytes << 20 || self.entries > self.limits.files
    }

    /// Gives the next upload the whole of the limits again.
    pub fn reset_limits(&mut self) {
        self.bytes = 0;
        self.entries = 0;
    }

    /// Goes by the contents, as a name can be wrong.
    pub fn unpack(&mut self, archive: &Path, target: &Path) -> Result<(), UnpackError> {
        const TAR_MAGIC_AT: usize = 257;
        let mut file = File::open(archive)?;
        let mut start = Vec::new();
        file.by_ref().take(512).read_to_end(&mut start)?;
        file.rewind()?;
        let has_tar_magic = start.get(TAR_MAGIC_AT..).is_some_and(|it| it.starts_with(b"ustar"));
        // A tar begins with its first file's name, which has no control characters.
        match start[..] {
            [b'P', b'K', ..=7, ..] => self.unzip(file, target),
            [0x1f, 0x8b, ..] => self.untar(MultiGzDecoder::new(file), target),
            _ if has_tar_magic => self.untar(file, target),
            _ => Err(UnpackError::Upload("it is not a zip, tar or tar.gz archive".into())),
        }
    }

    fn unzip(&mut self, mut file: File, target: &Path) -> Result<(), UnpackError> {
        if zip64_entries(&mut file)? > ZIP_ENTRIES_PER_FILE * self.limits.files as u64 {
            return Err(self.too_many());
        }
        let allowance = Cell::new(self.limits.files as u64 * ZIP_DIRECTORY_BYTES_PER_FILE);
        let reader = Metered { reader: BufReader::new(file), allowance: &allowance };
        let mut archive = ZipArchive::new(reader).map_err(damaged)?;
        allowance.set(u64::MAX);
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(damaged)?;
            // Many tools write UTF-8 and do not say so.
            let name = match str::from_utf8(entry.name_raw()) {
                Ok(name) => name.to_owned(),
                Err(_) => entry.name().map_err(damaged)?.into_owned(),
            };
            let is_link = entry.is_symlink();
            if !entry.is_dir() {
                drop(entry);
                self.add(
                    target,
                    &name,
                    (!is_link).then(|| archive.by_index(index).map_err(damaged)),
                )?;
            }
        }
        Ok(())
    }

    fn untar(&mut self, file: impl Read, target: &Path) -> Result<(), UnpackError> {
        let allowance = Cell::new(MAX_TAR_HEADER_BYTES);
        // Headers and entries that are left out must have a bound too.
        let mut bounded = file.take(2 * (self.limits.mebibytes << 20));
        let mut archive =
            tar::Archive::new(Metered { reader: &mut bounded, allowance: &allowance });
        for entry in archive.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let kind = entry.header().entry_type();
            allowance.set(u64::MAX);
            if !kind.is_dir() && !kind.is_pax_global_extensions() {
                self.add(target, &name, kind.is_file().then_some(Ok(&mut entry)))?;
            }
            if kind.is_file() {
                io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
            }
            allowance.set(MAX_TAR_HEADER_BYTES);
        }
        if bounded.limit() == 0 { Err(self.too_large()) } else { Ok(()) }
    }

    fn too_many(&self) -> UnpackError {
        UnpackError::Upload(format!("it has over {} files", self.limits.files))
    }

    fn too_large(&self) -> UnpackError {
        UnpackError::Upload(format!("it holds over {} MiB", self.limits.mebibytes))
    }

    /// Copies a file, or a folder with all that it holds, to this name.
    pub fn copy(&mut self, from: &Path, name: &str) -> Result<(), UnpackError> {
        let kind = from.symlink_metadata()?.file_type();
        if !kind.is_dir() || name.split('/').count() > MAX_FOLDER_DEPTH {
            let file = kind.is_file().then(|| File::open(from)).transpose()?;
            return self.add(Path::new(""), name, file.map(Ok));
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
        contents: Option<Result<impl Read, UnpackError>>,
    ) -> Result<(), UnpackError> {
        // Some Windows tools part folders with a backslash.
        let parts =
            Vec::from_iter(name.split(['/', '\\']).filter(|part| !["", "."].contains(part)));
        if name.ends_with('\\') || parts.iter().any(|part| is_litter(part)) {
            return Ok(());
        }
        self.entries += 1;
        if self.entries > self.limits.files {
            return Err(self.too_many());
        }
        let has_place = (1..=MAX_FOLDER_DEPTH).contains(&parts.len()) && !parts.contains(&"..");
        let parts = parts.into_iter().take(MAX_FOLDER_DEPTH);
        let path = target.join(PathBuf::from_iter(parts.map(short_name)));
        let file =
            (has_place && contents.is_some()).then(|| create_runnable(&self.top.join(&path)));
        match file.zip(contents) {
            Some((Ok(file), contents)) => {
                match contents.and_then(|contents| copy_file(contents, &file, &mut self.bytes)) {
                    Err(UnpackError::Upload(why)) => {
                        file.set_len(0)?;
                        self.refused.push((path.clone(), why));
                    }
                    copied => copied?,
                }
                self.files.push(path);
            }
            Some((Err(error), _)) if !is_about_the_name(&error) => return Err(error.into()),
            _ => self.left_out.push(shorten(name.trim_start_matches('/'), MAX_SHOWN_NAME_CHARS)),
        }
        if self.is_full() { Err(self.too_large()) } else { Ok(()) }
    }
}

/// Canvas puts its ids before a name that may be as long as a file system allows already. This
/// keeps those, and the ending.
fn short_name(name: &str) -> String {
    const MAX_BYTES: usize = 255;
    if name.len() <= MAX_BYTES {
        return name.into();
    }
    let is_kept = |&(at, _): &(usize, char)| at < 200 || at >= name.len() - 40;
    name.char_indices().filter(is_kept).map(|(_, c)| c).collect()
}

/// The number of entries that a zip's ZIP64 end record claims, or 0 (APPNOTE 4.3.14). The library
/// reserves memory for them all before it reads one.
fn zip64_entries(file: &mut File) -> io::Result<u64> {
    // The record is followed by two short ones, and a comment of up to 64 KiB.
    const TAIL_BYTES: u64 = 128 << 10;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    let record = tail.windows(40).rfind(|record| record.starts_with(b"PK\x06\x06\x2c\0\0\0"));
    Ok(record.and_then(|record| record.last_chunk()).map_or(0, |&count| u64::from_le_bytes(count)))
}

/// Adds to `count` the bytes that come out, whatever sizes the archive claims.
fn copy_file(contents: impl Read, mut file: &File, count: &mut u64) -> Result<(), UnpackError> {
    let room = MAX_FILE_MEBIBYTES << 20;
    let mut contents = contents.take(room + 1);
    let copied = io::copy(&mut contents, &mut file);
    *count += room + 1 - contents.limit();
    match copied {
        Ok(length) if length <= room => Ok(()),
        Ok(_) => Err(UnpackError::Upload(format!("it is over {MAX_FILE_MEBIBYTES} MiB"))),
        // A decoder's errors do not come from the system.
        Err(error) if error.raw_os_error().is_none() => Err(damaged(error)),
        Err(error) => Err(error.into()),
    }
}

fn is_about_the_name(error: &io::Error) -> bool {
    use ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory};
    [AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory]
        .contains(&error.kind())
}
