//! Both views in a real pseudo-terminal.

mod evening;
mod pty;
mod resume;

use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;

use pty::Pty;

use crate::harness::{BINARY, Signal, T3, assert_agree, command, exclusively, pair, scratch_file};

#[test]
fn the_full_screen_plays_by_keys_typing_and_mouse_and_is_restored() {
    let [x, o] = pair();
    let mut terminal = Pty::run(BINARY, &format!("{x} --tui -vv"), &[]);
    let _o = T3::fed(&format!("{o} --name Grace"), "B1 B2");
    terminal.wait_for("Your turn (x)");
    assert!(terminal.screen().alternate_screen());
    terminal.press("\x1b[A\x1b[D\r");
    terminal.wait_for("2.B1");
    terminal.press("a2\r");
    terminal.wait_for("4.B2");
    terminal.press("\x1b[<0;33;4M");
    terminal.wait_for("Press any key");
    let shown = terminal.screen().contents();
    assert!(
        shown.contains("You win") && shown.contains("o Grace") && !shown.contains("DEBUG"),
        "{shown}"
    );
    terminal.press(" ");
    assert_eq!(terminal.finish(), (0, "You win (three in a row)".into()));
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_and_signals() {
    for (signal, status) in [(None, 130), (Some(Signal::TERM), 143), (Some(Signal::HUP), -1)] {
        let mut terminal = Pty::run(BINARY, "solo --tui", &[]);
        terminal.wait_for("Your turn");
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("\x03"),
        }
        assert_eq!(terminal.finish().0, status);
    }
}

#[test]
fn a_terminal_that_closes_leaves_the_game_to_be_resumed() {
    let [x, o] = pair().map(|side| format!("{side} --json"));
    let survivor = T3::start(&format!("{o} --bot"));
    // With no SIGHUP at all, only the dead terminal can tell it.
    let (master, mut child) = exclusively(|| {
        let (master, slave) = pty_process::blocking::open().unwrap();
        let copy = || slave.as_fd().try_clone_to_owned().unwrap();
        (master, command(&x).stdin(copy()).stdout(copy()).stderr(copy()).spawn().unwrap())
    });
    // The terminal closes with its reader.
    let lines = BufReader::new(master).lines();
    assert!(lines.map(Result::unwrap).any(|line| line.contains("turn")));
    child.wait().unwrap();
    assert_agree(survivor, T3::start(&format!("{x} --bot")));
}

#[test]
fn the_terminal_is_restored_after_a_panic() {
    if std::env::var_os("T3_TEST_PANIC").is_some() {
        use t3::app::os::terminal::{Terminal, TerminalUse};
        let _full_screen = Terminal::take(TerminalUse::FullScreen).unwrap();
        // On another thread, so that nothing unwinds through the guard.
        return std::thread::spawn(|| panic!("on purpose")).join().unwrap();
    }
    let this_test = std::env::current_exe().unwrap();
    let arguments = "restored_after_a_panic --nocapture";
    let (status, shown) =
        Pty::run(this_test.to_str().unwrap(), arguments, &[("T3_TEST_PANIC", "1")]).finish();
    assert!(status == 101 && shown.contains("on purpose"), "{shown}");
}

#[test]
fn the_line_view_prompts_marks_the_board_and_drops_a_move_out_of_turn() {
    for no_colour in ["", "1"] {
        let [x, o] = pair();
        let (mut terminal, mut x) =
            (Pty::run(BINARY, &o, &[("NO_COLOR", no_colour)]), T3::start(&x));
        terminal.wait_for("Waiting for x 0:0");
        terminal.press("C3\n");
        terminal.wait_for("It's not your turn");
        x.type_line("A1");
        terminal.wait_for("Your turn (o) >");
        terminal.wait_for("A [x] .  .");
        x.signal(Signal::STOP);
        terminal.press("b1\n");
        terminal.wait_for("B1* unacknowledged");
        x.signal(Signal::CONT);
        x.type_line("A2 A3");
        terminal.wait_for("Your turn (o) > b1\no plays B1");
        terminal.wait_for("x [x] .");
        terminal.press("B2\n");
        let (status, shown) = terminal.finish();
        assert!(
            status == 0
                && shown.contains("A *x**x**x*")
                && shown.ends_with("You lose (three in a row)"),
            "{shown}"
        );
        let mut cells = (0..24).flat_map(|row| (0..20).map(move |column| (row, column)));
        let is_coloured = |(row, column)| {
            terminal.screen().cell(row, column).unwrap().fgcolor() != vt100::Color::Default
        };
        assert_eq!(cells.any(is_coloured), no_colour.is_empty());
    }
}

