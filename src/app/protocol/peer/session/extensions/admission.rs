//! Who is let into a game, and what happens when the two sides do not match.

use super::super::greeting::{Stage, name_in};
use super::{PeerSession, Phase};
use crate::app::protocol::peer::hello::{Hello, Priority};
use crate::app::protocol::peer::{Player, advice};
use crate::app::session::{Exit, reason};
use crate::game::Game;
use crate::link::{Ending, Reason};

/// What the link knows of the other end of a new connection, before that has said hello.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    HasSecret,
    /// Our user named it, or it is where our opponent last was.
    Expected,
    /// It has our opponent's IP and another port, as a neighbour behind the same NAT would.
    SameHost,
    Unknown,
}

pub enum Mismatch {
    /// The peer broke the protocol in this way.
    Breach(String),
    /// The peer wants another game than this one.
    OtherGame(String),
    /// The peer is in a game of our kind, but not in ours.
    OtherHistory,
    /// The peer has not shown that it is the player whom our game is with.
    SomebodyElse,
    /// The peer wants to go on with a game that we have finished.
    OldCopy,
    /// We came only to tell the end of a game, and the peer is in none.
    NothingToTell,
}

impl PeerSession {
    /// Our hello holds the game and its identity, so a caller that may be a stranger speaks first.
    pub fn withholds_hello(&self) -> bool {
        let holds_a_game = self.is_in_game() || self.is_confirming() || self.is_telling_the_end();
        match self.greeting.admission {
            Admission::HasSecret | Admission::Expected => false,
            Admission::SameHost => holds_a_game && self.player.peer_name.is_some(),
            Admission::Unknown => holds_a_game,
        }
    }

    /// Checks the peer's hello and its whole `game`. Nothing changes unless the two sides match, so
    /// a wrong newcomer spoils no game.
    pub fn admit(&mut self, hello: &Hello, game: &Game) -> Result<(), Mismatch> {
        if self.withholds_hello() {
            if !self.is_our_opponent(hello, game) {
                return Err(Mismatch::SomebodyElse);
            }
            self.greeting.admission = Admission::Expected;
            self.say_hello();
        }
        match hello.side {
            None if self.has_another_name(hello) => Err(Mismatch::SomebodyElse),
            None if self.is_telling_the_end() => Err(Mismatch::NothingToTell),
            None => Ok(()),
            Some(_) if game.outcome().is_some() => {
                Err(Mismatch::Breach("a history of a game that is over".into()))
            }
            Some(_) if self.is_another_series(hello, game) => Err(Mismatch::OtherHistory),
            Some(_) if self.is_old_copy(hello, game) => Err(Mismatch::OldCopy),
            Some(_) => Ok(()),
        }
    }

    /// Does the hello of a caller from an unexpected address show it to be our opponent?
    fn is_our_opponent(&self, hello: &Hello, game: &Game) -> bool {
        let identity = match &self.phase {
            Phase::Waiting { finished: Some(saved) } => saved.identity,
            _ => self.identity,
        };
        let has_identity = identity.is_some() && identity == hello.options.identity;
        let has_name =
            self.greeting.admission == Admission::SameHost && self.is_named(hello) == Some(true);
        // A file of version 1 has neither an identity nor an address, so its moves are the proof.
        let has_moves = self.player.peer.is_empty() && !self.is_another_series(hello, game);
        has_name || (hello.side.is_some() && (has_identity || has_moves))
    }

    /// Does the hello have our opponent's name? It is `None` unless both names are known.
    fn is_named(&self, hello: &Hello) -> Option<bool> {
        Some(self.player.peer_name.as_ref()?.to_lowercase() == name_in(hello)?.to_lowercase())
    }

    fn has_another_name(&self, hello: &Hello) -> bool {
        // Whoever has the secret may take a silent player's place, and so may a server's caller.
        let takes_substitutes = self.greeting.admission == Admission::HasSecret
            || self.settings.player == Player::Server;
        let names_matter = self.is_restored() || (self.has_played() && !takes_substitutes);
        names_matter && self.is_named(hello) == Some(false)
    }

    /// The peer is in a game. Is that a different one from the game that we hold?
    fn is_another_series(&self, hello: &Hello, game: &Game) -> bool {
        if self.is_in_game() {
            !self.is_our_game(hello, game)
        } else if self.is_confirming() {
            self.identity != hello.options.identity
        } else {
            self.is_telling_the_end() && self.finished_series(hello, game).is_none()
        }
    }

