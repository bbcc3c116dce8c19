//! The rows under the board, and the pages that replace the whole screen.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Paragraph, Widget, Wrap};

use super::ScreenView;
use super::layout::Layout;
use crate::Time;
use crate::app::session::OfferKind;
use crate::app::ui::{Stage, ViewModel, messages, times};

const KEYS: [&str; 6] =
    ["? help", "r resign", "q quit", "Tab link", "< > look back", "move: click or type"];
const HOW_TO_POINT: &str = "Click or drag, use the arrows and Enter, or type the move. Esc clears. \
    < and > step through the moves, and Home and End go to either end. \
    The wheel scrolls, and so do PgUp and PgDn. Tab shows the link.";
const STEP_KEYS: &str = "  (or < and > to step through the moves)";
/// In a narrow window the status gives way to the typing.
const LEAST_ROOM_TO_TYPE: usize = 16;

pub(super) fn draw(
    screen: &ScreenView,
    now: Time,
    model: &ViewModel,
    at: &Layout,
    buffer: &mut Buffer,
) {
    let mut status = status(screen, now, model);
    if let Some(count) = screen.review.position {
        status = format!("Move {count} of {}: End shows the last. {status}", model.notation.len());
    }
    if let Some(clocks) = times::clocks(now, model).filter(|_| at.sidebar.is_none()) {
        status += &format!(" [{clocks}]");
    }
    with_typing(screen, status, at.status).render(at.status, buffer);
    Text::from_iter(screen.message_rows(model)).render(at.message, buffer);
    keys(screen, at.keys).render(at.keys, buffer);
}

pub(super) fn draw_help(model: &ViewModel, buffer: &mut Buffer) {
    let text = format!("{HOW_TO_POINT}\n{}", messages::help(&model.vocabulary));
    let block = Block::bordered().title(" Help ").title_bottom(" Any key goes back ");
    wrapped(text).block(block).render(buffer.area, buffer);
}

pub(super) fn draw_too_small(buffer: &mut Buffer) {
    wrapped("The window is too small for the board.").render(buffer.area, buffer);
}

fn wrapped<'a>(text: impl Into<Text<'a>>) -> Paragraph<'a> {
    Paragraph::new(text).wrap(Wrap { trim: false })
}

fn status(screen: &ScreenView, now: Time, model: &ViewModel) -> String {
    // In chess those letters may begin a move, so they are asked about after Enter.
    let is_chess = model.game.kind().info().moves_pieces;
    match (&model.stage, screen.controls.editor.text().to_ascii_lowercase().as_str()) {
        (Stage::Ended(end), _) if model.rematch_until.is_some() => {
            format!("{}. {}", messages::result(model, end), messages::status(now, model))
        }
        (Stage::Ended(end), _) => messages::result_at_a_terminal(model, end),
        (_, "r") if !is_chess => "Enter resigns, Esc cancels".into(),
        (_, "q") if !is_chess => "Enter quits, Esc cancels".into(),
        _ if screen.controls.awaits_promotion(model) => "Promote to q, r, b or n".into(),
        _ if model.has_two_offers_to_answer() => {
            format!("A draw or a takeback is offered. {}", messages::status(now, model))
        }
        _ if model.offer_to_answer() == Some(OfferKind::Takeback) => {
            format!("A takeback is asked for. {}", messages::status(now, model))
        }
        _ if model.offer_to_answer().is_some() => {
            format!("A draw is offered. {}", messages::status(now, model))
        }
        _ if model.game.is_check() => format!("Check! {}", messages::status(now, model)),
        _ => messages::status(now, model),
    }
}

fn with_typing(screen: &ScreenView, mut status: String, area: Rect) -> Line<'_> {
    let (editor, columns) = (&screen.controls.editor, usize::from(area.width));
    if editor.text().is_empty() {
        return status.bold().into();
    }
    if status.len() + editor.text().len().min(LEAST_ROOM_TO_TYPE) + " > ".len() >= columns {
        status.clear();
    }
    let (before, after) = editor.window(columns.saturating_sub(status.len() + " > ".len()));
    let (cursor, after) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
    let cursor = if cursor.is_empty() { " " } else { cursor };
    Line::from(vec![status.bold(), " > ".into(), before.into(), cursor.reversed(), after.into()])
}

fn keys(screen: &ScreenView, area: Rect) -> Line<'static> {
    if screen.finished_game.is_some() {
        return Line::from(vec!["Press any key to go on".bold(), STEP_KEYS.dim()]);
    } else if screen.finished {
        return Line::from(vec!["Press any key to leave".bold(), STEP_KEYS.dim()]);
    }
    let choices = (1..=KEYS.len()).map(|count| KEYS[..count].join("  "));
    let fitting = choices.take_while(|text| text.len() <= area.width.into());
    Line::from(fitting.last().unwrap_or_default()).dim()
}
