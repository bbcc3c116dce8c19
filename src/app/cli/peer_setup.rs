//! What every mode that speaks the peer protocol sets up alike.

use std::io::{self, IsTerminal};

use super::args::UdpOptions;
use super::player_setup::PlayerSetup;
use super::{refuse_if, unless_zero};
use crate::app::failure::Failure;
use crate::app::os::save_file::{self, SaveFile};
use crate::app::os::{Reactor, state_folder};
use crate::app::protocol::peer::{Features, Peer, Player, SavedGame, Settings, Sheet};
use crate::app::run::channel::Channel;
use crate::app::run::player::files::Saving;
use crate::app::session::{Exit, Special, TimeControl};
use crate::app::ui::parse::Vocabulary;
use crate::game::Kind;
use crate::link;

const SPECIALS: &[Special] =
    &[Special::Draw, Special::Takeback, Special::Decline, Special::Rematch, Special::Adjourn];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Opponent {
    Computer,
    Peer,
    /// It made the code that this side typed, so it may choose the game.
    MakerOfTheCode,
}

pub struct PeerSetup<'a> {
    pub player: PlayerSetup<'a>,
    /// The arguments that find this opponent again.
    pub found_by: Vec<String>,
    /// The port that the opponent calls, if the system chose it.
    pub chosen_port: Option<u16>,
    options: &'a UdpOptions,
    opponent: Opponent,
    kind: Kind,
    phrase: Option<Vec<u8>>,
    saving: Saving,
    saved: Option<SavedGame>,
}

impl<'a> PeerSetup<'a> {
    pub fn new(options: &'a UdpOptions) -> Result<Self, Failure> {
        Self::against(options, Opponent::Peer)
    }

    pub fn for_typed_code(options: &'a UdpOptions) -> Result<Self, Failure> {
        Self::against(options, Opponent::MakerOfTheCode)
    }

    pub fn solo(options: &'a UdpOptions) -> Result<Self, Failure> {
        Self::against(options, Opponent::Computer)
    }

    fn against(options: &'a UdpOptions, opponent: Opponent) -> Result<Self, Failure> {
        options.tracing.check_kinds(|kind| kind != "invite")?;
        let save_file = options.save.as_deref().map(SaveFile::open).transpose()?;
        let saved = save_file.as_ref().map(read_saved_game).transpose()?.flatten();
        let unfinished = saved.as_ref().filter(|saved| !saved.series.is_over());
        let needs_chess =
            options.display.pgn.is_some() || options.playing.computer.engine.is_some();
        let implied =
            unfinished.map(|saved| saved.game.kind()).or(needs_chess.then_some(Kind::Chess));
        let (kind, opponent) = match (options.game.or(implied), opponent) {
            (Some(kind), Opponent::MakerOfTheCode) => (kind, Opponent::Peer),
            _ => (options.kind(), opponent),
        };
        let vocabulary = Vocabulary { specials: SPECIALS, has_chat: true, ..Vocabulary::of(kind) };
        let mut player = PlayerSetup::new(&options.playing, &options.display, vocabulary)?;
        player.engine_plays_here = opponent != Opponent::Computer;
        player.knows_the_game = opponent != Opponent::MakerOfTheCode;
        player.caution =
            options.clock.filter(|it| it.lacks_unit).map(|it| read_as_seconds(it.control));
        refuse_if(
            save_file
                .as_ref()
                .zip(options.display.pgn.as_deref())
                .is_some_and(|(file, pgn)| file.is_at(pgn)),
            "--save and --pgn name the same file: give each its own",
        )?;
        if let Some((file, saved)) = save_file.as_ref().zip(unfinished) {
            player.notes.push(going_on(file, saved, kind, opponent)?);
        }
        if let Some((file, saved)) = save_file.as_ref().zip(saved.as_ref())
            && saved.series.is_over()
        {
            player.notes.push(if options.is_resumed {
                result_of(saved)
            } else {
                giving_way(file, saved)
            });
        }
        player.shows_saved_game = unfinished.is_some() || options.is_resumed;
        player.is_played_by_hand = is_played_by_hand(options, &player);
        let saving = match save_file {
            Some(file) if state_folder::holds(&file.path) => Saving::Automatic(Some(file)),
            Some(file) => Saving::Named(file),
            None if player.is_played_by_hand && !options.no_save => Saving::Automatic(None),
            None => Saving::Off,
        };
        let phrase = options.secrecy.phrase()?;
        Ok(Self {
            player,
            found_by: Vec::new(),
            chosen_port: None,
            options,
            opponent,
            kind,
            phrase,
            saving,
            saved,
        })
    }

    pub fn unfinished_game(&self) -> Option<&SavedGame> {
        self.saved.as_ref().filter(|saved| !saved.series.is_over())
    }

    /// Will the game be in a file?
    pub fn is_kept(&self) -> bool {
        !matches!(self.saving, Saving::Off)
    }

    /// The secret. It is read only once, as it may come from a pipe.
    pub fn phrase(&self) -> Option<&[u8]> {
        self.phrase.as_deref()
    }

    /// For a link that listens, until it is given a peer.
    pub fn link_config(&self) -> link::Config {
        self.link_config_with(self.phrase().map(link::Secret::new))
    }

