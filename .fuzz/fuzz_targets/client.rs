//! The parsers of `t3 join`, for every dialect, with a player who may leave at any moment.
#![no_main]

use t3::Time;
use t3::app::protocol::CLIENTS;
use t3::app::protocol::client::{ClientConfig, RefereeClient};
use t3::app::session::{Command, GameEvent, Protocol};
use t3::game::{Game, Level};

/// A pause, what the player does, and what the referee sends.
type Step<'a> = (u8, u8, &'a [u8]);

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<Step>)| {
    let rules = CLIENTS[usize::from(input.0) % CLIENTS.len()];
    let config = ClientConfig { rules, server: String::new(), name: None, games: 2, timeout: None };
    let (mut now, mut game) = (Time::ZERO, Game::new(rules.kind));
    let mut join = RefereeClient::new(now, config);
    for (milliseconds, whim, bytes) in input.1 {
        now += Time::from_millis(milliseconds.into()) * 8;
        join.handle_timeout(now);
        match whim {
            254 => join.command(now, Command::Resign),
            255 => join.command(now, Command::Quit),
            _ => {}
        }
        if join.exit().is_some() {
            break;
        }
        assert!(join.poll_timeout().is_none_or(|deadline| deadline > now), "the loop would spin");
        join.handle_bytes(now, bytes, false);
        while let Some(event) = join.poll_event() {
            match event {
                GameEvent::Started(start) => game = start.game,
                GameEvent::Moved { text, .. } => assert!(game.play(&text).is_ok()),
                GameEvent::Turn => join.command(
                    now,
                    Command::Move(game.suggest(Level::Random, 0).unwrap_or_default()),
                ),
                GameEvent::Say(text) | GameEvent::Note(text) => {
                    assert!(!text.contains(char::is_control))
                }
                GameEvent::Ended(end) => {
                    assert!(!end.detail.unwrap_or_default().contains(char::is_control))
                }
                _ => {}
            }
        }
    }
    join.handle_bytes(now, &[], true);
    assert!(join.exit().is_some());
});
