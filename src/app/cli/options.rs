//! The groups of options that several commands share, and what each comes to.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::values;
use crate::app::failure::Failure;
use crate::app::faults::{Chosen, Drops, Faults, Outage};
use crate::app::os::EngineConfig;
use crate::app::os::files::read_phrase;
use crate::app::run::tracer::Tracer;
use crate::app::ui::trace::Viewpoint;
use crate::game::Level;
use crate::link::Secret;

#[derive(Debug, Args)]
#[command(next_help_heading = "Game")]
pub struct Playing {
    /// Play a series, swapping sides; 0 is until someone quits
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub games: u32,

    /// Your name, as the other side sees it
    #[arg(long, value_parser = values::name)]
    pub name: Option<String>,

    #[command(flatten)]
    pub computer: Computer,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Game")]
pub struct Computer {
    /// Let the computer play: random, easy or perfect [default level: perfect]
    #[arg(long, value_name = "LEVEL", value_parser = values::level(), hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "perfect")]
    pub bot: Option<Level>,

    /// Let this UCI chess engine play: a path, or a command line such as "gnuchess --uci". In
    /// solo, it is the opponent
    #[arg(long, value_name = "COMMAND", hide_short_help = true)]
    pub engine: Option<PathBuf>,

    /// Start the engine in this folder [default: the present one]
    #[arg(long, value_name = "DIR", requires = "engine", hide_short_help = true)]
    pub engine_dir: Option<PathBuf>,

    /// The engine's time for each move; with a clock, the most that it may take
    #[arg(long, value_name = "TIME", value_parser = values::duration, default_value = "200ms")]
    #[arg(requires = "engine", hide_short_help = true)]
    pub engine_time: Duration,
}

impl Computer {
    pub fn engine(&self) -> Option<EngineConfig> {
        Some(EngineConfig {
            command: self.engine.clone()?,
            folder: self.engine_dir.clone(),
            // UCI takes a time of 0 to mean no limit.
            move_time: self.engine_time.max(Duration::from_millis(1)),
        })
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct Display {
    /// Full screen, with the mouse and a view of the link
    #[arg(long, conflicts_with = "json")]
    pub tui: bool,

    /// One JSON event a line, in place of text
    #[arg(long, hide_short_help = true)]
    pub json: bool,

    /// Append each chess game to this file [default at a terminal: games.pgn in the state folder]
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub pgn: Option<PathBuf>,

    /// No bell when your move is due or your clock is low
    #[arg(long, hide_short_help = true)]
    pub no_bell: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub struct Secrecy {
    /// Admit only a peer with this phrase, and encrypt; T3_SECRET keeps it out of ps
    #[arg(long, value_name = "TEXT", conflicts_with = "secret_file", allow_hyphen_values = true)]
    secret: Option<OsString>,

    /// Read the phrase from a file
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub secret_file: Option<PathBuf>,

    /// What a saved game says of the phrase. Nothing else counts then.
    #[arg(skip)]
    pub saved: Option<Option<Vec<u8>>>,
}

impl std::fmt::Debug for Secrecy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Secrecy").finish_non_exhaustive()
    }
}

impl Secrecy {
    pub fn is_given(&self) -> bool {
        self.secret.is_some() || self.secret_file.is_some()
    }

    pub fn read(&self) -> Result<Option<Secret>, Failure> {
        Ok(self.phrase()?.map(Secret::new))
    }

    pub fn phrase(&self) -> Result<Option<Vec<u8>>, Failure> {
        if let Some(phrase) = &self.saved {
            return Ok(phrase.clone());
        }
        let from_environment = || std::env::var_os("T3_SECRET").filter(|text| !text.is_empty());
        let phrase = match &self.secret_file {
            Some(path) => Some(read_phrase(path)?),
            None => self.secret.clone().or_else(from_environment).map(OsString::into_encoded_bytes),
        };
        if phrase.as_ref().is_some_and(Vec::is_empty) {
            return Err(Failure::usage("the secret is empty: give a phrase, or drop the option"));
        }
        Ok(phrase)
    }
}

/// For the commands that know what each datagram means.
#[derive(Debug, Args)]
pub struct TraceFlags {
    /// Draw the datagrams as a diagram on stderr, or in FILE; a name that ends in .svg gives a picture
    #[arg(long, value_name = "FILE", require_equals = true, help_heading = "Output")]
    trace: Option<Option<PathBuf>>,

