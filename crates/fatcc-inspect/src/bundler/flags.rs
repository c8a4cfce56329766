//! clang-offload-bundler's flags, each of which may have one dash or two.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::{CommandFactory, Parser, ValueEnum};

/// Packs files into an offload bundle, or takes them out. Every flag may have one dash or two.
#[derive(Debug, Parser)]
pub struct BundlerFlags {
    /// The type of the files
    #[arg(long = "type", value_name = "TYPE", default_value = "o")]
    pub file_type: FileType,
    /// The entries' IDs, such as host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a
    #[arg(long, value_name = "ID,...", value_delimiter = ',', required_unless_present = "list")]
    pub targets: Vec<String>,
    /// An input, or '-'; to bundle, give one for each target
    #[arg(long, value_name = "FILE", required_unless_present = "inputs")]
    pub input: Vec<PathBuf>,
    /// An output, or '-'; to unbundle, give one for each target
    #[arg(short, long, value_name = "FILE")]
    pub output: Vec<PathBuf>,
    #[arg(long, hide = true, value_delimiter = ',', conflicts_with = "input")]
    inputs: Vec<PathBuf>,
    #[arg(long, hide = true, value_delimiter = ',', conflicts_with = "output")]
    outputs: Vec<PathBuf>,
    /// Unbundle
    #[arg(long)]
    pub unbundle: bool,
    /// List the IDs in the input
    #[arg(long, conflicts_with_all = ["targets", "output", "outputs"])]
    pub list: bool,
    /// Start each entry of a binary bundle at a multiple of this
    #[arg(long, value_name = "BYTES", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1 << 30))]
    pub bundle_align: u64,
    /// Compress the bundle; COMPRESSED_BUNDLE_FORMAT_VERSION=2 suits older HIP runtimes
    #[arg(long)]
    pub compress: bool,
    /// The level of zstd
    #[arg(long, value_name = "LEVEL", default_value_t = 3, allow_negative_numbers = true)]
    pub compression_level: i32,
    /// Write an empty file for a target that the bundle lacks
    #[arg(long)]
    pub allow_missing_bundles: bool,
    /// Refuse an archive whose members hold target IDs that cannot go together
    #[arg(long)]
    pub check_input_archive: bool,
    /// Let the kinds hip and openmp stand for each other
    #[arg(long)]
    pub hip_openmp_compatible: bool,
    #[arg(long = "verbose", hide = true)]
    _verbose: bool,
    /// Write nothing; there are no other commands to show
    #[arg(long = "###")]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FileType {
    I,
    Ii,
    Cui,
    Hipi,
    D,
    Ll,
    Bc,
    S,
    O,
    A,
    Gch,
    Ast,
}

impl FileType {
    /// How a comment opens, for the types that are text.
    pub fn comment(self) -> Option<&'static str> {
        match self {
            Self::I | Self::Ii | Self::Cui | Self::Hipi => Some("//"),
            Self::D | Self::S => Some("#"),
            Self::Ll => Some(";"),
            Self::Bc | Self::O | Self::A | Self::Gch | Self::Ast => None,
        }
    }
}

impl BundlerFlags {
    pub fn read(program: &str, words: &[OsString]) -> Result<Self, clap::Error> {
        let command = Self::command();
        let is_flag = |name: &[u8]| {
            name == b"help"
                || command.get_arguments().any(|flag| flag.get_long().map(str::as_bytes) == Some(name))
        };
        let with_two_dashes = |word: &OsString| {
            let name =
                word.as_bytes().strip_prefix(b"-").and_then(|rest| rest.split(|&byte| byte == b'=').next());
            if name.is_some_and(is_flag) {
                [OsStr::new("-"), word].into_iter().collect()
            } else {
                word.clone()
            }
        };
        let mut flags =
            Self::try_parse_from([program.into()].into_iter().chain(words.iter().map(with_two_dashes)))?;
        flags.input.append(&mut flags.inputs);
        flags.output.append(&mut flags.outputs);
        Ok(flags)
    }
}
