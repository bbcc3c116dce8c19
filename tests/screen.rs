//! The full screen without a terminal: what it draws, and what keys and clicks come to.
#![cfg(unix)]

use crossterm::event::{Event as Input, KeyCode, MouseButton, MouseEvent, MouseEventKind};
use t3::Time;
use t3::app::faults::Fate;
use t3::app::protocol::peer::SavedGame;
use t3::app::session::{
    Clock, Command, End, GameEvent, OfferKind, OfferState, Series, Special, Start, Verdict,
};
use t3::app::ui::parse::Vocabulary;
use t3::app::ui::screen::{ScreenConfig, ScreenView};
use t3::app::ui::trace::{Arrow, Entry, Meaning, Timeline};
use t3::app::ui::{Appearance, Frontend, Report, Source, ViewModel};
use t3::game::{Game, Kind, Side};

fn emulator(rows: u16, columns: u16) -> vt100::Parser {
    vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0)
}

struct Fixture {
    frontend: Frontend,
    display: vt100::Parser,
}

impl Fixture {
    fn new(kind: Kind, side: Side, moves: &str) -> Self {
        Self::on(Appearance { colour: true, unicode: true, size: (80, 24) }, kind, side, moves)
    }

    fn on(appearance: Appearance, kind: Kind, side: Side, moves: &str) -> Self {
        let screen = Box::new(ScreenView::new(ScreenConfig { appearance, ..Default::default() }));
        let mut frontend =
            Frontend::new(ViewModel::new(Vocabulary::of(kind), None), screen, Source::Terminal);
        let mut game = Game::new(kind);
        moves.split_whitespace().for_each(|text| drop(game.play(text).unwrap()));
        let (peer, series) = ("127.0.0.1:9".into(), Series { wins: 1, ..Series::of(3) });
        frontend.handle_event(
            Time::ZERO,
            GameEvent::Started(Start { game, side, peer, peer_name: Some("Ada".into()), series }),
        );
        frontend.handle_event(Time::ZERO, GameEvent::Turn);
        Self { frontend, display: emulator(24, 80) }
    }

    /// Before any game has begun, with the `notes` of the start.
    fn waiting(model: ViewModel, notes: &[&str]) -> Self {
        let appearance = Appearance { colour: true, unicode: true, size: (80, 24) };
        let screen = Box::new(ScreenView::new(ScreenConfig { appearance, ..Default::default() }));
        let mut frontend = Frontend::new(model, screen, Source::Terminal);
        notes.iter().for_each(|note| frontend.note(*note));
        Self { frontend, display: emulator(24, 80) }
    }

    /// Returns how many bytes the redraw took.
    fn redraw(&mut self) -> usize {
        self.frontend.refresh(Time::ZERO);
        let bytes: String = self.frontend.output.0.drain(..).map(|(_, text)| text).collect();
        self.display.process(bytes.as_bytes());
        bytes.len()
    }

    fn shown(&mut self) -> String {
        self.redraw();
        self.display.screen().contents()
    }

    fn send(&mut self, text: &str, fate: Fate) {
        let meaning = Meaning::of_foreign(text.as_bytes());
        let arrow = Arrow::new(Time::ZERO, Timeline::Left, meaning, fate);
        self.frontend.show(Report::Traced(Entry::Arrow(arrow)));
    }

    fn resize(&mut self, columns: u16, rows: u16) {
        self.display = emulator(rows.max(2), columns.max(2));
        self.frontend.handle_terminal(Input::Resize(columns, rows));
    }

    fn press(&mut self, keys: impl IntoIterator<Item = KeyCode>) -> Option<Command> {
        keys.into_iter().for_each(|key| self.frontend.handle_terminal(Input::Key(key.into())));
        self.frontend.handle_pause();
        self.frontend.poll_command()
    }

    fn type_text(&mut self, text: &str) -> Option<Command> {
        self.press(text.chars().map(|c| if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) }))
    }

    fn click(&mut self, row_label: char, column_label: char) -> Option<Command> {
        self.mouse(MouseEventKind::Down(MouseButton::Left), row_label, column_label)
    }

    /// Acts where the legends on the screen say that the square is.
    fn mouse(
        &mut self,
        kind: MouseEventKind,
        row_label: char,
        column_label: char,
    ) -> Option<Command> {
        self.redraw();
        let rows = Vec::from_iter(self.display.screen().rows(0, 40));
        let legend = rows.iter().find(|row| !row.trim().is_empty()).unwrap();
        let column = legend.chars().position(|c| c == column_label).unwrap() as u16;
        let row = rows
            .iter()
            .position(|row| row != legend && row.trim_start().starts_with(row_label))
            .unwrap() as u16;
        let modifiers = crossterm::event::KeyModifiers::NONE;
        self.frontend.handle_terminal(Input::Mouse(MouseEvent { kind, column, row, modifiers }));
        self.frontend.poll_command()
    }
}

