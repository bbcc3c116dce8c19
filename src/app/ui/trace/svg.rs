//! The diagram as a picture. Time runs down the page, so each arrow slants, and two cross if their
//! datagrams did. The order is exact, but the scale is not: a label needs room, and a long wait none.

use std::fmt::Write;
use std::time::Duration;

use quick_xml::escape::escape;

use super::diagram::Run;
use super::text::{clip, list};
use super::{Row, Timeline, Viewpoint};
use crate::Time;

/// A taller picture than this is more than some viewers can draw.
const MAX_ROWS: usize = 300;
const WIDTH: i32 = 840;
/// The x of the left timeline and of the right one.
const TIMELINES: [i32; 2] = [220, 620];
const TOP: i32 = 48;
/// The least distance between two things on one timeline.
const LINE: i32 = 20;
/// The least that an arrow descends.
const SLANT: i32 = 36;
const MILLISECONDS_PER_PIXEL: u128 = 4;
const LONGEST_PAUSE: u128 = 64;
const LABEL_COLUMNS: usize = 48;
const MARGIN_COLUMNS: usize = 22;
const DOTTED: &str = r#"stroke-dasharray="2 5""#;
/// From one line of a margin's text to the next.
const MARGIN_LINE: i32 = 15;

/// A class for the dark theme, and the colour in the light one.
#[derive(Debug, Clone, Copy)]
struct Ink(&'static str, &'static str);

const PLAIN: Ink = Ink("plain", "#1f2328");
const FAINT: Ink = Ink("faint", "#59636e");
const LOST: Ink = Ink("lost", "#c4202b");
const REPEAT: Ink = Ink("repeat", "#8a5a00");
const MARK: Ink = Ink("mark", "#0859b8");

/// The picture has its own ground, so it is legible on any page. A viewer that ignores this style,
/// as slide programs do, shows the light theme.
const DARK_THEME: &str = "@media (prefers-color-scheme: dark) { \
    .ground { fill: #0d1117 } .halo { fill: #0d1117; stroke: #0d1117 } \
    .plain { color: #e6edf3 } .faint { color: #9ea7b3 } .lost { color: #ff7b72 } \
    .repeat { color: #e3b341 } .mark { color: #79c0ff } }";

#[derive(Debug)]
pub struct Picture {
    viewpoint: Viewpoint,
    rows: Vec<Row>,
    /// The datagrams that came after the last row.
    left_out: usize,
}

/// The y at which a row begins, and at which its arrow ends.
#[derive(Debug, Clone, Copy, Default)]
struct Place {
    start: i32,
    end: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    Start,
    End,
}

impl Picture {
    pub fn new(viewpoint: Viewpoint) -> Self {
        Self { viewpoint, rows: Vec::new(), left_out: 0 }
    }

    pub fn push(&mut self, row: Row) {
        if self.rows.len() < MAX_ROWS {
            self.rows.push(row);
        } else {
            self.left_out += row.count().all;
        }
    }

