//! A PGN file that games are appended to.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::clock;
use crate::app::failure::Failure;
use crate::app::ui::pgn;
use crate::app::ui::pgn::PgnGame;
use crate::util::text::escape;

pub struct PgnFile {
    file: File,
    path: PathBuf,
    /// Already escaped.
    pub name: String,
}

/// A reader of a FIFO that takes nothing for this long has stopped.
const READER_PATIENCE: Duration = Duration::from_secs(2);
const READER_CHECK: Duration = Duration::from_millis(20);
/// A game that may be in the file already is looked for in so many bytes.
const SEARCHED: usize = 16 << 20;

/// Neither this nor a write to the file ever blocks, even on a FIFO.
fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        rustix::fs::OFlags::NONBLOCK.bits() as i32,
    );
    options.append(true).create(true).open(path)
}

fn is_unread_fifo(path: &Path, error: &io::Error) -> bool {
    #[cfg(unix)]
    let is_fifo =
        path.metadata().is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_fifo(&it.file_type()))
            && rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::NXIO);
    #[cfg(not(unix))]
    let (is_fifo, _) = (false, (path, error));
    is_fifo
}

impl PgnFile {
    /// Opened before the game, so that a bad path costs nothing.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        survive_file_size_limit();
        let name = escape(&path.to_string_lossy());
        let mut opened = open_to_append(path);
        if opened.as_ref().is_err_and(|error| is_unread_fifo(path, error)) {
            writeln!(io::stderr(), "Waiting for a program to read {name}, which is a FIFO.").ok();
        }
        while opened.as_ref().is_err_and(|error| is_unread_fifo(path, error)) {
            std::thread::sleep(READER_CHECK);
            opened = open_to_append(path);
        }
        match opened {
            Ok(file) => Ok(Self { file, path: path.into(), name }),
            Err(error) => {
                Err(Failure::local(format!("cannot open {name}: {error}; give --pgn another path")))
            }
        }
    }

    /// The error is for the user. It holds the game, so that it is not lost.
    pub fn append(&mut self, record: &PgnGame) -> Result<(), String> {
        self.append_text(&pgn::write(record, &clock::today(), None))
    }

    pub fn append_text(&mut self, text: &str) -> Result<(), String> {
        self.write(text).map_err(|error| {
            format!("Cannot write to {}: {error}. The game was:\n{text}", self.name)
        })
    }

    fn write(&mut self, game: &str) -> io::Result<()> {
        if !self.file.metadata()?.is_file() {
            return self.write_to_reader(game.as_bytes());
        }
        // Since the last game, the file may have been moved, deleted or replaced by an editor.
        if let Ok(file) = open_to_append(&self.path) {
            self.file = file;
        }
        let length = self.file.metadata()?.len();
        let bytes = continuation(&self.path, length, game);
        let written = self.file.write_all(&bytes);
        if written.is_err() {
            self.take_back(length, &bytes);
        }
        written
    }

    fn write_to_reader(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let deadline = Instant::now() + READER_PATIENCE;
        while !bytes.is_empty() {
            match self.file.write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(_) if Instant::now() < deadline => std::thread::sleep(READER_CHECK),
                Err(_) => return Err(io::Error::other("its reader has stopped")),
            }
        }
        Ok(())
    }

    /// `None` if it is not a plain file, and so cannot be read back.
    pub fn length(&self) -> Option<u64> {
        self.path.metadata().ok().filter(|found| found.is_file()).map(|found| found.len())
    }

    pub fn holds(&self, offset: u64, game: &str) -> bool {
        let rest = self.length().and_then(|_| read_from(&self.path, offset, SEARCHED).ok());
        rest.is_some_and(|rest| {
            let game = encode(&self.path, game);
            rest.windows(game.len().max(1)).any(|window| window == game)
        })
    }

    /// Takes a game out again, unless something has been added after it.
    pub fn remove_last(&mut self, game: &str) {
        let Some(length) = self.length() else { return };
        if let Some(start) = length.checked_sub(encode(&self.path, game).len() as u64)
            && self.holds(start, game)
        {
            OpenOptions::new().write(true).open(&self.path).and_then(|it| it.set_len(start)).ok();
        }
    }

    /// Half a game would spoil the next one. So it is cut off, unless another program wrote too.
    fn take_back(&self, old_length: u64, bytes: &[u8]) {
        let added = read_from(&self.path, old_length, bytes.len());
        if added.is_ok_and(|added| bytes.starts_with(&added)) {
            self.file.set_len(old_length).ok();
        }
    }
}

fn read_from(path: &Path, start: u64, most: usize) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// In the file's own encoding. Windows PowerShell writes files in UTF-16.
fn encode(path: &Path, text: &str) -> Vec<u8> {
    match read_from(path, 0, 2).unwrap_or_default()[..] {
        [0xff, 0xfe] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.as_bytes().to_vec(),
    }
}

/// The bytes that add `game` to the file, after a blank line.
fn continuation(path: &Path, length: u64, game: &str) -> Vec<u8> {
    let end = read_from(path, length.saturating_sub(6), 6).unwrap_or_default();
    let ends_with = |text| end.ends_with(&encode(path, text));
    let gap = if length == 0 || ends_with("\n\n") || ends_with("\n\r\n") {
        ""
    } else if ends_with("\n") {
        "\n"
    } else {
        "\n\n"
    };
    encode(path, &[gap, game].concat())
}

/// Makes a write beyond `ulimit -f` fail like one to a full disk, and not end the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    {
        let unused = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, unused).ok();
    }
}