    /// Lose these datagrams: 3 is the third, move the first move, and move:2 the second; also
    /// sync-1, sync-2, hello, ack and close
    #[arg(long, value_name = "LIST", value_parser = values::chosen_datagram, help_heading = "Faults")]
    #[arg(value_delimiter = ',')]
    drop: Vec<Chosen>,
}

impl TraceFlags {
    pub fn is_on(&self) -> bool {
        self.trace.is_some()
    }

    pub fn file(&self) -> Option<&Path> {
        self.trace.as_ref()?.as_deref()
    }

    pub fn tracer(&self, viewpoint: Viewpoint) -> Result<Option<Tracer>, Failure> {
        self.is_on().then(|| Tracer::new(viewpoint, self.file())).transpose()
    }

    pub fn drops(&self) -> Drops {
        Drops(self.drop.clone())
    }

    /// A kind in `--drop` that this protocol never sends would lose nothing.
    pub fn check_kinds(&self, is_sent: impl Fn(&str) -> bool) -> Result<(), Failure> {
        let Some(kind) = self.drop.iter().filter_map(|it| it.kind).find(|kind| !is_sent(kind))
        else {
            return Ok(());
        };
        Err(Failure::usage(format!("this protocol has no {kind}: try --drop move, or a number")))
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Faults")]
pub struct FaultFlags {
    /// Lose this share of the datagrams sent: 30% or 0.3
    #[arg(long, value_name = "RATE", value_parser = values::rate)]
    loss: Option<f64>,

    /// Send this share twice
    #[arg(long, value_name = "RATE", value_parser = values::rate, hide_short_help = true)]
    duplicate: Option<f64>,

    /// Hold this share back, so that later ones overtake
    #[arg(long, value_name = "RATE", value_parser = values::rate, hide_short_help = true)]
    reorder: Option<f64>,

    /// Flip a bit in this share
    #[arg(long, value_name = "RATE", value_parser = values::rate, hide_short_help = true)]
    corrupt: Option<f64>,

    /// Delay each datagram: 25ms
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    delay: Option<Duration>,

    /// Vary the delay by this much either way
    #[arg(long, value_name = "TIME", value_parser = values::duration, hide_short_help = true)]
    jitter: Option<Duration>,

    /// Lose everything in spells of these mean lengths: 100ms/400ms
    #[arg(long, value_name = "DOWN/UP", value_parser = values::outage, hide_short_help = true)]
    outage: Option<Outage>,

    /// Repeat an earlier run's faults, and its bot's choices
    #[arg(long, value_name = "N", hide_short_help = true)]
    seed: Option<u64>,
}

impl FaultFlags {
    pub fn faults(&self) -> Faults {
        Faults {
            loss: self.loss.unwrap_or_default(),
            duplicate: self.duplicate.unwrap_or_default(),
            reorder: self.reorder.unwrap_or_default(),
            corrupt: self.corrupt.unwrap_or_default(),
            delay: self.delay.unwrap_or_default(),
            jitter: self.jitter.unwrap_or_default(),
            outage: self.outage,
        }
    }

    /// The seed and, if it was picked here and matters, a line that tells it.
    pub fn seed(&self) -> (u64, Option<String>) {
        let seed = self.seed.unwrap_or_else(|| rand::random::<u32>().into());
        let is_news = self.seed.is_none() && self.faults().any();
        (seed, is_news.then(|| format!("The faults use --seed {seed}")))
    }
}
