//! A chess game in Portable Game Notation.

use crate::app::session::GameResult;
use crate::game::{Game, Kind, Side};

const LINE_LENGTH: usize = 79;

pub struct PgnGame<'a> {
    /// White's, then black's.
    pub names: [&'a str; 2],
    pub round: Option<u32>,
    pub result: GameResult,
    pub reason: &'a str,
    pub moves: &'a [String],
}

/// `date` is like `2026.12.31`.
pub fn write(record: &PgnGame, date: &str) -> String {
    let result = match record.result {
        GameResult::Won(Side::First) => "1-0",
        GameResult::Won(Side::Second) => "0-1",
        GameResult::Draw => "1/2-1/2",
        GameResult::Unfinished => "*",
    };
    let tags = [
        ("Event", "t3 game"),
        ("Site", "?"),
        ("Date", date),
        ("Round", &record.round.map_or("-".into(), |round| round.to_string())),
        ("White", record.names[0]),
        ("Black", record.names[1]),
        ("Result", result),
    ];
    let mut text: String =
        tags.map(|(tag, value)| format!("[{tag} \"{}\"]\n", quote(value))).concat();
    let mut line_length = LINE_LENGTH;
    let ending = [format!("{{{}}}", record.reason), result.into()];
    for word in move_text(record.moves).into_iter().chain(ending) {
        let fits = line_length + 1 + word.len() <= LINE_LENGTH;
        line_length = word.len() + if fits { line_length + 1 } else { 0 };
        text.push(if fits { ' ' } else { '\n' });
        text.push_str(&word);
    }
    text + "\n\n"
}

fn quote(value: &str) -> String {
    value.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, "?")
}

fn move_text(moves: &[String]) -> Vec<String> {
    let mut game = Game::new(Kind::Chess);
    let word = |(index, text): (usize, &String)| {
        let short = game.notation(text)?;
        game.play(text).ok()?;
        Some(if index % 2 == 0 { format!("{}. {short}", index / 2 + 1) } else { short })
    };
    moves.iter().enumerate().map_while(word).collect()
}
