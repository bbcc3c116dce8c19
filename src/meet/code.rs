//! A code, such as `4711-plum-river-oak`. The number is public, and the words are secret.

use std::fmt;
use std::str::FromStr;

use rand::{Rng, RngExt};

use crate::link::Secret;
use crate::util::text::{escape, shorten};

/// 1,024 words, so each holds 10 bits. No single typo turns one of them into another.
const WORDS: &str = include_str!("words.txt");
const WORDS_IN_A_CODE: usize = 3;
const FORM: &str = "a code is a number and three words, such as 4711-plum-river-oak";
/// What a sentence or a chat program's markup puts round a code.
const WRAPPING: [char; 14] =
    ['.', ',', '!', '?', ':', ';', '"', '\'', '`', '*', '(', ')', '<', '>'];
/// Begins the only codes that use the DHT and the router.
const INTERNET_PREFIX: &str = "net";

/// How far a new code has to reach. The more pairs there may be, the longer its number is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// This machine and its network.
    Lan,
    /// Through a server too, which both sides name.
    Server,
    /// Through BitTorrent's DHT too, which publishes both addresses.
    Internet,
}

/// A code such as `4711-plum-river-oak`. The number is public, and the words are the secret.
///
/// `Display` shows it, and `parse` reads it as a person has typed or pasted it.
#[derive(Clone, PartialEq, Eq)]
pub struct Code {
    #[doc(hidden)]
    pub room: u32,
    /// Whether a meeting with it uses the DHT, and asks the router for a port.
    pub uses_internet: bool,
    words: Vec<&'static str>,
}

impl Code {
    /// Draws a code. Two pairs may draw the same number, and their words then tell them apart.
    #[doc(hidden)]
    pub fn random(rng: &mut impl Rng, scope: Scope) -> Self {
        let list = Vec::from_iter(WORDS.split_whitespace());
        let room = rng.random_range(match scope {
            Scope::Lan => 1000..10_000,
            Scope::Server => 100_000..1_000_000,
            Scope::Internet => 10_000_000..100_000_000,
        });
        let words = (0..WORDS_IN_A_CODE).map(|_| list[rng.random_range(0..list.len())]).collect();
        Self { room, uses_internet: scope == Scope::Internet, words }
    }

    /// The link's secret: the whole code, and then a space and the user's phrase if there is one.
    #[doc(hidden)]
    pub fn secret(&self, phrase: Option<&[u8]>) -> Secret {
        let code = self.to_string();
        Secret::new(Vec::from_iter([code.as_bytes()].into_iter().chain(phrase)).join(&b' '))
    }
}

/// Splits a code as it was typed or pasted: whether it has the prefix, and its other parts.
///
/// Chat programs change the hyphens, add quotes, and slip in characters that nobody sees. Those
/// are all outside ASCII, so of such characters only letters and digits are kept.
fn split(text: &str) -> (bool, Vec<String>) {
    let is_dash = |c| matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{ff0d}');
    // Of the invisible characters, Unicode counts only the Hangul fillers as letters.
    let is_filler = |c| matches!(c, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}');
    let is_seen = |c: char| c.is_ascii() || (c.is_alphanumeric() && !is_filler(c));
    let text = text.to_lowercase();
    let parts = text.split(|c: char| c.is_whitespace() || is_dash(c));
    let parts = parts.map(|part| part.replace(|c| !is_seen(c), "").trim_matches(WRAPPING).into());
    let mut parts = Vec::from_iter(parts.filter(|part: &String| !part.is_empty()));
    let has_prefix = parts.first().is_some_and(|first| first == INTERNET_PREFIX);
    if has_prefix {
        parts.remove(0);
    }
    (has_prefix, parts)
}

/// Returns true for a code, even with one mistyped word. Such a text holds a secret, so it must
/// not be looked up as the name of a host.
pub fn looks_like_a_code(text: &str) -> bool {
    let (_, parts) = split(text);
    let [number, words @ ..] = &parts[..] else { return false };
    words.len() == WORDS_IN_A_CODE
        && number.parse::<u32>().is_ok()
        && words.iter().all(|word| word.chars().all(char::is_alphabetic))
        && words.iter().filter(|word| find_word(word).is_ok()).count() >= WORDS_IN_A_CODE - 1
}

