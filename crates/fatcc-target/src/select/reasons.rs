//! Why an image does not load, and what a verdict takes for granted.

use std::fmt;

use super::first_cuda_for_ptx;
use crate::Version;
use crate::amd::Feature;

/// Why a GPU cannot load an image. It prints as a phrase that follows the image's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// It is for another vendor's GPUs, or is not loadable code.
    Foreign,
    /// It is for a later NVIDIA architecture.
    Newer,
    /// It is a cubin for another major architecture.
    OtherFamily,
    /// Its `a` suffix ties it to another architecture.
    ArchitectureSpecific,
    /// Its `f` suffix ties it to another family.
    FamilySpecific,
    /// It is PTX that the driver is too old to compile.
    PtxTooNew {
        /// The version of the PTX.
        isa: Version,
        /// The CUDA release of the driver.
        driver: Version,
    },
    /// It is for another AMD processor, or for a generic target that does not cover this one.
    OtherProcessor,
    /// It needs the GPU in another mode.
    Mode {
        /// The feature that differs.
        feature: Feature,
        /// Whether the image needs it on.
        needs: bool,
    },
    /// This environment variable rules it out.
    Variable(&'static str),
}

fn on_or_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Foreign => write!(f, "not code that this GPU's runtime loads"),
            Self::Newer => write!(f, "for a newer architecture"),
            Self::OtherFamily => write!(f, "wrong family: a cubin runs only within its major version"),
            Self::ArchitectureSpecific => write!(f, "the 'a' suffix ties it to exactly that architecture"),
            Self::FamilySpecific => write!(f, "the 'f' suffix ties it to another family"),
            Self::PtxTooNew { isa, driver } => {
                write!(f, "PTX {isa} is newer than a driver for CUDA {driver} can compile")?;
                first_cuda_for_ptx(isa).map_or(Ok(()), |cuda| write!(f, "; one for CUDA {cuda} can"))
            }
            Self::OtherProcessor => write!(f, "for another processor or family"),
            Self::Mode { feature, needs } => {
                write!(
                    f,
                    "{feature} mismatch: it needs {feature} {}, and the GPU has it {}",
                    on_or_off(needs),
                    on_or_off(!needs)
                )
            }
            Self::Variable(name) => write!(f, "ruled out by {name}=1"),
        }
    }
}

/// Something that a verdict rests on and that no vendor promises. It prints as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// A cubin crosses to or from a Tegra part.
    Tegra,
    /// Images that differ only in their suffix both fit.
    SuffixRank,
    /// PTX that is too new for the driver outranks the PTX that was chosen.
    SkippedPtx,
    /// The GPU's mode was not given, and it mattered.
    Assumed {
        /// The feature that was left open.
        feature: Feature,
        /// What it was taken to be.
        on: bool,
    },
    /// `HSA_XNACK=1` was given for a processor that may not obey it.
    XnackRequest,
    /// Generic code and SPIR-V need a runtime that knows of them.
    RecentRocm,
    /// The HIP runtime may not match gfx906 with `gfx9-generic`.
    GenericSramEcc,
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Tegra => "unconfirmed: NVIDIA does not promise that a cubin carries over to or from a Tegra part",
            Self::SuffixRank => "unconfirmed: which of several images that differ only in suffix the driver prefers",
            Self::SkippedPtx => "unconfirmed: the driver may fail on the newer PTX instead of skipping it",
            Self::Assumed { feature, on } => {
                return write!(f, "assumed: {feature} is {}; add ':{feature}+' or ':{feature}-' to the GPU to say", on_or_off(on));
            }
            Self::XnackRequest => "unconfirmed: on this processor HSA_XNACK=1 may also need amdgpu.noretry=0",
            Self::RecentRocm => {
                "unconfirmed: generic code and SPIR-V are believed to need ROCm 6.3 or 6.4, or a later one for a later GPU"
            }
            Self::GenericSramEcc => "unconfirmed: the HIP runtime may reject gfx9-generic on gfx906, which has sramecc",
        })
    }
}
