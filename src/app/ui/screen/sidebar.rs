//! The side panel: the players and their clocks, the moves, the chat and the link's trace.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout as Split, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Widget};

use super::ScreenView;
use crate::Time;
use crate::app::session::PathKind;
use crate::app::ui::appearance::{mark_colour, piece_colour, squares};
use crate::app::ui::wrap::fold;
use crate::app::ui::{Appearance, Stage, Traced, ViewModel, messages, times};
use crate::game::Side;

pub(super) fn draw(
    screen: &ScreenView,
    now: Time,
    model: &ViewModel,
    area: Rect,
    buffer: &mut Buffer,
) {
    let players = players(screen.appearance, now, model, area.width.into());
    let share = |is_shown: bool, weight| match is_shown {
        true => Constraint::Fill(weight),
        false => Constraint::Length(0),
    };
    let [players_area, moves_area, chat_area, link_area] = Split::vertical([
        Constraint::Length(players.len() as u16 + 1),
        Constraint::Fill(3),
        share(model.vocabulary.has_chat, if screen.shows_trace { 3 } else { 2 }),
        share(screen.shows_trace, 8),
    ])
    .areas(area);
    let mut panel = |title: &str, area: Rect, mut lines: Vec<Line>| {
        let block = Block::new().borders(Borders::TOP).title(format!("{title} ").bold());
        let latest = lines.split_off(lines.len().saturating_sub(block.inner(area).height.into()));
        Paragraph::new(latest).block(block).render(area, buffer);
    };
    panel(&heading(model), players_area, players);
    panel("Moves", moves_area, moves(model, area.width.into()));
    panel("Chat", chat_area, chat(screen, area.width.into()));
    let title = match model.path {
        None => "Link",
        Some(PathKind::Direct) => "Link: direct",
        Some(PathKind::Relayed) => "Link: relayed",
    };
    panel(title, link_area, link(screen, model, link_area.height.saturating_sub(1).into()));
}

fn heading(model: &ViewModel) -> String {
    let series = &model.series;
    let number = if model.stage == Stage::Playing { series.current() } else { series.played() };
    match series.is_single_game() {
        true => "Players".into(),
        false => format!("{}: {series}", messages::game_number(series, number.max(1))),
    }
}

fn players(appearance: Appearance, now: Time, model: &ViewModel, width: usize) -> Vec<Line<'_>> {
    let Some(address) = &model.peer else { return vec![Line::from("Nobody yet").dim()] };
    let is_chess = model.game.kind().info().moves_pieces;
    let mut lines = Vec::new();
    for side in Side::BOTH {
        let name = match (side == model.side, &model.own_name) {
            (true, Some(name)) => format!("{name} (you)"),
            (true, None) => "You".into(),
            (false, _) => model.peer_name.as_ref().unwrap_or(address).clone(),
        };
        let to_move = model.stage == Stage::Playing && model.game.turn() == side;
        let mark = model.mark(side).bold();
        let mark = if is_chess { mark } else { mark.fg(Color::Indexed(mark_colour(side))) };
        let mut line = Line::from(vec![if to_move { "> " } else { "  " }.into(), mark]);
        let time = model.clock.map(|clock| times::countdown(clock.left(now, side)));
        let time = time.map_or(Span::default(), |time| format!(" {time} ").bold());
        let room = width.saturating_sub(line.width() + time.width() + 1);
        let name = Span::from(fold(&name, room).swap_remove(0));
        let padding = " ".repeat(room.saturating_sub(name.width()));
        line.extend([
            " ".into(),
            name,
            padding.into(),
            if to_move { time.reversed() } else { time },
        ]);
        lines.push(line);
        lines.extend(is_chess.then(|| captured_by(appearance, model, side)));
    }
    lines
}

fn captured_by(appearance: Appearance, model: &ViewModel, side: Side) -> Line<'static> {
    let mut symbols = model.game.grid(side).captured;
    symbols.retain(|symbol| symbol.is_ascii_lowercase() == (side == Side::First));
    symbols.sort_by_key(|symbol| "qrbnp".find(symbol.to_ascii_lowercase()));
    let draw = |symbol: char| {
        let piece = format!("{} ", appearance.piece(symbol)).bold();
        piece.fg(Color::Indexed(piece_colour(symbol))).bg(Color::Indexed(squares::PLAIN[0]))
    };
    Line::from_iter(["  ".into()].into_iter().chain(symbols.into_iter().map(draw)))
}

/// Chess has a row for each whole move. A star marks a move that is not acknowledged yet.
fn moves(model: &ViewModel, width: usize) -> Vec<Line<'static>> {
    let mut all = model.notation.clone();
    if let Some(last) = all.last_mut().filter(|_| model.unacknowledged().is_some()) {
        last.push('*');
    }
    if model.game.kind().info().moves_pieces {
        let row = |(index, pair): (usize, &[String])| {
            let pair: String = pair.iter().map(|text| format!(" {text:<9}")).collect();
            Line::from(vec![format!("{:>3}.", index + 1).dim(), pair.into()])
        };
        return all.chunks(2).enumerate().map(row).collect();
    }
    let entry = |(index, text): (usize, &String)| {
        format!("{}.{text} ", index + 1).fg(Color::Indexed(mark_colour(Side::BOTH[index % 2])))
    };
    let entries = Vec::from_iter(all.iter().enumerate().map(entry));
    entries.chunks((width / "1.A1 ".len()).max(1)).map(|row| row.to_vec().into()).collect()
}

fn chat(screen: &ScreenView, width: usize) -> Vec<Line<'static>> {
    if screen.chat.is_empty() {
        return vec![Line::from("Type say and a message").dim()];
    }
    screen.chat.iter().flat_map(|message| fold(message, width)).map(Line::from).collect()
}

fn link(screen: &ScreenView, model: &ViewModel, rows: usize) -> Vec<Line<'static>> {
    let stats = &model.stats;
    let mut loss = format!("{:.0}% in", stats.loss * 100.0);
    if model.injected_losses > 0 {
        loss += &format!(", {}% out", model.injected_losses * 100 / stats.sent.max(1));
    }
    let mut lines = vec![
        format!("rtt {}  loss {loss}", messages::round_trip(model)),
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
