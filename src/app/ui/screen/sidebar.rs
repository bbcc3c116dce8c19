//! The side panel: the players and their clocks, the moves, the chat and the link's diagram.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout as Split, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Widget};

use super::ScreenView;
use crate::Time;
use crate::app::session::PathKind;
use crate::app::ui::appearance::{mark_colour, piece_colour, squares};
use crate::app::ui::trace::Row;
use crate::app::ui::trace::text::Layout;
use crate::app::ui::wrap::fold;
use crate::app::ui::{Appearance, Stage, ViewModel, messages, times};
use crate::game::Side;

/// A panel that may have more rows than it can show.
pub(super) struct Scrolling {
    pub area: Rect,
    /// How many rows are hidden below it, and how many can be.
    pub hidden: usize,
    pub most_hidden: usize,
    lines: Vec<Line<'static>>,
}

impl Scrolling {
    fn new(area: Rect, lines: Vec<Line<'static>>, hidden: usize) -> Self {
        let most_hidden = lines.len().saturating_sub(area.height.saturating_sub(1).into());
        Self { area, hidden: hidden.min(most_hidden), most_hidden, lines }
    }

    fn draw(self, title: &str, buffer: &mut Buffer) {
        let above = self.most_hidden - self.hidden;
        let more = [(above, '↑'), (self.hidden, '↓')].into_iter().filter(|&(rows, _)| rows > 0);
        let more: String = more.map(|(rows, arrow)| format!(" {arrow}{rows}")).collect();
        let block = block(title).title(Line::from(more.dim()).right_aligned());
        Paragraph::new(Vec::from_iter(self.lines.into_iter().skip(above)))
            .block(block)
            .render(self.area, buffer);
    }
}

fn block(title: &str) -> Block<'static> {
    Block::new().borders(Borders::TOP).title(format!("{title} ").bold())
}

/// For the players, the moves, the chat, the diagram and the link's counters.
fn areas(screen: &ScreenView, model: &ViewModel, area: Rect) -> [Rect; 5] {
    let share = |is_shown: bool, weight| {
        if is_shown { Constraint::Fill(weight) } else { Constraint::Length(0) }
    };
    Split::vertical([
        Constraint::Length(
            players(screen.appearance, Time::ZERO, model, area.width.into()).len() as u16 + 1,
        ),
        Constraint::Fill(3),
        share(model.vocabulary.has_chat, if screen.shows_trace { 3 } else { 2 }),
        share(screen.shows_trace, 12),
        Constraint::Length(if screen.shows_trace { 2 } else { 0 }),
    ])
    .areas(area)
}

/// The moves, the chat and the diagram.
pub(super) fn scrolling(screen: &ScreenView, model: &ViewModel, area: Rect) -> [Scrolling; 3] {
    let [_, moves_area, chat_area, trace_area, _] = areas(screen, model, area);
    let (review, width) = (&screen.review, area.width.into());
    let (lines, in_a_row) = moves(model, review.position, width);
    // The move on the board stays in view, with the next one below it if there is room.
    let following = review.position.map_or(0, |count| {
        let spare = usize::from(moves_area.height > 2);
        lines.len().saturating_sub(count.div_ceil(in_a_row) + spare)
    });
    [
        Scrolling::new(moves_area, lines, review.moves_scroll.unwrap_or(following)),
        Scrolling::new(chat_area, chat(screen, width), review.chat_scroll),
        Scrolling::new(trace_area, diagram(screen, width), review.trace_scroll),
    ]
}

pub(super) fn draw(
    screen: &ScreenView,
    now: Time,
    model: &ViewModel,
    area: Rect,
    buffer: &mut Buffer,
) {
    let [players_area, .., counters_area] = areas(screen, model, area);
    let players = players(screen.appearance, now, model, area.width.into());
    Paragraph::new(players).block(block(&heading(model))).render(players_area, buffer);
    let [moves, chat, trace] = scrolling(screen, model, area);
    moves.draw("Moves", buffer);
    chat.draw("Chat", buffer);
    let title = match model.path {
        None => "Link",
        Some(PathKind::Direct) => "Link: direct",
        Some(PathKind::Relayed) => "Link: relayed",
    };
    trace.draw(title, buffer);
    Paragraph::new(counters(model)).render(counters_area, buffer);
}

