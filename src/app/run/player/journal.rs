//! What goes to the saved game and to the PGN file, and in which order. It does no I/O itself.
//!
//! A kill may come between any two writes. So a game that has ended goes into the saved game first,
//! with its PGN, and stays there until it has been appended and shown. The next run finishes what
//! is left.

use crate::Time;
use crate::app::protocol::peer::{FinishedGame, Peer, PgnEntry, SavedGame, Sheet};
use crate::app::session::{Clock, End, GameEvent, Start, TimeControl, reason};
use crate::app::ui::Report;
use crate::app::ui::pgn::{self, PgnClock, PgnGame};
use crate::game::{Kind, Side};
use crate::util::text::escape;

/// While stdout is not read, results beyond this many are safe only in the PGN file.
const MAX_UNREPORTED: usize = 32;

/// The two files. Each error is for the user.
pub trait Disk {
    fn has_save_file(&self) -> bool;
    /// Returns once the game is on the disk.
    fn save(&mut self, saved: &SavedGame) -> Result<(), String>;
    /// Is there a PGN file for such a game?
    fn takes_pgn(&self, kind: Kind, is_finished: bool) -> bool;
    fn pgn_length(&mut self) -> u64;
    fn pgn_holds(&mut self, entry: &PgnEntry) -> bool;
    fn append_pgn(&mut self, text: &str) -> Result<(), String>;
    fn remove_last_pgn(&mut self, text: &str);
    fn today(&self) -> String;
}

#[derive(Default)]
pub struct Journal {
    /// For the user. Emptied by the loop.
    pub reports: Vec<Report>,
    /// The latest state of the game, whether or not it could be written.
    pub saved: Option<SavedGame>,
    /// Why the file is out of date.
    pub trouble: Option<String>,
    pub has_lost_pgn: bool,
    has_warned: bool,
    sheet: Sheet,
    own_name: Option<String>,
    start: Option<Start>,
    clock: Option<(TimeControl, Clock)>,
    /// The series and the round that `sheet` describes.
    described: Option<(Option<u64>, u32)>,
    /// So many games of the series are recorded already. They are replayed if one side missed
    /// their end, or the acknowledgement of it.
    recorded: u32,
}

impl Journal {
    /// `sheet` has this run's arguments and secret, and `saved` is what the file holds.
    pub fn new(own_name: Option<String>, sheet: Sheet, saved: Option<SavedGame>) -> Self {
        let earlier = saved.as_ref().map(|saved| saved.sheet.clone()).unwrap_or_default();
        Self {
            sheet: Sheet { arguments: sheet.arguments, secret: sheet.secret, ..earlier },
            described: saved.as_ref().map(|saved| (saved.identity, saved.round())),
            own_name,
            saved,
            ..Self::default()
        }
    }

    pub fn sheet(&self) -> &Sheet {
        &self.sheet
    }

    /// Finishes what a killed run has left undone.
    pub fn recover(&mut self, disk: &mut dyn Disk) {
        for game in self.sheet.unreported.clone() {
            if let Some(entry) = game.pgn.filter(|entry| !disk.pgn_holds(entry)) {
                self.append(&entry.text, disk);
            }
            // A few words for each game, once in a run.
            let reason = escape(&game.reason).leak();
            let FinishedGame { result: verdict, moves, series, .. } = game;
            self.reports.push(Report::EarlierResult(End {
                verdict,
                reason,
                detail: None,
                moves,
                series,
            }));
        }
    }

    /// Takes the protocol's events before the user sees them.
    pub fn record(
        &mut self,
        now: Time,
        events: &[GameEvent],
        peer: Option<&Peer>,
        disk: &mut dyn Disk,
    ) {
        let mut ended = Vec::new();
        let mut has_ended = false;
        for event in events {
            match event {
                GameEvent::Started(start) => self.on_start(start, peer, disk),
                GameEvent::Clock(clock) => {
                    let reading = peer.and_then(|peer| peer.clock_reading(now));
                    self.clock = reading.map(|(control, _)| (control, *clock));
                }
                GameEvent::Moved { by, .. } => {
                    let left = self.clock.map(|(_, clock)| clock.left(now, *by).as_millis());
                    self.sheet.times_ms.push(left.and_then(|left| left.try_into().ok()));
                }
                GameEvent::TakenBack { kept } => self.sheet.times_ms.truncate(*kept),
                GameEvent::Ended(end) => {
                    has_ended = true;
                    ended.extend(self.on_end(end, disk));
                }
                _ => {}
            }
        }
        if has_ended {
            self.save(peer, disk);
        }
        ended.iter().for_each(|text| self.append(text, disk));
    }