fn a_move(text: &str) -> Option<Command> {
    Some(Command::Move(text.into()))
}

fn opening() -> Fixture {
    Fixture::new(Kind::TicTacToe, Side::First, "")
}

#[test]
fn the_diagram_scrolls_and_stays_put_while_it_is_read() {
    let mut screen = opening();
    screen.press([KeyCode::Tab]);
    (0..2000).for_each(|number| screen.send(&format!("n{number}."), Fate::UNTOUCHED));
    assert!(screen.shown().contains("n1999."));
    screen.press([KeyCode::PageUp; 10]);
    let rows =
        |shown: String| Vec::from_iter(shown.split('"').skip(1).step_by(2).map(String::from));
    let read = rows(screen.shown());
    assert_eq!(read.last().unwrap(), "n1969.");
    screen.send("later", Fate::UNTOUCHED);
    assert_eq!(rows(screen.shown()), read);
    screen.press([KeyCode::PageDown; 11]);
    assert!(screen.shown().contains("later"));
}

#[test]
fn it_shows_the_game_the_link_and_the_keys_and_redraws_only_what_changed() {
    let mut screen = Fixture::new(Kind::TicTacToe, Side::First, "A1 B2");
    screen.send("A1", Fate::Lost);
    assert!(!screen.shown().contains("move A1"));
    screen.press([KeyCode::Tab]);
    let shown = screen.shown();
    let parts = [
        "Game 2 of 3: 1 won",
        "> x You",
        "o Ada",
        "1.A1 2.B2",
        "rtt unknown",
        "|-- move A1, lost",
        "Your turn (x)",
        "r resign",
        "▀█▄ ▄█▀",
    ];
    parts.iter().for_each(|part| assert!(shown.contains(part), "{part} in\n{shown}"));
    assert_eq!(screen.redraw(), 0);
    screen.press([KeyCode::Up]);
    assert!((1..200).contains(&screen.redraw()));
}

#[test]
fn every_window_size_is_drawn_and_a_small_one_is_still_playable() {
    for kind in [Kind::TicTacToe, Kind::Chess] {
        let mut screen = Fixture::new(kind, Side::First, "");
        screen.press([KeyCode::Up, KeyCode::Tab]);
        for (columns, rows) in
            (0..90).step_by(3).flat_map(|columns| (0..30).map(move |rows| (columns, rows)))
        {
            screen.resize(columns, rows);
            let is_playable = screen.shown().contains("Your turn");
            assert!(is_playable || columns < 18 || rows < 12, "{columns}x{rows}");
        }
    }
    let mut screen = opening();
    screen.resize(40, 3);
    assert!(screen.shown().contains("too small"));
    screen.resize(20, 8);
    assert_eq!(screen.click('C', '1'), a_move("C1"));
}

#[test]
fn arrows_stop_at_the_edge_and_enter_plays() {
    let keys = [KeyCode::Down, KeyCode::Down, KeyCode::Left, KeyCode::Enter];
    assert_eq!(opening().press(keys), a_move("C1"));
}

#[test]
fn a_typed_move_plays_at_once_and_an_enter_after_it_is_harmless() {
    let mut screen = opening();
    assert_eq!(screen.type_text("a3"), a_move("A3"));
    screen.frontend.handle_event(Time::ZERO, GameEvent::Turn);
    assert_eq!(screen.type_text("\n"), None);
}

#[test]
fn a_click_plays_its_square_and_out_of_turn_says_so() {
    let mut screen = opening();
    assert_eq!([screen.click('B', '3'), screen.click('A', '1')], [a_move("B3"), None]);
    assert!(screen.shown().contains("It's not your turn"));
}

