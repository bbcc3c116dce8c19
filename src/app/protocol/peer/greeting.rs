//! The start of every connection: each side says hello and tells the game it is in, if any.

use super::Settings;
use super::message::{Hello, Message};
use crate::app::session::{MAX_NAME_CHARS, PlayerState, Series};
use crate::app::text::{escape, quote_bytes, shorten};
use crate::game::{Game, Kind, Side};

/// Keeps a history message well inside one datagram.
const MOVES_PER_MESSAGE: usize = 128;

pub(super) fn introduce(settings: &Settings, state: &PlayerState) -> Vec<Message> {
    let playing = state.is_playing();
    let moves = state.game.moves();
    let kind = if playing { Some(state.game.kind()) } else { settings.game };
    let hello = Hello {
        game: kind.map_or("", Kind::name).into(),
        name: settings.name.clone().unwrap_or_default(),
        series: Series { length: settings.games, ..state.series },
        side: playing.then_some(state.side),
        moves: moves.len() as u16,
    };
    let history = moves.chunks(MOVES_PER_MESSAGE).map(|moves| Message::History(moves.to_vec()));
    [Message::Hello(hello)].into_iter().chain(history).collect()
}

/// The peer's hello, and as much of its history as has arrived.
#[derive(Debug, Clone)]
pub(super) struct Greeting {
    hello: Hello,
    game: Game,
}

impl Greeting {
    /// The error tells the user how the two sides differ.
    pub fn new(hello: Hello, settings: &Settings, state: &PlayerState) -> Result<Self, String> {
        let ours = if state.is_playing() { Some(state.game.kind()) } else { settings.game };
        let kind = match (ours, Kind::named(&hello.game)) {
            (None, Some(theirs)) => theirs,
            (Some(ours), Some(theirs)) if ours == theirs => ours,
            (ours, _) if hello.game.is_empty() => ours.unwrap_or(Kind::TicTacToe),
            (ours, _) => {
                return Err(format!(
                    "the peer wants to play {} and this side {}: give both the same --game",
                    quote_bytes(hello.game.as_bytes()),
                    ours.map_or("does not know that game", Kind::name),
                ));
            }
        };
        Ok(Self { hello, game: Game::new(kind) })
    }

    pub fn add_history(&mut self, moves: &[String]) -> Result<(), String> {
        moves.iter().try_for_each(|text| {
            let played = match self.is_complete() {
                true => Err("there are more moves than it announced".into()),
                false => self.game.play(text).map_err(|why| why.to_string()),
            };
            let text = quote_bytes(text.as_bytes());
            played.map(drop).map_err(|why| format!("a history with the illegal move {text}: {why}"))
        })
    }

    pub fn is_complete(&self) -> bool {
        self.game.moves().len() == usize::from(self.hello.moves)
    }

    /// Starts a game, takes over the peer's, or checks that the peer is in ours.
    pub fn apply(
        self,
        first: bool,
        settings: &Settings,
        state: &mut PlayerState,
    ) -> Result<(), String> {
        let Self { hello, game } = self;
        let length = Series::shorter(settings.games, hello.series.length);
        let theirs = Series { length, ..hello.series.reversed() };
        state.series.length = length;
        state.peer_name =
            (!hello.name.is_empty()).then(|| escape(&shorten(&hello.name, MAX_NAME_CHARS)));
        match (state.is_playing(), hello.side) {
            (false, None) => {
                let side = if first { Side::First } else { Side::Second };
                state.resume(Game::new(game.kind()), side);
            }
            (true, None) => state.note("The peer was restarted. The game goes on."),
            (false, Some(_)) if game.outcome().is_some() => {
                return Err("a history of a game that is over".into());
            }
            (false, Some(side)) => {
                state.series = theirs;
                state.resume(game, side.other());
            }
            (true, Some(side)) if side != state.side && theirs == state.series => {
                return catch_up(game.moves(), state);
            }
            (true, Some(_)) => return Err("a history of another game".into()),
        }
        Ok(())
    }
}

/// Two sides that both kept the game differ at most by a move that was in flight.
fn catch_up(theirs: &[String], state: &mut PlayerState) -> Result<(), String> {
    let ours = state.game.moves();
    match (theirs.strip_prefix(ours), ours.strip_prefix(theirs)) {
        (Some([]), _) => Ok(()),
        (Some([missed]), _) => {
            state.play(state.side.other(), missed)?;
            state.announce_turn();
            Ok(())
        }
        (_, Some([_])) if Side::BOTH[theirs.len() % 2] == state.side => Ok(()),
        _ => Err("a history of another game".into()),
    }
}