    pub fn to_svg(&self) -> String {
        let (places, bottom) = self.places();
        let height = bottom + 3 * LINE;
        let mut canvas = Canvas::default();
        for (timeline, name) in
            [Timeline::Left, Timeline::Right].into_iter().zip(self.viewpoint.names())
        {
            let x = TIMELINES[timeline as usize];
            let style = if self.viewpoint.sees(timeline) { "" } else { DOTTED };
            canvas.path(FAINT, &format!("M{x} {}V{}", TOP - 10, bottom + LINE), style);
            canvas.text(PLAIN, (x, TOP - 20), r#"text-anchor="middle" font-weight="bold""#, name);
        }
        for (row, &place) in self.rows.iter().zip(&places) {
            self.draw(row, place, &mut canvas);
        }
        let mut footer = "Times are in seconds, and not to scale.".to_string();
        if self.viewpoint == Viewpoint::OneSide {
            footer += " The dotted side is out of sight.";
        }
        if self.left_out > 0 {
            footer += &format!(" {} later datagrams are left out.", self.left_out);
        }
        canvas.text(FAINT, (WIDTH / 2, height - 14), r#"text-anchor="middle""#, &footer);
        let Canvas { lines, texts } = canvas;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"Helvetica,Arial,sans-serif\" \
             font-size=\"13\">\n\
             <title>The datagrams between two sides, as a sequence diagram</title>\n\
             <style>{DARK_THEME}</style>\n\
             <rect class=\"ground\" width=\"{WIDTH}\" height=\"{height}\" rx=\"8\" fill=\"#fff\"/>\n\
             {lines}{texts}</svg>\n"
        )
    }

    /// Goes through all starts and ends in the order of time. Also returns the lowest y.
    fn places(&self) -> (Vec<Place>, i32) {
        let mut points = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            points.push((row.at(), index, Point::Start));
            if let Row::Run(run) = row
                && let Some(delay) = run.first.delay()
            {
                points.push((row.at() + self.least_delay().max(delay), index, Point::End));
            }
        }
        points.sort_unstable();

        let mut places = vec![Place::default(); self.rows.len()];
        let mut lowest_on = [TOP - LINE / 2; 2];
        let mut y = TOP;
        let mut previous = points.first().map_or(Time::ZERO, |point| point.0);
        for (at, index, point) in points {
            let pause = (at - previous).as_millis() / MILLISECONDS_PER_PIXEL;
            y += pause.min(LONGEST_PAUSE) as i32;
            previous = at;
            let row = &self.rows[index];
            let lines = match point {
                Point::Start => lines_at_start(row),
                Point::End => lines_at_end(row),
            };
            if point == Point::End {
                y = y.max(places[index].start + SLANT);
            }
            for side in (0..2).filter(|&side| lines[side] > 0) {
                y = y.max(lowest_on[side] + LINE);
            }
            for side in (0..2).filter(|&side| lines[side] > 0) {
                lowest_on[side] = y + (lines[side] as i32 - 1) * MARGIN_LINE;
            }
            match point {
                Point::Start => places[index] = Place { start: y, end: y + SLANT },
                Point::End => places[index].end = y,
            }
        }
        let ends = places.iter().map(|place| place.end - LINE);
        let bottom = ends.chain(lowest_on).max().unwrap_or(TOP);
        (places, bottom)
    }

    /// In `solo` a datagram is read on a later turn of the loop, so two that leave together cross.
    fn least_delay(&self) -> Duration {
        if self.viewpoint == Viewpoint::Solo { Duration::from_nanos(1) } else { Duration::ZERO }
    }

