//! The words that more than one view uses.

use std::time::Duration;

use super::parse::Vocabulary;
use super::{Stage, ViewModel, times};
use crate::Time;
use crate::app::session::{
    End, GameEvent, NOT_YOUR_TURN, OfferKind, OfferState, Series, Special, Verdict, reason,
};
use crate::game::{Kind, Side};
use crate::link::Silence;
use crate::util::text::escape;

/// Ends a command that is shown to the user, in place of the real secret.
pub const WITH_SECRET: &str = " --secret YOUR_PHRASE";
pub const TWO_OFFERS: &str =
    "both a draw and a takeback are offered. Which one? Type draw, or takeback";
pub const REMATCH: &str = "Type rematch, or Enter to leave";

pub fn result(model: &ViewModel, end: &End) -> String {
    let verdict = match end.verdict {
        Verdict::Win => "You win",
        Verdict::Loss => "You lose",
        Verdict::Draw => "Draw",
        Verdict::Abandoned if model.peer.is_none() => "No game",
        Verdict::Abandoned => "Game abandoned",
    };
    format!("{verdict} ({})", end.reason)
}

/// A script looks for the words of [`result`]. To a person, an adjourned game is not abandoned.
pub fn result_at_a_terminal(model: &ViewModel, end: &End) -> String {
    if end.reason == reason::ADJOURNED { "Game adjourned".into() } else { result(model, end) }
}

pub fn earlier_result(end: &End) -> String {
    let verdict = ["You win", "You lose", "Draw", "Game abandoned"][end.verdict as usize];
    format!("{verdict} ({}), in game {} of the last run", end.reason, end.series.played())
}

pub fn taken_back(model: &ViewModel) -> String {
    match model.notation.len().checked_sub(1) {
        Some(last) => format!("Back to the position after {}", written_move(model, last)),
        None => "Back to the start".into(),
    }
}

pub fn score(model: &ViewModel, end: &End) -> Option<String> {
    (!end.series.is_single_game() && model.peer.is_some()).then(|| format!("Score: {}", end.series))
}

pub fn game_number(series: &Series, number: u32) -> String {
    match series.length {
        0 => format!("Game {number}"),
        length => format!("Game {number} of {length}"),
    }
}

/// The move at `index` as a book has it: `B2`, `2. Nf3` or `2... Nc6`.
pub fn written_move(model: &ViewModel, index: usize) -> String {
    let text = &model.notation[index];
    match model.game.kind() {
        Kind::Chess => format!("{}{} {text}", index / 2 + 1, [".", "..."][index % 2]),
        _ => text.clone(),
    }
}

pub fn check(model: &ViewModel) -> Option<String> {
    model.game.is_check().then(|| match model.game.turn() {
        side if side == model.side => "You are in check".into(),
        side => format!("{} is in check", model.mark(side)),
    })
}

/// The latest game's result, for when stdout could not take it.
pub fn summary(model: &ViewModel) -> Option<String> {
    let Stage::Ended(end) = &model.stage else { return None };
    let moves = (!end.moves.is_empty()).then(|| format!("Moves: {}", end.moves.join(" ")));
    let lines = [moves, Some(result(model, end)), score(model, end)];
    Some(Vec::from_iter(lines.into_iter().flatten()).join("\n"))
}

pub fn offer(model: &ViewModel, by: Side, kind: OfferKind, state: OfferState) -> String {
    let (what, ending) = (offer_word(kind), if by == model.side { "" } else { "s" });
    let who = if by == model.side { "You" } else { model.mark(by) };
    match state {
        OfferState::Made if kind == OfferKind::Takeback && by == model.side => {
            "You ask for a takeback".into()
        }
        OfferState::Made if by != model.side && model.has_two_offers_to_answer() => {
            format!("{who} would also like a {what}: type draw, takeback or no")
        }
        OfferState::Made if kind == OfferKind::Takeback => {
            format!("{who} asks for a takeback: type yes or no")
        }
        OfferState::Declined if kind == OfferKind::Takeback => {
            "No takeback: the game goes on".into()
        }
        OfferState::Made if by == model.side => format!("You offer a {what}"),
        OfferState::Made => format!("{who} offers a {what}: type {what} to accept, or no"),
        OfferState::Accepted => format!("{who} accept{ending} the {what}"),
        OfferState::Declined => format!("{who} decline{ending} the {what}"),
    }
}

