//! Draws the board.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};

use super::controls::Controls;
use super::layout::Squares;
use crate::app::ui::{Stage, ViewModel};
use crate::game::{Cell, Side};

const BIG_X: [&str; 3] = ["▀▄ ▄▀", "  █  ", "▄▀ ▀▄"];
const BIG_O: [&str; 3] = ["▄▀▀▀▄", "█   █", "▀▄▄▄▀"];
const CHEQUERS: [Color; 2] = [Color::Indexed(137), Color::Indexed(94)];
const LAST_MOVE: Color = Color::Indexed(65);
const FAINT: Style = Style::new().add_modifier(Modifier::DIM);

pub(super) fn colour(side: Side) -> Color {
    [Color::Cyan, Color::Yellow][side as usize]
}

pub(super) fn draw(model: &ViewModel, controls: &Controls, squares: &Squares, buffer: &mut Buffer) {
    let grid = model.game.grid(model.side);
    let cursor = controls.cursor(squares.count);
    for (row, column) in squares.all() {
        let rect = squares.rect(row, column);
        let cell = &grid.rows[usize::from(row)][usize::from(column)];
        let (middle_x, middle_y) = middle(rect);
        if row == 0 {
            buffer[(middle_x, rect.y - 1)].set_char(grid.column_labels[usize::from(column)]);
        }
        if column == 0 {
            buffer[(rect.x - 2, middle_y)].set_char(grid.row_labels[usize::from(row)]);
        }
        if squares.rule > 0 {
            draw_rules(rect, row > 0, column > 0, buffer);
        }
        let mut style = style(model, cell, usize::from(row + column) % 2);
        if cell.decisive || controls.is_picked(&cell.name) {
            style = style.add_modifier(Modifier::REVERSED);
        }
        buffer.set_style(rect, style);
        draw_symbol(cell.symbol, rect, buffer);
        if cursor == (row, column) && model.stage == Stage::Playing {
            draw_cursor(rect, buffer);
        }
    }
}

fn middle(rect: Rect) -> (u16, u16) {
    (rect.x + rect.width / 2, rect.y + (rect.height - 1) / 2)
}

fn style(model: &ViewModel, cell: &Cell, shade: usize) -> Style {
    let just_played = model.was_just_played(&cell.name);
    if model.game.kind().info().moves_pieces {
        let ink = if cell.owner == Some(Side::First) { 231 } else { 16 };
        let ground = if just_played { LAST_MOVE } else { CHEQUERS[shade] };
        return Style::new().fg(Color::Indexed(ink)).bg(ground).add_modifier(Modifier::BOLD);
    }
    match cell.owner {
        Some(side) if just_played && !cell.decisive => {
            Style::new().fg(colour(side)).bg(Color::Indexed(238)).add_modifier(Modifier::BOLD)
        }
        Some(side) => Style::new().fg(colour(side)),
        None => FAINT,
    }
}

fn draw_rules(rect: Rect, above: bool, left: bool, buffer: &mut Buffer) {
    if above {
        buffer.set_string(rect.x, rect.y - 1, "─".repeat(rect.width.into()), FAINT);
    }
    if left {
        (rect.y..rect.bottom()).for_each(|y| buffer.set_string(rect.x - 1, y, "│", FAINT));
    }
    if above && left {
        buffer.set_string(rect.x - 1, rect.y - 1, "┼", FAINT);
    }
}

fn draw_symbol(symbol: char, rect: Rect, buffer: &mut Buffer) {
    let (x, y) = middle(rect);
    let art = match symbol {
        'x' if rect.width >= 7 && rect.height >= 3 => BIG_X,
        'o' if rect.width >= 7 && rect.height >= 3 => BIG_O,
        _ => {
            buffer[(x, y)].set_char(if symbol == '.' { '·' } else { symbol });
            return;
        }
    };
    for (line, y) in art.iter().zip(y - 1..) {
        buffer.set_string(x - 2, y, line, Style::new());
    }
}

/// Brackets, so that it shows without colour too.
fn draw_cursor(rect: Rect, buffer: &mut Buffer) {
    let (x, y) = middle(rect);
    let bright = Style::new().add_modifier(Modifier::BOLD).remove_modifier(Modifier::DIM);
    let reach = if rect.width >= 7 { 3 } else { 1 };
    buffer.set_string(x - reach, y, "[", bright);
    if x + reach < rect.right() {
        buffer.set_string(x + reach, y, "]", bright);
    }
}
