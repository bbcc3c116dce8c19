//! Lines of text between the players.

use std::collections::VecDeque;

use crate::app::protocol::peer::message::{MAX_BYTES, Message};
use crate::app::session::{GameEvent, PlayerState};

const MAX_LINE_BYTES: usize = 4096;
/// A message has its type and a flag before the text.
const MAX_PIECE_BYTES: usize = MAX_BYTES - 2;
/// Chat is refused while this many messages wait for room in the link.
const MAX_WAITING: usize = 1024;

pub fn say(
    line: &str,
    player: &mut PlayerState,
    outgoing: &mut VecDeque<Message>,
) -> Result<(), String> {
    if line.len() > MAX_LINE_BYTES {
        return Err(format!("a line may have at most {MAX_LINE_BYTES} bytes"));
    } else if outgoing.len() >= MAX_WAITING {
        return Err("the earlier lines have not arrived yet: try again when they have".into());
    }
    let mut rest = line;
    while let Some(split) = (1..=MAX_PIECE_BYTES).rev().find_map(|end| rest.split_at_checked(end)) {
        rest = split.1;
        outgoing.push_back(Message::Chat { continues: !rest.is_empty(), text: split.0.into() });
    }
    player.events.push_back(GameEvent::Chat { by: player.side, text: line.into() });
    Ok(())
}

#[derive(Debug, Clone, Default)]
pub struct Chat {
    /// The start of the peer's line.
    partial: String,
    /// The peer has not acknowledged our latest line.
    pub is_on_its_way: bool,
}

impl Chat {
    pub fn receive(&mut self, continues: bool, piece: &str, player: &mut PlayerState) {
        self.partial += piece;
        if !continues || self.partial.len() > MAX_LINE_BYTES {
            let text = std::mem::take(&mut self.partial);
            player.events.push_back(GameEvent::Chat { by: player.side.other(), text });
        }
    }
}
