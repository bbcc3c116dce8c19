//! The folder in which games are kept without being asked: `$XDG_STATE_HOME/t3` on Linux.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use etcetera::BaseStrategy;

use super::save_file::{self, SaveFile};
use crate::app::protocol::peer::SavedGame;
use crate::util::text::escape;

/// Line N names the file of game N. A line stays when its file has gone, so that no number shifts.
const NUMBERS: &str = "numbers.txt";
const FINISHED_GAMES: &str = "games.pgn";

pub struct KeptGame {
    pub path: PathBuf,
    pub saved: SavedGame,
    pub written_at: SystemTime,
}

pub fn path() -> io::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("t3"))
}

/// The PGN file for the finished chess games.
pub fn finished_games() -> io::Result<PathBuf> {
    Ok(path()?.join(FINISHED_GAMES))
}

/// `file` must have no symbolic link in it.
pub fn holds(file: &Path) -> bool {
    path().and_then(fs::canonicalize).is_ok_and(|folder| file.parent() == Some(&folder))
}

fn files() -> impl Iterator<Item = PathBuf> {
    let entries = path().and_then(fs::read_dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.extension() == Some("json".as_ref()))
}

/// Every game in the folder, the latest first.
fn all() -> Vec<KeptGame> {
    let read = |path: PathBuf| {
        let written_at = path.metadata().ok()?.modified().ok()?;
        Some(KeptGame { saved: save_file::read(&path).ok()??, path, written_at })
    };
    let mut games = Vec::from_iter(files().filter_map(read));
    games.sort_by_key(|game| std::cmp::Reverse(game.written_at));
    games
}

/// The games that are not over, the latest first. Some may be under way in another terminal.
pub fn unfinished() -> Vec<KeptGame> {
    all().into_iter().filter(|game| !game.saved.is_done()).collect()
}

/// The unfinished games, in the order of their numbers. A game keeps its number until it ends.
pub fn numbered() -> Vec<(usize, KeptGame)> {
    let Ok(numbers) = path().map(|folder| folder.join(NUMBERS)) else { return Vec::new() };
    let written = fs::read_to_string(&numbers).unwrap_or_default();
    let mut names = Vec::from_iter(written.lines().map(String::from));
    let name_of =
        |game: &KeptGame| escape(&game.path.file_name().unwrap_or_default().to_string_lossy());
    let games = unfinished();
    if !games.iter().any(|game| names.contains(&name_of(game))) {
        names.clear();
    }
    let mut numbered = Vec::new();
    for game in games.into_iter().rev() {
        let name = name_of(&game);
        let index = names.iter().position(|it| *it == name).unwrap_or(names.len());
        if index == names.len() {
            names.push(name);
        }
        numbered.push((index + 1, game));
    }
    if !written.lines().eq(&names) {
        // If the folder cannot be written, no game in it can change either.
        fs::write(&numbers, names.join("\n")).ok();
    }
    numbered.sort_by_key(|&(number, _)| number);
    numbered
}

/// The latest unfinished game that was met by `code`, and is not under way.
pub fn with_code(code: &str) -> Option<PathBuf> {
    let has_code = |game: &KeptGame| game.saved.sheet.arguments.iter().any(|word| word == code);
    let mut paths = unfinished().into_iter().filter(has_code).map(|game| game.path);
    paths.find(|path| !save_file::is_in_use(path))
}

/// Makes a file for `saved`.
pub fn create(saved: &SavedGame) -> io::Result<SaveFile> {
    let folder = path()?;
    fs::create_dir_all(&folder)?;
    // A kill just as a game began leaves an empty file.
    remove_unless_in_use(files().filter(|path| save_file::read(path) == Ok(None)));
    let name = format!("{}-{:08x}.json", saved.game.kind().name(), rand::random::<u32>());
    SaveFile::try_open(&folder.join(name))
}

/// Removes the other files that hold nothing but an earlier state of `saved`, which is in `file`.
/// A player leaves one behind by calling the opponent again in place of `t3 resume`.
pub fn remove_outdated_copies(saved: &SavedGame, file: &SaveFile) {
    let is_outdated = |old: &KeptGame| old.saved.is_outdated_by(saved) && !file.is_at(&old.path);
    remove_unless_in_use(all().into_iter().filter(is_outdated).map(|old| old.path));
}

fn remove_unless_in_use(paths: impl Iterator<Item = PathBuf>) {
    for path in paths.filter(|path| !save_file::is_in_use(path)) {
        fs::remove_file(path).ok();
    }
}
