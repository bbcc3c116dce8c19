//! Bytes from standard input or a user's file to text, whichever editor or shell wrote them.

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
        match text.len() > MAX_LINE_BYTES {
            true => Self::TooLong { start: text, limit: MAX_LINE_BYTES },
            false => Self::Text(text),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Encoding {
    /// UTF-8 or, on a line that is not valid as that, Windows-1252.
    Bytes,
    Utf16 {
        big_endian: bool,
    },
}

impl Encoding {
    /// Judges by the first bytes. `None` if more are needed.
    fn detect(start: &[u8]) -> Option<Self> {
        match start {
            [0xff, 0xfe, ..]
            | [1..=0xff, 0, b'\n' | b'\r', ..]
            | [1..=0xff, 0, 1..=0xff, 0, ..] => Some(Self::Utf16 { big_endian: false }),
            [0xfe, 0xff, ..] | [0, 1..=0xff, 0, ..] => Some(Self::Utf16 { big_endian: true }),
            // A line that is complete must not wait for another.
            [.., b'\n' | b'\r'] | [_, _, _, _, ..] => Some(Self::Bytes),
            _ => None,
        }
    }

    fn decode(self, bytes: &[u8]) -> String {
        let text = match self {
            Self::Utf16 { big_endian } => {
                let units = bytes.chunks_exact(2).map(|pair| utf_16_unit(pair, big_endian));
                String::from_utf16_lossy(&Vec::from_iter(units))
            }
            Self::Bytes => match str::from_utf8(bytes) {
                Ok(text) => text.into(),
                Err(_) => bytes.iter().copied().map(windows_1252).collect(),
            },
        };
        // Files that were joined with `cat` have a mark at each seam.
        text.replace('\u{feff}', "")
    }
}

fn utf_16_unit(pair: &[u8], big_endian: bool) -> u16 {
    let unit = u16::from_be_bytes([pair[0], pair[1]]);
    if big_endian { unit } else { unit.swap_bytes() }
}

/// It is Latin-1, except that most of the controls from 0x80 are punctuation.
fn windows_1252(byte: u8) -> char {
    let mut from_0x80 = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ".chars();
    byte.checked_sub(0x80).and_then(|index| from_0x80.nth(index.into())).unwrap_or(byte.into())
}

/// The text of a whole file.
pub fn whole_text(bytes: &[u8]) -> String {
    Encoding::detect(bytes).unwrap_or(Encoding::Bytes).decode(bytes)
}

#[derive(Debug)]
pub struct LineDecoder {
    /// The most bytes in a line, or the most code units in UTF-16.
    limit: usize,
    encoding: Option<Encoding>,
    /// The bytes of a code unit that is not complete, or of a start that is not judged yet.
    undecided: Vec<u8>,
    line: Vec<u8>,
    skipping: bool,
}

impl Default for LineDecoder {
    fn default() -> Self {
        Self::new(MAX_LINE_BYTES)
    }
}

impl LineDecoder {
    pub fn new(limit: usize) -> Self {
        Self { limit, encoding: None, undecided: Vec::new(), line: Vec::new(), skipping: false }
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for &byte in bytes {
            self.undecided.push(byte);
            self.encoding = self.encoding.or_else(|| Encoding::detect(&self.undecided));
            let Some(encoding) = self.encoding else { continue };
            let size = if encoding == Encoding::Bytes { 1 } else { 2 };
            while self.undecided.len() >= size {
                lines.extend(self.take_unit(encoding, size));
                self.undecided.drain(..size);
            }
        }
        lines
    }

    /// A last line needs no line end.
    pub fn finish(&mut self) -> Option<Line> {
        self.line.append(&mut self.undecided);
        let text = self.take_line(self.encoding.unwrap_or(Encoding::Bytes));
        text.filter(|_| !self.skipping).map(Line::Text)
    }

    fn take_unit(&mut self, encoding: Encoding, size: usize) -> Option<Line> {
        let unit = match encoding {
            Encoding::Bytes => self.undecided[0].into(),
            Encoding::Utf16 { big_endian } => utf_16_unit(&self.undecided, big_endian),
        };
        if matches!(u8::try_from(unit), Ok(b'\n' | b'\r')) {
            self.skipping = false;
            return self.take_line(encoding).map(Line::Text);
        }
        if self.line.len() == self.limit * size {
            self.skipping = true;
            return self
                .take_line(encoding)
                .map(|start| Line::TooLong { start, limit: self.limit });
        }
        if !self.skipping {
            self.line.extend(&self.undecided[..size]);
        }
        None
    }

    fn take_line(&mut self, encoding: Encoding) -> Option<String> {
        (!self.line.is_empty()).then(|| encoding.decode(&std::mem::take(&mut self.line)))
    }
}

/// Replaces what word processors and East Asian keyboards put in place of ASCII: `ｂ２` is `b2`.
pub(super) fn plain_forms(text: &str) -> String {
    const FULL_WIDTH_OFFSET: u32 = 'Ａ' as u32 - 'A' as u32;
    let plain = |c: char| match c {
        '！'..='～' => char::from_u32(c as u32 - FULL_WIDTH_OFFSET),
        '‘'..='‟' | '«' | '»' | '「' | '」' => Some('"'),
        '‐'..='―' | '−' | 'ー' => Some('-'),
        '、' => Some(','),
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
        let windows = b"A1\r\n\r\n\xe9\rB2";
        for bytes in [text.as_bytes(), &little, &big, &little[2..], &big[2..], windows] {
            assert_eq!(whole_text(bytes), text[3..]);
            assert_eq!(byte_by_byte(bytes), ["A1", "é", "B2"].map(|s| Line::Text(s.into())));
        }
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
