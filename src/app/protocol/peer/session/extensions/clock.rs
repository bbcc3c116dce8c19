//! Clocks between peers. Each side times itself, from the arrival of the other's move to its own,
//! so nobody is charged for the network. Our figure for the peer is an estimate until it moves.
//!
//! A player may be away when a game begins or goes on, so a clock waits for its side's first move.

use std::time::Duration;

use crate::Time;
use crate::app::protocol::peer::hello::{Hello, Priority};
use crate::app::protocol::peer::message::Message;
use crate::app::session::{Clock, ClockReading, GameEvent, PlayerState, TimeControl};
use crate::game::Side;

/// In a game with no clock, every method does nothing.
#[derive(Debug, Clone)]
pub struct GameClock {
    timing: Option<Box<Timing>>,
    /// Our own time never runs.
    is_exempt: bool,
    /// For each side: has it moved since the game began, and since it was last restarted?
    has_moved: [bool; 2],
}

#[derive(Debug, Clone)]
struct Timing {
    control: TimeControl,
    clock: Clock,
    /// What the peer had left when its turn began.
    theirs: Duration,
    /// The first and the latest time in its turn that we heard from it, with our move delivered.
    seen_thinking: Option<(Time, Time)>,
}

impl GameClock {
    pub fn new(is_exempt: bool) -> Self {
        Self { timing: None, is_exempt, has_moved: [false; 2] }
    }

    /// Sets the clock for the next game of the series.
    pub fn reset(&mut self, us: Side) {
        self.set(self.control().map(|control| (control, [control.time; 2])), us);
        self.has_moved = [false; 2];
    }

    /// Works out from the peer's `hello` whether its clock runs.
    pub fn on_resume(&mut self, hello: &Hello, we_were_restarted: bool, us: Side) {
        if hello.priority() != Priority::Survivor {
            self.wait_for_move(us.other());
        } else if let Some(them) = hello.side.filter(|_| we_were_restarted) {
            self.has_moved[them as usize] = hello.moves > them as u16;
        }
    }

    pub fn has_started(&self, side: Side) -> bool {
        self.has_moved[side as usize]
    }

    pub fn wait_for_move(&mut self, side: Side) {
        self.has_moved[side as usize] = false;
    }

    /// Call it before the move goes on the board.
    pub fn on_move(&mut self, now: Time, by: Side, player: &mut PlayerState) {
        self.has_moved[by as usize] = true;
        self.run_for(now, Some(by.other()), player);
    }

    /// Stops the clock, and gives it this reading.
    pub fn set(&mut self, reading: Option<ClockReading>, us: Side) {
        self.timing = reading.map(|(control, left)| {
            let clock = Clock::showing((control, left));
            let theirs = left[us.other() as usize];
            Box::new(Timing { control, clock, theirs, seen_thinking: None })
        });
    }

    pub fn control(&self) -> Option<TimeControl> {
        self.timing.as_ref().map(|timing| timing.control)
    }

    /// The peer is charged only for time in which it surely had the turn. So it loses nothing by
    /// being cut off, and gains little by a restart.
    pub fn reading(&self, now: Time, us: Side) -> Option<ClockReading> {
        let timing = self.timing.as_ref()?;
        let thought = timing.seen_thinking.map_or(Duration::ZERO, |(from, to)| to - from);
        let left = Side::BOTH.map(|side| {
            if side == us {
                timing.clock.left(now, side)
            } else {
                timing.theirs.saturating_sub(thought)
            }
        });
        Some((timing.control, left))
    }

    /// A running clock is rounded up to a second, or the file would be out of date at every moment.
    pub fn reading_to_save(&self, now: Time, player: &PlayerState) -> Option<ClockReading> {
        let (control, mut left) = self.reading(now, player.side)?;
        let used = self.runs_out_at(player).and(self.timing.as_ref()).map(|it| it.clock.used(now));
        left[player.side as usize] +=
            Duration::from_nanos(used.unwrap_or_default().subsec_nanos().into());
        Some((control, left))
    }

    pub fn stop(&mut self, now: Time) {
        self.timing.iter_mut().for_each(|timing| timing.clock.run_for(now, None));
    }

    /// `None` stops both clocks. The player is told.
    pub fn run_for(&mut self, now: Time, side: Option<Side>, player: &mut PlayerState) {
        let Some(timing) = &mut self.timing else { return };
        let is_timed = |&side: &Side| {
            self.has_moved[side as usize] && !(self.is_exempt && side == player.side)
        };
        timing.clock.run_for(now, side.filter(is_timed));
        timing.seen_thinking = None;
        player.events.push_back(GameEvent::Clock(timing.clock));
    }

    /// Returns the message that goes before our move or undo. Only a move earns the increment.
    pub fn stop_ours(&mut self, now: Time, us: Side, is_move: bool) -> Option<Message> {
        let timing = self.timing.as_mut()?;
        let left = timing.clock.left(now, us) + timing.control.increment * is_move.into();
        let left = Duration::from_millis(left.as_millis() as u64);
        timing.clock.set(us, left);
        Some(Message::TimeLeft(left))
    }

    pub fn on_time_left(&mut self, left: Duration, player: &PlayerState) {
        if let Some(timing) = self.timing.as_mut().filter(|_| !player.is_our_turn()) {
            timing.clock.set(player.side.other(), left);
            timing.theirs = left;
            timing.seen_thinking = None;
        }
    }

    pub fn empty(&mut self, side: Side) {
        self.timing.iter_mut().for_each(|timing| timing.clock.set(side, Duration::ZERO));
    }

    pub fn on_peer_heard(&mut self, now: Time, player: &PlayerState) {
        let is_thinking = player.is_playing()
            && !player.is_our_turn()
            && self.has_moved[player.side.other() as usize];
        if let Some(timing) = self.timing.as_mut().filter(|_| is_thinking) {
            timing.seen_thinking.get_or_insert((now, now)).1 = now;
        }
    }

    pub fn runs_out_at(&self, player: &PlayerState) -> Option<Time> {
        self.timing.as_ref().filter(|_| player.is_our_turn())?.clock.runs_out_at()
    }
}
