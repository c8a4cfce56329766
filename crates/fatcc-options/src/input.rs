//! Input files and their languages.

use std::path::{Path, PathBuf};

use fatcc_target::Vendor;
use serde::{Deserialize, Serialize};

/// A way to put device code in a host's source. Which GPUs it is built for is another matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Offloading {
    Cuda,
    Hip,
}

impl Offloading {
    /// Whose GPUs and tools fatcc builds it with.
    pub fn vendor(self) -> Vendor {
        match self {
            Self::Cuda => Vendor::Nvidia,
            Self::Hip => Vendor::Amd,
        }
    }

    /// For device code whose source is no longer known.
    pub fn usual_for(vendor: Vendor) -> Self {
        match vendor {
            Vendor::Nvidia => Self::Cuda,
            Vendor::Amd => Self::Hip,
        }
    }
}

/// What an input holds, as far as its name or `-x` tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Language {
    /// CUDA or HIP source.
    Gpu(Offloading),
    /// CUDA or HIP source that has been preprocessed.
    GpuPreprocessed(Offloading),
    /// Anything else that clang compiles, by its name for `-x`.
    Other(String),
    Linker,
}

impl Language {
    pub fn named(name: &str) -> Self {
        match name {
            "cuda" | "cu" => Self::Gpu(Offloading::Cuda),
            "hip" => Self::Gpu(Offloading::Hip),
            "cuda-cpp-output" => Self::GpuPreprocessed(Offloading::Cuda),
            "hip-cpp-output" => Self::GpuPreprocessed(Offloading::Hip),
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

    pub fn offloading(&self) -> Option<Offloading> {
        match *self {
            Self::Gpu(kind) | Self::GpuPreprocessed(kind) => Some(kind),
            Self::Other(_) | Self::Linker => None,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Gpu(Offloading::Cuda) => "cuda",
            Self::Gpu(Offloading::Hip) => "hip",
            Self::GpuPreprocessed(Offloading::Cuda) => "cuda-cpp-output",
            Self::GpuPreprocessed(Offloading::Hip) => "hip-cpp-output",
            Self::Other(name) => name,
            Self::Linker => "none",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// As it was spelled; `-` is standard input.
    pub path: PathBuf,
    pub language: Language,
}

impl Input {
    pub fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}
