//! Games that are kept without being asked, and `t3 resume`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use t3::meet::{Code, Scope};

use super::pty::Pty;
use crate::advice::advised;
use crate::harness::{BINARY, Signal, T3, command, pair, scratch_file, scratch_folder};

/// One person's state folder.
struct Home(PathBuf);

impl Home {
    fn new() -> Self {
        Self(scratch_folder())
    }

    fn run(&self, arguments: &str) -> Pty {
        Pty::run(BINARY, arguments, &[("XDG_STATE_HOME", self.0.to_str().unwrap())])
    }

    /// Runs the command that ends a terminal's last line.
    fn follow(&self, shown: &str) -> Pty {
        self.run(&shown.rsplit_once("t3 ").unwrap().1.replace('\n', ""))
    }

    fn games(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.join("t3")).into_iter().flatten();
        let paths = entries.map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension() == Some("json".as_ref())).collect()
    }

    fn finished_games(&self) -> String {
        fs::read_to_string(self.0.join("t3/games.pgn")).unwrap_or_default()
    }

    /// The output of a command that needs no terminal.
    fn output(&self, arguments: &str) -> String {
        T3::spawn(command(arguments).env("XDG_STATE_HOME", &self.0)).finish().expect(0, "").stdout
    }

    fn leave_a_solo_game(&self, square: &str) {
        let mut terminal = self.run("solo");
        play(&mut terminal, square);
        terminal.wait_for("o plays");
        terminal.press("quit\r");
        terminal.finish();
    }
}

fn play(terminal: &mut Pty, text: &str) {
    terminal.wait_for("Your turn");
    terminal.press(&format!("{text}\r"));
}

#[test]
fn two_who_met_close_their_terminals_and_type_only_resume() {
    let homes = [Home::new(), Home::new()];
    let flags = "--tui --bind 127.0.0.1";
    let mut ada =
        homes[0].run(&format!("meet {flags} --game chess --clock 10m --name Ada --side white"));
    ada.wait_for("t3 meet ");
    let shown = ada.screen().contents();
    let code = shown.split("t3 meet ").nth(1).unwrap().split_whitespace().next().unwrap();
    let mut grace = homes[1].run(&format!("meet {code} {flags} --name Grace"));
    play(&mut ada, "e4");
    play(&mut grace, "c5");
    ada.wait_for("c5");
    for (terminal, signal) in [(&mut ada, Signal::HUP), (&mut grace, Signal::KILL)] {
        terminal.signal(signal);
    }
    assert!(ada.finish().1.ends_with("To go on, type: t3 resume"));
    drop(grace);
    assert_eq!(fs::metadata(&homes[0].games()[0]).unwrap().permissions().mode() & 0o777, 0o600);

    let [mut ada, mut grace] = homes.each_ref().map(|home| home.run("resume"));
    for terminal in [&mut ada, &mut grace] {
        for words in ["1. e4", "c5", "Ada", "Grace", "10:00"] {
            terminal.wait_for(words);
        }
    }
    play(&mut ada, "resign");
    ada.wait_for("(resignation). Type rematch");
    ada.press("\r");
    for mut terminal in [ada, grace] {
        terminal.wait_for("Press any key");
        terminal.press("\r");
        assert!(!terminal.finish().1.contains("resume"));
    }
    assert!(homes.iter().all(|home| home.games().is_empty()));
    assert!(
        homes.iter().all(|home| home.finished_games().matches("[Result \"0-1\"]").count() == 1)
    );
}

