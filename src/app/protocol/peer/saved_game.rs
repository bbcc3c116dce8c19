//! The file of a saved game: one JSON object. docs/resuming.md describes it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::hello::Action;
use super::session::MAX_UNCONFIRMED;
use crate::app::session::{ClockReading, Score, Series, TimeControl, Verdict};
use crate::game::{Game, Kind, Side};
use crate::util::text::escape;

const FORMAT: &str = "t3 saved game";
const VERSION: u64 = 2;

#[derive(Debug, Clone, PartialEq)]
pub struct SavedGame {
    /// The game under way or, if the series is over, the last one.
    pub game: Game,
    pub side: Side,
    pub series: Series,
    pub clock: Option<ClockReading>,
    pub is_solo: bool,
    pub is_resigning: bool,
    pub offers_draw: bool,
    /// How we ended a game, while the peer may not have heard.
    pub unconfirmed: Vec<Action>,
    pub identity: Option<u64>,
    pub takebacks: u16,
    /// How many moves would be kept, if the peer granted the takeback that we want.
    pub takeback_to: Option<u16>,
    /// Where the peer last was, and its name. Both are already escaped.
    pub peer: String,
    pub peer_name: Option<String>,
    pub sheet: Sheet,
}

/// What a saved game holds for the program, and not for the protocol.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sheet {
    /// The arguments that find the opponent again, and then this side's options.
    pub arguments: Vec<String>,
    pub secret: Option<Vec<u8>>,
    /// The day on which the present game began, such as `2026.12.31`.
    pub began: String,
    /// What the mover had left after each move, where this side saw it.
    pub times_ms: Vec<Option<u32>>,
    /// The present game as it went into the PGN file, when somebody quit it.
    pub unfinished_pgn: Option<String>,
    pub unreported: Vec<FinishedGame>,
}

impl Sheet {
    /// Could a reader of the file take our place in the game?
    pub fn is_private(&self) -> bool {
        self.secret.is_some() || self.arguments.first().is_some_and(|word| word == "meet")
    }
}

/// A game that has ended, and may not be in the PGN file or on stdout yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinishedGame {
    pub result: Verdict,
    pub reason: String,
    pub moves: Vec<String>,
    pub series: Series,
    pub pgn: Option<PgnEntry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PgnEntry {
    /// The length of the PGN file before the game was added.
    pub offset: u64,
    pub text: String,
}

/// The file's fields, but for the checksum.
#[derive(Serialize, Deserialize)]
struct Fields {
    format: String,
    version: u64,
    game: String,
    side: String,
    games: u32,
    score: Score,
    moves: Vec<String>,
    clock: Option<ClockFields>,
    solo: bool,
    resigning: bool,
    offers_draw: bool,
    unconfirmed: Vec<Vec<u8>>,
    // Version 1 has none of the rest.
    identity: Option<String>,
    #[serde(default)]
    takebacks: u16,
    takeback_to: Option<u16>,
    #[serde(default)]
    peer: String,
    peer_name: Option<String>,
    #[serde(flatten)]
    sheet: Sheet,
}

#[derive(Serialize, Deserialize)]
struct ClockFields {
    time_ms: u32,
    increment_ms: u32,
    left_ms: [u32; 2],
}

/// Each reads on from the name of the file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("is not a game that t3 saved")]
    Foreign,
    #[error(
        "was saved by a newer t3, in version {0} of the format; this one reads up to version {VERSION}"
    )]
    Newer(u64),
    #[error("is damaged: {0}")]
    Damaged(&'static str),
}

/// Of the other fields as compact JSON, so that an editor's line ends and spaces do not count.
fn checksum(fields: &Value) -> String {
    format!("{:08x}", crc32fast::hash(fields.to_string().as_bytes()))
}

impl SavedGame {
    /// The series is over, the peer knows that, and every result has been shown.
    pub fn is_done(&self) -> bool {
        self.series.is_over() && self.unconfirmed.is_empty() && self.sheet.unreported.is_empty()
    }

    /// No move has been made in the series.
    pub fn is_blank(&self) -> bool {
        self.game.moves().is_empty() && self.series.played() == 0
    }

    /// Does `later` hold all that this does: the same series, at the same point or further on?
    pub fn is_outdated_by(&self, later: &Self) -> bool {
        let point = |it: &Self| (it.series.played(), it.takebacks, it.game.moves().len());
        let is_no_further = later.series.is_over() || point(self) <= point(later);
        self.is_copy_of(later) && is_no_further && self.sheet.unreported.is_empty()
    }

