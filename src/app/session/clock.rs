//! The game clock: each player's time for a whole game.

use std::fmt;
use std::time::Duration;

use crate::Time;
use crate::game::Side;

/// Each player's time for a game, and what each of its moves adds. The lesser is the shorter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeControl {
    pub time: Duration,
    pub increment: Duration,
}

/// The time control, and what the first and the second player have left in this game.
pub type ClockReading = (TimeControl, [Duration; 2]);

/// As `--clock` takes it.
impl fmt::Display for TimeControl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let short = |time| humantime::format_duration(time).to_string().replace(' ', "");
        if self.increment.is_zero() {
            write!(formatter, "{}", short(self.time))
        } else {
            write!(formatter, "{}+{}", short(self.time), short(self.increment))
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Clock {
    left: [Duration; 2],
    /// Whose time is running, and since when.
    running: Option<(Side, Time)>,
}

impl Clock {
    /// A stopped clock with this much time for each player.
    pub fn new(each: Duration) -> Self {
        Self { left: [each; 2], running: None }
    }

    /// A stopped clock with the times of this reading.
    pub fn showing((_, left): ClockReading) -> Self {
        Self { left, running: None }
    }

    /// Charges the side that was running, and then runs for `side`. `None` stops the clock.
    pub fn run_for(&mut self, now: Time, side: Option<Side>) {
        if let Some((charged, _)) = self.running {
            self.left[charged as usize] = self.left(now, charged);
        }
        self.running = side.map(|side| (side, now));
    }

    /// Gives `side` this much time, and stops its clock.
    pub fn set(&mut self, side: Side, left: Duration) {
        self.left[side as usize] = left;
        self.running.take_if(|&mut (running, _)| running == side);
    }

    pub fn left(&self, now: Time, side: Side) -> Duration {
        let running = self.running.filter(|&(running, _)| running == side);
        let used = running.map_or(Duration::ZERO, |(_, since)| now.saturating_sub(since));
        self.left[side as usize].saturating_sub(used)
    }

    /// How long the running side has been running.
    pub fn used(&self, now: Time) -> Duration {
        self.running.map_or(Duration::ZERO, |(_, since)| now.saturating_sub(since))
    }

    /// When the running side will have no time left.
    pub fn runs_out_at(&self) -> Option<Time> {
        self.running.map(|(side, since)| since + self.left[side as usize])
    }

    pub fn has_run_out(&self, now: Time) -> bool {
        self.runs_out_at().is_some_and(|at| now >= at)
    }
}