#[test]
fn an_adjourned_game_goes_on_by_the_last_line_and_is_in_the_pgn_once() {
    let (homes, pgn) = ([Home::new(), Home::new()], scratch_file(""));
    let [white, black] = pair().map(|side| format!("{side} --game chess --clock 10m+2s"));
    let mut white = homes[0].run(&format!("{white} --name Ada --pgn {}", pgn.display()));
    let mut black = homes[1].run(&format!("{black} --name Grace"));
    play(&mut white, "f3");
    play(&mut black, "e5");
    white.wait_for("e5");
    white.press("adjourn\r");
    let [white, black] = [white.finish(), black.finish()];
    assert_eq!([white.0, black.0], [5, 3]);

    let (mut white, mut black) = (homes[0].follow(&white.1), homes[1].follow(&black.1));
    play(&mut white, "g4");
    black.wait_for("g4");
    black.press("Qh4\r");
    white.wait_for("You lose (checkmate)");
    let pgn = fs::read_to_string(pgn).unwrap();
    for part in ["[White \"Ada\"]", "[Black \"Grace\"]", "[TimeControl \"600+2\"]", "1. f3 {[%clk "]
    {
        assert_eq!(pgn.matches(part).count(), 1, "{part} in {pgn}");
    }
    assert_eq!([pgn.matches("[Event").count(), pgn.matches("%clk").count()], [1, 4]);
}

#[test]
fn of_several_games_the_user_picks_one_and_the_last_line_names_its_file() {
    let home = Home::new();
    let mut last_lines = Vec::new();
    for (game, text) in [("chess", "Nf3"), ("tictactoe", "B2")] {
        let mut terminal = home.run(&format!("solo --game {game} --opponent random"));
        play(&mut terminal, text);
        terminal.wait_for(if game == "chess" { "black plays" } else { "o plays" });
        terminal.press("\x03");
        last_lines.push(terminal.finish().1);
    }
    let list = home.run("resume --list").finish().1;
    assert!(list.contains("chess as white against the computer: 2 moves"), "{list}");

    let mut chosen = home.run("resume");
    chosen.wait_for("Which game, 1 to 2?");
    let number = if list.starts_with("1. chess") { 1 } else { 2 };
    chosen.press(&format!("7\r{number}\r"));
    chosen.wait_for("Your turn (white)");
    home.follow(&last_lines[1]).wait_for("Your turn (x)");
    drop(chosen);
    home.run("resume 2").wait_for("Going on with the game");
}

#[test]
fn a_script_or_no_save_keeps_nothing_and_a_bad_folder_is_only_a_warning() {
    let home = Home::new();
    let mut script = T3::spawn(command("solo").env("XDG_STATE_HOME", &home.0));
    script.type_line("B2 quit");
    assert!(!script.finish().expect(5, "").stderr.contains("resume"));
    let mut terminal = home.run("solo --no-save");
    play(&mut terminal, "B2 adjourn");
    terminal.wait_for("nothing would keep this game");
    assert!(home.games().is_empty());
    let (status, shown) = home.run("resume").finish();
    assert!(status == 1 && shown.contains("no unfinished game"), "{shown}");

    let mut terminal = Home(scratch_file("")).run("solo");
    play(&mut terminal, "B2");
    terminal.wait_for("o plays");
    terminal.press("quit\r");
    let shown = terminal.finish().1;
    assert_eq!(shown.matches("cannot keep the game").count(), 1, "{shown}");
    assert!(!shown.contains("is saved"), "{shown}");
}

#[test]
fn a_file_from_elsewhere_starts_no_engine_by_itself() {
    let file = scratch_file("");
    let mut solo = T3::start(&format!("solo --game chess --json --save {}", file.display()));
    solo.play("e4 adjourn");
    solo.finish();
    let mut saved = t3::app::os::save_file::read(&file).unwrap().unwrap();
    saved.sheet.arguments.push("--engine=/bin/false".into());
    fs::write(&file, saved.encode()).unwrap();
    T3::start(&format!("resume {}", file.display())).finish().expect(2, "If you trust it");
}

