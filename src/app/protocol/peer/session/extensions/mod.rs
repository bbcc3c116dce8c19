//! The extensions of the game messages, and the points at which the core calls them.
//!
//! `admission` and `terms` are the rest of a greeting: who is let in, and what is played. `resume`
//! and `unconfirmed` carry a game across a restart. Each other file is one feature.

pub mod admission;
pub mod chat;
pub mod clock;
pub mod draw;
pub mod rematch;
mod resume;
pub mod takeback;
mod terms;
pub mod unconfirmed;

use super::end::Leaving;
use super::{OUT_OF_PLACE, PeerSession, Phase};
use crate::Time;
use crate::app::protocol::peer::hello::{HelloOptions, Progress};
use crate::app::protocol::peer::message::Message;
use crate::app::protocol::peer::{Features, Player, advice};
use crate::app::session::{ClockReading, Command, Exit, Special, reason};

impl PeerSession {
    /// The options of a hello that tells no game.
    pub fn hello_options(&self) -> HelloOptions {
        HelloOptions {
            features: self.settings.features,
            priority: self.priority(),
            clock: self.settings.clock.map(|control| (control, [control.time; 2])),
            unconfirmed: Vec::new(),
            identity: self.identity,
            takebacks: 0,
            wished_side: self.settings.side,
            takes_any_game: self.takes_any_game(),
        }
    }

    /// On a new connection, the peer says again what it wants.
    pub fn forget_the_last_connection(&mut self) {
        self.unconfirmed.is_unsent = false;
        self.draw.forget_theirs();
        self.takeback.forget_theirs();
        self.forget_chat();
    }

    pub fn extension_command(&mut self, command: Command) {
        match command {
            Command::Chat(text) => {
                if let Err(why) = self.say(&text) {
                    self.player.reject("say", why);
                }
            }
            Command::Special(special) => {
                if let Err(why) = self.special(special) {
                    self.player.reject(special.word(), why);
                }
            }
            Command::Typing => self.on_typing(),
            _ => {}
        }
    }

    /// The error says how the peer broke the protocol.
    pub fn on_extension_message(&mut self, message: Message) -> Result<(), String> {
        let current = self.player.series.played();
        let answers_at_once = self.settings.player != Player::Person && self.leaving().is_none();
        let player = &mut self.player;
        match (message, &mut self.phase) {
            (Message::Adjourn, _) => self.on_adjourn(),
            (Message::Chat { continues, text }, _) => {
                self.chat.receive(continues, &text, player);
                self.prolong_rematch_wait();
            }
            (Message::Rematch, Phase::Rematch(wait)) => {
                self.outgoing.extend(wait.on_offer(self.now, answers_at_once, player));
            }
            (Message::Rematch, _) => {}
            (Message::Decline { game }, _) if game == current => self.draw.on_decline(player),
            _ if !player.is_playing() => return Err(OUT_OF_PLACE.into()),
            (Message::TimeLeft(left), _) => self.clock.on_time_left(left, player),
            (Message::Draw(at), _) if at.games == current => {
                self.outgoing.extend(self.draw.on_offer(at, answers_at_once, player));
            }
            (Message::Takeback { at, kept }, _) => {
                self.outgoing.extend(self.takeback.on_request(at, kept, answers_at_once, player));
            }
            (Message::PlayOn(at), _) if at == Progress::of(player) => {
                self.takeback.end(false, player)
            }
            (Message::PlayOn(_), _) => {}
            (Message::Undo { kept }, _) => self.on_undo(kept)?,
            (ending, _) => self.on_ending(&ending)?,
        }
        Ok(())
    }

    /// On our turn, does what an extension has had waiting. Returns true if there was anything.
    pub fn decide_for_extensions(&mut self) -> bool {
        let at = self.progress();
        if let Some(action) = self.unconfirmed.to_repeat.pop_front() {
            if action.at == at {
                self.act(action.message);
            }
            self.announce_turn();
        } else if self.clock.runs_out_at(&self.player).is_some_and(|limit| self.now >= limit) {
            self.act(Message::OutOfTime { game: at.games });
        } else if self.draw.is_agreed() {
            self.act(Message::Agree { game: at.games });
        } else if let Some(kept) = self.takeback.agreed() {
            self.act(Message::Undo { kept });
        } else {
            return false;
        }
        true
    }