    pub fn link_config_with(&self, secret: Option<link::Secret>) -> link::Config {
        let mut config = link::Config::listening();
        if self.options.is_resumed && self.saved.as_ref().is_some_and(|it| it.series.is_over()) {
            // Most likely the peer heard the end, and only its acknowledgement was missed.
            config.timeout = Some(link::PATIENCE);
        }
        config.timeout = self.options.timeout.map_or(config.timeout, unless_zero);
        config.secret = secret;
        config.textbook = self.options.textbook;
        config
    }

    pub fn peer(&self, reactor: &Reactor, link: link::Config) -> Peer {
        let name = self.options.playing.name.clone();
        let player = if self.player.is_computer() { Player::Computer } else { Player::Person };
        let settings = Settings {
            name,
            player,
            side: self.options.side,
            saves: self.is_kept(),
            starts_no_new_series: self.options.is_resumed,
            ..self.settings()
        };
        let mut peer = Peer::new(reactor.now(), link, settings, rand::random());
        self.saved.iter().for_each(|saved| peer.restore(saved.clone()));
        let is_known = |saved: &SavedGame| saved.identity.is_some();
        if self.options.is_resumed && self.saved.as_ref().is_some_and(is_known) {
            peer.allow_peer_to_have_moved(reactor.now());
        }
        peer
    }

    /// The opponent in `solo`.
    pub fn computer_peer(&self, reactor: &Reactor, link: link::Config) -> Peer {
        let name = Some("the computer".into());
        let settings = Settings { name, player: Player::Computer, ..self.settings() };
        Peer::new(reactor.now(), link, settings, rand::random())
    }

    fn settings(&self) -> Settings {
        let options = self.options;
        let mut settings = Settings::new(Some(self.kind), options.playing.games);
        settings.clock = options.clock.map(|clock| clock.control);
        settings.is_solo = self.opponent == Opponent::Computer;
        settings.takes_any_game = self.opponent == Opponent::MakerOfTheCode;
        if is_played_by_hand(options, &self.player) {
            settings.features = Features::ALL;
        }
        settings
    }

    pub fn play(self, reactor: Reactor, channel: impl Channel + 'static) -> Result<Exit, Failure> {
        let mut arguments = [self.found_by, self.options.to_keep()].concat();
        if let Some(port) = self.chosen_port {
            arguments.retain(|word| word != "--port=0");
            arguments.push(format!("--port={port}"));
        }
        let sheet = Sheet { arguments, secret: self.phrase, ..Sheet::default() };
        self.player.play_and_save(reactor, channel, self.saving, sheet, self.saved)
    }
}

fn is_played_by_hand(options: &UdpOptions, player: &PlayerSetup) -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && !options.display.json
        && !player.is_computer()
}

/// Says that an unfinished game goes on, or why it cannot.
fn going_on(
    file: &SaveFile,
    saved: &SavedGame,
    kind: Kind,
    opponent: Opponent,
) -> Result<String, Failure> {
    let name = &file.name;
    let saved_kind = saved.game.kind();
    let with =
        Some(saved.opponent()).filter(|it| !it.is_empty()).map(|it| format!(" against {it}"));
    let with = with.unwrap_or_default();
    let holds =
        |what: &str| format!("{name} holds an unfinished game {what}, or give --save another file");
    refuse_if(saved_kind != kind, &holds(&format!("of {0}: add --game {0}", saved_kind.name())))?;
    refuse_if(
        opponent == Opponent::Computer && !saved.is_solo,
        &holds(&format!(
            "against another player{}: call that player",
            with.replacen(" against", ",", 1)
        )),
    )?;
    let place = if state_folder::holds(&file.path) { String::new() } else { format!(" in {name}") };
    Ok(format!("Going on with the game{place}, as {}{with}.", kind.mark(saved.side)))
}

/// For a finished game that is resumed, which its opponent may not have heard the end of.
fn result_of(saved: &SavedGame) -> String {
    let series = &saved.series;
    let result = match (series.wins, series.losses) {
        _ if !series.is_single_game() => series.to_string(),
        (1, _) => "you won".into(),
        (_, 1) => "you lost".into(),
        _ => "it was drawn".into(),
    };
    let waits = if saved.unconfirmed.is_empty() {
        ""
    } else {
        " The peer may not know, so this side tries to tell it."
    };
    format!("The game against {} is over: {result}.{waits}", saved.opponent())
}

/// The file may be the only record of its finished game.
fn giving_way(file: &SaveFile, saved: &SavedGame) -> String {
    let moves = saved.game.moves().join(" ");
    format!("A new game will replace the finished one in {} ({}): {moves}", file.name, saved.series)
}

fn read_as_seconds(control: TimeControl) -> String {
    let minutes = control.time.as_secs_f64();
    let increment = match control.increment.as_secs_f64() {
        0.0 => String::new(),
        seconds => format!("+{seconds}s"),
    };
    format!(
        "--clock is read as seconds, which gives {control}. For minutes, write --clock {minutes}m{increment}"
    )
}

fn read_saved_game(file: &SaveFile) -> Result<Option<SavedGame>, Failure> {
    save_file::read(&file.path).map_err(|why| {
        Failure::local(format!(
            "{} {why}. It is left as it is: give --save another file",
            file.name
        ))
    })
}
