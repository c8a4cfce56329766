//! Input files and their languages.

use std::path::{Path, PathBuf};

use fatcc_target::Vendor;

/// What an input holds, as far as its name or `-x` tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Language {
    /// CUDA or HIP source.
    Gpu(Vendor),
    /// CUDA or HIP source that has been preprocessed.
    GpuPreprocessed(Vendor),
    /// Anything else that clang compiles, by its name for `-x`.
    Other(String),
    /// An object, archive or library.
    Linker,
}

impl Language {
    /// The language that `-x` calls `name`.
    pub(crate) fn named(name: &str) -> Self {
        match name {
            "cuda" | "cu" => Self::Gpu(Vendor::Nvidia),
            "hip" => Self::Gpu(Vendor::Amd),
            "cuda-cpp-output" => Self::GpuPreprocessed(Vendor::Nvidia),
            "hip-cpp-output" => Self::GpuPreprocessed(Vendor::Amd),
            _ => Self::Other(name.to_owned()),
        }
    }

    /// The language that a file's extension stands for.
    pub fn of_file(path: &Path) -> Self {
        Self::named(match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
            "cu" => "cuda",
            "hip" => "hip",
            "cui" => "cuda-cpp-output",
            "hipi" => "hip-cpp-output",
            "c" => "c",
            "i" => "cpp-output",
            "cc" | "cp" | "cpp" | "cxx" | "c++" | "C" | "CC" | "CPP" | "CXX" => "c++",
            "ii" => "c++-cpp-output",
            "h" | "hh" | "hpp" | "hxx" | "H" => "c++-header",
            "cppm" => "c++-module",
            "cl" => "cl",
            "s" | "asm" | "ptx" => "assembler",
            "S" | "sx" => "assembler-with-cpp",
            "ll" | "bc" => "ir",
            _ => return Self::Linker,
        })
    }

    /// The name for clang's `-x`.
    pub fn name(&self) -> &str {
        match self {
            Self::Gpu(Vendor::Nvidia) => "cuda",
            Self::Gpu(Vendor::Amd) => "hip",
            Self::GpuPreprocessed(Vendor::Nvidia) => "cuda-cpp-output",
            Self::GpuPreprocessed(Vendor::Amd) => "hip-cpp-output",
            Self::Other(name) => name,
            Self::Linker => "none",
        }
    }
}

/// A file named on the command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// As it was spelled; `-` is standard input.
    pub path: PathBuf,
    /// What it holds.
    pub language: Language,
}

impl Input {
    /// Whether this is standard input.
    pub fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}
