//! GPU names, target IDs, and which code runs on which GPU.
//!
//! The facts about each GPU are tables. Nothing here touches a file or a process.
//!
//! ```
//! use fatcc_target::Target;
//!
//! let target: Target = "gfx90a:xnack-:sramecc+".parse()?;
//! assert_eq!(target.to_string(), "gfx90a:sramecc+:xnack-");
//! # Ok::<(), fatcc_target::TargetError>(())
//! ```

#![warn(missing_docs)]

pub mod amd;
mod error;
pub mod nvidia;
pub mod product;
pub mod select;
mod version;

use std::fmt;
use std::str::FromStr;

pub use amd::{Processor, TargetId};
pub use error::TargetError;
pub use nvidia::{Sm, Suffix};
pub use version::Version;

/// Who makes a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Vendor {
    /// Programmed with CUDA.
    Nvidia,
    /// Programmed with HIP.
    Amd,
}

impl Vendor {
    /// Whose GPUs a triple, or its first field, is for.
    pub fn of_triple(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "nvptx" | "nvptx64" => Some(Self::Nvidia),
            name if name == "amdgcn" || name.starts_with("amdgpu") => Some(Self::Amd),
            _ => None,
        }
    }

    /// The language that this vendor's GPUs are programmed in.
    pub fn language(self) -> &'static str {
        match self {
            Self::Nvidia => "CUDA",
            Self::Amd => "HIP",
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
        })
    }
}

/// Something that device code is built for. It prints in canonical form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    /// Machine code for an NVIDIA architecture: `sm_90a`.
    Sm(Sm),
    /// PTX for an NVIDIA architecture: `compute_90`.
    Compute(Sm),
    /// An AMD processor with its features: `gfx90a:xnack+`.
    Amd(TargetId),
}

impl Target {
    /// Who makes the GPUs that run this target.
    pub fn vendor(self) -> Vendor {
        match self {
            Self::Sm(_) | Self::Compute(_) => Vendor::Nvidia,
            Self::Amd(_) => Vendor::Amd,
        }
    }

    /// Reads what `from_str` reads, and any well-formed name of a GPU that is newer than the tables.
    pub fn parse_or_unlisted(text: &str) -> Result<Self, TargetError> {
        text.parse().or_else(|error| {
            // New numbers have appeared between the old ones, but only from 10.0 on.
            let sm = |prefix| {
                Sm::from_digits(text.strip_prefix(prefix)?).filter(|sm| (100..1000).contains(&sm.number))
            };
            match (sm("sm_"), sm("compute_")) {
                (Some(sm), _) => Ok(Self::Sm(sm)),
                (_, Some(sm)) => Ok(Self::Compute(sm)),
                _ => TargetId::parse(text, Processor::named_or_unlisted).map(Self::Amd).or(Err(error)),
            }
        })
    }
}

impl FromStr for Target {
    type Err = TargetError;

    /// Reads a canonical name, and what people write in its place: any letter case, `8.0` or `80`
    /// for `sm_80`, AMD's product aliases, and the original `gfx906+xnack` spelling.
    fn from_str(text: &str) -> Result<Self, TargetError> {
        let name = text.trim().to_ascii_lowercase();
        let nvidia = match name.strip_prefix("compute_") {
            Some(number) => Sm::from_digits(number).map(|sm| (sm, Self::Compute(sm))),
            None => Sm::from_digits(name.strip_prefix("sm_").unwrap_or(&name)).map(|sm| (sm, Self::Sm(sm))),
        };
        match nvidia {
            Some((sm, target)) if sm.facts().is_some() => Ok(target),
            _ => name.parse().map(Self::Amd),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sm(sm) => sm.fmt(f),
            Self::Compute(sm) => f.pad(&format!("compute_{}", sm.digits())),
            Self::Amd(id) => id.fmt(f),
        }
    }
}

/// One pass of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    /// For the CPU.
    Host,
    /// For one GPU target.
    Device(Target),
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Device(target) => target.fmt(f),
        }
    }
}
