//! From flags to a configuration, and from the outcome to an exit status.

mod args;
mod hint;
mod join;
mod lab;
mod meet;
mod options;
mod peer;
mod peer_setup;
mod pipe;
mod player_setup;
mod relay;
mod resume;
mod serve;
mod typos;

use std::io;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use args::{Cli, Mode};
use clap::{CommandFactory, Parser};

use crate::app::failure::Failure;
use crate::app::os::logger;
use crate::app::session::Exit;
use crate::app::values;
#[cfg(feature = "grader")]
use crate::grader;

const DEFAULT_PORT: u16 = 4098;
/// For the second of two players on one machine.
const SECOND_PORT: u16 = DEFAULT_PORT + 1;

pub fn main() -> ExitCode {
    let status = run().unwrap_or_else(|failure| {
        // With stderr gone too, the status is all that is left to say.
        writeln!(io::stderr(), "t3: {failure}").ok();
        failure.exit
    });
    ExitCode::from(status as u8)
}

fn run() -> Result<Exit, Failure> {
    let arguments = Vec::from_iter(std::env::args_os());
    if arguments.len() < 2 {
        writeln!(io::stderr(), "{}", args::introduction()).ok();
        return Ok(Exit::Usage);
    }
    #[cfg(feature = "grader")]
    if let Some(outcome) = grader::cli::run_hidden(&arguments) {
        return outcome;
    }
    let cli = Cli::parse_from(typos::mend(arguments)?);
    logger::init(cli.verbose);
    dispatch(cli)
}

fn dispatch(cli: Cli) -> Result<Exit, Failure> {
    match cli.command {
        None if cli.call.compat || cli.call.role.is_some() => {
            let options = &cli.call.options;
            refuse_if(
                options.clock.is_some() || options.save.is_some(),
                "the lab protocol has no clock and cannot resume a game: drop --clock and --save",
            )?;
            refuse_if(
                options.side.is_some(),
                "in the lab, accept is x and invite is o: drop --side",
            )?;
            lab::play(&cli.call)
        }
        None => peer::play(&cli.call),
        Some(Mode::Meet(args)) => meet::play(&args),
        Some(Mode::Pipe(args)) => pipe::run(&args),
        Some(Mode::Solo(solo)) => peer::solo(&solo),
        Some(Mode::Resume(args)) => resume::run(&args),
        Some(Mode::Join(args)) => join::play(&args),
        #[cfg(feature = "grader")]
        Some(Mode::Grader(mode)) => grader::cli::run(&mode, cli.verbose > 0),
        Some(Mode::Serve(serve)) => serve::run(&serve).map(|()| Exit::Result),
        Some(Mode::Relay(relay)) => relay::run(&relay).map(|()| Exit::Result),
        Some(Mode::Completions { shell }) => print(|text| {
            clap_complete::generate(shell, &mut Cli::command(), "t3", text);
            Ok(())
        }),
        Some(Mode::Manual) => print(write_manual),
    }
}

fn print(make: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<Exit, Failure> {
    let mut text = Vec::new();
    make(&mut text)?;
    Ok(Exit::after_printing(io::stdout().write_all(&text)))
}

/// One page: the commands' options follow the main ones, as there are no other pages to point to.
fn write_manual(page: &mut Vec<u8>) -> io::Result<()> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let main = clap_mangen::Man::new(cli.clone());
    main.render_title(page)?;
    main.render_name_section(page)?;
    let verbatim =
        |text: String| text.replace('\\', "\\e").replace('-', "\\-").replace("\n.", "\n\\&.");
    let usage = cli.render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
    writeln!(page, ".SH SYNOPSIS\n.nf\n{}\n.fi", verbatim(usage))?;
    main.render_options_section(page)?;
    for command in cli.get_subcommands_mut() {
        let name = command.get_name().to_uppercase();
        let help = command.clone().term_width(72).render_long_help().to_string();
        writeln!(page, ".SH \"T3 {name}\"\n.nf\n{}.fi", verbatim(help))?;
    }
    let notes = cli.get_after_long_help().map(ToString::to_string).unwrap_or_default();
    writeln!(page, ".SH NOTES\n.nf\n{}\n.fi", verbatim(notes))
}

/// On the command line, 0 means never.
fn unless_zero(time: Duration) -> Option<Duration> {
    Some(time).filter(|time| !time.is_zero())
}

fn refuse_if(is_wrong: bool, message: &str) -> Result<(), Failure> {
    if is_wrong { Err(Failure::usage(message)) } else { Ok(()) }
}
