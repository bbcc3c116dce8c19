//! The times on display, and when they next need redrawing.

use std::time::Duration;

use super::ViewModel;
use crate::game::Side;
use crate::{Time, earliest};

const SECOND: Duration = Duration::from_secs(1);

/// Such as `4:05`, or `1:30:00`.
fn format(seconds: u64) -> String {
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

pub(super) fn elapsed(now: Time, since: Time) -> String {
    format(now.saturating_sub(since).as_secs())
}

/// Rounded up, so that `0:00` means that the time is over.
pub(super) fn countdown(left: Duration) -> String {
    format(left.as_secs().saturating_add((left.subsec_nanos() > 0).into()))
}

/// Both clocks, ours first.
pub(super) fn clocks(now: Time, model: &ViewModel) -> Option<String> {
    let (clock, other) =
        (model.clock.filter(|_| model.rematch_until.is_none())?, model.side.other());
    let [ours, theirs] = [model.side, other].map(|side: Side| countdown(clock.left(now, side)));
    Some(format!("you {ours}, {} {theirs}", model.mark(other)))
}

/// When one of these times will show another second.
pub(super) fn next_change(now: Time, model: &ViewModel) -> Option<Time> {
    let tick_towards = |end: Time| {
        let left = end.checked_sub(now).filter(|left| !left.is_zero())?;
        Some(if left.subsec_nanos() == 0 { now + SECOND } else { end - whole_seconds(left) })
    };
    let waited = whole_seconds(now.saturating_sub(model.since));
    earliest([
        (!model.our_turn).then(|| model.since + waited + SECOND),
        model.clock.and_then(|clock| clock.runs_out_at()).and_then(tick_towards),
        model.rematch_until.and_then(tick_towards),
    ])
}

fn whole_seconds(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs())
}
