//! The subcommands of `fatcc` that read and rewrite GPU binaries. They need no toolchain and no GPU.

mod bundler;
mod context;
mod error;
mod explain;
mod extract;
mod input;
mod inspect;
mod json;
mod judge;
mod names;
mod output;
mod table;
mod targets;
mod text;
mod trim;

pub use context::{CommandStatus, Context, Machine};
pub use input::map_file;
pub use text::size as human_size;

/// A subcommand with its arguments.
#[derive(Debug, clap::Subcommand)]
pub enum BinaryCommand {
    /// List the GPU code in binaries, wheels and folders, or compare two builds
    Inspect(inspect::InspectArgs),
    /// Say which image each GPU would load, or why it would load none
    Explain(explain::ExplainArgs),
    /// Write a binary's images to files, decompressed
    Extract(extract::ExtractArgs),
    /// Keep only the code that some GPUs would load
    Trim(trim::TrimArgs),
    /// Pack files into an offload bundle, with clang-offload-bundler's flags
    Bundle(bundler::BundlerArgs),
    /// Take files out of an offload bundle, with clang-offload-bundler's flags
    Unbundle(bundler::BundlerArgs),
}

/// Runs a subcommand.
pub fn run(command: BinaryCommand, context: &mut Context) -> CommandStatus {
    let result = match command {
        BinaryCommand::Inspect(arguments) => inspect::run(&arguments, context),
        BinaryCommand::Explain(arguments) => explain::run(&arguments, context),
        BinaryCommand::Extract(arguments) => extract::run(&arguments, context),
        BinaryCommand::Trim(arguments) => trim::run(&arguments, context),
        BinaryCommand::Bundle(arguments) => bundler::run(&arguments, false, context),
        BinaryCommand::Unbundle(arguments) => bundler::run(&arguments, true, context),
    };
    result.unwrap_or_else(|error| context.report(&[error]))
}
