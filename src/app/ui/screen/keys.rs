//! Decides what a key, a paste or a click is for: the help, a finished game, or the controls.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::Position;

use super::ScreenView;
use super::layout::Layout;
use crate::app::ui::ViewModel;

impl ScreenView {
    /// Returns the line that the event completes.
    pub(super) fn on_input(&mut self, model: &ViewModel, event: Event) -> Option<String> {
        match event {
            Event::Resize(columns, rows) => self.resize(columns, rows),
            Event::Key(key) => return self.on_key(model, key),
            Event::Paste(text) if !self.finished => self.controls.paste(&text),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Down(MouseButton::Left) => {
                return self.on_click(model, Position::new(mouse.column, mouse.row));
            }
            _ => {}
        }
        None
    }

    fn on_key(&mut self, model: &ViewModel, key: KeyEvent) -> Option<String> {
        let is_spare = std::mem::take(&mut self.expects_spare_enter) && key.code == KeyCode::Enter;
        let is_typing = !self.controls.editor.text().is_empty() && !self.finished;
        if is_spare || std::mem::take(&mut self.shows_help) {
            return None;
        }
        // The key that clears a finished game may also start a line, but it never plays a square.
        let starts_line = matches!(key.code, KeyCode::Char(c) if c != ' ') && !self.finished;
        if !is_typing && self.finished_game.take().is_some() && !starts_line {
            return None;
        }
        match key.code {
            KeyCode::Char('l') if key.modifiers == KeyModifiers::CONTROL => self.shown = None,
            KeyCode::Tab => self.shows_trace = !self.shows_trace,
            _ if self.finished => self.dismissed = true,
            KeyCode::F(1) => self.shows_help = true,
            KeyCode::Char('?') if !is_typing => self.shows_help = true,
            _ => return self.controls.press(model, key),
        }
        None
    }

    fn on_click(&mut self, model: &ViewModel, position: Position) -> Option<String> {
        self.expects_spare_enter = false;
        let was_covered =
            std::mem::take(&mut self.shows_help) || self.finished_game.take().is_some();
        if was_covered || self.finished || model.rematch_until.is_some() {
            return None;
        }
        let square = Layout::new(self.area, model, &self.message)?.board.at(position)?;
        self.controls.click(model, square)
    }
}
