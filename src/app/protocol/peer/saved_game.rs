//! The file of `--save`: one JSON object. docs/playing.md describes it.

use std::time::Duration;

use serde_json::{Value, json};

use super::hello::Action;
use super::session::MAX_UNCONFIRMED;
use crate::app::session::{Series, TimeControl};
use crate::game::{Game, Kind, Side};

const FORMAT: &str = "t3 saved game";
const VERSION: u64 = 1;

#[derive(Debug, Clone)]
pub struct SavedGame {
    /// The game under way or, if the series is over, the last one.
    pub game: Game,
    pub side: Side,
    pub series: Series,
    /// The time control, and what the first and the second player have left.
    pub clock: Option<(TimeControl, [Duration; 2])>,
    pub is_solo: bool,
    pub is_resigning: bool,
    pub offers_draw: bool,
    /// How we ended a game, while the peer may not have heard.
    pub unconfirmed: Vec<Action>,
}

/// Each reads on from the name of the file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("is not a game that t3 saved")]
    Foreign,
    #[error(
        "was saved by a newer t3, in version {0} of the format; this one reads version {VERSION}"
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
    pub fn encode(&self) -> String {
        let milliseconds = |time: Duration| time.as_millis() as u64;
        let clock = self.clock.map(|(control, left)| {
            json!({
                "time_ms": milliseconds(control.time),
                "increment_ms": milliseconds(control.increment),
                "left_ms": left.map(milliseconds),
            })
        });
        let Series { length, wins, losses, draws } = self.series;
        let mut fields = json!({
            "format": FORMAT,
            "version": VERSION,
            "game": self.game.kind().name(),
            "side": self.game.kind().mark(self.side),
            "games": length,
            "score": {"wins": wins, "losses": losses, "draws": draws},
            "moves": self.game.moves(),
            "clock": clock,
            "solo": self.is_solo,
            "resigning": self.is_resigning,
            "offers_draw": self.offers_draw,
            "unconfirmed": Vec::from_iter(self.unconfirmed.iter().map(Action::encode)),
        });
        fields["checksum"] = checksum(&fields).into();
        format!("{fields}\n")
    }

    pub fn decode(text: &str) -> Result<Self, Unreadable> {
        let mut fields: Value =
            serde_json::from_str(text).map_err(|_| match text.contains(FORMAT) {
                true => Unreadable::Damaged("it is cut short, or is not valid JSON"),
                false => Unreadable::Foreign,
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
        Self::from_fields(&fields).ok_or(Unreadable::Damaged("it holds no legal game"))
    }

    fn from_fields(fields: &Value) -> Option<Self> {
        let count = |value: &Value| u32::try_from(value.as_u64()?).ok();
        let time = |value: &Value| count(value).map(|ms| Duration::from_millis(ms.into()));
        let mut game = Game::new(Kind::named(fields["game"].as_str()?)?);
        for text in fields["moves"].as_array()? {
            game.play(text.as_str()?).ok()?;
        }
        let score = &fields["score"];
        let series = Series {
            length: count(&fields["games"])?,
            wins: count(&score["wins"])?,
            losses: count(&score["losses"])?,
            draws: count(&score["draws"])?,
        };
        let clock = match &fields["clock"] {
            Value::Null => None,
            clock => Some((
                TimeControl {
                    time: time(&clock["time_ms"])?,
                    increment: time(&clock["increment_ms"])?,
                },
                [time(&clock["left_ms"][0])?, time(&clock["left_ms"][1])?],
            )),
        };
        let action = |value: &Value| {
            Action::decode(&serde_json::from_value::<Vec<u8>>(value.clone()).ok()?).ok()
        };
        let unconfirmed = fields["unconfirmed"].as_array()?.iter().take(MAX_UNCONFIRMED);
        let saved = Self {
            side: Side::BOTH.into_iter().find(|&side| fields["side"] == game.kind().mark(side))?,
            game,
            series,
            clock,
            is_solo: fields["solo"].as_bool()?,
            is_resigning: fields["resigning"].as_bool()?,
            offers_draw: fields["offers_draw"].as_bool()?,
            unconfirmed: unconfirmed.map(action).collect::<Option<_>>()?,
        };
        (series.is_over() || saved.game.outcome().is_none()).then_some(saved)
    }
}
