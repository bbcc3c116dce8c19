//! `--trace`: takes the diagram to stderr or to its file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::Time;
use crate::app::failure::Failure;
use crate::app::os::pgn_file::survive_file_size_limit;
use crate::app::ui::trace::text::{COLUMNS, Layout};
use crate::app::ui::trace::{Diagram, Entry, Picture, Viewpoint};
use crate::util::text::escape;

enum Destination {
    Stderr,
    Text(TraceFile),
    /// A picture is laid out as a whole, so it is written at the end.
    Svg(TraceFile, Picture),
}

struct TraceFile {
    file: File,
    name: String,
    /// Nothing is written after a failure, so the file has no gap.
    failure: Option<io::Error>,
}

impl TraceFile {
    fn write(&mut self, text: &str) {
        if self.failure.is_none() {
            self.failure = self.file.write_all(text.as_bytes()).err();
        }
    }
}

pub struct Tracer {
    diagram: Diagram,
    layout: Layout,
    destination: Destination,
    /// Lines that have yet to be written.
    lines: Vec<String>,
}

impl Tracer {
    pub fn new(viewpoint: Viewpoint, path: Option<&Path>) -> Result<Self, Failure> {
        let mut destination = Destination::Stderr;
        if let Some(path) = path {
            survive_file_size_limit();
            let name = escape(&path.to_string_lossy());
            let file = File::create(path).map_err(|why| {
                Failure::local(format!("cannot write {name}: {why}; give --trace another file"))
            })?;
            let file = TraceFile { file, name, failure: None };
            destination = if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg")) {
                Destination::Svg(file, Picture::new(viewpoint))
            } else {
                Destination::Text(file)
            };
        }
        let layout = Layout::new(viewpoint, COLUMNS);
        Ok(Self { diagram: Diagram::default(), layout, destination, lines: vec![layout.heading()] })
    }

    pub fn push(&mut self, entry: Entry) {
        self.diagram.push(entry);
    }

    /// Writes the rows that are complete. Returns the lines that are for stderr.
    pub fn advance(&mut self, now: Time) -> Vec<String> {
        while let Some(row) = self.diagram.poll_row(now) {
            match &mut self.destination {
                Destination::Svg(_, picture) => picture.push(row),
                Destination::Stderr | Destination::Text(_) => {
                    self.lines.extend(self.layout.lines(&row));
                }
            }
        }
        let lines = std::mem::take(&mut self.lines);
        match &mut self.destination {
            Destination::Stderr => return lines,
            Destination::Text(file) => {
                file.write(&String::from_iter(lines.into_iter().map(|line| line + "\n")));
            }
            Destination::Svg(..) => {}
        }
        Vec::new()
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.diagram.poll_timeout()
    }

    /// Writes all that is left. Returns the last lines for stderr, and whether the file is whole.
    pub fn finish(mut self) -> (Vec<String>, Result<(), Failure>) {
        let lines = self.advance(Time::MAX);
        let file = match self.destination {
            Destination::Stderr => return (lines, Ok(())),
            Destination::Text(file) => file,
            Destination::Svg(mut file, picture) => {
                file.write(&picture.to_svg());
                file
            }
        };
        let Some(why) = file.failure else { return (lines, Ok(())) };
        let message = format!("{} is incomplete: {why}; give --trace another file", file.name);
        (lines, Err(Failure::local(message)))
    }
}
