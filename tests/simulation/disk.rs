//! A host's saved game and PGN file, on a disk that can be full and can stop between two writes.

use t3::app::protocol::peer::{PgnEntry, SavedGame};
use t3::app::run::player::journal::Disk;
use t3::game::Kind;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Good,
    /// The saved game cannot be written.
    Full,
    /// The program is killed just before the write that follows so many more.
    KilledAfter(u32),
    Killed,
}

#[derive(Default)]
pub struct FakeDisk {
    pub saved: Option<SavedGame>,
    pub pgn: String,
    pub health: Health,
}

impl FakeDisk {
    fn takes_a_write(&mut self) -> bool {
        if let Health::KilledAfter(writes) = self.health {
            self.health = writes.checked_sub(1).map_or(Health::Killed, Health::KilledAfter);
        }
        self.health != Health::Killed
    }

    /// The `Round` tag of each game in the PGN file that has a result.
    pub fn finished_rounds(&self) -> Vec<u32> {
        let games = self.pgn.split("[Round \"").skip(1);
        let finished = games.filter(|game| !game.contains("[Result \"*\"]"));
        finished.map(|game| game.split('"').next().unwrap().parse().unwrap()).collect()
    }
}

impl Disk for FakeDisk {
    fn has_save_file(&self) -> bool {
        true
    }

    fn save(&mut self, saved: &SavedGame) -> Result<(), String> {
        if self.health == Health::Full || !self.takes_a_write() {
            return Err("no space left".into());
        }
        self.saved = Some(saved.clone());
        Ok(())
    }

    fn takes_pgn(&self, _: Kind, _: bool) -> bool {
        true
    }

    fn pgn_length(&mut self) -> u64 {
        self.pgn.len() as u64
    }

    fn pgn_holds(&mut self, entry: &PgnEntry) -> bool {
        self.pgn.get(entry.offset as usize..).is_some_and(|rest| rest.starts_with(&entry.text))
    }

    fn append_pgn(&mut self, text: &str) -> Result<(), String> {
        if self.takes_a_write() {
            self.pgn.push_str(text);
        }
        Ok(())
    }

    fn remove_last_pgn(&mut self, text: &str) {
        if self.pgn.ends_with(text) && self.takes_a_write() {
            self.pgn.truncate(self.pgn.len() - text.len());
        }
    }

    fn today(&self) -> String {
        "2026.12.31".into()
    }
}
