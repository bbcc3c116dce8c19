//! Lines of text between the players.

use super::PeerSession;
use crate::app::protocol::peer::Features;
use crate::app::protocol::peer::message::{MAX_BYTES, Message};
use crate::app::session::GameEvent;

const MAX_LINE_BYTES: usize = 4096;
/// A message has its type and a flag before the text.
const MAX_PIECE_BYTES: usize = MAX_BYTES - 2;
/// Chat is refused while this many messages wait for room in the link.
const MAX_WAITING: usize = 1024;

impl PeerSession {
    pub(super) fn say(&mut self, line: &str) {
        let objection = match self.objection_to(Features::CHAT, "chat") {
            None if line.len() > MAX_LINE_BYTES => {
                Some(format!("a line may have at most {MAX_LINE_BYTES} bytes"))
            }
            None if self.outgoing.len() >= MAX_WAITING => {
                Some("the earlier lines have not arrived yet: try again when they have".into())
            }
            other => other,
        };
        if let Some(why) = objection {
            return self.state.reject("say", why);
        }
        let mut rest = line;
        while !rest.is_empty() {
            let mut ends = (1..=MAX_PIECE_BYTES).rev();
            let piece;
            (piece, rest) = ends.find_map(|end| rest.split_at_checked(end)).unwrap_or((rest, ""));
            self.outgoing
                .push_back(Message::Chat { continues: !rest.is_empty(), text: piece.into() });
        }
        self.state.events.push_back(GameEvent::Chat { by: self.state.side, text: line.into() });
    }

    pub(super) fn on_chat(&mut self, continues: bool, piece: &str) {
        self.chat += piece;
        if !continues || self.chat.len() > MAX_LINE_BYTES {
            let text = std::mem::take(&mut self.chat);
            self.state.events.push_back(GameEvent::Chat { by: self.state.side.other(), text });
        }
    }
}
