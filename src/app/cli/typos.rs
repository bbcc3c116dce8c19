//! Catches the usual typos before clap would take them for a host name.

use std::ffi::OsString;

use clap::CommandFactory;

use super::args::Cli;
use super::values::LEVELS;
use crate::app::failure::Failure;
use crate::app::text::escape;

pub const ROLES: &str = "\n  t3 --compat REMOTE_IP accept   wait for the invitation on port 4097, and play x\
                         \n  t3 --compat REMOTE_IP invite   send it from port 4096, and play o";

/// Also moves a subcommand in front of the options, which clap insists on and people do not.
pub fn mend(mut arguments: Vec<OsString>) -> Result<Vec<OsString>, Failure> {
    let words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    if let Some(pair) = words
        .windows(2)
        .find(|pair| pair[0] == "--bot" && LEVELS.iter().any(|level| level.0 == pair[1]))
    {
        return Err(Failure::usage(format!(
            "a level needs an equals sign: write --bot={}",
            pair[1]
        )));
    }
    let cli = Cli::command();
    let Some(index) = first_positional(&cli, &words) else { return Ok(arguments) };
    let word = words[index].as_str();
    let commands = || cli.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    if commands().any(|name| name == word) {
        arguments[1..=index].rotate_right(1);
        return Ok(arguments);
    }
    let resembles = |name: &&str| {
        let typos = strsim::damerau_levenshtein(&word.to_lowercase(), name.trim_start_matches('-'));
        word.chars().all(|c| c.is_ascii_alphabetic()) && typos <= 1 + name.len() / 9
    };
    if ["accept", "invite"].iter().any(resembles) {
        return Err(Failure::usage(format!(
            "the other side's address comes before the role:{ROLES}"
        )));
    }
    match commands().chain(["--listen"]).find(resembles) {
        Some(meant) => Err(Failure::usage(format!(
            "there is no command \"{word}\": did you mean \"t3 {meant}\"? For a host of that name, write {word}:4098",
            word = escape(word)
        ))),
        None => Ok(arguments),
    }
}

fn first_positional(cli: &clap::Command, words: &[String]) -> Option<usize> {
    let takes_next_word = |word: &str| {
        let mut options = cli.get_subcommands().chain([cli]).flat_map(clap::Command::get_arguments);
        options.any(|option| {
            let is_named = match word.strip_prefix("--") {
                Some(long) => option.get_long() == Some(long),
                None => {
                    word.trim_start_matches(['-', 'v', 'l']) == "p"
                        && option.get_short() == Some('p')
                }
            };
            is_named && option.get_action().takes_values() && !option.is_require_equals_set()
        })
    };
    let mut index = 1;
    while words.get(index)?.starts_with('-') {
        index += 1 + usize::from(takes_next_word(&words[index]));
    }
    Some(index)
}
