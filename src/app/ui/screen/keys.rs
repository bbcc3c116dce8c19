//! Decides what a key, a paste or a click is for: the help, looking back, a finished game, or the controls.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::ScreenView;
use super::sidebar;
use crate::app::ui::ViewModel;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Panel {
    /// The diagram if it is shown, and otherwise the chat.
    Lowest,
    At(Position),
}

const WHEEL_ROWS: isize = 1;
const PAGE_ROWS: isize = 3;

impl ScreenView {
    /// Returns the line that the event completes.
    pub(super) fn on_input(&mut self, model: &ViewModel, event: Event) -> Option<String> {
        match event {
            Event::Resize(columns, rows) => self.resize(columns, rows),
            Event::Key(key) => return self.on_key(model, key),
            Event::Paste(text) if !self.finished => self.controls.paste(&text),
            Event::Mouse(mouse) => {
                let position = Position::new(mouse.column, mouse.row);
                match mouse.kind {
                    MouseEventKind::Down(MouseButton::Left) => {
                        return self.on_click(model, position);
                    }
                    MouseEventKind::Up(MouseButton::Left) => {
                        let square = self.layout(model)?.board.at(position);
                        return self.controls.release(model, square);
                    }
                    MouseEventKind::ScrollUp => self.scroll(model, Panel::At(position), WHEEL_ROWS),
                    MouseEventKind::ScrollDown => {
                        self.scroll(model, Panel::At(position), -WHEEL_ROWS)
                    }
                    _ => {}
                }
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
        if let KeyCode::PageUp | KeyCode::PageDown = key.code {
            self.scroll(
                model,
                Panel::Lowest,
                if key.code == KeyCode::PageUp { PAGE_ROWS } else { -PAGE_ROWS },
            );
            return None;
        } else if !is_typing && self.review.press(self.finished_game.as_ref().unwrap_or(model), key)
        {
            self.controls.reset();
            return None;
        }
        // A move is made at the board as it stands.
        self.review.follow_the_game();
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

    pub(super) fn sidebar_area(&self, model: &ViewModel) -> Option<Rect> {
        self.layout(model)?.sidebar
    }

    /// Goes so many `rows` back in a panel.
    fn scroll(&mut self, model: &ViewModel, panel: Panel, rows: isize) {
        let model = self.finished_game.as_ref().unwrap_or(model);
        let Some(area) = self.sidebar_area(model) else { return };
        let [moves, chat, trace] = sidebar::scrolling(self, model, area);
        let is_over = |area: Rect| matches!(panel, Panel::At(at) if area.contains(at));
        if (panel == Panel::Lowest && self.shows_trace) || is_over(trace.area) {
            self.review.trace_scroll =
                trace.hidden.saturating_add_signed(rows).min(trace.most_hidden);
        } else if panel == Panel::Lowest || is_over(chat.area) {
            self.review.chat_scroll = chat.hidden.saturating_add_signed(rows).min(chat.most_hidden);
        } else if is_over(moves.area) {
            self.review.moves_scroll =
                Some(moves.hidden.saturating_add_signed(rows).min(moves.most_hidden));
        }
    }

    fn on_click(&mut self, model: &ViewModel, position: Position) -> Option<String> {
        self.expects_spare_enter = false;
        let was_covered =
            std::mem::take(&mut self.shows_help) || self.finished_game.take().is_some();
        let was_covered = was_covered | self.review.position.take().is_some();
        if was_covered || self.finished || model.rematch_until.is_some() {
            return None;
        }
        let square = self.layout(model)?.board.at(position)?;
        self.controls.click(model, square)
    }
}
