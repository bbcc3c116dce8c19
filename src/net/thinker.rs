//! The computer player. Anything slower than a table look-up runs on a thread of its own.

use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Failure;
use super::engine::{Engine, Process};
use super::reactor::{Reactor, spawn};
use crate::game::{Game, Level};

/// The position that was asked about, and the move for it.
type Thought = (Game, Result<String, Failure>);

pub struct Thinker {
    level: Level,
    rng: ChaCha8Rng,
    questions: SyncSender<(Game, u64)>,
    thoughts: Receiver<Thought>,
    is_busy: bool,
    _engine: Option<Process>,
}

impl Thinker {
    /// `engine` is a UCI program and its time for each move. After it has failed once, the
    /// built-in player takes over.
    pub fn start(
        reactor: &Reactor,
        level: Level,
        engine: Option<(&Path, Duration)>,
        seed: u64,
    ) -> Result<Self, Failure> {
        let started = engine.map(|(path, move_time)| Engine::start(path, move_time));
        let (mut engine, process) = started.transpose()?.unzip();
        let (questions, asked) = sync_channel::<(Game, u64)>(1);
        let (poster, thoughts) = reactor.mailbox();
        spawn("thinker", move || {
            for (position, seed) in asked {
                let choice = match &mut engine {
                    Some(engine) => engine.choose(&position),
                    None => position.suggest(level, seed).ok_or_else(no_move),
                };
                engine.take_if(|_| choice.is_err());
                poster.post((position, choice));
            }
        })?;
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Ok(Self { level, rng, questions, thoughts, is_busy: false, _engine: process })
    }

    pub(super) fn ask(&mut self, position: Game) {
        self.is_busy = self.questions.try_send((position, self.rng.random())).is_ok();
    }

    pub(super) fn poll_thought(&mut self) -> Option<Thought> {
        self.thoughts.try_recv().ok().inspect(|_| self.is_busy = false)
    }

    /// The move for `position` once it is ready. Call it again each time the loop wakes.
    pub(super) fn poll_move(&mut self, position: &Game) -> Result<Option<String>, Failure> {
        if position.kind().info().thinks_at_once {
            return Ok(position.suggest(self.level, self.rng.random()));
        }
        match self.poll_thought() {
            Some((_, Err(failure))) => return Err(failure),
            Some((asked, Ok(text))) if asked.moves() == position.moves() => return Ok(Some(text)),
            _ if self.is_busy => {}
            _ => self.ask(position.clone()),
        }
        Ok(None)
    }
}

fn no_move() -> Failure {
    Failure::local("the computer was asked to move in a game that is over")
}
