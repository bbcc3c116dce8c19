//! A game that goes on over a new connection: telling ours, taking the peer's, and catching up.
//! Also the way into a saved game and out of it.

use super::admission::Mismatch;
use super::draw::DrawOffers;
use super::takeback::TakebackRequests;
use super::{PeerSession, Phase};
use crate::app::protocol::peer::hello::{Hello, Priority, Progress};
use crate::app::protocol::peer::message::{MAX_BYTES, Message};
use crate::app::protocol::peer::{SavedGame, Sheet};
use crate::app::session::Series;
use crate::game::{Game, Side};
use crate::link::PATIENCE;
use crate::util::text::quote_bytes;

/// The longest move, `c7:b8q`, takes seven bytes with its length.
const MOVES_PER_MESSAGE: usize = (MAX_BYTES - 1) / 7;

impl PeerSession {
    /// If we hold a game, puts it into `hello`. Returns the messages that follow: the history, and
    /// our open requests. An ending that is unconfirmed is left out, and is sent as if it were new.
    pub fn tell_our_game(&self, hello: &mut Hello) -> Vec<Message> {
        let at = match self.unconfirmed_ending() {
            Some(ending) if self.is_confirming() => {
                hello.series = self.unconfirmed.score_before;
                ending.at
            }
            _ if self.is_in_game() => self.progress(),
            _ => return Vec::new(),
        };
        hello.side = Some(self.player.side);
        hello.moves = at.moves;
        hello.options.takebacks = at.takebacks;
        hello.options.unconfirmed = self.unconfirmed.to_tell(at);
        hello.options.clock = self.clock.reading(self.now, self.player.side);
        hello.options.wished_side = None;

        let history = self.player.game.moves()[..at.moves.into()].chunks(MOVES_PER_MESSAGE);
        let mut messages = Vec::from_iter(history.map(|moves| Message::History(moves.to_vec())));
        if self.resigning_until.is_some() {
            messages.push(self.resignation());
        }
        messages.extend(self.draw.message(&self.player));
        messages.extend(self.takeback.message(&self.player));
        messages
    }

    /// More `moves` of the peer's game have arrived.
    pub fn on_history(
        &mut self,
        hello: Box<Hello>,
        mut game: Game,
        moves: &[String],
    ) -> Result<(), Mismatch> {
        for text in moves {
            let played = if game.moves().len() < hello.moves.into() {
                game.play(text).map_err(|why| why.to_string())
            } else {
                Err("there are more moves than it announced".into())
            };
            if let Err(why) = played {
                let text = quote_bytes(text.as_bytes());
                return Err(Mismatch::Breach(format!(
                    "a history with the illegal move {text}: {why}"
                )));
            }
        }
        self.on_hello(hello, game)
    }

    /// Goes on with the game that one side or both hold. The two have been found to match.
    pub fn resume(&mut self, hello: &Hello, game: &Game) -> Result<(), Mismatch> {
        let earlier_address = self.player.peer.clone();
        let we_were_restarted = !self.has_played();
        let may_be_behind = self.is_restored() && self.is_same_series(hello);
        self.complete_greeting(hello);
        self.agree_on_length(hello);
        self.agree_on_identity(hello);
        self.clock.on_resume(hello, we_were_restarted, self.player.side);
        match (&self.phase, hello.side) {
            (Phase::Restored, _) if may_be_behind && self.has_missed_more_than_a_message(hello) => {
            }
            (Phase::Restored, their_side) => {
                if their_side.is_none() && !self.settings.is_solo {
                    self.player.note("The peer has no copy of this game, so it is told ours.");
                }
                self.keep_clock(hello);
                self.enter(self.player.game.clone(), self.player.side);
            }
            (Phase::Waiting { .. }, Some(their_side)) => {
                self.take_their_game(hello, game, their_side.other())
            }
            (_, their_side) => {
                self.keep_clock(hello);
                self.clock.run_for(self.now, Some(self.player.game.turn()), &mut self.player);
                if their_side.is_none() {
                    self.player.note(return_note(&earlier_address, &self.player.peer));
                }
            }
        }
        let caught_up = self.catch_up(hello, game);
        let is_behind =
            may_be_behind && self.progress() < hello.progress() && self.player.exit.is_none();
        match hello.side {
            Some(their_side) if is_behind => {
                self.forget_stale_requests(hello.progress());
                self.take_their_game(hello, game, their_side.other());
            }
            _ => caught_up.map_err(Mismatch::Breach)?,
        }
        if hello.priority() != Priority::Survivor {
            // A move that we caught up with was made before the peer's restart.
            self.clock.wait_for_move(self.player.side.other());
        } else if we_were_restarted {
            self.may_have_forgotten = true;
        }
        Ok(())
    }

