//! Breaks lines between words.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Starts a command for the user to copy, which must stay on one line.
const COMMAND: &str = ": t3 ";

/// A word or a command that is wider than `columns` is left for the terminal to fold.
pub(super) fn wrap(text: &str, columns: usize) -> String {
    Vec::from_iter(text.split('\n').map(|line| wrap_line(line, columns))).join("\n")
}

/// One row or more, of which none is wider than `columns`.
pub(super) fn fold(line: &str, columns: usize) -> Vec<String> {
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for c in wrap_line(line, columns).chars() {
        let width = c.width().unwrap_or(0);
        if c == '\n' || used + width > columns {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        row.extend((c != '\n').then_some(c));
        used += width;
    }
    rows.push(row);
    rows
}

/// As [`fold`], but a command that is too wide goes on after a backslash, so that it can be pasted.
pub(super) fn fold_for_copying(line: &str, columns: usize) -> Vec<String> {
    const GOES_ON: &str = " \\";
    let mut rows = Vec::new();
    for row in wrap_line(line, columns).split('\n') {
        if row.starts_with("t3 ") && row.width() > columns {
            let parts = fold(row, columns.saturating_sub(GOES_ON.len()));
            rows.extend(parts.join(&format!("{GOES_ON}\n")).split('\n').map(String::from));
        } else {
            rows.extend(fold(row, columns));
        }
    }
    rows
}

fn wrap_line(line: &str, columns: usize) -> String {
    let (prose, command) = match line.find(COMMAND) {
        Some(at) => (&line[..=at], Some(&line[at + 2..])),
        None => (line, None),
    };
    let (mut wrapped, mut used) = (String::new(), 0);
    for (index, word) in prose.split(' ').chain(command).enumerate() {
        if index > 0 {
            let fits = used + 1 + word.width() <= columns;
            wrapped.push(if fits { ' ' } else { '\n' });
            used = if fits { used + 1 } else { 0 };
        }
        wrapped.push_str(word);
        used += word.width();
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_commands_stay_whole() {
        assert_eq!(
            wrap("  one two three\n日本語 日本語\n", 10),
            "  one two\nthree\n日本語\n日本語\n"
        );
        assert_eq!(wrap("They type: t3 host --game chess", 16), "They type:\nt3 host --game chess");
        assert_eq!(
            fold_for_copying("Type: t3 host --game chess", 16),
            ["Type:", "t3 host --game \\", "chess"]
        );
        assert_eq!(fold("ab 日本語です", 5), ["ab", "日本", "語で", "す"]);
    }
}
