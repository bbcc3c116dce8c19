//! Bytes from standard input or a user's file to text. A byte-order mark names the
//! encoding, and without one it is UTF-8.

use encoding_rs::{Decoder, UTF_8};

pub const MAX_LINE_BYTES: usize = 4096;
/// Chess sites export a whole game, with its comments, as one line.
pub const MAX_CHESS_LINE_BYTES: usize = 65_536;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Line {
    Text(String),
    /// Only its start was kept.
    TooLong {
        start: String,
        limit: usize,
    },
}

impl Line {
    pub(super) fn new(text: String) -> Self {
        if text.len() > MAX_LINE_BYTES {
            return Self::TooLong { start: text, limit: MAX_LINE_BYTES };
        }
        Self::Text(text)
    }
}

/// The text of a whole file.
pub fn whole_text(bytes: &[u8]) -> String {
    UTF_8.decode(bytes).0.into_owned()
}

pub struct LineDecoder {
    decoder: Decoder,
    limit: usize,
    /// Holds one character more than the limit, once the line is too long.
    line: String,
}

impl Default for LineDecoder {
    fn default() -> Self {
        Self::new(MAX_LINE_BYTES)
    }
}

impl LineDecoder {
    pub fn new(limit: usize) -> Self {
        Self { decoder: UTF_8.new_decoder(), limit, line: String::new() }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Line> {
        let room = self.decoder.max_utf8_buffer_length(bytes.len());
        let mut text = String::with_capacity(room.unwrap_or_default());
        _ = self.decoder.decode_to_string(bytes, &mut text, false);
        text.chars().filter_map(|c| self.push(c)).collect()
    }

    fn push(&mut self, c: char) -> Option<Line> {
        if matches!(c, '\n' | '\r') {
            return self.finish();
        } else if self.line.len() > self.limit {
            return None;
        }
        self.line.push(c);
        if self.line.len() <= self.limit {
            return None;
        }
        let start = self.line[..self.line.len() - c.len_utf8()].into();
        Some(Line::TooLong { start, limit: self.limit })
    }

    /// Ends the line. A last line needs no line end.
    pub fn finish(&mut self) -> Option<Line> {
        let text = std::mem::take(&mut self.line);
        (1..=self.limit).contains(&text.len()).then_some(Line::Text(text))
    }
}

/// Replaces what word processors and East Asian keyboards put in place of ASCII: `ｂ２` is `b2`.
pub fn plain_forms(text: &str) -> String {
    const FULL_WIDTH_OFFSET: u32 = 'Ａ' as u32 - 'A' as u32;
    let plain = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET),
        '‘'..='‟' | '«' | '»' | '「' | '」' => Some('"'),
        '‐'..='―' | '−' | 'ー' => Some('-'),
        '、' => Some(','),
        // Files that were joined with `cat` have a byte-order mark at each seam.
        '\u{feff}' => None,
        // Soft hyphens, marks of zero width, and the choice between text and emoji.
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0e}' | '\u{fe0f}' => None,
        _ => Some(c),
    };
    text.replace('…', "...").chars().filter_map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn byte_by_byte(bytes: &[u8]) -> Vec<Line> {
        let mut lines = LineDecoder::default();
        let mut all: Vec<_> = bytes.iter().flat_map(|&byte| lines.feed(&[byte])).collect();
        all.extend(lines.finish());
        all
    }

    #[test]
    fn every_encoding_and_line_end_gives_the_same_lines() {
        let text = "\u{feff}A1\r\n\r\né\rB2";
        let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
        let [little, big]: [Vec<u8>; 2] = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for bytes in [text.as_bytes(), &text.as_bytes()[3..], &little, &big] {
            assert_eq!(whole_text(bytes), text[3..]);
            assert_eq!(byte_by_byte(bytes), ["A1", "é", "B2"].map(|s| Line::Text(s.into())));
        }
    }

    #[test]
    fn a_byte_that_is_not_utf_8_spoils_only_its_own_character() {
        let windows_1252 = b"A1 # caf\xe9\r\nB2";
        let lines = ["A1 # caf\u{fffd}", "B2"].map(|text| Line::Text(text.into()));
        assert_eq!(byte_by_byte(windows_1252), lines);
    }

    #[test]
    fn an_overlong_line_is_reported_once_and_the_next_is_read() {
        let (fits, spills) = ("y".repeat(MAX_LINE_BYTES), "x".repeat(MAX_LINE_BYTES));
        let lines = byte_by_byte(format!("{spills}{spills}{spills}A1\n{fits}\n").as_bytes());
        assert_eq!(
            lines,
            [Line::TooLong { start: spills, limit: MAX_LINE_BYTES }, Line::Text(fits)]
        );
    }
}