    /// A new series has both halves. One with a peer that knows no identities has none.
    pub fn agree_on_identity(&mut self, hello: &Hello) {
        let both = self.identity.zip(hello.options.identity);
        self.identity = match (self.is_in_game(), hello.side) {
            (true, _) => both.map(|(ours, _)| ours),
            (false, Some(_)) => both.map(|(_, theirs)| theirs),
            (false, None) => both.map(|(ours, theirs)| ours ^ theirs),
        };
    }

    fn is_same_series(&self, hello: &Hello) -> bool {
        hello.side.is_some() && self.identity.is_some() && self.identity == hello.options.identity
    }

    /// Two sides that both kept the game differ by what was in flight, or by what a file lacks.
    pub fn is_our_game(&self, hello: &Hello, game: &Game) -> bool {
        let (ours, theirs) = (self.progress(), hello.progress());
        let side = self.player.side;
        let have_swapped = ours.games % 2 != theirs.games % 2;
        if self.identity != hello.options.identity
            || hello.side != Some(if have_swapped { side } else { side.other() })
        {
            return false;
        }
        // A side that was never stopped knows all that it did.
        let priority_of_the_earlier =
            if ours < theirs { self.priority() } else { hello.priority() };
        let is_behind_by_its_file =
            self.identity.is_some() && priority_of_the_earlier != Priority::Survivor;
        if !ours.differs_only_in_moves(theirs) {
            return is_behind_by_its_file
                || hello
                    .options
                    .unconfirmed
                    .iter()
                    .any(|action| ours < theirs && action.at == ours)
                || self
                    .unconfirmed
                    .actions
                    .iter()
                    .any(|action| theirs < ours && action.at == theirs);
        }
        let score = Series { length: self.player.series.length, ..hello.series.reversed() };
        let (our_moves, their_moves) = (self.player.game.moves(), game.moves());
        let moves_fit =
            match (their_moves.strip_prefix(our_moves), our_moves.strip_prefix(their_moves)) {
                (None, None) => false,
                (Some([]), _) => true,
                (Some([_]), _) if self.player.game.turn() != side => true,
                (_, Some([_])) if game.turn() == side => true,
                _ => is_behind_by_its_file,
            };
        moves_fit && score == self.player.series
    }

    fn has_missed_more_than_a_message(&self, hello: &Hello) -> bool {
        let (ours, theirs) = (self.progress(), hello.progress());
        let is_their_move = self.player.game.turn() != self.player.side
            && theirs == Progress { moves: ours.moves.saturating_add(1), ..ours };
        ours < theirs && !is_their_move && !hello.options.unconfirmed.iter().any(|it| it.at == ours)
    }

    /// The series in our file, if that is over and the peer is still in it.
    pub fn finished_series(&self, hello: &Hello, game: &Game) -> Option<&SavedGame> {
        let Phase::Waiting { finished: Some(saved) } = &self.phase else { return None };
        let is_last_game = hello.series.current() == saved.series.played();
        let is_same = if is_last_game && hello.options.takebacks == saved.takebacks {
            hello.side == Some(saved.side.other()) && saved.game.moves().starts_with(game.moves())
        } else {
            // The file does not hold that position, so only an identity can tell.
            saved.identity.is_some()
        };
        (is_same && saved.identity == hello.options.identity).then_some(saved)
    }

    /// Has the peer come from a file with a game that our own file shows to be over?
    pub fn is_old_copy(&self, hello: &Hello, game: &Game) -> bool {
        self.finished_series(hello, game).is_some_and(|saved| {
            hello.priority() != Priority::Survivor
                && (hello.moves > 0 || saved.identity.is_some())
                && !saved.unconfirmed.iter().any(|action| action.at == hello.progress())
        })
    }

    fn take_their_game(&mut self, hello: &Hello, game: &Game, side: Side) {
        if let Some(saved) = self.finished_series(hello, game) {
            let missed = saved.unconfirmed.iter().skip_while(|it| it.at != hello.progress());
            self.unconfirmed.to_repeat = missed.cloned().collect();
        }
        self.player.series =
            Series { length: self.player.series.length, ..hello.series.reversed() };
        self.player.takebacks = hello.options.takebacks;
        self.agree_on_clock(hello, side);
        self.enter(game.clone(), side);
    }

