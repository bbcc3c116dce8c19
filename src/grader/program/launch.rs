//! What to start, and where.

use std::ffi::OsString;
use std::path::{self, Path};

use serde::{Deserialize, Serialize};

use super::confinement::Confinement;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<OsString>,
    /// `None` for the grader's own.
    pub folder: Option<OsString>,
    pub confinement: Option<Confinement>,
}

impl Launch {
    /// Runs a command that the user typed in the folder of its program, as its author did. For
    /// `python3 ann/t3.py`, that is `ann`.
    pub fn beside_its_file(words: Vec<OsString>) -> Self {
        let has_slash = |word: &OsString| word.as_encoded_bytes().contains(&b'/');
        let is_file = |word: &&OsString| Path::new(word).is_file();
        let program = words.first().filter(|word| has_slash(word)).filter(is_file);
        let is_tool = program.is_none_or(|program| tool_folder(Path::new(program)).is_some());
        let file = words.iter().skip(1).find(is_file).filter(|_| is_tool).or(program);
        let folder = file.and_then(|file| Some(path::absolute(file).ok()?.parent()?.into()));

        // The paths must mean the same from there. A first word with no slash is found in PATH.
        let anchor = |(index, word): (usize, &OsString)| {
            let is_path = (index > 0 || has_slash(word)) && Path::new(word).exists();
            let path = path::absolute(word).ok().filter(|_| is_path && folder.is_some());
            path.map_or(word.clone(), OsString::from)
        };
        Self { command: words.iter().enumerate().map(anchor).collect(), folder, confinement: None }
    }
}

/// The folder of this program, if it is one in which tools are installed.
pub(super) fn tool_folder(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin") || folder.ends_with("shims"))
}
