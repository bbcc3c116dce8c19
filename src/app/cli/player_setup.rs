//! Sets up a player, whichever protocol it is to speak.

use std::io;
use std::io::IsTerminal;
use std::net::SocketAddr;

use super::args::UdpOptions;
use super::options::{Display, Playing};
use super::refuse_if;
use crate::app::failure::Failure;
use crate::app::faults::Drops;
use crate::app::os::files::is_same_file;
use crate::app::os::pgn_file::PgnFile;
use crate::app::os::terminal::{JobWatch, Terminal, TerminalUse};
use crate::app::os::{BotWorker, Console, Input, Reactor, terminal};
use crate::app::protocol::peer::{SavedGame, Sheet};
use crate::app::run::channel::{Channel, TapConfig};
use crate::app::run::player::PlayerLoop;
use crate::app::run::player::files::{Files, Saving};
use crate::app::run::player::journal::Journal;
use crate::app::run::tracer::Tracer;
use crate::app::session::Exit;
use crate::app::ui::json::JsonView;
use crate::app::ui::line_view::{LineStyle, LineView};
use crate::app::ui::parse::Vocabulary;
use crate::app::ui::screen::{ScreenConfig, ScreenView};
use crate::app::ui::trace::Viewpoint;
use crate::app::ui::{Frontend, Report, Source, View, ViewModel};
use crate::game::{Kind, Level};
use crate::util::text::escape;

pub struct PlayerSetup<'a> {
    playing: &'a Playing,
    display: &'a Display,
    vocabulary: Vocabulary,
    pgn: Option<PgnFile>,
    /// The bot shares the faults' seed, so that a run can be repeated.
    seed: u64,
    pub has_faults: bool,
    drops: Drops,
    tracer: Option<Tracer>,
    pub viewpoint: Viewpoint,
    pub address: Option<SocketAddr>,
    pub notes: Vec<String>,
    /// A note that must still be in view when the game has begun.
    pub caution: Option<String>,
    /// The saved game is the one that this run is about.
    pub shows_saved_game: bool,
    /// A person plays against a peer or the computer, at a terminal.
    pub is_played_by_hand: bool,
    /// In `solo` the engine is the opponent.
    pub engine_plays_here: bool,
    /// False if the peer chooses between tic-tac-toe and chess.
    pub knows_the_game: bool,
}

impl<'a> PlayerSetup<'a> {
    /// Checks the options, so that a mistake in them is found before anything is sent.
    pub fn new(
        playing: &'a Playing,
        display: &'a Display,
        vocabulary: Vocabulary,
    ) -> Result<Self, Failure> {
        refuse_if(
            vocabulary.kind != Kind::Chess
                && (display.pgn.is_some() || playing.computer.engine.is_some()),
            "--engine and --pgn are for chess: add --game chess, or with join --dialect chess",
        )?;
        refuse_if(
            display.tui && !(terminal::is_capable() && io::stdin().is_terminal()),
            "--tui needs a terminal for stdin and stdout: run it in one, or drop --tui",
        )?;
        let pgn = display.pgn.as_deref().map(PgnFile::open).transpose()?;
        let notes = Vec::new();
        Ok(Self {
            playing,
            display,
            vocabulary,
            pgn,
            seed: rand::random(),
            has_faults: false,
            drops: Drops::default(),
            tracer: None,
            viewpoint: Viewpoint::OneSide,
            address: None,
            notes,
            caution: None,
            shows_saved_game: false,
            is_played_by_hand: false,
            engine_plays_here: true,
            knows_the_game: true,
        })
    }

    pub fn is_computer(&self) -> bool {
        let computer = &self.playing.computer;
        computer.bot.is_some() || (computer.engine.is_some() && self.engine_plays_here)
    }

    /// Takes the fault flags, and begins the diagram of `--trace`.
    pub fn tap(&mut self, options: &UdpOptions) -> Result<TapConfig, Failure> {
        let other_files = [
            ("--save", &options.save),
            ("--pgn", &options.display.pgn),
            ("--secret-file", &options.secrecy.secret_file),
        ];
        for (flag, other) in other_files {
            refuse_if(
                options
                    .tracing
                    .file()
                    .zip(other.as_deref())
                    .is_some_and(|(a, b)| is_same_file(a, b)),
                &format!("--trace and {flag} name the same file: give each its own"),
            )?;
        }
        self.tracer = options.tracing.tracer(self.viewpoint)?;
        self.drops = options.tracing.drops();
        let faults = options.faults.faults();
        let (seed, note) = options.faults.seed();
        self.seed = seed;
        self.has_faults = faults.any() || !self.drops.is_empty();
        self.notes.extend(note);
        let is_drawn = self.display.tui || self.tracer.is_some();
        Ok(TapConfig { faults, seed, viewpoint: is_drawn.then_some(self.viewpoint) })
    }