    fn on_start(&mut self, start: &Start, peer: Option<&Peer>, disk: &dyn Disk) {
        let identity = peer.and_then(Peer::saved_game).and_then(|saved| saved.identity);
        let moves = start.game.moves();
        if let Some(old) =
            self.saved.as_ref().filter(|old| old.series.is_over() && self.start.is_none())
            && old.identity == identity
            && (identity.is_some() || (!moves.is_empty() && old.game.moves().starts_with(moves)))
            && (identity.is_some() || !old.unconfirmed.is_empty())
        {
            self.recorded = old.series.played();
        }
        let game = Some((identity, start.series.played()));
        if std::mem::replace(&mut self.described, game) != game || self.sheet.began.is_empty() {
            self.sheet.began = disk.today();
            self.sheet.times_ms.clear();
            self.sheet.unfinished_pgn = None;
        }
        self.sheet.times_ms.resize(moves.len(), None);
        self.start = Some(start.clone());
        self.clock = None;
    }

    /// Returns the game's PGN, if it is to be appended.
    fn on_end(&mut self, end: &End, disk: &mut dyn Disk) -> Option<String> {
        let start = self.start.as_ref().filter(|start| start.series.played() >= self.recorded)?;
        let result = end.verdict.result(start.side);
        let is_kept = disk.has_save_file() && self.trouble.is_none();
        // Such a game goes into the PGN file when it has been played out.
        let will_go_on = match end.reason {
            reason::ADJOURNED => true,
            reason::TIMEOUT | reason::INTERRUPTED => is_kept,
            _ => end.moves.is_empty() || (is_kept && end.moves == start.game.moves()),
        };
        let has_pgn = disk.takes_pgn(start.game.kind(), result.is_finished())
            && (result.is_finished() || !will_go_on);
        let text = has_pgn.then(|| {
            let name = |side| if side == start.side { &self.own_name } else { &start.peer_name };
            let names = Side::BOTH.map(|side| name(side).as_deref().unwrap_or("?"));
            let round = Some(start.series.current());
            let game = PgnGame { names, round, result, reason: end.reason, moves: &end.moves };
            let control = self.clock.map(|(control, _)| control);
            pgn::write(
                &game,
                &self.sheet.began,
                Some(PgnClock { control, times_ms: &self.sheet.times_ms }),
            )
        });
        if has_pgn {
            if let Some(earlier) = &self.sheet.unfinished_pgn {
                disk.remove_last_pgn(earlier);
            }
            self.sheet.unfinished_pgn = text.clone().filter(|_| !result.is_finished());
        }
        if result.is_finished() {
            let pgn = text.clone().map(|text| PgnEntry { offset: disk.pgn_length(), text });
            let unreported = &mut self.sheet.unreported;
            unreported.push(FinishedGame {
                result: end.verdict,
                reason: end.reason.into(),
                moves: end.moves.clone(),
                series: end.series,
                pgn,
            });
            unreported.drain(..unreported.len().saturating_sub(MAX_UNREPORTED));
        }
        text
    }

    fn append(&mut self, text: &str, disk: &mut dyn Disk) {
        if let Err(why) = disk.append_pgn(text) {
            self.has_lost_pgn = true;
            self.reports.push(Report::Unsaved(why));
        }
    }

    /// Stdout has taken all that the user was told.
    pub fn on_shown(&mut self) {
        self.sheet.unreported.clear();
    }

    /// Call it before anybody is told that the game is saved: the file may have been removed.
    pub fn save_again(&mut self, peer: Option<&Peer>, disk: &mut dyn Disk) -> bool {
        self.write(true, peer, disk)
    }

    /// Call it before anything is sent, so that a move which was acknowledged survives a crash.
    /// Tells whether the file is up to date. A full disk does not end the game: both sides have it.
    pub fn save(&mut self, peer: Option<&Peer>, disk: &mut dyn Disk) -> bool {
        self.write(self.trouble.is_some(), peer, disk)
    }

    fn write(&mut self, even_unchanged: bool, peer: Option<&Peer>, disk: &mut dyn Disk) -> bool {
        if !disk.has_save_file() {
            return false;
        }
        // A finished game that is being replayed must stay finished in the file.
        let latest =
            peer.and_then(Peer::saved_game).filter(|it| it.series.played() >= self.recorded);
        let latest = match (latest, &self.saved) {
            (Some(latest), _) => SavedGame { sheet: self.sheet.clone(), ..latest },
            // Until a game begins, the file goes on naming its own opponent.
            (None, Some(saved)) => {
                let sheet =
                    Sheet { unreported: self.sheet.unreported.clone(), ..saved.sheet.clone() };
                SavedGame { sheet, ..saved.clone() }
            }
            (None, None) => return false,
        };
        if even_unchanged || self.saved.as_ref() != Some(&latest) {
            self.trouble = disk.save(self.saved.insert(latest)).err();
        }
        if let Some(why) = &self.trouble
            && !std::mem::replace(&mut self.has_warned, true)
        {
            let note = format!("t3: {why}. The game goes on, but do not stop both sides.");
            self.reports.push(Report::Event(GameEvent::Note(note)));
        }
        self.trouble.is_none()
    }
}
