//! The computer player. Anything slower than a table look-up runs on a thread of its own.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::engine::{Engine, EngineConfig, EngineProcess};
use super::reactor::{Reactor, spawn};
use crate::app::failure::Failure;
use crate::app::session::ClockReading;
use crate::game::{Game, Level};

/// A position, the clocks if it has any, and a seed.
type Question = (Game, Option<ClockReading>, u64);
/// The position that was asked about, and the move for it.
type BotAnswer = (Game, Result<String, Failure>);

pub struct BotWorker {
    level: Level,
    rng: ChaCha8Rng,
    questions: SyncSender<Question>,
    answers: Receiver<BotAnswer>,
    is_busy: bool,
    engine: Option<EngineProcess>,
}

impl BotWorker {
    /// After an `engine` has failed once, the built-in player takes over.
    pub fn start(
        reactor: &Reactor,
        level: Level,
        engine: Option<EngineConfig>,
        seed: u64,
    ) -> Result<Self, Failure> {
        let started = engine.as_ref().map(Engine::start);
        let (mut engine, process) = started.transpose()?.unzip();
        let (questions, asked) = sync_channel::<Question>(1);
        let (poster, answers) = reactor.mailbox();
        spawn("bot", move || {
            // The engine loads while the other side is still being found.
            let mut load_failure = engine.as_mut().and_then(|engine| engine.load().err());
            for (position, clock, seed) in asked {
                let choice = match &mut engine {
                    Some(engine) => {
                        load_failure.take().map_or_else(|| engine.choose(&position, clock), Err)
                    }
                    None => position.suggest(level, seed).ok_or_else(no_move),
                };
                engine.take_if(|_| choice.is_err());
                poster.post((position, choice));
            }
        })?;
        let rng = ChaCha8Rng::seed_from_u64(seed);
        Ok(Self { level, rng, questions, answers, is_busy: false, engine: process })
    }

    pub fn ask(&mut self, position: Game) {
        self.ask_with(position, None);
    }

    fn ask_with(&mut self, position: Game, clock: Option<ClockReading>) {
        self.is_busy = self.questions.try_send((position, clock, self.rng.random())).is_ok();
    }

    pub fn poll_answer(&mut self) -> Option<BotAnswer> {
        let answer = self.answers.try_recv().ok()?;
        self.is_busy = false;
        if let Some(engine) = self.engine.take_if(|_| answer.1.is_err()) {
            engine.kill();
        }
        Some(answer)
    }

    /// The move for `position` once it is ready. Call it again each time the loop wakes.
    pub fn poll_move(
        &mut self,
        position: &Game,
        clock: Option<ClockReading>,
    ) -> Result<Option<String>, Failure> {
        if position.kind().info().bot_is_instant {
            return Ok(position.suggest(self.level, self.rng.random()));
        }
        match self.poll_answer() {
            Some((_, Err(failure))) => return Err(failure),
            Some((asked, Ok(text))) if asked.moves() == position.moves() => return Ok(Some(text)),
            _ if self.is_busy => {}
            _ => self.ask_with(position.clone(), clock),
        }
        Ok(None)
    }
}

fn no_move() -> Failure {
    Failure::local("the computer was asked to move in a game that is over")
}
