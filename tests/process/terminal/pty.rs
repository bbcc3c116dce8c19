//! A pseudo-terminal with a program in it, and an emulator that shows what a user would see.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};

use pty_process::Size;
use pty_process::blocking::{Command, open};
use rustix::process::{Pid, kill_process};
use rustix::termios::tcgetattr;

use crate::harness::{PATIENCE, Signal, exclusively, scratch_folder};

pub struct Pty {
    master: File,
    child: Child,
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
        // A child of another test must not inherit the terminal, and keep it open.
        let (master, modes, child) = exclusively(|| {
            let (master, slave) = open().unwrap();
            master.resize(Size::new(24, 80)).unwrap();
            let modes = format!("{:?}", tcgetattr(&master).unwrap());
            let command = Command::new(program).args(arguments).env_clear();
            let command = command.env("XDG_STATE_HOME", scratch_folder());
            let child = command.envs(environment.iter().copied()).spawn(slave).unwrap();
            (File::from(OwnedFd::from(master)), modes, child)
        });
        let (mut reader, (sender, output)) = (master.try_clone().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while reader
                .read(&mut buffer)
                .is_ok_and(|n| n > 0 && sender.send(buffer[..n].to_vec()).is_ok())
            {}
        });
        let display = vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0);
        Self { master, child, output, display, modes }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.display.screen()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn press(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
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
    /// If a signal ended the program, the status is minus its number.
    #[track_caller]
    pub fn finish(&mut self) -> (i32, String) {
        while let Ok(bytes) = self.output.recv_timeout(PATIENCE) {
            self.display.process(&bytes);
        }
        let status = self.child.wait().unwrap();
        let status = status.code().unwrap_or_else(|| -status.signal().unwrap());
        self.assert_restored();
        (status, self.screen().contents())
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        let screen = self.display.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", tcgetattr(&self.master).unwrap()), self.modes);
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // Until it has gone, it still holds the lock on its saved game.
            self.child.kill().and_then(|()| self.child.wait()).ok();
        }
    }
}