    /// A packet has come from the peer, which has all that we sent.
    pub fn on_peer_heard(&mut self) {
        if self.greeting.is_complete() {
            self.clock.on_peer_heard(self.now, &self.player);
        }
    }

    fn adjourn(&mut self) -> Result<(), &'static str> {
        if !self.settings.saves {
            return Err(advice::NOTHING_SAVES);
        } else if !self.player.is_playing() {
            return Err("no game is under way: type quit to leave");
        }
        self.outgoing.push_back(Message::Adjourn);
        self.send_quit(false, "it is adjourned, to go on later");
        self.phase = Phase::Leaving(Leaving::Adjourned);
        Ok(())
    }

    fn on_adjourn(&mut self) {
        self.leave_now();
        let detail = advice::ADJOURNED_BY_PEER.into();
        self.player.abandon(Exit::PeerGone, reason::ADJOURNED, Some(detail));
    }

    /// Chat does not outlast its connection.
    pub fn forget_chat(&mut self) {
        if std::mem::take(&mut self.chat).is_on_its_way {
            self.player.note(advice::CHAT_LOST);
        }
    }

    fn say(&mut self, line: &str) -> Result<(), String> {
        self.require(Features::CHAT, "chat")?;
        chat::say(line, &mut self.player, &mut self.outgoing)?;
        self.chat.is_on_its_way = true;
        self.prolong_rematch_wait();
        Ok(())
    }

    /// Our player is still there, so the wait for a rematch starts again. The peer hears of it as
    /// an empty piece of chat, which prolongs its wait too.
    fn on_typing(&mut self) {
        if self.prolong_rematch_wait() && self.greeting.has(Features::CHAT) {
            self.outgoing.push_back(Message::Chat { continues: true, text: String::new() });
        }
    }

    fn prolong_rematch_wait(&mut self) -> bool {
        let Phase::Rematch(wait) = &mut self.phase else { return false };
        wait.prolong(self.now, &mut self.player)
    }

    pub fn has_chat_on_its_way(&self) -> bool {
        self.chat.is_on_its_way
    }

    pub fn has_opponents_clock_started(&self) -> bool {
        self.clock.has_started(self.player.side.other())
    }

    pub fn clock_reading(&self, now: Time) -> Option<ClockReading> {
        self.clock.reading(now, self.player.side)
    }

    fn special(&mut self, special: Special) -> Result<(), String> {
        match (special, &mut self.phase) {
            (Special::Draw, _) => {
                self.require(Features::DRAW, "a draw offer")?;
                self.outgoing.extend(self.draw.want(&mut self.player)?);
            }
            (Special::Decline, Phase::Rematch(_)) => self.stop_waiting_for_rematch(true),
            (Special::Decline, _) => {
                let answers =
                    [self.draw.decline(&mut self.player), self.takeback.decline(&mut self.player)];
                if answers == [None, None] {
                    return Err("there is no offer to decline".into());
                }
                self.outgoing.extend(answers.into_iter().flatten());
            }
            (Special::Takeback, _) => {
                self.require(Features::TAKEBACK, "a takeback")?;
                self.outgoing.extend(self.takeback.want(&mut self.player)?);
            }
            (Special::Rematch, Phase::Rematch(wait)) => {
                self.outgoing.push_back(wait.want(self.now, &mut self.player)?);
            }
            (Special::Rematch, _) if self.greeting.features() == Some(Features::NONE) => {
                return Err(advice::not_available("a rematch"));
            }
            (Special::Rematch, _) => return Err(advice::NO_REMATCH.into()),
            (Special::Adjourn, _) => self.adjourn()?,
            _ => {}
        }
        Ok(())
    }

    /// The error says why `what` cannot be sent now.
    fn require(&self, feature: Features, what: &str) -> Result<(), String> {
        match self.greeting.features() {
            None => Err("the peer is not connected: try again when it is".into()),
            Some(_) if self.is_over() => Err("the game is over".into()),
            Some(both) if both.has(feature) => Ok(()),
            Some(_) => Err(advice::not_available(what)),
        }
    }
}
