//! The subcommands of `fatcc` that read and rewrite GPU binaries. They need no toolchain and no GPU.
//!
//! ```
//! use fatcc_container::bundle::{Entry, write_binary};
//!
//! let ptx = ".version 8.0\n.target sm_80\n.visible .entry saxpy()\n{ ret; }\n";
//! let file = write_binary(&[Entry::new("openmp-nvptx64-nvidia-cuda--sm_80", ptx.as_bytes())], 1);
//! let images = fatcc_inspect::kernel_names(&file)?;
//! assert_eq!((&*images[0].target, &*images[0].kernels[0]), ("compute_80", "saxpy"));
//! # Ok::<(), fatcc_container::Error>(())
//! ```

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

use std::io;
use std::process::ExitCode;

pub use context::{Context, Machine, Outcome};
use fatcc_container::Kind;
pub use input::map_file;
pub use text::size as human_size;

/// A subcommand with its arguments.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the GPU code in binaries, wheels and folders, or compare two builds
    Inspect(inspect::Arguments),
    /// Say which image each GPU would load, or why it would load none
    Explain(explain::Arguments),
    /// Write a binary's images to files, decompressed
    Extract(extract::Arguments),
    /// Keep only the code that some GPUs would load
    Trim(trim::Arguments),
    /// Pack files into an offload bundle, with clang-offload-bundler's flags
    Bundle(bundler::Arguments),
    /// Take files out of an offload bundle, with clang-offload-bundler's flags
    Unbundle(bundler::Arguments),
}

/// Runs a subcommand with this process's environment and streams.
pub fn run(command: Command, machine: &dyn Fn() -> Result<Machine, String>) -> ExitCode {
    // Shells keep COLUMNS to themselves.
    let columns = || {
        Some(rustix::termios::tcgetwinsize(io::stdout()).ok()?.ws_col)
            .filter(|&width| width > 0)
            .map(|width| width.to_string())
    };
    let variable = &|name: &str| std::env::var(name).ok().or_else(|| columns().filter(|_| name == "COLUMNS"));
    let mut context = Context { machine, variable, stdout: &mut io::stdout(), stderr: &mut io::stderr() };
    ExitCode::from(run_in(command, &mut context) as u8)
}

/// Runs a subcommand.
pub fn run_in(command: Command, context: &mut Context) -> Outcome {
    let result = match command {
        Command::Inspect(arguments) => inspect::run(&arguments, context),
        Command::Explain(arguments) => explain::run(&arguments, context),
        Command::Extract(arguments) => extract::run(&arguments, context),
        Command::Trim(arguments) => trim::run(&arguments, context),
        Command::Bundle(arguments) => bundler::run(&arguments, false, context),
        Command::Unbundle(arguments) => bundler::run(&arguments, true, context),
    };
    result.unwrap_or_else(|error| context.report(&[error]))
}

/// The kernels of one image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageKernels {
    /// The number of its unit, from 1.
    pub unit: usize,
    /// Its target, such as `sm_90a`, `compute_80` or `gfx90a:xnack+`.
    pub target: String,
    /// What it is.
    pub kind: Kind,
    /// Its kernels' names, mangled and sorted.
    pub kernels: Vec<String>,
}

/// The kernels of each image in a file, in the order of the file.
pub fn kernel_names(file: &[u8]) -> fatcc_container::Result<Vec<ImageKernels>> {
    let mut images = Vec::new();
    for (unit, number) in fatcc_container::scan(file)?.iter().zip(1..) {
        let contents = unit.open()?;
        for image in &unit.images {
            let kernels = contents.kernels(image)?.into_iter().map(|kernel| kernel.name).collect();
            images.push(ImageKernels { unit: number, target: image.name.clone(), kind: image.kind, kernels });
        }
    }
    Ok(images)
}
