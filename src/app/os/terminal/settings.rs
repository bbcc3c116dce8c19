//! What the terminal can do, going by the user's environment.

use std::io;
use std::io::IsTerminal;

use crate::app::ui::Appearance;

/// A serial line or a fresh pseudo-terminal reports no size.
const ASSUMED_SIZE: (u16, u16) = (80, 24);

/// Can stdout move its cursor?
pub fn is_capable() -> bool {
    #[cfg(windows)]
    if !crossterm::ansi_support::supports_ansi() {
        return false;
    }
    io::stdout().is_terminal() && variable("TERM").is_none_or(|name| name != "dumb")
}

pub fn appearance() -> Appearance {
    let name = variable("TERM").unwrap_or_default();
    let is_monochrome =
        name.starts_with("vt") && !name.starts_with("vte") || name.ends_with("-mono");
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
    // Containers and Windows often set no locale, though their terminals show Unicode.
    let is_utf_8 = locale.map_or(!is_monochrome, |locale| {
        locale.to_ascii_lowercase().replace('-', "").contains("utf8")
    });
    Appearance {
        colour: is_capable() && variable("NO_COLOR").is_none() && !is_monochrome,
        // The font of Linux's own console has no chess pieces.
        unicode: is_utf_8 && name != "linux",
        size: size(),
    }
}

/// Columns and rows.
pub fn size() -> (u16, u16) {
    let is_known = |&(columns, rows): &(u16, u16)| columns > 0 && rows > 0;
    super::system::size().filter(is_known).unwrap_or(ASSUMED_SIZE)
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into())
}