#[test]
fn an_option_that_is_typed_again_is_trusted_and_the_game_keeps_its_secret() {
    let [x, o] = pair().map(|side| format!("{side} --game chess --secret tea --json"));
    let (file, pgn) = (scratch_file(""), scratch_file(""));
    let x =
        T3::fed(&format!("{x} --save {} --pgn {}", file.display(), pgn.display()), "f3 adjourn");
    let o = T3::fed(&o, "e5");
    let [x, o] = [x.finish().expect(5, "To go on"), o.finish().expect(3, "--secret YOUR_PHRASE")];
    let refused = T3::start(&format!("resume {}", file.display())).finish().expect(2, "trust it");
    assert_eq!(advised(&refused.stderr), advised(&x.stderr));
    let x = T3::fed(&advised(&x.stderr), "resign");
    let o = T3::start(&advised(&o.stderr).replace("YOUR_PHRASE", "tea"));
    x.finish().expect(0, "");
    o.finish().expect(0, "");
    assert!(fs::read_to_string(pgn).unwrap().contains("1. f3"));
}

#[test]
fn an_old_copy_of_a_finished_game_is_not_told_to_go_on() {
    let (home, files) = (Home::new(), [scratch_file(""), scratch_file("")]);
    let [x, o] = pair();
    let [x, o] = [(x, &files[0]), (o, &files[1])]
        .map(|(side, file)| format!("{side} --save {}", file.display()));
    let play = |moves: [&str; 2]| [T3::fed(&x, moves[0]), T3::fed(&o, moves[1])].map(T3::finish);
    play(["A1 A2", "B1 adjourn"]);
    let old_copy = fs::read(&files[1]).unwrap();
    play(["A3", "B2"]);
    fs::write(&files[1], old_copy).unwrap();
    let _x = T3::start(&x);
    let shown = home.run(&o).finish().1.replace('\n', "");
    assert!(shown.contains("this game is over") && !shown.contains("To go on"), "{shown}");
}

#[test]
fn a_game_in_use_keeps_its_number_and_an_empty_file_is_cleared_out() {
    let home = Home::new();
    fs::create_dir(home.0.join("t3")).unwrap();
    fs::write(home.0.join("t3/chess-0.json"), "").unwrap();
    let [first, second, _in_use] = ["A1", "A2", "A3"].map(|square| {
        let mut terminal = home.run("solo");
        play(&mut terminal, square);
        terminal.wait_for("o plays");
        terminal
    });
    for mut terminal in [first, second] {
        terminal.press("\x03");
        terminal.finish();
    }
    assert_eq!(home.games().len(), 3);
    let mut asking = home.run("resume");
    asking.wait_for("open in another terminal");
    asking.wait_for("Which game, 1 to 3?");
}

#[test]
fn a_file_that_was_removed_is_written_again_before_it_is_called_saved() {
    let home = Home::new();
    let mut terminal = home.run("solo");
    play(&mut terminal, "B2");
    terminal.wait_for("o plays");
    fs::remove_dir_all(&home.0).unwrap();
    terminal.press("adjourn\r");
    home.follow(&terminal.finish().1).wait_for("Resumed after");
}

#[test]
fn resume_takes_its_file_after_an_option_and_refuses_what_the_file_settles() {
    let file = scratch_file("");
    T3::fed(&format!("solo --save {}", file.display()), "B2 adjourn").finish();
    for flag in ["--save other", "--no-save", "--game=chess", "--side o", "--clock 1m"] {
        T3::start(&format!("resume {} {flag}", file.display())).finish().expect(2, "takes no --");
    }
    T3::start("resume 99").finish().expect(1, "there is no game 99");
    let mut solo = T3::start(&format!("resume --timeout 9 --json {}", file.display()));
    assert_eq!(solo.event("start")["moves"][0], "B2");
    T3::start(&format!("resume {}", file.display())).finish().expect(1, "is open in another t3");
}

