//! The parsers of `t3 join`, for every dialect.
#![no_main]

use t3::Time;
use t3::game::{Game, Level};
use t3::join::{Config, DialectName, Join};
use t3::play::{Command, Event, Protocol};

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u8, &[u8])>)| {
    let dialect =
        [DialectName::Text, DialectName::Tttp, DialectName::Chess][usize::from(input.0 % 3)];
    let config = Config { dialect, server: String::new(), name: None, games: 2, timeout: None };
    let (mut now, mut game) = (Time::ZERO, Game::new(dialect.kind()));
    let mut join = Join::new(now, config);
    for (milliseconds, bytes) in input.1 {
        now += Time::from_millis(milliseconds.into());
        join.handle_timeout(now);
        join.handle_bytes(now, bytes, false);
        while let Some(event) = join.poll_event() {
            match event {
                Event::Started(start) => game = start.game,
                Event::Moved { text, .. } => assert!(game.play(&text).is_ok()),
                Event::Turn => join.command(
                    now,
                    Command::Move(game.suggest(Level::Random, 0).unwrap_or_default()),
                ),
                Event::Say(text) | Event::Note(text) => assert!(!text.contains(char::is_control)),
                Event::Ended(end) => {
                    assert!(!end.detail.unwrap_or_default().contains(char::is_control))
                }
                _ => {}
            }
        }
    }
    join.handle_bytes(now, &[], true);
    assert!(join.exit().is_some());
});
