//! `t3 resume`: picks a saved game, and runs the command that it holds.

use std::io::{self, IsTerminal, Write};
use std::net::{IpAddr, UdpSocket};
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, Parser};

use super::args::{Cli, Mode};
use super::typos;
use crate::app::failure::Failure;
use crate::app::os::address;
use crate::app::os::save_file::{self, SaveFile};
use crate::app::os::state_folder::{self, KeptGame};
use crate::app::protocol::peer::SavedGame;
use crate::app::run::player::files::{command_line, option_name, options_to_confirm};
use crate::app::session::Exit;
use crate::meet::Code;
use crate::util::text::escape;

#[derive(Debug, Args)]
#[command(
    override_usage = "t3 resume [GAME] [OPTIONS]\n       t3 resume --list\n       t3 resume --delete GAME"
)]
pub struct ResumeArgs {
    /// List the unfinished games
    #[arg(short, long, conflicts_with = "words")]
    list: bool,

    /// Discard this unfinished game: its number in the list, its code, or its file
    #[arg(long, value_name = "GAME", conflicts_with_all = ["words", "list"])]
    delete: Option<String>,

    /// The saved game's file, its code, or its number in the list. Then any options to change, such as --tui or --no-tui
    #[arg(value_name = "GAME", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

const NONE: &str = "there is no unfinished game: to start one, run t3 meet or t3 solo. \
    For a game that --save has kept, run t3 resume FILE";
/// The file settles these.
const FIXED: [&str; 6] = ["--save", "--no-save", "--games", "--game", "--side", "--clock"];

pub fn run(args: &ResumeArgs) -> Result<Exit, Failure> {
    if args.list {
        let games = state_folder::numbered();
        let text =
            if games.is_empty() { "There is no unfinished game.\n".into() } else { list(&games) };
        return super::print(|page| page.write_all(text.as_bytes()));
    }
    if let Some(game) = &args.delete {
        return delete(&named(game)?);
    }
    let mut changes = args.words.clone();
    if changes.iter().any(|word| option_name(word) == "--delete") {
        return Err(Failure::usage(
            "the game goes after the option: write t3 resume --delete GAME",
        ));
    }
    if let Some(flag) = FIXED.iter().find(|&flag| changes.iter().any(|word| word.starts_with(flag)))
    {
        return Err(Failure::usage(format!(
            "t3 resume takes no {flag}: it goes on with the game in a file, and keeps it there"
        )));
    }
    let words = [&["resume".into()], &changes[..]].concat();
    let path = match typos::next_positional(&Cli::command(), &words, 0) {
        Some(index) => named(&changes.remove(index - 1))?,
        None => choose()?,
    };
    let (saved, lock) = open(&path)?;
    drop(lock);
    let mut cli =
        Cli::parse_from(["t3".into()].into_iter().chain(arguments(&path, &saved, changes)?));
    let options = match &mut cli.command {
        None => &mut cli.call.options,
        Some(Mode::Meet(meet)) => &mut meet.options,
        Some(Mode::Solo(solo)) => &mut solo.options,
        Some(_) => return Err(unusable(&path, "is damaged: its command plays no game")),
    };
    options.is_resumed = true;
    if !options.secrecy.is_given() {
        options.secrecy.saved = Some(saved.sheet.secret);
    }
    // This machine may be on another network by now.
    options.bind.take_if(|&mut ip: &mut IpAddr| UdpSocket::bind(address::to_bind(ip, 0)).is_err());
    super::dispatch(cli)
}

fn unusable(path: &Path, why: &str) -> Failure {
    let name = escape(&path.to_string_lossy());
    Failure::local(format!("{name} {why}. To see what can go on, run: t3 resume --list"))
}

/// The unfinished game in `path`, and the file's lock.
fn open(path: &Path) -> Result<(SavedGame, SaveFile), Failure> {
    let saved = save_file::read(path).map_err(|why| unusable(path, &why))?;
    let saved = saved
        .filter(|saved| !saved.is_done())
        .ok_or_else(|| unusable(path, "holds no unfinished game"))?;
    let file = SaveFile::try_open(path).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => unusable(path, "is open in another t3"),
        _ => {
            let name = escape(&path.to_string_lossy());
            Failure::local(format!("cannot write to {name}: {error}. Resume a copy of it"))
        }
    })?;
    Ok((saved, file))
}

fn delete(path: &Path) -> Result<Exit, Failure> {
    let (saved, file) = open(path)?;
    std::fs::remove_file(&file.path)
        .map_err(|why| Failure::local(format!("cannot delete {}: {why}", file.name)))?;
    super::print(|page| writeln!(page, "Deleted: {}", describe(&saved, false)))
}

