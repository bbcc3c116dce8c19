//! Catches the usual typos before clap would take them for a host name.

use std::ffi::OsString;

use clap::CommandFactory;

use super::DEFAULT_PORT;
use super::args::Cli;
use super::values::{self, level_named};
use crate::app::failure::Failure;
use crate::app::os::address;
use crate::game::Kind;
use crate::meet::Code;
use crate::util::text::escape;

const ROLE_NAMES: [&str; 2] = ["accept", "invite"];
/// Words that other programs use, and what does that here.
const GUESSES: [(&str, &str); 8] = [
    ("play", "solo"),
    ("bot", "solo"),
    ("host", "meet"),
    ("create", "meet"),
    ("new", "meet"),
    ("connect", "HOST"),
    ("continue", "resume"),
    ("load", "resume FILE"),
];
pub const ROLES: &str = "\n  t3 --compat REMOTE_IP accept   wait for the invitation on port 4097, and play x\
                         \n  t3 --compat REMOTE_IP invite   send it from port 4096, and play o";

/// Also moves a subcommand in front of the options, which clap insists on and people do not.
pub fn mend(arguments: Vec<OsString>) -> Result<Vec<OsString>, Failure> {
    mend_with(arguments, |name| address::resolve(name, DEFAULT_PORT).is_ok())
}

fn mend_with(
    mut arguments: Vec<OsString>,
    is_host: impl Fn(&str) -> bool,
) -> Result<Vec<OsString>, Failure> {
    let words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    let is_level = |word: &str| level_named(word).is_some();
    if let Some([_, level]) = words.windows(2).find(|pair| pair[0] == "--bot" && is_level(&pair[1]))
    {
        return Err(Failure::usage(format!("a level needs an equals sign: write --bot={level}")));
    }
    let is_a_file = |word: &str| {
        !word.starts_with('-') && [".svg", ".txt", ".log"].iter().any(|it| word.ends_with(it))
    };
    if let Some([_, file]) = words.windows(2).find(|it| it[0] == "--trace" && is_a_file(&it[1])) {
        let file = escape(&shell_words::quote(file));
        return Err(Failure::usage(format!("a file needs an equals sign: write --trace={file}")));
    }
    let cli = Cli::command();
    if let Some(command) = words.get(1).and_then(|word| word.strip_prefix("--"))
        && ["resume", "solo"].contains(&command)
    {
        return Err(Failure::usage(format!("that is a command, so write: t3 {command}")));
    }
    let Some(index) = next_positional(&cli, &words, 0) else { return Ok(arguments) };
    let word = words[index].as_str();
    let second = next_positional(&cli, &words, index).map(|index| words[index].as_str());
    let has_role = second.is_some_and(|second| ROLE_NAMES.contains(&second));
    let is_command = commands(&cli).any(|name| name == word);
    if let Some(kind) = second.and_then(game_named)
        && (!is_command || ["solo", "meet"].contains(&word))
    {
        return Err(Failure::usage(format!("a game needs its flag: write --game {}", kind.name())));
    }
    if let Some(advice) = misplaced(&cli, &words, index) {
        return Err(Failure::usage(advice));
    }
    let compat = words.iter().position(|word| word == "--compat");
    match compat.filter(|_| has_role) {
        // After an option, clap takes even a command's name for the host.
        Some(flag) => arguments[1..=flag].rotate_right(1),
        None if is_command => arguments[1..=index].rotate_right(1),
        None if has_role => {}
        None => {
            let advice = advise(&cli, word).filter(|_| !is_host(word));
            return advice.map_or(Ok(arguments), |advice| Err(Failure::usage(advice)));
        }
    }
    Ok(arguments)
}

/// Advice on a code, an address or a port in the wrong place. The first positional is at `index`.
fn misplaced(cli: &clap::Command, words: &[String], index: usize) -> Option<String> {
    let word = words[index].as_str();
    let second = next_positional(cli, words, index).map(|index| words[index].as_str());
    if let Some(command) = pasted_twice(cli, words, index) {
        return Some(format!("the command is there twice, so run: t3 {command}"));
    }
    // A code may be typed with spaces, and behind any word that seems to fit.
    let after =
        |skipped: usize| words[index + skipped..].iter().take_while(|it| !it.starts_with('-'));
    let code =
        |skipped| Vec::from_iter(after(skipped).map(String::as_str)).join(" ").parse::<Code>().ok();
    let run = |why: &str, command: String| Some(format!("{why}, so run: t3 {command}"));
    match (word, code(0).or_else(|| code(1))) {
        ("meet" | "pipe", _) | (_, None) => {}
        ("resume", _) if after(1).count() == 1 => {}
        ("resume", Some(code)) => return run("that is a code", format!("resume {code}")),
        (_, Some(code)) => return run("that is a code", format!("meet {code}")),
    }
    let is_port = |word: &str| word.parse::<u16>().is_ok_and(|port| port > 0);
    let listens = words.iter().any(|word| word == "--listen" || word == "-l");
    match (word, second) {
        ("meet", Some(host)) if values::endpoint(host).is_ok_and(|it| it.is_an_ip()) => {
            run("that is an address and not a code", escape(host))
        }
        ("serve", Some(port)) if is_port(port) => {
            run("a port needs the flag for its protocol", format!("serve --peers {port}"))
        }
        (port, None) if listens && is_port(port) => {
            run("a port needs its flag", format!("--listen --port {port}"))
        }
        (host, Some(port)) if is_port(port) && commands(cli).all(|name| name != host) => {
            let host = if host.contains(':') { format!("[{host}]") } else { host.into() };
            run("a port goes behind a colon", format!("{}:{port}", escape(&host)))
        }
        _ => None,
    }
}

