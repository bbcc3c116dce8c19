//! Puts `--save` in front of a channel. The game is on the disk before any datagram tells of it,
//! so a move that was acknowledged survives a crash.

use super::{Channel, Tap};
use crate::Time;
use crate::app::failure::Failure;
use crate::app::os::save_file::SaveFile;
use crate::app::session::Protocol;

pub struct SavingChannel<C> {
    channel: C,
    file: SaveFile,
    /// Why the file is out of date.
    trouble: Option<String>,
}

impl<C: Channel> SavingChannel<C> {
    pub fn new(channel: C, file: SaveFile) -> Self {
        Self { channel, file, trouble: None }
    }

    /// A full disk does not end the game: both sides still have it.
    fn save(&mut self) {
        let snapshot = self.channel.protocol().snapshot();
        let Some(content) = snapshot.filter(|content| *content != self.file.content) else {
            return;
        };
        let error = self.file.replace(content).err();
        let trouble = error.map(|error| format!("cannot save to {}: {error}", self.file.name));
        let news = match (&self.trouble, &trouble) {
            (None, Some(why)) => {
                Some(format!("t3: {why}. The game goes on, but do not stop both sides."))
            }
            (Some(_), None) => Some(format!("The game is saved in {} again.", self.file.name)),
            _ => None,
        };
        self.channel.tap().warn(news);
        self.trouble = trouble;
    }
}

impl<C: Channel> Channel for SavingChannel<C> {
    fn protocol(&mut self) -> &mut dyn Protocol {
        self.channel.protocol()
    }

    fn tap(&mut self) -> &mut Tap {
        self.channel.tap()
    }

    fn receive(&mut self, now: Time, is_backed_up: bool) -> bool {
        self.channel.receive(now, is_backed_up)
    }

    fn transmit(&mut self, now: Time) -> Result<(), Failure> {
        self.save();
        self.channel.transmit(now)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        self.save();
        let Some(why) = &self.trouble else { return Ok(()) };
        let snapshot = self.channel.protocol().snapshot().unwrap_or_default();
        let content = String::from_utf8_lossy(&snapshot);
        Err(Failure::local(format!(
            "{why}. To keep the game, put this line in a file:\n{}",
            content.trim_end()
        )))
    }

    fn poll_timeout(&mut self) -> Option<Time> {
        self.channel.poll_timeout()
    }
}
