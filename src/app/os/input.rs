//! Stdin, read by a thread: epoll refuses files, and a terminal's flags are shared with the shell.

use std::io;
use std::io::{ErrorKind, IsTerminal, Read};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::reactor::{Poster, Reactor, spawn};

pub enum InputEvent {
    Bytes(Vec<u8>),
    Terminal(crossterm::event::Event),
    Ended(Option<io::Error>),
}

pub struct Input(Receiver<InputEvent>);

impl Input {
    pub fn lines(reactor: &Reactor) -> io::Result<Self> {
        Self::start(reactor, read_bytes)
    }

    pub fn keys(reactor: &Reactor) -> io::Result<Self> {
        Self::start(reactor, |poster| {
            while poster.post(InputEvent::Terminal(crossterm::event::read()?)) {}
            Ok(())
        })
    }

    fn start(
        reactor: &Reactor,
        read: fn(&Poster<InputEvent>) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (poster, receiver) = reactor.mailbox();
        spawn("input", move || {
            let was_terminal = io::stdin().is_terminal();
            let error = read(&poster).err();
            if was_terminal && (error.is_some() || !io::stdin().is_terminal()) {
                super::terminal::hang_up();
            }
            poster.post(InputEvent::Ended(error));
        })?;
        Ok(Self(receiver))
    }

    pub fn poll(&self) -> Option<InputEvent> {
        self.0.try_recv().ok()
    }
}

fn read_bytes(poster: &Poster<InputEvent>) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        match io::stdin().read(&mut buffer) {
            Ok(count) if count > 0 && poster.post(InputEvent::Bytes(buffer[..count].into())) => {}
            Ok(_) => return Ok(()),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                std::thread::sleep(Duration::from_millis(50));
            }
            Err(error) => return Err(error),
        }
    }
}
