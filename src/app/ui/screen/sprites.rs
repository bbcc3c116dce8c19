//! Pictures of the pieces. A character cell holds two pixels, one above the other.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

/// King, queen, rook, bishop, knight and pawn, with a space between each two.
const SMALL: [&str; 5] = [
    "..#.. #.#.# ..... ..#.. .##.. .....",
    "##### .###. #.#.# .#.#. ####. ..#..",
    "..#.. ..#.. ##### .###. ..##. .###.",
    ".###. .###. .###. ..#.. .###. ..#..",
    "##### ##### ##### ##### ##### .###.",
];
const MEDIUM: [&str; 7] = [
    "...#... #..#..# ....... ...#... ...#.#. .......",
    "..###.. #..#..# .#.#.#. ..##... ..####. .......",
    "...#... .#.#.#. .#####. .##.##. .#.###. ...#...",
    "##.#.## .#####. ..###.. .#####. ######. ..###..",
    "####### ..###.. ..###.. ..###.. ...###. ...#...",
    ".#####. ..###.. ..###.. ...#... ..####. ..###..",
    ".#####. .#####. .#####. .#####. .#####. .#####.",
];
const LARGE: [&str; 9] = [
    "....#.... ..#...#.. ......... ....#.... ....#.#.. .........",
    "...###... #.#.#.#.# .#.###.#. ...##.... ...####.. .........",
    "....#.... #.#.#.#.# .#######. ..###.#.. ..#.####. ...###...",
    ".##.#.##. .#######. ..#####.. ..##.##.. .#######. ...###...",
    "######### .#######. ..#####.. ..#####.. ###.####. ....#....",
    "######### ..#####.. ..#####.. ...###... ...#####. ...###...",
    ".#######. ...###... ..#####.. ....#.... ..#####.. ...###...",
    "..#####.. ..#####.. .#######. ..#####.. ..#####.. ..#####..",
    ".#######. .#######. .#######. .#######. .#######. ..#####..",
];
const SMALL_MARKS: [&str; 6] =
    ["#...# .###.", ".#.#. #...#", "..#.. #...#", "..#.. #...#", ".#.#. #...#", "#...# .###."];
const LARGE_MARKS: [&str; 8] = [
    "##.....## ..#####..",
    ".##...##. .##...##.",
    "..##.##.. ##.....##",
    "...###... ##.....##",
    "...###... ##.....##",
    "..##.##.. ##.....##",
    ".##...##. .##...##.",
    "##.....## ..#####..",
];

const DOT: [&str; 8] = ["...", "...", "...", "###", "###", "...", "...", "..."];

/// Draws the largest picture of `symbol` that fits in `square`, and tells whether one did.
pub(super) fn draw(symbol: char, square: Rect, buffer: &mut Buffer) -> bool {
    let symbol = symbol.to_ascii_lowercase();
    let (sheets, index): (&[&[&str]], _) = match ("kqrbnp".find(symbol), "xo".find(symbol)) {
        (Some(index), _) => (&[&LARGE, &MEDIUM, &SMALL], index),
        (_, Some(index)) => (&[&LARGE_MARKS, &SMALL_MARKS], index),
        _ if symbol == '•' => (&[&DOT], 0),
        _ => return false,
    };
    let (across, down) = (usize::from(square.width), usize::from(square.height) * 2);
    let pictures = sheets.iter().map(|sheet| picture(sheet, index));
    let Some(rows) = pictures.into_iter().find(|rows| rows.len() <= down && rows[0].len() < across)
    else {
        return false;
    };
    let (left, top) = ((across - rows[0].len()) / 2, (down - rows.len()) / 2);
    let is_set = |x: usize, y: usize| {
        let row = y.checked_sub(top).and_then(|y| rows.get(y));
        row.zip(x.checked_sub(left)).and_then(|(row, x)| row.as_bytes().get(x)) == Some(&b'#')
    };
    for position in square.positions() {
        let (x, y) = (usize::from(position.x - square.x), usize::from(position.y - square.y) * 2);
        buffer[position].set_char(match (is_set(x, y), is_set(x, y + 1)) {
            (true, true) => '█',
            (true, false) => '▀',
            (false, true) => '▄',
            (false, false) => ' ',
        });
    }
    true
}

fn picture<'a>(sheet: &[&'a str], index: usize) -> Vec<&'a str> {
    sheet.iter().filter_map(|row| row.split(' ').nth(index)).collect()
}