    pub fn priority(&self) -> Priority {
        match self.phase {
            _ if self.has_played() => Priority::Survivor,
            _ if self.listens && self.settings.player != Player::Server => Priority::Listener,
            Phase::Restored => Priority::SavedGame,
            _ => Priority::Caller,
        }
    }

    /// If this peer does not match, do we wait for another, or exit?
    pub fn stays_after_a_mismatch(&self, their_priority: Priority) -> bool {
        self.priority() > their_priority || self.withholds_hello()
    }

    pub fn on_quit_in_greeting(&mut self, complaint: bool, text: &str, we_stay: bool) {
        // A caller that stayed would only call again, and be turned away again.
        let is_turned_away = advice::is_final_refusal(text) && !self.listens && !self.has_played();
        if self.withholds_hello() {
            log::debug!("a caller quit before it had shown who it is");
        } else if self.is_telling_the_end() && text == advice::LAST_GAME_IS_OVER {
            self.settle_the_end();
        } else if is_turned_away || !we_stay {
            self.on_quit(complaint, text);
        }
    }

    pub fn report_mismatch(&mut self, mismatch: Mismatch, we_stay: bool, their_priority: Priority) {
        let ours = self.kind();
        let is_between_survivors = self.has_played() && their_priority == Priority::Survivor;
        let not_our_game = format!("it does not have this game{}", advice::with(&self.player.peer));
        match mismatch {
            _ if self.withholds_hello() => {
                self.send_quit(false, advice::WITH_SOMEBODY_ELSE);
                self.note_turned_away(&format!("{not_our_game}. {}", advice::TO_LET_IN));
            }
            Mismatch::Breach(what) if we_stay && self.is_in_game() => {
                self.send_quit(true, &what);
                self.note_turned_away(&format!("it sent {what}"));
            }
            Mismatch::Breach(what) => self.complain(&what),
            Mismatch::OtherGame(theirs) if we_stay => {
                self.note_turned_away(&advice::wants_other_game(&theirs, ours));
            }
            Mismatch::OtherGame(theirs) => self.exit_on_mismatch(advice::other_game(&theirs, ours)),
            Mismatch::OtherHistory if is_between_survivors => {
                self.complain("a history of another game")
            }
            Mismatch::OtherHistory | Mismatch::SomebodyElse => {
                if matches!(mismatch, Mismatch::SomebodyElse) {
                    // Our hello has told it the game, which it would keep as its own.
                    self.send_quit(false, advice::WITH_SOMEBODY_ELSE);
                }
                if we_stay {
                    self.note_turned_away(&not_our_game);
                } else {
                    self.exit_on_mismatch(advice::other_history(&self.player.peer));
                }
            }
            Mismatch::OldCopy => {
                // The peer cannot tell this from our hello.
                self.send_quit(false, advice::OVER_IN_ITS_FILE);
                self.exit_on_mismatch(advice::OLD_COPY.into());
            }
            Mismatch::NothingToTell => {
                self.send_quit(false, "it came only to tell the end of an earlier game");
                self.settle_the_end();
            }
        }
    }

    pub fn turn_away_a_pipe(&mut self) {
        self.greeting.stage = Stage::Dismissed;
        if self.has_played() {
            self.player.note(format!("Turned away {}: it runs t3 pipe.", self.greeting.peer));
        } else {
            self.exit_on_mismatch(advice::PIPE.into());
        }
    }

    fn note_turned_away(&mut self, why: &str) {
        self.player.note(format!("Turned away {}: {why}. Still waiting.", self.greeting.peer));
    }

    fn exit_on_mismatch(&mut self, detail: String) {
        self.player.abandon(Exit::PeerAtFault, reason::MISMATCH, Some(detail));
    }

    /// The link has ended. Returns true if it took only a newcomer with it, so that we wait on.
    pub fn wait_for_another_peer(&mut self, ending: Ending) -> bool {
        let only_a_newcomer_is_lost = match (&self.greeting.stage, ending) {
            (Stage::Complete(_), _) => false,
            (Stage::Dismissed, Ending::Closed) => true,
            (_, Ending::Closed) => self.priority() > Priority::Caller,
            (_, Ending::Refused(Reason::Secret | Reason::Version)) => self.has_played(),
            _ => false,
        };
        let needs_a_peer = self.leaving().is_none() && (!self.is_over() || self.is_confirming());
        if !(only_a_newcomer_is_lost && needs_a_peer) {
            return false;
        }
        self.greeting.stage = Stage::AwaitingHello;
        if !self.has_played() {
            self.greeting.due_at = None;
        }
        true
    }
}
