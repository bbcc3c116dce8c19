//! Standard input, from bytes to what is printed. No control character may get through.
#![no_main]

use t3::game::{Kind, Side};
use t3::play::{Command, Table};
use t3::ui::transcript::{Style, Transcript};
use t3::ui::words::Vocabulary;
use t3::ui::{Player, Scene, Source, View, json::Json};

libfuzzer_sys::fuzz_target!(|input: ([bool; 3], Vec<&[u8]>)| {
    let ([is_chess, relayed, as_json], pieces) = input;
    let kind = if is_chess { Kind::Chess } else { Kind::TicTacToe };
    let view: Box<dyn View> =
        if as_json { Box::new(Json) } else { Box::new(Transcript::new(Style::default())) };
    let scene = Scene::new(Vocabulary { relayed, ..Vocabulary::of(kind) }, None);
    let (mut player, mut table) =
        (Player::new(scene, view, Source::Script), Table::new(kind, 1, String::new()));
    table.start(Side::First);
    pieces.iter().for_each(|bytes| player.handle_input(bytes));
    player.handle_end_of_input();
    loop {
        table.events.drain(..).for_each(|event| player.handle_event(t3::Time::ZERO, event));
        match player.poll_command() {
            Some(Command::Move(text)) if table.play_own_move(&text).is_some() => {
                table.side = table.side.other();
                table.announce_turn();
            }
            Some(Command::Verbatim(text)) => assert!(!text.contains(['\n', '\0'])),
            Some(_) => {}
            None => break,
        }
    }
    assert!(
        player
            .output
            .0
            .iter()
            .all(|(_, text)| !text.contains(|c: char| c.is_control() && c != '\n'))
    );
});
