//! The command line of `fatcc inspect`.

use std::path::PathBuf;

/// The arguments of `fatcc inspect`.
#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Objects, executables, libraries, archives, fatbins, bundles, images, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// List each unit: a fatbin or bundle, usually of one source file
    #[arg(long)]
    pub(super) units: bool,
    /// List each image of each unit
    #[arg(long)]
    pub(super) images: bool,
    /// List each kernel of each image, with its registers, shared memory and spills
    #[arg(long)]
    pub(super) kernels: bool,
    /// Print every unit and image as JSON, and with --kernels every kernel
    #[arg(long)]
    pub(super) json: bool,
}
