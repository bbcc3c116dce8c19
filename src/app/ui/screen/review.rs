//! Looking back: at an earlier position, and at earlier lines of the side panel.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::app::ui::{Stage, ViewModel};

#[derive(Debug, Default)]
pub(super) struct Review {
    /// The board shows the position after so many moves. `None` follows the game.
    pub position: Option<usize>,
    /// How many rows are hidden below each panel. Without one, the moves follow the board.
    pub moves_scroll: Option<usize>,
    pub chat_scroll: usize,
    pub trace_scroll: usize,
}

impl Review {
    pub fn follow_the_game(&mut self) {
        self.position = None;
        self.moves_scroll = None;
    }

    /// Tells whether the key was one that steps through the moves.
    pub fn press(&mut self, model: &ViewModel, key: KeyEvent) -> bool {
        let last = model.notation.len();
        let shown = self.position.unwrap_or(last);
        // In play, the plain arrows move the cursor on the board.
        let arrows_step = model.stage != Stage::Playing
            || self.position.is_some()
            || key.modifiers.contains(KeyModifiers::SHIFT);
        let wanted = match key.code {
            KeyCode::Char('<' | ',') => shown.saturating_sub(1),
            KeyCode::Char('>' | '.') => shown + 1,
            KeyCode::Left if arrows_step => shown.saturating_sub(1),
            KeyCode::Right if arrows_step => shown + 1,
            KeyCode::Home => 0,
            KeyCode::End => last,
            KeyCode::Esc if self.position.is_some() => last,
            _ => return false,
        };
        self.position = Some(wanted).filter(|&wanted| wanted < last);
        self.moves_scroll = None;
        true
    }

    /// The game as the board should show it, if that is not as it stands.
    pub fn earlier(&self, model: &ViewModel) -> Option<ViewModel> {
        let (count, mut earlier) = (self.position?, model.clone());
        earlier.go_back_to(count);
        Some(earlier)
    }
}
