//! The file of a saved game. A crash leaves the old game in it or the new, and never half of one.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::app::failure::Failure;
use crate::app::protocol::peer::SavedGame;
use crate::app::ui::decode::whole_text;
use crate::util::text::escape;

/// Several times the longest game of chess, with its clock times and its PGN.
const MAX_BYTES: u64 = 8 << 20;
/// A disk with no room for this much has none for a game.
const TRIAL_BYTES: usize = 4096;
/// `t3 resume --list` holds a lock for a moment, and so does a program that is being killed.
const LOCK_TRIES: u32 = 10;
const LOCK_GAP: Duration = Duration::from_millis(20);

pub struct SaveFile {
    /// Already escaped.
    pub name: String,
    pub path: PathBuf,
    /// Held for its lock, which keeps two players from saving to one file.
    file: File,
    /// We made it, so it is removed if no game ever comes into it.
    pub is_new: bool,
}

/// The game in a file. An empty file holds none yet.
pub fn read(path: &Path) -> Result<Option<SavedGame>, String> {
    let mut bytes = Vec::new();
    plain_file(path)
        .and_then(|()| File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes))
        .map_err(|why| format!("cannot be read: {why}"))?;
    let text = whole_text(&bytes);
    let saved = (!text.trim().is_empty()).then(|| SavedGame::decode(&text));
    saved.transpose().map_err(|why| why.to_string())
}

pub fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| system::lock(&file).is_err())
}

fn plain_file(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a plain file")),
        _ => Ok(()),
    }
}

impl SaveFile {
    /// Opened before the game, so that a bad path or a full disk costs nothing.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        Self::try_open(path).map_err(|error| {
            let why = match error.kind() {
                ErrorKind::WouldBlock => "another t3 is saving to it".into(),
                _ => error.to_string(),
            };
            let name = escape(&path.to_string_lossy());
            Failure::local(format!("cannot save to {name}: {why}; give --save another file"))
        })
    }

    pub fn try_open(path: &Path) -> io::Result<Self> {
        super::pgn_file::survive_file_size_limit();
        plain_file(path)?;
        let is_new = !path.exists();
        let file = open_locked(path)?;
        // Follow a symbolic link now, or the first save would replace the link itself.
        let (name, path) = (escape(&path.to_string_lossy()), fs::canonicalize(path)?);
        let mut opened = Self { name, path, file, is_new };
        fs::remove_file(opened.beside()).ok();
        // A file that holds a game already is opened even on a full disk, so that play goes on.
        if opened.file.metadata()?.len() == 0 {
            let trial = opened.replace(&[b' '; TRIAL_BYTES], false);
            opened.file.set_len(0)?;
            trial?;
        }
        Ok(opened)
    }

    pub fn is_at(&self, path: &Path) -> bool {
        fs::canonicalize(path).is_ok_and(|path| path == self.path)
    }

    /// In the same folder, as a rename is atomic only within one file system. The name is always
    /// the same, so the next run clears up after a crash.
    fn beside(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        self.path.with_file_name(format!(".t3-save-{:08x}", crc32fast::hash(name)))
    }

    /// Returns once `content` is on the disk. If it `is_private`, only the owner can read it.
    pub fn replace(&mut self, content: &[u8], is_private: bool) -> io::Result<()> {
        self.replace_by_renaming(content, is_private).or_else(|error| {
            fs::remove_file(self.beside()).ok();
            // A mounted file cannot be replaced, and nor can one in a folder that is not ours.
            if system::is_at(&self.file, &self.path) {
                self.overwrite(content, is_private)
            } else {
                Err(error)
            }
        })
    }

    fn replace_by_renaming(&mut self, content: &[u8], is_private: bool) -> io::Result<()> {
        let mut file = system::create_private(&self.beside())?;
        system::lock(&file)?;
        if !is_private {
            // Some file systems have no permissions.
            self.file.metadata().and_then(|old| file.set_permissions(old.permissions())).ok();
        }
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(self.beside(), &self.path)?;
        // The rename is part of the folder. Not every system can sync one.
        if let Some(folder) = self.path.parent() {
            File::open(folder).and_then(|folder| folder.sync_all()).ok();
        }
        self.file = file;
        Ok(())
    }

    /// Spaces mean nothing in JSON. So the file first grows by spaces, where a full disk does no
    /// harm, and then one write puts the game over all of it.
    fn overwrite(&mut self, content: &[u8], is_private: bool) -> io::Result<()> {
        if is_private {
            system::make_private(&self.file)?;
        }
        let length = self.file.seek(io::SeekFrom::End(0))? as usize;
        self.file.write_all(&vec![b' '; content.len().saturating_sub(length)])?;
        let mut padded = content.to_vec();
        padded.resize(length.max(content.len()), b' ');
        self.file.rewind()?;
        self.file.write_all(&padded)?;
        self.file.set_len(content.len() as u64)?;
        self.file.sync_all()
    }
}

/// The owner replaces its file at each save. A lock on a file that has gone since means nothing.
fn open_locked(path: &Path) -> io::Result<File> {
    for _ in 0..LOCK_TRIES {
        let file =
            OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
        if system::lock(&file).is_ok() && system::is_at(&file, path) {
            return Ok(file);
        }
        std::thread::sleep(LOCK_GAP);
    }
    Err(ErrorKind::WouldBlock.into())
}

impl Drop for SaveFile {
    fn drop(&mut self) {
        if self.is_new && self.file.metadata().is_ok_and(|file| file.len() == 0) {
            fs::remove_file(&self.path).ok();
        }
    }
}

#[cfg(unix)]
mod system {
    use std::fs::{self, File, OpenOptions, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
    use std::path::Path;

    const OWNER_ONLY: u32 = 0o600;

    pub fn lock(file: &File) -> io::Result<()> {
        match rustix::fs::flock(file, rustix::fs::FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::WOULDBLOCK) => Err(io::ErrorKind::WouldBlock.into()),
            // A file system without locks can still keep a game.
            _ => Ok(()),
        }
    }

    pub fn is_at(file: &File, path: &Path) -> bool {
        let identity = |found: io::Result<fs::Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
        identity(file.metadata()) == identity(fs::metadata(path))
    }

    pub fn create_private(path: &Path) -> io::Result<File> {
        OpenOptions::new().write(true).create_new(true).mode(OWNER_ONLY).open(path)
    }

    pub fn make_private(file: &File) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))
    }
}

/// Here a file has the permissions of its folder, and no lock is taken.
#[cfg(not(unix))]
mod system {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn lock(_: &File) -> io::Result<()> {
        Ok(())
    }

    pub fn is_at(_: &File, path: &Path) -> bool {
        path.exists()
    }

    pub fn create_private(path: &Path) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn make_private(_: &File) -> io::Result<()> {
        Ok(())
    }
}
