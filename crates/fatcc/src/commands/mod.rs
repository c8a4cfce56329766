//! The subcommands.

mod cache;
mod clangd;
mod doctor;
mod gpus;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use crate::config;
use crate::report::{Result, print};

const WORDS: [&str; 11] = [
    "doctor",
    "gpus",
    "cache",
    "clangd",
    "inspect",
    "explain",
    "extract",
    "trim",
    "bundle",
    "unbundle",
    "completions",
];

/// A compiler driver for CUDA and HIP
#[derive(Parser)]
#[command(name = "fatcc", version, disable_help_subcommand = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the toolchains that were found, what they can build, and how to get what is missing
    Doctor(doctor::Arguments),
    /// List the GPUs that programs see on this machine
    Gpus(gpus::Arguments),
    /// Report on the last build; show, explain, trim or empty the cache
    Cache(cache::Arguments),
    /// Write a compile_commands.json that clangd understands, from that of a build with nvcc's flags
    Clangd(clangd::Arguments),
    #[command(flatten)]
    Binary(fatcc_inspect::Command),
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
    WORDS.contains(&word)
}

/// A line for each subcommand.
pub(crate) fn summary() -> String {
    let line = |command: &clap::Command| {
        format!("  {:<12} {}\n", command.get_name(), command.get_about().unwrap_or_default())
    };
    Arguments::command().get_subcommands().map(line).collect()
}

pub(crate) fn run() -> Result<ExitCode> {
    let command = Arguments::parse().command;
    config::load()?;
    match command {
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Gpus(arguments) => gpus::run(&arguments),
        Command::Cache(arguments) => cache::run(&arguments),
        Command::Clangd(arguments) => clangd::run(&arguments),
        Command::Binary(command) => Ok(fatcc_inspect::run(command, &gpus::machine)),
        Command::Completions { kind } => print(completions(kind)?),
    }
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
    let mut command = Arguments::command().subcommand_required(false).args(flags).arg(files);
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
