//! The file that `--pgn` names.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

use crate::app::failure::Failure;
use crate::app::text::escape;
use crate::app::ui::pgn;
use crate::app::ui::pgn::PgnGame;

pub struct PgnFile {
    file: File,
    name: String,
}

impl PgnFile {
    /// Opened before the game, so that a bad path costs nothing.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let name = escape(&path.to_string_lossy());
        match OpenOptions::new().append(true).create(true).open(path) {
            Ok(file) => Ok(Self { file, name }),
            Err(error) => {
                Err(Failure::local(format!("cannot open {name}: {error}; give --pgn another path")))
            }
        }
    }

    /// The error is for the user. It holds the game, so that it is not lost.
    pub fn append(&mut self, record: &PgnGame) -> Result<(), String> {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let text = pgn::write(record, &now[..10].replace('-', "."));
        let failed =
            |error| format!("Cannot write to {}: {error}. The game was:\n{text}", self.name);
        self.file.write_all(text.as_bytes()).map_err(failed)
    }
}
