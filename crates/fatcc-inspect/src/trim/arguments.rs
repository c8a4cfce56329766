//! The command line of `fatcc trim`.

use std::path::PathBuf;

use fatcc_target::select::Gpu;

/// The arguments of `fatcc trim`.
#[derive(Debug, clap::Args)]
pub struct TrimArgs {
    /// An object, an executable, a library, an archive, a fatbin or a bundle
    pub(super) file: PathBuf,
    /// A GPU to keep code for, such as sm_90, 8.6, gfx90a:xnack+, H100 or "RTX 4090"
    #[arg(long = "gpu", value_name = "TARGET", value_delimiter = ',', required = true)]
    pub(super) gpus: Vec<Gpu>,
    /// The file to write, which may be the input
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run")]
    pub(super) output: Option<PathBuf>,
    /// Keep all PTX and SPIR-V, for GPUs to come [default: only what a GPU would load]
    #[arg(long, conflicts_with = "drop_ptx")]
    pub(super) keep_ptx: bool,
    /// Drop all PTX and SPIR-V, and refuse if a GPU needs it
    #[arg(long)]
    pub(super) drop_ptx: bool,
    /// Accept units that had no code for a GPU to begin with, as in libraries that choose at run time
    #[arg(long)]
    pub(super) allow_missing: bool,
    /// Compress what is kept; bundles always use zstd
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "zstd")]
    pub(super) compress: Option<Method>,
    /// Show the saving and write nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Method {
    Zstd,
    Lz4,
}