    fn draw(&self, row: &Row, place: Place, canvas: &mut Canvas) {
        match row {
            Row::Run(run) => self.draw_run(run, place, canvas),
            Row::Background(background) => {
                let [left, right] = TIMELINES;
                let y = place.start + LINE / 2;
                canvas.path(FAINT, &format!("M{left} {y}H{right}"), DOTTED);
                let label = format!("{} ({})", background.label(), background.remarks().join(", "));
                canvas.label(FAINT, (WIDTH / 2, y - 5), r#"text-anchor="middle""#, &label);
                canvas.time(Timeline::Left, y, row.at());
            }
            Row::Marks { at, texts } => {
                for (timeline, text) in [Timeline::Left, Timeline::Right].into_iter().zip(texts) {
                    if !text.is_empty() {
                        let x = TIMELINES[timeline as usize];
                        canvas.path(MARK, &format!("M{} {}h10", x - 5, place.start), "");
                        canvas.time(timeline, place.start, *at);
                        canvas.margin(MARK, timeline, place.start, std::slice::from_ref(text));
                    }
                }
            }
        }
    }

    fn draw_run(&self, run: &Run, place: Place, canvas: &mut Canvas) {
        let arrow = &run.first;
        let [from, to] = [arrow.from, arrow.from.other()];
        let ink = match arrow.delay() {
            None => LOST,
            Some(_) if run.is_repeat() => REPEAT,
            Some(_) => PLAIN,
        };
        // The arrow is drawn level from its start, and then turned about that point.
        let x = TIMELINES[from as usize];
        let across = f64::from(TIMELINES[to as usize] - x);
        let down = f64::from(place.end - place.start);
        let turn = format!(
            r#"transform="translate({x} {}) rotate({:.2})""#,
            place.start,
            (down / across).atan().to_degrees()
        );
        let sign = across.signum() as i32;
        let length = across.hypot(down) as i32 * sign;
        let outline = match arrow.delay() {
            Some(_) => format!("M0 0H{length}m{0} -4l{1} 4l{0} 4", -10 * sign, 10 * sign),
            None => format!("M0 0H{}m-6 -6l12 12m0 -12l-12 12", length * 3 / 5),
        };
        canvas.path(ink, &outline, &turn);
        let anchor = if from == Timeline::Left { "start" } else { "end" };
        let label = clip(&arrow.meaning.description.label(), LABEL_COLUMNS);
        canvas.label(ink, (24 * sign, -5), &format!(r#"text-anchor="{anchor}" {turn}"#), &label);

        if self.viewpoint.sees(from) {
            canvas.time(from, place.start, arrow.at);
        }
        if let Some(delay) = arrow.delay().filter(|_| self.viewpoint.sees(to)) {
            canvas.time(to, place.end, arrow.at + delay);
        }
        let ink = if arrow.delay().is_some() && !run.is_repeat() { FAINT } else { ink };
        canvas.margin(ink, from, place.start, &run.remarks());
    }
}

/// How many lines of text a row needs beside each timeline, where it begins.
fn lines_at_start(row: &Row) -> [usize; 2] {
    let mut lines = [0; 2];
    match row {
        Row::Run(run) => {
            lines[run.first.from as usize] = list(&run.remarks(), MARGIN_COLUMNS).len().max(1)
        }
        Row::Background(_) => lines = [2, 2],
        Row::Marks { texts, .. } => {
            lines =
                texts.each_ref().map(|text| list(std::slice::from_ref(text), MARGIN_COLUMNS).len());
        }
    }
    lines
}

fn lines_at_end(row: &Row) -> [usize; 2] {
    let mut lines = [0; 2];
    if let Row::Run(run) = row {
        lines[run.first.from.other() as usize] = 1;
    }
    lines
}

/// All text lies above all lines.
#[derive(Default)]
struct Canvas {
    lines: String,
    texts: String,
}

impl Canvas {
    fn path(&mut self, Ink(class, colour): Ink, outline: &str, attributes: &str) {
        let pen = r#"fill="none" stroke="currentColor" stroke-width="1.5""#;
        let ink = format!(r#"class="{class}" color="{colour}""#);
        writeln!(self.lines, r#"<path d="{outline}" {ink} {pen} {attributes}/>"#).ok();
    }

    fn text(&mut self, Ink(class, colour): Ink, at: (i32, i32), attributes: &str, text: &str) {
        let ink = format!(r#"class="{class}" color="{colour}" fill="currentColor""#);
        self.write_text(at, &format!("{ink} {attributes}"), text);
    }

    /// Text with a rim of the ground's colour, so that an arrow that crosses it passes behind.
    fn label(&mut self, ink: Ink, at: (i32, i32), attributes: &str, text: &str) {
        let halo =
            r##"class="halo" fill="#fff" stroke="#fff" stroke-width="4" stroke-linejoin="round""##;
        self.write_text(at, &format!(r#"{halo} aria-hidden="true" {attributes}"#), text);
        self.text(ink, at, attributes, text);
    }

    fn write_text(&mut self, (x, y): (i32, i32), attributes: &str, text: &str) {
        writeln!(self.texts, r#"<text x="{x}" y="{y}" {attributes}>{}</text>"#, escape(text)).ok();
    }

    /// Text outside a timeline, and `distance` away from it.
    fn beside(&mut self, ink: Ink, timeline: Timeline, distance: i32, y: i32, text: &str) {
        let x = TIMELINES[timeline as usize];
        match timeline {
            Timeline::Left => self.text(ink, (x - distance, y + 4), r#"text-anchor="end""#, text),
            Timeline::Right => {
                self.text(ink, (x + distance, y + 4), r#"text-anchor="start""#, text)
            }
        }
    }

    fn time(&mut self, timeline: Timeline, y: i32, at: Time) {
        self.beside(FAINT, timeline, 10, y, &format!("{:.3}", at.as_secs_f64()));
    }

    fn margin(&mut self, ink: Ink, timeline: Timeline, y: i32, remarks: &[String]) {
        for (line, text) in (0..).zip(list(remarks, MARGIN_COLUMNS)) {
            self.beside(ink, timeline, 64, y + line * MARGIN_LINE, &text);
        }
    }
}