#[test]
fn resigning_and_quitting_need_enter_and_help_comes_and_goes() {
    let mut screen = opening();
    assert_eq!(screen.type_text("r"), None);
    assert!(screen.shown().contains("Enter resigns"));
    screen.press([KeyCode::Esc, KeyCode::Char('?')]);
    assert!(screen.shown().contains("give up this game"));
    assert_eq!(
        [screen.type_text("xr\n"), screen.type_text("q\n")],
        [Some(Command::Resign), Some(Command::Quit)]
    );
}

#[test]
fn chess_is_clicked_from_and_to_from_either_side_and_a_promotion_asks() {
    let mut black = Fixture::new(Kind::Chess, Side::Second, "e2:e4");
    assert_eq!(
        [black.click('8', 'b'), black.click('7', 'e'), black.click('5', 'e')],
        [None, None, a_move("e7:e5")]
    );
    let mut white =
        Fixture::new(Kind::Chess, Side::First, "a2:a4 b7:b5 a4:b5 h7:h6 b5:b6 h6:h5 b6:c7 h5:h4");
    assert_eq!([white.click('7', 'c'), white.click('8', 'b')], [None, None]);
    assert!(white.shown().contains("Promote to"));
    assert_eq!(white.type_text("n"), a_move("c7:b8n"));
}

#[test]
fn a_stray_key_or_a_paste_plays_nothing() {
    let prose = "b2 is a poor start.\n\n Do not play b2 \n\n";
    let mut screen = opening();
    assert_eq!([screen.type_text(" "), screen.type_text("\n\n")], [None, None]);
    // This is how a terminal that does not mark a paste sends it.
    assert_eq!(screen.type_text(prose), None);
    screen.frontend.handle_terminal(Input::Paste(format!("b2\nresign\n{prose}")));
    assert_eq!([screen.type_text(""), screen.type_text("\n")], [None, None]);
    screen.frontend.handle_terminal(Input::Paste("ｃ３\n".into()));
    assert_eq!([screen.type_text(""), screen.type_text("\n")], [None, a_move("C3")]);
}

/// The background of the square whose piece is `nth` among those drawn as `piece`.
fn ground_of(screen: &mut Fixture, piece: &str, nth: usize) -> vt100::Color {
    screen.redraw();
    let cells = (0..18).flat_map(|row| (0..42).map(move |column| (row, column)));
    let cells = cells.map(|(row, column)| screen.display.screen().cell(row, column).unwrap());
    cells.filter(|cell| cell.contents() == piece).nth(nth).unwrap().bgcolor()
}

#[test]
fn chess_shows_its_notation_a_check_the_captures_the_clocks_and_where_a_piece_can_go() {
    let moves = "e2:e4 d7:d5 e4:d5 d8:d5 g1:f3 d5:e6";
    let mut screen = Fixture::new(Kind::Chess, Side::First, moves);
    screen.frontend.handle_event(Time::ZERO, GameEvent::Clock(Clock::new(Time::from_secs(305))));
    let shown = screen.shown();
    for part in ["2. exd5      Qxd5", "3. Nf3       Qe6+", "Check! Your turn (white)", "5:05"] {
        assert!(shown.contains(part), "{part} in\n{shown}");
    }
    // Fourteen on the board, and one beside each player.
    assert_eq!(shown.matches('♟').count(), 16);
    assert_eq!(ground_of(&mut screen, "♚", 1), vt100::Color::Idx(160));
    assert_eq!(ground_of(&mut screen, "♛", 0), vt100::Color::Idx(106));
    screen.click('1', 'f');
    assert_eq!(screen.shown().matches('•').count(), 1, "only e2 stops the check");
    assert_eq!(screen.type_text("Be2\n"), a_move("f1:e2"));
}

