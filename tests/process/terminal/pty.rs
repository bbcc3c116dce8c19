//! A pseudo-terminal with a program in it, and an emulator that shows what a user would see.

use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, kill_process};

use crate::harness::{PATIENCE, Signal, exclusively};

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    display: vt100::Parser,
    /// The line discipline before the program started.
    modes: String,
}

impl Pty {
    pub fn run(program: &str, arguments: &str, environment: &[(&str, &str)]) -> Self {
        Self::start(program, &Vec::from_iter(arguments.split_whitespace()), environment)
    }

    /// Runs a script in a shell that has job control.
    pub fn shell(script: &str) -> Self {
        Self::start("/bin/sh", &["-m", "-c", script], &[("PATH", "/bin:/usr/bin")])
    }

    fn start(program: &str, arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let pty = native_pty_system()
            .openpty(PtySize { rows: 24, cols: 80, ..PtySize::default() })
            .unwrap();
        let modes = format!("{:?}", pty.master.get_termios().unwrap());
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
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

    pub fn screen(&self) -> &vt100::Screen {
        self.display.screen()
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap();
        kill_process(pid, signal).unwrap();
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn wait_for(&mut self, words: &str) {
        while !self.display.screen().contents().contains(words) {
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
                panic!("no {words:?} in\n{}", self.display.screen().contents());
            };
            self.display.process(&bytes);
        }
    }

    /// Checks that the terminal is as it was, and returns the status and what is left on it.
    #[track_caller]
    pub fn finish(&mut self) -> (u32, String) {
        while let Ok(bytes) = self.output.recv_timeout(PATIENCE) {
            self.display.process(&bytes);
        }
        let status = self.child.wait().unwrap().exit_code();
        self.assert_restored();
        (status, self.screen().contents())
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        let screen = self.display.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.master.get_termios().unwrap()), self.modes);
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}