    /// What our old file asked for was answered by whatever the peer did next.
    fn forget_stale_requests(&mut self, theirs: Progress) {
        let ours = self.progress();
        let is_our_turn = self.player.game.turn() == self.player.side;
        if !is_our_turn || theirs != (Progress { moves: ours.moves.saturating_add(1), ..ours }) {
            self.draw = DrawOffers::Nobody;
        }
        self.takeback = TakebackRequests::Nobody;
        self.resigning_until.take_if(|_| ours.games < theirs.games);
        self.unconfirmed.actions.clear();
        self.player
            .note("The peer's game is further on than the saved one, so this side catches up.");
    }

    fn enter(&mut self, game: Game, side: Side) {
        // A saved resignation has waited for a peer, and only now for an answer.
        self.resigning_until = self.resigning_until.map(|_| self.now + PATIENCE);
        if !self.unconfirmed.to_repeat.is_empty() {
            self.player.note("This game had ended, but the peer never heard how.");
        }
        self.begin(game, side);
    }

    /// Plays what the peer did while we could not hear it.
    fn catch_up(&mut self, hello: &Hello, their_game: &Game) -> Result<(), String> {
        let theirs = hello.progress();
        for action in &hello.options.unconfirmed {
            let at = self.progress();
            if action.at == at && at < theirs && !at.differs_only_in_moves(theirs) {
                self.apply(action.message.clone())?;
                self.advance();
            }
        }
        let at = self.progress();
        if self.player.is_playing()
            && at.differs_only_in_moves(theirs)
            && let Some(missed) = their_game.moves().get(usize::from(at.moves))
        {
            if self.player.is_our_turn() {
                return Err("a history with a move that this side never made".into());
            }
            if let Some((_, left)) = hello.options.clock {
                self.clock.on_time_left(left[self.player.side.other() as usize], &self.player);
            }
            self.on_move(at.moves + 1, missed)?;
        }
        Ok(())
    }

    pub fn restore(&mut self, saved: SavedGame) {
        if !saved.series.is_over() || self.settings.starts_no_new_series {
            self.player.peer = saved.opponent();
            self.player.peer_name = saved.peer_name.clone();
        }
        if saved.series.is_over() {
            let is_known_to_peer = saved.unconfirmed.is_empty();
            self.phase = Phase::Waiting { finished: Some(Box::new(saved)) };
            if is_known_to_peer && self.is_telling_the_end() {
                self.settle_the_end();
            }
            return;
        }
        self.phase = Phase::Restored;
        self.identity = saved.identity;
        self.player.game = saved.game;
        self.player.side = saved.side;
        self.player.series = saved.series;
        self.player.takebacks = saved.takebacks;
        self.clock.set(saved.clock, saved.side);
        self.draw = if saved.offers_draw { DrawOffers::We } else { DrawOffers::Nobody };
        self.takeback = saved.takeback_to.map_or(TakebackRequests::Nobody, TakebackRequests::We);
        self.resigning_until = saved.is_resigning.then_some(crate::Time::MAX);
        self.unconfirmed.actions = saved.unconfirmed.into();
    }

    pub fn snapshot(&self) -> Option<SavedGame> {
        if let Phase::NeverBegun { settled } = &self.phase {
            return settled.as_deref().cloned();
        }
        self.has_played().then(|| SavedGame {
            identity: self.identity,
            game: self.player.game.clone(),
            side: self.player.side,
            series: self.player.series,
            takebacks: self.player.takebacks,
            clock: self.clock.reading_to_save(self.now, &self.player),
            is_resigning: self.resigning_until.is_some(),
            offers_draw: self.draw.we_want(),
            takeback_to: self.takeback.ours(),
            is_solo: self.settings.is_solo,
            unconfirmed: self.unconfirmed.to_tell(self.progress()),
            peer: self.player.peer.clone(),
            peer_name: self.player.peer_name.clone(),
            sheet: Sheet::default(),
        })
    }
}

/// From another machine, it may as well be another person who has the secret.
fn return_note(earlier: &str, now: &str) -> String {
    let [before, after] = [earlier, now].map(|it| it.rsplit_once(':').map(|(ip, _)| ip));
    if before == after {
        "The peer was restarted. The game goes on.".into()
    } else {
        format!("The peer has connected again, from {now}. The game goes on.")
    }
}