#[test]
fn two_friends_chat_agree_a_draw_and_play_a_rematch_with_one_view_each() {
    let [white, black] = pair().map(|side| format!("{side} --game chess --clock 10m"));
    let mut lines = Pty::run(BINARY, &format!("{white} --name Ada"), &[]);
    let mut screen = Pty::run(BINARY, &format!("{black} --tui"), &[]);
    lines.wait_for("Your turn (white) [you ");
    lines.press("e4\rsay good luck # really\rdraw\r");
    for words in ["1. e4", "Ada: good luck # really", "white offers a draw"] {
        screen.wait_for(words);
    }
    screen.press("draw\r");
    screen.wait_for("Draw (agreement). Type rematch");
    screen.press("rematch\r");
    lines.wait_for("black offers a rematch");
    lines.press("rematch\r");
    for (white, black) in [("1. f3", "e5"), ("2. g4", "Qh4#")] {
        screen.wait_for("Your turn (white)");
        screen.press(&format!("{white}\r"));
        lines.wait_for(&format!("white plays {white}"));
        lines.press(&format!("{black}\r"));
        screen.wait_for(black);
    }
    screen.wait_for("You lose (checkmate). Type rematch");
    lines.wait_for("Score: 1 won, 0 lost, 1 drawn\nType rematch");
    lines.press("\r");
    assert_eq!(lines.finish().0, 0);
    screen.wait_for("Press any key to leave");
    screen.press("\r");
    let (status, shown) = screen.finish();
    let lines = "You lose (checkmate)\nScore: 0 won, 1 lost, 1 drawn\nThe record of the game is in";
    assert!(status == 0 && shown.starts_with(lines), "{shown}");
}

#[test]
fn what_is_typed_stays_in_view_and_can_be_edited() {
    let [x, o] = pair();
    let (mut terminal, mut x) = (Pty::run(BINARY, &o, &[]), T3::start(&x));
    terminal.wait_for("Waiting for x");
    terminal.press("junk\x15a");
    terminal.wait_for("> a");
    x.type_line(&format!("B2 say {}", "abcdefgh ".repeat(9)));
    terminal.wait_for("abcdefgh\nabcdefgh\nYour turn (o) > a");
    terminal.press("1\x1b[D\x7fc\r");
    x.stdout.wait_for("o plays C1");
    x.type_line("A1");
    terminal.wait_for("x plays A1");
    terminal.press("\x1b[200~c3\rwould block\r\x1b[201~");
    terminal.wait_for("Your turn (o) > c3 would block");
    terminal.press("\x17\x17\r");
    x.stdout.wait_for("o plays C3");
    x.type_line("A2");
    terminal.wait_for("x plays A2");
    terminal.press("\x04");
    assert_eq!(terminal.finish().0, 5);
}

#[test]
fn a_long_paste_that_arrives_as_keys_plays_nothing() {
    let mut terminal = Pty::run(BINARY, "solo", &[]);
    terminal.wait_for("Your turn");
    terminal.press(&format!("{}9\r", "Do not play b2 yet, I think.\r\r".repeat(50)));
    terminal.wait_for("o plays");
    assert!(terminal.screen().contents().contains("x plays C3"));
}

#[test]
fn ctrl_z_gives_the_terminal_back_and_fg_redraws() {
    for view in ["", "--tui"] {
        let pause = r"echo stopped; read line; printf '\033[2Jcleared\n'";
        let mut terminal = Pty::shell(&format!("'{BINARY}' solo {view}; {pause}; fg"));
        terminal.wait_for("Your turn");
        terminal.press("b");
        terminal.wait_for("> b");
        terminal.press("\x1a");
        terminal.wait_for("stopped");
        terminal.assert_restored();
        terminal.press("\r");
        if view.is_empty() {
            terminal.wait_for("cleared");
        }
        terminal.wait_for("Your turn (x) > b");
        assert_eq!(terminal.screen().alternate_screen(), view == "--tui");
        terminal.press("\x15quit\r");
        assert_eq!(terminal.finish().0, 5);
    }
}

#[test]
fn the_locale_the_terminal_type_and_the_users_editing_keys_are_honoured() {
    for view in ["", "--tui"] {
        let settings = "stty kill ^X; LANG=en_US.UTF-8 LC_ALL=C TERM=vt100";
        let mut terminal = Pty::shell(&format!("{settings} '{BINARY}' solo --game chess {view}"));
        terminal.wait_for("Your turn");
        terminal.press("junk\x18Nf3\r");
        terminal.wait_for("1. Nf3");
        let formatted = terminal.screen().contents_formatted();
        assert!(formatted.is_ascii() && !formatted.contains("38;5"), "{formatted}");
    }
}

#[test]
fn a_hang_up_saves_the_unfinished_game_and_a_failed_save_outlasts_the_screen() {
    let solo = "solo --game chess --opponent random --no-save --pgn";
    for view in ["", "--tui"] {
        let file = scratch_file("");
        let mut terminal = Pty::run(BINARY, &format!("{solo} {} {view}", file.display()), &[]);
        terminal.wait_for("Your turn");
        terminal.press("Nf3\r");
        terminal.wait_for("1. Nf3");
        terminal.signal(Signal::HUP);
        terminal.finish();
        let pgn = std::fs::read_to_string(file).unwrap();
        assert!(pgn.contains("1. Nf3 ") && pgn.ends_with("{interrupted} *\n\n"), "{pgn}");
    }
    if cfg!(target_os = "linux") {
        let mut terminal = Pty::run(BINARY, &format!("{solo} /dev/full --tui"), &[]);
        terminal.wait_for("Your turn");
        terminal.press("resign\r");
        terminal.wait_for("Enter to leave");
        terminal.press("\r");
        let (status, shown) = terminal.finish();
        assert!(status == 1 && shown.contains("{resignation} 0-1"), "{status} {shown}");
    }
}
