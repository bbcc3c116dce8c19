//! All that the views know, built from the protocol's events.

use super::parse::Vocabulary;
use crate::Time;
use crate::app::protocol::peer::SavedGame;
use crate::app::session::{
    Clock, End, GameEvent, OfferKind, OfferState, PathKind, Series, Verdict,
};
use crate::game::{Game, Grid, Side};
use crate::link::{Silence, Stats};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stage {
    Connecting,
    Playing,
    Ended(End),
}

#[derive(Debug, Clone)]
pub struct ViewModel {
    pub vocabulary: Vocabulary,
    pub stage: Stage,
    pub game: Game,
    /// The moves as books write them: `Nf3` for `g1:f3`.
    pub notation: Vec<String>,
    pub side: Side,
    pub clock: Option<Clock>,
    /// The board is shown from the other side.
    pub is_flipped: bool,
    /// The offers that wait for an answer, and who made each. The latest is last.
    pub offers: Vec<(Side, OfferKind)>,
    /// The last game is over, and a rematch can be agreed until then.
    pub rematch_until: Option<Time>,
    pub series: Series,
    /// Both names are already escaped.
    pub own_name: Option<String>,
    pub peer_name: Option<String>,
    /// The peer's address, once a game has begun.
    pub peer: Option<String>,
    /// Until then, the address at which the opponent of a saved game last was.
    pub awaited_peer: Option<String>,
    /// Only `t3 meet` has one.
    pub path: Option<PathKind>,
    pub our_turn: bool,
    /// Our resignation has not ended the game yet.
    pub is_resigning: bool,
    pub in_flight: bool,
    /// A script waits while either of these holds, so that none of its chat is dropped.
    pub is_link_full: bool,
    pub has_chat_on_its_way: bool,
    pub silence: Option<Silence>,
    /// When the present wait or turn began.
    pub since: Time,
    pub stats: Stats,
    /// Datagrams that the fault flags threw away.
    pub injected_losses: u64,
}

impl ViewModel {
    pub fn new(vocabulary: Vocabulary, own_name: Option<String>) -> Self {
        Self {
            vocabulary,
            stage: Stage::Connecting,
            game: Game::new(vocabulary.kind),
            notation: Vec::new(),
            side: Side::First,
            clock: None,
            is_flipped: false,
            offers: Vec::new(),
            rematch_until: None,
            series: Series::of(1),
            own_name,
            peer_name: None,
            peer: None,
            awaited_peer: None,
            path: None,
            our_turn: false,
            is_resigning: false,
            in_flight: false,
            is_link_full: false,
            has_chat_on_its_way: false,
            silence: None,
            since: Time::ZERO,
            stats: Stats::default(),
            injected_losses: 0,
        }
    }

    pub fn apply(&mut self, now: Time, event: &GameEvent) {
        match event {
            GameEvent::Started(start) => {
                self.stage = Stage::Playing;
                self.our_turn = false;
                self.since = now;
                self.side = start.side;
                self.series = start.series;
                self.clock = None;
                self.offers.clear();
                self.rematch_until = None;
                self.set_up(&start.game);
                self.peer = Some(start.peer.clone());
                self.peer_name = start.peer_name.clone();
            }
            GameEvent::Turn => self.our_turn = true,
            GameEvent::Moved { by, text, .. } => {
                self.play(text);
                self.offers.retain(|(offered_by, _)| offered_by == by);
                self.our_turn = false;
                self.since = now;
            }
            GameEvent::TakenBack { kept } => {
                self.go_back_to(*kept);
                self.our_turn = false;
                self.in_flight = false;
                self.since = now;
            }
            GameEvent::InFlight(in_flight) => self.in_flight = *in_flight,
            GameEvent::Silent(silence) => self.silence = Some(*silence),
            GameEvent::Path { kind, .. } => self.path = Some(*kind),
            GameEvent::Restored => self.silence = None,
            GameEvent::Ended(end) => {
                self.stage = Stage::Ended(end.clone());
                self.series = end.series;
                self.our_turn = false;
                self.is_resigning = false;
                self.since = now;
                self.clock.iter_mut().for_each(|clock| clock.run_for(now, None));
                self.offers.clear();
            }
            GameEvent::Clock(clock) => self.clock = Some(*clock),
            GameEvent::Offer { by, kind, state } => {
                self.offers.retain(|(_, open)| open != kind);
                self.offers.extend((*state == OfferState::Made).then_some((*by, *kind)));
            }
            GameEvent::RematchOpen { until } => self.rematch_until = Some(*until),
            GameEvent::Rejected { .. }
            | GameEvent::Code { .. }
            | GameEvent::Chat { .. }
            | GameEvent::Say(_)
            | GameEvent::Note(_) => {}
        }
    }