#[test]
fn a_stranger_is_told_why_and_keeps_no_game_and_the_opponent_comes_back_by_the_hint() {
    let [ada, bob, eve] = [(); 3].map(|()| Home::new());
    let [x, o] = pair();
    let mut terminals = [ada.run(&format!("{x} --name Ada")), bob.run(&format!("{o} --name Bob"))];
    play(&mut terminals[0], "A1");
    play(&mut terminals[1], "adjourn");
    terminals.into_iter().for_each(|mut terminal| drop(terminal.finish()));

    let mut waiting = ada.run("resume");
    waiting.wait_for("The other player types: t3 resume");
    let shown = eve.run(&format!("{o} --name Eve")).finish().1.replace('\n', "");
    assert!(shown.contains("who began it") && !shown.contains("To go on"), "{shown}");
    assert!(eve.games().is_empty());
    bob.run("resume").wait_for("Your turn (o)");
}

#[test]
fn a_saved_code_is_shown_for_a_friend_with_no_file_and_typing_it_again_points_to_resume() {
    let ([ada, bob], code) = ([Home::new(), Home::new()], Code::new(Scope::Lan));
    let meet = format!("meet {code} --bind 127.0.0.1");
    let mut x = ada.run(&format!("{meet} --side x"));
    let mut o = bob.run(&format!("{meet} --name Bob --no-save"));
    play(&mut x, "A1");
    play(&mut o, "quit");
    drop((x.finish(), o.finish()));

    let mut again = ada.run(&meet);
    again.wait_for("You have an unfinished game with this code");
    again.press("\x03");
    again.finish();
    assert!(bob.run(&format!("resume {code}")).finish().1.contains("so run: t3 meet"));
    let mut x = ada.run(&format!("resume {code}"));
    x.wait_for(&format!("with no saved game: t3 meet {code}"));
    let mut o = bob.run(&meet);
    o.wait_for("Resumed after A1");
    x.wait_for("Your opponent is Bob");
}

#[test]
fn a_finished_chess_game_goes_to_the_state_folder_unless_it_has_another_place() {
    let pgn = scratch_file("");
    let named = format!("--game chess --pgn {}", pgn.display());
    let saved = format!("--game chess --save {}", scratch_file("").display());
    for (flags, is_kept) in [
        ("--game chess", true),
        (&saved, true),
        ("--game chess --no-save", false),
        (&named, false),
        ("", false),
    ] {
        let home = Home::new();
        let mut terminal = home.run(&format!("solo {flags}"));
        play(&mut terminal, if flags.is_empty() { "B2" } else { "e4" });
        terminal.wait_for(if flags.is_empty() { "o plays" } else { "black plays" });
        terminal.press("resign\r");
        terminal.wait_for("Type rematch");
        terminal.press("\r");
        let shown = terminal.finish().1.replace('\n', "");
        assert_eq!(shown.ends_with("t3/games.pgn"), is_kept, "{shown}");
        assert_eq!(home.finished_games().matches("1. e4").count(), usize::from(is_kept));
        assert_eq!(home.0.join("t3/games.pgn").exists(), is_kept);
    }
    assert!(fs::read_to_string(pgn).unwrap().contains("1. e4"));
}

#[test]
fn a_game_with_no_move_is_not_kept_and_no_other_goes_unasked() {
    let home = Home::new();
    home.leave_a_solo_game("B2");
    let mut saved = t3::app::os::save_file::read(&home.games()[0]).unwrap().unwrap();
    for identity in 0..60 {
        saved.identity = Some(identity);
        fs::write(home.0.join(format!("t3/{identity}.json")), saved.encode()).unwrap();
    }
    let [x, o] = pair();
    let mut terminals = [home.run("solo"), home.run(&x), home.run(&o)];
    for terminal in &mut terminals[..2] {
        play(terminal, "quit");
    }
    for terminal in &mut terminals {
        assert!(!terminal.finish().1.contains("is saved"));
    }
    assert_eq!(home.games().len(), 61);
    home.leave_a_solo_game("A1");
    assert_eq!(home.games().len(), 62);
}