/// The arguments that were meant, if a whole command was pasted behind the start of one.
fn pasted_twice(cli: &clap::Command, words: &[String], index: usize) -> Option<String> {
    let program = match words[index].as_str() {
        "t3" => index,
        "meet" | "pipe" | "resume" => {
            next_positional(cli, words, index).filter(|&at| words[at] == "t3")?
        }
        _ => return None,
    };
    let pasted = &words[program + 1..];
    let has_command = commands(cli).any(|name| pasted.first().is_some_and(|word| word == name));
    if pasted.is_empty() || (program == index && !has_command) {
        // A host may be called t3.
        return None;
    }
    // The options that were typed before the paste go behind it.
    let typed = (1..program).filter(|&at| at != index).map(|at| &words[at]);
    Some(escape(&shell_words::join(pasted.iter().chain(typed))))
}

/// What the user may have meant by `word`, if it is not a host's name.
fn advise(cli: &clap::Command, word: &str) -> Option<String> {
    let resembles = |name: &&str| {
        let typos = strsim::damerau_levenshtein(&word.to_lowercase(), name.trim_start_matches('-'));
        word.chars().all(|c| c.is_ascii_alphabetic()) && typos <= 1 + name.len() / 9
    };
    if let Some(name) = game_named(word).map(Kind::name) {
        return Some(format!(
            "{name} is a game, not a host: add --game {name}, as in \"t3 solo --game {name}\" or \
             \"t3 HOST --game {name}\""
        ));
    } else if ROLE_NAMES.iter().any(resembles) {
        return Some(format!("the other side's address comes before the role:{ROLES}"));
    }
    if let Some((_, meant)) = GUESSES.iter().find(|(guess, _)| word.eq_ignore_ascii_case(guess)) {
        return Some(format!(
            "there is no command or host \"{word}\": did you mean \"t3 {meant}\"?"
        ));
    }
    let meant = commands(cli).chain(["--listen"]).find(resembles)?;
    Some(format!("there is no command or host \"{word}\": did you mean \"t3 {meant}\"?"))
}

fn commands(cli: &clap::Command) -> impl Iterator<Item = &str> {
    cli.get_subcommands().map(clap::Command::get_name).chain(["help"])
}

fn game_named(word: &str) -> Option<Kind> {
    Kind::named(&word.to_lowercase().replace('-', ""))
}

/// The index of the first word behind `after` that is neither an option nor an option's value.
pub fn next_positional(cli: &clap::Command, words: &[String], after: usize) -> Option<usize> {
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
    let mut index = after + 1;
    while words.get(index)?.starts_with('-') {
        index += 1 + usize::from(takes_next_word(&words[index]));
    }
    Some(index)
}

/// These are not tests of the whole program, which would ask a name server about each typo.
#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn mended(line: &str) -> Result<Cli, String> {
        let arguments = ["t3"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
        let is_host = |name: &str| ["server", "accent", "meat"].contains(&name);
        mend_with(arguments, is_host).map(Cli::parse_from).map_err(|failure| failure.message)
    }

    #[test]
    fn a_typo_names_what_was_meant() {
        for (line, advice) in [
            ("sollo", "did you mean \"t3 solo\""),
            ("--json sevre", "did you mean \"t3 serve\""),
            ("listen", "did you mean \"t3 --listen\""),
            ("accept 127.0.0.1", "REMOTE_IP accept"),
            ("join 4711-plum-river-oak", "t3 meet 4711-plum-river-oak"),
            ("4711 plum river oak --tui", "t3 meet 4711-plum-river-oak"),
            ("continue", "t3 resume"),
            ("resume 4711 plum river oak", "t3 resume 4711-plum-river-oak"),
            ("meet t3 meet 4711-plum-river-oak --tui", "run: t3 meet 4711-plum-river-oak --tui"),
            ("meet --tui t3 meet 4711-plum-river-oak", "run: t3 meet 4711-plum-river-oak --tui"),
            (
                "--name Al meet t3 meet 4711-plum-river-oak",
                "run: t3 meet 4711-plum-river-oak --name Al",
            ),
            ("t3 meet 4711-plum-river-oak", "run: t3 meet 4711-plum-river-oak"),
            ("resume t3 resume", "run: t3 resume"),
            ("meet 127.0.0.1", "run: t3 127.0.0.1"),
            ("serve 4098", "t3 serve --peers 4098"),
            ("--listen 5000", "t3 --listen --port 5000"),
            ("localhost 4098", "t3 localhost:4098"),
            ("chess", "--game chess"),
            ("--listen Chess --tui", "--game chess"),
            ("solo --tui chess", "--game chess"),
            ("127.0.0.1 tic-tac-toe", "--game tictactoe"),
        ] {
            assert!(mended(line).unwrap_err().contains(advice), "{line}");
        }
    }

    #[test]
    fn a_host_is_played_whatever_its_name_resembles() {
        for (line, host) in [
            ("server", "server"),
            ("accent --game chess", "accent"),
            ("meat", "meat"),
            ("--compat sollo accept", "sollo"),
            ("chess invite", "chess"),
            ("relay accept --compat", "relay"),
        ] {
            assert_eq!(mended(line).unwrap().call.peer.unwrap().host, host);
        }
    }
}