    fn view(&self, source: Source) -> Box<dyn View> {
        let appearance = terminal::appearance();
        let live_stderr = io::stderr().is_terminal();
        if self.display.tui {
            Box::new(ScreenView::new(ScreenConfig {
                appearance,
                keeps_logs: !live_stderr,
                shows_trace: self.has_faults || self.tracer.is_some(),
                viewpoint: self.viewpoint,
                is_watched: source == Source::Bot,
            }))
        } else if self.display.json {
            Box::new(JsonView)
        } else {
            let live = terminal::is_capable();
            let prompts = source == Source::Terminal;
            Box::new(LineView::new(LineStyle { live, live_stderr, prompts, appearance }))
        }
    }

    fn terminal_use(&self, source: Source) -> Option<TerminalUse> {
        if self.display.tui {
            return Some(TerminalUse::FullScreen);
        }
        let edits_lines =
            source == Source::Terminal && !self.display.json && terminal::is_capable();
        edits_lines.then_some(TerminalUse::Keys)
    }

    pub fn play(self, reactor: Reactor, channel: impl Channel + 'static) -> Result<Exit, Failure> {
        self.play_and_save(reactor, channel, Saving::Off, Sheet::default(), None)
    }

    /// `sheet` has the arguments and the secret to save, and `saved` is what the file holds now.
    pub fn play_and_save(
        self,
        reactor: Reactor,
        mut channel: impl Channel + 'static,
        saving: Saving,
        sheet: Sheet,
        saved: Option<SavedGame>,
    ) -> Result<Exit, Failure> {
        let computer = &self.playing.computer;
        let engine = computer.engine().filter(|_| self.engine_plays_here);
        let level = computer.bot.or(engine.as_ref().map(|_| Level::Perfect));
        let bot =
            level.map(|level| BotWorker::start(&reactor, level, engine, self.seed)).transpose()?;
        let typed = if io::stdin().is_terminal() { Source::Terminal } else { Source::Script };
        let source = if bot.is_some() { Source::Bot } else { typed };
        let terminal_use = self.terminal_use(source);

        let mut model = ViewModel::new(self.vocabulary, self.playing.name.as_deref().map(escape));
        if let Some(saved) = saved.as_ref().filter(|_| self.shows_saved_game) {
            model.show_saved_game(saved);
        }
        let waits_at_a_board =
            model.awaited_peer.is_some() && saved.as_ref().is_some_and(|it| !it.is_solo);
        let journal = Journal::new(model.own_name.clone(), sheet, saved);
        let mut frontend = Frontend::new(model, self.view(source), source);
        if !self.knows_the_game {
            frontend.wait_for_the_game();
        }
        if terminal_use.is_some() && source == Source::Terminal && !self.display.no_bell {
            frontend.use_the_bell();
        }
        self.address.into_iter().for_each(|address| frontend.show(Report::Listening(address)));
        self.notes.into_iter().for_each(|note| frontend.note(note));

        if let Some(caution) = self.caution {
            frontend.show(Report::Caution(caution));
        }
        if waits_at_a_board && source == Source::Terminal && !self.display.json {
            frontend.show(Report::Board);
        }

        channel.tap().drops = self.drops;
        let console = Console::start(&reactor)?;
        let jobs = JobWatch::start(&reactor, terminal_use.is_some())?;
        let terminal = terminal_use.map(Terminal::take).transpose()?;
        let input = match (&terminal, source) {
            (Some(_), _) => Some(Input::keys(&reactor)?),
            (None, Source::Bot) => None,
            (None, _) => Some(Input::lines(&reactor)?),
        };
        Ok(PlayerLoop {
            reactor,
            console,
            channel: Box::new(channel),
            frontend,
            input,
            bot,
            journal,
            files: Files::new(saving, self.pgn, self.is_played_by_hand),
            terminal,
            jobs,
            tracer: self.tracer,
        }
        .run())
    }
}
