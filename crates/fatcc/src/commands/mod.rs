//! The subcommands.

mod cache;
mod clangd;
mod doctor;
mod gpus;
mod run;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use fatcc_inspect::Context;

use crate::report::{Result, print};
use crate::settings::{BUILD, Settings};

/// A compiler driver for CUDA and HIP
#[derive(Parser)]
#[command(name = "fatcc", version, disable_help_subcommand = true)]
struct CommandLine {
    #[command(subcommand)]
    command: FatccCommand,
}

#[derive(Subcommand)]
enum FatccCommand {
    /// Run a build, with fatcc in front of every compiler that it starts
    Run(run::RunArgs),
    /// Show the toolchains that were found, what they can build, and how to get what is missing
    Doctor(doctor::DoctorArgs),
    /// List the GPUs that programs see on this machine
    Gpus(gpus::GpusArgs),
    /// Report on the last build; show, explain, trim or empty the cache
    Cache(cache::CacheArgs),
    /// Write a compile_commands.json that clangd understands, from that of a build with nvcc's flags
    Clangd(clangd::ClangdArgs),
    #[command(flatten)]
    Binary(fatcc_inspect::BinaryCommand),
    /// Print completions for a shell, or the man page
    Completions { kind: Completions },
}

#[derive(Clone, Copy, ValueEnum)]
enum Completions {
    Bash,
    Zsh,
    Fish,
    Man,
}

pub(crate) fn is_subcommand(word: &str) -> bool {
    FatccCommand::has_subcommand(word)
}

/// A line for each subcommand.
pub(crate) fn summary() -> String {
    let line = |command: &clap::Command| {
        format!("  {:<12} {}\n", command.get_name(), command.get_about().unwrap_or_default())
    };
    CommandLine::command().get_subcommands().map(line).collect()
}

/// The number of the release, and the digest of its source, since commits share a number.
pub(crate) fn version() -> String {
    format!("{} (build {:.12})", env!("CARGO_PKG_VERSION"), BUILD.to_string())
}

pub(crate) fn run(settings: impl FnOnce() -> Result<Settings>) -> Result<ExitCode> {
    let (command, settings) = (CommandLine::parse().command, settings()?);
    match command {
        FatccCommand::Run(arguments) => run::run(&arguments, settings),
        FatccCommand::Doctor(arguments) => doctor::run(&arguments, &settings),
        FatccCommand::Gpus(arguments) => gpus::run(&arguments, &settings),
        FatccCommand::Cache(arguments) => cache::run(&arguments, &settings),
        FatccCommand::Clangd(arguments) => clangd::run(&arguments, &settings.for_build()),
        FatccCommand::Binary(command) => Ok(run_on_binaries(command, &settings)),
        FatccCommand::Completions { kind } => print(completions(kind)?),
    }
}

fn run_on_binaries(command: fatcc_inspect::BinaryCommand, settings: &Settings) -> ExitCode {
    let variable = &|name: &str| settings.variable(name)?.into_string().ok();
    // Shells keep COLUMNS to themselves.
    let width = || {
        Some(usize::from(rustix::termios::tcgetwinsize(io::stdout()).ok()?.ws_col)).filter(|&width| width > 0)
    };
    let columns = variable("COLUMNS").map_or_else(width, |text| text.parse().ok());
    let (machine, stdout, stderr) = (&|| gpus::machine(settings), &mut io::stdout(), &mut io::stderr());
    ExitCode::from(
        fatcc_inspect::run(command, &mut Context { machine, variable, columns, stdout, stderr }) as u8
    )
}

fn completions(kind: Completions) -> Result<Vec<u8>> {
    // The compiler's flags are not clap's to parse, but it can list those that have its shape.
    let flags = fatcc_options::documented().filter_map(|(name, value, help)| {
        let flag = clap::Arg::new(name).help(help);
        let flag = match (name.strip_prefix("--"), name.as_bytes()) {
            (Some("help" | "version"), _) => return None,
            (Some(long), _) => flag.long(long),
            (None, &[b'-', letter]) => flag.short(char::from(letter)),
            _ => return None,
        };
        Some(if value.is_empty() { flag.action(clap::ArgAction::SetTrue) } else { flag.value_name(value) })
    });
    let files = clap::Arg::new("FILES")
        .num_args(0..)
        .value_hint(clap::ValueHint::FilePath)
        .help("Sources, objects and libraries");
    let mut command = CommandLine::command().subcommand_required(false).args(flags).arg(files);
    let mut text = Vec::new();
    match kind {
        Completions::Bash => clap_complete::generate(Shell::Bash, &mut command, "fatcc", &mut text),
        Completions::Zsh => clap_complete::generate(Shell::Zsh, &mut command, "fatcc", &mut text),
        Completions::Fish => clap_complete::generate(Shell::Fish, &mut command, "fatcc", &mut text),
        Completions::Man => {
            clap_mangen::Man::new(command.long_about(include_str!("man.txt"))).render(&mut text)?
        }
    }
    Ok(text)
}