fn heading(model: &ViewModel) -> String {
    let series = &model.series;
    let number = if matches!(model.stage, Stage::Ended(_)) || series.is_over() {
        series.played()
    } else {
        series.current()
    };
    if series.is_single_game() {
        return "Players".into();
    }
    format!("{}: {series}", messages::game_number(series, number.max(1)))
}

fn players(appearance: Appearance, now: Time, model: &ViewModel, width: usize) -> Vec<Line<'_>> {
    let Some(address) = model.peer.as_ref().or(model.awaited_peer.as_ref()) else {
        return vec![Line::from("Nobody yet").dim()];
    };
    let is_chess = model.game.kind().info().moves_pieces;
    let mut lines = Vec::new();
    // In chess each player stands at its own end of the board.
    let sides = if is_chess { [model.near_side().other(), model.near_side()] } else { Side::BOTH };
    let is_under_way = !matches!(model.stage, Stage::Ended(_)) && !model.series.is_over();
    for side in sides {
        let name = match (side == model.side, &model.own_name) {
            (true, Some(name)) => format!("{name} (you)"),
            (true, None) => "You".into(),
            (false, _) => model.peer_name.as_ref().unwrap_or(address).clone(),
        };
        let to_move = is_under_way && model.game.turn() == side;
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

/// The rows, and how many moves each has. A star marks a move that is not acknowledged yet.
fn moves(model: &ViewModel, shown: Option<usize>, width: usize) -> (Vec<Line<'static>>, usize) {
    let is_chess = model.game.kind().info().moves_pieces;
    let in_a_row = if is_chess { 2 } else { (width / "1.A1 ".len()).max(1) };
    let mut rows = vec![Line::default(); model.notation.len().div_ceil(in_a_row)];
    for (index, text) in model.notation.iter().enumerate() {
        let is_unacknowledged =
            index + 1 == model.notation.len() && model.unacknowledged().is_some();
        let text = format!("{text}{}", if is_unacknowledged { "*" } else { "" });
        let row = &mut rows[index / in_a_row];
        if is_chess && index % 2 == 0 {
            row.push_span(format!("{:>3}. ", index / 2 + 1).dim());
        }
        let gap = if is_chess { 10usize.saturating_sub(text.len()) } else { 1 };
        let span = if is_chess {
            Span::from(text)
        } else {
            format!("{}.{text}", index + 1).fg(Color::Indexed(mark_colour(Side::BOTH[index % 2])))
        };
        row.extend([
            if shown == Some(index + 1) { span.reversed() } else { span },
            " ".repeat(gap).into(),
        ]);
    }
    (rows, in_a_row)
}

fn chat(screen: &ScreenView, width: usize) -> Vec<Line<'static>> {
    if screen.chat.is_empty() {
        return vec![Line::from("Type say and a message").dim()];
    }
    screen.chat.iter().flat_map(|message| fold(message, width)).map(Line::from).collect()
}

fn counters(model: &ViewModel) -> Vec<Line<'static>> {
    let stats = &model.stats;
    let mut loss = format!("{:.0}% in", stats.loss * 100.0);
    if model.injected_losses > 0 {
        loss += &format!(", {}% out", model.injected_losses * 100 / stats.sent.max(1));
    }
    vec![
        format!("rtt {}  loss {loss}", messages::round_trip(model)).into(),
        format!("sent {}  resent {}  received {}", stats.sent, stats.resent, stats.received).into(),
    ]
}

fn diagram(screen: &ScreenView, width: usize) -> Vec<Line<'static>> {
    if !screen.shows_trace {
        return Vec::new();
    }
    let layout = Layout::new(screen.viewpoint, width);
    let mut lines = vec![Line::from(layout.heading()).dim()];
    for row in screen.diagram.rows() {
        let style = match row {
            Row::Run(run) if run.first.fate.is_lost() => Style::new().red(),
            Row::Run(_) => Style::new(),
            Row::Background(_) => Style::new().dim(),
            Row::Marks { .. } => Style::new().green(),
        };
        lines.extend(layout.lines(row).into_iter().map(|line| Line::styled(line, style)));
    }
    lines
}
