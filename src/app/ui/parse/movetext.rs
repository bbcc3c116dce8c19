//! The parts of a chess book or a PGN file that are not moves: tags, comments, variations, move
//! numbers, annotations and results.

use crate::game::Kind;

const RESULTS: [&str; 5] = ["1-0", "0-1", "1/2-1/2", "½-½", "*"];
const USUAL_POSITION: [&str; 3] = ["rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR", "w", "KQkq"];
/// What chess programs write in the `Variant` tag of ordinary chess. With the last, `FEN` decides.
const USUAL_VARIANTS: [&str; 6] = ["", "?", "standard", "chess", "normal", "from position"];

/// What carries over from one line to the next.
#[derive(Debug, Default)]
pub struct Movetext {
    /// A tag or a move number has been seen. Only then may a comment run on to another line, so
    /// that a stray bracket does not swallow a plain file of moves.
    pub has_begun: bool,
    in_comment: bool,
    open_variations: usize,
}

impl Movetext {
    pub fn is_inside_brackets(&self) -> bool {
        self.in_comment || self.open_variations > 0
    }

    /// The first tag on this line under which the moves would be misread, and why.
    pub fn unplayable_tag(&self, line: &str) -> Option<(String, &'static str)> {
        let rest = after_tags(line).filter(|_| !self.in_comment)?;
        line[..line.len() - rest.len()].split('[').find_map(|tag| {
            let mut parts = tag.split('"').map(str::trim);
            let name = parts.next()?;
            let value = parts.next()?;
            let reason = match name.to_ascii_lowercase().as_str() {
                "fen" if !value.split_whitespace().take(3).eq(USUAL_POSITION) => {
                    "the FEN tag sets up another position, and t3 plays only from the usual one"
                }
                "variant" if !USUAL_VARIANTS.contains(&value.to_ascii_lowercase().as_str()) => {
                    "the Variant tag names other rules, and t3 plays only ordinary chess"
                }
                _ => return None,
            };
            Some((format!("{name} {value}"), reason))
        })
    }

    /// The line without its tags, comments and variations.
    pub fn strip(&mut self, mut line: &str) -> String {
        if line.starts_with('%') && !self.in_comment {
            return String::new();
        }
        if let Some(rest) = after_tags(line).filter(|_| !self.in_comment) {
            *self = Self { has_begun: true, ..Self::default() };
            line = rest;
        }
        let mut kept = String::new();
        // Found once, or a line of brackets would be searched again for each of them.
        let [last_brace, last_bracket] = ['}', ')'].map(|closer| line.rfind(closer));
        for (at, c) in line.char_indices() {
            let rest = &line[at + c.len_utf8()..];
            let word = || last_word(&kept);
            let was_inside = self.is_inside_brackets();
            match c {
                _ if self.in_comment => self.in_comment = c != '}',
                '{' if self.is_opened(word(), rest, last_brace > Some(at)) => {
                    self.in_comment = true
                }
                '(' if self.is_opened(word(), rest, last_bracket > Some(at))
                    && !is_promotion(word(), rest) =>
                {
                    self.open_variations += 1;
                }
                ')' if was_inside => self.open_variations -= 1,
                _ if was_inside => {}
                '#' if !is_mate_sign(word(), rest) => break,
                _ => {
                    self.has_begun |= c == '.' && word().parse::<u16>().is_ok();
                    kept.push(c);
                }
            }
            if was_inside && !self.is_inside_brackets() {
                kept.push(' ');
            }
        }
        // `1. ... e5` and `1.e4` become `1... e5` and `1. e4`.
        Vec::from_iter(kept.replace(". ...", "...").split(' ').map(detach_number)).join(" ")
    }

    /// A bracket before a quote belongs to a program's list, such as `("e2e4", "d2d4")`, and one
    /// after a colon is a frown.
    fn is_opened(&self, word: &str, rest: &str, is_closed: bool) -> bool {
        let is_face = word.ends_with(':') || word.ends_with(":-");
        !is_face && (self.has_begun || is_closed && !rest.starts_with(['"', '\'']))
    }
}

/// At most the last 20 characters of it, which is more than a numbered move has.
fn last_word(text: &str) -> &str {
    let letters = text.char_indices().rev().take(20).take_while(|(_, c)| !c.is_whitespace());
    letters.last().map_or("", |(start, _)| &text[start..])
}

/// What follows the tags, if the line starts with one such as `[White "Ada"]`.
fn after_tags(line: &str) -> Option<&str> {
    let (name, rest) = line.trim_start().strip_prefix('[')?.split_once('"')?;
    let is_name = name.trim().chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let end = rest.rfind("\"]").map(|at| at + 2).or(rest.rfind(']').map(|at| at + 1))?;
    (is_name && !name.trim().is_empty()).then(|| &rest[end..])
}

/// As in `e8(Q)`.
fn is_promotion(word: &str, rest: &str) -> bool {
    word.ends_with(['1', '8']) && rest.chars().nth(1) == Some(')')
}

/// `Qh4#` is mate, but in `e2 e4# my usual` the sign starts a comment.
fn is_mate_sign(word: &str, rest: &str) -> bool {
    let is_coordinates = word.len() <= 2 || Kind::Chess.parse_move(word).is_ok();
    let next =
        String::from_iter(rest.trim_start().chars().take_while(|c| !c.is_whitespace()).take(8));
    let movetext_follows = next.starts_with(['{', '(', '$']) || is_result(&next);
    let word = word.rsplit('.').next().unwrap_or_default();
    let ends_word = !rest.starts_with(char::is_alphanumeric);
    Kind::Chess.is_written_move(word) && ends_word && (movetext_follows || !is_coordinates)
}

fn detach_number(word: &str) -> String {
    let after_digits = word.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = after_digits.trim_start_matches('.');
    if rest.len() < after_digits.len() && Kind::Chess.is_written_move(rest) {
        format!("{} {rest}", &word[..word.len() - rest.len()])
    } else {
        word.into()
    }
}

/// How many moves of either side come before the one that `2.` or `2...` introduces.
pub(super) fn moves_before(token: &str) -> Option<usize> {
    let digits = token.trim_end_matches(['.', ')']);
    let whole_moves = usize::from(digits.parse::<u16>().ok()?.checked_sub(1)?);
    Some(2 * whole_moves + usize::from(token.ends_with("..")))
}

pub(super) fn is_result(token: &str) -> bool {
    RESULTS.contains(&token)
}

/// As in `!?`, `+-`, `$14` or `e.p.`.
pub(super) fn is_annotation(token: &str) -> bool {
    let is_glyph = token.strip_prefix('$').is_some_and(|number| number.parse::<u8>().is_ok());
    is_glyph || matches!(token, "e.p." | "ep") || token.chars().all(|c| "!?+-=/.±∓∞⩲⩱".contains(c))
}
