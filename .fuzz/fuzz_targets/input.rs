//! Standard input, from bytes to what is printed. No control character may get through.
#![no_main]

use t3::app::session::{Command, PlayerState};
use t3::app::ui::json::JsonView;
use t3::app::ui::line_view::{LineStyle, LineView};
use t3::app::ui::parse::Vocabulary;
use t3::app::ui::{Frontend, Source, View, ViewModel};
use t3::game::{Kind, Side};

libfuzzer_sys::fuzz_target!(|input: ([bool; 3], Vec<&[u8]>)| {
    let ([is_chess, passes_text_on, as_json], pieces) = input;
    let kind = if is_chess { Kind::Chess } else { Kind::TicTacToe };
    let view: Box<dyn View> =
        if as_json { Box::new(JsonView) } else { Box::new(LineView::new(LineStyle::default())) };
    let model = ViewModel::new(Vocabulary { passes_text_on, ..Vocabulary::of(kind) }, None);
    let (mut frontend, mut state) =
        (Frontend::new(model, view, Source::Script), PlayerState::new(kind, 1, String::new()));
    state.start(Side::First);
    pieces.iter().for_each(|bytes| frontend.handle_input(bytes));
    frontend.handle_end_of_input();
    loop {
        state.events.drain(..).for_each(|event| frontend.handle_event(t3::Time::ZERO, event));
        match frontend.poll_command() {
            Some(Command::Move(text)) if state.play_own_move(&text).is_some() => {
                state.side = state.side.other();
                state.announce_turn();
            }
            Some(Command::Verbatim(text)) => assert!(!text.contains(['\n', '\0'])),
            Some(_) => {}
            None => break,
        }
    }
    assert!(
        frontend
            .output
            .0
            .iter()
            .all(|(_, text)| !text.contains(|c: char| c.is_control() && c != '\n'))
    );
});