    /// Shows a saved game as it stands, while its opponent is awaited.
    pub fn show_saved_game(&mut self, saved: &SavedGame) {
        self.set_up(&saved.game);
        self.side = saved.side;
        self.series = saved.series;
        self.awaited_peer = Some(saved.peer.clone());
        self.peer_name = saved.peer_name.clone();
        self.clock = saved.clock.map(Clock::showing);
    }

    fn set_up(&mut self, game: &Game) {
        self.vocabulary.kind = game.kind();
        self.game = Game::new(game.kind());
        self.notation = Vec::new();
        game.moves().iter().for_each(|text| self.play(text));
    }

    /// The protocol has checked the move on a board of its own.
    fn play(&mut self, text: &str) {
        let written = self.game.notation(text);
        if let Ok(recorded) = self.game.play(text) {
            self.notation.push(written.unwrap_or(recorded));
        }
    }

    /// The other side's offer, while it waits for our answer.
    pub fn offer_to_answer(&self) -> Option<OfferKind> {
        self.offers.iter().rfind(|&&(by, _)| by != self.side).map(|&(_, kind)| kind)
    }

    /// The other side has offered both a draw and a takeback.
    pub fn has_two_offers_to_answer(&self) -> bool {
        self.offers.iter().filter(|&&(by, _)| by != self.side).count() > 1
    }

    /// The side whose pieces start at the bottom of the board.
    pub fn near_side(&self) -> Side {
        if self.is_flipped { self.side.other() } else { self.side }
    }

    pub fn has_asked_for(&self, kind: OfferKind) -> bool {
        self.offers.contains(&(self.side, kind))
    }

    /// Leaves only the first `count` moves.
    pub fn go_back_to(&mut self, count: usize) {
        self.game = self.game.after(count);
        self.notation.truncate(count);
    }

    pub(crate) fn grid(&self) -> Grid {
        self.game.grid(self.near_side())
    }

    pub fn mark(&self, side: Side) -> &'static str {
        self.game.kind().mark(side)
    }

    /// The player's name, or else the mark.
    pub fn name(&self, side: Side) -> &str {
        let name = if side == self.side { &self.own_name } else { &self.peer_name };
        name.as_deref().unwrap_or(self.mark(side))
    }

    /// The latest game has been won, lost or drawn.
    pub fn has_result(&self) -> bool {
        matches!(&self.stage, Stage::Ended(end) if end.verdict != Verdict::Abandoned)
    }

    /// Leaving waits for chat to arrive, but not for a peer that has gone silent.
    pub fn waits_for_chat(&self) -> bool {
        self.has_chat_on_its_way && self.silence.is_none()
    }

    /// Every game that was to be played has its result.
    pub fn is_decided(&self) -> bool {
        self.has_result() && self.series.is_over()
    }

    /// The squares to which the piece on `from` can move now.
    pub fn targets(&self, from: &str) -> Vec<String> {
        let target = |text: &String| Some(text.strip_prefix(from)?.get(1..3)?.into());
        self.game.legal_moves().iter().filter_map(target).collect()
    }

    /// Is `square` where the last move began or ended?
    pub fn was_just_played(&self, square: &str) -> bool {
        self.game.moves().last().is_some_and(|last| last.contains(square))
    }

    /// Our latest move, while the peer has not acknowledged it.
    pub fn unacknowledged(&self) -> Option<&str> {
        let is_ours = self.in_flight && self.game.turn() != self.side;
        self.notation.last().map(String::as_str).filter(|_| is_ours)
    }
}