fn arguments(
    path: &Path,
    saved: &SavedGame,
    mut changes: Vec<String>,
) -> Result<Vec<String>, Failure> {
    let name = escape(&path.to_string_lossy());
    let game =
        [format!("--game={}", saved.game.kind().name()), format!("--save={}", path.display())];
    let mut words = saved.sheet.arguments.clone();
    if words.is_empty() {
        let command = command_line(
            &[&[if saved.is_solo { "solo" } else { "PEER" }.into()], &game[..]].concat(),
        );
        let peer = if saved.is_solo {
            ""
        } else {
            " In place of PEER, put the opponent's address, or meet and the code."
        };
        return Err(Failure::local(format!(
            "{name} does not say whom the game is with.{peer} To go on, type: {command}"
        )));
    }
    let mut unconfirmed = options_to_confirm(&path.canonicalize()?, &words);
    // The saved folder is for the saved engine. One that has gone is no reason not to try here.
    let typed_engine = changes.iter().any(|word| option_name(word) == "--engine");
    let is_unwanted_folder = |word: &String| {
        let folder = word.strip_prefix("--engine-dir=");
        folder.is_some_and(|folder| typed_engine || !Path::new(folder).is_dir())
    };
    words.retain(|word| !is_unwanted_folder(word));
    unconfirmed.retain(|word| !is_unwanted_folder(word));
    unconfirmed.retain(|word| changes.iter().all(|it| option_name(it) != option_name(word)));
    if !unconfirmed.is_empty() {
        let resume = vec!["resume".into(), path.display().to_string()];
        let command = command_line(&[resume, unconfirmed].concat());
        return Err(Failure::usage(format!(
            "{name} runs an engine or writes another file. If you trust it, type: {command}"
        )));
    }
    let is_at_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let changes_view =
        ["--json", "--tui", "--no-tui"].iter().any(|&it| changes.contains(&it.into()));
    changes.retain(|word| word != "--no-tui");
    words.retain(|word| match word.as_str() {
        "--tui" => is_at_terminal && !changes_view,
        "--json" => !changes_view,
        _ => true,
    });
    Ok([&words, &game[..], &changes].concat())
}

fn named(word: &str) -> Result<PathBuf, Failure> {
    let exists = Path::new(word).exists();
    if let Some(code) = word.parse::<Code>().ok().filter(|_| !exists) {
        return state_folder::with_code(&code.to_string()).ok_or_else(|| {
            Failure::local(format!("no game here waits with that code, so run: t3 meet {code}"))
        });
    } else if exists || word.parse::<usize>().is_err() {
        return Ok(word.into());
    }
    numbered(&state_folder::numbered(), word).ok_or_else(|| {
        Failure::local(format!("there is no game {word}: to see the numbers, run t3 resume --list"))
    })
}

fn numbered(games: &[(usize, KeptGame)], typed: &str) -> Option<PathBuf> {
    let wanted = typed.trim().parse::<usize>().ok()?;
    games.iter().find(|&&(number, _)| number == wanted).map(|(_, game)| game.path.clone())
}

/// A game that is under way in another terminal is no choice.
fn choose() -> Result<PathBuf, Failure> {
    let games = state_folder::unfinished();
    match Vec::from_iter(games.iter().filter(|game| !save_file::is_in_use(&game.path)))[..] {
        [] if games.is_empty() => return Err(Failure::local(NONE)),
        [] => {
            return Err(Failure::local(
                "your unfinished games are open in other terminals: go on there",
            ));
        }
        [only] => return Ok(only.path.clone()),
        _ => {}
    }
    let games = state_folder::numbered();
    let [first, last] = [games.first(), games.last()].map(|game| game.map_or(0, |game| game.0));
    write!(io::stderr(), "{}", list(&games))?;
    loop {
        write!(io::stderr(), "Which game, {first} to {last}? ")?;
        let Some(Ok(answer)) = io::stdin().lines().next() else {
            return Err(Failure::usage(
                "no game was chosen: give its number, or run t3 resume FILE",
            ));
        };
        if let Some(path) = numbered(&games, &answer) {
            return Ok(path);
        }
    }
}

fn list(games: &[(usize, KeptGame)]) -> String {
    let entry = |(number, KeptGame { path, saved, .. }): &(usize, KeptGame)| {
        let game = describe(saved, save_file::is_in_use(path));
        format!("{number}. {game}\n   {}\n", escape(&path.to_string_lossy()))
    };
    games.iter().map(entry).collect()
}

fn describe(saved: &SavedGame, is_in_use: bool) -> String {
    let kind = saved.game.kind();
    let moves = match saved.game.moves() {
        [] => "0 moves".into(),
        [only] => format!("1 move, {only}"),
        all @ [.., last] => format!("{} moves, the last {last}", all.len()),
    };
    let state = if saved.series.is_over() {
        "over, but the peer may not know"
    } else if saved.game.turn() == saved.side {
        "your turn"
    } else {
        "their turn"
    };
    format!(
        "{} as {} against {}: {moves}, {state}{}, begun {}",
        kind.name(),
        kind.mark(saved.side),
        saved.opponent(),
        if is_in_use { ", open in another terminal" } else { "" },
        escape(&saved.sheet.began).replace('.', "-"),
    )
}
