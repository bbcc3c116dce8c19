//! Bytes from standard input to lines, whichever editor or shell wrote them.

pub const MAX_LINE_BYTES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Line {
    Text(String),
    /// Only its start was kept.
    TooLong(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Encoding {
    #[default]
    Unknown,
    Utf8,
    Utf16 {
        big_endian: bool,
    },
}

#[derive(Debug, Default)]
pub struct LineDecoder {
    encoding: Encoding,
    /// The first byte of a UTF-16 unit or of a possible byte-order mark.
    half: Option<u8>,
    /// The code units of the line so far.
    units: Vec<u16>,
    skipping: bool,
}

impl LineDecoder {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for &byte in bytes {
            match (self.encoding, self.half.take(), byte) {
                (Encoding::Unknown, None, 0xfe | 0xff) | (Encoding::Utf16 { .. }, None, _) => {
                    self.half = Some(byte);
                }
                (Encoding::Unknown, Some(0xfe), 0xff) | (Encoding::Unknown, Some(0xff), 0xfe) => {
                    self.encoding = Encoding::Utf16 { big_endian: byte == 0xff };
                }
                (Encoding::Utf16 { big_endian }, Some(first), _) => {
                    let pair = if big_endian { [first, byte] } else { [byte, first] };
                    lines.extend(self.push(u16::from_be_bytes(pair)));
                }
                (_, first, _) => {
                    self.encoding = Encoding::Utf8;
                    let bytes = first.into_iter().chain([byte]);
                    lines.extend(bytes.filter_map(|byte| self.push(byte.into())));
                }
            }
        }
        lines
    }

    /// A last line needs no line end.
    pub fn finish(&mut self) -> Option<Line> {
        self.push(b'\n'.into())
    }

    fn push(&mut self, unit: u16) -> Option<Line> {
        if matches!(u8::try_from(unit), Ok(b'\n' | b'\r')) {
            self.skipping = false;
            return (!self.units.is_empty()).then(|| Line::Text(self.take()));
        }
        if self.units.len() == MAX_LINE_BYTES {
            self.skipping = true;
            return Some(Line::TooLong(self.take()));
        }
        if !self.skipping {
            self.units.push(unit);
        }
        None
    }

    fn take(&mut self) -> String {
        let units = std::mem::take(&mut self.units);
        let text = match self.encoding {
            Encoding::Utf16 { .. } => String::from_utf16_lossy(&units),
            _ => String::from_utf8_lossy(&Vec::from_iter(units.iter().map(|&u| u as u8))).into(),
        };
        // Files that were joined with `cat` have a mark at each seam.
        text.replace('\u{feff}', "")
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
        for bytes in [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            let bytes: Vec<u8> = bytes;
            assert_eq!(byte_by_byte(&bytes), ["A1", "é", "B2"].map(|s| Line::Text(s.into())));
        }
    }

    #[test]
    fn an_overlong_line_is_reported_once_and_the_next_is_read() {
        let (fits, spills) = ("y".repeat(MAX_LINE_BYTES), "x".repeat(MAX_LINE_BYTES));
        let lines = byte_by_byte(format!("{spills}{spills}{spills}A1\n{fits}\n").as_bytes());
        assert_eq!(lines, [Line::TooLong(spills), Line::Text(fits)]);
    }
}