#[test]
fn a_game_keeps_its_number_when_others_come_and_go_and_delete_takes_only_a_game() {
    let home = Home::new();
    ["A1", "A2"].into_iter().for_each(|square| home.leave_a_solo_game(square));
    let list = home.output("resume --list");
    let second = &list[list.find("\n2. ").unwrap() + 1..];
    assert!(second.contains("your turn"), "{list}");
    assert!(home.output("resume --delete 1").starts_with("Deleted: tictactoe as x"));
    home.leave_a_solo_game("A3");
    let list = home.output("resume --list");
    assert!(list.starts_with(&format!("{second}3. ")), "{list}");

    let mut in_use = home.run("resume 2");
    in_use.wait_for("Your turn");
    let notes = scratch_file("my notes");
    for (game, why) in [
        ("1", "no game 1"),
        ("2", "is open in another"),
        (notes.to_str().unwrap(), "is not a game"),
    ] {
        let mut delete = command(&format!("resume --delete {game}"));
        T3::spawn(delete.env("XDG_STATE_HOME", &home.0)).finish().expect(1, why);
    }
    assert!(notes.exists() && home.games().len() == 2);
}

#[test]
fn a_player_who_is_turned_away_keeps_the_saved_game_and_one_who_is_let_in_keeps_one_copy() {
    let [ada, bob] = [(); 2].map(|()| Home::new());
    let [x, o] = pair();
    let mut terminals = [ada.run(&x), bob.run(&format!("{o} --name Bob"))];
    play(&mut terminals[0], "A1");
    play(&mut terminals[1], "adjourn");
    terminals.into_iter().for_each(|mut terminal| drop(terminal.finish()));
    let first_file = bob.games();

    let mut waiting = ada.run("resume");
    waiting.wait_for("[x]");
    waiting.wait_for("Waiting to go on");
    bob.run(&format!("{o} --name Robert")).finish();
    assert_eq!(bob.games(), first_file);
    let mut again = bob.run(&format!("{o} --name Bob"));
    play(&mut again, "B2 adjourn");
    again.finish();
    assert!(bob.games().len() == 1 && bob.games() != first_file);
}

#[test]
fn a_player_who_was_killed_before_the_mate_is_told_it() {
    let [ada, bob] = [(); 2].map(|()| Home::new());
    let [white, black] = pair().map(|side| format!("{side} --game chess"));
    let [mut white, mut black] = [ada.run(&white), bob.run(&black)];
    play(&mut white, "f3");
    play(&mut black, "e5");
    white.wait_for("e5");
    white.press("g4\r");
    black.wait_for("g4");
    drop(white);
    black.press("Qh4\r");
    black.wait_for("You win (checkmate)");
    let mut white = ada.run("resume");
    white.wait_for("You lose (checkmate)");
    assert_eq!([white.finish().0, black.finish().0], [0, 0]);
    for home in [ada, bob] {
        assert!(home.games().is_empty() && home.finished_games().matches("Qh4#").count() == 1);
    }
}

#[test]
fn an_endless_series_is_kept_when_its_player_gives_up_waiting() {
    let [ada, bob] = [(); 2].map(|()| Home::new());
    let [x, o] = pair();
    let mut first = ada.run(&format!("{x} --games 0"));
    let mut second = bob.run(&format!("{o} --games 0"));
    play(&mut first, "resign");
    play(&mut second, "A1");
    first.wait_for("x plays A1");
    first.press("adjourn\r");
    drop((first.finish(), second.finish()));
    let mut waiting = ada.run("resume");
    waiting.wait_for("Waiting to go on");
    waiting.press("quit\r");
    assert!(waiting.finish().1.ends_with("t3 resume"));
}

#[test]
fn the_mouse_can_select_an_invitation_and_plays_once_the_game_has_begun() {
    let [x, o] = pair();
    let mut waiting = Home::new().run(&format!("{x} --tui"));
    waiting.wait_for("The other player types");
    assert_eq!(waiting.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    let _o = T3::start(&o);
    waiting.wait_for("Your turn");
    assert_ne!(waiting.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
}
