//! The words that more than one view uses.

use std::time::Duration;

use super::words::Vocabulary;
use super::{Scene, Stage};
use crate::Time;
use crate::link::Silence;
use crate::play::{End, Event, NOT_YOUR_TURN, Series, Special, Verdict};
use crate::text::escape;

pub fn result(scene: &Scene, end: &End) -> String {
    let verdict = match end.verdict {
        Verdict::Win => "You win",
        Verdict::Loss => "You lose",
        Verdict::Draw => "Draw",
        Verdict::Abandoned if scene.peer.is_none() => "No game",
        Verdict::Abandoned => "Game abandoned",
    };
    format!("{verdict} ({})", end.reason)
}

pub fn score(scene: &Scene, end: &End) -> Option<String> {
    (!end.series.is_single_game() && scene.peer.is_some()).then(|| format!("Score: {}", end.series))
}

pub fn game_number(series: &Series, number: u32) -> String {
    match series.length {
        0 => format!("Game {number}"),
        length => format!("Game {number} of {length}"),
    }
}

pub fn rejection(input: &str, reason: &str) -> String {
    match reason {
        NOT_YOUR_TURN => reason.into(),
        _ => format!("Rejected \"{}\": {reason}", escape(input)),
    }
}

/// What an event has to say beside the game: a hint, a warning or the cause of a failure.
pub fn aside(event: &Event) -> Option<String> {
    Some(match event {
        Event::Note(text) => text.clone(),
        Event::Silent(Silence::NothingArrives) => "The peer has gone silent. Still trying.".into(),
        Event::Silent(Silence::PeerCannotHearUs) => {
            "The peer's datagrams arrive, but ours do not reach it. Still trying.".into()
        }
        Event::Restored => "The peer is back.".into(),
        Event::Ended(end) => format!("t3: {}", end.detail.as_ref()?),
        _ => return None,
    })
}

/// What this side is waiting for. Short, so that it fits one line of a small window.
pub fn waiting_for(scene: &Scene) -> String {
    match (scene.unacknowledged(), &scene.stage) {
        (Some(text), _) => format!("{text}* unacknowledged"),
        _ if scene.silence.is_some() => "The peer is silent".into(),
        _ if scene.is_resigning => "Resigning".into(),
        (_, Stage::Connecting) => "Waiting to start".into(),
        (_, Stage::Playing) => format!("Waiting for {}", scene.mark(scene.side.other())),
        (_, Stage::Ended(_)) => "Waiting for the peer".into(),
    }
}

/// The time since `since` as minutes and seconds, and when that next changes.
pub fn elapsed(now: Time, since: Time) -> (String, Time) {
    let seconds = now.saturating_sub(since).as_secs();
    (format!("{}:{:02}", seconds / 60, seconds % 60), since + Duration::from_secs(seconds + 1))
}

pub fn round_trip(scene: &Scene) -> String {
    scene.stats.round_trip.map_or("unknown".into(), |time| format!("{:.1} ms", milliseconds(time)))
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

pub fn stats(scene: &Scene) -> String {
    let stats = &scene.stats;
    format!(
        "Sent {} datagrams ({} bytes, {} repeats), received {}, dropped {}; round trip {}",
        stats.sent,
        stats.bytes_sent,
        stats.resent,
        stats.received,
        stats.dropped,
        round_trip(scene)
    )
}

pub fn help(vocabulary: &Vocabulary) -> String {
    let special = |&special: &Special| match special {
        Special::Start => ("start", "begin without the invitation"),
        Special::Resend => ("resend", "send the last datagram again"),
        Special::Autoplay => ("autoplay", "let the server finish the game"),
        Special::Restart => ("restart", "clear the board"),
        Special::Status => ("status", "ask the server for the result"),
    };
    let common = [
        ("resign, R", "give up this game"),
        ("quit", "leave without a result"),
        ("board", "show the board"),
        ("stats", "show the link's counters"),
        ("help, ?", "show this list"),
    ];
    let commands = common.into_iter().chain(vocabulary.specials.iter().map(special));
    let list: String = commands.map(|(word, does)| format!("\n  {word:<10} {does}")).collect();
    format!("To play: {}.{list}", vocabulary.kind.info().how_to_move)
}