    /// Do both hold the same player's end of the same series?
    fn is_copy_of(&self, other: &Self) -> bool {
        let first_side = |it: &Self| it.side as u32 ^ (it.round() % 2);
        self.identity.is_some()
            && self.identity == other.identity
            && first_side(self) == first_side(other)
    }

    /// The games before the one in `game`.
    pub fn round(&self) -> u32 {
        self.series.played().saturating_sub(self.series.is_over().into())
    }

    /// Whom the game is with, in words. It is empty if the file does not say.
    pub fn opponent(&self) -> String {
        match &self.peer_name {
            Some(name) if self.is_solo => name.clone(),
            Some(name) => format!("{name} ({})", self.peer),
            None => self.peer.clone(),
        }
    }

    pub fn encode(&self) -> String {
        let ms = |time: Duration| u32::try_from(time.as_millis()).unwrap_or(u32::MAX);
        let fields = Fields {
            format: FORMAT.into(),
            version: VERSION,
            game: self.game.kind().name().into(),
            side: self.game.kind().mark(self.side).into(),
            games: self.series.length,
            score: self.series.score(),
            moves: self.game.moves().into(),
            clock: self.clock.map(|(control, left)| ClockFields {
                time_ms: ms(control.time),
                increment_ms: ms(control.increment),
                left_ms: left.map(ms),
            }),
            solo: self.is_solo,
            resigning: self.is_resigning,
            offers_draw: self.offers_draw,
            unconfirmed: self.unconfirmed.iter().map(Action::encode).collect(),
            identity: self.identity.map(|identity| format!("{identity:016x}")),
            takebacks: self.takebacks,
            takeback_to: self.takeback_to,
            peer: self.peer.clone(),
            peer_name: self.peer_name.clone(),
            sheet: self.sheet.clone(),
        };
        let mut fields = serde_json::to_value(fields).unwrap_or_default();
        fields["checksum"] = checksum(&fields).into();
        format!("{fields}\n")
    }

    pub fn decode(text: &str) -> Result<Self, Unreadable> {
        let mut fields: Value = serde_json::from_str(text).map_err(|_| {
            if text.contains(FORMAT) {
                Unreadable::Damaged("it is cut short, or is not valid JSON")
            } else {
                Unreadable::Foreign
            }
        })?;
        if fields["format"] != FORMAT {
            return Err(Unreadable::Foreign);
        }
        if let Some(version) = fields["version"].as_u64().filter(|&version| version > VERSION) {
            return Err(Unreadable::Newer(version));
        }
        let written = fields.as_object_mut().and_then(|fields| fields.shift_remove("checksum"));
        if written != Some(checksum(&fields).into()) {
            return Err(Unreadable::Damaged("its checksum does not match its content"));
        }
        let saved = serde_json::from_value(fields).ok().and_then(Self::from_fields);
        saved.ok_or(Unreadable::Damaged("it holds no legal game"))
    }

    fn from_fields(fields: Fields) -> Option<Self> {
        let time = |ms: u32| Duration::from_millis(ms.into());
        let mut game = Game::new(Kind::named(&fields.game)?);
        fields.moves.iter().try_for_each(|text| game.play(text).map(drop)).ok()?;
        let Score { wins, losses, draws } = fields.score;
        let unconfirmed = fields.unconfirmed.iter().take(MAX_UNCONFIRMED);
        let action = if fields.version == 1 { Action::decode_short } else { Action::decode };
        let saved = Self {
            side: Side::BOTH.into_iter().find(|&side| fields.side == game.kind().mark(side))?,
            game,
            series: Series { length: fields.games, wins, losses, draws },
            clock: fields.clock.map(|ClockFields { time_ms, increment_ms, left_ms }| {
                (
                    TimeControl { time: time(time_ms), increment: time(increment_ms) },
                    left_ms.map(time),
                )
            }),
            is_solo: fields.solo,
            is_resigning: fields.resigning,
            offers_draw: fields.offers_draw,
            unconfirmed: unconfirmed.map(|it| action(it).ok()).collect::<Option<_>>()?,
            identity: fields.identity.map(|it| u64::from_str_radix(&it, 16)).transpose().ok()?,
            takebacks: fields.takebacks,
            takeback_to: fields.takeback_to.filter(|&kept| usize::from(kept) < fields.moves.len()),
            peer: escape(&fields.peer),
            peer_name: fields.peer_name.as_deref().map(escape),
            sheet: fields.sheet,
        };
        (saved.series.is_over() || saved.game.outcome().is_none()).then_some(saved)
    }
}
