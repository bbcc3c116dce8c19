//! Keys and clicks. All of them come down to a line that could have been typed.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::layout::Squares;
use crate::app::ui::{ScreenAction, Stage, ViewModel};

const MAX_TYPED: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Controls {
    pub typed: String,
    pub shows_help: bool,
    /// Row and column. Until it is moved, it is in the middle.
    cursor: Option<(u16, u16)>,
    /// The square of the piece that is about to move.
    picked: Option<String>,
    /// A typed move is played at once, and out of habit an Enter may follow it.
    expects_spare_enter: bool,
}

impl Controls {
    pub fn cursor(&self, count: u16) -> (u16, u16) {
        self.cursor.unwrap_or((count / 2, count / 2))
    }

    pub fn is_picked(&self, square: &str) -> bool {
        self.picked.as_deref() == Some(square)
    }

    pub fn is_spare_enter(&mut self, key: KeyEvent) -> bool {
        std::mem::take(&mut self.expects_spare_enter) && key.code == KeyCode::Enter
    }

    pub fn press(&mut self, model: &ViewModel, key: KeyEvent) -> Option<ScreenAction> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(ScreenAction::Interrupt);
        }
        if std::mem::take(&mut self.shows_help) {
            return None;
        }
        let count = model.game.grid(model.side).rows.len() as u16;
        let (row, column) = self.cursor(count);
        match key.code {
            KeyCode::Up => self.cursor = Some((row.saturating_sub(1), column)),
            KeyCode::Down => self.cursor = Some(((row + 1).min(count - 1), column)),
            KeyCode::Left => self.cursor = Some((row, column.saturating_sub(1))),
            KeyCode::Right => self.cursor = Some((row, (column + 1).min(count - 1))),
            KeyCode::Enter if model.rematch_until.is_some() => {
                return Some(ScreenAction::Line(std::mem::take(&mut self.typed)));
            }
            KeyCode::Enter | KeyCode::Char(' ') if self.typed.is_empty() => {
                return self.choose(model, (row, column));
            }
            KeyCode::Enter => return Some(ScreenAction::Line(std::mem::take(&mut self.typed))),
            KeyCode::Esc => (self.typed, self.picked) = (String::new(), None),
            KeyCode::Backspace => drop(self.typed.pop()),
            KeyCode::Char('?') | KeyCode::F(1) => self.shows_help = true,
            KeyCode::Char(letter) if !letter.is_control() && self.typed.len() < MAX_TYPED => {
                self.typed.push(letter);
                let action = self.submit_if_complete(model);
                self.expects_spare_enter = action.is_some();
                return action;
            }
            _ => {}
        }
        None
    }

    pub fn click(
        &mut self,
        model: &ViewModel,
        board: &Squares,
        mouse: MouseEvent,
    ) -> Option<ScreenAction> {
        if mouse.kind != MouseEventKind::Down(MouseButton::Left)
            || std::mem::take(&mut self.shows_help)
        {
            return None;
        }
        let square = board.at(Position::new(mouse.column, mouse.row))?;
        (self.cursor, self.expects_spare_enter) = (Some(square), false);
        self.choose(model, square)
    }

    fn choose(&mut self, model: &ViewModel, (row, column): (u16, u16)) -> Option<ScreenAction> {
        let grid = model.game.grid(model.side);
        let cell = grid.rows.get(usize::from(row))?.get(usize::from(column))?;
        self.typed = match self.picked.take() {
            _ if !model.game.kind().info().moves_pieces => cell.name.clone(),
            Some(from) if from == cell.name => String::new(),
            _ if cell.owner == Some(model.side) => {
                self.picked = Some(cell.name.clone());
                String::new()
            }
            Some(from) => format!("{from}:{}", cell.name),
            None => String::new(),
        };
        self.submit_if_complete(model)
    }

    /// A promotion is not complete: it waits for a letter, or Enter for a queen.
    pub fn awaits_promotion(&self, model: &ViewModel) -> bool {
        model.game.kind().parse_move(&self.typed).is_ok_and(|text| {
            model.game.legal_moves().iter().any(|legal| legal.starts_with(&text) && *legal != text)
        })
    }

    fn submit_if_complete(&mut self, model: &ViewModel) -> Option<ScreenAction> {
        let is_move = model.game.kind().parse_move(&self.typed).is_ok();
        // With no game to lose, quitting needs no second key.
        let is_idle_quit = self.typed == "q" && model.stage != Stage::Playing;
        (is_idle_quit || is_move && !self.awaits_promotion(model)).then(|| {
            self.picked = None;
            ScreenAction::Line(std::mem::take(&mut self.typed))
        })
    }
}