#[test]
fn without_unicode_and_colour_every_mark_is_ascii() {
    let plain = Appearance { colour: false, unicode: false, size: (80, 24) };
    let mut screen = Fixture::on(plain, Kind::Chess, Side::Second, "e2:e4 f7:f6 d1:h5");
    screen.press([KeyCode::Tab]);
    screen.type_text("g7 é");
    let shown = screen.shown();
    assert!(
        shown.is_ascii() && ["(Q)", "+k+", " * "].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
}

#[test]
fn in_a_series_the_final_position_stays_until_a_key() {
    for has_clock in [false, true] {
        let mut screen = Fixture::new(Kind::TicTacToe, Side::Second, "A1 B1 A2 B2 A3");
        let series = Series { wins: 1, losses: 1, ..Series::of(3) };
        let end =
            End { verdict: Verdict::Loss, reason: "a line", detail: None, moves: vec![], series };
        let (game, peer) = (Game::new(Kind::TicTacToe), String::new());
        let start = Start { game, side: Side::First, peer, peer_name: None, series };
        let clock = has_clock.then_some(GameEvent::Clock(Clock::new(Time::from_secs(60))));
        let events = [GameEvent::Ended(end), GameEvent::Started(start), GameEvent::Turn];
        events.into_iter().chain(clock).for_each(|it| screen.frontend.handle_event(Time::ZERO, it));
        assert!(
            ["You lose (a line)", "5.A3", "Game 2"].iter().all(|it| screen.shown().contains(it))
        );
        screen.frontend.refresh(Time::from_secs(30));
        assert!(screen.shown().contains("You lose"));
        assert_eq!(screen.type_text("\n"), None);
        assert!(screen.shown().contains("Your turn (x)") && !screen.shown().contains("5.A3"));
    }
}

#[test]
fn a_note_that_comes_with_the_start_is_shown_and_an_older_one_is_not() {
    let mut screen = opening();
    screen.frontend.note("Still calling");
    assert!(screen.shown().contains("Still calling"));
    screen.frontend.note("The series is shorter");
    screen.frontend.note("The clock is shorter");
    let (game, peer, series) = (Game::new(Kind::TicTacToe), String::new(), Series::of(1));
    let start = Start { game, side: Side::First, peer, peer_name: None, series };
    screen.frontend.handle_event(Time::ZERO, GameEvent::Started(start));
    let shown = screen.shown();
    assert!(
        shown.contains("series is shorter\nThe clock is") && !shown.contains("Still"),
        "{shown}"
    );
}

#[test]
fn dragging_a_piece_moves_it() {
    let mut screen = Fixture::new(Kind::Chess, Side::First, "");
    assert_eq!(screen.click('2', 'e'), None);
    assert_eq!(screen.mouse(MouseEventKind::Drag(MouseButton::Left), '3', 'e'), None);
    assert_eq!(screen.mouse(MouseEventKind::Up(MouseButton::Left), '4', 'e'), a_move("e2:e4"));
}

#[test]
fn stepping_back_shows_each_earlier_board_and_plays_nothing() {
    let board = |screen: &mut Fixture| {
        screen.redraw();
        Vec::from_iter(screen.display.screen().rows(0, 36).take(18))
    };
    let after = |moves| board(&mut Fixture::new(Kind::Chess, Side::First, moves));
    let mut screen = Fixture::new(Kind::Chess, Side::First, "e2:e4 e7:e5 g1:f3 b8:c6");
    for (key, moves) in [
        (KeyCode::Char('<'), "e2:e4 e7:e5 g1:f3"),
        (KeyCode::Left, "e2:e4 e7:e5"),
        (KeyCode::Home, ""),
        (KeyCode::Char('>'), "e2:e4"),
        (KeyCode::End, "e2:e4 e7:e5 g1:f3 b8:c6"),
    ] {
        assert_eq!(screen.press([key]), None);
        let pieces = |rows: Vec<String>| rows.concat().replace(|c: char| c.is_ascii(), " ");
        assert_eq!(pieces(board(&mut screen)), pieces(after(moves)), "{moves}");
    }
}

#[test]
fn the_bell_rings_once_when_the_move_is_due_after_a_wait() {
    for (seconds, rings) in [(1, 0), (5, 1)] {
        let mut screen = Fixture::new(Kind::TicTacToe, Side::First, "");
        screen.frontend.use_the_bell();
        let now = Time::ZERO + std::time::Duration::from_secs(seconds);
        screen.frontend.handle_event(now, GameEvent::Turn);
        (0..2).for_each(|_| _ = screen.frontend.refresh(now));
        let bytes: String = screen.frontend.output.0.drain(..).map(|(_, text)| text).collect();
        assert_eq!(bytes.matches('\x07').count(), rings);
    }
}

#[test]
fn chat_that_is_scrolled_back_stays_put_when_more_arrives() {
    let mut screen = opening();
    screen.frontend.model.vocabulary.has_chat = true;
    let hear = |screen: &mut Fixture, text| {
        screen.frontend.handle_event(Time::ZERO, GameEvent::Chat { by: Side::Second, text });
    };
    let in_view = |screen: &mut Fixture| {
        let shown = screen.shown();
        Vec::from_iter((10..40).filter(|number| shown.contains(&format!("line {number}"))))
    };
    (10..40).for_each(|number| hear(&mut screen, format!("line {number}")));
    hear(&mut screen, "hello".into());
    screen.press([KeyCode::PageUp]);
    let before = in_view(&mut screen);
    assert!(!before.is_empty() && !before.contains(&39), "{before:?}");
    hear(&mut screen, "a long one ".repeat(9));
    assert_eq!(in_view(&mut screen), before);
}

#[test]
fn an_invitation_has_a_row_of_its_own_and_stays_with_its_warning() {
    let command = "t3 meet net-48211937-plum-river-oak --game chess --clock 10m+5s";
    let invitation =
        format!("The other player types: {command}\n1\n2\n3\n4\nThis publishes your IP address");
    let mut screen =
        Fixture::waiting(ViewModel::new(Vocabulary::of(Kind::Chess), None), &[&invitation]);
    screen.frontend.show(Report::Caution("--clock is read as seconds".into()));
    screen.redraw();
    screen.frontend.note("Nobody has come yet");
    let shown = screen.shown();
    assert!(shown.lines().any(|row| row.trim_end() == command), "{shown}");
    assert!(shown.contains("This publishes") && shown.contains("Nobody has come"), "{shown}");

    screen.redraw();
    let (game, series) = (Game::new(Kind::Chess), Series::of(1));
    let start = Start { game, side: Side::First, peer: String::new(), peer_name: None, series };
    screen.frontend.handle_event(Time::ZERO, GameEvent::Started(start));
    let shown = screen.shown();
    assert!(shown.contains("read as seconds") && !shown.contains("t3 meet"), "{shown}");
}

#[test]
fn a_saved_game_is_shown_while_its_opponent_is_awaited_with_our_clock_at_our_end() {
    let saved = r#"{"format":"t3 saved game","version":1,"game":"chess","side":"black","games":3,"score":{"wins":0,"losses":1,"draws":0},"moves":["e2:e4"],"clock":{"time_ms":300000,"increment_ms":3000,"left_ms":[301500,300000]},"solo":true,"resigning":false,"offers_draw":false,"unconfirmed":[],"checksum":"9bb0ec8e"}"#;
    let mut model = ViewModel::new(Vocabulary::of(Kind::Chess), None);
    model.show_saved_game(&SavedGame::decode(saved).unwrap());
    let mut screen = Fixture::waiting(model, &[]);
    let shown = screen.shown();
    assert!(
        ["1. e4", "Game 2 of 3", "Waiting to go on"].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
    let is_above =
        |shown: &str, upper, lower| shown.find(upper).unwrap() < shown.find(lower).unwrap();
    assert!(is_above(&shown, "5:02", "5:00") && is_above(&shown, "\n1", "\n8"), "{shown}");
    screen.type_text("flip\n");
    assert!(is_above(&screen.shown(), "5:00", "5:02"));
}

#[test]
fn yes_asks_which_of_two_offers_is_meant() {
    let mut screen = opening();
    let by = screen.frontend.model.side.other();
    let offer = |kind, state| GameEvent::Offer { by, kind, state };
    for kind in [OfferKind::Takeback, OfferKind::Draw] {
        screen.frontend.handle_event(Time::ZERO, offer(kind, OfferState::Made));
    }
    assert_eq!(screen.type_text("yes\n"), None);
    assert!(screen.shown().contains("Which one?"));
    screen.frontend.handle_event(Time::ZERO, offer(OfferKind::Draw, OfferState::Declined));
    assert_eq!(screen.type_text("yes\n"), Some(Command::Special(Special::Takeback)));
}

#[test]
fn the_wait_for_a_rematch_is_renewed_while_an_earlier_position_is_shown() {
    let mut screen = Fixture::new(Kind::TicTacToe, Side::First, "A1 B1 A2 B2 A3");
    screen.frontend.handle_event(Time::ZERO, GameEvent::RematchOpen { until: Time::from_secs(20) });
    for (key, later) in [(KeyCode::Home, Some(Command::Typing)), (KeyCode::End, None)] {
        assert_eq!(screen.press([key]), Some(Command::Typing));
        screen.redraw();
        assert_eq!(screen.frontend.poll_command(), later);
    }
}