pub fn offer_word(kind: OfferKind) -> &'static str {
    match kind {
        OfferKind::Draw => "draw",
        OfferKind::Takeback => "takeback",
        OfferKind::Rematch => "rematch",
    }
}

pub fn rejection(input: &str, reason: &str) -> String {
    match reason {
        NOT_YOUR_TURN => reason.into(),
        _ => format!("Rejected \"{}\": {reason}", escape(input)),
    }
}

/// What an event has to say beside the game: a hint, a warning or the cause of a failure.
pub fn warning(event: &GameEvent) -> Option<String> {
    Some(match event {
        GameEvent::Note(text) => text.clone(),
        GameEvent::Silent(Silence::NothingArrives) => {
            "The peer has gone silent. Still trying.".into()
        }
        GameEvent::Silent(Silence::PeerCannotHearUs) => {
            "The peer's datagrams arrive, but ours do not reach it. Still trying.".into()
        }
        GameEvent::Restored => "The peer is back.".into(),
        GameEvent::Ended(end) => format!("t3: {}", end.detail.as_ref()?),
        _ => return None,
    })
}

/// What is awaited, and for how long. Short and in ASCII, so that it fits a prompt.
pub fn status(now: Time, model: &ViewModel) -> String {
    if let Some(until) = model.rematch_until {
        let text = match model.offers.last() {
            Some(&(by, _)) if by == model.side => "Waiting for an answer",
            Some(_) => "Type rematch or no",
            None => REMATCH,
        };
        return format!("{text} {}", times::countdown(until.saturating_sub(now)));
    } else if model.our_turn {
        return format!("Your turn ({})", model.mark(model.side));
    }
    let text = match (model.unacknowledged(), &model.stage) {
        (Some(text), _) => format!("{text}* unacknowledged"),
        _ if model.silence.is_some() => "The peer is silent".into(),
        _ if model.is_resigning => "Resigning".into(),
        (_, Stage::Connecting) if model.awaited_peer.is_some() => "Waiting to go on".into(),
        (_, Stage::Connecting) => "Waiting to start".into(),
        (_, Stage::Playing) => format!("Waiting for {}", model.mark(model.side.other())),
        (_, Stage::Ended(_)) => "Waiting for the peer".into(),
    };
    // The clocks show the wait already.
    if model.clock.is_some() {
        text
    } else {
        format!("{text} {}", times::elapsed(now, model.since))
    }
}

pub fn round_trip(model: &ViewModel) -> String {
    model.stats.round_trip.map_or("unknown".into(), |time| format!("{:.1} ms", milliseconds(time)))
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

pub fn stats(model: &ViewModel) -> String {
    let stats = &model.stats;
    format!(
        "Sent {} datagrams ({} bytes, {} repeats), received {}, dropped {}; round trip {}",
        stats.sent,
        stats.bytes_sent,
        stats.resent,
        stats.received,
        stats.dropped,
        round_trip(model)
    )
}

pub fn help(vocabulary: &Vocabulary) -> String {
    let special = |&special: &Special| match special {
        Special::Draw => ("draw", "offer a draw, or accept one"),
        Special::Takeback => ("takeback", "ask to take back your last move, or accept that"),
        Special::Decline => ("yes, no", "accept or decline an offer"),
        Special::Rematch => ("rematch", "after the last game, offer or accept one more"),
        Special::Adjourn => ("adjourn", "stop, to go on later with t3 resume"),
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
    let chat = vocabulary.has_chat.then_some(("say TEXT", "send a message to the other player"));
    let for_chess = [("flip", "turn the board round"), ("fen", "show the position as FEN")];
    let for_chess = for_chess.into_iter().filter(|_| vocabulary.kind == Kind::Chess);
    let commands = common
        .into_iter()
        .chain(for_chess)
        .chain(chat)
        .chain(vocabulary.specials.iter().map(special));
    let list: String = commands.map(|(word, does)| format!("\n  {word:<10} {does}")).collect();
    format!("To play: {}.{list}", vocabulary.kind.info().how_to_move)
}
