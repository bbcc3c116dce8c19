//! Both interfaces in a real pseudo-terminal.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{Receiver, channel};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, kill_process};

use crate::harness::{BINARY, PATIENCE, Signal, T3, assert_agree, exclusively, pair};

struct Terminal {
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    display: vt100::Parser,
    /// The line discipline before the program started.
    modes: String,
}

impl Terminal {
    fn run(program: &str, arguments: &str, environment: &[(&str, &str)]) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize { rows: 24, cols: 80, ..PtySize::default() })
            .unwrap();
        let modes = format!("{:?}", pty.master.get_termios().unwrap());
        let mut command = CommandBuilder::new(program);
        command.args(arguments.split_whitespace());
        command.env_clear();
        environment.iter().for_each(|(name, value)| command.env(name, value));
        let child = exclusively(|| pty.slave.spawn_command(command).unwrap());
        let (mut reader, (sender, output)) = (pty.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while reader
                .read(&mut buffer)
                .is_ok_and(|n| n > 0 && sender.send(buffer[..n].to_vec()).is_ok())
            {}
        });
        let (keyboard, display) = (
            pty.master.take_writer().unwrap(),
            vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0),
        );
        Self { master: pty.master, child, keyboard, output, display, modes }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn wait_for(&mut self, words: &str) {
        while !self.display.screen().contents().contains(words) {
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
                panic!("no {words:?} in\n{}", self.display.screen().contents());
            };
            self.display.process(&bytes);
        }
    }

    /// Checks that the terminal is as it was, and returns the status and what is left on it.
    #[track_caller]
    fn finish(&mut self) -> (u32, String) {
        while let Ok(bytes) = self.output.recv_timeout(PATIENCE) {
            self.display.process(&bytes);
        }
        let status = self.child.wait().unwrap().exit_code();
        let screen = self.display.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.master.get_termios().unwrap()), self.modes);
        (status, screen.contents())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}

#[test]
fn the_full_screen_plays_by_keys_typing_and_mouse_and_is_restored() {
    let [x, o] = pair();
    let mut terminal = Terminal::run(BINARY, &format!("{x} --tui -vv"), &[]);
    let _o = T3::fed(&format!("{o} --name Grace"), "B1 B2");
    terminal.wait_for("Your turn (x)");
    assert!(terminal.display.screen().alternate_screen());
    terminal.press("\x1b[A\x1b[D\r");
    terminal.wait_for("2.B1");
    terminal.press("a2\r");
    terminal.wait_for("4.B2");
    terminal.press("\x1b[<0;33;4M");
    terminal.wait_for("Press any key");
    let shown = terminal.display.screen().contents();
    assert!(
        shown.contains("You win") && shown.contains("o Grace") && !shown.contains("DEBUG"),
        "{shown}"
    );
    terminal.press(" ");
    assert_eq!(terminal.finish(), (0, "You win (three in a row)".into()));
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_and_signals() {
    for (signal, status) in [(None, 130), (Some(Signal::TERM), 143), (Some(Signal::HUP), 1)] {
        let mut terminal = Terminal::run(BINARY, "solo --tui", &[]);
        terminal.wait_for("Your turn");
        let pid = Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
        match signal {
            Some(signal) => kill_process(pid, signal).unwrap(),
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
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(BINARY);
    command.args(x.split(' '));
    command.set_controlling_tty(false);
    let mut child = exclusively(|| pty.slave.spawn_command(command).unwrap());
    let lines = BufReader::new(pty.master.try_clone_reader().unwrap()).lines();
    assert!(lines.map(Result::unwrap).any(|line| line.contains("turn")));
    drop(pty);
    child.wait().unwrap();
    assert_agree(survivor, T3::start(&format!("{x} --bot")));
}

#[test]
fn the_terminal_is_restored_after_a_panic() {
    if std::env::var_os("T3_TEST_PANIC").is_some() {
        let _full_screen = t3::app::os::terminal::FullScreen::enter().unwrap();
        // On another thread, so that nothing unwinds through the guard.
        return std::thread::spawn(|| panic!("on purpose")).join().unwrap();
    }
    let this_test = std::env::current_exe().unwrap();
    let arguments = "restored_after_a_panic --nocapture";
    let (status, shown) =
        Terminal::run(this_test.to_str().unwrap(), arguments, &[("T3_TEST_PANIC", "1")]).finish();
    assert!(status == 101 && shown.contains("on purpose"), "{shown}");
}

#[test]
fn the_line_interface_prompts_marks_the_board_and_drops_a_move_out_of_turn() {
    for no_colour in ["", "1"] {
        let [x, o] = pair();
        let (mut terminal, mut x) =
            (Terminal::run(BINARY, &o, &[("NO_COLOR", no_colour)]), T3::start(&x));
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
            terminal.display.screen().cell(row, column).unwrap().fgcolor() != vt100::Color::Default
        };
        assert_eq!(cells.any(is_coloured), no_colour.is_empty());
    }
}
