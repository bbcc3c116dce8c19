//! Another program, as the user names it.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The program and its arguments. `text` is the path of a file or, failing that, a command line.
/// No shell runs it, so only quotes and backslashes have a meaning.
pub fn split(text: &OsStr) -> Result<Vec<OsString>, String> {
    let Some(line) = text.to_str().filter(|_| !Path::new(text).is_file()) else {
        // Without a folder, the system would look for the name in PATH and not here.
        return Ok(vec![Path::new(".").join(text).into()]);
    };
    // On Windows a backslash is part of a path.
    let line = if cfg!(windows) { line.replace('\\', "/") } else { line.into() };
    match shell_words::split(&line) {
        Ok(words) if words.is_empty() => Err("the command is empty".into()),
        Ok(words) => Ok(words.into_iter().map(OsString::from).collect()),
        Err(_) => Err("the command has a quote that is never closed".into()),
    }
}
