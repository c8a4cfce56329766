//! The kinds of program that fatcc knows.

use serde::{Deserialize, Serialize};

/// The programs whose habits are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tool {
    /// The driver, be it `gcc` or `g++`.
    Gcc,
    /// A program that gcc starts: the compiler proper, or one of binutils.
    Gnu,
    /// The driver, which is also the compiler proper.
    Clang,
    /// lld, and the programs with which clang packs GPU code.
    Llvm,
    /// The driver.
    Nvcc,
    /// Any other program of NVIDIA's.
    Nvidia,
}

impl Tool {
    /// Whether the variables that are keyed for this tool include all that the other reads.
    pub(crate) fn may_start(self, other: Self) -> bool {
        match self {
            Self::Nvcc => true,
            Self::Clang => other != Self::Nvcc,
            Self::Gcc => matches!(other, Self::Gcc | Self::Gnu),
            Self::Gnu | Self::Llvm | Self::Nvidia => other == self,
        }
    }
}
