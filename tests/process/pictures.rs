//! Each diagram in README.md and docs/ is what the command above it draws.
//!
//! A diagram is a `text` block that starts with its heading, or a link to one of our SVGs. Its
//! command is the last `sh` block before it that has `--trace`. A line of `...` stands for lines
//! that are left out. `T3_REDRAW=1` writes the SVGs anew.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::harness::{BINARY, exclusively, free_port, scratch_folder};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The commands run in real time, so a busy machine can add a timeout that belongs in no picture.
const ATTEMPTS: usize = 8;
const SVG_TITLE: &str = "as a sequence diagram</title>";

#[derive(Debug)]
enum Drawing {
    Text(String),
    Svg(PathBuf),
}

fn pictures_in(page: &Path) -> Vec<(String, Drawing)> {
    let text = fs::read_to_string(page).unwrap();
    let mut pictures = Vec::new();
    let mut command = None;
    for (index, part) in text.split("```").enumerate() {
        let mut drawings = Vec::new();
        match part.split_once('\n').filter(|_| index % 2 == 1) {
            Some(("sh", block)) if block.contains("--trace") => command = Some(block.to_string()),
            Some(("text", block)) if block.starts_with("    time th") => {
                drawings.push(Drawing::Text(block.into()));
            }
            Some(_) => {}
            None => {
                let links = part.split(['(', ')', '"']).filter(|word| word.ends_with(".svg"));
                let files = links.map(|link| page.with_file_name(link));
                let is_diagram = |file: &PathBuf| {
                    fs::read_to_string(file).is_ok_and(|it| it.contains(SVG_TITLE))
                };
                drawings.extend(files.filter(is_diagram).map(Drawing::Svg));
            }
        }
        for drawing in drawings {
            pictures.push((command.clone().expect("a diagram has no command"), drawing));
        }
    }
    pictures
}

/// Runs the command with free ports, and with its diagram sent to a file of this name.
fn draw(command: &str, file: &str) -> String {
    let folder = scratch_folder();
    let mut ports = [free_port(), free_port()].map(|port| port.to_string());
    ports.sort();
    let (before, after) = command.split_once("--trace").unwrap();
    let after = after.trim_start_matches(|c: char| !c.is_whitespace());
    let script = format!("{before}--trace={file}{after}\nwait")
        .replace("5000", "$LOW")
        .replace("5001", "$HIGH");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("t3() {{ \"$T3\" \"$@\"; }}\n{script}")]).current_dir(&folder);
    shell.env("T3", BINARY).env("LOW", &ports[0]).env("HIGH", &ports[1]);
    shell.env("XDG_STATE_HOME", &folder).env_remove("T3_SECRET");
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    exclusively(|| shell.spawn()).unwrap().wait().unwrap();
    fs::read_to_string(folder.join(file)).unwrap()
}

/// Without what the clock decides: the times, and how many copies had left before an answer came.
fn timeless_text(text: &str) -> String {
    let line = |line: &str| {
        let line = line.find('|').map_or(line, |start| &line[start..]);
        let parts = line.split('+').map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
        Vec::from_iter(parts).join("+") + "\n"
    };
    text.lines().map(line).collect()
}

/// Without the times, and the coordinates that follow from them.
fn timeless_svg(svg: &str) -> String {
    let part = |part: &str| {
        let is_words = !part.contains('=') && part.parse::<f64>().is_err();
        if is_words { part.into() } else { part.replace(|c: char| c.is_ascii_digit(), "") }
    };
    svg.split(['<', '>']).map(part).collect()
}

fn is_excerpt(excerpt: &str, whole: &str) -> bool {
    let mut parts = Vec::from_iter(excerpt.split("...\n")).into_iter();
    let Some(mut rest) = whole.strip_prefix(parts.next().unwrap()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

fn check(command: &str, drawing: &Drawing) {
    let mut drawn = String::new();
    for _ in 0..ATTEMPTS {
        let is_same = match drawing {
            Drawing::Text(text) => {
                drawn = draw(command, "diagram.txt");
                is_excerpt(&timeless_text(text), &timeless_text(&drawn))
            }
            Drawing::Svg(file) => {
                drawn = draw(command, "diagram.svg");
                if std::env::var_os("T3_REDRAW").is_some() {
                    fs::write(file, &drawn).unwrap();
                }
                timeless_svg(&fs::read_to_string(file).unwrap()) == timeless_svg(&drawn)
            }
        };
        if is_same {
            return;
        }
    }
    panic!("the docs have another picture for\n{command}which now draws\n{drawn}");
}

#[test]
fn each_diagram_in_the_docs_is_what_its_command_draws() {
    let root = Path::new(ROOT);
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        docs.chain([root.join("README.md")]).filter(|it| it.extension() == Some("md".as_ref()));
    let pictures = Vec::from_iter(pages.flat_map(|page| pictures_in(&page)));
    assert!(pictures.len() >= 8 && pictures.iter().any(|it| matches!(it.1, Drawing::Svg(_))));
    std::thread::scope(|scope| {
        for (command, drawing) in &pictures {
            scope.spawn(move || check(command, drawing));
        }
    });
}

#[test]
fn a_picture_with_another_arrow_is_no_excerpt() {
    let whole = timeless_text("time\n0.1 |a| +2 copies\n0.2 |b 1|\n0.3 |c|\n");
    let fits = |excerpt| is_excerpt(&timeless_text(excerpt), &whole);
    assert!(fits("time\n0.5 |a| +3 copies\n...\n") && fits("time\n...\n0.2 |b 1|\n...\n"));
    assert!(!fits("time\n...\n0.2 |b 2|\n...\n") && !fits("time\n0.1 |a| +2 copies\n"));
    assert!(!fits("time\n...\n0.3 |c|\n0.2 |b 1|\n...\n"));
}
