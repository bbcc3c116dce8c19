//! A player's real files, and the command that goes on with the game in them.

use std::path::Path;

use super::journal::Disk;
use crate::app::os::pgn_file::PgnFile;
use crate::app::os::save_file::SaveFile;
use crate::app::os::{clock, state_folder};
use crate::app::protocol::peer::{PgnEntry, SavedGame};
use crate::game::Kind;
use crate::util::text::escape;

#[derive(Default)]
pub enum Saving {
    #[default]
    Off,
    /// To the file that `--save` names.
    Named(SaveFile),
    /// To a file in the state folder, which is made when the game begins.
    Automatic(Option<SaveFile>),
}

pub struct Files {
    pub saving: Saving,
    /// The file that `--pgn` names or, once there is a game for it, the one in the state folder.
    pgn: Option<PgnFile>,
    /// Finished chess games go to the state folder, as nobody has named a file for them.
    pub keeps_finished_games: bool,
}

pub fn command_line(arguments: &[String]) -> String {
    let quoted = |word: &String| match word.split_once('=') {
        // An equals sign alone needs no quotes here, but it would get them.
        Some((flag, value)) => [flag, value].map(shell_words::quote).join("="),
        None => shell_words::quote(word).into(),
    };
    escape(&format!("t3 {}", Vec::from_iter(arguments.iter().map(quoted)).join(" ")))
}

/// A file from somewhere else may be anybody's. It must not run a program, or write just anywhere.
/// So the user has to type these of its options again.
pub fn options_to_confirm(path: &Path, arguments: &[String]) -> Vec<String> {
    let has_power = |word: &&String| match option_name(word) {
        "--pgn" => !word.to_lowercase().ends_with(".pgn"),
        name => name == "--engine" || name == "--engine-dir",
    };
    let is_foreign = !state_folder::holds(path);
    arguments.iter().filter(|word| is_foreign && has_power(word)).cloned().collect()
}

pub fn option_name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

impl Files {
    pub fn new(saving: Saving, pgn: Option<PgnFile>, is_played_by_hand: bool) -> Self {
        let keeps_finished_games = pgn.is_none()
            && match saving {
                Saving::Automatic(_) => true,
                // The next game that is started with this file takes the finished one's place.
                Saving::Named(_) => is_played_by_hand,
                Saving::Off => false,
            };
        Self { saving, pgn, keeps_finished_games }
    }

    /// The PGN file. The state folder's is opened only now, so that it is never left empty.
    fn open_pgn(&mut self) -> Result<Option<&mut PgnFile>, String> {
        if self.pgn.is_none() && self.keeps_finished_games {
            let path = state_folder::path()
                .and_then(std::fs::create_dir_all)
                .and_then(|()| state_folder::finished_games());
            let path = path.map_err(|why| format!("cannot make the state folder: {why}"))?;
            self.pgn = Some(PgnFile::open(&path).map_err(|failure| failure.message)?);
        }
        Ok(self.pgn.as_mut())
    }

    /// Where this run has put finished games without being asked.
    pub fn place_of_finished_games(&self) -> Option<&str> {
        self.pgn.as_ref().filter(|_| self.keeps_finished_games).map(|file| file.name.as_str())
    }

    pub fn remove_outdated_copies(&self, saved: &SavedGame) {
        if let Saving::Automatic(Some(file)) = &self.saving {
            state_folder::remove_outdated_copies(saved, file);
        }
    }

    /// What to type, to go on with `saved`.
    pub fn resume_command(&self, saved: &SavedGame) -> Option<String> {
        let (Saving::Named(file) | Saving::Automatic(Some(file))) = &self.saving else {
            return None;
        };
        let path = file.path.to_string_lossy().into_owned();
        let is_the_only_one =
            matches!(&state_folder::unfinished()[..], [only] if file.is_at(&only.path));
        Some(command_line(&match &saved.sheet.arguments[..] {
            [] => return None,
            _ if is_the_only_one => vec!["resume".into()],
            words => [vec!["resume".into(), path], options_to_confirm(&file.path, words)].concat(),
        }))
    }

    /// A file that the user named is the user's to remove.
    pub fn remove_automatic_file(&mut self) {
        if let Saving::Automatic(Some(file)) = &self.saving {
            std::fs::remove_file(&file.path).ok();
            self.saving = Saving::Off;
        }
    }
}

impl Disk for Files {
    fn has_save_file(&self) -> bool {
        !matches!(self.saving, Saving::Off)
    }

    fn save(&mut self, saved: &SavedGame) -> Result<(), String> {
        if let Saving::Automatic(file) = &mut self.saving {
            // The folder may have been cleared, and is then made again.
            file.take_if(|file| !file.path.exists());
        }
        let (file, is_private) = match &mut self.saving {
            Saving::Off => return Ok(()),
            Saving::Named(file) => (file, saved.sheet.is_private()),
            Saving::Automatic(Some(file)) => (file, true),
            // Nobody waits for such a game, and nothing in it could be lost.
            Saving::Automatic(None) if saved.is_solo && saved.is_blank() => return Ok(()),
            Saving::Automatic(file @ None) => {
                let created = state_folder::create(saved).map_err(|why| {
                    let folder = state_folder::path().unwrap_or_default();
                    format!("cannot keep the game in {}: {why}", escape(&folder.to_string_lossy()))
                });
                (file.insert(created?), true)
            }
        };
        let written = file.replace(saved.encode().as_bytes(), is_private);
        written.map_err(|why| format!("cannot save to {}: {why}", file.name))
    }

    fn takes_pgn(&self, kind: Kind, is_finished: bool) -> bool {
        if self.keeps_finished_games {
            kind == Kind::Chess && is_finished
        } else {
            self.pgn.is_some()
        }
    }

    fn pgn_length(&mut self) -> u64 {
        self.open_pgn().ok().flatten().and_then(|file| file.length()).unwrap_or(0)
    }

    fn pgn_holds(&mut self, entry: &PgnEntry) -> bool {
        matches!(self.open_pgn(), Ok(Some(file)) if file.holds(entry.offset, &entry.text))
    }

    fn append_pgn(&mut self, text: &str) -> Result<(), String> {
        let file = self.open_pgn().map_err(|why| format!("t3: {why}. The game was:\n{text}"))?;
        file.map_or(Ok(()), |file| file.append_text(text))
    }

    fn remove_last_pgn(&mut self, text: &str) {
        self.pgn.iter_mut().for_each(|file| file.remove_last(text));
    }

    fn today(&self) -> String {
        clock::today()
    }
}
