//! What `t3 grade` knows about a class, apart from the files themselves.

pub mod recipe;
pub mod roster;
pub mod score;
pub mod uploads;

/// Lower-case letters and digits alone, so that "O'Neil, Ann" is "oneilann" as in Canvas's names.
fn bare(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}