impl FromStr for Code {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (uses_internet, parts) = split(text);
        let room = parts.first().and_then(|number| number.parse().ok()).ok_or(FORM)?;
        let words = parts[1..].iter().map(|word| find_word(word)).collect::<Result<Vec<_>, _>>()?;
        match words.len() {
            WORDS_IN_A_CODE => Ok(Self { room, uses_internet, words }),
            count => Err(format!("{FORM}, but this one has {count} after its number")),
        }
    }
}

fn find_word(typed: &str) -> Result<&'static str, String> {
    if let Some(word) = WORDS.split_whitespace().find(|&word| word == typed) {
        return Ok(word);
    }
    let typed = shorten(typed, 20);
    let within = |typos: usize| {
        let near = WORDS.split_whitespace();
        let near = near.filter(|word| strsim::damerau_levenshtein(word, &typed) <= typos);
        Some(Vec::from_iter(near.take(4))).filter(|near| !near.is_empty())
    };
    let next_step = match within(1).or_else(|| within(2)) {
        Some(near) => format!("did you mean \"{}\"?", near.join("\" or \"")),
        None => "check it with whoever made the code".into(),
    };
    Err(format!("\"{}\" is not a word that codes use: {next_step}", escape(&typed)))
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.uses_internet {
            write!(formatter, "{INTERNET_PREFIX}-")?;
        }
        write!(formatter, "{}-{}", self.room, self.words.join("-"))
    }
}

/// Keeps the words out of logs.
impl fmt::Debug for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Code").field("room", &self.room).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn read(text: &str) -> Result<String, String> {
        text.parse::<Code>().map(|code| code.to_string())
    }

    #[test]
    fn the_words_hold_30_bits_and_one_typo_never_makes_another_word() {
        let list: HashSet<_> = WORDS.split_whitespace().collect();
        assert_eq!(list.len().pow(WORDS_IN_A_CODE as u32), 1 << 30);
        let mut with_a_blank = HashSet::new();
        for (word, at) in list.iter().flat_map(|word| (0..word.len()).map(move |at| (word, at))) {
            let (before, after) = (&word[..at], &word[at + 1..]);
            assert!(with_a_blank.insert(format!("{before}_{after}")), "{word}: a letter changed");
            assert!(!list.contains(&*format!("{before}{after}")), "{word}: a letter left out");
        }
    }

    #[test]
    fn case_spaces_and_long_dashes_do_not_matter() {
        for text in ["4711-PLUM-River-oak", " 4711 plum river oak.", "04711–plum‑river—oak"] {
            assert_eq!(read(text).unwrap(), "4711-plum-river-oak");
        }
    }

    #[test]
    fn what_a_paste_adds_does_not_matter() {
        let unseen =
            "\u{200b}\u{200d}\u{2060}\u{feff}\u{ad}\u{200e}\u{202c}\u{fe0f}\u{3164}\u{e0020}";
        for c in unseen.chars() {
            let text = format!("{c}47{c}11-{c}pl{c}um{c}-river-oak{c}");
            assert_eq!(read(&text).unwrap(), "4711-plum-river-oak", "{c:?}");
            assert!(looks_like_a_code(&text));
        }
        for text in
            ["“4711-plum-river-oak”", "`4711−plum−river−oak`,", "4711\u{a0}plum river oak\r"]
        {
            assert_eq!(read(text).unwrap(), "4711-plum-river-oak");
        }
    }

    #[test]
    fn only_the_prefix_makes_a_code_for_the_internet() {
        for (scope, length) in [(Scope::Lan, 4), (Scope::Server, 6), (Scope::Internet, 8)] {
            let made = Code::random(&mut rand::rng(), scope);
            assert_eq!(made.room.to_string().len(), length);
            assert_eq!(made.to_string().starts_with("net-"), scope == Scope::Internet);
            assert_eq!(made.to_string().to_uppercase().parse(), Ok(made));
        }
        assert!(!looks_like_a_code("4711-plum-river-oak.example.org"));
    }

    #[test]
    fn a_mistake_is_named() {
        assert!(read("4711-plum-rivre-oak").unwrap_err().ends_with("did you mean \"river\"?"));
        assert!(read("4711-plum-\x1b[2Jqqqq-oak").unwrap_err().starts_with("\"\\u{1b}[2jqqqq\""));
        assert!(read("4711-plum-river").unwrap_err().ends_with("this one has 2 after its number"));
        for text in ["", "plum-river-oak", "192.0.2.7", "99999999999-plum-river-oak"] {
            assert_eq!(read(text).unwrap_err(), FORM);
        }
    }
}
