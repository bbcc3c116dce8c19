//! Draws everything but the board.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout as Split, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Paragraph, Widget, Wrap};

use super::layout::Layout;
use super::{ScreenView, board};
use crate::Time;
use crate::app::ui::{Stage, Traced, ViewModel, messages};
use crate::game::Side;

const KEYS: &str = "? help  r resign  q quit";
const HOW_TO_POINT: &str = "Click a square, or use the arrows and Enter, or type the move.";

pub(super) fn draw(
    screen: &ScreenView,
    now: Time,
    model: &ViewModel,
    at: &Layout,
    buffer: &mut Buffer,
) {
    status(screen, now, model).render(at.status, buffer);
    wrapped(screen.message.as_str()).render(at.message, buffer);
    let keys = match screen.finished {
        true => Line::from("Press any key to leave").bold(),
        false if usize::from(at.keys.width) < KEYS.len() + 32 => Line::from(KEYS).dim(),
        false => Line::from(format!("{KEYS}  move: click, arrows, or type it")).dim(),
    };
    keys.render(at.keys, buffer);
    if let Some(area) = at.sidebar {
        draw_sidebar(screen, model, area, buffer);
    }
}

pub(super) fn draw_help(model: &ViewModel, buffer: &mut Buffer) {
    let commands = messages::help(&model.vocabulary);
    let text = format!("{HOW_TO_POINT} Commands end with Enter, and Esc clears.\n\n{commands}");
    let block = Block::bordered().title(" Help ").title_bottom(" Any key goes back ");
    wrapped(text).block(block).render(buffer.area, buffer);
}

pub(super) fn draw_too_small(buffer: &mut Buffer) {
    wrapped("The window is too small for the board.").render(buffer.area, buffer);
}

fn wrapped<'a>(text: impl Into<Text<'a>>) -> Paragraph<'a> {
    Paragraph::new(text).wrap(Wrap { trim: false })
}

fn status(screen: &ScreenView, now: Time, model: &ViewModel) -> Line<'static> {
    let typed = &screen.controls.typed;
    let text = match (&model.stage, typed.to_ascii_lowercase().as_str()) {
        (Stage::Ended(end), _) => messages::result(model, end),
        (_, "r") => "Enter resigns, Esc cancels".into(),
        (_, "q") => "Enter quits, Esc cancels".into(),
        _ if screen.controls.awaits_promotion(model) => "Promote to q, r, b or n".into(),
        _ if model.our_turn => format!("Your turn ({})", model.mark(model.side)),
        _ => format!("{} {}", messages::waiting_for(model), messages::elapsed(now, model.since).0),
    };
    let entry = if typed.is_empty() { String::new() } else { format!(" > {typed}") };
    Line::from(vec![text.bold(), entry.into()])
}

fn draw_sidebar(screen: &ScreenView, model: &ViewModel, area: Rect, buffer: &mut Buffer) {
    let moves_rows = (area.height / 6).max(1) + 1;
    let rows = [Constraint::Length(3), Constraint::Length(moves_rows), Constraint::Fill(1)];
    let [players_area, moves_area, link_area] = Split::vertical(rows).areas(area);
    let mut panel = |title: String, area: Rect, lines: &dyn Fn(Rect) -> Vec<Line<'static>>| {
        let block = Block::new().borders(ratatui::widgets::Borders::TOP).title(title.bold());
        let lines = lines(block.inner(area));
        Paragraph::new(lines).block(block).render(area, buffer);
    };
    panel(heading(model), players_area, &|_| players(model));
    panel("Moves ".into(), moves_area, &|inner| moves(model, inner));
    panel("Link ".into(), link_area, &|inner| link(screen, model, inner.height.into()));
}

fn heading(model: &ViewModel) -> String {
    let series = &model.series;
    let number = if series.is_over() { series.played() } else { series.current() };
    match series.is_single_game() {
        true => "Players ".into(),
        false => format!("{}: {series} ", messages::game_number(series, number)),
    }
}

fn players(model: &ViewModel) -> Vec<Line<'static>> {
    let Some(address) = &model.peer else { return vec![Line::from("Nobody yet").dim()] };
    let player = |side: Side| {
        let name = match (side == model.side, &model.own_name) {
            (true, Some(name)) => format!("{name} (you)"),
            (true, None) => "You".into(),
            (false, _) => model.peer_name.as_ref().unwrap_or(address).clone(),
        };
        let to_move = model.stage == Stage::Playing && model.game.turn() == side;
        let mark = model.mark(side).fg(board::colour(side)).bold();
        Line::from(vec![if to_move { "> " } else { "  " }.into(), mark, format!(" {name}").into()])
    };
    Side::BOTH.map(player).into()
}

/// The latest moves that fit.
fn moves(model: &ViewModel, area: Rect) -> Vec<Line<'static>> {
    let all = model.game.moves();
    let entry = |(index, text): (usize, &String)| {
        let is_in_flight = index + 1 == all.len() && model.unacknowledged().is_some();
        let text = format!("{}.{text}{} ", index + 1, if is_in_flight { "*" } else { "" });
        Span::from(text).fg(board::colour(Side::BOTH[index % 2]))
    };
    let mut lines: Vec<Line> = Vec::new();
    for entry in all.iter().enumerate().map(entry) {
        match lines.last_mut() {
            Some(line) if line.width() + entry.width() <= area.width.into() => {
                line.push_span(entry)
            }
            _ => lines.push(entry.into()),
        }
    }
    lines.split_off(lines.len().saturating_sub(area.height.into()))
}

fn link(screen: &ScreenView, model: &ViewModel, rows: usize) -> Vec<Line<'static>> {
    let stats = &model.stats;
    let mut loss = format!("{:.0}% in", stats.loss * 100.0);
    if model.injected_losses > 0 {
        loss += &format!(", {}% out", model.injected_losses * 100 / stats.sent.max(1));
    }
    let mut lines = vec![
        format!("round trip {}  loss {loss}", messages::round_trip(model)),
        format!("sent {}  resent {}  received {}", stats.sent, stats.resent, stats.received),
    ];
    lines.truncate(rows);
    let hidden = screen.trace.len().saturating_sub(rows - lines.len());
    lines.into_iter().map(Line::from).chain(screen.trace.iter().skip(hidden).map(traced)).collect()
}

fn traced(datagram: &Traced) -> Line<'static> {
    let time = format!("{:6.2} ", datagram.at.as_secs_f64() % 1000.0).dim();
    let rest = match (datagram.outgoing, datagram.lost) {
        (true, true) => format!("→ LOST {}", datagram.text).red(),
        (true, false) => format!("→ {}", datagram.text).into(),
        (false, _) => format!("← {}", datagram.text).green(),
    };
    Line::from(vec![time, rest])
}
