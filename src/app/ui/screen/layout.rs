//! Where each part of the screen goes. Drawing and clicking both use it.

use ratatui::layout::{Position, Rect};

use crate::app::ui::{Stage, ViewModel};

/// The least width of the side panel: beside a chess board, and beside any other.
const SIDEBAR_WIDTHS: (u16, u16) = (36, 40);
/// Narrower than this, the board has the window to itself.
const NARROWEST_WITH_SIDEBAR: u16 = 66;
const GUTTER: u16 = 2;
const LABEL_WIDTH: u16 = 2;
/// Kept free even with no message, so that the board stays put for all but the longest.
const MESSAGE_ROWS: u16 = 3;

#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    pub board: Squares,
    pub sidebar: Option<Rect>,
    pub status: Rect,
    pub message: Rect,
    pub keys: Rect,
}

/// The board's squares on the screen.
#[derive(Debug, Clone, Copy)]
pub(super) struct Squares {
    pub count: u16,
    /// Of the lines between squares: 1 or 0.
    pub rule: u16,
    origin: Position,
    width: u16,
    height: u16,
}

impl Layout {
    /// The message has `wanted_rows`. It is `None` if not even the smallest board fits.
    pub fn new(area: Rect, model: &ViewModel, wanted_rows: usize) -> Option<Self> {
        let count = model.grid().rows.len() as u16;
        let spare_rows = area.height.checked_sub(count + 3)?;
        let wanted = wanted_rows.try_into().unwrap_or(u16::MAX);
        let mut message_rows = (spare_rows / 2).clamp(spare_rows.min(1), MESSAGE_ROWS.max(wanted));
        if model.stage == Stage::Connecting {
            // Until there is a game, the invitation matters more than a large board.
            message_rows = message_rows.max(wanted.min(spare_rows));
        }
        let top = area.height - message_rows - 2;
        let has_sidebar = area.width >= NARROWEST_WITH_SIDEBAR;
        let ruled = !model.game.kind().info().moves_pieces;
        let least = if ruled { SIDEBAR_WIDTHS.1 } else { SIDEBAR_WIDTHS.0 };
        let sidebar_width = if has_sidebar { least.max(area.width * 2 / 5) } else { 0 };
        let room =
            Rect::new(0, 0, area.width - sidebar_width - GUTTER * u16::from(has_sidebar), top);
        let fit = |rule| Squares::fit(room, count, rule);
        Some(Self {
            board: fit(ruled.into()).or_else(|| fit(0))?,
            sidebar: has_sidebar
                .then(|| Rect::new(area.width - sidebar_width, 0, sidebar_width, top)),
            status: Rect::new(0, top, area.width, 1),
            message: Rect::new(0, top + 1, area.width, message_rows),
            keys: Rect::new(0, area.height - 1, area.width, 1),
        })
    }
}

impl Squares {
    fn fit(room: Rect, count: u16, rule: u16) -> Option<Self> {
        let most = |space: u16| ((space + rule) / count).checked_sub(rule);
        let (across, down) = (room.width.checked_sub(LABEL_WIDTH)?, room.height.checked_sub(1)?);
        // A character is about twice as tall as it is wide.
        let height = most(down)?.min(most(across)? / 2).min(7);
        // Between lines, only an odd height has a middle for the mark.
        let height = height.saturating_sub(rule * (1 - height % 2));
        let width = most(across)?.min(height * 2 + 1 + 2 * rule);
        let margin = |space: u16, size: u16| (space + rule - count * (size + rule)) / 2;
        let origin = Position::new(LABEL_WIDTH + margin(across, width), 1 + margin(down, height));
        (height > 0).then_some(Self { count, rule, origin, width, height })
    }

    pub fn rect(&self, row: u16, column: u16) -> Rect {
        let x = self.origin.x + column * (self.width + self.rule);
        Rect::new(x, self.origin.y + row * (self.height + self.rule), self.width, self.height)
    }

    pub fn all(&self) -> impl Iterator<Item = (u16, u16)> + use<> {
        let count = self.count;
        (0..count).flat_map(move |row| (0..count).map(move |column| (row, column)))
    }

    pub fn at(&self, position: Position) -> Option<(u16, u16)> {
        self.all().find(|&(row, column)| self.rect(row, column).contains(position))
    }
}
