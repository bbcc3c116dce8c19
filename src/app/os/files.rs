//! Small files that the user supplies.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;

use crate::app::failure::Failure;
use crate::util::text::escape;

const MAX_SECRET_FILE: u64 = 4096;

/// Reads `limit` bytes and one more, so that the caller can tell a file that is too long.
pub fn read_past(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a named FIFO waits for a writer. The pipe of a shell's `<(command)` has one already.
    #[cfg(unix)]
    if path
        .symlink_metadata()
        .is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_fifo(&it.file_type()))
    {
        let name = escape(&path.to_string_lossy());
        let line = format!("Waiting for a program to write {name}, which is a FIFO.\n");
        io::Write::write_all(&mut io::stderr(), line.as_bytes()).ok();
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Do two paths lead to one file? It need not exist yet.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let resolve = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        let in_its_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().ok().or_else(in_its_folder)
    };
    resolve(one).is_some_and(|one| Some(one) == resolve(other))
}

/// What an editor adds around the phrase is not part of it.
pub fn read_phrase(path: &Path) -> Result<Vec<u8>, Failure> {
    let name = escape(&path.to_string_lossy());
    let mut bytes = read_past(path, MAX_SECRET_FILE)
        .map_err(|why| Failure::local(format!("cannot read {name}: {why}; check --secret-file")))?;
    if bytes.len() as u64 > MAX_SECRET_FILE {
        return Err(Failure::usage(format!(
            "{name} is over 4 KiB: it should hold just the phrase"
        )));
    }
    // PowerShell's `>` writes UTF-16. Any other file is taken byte for byte: it may hold a key.
    if let (text, encoding, false) = UTF_8.decode(&bytes)
        && encoding != UTF_8
        && text.contains(|c: char| c.is_ascii())
        && !text.contains(['\0', char::REPLACEMENT_CHARACTER])
    {
        bytes = text.replace('\u{feff}', "").into();
    }
    while bytes.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).into())
}
